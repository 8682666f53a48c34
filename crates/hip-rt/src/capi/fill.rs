//! Fills. Each of HIP's forms becomes the general one, which is also what a node reports.

use super::{Address, Status, address, call};
use crate::{
    base::StreamHandle,
    error::{ErrorCode, Result, error},
    raw::{Core, Pitched},
    work::Work,
};

/// `hipMemsetParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct FillParams {
    to: Address,
    element_size: u32,
    height: usize,
    pitch: usize,
    value: u32,
    width: usize,
}

/// The tag of a fill.
pub(super) struct Filled {
    pub(super) params: FillParams,
    device: Option<usize>,
}

impl Filled {
    /// An update keeps the device, and the shape of a fill of several rows.
    pub(super) fn can_become(&self, new: &Self) -> bool {
        let shape = |FillParams { width, height, .. }| (height > 1).then_some((width, height));
        self.device == new.device && shape(self.params) == shape(new.params)
    }
}

impl FillParams {
    pub(super) fn new<T: Into<u32>>(
        to: Address,
        pitch: usize,
        value: T,
        width: usize,
        height: usize,
    ) -> Self {
        Self { to, element_size: size_of::<T>() as u32, height, pitch, value: value.into(), width }
    }

    pub(super) fn work(self, hip: &Core) -> Result<Work> {
        let (to, size) = (Pitched { address: self.to, pitch: self.pitch }, self.element_size);
        // SAFETY: the address is a C caller's, whom HIP has keep it valid and free of races.
        let work = unsafe { hip.fill_work(to, self.value, size as usize, self.width, self.height) };
        let work = work.map_err(|why| match why.code() {
            ErrorCode::InvalidPitchValue => error!(InvalidValue, "{why}"),
            _ => why,
        })?;
        Ok(work.with_tag(Filled { params: self, device: address::device(hip, self.to)? }))
    }

    fn now(self) -> Status {
        call(|hip| hip.run_synchronously(&self.work(hip)?))
    }

    fn on(self, stream: StreamHandle) -> Status {
        call(|hip| hip.stream_submit(stream, &self.work(hip)?))
    }
}

/// Defines the four fills that take a value of one type, and store it as another.
macro_rules! fills {
    ($($value:ty as $element:ty: $line:ident, $line_on:ident, $rows:ident, $rows_on:ident;)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $line(to: Address, value: $value, count: usize) -> Status {
            FillParams::new(to, 0, value as $element, count, 1).now()
        }

        #[unsafe(no_mangle)]
        extern "C" fn $line_on(to: Address, value: $value, count: usize, on: StreamHandle) -> Status {
            FillParams::new(to, 0, value as $element, count, 1).on(on)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $rows(
            to: Address,
            pitch: usize,
            value: $value,
            width: usize,
            height: usize,
        ) -> Status {
            FillParams::new(to, pitch, value as $element, width, height).now()
        }

        #[unsafe(no_mangle)]
        extern "C" fn $rows_on(
            to: Address,
            pitch: usize,
            value: $value,
            width: usize,
            height: usize,
            on: StreamHandle,
        ) -> Status {
            FillParams::new(to, pitch, value as $element, width, height).on(on)
        }
    )+};
}

fills! {
    i32 as u8: hipMemset, hipMemsetAsync, hipMemset2D, hipMemset2DAsync;
    u8 as u8: hipMemsetD8, hipMemsetD8Async, hipMemsetD2D8, hipMemsetD2D8Async;
    u16 as u16: hipMemsetD16, hipMemsetD16Async, hipMemsetD2D16, hipMemsetD2D16Async;
    i32 as u32: hipMemsetD32, hipMemsetD32Async, hipMemsetD2D32, hipMemsetD2D32Async;
}

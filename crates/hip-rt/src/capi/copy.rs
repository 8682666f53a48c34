//! Copies. Each of HIP's forms becomes the general one, which is also what a node reports.

use super::{Address, Status, call, device, hosted};
use crate::{
    base::StreamHandle,
    error::{Result, ensure, error},
    raw::{CopyKind, Core, Pitched},
    work::Work,
};

const TO_DEVICE: i32 = 1;
const TO_HOST: i32 = 2;
const ON_DEVICE: i32 = 3;

/// `hipMemcpy3DParms`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct CopyParams {
    from: End,
    to: End,
    /// Bytes in a row, rows in a slice, and slices.
    extent: [usize; 3],
    kind: i32,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct End {
    array: Address,
    position: [usize; 3],
    address: Address,
    pitch: usize,
    width: usize,
    height: usize,
}

impl End {
    /// The first row of the copy, from which all others are a pitch apart.
    fn rows(&self, [width, height, depth]: [usize; 3]) -> Result<Pitched> {
        let [x, y, z] = self.position;
        ensure!(self.array == 0, InvalidValue, "there are no arrays to copy from or to");
        ensure!(self.address != 0, InvalidValue, "an end of the copy is null");
        ensure!(
            depth == 1 || height == self.height,
            NotSupported,
            "a copy of several slices must take all their rows"
        );
        ensure!(
            x.saturating_add(width) <= self.pitch || [height, depth, y, z] == [1, 1, 0, 0],
            InvalidPitchValue,
            "rows of {width} bytes from byte {x} do not fit a pitch of {}",
            self.pitch
        );
        let row = z.saturating_mul(self.height).saturating_add(y);
        let offset = row.saturating_mul(self.pitch).saturating_add(x);
        let address = self.address.checked_add(offset as u64);
        let address = address.ok_or_else(|| error!(InvalidValue, "the position is too large"))?;
        Ok(Pitched { address, pitch: self.pitch })
    }
}

impl CopyParams {
    /// Each end is an address and a pitch.
    fn rows(
        to: (Address, usize),
        from: (Address, usize),
        width: usize,
        height: usize,
        kind: i32,
    ) -> Self {
        let end =
            |(address, pitch)| End { array: 0, position: [0; 3], address, pitch, width, height };
        Self { from: end(from), to: end(to), extent: [width, height, 1], kind }
    }

    pub(super) fn linear(to: Address, from: Address, bytes: usize, kind: i32) -> Self {
        Self::rows((to, bytes), (from, bytes), bytes, 1, kind)
    }

    /// A copy to a `__device__` variable, from `offset` on.
    pub(super) fn onto_symbol(
        hip: &Core,
        symbol: Address,
        from: Address,
        (bytes, offset): (usize, usize),
        kind: i32,
    ) -> Result<Self> {
        ensure!(!matches!(kind, 0 | TO_HOST), InvalidMemcpyDirection, "a symbol is on the device");
        Ok(Self::linear(hosted::within(hip, symbol, offset, bytes)?, from, bytes, kind))
    }

    /// A copy of a `__device__` variable, from `offset` on.
    pub(super) fn of_symbol(
        hip: &Core,
        to: Address,
        symbol: Address,
        (bytes, offset): (usize, usize),
        kind: i32,
    ) -> Result<Self> {
        ensure!(
            !matches!(kind, 0 | TO_DEVICE),
            InvalidMemcpyDirection,
            "a symbol is on the device"
        );
        Ok(Self::linear(to, hosted::within(hip, symbol, offset, bytes)?, bytes, kind))
    }

    pub(super) fn work(self, hip: &Core) -> Result<Work> {
        let kind = CopyKind::try_from(self.kind)?;
        if self.extent.contains(&0) {
            return Ok(Work::empty());
        }
        let [width, height, depth] = self.extent;
        let (to, from) = (self.to.rows(self.extent)?, self.from.rows(self.extent)?);
        // SAFETY: the addresses are a C caller's, whom HIP has keep them valid and free of races.
        let work = unsafe { hip.copy_work(to, from, width, height.saturating_mul(depth), kind) };
        Ok(work?.with_tag(self))
    }

    fn now(self, hip: &Core) -> Result<()> {
        hip.run_synchronously(&self.work(hip)?)
    }

    fn on(self, hip: &Core, stream: StreamHandle) -> Result<()> {
        hip.stream_submit(stream, &self.work(hip)?)
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy(to: Address, from: Address, bytes: usize, kind: i32) -> Status {
    call(|hip| CopyParams::linear(to, from, bytes, kind).now(hip))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyAsync(
    to: Address,
    from: Address,
    bytes: usize,
    kind: i32,
    stream: StreamHandle,
) -> Status {
    call(|hip| CopyParams::linear(to, from, bytes, kind).on(hip, stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyWithStream(
    to: Address,
    from: Address,
    bytes: usize,
    kind: i32,
    stream: StreamHandle,
) -> Status {
    call(|hip| {
        // A capture refuses the query as it would the wait, and then nothing has been queued.
        hip.stream_query(stream)?;
        CopyParams::linear(to, from, bytes, kind).on(hip, stream)?;
        hip.stream_synchronize(stream)
    })
}

macro_rules! with_direction {
    ($($now:ident, $later:ident: $kind:expr;)+) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $now(to: Address, from: Address, bytes: usize) -> Status {
            hipMemcpy(to, from, bytes, $kind)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $later(to: Address, from: Address, bytes: usize, on: StreamHandle) -> Status {
            hipMemcpyAsync(to, from, bytes, $kind, on)
        }
    )+};
}

with_direction! {
    hipMemcpyHtoD, hipMemcpyHtoDAsync: TO_DEVICE;
    hipMemcpyDtoH, hipMemcpyDtoHAsync: TO_HOST;
    hipMemcpyDtoD, hipMemcpyDtoDAsync: ON_DEVICE;
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy2D(
    to: Address,
    to_pitch: usize,
    from: Address,
    from_pitch: usize,
    width: usize,
    height: usize,
    kind: i32,
) -> Status {
    call(|hip| CopyParams::rows((to, to_pitch), (from, from_pitch), width, height, kind).now(hip))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpy2DAsync(
    to: Address,
    to_pitch: usize,
    from: Address,
    from_pitch: usize,
    width: usize,
    height: usize,
    kind: i32,
    stream: StreamHandle,
) -> Status {
    let copy = CopyParams::rows((to, to_pitch), (from, from_pitch), width, height, kind);
    call(|hip| copy.on(hip, stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyPeer(
    to: Address,
    to_device: i32,
    from: Address,
    from_device: i32,
    bytes: usize,
) -> Status {
    call(|hip| {
        device::find(hip, to_device).and(device::find(hip, from_device))?;
        CopyParams::linear(to, from, bytes, ON_DEVICE).now(hip)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyPeerAsync(
    to: Address,
    to_device: i32,
    from: Address,
    from_device: i32,
    bytes: usize,
    stream: StreamHandle,
) -> Status {
    call(|hip| {
        device::find(hip, to_device).and(device::find(hip, from_device))?;
        CopyParams::linear(to, from, bytes, ON_DEVICE).on(hip, stream)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyToSymbol(
    symbol: Address,
    from: Address,
    bytes: usize,
    offset: usize,
    kind: i32,
) -> Status {
    call(|hip| CopyParams::onto_symbol(hip, symbol, from, (bytes, offset), kind)?.now(hip))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyToSymbolAsync(
    symbol: Address,
    from: Address,
    bytes: usize,
    offset: usize,
    kind: i32,
    stream: StreamHandle,
) -> Status {
    call(|hip| CopyParams::onto_symbol(hip, symbol, from, (bytes, offset), kind)?.on(hip, stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyFromSymbol(
    to: Address,
    symbol: Address,
    bytes: usize,
    offset: usize,
    kind: i32,
) -> Status {
    call(|hip| CopyParams::of_symbol(hip, to, symbol, (bytes, offset), kind)?.now(hip))
}

#[unsafe(no_mangle)]
extern "C" fn hipMemcpyFromSymbolAsync(
    to: Address,
    symbol: Address,
    bytes: usize,
    offset: usize,
    kind: i32,
    stream: StreamHandle,
) -> Status {
    call(|hip| CopyParams::of_symbol(hip, to, symbol, (bytes, offset), kind)?.on(hip, stream))
}

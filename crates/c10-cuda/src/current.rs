//! Each thread's current device and streams, and the guards that restore them.

use std::{
    cell::{Cell, RefCell},
    marker::PhantomData,
    mem,
};

use crate::{
    DeviceIndex, Result, Stream,
    context::{get_or_make, state},
};

thread_local! {
    static DEVICE: Cell<DeviceIndex> = const { Cell::new(0) };
    /// By device. `None` is the default stream.
    static STREAMS: RefCell<Vec<Option<Stream>>> = const { RefCell::new(Vec::new()) };
}

/// The device that the calling thread means when it names none. At first it is 0.
#[inline]
pub fn current_device() -> DeviceIndex {
    DEVICE.get()
}

/// Sets the calling thread's current device.
pub fn set_device(device: DeviceIndex) -> Result<()> {
    DEVICE.set(state(Some(device))?.index);
    Ok(())
}

/// The stream that is current on a device until another is set. All threads share it.
#[inline]
pub fn default_stream(device: Option<DeviceIndex>) -> Result<Stream> {
    let state = state(device)?;
    get_or_make(&state.default_stream, || Stream::default_of(state)).cloned()
}

/// The stream that the calling thread's ops on a device go to.
#[inline]
pub fn current_stream(device: Option<DeviceIndex>) -> Result<Stream> {
    let index = device.unwrap_or_else(current_device);
    let set = STREAMS.try_with(|streams| streams.borrow().get(usize::from(index))?.clone());
    let Some(stream) = set.ok().flatten() else { return default_stream(Some(index)) };
    stream.as_hip().runtime().check_process().map(|()| stream)
}

/// Makes a stream the calling thread's current one on its device. [`Stream::scope`] undoes this
/// by itself.
#[doc(alias = "set_stream")]
pub fn set_current_stream(stream: &Stream) {
    exchange_stream(stream.device_index(), Some(stream.clone()));
}

fn exchange_stream(device: DeviceIndex, stream: Option<Stream>) -> Option<Stream> {
    let exchange = |streams: &RefCell<Vec<_>>| {
        let (mut streams, index) = (streams.borrow_mut(), usize::from(device));
        if streams.len() <= index {
            streams.resize(index + 1, None);
        }
        mem::replace(&mut streams[index], stream)
    };
    // A guard may be dropped while its thread ends.
    STREAMS.try_with(exchange).ok().flatten()
}

/// Makes a device current until it is dropped.
#[doc(alias = "CUDAGuard")]
#[derive(Debug)]
#[must_use = "the device before is restored when this is dropped"]
pub struct DeviceGuard {
    before: DeviceIndex,
    _on_this_thread: PhantomData<*const ()>,
}

impl DeviceGuard {
    /// Makes `device` current.
    pub fn new(device: DeviceIndex) -> Result<Self> {
        Ok(Self::of_known(state(Some(device))?.index))
    }

    fn of_known(device: DeviceIndex) -> Self {
        Self { before: DEVICE.replace(device), _on_this_thread: PhantomData }
    }
}

impl Drop for DeviceGuard {
    fn drop(&mut self) {
        DEVICE.set(self.before);
    }
}

/// Makes a stream and its device current until it is dropped.
///
/// ```
/// use c10_cuda::{Stream, StreamGuard, current_stream, default_stream};
/// # c10_cuda::fall_back_to_emulation()?;
///
/// let side = Stream::new()?;
/// let guard = StreamGuard::new(&side);
/// assert_eq!(current_stream(None)?, side);
/// drop(guard);
/// assert_eq!(current_stream(None)?, default_stream(None)?);
/// # Ok::<(), c10_cuda::Error>(())
/// ```
#[doc(alias = "CUDAStreamGuard")]
#[derive(Debug)]
#[must_use = "the stream before is restored when this is dropped"]
pub struct StreamGuard {
    device: DeviceIndex,
    before: Option<Stream>,
    _device: DeviceGuard,
}

impl StreamGuard {
    /// Makes `stream` and its device current.
    pub fn new(stream: &Stream) -> Self {
        let device = stream.device_index();
        let before = exchange_stream(device, Some(stream.clone()));
        Self { device, before, _device: DeviceGuard::of_known(device) }
    }
}

impl Drop for StreamGuard {
    fn drop(&mut self) {
        exchange_stream(self.device, self.before.take());
    }
}

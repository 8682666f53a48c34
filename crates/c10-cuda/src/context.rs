//! The process's devices, and what this crate keeps for each.

use std::{path::Path, sync::OnceLock};

use hip_rt::{Config, Place, Runtime};

use crate::{
    DeviceIndex, DeviceProperties, Result, Stream, allocator::Allocator, current_device, fault,
    stream::Pool,
};

pub(crate) struct Context {
    runtime: &'static Runtime,
    pub(crate) devices: Box<[DeviceState]>,
    pub(crate) pinned: Allocator,
}

/// Everything here is made on first use, so a device that nobody uses is never opened.
pub(crate) struct DeviceState {
    pub(crate) index: DeviceIndex,
    pub(crate) hip: hip_rt::Device,
    pub(crate) default_stream: OnceLock<Stream>,
    /// Of normal and of high priority.
    pub(crate) pools: [Pool; 2],
    pub(crate) allocator: Allocator,
    pub(crate) faults: fault::Cells,
}

static CONTEXT: OnceLock<Context> = OnceLock::new();

impl Context {
    #[inline]
    pub(crate) fn get() -> Result<&'static Self> {
        let context = CONTEXT.get().map_or_else(Self::open, Ok)?;
        context.runtime.check_process().map(|()| context)
    }

    pub(crate) fn if_open() -> Option<&'static Self> {
        CONTEXT.get()
    }

    #[cold]
    fn open() -> Result<&'static Self> {
        let runtime = runtime()?;
        let open = |index: DeviceIndex| {
            let hip = runtime.device(index.into())?;
            Ok(DeviceState {
                index,
                allocator: Allocator::new(hip.clone(), Place::Device(index.into())),
                hip,
                default_stream: OnceLock::new(),
                pools: Default::default(),
                faults: fault::Cells::default(),
            })
        };
        let indices = (0..=DeviceIndex::MAX).take(runtime.device_count());
        let devices = indices.map(open).collect::<Result<_>>()?;
        let pinned = Allocator::new(runtime.device(0)?, Place::Pinned);
        Ok(CONTEXT.get_or_init(|| Self { runtime, devices, pinned }))
    }
}

/// One device, or the current one.
#[inline]
pub(crate) fn state(index: Option<DeviceIndex>) -> Result<&'static DeviceState> {
    let (devices, index) = (&Context::get()?.devices, index.unwrap_or_else(current_device));
    devices.get(usize::from(index)).ok_or_else(|| {
        error!(InvalidDevice, "there is no device cuda:{index}: the count is {}", devices.len())
    })
}

/// The value in `cell`, which `make` gives if there is none. A failure leaves it empty.
#[inline]
pub(crate) fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// The process's runtime. If none has been chosen, the environment chooses it now.
#[inline]
pub fn runtime() -> Result<&'static Runtime> {
    Runtime::global()
}

/// Uses the emulated device if there is no GPU. Call it before anything else uses one: a runtime
/// that has been chosen stays. For more control, see [`Runtime::set_global`].
///
/// ```
/// c10_cuda::fall_back_to_emulation()?;
/// assert!(c10_cuda::is_available());
/// # Ok::<(), c10_cuda::Error>(())
/// ```
pub fn fall_back_to_emulation() -> Result<()> {
    if Runtime::try_global().is_none() {
        Runtime::set_global(&Config::from_env()?.with_emulated_fallback(true))?;
    }
    Ok(())
}

/// The chosen runtime, or the one that the environment would choose.
fn probe() -> Result<Runtime> {
    let Some(chosen) = Runtime::try_global() else { return Runtime::new(&Config::from_env()?) };
    chosen.check_process().map(|()| chosen.clone())
}

/// Whether there is a GPU, or the emulated device has been asked for. Asking chooses nothing.
pub fn is_available() -> bool {
    probe().is_ok()
}

/// [`is_available`], with the reason why not.
pub fn check_available() -> Result<()> {
    probe().map(drop)
}

/// The number of devices, which is 0 where none [is available](is_available).
pub fn device_count() -> usize {
    probe().map_or(0, |runtime| runtime.device_count())
}

/// A device as hip-rt has it, for compiling kernels.
#[inline]
pub fn device(index: DeviceIndex) -> Result<&'static hip_rt::Device> {
    Ok(&state(Some(index))?.hip)
}

/// A device's name, size and limits.
#[doc(alias = "get_device_properties")]
pub fn device_properties(device: Option<DeviceIndex>) -> Result<&'static DeviceProperties> {
    Ok(state(device)?.hip.properties())
}

/// A device's memory as its driver sees it, other processes' use included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryInfo {
    /// Bytes that nobody holds.
    pub free: usize,
    /// All bytes.
    pub total: usize,
}

/// A device's free and total memory.
#[doc(alias = "mem_get_info")]
pub fn memory_info(device: Option<DeviceIndex>) -> Result<MemoryInfo> {
    let hip = &state(device)?.hip;
    Ok(MemoryInfo { free: hip.free_memory()?, total: hip.properties().total_memory() })
}

/// Waits for every stream of a device, and leaves captures alone. It reports a fault of the calling
/// thread's work, or of a thread that has ended without anyone hearing of it.
pub fn synchronize(device: Option<DeviceIndex>) -> Result<()> {
    let state = state(device)?;
    state.hip.wait_idle()?;
    state.take_fault_or_adopt(|_| true)
}

/// Turns checking mode on or off, as `HIP_RT_CHECK=1` does.
///
/// An op that would get an automatic wait then fails with [`ErrorCode::Race`](crate::ErrorCode),
/// and so does the reuse of memory that was freed without a `record_stream` that it needed. The
/// message names both ops, their streams and source lines, and the fix.
pub fn set_checking(checking: bool) -> Result<()> {
    runtime()?.set_checking(checking)
}

/// Runs `work`, and writes a timeline of every stream's ops, copies and waits, with the memory in
/// use, as a Chrome trace that Perfetto opens. `HIP_RT_TRACE=file` does so for a whole process.
pub fn trace<T>(path: impl AsRef<Path>, work: impl FnOnce() -> T) -> Result<T> {
    runtime()?.start_trace()?;
    let value = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    let written = runtime()?.finish_trace(path);
    let value = value.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    written.map(|()| value)
}

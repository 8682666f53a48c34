//! GPUs: streams, events, graphs, memory, and ops of your own.
//!
//! As in PyTorch, "cuda" means whichever GPU the runtime drives: NVIDIA's, AMD's or the emulated
//! one. To write an op, see [`Launcher`].

pub(crate) mod batch;
pub(crate) mod copy;
mod graph;
mod host_copy;
mod kernels;
mod launch;
mod launcher;
mod offsets;
pub(crate) mod pointwise;
pub(crate) mod transfer;

pub use c10_cuda::{
    CaptureOptions, DeviceGuard, DeviceProperties, Event, EventFuture, MemoryInfo, MemoryStats,
    Priority, Stat, Stream, StreamGuard, StreamOptions, check_available, current_device,
    current_stream, default_stream, device_count, device_properties, empty_cache,
    fall_back_to_emulation, is_available, is_caching, memory_info, memory_stats,
    pinned_memory_stats, reset_peak_memory_stats, runtime, set_caching, set_checking,
    set_current_stream, set_device, set_memory_limit, synchronize, trace,
};
pub use hip_rt;
use hip_rt::{ErrorCode, compile::Source};

pub use self::graph::Graph;
pub use self::host_copy::HostCopy;
pub use self::kernels::Kernels;
pub(crate) use self::kernels::{VECTOR_BYTES, constants};
pub use self::launch::Launch;
pub(crate) use self::launch::blocks;
pub use self::launcher::Launcher;
pub(crate) use self::offsets::{Divider, Offsets};
use crate::{Error, ErrorKind};

/// The source of every module that an op can load, for compiling them ahead of time.
pub fn kernel_sources() -> Vec<Source> {
    [
        crate::ops::kernel_sources,
        crate::random::kernel_sources,
        crate::reduce::kernel_sources,
        crate::index::kernel_sources,
        crate::nn::kernel_sources,
        crate::sort::kernel_sources,
    ]
    .iter()
    .flat_map(|family| family())
    .collect()
}

impl From<hip_rt::Error> for Error {
    fn from(error: hip_rt::Error) -> Self {
        use ErrorCode::*;
        let kind = match error.code() {
            OutOfMemory => ErrorKind::OutOfMemory,
            Assert => ErrorKind::Fault,
            Race => ErrorKind::Race,
            NotInitialized | InsufficientDriver | NoDevice | InvalidDevice => ErrorKind::Device,
            StreamCaptureUnsupported
            | StreamCaptureInvalidated
            | StreamCaptureMerge
            | StreamCaptureUnmatched
            | StreamCaptureUnjoined
            | StreamCaptureIsolation
            | StreamCaptureImplicit
            | CapturedEvent
            | StreamCaptureWrongThread => ErrorKind::Capture,
            _ => ErrorKind::Runtime,
        };
        Self::new(kind, error)
    }
}

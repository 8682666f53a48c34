//! GPUs: streams, events, graphs, memory, and ops of your own.
//!
//! As in PyTorch, "cuda" means whichever GPU the runtime drives: NVIDIA's, AMD's or the emulated
//! one. To write an op, see [`Launcher`].

mod graph;
mod host_copy;
mod launch;

pub use c10_cuda::{
    CaptureOptions, DeviceGuard, DeviceProperties, Event, EventFuture, MemoryInfo, MemoryStats,
    Priority, Stat, Stream, StreamGuard, StreamOptions, check_available, current_device,
    current_stream, default_stream, device_count, device_properties, empty_cache,
    fall_back_to_emulation, is_available, is_caching, memory_info, memory_stats,
    pinned_memory_stats, reset_peak_memory_stats, runtime, set_caching, set_checking,
    set_current_stream, set_device, set_memory_limit, synchronize, trace,
};
pub use hip_rt;
use hip_rt::compile::Source;

pub use self::graph::Graph;
pub use self::host_copy::HostCopy;
pub use crate::compile::{CompileOptions, CompileReport, CompiledNode};
pub use crate::gpu::{Kernels, Launch, Launcher};

/// The source of every module that an op can load, for compiling them ahead of time.
pub fn kernel_sources() -> Vec<Source> {
    crate::ops::kernels().into_iter().flat_map(Kernels::sources).collect()
}

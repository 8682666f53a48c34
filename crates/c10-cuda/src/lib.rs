//! PyTorch's current device and stream, caching allocators and graphs, on whichever GPU
//! [`hip_rt`] drives. It knows nothing of tensors.
//!
//! ```
//! use c10_cuda::{Allocation, Stream, current_stream};
//! # c10_cuda::fall_back_to_emulation()?;
//!
//! let (main, side) = (current_stream(None)?, Stream::new()?);
//! let block = Allocation::new(&main, 4)?;
//! main.as_hip().fill(block.span(&main, 0..4)?, 7)?;
//!
//! let mut bytes = [0_u8; 4];
//! side.as_hip().download(&mut bytes, block.span(&side, 0..4)?)?; // waits for the fill
//! assert_eq!(bytes, [7; 4]);
//! # Ok::<(), c10_cuda::Error>(())
//! ```
//!
//! | to | see |
//! | --- | --- |
//! | find and choose devices | [`is_available`], [`device_count`], [`set_device`], [`DeviceGuard`] |
//! | queue work elsewhere | [`Stream`], [`StreamGuard`], [`Event`] |
//! | allocate, and watch memory | [`Allocation`], [`memory_stats`], [`empty_cache`] |
//! | capture and replay | [`Graph`], [`Capture`] |
//! | find races, write a timeline | [`set_checking`], [`trace`] |
//! | report a fault from a kernel | [`fault_cell_for`] |
//!
//! Wherever a device is an `Option`, `None` is the calling thread's current one.

/// Builds an [`Error`] from a code's name and a format string.
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorCode::$code, format!($($message)+))
    };
}

mod allocation;
mod allocator;
mod capture;
mod context;
mod current;
mod draft;
mod event;
mod fault;
mod graph;
mod stream;

pub use c10_core::{self, DeviceIndex};
pub use hip_rt::{self, DeviceProperties, Error, ErrorCode, Result};

pub use crate::{
    allocation::Allocation,
    allocator::{
        MemoryStats, Stat, empty_cache, is_caching, memory_stats, pinned_memory_stats,
        reset_peak_memory_stats, set_caching, set_memory_limit,
    },
    capture::{Attachment, Capture},
    context::{
        MemoryInfo, check_available, device, device_count, device_properties,
        fall_back_to_emulation, is_available, memory_info, runtime, set_checking, synchronize,
        trace,
    },
    current::{
        DeviceGuard, StreamGuard, current_device, current_stream, default_stream,
        set_current_stream, set_device,
    },
    draft::Draft,
    event::{Event, EventFuture},
    fault::{FAULT_HEADER, fault_cell, fault_cell_for},
    graph::{CaptureOptions, Graph},
    stream::{Priority, Stream, StreamOptions},
};

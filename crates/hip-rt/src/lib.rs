//! HIP's streams, events and graphs in Rust, on an NVIDIA GPU, an AMD GPU or an emulated device.
//!
//! Nothing is linked at build time, and kernels are HIP C++ compiled at run time. Every launch
//! declares what it reads and writes, so the runtime adds the waits that are missing between
//! streams, and memory outlives the work and the graphs that use it.
//!
//! ```
//! use hip_rt::{Config, Launch, Runtime, compile::Source};
//!
//! let runtime = Runtime::new(&Config::from_env()?.with_emulated_fallback(true))?;
//! let device = runtime.device(0)?;
//! let source = r#"extern "C" __global__ void square(float* x) { x[threadIdx.x] *= x[threadIdx.x]; }"#;
//! let square = device.compile(&Source::new("square.hip", source))?.kernel("square")?;
//!
//! let (first, second) = (device.stream()?, device.stream()?);
//! let x = first.to_device(&[1.0f32, 2.0, 3.0])?;
//! // SAFETY: three threads touch the three elements of `x`.
//! unsafe { second.launch(Launch::new(&square, 1, 3).writes(&x))? }; // after the upload
//! assert_eq!(first.to_vec(&x)?, [1.0, 4.0, 9.0]); // after the kernel
//! # Ok::<(), hip_rt::Error>(())
//! ```
//!
//! | to | see |
//! | --- | --- |
//! | pick a back end, check for races, write a timeline | [`Runtime`], [`Config`] |
//! | allocate | [`Device`], [`DeviceBuffer`], [`PinnedBuffer`], [`Memory`] |
//! | compile and launch | [`compile`], [`Module`], [`Launch`] |
//! | queue and order work | [`Stream`], [`Event`] |
//! | capture or build a graph | [`Stream::capture`], [`Graph`], [`Work`] |
//! | queue another library's work | [`Stream::with_native`], [`Channel`] |
//! | port C code, handle for handle | [`raw`] |

// Each folder is a layer, and imports only those that are listed before it.
mod error;

mod base;

mod library;

pub mod compile;

mod backend;

mod order;

mod fault;

mod memory;

mod work;

mod plan;

pub mod raw;

mod api;

#[cfg(feature = "capi")]
mod capi;

#[cfg(feature = "capi")]
mod hipcc;

pub use api::{
    Channel, Device, DeviceBuffer, Event, EventFuture, Graph, GraphExec, Labelled, Launch, Node,
    PinnedBuffer, Runtime, Statistics, Stream, diagnose,
};
pub use backend::{Capability, DataType, DeviceProperties};
pub use base::{
    BackendKind, CaptureMode, CaptureStatus, Config, Dim3, EventFlags, Label, Place, StreamFlags,
    SyncPolicy,
};
pub use bytemuck;
pub use error::{Error, ErrorCode, Result};
#[doc(hidden)]
pub use fault::Witness;
#[doc(hidden)]
pub use library::collectives::Collectives;
pub use memory::{Access, Memory, Span};
pub use order::History;
pub use raw::{
    loaded::{Kernel, Module},
    loan::{HostRead, HostWrite},
};
pub use work::{Gemm, Matrix, NodeKind, Work};

/// cuDNN, cuFFT and cuSOLVER, as aten uses them.
#[doc(hidden)]
pub mod routine {
    pub use crate::{
        api::Plan,
        backend::routine::{
            Attention, Axis, Convolution, Dense, Fourier, Job, Number, Pass, Routine,
            ScaledProduct, Side,
        },
    };
}

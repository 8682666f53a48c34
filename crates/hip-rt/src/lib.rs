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
//! | port C code, handle for handle | [`raw`] |

mod access;
mod backend;
mod blas;
mod buffer;
#[cfg(feature = "capi")]
mod capi;
mod capture;
pub mod compile;
mod config;
mod device;
mod diagnose;
mod dim3;
mod error;
mod event;
mod fault;
mod future;
mod graph;
#[cfg(feature = "capi")]
mod hipcc;
mod label;
mod launch;
mod library;
mod memory;
mod module;
mod order;
mod process;
mod properties;
mod ranges;
pub mod raw;
mod runtime;
mod span;
mod stream;
mod trace;
mod usage;
mod work;

pub use access::Access;
pub use blas::{DataType, Gemm, Matrix};
pub use buffer::{DeviceBuffer, PinnedBuffer};
pub use bytemuck;
pub use capture::{CaptureMode, CaptureStatus};
pub use config::{BackendKind, Config};
pub use device::Device;
pub use diagnose::diagnose;
pub use dim3::Dim3;
pub use error::{Error, ErrorCode, Result};
pub use event::{Event, EventFlags};
#[doc(hidden)]
pub use fault::Witness;
pub use future::EventFuture;
pub use graph::{Graph, GraphExec, Node};
pub use label::Label;
pub use launch::Launch;
pub use memory::{Memory, Place};
pub use module::{Kernel, Module};
pub use order::History;
pub use properties::{Capability, DeviceProperties};
pub use runtime::{Runtime, Statistics};
pub use span::{HostRead, HostWrite, Span};
pub use stream::{Labelled, Stream, StreamFlags, SyncPolicy};
pub use work::{NodeKind, Work};

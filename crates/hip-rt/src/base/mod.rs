//! Settings, names and plain values, which every other layer may use.

mod config;
mod dim3;
mod flags;
mod handle;
mod label;
mod place;
mod process;
mod ranges;
pub(crate) mod thread;
mod without;

pub use config::{BackendKind, Config};
pub(crate) use config::{Emulation, setting};
pub use dim3::Dim3;
pub use flags::{CaptureMode, CaptureStatus, EventFlags, StreamFlags, SyncPolicy};
pub(crate) use handle::Id;
pub use handle::{
    EventHandle, FunctionHandle, GraphExecHandle, GraphHandle, ModuleHandle, NodeHandle,
    StreamHandle,
};
pub use label::Label;
pub use place::Place;
pub(crate) use process::Process;
pub(crate) use ranges::{Ranges, contains, overlap};
pub(crate) use without::{MathLibrary, Without};

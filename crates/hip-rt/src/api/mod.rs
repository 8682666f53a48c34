//! The Rust API: types that own what they name, over the handles of [`raw`](crate::raw).

mod allocator;
mod buffer;
mod capture;
mod channel;
mod device;
mod diagnose;
mod event;
mod future;
mod global;
mod graph;
mod labelled;
mod launch;
mod routine;
mod runtime;
mod stream;
mod work;

pub use buffer::{DeviceBuffer, PinnedBuffer};
pub use channel::Channel;
pub use device::Device;
pub use diagnose::diagnose;
pub use event::Event;
pub use future::EventFuture;
pub use graph::{Graph, GraphExec, Node};
pub use labelled::Labelled;
pub use launch::Launch;
pub use routine::Plan;
pub use runtime::{Runtime, Statistics};
pub use stream::Stream;

//! Ops on images and their like in one to three dimensions: padding, resizing, sampling and patches.

mod pad;

pub use self::pad::{PadMode, PadOptions};

#[cfg(feature = "cuda")]
pub(super) static KERNELS: &[&crate::gpu::Kernels] = &[];

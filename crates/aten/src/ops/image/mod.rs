//! Ops on images and their like in one to three dimensions: padding, resizing, sampling and patches.

mod grid;
mod interpolate;
mod pad;
mod patches;
mod resample;

pub use self::grid::{GridPadding, GridSampleOptions, affine_grid};
pub use self::interpolate::{InterpolateOptions, Interpolation, Resize, interpolate_backward};
pub use self::pad::{PadMode, PadOptions};
pub use self::patches::PatchOptions;

#[cfg(feature = "cuda")]
pub(super) static KERNELS: &[&crate::gpu::Kernels] =
    &[&grid::gpu::KERNELS, &patches::KERNELS, &resample::gpu::KERNELS];

//! Ops that move elements and compute nothing: copies, casts, joins and rearrangements.

#[cfg(feature = "cuda")]
mod band;
#[cfg(feature = "cuda")]
mod batch;
mod blocks;
mod convert;
mod diagonal;
mod join;
mod rearrange;
mod scatter;
mod shuffle;
mod triangle;

pub use self::blocks::{block_diag, cartesian_prod, column_stack, dstack, hstack, vstack};
pub use self::convert::CopyOptions;
pub use self::join::{cat, stack};

#[cfg(feature = "cuda")]
pub(super) static KERNELS: &[&crate::gpu::Kernels] = &[&batch::BATCH_COPY, &band::TRIANGLE];

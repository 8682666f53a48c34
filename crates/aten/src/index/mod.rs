//! Indexing by tensors: gathers, scatters, masks, and Python's `x[..]`.
//!
//! Each op describes the elements that its indices pick as a [`Selection`](selection::Selection),
//! and reads or writes that.

mod cpu;
mod entries;
#[cfg(feature = "cuda")]
mod gpu;
mod indices;
mod nonzero;
mod repeat;
mod scatter;
mod selection;
mod subscript;
mod sums;

pub use self::entries::{IndexAddOptions, embedding};
pub use self::indices::{Indices, TensorIndex};
pub use self::repeat::RepeatInterleaveOptions;
pub use self::subscript::IndexPutOptions;

/// Every GPU kernel of these ops.
#[cfg(feature = "cuda")]
pub(crate) fn kernel_sources() -> Vec<hip_rt::compile::Source> {
    let all = [&gpu::MOVE, &gpu::ADD, &gpu::ADD_NARROW, &nonzero::gpu::NONZERO, &repeat::OWNERS];
    all.iter().flat_map(|kernels| kernels.sources()).collect()
}

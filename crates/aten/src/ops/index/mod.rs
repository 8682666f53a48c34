//! Indexing by tensors: gathers, scatters, masks, and Python's `x[..]`.
//!
//! Each primitive describes the elements that its indices pick as a
//! [`Selection`](selection::Selection), and reads or writes that.

mod advanced;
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

pub use self::entries::{EmbeddingOptions, IndexAddOptions, embedding, embedding_with};
pub use self::indices::{Indices, IntoTensorIndex, TensorIndex};
pub use self::repeat::RepeatInterleaveOptions;
pub use self::selection::{is_deterministic, set_deterministic};
pub use self::subscript::IndexPutOptions;

/// Every GPU kernel of these ops.
#[cfg(feature = "cuda")]
pub(super) static KERNELS: &[&crate::gpu::Kernels] = &[
    &gpu::MOVE,
    &gpu::ADD,
    &gpu::ADD_NARROW,
    &gpu::ADD_EXACTLY,
    &gpu::WRITE_LAST,
    &nonzero::gpu::NONZERO,
    &repeat::OWNERS,
];

/// A contiguous copy, even of a tensor that is contiguous already.
fn packed_copy(tensor: &crate::Tensor) -> crate::Result<crate::Tensor> {
    crate::empty_like(tensor, crate::MemoryFormat::Contiguous)?.copy_(tensor).cloned()
}

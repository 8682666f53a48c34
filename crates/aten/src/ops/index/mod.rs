//! Indexing by tensors: gathers, scatters, masks, and Python's `x[..]`.
//!
//! Each primitive describes the elements that its indices pick as a
//! [`Selection`](selection::Selection), and reads or writes that.

mod advanced;
mod bag;
mod cpu;
mod embedding;
mod entries;
#[cfg(feature = "cuda")]
mod gpu;
mod indices;
mod masked;
mod nonzero;
mod reduce;
mod repeat;
mod scatter;
mod segments;
mod selection;
mod subscript;
mod sums;
mod take;

pub use self::bag::{
    BagMode, EmbeddingBagOptions, embedding_bag, embedding_bag_with, native_embedding_bag,
};
pub use self::embedding::{
    EmbeddingOptions, embedding, embedding_backward, embedding_renorm_, embedding_with,
};
pub use self::entries::IndexAddOptions;
pub use self::indices::{Indices, IntoTensorIndex, TensorIndex};
pub use self::masked::NonzeroStaticOptions;
pub use self::reduce::{ScatterReduceOptions, ScatterReduction};
pub use self::repeat::RepeatInterleaveOptions;
pub use self::segments::{SegmentReduceOptions, Segments};
pub use self::selection::{is_deterministic, set_deterministic};
pub use self::subscript::IndexPutOptions;

/// Every GPU kernel of these ops.
#[cfg(feature = "cuda")]
pub(super) static KERNELS: &[&crate::gpu::Kernels] = &[
    &gpu::MOVE,
    &gpu::ADD,
    &gpu::ADD_BOOLS,
    &gpu::ADD_NARROW,
    &gpu::ADD_EXACTLY,
    &gpu::WRITE_LAST,
    &gpu::COMBINE,
    &bag::gpu::BAGS,
    &nonzero::gpu::NONZERO,
    &repeat::OWNERS,
];

/// A contiguous copy, even of a tensor that is contiguous already.
fn packed_copy(tensor: &crate::Tensor) -> crate::Result<crate::Tensor> {
    crate::empty_like(tensor, crate::MemoryFormat::Contiguous)?.copy_(tensor).cloned()
}

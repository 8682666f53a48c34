//! Views: ops that share the storage and change only sizes, strides and offset.

mod broadcast;
mod diagonal;
mod dtype;
mod grid;
mod permute;
mod range;
mod reshape;
mod sections;
mod slice;
mod unfold;

pub use self::broadcast::{broadcast_shapes, broadcast_tensors};
pub use self::grid::{GridIndexing, meshgrid, meshgrid_with};
pub use self::range::Slice;
pub use self::sections::Sections;
use crate::Result;
use crate::base::op::{Op, ensure};

/// A bit for each of `dims`, which must differ.
fn dim_set(op: Op, dims: &[i64], rank: usize) -> Result<u32> {
    dims.iter().try_fold(0, |set, &dim| {
        let dim = op.wrap_dim(dim, rank)?;
        ensure!(op, set & (1 << dim) == 0, Index, "{dims:?} has dimension {dim} twice");
        Ok(set | (1 << dim))
    })
}

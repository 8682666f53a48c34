//! take and put, which index a tensor as if it were flat, and take_along_dim.

use super::advanced::{Index, IndexPut};
use super::entries::check_long;
use super::scatter::Gather;
use super::{IndexPutOptions, packed_copy};
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::{self, Dims};
use crate::tensor::Out;
use crate::{Result, Tensor};

impl Tensor {
    /// The elements at these positions in row-major order, with the sizes of `index`. Indices are
    /// int64 or uint32, and count from the end if negative.
    #[track_caller]
    pub fn take(&self, index: &Tensor) -> Result<Tensor> {
        composite("take", |op| {
            check_positions(op, self, index)?;
            op.call(Index { dims: &[0] }, (&flat(self)?, vec![&flat(index)?]))?.view(index.sizes())
        })
    }

    /// A contiguous copy, after [`put_`](Self::put_).
    #[track_caller]
    pub fn put(&self, index: &Tensor, source: &Tensor) -> Result<Tensor> {
        self.put_with(index, source, IndexPutOptions::new())
    }

    /// [`put`](Self::put) with optional arguments.
    #[track_caller]
    pub fn put_with(
        &self,
        index: &Tensor,
        source: &Tensor,
        options: impl Into<IndexPutOptions>,
    ) -> Result<Tensor> {
        let options = options.into();
        composite("put", |_| packed_copy(self)?.put_with_(index, source, options).cloned())
    }

    /// The reverse of [`take`](Self::take). `source` has an element for each index.
    ///
    /// Where an index repeats, the last element wins on the CPU, and any of them on a GPU.
    #[track_caller]
    pub fn put_(&self, index: &Tensor, source: &Tensor) -> Result<&Self> {
        self.put_with_(index, source, IndexPutOptions::new())
    }

    /// [`put_`](Self::put_) with optional arguments.
    #[track_caller]
    pub fn put_with_(
        &self,
        index: &Tensor,
        source: &Tensor,
        options: impl Into<IndexPutOptions>,
    ) -> Result<&Self> {
        let put = IndexPut { dims: &[0], accumulate: options.into().accumulate };
        composite("put_", |op| {
            check_positions(op, self, index)?;
            let (places, values) = (index.numel(), source.numel());
            ensure!(op, places == values, Shape, "{places} indices are for {values} values");
            op.check_writable(self.array())?;
            let out = flat(self)?;
            op.call(put, (Out(&out), vec![&flat(index)?], &flat(source)?))?;
            if out.is_alias_of(self) { Ok(self) } else { self.copy_(&out.view(self.sizes())?) }
        })
    }

    /// Like [`gather`](Self::gather), but the tensor and `indices` broadcast in all dimensions other
    /// than `dim`, and negative indices count from the end. It undoes `argsort`, `argmax` and the like.
    ///
    /// ```
    /// let x = aten::Tensor::from_slice(&[3, 1, 2, 6, 5, 4], [2, 3])?;
    /// let sorted = x.take_along_dim(&x.argsort()?, 1)?;
    /// assert_eq!(sorted.to_vec::<i32>()?, [1, 2, 3, 4, 5, 6]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "take_along_axis")]
    pub fn take_along_dim(&self, indices: &Tensor, dim: i64) -> Result<Tensor> {
        composite("take_along_dim", |op| {
            check_long(op, indices)?;
            let (own, given) = (self.sizes(), indices.sizes());
            let ranked = own.len() == given.len();
            ensure!(op, ranked, Shape, "indices of sizes {given:?} lack the rank of {own:?}");
            let axis = op.axis(dim, own.len())?;
            let mut sizes = Dims::from_slice(own);
            sizes[axis] = given[axis];
            let mut sizes = shape::broadcast(op, &sizes, given)?;
            let indices = indices.expand(&sizes)?;
            sizes[axis] = own[axis];
            op.call(Gather { dim, wraps: true }, (&self.expand(&sizes)?, &indices))
        })
    }
}

pub(super) fn flat(tensor: &Tensor) -> Result<Tensor> {
    tensor.reshape([tensor.numel()])
}

fn check_positions(op: Op, tensor: &Tensor, index: &Tensor) -> Result<()> {
    check_long(op, index)?;
    let (sizes, fits) = (tensor.sizes(), index.is_empty() || !tensor.is_empty());
    ensure!(op, fits, Index, "a tensor of sizes {sizes:?} has no element to index");
    Ok(())
}

//! Views that reorder or repeat the elements.

use crate::op::{Op, ensure};
use crate::shape::{self, Dims};
use crate::{Result, Tensor};

impl Tensor {
    /// Reorders the dimensions: dimension `i` of the result is dimension `dims[i]` of `self`.
    ///
    /// ```
    /// let x = aten::zeros([2, 3, 4], aten::Device::CPU)?.permute([2, 0, 1])?;
    /// assert_eq!((x.sizes(), x.strides()), (&[4, 2, 3][..], &[1, 12, 4][..]));
    /// # Ok::<(), aten::Error>(())
    /// ```
    pub fn permute(&self, dims: impl AsRef<[i64]>) -> Result<Tensor> {
        Op::new("permute").permute(self, dims.as_ref())
    }

    /// Swaps two dimensions.
    pub fn transpose(&self, dim0: i64, dim1: i64) -> Result<Tensor> {
        let op = Op::new("transpose");
        let (a, b) = (op.wrap_dim(dim0, self.rank())?, op.wrap_dim(dim1, self.rank())?);
        let mut sizes = Dims::from_slice(self.sizes());
        let mut strides = Dims::from_slice(self.strides());
        if a != b {
            sizes.swap(a, b);
            strides.swap(a, b);
        }
        Ok(self.restride(sizes, strides, self.storage_offset()))
    }

    /// Transposes a matrix. A vector or a scalar stays as it is.
    pub fn t(&self) -> Result<Tensor> {
        let rank = self.rank();
        ensure!(Op::new("t"), rank <= 2, Shape, "expected at most 2 dimensions, got {rank}");
        self.transpose(0, -1)
    }

    /// Repeats dimensions of size 1, and adds leading ones, without copying. A size of -1 keeps
    /// that dimension as it is.
    #[doc(alias = "broadcast_to")]
    pub fn expand(&self, sizes: impl AsRef<[i64]>) -> Result<Tensor> {
        Op::new("expand").expand(self, sizes.as_ref())
    }

    /// Any view of the storage whose elements lie inside it. Strides cannot be negative, and
    /// `storage_offset` counts from the start of the storage.
    ///
    /// ```
    /// let x = aten::arange(4, aten::Device::CPU)?;
    /// assert_eq!(x.as_strided([3, 2], [1, 1], 0)?.to_vec::<i64>()?, [0, 1, 1, 2, 2, 3]);
    /// assert!(x.as_strided([3, 2], [1, 1], 1).is_err());
    /// # Ok::<(), aten::Error>(())
    /// ```
    pub fn as_strided(
        &self,
        sizes: impl AsRef<[i64]>,
        strides: impl AsRef<[i64]>,
        storage_offset: i64,
    ) -> Result<Tensor> {
        let (op, sizes, strides) = (Op::new("as_strided"), sizes.as_ref(), strides.as_ref());
        let needed = op.storage_len(sizes, strides, storage_offset, self.dtype())?;
        let len = self.storage().len();
        ensure!(
            op,
            needed <= len,
            Shape,
            "sizes {sizes:?}, strides {strides:?} and offset {storage_offset} need {needed} bytes, \
             and the storage has {len}"
        );
        Ok(self.restride(sizes.into(), strides.into(), storage_offset))
    }
}

impl Op {
    pub(crate) fn permute(self, tensor: &Tensor, dims: &[i64]) -> Result<Tensor> {
        let rank = tensor.rank();
        ensure!(self, dims.len() == rank, Shape, "{dims:?} is not an order of {rank} dimensions");
        let (mut sizes, mut strides, mut seen) = (Dims::new(), Dims::new(), 0_u32);
        for &dim in dims {
            let dim = self.wrap_dim(dim, rank)?;
            ensure!(self, seen & (1 << dim) == 0, Index, "{dims:?} has dimension {dim} twice");
            seen |= 1 << dim;
            sizes.push(tensor.sizes()[dim]);
            strides.push(tensor.strides()[dim]);
        }
        Ok(tensor.restride(sizes, strides, tensor.storage_offset()))
    }

    pub(crate) fn expand(self, tensor: &Tensor, wanted: &[i64]) -> Result<Tensor> {
        let old = tensor.sizes();
        let mut sizes = Dims::from_slice(wanted);
        for (size, &old) in sizes.iter_mut().rev().zip(old.iter().rev()) {
            if *size == -1 {
                *size = old;
            }
        }
        shape::checked_numel(self, &sizes)?;
        ensure!(
            self,
            shape::broadcasts_to(old, &sizes),
            Shape,
            "sizes {old:?} do not expand to {wanted:?}"
        );
        let mut strides = shape::broadcast_strides(old, tensor.strides(), &sizes);
        // As in ATen, a new dimension of size 1 gets the stride that `unsqueeze` would give it.
        for dim in (0..sizes.len() - old.len()).rev() {
            if sizes[dim] == 1 && !old.is_empty() {
                strides[dim] = sizes[dim + 1].saturating_mul(strides[dim + 1]);
            }
        }
        Ok(tensor.restride(sizes, strides, tensor.storage_offset()))
    }
}

//! Matrices from their diagonals, and copies and sums of diagonals.

use crate::base::op::{bail, composite, ensure};
use crate::base::shape::Dims;
use crate::tensor::Precision;
use crate::{Result, Scalar, Tensor};

impl Tensor {
    /// Square matrices of zeros that have the last dimension on a diagonal. This is the reverse of
    /// [`diagonal`](Self::diagonal), so `dim1` and `dim2` are dimensions of the result.
    ///
    /// ```
    /// let x = aten::tensor([1_i64, 2], aten::Device::CPU)?;
    /// assert_eq!(x.diag_embed(0, -2, -1)?.to_vec::<i64>()?, [1, 0, 0, 2]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn diag_embed(&self, offset: i64, dim1: i64, dim2: i64) -> Result<Tensor> {
        composite("diag_embed", |op| {
            let (length, rank) = (self.size(-1)?, self.rank() + 1);
            let [a, b] = [op.wrap_dim(dim1, rank)?, op.wrap_dim(dim2, rank)?];
            ensure!(op, a != b, Index, "{dim1} and {dim2} are the same dimension of {rank}");
            let Some(side) = length.checked_add_unsigned(offset.unsigned_abs()) else {
                bail!(op, Shape, "a diagonal of {length} at offset {offset} overflows");
            };
            let mut sizes = Dims::from_slice(&self.sizes()[..rank - 2]);
            sizes.insert(a.min(b), side);
            sizes.insert(a.max(b), side);
            let out = crate::zeros(sizes, self.options())?;
            out.diagonal(offset, dim1, dim2)?.copy_(self)?;
            Ok(out)
        })
    }

    /// For a vector, the matrix that has it on diagonal `offset`. For a matrix, a copy of that diagonal.
    #[track_caller]
    pub fn diag(&self, offset: i64) -> Result<Tensor> {
        composite("diag", |op| match self.sizes() {
            [_] => self.diag_embed(offset, 0, 1),
            [_, _] => self.diagonal(offset, 0, 1)?.deep_clone(),
            sizes => bail!(op, Shape, "expected a vector or a matrix, got sizes {sizes:?}"),
        })
    }

    /// The matrix that has all the elements, in row-major order, on diagonal `offset`.
    #[track_caller]
    pub fn diagflat(&self, offset: i64) -> Result<Tensor> {
        composite("diagflat", |_| self.reshape([-1])?.diag_embed(offset, 0, 1))
    }

    /// Sets the elements whose indices are all equal to `value`. With more than two dimensions, the sizes
    /// must be equal.
    #[track_caller]
    pub fn fill_diagonal_(&self, value: impl Into<Scalar>) -> Result<&Self> {
        let (value, sizes) = (value.into(), self.sizes());
        composite("fill_diagonal_", |op| {
            let is_cube = sizes.len() > 2 && sizes.iter().all(|&size| size == sizes[0]);
            let fits = sizes.len() == 2 || is_cube;
            ensure!(op, fits, Shape, "expected a matrix or equal sizes, got sizes {sizes:?}");
            let line = (1..sizes.len()).try_fold(self.clone(), |view, _| view.diagonal(0, 0, 1))?;
            line.fill_(value).and(Ok(self))
        })
    }

    /// The sum of the main diagonal of a matrix.
    #[track_caller]
    pub fn trace(&self) -> Result<Tensor> {
        // Autocast has this op on its list for the CPU alone.
        let wide = Precision::Full.dtype_for(self).filter(|_| self.is_cpu());
        composite("trace", |op| {
            let sizes = self.sizes();
            ensure!(op, sizes.len() == 2, Shape, "expected a matrix, got sizes {sizes:?}");
            self.diagonal(0, 0, 1)?.to(wide.unwrap_or(self.dtype()))?.sum()
        })
    }
}

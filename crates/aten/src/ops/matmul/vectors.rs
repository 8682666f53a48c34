//! Products of vectors that need no matrix product.

use super::ranked::check_ranks;
use super::{widened, widest};
use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, composite, ensure};
use crate::tensor::Precision::Lower;
use crate::{Result, ScalarType, Tensor};

/// The optional arguments of [`Tensor::vander_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct VanderOptions {
    columns: Option<i64>,
    increasing: bool,
}

impl VanderOptions {
    /// Square matrices, with the highest power first.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of powers.
    #[must_use]
    #[doc(alias = "N")]
    pub fn with_columns(mut self, columns: i64) -> Self {
        self.columns = Some(columns);
        self
    }

    /// Puts the power 0 first, as PyTorch's `linalg.vander` does.
    #[must_use]
    pub fn with_increasing(mut self, increasing: bool) -> Self {
        self.increasing = increasing;
        self
    }
}

impl Tensor {
    /// The product of each element of this vector with each element of `other`.
    #[track_caller]
    #[doc(alias = "ger")]
    pub fn outer(&self, other: &Tensor) -> Result<Tensor> {
        composite("outer", |op| {
            check_ranks(op, [self, other], [1, 1])?;
            self.unsqueeze(1) * other
        })
    }

    /// [`vdot`](Self::vdot) of the vectors along `dim`, of two tensors that broadcast.
    #[track_caller]
    #[doc(alias = "linalg_vecdot")]
    pub fn vecdot(&self, other: &Tensor, dim: i64) -> Result<Tensor> {
        let op = Op::new("vecdot");
        let (a, b) = (Lower.cast(op, self)?, Lower.cast(op, other)?);
        op.check_same_dtype(a.array(), b.array())?;
        let dtype = a.dtype();
        ensure!(op, is_continuous(dtype), Dtype, "expected floats or complex numbers, got {dtype}");
        op.composite(|| match (a.rank(), b.rank()) {
            (1, 1) => op.wrap_dim(dim, 1).and_then(|_| a.vdot(&b)),
            _ => (widened(&a)?.conj()? * widened(&b))?.sum_with(dim)?.to(dtype),
        })
    }

    /// The cross product of the vectors of three elements along `dim`. The other dimensions
    /// broadcast.
    #[track_caller]
    #[doc(alias = "linalg_cross")]
    pub fn cross(&self, other: &Tensor, dim: i64) -> Result<Tensor> {
        let op = Op::new("cross");
        let (a, b) = (widest(op, self, &[self, other])?, widest(op, other, &[self, other])?);
        op.check_same_dtype(a.array(), b.array())?;
        let (left, right, at) = (a.sizes(), b.sizes(), op.axis(dim, a.rank())?);
        ensure!(
            op,
            left.len() == right.len() && left[at] == 3 && right[at] == 3,
            Shape,
            "expected equal ranks and a size of 3 in dimension {dim}, got {left:?} and {right:?}"
        );
        op.composite(|| {
            let next = |vectors: &Tensor| vectors.roll([-1], [dim]);
            let (x, y) = (widened(&a)?, widened(&b)?);
            next(&((&x * next(&y))? - next(&x)? * &y)?)?.to(a.dtype())
        })
    }

    /// The Vandermonde matrix of each vector in the last dimension: a row has the powers of one
    /// element. Integers give int64.
    #[track_caller]
    #[doc(alias = "linalg_vander")]
    pub fn vander(&self) -> Result<Tensor> {
        self.vander_with(VanderOptions::new())
    }

    /// [`vander`](Self::vander) with optional arguments.
    #[track_caller]
    pub fn vander_with(&self, options: impl Into<VanderOptions>) -> Result<Tensor> {
        let VanderOptions { columns, increasing } = options.into();
        composite("vander", |op| {
            let columns = columns.unwrap_or(self.size(-1)?);
            ensure!(op, columns >= 0, InvalidArgument, "there cannot be {columns} columns");
            let dtype = Some(self.dtype()).filter(|&own| is_continuous(own));
            let bases = self.to(dtype.unwrap_or(ScalarType::Long))?.unsqueeze(-1)?;
            let sizes = |columns: i64| [self.sizes(), &[columns]].concat();
            let ones = crate::ones(sizes(columns.min(1)), bases.options())?;
            let powers = bases.expand(sizes(columns.max(1) - 1))?.cumprod(-1)?;
            let powers = crate::cat(&[ones, powers], -1)?;
            if increasing { Ok(powers) } else { powers.flip([-1]) }
        })
    }
}

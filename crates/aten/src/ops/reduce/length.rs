//! Distances, and scaling by a norm.

use super::{NormOptions, ReduceOptions};
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::Dims;
use crate::tensor::Precision;
use crate::{Result, Tensor, r#where};

/// The optional arguments of [`Tensor::dist_with`].
#[derive(Clone, Copy, Debug)]
pub struct DistOptions {
    ord: f64,
}

impl DistOptions {
    /// The Euclidean distance.
    pub fn new() -> Self {
        Self { ord: 2.0 }
    }

    /// Sets the order of the norm, as in [`NormOptions::with_ord`].
    #[must_use]
    #[doc(alias = "p")]
    pub fn with_ord(mut self, ord: f64) -> Self {
        self.ord = ord;
        self
    }
}

impl Default for DistOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// The optional arguments of [`Tensor::normalize_with`]. It converts from a dimension or a list of them.
#[derive(Clone, Debug)]
pub struct NormalizeOptions {
    dims: Dims,
    ord: f64,
    eps: f64,
}

impl NormalizeOptions {
    /// The Euclidean norm along dimension 1, with an `eps` of 1e-12.
    pub fn new() -> Self {
        Self { dims: Dims::from_slice(&[1]), ord: 2.0, eps: 1e-12 }
    }

    /// Takes the norm along one dimension.
    #[must_use]
    pub fn with_dim(self, dim: i64) -> Self {
        self.with_dims([dim])
    }

    /// Takes the norm over these dimensions. An empty list means all of them.
    #[must_use]
    pub fn with_dims(mut self, dims: impl AsRef<[i64]>) -> Self {
        self.dims = Dims::from_slice(dims.as_ref());
        self
    }

    /// Sets the order of the norm, as in [`NormOptions::with_ord`].
    #[must_use]
    #[doc(alias = "p")]
    pub fn with_ord(mut self, ord: f64) -> Self {
        self.ord = ord;
        self
    }

    /// Sets the least divisor.
    #[must_use]
    pub fn with_eps(mut self, eps: f64) -> Self {
        self.eps = eps;
        self
    }
}

impl Default for NormalizeOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<i64> for NormalizeOptions {
    fn from(dim: i64) -> Self {
        Self::new().with_dim(dim)
    }
}

impl<const N: usize> From<[i64; N]> for NormalizeOptions {
    fn from(dims: [i64; N]) -> Self {
        Self::new().with_dims(dims)
    }
}

impl Tensor {
    /// The [`vector_norm`](Self::vector_norm) of `self - other`.
    #[track_caller]
    pub fn dist(&self, other: &Tensor) -> Result<Tensor> {
        self.dist_with(other, DistOptions::new())
    }

    /// [`dist`](Self::dist) with optional arguments.
    #[track_caller]
    pub fn dist_with(&self, other: &Tensor, options: impl Into<DistOptions>) -> Result<Tensor> {
        let (op, norm) = (Op::new("dist"), NormOptions::new().with_ord(options.into().ord));
        let [a, b] = [self, other].map(|tensor| Precision::FullOnGpu.cast(op, tensor));
        op.composite(|| (&*a? - &*b?)?.vector_norm_with(norm))
    }

    /// Divides each vector along dimension 1 by its Euclidean norm, or by 1e-12 if that is more. This
    /// is PyTorch's `F.normalize`.
    ///
    /// ```
    /// let x = aten::Tensor::from_slice(&[0.0_f32, 4.0, 0.0, 0.0], [2, 2])?;
    /// assert_eq!(x.normalize_with(-1)?.to_vec::<f32>()?, [0.0, 1.0, 0.0, 0.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn normalize(&self) -> Result<Tensor> {
        self.normalize_with(NormalizeOptions::new())
    }

    /// [`normalize`](Self::normalize) with optional arguments.
    #[track_caller]
    pub fn normalize_with(&self, options: impl Into<NormalizeOptions>) -> Result<Tensor> {
        let (op, NormalizeOptions { dims, ord, eps }) = (Op::new("normalize"), options.into());
        let x = &*Precision::FullOnGpu.cast(op, self)?;
        op.composite(|| (x / wide_norms(x, ord, &dims)?.clamp_min(eps))?.to(x.dtype()))
    }

    /// Scales down each entry of dimension `dim` whose norm of order `ord` exceeds `max_norm`, so that
    /// it has that norm. The tensor has at least two dimensions.
    #[track_caller]
    pub fn renorm(&self, ord: f64, dim: i64, max_norm: f64) -> Result<Tensor> {
        let op = Op::new("renorm");
        let x = &*Precision::FullOnGpu.cast(op, self)?;
        op.composite(|| (x * shrinkage(op, x, ord, dim, max_norm)?)?.to(x.dtype()))
    }

    /// [`renorm`](Self::renorm) in place.
    #[track_caller]
    pub fn renorm_(&self, ord: f64, dim: i64, max_norm: f64) -> Result<&Self> {
        composite("renorm_", |op| {
            // The gradient needs the elements as they were.
            let has_history = self.requires_grad() && crate::is_grad_enabled();
            let before = if has_history { self.deep_clone()? } else { self.clone() };
            self.mul_(shrinkage(op, &before, ord, dim, max_norm)?)?;
            Ok(self)
        })
    }
}

/// Norms that broadcast to `x`, in float32 if it is a 16-bit float.
fn wide_norms(x: &Tensor, ord: f64, dims: &[i64]) -> Result<Tensor> {
    let options = ReduceOptions::from(dims).with_keepdim(true).with_dtype(x.dtype().op_math());
    x.vector_norm_with(NormOptions::from(options).with_ord(ord))
}

/// What `renorm` multiplies by.
fn shrinkage(op: Op, x: &Tensor, ord: f64, dim: i64, max_norm: f64) -> Result<Tensor> {
    /// ATen adds this to the divisor, so that rounding leaves no norm above the limit.
    const MARGIN: f64 = 1e-7;

    ensure!(op, ord > 0.0, InvalidArgument, "the order must be positive, got {ord}");
    ensure!(op, max_norm >= 0.0, InvalidArgument, "max_norm must not be negative, got {max_norm}");
    ensure!(op, x.dim() > 1, Shape, "expected at least 2 dimensions, got sizes {:?}", x.sizes());
    let kept = op.axis(dim, x.rank())? as i64;
    let norms = wide_norms(x, ord, &Dims::from_iter((0..x.dim()).filter(|&dim| dim != kept)))?;
    // The clamp keeps the branch that is not taken finite, even with no limit.
    let factors = (norms.clamp_max(max_norm)? / (&norms + MARGIN))?;
    r#where(&norms.gt(max_norm)?, factors, 1)
}

//! Distances between corresponding vectors.

use c10_core::promote_types;

use super::widened;
use crate::base::op::{Op, composite, ensure};
use crate::tensor::Precision::FullOnGpu;
use crate::{NormOptions, ReduceOptions, Result, Tensor, broadcast_tensors, no_grad};

/// The optional arguments of [`Tensor::pairwise_distance_with`].
#[derive(Clone, Copy, Debug)]
pub struct PairwiseDistanceOptions {
    p: f64,
    eps: f64,
    keepdim: bool,
}

impl PairwiseDistanceOptions {
    /// The Euclidean distance, with an `eps` of 1e-6.
    pub fn new() -> Self {
        Self { p: 2.0, eps: 1e-6, keepdim: false }
    }

    /// Sets the order of the norm.
    #[must_use]
    pub fn with_p(mut self, p: f64) -> Self {
        self.p = p;
        self
    }

    /// Sets what is added to each difference.
    #[must_use]
    pub fn with_eps(mut self, eps: f64) -> Self {
        self.eps = eps;
        self
    }

    /// Keeps the last dimension, with a size of 1.
    #[must_use]
    pub fn with_keepdim(mut self, keepdim: bool) -> Self {
        self.keepdim = keepdim;
        self
    }
}

impl Default for PairwiseDistanceOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// The optional arguments of [`Tensor::cosine_similarity_with`]. It converts from a dimension.
#[derive(Clone, Copy, Debug)]
pub struct CosineSimilarityOptions {
    dim: i64,
    eps: f64,
}

impl CosineSimilarityOptions {
    /// Along dimension 1, with an `eps` of 1e-8.
    pub fn new() -> Self {
        Self { dim: 1, eps: 1e-8 }
    }

    /// Sets the dimension that the vectors lie along.
    #[must_use]
    pub fn with_dim(mut self, dim: i64) -> Self {
        self.dim = dim;
        self
    }

    /// Sets the least length that a vector is divided by.
    #[must_use]
    pub fn with_eps(mut self, eps: f64) -> Self {
        self.eps = eps;
        self
    }
}

impl Default for CosineSimilarityOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<i64> for CosineSimilarityOptions {
    fn from(dim: i64) -> Self {
        Self::new().with_dim(dim)
    }
}

impl Tensor {
    /// The norm of `self - other + eps` over the last dimension.
    #[track_caller]
    pub fn pairwise_distance(&self, other: &Tensor) -> Result<Tensor> {
        self.pairwise_distance_with(other, PairwiseDistanceOptions::new())
    }

    /// [`pairwise_distance`](Self::pairwise_distance) with optional arguments.
    #[track_caller]
    pub fn pairwise_distance_with(
        &self,
        other: &Tensor,
        options: impl Into<PairwiseDistanceOptions>,
    ) -> Result<Tensor> {
        let PairwiseDistanceOptions { p, eps, keepdim } = options.into();
        let full = FullOnGpu.dtype_for(self);
        composite("pairwise_distance", |_| {
            let differences = ((self - other)? + eps)?;
            let dtype = promote_types(differences.dtype(), full.unwrap_or(differences.dtype()))?;
            let last = ReduceOptions::from(-1).with_keepdim(keepdim);
            differences.to(dtype)?.vector_norm_with(NormOptions::from(last).with_ord(p))
        })
    }

    /// The cosine of the angle between the vectors along dimension 1 of two tensors that broadcast.
    #[track_caller]
    pub fn cosine_similarity(&self, other: &Tensor) -> Result<Tensor> {
        self.cosine_similarity_with(other, CosineSimilarityOptions::new())
    }

    /// [`cosine_similarity`](Self::cosine_similarity) with optional arguments.
    #[track_caller]
    pub fn cosine_similarity_with(
        &self,
        other: &Tensor,
        options: impl Into<CosineSimilarityOptions>,
    ) -> Result<Tensor> {
        let (op, CosineSimilarityOptions { dim, eps }) =
            (Op::new("cosine_similarity"), options.into());
        let (a, b) = (FullOnGpu.cast(op, self)?, FullOnGpu.cast(op, other)?);
        op.composite(|| {
            let dtype = promote_types(a.dtype(), b.dtype())?;
            op.check_floating(dtype)?;
            ensure!(op, eps >= 0.0, InvalidArgument, "eps must not be negative, got {eps}");
            let direction = |vectors: &Tensor| {
                let length =
                    vectors.vector_norm_with(ReduceOptions::from(dim).with_keepdim(true))?;
                // As in PyTorch, the gradient passes through the limit.
                let limited = length.deep_clone()?;
                no_grad(|| limited.clamp_min_(eps))?;
                vectors / limited
            };
            let both = broadcast_tensors(&[widened(&a.to(dtype)?)?, widened(&b.to(dtype)?)?])?;
            (direction(&both[0])? * direction(&both[1]))?.sum_with(dim)?.to(dtype)
        })
    }
}

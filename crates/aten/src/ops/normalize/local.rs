//! local_response_norm.

use crate::base::op::{composite, ensure};
use crate::{Result, Tensor};

/// The optional arguments of [`Tensor::local_response_norm_with`].
#[derive(Clone, Copy, Debug)]
pub struct LocalResponseNormOptions {
    alpha: f64,
    beta: f64,
    k: f64,
}

impl LocalResponseNormOptions {
    /// An `alpha` of 1e-4, a `beta` of 0.75 and a `k` of 1.
    pub fn new() -> Self {
        Self { alpha: 1e-4, beta: 0.75, k: 1.0 }
    }

    /// Sets the factor of the mean square.
    #[must_use]
    pub fn with_alpha(mut self, alpha: f64) -> Self {
        self.alpha = alpha;
        self
    }

    /// Sets the exponent of the divisor.
    #[must_use]
    pub fn with_beta(mut self, beta: f64) -> Self {
        self.beta = beta;
        self
    }

    /// Sets what is added to the scaled mean square.
    #[must_use]
    pub fn with_k(mut self, k: f64) -> Self {
        self.k = k;
        self
    }
}

impl Default for LocalResponseNormOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl Tensor {
    /// `x / (k + alpha * mean(x²))^beta` for sizes `[samples, channels, length, ..]`. The mean is over
    /// the `size` channels around each element, of which those beyond the ends are zero.
    #[track_caller]
    pub fn local_response_norm(&self, size: i64) -> Result<Tensor> {
        self.local_response_norm_with(size, LocalResponseNormOptions::new())
    }

    /// [`local_response_norm`](Self::local_response_norm) with optional arguments.
    #[track_caller]
    pub fn local_response_norm_with(
        &self,
        size: i64,
        options: impl Into<LocalResponseNormOptions>,
    ) -> Result<Tensor> {
        let LocalResponseNormOptions { alpha, beta, k } = options.into();
        composite("local_response_norm", |op| {
            let sizes = self.sizes();
            ensure!(
                op,
                sizes.len() > 2,
                Shape,
                "expected sizes [samples, channels, length, ..], got {sizes:?}"
            );
            ensure!(op, size > 0, InvalidArgument, "expected a size of at least 1, got {size}");
            op.check_floating(self.dtype())?;
            if self.is_empty() {
                return Ok(self.clone());
            }
            let x = self.to(self.dtype().op_math())?;
            // More padding than there are channels would add only zeros.
            let [before, after] = [size / 2, (size - 1) / 2].map(|side| side.min(sizes[1]));
            let squares = x.square()?.flatten(2, -1)?.constant_pad_nd([0, 0, before, after], 0)?;
            let sums = squares.unfold(1, before + after + 1, 1)?.sum_with(-1)?.view(sizes)?;
            (x / ((sums * (alpha / size as f64))? + k)?.pow(beta))?.to(self.dtype())
        })
    }
}

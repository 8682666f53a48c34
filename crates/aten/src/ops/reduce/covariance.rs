//! Covariance and correlation matrices.

use super::{ReduceOptions, fractional};
use crate::base::op::{During, Op, composite, ensure};
use crate::{Result, ScalarType, Tensor, promote_types, r#where};

/// The optional arguments of [`Tensor::cov_with`].
#[derive(Clone, Copy, Debug)]
pub struct CovOptions<'a> {
    correction: f64,
    fweights: Option<&'a Tensor>,
    aweights: Option<&'a Tensor>,
}

impl<'a> CovOptions<'a> {
    /// No weights, and Bessel's correction of 1.
    pub fn new() -> Self {
        Self { correction: 1.0, fweights: None, aweights: None }
    }

    /// Divides by the number of observations less `correction`, or by 0 if that is negative.
    #[must_use]
    #[doc(alias = "ddof")]
    pub fn with_correction(mut self, correction: f64) -> Self {
        self.correction = correction;
        self
    }

    /// Says how often each observation was made, with a vector of integers that are not negative.
    #[must_use]
    pub fn with_fweights(mut self, fweights: impl Into<Option<&'a Tensor>>) -> Self {
        self.fweights = fweights.into();
        self
    }

    /// Says how much each observation matters, with a vector of floats that are not negative.
    #[must_use]
    pub fn with_aweights(mut self, aweights: impl Into<Option<&'a Tensor>>) -> Self {
        self.aweights = aweights.into();
        self
    }
}

impl Default for CovOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl Tensor {
    /// The covariance matrix of the rows of a matrix, whose columns are observations. One row, or a
    /// vector, gives its variance with rank 0. Integers give the default dtype.
    #[track_caller]
    pub fn cov(&self) -> Result<Tensor> {
        self.cov_with(CovOptions::new())
    }

    /// [`cov`](Self::cov) with optional arguments. It is an error if a weight is negative or all are
    /// zero, which a GPU reports at the next synchronisation.
    #[track_caller]
    pub fn cov_with<'a>(&self, options: impl Into<CovOptions<'a>>) -> Result<Tensor> {
        let options = options.into();
        composite("cov", |op| {
            let weights = options.aweights.map_or(self.dtype(), Tensor::dtype);
            let dtype = fractional(promote_types(self.dtype(), weights).during(op)?);
            // The gradient of a weight is a small difference of large terms.
            let is_weighed = options.aweights.is_some_and(Tensor::requires_grad);
            let least = if is_weighed { ScalarType::Double } else { ScalarType::Float };
            covariance(op, self, options, promote_types(dtype.op_math(), least).during(op)?)?
                .squeeze_all()
                .to(dtype)
        })
    }

    /// Pearson's correlation coefficients of the rows of a matrix. Sizes and dtypes are as for
    /// [`cov`](Self::cov).
    #[track_caller]
    pub fn corrcoef(&self) -> Result<Tensor> {
        composite("corrcoef", |op| {
            let dtype = fractional(self.dtype());
            let matrix = covariance(op, self, CovOptions::new(), dtype.op_math())?;
            if matrix.numel() == 1 {
                return matrix.div(&matrix)?.squeeze_all().to(dtype);
            }
            let deviations = matrix.diagonal(0, 0, 1)?.real()?.sqrt()?;
            let ratios = (matrix / deviations.unsqueeze(1)? / deviations)?;
            // Rounding can take them a little out of range.
            match dtype.is_complex() {
                true => {
                    ratios.contiguous()?.view_as_real()?.clamp(-1, 1)?.view_as_complex()?.to(dtype)
                }
                false => ratios.clamp(-1, 1)?.to(dtype),
            }
        })
    }
}

/// The covariances as a matrix of `dtype`.
fn covariance(op: Op, x: &Tensor, options: CovOptions<'_>, dtype: ScalarType) -> Result<Tensor> {
    let CovOptions { correction, fweights, aweights } = options;
    ensure!(op, x.dim() <= 2, Shape, "expected at most 2 dimensions, got sizes {:?}", x.sizes());
    if x.dtype() == ScalarType::Bool {
        return Err(op.unsupported(x.dtype()));
    }
    let x = if x.dim() == 2 { x.to(dtype)? } else { x.reshape([1, x.numel()])?.to(dtype)? };
    let (count, along_rows) = (x.size(1)?, ReduceOptions::from(1).with_keepdim(true));

    let checked = |name: &str, weights: &Tensor, kind: &str, is_kind: fn(ScalarType) -> bool| {
        let (sizes, given) = (weights.sizes(), weights.dtype());
        let fits = sizes.len() <= 1 && weights.numel() == count;
        ensure!(op, fits, Shape, "expected a vector of {count} {name}, got sizes {sizes:?}");
        ensure!(op, is_kind(given), Dtype, "expected {kind} {name}, got {given}");
        op.check_same_device(x.array(), weights.array())?;
        let valid = weights.ge(0)?.all()?.assert_async(&format!("{name} cannot be negative"))?;
        r#where(&valid, weights.to(dtype.to_real()), 0)
    };
    let fweights = fweights.map(|w| checked("fweights", w, "integer", ScalarType::is_integral));
    let aweights =
        aweights.map(|w| checked("aweights", w, "floating-point", ScalarType::is_floating_point));
    let (fweights, aweights) = (fweights.transpose()?, aweights.transpose()?);
    let weights = match (&fweights, &aweights) {
        (Some(frequency), Some(importance)) => (frequency * importance)?,
        (Some(only), None) | (None, Some(only)) => only.clone(),
        (None, None) => {
            let centred = (&x - x.mean_with(along_rows))?;
            return centred.matmul(&centred.adjoint()?)? / (count as f64 - correction).max(0.0);
        }
    };

    let total = weights.sum()?;
    let total = r#where(&total.ne(0)?.assert_async("the weights add up to zero")?, total, 0)?;
    let centred = (&x - (&x * &weights)?.sum_with(along_rows) / &total)?;
    let freedom = match aweights {
        Some(importance) => &total - ((&weights * importance)?.sum()? * correction) / &total,
        None => &total - correction,
    }?;
    centred.matmul(&(&centred * weights)?.adjoint()?)? / r#where(&freedom.le(0)?, 0, freedom)
}

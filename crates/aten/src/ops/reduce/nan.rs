//! Sums and means that leave out NaN.

use super::ReduceOptions;
use crate::base::dispatch::is_continuous;
use crate::base::op::{composite, ensure};
use crate::{Result, Tensor, r#where};

impl Tensor {
    /// Like [`sum`](Self::sum), but NaN counts as 0.
    #[track_caller]
    pub fn nansum(&self) -> Result<Tensor> {
        self.nansum_with(ReduceOptions::new())
    }

    /// [`nansum`](Self::nansum) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn nansum_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        let options = options.into();
        composite("nansum", |_| match is_continuous(self.dtype()) {
            true => r#where(&self.isnan()?, 0, self)?.sum_with(options),
            false => self.sum_with(options),
        })
    }

    /// The mean of the elements that are not NaN, or NaN if there are none. They must be floats.
    #[track_caller]
    pub fn nanmean(&self) -> Result<Tensor> {
        self.nanmean_with(ReduceOptions::new())
    }

    /// [`nanmean`](Self::nanmean) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn nanmean_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        let mut options = options.into();
        composite("nanmean", |op| {
            let dtype = options.dtype.take().unwrap_or(self.dtype());
            for dtype in [self.dtype(), dtype] {
                let fits = is_continuous(dtype);
                ensure!(op, fits, Dtype, "expected a floating-point dtype, got {dtype}");
            }
            let is_number = self.eq(self)?;
            let count = is_number.count_nonzero_with(options.clone())?;
            let sum =
                r#where(&is_number, self, 0)?.sum_with(options.with_dtype(dtype.op_math()))?;
            (sum / count)?.to(dtype)
        })
    }
}

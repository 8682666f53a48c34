//! Sums, products and counts.

use super::ReduceOptions;
use super::plan::{Kind, Reduction, total_dtype};
use crate::op::Op;
use crate::{Result, ScalarType, Tensor};

impl Tensor {
    /// The sum of all the elements, which is 0 if there are none.
    ///
    /// Integers and bools give int64, and 16-bit floats are added in float32. Like every
    /// reduction, it gives the same bits from run to run and with any number of threads.
    ///
    /// ```
    /// let x = aten::arange(6, aten::Device::CPU)?.view([2, 3])?;
    /// assert_eq!(x.sum()?.item::<i64>()?, 15);
    /// assert_eq!(x.sum_with(1)?.to_vec::<i64>()?, [3, 12]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn sum(&self) -> Result<Tensor> {
        self.sum_with(ReduceOptions::new())
    }

    /// [`sum`](Self::sum) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn sum_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        Op::new("sum").sum(self, &options.into())
    }

    /// The mean of all the elements, which must be floats. It is NaN if there are none.
    #[track_caller]
    pub fn mean(&self) -> Result<Tensor> {
        self.mean_with(ReduceOptions::new())
    }

    /// [`mean`](Self::mean) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn mean_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        mean(Op::new("mean"), self, &options.into())
    }

    /// The product of all the elements, which is 1 if there are none. Dtypes are as for
    /// [`sum`](Self::sum).
    #[track_caller]
    pub fn prod(&self) -> Result<Tensor> {
        self.prod_with(ReduceOptions::new())
    }

    /// [`prod`](Self::prod) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn prod_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        total(Op::new("prod"), self, &options.into(), Kind::Prod, 1.0)
    }

    /// The number of elements that are not zero, as int64.
    #[track_caller]
    pub fn count_nonzero(&self) -> Result<Tensor> {
        self.count_nonzero_with(ReduceOptions::new())
    }

    /// [`count_nonzero`](Self::count_nonzero) over some dimensions, or with other optional
    /// arguments.
    #[track_caller]
    pub fn count_nonzero_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        let reduction = Reduction::new(Op::new("count_nonzero"), self, &options.into())?;
        reduction.values(Kind::Count { threshold: 0 }, ScalarType::Long, Some(0.0))
    }

    /// Whether any element is not zero. The result is a bool, or for uint8 a uint8.
    #[track_caller]
    pub fn any(&self) -> Result<Tensor> {
        self.any_with(ReduceOptions::new())
    }

    /// [`any`](Self::any) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn any_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        Op::new("any").any(self, &options.into())
    }

    /// Whether no element is zero. The result is a bool, or for uint8 a uint8.
    #[track_caller]
    pub fn all(&self) -> Result<Tensor> {
        self.all_with(ReduceOptions::new())
    }

    /// [`all`](Self::all) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn all_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        Op::new("all").all(self, &options.into())
    }
}

impl Op {
    pub(crate) fn sum(self, input: &Tensor, options: &ReduceOptions) -> Result<Tensor> {
        total(self, input, options, Kind::Sum { divisor: 1.0 }, 0.0)
    }

    pub(crate) fn any(self, input: &Tensor, options: &ReduceOptions) -> Result<Tensor> {
        let (reduction, dtype) = logical(self, input, options)?;
        reduction.values(Kind::Count { threshold: 1 }, dtype, Some(0.0))
    }

    pub(crate) fn all(self, input: &Tensor, options: &ReduceOptions) -> Result<Tensor> {
        let (reduction, dtype) = logical(self, input, options)?;
        reduction.values(Kind::Count { threshold: reduction.count() }, dtype, Some(1.0))
    }
}

fn total(
    op: Op,
    input: &Tensor,
    options: &ReduceOptions,
    kind: Kind,
    empty: f64,
) -> Result<Tensor> {
    let dtype = options.dtype.unwrap_or(total_dtype(input.dtype()));
    let reduction = Reduction::new(op, input, options)?;
    // PyTorch rounds the elements of a sum to a 16-bit dtype first, except that its CPU goes through
    // float32 if they do not lie in one run.
    let converts = dtype.is_reduced_floating_point() && dtype != input.dtype();
    if matches!(kind, Kind::Sum { .. }) && converts && input.is_cpu() && !reduction.is_one_run() {
        return op.cast(&op.sum(input, &options.clone().with_dtype(ScalarType::Float))?, dtype);
    }
    reduction.values(kind, dtype, Some(empty))
}

fn mean(op: Op, input: &Tensor, options: &ReduceOptions) -> Result<Tensor> {
    // PyTorch's CPU rounds only the result to 16 bits, and its GPU the elements too.
    if let Some(dtype @ (ScalarType::Half | ScalarType::BFloat16)) = options.dtype
        && input.is_cpu()
        && input.dtype() != dtype
    {
        return op.cast(&mean(op, input, &options.clone().with_dtype(ScalarType::Float))?, dtype);
    }
    let reduction = Reduction::new(op, input, options)?;
    reduction.check_floating()?;
    let kind = Kind::Sum { divisor: reduction.count() as f64 };
    reduction.values(kind, reduction.dtype(), Some(f64::NAN))
}

/// The reduction of `any` or `all`, and the dtype of its result.
fn logical<'a>(
    op: Op,
    input: &'a Tensor,
    options: &ReduceOptions,
) -> Result<(Reduction<'a>, ScalarType)> {
    let reduction = Reduction::new(op, input, options)?;
    let dtype = match reduction.dtype() {
        ScalarType::Byte => ScalarType::Byte,
        _ => ScalarType::Bool,
    };
    let none = options.dims.as_ref().is_some_and(|dims| dims.is_empty());
    Ok((if none { reduction.of_nothing() } else { reduction }, dtype))
}

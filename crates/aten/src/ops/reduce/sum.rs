//! Sums and means.

use super::ReduceOptions;
use super::cpu::{self, Fold, Number, Reducer};
#[cfg(feature = "cuda")]
use super::gpu::{Reducers, reducers};
use super::plan::{Groups, Plan, total_dtype};
use super::reduced::Reduced;
use super::reduction::{Reduction, reduce};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::tensor::{Derivatives, Precision};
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
        additive(Op::new("sum"), &Sum, self, &options.into(), None)
    }

    /// [`sum_with`](Self::sum_with) into `out`, which must have the sizes, the dtype and the device
    /// of the result. It may have any strides that keep its elements apart, and may overlap `self`.
    /// If it is contiguous and does not overlap `self`, it is written directly, with no copy.
    ///
    /// ```
    /// let x = aten::arange(6, aten::Device::CPU)?.view([2, 3])?;
    /// let sums = aten::empty([2], x.options())?;
    /// assert_eq!(x.sum_out(1, &sums)?.to_vec::<i64>()?, [3, 12]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn sum_out<'o>(
        &self,
        options: impl Into<ReduceOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        additive(Op::new("sum_out"), &Sum, self, &options.into(), Some(out)).and(Ok(out))
    }

    /// The mean of all the elements, which must be floats or complex. It is NaN if there are none.
    #[track_caller]
    pub fn mean(&self) -> Result<Tensor> {
        self.mean_with(ReduceOptions::new())
    }

    /// [`mean`](Self::mean) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn mean_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        additive(Op::new("mean"), &Mean, self, &options.into(), None)
    }

    /// [`mean_with`](Self::mean_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn mean_out<'o>(
        &self,
        options: impl Into<ReduceOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        additive(Op::new("mean_out"), &Mean, self, &options.into(), Some(out)).and(Ok(out))
    }
}

/// [`reduce`], for a reduction that takes the parts of complex numbers one by one.
#[inline]
fn additive(
    op: Op,
    reduction: &dyn Reduction,
    input: &Tensor,
    options: &ReduceOptions,
    out: Option<&Tensor>,
) -> Result<Tensor> {
    if !options.dtype.unwrap_or(input.dtype()).is_complex() {
        return reduce(op, reduction, input, options, out);
    }
    of_complex(op, input, options, out, &|z, options| {
        let part = |part: Tensor| reduce(op, reduction, &part, options, None);
        crate::complex(&part(z.real()?)?, &part(z.imag()?)?)
    })
}

/// Runs a reduction of complex numbers that is made of other ops. `body` gets the input in the dtype
/// that the options ask for, and the options without that.
pub(super) fn of_complex(
    op: Op,
    input: &Tensor,
    options: &ReduceOptions,
    out: Option<&Tensor>,
    body: &dyn Fn(&Tensor, &ReduceOptions) -> Result<Tensor>,
) -> Result<Tensor> {
    op.composite(|| {
        let z = input.to(options.dtype.unwrap_or(input.dtype()))?;
        let result = body(&z, &ReduceOptions { dtype: None, ..options.clone() })?;
        let Some(out) = out else { return Ok(result) };
        op.check_result(out.array(), (result.sizes(), result.dtype(), result.device()))?;
        out.copy_(&result).cloned()
    })
}

struct Sum;

impl Reduction for Sum {
    fn prepare<'a>(
        &self,
        op: Op,
        input: &'a Array,
        options: &ReduceOptions,
    ) -> Result<(ScalarType, Groups<'a>)> {
        let dtype = options.dtype.unwrap_or(total_dtype(input.dtype()));
        let groups = Groups::new(op, input, options)?;
        // PyTorch rounds the elements of a sum to a 16-bit dtype first, except that its CPU goes
        // through float32 if they do not lie in one run.
        if narrows_on_cpu(input, dtype) && !groups.is_one_run() {
            return Ok((dtype, in_float32(op, input, options)?));
        }
        Ok((dtype, groups))
    }

    fn of_no_elements(&self) -> Option<f64> {
        Some(0.0)
    }

    fn derive(&self, d: &mut Derivatives<'_>, reduced: Reduced) {
        d.of(0, [], move |grad, []| reduced.spread(grad));
    }

    fn precision(&self) -> Option<Precision> {
        Some(Precision::FullOnGpu)
    }

    fn on_cpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        sum_over(op, plan, 1.0)
    }

    #[cfg(feature = "cuda")]
    fn on_gpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        GPU.add(op, plan, "SumOver", 1.0)
    }
}

struct Mean;

impl Reduction for Mean {
    fn prepare<'a>(
        &self,
        op: Op,
        input: &'a Array,
        options: &ReduceOptions,
    ) -> Result<(ScalarType, Groups<'a>)> {
        let dtype = options.dtype.unwrap_or(input.dtype());
        // PyTorch's CPU rounds only the result to 16 bits, and its GPU the elements too.
        if narrows_on_cpu(input, dtype) {
            return Ok((dtype, in_float32(op, input, options)?));
        }
        Ok((dtype, Groups::new(op, input, options)?.floating()?))
    }

    fn of_no_elements(&self) -> Option<f64> {
        Some(f64::NAN)
    }

    fn derive(&self, d: &mut Derivatives<'_>, reduced: Reduced) {
        d.of(0, [], move |grad, []| reduced.spread(&(grad / reduced.count())?));
    }

    fn on_cpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        sum_over(op, plan, plan.reduced.len() as f64)
    }

    #[cfg(feature = "cuda")]
    fn on_gpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        GPU.add(op, plan, "SumOver", plan.reduced.len() as f64)
    }
}

/// Whether `input` is on the CPU, and is to be converted to a 16-bit float.
fn narrows_on_cpu(input: &Array, dtype: ScalarType) -> bool {
    matches!(dtype, ScalarType::Half | ScalarType::BFloat16)
        && dtype != input.dtype()
        && input.is_cpu()
}

fn in_float32<'a>(op: Op, input: &'a Array, options: &ReduceOptions) -> Result<Groups<'a>> {
    Groups::new(op, input, &options.clone().with_dtype(ScalarType::Float))
}

/// The sum of integers, or the sum of floats over `divisor`.
fn sum_over(op: Op, plan: &Plan<'_>, divisor: f64) -> Result<()> {
    dispatch!(op, plan.accumulator(), [Long, Float, Double], T => {
        cpu::run(op, plan, sum(|x: T| x, move |total: T| total.over(divisor)))
    })
}

/// The sum of a function of each element, on the CPU.
pub(super) fn sum<T: Number>(
    lift: impl Fn(T) -> T + Sync,
    finish: impl Fn(T) -> T + Sync,
) -> impl Reducer {
    Fold::<_, _, _, _, true> { identity: T::default(), lift, merge: T::plus, finish }
}

#[cfg(feature = "cuda")]
pub(super) static GPU: Reducers = reducers!(HIP, COMPUTE, ["SumOver"]);

#[cfg(feature = "cuda")]
const HIP: &str = r"
// `parameter` divides a sum of floats.
struct SumOver : Additive<SumOver, Total> {
  ATEN_INLINE State finish(State sum) const {
    return is_floating<T> && parameter != 1 ? sum / State(parameter) : sum;
  }
};
";

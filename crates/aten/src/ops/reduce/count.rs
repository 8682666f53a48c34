//! Counting the elements that are not zero, which also answers `any` and `all`.

use super::ReduceOptions;
use super::cpu::{self, Reducer, in_lanes};
#[cfg(feature = "cuda")]
use super::gpu::{Reducers, reducers};
use super::plan::{Groups, Plan};
use super::reduced::Reduced;
use super::reduction::{Reduction, reduce};
use crate::array::Array;
use crate::base::op::Op;
use crate::tensor::Derivatives;
use crate::{Result, ScalarType, Tensor};

impl Tensor {
    /// The number of elements that are not zero, as int64.
    #[track_caller]
    pub fn count_nonzero(&self) -> Result<Tensor> {
        self.count_nonzero_with(ReduceOptions::new())
    }

    /// [`count_nonzero`](Self::count_nonzero) over some dimensions, or with other optional
    /// arguments.
    #[track_caller]
    pub fn count_nonzero_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        reduce(Op::new("count_nonzero"), &Nonzero::Count, self, &options.into(), None)
    }

    /// [`count_nonzero_with`](Self::count_nonzero_with) into `out`, as for
    /// [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn count_nonzero_out<'o>(
        &self,
        options: impl Into<ReduceOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        reduce(Op::new("count_nonzero_out"), &Nonzero::Count, self, &options.into(), Some(out))
            .and(Ok(out))
    }

    /// Whether any element is not zero. The result is a bool, or for uint8 a uint8.
    #[track_caller]
    pub fn any(&self) -> Result<Tensor> {
        self.any_with(ReduceOptions::new())
    }

    /// [`any`](Self::any) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn any_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        reduce(Op::new("any"), &Nonzero::Any, self, &options.into(), None)
    }

    /// [`any_with`](Self::any_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn any_out<'o>(
        &self,
        options: impl Into<ReduceOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        reduce(Op::new("any_out"), &Nonzero::Any, self, &options.into(), Some(out)).and(Ok(out))
    }

    /// Whether no element is zero. The result is a bool, or for uint8 a uint8.
    #[track_caller]
    pub fn all(&self) -> Result<Tensor> {
        self.all_with(ReduceOptions::new())
    }

    /// [`all`](Self::all) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn all_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        reduce(Op::new("all"), &Nonzero::All, self, &options.into(), None)
    }

    /// [`all_with`](Self::all_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn all_out<'o>(
        &self,
        options: impl Into<ReduceOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        reduce(Op::new("all_out"), &Nonzero::All, self, &options.into(), Some(out)).and(Ok(out))
    }
}

/// What is asked about the elements that are not zero.
#[derive(PartialEq)]
pub(super) enum Nonzero {
    Count,
    Any,
    All,
}

impl Nonzero {
    /// The count that makes the answer true, or 0 if the answer is the count itself.
    fn threshold(&self, plan: &Plan<'_>) -> i64 {
        match self {
            Self::Count => 0,
            Self::Any => 1,
            Self::All => plan.reduced.len() as i64,
        }
    }
}

impl Reduction for Nonzero {
    fn prepare<'a>(
        &self,
        op: Op,
        input: &'a Array,
        options: &ReduceOptions,
    ) -> Result<(ScalarType, Groups<'a>)> {
        let groups = match options.dtype.unwrap_or(input.dtype()).is_complex() {
            true => Groups::new(op, input, &options.clone().with_dtype(ScalarType::Bool))?,
            false => Groups::new(op, input, options)?,
        };
        if *self == Self::Count {
            return Ok((ScalarType::Long, groups));
        }
        let dtype = match groups.dtype() {
            ScalarType::Byte => ScalarType::Byte,
            _ => ScalarType::Bool,
        };
        let none = options.dims.as_ref().is_some_and(|dims| dims.is_empty());
        Ok((dtype, if none { groups.of_one() } else { groups }))
    }

    fn of_no_elements(&self) -> Option<f64> {
        Some(if *self == Self::All { 1.0 } else { 0.0 })
    }

    fn derive(&self, d: &mut Derivatives<'_>, _: Reduced) {
        d.constant();
    }

    fn on_cpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        cpu::run(op, plan, Count { threshold: self.threshold(plan) })
    }

    #[cfg(feature = "cuda")]
    fn on_gpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        GPU.run(op, plan, "Count", self.threshold(plan) as f64)
    }
}

/// The number of true elements or, for a positive threshold, whether they reach it.
struct Count {
    threshold: i64,
}

impl Reducer for Count {
    type In = bool;
    type State = i64;
    type Out = i64;

    #[inline(always)]
    fn identity(&self) -> i64 {
        0
    }

    #[inline(always)]
    fn lift(&self, x: bool, _: usize) -> i64 {
        x.into()
    }

    #[inline(always)]
    fn merge(&self, a: i64, b: i64) -> i64 {
        a + b
    }

    #[inline(always)]
    fn finish(&self, count: i64) -> i64 {
        if self.threshold > 0 { (count >= self.threshold).into() } else { count }
    }

    #[inline(always)]
    fn fold(&self, xs: &[bool], _: usize) -> i64 {
        in_lanes(xs, 0, u16::from, |a, b| a + b).into()
    }
}

#[cfg(feature = "cuda")]
pub(super) static GPU: Reducers = reducers!(HIP, COMPUTE, ["Count"]);

#[cfg(feature = "cuda")]
const HIP: &str = r"
// A positive `parameter` is a threshold, and the result whether the count reaches it.
struct Count : Additive<Count, int64_t> {
  template <int N> ATEN_INLINE State absorb(State count, const Batch<N>& batch) const {
    return count + pairwise<0, N>([&](int i) { return int(batch.values[i] != 0); }, Sum{});
  }
  ATEN_INLINE State finish(State count) const { return parameter > 0 ? count >= State(parameter) : count; }
};
";

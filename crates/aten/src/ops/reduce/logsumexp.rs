//! The logarithm of a sum of exponentials.

use std::marker::PhantomData;

use c10_core::default_dtype;

use super::ReduceOptions;
use super::cpu::{self, Number, Ordered, Reducer, extreme_of};
#[cfg(feature = "cuda")]
use super::gpu::{Reducers, reducers};
use super::plan::{Groups, Plan};
use super::reduced::Reduced;
use super::reduction::{Reduction, reduce};
use super::sum::of_complex;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::lanes::{Wide, sum_of_costly};
use crate::cpu::math::exp;
use crate::tensor::{Derivatives, Keep, Precision, RESULT};
use crate::{Element, Result, ScalarType, Tensor};

impl Tensor {
    /// `log(sum(exp(x)))` of all the elements, with no overflow on the way. Integers and bools give
    /// the default dtype.
    #[track_caller]
    pub fn logsumexp(&self) -> Result<Tensor> {
        self.logsumexp_with(ReduceOptions::new())
    }

    /// [`logsumexp`](Self::logsumexp) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn logsumexp_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        logsumexp(Op::new("logsumexp"), self, &options.into(), None)
    }

    /// [`logsumexp_with`](Self::logsumexp_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn logsumexp_out<'o>(
        &self,
        options: impl Into<ReduceOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        logsumexp(Op::new("logsumexp_out"), self, &options.into(), Some(out)).and(Ok(out))
    }
}

fn logsumexp(
    op: Op,
    input: &Tensor,
    options: &ReduceOptions,
    out: Option<&Tensor>,
) -> Result<Tensor> {
    if !options.dtype.unwrap_or(input.dtype()).is_complex() {
        return reduce(op, &LogSumExp, input, options, out);
    }
    of_complex(op, input, options, out, &|z, options| {
        // Any real shift gives the same result, and this one keeps the exponentials in range.
        let shift = z.detach().real()?.logsumexp_with(options.clone().with_keepdim(true))?;
        let shift = crate::r#where(&shift.isfinite()?, &shift, 0)?;
        let sums = (z - &shift)?.exp()?.sum_with(options.clone())?;
        sums.log()? + shift.reshape(sums.sizes())
    })
}

struct LogSumExp;

impl Reduction for LogSumExp {
    fn prepare<'a>(
        &self,
        op: Op,
        input: &'a Array,
        options: &ReduceOptions,
    ) -> Result<(ScalarType, Groups<'a>)> {
        let mut options = options.clone();
        if !input.dtype().is_floating_point() && !input.dtype().is_complex() {
            options.dtype.get_or_insert_with(default_dtype);
        }
        let groups = Groups::new(op, input, &options)?.floating()?;
        Ok((groups.dtype(), groups))
    }

    fn of_no_elements(&self) -> Option<f64> {
        Some(f64::NEG_INFINITY)
    }

    fn derive(&self, d: &mut Derivatives<'_>, reduced: Reduced) {
        d.of(0, [Keep::In(0), RESULT], move |grad, [x, y]| {
            reduced.restore(grad)? * (x - reduced.restore(y))?.exp()
        });
    }

    fn precision(&self) -> Option<Precision> {
        Some(Precision::FullOnGpu)
    }

    fn on_cpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        dispatch!(op, plan.accumulator(), [Float, Double], T => {
            cpu::run(op, plan, Exponentials::<T>::default())
        })
    }

    #[cfg(feature = "cuda")]
    fn on_gpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        GPU.run(op, plan, "LogSumExp", 0.0)
    }
}

/// The state is the greatest element, and the sum of the exponentials relative to it.
#[derive(Default)]
struct Exponentials<T>(PhantomData<T>);

/// `exp(x - top)`, where an infinity is as good as itself.
#[inline(always)]
fn relative<T: Wide>(x: T, top: T) -> T {
    exp(if x == top { T::zero() } else { x - top })
}

impl<T: Ordered + Number + Wide> Reducer for Exponentials<T> {
    type In = T;
    type State = (T, T);
    type Out = T;

    #[inline(always)]
    fn identity(&self) -> (T, T) {
        (T::LEAST, T::zero())
    }

    #[inline(always)]
    fn lift(&self, x: T, _: usize) -> (T, T) {
        (x, T::one())
    }

    #[inline(always)]
    fn merge(&self, a: (T, T), b: (T, T)) -> (T, T) {
        let (high, low) = if b.0 > a.0 { (b, a) } else { (a, b) };
        (high.0, high.1 + low.1 * relative(low.0, high.0))
    }

    #[inline(always)]
    fn finish(&self, (top, sum): (T, T)) -> T {
        top + sum.ln()
    }

    #[inline(always)]
    fn fold(&self, xs: &[T], _: usize) -> (T, T) {
        let top = extreme_of::<T, true>(xs);
        let sum = sum_of_costly(
            xs,
            #[inline(always)]
            move |x| relative(x, top),
        );
        (top, sum.cast())
    }
}

#[cfg(feature = "cuda")]
pub(super) static GPU: Reducers = reducers!(HIP, FLOATING, ["LogSumExp"]);

#[cfg(feature = "cuda")]
const HIP: &str = r"
struct LogSumExp {
  // The greatest element, and the sum of the exponentials relative to it.
  struct State {
    Real top, sum;
  };
  double parameter;

  // An infinity is as good as itself.
  static ATEN_INLINE Real relative(Real x, Real top) { return exp(x == top ? 0 : x - top); }

  static ATEN_INLINE State identity() { return {lowest<Real>(), 0}; }
  static ATEN_INLINE State merge(State a, State b) {
    const State high = b.top > a.top ? b : a, low = b.top > a.top ? a : b;
    return {high.top, high.sum + low.sum * relative(low.top, high.top)};
  }
  template <int N> ATEN_INLINE State absorb(State state, const Batch<N>& batch) const {
    const Real top = pairwise<0, N>([&](int i) { return Real(batch.values[i]); }, Max{});
    return merge(state, {top, pairwise<0, N>([&](int i) { return relative(batch.values[i], top); }, Sum{})});
  }
  ATEN_INLINE Real finish(State state) const { return state.top + log(state.sum); }
};
";

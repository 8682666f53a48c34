//! Vector norms.
//!
//! The powers of float32 numbers can leave its range where their norm does not, so their sum is
//! kept in float64. A power is first tried in the elements' own type, which is faster.

use std::marker::PhantomData;

use c10_core::promote_types;
use num_traits::Float;

use super::count::Nonzero;
use super::cpu::{self, Number, Reducer, in_lanes};
use super::extreme::extreme;
#[cfg(feature = "cuda")]
use super::gpu::{Reducers, reducers};
use super::plan::{Groups, Plan};
use super::reduced::Reduced;
use super::reduction::{Reduction, reduce};
use super::sum::{of_complex, sum};
use super::{NormOptions, ReduceOptions};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::{Op, ensure};
use crate::tensor::{Derivatives, Keep, Precision, RESULT};
use crate::{Element, Result, ScalarType, Tensor, r#where};

impl Tensor {
    /// The Euclidean norm of all the elements, which must be floats or complex. It is real.
    #[track_caller]
    #[doc(alias = "norm", alias = "linalg_vector_norm")]
    pub fn vector_norm(&self) -> Result<Tensor> {
        self.vector_norm_with(NormOptions::new())
    }

    /// [`vector_norm`](Self::vector_norm) over some dimensions, or with other optional arguments.
    /// A negative or infinite order needs at least one element, and a dtype must not narrow.
    #[track_caller]
    pub fn vector_norm_with(&self, options: impl Into<NormOptions>) -> Result<Tensor> {
        norm(Op::new("vector_norm"), self, options.into(), None)
    }

    /// [`vector_norm_with`](Self::vector_norm_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn vector_norm_out<'o>(
        &self,
        options: impl Into<NormOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        norm(Op::new("vector_norm_out"), self, options.into(), Some(out)).and(Ok(out))
    }
}

fn norm(op: Op, input: &Tensor, options: NormOptions, out: Option<&Tensor>) -> Result<Tensor> {
    let (norm, from) = (Norm { ord: options.ord }, input.dtype());
    if !from.is_complex() {
        return reduce(op, &norm, input, &options.reduce, out);
    }
    check_widens(op, from, options.reduce.dtype.unwrap_or(from))?;
    of_complex(op, input, &options.reduce, out, &|z, options| {
        reduce(op, &norm, &z.abs()?, options, None)
    })
}

fn check_widens(op: Op, from: ScalarType, to: ScalarType) -> Result<()> {
    let widens = promote_types(from, to).is_ok_and(|common| common == to);
    ensure!(op, widens, Dtype, "cannot convert {from} to {to} without narrowing");
    Ok(())
}

struct Norm {
    ord: f64,
}

impl Norm {
    /// The order to compute with. Of one element, all but order 0 give its magnitude, which order 1
    /// does exactly.
    fn for_count(&self, count: usize) -> f64 {
        if count == 1 && self.ord != 0.0 && !self.ord.is_nan() { 1.0 } else { self.ord }
    }
}

impl Reduction for Norm {
    fn prepare<'a>(
        &self,
        op: Op,
        input: &'a Array,
        options: &ReduceOptions,
    ) -> Result<(ScalarType, Groups<'a>)> {
        let (from, to) = (input.dtype(), options.dtype.unwrap_or(input.dtype()));
        ensure!(op, from.is_floating_point(), Dtype, "expected a floating-point dtype, got {from}");
        check_widens(op, from, to)?;
        Ok((to, Groups::new(op, input, options)?))
    }

    fn of_no_elements(&self) -> Option<f64> {
        if self.ord < 0.0 || self.ord == f64::INFINITY { None } else { Some(0.0) }
    }

    fn derive(&self, d: &mut Derivatives<'_>, reduced: Reduced) {
        // At the other orders, the slope is exact as it is, and at 0 it is PyTorch's.
        let is_power = self.ord.is_finite() && self.ord != 2.0;
        let ord = if is_power { self.for_count(reduced.count() as usize) } else { self.ord };
        if ord == 0.0 {
            return d.zero(0);
        }
        d.of(0, [Keep::In(0), RESULT], move |grad, [x, norm]| {
            if ord.is_infinite() {
                return reduced.among_ties(grad, &x.abs()?, norm)? * x.sign();
            }
            let (grad, norm) = (reduced.restore(grad)?, reduced.restore(norm)?);
            // Where the slope has no value, PyTorch takes 0. Masking in its order gives its next
            // derivative too.
            match ord {
                1.0 => grad * x.sign(),
                2.0 => grad * r#where(&norm.eq(0)?, 0, x / &norm),
                _ => {
                    let wide = grad.dtype().op_math();
                    let (x, norm) = (x.to(wide)?, norm.to(wide)?);
                    let (power, scale) = (x.abs()?.pow(ord - 1.0)?, norm.pow(1.0 - ord)?);
                    match ord < 1.0 {
                        true => x.sign()? * r#where(&x.eq(0)?, 0, power) * scale * grad,
                        false => x.sign()? * power * r#where(&norm.eq(0)?, 0, scale * grad)?,
                    }
                }
            }
        });
    }

    fn precision(&self) -> Option<Precision> {
        Some(Precision::FullOnGpu)
    }

    fn on_cpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        dispatch!(op, plan.accumulator(), [Float, Double], T => match self.for_count(plan.reduced.len()) {
            0.0 => Nonzero::Count.on_cpu(op, plan),
            1.0 => cpu::run(op, plan, sum(T::abs, |total: T| total)),
            2.0 => cpu::run(op, plan, Norm2::<T>::default()),
            f64::INFINITY => cpu::run(op, plan, extreme::<T, true>(T::abs)),
            f64::NEG_INFINITY => cpu::run(op, plan, extreme::<T, false>(T::abs)),
            ord => cpu::run(op, plan, NormP::<T> { ord: ord.cast() }),
        })
    }

    #[cfg(feature = "cuda")]
    fn on_gpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        let class = match self.for_count(plan.reduced.len()) {
            0.0 => return Nonzero::Count.on_gpu(op, plan),
            1.0 => "Norm1",
            2.0 => "Norm2",
            f64::INFINITY => "NormInfinity<true>",
            f64::NEG_INFINITY => "NormInfinity<false>",
            _ => "NormP",
        };
        GPU.run(op, plan, class, self.ord)
    }
}

/// Whether a power or a sum of them has neither overflowed nor lost digits to underflow.
#[inline(always)]
fn is_sound<T: Float>(quick: T) -> bool {
    quick.is_finite() && quick >= T::min_positive_value() / (T::epsilon() * T::epsilon())
}

/// The Euclidean norm.
#[derive(Default)]
struct Norm2<T>(PhantomData<T>);

impl<T: Number + Float + Into<f64>> Reducer for Norm2<T> {
    type In = T;
    type State = f64;
    type Out = f64;

    #[inline(always)]
    fn identity(&self) -> f64 {
        0.0
    }

    #[inline(always)]
    fn lift(&self, x: T, _: usize) -> f64 {
        x.into() * x.into()
    }

    #[inline(always)]
    fn merge(&self, a: f64, b: f64) -> f64 {
        a + b
    }

    #[inline(always)]
    fn finish(&self, sum: f64) -> f64 {
        sum.sqrt()
    }

    #[inline(always)]
    fn fold(&self, xs: &[T], _: usize) -> f64 {
        match in_lanes(xs, T::zero(), |x| x * x, T::plus) {
            quick if is_sound(quick) => quick.into(),
            _ => in_lanes(xs, 0.0, |x| self.lift(x, 0), f64::plus),
        }
    }
}

/// The norm of any order.
struct NormP<T> {
    ord: T,
}

impl<T: Number + Float + Into<f64>> Reducer for NormP<T> {
    type In = T;
    type State = f64;
    type Out = f64;

    #[inline(always)]
    fn identity(&self) -> f64 {
        0.0
    }

    #[inline(always)]
    fn lift(&self, x: T, _: usize) -> f64 {
        match x.abs().powf(self.ord) {
            quick if is_sound(quick) || x.is_zero() => quick.into(),
            _ => f64::powf(x.abs().into(), self.ord.into()),
        }
    }

    #[inline(always)]
    fn merge(&self, a: f64, b: f64) -> f64 {
        a + b
    }

    #[inline(always)]
    fn finish(&self, sum: f64) -> f64 {
        sum.powf(f64::recip(self.ord.into()))
    }
}

#[cfg(feature = "cuda")]
pub(super) static GPU: Reducers = reducers!(
    include_str!("norm.h"),
    FLOATING,
    ["Norm1", "Norm2", "NormP", "NormInfinity<true>", "NormInfinity<false>"]
);

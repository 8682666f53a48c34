//! Variances and standard deviations.

use std::marker::PhantomData;

use super::cpu::{self, Number, Reducer, in_lanes};
#[cfg(feature = "cuda")]
use super::gpu::{Reducers, reducers};
use super::plan::{Groups, Plan};
use super::reduced::Reduced;
use super::reduction::{Reduction, reduce};
use super::sum::of_complex;
use super::{ReduceOptions, VarOptions};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::tensor::{Derivatives, Keep, RESULT};
use crate::{Element, Result, ScalarType, Tensor};

impl Tensor {
    /// The variance of all the elements, with Bessel's correction. It stays accurate where the mean
    /// is far from 0. The elements are floats, or complex numbers, whose variance is that of the real
    /// parts plus that of the imaginary ones.
    ///
    /// ```
    /// use aten::{Tensor, VarOptions};
    ///
    /// let x = Tensor::from_slice(&[1.0_f32, 3.0, 10.0, 20.0], [2, 2])?;
    /// assert_eq!(x.var_with(1)?.to_vec::<f32>()?, [2.0, 50.0]);
    /// let population = VarOptions::from(1).with_correction(0.0);
    /// assert_eq!(x.std_with(population)?.to_vec::<f32>()?, [1.0, 5.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn var(&self) -> Result<Tensor> {
        self.var_with(VarOptions::new())
    }

    /// [`var`](Self::var) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn var_with(&self, options: impl Into<VarOptions>) -> Result<Tensor> {
        spread::<false>(Op::new("var"), self, options.into(), None)
    }

    /// [`var_with`](Self::var_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn var_out<'o>(
        &self,
        options: impl Into<VarOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        spread::<false>(Op::new("var_out"), self, options.into(), Some(out)).and(Ok(out))
    }

    /// The standard deviation: the square root of [`var`](Self::var).
    #[track_caller]
    pub fn std(&self) -> Result<Tensor> {
        self.std_with(VarOptions::new())
    }

    /// [`std`](Self::std) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn std_with(&self, options: impl Into<VarOptions>) -> Result<Tensor> {
        spread::<true>(Op::new("std"), self, options.into(), None)
    }

    /// [`std_with`](Self::std_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn std_out<'o>(
        &self,
        options: impl Into<VarOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        spread::<true>(Op::new("std_out"), self, options.into(), Some(out)).and(Ok(out))
    }
}

fn spread<const ROOT: bool>(
    op: Op,
    input: &Tensor,
    options: VarOptions,
    out: Option<&Tensor>,
) -> Result<Tensor> {
    let VarOptions { reduce: options, correction } = options;
    if !options.dtype.unwrap_or(input.dtype()).is_complex() {
        return reduce(op, &Spread { correction, root: ROOT }, input, &options, out);
    }
    of_complex(op, input, &options, out, &|z, options| {
        let part = |x: Tensor| reduce(op, &Spread { correction, root: false }, &x, options, None);
        let variance = (part(z.real()?)? + part(z.imag()?))?;
        if !ROOT {
            return Ok(variance);
        }
        // The slope of the root is taken as 0 at 0.
        let is_zero = variance.eq(0)?;
        variance.masked_fill(&is_zero, 1)?.sqrt()?.masked_fill(&is_zero, 0)
    })
}

/// The variance or, with `root`, the standard deviation.
struct Spread {
    correction: f64,
    root: bool,
}

impl Spread {
    /// What the sum of squared distances from the mean is divided by.
    fn divisor(&self, plan: &Plan<'_>) -> f64 {
        (plan.reduced.len() as f64 - self.correction).max(0.0)
    }
}

impl Reduction for Spread {
    fn prepare<'a>(
        &self,
        op: Op,
        input: &'a Array,
        options: &ReduceOptions,
    ) -> Result<(ScalarType, Groups<'a>)> {
        let groups = Groups::new(op, input, options)?.floating()?;
        Ok((groups.dtype(), groups))
    }

    fn of_no_elements(&self) -> Option<f64> {
        Some(f64::NAN)
    }

    fn derive(&self, d: &mut Derivatives<'_>, reduced: Reduced) {
        let correction = self.correction;
        let of_variance = move |grad: &Tensor, x: &Tensor| {
            let (x, grad) = (x.to(grad.dtype())?, reduced.restore(grad)?);
            let (mean, divisor) =
                (x.mean_with(reduced.again())?, reduced.count() as f64 - correction);
            // The variance is not finite here, and PyTorch says so only if no dimension was named.
            if divisor <= 0.0 && !reduced.has_dims {
                return grad * crate::r#where(&x.eq(&mean)?, f64::NAN, f64::INFINITY);
            }
            (grad * (2.0 / divisor))? * (&x - mean)
        };
        match self.root {
            true => d.of(0, [Keep::In(0), RESULT], move |grad, [x, std]| {
                of_variance(&crate::r#where(&std.eq(0)?, 0, grad / (std * 2))?, x)
            }),
            false => d.of(0, [Keep::In(0)], move |grad, [x]| of_variance(grad, x)),
        }
    }

    fn on_cpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        let (divisor, root) = (self.divisor(plan), self.root);
        dispatch!(op, plan.accumulator(), [Float, Double], T => {
            cpu::run(op, plan, Variance::<T> { divisor, root, element: PhantomData })
        })
    }

    #[cfg(feature = "cuda")]
    fn on_gpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        let class = if self.root { "Variance<true>" } else { "Variance<false>" };
        GPU.run(op, plan, class, self.divisor(plan))
    }
}

/// The variance or its root, in float64 as in ATen. Merging the moments about each part's own mean
/// avoids the cancellation that a sum of squares suffers.
struct Variance<T> {
    divisor: f64,
    root: bool,
    element: PhantomData<T>,
}

#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl<T: Element + Into<f64>> Reducer for Variance<T> {
    type In = T;
    type State = Moments;
    type Out = f64;

    #[inline(always)]
    fn identity(&self) -> Moments {
        Moments::default()
    }

    /// An infinity has no distance from the mean, and gives NaN.
    #[inline(always)]
    fn lift(&self, x: T, _: usize) -> Moments {
        Moments { count: 1.0, mean: x.into(), squares: x.into() * 0.0 }
    }

    #[inline(always)]
    fn merge(&self, a: Moments, b: Moments) -> Moments {
        let (count, gap) = (a.count + b.count, b.mean - a.mean);
        let shift = gap * (b.count / count);
        let squares = a.squares + b.squares + shift * a.count * gap;
        Moments { count, mean: a.mean + shift, squares }
    }

    #[inline(always)]
    fn finish(&self, moments: Moments) -> f64 {
        let variance = moments.squares / self.divisor;
        if self.root { variance.sqrt() } else { variance }
    }

    #[inline(always)]
    fn fold(&self, xs: &[T], _: usize) -> Moments {
        let (count, origin) = (xs.len() as f64, xs[0].into());
        let mean = origin + in_lanes(xs, 0.0, |x| x.into() - origin, f64::plus) / count;
        let squares = in_lanes(xs, 0.0, |x| (x.into() - mean) * (x.into() - mean), f64::plus);
        Moments { count, mean, squares }
    }
}

#[cfg(feature = "cuda")]
pub(super) static GPU: Reducers =
    reducers!(include_str!("variance.h"), FLOATING, ["Variance<false>", "Variance<true>"]);

//! Functions that are made of logarithms and powers, and are more accurate than their parts.

use std::f64::consts::{LN_2, LOG2_E};

use super::methods::methods;
use super::options::methods_with;
use crate::base::op::{Op, ensure};
use crate::base::options::options;
use crate::cpu::math::{exp, log, log1p};
use crate::iter::{Function, Signature, floats};
use crate::tensor::Keep::In;
use crate::tensor::{Elementwise, Input};
use crate::{Operand, Result, ScalarType, Tensor, r#where};

// In both, equal infinities have a gap of zero.
static LOGADDEXP: Elementwise = Function::new("logaddexp", Signature::Arithmetic)
    .on_cpu(floats!(|a: T, b: T| {
        let gap = if a == b { 0.0 } else { (a - b).abs() };
        a.max(b) + log1p(exp(-gap))
    }))
    .on_gpu("(M a, M b) { return ::fmax(a, b) + ::log1p(::exp(a == b ? M(0) : -::fabs(a - b))); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [a, b]| grad * (a - b)?.sigmoid());
        d.of(1, [In(0), In(1)], |grad, [a, b]| grad * (b - a)?.sigmoid());
    });

static LOGADDEXP2: Elementwise = Function::new("logaddexp2", Signature::Arithmetic)
    .on_cpu(floats!(|a: T, b: T| {
        let gap = if a == b { 0.0 } else { (a - b).abs() };
        a.max(b) + log1p((-gap).exp2()) * LOG2_E as T
    }))
    .on_gpu(
        "(M a, M b) {
            return ::fma(::log1p(::exp2(a == b ? M(0) : -::fabs(a - b))), M(M_LOG2E), ::fmax(a, b));
        }",
    )
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [a, b]| grad * ((a - b)? * LN_2)?.sigmoid());
        d.of(1, [In(0), In(1)], |grad, [a, b]| grad * ((b - a)? * LN_2)?.sigmoid());
    });

static XLOGY: Elementwise = Function::new("xlogy", Signature::Floating)
    .on_cpu(floats!(|x: T, y: T| if x == 0.0 && !y.is_nan() { 0.0 } else { x * log(y) }))
    .on_gpu("(M x, M y) { return x == 0 && y == y ? 0 : x * ::log(y); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [x, y]| r#where(&(x.eq(0)? & y.le(0))?, 0, grad.xlogy(y)));
        d.of(1, [In(0), In(1)], |grad, [x, y]| grad * x / y);
    });

pub(super) static XLOG1PY: Elementwise = Function::new("xlog1py", Signature::Floating)
    .on_cpu(floats!(|x: T, y: T| if x == 0.0 && !y.is_nan() { 0.0 } else { x * log1p(y) }))
    .on_gpu("(M x, M y) { return x == 0 && y == y ? 0 : x * ::log1p(y); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [x, y]| {
            r#where(&(x.eq(0)? & y.le(-1.0))?, 0, XLOG1PY.of([grad, y]))
        });
        d.of(1, [In(0), In(1)], |grad, [x, y]| grad * x / (y + 1.0)?);
    });

pub(super) static ENTR: Elementwise = Function::new("entr", Signature::Floating)
    .on_cpu(floats!(|x: T| match x {
        0.0 => 0.0,
        _ if x < 0.0 => T::NEG_INFINITY,
        _ => -x * log(x),
    }))
    .on_gpu("(M x) { return x == 0 ? 0 : x < 0 ? -INFINITY : -x * ::log(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * (-1 - x.log()?)));

/// Limits of NaN clamp nothing.
static LOGIT: Elementwise = Function::new("logit", Signature::Floating)
    .on_cpu(floats!(|x: T, [low, high]: [T; 2]| {
        let p = if x < low {
            low
        } else if x > high {
            high
        } else {
            x
        };
        log(p / (1.0 - p))
    }))
    .on_gpu(
        "(M x, M low, M high) {
            const M p = x < low ? low : x > high ? high : x;
            return ::log(p / (1 - p));
        }",
    )
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [x, eps]| {
            let (x, eps) = (x.to(x.dtype().op_math())?, eps.item::<f64>()?);
            let (low, beyond) = if eps.is_nan() { (0.0, f64::NAN) } else { (eps, 0.0) };
            r#where(&(x.lt(low)? | x.gt(1.0 - low))?, beyond, grad / (&x * (1 - &x)))
        });
    });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] =
    &[&LOGADDEXP, &LOGADDEXP2, &XLOGY, &XLOG1PY, &ENTR, &LOGIT];

methods! {
    /// `log(exp(self) + exp(other))`, for floating point. No exponential overflows.
    logaddexp(other) [logaddexp_] [logaddexp_out] => LOGADDEXP.call;
    /// [`logaddexp`](Self::logaddexp) with the base 2.
    logaddexp2(other) [logaddexp2_] [logaddexp2_out] => LOGADDEXP2.call;
    /// `self * log(other)`, which is zero where `self` is, unless `other` is NaN.
    xlogy(other) [xlogy_] [xlogy_out] => XLOGY.call;
    /// [`pow`](Self::pow) in float64, or in complex128 if an operand is complex. A tensor that it
    /// writes to must have that dtype.
    float_power(exponent) [float_power_] [float_power_out] => float_power;
}

options! {
    /// The optional arguments of [`Tensor::logit_with`]. A number converts to it, as `eps`.
    LogitOptions {
        /// First clamps each element to the range from `eps` to `1 - eps`, unless that is negative.
        with_eps(f64) => eps: Option<f64> = None,
    }
    from f64 => with_eps
}

methods_with! {
    /// `log(self / (1 - self))`, the inverse of [`sigmoid`](Self::sigmoid).
    logit [logit_] [logit_out],
    /// [`logit`](Self::logit) with optional arguments.
    logit_with [logit_with_] [logit_with_out] => LogitOptions::apply;
}

impl LogitOptions {
    fn apply(self, op: Op, out: Option<&Tensor>, x: &Tensor) -> Result<Tensor> {
        let eps = self.eps.filter(|&eps| eps >= 0.0).unwrap_or(f64::NAN);
        LOGIT.call_with(op, out, [x.input()], &[eps.into(), (1.0 - eps).into()])
    }
}

fn float_power(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
    let dtype = match inputs.iter().any(|input| input.dtype().is_complex()) {
        true => ScalarType::ComplexDouble,
        false => ScalarType::Double,
    };
    let given = out.map_or(dtype, Tensor::dtype);
    ensure!(op, given == dtype, Dtype, "cannot store a {dtype} result in {given}");
    op.composite(|| {
        let [base, exponent] = inputs.map(|input| match input {
            Input::Tensor(tensor) => Operand::from(tensor.to(dtype)),
            Input::Scalar(number) => number.into(),
        });
        match (out, base.input()?) {
            (Some(out), Input::Tensor(base)) => base.pow_out(exponent, out).cloned(),
            _ => crate::pow(base.clone(), exponent),
        }
    })
}

//! The relatives of the error function, and the normal distribution.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI, SQRT_2};

use libm::{Libm, erf, erfc};

use crate::iter::{Function, Signature, floats};
use crate::ops::pointwise::methods::methods;
use crate::ops::pointwise::slopes::SQRT_2_OVER_PI;
use crate::tensor::Keep::In;
use crate::tensor::{Elementwise, RESULT};
use crate::{Result, ScalarType, Tensor};

static ERFC: Elementwise = Function::new("erfc", Signature::Floating)
    .on_cpu(floats!(|x: T| Libm::<T>::erfc(x)))
    .on_gpu("(M x) { return ::erfc(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * (bell(x, -1.0)? * -FRAC_2_SQRT_PI)));

static ERFINV: Elementwise = Function::new("erfinv", Signature::Floating)
    .on_cpu(doubles!(|y| invert(y.abs(), 1.0 - y.abs()).copysign(y)))
    .on_gpu("(M y) { return ::erfinv(y); }")
    .with_derivatives(|d| {
        // The slope would magnify the rounding of a 16-bit result.
        d.of(0, [In(0)], |grad, [y]| {
            grad * (bell(&y.to(y.dtype().op_math())?.erfinv()?, 1.0)? / FRAC_2_SQRT_PI)
        });
    })
    .in_float32();

pub(super) static ERFCX: Elementwise = Function::new("erfcx", Signature::Floating)
    .on_cpu(doubles!(|x| scaled_erfc(x)))
    .with_gpu_series(GPU_HELPERS)
    .on_gpu("(M x) { return scaled_erfc(x); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), RESULT], |grad, [x, y]| grad * (((x * y)? * 2)? - FRAC_2_SQRT_PI));
    });

pub(super) static NDTR: Elementwise = Function::new("ndtr", Signature::Floating)
    .on_cpu(doubles!(|x| erfc(-x * FRAC_1_SQRT_2) / 2.0))
    .on_gpu("(M x) { return ::normcdf(x); }")
    .with_derivatives(|d| {
        d.of(0, [In(0)], |grad, [x]| grad * (bell(x, -0.5)? * (SQRT_2_OVER_PI / 2.0)));
    });

pub(super) static LOG_NDTR: Elementwise = Function::new("log_ndtr", Signature::Floating)
    .on_cpu(doubles!(|x| match x * FRAC_1_SQRT_2 {
        t @ ..0.0 => (scaled_erfc(-t) / 2.0).ln() - t * t,
        t => (-erfc(t) / 2.0).ln_1p(),
    }))
    .with_gpu_series(GPU_HELPERS)
    .on_gpu(
        "(M x) {
            const double t = x * M_SQRT1_2;
            return t < 0 ? ::log(scaled_erfc(-t) / 2) - t * t : ::log1p(-::erfc(t) / 2);
        }",
    )
    .with_derivatives(|d| {
        // The density over the chance. Past the limit it is below 1e-297, and the divisor overflows.
        d.of(0, [In(0)], |grad, [x]| {
            let t = (x.to(ScalarType::Double)?.clamp_max(37)? * -FRAC_1_SQRT_2)?;
            grad * (SQRT_2_OVER_PI / ERFCX.of([&t])?)
        });
    });

pub(super) static NDTRI: Elementwise = Function::new("ndtri", Signature::Floating)
    .on_cpu(doubles!(|p| {
        let y = 2.0 * p - 1.0;
        (SQRT_2 * invert(y.abs(), 2.0 * p.min(1.0 - p))).copysign(y)
    }))
    .on_gpu("(M p) { return ::normcdfinv(p); }")
    .with_derivatives(|d| {
        d.of(0, [RESULT], |grad, [x]| grad * (bell(x, 0.5)? * (2.0 / SQRT_2_OVER_PI)));
    });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[&ERFC, &ERFINV, &ERFCX, &NDTR, &LOG_NDTR, &NDTRI];

methods! {
    /// `1 - erf(self)`, accurate where that is small.
    erfc() [erfc_] [erfc_out] => ERFC.call;
    /// The inverse of [`erf`](Self::erf), which is infinite at ±1 and NaN beyond.
    erfinv() [erfinv_] [erfinv_out] => ERFINV.call;
}

/// `exp(rate * x²)`, in at least float32.
fn bell(x: &Tensor, rate: f64) -> Result<Tensor> {
    (x.to(x.dtype().op_math())?.square()? * rate)?.exp()
}

const GPU_HELPERS: &str = "
    static __device__ __noinline__ double scaled_erfc(double x) {
        if (x < 25) return ::exp(x * x) * ::erfc(x);
        double sum = 1;
        for (int odd = 15; odd > 0; odd -= 2) sum = 1 - odd / (2 * x * x) * sum;
        return sum * (M_2_SQRTPI / 2) / x;
    }
";

/// Where `erfc` is about to underflow, this takes the asymptotic series.
fn scaled_erfc(x: f64) -> f64 {
    if x < 25.0 {
        return (x * x).exp() * erfc(x);
    }
    let nest = |sum, k| 1.0 - f64::from(2 * k - 1) / (2.0 * x * x) * sum;
    (1..=8).rev().fold(1.0, nest) * (FRAC_2_SQRT_PI / 2.0) / x
}

/// The `x` at which `erf` is `body` and `erfc` is `tail`. The smaller of the two is taken as exact.
///
/// The first guesses are within 1%, so three of Newton's steps reach full precision. In the tail they
/// are steps on the logarithm of `erfc`, which is nearly a parabola.
fn invert(body: f64, tail: f64) -> f64 {
    if body <= tail {
        let first = body / FRAC_2_SQRT_PI * (1.0 + PI / 12.0 * body * body);
        return (0..3).fold(first, |x, _| x + (body - erf(x)) * (x * x).exp() / FRAC_2_SQRT_PI);
    }
    if tail == 0.0 {
        return f64::INFINITY;
    }
    // This is Winitzki's approximation.
    const SHAPE: f64 = 0.147;
    let (goal, spread) = (tail.ln(), (tail * (2.0 - tail)).ln());
    let middle = 2.0 / (PI * SHAPE) + spread / 2.0;
    let first = ((middle * middle - spread / SHAPE).sqrt() - middle).sqrt();
    let step = |x: f64, _| {
        let scaled = scaled_erfc(x);
        x + (scaled.ln() - x * x - goal) * scaled / FRAC_2_SQRT_PI
    };
    (0..3).fold(first, step)
}

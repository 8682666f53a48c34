//! Functions of complex numbers. `iter/complex.h` has the same ones for the GPU.
//!
//! The elementary functions are computed in float64 for every dtype. Their branch cuts are C's, and
//! the sign of a zero picks the side of a cut.

use num_traits::Float;

use crate::Complex;

type Number = Complex<f64>;

/// Smith's method, which does not square the divisor's parts and so does not overflow early.
#[inline(always)]
pub(crate) fn div<T: Float>(a: Complex<T>, b: Complex<T>) -> Complex<T> {
    if b.re.is_zero() && b.im.is_zero() {
        return Complex::new(a.re / T::zero(), a.im / T::zero());
    }
    let is_flat = b.re.abs() >= b.im.abs();
    let (long, short) = if is_flat { (b.re, b.im) } else { (b.im, b.re) };
    let ratio = short / long;
    let length = long + short * ratio;
    match is_flat {
        true => Complex::new((a.re + a.im * ratio) / length, (a.im - a.re * ratio) / length),
        false => Complex::new((a.re * ratio + a.im) / length, (a.im * ratio - a.re) / length),
    }
}

/// A product that is zero if `factor` is, even where `size` has overflowed.
fn scale(size: f64, factor: f64) -> f64 {
    if factor == 0.0 && !size.is_finite() { factor * size.signum() } else { size * factor }
}

fn times_i(z: Number) -> Number {
    Number::new(-z.im, z.re)
}

fn over_i(z: Number) -> Number {
    Number::new(z.im, -z.re)
}

pub(crate) fn reciprocal(z: Number) -> Number {
    div(Number::ONE, z)
}

pub(crate) fn exp(z: Number) -> Number {
    let (size, (sin, cos)) = (z.re.exp(), z.im.sin_cos());
    Number::new(scale(size, cos), scale(size, sin))
}

pub(crate) fn exp2(z: Number) -> Number {
    exp(z * std::f64::consts::LN_2)
}

pub(crate) fn expm1(z: Number) -> Number {
    let ((sin, cos), half) = (z.im.sin_cos(), (z.im / 2.0).sin());
    Number::new(z.re.exp_m1() * cos - 2.0 * half * half, scale(z.re.exp(), sin))
}

pub(crate) fn log(z: Number) -> Number {
    Number::new(z.re.hypot(z.im).ln(), z.im.atan2(z.re))
}

pub(crate) fn log2(z: Number) -> Number {
    log(z) * std::f64::consts::LOG2_E
}

pub(crate) fn log10(z: Number) -> Number {
    log(z) * std::f64::consts::LOG10_E
}

pub(crate) fn log1p(z: Number) -> Number {
    let Complex { re, im } = z;
    match re.abs() < 0.5 && im.abs() < 0.5 {
        true => Number::new((re * (2.0 + re) + im * im).ln_1p() / 2.0, im.atan2(1.0 + re)),
        false => log(Number::new(1.0 + re, im)),
    }
}

pub(crate) fn sqrt(z: Number) -> Number {
    let Complex { re, im } = z;
    if im.is_infinite() || (re == 0.0 && im == 0.0) {
        return Number::new(im.abs(), im);
    }
    // The greater part of the root comes from a sum with no cancellation.
    let long = (re.abs() / 2.0 + re.hypot(im) / 2.0).sqrt();
    let short = im.abs() / (2.0 * long);
    let (across, up) = if re >= 0.0 { (long, short) } else { (short, long) };
    Number::new(across, up.copysign(im))
}

pub(crate) fn rsqrt(z: Number) -> Number {
    reciprocal(sqrt(z))
}

pub(crate) fn pow(base: Number, exponent: Number) -> Number {
    match (base, exponent) {
        (_, Number::ZERO) => Number::ONE,
        (Number::ZERO, _) if exponent.re > 0.0 => Number::ZERO,
        _ => exp(exponent * log(base)),
    }
}

pub(crate) fn sinh(z: Number) -> Number {
    let (sin, cos) = z.im.sin_cos();
    Number::new(scale(z.re.sinh(), cos), scale(z.re.cosh(), sin))
}

pub(crate) fn cosh(z: Number) -> Number {
    let (sin, cos) = z.im.sin_cos();
    Number::new(scale(z.re.cosh(), cos), scale(z.re.sinh(), sin))
}

pub(crate) fn tanh(z: Number) -> Number {
    let (sin, cos) = z.im.sin_cos();
    if z.re.abs() > 20.0 {
        return Number::new(z.re.signum(), 4.0 * sin * cos * (-2.0 * z.re.abs()).exp());
    }
    let sinh = z.re.sinh();
    Number::new(sinh * z.re.cosh(), sin * cos) / (sinh * sinh + cos * cos)
}

pub(crate) fn sin(z: Number) -> Number {
    over_i(sinh(times_i(z)))
}

pub(crate) fn cos(z: Number) -> Number {
    cosh(times_i(z))
}

pub(crate) fn tan(z: Number) -> Number {
    over_i(tanh(times_i(z)))
}

pub(crate) fn sinc(z: Number) -> Number {
    let angle = z * std::f64::consts::PI;
    if z == Number::ZERO { Number::ONE } else { div(sin(angle), angle) }
}

// These follow Kahan's "Branch cuts for complex elementary functions". Products of two roots neither
// cancel nor overflow, and they put the cuts in the right places.

/// The roots of `1 - z` and `1 + z`.
fn roots(z: Number) -> [Number; 2] {
    [-z, z].map(|z| sqrt(Number::new(1.0 + z.re, z.im)))
}

pub(crate) fn asin(z: Number) -> Number {
    let [a, b] = roots(z);
    Number::new(z.re.atan2((a * b).re), libm::asinh((a.conj() * b).im))
}

pub(crate) fn acos(z: Number) -> Number {
    let [a, b] = roots(z);
    Number::new(2.0 * a.re.atan2(b.re), libm::asinh((b.conj() * a).im))
}

pub(crate) fn atan(z: Number) -> Number {
    over_i(atanh(times_i(z)))
}

pub(crate) fn asinh(z: Number) -> Number {
    over_i(asin(times_i(z)))
}

pub(crate) fn acosh(z: Number) -> Number {
    let angle = acos(z);
    Number::new(angle.im.abs(), angle.re.copysign(z.im))
}

pub(crate) fn atanh(z: Number) -> Number {
    (log1p(z) - log1p(-z)) / 2.0
}

pub(crate) fn sigmoid(z: Number) -> Number {
    reciprocal(exp(-z) + 1.0)
}

pub(crate) fn silu(z: Number) -> Number {
    z * sigmoid(z)
}

//! Bessel functions, and the Airy function. `bessel.h` has the same sums for the GPU.

use std::f64::consts::{FRAC_PI_4, PI, TAU};

use super::{i0e, i1, i1e};
use crate::iter::{Function, Signature};
use crate::ops::pointwise::methods::methods;
use crate::tensor::Elementwise;
use crate::tensor::Keep::In;
use crate::{Result, Tensor, r#where};

/// A [`Function`] of `x`, from its name and its expressions in Rust and in C++.
macro_rules! function {
    ($name:literal, |$x:ident| $rust:expr, $cpp:literal) => {
        Function::new($name, Signature::Floating)
            .on_cpu(doubles!(|$x| $rust))
            .with_gpu_series(include_str!("bessel.h"))
            .on_gpu(concat!("(M x) { return ", $cpp, "; }"))
    };
}

static I0: Elementwise = function!("i0", |x| unscaled_i(0.0, x), "unscaled_i(0, x)")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * i1(x)));

pub(super) static I1: Elementwise = function!("i1", |x| unscaled_i(1.0, x), "unscaled_i(1, x)")
    .with_derivatives(|d| {
        d.of(0, [In(0)], |grad, [x]| grad * off_zero(x, |x| x.i0()? - (i1(x) / x)));
    });

pub(super) static I0E: Elementwise = function!("i0e", |x| scaled_i(0.0, x), "scaled_i(0, x)")
    .with_derivatives(|d| {
        d.of(0, [In(0)], |grad, [x]| {
            let x = x.to(x.dtype().op_math())?;
            grad * (i1e(&x)? - (x.sign()? * i0e(&x)))
        });
    });

pub(super) static I1E: Elementwise = function!("i1e", |x| scaled_i(1.0, x), "scaled_i(1, x)")
    .with_derivatives(|d| {
        d.of(0, [In(0)], |grad, [x]| {
            grad * off_zero(x, |x| i0e(x)? - (i1e(x)? * (x.sign()? + x.reciprocal())))
        });
    });

pub(super) static J0: Elementwise =
    function!("bessel_j0", |x| libm::j0(x), "j0(double(x))").with_no_gradient();

pub(super) static J1: Elementwise =
    function!("bessel_j1", |x| libm::j1(x), "j1(double(x))").with_no_gradient();

pub(super) static Y0: Elementwise =
    function!("bessel_y0", |x| libm::y0(x), "y0(double(x))").with_no_gradient();

pub(super) static Y1: Elementwise =
    function!("bessel_y1", |x| libm::y1(x), "y1(double(x))").with_no_gradient();

pub(super) static K0: Elementwise =
    function!("k0", |x| scaled_k(0.0, x) * (-x).exp(), "scaled_k(0, x) * ::exp(-double(x))")
        .with_no_gradient();

pub(super) static K1: Elementwise =
    function!("k1", |x| scaled_k(1.0, x) * (-x).exp(), "scaled_k(1, x) * ::exp(-double(x))")
        .with_no_gradient();

pub(super) static K0E: Elementwise =
    function!("k0e", |x| scaled_k(0.0, x), "scaled_k(0, x)").with_no_gradient();

pub(super) static K1E: Elementwise =
    function!("k1e", |x| scaled_k(1.0, x), "scaled_k(1, x)").with_no_gradient();

pub(super) static SPHERICAL_J0: Elementwise = function!(
    "spherical_j0",
    |x| match x.abs() {
        0.0 => 1.0,
        f64::INFINITY => 0.0,
        _ => x.sin() / x,
    },
    "x == 0 ? 1 : ::fabs(x) == INFINITY ? 0 : ::sin(x) / x"
)
.with_no_gradient();

pub(super) static AIRY_AI: Elementwise =
    function!("airy_ai", |x| airy(x), "airy(x)").with_no_gradient();

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] =
    &[&I0, &I1, &I0E, &I1E, &J0, &J1, &Y0, &Y1, &K0, &K1, &K0E, &K1E, &SPHERICAL_J0, &AIRY_AI];

methods! {
    /// The modified Bessel function of the first kind, of order 0. The others are in
    /// [`special`](crate::special).
    #[doc(alias = "modified_bessel_i0")]
    i0() [i0_] [i0_out] => I0.call;
}

/// A `slope` that divides by `x`, with its limit of ½ where that would overflow.
fn off_zero(x: &Tensor, slope: fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let x = x.to(x.dtype().op_math())?;
    let is_zero = x.abs()?.lt(1e-18)?;
    r#where(&is_zero, 0.5, slope(&r#where(&is_zero, 1, x)?))
}

/// I(x) e^-|x|, of order 0 or 1: the power series up to 20, and the asymptotic series beyond.
fn scaled_i(order: f64, x: f64) -> f64 {
    let (size, mut sum, mut term) = (x.abs(), 1.0, 1.0);
    if size < 20.0 {
        let mut k = 1.0;
        while term > sum * 1e-17 {
            term *= x * x / (4.0 * k * (k + order));
            (sum, k) = (sum + term, k + 1.0);
        }
        return sum * (-size).exp() * if order == 0.0 { 1.0 } else { x / 2.0 };
    }
    for k in (1..=24).map(f64::from) {
        term *= ((2.0 * k - 1.0).powi(2) - 4.0 * order) / (8.0 * k * size);
        sum += term;
    }
    (sum / TAU.sqrt() / size.sqrt()).copysign(if order == 0.0 { 1.0 } else { x })
}

/// The exponential comes as two factors, since it overflows before the result does.
fn unscaled_i(order: f64, x: f64) -> f64 {
    let root = (x.abs() / 2.0).exp();
    if root == f64::INFINITY {
        return if order == 0.0 { root } else { root.copysign(x) };
    }
    scaled_i(order, x) * root * root
}

/// K(x) eˣ, which is the integral of e^(x - x cosh t) cosh(order t) from 0 up. For so smooth a bell
/// the trapezoid rule is exact to rounding, with steps that shrink as the bell does.
fn scaled_k(order: f64, x: f64) -> f64 {
    const EULER: f64 = 0.577_215_664_901_532_9;
    match x {
        f64::INFINITY => return 0.0,
        1e-9.. => {}
        // Only the orders 0 and 1 come here.
        0.0.. if order == 0.0 => return (2_f64.ln() - x.ln() - EULER) * (1.0 + x),
        0.0.. => return (1.0 + x) / x.abs(),
        _ => return f64::NAN,
    }
    let step = 0.25 / (1.0 + x / 6.0).sqrt();
    let (mut sum, mut term, mut k) = (0.5, 1.0, 1.0);
    while term > sum * 1e-17 {
        let half = (k * step / 2.0).sinh();
        term = (-2.0 * (x * half * half)).exp() * (order * k * step).cosh();
        (sum, k) = (sum + term, k + 1.0);
    }
    sum * step
}

/// Above 1 this is a Bessel function of order ⅓. Below, it takes the power series until its terms
/// cancel as much as the asymptotic series leaves out, which is about 1e-11.
fn airy(x: f64) -> f64 {
    /// Ai(0) and its slope there.
    const START: [f64; 2] = [0.355_028_053_887_817_2, -0.258_819_403_792_806_8];
    let zeta = 2.0 / 3.0 * x.abs() * x.abs().sqrt();
    if x > 1.0 {
        let decay = (-zeta).exp();
        return if decay == 0.0 {
            0.0
        } else {
            (x / 3.0).sqrt() / PI * scaled_k(1.0 / 3.0, zeta) * decay
        };
    }
    if x > -7.0 {
        let (mut even, mut odd, mut sum) = (START[0], START[1] * x, 0.0);
        for power in (3..100).step_by(3).map(f64::from) {
            sum += even + odd;
            even *= x * x * x / (power * (power - 1.0));
            odd *= x * x * x / (power * (power + 1.0));
        }
        return sum;
    }
    let ((mut sine, mut cosine), mut term, mut sum) = ((zeta - FRAC_PI_4).sin_cos(), 1.0, 0.0);
    for k in (1..=24).map(f64::from) {
        sum += term * cosine;
        term *= (6.0 * k - 5.0) * (6.0 * k - 1.0) / (72.0 * k * zeta);
        (sine, cosine) = (-cosine, sine);
    }
    sum / (PI * (-x).sqrt()).sqrt()
}

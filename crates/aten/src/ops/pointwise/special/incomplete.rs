//! The regularised incomplete gamma functions. `incomplete.h` has the same sums for the GPU.

use std::f64::consts::TAU;

use crate::iter::{Function, Signature};
use crate::ops::pointwise::methods::methods;
use crate::tensor::Elementwise;
use crate::tensor::Keep::In;
use crate::{Result, ScalarType, Tensor};

static IGAMMA: Elementwise = Function::new("igamma", Signature::Arithmetic)
    .on_cpu(doubles!(|a, x| share(a, x, false)))
    .with_gpu_series(GPU_HELPERS)
    .on_gpu("(M a, M x) { return share(a, x, false); }")
    .with_derivatives(|d| d.of(1, [In(0), In(1)], |grad, [a, x]| grad * density(a, x)));

static IGAMMAC: Elementwise = Function::new("igammac", Signature::Arithmetic)
    .on_cpu(doubles!(|a, x| share(a, x, true)))
    .with_gpu_series(GPU_HELPERS)
    .on_gpu("(M a, M x) { return share(a, x, true); }")
    .with_derivatives(|d| d.of(1, [In(0), In(1)], |grad, [a, x]| -grad * density(a, x)?));

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[&IGAMMA, &IGAMMAC];

const GPU_HELPERS: &str = include_str!("incomplete.h");

methods! {
    /// The regularised lower incomplete gamma function, for floating point: the chance that a gamma
    /// variate of the shape `self` is below `x`. As in PyTorch, it has a derivative only for `x`.
    #[doc(alias = "gammainc")]
    igamma(x) [igamma_] [igamma_out] => IGAMMA.call;
    /// `1 - igamma(self, x)`, accurate far into the upper tail.
    #[doc(alias = "gammaincc")]
    igammac(x) [igammac_] [igammac_out] => IGAMMAC.call;
}

/// Its terms cancel for a large shape, so it takes float64.
fn density(a: &Tensor, x: &Tensor) -> Result<Tensor> {
    let (a, x) = (a.to(ScalarType::Double)?, x.to(ScalarType::Double)?);
    ((&a - 1)?.xlogy(&x) - &x - a.lgamma()?)?.exp()
}

/// The share of the gamma distribution of the shape `a` that is below `x`, or else above it.
fn share(a: f64, x: f64, above: bool) -> f64 {
    let from_below = |below: f64| if above { 1.0 - below } else { below };
    let factor = || (a * x.ln() - x - libm::lgamma(a)).exp();
    match (a, x) {
        _ if !(a >= 0.0 && x >= 0.0) => f64::NAN,
        (0.0, 0.0) | (f64::INFINITY, f64::INFINITY) => f64::NAN,
        (0.0, _) | (_, f64::INFINITY) => from_below(1.0),
        (f64::INFINITY, _) | (_, 0.0) => from_below(0.0),
        // The other two methods take about 9 √a steps where x is near a.
        _ if a > 1e5 => nearly_normal(a, x, above),
        _ if x < a + 1.0 => from_below((factor() * series(a, x)).min(1.0)),
        _ if above => factor() * fraction(a, x),
        _ => 1.0 - factor() * fraction(a, x),
    }
}

/// The sum of xᵏ / (a (a + 1) .. (a + k)), for x below a + 1.
fn series(a: f64, x: f64) -> f64 {
    let (mut sum, mut term, mut k) = (1.0, 1.0, 1.0);
    while term > sum * 1e-17 {
        term *= x / (a + k);
        (sum, k) = (sum + term, k + 1.0);
    }
    sum / a
}

/// Legendre's continued fraction, for x from a + 1. It is a product of the ratios of successive
/// numerators and denominators.
fn fraction(a: f64, x: f64) -> f64 {
    let (mut value, mut numerators, mut denominators) =
        (1.0 / (x + 1.0 - a), f64::INFINITY, x + 1.0 - a);
    for k in (1..10_000).map(f64::from) {
        let (top, bottom) = (k * (a - k), x + 2.0 * k + 1.0 - a);
        (numerators, denominators) = (bottom + top / numerators, bottom + top / denominators);
        let ratio = numerators / denominators;
        value *= ratio;
        if (ratio - 1.0).abs() <= f64::EPSILON {
            break;
        }
    }
    value
}

/// Temme's uniform expansion, to its second term. The tails underflow well within the clamp.
fn nearly_normal(a: f64, x: f64, above: bool) -> f64 {
    let excess = ((x - a) / a).clamp(-0.9, 2.0);
    let eta = (2.0 * (excess - excess.ln_1p()).max(0.0)).sqrt().copysign(excess);
    let first = (((eta / 2835.0 + 1.0 / 864.0) * eta - 2.0 / 135.0) * eta + 1.0 / 12.0) * eta;
    let second = (eta / 378.0 - 1.0 / 288.0) * eta - 1.0 / 540.0;
    let rest = (first - 1.0 / 3.0 + second / a) * (-a * eta * eta / 2.0).exp() / (TAU * a).sqrt();
    let side = if above { 1.0 } else { -1.0 };
    libm::erfc(side * eta * (a / 2.0).sqrt()) / 2.0 + side * rest
}

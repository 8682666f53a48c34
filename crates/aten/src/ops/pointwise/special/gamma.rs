//! The logarithm of the gamma function, its derivatives, and the zeta function that gives them.
//! `gamma.h` has the same sums for the GPU.

use std::f64::consts::PI;

use libm::Libm;

use crate::base::op::{Op, composite, ensure};
use crate::iter::{Function, Signature, floats};
use crate::ops::pointwise::methods::methods;
use crate::tensor::Keep::In;
use crate::tensor::{Elementwise, Input};
use crate::{Result, Tensor, default_dtype};

static LGAMMA: Elementwise = Function::new("lgamma", Signature::Floating)
    .on_cpu(floats!(|x: T| Libm::<T>::lgamma(x)))
    .on_gpu("(M x) { return ::lgamma(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * x.digamma()));

static DIGAMMA: Elementwise = Function::new("digamma", Signature::Floating)
    .on_cpu(doubles!(|x| psi(x)))
    .with_gpu_series(GPU_HELPERS)
    .on_gpu("(M x) { return psi(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * x.polygamma(1)));

/// The order `n` is a number from 1.
static POLYGAMMA: Elementwise = Function::new("polygamma", Signature::Floating)
    .on_cpu(doubles!(|x, n| psi_derivative(x, n)))
    .with_gpu_series(GPU_HELPERS)
    .on_gpu("(M x, M n) { return psi_derivative(x, n); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [x, n]| grad * x.polygamma((n.item::<f64>()? + 1.0) as i64));
    });

pub(super) static ZETA: Elementwise = Function::new("zeta", Signature::Floating)
    .on_cpu(doubles!(|s, q| hurwitz(s, q)))
    .with_gpu_series(GPU_HELPERS)
    .on_gpu("(M s, M q) { return hurwitz(s, q); }")
    .with_derivatives(|d| {
        d.of(1, [In(0), In(1)], |grad, [s, q]| -grad * s * ZETA.of([&(s + 1.0)?, q])?);
    });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[&LGAMMA, &DIGAMMA, &POLYGAMMA, &ZETA];

const GPU_HELPERS: &str = include_str!("gamma.h");

methods! {
    /// The logarithm of the magnitude of the gamma function of each element.
    #[doc(alias = "gammaln")]
    lgamma() [lgamma_] [lgamma_out] => LGAMMA.call;
    /// The derivative of [`lgamma`](Self::lgamma). It is NaN at the negative integers.
    #[doc(alias = "psi")]
    digamma() [digamma_] [digamma_out] => DIGAMMA.call;
}

impl Tensor {
    /// The derivative of order `n` of [`digamma`](Self::digamma). As in PyTorch, the first is huge at
    /// the negative integers, and the others are infinite.
    #[track_caller]
    pub fn polygamma(&self, n: i64) -> Result<Tensor> {
        polygamma(Op::new("polygamma"), None, self, n)
    }

    /// [`polygamma`](Self::polygamma) in place.
    #[track_caller]
    pub fn polygamma_(&self, n: i64) -> Result<&Self> {
        polygamma(Op::new("polygamma_"), Some(self), self, n).and(Ok(self))
    }

    /// [`polygamma`](Self::polygamma) into `out`.
    #[track_caller]
    pub fn polygamma_out<'o>(&self, n: i64, out: &'o Self) -> Result<&'o Self> {
        let op = Op::new("polygamma_out");
        op.check_result_sizes(self.sizes(), out.array())?;
        polygamma(op, Some(out), self, n).and(Ok(out))
    }

    /// The logarithm of the multivariate gamma function of dimension `p`, for elements above
    /// `(p - 1) / 2`.
    #[track_caller]
    #[doc(alias = "multigammaln")]
    pub fn mvlgamma(&self, p: i64) -> Result<Tensor> {
        composite("mvlgamma", |op| {
            ensure!(op, p >= 1, InvalidArgument, "p must be at least 1, and is {p}");
            let dtype = if self.dtype().is_integral() { default_dtype() } else { self.dtype() };
            op.check_floating(dtype)?;
            let wide = dtype.op_math();
            let steps = (crate::arange(p, (self.device(), wide))? / 2)?;
            let terms = (self.to(wide)?.unsqueeze(-1)? - steps)?.lgamma()?;
            (terms.sum_with(-1)? + p as f64 * (p - 1) as f64 / 4.0 * PI.ln())?.to(dtype)
        })
    }
}

fn polygamma(op: Op, out: Option<&Tensor>, x: &Tensor, n: i64) -> Result<Tensor> {
    ensure!(op, n >= 0, InvalidArgument, "the order cannot be negative, and is {n}");
    match n {
        0 => DIGAMMA.call(op, out, [x.input()]),
        _ => POLYGAMMA.call(op, out, [x.input(), Input::Scalar(n.into())]),
    }
}

/// Each even `k` from 2, with the Bernoulli number of that index.
const BERNOULLI: [(f64, f64); 8] = [
    (2.0, 1.0 / 6.0),
    (4.0, -1.0 / 30.0),
    (6.0, 1.0 / 42.0),
    (8.0, -1.0 / 30.0),
    (10.0, 5.0 / 66.0),
    (12.0, -691.0 / 2730.0),
    (14.0, 7.0 / 6.0),
    (16.0, -3617.0 / 510.0),
];

/// Reflects a negative `x`, steps up to 10, and there takes the asymptotic series.
fn psi(x: f64) -> f64 {
    if x < 0.0 && x == x.trunc() {
        return f64::NAN;
    }
    let (mut sum, mut x) = match x < 0.0 {
        true => (-PI / (PI * (x - x.round())).tan(), 1.0 - x),
        false => (0.0, x),
    };
    while x < 10.0 {
        (sum, x) = (sum - 1.0 / x, x + 1.0);
    }
    let series = BERNOULLI.iter().rev().fold(0.0, |rest, (k, b)| (rest + b / k) / (x * x));
    sum + x.ln() - 0.5 / x - series
}

fn psi_derivative(x: f64, n: f64) -> f64 {
    if n == 1.0 && x < 0.0 {
        return (PI / (PI * x).sin()).powi(2) - power_sum(2.0, 1.0 - x);
    }
    let sign = if n % 2.0 == 0.0 { -1.0 } else { 1.0 };
    sign * libm::tgamma(n + 1.0) * hurwitz(n + 1.0, x)
}

fn hurwitz(s: f64, q: f64) -> f64 {
    match q {
        _ if s < 1.0 => f64::NAN,
        _ if s == 1.0 || (q <= 0.0 && q == q.floor()) => f64::INFINITY,
        ..0.0 if s != s.floor() => f64::NAN,
        // However many terms have a negative base, they are the difference of two other sums.
        ..0.0 => {
            let sign = if s % 2.0 == 0.0 { 1.0 } else { -1.0 };
            power_sum(s, q - q.floor())
                + sign * (power_sum(s, q.ceil() - q) - power_sum(s, 1.0 - q))
        }
        _ => power_sum(s, q),
    }
}

/// The zeta function for a positive `q`. It adds terms until they vanish, or until they change so
/// slowly that the formula of Euler and Maclaurin gives the rest.
fn power_sum(s: f64, mut q: f64) -> f64 {
    let (mut sum, mut term) = (0.0, q.powf(-s));
    while q < s + 10.0 {
        if term <= sum * 1e-17 || term == f64::INFINITY {
            return sum + term;
        }
        (sum, q) = (sum + term, q + 1.0);
        term = q.powf(-s);
    }
    let mut factor = term * s / (2.0 * q);
    sum += q.powf(1.0 - s) / (s - 1.0) + term / 2.0;
    for (k, b) in BERNOULLI {
        sum += b * factor;
        factor *= (s + k - 1.0) / q * ((s + k) / q) / ((k + 1.0) * (k + 2.0));
    }
    sum
}

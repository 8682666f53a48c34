//! The orthogonal polynomials, in one kernel. `polynomials.h` has the same steps for the GPU.

use crate::base::op::Op;
use crate::iter::{Function, Signature};
use crate::tensor::{Elementwise, Input};
use crate::{Result, Tensor};

/// The kernel takes one as a number, in this order.
#[derive(Clone, Copy)]
pub(super) enum Family {
    T,
    U,
    V,
    W,
    ShiftedT,
    ShiftedU,
    ShiftedV,
    ShiftedW,
    HermiteH,
    HermiteHe,
    Laguerre,
    Legendre,
}

impl Family {
    pub(super) fn call(
        self,
        op: Op,
        out: Option<&Tensor>,
        [x, n]: [Input<'_>; 2],
    ) -> Result<Tensor> {
        POLYNOMIAL.call(op, out, [x, n, Input::Scalar((self as i64).into())])
    }
}

static POLYNOMIAL: Elementwise = Function::new("polynomial", Signature::Floating)
    .on_cpu(doubles!(|x, n, family| evaluate(x, n.trunc(), family as u8)))
    .with_gpu_series(include_str!("polynomials.h"))
    .on_gpu("(M x, M n, M family) { return evaluate(x, ::trunc(n), int(family)); }")
    .with_no_gradient();

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[&POLYNOMIAL];

fn evaluate(x: f64, n: f64, family: u8) -> f64 {
    let is_chebyshev = family < Family::HermiteH as u8;
    let most = if is_chebyshev { 1_u64 << 53 } else { 1 << 20 };
    match n {
        0.0 => 1.0,
        _ if n < 0.0 || n.is_nan() => 0.0,
        _ if n > most as f64 => f64::NAN,
        _ if family < Family::ShiftedT as u8 => chebyshev(x, n as u64, family),
        _ if is_chebyshev => chebyshev(2.0 * x - 1.0, n as u64, family - Family::ShiftedT as u8),
        _ => recur(x, n as u32, family - Family::HermiteH as u8),
    }
}

/// With r² = x² - 1, the power (x + r)ⁿ is Tₙ + Uₙ₋₁ r, so repeated squaring finds both. Each kind is
/// Tₙ plus a multiple of Uₙ₋₁.
fn chebyshev(x: f64, n: u64, kind: u8) -> f64 {
    let (square, mut t, mut u) = ((x - 1.0) * (x + 1.0), x, 1.0);
    for bit in (0..n.ilog2()).rev() {
        (t, u) = (t * t + square * u * u, 2.0 * t * u);
        if n >> bit & 1 == 1 {
            (t, u) = (t * x + square * u, t + u * x);
        }
    }
    if kind == 0 { t } else { t + u * (x + [0.0, -1.0, 1.0][usize::from(kind) - 1]) }
}

/// The recurrence of three terms, for the families from `HermiteH` on.
fn recur(x: f64, n: u32, kind: u8) -> f64 {
    let (mut before, mut now) = (0.0, 1.0);
    for k in (0..n).map(f64::from) {
        let next = match kind {
            0 => 2.0 * (x * now - k * before),
            1 => x * now - k * before,
            2 => ((2.0 * k + 1.0 - x) * now - k * before) / (k + 1.0),
            _ => ((2.0 * k + 1.0) * x * now - k * before) / (k + 1.0),
        };
        (before, now) = (now, next);
        if now.is_nan() {
            break;
        }
    }
    now
}

//! The common losses of two elements, each in one pass.

use crate::base::op::Op;
use crate::cpu::math::{exp, log1p};
use crate::iter::{Function, Signature, floats};
use crate::tensor::Elementwise;
use crate::tensor::Keep::In;
use crate::{Result, Tensor};

/// Half the square of the gap up to `delta`, and from there a straight line, times `scale`.
static HUBER: Elementwise = Function::new("huber", Signature::Arithmetic)
    .on_cpu(floats!(|x: T, y: T, [delta, scale]: [T; 2]| {
        let gap = (x - y).abs();
        if gap > delta { (gap - 0.5 * delta) * (delta * scale) } else { gap * gap * (0.5 * scale) }
    }))
    .on_gpu(
        "(M x, M y, M delta, M scale) {
            const M gap = ::fabs(x - y);
            return gap > delta ? (gap - delta / 2) * (delta * scale) : gap * gap * (scale / 2);
        }",
    )
    .with_derivatives(|d| {
        let kept = [In(0), In(1), In(2), In(3)];
        d.of(0, kept, |grad, [x, y, delta, scale]| {
            HUBER_BACKWARD.of_with([grad, x, y], [delta, scale])
        });
        d.of(1, kept, |grad, [x, y, delta, scale]| {
            HUBER_BACKWARD.of_with([grad, y, x], [delta, scale])
        });
    });

static HUBER_BACKWARD: Elementwise = Function::new("huber_backward", Signature::Arithmetic)
    .on_cpu(floats!(|grad: T, x: T, y: T, [delta, scale]: [T; 2]| {
        let gap = x - y;
        grad * scale * if gap.abs() > delta { delta.copysign(gap) } else { gap }
    }))
    .on_gpu(
        "(M grad, M x, M y, M delta, M scale) {
            return grad * scale * (::fabs(x - y) > delta ? ::copysign(delta, x - y) : x - y);
        }",
    )
    .with_derivatives(|d| {
        d.of(0, [In(1), In(2), In(3), In(4)], |grad, [x, y, delta, scale]| {
            HUBER_BACKWARD.of_with([grad, x, y], [delta, scale])
        });
        for (input, sign) in [(1, 1.0), (2, -1.0)] {
            d.of(
                input,
                [In(0), In(1), In(2), In(3), In(4)],
                move |grad, [first, x, y, delta, scale]| {
                    let bends = (x - y)?.abs()?.lt(delta.item::<f64>()?)?;
                    (grad * first * bends)? * (sign * scale.item::<f64>()?)
                },
            );
        }
    });

/// The cross-entropy of a logit with a chance.
static LOGISTIC: Elementwise = Function::new("logistic_loss", Signature::Arithmetic)
    .on_cpu(floats!(|x: T, y: T| {
        let rest = log1p(exp(-x.abs()));
        (1.0 - y) * (x.max(0.0) + rest) + y * (rest - x.min(0.0))
    }))
    .on_gpu(
        "(M x, M y) {
            const M rest = ::log1p(::exp(-::fabs(x)));
            return ::fma(1 - y, ::fmax(x, M(0)) + rest, y * (rest - ::fmin(x, M(0))));
        }",
    )
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [x, y]| LOGISTIC_BACKWARD.of([grad, x, y]));
        d.of(1, [In(0)], |grad, [x]| -grad * x);
    });

static LOGISTIC_BACKWARD: Elementwise =
    Function::new("logistic_loss_backward", Signature::Arithmetic)
        .on_cpu(floats!(|grad: T, x: T, y: T| grad * ((1.0 + exp(-x)).recip() - y)))
        .on_gpu("(M grad, M x, M y) { return grad * (1 / (1 + ::exp(-x)) - y); }")
        .with_derivatives(|d| {
            d.of(0, [In(1), In(2)], |grad, [x, y]| LOGISTIC_BACKWARD.of([grad, x, y]));
            d.of(1, [In(0), In(1)], |grad, [first, x]| {
                grad * first * x.sigmoid()? * x.neg()?.sigmoid()?
            });
            d.of(2, [In(0)], |grad, [first]| -grad * first);
        });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: [&Elementwise; 4] =
    [&HUBER, &HUBER_BACKWARD, &LOGISTIC, &LOGISTIC_BACKWARD];

pub(super) fn huber(op: Op, tensors: [&Tensor; 2], delta: f64, scale: f64) -> Result<Tensor> {
    HUBER.call_with(op, None, tensors.map(Tensor::input), &[delta.into(), scale.into()])
}

pub(super) fn logistic(op: Op, tensors: [&Tensor; 2]) -> Result<Tensor> {
    LOGISTIC.call(op, None, tensors.map(Tensor::input))
}

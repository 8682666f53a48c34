//! The backward passes of the activations, each in one kernel. Each multiplies a gradient by the
//! activation's slope, which it takes from the input `x` or from the result `y`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use crate::base::op::Op;
use crate::cpu::math::{exp, log1p, normal_share, tanh};
use crate::iter::{Function, Signature, complexes, floats};
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Elementwise};
use crate::{Element, Result, Scalar, Tensor, r#where};

pub(super) const SQRT_2_OVER_PI: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

pub(super) static RELU_BACKWARD: Elementwise =
    Function::new("relu_backward", Signature::Arithmetic)
        .on_cpu(floats!(|grad: T, y: T| if y <= 0.0 { 0.0 } else { grad }))
        .on_gpu("(M grad, M y) { return y <= 0 ? 0 : grad; }")
        .with_derivatives(|d| {
            d.of(0, [In(1)], |grad, [y]| RELU_BACKWARD.of([grad, y]));
            d.zero(1);
        });

pub(super) static SIGMOID_BACKWARD: Elementwise =
    Function::new("sigmoid_backward", Signature::Arithmetic)
        .on_cpu(floats!(|grad: T, y: T| grad * (1.0 - y) * y))
        .on_cpu(complexes!(|grad: T, y: T| grad * ((T::ONE - y) * y).conj()))
        .on_gpu("(M grad, M y) { return grad * (1 - y) * y; }")
        .on_gpu_if_complex("(M grad, M y) { return grad * ((1 - y) * y).conj(); }")
        .with_derivatives(|d| derive(d, &SIGMOID_BACKWARD, |y| 1 - (y * 2)?));

pub(super) static TANH_BACKWARD: Elementwise =
    Function::new("tanh_backward", Signature::Arithmetic)
        .on_cpu(floats!(|grad: T, y: T| grad * (1.0 - y * y)))
        .on_cpu(complexes!(|grad: T, y: T| grad * (T::ONE - y * y).conj()))
        .on_gpu("(M grad, M y) { return grad * ::fma(-y, y, M(1)); }")
        .on_gpu_if_complex("(M grad, M y) { return grad * (1 - y * y).conj(); }")
        .with_derivatives(|d| derive(d, &TANH_BACKWARD, |y| y * -2));

pub(super) static SILU_BACKWARD: Elementwise =
    Function::new("silu_backward", Signature::Arithmetic)
        .on_cpu(floats!(|grad: T, x: T| {
            let gate = 1.0 / (1.0 + exp(-x));
            grad * gate * (1.0 + x * (1.0 - gate))
        }))
        .on_cpu(complexes!(|grad: T, x: T| {
            let gate = crate::cpu::complex::sigmoid(x.cast()).cast::<T>();
            grad * (gate * (T::ONE + x * (T::ONE - gate))).conj()
        }))
        .on_gpu(
            "(M grad, M x) {
            const M gate = 1 / (1 + ::exp(-x));
            return grad * gate * ::fma(x, 1 - gate, M(1));
        }",
        )
        .on_gpu_if_complex(
            "(M grad, M x) {
            const M gate = 1 / (1 + ::exp(-x));
            return grad * (gate * (1 + x * (1 - gate))).conj();
        }",
        )
        .with_derivatives(|d| {
            derive(d, &SILU_BACKWARD, |x| {
                let gate = x.sigmoid()?;
                let factor = ((x * (1 - (&gate * 2)?))? + 2)?;
                SIGMOID_BACKWARD.of([&factor, &gate.conj()?])
            });
        });

pub(super) static GELU_BACKWARD: Elementwise =
    Function::new("gelu_backward", Signature::Arithmetic)
        .on_cpu(floats!(|grad: T, x: T| {
            let density = exp(-0.5 * x * x) * (0.5 * SQRT_2_OVER_PI) as T;
            grad * (normal_share(x) + x * density)
        }))
        .on_gpu(
            "(M grad, M x) {
            const M density = ::exp(M(-0.5) * x * x) * M(0.5 * M_2_SQRTPI * M_SQRT1_2);
            return grad * ::fma(x, density, M(0.5) * (1 + ::erf(x * M(M_SQRT1_2))));
        }",
        )
        .with_derivatives(|d| {
            derive(d, &GELU_BACKWARD, |x| {
                let density = ((x.square()? * -0.5)?.exp()? * (0.5 * SQRT_2_OVER_PI))?;
                density * (2 - x.square()?)
            });
        });

pub(super) static GELU_TANH_BACKWARD: Elementwise = Function::new("gelu_tanh_backward", Signature::Arithmetic)
    .on_cpu(floats!(|grad: T, x: T| {
        let t = tanh(SQRT_2_OVER_PI as T * (x + 0.044715 * x * x * x));
        let inner = SQRT_2_OVER_PI as T * (1.0 + 3.0 * 0.044715 * x * x);
        grad * 0.5 * (1.0 + t + x * (1.0 - t * t) * inner)
    }))
    .on_gpu(
        "(M grad, M x) {
            const M scale = M(M_2_SQRTPI * M_SQRT1_2), t = ::tanh(scale * ::fma(M(0.044715) * x * x, x, x));
            const M inner = scale * ::fma(M(3 * 0.044715) * x, x, M(1));
            return grad * M(0.5) * ::fma(x * ::fma(-t, t, M(1)), inner, 1 + t);
        }",
    )
    .with_derivatives(|d| {
        derive(d, &GELU_TANH_BACKWARD, |x| {
            // With u for what the tangent t is taken of, this is (1 - t²)(u' + x u"/2 - x t u'²).
            let bent = (x.square()? * (0.044715 * SQRT_2_OVER_PI))?;
            let t = (x * (&bent + SQRT_2_OVER_PI))?.tanh()?;
            let inner = ((&bent * 3)? + SQRT_2_OVER_PI)?;
            TANH_BACKWARD.of([&(&inner + (bent * 3) - (x * &t * inner.square()?)?)?, &t])
        });
    });

pub(super) static MISH_BACKWARD: Elementwise =
    Function::new("mish_backward", Signature::Arithmetic)
        .on_cpu(floats!(|grad: T, x: T| {
            let (t, gate) = (tanh(log1p(exp(x))), 1.0 / (1.0 + exp(-x)));
            grad * (t + x * gate * (1.0 - t * t))
        }))
        .on_gpu(
            "(M grad, M x) {
            const M t = ::tanh(::log1p(::exp(x))), gate = 1 / (1 + ::exp(-x));
            return grad * ::fma(x * gate, ::fma(-t, t, M(1)), t);
        }",
        )
        .with_derivatives(|d| {
            derive(d, &MISH_BACKWARD, |x| {
                // With s for the gate, this is s (1 - t²)(2 + x (1 - s - 2 s t)).
                let (t, gate) = (x.softplus()?.tanh()?, x.sigmoid()?);
                let inner = (1 - (&gate * ((&t * 2)? + 1))?)?;
                TANH_BACKWARD.of([&(gate * ((x * inner)? + 2))?, &t])
            });
        });

pub(super) static SOFTPLUS_BACKWARD: Elementwise =
    Function::new("softplus_backward", Signature::Arithmetic)
        .on_cpu(floats!(|grad: T, x: T, [beta, threshold]: [T; 2]| {
            if x * beta > threshold { grad } else { grad / (1.0 + exp(-x * beta)) }
        }))
        .on_gpu(
            "(M grad, M x, M beta, M threshold) {
            return x * beta > threshold ? grad : grad / (1 + ::exp(-x * beta));
        }",
        )
        .with_derivatives(|d| {
            d.of(0, [In(1), In(2), In(3)], |grad, [x, beta, threshold]| {
                SOFTPLUS_BACKWARD.of_with([grad, x], [beta, threshold])
            });
            d.of(1, [In(0), In(1), In(2), In(3)], |grad, [first, x, beta, threshold]| {
                let scaled = (x * beta)?;
                let bend = SIGMOID_BACKWARD.of([&(grad * first * beta)?, &scaled.sigmoid()?]);
                r#where(&scaled.lt(threshold)?, bend, 0)
            });
        });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[
    &RELU_BACKWARD,
    &SIGMOID_BACKWARD,
    &TANH_BACKWARD,
    &SILU_BACKWARD,
    &GELU_BACKWARD,
    &GELU_TANH_BACKWARD,
    &MISH_BACKWARD,
    &SOFTPLUS_BACKWARD,
];

/// The number that a formula kept as a tensor.
pub(super) fn number(kept: &Tensor) -> Result<Scalar> {
    kept.item::<f64>().map(Scalar::from)
}

impl Elementwise {
    /// [`of`](Self::of), with parameters that a formula kept as tensors.
    pub(crate) fn of_with<const N: usize, const P: usize>(
        &self,
        inputs: [&Tensor; N],
        kept: [&Tensor; P],
    ) -> Result<Tensor> {
        let mut parameters = [Scalar::from(0); P];
        for (parameter, kept) in parameters.iter_mut().zip(kept) {
            *parameter = number(kept)?;
        }
        self.call_with(Op::new("backward"), None, inputs.map(Tensor::input), &parameters)
    }
}

/// The derivatives of `op(grad, at) = grad * conj(slope(at))`, where `bend` is the slope's own.
fn derive(d: &mut Derivatives<'_>, op: &'static Elementwise, bend: fn(&Tensor) -> Result<Tensor>) {
    d.of(0, [In(1)], |grad, [at]| op.of([grad, &at.conj()?]));
    d.of(1, [In(0), In(1)], move |grad, [first, at]| grad.conj()? * first * bend(at)?.conj()?);
}

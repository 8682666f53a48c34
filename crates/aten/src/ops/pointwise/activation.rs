//! Activation functions.

use super::methods::methods;
use super::options::methods_with;
use super::slopes::{
    GELU_BACKWARD, GELU_TANH_BACKWARD, MISH_BACKWARD, RELU_BACKWARD, SIGMOID_BACKWARD,
    SILU_BACKWARD, SOFTPLUS_BACKWARD, SQRT_2_OVER_PI,
};
use crate::base::op::{Op, composite, ensure};
use crate::base::options::options;
use crate::cpu::math::{exp, log1p, normal_share, tanh};
use crate::iter::{Function, Signature, cheap_floats, floats, integers};
use crate::tensor::Keep::In;
use crate::tensor::{Elementwise, RESULT};
use crate::{Result, Tensor};

static RELU: Elementwise = Function::new("relu", Signature::Arithmetic)
    .on_cpu(integers!(|x: T| x.clamp(0, T::MAX)))
    .on_cpu(cheap_floats!(|x: T| if x < 0.0 { 0.0 } else { x }))
    .on_gpu("(M x) { return x + 0 < 0 ? 0 : x; }")
    .with_derivatives(|d| d.of(0, [RESULT], |grad, [y]| RELU_BACKWARD.of([grad, y])));

static SIGMOID: Elementwise = Function::new("sigmoid", Signature::Floating)
    .on_cpu(floats!(|x: T| 1.0 / (1.0 + exp(-x))))
    .on_cpu(crate::iter::analytic!(sigmoid))
    .on_gpu("(M x) { return 1 / (1 + ::exp(-x)); }")
    .with_derivatives(|d| d.of(0, [RESULT], |grad, [y]| SIGMOID_BACKWARD.of([grad, y])));

static SILU: Elementwise = Function::new("silu", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| x / (1.0 + exp(-x))))
    .on_cpu(crate::iter::analytic!(silu))
    .on_gpu("(M x) { return x / (1 + ::exp(-x)); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| SILU_BACKWARD.of([grad, x])));

static SOFTPLUS: Elementwise = Function::new("softplus", Signature::Arithmetic)
    .on_cpu(floats!(|x: T, [beta, threshold]: [T; 2]| if x * beta > threshold {
        x
    } else {
        log1p(exp(x * beta)) / beta
    }))
    .on_gpu(
        "(M x, M beta, M threshold) {
            return x * beta > threshold ? x : ::log1p(::exp(x * beta)) / beta;
        }",
    )
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1), In(2)], |grad, [x, beta, threshold]| {
            SOFTPLUS_BACKWARD.of_with([grad, x], [beta, threshold])
        })
    })
    .in_float32();

static GELU: Elementwise = Function::new("gelu", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| x * normal_share(x)))
    .on_gpu("(M x) { return M(0.5) * x * (1 + ::erf(x * M(M_SQRT1_2))); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| GELU_BACKWARD.of([grad, x])));

static GELU_TANH: Elementwise = Function::new("gelu_tanh", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| 0.5 * x * (1.0 + tanh(SQRT_2_OVER_PI as T * (x + 0.044715 * x * x * x)))))
    .on_gpu(
        "(M x) {
            return M(0.5) * x * (1 + ::tanh(M(M_2_SQRTPI * M_SQRT1_2) * ::fma(M(0.044715) * x * x, x, x)));
        }",
    )
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| GELU_TANH_BACKWARD.of([grad, x])));

static MISH: Elementwise = Function::new("mish", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| x * tanh(log1p(exp(x)))))
    .on_gpu("(M x) { return x * ::tanh(::log1p(::exp(x))); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| MISH_BACKWARD.of([grad, x])));

static LOG_SIGMOID: Elementwise = Function::new("log_sigmoid", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| x.min(0.0) - log1p(exp(-x.abs()))))
    .on_gpu("(M x) { return ::fmin(x, M(0)) - ::log1p(::exp(-::fabs(x))); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| GATE.of([grad, &x.neg()?])));

static SOFTSIGN: Elementwise = Function::new("softsign", Signature::Floating)
    .on_cpu(floats!(|x: T| x / (1.0 + x.abs())))
    .on_gpu("(M x) { return x / (1 + ::fabs(x)); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad / (x.abs()? + 1)?.square()));

static TANHSHRINK: Elementwise = Function::new("tanhshrink", Signature::Floating)
    .on_cpu(floats!(|x: T| x - tanh(x)))
    .on_gpu("(M x) { return x - ::tanh(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * x.tanh()?.square()));

/// `a * sigmoid(b)`.
static GATE: Elementwise = Function::new("gate", Signature::Arithmetic)
    .on_cpu(floats!(|a: T, b: T| a * (1.0 / (1.0 + exp(-b)))))
    .on_gpu("(M a, M b) { return a * (1 / (1 + ::exp(-b))); }")
    .with_derivatives(|d| {
        d.of(0, [In(1)], |grad, [b]| GATE.of([grad, b]));
        d.of(1, [In(0), In(1)], |grad, [a, b]| grad * GATE.of([&GATE.of([a, b])?, &b.neg()?]));
    });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[
    &RELU,
    &SIGMOID,
    &SILU,
    &SOFTPLUS,
    &GELU,
    &GELU_TANH,
    &MISH,
    &LOG_SIGMOID,
    &SOFTSIGN,
    &TANHSHRINK,
    &GATE,
];

methods! {
    /// Each element, or zero if it is negative. NaN stays.
    relu() [relu_] [relu_out] => RELU.call;
    /// `1 / (1 + exp(-self))`. Integers and bools give the default dtype.
    #[doc(alias = "expit")]
    sigmoid() [sigmoid_] [sigmoid_out] => SIGMOID.call;
    /// `self * sigmoid(self)`, for a floating-point tensor.
    #[doc(alias = "swish")]
    silu() [silu_] [silu_out] => SILU.call;
    /// `self * tanh(softplus(self))`, for a floating-point tensor.
    mish() [mish_] [mish_out] => MISH.call;
    /// `log(sigmoid(self))`, for a floating-point tensor. It is accurate where the sigmoid vanishes.
    #[doc(alias = "logsigmoid")]
    log_sigmoid() [log_sigmoid_] [log_sigmoid_out] => LOG_SIGMOID.call;
    /// `self / (1 + abs(self))`. Integers and bools give the default dtype.
    softsign() [softsign_] [softsign_out] => SOFTSIGN.call;
    /// `self - tanh(self)`. Integers and bools give the default dtype.
    tanhshrink() [tanhshrink_] [tanhshrink_out] => TANHSHRINK.call;
}

methods_with! {
    /// `log(1 + exp(self))`, for a floating-point tensor.
    softplus [softplus_] [softplus_out],
    /// `log(1 + exp(beta * self)) / beta`.
    softplus_with [softplus_with_] [softplus_with_out] => SoftplusOptions::apply;
    /// The Gaussian error linear unit, x Φ(x), for a floating-point tensor.
    gelu [gelu_] [gelu_out],
    /// [`gelu`](Self::gelu) with optional arguments.
    ///
    /// ```
    /// let y = aten::ones([], aten::ScalarType::Float)?.gelu_with(aten::GeluApproximation::Tanh)?;
    /// assert!((y.item::<f32>()? - 0.841_192).abs() < 1e-6);
    /// # Ok::<(), aten::Error>(())
    /// ```
    gelu_with [gelu_with_] [gelu_with_out] => GeluOptions::apply;
}

/// A function that [`Tensor::linear_with`] applies to its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// [`Tensor::relu`].
    Relu = 1,
    /// [`Tensor::gelu`].
    Gelu,
    /// [`Tensor::gelu_with`] the hyperbolic tangent.
    GeluTanh,
    /// [`Tensor::silu`].
    Silu,
}

impl Activation {
    /// Its definition, which a kernel that applies it takes its code from.
    #[cfg(feature = "cuda")]
    pub(crate) fn function(self) -> &'static Function {
        match self {
            Self::Relu => &RELU.function,
            Self::Gelu => &GELU.function,
            Self::GeluTanh => &GELU_TANH.function,
            Self::Silu => &SILU.function,
        }
    }
}

/// How [`Tensor::gelu_with`] computes the normal distribution function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum GeluApproximation {
    /// Exactly, with the error function.
    #[default]
    None,
    /// With a hyperbolic tangent, as GPT-2 does.
    Tanh,
}

/// The optional arguments of [`Tensor::gelu_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct GeluOptions {
    approximate: GeluApproximation,
}

impl GeluOptions {
    /// The exact function.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses an approximation.
    #[must_use]
    pub fn with_approximate(mut self, approximate: GeluApproximation) -> Self {
        self.approximate = approximate;
        self
    }

    fn apply(self, op: Op, out: Option<&Tensor>, x: &Tensor) -> Result<Tensor> {
        let function = match self.approximate {
            GeluApproximation::None => &GELU,
            GeluApproximation::Tanh => &GELU_TANH,
        };
        function.call(op, out, [x.input()])
    }
}

impl From<GeluApproximation> for GeluOptions {
    fn from(approximate: GeluApproximation) -> Self {
        Self::new().with_approximate(approximate)
    }
}

options! {
    /// The optional arguments of [`Tensor::softplus_with`].
    SoftplusOptions {
        /// Sets how sharp the bend is, in place of 1.
        with_beta(f64) => beta: f64 = 1.0,
        /// Sets the value of `beta * x` above which the result is just `x`, in place of 20.
        with_threshold(f64) => threshold: f64 = 20.0,
    }
}

impl SoftplusOptions {
    fn apply(self, op: Op, out: Option<&Tensor>, x: &Tensor) -> Result<Tensor> {
        SOFTPLUS.call_with(op, out, [x.input()], &[self.beta.into(), self.threshold.into()])
    }
}

impl Tensor {
    /// The gated linear unit: the first half of dimension `dim`, times the sigmoid of the second.
    #[track_caller]
    pub fn glu(&self, dim: i64) -> Result<Tensor> {
        composite("glu", |op| {
            let sizes = self.sizes();
            let size = sizes[op.axis(dim, self.rank())?];
            ensure!(op, size % 2 == 0, Shape, "cannot halve dimension {dim} of sizes {sizes:?}");
            let halves = self.split_with_sizes([size / 2; 2], dim)?;
            GATE.of([&halves[0], &halves[1]])
        })
    }
}

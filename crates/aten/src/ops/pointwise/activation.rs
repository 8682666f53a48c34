//! Activation functions.

use std::f64::consts::FRAC_1_SQRT_2;

use super::map::write_to;
use super::methods::methods;
use super::slopes::{
    GELU_BACKWARD, GELU_TANH_BACKWARD, RELU_BACKWARD, SIGMOID_BACKWARD, SILU_BACKWARD,
    SQRT_2_OVER_PI, softplus_backward,
};
use crate::base::op::Op;
use crate::cpu::math::{erf, exp, log1p, tanh};
use crate::iter::{Function, Signature, floats, integers};
use crate::tensor::Keep::In;
use crate::tensor::RESULT;
use crate::tensor::{Elementwise, Input};
use crate::{Result, Tensor};

static RELU: Elementwise = Function::new("relu", Signature::Arithmetic)
    .on_cpu(integers!(|x: T| x.clamp(0, T::MAX)))
    .on_cpu(floats!(|x: T| if x < 0.0 { 0.0 } else { x }))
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
            softplus_backward([grad, x, beta, threshold])
        })
    })
    .in_float32();

static GELU: Elementwise = Function::new("gelu", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| 0.5 * x * (1.0 + erf(x * FRAC_1_SQRT_2 as T))))
    .on_gpu("(M x) { return M(0.5) * x * (1 + ::erf(x * M(M_SQRT1_2))); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| GELU_BACKWARD.of([grad, x])));

static GELU_TANH: Elementwise = Function::new("gelu_tanh", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| 0.5 * x * (1.0 + tanh(SQRT_2_OVER_PI as T * (x + 0.044715 * x * x * x)))))
    .on_gpu(
        "(M x) {
            return M(0.5) * x * (1 + ::tanh(M(M_2_SQRTPI * M_SQRT1_2) * (x + M(0.044715) * x * x * x)));
        }",
    )
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| GELU_TANH_BACKWARD.of([grad, x])));

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] =
    &[&RELU, &SIGMOID, &SILU, &SOFTPLUS, &GELU, &GELU_TANH];

methods! {
    /// Each element, or zero if it is negative. NaN stays.
    relu() [relu_] [relu_out] => RELU.call;
    /// `1 / (1 + exp(-self))`. Integers and bools give the default dtype.
    #[doc(alias = "expit")]
    sigmoid() [sigmoid_] [sigmoid_out] => SIGMOID.call;
    /// `self * sigmoid(self)`, for a floating-point tensor.
    #[doc(alias = "swish")]
    silu() [silu_] [silu_out] => SILU.call;
    /// `log(1 + exp(self))`, for a floating-point tensor.
    softplus() [softplus_] [softplus_out] => softplus;
    /// The Gaussian error linear unit, x Φ(x), for a floating-point tensor.
    gelu() [gelu_] [gelu_out] => GELU.call;
}

fn softplus(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 1]) -> Result<Tensor> {
    SoftplusOptions::new().apply(op, out, inputs)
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

    fn function(self) -> &'static Elementwise {
        match self.approximate {
            GeluApproximation::None => &GELU,
            GeluApproximation::Tanh => &GELU_TANH,
        }
    }
}

impl From<GeluApproximation> for GeluOptions {
    fn from(approximate: GeluApproximation) -> Self {
        Self::new().with_approximate(approximate)
    }
}

/// The optional arguments of [`Tensor::softplus_with`].
#[derive(Clone, Copy, Debug)]
pub struct SoftplusOptions {
    beta: f64,
    threshold: f64,
}

impl SoftplusOptions {
    /// A `beta` of 1 and a threshold of 20.
    pub fn new() -> Self {
        Self { beta: 1.0, threshold: 20.0 }
    }

    /// Sets how sharp the bend is.
    #[must_use]
    pub fn with_beta(mut self, beta: f64) -> Self {
        self.beta = beta;
        self
    }

    /// Sets the value of `beta * x` above which the result is just `x`.
    #[must_use]
    pub fn with_threshold(mut self, threshold: f64) -> Self {
        self.threshold = threshold;
        self
    }

    fn apply(self, op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 1]) -> Result<Tensor> {
        SOFTPLUS.call_with(op, out, inputs, &[self.beta.into(), self.threshold.into()])
    }
}

impl Default for SoftplusOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl Tensor {
    /// [`gelu`](Self::gelu) with optional arguments.
    ///
    /// ```
    /// let y = aten::ones([], aten::ScalarType::Float)?.gelu_with(aten::GeluApproximation::Tanh)?;
    /// assert!((y.item::<f32>()? - 0.841_192).abs() < 1e-6);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn gelu_with(&self, options: impl Into<GeluOptions>) -> Result<Tensor> {
        let options = options.into();
        options.function().call(Op::new("gelu"), None, [self.input()])
    }

    /// [`gelu_with`](Self::gelu_with) in place.
    #[track_caller]
    pub fn gelu_with_(&self, options: impl Into<GeluOptions>) -> Result<&Self> {
        let options = options.into();
        options.function().call(Op::new("gelu_"), Some(self), [self.input()]).and(Ok(self))
    }

    /// [`gelu_with`](Self::gelu_with) into `out`.
    #[track_caller]
    pub fn gelu_with_out<'o>(
        &self,
        options: impl Into<GeluOptions>,
        out: &'o Self,
    ) -> Result<&'o Self> {
        write_to(Op::new("gelu_out"), out, [self.input()], |op, out, inputs| {
            options.into().function().call(op, out, inputs)
        })
    }

    /// `log(1 + exp(beta * self)) / beta`.
    #[track_caller]
    pub fn softplus_with(&self, options: impl Into<SoftplusOptions>) -> Result<Tensor> {
        let options = options.into();
        options.apply(Op::new("softplus"), None, [self.input()])
    }

    /// [`softplus_with`](Self::softplus_with) in place.
    #[track_caller]
    pub fn softplus_with_(&self, options: impl Into<SoftplusOptions>) -> Result<&Self> {
        let options = options.into();
        options.apply(Op::new("softplus_"), Some(self), [self.input()]).and(Ok(self))
    }

    /// [`softplus_with`](Self::softplus_with) into `out`.
    #[track_caller]
    pub fn softplus_with_out<'o>(
        &self,
        options: impl Into<SoftplusOptions>,
        out: &'o Self,
    ) -> Result<&'o Self> {
        write_to(Op::new("softplus_out"), out, [self.input()], |op, out, inputs| {
            options.into().apply(op, out, inputs)
        })
    }
}

//! Activation functions.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::methods::methods;
use crate::cpu::math::{erf, exp, log1p, tanh};
use crate::iter::{Arg, Pointwise, pointwise};
use crate::op::Op;
use crate::{Result, Tensor};

pointwise! {
    RELU: Arithmetic = relu(x) { int => x.clamp(0, T::MAX), float => if x < 0.0 { 0.0 } else { x } }
    SIGMOID: Floating = sigmoid(x) { float => 1.0 / (1.0 + exp(-x)) }
    SILU: Arithmetic = silu(x) { float => x / (1.0 + exp(-x)) }
    SOFTPLUS: Arithmetic = softplus(x; beta, threshold) {
        float => if x * beta > threshold { x } else { log1p(exp(x * beta)) / beta }
    }
    GELU: Arithmetic = gelu(x) { float => 0.5 * x * (1.0 + erf(x * FRAC_1_SQRT_2 as T)) }
    GELU_TANH: Arithmetic = gelu_tanh(x) {
        float => 0.5 * x * (1.0 + tanh(SQRT_2_OVER_PI as T * (x + 0.044715 * x * x * x)))
    }
}

const SQRT_2_OVER_PI: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

methods! {
    /// Each element, or zero if it is negative. NaN stays.
    relu relu_ () => RELU.call;
    /// `1 / (1 + exp(-self))`. Integers and bools give the default dtype.
    #[doc(alias = "expit")]
    sigmoid sigmoid_ () => SIGMOID.call;
    /// `self * sigmoid(self)`, for a floating-point tensor.
    #[doc(alias = "swish")]
    silu silu_ () => SILU.call;
    /// `log(1 + exp(self))`, for a floating-point tensor.
    softplus softplus_ () => softplus;
    /// The Gaussian error linear unit, x Φ(x), for a floating-point tensor.
    gelu gelu_ () => GELU.call;
}

fn softplus(op: Op, out: Option<&Tensor>, inputs: [Arg<'_>; 1]) -> Result<Tensor> {
    SoftplusOptions::new().apply(op, out, inputs)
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

    fn definition(self) -> &'static Pointwise {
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

    fn apply(self, op: Op, out: Option<&Tensor>, inputs: [Arg<'_>; 1]) -> Result<Tensor> {
        SOFTPLUS.apply_with(op, out, &inputs, &[self.beta.into(), self.threshold.into()])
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
        options.definition().apply(Op::new("gelu"), &[self.arg()])
    }

    /// [`gelu_with`](Self::gelu_with) in place.
    #[track_caller]
    pub fn gelu_with_(&self, options: impl Into<GeluOptions>) -> Result<&Self> {
        let options = options.into();
        options.definition().apply_into(Op::new("gelu_"), self, &[self.arg()]).and(Ok(self))
    }

    /// `log(1 + exp(beta * self)) / beta`.
    #[track_caller]
    pub fn softplus_with(&self, options: impl Into<SoftplusOptions>) -> Result<Tensor> {
        let options = options.into();
        options.apply(Op::new("softplus"), None, [self.arg()])
    }

    /// [`softplus_with`](Self::softplus_with) in place.
    #[track_caller]
    pub fn softplus_with_(&self, options: impl Into<SoftplusOptions>) -> Result<&Self> {
        let options = options.into();
        options.apply(Op::new("softplus_"), Some(self), [self.arg()]).and(Ok(self))
    }
}

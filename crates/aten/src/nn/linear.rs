//! linear, with the steps that usually follow it.

use super::check_floating;
use super::matmul::Epilogue;
use crate::iter::Pointwise;
use crate::op::{Op, ensure};
use crate::ops::activation::{GELU, GELU_TANH, RELU, SILU};
use crate::{Result, Tensor};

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
    pub(super) fn definition(self) -> &'static Pointwise {
        match self {
            Self::Relu => &RELU,
            Self::Gelu => &GELU,
            Self::GeluTanh => &GELU_TANH,
            Self::Silu => &SILU,
        }
    }
}

/// The optional arguments of [`Tensor::linear_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct LinearOptions<'a> {
    bias: Option<&'a Tensor>,
    activation: Option<Activation>,
    residual: Option<&'a Tensor>,
}

impl<'a> LinearOptions<'a> {
    /// The product alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `bias`, which is broadcast, before the product is rounded.
    #[must_use]
    pub fn with_bias(mut self, bias: impl Into<Option<&'a Tensor>>) -> Self {
        self.bias = bias.into();
        self
    }

    /// Applies `activation` after the bias. The tensors must be floating-point.
    #[must_use]
    pub fn with_activation(mut self, activation: impl Into<Option<Activation>>) -> Self {
        self.activation = activation.into();
        self
    }

    /// Adds `residual`, which is broadcast, after the activation.
    #[must_use]
    pub fn with_residual(mut self, residual: impl Into<Option<&'a Tensor>>) -> Self {
        self.residual = residual.into();
        self
    }
}

impl Tensor {
    /// `self @ weight.t()`, for a weight of sizes `[outputs, inputs]` or `[inputs]`.
    #[track_caller]
    pub fn linear(&self, weight: &Tensor) -> Result<Tensor> {
        self.linear_with(weight, LinearOptions::new())
    }

    /// `activation(self @ weight.t() + bias) + residual`, rounded as the separate ops would round
    /// it. With one row of input, as in decoding, a GPU does all of it in one launch.
    ///
    /// ```
    /// use aten::{Activation, LinearOptions, ScalarType, Tensor};
    ///
    /// let x = aten::ones([1, 2], ScalarType::Float)?;
    /// let weight = aten::ones([2, 2], ScalarType::Float)?;
    /// let bias = Tensor::from_slice(&[-5.0_f32, 5.0], [2])?;
    /// let options = LinearOptions::new().with_bias(&bias).with_activation(Activation::Relu);
    /// assert_eq!(x.linear_with(&weight, options.with_residual(&x))?.to_vec::<f32>()?, [1.0, 8.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn linear_with<'a>(
        &self,
        weight: &Tensor,
        options: impl Into<LinearOptions<'a>>,
    ) -> Result<Tensor> {
        let (op, input, sizes) = (Op::new("linear"), self.sizes(), weight.sizes());
        ensure!(
            op,
            matches!(sizes.len(), 1 | 2) && input.last() == sizes.last(),
            Shape,
            "an input of sizes {input:?} does not fit a weight of sizes {sizes:?}"
        );
        let LinearOptions { bias, activation, residual } = options.into();
        if activation.is_some() {
            check_floating(op, self)?;
        }
        let epilogue = Epilogue { addend: bias, activation, residual, ..Epilogue::NONE };
        op.product(self, &weight.swap_with_last(0), epilogue)
    }
}

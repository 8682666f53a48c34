//! Linear layers, embeddings and dropout.

use aten::{DropoutOptions, EmbeddingOptions, LinearOptions, Result, Tensor};

use super::Input;
use crate::base::{call, config, ensure};
use crate::init::{self, Fan, Nonlinearity};
use crate::{Mode, Module};

config! {
    /// The optional arguments of [`Linear::new_with`].
    LinearConfig {
        /// With `false`, the layer has no bias.
        with_bias => bias: bool = true,
    }
}

/// `x @ weight.t() + bias`.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
pub struct Linear {
    /// Of sizes `[outputs, inputs]`.
    pub weight: Tensor,
    /// Of sizes `[outputs]`.
    pub bias: Option<Tensor>,
}

impl Linear {
    /// A layer with PyTorch's initial values.
    #[track_caller]
    pub fn new(inputs: i64, outputs: i64) -> Result<Self> {
        Self::new_with(inputs, outputs, LinearConfig::new())
    }

    /// [`new`](Self::new) with no bias.
    #[track_caller]
    pub fn without_bias(inputs: i64, outputs: i64) -> Result<Self> {
        Self::new_with(inputs, outputs, LinearConfig::new().with_bias(false))
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(inputs: i64, outputs: i64, config: LinearConfig) -> Result<Self> {
        call("Linear::new", || {
            let weight = init::parameter([outputs, inputs])?;
            init::kaiming_uniform_(&weight, Fan::In, Nonlinearity::LeakyRelu(5.0_f64.sqrt()))?;
            let bias = config.bias.then(|| init::parameter([outputs])).transpose()?;
            let bound = if inputs > 0 { 1.0 / (inputs as f64).sqrt() } else { 0.0 };
            bias.iter().try_for_each(|bias| init::uniform_(bias, -bound, bound))?;
            Ok(Self { weight, bias })
        })
    }

    /// A layer with these very tensors.
    pub fn from_parts(weight: Tensor, bias: impl Into<Option<Tensor>>) -> Self {
        Self { weight, bias: bias.into() }
    }

    /// Maps the last dimension of `x`.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()?.linear_with(&self.weight, LinearOptions::new().with_bias(&self.bias))
    }
}

config! {
    /// The optional arguments of [`Embedding::new_with`].
    EmbeddingConfig {
        /// Names a row that starts as zeros and is not trained.
        with_padding_idx => padding_idx: Option<i64> = None,
        /// Shrinks each row that is looked up to this norm, in place.
        with_max_norm => max_norm: Option<f64> = None,
        /// Sets the order of that norm, in place of 2.
        with_norm_type => norm_type: f64 = 2.0,
        /// Divides each row's gradient by the number of ids that name it.
        with_scale_grad_by_freq => scale_grad_by_freq: bool = false,
    }
}

/// A table with a vector for each id.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
pub struct Embedding {
    /// Of sizes `[ids, width]`.
    pub weight: Tensor,
    #[module(skip)]
    options: EmbeddingOptions,
}

impl Embedding {
    /// A table of standard normal numbers.
    #[track_caller]
    pub fn new(ids: i64, width: i64) -> Result<Self> {
        Self::new_with(ids, width, EmbeddingConfig::new())
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(ids: i64, width: i64, config: EmbeddingConfig) -> Result<Self> {
        call("Embedding::new", || {
            let (weight, padding_idx) = (init::parameter([ids, width])?, config.padding_idx);
            let padding = padding_idx.map(|row| weight.select(0, row)).transpose()?;
            init::normal_(&weight, 0.0, 1.0)?;
            padding.iter().try_for_each(init::zeros_)?;
            let options = EmbeddingOptions::new()
                .with_padding_idx(padding_idx)
                .with_max_norm(config.max_norm)
                .with_norm_type(config.norm_type)
                .with_scale_grad_by_freq(config.scale_grad_by_freq);
            Ok(Self { weight, options })
        })
    }

    /// A table with this very tensor.
    #[doc(alias = "from_pretrained")]
    pub fn from_parts(weight: Tensor) -> Self {
        Self { weight, options: EmbeddingOptions::new() }
    }

    /// The vector of each id, as one more dimension.
    #[track_caller]
    pub fn forward(&self, ids: impl Input) -> Result<Tensor> {
        aten::embedding_with(&self.weight, &ids.into_tensor()?, self.options)
    }
}

/// [`Tensor::dropout`] while the module is training.
#[derive(Clone, Debug, Module)]
pub struct Dropout {
    p: f64,
    mode: Mode,
}

impl Dropout {
    /// Zeroes each element with the chance `p`.
    #[track_caller]
    pub fn new(p: f64) -> Result<Self> {
        ensure!(
            (0.0..=1.0).contains(&p),
            InvalidArgument,
            "a dropout must be from 0 to 1, not {p:?}"
        );
        Ok(Self { p, mode: Mode::new() })
    }

    /// The chance that applies now, which is zero unless the module is training.
    pub fn chance(&self) -> f64 {
        if self.mode.is_training() { self.p } else { 0.0 }
    }

    /// Drops elements of `x`, and scales up the others.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()?
            .dropout_with(self.p, DropoutOptions::new().with_train(self.mode.is_training()))
    }
}

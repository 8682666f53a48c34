//! The normalisations.

use aten::{GroupNormOptions, LayerNormOptions, Result, RmsNormOptions, Tensor};

use super::Input;
use crate::base::{call, config, ensure};
use crate::{Module, init};

config! {
    /// The optional arguments of [`LayerNorm`], [`RmsNorm`] and [`GroupNorm`].
    NormConfig {
        /// Sets what is added to the variance. It is 1e-5, or for [`RmsNorm`] the machine epsilon.
        with_eps => eps: Option<f64> = None,
        /// With `false`, the layer has no weight and no bias.
        #[doc(alias = "elementwise_affine")]
        with_affine => affine: bool = true,
        /// With `false`, the layer has no bias. [`RmsNorm`] never has one.
        with_bias => bias: bool = true,
    }
}

impl NormConfig {
    /// A weight of ones and a bias of zeros, where they are wanted.
    fn parameters(self, sizes: &[i64]) -> Result<[Option<Tensor>; 2]> {
        let filled = |value| aten::full(sizes, value, init::options().with_requires_grad(true));
        let weight = self.affine.then(|| filled(1.0)).transpose()?;
        Ok([weight, (self.affine && self.bias).then(|| filled(0.0)).transpose()?])
    }
}

/// [`Tensor::layer_norm`] with a weight and a bias.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
pub struct LayerNorm {
    /// Of the normalized shape.
    pub weight: Option<Tensor>,
    /// Of the normalized shape.
    pub bias: Option<Tensor>,
    shape: Vec<i64>,
    eps: f64,
}

impl LayerNorm {
    /// Normalizes over the last dimensions, which have these sizes.
    #[track_caller]
    pub fn new(shape: impl AsRef<[i64]>) -> Result<Self> {
        Self::new_with(shape, NormConfig::new())
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(shape: impl AsRef<[i64]>, config: NormConfig) -> Result<Self> {
        let [weight, bias] = call("LayerNorm::new", || config.parameters(shape.as_ref()))?;
        Ok(Self { weight, bias, shape: shape.as_ref().to_vec(), eps: config.eps.unwrap_or(1e-5) })
    }

    /// Normalizes `x`.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        let options = LayerNormOptions::new().with_weight(&self.weight).with_bias(&self.bias);
        x.into_tensor()?.layer_norm_with(&self.shape, options.with_eps(self.eps))
    }
}

/// [`Tensor::rms_norm`] with a weight.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
#[doc(alias = "RMSNorm")]
pub struct RmsNorm {
    /// Of the normalized shape.
    pub weight: Option<Tensor>,
    shape: Vec<i64>,
    eps: Option<f64>,
}

impl RmsNorm {
    /// Normalizes over the last dimensions, which have these sizes.
    #[track_caller]
    pub fn new(shape: impl AsRef<[i64]>) -> Result<Self> {
        Self::new_with(shape, NormConfig::new())
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(shape: impl AsRef<[i64]>, config: NormConfig) -> Result<Self> {
        let [weight, _] =
            call("RmsNorm::new", || config.with_bias(false).parameters(shape.as_ref()))?;
        Ok(Self { weight, shape: shape.as_ref().to_vec(), eps: config.eps })
    }

    /// Normalizes `x`.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        let options = RmsNormOptions::new().with_weight(&self.weight);
        x.into_tensor()?
            .rms_norm_with(&self.shape, self.eps.map_or(options, |eps| options.with_eps(eps)))
    }
}

/// [`Tensor::group_norm`] with a weight and a bias.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
pub struct GroupNorm {
    /// Of sizes `[channels]`.
    pub weight: Option<Tensor>,
    /// Of sizes `[channels]`.
    pub bias: Option<Tensor>,
    groups: i64,
    eps: f64,
}

impl GroupNorm {
    /// Normalizes over each of `groups` equal runs of the channels.
    #[track_caller]
    pub fn new(groups: i64, channels: i64) -> Result<Self> {
        Self::new_with(groups, channels, NormConfig::new())
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(groups: i64, channels: i64, config: NormConfig) -> Result<Self> {
        call("GroupNorm::new", || {
            let even = groups > 0 && channels % groups == 0;
            ensure!(even, Shape, "{channels} channels cannot form {groups} equal groups");
            let [weight, bias] = config.parameters(&[channels])?;
            Ok(Self { weight, bias, groups, eps: config.eps.unwrap_or(1e-5) })
        })
    }

    /// Normalizes `x`, which has sizes `[samples, channels, ..]`.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        let options = GroupNormOptions::new().with_weight(&self.weight).with_bias(&self.bias);
        x.into_tensor()?.group_norm_with(self.groups, options.with_eps(self.eps))
    }
}

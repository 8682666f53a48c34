//! The normalisations within or among channels.

use aten::{BatchNormOptions, LocalResponseNormOptions, Result, ScalarType, Tensor};

use super::Input;
use crate::base::{call, config, ensure};
use crate::{Mode, Module, init};

config! {
    /// The optional arguments of [`BatchNorm2d`], [`InstanceNorm2d`] and their other ranks.
    BatchNormConfig {
        /// Sets what is added to the variance, in place of 1e-5.
        with_eps => eps: f64 = 1e-5,
        /// Sets the share that a batch gets in the running statistics, in place of 0.1. With `None`, those
        /// of a batch norm are the plain mean of all batches, and those of an instance norm stay as they are.
        with_momentum => momentum: Option<f64> = Some(0.1),
        /// Whether the layer has a weight and a bias. Unless this is set, only a batch norm has.
        with_affine => affine: Option<bool> = None,
        /// Whether the layer has running statistics to evaluate with. Unless this is set, only a batch norm has.
        with_track_running_stats => track_running_stats: Option<bool> = None,
    }
}

/// A layer that has `$everything` unless its config says otherwise.
macro_rules! layer {
    ($(#[$doc:meta])+ $name:ident, $everything:literal) => {
        $(#[$doc])+
        #[derive(Clone, Debug, Module)]
        #[non_exhaustive]
        pub struct $name {
            /// Of sizes `[channels]`.
            pub weight: Option<Tensor>,
            /// Of sizes `[channels]`.
            pub bias: Option<Tensor>,
            /// Of sizes `[channels]`.
            #[module(buffer)]
            pub running_mean: Option<Tensor>,
            /// Of sizes `[channels]`.
            #[module(buffer)]
            pub running_var: Option<Tensor>,
            /// One int64, which only a batch norm counts in.
            #[module(buffer)]
            pub num_batches_tracked: Option<Tensor>,
            eps: f64,
            momentum: Option<f64>,
            mode: Mode,
        }

        impl $name {
            /// A layer with PyTorch's initial values.
            #[track_caller]
            pub fn new(channels: i64) -> Result<Self> {
                Self::new_with(channels, BatchNormConfig::new())
            }

            /// [`new`](Self::new) with optional arguments.
            #[track_caller]
            pub fn new_with(channels: i64, config: BatchNormConfig) -> Result<Self> {
                let affine = config.affine.unwrap_or($everything);
                let tracks = config.track_running_stats.unwrap_or($everything);
                let (plain, trained) = (init::options(), init::options().with_requires_grad(true));
                let filled = |is_wanted: bool, value: f64, options| {
                    is_wanted.then(|| aten::full([channels], value, options)).transpose()
                };
                call(concat!(stringify!($name), "::new"), || {
                    let count = || aten::zeros([], plain.with_dtype(ScalarType::Long));
                    Ok(Self {
                        weight: filled(affine, 1.0, trained)?,
                        bias: filled(affine, 0.0, trained)?,
                        running_mean: filled(tracks, 0.0, plain)?,
                        running_var: filled(tracks, 1.0, plain)?,
                        num_batches_tracked: tracks.then(count).transpose()?,
                        eps: config.eps,
                        momentum: config.momentum,
                        mode: Mode::new(),
                    })
                })
            }

            /// Forgets the batches so far.
            #[track_caller]
            pub fn reset_running_stats(&self) -> Result<()> {
                self.running_var.iter().try_for_each(init::ones_)?;
                self.running_mean.iter().chain(&self.num_batches_tracked).try_for_each(init::zeros_)
            }

            fn options(&self) -> BatchNormOptions<'_> {
                BatchNormOptions::new()
                    .with_weight(&self.weight)
                    .with_bias(&self.bias)
                    .with_running_stats(&self.running_mean, &self.running_var)
                    .with_training(self.mode.is_training() || self.running_mean.is_none())
                    .with_momentum(self.momentum.unwrap_or(0.0))
                    .with_eps(self.eps)
            }
        }

        forward!($name);
    };
}

macro_rules! batch_norms {
    ($($name:ident: $ranks:pat, $sizes:literal;)+) => {$(
        layer! {
            #[doc = concat!("[`Tensor::batch_norm`] of ", $sizes, ", with a weight, a bias and running statistics.")]
            $name, true
        }

        impl $name {
            /// Normalizes `x`. While the module is training, that also updates the running statistics.
            #[track_caller]
            pub fn forward(&self, x: impl Input) -> Result<Tensor> {
                let x = x.into_tensor()?;
                ensure!(matches!(x.dim(), $ranks), Shape, "expected sizes {}, got {:?}", $sizes, x.sizes());
                let Some(count) = self.num_batches_tracked.as_ref().filter(|_| self.mode.is_training()) else {
                    return x.batch_norm_with(self.options());
                };
                let y = match (self.momentum, &self.running_mean, &self.running_var) {
                    (None, Some(mean), Some(variance)) => averaging(&x, self.options(), [mean, variance], count),
                    _ => x.batch_norm_with(self.options()),
                }?;
                count.add_(1).and(Ok(y))
            }
        }
    )+};
}

batch_norms! {
    BatchNorm1d: 2 | 3, "`[samples, channels]` or `[samples, channels, length]`";
    BatchNorm2d: 4, "`[samples, channels, height, width]`";
    BatchNorm3d: 5, "`[samples, channels, depth, height, width]`";
}

/// Trains on `x`, which gets the same share in the running statistics as each of the `count` batches
/// before it. That share stays on the device, so that a graph can capture it.
#[track_caller]
fn averaging(
    x: &Tensor,
    options: BatchNormOptions<'_>,
    running: [&Tensor; 2],
    count: &Tensor,
) -> Result<Tensor> {
    let latest = [running[0].deep_clone()?, running[1].deep_clone()?];
    let y =
        x.batch_norm_with(options.with_running_stats(&latest[0], &latest[1]).with_momentum(1.0))?;
    for (running, latest) in running.into_iter().zip(latest) {
        let wide = running.dtype().op_math();
        running.add_((latest.to(wide)? - running)? / (count + 1)?)?;
    }
    Ok(y)
}

macro_rules! instance_norms {
    ($($name:ident: $rank:literal, $sizes:literal;)+) => {$(
        layer! {
            #[doc = concat!("[`Tensor::instance_norm`] of ", $sizes, ", or of one sample.")]
            $name, false
        }

        impl $name {
            /// Normalizes `x`. While the module is training, that also updates any running statistics.
            #[track_caller]
            pub fn forward(&self, x: impl Input) -> Result<Tensor> {
                let x = x.into_tensor()?;
                if x.dim() == $rank - 1 {
                    return x.unsqueeze(0)?.instance_norm_with(self.options())?.squeeze(0);
                }
                ensure!(x.dim() == $rank, Shape, "expected sizes {} or one sample, got {:?}", $sizes, x.sizes());
                x.instance_norm_with(self.options())
            }
        }
    )+};
}

instance_norms! {
    InstanceNorm1d: 3, "`[samples, channels, length]`";
    InstanceNorm2d: 4, "`[samples, channels, height, width]`";
    InstanceNorm3d: 5, "`[samples, channels, depth, height, width]`";
}

/// [`Tensor::local_response_norm`] as a layer.
#[derive(Clone, Debug, Module)]
pub struct LocalResponseNorm {
    size: i64,
    #[module(skip)]
    options: LocalResponseNormOptions,
}

impl LocalResponseNorm {
    /// Normalizes each channel by the `size` channels around it.
    pub fn new(size: i64) -> Self {
        Self::new_with(size, LocalResponseNormOptions::new())
    }

    /// [`new`](Self::new) with optional arguments.
    pub fn new_with(size: i64, options: LocalResponseNormOptions) -> Self {
        Self { size, options }
    }

    /// Normalizes `x`, which has sizes `[samples, channels, length, ..]`.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()?.local_response_norm_with(self.size, self.options)
    }
}

forward!(LocalResponseNorm);

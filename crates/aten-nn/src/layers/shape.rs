//! Layers that have no weights, and only move elements or regroup them.

use aten::{Result, Tensor};

use super::Input;
use crate::Module;

/// Gives its input back. It holds the place of a layer that a model leaves out.
#[derive(Clone, Debug, Default, Module)]
#[non_exhaustive]
pub struct Identity;

impl Identity {
    /// The layer.
    pub fn new() -> Self {
        Self
    }

    /// `x` itself.
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()
    }
}

/// [`Tensor::flatten`] as a layer. The default merges all dimensions but the first.
#[derive(Clone, Debug, Module)]
pub struct Flatten {
    start_dim: i64,
    end_dim: i64,
}

impl Flatten {
    /// Merges the dimensions from `start_dim` to `end_dim`, both included.
    pub fn new(start_dim: i64, end_dim: i64) -> Self {
        Self { start_dim, end_dim }
    }

    /// `x` with those dimensions merged.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()?.flatten(self.start_dim, self.end_dim)
    }
}

impl Default for Flatten {
    fn default() -> Self {
        Self::new(1, -1)
    }
}

/// [`Tensor::unflatten`] as a layer.
#[derive(Clone, Debug, Module)]
pub struct Unflatten {
    dim: i64,
    unflattened_size: Vec<i64>,
}

impl Unflatten {
    /// Splits dimension `dim` into several of `sizes`, one of which may be -1.
    pub fn new(dim: i64, sizes: impl AsRef<[i64]>) -> Self {
        Self { dim, unflattened_size: sizes.as_ref().to_vec() }
    }

    /// A view of `x` with that dimension split.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()?.unflatten(self.dim, &self.unflattened_size)
    }
}

/// [`Tensor::pixel_shuffle`] as a layer.
#[derive(Clone, Debug, Module)]
pub struct PixelShuffle {
    upscale_factor: i64,
}

impl PixelShuffle {
    /// Makes images `upscale_factor` times as high and as wide, out of their channels.
    pub fn new(upscale_factor: i64) -> Self {
        Self { upscale_factor }
    }

    /// The larger images, which have fewer channels.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()?.pixel_shuffle(self.upscale_factor)
    }
}

/// [`Tensor::pixel_unshuffle`] as a layer.
#[derive(Clone, Debug, Module)]
pub struct PixelUnshuffle {
    downscale_factor: i64,
}

impl PixelUnshuffle {
    /// Divides the height and the width of images by `downscale_factor`, into more channels.
    pub fn new(downscale_factor: i64) -> Self {
        Self { downscale_factor }
    }

    /// The smaller images, which have more channels.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()?.pixel_unshuffle(self.downscale_factor)
    }
}

/// [`Tensor::channel_shuffle`] as a layer.
#[derive(Clone, Debug, Module)]
pub struct ChannelShuffle {
    groups: i64,
}

impl ChannelShuffle {
    /// Interleaves `groups` runs of channels.
    pub fn new(groups: i64) -> Self {
        Self { groups }
    }

    /// A copy of `x` with the channels in their new order.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()?.channel_shuffle(self.groups)
    }
}

forward!(Identity, Flatten, Unflatten, PixelShuffle, PixelUnshuffle, ChannelShuffle);

//! The layers that pad, resize and rearrange images.

use aten::{InterpolateOptions, PadOptions, PatchOptions, Resize, Result, Tensor};

use super::Input;
use crate::Module;

/// Pads the last dimensions of its input, in any mode. See [`Tensor::pad_with`].
#[derive(Clone, Debug, Module)]
#[doc(alias = "ZeroPad2d", alias = "ConstantPad2d", alias = "ReflectionPad2d")]
#[doc(alias = "ReplicationPad2d", alias = "CircularPad2d")]
pub struct Pad {
    padding: Vec<i64>,
    #[module(skip)]
    options: PadOptions,
}

impl Pad {
    /// Pads with zeros. `padding` has the widths before and after the last dimension, then those of the one
    /// before it, and so on.
    pub fn new(padding: impl AsRef<[i64]>) -> Self {
        Self::new_with(padding, PadOptions::new())
    }

    /// [`new`](Self::new) with another mode or value.
    pub fn new_with(padding: impl AsRef<[i64]>, options: impl Into<PadOptions>) -> Self {
        Self { padding: padding.as_ref().into(), options: options.into() }
    }

    /// Pads `x`.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()?.pad_with(&self.padding, self.options)
    }
}

/// Resizes the dimensions after the batch and the channels. See [`Tensor::interpolate_with`].
#[derive(Clone, Debug, Module)]
#[doc(alias = "UpsamplingNearest2d", alias = "UpsamplingBilinear2d")]
pub struct Upsample {
    #[module(skip)]
    to: Resize,
    #[module(skip)]
    options: InterpolateOptions,
}

impl Upsample {
    /// Repeats or leaves out elements, to these sizes or by these factors.
    pub fn new(to: impl Into<Resize>) -> Self {
        Self::new_with(to, InterpolateOptions::new())
    }

    /// [`new`](Self::new) with optional arguments.
    pub fn new_with(to: impl Into<Resize>, options: impl Into<InterpolateOptions>) -> Self {
        Self { to: to.into(), options: options.into() }
    }

    /// Resizes `x`.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()?.interpolate_with(self.to.clone(), self.options.clone())
    }
}

/// Turns the patches of an image into columns. See [`Tensor::im2col`].
#[derive(Clone, Debug, Module)]
pub struct Unfold {
    kernel_size: Vec<i64>,
    #[module(skip)]
    options: PatchOptions,
}

impl Unfold {
    /// A patch at every position. The kernel size has the height and the width, or one value for both.
    pub fn new(kernel_size: impl AsRef<[i64]>) -> Self {
        Self::new_with(kernel_size, PatchOptions::new())
    }

    /// [`new`](Self::new) with optional arguments.
    pub fn new_with(kernel_size: impl AsRef<[i64]>, options: PatchOptions) -> Self {
        Self { kernel_size: kernel_size.as_ref().into(), options }
    }

    /// The patches of `x`.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()?.im2col_with(&self.kernel_size, self.options.clone())
    }
}

/// Adds up columns of patches in an image. See [`Tensor::col2im`].
#[derive(Clone, Debug, Module)]
pub struct Fold {
    output_size: Vec<i64>,
    kernel_size: Vec<i64>,
    #[module(skip)]
    options: PatchOptions,
}

impl Fold {
    /// A patch at every position. Each list has the height and the width, or one value for both.
    pub fn new(output_size: impl AsRef<[i64]>, kernel_size: impl AsRef<[i64]>) -> Self {
        Self::new_with(output_size, kernel_size, PatchOptions::new())
    }

    /// [`new`](Self::new) with optional arguments.
    pub fn new_with(
        output_size: impl AsRef<[i64]>,
        kernel_size: impl AsRef<[i64]>,
        options: PatchOptions,
    ) -> Self {
        Self {
            output_size: output_size.as_ref().into(),
            kernel_size: kernel_size.as_ref().into(),
            options,
        }
    }

    /// The image that the patches in `x` add up to.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()?.col2im_with(&self.output_size, &self.kernel_size, self.options.clone())
    }
}

forward!(Pad, Upsample, Unfold, Fold);

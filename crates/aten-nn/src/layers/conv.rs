//! Convolutions.

use aten::{ConvOptions, PadMode, Result, Tensor};

use super::Input;
use crate::Module;
use crate::base::{call, ensure};
use crate::init::{self, Fan, Nonlinearity};

/// The optional arguments of [`Conv2d::new_with`] and of the other convolutions.
///
/// A list has a number for each dimension of space, or one number for all of them.
#[derive(Clone, Debug)]
pub struct ConvConfig {
    stride: Vec<i64>,
    /// `None` keeps the input's size.
    padding: Option<Vec<i64>>,
    padding_mode: PadMode,
    output_padding: Vec<i64>,
    dilation: Vec<i64>,
    groups: i64,
    bias: bool,
}

impl ConvConfig {
    /// PyTorch's defaults.
    pub fn new() -> Self {
        Self {
            stride: vec![1],
            padding: Some(vec![0]),
            padding_mode: PadMode::Constant,
            output_padding: vec![0],
            dilation: vec![1],
            groups: 1,
            bias: true,
        }
    }

    /// See [`ConvOptions::with_stride`].
    #[must_use]
    pub fn with_stride(mut self, stride: impl AsRef<[i64]>) -> Self {
        self.stride = stride.as_ref().into();
        self
    }

    /// See [`ConvOptions::with_padding`].
    #[must_use]
    pub fn with_padding(mut self, padding: impl AsRef<[i64]>) -> Self {
        self.padding = Some(padding.as_ref().into());
        self
    }

    /// See [`ConvOptions::with_same_padding`].
    #[must_use]
    pub fn with_same_padding(mut self) -> Self {
        self.padding = None;
        self
    }

    /// Pads with something other than zeros, which a transposed convolution cannot.
    #[must_use]
    pub fn with_padding_mode(mut self, padding_mode: PadMode) -> Self {
        self.padding_mode = padding_mode;
        self
    }

    /// See [`ConvOptions::with_output_padding`].
    #[must_use]
    pub fn with_output_padding(mut self, output_padding: impl AsRef<[i64]>) -> Self {
        self.output_padding = output_padding.as_ref().into();
        self
    }

    /// See [`ConvOptions::with_dilation`].
    #[must_use]
    pub fn with_dilation(mut self, dilation: impl AsRef<[i64]>) -> Self {
        self.dilation = dilation.as_ref().into();
        self
    }

    /// See [`ConvOptions::with_groups`].
    #[must_use]
    pub fn with_groups(mut self, groups: i64) -> Self {
        self.groups = groups;
        self
    }

    /// With `false`, the layer has no bias.
    #[must_use]
    pub fn with_bias(mut self, bias: bool) -> Self {
        self.bias = bias;
        self
    }

    /// Checks the arguments of a layer with `rank` dimensions of space, and draws its weight and its bias.
    fn parameters(
        &self,
        [inputs, outputs]: [i64; 2],
        kernel: &[i64],
        rank: usize,
        transposed: bool,
    ) -> Result<(Tensor, Option<Tensor>)> {
        let lists = [kernel, &self.stride, &self.dilation, &self.output_padding];
        for list in lists.into_iter().chain(self.padding.as_deref()) {
            let fits = list.len() == 1 || list.len() == rank;
            ensure!(fits, InvalidArgument, "expected one number or {rank}, got {list:?}");
        }
        let groups = self.groups;
        ensure!(
            groups > 0 && inputs % groups == 0 && outputs % groups == 0,
            Shape,
            "{inputs} inputs and {outputs} outputs cannot form {groups} equal groups"
        );
        ensure!(
            self.padding.is_some() || (!transposed && self.stride.iter().all(|&step| step == 1)),
            InvalidArgument,
            "a strided or transposed convolution cannot pad to the same size"
        );
        let mode = self.padding_mode;
        let can_pad = !transposed || mode == PadMode::Constant;
        ensure!(
            can_pad,
            InvalidArgument,
            "a transposed convolution cannot pad in the mode {mode:?}"
        );

        let channels =
            if transposed { [inputs, outputs / groups] } else { [outputs, inputs / groups] };
        let kernel = kernel.iter().copied().cycle().take(rank);
        let weight = init::parameter(Vec::from_iter(channels.into_iter().chain(kernel)))?;
        init::kaiming_uniform_(&weight, Fan::In, Nonlinearity::LeakyRelu(5.0_f64.sqrt()))?;
        let bias = self.bias.then(|| init::parameter([outputs])).transpose()?;
        match (&bias, weight.sizes()[1..].iter().product::<i64>()) {
            (None, _) => {}
            (Some(bias), 0) => init::zeros_(bias)?,
            (Some(bias), fan) => {
                let bound = 1.0 / (fan as f64).sqrt();
                init::uniform_(bias, -bound, bound)?;
            }
        }
        Ok((weight, bias))
    }

    /// The input and the options for the op, one of which has the padding.
    #[track_caller]
    fn prepare(&self, x: Tensor, weight: &Tensor) -> Result<(Tensor, ConvOptions<'static>)> {
        let options = ConvOptions::new().with_stride(&self.stride).with_dilation(&self.dilation);
        let options = options.with_groups(self.groups).with_output_padding(&self.output_padding);
        let ends = |(dim, &size): (usize, &i64)| match &self.padding {
            Some(padding) => [padding[dim % padding.len()]; 2],
            None => {
                let reach = self.dilation[dim % self.dilation.len()].saturating_mul(size - 1);
                [reach / 2, reach - reach / 2]
            }
        };
        Ok(match (self.padding_mode, &self.padding) {
            (PadMode::Constant, Some(padding)) => (x, options.with_padding(padding)),
            (PadMode::Constant, None) => (x, options.with_same_padding()),
            (mode, _) => {
                let kernel = weight.sizes().iter().skip(2).enumerate();
                (x.pad_with(Vec::from_iter(kernel.rev().flat_map(ends)), mode)?, options)
            }
        })
    }
}

impl Default for ConvConfig {
    fn default() -> Self {
        Self::new()
    }
}

macro_rules! layers {
    ($($name:ident: $op:ident, $rank:literal, $transposed:literal, $sizes:literal;)+) => {$(
        #[doc = concat!("[`Tensor::", stringify!($op), "`], with a weight and a bias.")]
        #[derive(Clone, Debug, Module)]
        #[non_exhaustive]
        pub struct $name {
            #[doc = concat!("Of sizes `", $sizes, "`.")]
            pub weight: Tensor,
            /// Of sizes `[outputs]`.
            pub bias: Option<Tensor>,
            #[module(skip)]
            config: ConvConfig,
        }

        impl $name {
            /// A layer with PyTorch's initial values. The kernel has a size for each dimension, or one
            /// for all.
            #[track_caller]
            pub fn new(inputs: i64, outputs: i64, kernel_size: impl AsRef<[i64]>) -> Result<Self> {
                Self::new_with(inputs, outputs, kernel_size, ConvConfig::new())
            }

            /// [`new`](Self::new) with optional arguments.
            #[track_caller]
            pub fn new_with(
                inputs: i64,
                outputs: i64,
                kernel_size: impl AsRef<[i64]>,
                config: ConvConfig,
            ) -> Result<Self> {
                let (weight, bias) = call(concat!(stringify!($name), "::new"), || {
                    config.parameters([inputs, outputs], kernel_size.as_ref(), $rank, $transposed)
                })?;
                Ok(Self { weight, bias, config })
            }

            /// Convolves `x`, which has sizes `[samples, inputs, ..]` or is one sample.
            #[track_caller]
            pub fn forward(&self, x: impl Input) -> Result<Tensor> {
                let (x, options) = self.config.prepare(x.into_tensor()?, &self.weight)?;
                x.$op(&self.weight, options.with_bias(&self.bias))
            }
        }

        forward!($name);
    )+};
}

layers! {
    Conv1d: conv1d_with, 1, false, "[outputs, inputs / groups, length]";
    Conv2d: conv2d_with, 2, false, "[outputs, inputs / groups, height, width]";
    Conv3d: conv3d_with, 3, false, "[outputs, inputs / groups, depth, height, width]";
    ConvTranspose1d: conv_transpose1d_with, 1, true, "[inputs, outputs / groups, length]";
    ConvTranspose2d: conv_transpose2d_with, 2, true, "[inputs, outputs / groups, height, width]";
    ConvTranspose3d: conv_transpose3d_with, 3, true, "[inputs, outputs / groups, depth, height, width]";
}

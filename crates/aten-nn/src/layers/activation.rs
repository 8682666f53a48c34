//! The activations as layers. Only [`Prelu`] has a weight.

use aten::{
    CeluOptions, EluOptions, GeluOptions, HardtanhOptions, LeakyReluOptions, Result, RreluOptions,
    ShrinkOptions, SoftplusOptions, Tensor,
};

use super::Input;
use crate::base::{call, config, ensure};
use crate::{Mode, Module, init};

/// Defines layers that call a method of `Tensor`. In `Name = method(..)`, the parentheses hold
/// nothing, or `options: Type`, or the method's required arguments.
macro_rules! activations {
    ($($(#[$attribute:meta])* $name:ident = $method:ident $arguments:tt;)+) => {$(
        activations!(@layer $(#[$attribute])* $name $method $arguments);
        forward!($name);
    )+};
    (@layer $(#[$attribute:meta])* $name:ident $method:ident ()) => {
        activations!(@define $(#[$attribute])* #[derive(Default)] #[non_exhaustive] $name $method ());

        impl $name {
            /// The layer.
            pub fn new() -> Self {
                Self {}
            }
        }
    };
    (@layer $(#[$attribute:meta])* $name:ident $method:ident (options: $type:ty)) => {
        activations!(@define $(#[$attribute])* #[derive(Default)] $name $method (options: $type));

        impl $name {
            /// The layer with PyTorch's defaults.
            pub fn new() -> Self {
                Self::default()
            }

            /// [`new`](Self::new) with optional arguments.
            pub fn new_with(options: impl Into<$type>) -> Self {
                Self { options: options.into() }
            }
        }
    };
    (@layer $(#[$attribute:meta])* $name:ident $method:ident ($($field:ident: $type:ty),+)) => {
        activations!(@define $(#[$attribute])* $name $method ($($field: $type),+));

        impl $name {
            /// The layer that passes on these arguments.
            pub fn new($($field: $type),+) -> Self {
                Self { $($field),+ }
            }
        }
    };
    (@define $(#[$attribute:meta])* $name:ident $method:ident ($($field:ident: $type:ty),*)) => {
        #[doc = concat!("[`Tensor::", stringify!($method), "`] as a layer.")]
        #[derive(Clone, Debug, Module)]
        $(#[$attribute])*
        pub struct $name {
            $(#[module(skip)] $field: $type,)*
        }

        impl $name {
            /// Applies the function to `x`.
            #[track_caller]
            pub fn forward(&self, x: impl Input) -> Result<Tensor> {
                x.into_tensor()?.$method($(self.$field),*)
            }
        }
    };
}

activations! {
    Relu = relu();
    Relu6 = relu6();
    Selu = selu();
    #[doc(alias = "Swish")]
    Silu = silu();
    Mish = mish();
    Sigmoid = sigmoid();
    LogSigmoid = log_sigmoid();
    Tanh = tanh();
    Tanhshrink = tanhshrink();
    Hardsigmoid = hardsigmoid();
    Hardswish = hardswish();
    Softsign = softsign();
    Gelu = gelu_with(options: GeluOptions);
    Elu = elu_with(options: EluOptions);
    Celu = celu_with(options: CeluOptions);
    LeakyRelu = leaky_relu_with(options: LeakyReluOptions);
    Softplus = softplus_with(options: SoftplusOptions);
    Hardtanh = hardtanh_with(options: HardtanhOptions);
    Hardshrink = hardshrink_with(options: ShrinkOptions);
    Softshrink = softshrink_with(options: ShrinkOptions);
    Threshold = threshold(threshold: f64, value: f64);
    Glu = glu(dim: i64);
    #[doc(alias = "Softmax2d")]
    Softmax = softmax(dim: i64);
    Softmin = softmin(dim: i64);
    LogSoftmax = log_softmax(dim: i64);
}

forward!(Prelu, Rrelu);

config! {
    /// The optional arguments of [`Prelu::new_with`].
    PreluConfig {
        /// Sets the number of slopes, which is 1 or the number of channels.
        with_num_parameters => num_parameters: i64 = 1,
        /// Sets what each slope starts as, in place of 0.25.
        with_init => init: f64 = 0.25,
    }
}

/// [`Tensor::prelu`] with its slopes.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
pub struct Prelu {
    /// Of sizes `[1]` or `[channels]`.
    pub weight: Tensor,
}

impl Prelu {
    /// A layer with one slope for all channels.
    #[track_caller]
    pub fn new() -> Result<Self> {
        Self::new_with(PreluConfig::new())
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(config: PreluConfig) -> Result<Self> {
        call("Prelu::new", || {
            let weight = init::parameter([config.num_parameters])?;
            init::constant_(&weight, config.init)?;
            Ok(Self { weight })
        })
    }

    /// Applies the function to `x`, whose channels are dimension 1.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        x.into_tensor()?.prelu(&self.weight)
    }
}

config! {
    /// The optional arguments of [`Rrelu::new_with`].
    RreluConfig {
        /// Sets the least slope, in place of 1/8.
        with_lower => lower: f64 = 1.0 / 8.0,
        /// Sets the greatest slope, in place of 1/3.
        with_upper => upper: f64 = 1.0 / 3.0,
    }
}

/// [`Tensor::rrelu_with`], which draws its slopes while the module is training.
#[derive(Clone, Debug, Module)]
pub struct Rrelu {
    #[module(skip)]
    config: RreluConfig,
    mode: Mode,
}

impl Rrelu {
    /// The layer with PyTorch's defaults.
    pub fn new() -> Self {
        Self { config: RreluConfig::new(), mode: Mode::new() }
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(config: RreluConfig) -> Result<Self> {
        let RreluConfig { lower, upper } = config;
        ensure!(lower <= upper, InvalidArgument, "slopes cannot be from {lower} to {upper}");
        Ok(Self { config, mode: Mode::new() })
    }

    /// Applies the function to `x`.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        let options =
            RreluOptions::new().with_lower(self.config.lower).with_upper(self.config.upper);
        x.into_tensor()?.rrelu_with(options.with_train(self.mode.is_training()))
    }
}

impl Default for Rrelu {
    fn default() -> Self {
        Self::new()
    }
}

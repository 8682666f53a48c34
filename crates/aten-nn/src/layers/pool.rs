//! The pools. Each is one struct, with a name for each number of dimensions.

use aten::{PoolOptions, Result, Tensor};

use super::Input;
use crate::Module;

/// The greatest element in each window of `DIMS` dimensions. See [`Tensor::max_pool2d`].
///
/// ```
/// use aten::PoolOptions;
/// use aten_nn::MaxPool2d;
///
/// let pool = MaxPool2d::new_with([3], PoolOptions::new().with_stride([2]).with_padding([1]));
/// assert_eq!(pool.forward(aten::zeros([1, 2, 8, 8], aten::Device::CPU))?.sizes(), [1, 2, 4, 4]);
/// # Ok::<(), aten::Error>(())
/// ```
#[derive(Clone, Debug, Module)]
pub struct MaxPool<const DIMS: usize> {
    kernel_size: Vec<i64>,
    #[module(skip)]
    options: PoolOptions,
}

/// The mean of each window of `DIMS` dimensions. See [`Tensor::avg_pool2d`].
#[derive(Clone, Debug, Module)]
pub struct AvgPool<const DIMS: usize> {
    kernel_size: Vec<i64>,
    #[module(skip)]
    options: PoolOptions,
}

macro_rules! sliding {
    ($($Pool:ident)+) => {$(
        impl<const DIMS: usize> $Pool<DIMS> {
            /// Windows side by side. The kernel size has a value for each dimension, or one for all.
            pub fn new(kernel_size: impl AsRef<[i64]>) -> Self {
                Self::new_with(kernel_size, PoolOptions::new())
            }

            /// [`new`](Self::new) with optional arguments.
            pub fn new_with(kernel_size: impl AsRef<[i64]>, options: PoolOptions) -> Self {
                Self { kernel_size: kernel_size.as_ref().into(), options }
            }
        }
    )+};
}

sliding!(MaxPool AvgPool);

/// The `p`-norm of each window of `DIMS` dimensions. See [`Tensor::lp_pool2d`].
#[derive(Clone, Debug, Module)]
#[doc(alias = "LPPool1d", alias = "LPPool2d", alias = "LPPool3d")]
pub struct LpPool<const DIMS: usize> {
    p: f64,
    kernel_size: Vec<i64>,
    #[module(skip)]
    options: PoolOptions,
}

impl<const DIMS: usize> LpPool<DIMS> {
    /// Windows side by side. The kernel size has a value for each dimension, or one for all.
    pub fn new(p: f64, kernel_size: impl AsRef<[i64]>) -> Self {
        Self::new_with(p, kernel_size, PoolOptions::new())
    }

    /// [`new`](Self::new) with optional arguments.
    pub fn new_with(p: f64, kernel_size: impl AsRef<[i64]>, options: PoolOptions) -> Self {
        Self { p, kernel_size: kernel_size.as_ref().into(), options }
    }
}

/// The maxima of windows that give `DIMS` dimensions fixed sizes. See [`Tensor::adaptive_max_pool2d`].
#[derive(Clone, Debug, Module)]
pub struct AdaptiveMaxPool<const DIMS: usize> {
    output_size: Vec<i64>,
}

/// The means of windows that give `DIMS` dimensions fixed sizes. See [`Tensor::adaptive_avg_pool2d`].
#[derive(Clone, Debug, Module)]
pub struct AdaptiveAvgPool<const DIMS: usize> {
    output_size: Vec<i64>,
}

macro_rules! adaptive {
    ($($Pool:ident)+) => {$(
        impl<const DIMS: usize> $Pool<DIMS> {
            /// The output size has a value for each dimension, or one for all.
            pub fn new(output_size: impl AsRef<[i64]>) -> Self {
                Self { output_size: output_size.as_ref().into() }
            }
        }
    )+};
}

adaptive!(AdaptiveMaxPool AdaptiveAvgPool);

/// The maxima of windows that are spaced at random. See [`Tensor::fractional_max_pool2d`].
#[derive(Clone, Debug, Module)]
pub struct FractionalMaxPool<const DIMS: usize> {
    kernel_size: Vec<i64>,
    output_size: Vec<i64>,
    output_ratio: Option<[f64; DIMS]>,
}

impl<const DIMS: usize> FractionalMaxPool<DIMS> {
    /// Each list has a value for each dimension, or one for all.
    pub fn new(kernel_size: impl AsRef<[i64]>, output_size: impl AsRef<[i64]>) -> Self {
        let (kernel_size, output_size) = (kernel_size.as_ref().into(), output_size.as_ref().into());
        Self { kernel_size, output_size, output_ratio: None }
    }

    /// A pool whose result has these fractions of the input's sizes, rounded down.
    pub fn from_ratio(kernel_size: impl AsRef<[i64]>, output_ratio: [f64; DIMS]) -> Self {
        Self { output_ratio: Some(output_ratio), ..Self::new(kernel_size, []) }
    }

    fn output_size(&self, x: &Tensor) -> Vec<i64> {
        let Some(ratios) = self.output_ratio else { return self.output_size.clone() };
        let sizes = &x.sizes()[x.sizes().len().saturating_sub(DIMS)..];
        sizes.iter().zip(ratios).map(|(&size, ratio)| (size as f64 * ratio) as i64).collect()
    }
}

/// Puts the maxima of a [`MaxPool`] back in their places, among zeros. See [`Tensor::max_unpool2d`], which
/// takes any size for the result.
#[derive(Clone, Debug, Module)]
pub struct MaxUnpool<const DIMS: usize> {
    kernel_size: [i64; DIMS],
    stride: [i64; DIMS],
    padding: [i64; DIMS],
}

impl<const DIMS: usize> MaxUnpool<DIMS> {
    /// Undoes a pool that has these arguments.
    pub fn new(kernel_size: [i64; DIMS], stride: [i64; DIMS], padding: [i64; DIMS]) -> Self {
        Self { kernel_size, stride, padding }
    }

    /// The least sizes that the pool would turn into those of `x`.
    fn output_size(&self, x: &Tensor) -> Vec<i64> {
        let sizes = &x.sizes()[x.sizes().len().saturating_sub(DIMS)..];
        let least = |(dim, &size): (usize, &i64)| {
            let covered = (size - 1).saturating_mul(self.stride[dim]);
            let padding = self.padding[dim].saturating_mul(2);
            covered.saturating_add(self.kernel_size[dim]).saturating_sub(padding)
        };
        sizes.iter().enumerate().map(least).collect()
    }
}

/// Names each pool for one number of dimensions, and gives it the ops for that number.
macro_rules! pools {
    (@one $Name:ident = $Pool:ident<$dims:literal>, |$this:ident, $x:ident| $body:expr) => {
        #[doc = concat!("[`", stringify!($Pool), "`] over the last ", $dims, " of a tensor's dimensions.")]
        pub type $Name = $Pool<$dims>;

        impl $Name {
            /// Pools `x`.
            #[track_caller]
            pub fn forward(&self, x: impl Input) -> Result<Tensor> {
                let ($this, $x) = (self, x.into_tensor()?);
                $body
            }
        }

        forward!($Name);
    };
    (@indexed $Name:ident, |$this:ident, $x:ident| $body:expr) => {
        impl $Name {
            /// Pools `x`, and also gives the position of each maximum in its channel.
            #[track_caller]
            #[doc(alias = "return_indices")]
            pub fn forward_with_indices(&self, x: impl Input) -> Result<(Tensor, Tensor)> {
                let ($this, $x) = (self, x.into_tensor()?);
                $body
            }
        }
    };
    ($dims:literal: $Max:ident $max:ident $indices:ident, $Avg:ident $avg:ident, $Lp:ident $lp:ident,
     $AdaptiveMax:ident $adaptive_max:ident, $AdaptiveAvg:ident $adaptive_avg:ident,
     $Unpool:ident $unpool:ident $(, $Fractional:ident $fractional:ident)?) => {
        pools!(@one $Max = MaxPool<$dims>, |pool, x| x.$max(&pool.kernel_size, pool.options.clone()));
        pools!(@indexed $Max, |pool, x| x.$indices(&pool.kernel_size, pool.options.clone()));
        pools!(@one $Avg = AvgPool<$dims>, |pool, x| x.$avg(&pool.kernel_size, pool.options.clone()));
        pools!(@one $Lp = LpPool<$dims>, |pool, x| x.$lp(pool.p, &pool.kernel_size, pool.options.clone()));
        pools!(@one $AdaptiveAvg = AdaptiveAvgPool<$dims>, |pool, x| x.$adaptive_avg(&pool.output_size));
        pools!(@one $AdaptiveMax = AdaptiveMaxPool<$dims>, |pool, x| Ok(pool.forward_with_indices(x)?.0));
        pools!(@indexed $AdaptiveMax, |pool, x| x.$adaptive_max(&pool.output_size));
        $(
            pools!(@one $Fractional = FractionalMaxPool<$dims>, |pool, x| Ok(pool.forward_with_indices(x)?.0));
            pools!(@indexed $Fractional, |pool, x| {
                x.$fractional(&pool.kernel_size, pool.output_size(&x))
            });
        )?

        #[doc = concat!("[`MaxUnpool`] over the last ", $dims, " of a tensor's dimensions.")]
        pub type $Unpool = MaxUnpool<$dims>;

        impl $Unpool {
            /// Puts each element of `x` at its index.
            #[track_caller]
            pub fn forward(&self, x: impl Input, indices: &Tensor) -> Result<Tensor> {
                let x = x.into_tensor()?;
                x.$unpool(indices, self.output_size(&x))
            }
        }
    };
}

pools! {
    1: MaxPool1d max_pool1d_with max_pool1d_with_indices, AvgPool1d avg_pool1d_with,
    LpPool1d lp_pool1d_with, AdaptiveMaxPool1d adaptive_max_pool1d, AdaptiveAvgPool1d adaptive_avg_pool1d,
    MaxUnpool1d max_unpool1d
}
pools! {
    2: MaxPool2d max_pool2d_with max_pool2d_with_indices, AvgPool2d avg_pool2d_with,
    LpPool2d lp_pool2d_with, AdaptiveMaxPool2d adaptive_max_pool2d, AdaptiveAvgPool2d adaptive_avg_pool2d,
    MaxUnpool2d max_unpool2d, FractionalMaxPool2d fractional_max_pool2d
}
pools! {
    3: MaxPool3d max_pool3d_with max_pool3d_with_indices, AvgPool3d avg_pool3d_with,
    LpPool3d lp_pool3d_with, AdaptiveMaxPool3d adaptive_max_pool3d, AdaptiveAvgPool3d adaptive_avg_pool3d,
    MaxUnpool3d max_unpool3d, FractionalMaxPool3d fractional_max_pool3d
}

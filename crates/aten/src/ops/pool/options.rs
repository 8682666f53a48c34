//! [`PoolOptions`].

use crate::base::shape::Dims;

/// The optional arguments of the pools whose window slides, such as
/// [`max_pool2d_with`](crate::Tensor::max_pool2d_with) and
/// [`avg_pool2d_with`](crate::Tensor::avg_pool2d_with).
///
/// Each list has a value for each pooled dimension, or one for all. An option that a pool does not have is
/// an error there.
///
/// ```
/// use aten::PoolOptions;
///
/// let x = aten::zeros([1, 64, 112, 112], aten::Device::CPU)?;
/// let y = x.max_pool2d_with([3], PoolOptions::new().with_stride([2]).with_padding([1]))?;
/// assert_eq!(y.sizes(), [1, 64, 56, 56]);
/// # Ok::<(), aten::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PoolOptions {
    pub(super) stride: Dims,
    pub(super) padding: Dims,
    pub(super) dilation: Dims,
    pub(super) ceil_mode: bool,
    pub(super) count_include_pad: bool,
    pub(super) divisor_override: Option<i64>,
}

impl PoolOptions {
    /// Windows that lie side by side, with no padding.
    pub fn new() -> Self {
        Self {
            stride: Dims::new(),
            padding: Dims::from_slice(&[0]),
            dilation: Dims::from_slice(&[1]),
            ceil_mode: false,
            count_include_pad: true,
            divisor_override: None,
        }
    }

    /// Sets the distance from one window to the next. An empty list stands for the size of the kernel.
    #[must_use]
    pub fn with_stride(mut self, stride: impl AsRef<[i64]>) -> Self {
        self.stride = stride.as_ref().into();
        self
    }

    /// Lets the windows reach this far past both ends of the input, which is at most half of the kernel.
    #[must_use]
    pub fn with_padding(mut self, padding: impl AsRef<[i64]>) -> Self {
        self.padding = padding.as_ref().into();
        self
    }

    /// Sets the distance between the elements of a window, for a maximum.
    #[must_use]
    pub fn with_dilation(mut self, dilation: impl AsRef<[i64]>) -> Self {
        self.dilation = dilation.as_ref().into();
        self
    }

    /// Keeps a last window that runs past the padding, if it starts inside the input.
    #[must_use]
    pub fn with_ceil_mode(mut self, ceil_mode: bool) -> Self {
        self.ceil_mode = ceil_mode;
        self
    }

    /// With `false`, an average leaves the padding out, where it otherwise counts as zeros.
    #[must_use]
    pub fn with_count_include_pad(mut self, count_include_pad: bool) -> Self {
        self.count_include_pad = count_include_pad;
        self
    }

    /// Makes an average divide each sum by this, and not by the size of the window.
    #[must_use]
    pub fn with_divisor_override(mut self, divisor: impl Into<Option<i64>>) -> Self {
        self.divisor_override = divisor.into();
        self
    }
}

impl Default for PoolOptions {
    fn default() -> Self {
        Self::new()
    }
}

//! [`ConvOptions`].

use smallvec::smallvec;

use crate::Tensor;
use crate::base::shape::Dims;

/// The optional arguments of [`Tensor::conv2d_with`] and the other convolutions.
///
/// A list has a number for each dimension of space, or one number for all of them.
#[derive(Clone, Debug)]
pub struct ConvOptions<'a> {
    pub(super) bias: Option<&'a Tensor>,
    pub(super) stride: Dims,
    /// `None` keeps the input's size.
    pub(super) padding: Option<Dims>,
    pub(super) dilation: Dims,
    pub(super) groups: i64,
    pub(super) transposed: bool,
    pub(super) output_padding: Dims,
}

impl<'a> ConvOptions<'a> {
    /// No bias, no padding, one group, and a stride and a dilation of 1.
    pub fn new() -> Self {
        Self {
            bias: None,
            stride: smallvec![1],
            padding: Some(smallvec![0]),
            dilation: smallvec![1],
            groups: 1,
            transposed: false,
            output_padding: smallvec![0],
        }
    }

    /// Adds an element of `bias` to each channel of the result, before that is rounded.
    #[must_use]
    pub fn with_bias(mut self, bias: impl Into<Option<&'a Tensor>>) -> Self {
        self.bias = bias.into();
        self
    }

    /// Sets how far the weight moves from one position to the next.
    #[must_use]
    pub fn with_stride(mut self, stride: impl AsRef<[i64]>) -> Self {
        self.stride = stride.as_ref().into();
        self
    }

    /// Puts this many zeros at both ends of the input. A transposed convolution instead takes as many
    /// elements off both ends of its result.
    #[must_use]
    #[doc(alias = "valid")]
    pub fn with_padding(mut self, padding: impl AsRef<[i64]>) -> Self {
        self.padding = Some(padding.as_ref().into());
        self
    }

    /// Pads so that the result is as large as the input, with any odd zero at the end. The stride must
    /// be 1, and the convolution not transposed.
    #[must_use]
    #[doc(alias = "same")]
    pub fn with_same_padding(mut self) -> Self {
        self.padding = None;
        self
    }

    /// Sets the distance between the elements that neighbours in the weight meet.
    #[must_use]
    pub fn with_dilation(mut self, dilation: impl AsRef<[i64]>) -> Self {
        self.dilation = dilation.as_ref().into();
        self
    }

    /// Cuts the channels of the input and of the result into this many runs, and convolves each pair
    /// apart. With a group for each channel, the convolution is depthwise.
    #[must_use]
    pub fn with_groups(mut self, groups: i64) -> Self {
        self.groups = groups;
        self
    }

    /// Transposes [`Tensor::convolution_with`]. The ops with a rank in their name ignore this.
    #[must_use]
    pub fn with_transposed(mut self, transposed: bool) -> Self {
        self.transposed = transposed;
        self
    }

    /// Lengthens the result of a transposed convolution at its end, by less than the stride or the
    /// dilation. Other convolutions ignore this.
    #[must_use]
    pub fn with_output_padding(mut self, output_padding: impl AsRef<[i64]>) -> Self {
        self.output_padding = output_padding.as_ref().into();
        self
    }
}

impl Default for ConvOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

//! Convolutions in one to three dimensions, and their transposes.

mod adjoint;
mod cpu;
mod geometry;
#[cfg(feature = "cuda")]
mod gpu;
#[cfg(feature = "cuda")]
mod library;
mod options;

use self::adjoint::{Backward, Forward};
use self::geometry::Geometry;
#[cfg(feature = "cuda")]
pub(super) use self::gpu::KERNELS;
pub use self::options::ConvOptions;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::Dims;
use crate::tensor::Precision::Lower;
use crate::{LinearOptions, Result, Tensor};

macro_rules! ranked {
    ($($(#[$doc:meta])+ $name:ident $with:ident: $rank:literal, $transposed:literal;)+) => {
        impl Tensor {$(
            $(#[$doc])+
            #[track_caller]
            pub fn $name(&self, weight: &Tensor) -> Result<Tensor> {
                self.$with(weight, ConvOptions::new())
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ")")]
            /// with optional arguments.
            #[track_caller]
            pub fn $with<'a>(
                &self,
                weight: &Tensor,
                options: impl Into<ConvOptions<'a>>,
            ) -> Result<Tensor> {
                let options = options.into().with_transposed($transposed);
                convolve(Op::new(stringify!($name)), Some($rank), self, weight, &options)
            }
        )+}
    };
}

ranked! {
    /// [`conv2d`](Self::conv2d) along one dimension, for an input of `[samples, inputs, length]`.
    conv1d conv1d_with: 1, false;
    /// Slides a weight of sizes `[outputs, inputs / groups, rows, columns]` over images of sizes
    /// `[samples, inputs, height, width]`, or over one with no first dimension. The weight is not
    /// flipped. The result is channels-last if the input or the weight is.
    ///
    /// ```
    /// use aten::{ConvOptions, ScalarType::Float};
    ///
    /// let (image, weight) = (aten::ones([1, 1, 3, 3], Float)?, aten::ones([1, 1, 2, 2], Float)?);
    /// let y = image.conv2d_with(&weight, ConvOptions::new().with_stride([2]).with_padding([1]))?;
    /// assert_eq!(y.to_vec::<f32>()?, [1.0, 2.0, 2.0, 4.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    conv2d conv2d_with: 2, false;
    /// [`conv2d`](Self::conv2d) along three dimensions, for an input of
    /// `[samples, inputs, depth, height, width]`.
    conv3d conv3d_with: 3, false;
    /// [`conv_transpose2d`](Self::conv_transpose2d) along one dimension.
    conv_transpose1d conv_transpose1d_with: 1, true;
    /// The transpose of [`conv2d`](Self::conv2d): each pixel adds its multiple of a weight of sizes
    /// `[inputs, outputs / groups, rows, columns]` to the result, so a stride enlarges the image.
    conv_transpose2d conv_transpose2d_with: 2, true;
    /// [`conv_transpose2d`](Self::conv_transpose2d) along three dimensions.
    conv_transpose3d conv_transpose3d_with: 3, true;
}

impl Tensor {
    /// [`conv1d`](Self::conv1d), [`conv2d`](Self::conv2d) or [`conv3d`](Self::conv3d), as the rank of
    /// the weight decides. The input must have its dimension of samples.
    #[track_caller]
    pub fn convolution(&self, weight: &Tensor) -> Result<Tensor> {
        self.convolution_with(weight, ConvOptions::new())
    }

    /// [`convolution`](Self::convolution) with optional arguments, which may transpose it.
    #[track_caller]
    pub fn convolution_with<'a>(
        &self,
        weight: &Tensor,
        options: impl Into<ConvOptions<'a>>,
    ) -> Result<Tensor> {
        convolve(Op::new("convolution"), None, self, weight, &options.into())
    }
}

/// The gradients of the input, the weight and the bias of [`Tensor::convolution_with`], given that
/// of its result. Only those that are `wanted` are computed.
#[track_caller]
#[doc(alias = "conv2d_input", alias = "conv2d_weight")]
pub fn convolution_backward<'a>(
    grad: &Tensor,
    input: &Tensor,
    weight: &Tensor,
    options: impl Into<ConvOptions<'a>>,
    wanted: [bool; 3],
) -> Result<[Option<Tensor>; 3]> {
    let options = options.into();
    composite("convolution_backward", |op| {
        let geometry = Geometry::new(op, input.array(), weight.array(), &options)?;
        op.check_floating(input.dtype())?;
        op.check_same_dtype(input.array(), grad.array())?;
        op.check_same_device(input.array(), grad.array())?;
        let (sizes, got) = (geometry.result_sizes(options.transposed), grad.sizes());
        ensure!(op, *sizes == *got, Shape, "expected a gradient of sizes {sizes:?}, got {got:?}");
        adjoint::gradients(geometry, options.transposed, grad, [Some(input), Some(weight)], wanted)
    })
}

/// With a `rank`, the weight must have that many dimensions of space, and the input may be one sample.
fn convolve(
    op: Op,
    rank: Option<usize>,
    input: &Tensor,
    weight: &Tensor,
    options: &ConvOptions<'_>,
) -> Result<Tensor> {
    let (input, weight) = (Lower.cast(op, input)?, Lower.cast(op, weight)?);
    let bias = Lower.cast_any(op, options.bias)?;
    op.composite(|| {
        if let Some(rank) = rank {
            let (x, w, full) = (input.sizes(), weight.sizes(), rank + 2);
            ensure!(
                op,
                w.len() == full && (full - 1..=full).contains(&x.len()),
                Shape,
                "expected a weight of {full} dimensions and an input of {} or {full}, got sizes \
                 {w:?} and {x:?}",
                full - 1
            );
            if x.len() < full {
                return batch(op, &input.unsqueeze(0)?, &weight, bias.as_deref(), options)?
                    .squeeze(0);
            }
        }
        batch(op, &input, &weight, bias.as_deref(), options)
    })
}

fn batch(
    op: Op,
    input: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
    options: &ConvOptions<'_>,
) -> Result<Tensor> {
    let geometry = Geometry::new(op, input.array(), weight.array(), options)?;
    if let Some(bias) = bias {
        op.check_same_dtype(input.array(), bias.array())?;
        op.check_same_device(input.array(), bias.array())?;
        let (channels, got) = (geometry.result_sizes(options.transposed)[1], bias.sizes());
        ensure!(op, got == [channels], Shape, "expected a bias of sizes [{channels}], got {got:?}");
    }
    if input.dtype().is_complex() {
        let (x, w) = ([input.real()?, input.imag()?], [weight.real()?, weight.imag()?]);
        let real = |a: usize, b: usize, bias: Option<Result<Tensor>>| {
            batch(op, &x[a], &w[b], bias.transpose()?.as_ref(), options)
        };
        let re = (real(0, 0, bias.map(Tensor::real))? - real(1, 1, None))?;
        return crate::complex(&re, &(real(0, 1, bias.map(Tensor::imag))? + real(1, 0, None))?);
    }
    if options.transposed {
        return op.call(Backward(geometry), (input, weight, bias));
    }
    // The vendor's BLAS has tensor cores, which our own kernel does not use.
    let is_product = geometry.is_pointwise() && geometry.groups == 1 && geometry.is_interleaved();
    if is_product && input.is_cuda() && input.dtype().is_floating_point() {
        let last = input.dim() - 1;
        let pixels = input.permute(Dims::from_iter([0].into_iter().chain(2..=last).chain([1])))?;
        let matrix = weight.reshape(&weight.sizes()[..2])?;
        let y = pixels.linear_with(&matrix, LinearOptions::new().with_bias(bias))?;
        return y.permute(Dims::from_iter([0, last].into_iter().chain(1..last)));
    }
    op.call(Forward(geometry), (input, weight, bias))
}

//! Convolutions.

use aten::{ConvOptions, Error, ErrorKind, Result, Tensor};

use super::{Table, Value};

/// The overloads of one rank: with numbers for the padding, with a word for it, and transposed.
macro_rules! ranked {
    ($plain:literal $worded:literal $method:ident, $transposed:literal $transposed_method:ident) => {
        overloads! {
            $plain (
                input: &Tensor, weight: &Tensor, bias: Option<&Tensor>, stride: Vec<i64> = [1],
                padding: Vec<i64> = [0], dilation: Vec<i64> = [1], groups: i64 = 1,
            ) => input.$method(weight, common(bias, stride, dilation, groups).with_padding(padding));
            $worded (
                input: &Tensor, weight: &Tensor, bias: Option<&Tensor>, stride: Vec<i64> = [1],
                padding: &str = "valid", dilation: Vec<i64> = [1], groups: i64 = 1,
            ) => input.$method(weight, padded(common(bias, stride, dilation, groups), padding)?);
            $transposed (
                input: &Tensor, weight: &Tensor, bias: Option<&Tensor>, stride: Vec<i64> = [1],
                padding: Vec<i64> = [0], output_padding: Vec<i64> = [0], groups: i64 = 1,
                dilation: Vec<i64> = [1],
            ) => {
                let options = common(bias, stride, dilation, groups).with_padding(padding);
                input.$transposed_method(weight, options.with_output_padding(output_padding))
            };
        }
    };
}

pub(super) const TABLE: Table = &[
    ranked!("conv1d" "conv1d.padding" conv1d_with, "conv_transpose1d" conv_transpose1d_with),
    ranked!("conv2d" "conv2d.padding" conv2d_with, "conv_transpose2d.input" conv_transpose2d_with),
    ranked!("conv3d" "conv3d.padding" conv3d_with, "conv_transpose3d.input" conv_transpose3d_with),
    overloads! {
        "convolution" "_convolution" "_convolution.deprecated" (
            input: &Tensor, weight: &Tensor, bias: Option<&Tensor>, stride: Vec<i64>, padding: Vec<i64>,
            dilation: Vec<i64>, transposed: bool, output_padding: Vec<i64>, groups: i64,
            _benchmark: &Value, _deterministic: &Value, _cudnn_enabled: &Value, _allow_tf32: &Value,
        ) => {
            let options = common(bias, stride, dilation, groups).with_padding(padding);
            let options = options.with_transposed(transposed).with_output_padding(output_padding);
            input.convolution_with(weight, options)
        };
        "_convolution_mode" (
            input: &Tensor, weight: &Tensor, bias: Option<&Tensor>, stride: Vec<i64>, padding: &str,
            dilation: Vec<i64>, groups: i64,
        ) => input.convolution_with(weight, padded(common(bias, stride, dilation, groups), padding)?);
        // Its tensors have the dimensions time, batch and channels.
        "conv_tbc" (this: &Tensor, weight: &Tensor, bias: &Tensor, pad: i64 = 0) => {
            let options = ConvOptions::new().with_bias(bias).with_padding([pad]);
            let y = this.permute([1, 2, 0])?.conv1d_with(&weight.permute([2, 1, 0])?, options)?;
            y.permute([2, 0, 1])?.contiguous()
        };
        "convolution_backward" (
            grad_output: &Tensor, input: &Tensor, weight: &Tensor, _bias_sizes: &Value, stride: Vec<i64>,
            padding: Vec<i64>, dilation: Vec<i64>, transposed: bool, output_padding: Vec<i64>,
            groups: i64, output_mask: Vec<bool>,
        ) => {
            let options = common(None, stride, dilation, groups).with_padding(padding);
            let options = options.with_transposed(transposed).with_output_padding(output_padding);
            aten::convolution_backward(grad_output, input, weight, options, mask(output_mask)?)
        };
    },
];

fn common(
    bias: Option<&Tensor>,
    stride: Vec<i64>,
    dilation: Vec<i64>,
    groups: i64,
) -> ConvOptions<'_> {
    ConvOptions::new()
        .with_bias(bias)
        .with_stride(stride)
        .with_dilation(dilation)
        .with_groups(groups)
}

fn padded<'a>(options: ConvOptions<'a>, padding: &str) -> Result<ConvOptions<'a>> {
    match padding {
        "valid" => Ok(options),
        "same" => Ok(options.with_same_padding()),
        _ => {
            let message = format!("expected the padding \"valid\" or \"same\", got {padding:?}");
            Err(Error::new(ErrorKind::InvalidArgument, message))
        }
    }
}

/// Which of the gradients of an input, a weight and a bias are wanted.
pub(super) fn mask(flags: Vec<bool>) -> Result<[bool; 3]> {
    flags.try_into().map_err(|flags| {
        Error::new(ErrorKind::InvalidArgument, format!("expected a mask of 3 flags, got {flags:?}"))
    })
}

//! Softmax and the normalisations.

mod saved;
mod weight;

use aten::{
    BatchNormOptions, GroupNormOptions, LayerNormOptions, ReduceOptions, Result, RmsNormOptions,
    ScalarType, SoftmaxOptions, Tensor,
};

use self::saved::Norm;
use super::conv::mask;
use super::{Table, Value};

pub(super) const TABLE: Table = &[
    weight::ENTRIES,
    overloads! {
        "softmax.int" "special_softmax" (this: &Tensor, dim: i64, dtype: Option<ScalarType>) =>
            this.softmax_with(dim, casting(dtype));
        "log_softmax.int" "special_log_softmax" (this: &Tensor, dim: i64, dtype: Option<ScalarType>) =>
            this.log_softmax_with(dim, casting(dtype));
        "_safe_softmax" (this: &Tensor, dim: i64, dtype: Option<ScalarType>) =>
            this.safe_softmax_with(dim, casting(dtype));
        "_softmax" (this: &Tensor, dim: i64, half_to_float: bool) =>
            this.softmax_with(dim, casting(half_to_float.then_some(ScalarType::Float)));
        "_log_softmax" (this: &Tensor, dim: i64, half_to_float: bool) =>
            this.log_softmax_with(dim, casting(half_to_float.then_some(ScalarType::Float)));
        "_softmax_backward_data" (grad_output: &Tensor, output: &Tensor, dim: i64, input_dtype: ScalarType) =>
            saved::softmax_gradient(grad_output, output, dim, false)?.to(input_dtype);
        "_log_softmax_backward_data" (grad_output: &Tensor, output: &Tensor, dim: i64, input_dtype: ScalarType) =>
            saved::softmax_gradient(grad_output, output, dim, true)?.to(input_dtype);
    },
    overloads! {
        "layer_norm" (
            input: &Tensor, normalized_shape: Vec<i64>, weight: Option<&Tensor>, bias: Option<&Tensor>,
            eps: f64 = 1e-5, _cudnn_enable: &Value,
        ) => layer_norm(input, &normalized_shape, [weight, bias], eps);
        "native_layer_norm" (
            input: &Tensor, normalized_shape: Vec<i64>, weight: Option<&Tensor>, bias: Option<&Tensor>, eps: f64,
        ) => {
            let y = layer_norm(input, &normalized_shape, [weight, bias], eps)?;
            Norm::layer(input, &normalized_shape)?.with_statistics(y, weight.or(bias), eps)
        };
        "native_layer_norm_backward" (
            grad_out: &Tensor, input: &Tensor, normalized_shape: Vec<i64>, mean: &Tensor, rstd: &Tensor,
            weight: Option<&Tensor>, _bias: &Value, output_mask: Vec<bool>,
        ) => Norm::layer(input, &normalized_shape)?.gradients(grad_out, [mean, rstd], weight, mask(output_mask)?);
        "rms_norm" (input: &Tensor, normalized_shape: Vec<i64>, weight: Option<&Tensor>, eps: Option<f64>) =>
            input.rms_norm_with(normalized_shape, with!(RmsNormOptions::new().with_weight(weight), with_eps(eps)));
        "_fused_rms_norm" (input: &Tensor, normalized_shape: Vec<i64>, weight: Option<&Tensor>, eps: Option<f64>) => {
            let options = with!(RmsNormOptions::new().with_weight(weight), with_eps(eps));
            let y = input.rms_norm_with(&normalized_shape, options)?;
            let x = input.detach().to(input.dtype().op_math())?;
            let over = ReduceOptions::new().with_dims(Vec::from_iter(-(normalized_shape.len() as i64)..0));
            let eps = eps.unwrap_or(if x.dtype() == ScalarType::Double { f64::EPSILON } else { f32::EPSILON.into() });
            Ok((y, (x.square()?.mean_with(over.with_keepdim(true))? + eps)?.rsqrt()?))
        };
        "group_norm" (
            input: &Tensor, num_groups: i64, weight: Option<&Tensor>, bias: Option<&Tensor>, eps: f64 = 1e-5,
            _cudnn_enabled: &Value,
        ) => group_norm(input, num_groups, [weight, bias], eps);
        "native_group_norm" (
            input: &Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>, n: i64, c: i64, hxw: i64,
            group: i64, eps: f64,
        ) => {
            let norm = Norm::group(input, [n, c, hxw], group)?;
            norm.with_statistics(group_norm(input, group, [weight, bias], eps)?, weight.or(bias), eps)
        };
        "native_group_norm_backward" (
            grad_out: &Tensor, input: &Tensor, mean: &Tensor, rstd: &Tensor, weight: Option<&Tensor>, n: i64,
            c: i64, hxw: i64, group: i64, output_mask: Vec<bool>,
        ) => Norm::group(input, [n, c, hxw], group)?.gradients(grad_out, [mean, rstd], weight, mask(output_mask)?);
    },
    overloads! {
        "batch_norm" (
            input: &Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>, running_mean: Option<&Tensor>,
            running_var: Option<&Tensor>, training: bool, momentum: f64, eps: f64, _cudnn_enabled: &Value,
        ) => input.batch_norm_with(batch([weight, bias, running_mean, running_var], training, momentum, eps));
        "instance_norm" (
            input: &Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>, running_mean: Option<&Tensor>,
            running_var: Option<&Tensor>, use_input_stats: bool, momentum: f64, eps: f64, _cudnn_enabled: &Value,
        ) => input.instance_norm_with(batch([weight, bias, running_mean, running_var], use_input_stats, momentum, eps));
        "native_batch_norm" "_native_batch_norm_legit" (
            input: &Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>, running_mean: Option<&Tensor>,
            running_var: Option<&Tensor>, training: bool, momentum: f64, eps: f64,
        ) => input.native_batch_norm(batch([weight, bias, running_mean, running_var], training, momentum, eps));
        "_native_batch_norm_legit.no_stats" (
            input: &Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>, training: bool, momentum: f64, eps: f64,
        ) => input.native_batch_norm(batch([weight, bias, None, None], training, momentum, eps));
        "_native_batch_norm_legit_no_training" (
            input: &Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>, running_mean: Option<&Tensor>,
            running_var: Option<&Tensor>, momentum: f64, eps: f64,
        ) => input.native_batch_norm(batch([weight, bias, running_mean, running_var], false, momentum, eps));
        "_native_batch_norm_legit_functional" (
            input: &Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>, running_mean: &Tensor,
            running_var: &Tensor, training: bool, momentum: f64, eps: f64,
        ) => {
            let (mean, variance) = (running_mean.deep_clone()?, running_var.deep_clone()?);
            let options = batch([weight, bias, Some(&mean), Some(&variance)], training, momentum, eps);
            let (y, saved_mean, rstd) = input.native_batch_norm(options)?;
            Ok((y, saved_mean, rstd, mean, variance))
        };
        "_batch_norm_with_update" (
            input: &Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>, running_mean: Option<&Tensor>,
            running_var: Option<&Tensor>, momentum: f64, eps: f64,
        ) => with_reserve(input, batch([weight, bias, running_mean, running_var], true, momentum, eps));
        "cudnn_batch_norm" (
            input: &Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>, running_mean: Option<&Tensor>,
            running_var: Option<&Tensor>, training: bool, exponential_average_factor: f64, epsilon: f64,
        ) => {
            let given = [weight, bias, running_mean, running_var];
            with_reserve(input, batch(given, training, exponential_average_factor, epsilon))
        };
        "_batch_norm_with_update_functional" (
            input: &Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>, running_mean: &Tensor,
            running_var: &Tensor, momentum: f64, eps: f64,
        ) => {
            let (mean, variance) = (running_mean.deep_clone()?, running_var.deep_clone()?);
            let results = with_reserve(input, batch([weight, bias, Some(&mean), Some(&variance)], true, momentum, eps))?;
            Ok(Vec::from_iter(results.into_iter().chain([mean, variance])))
        };
        "_batch_norm_no_update" (
            input: &Tensor, weight: Option<&Tensor>, bias: Option<&Tensor>, running_mean: Option<&Tensor>,
            running_var: Option<&Tensor>, momentum: f64, eps: f64,
        ) => with_reserve(input, batch([weight, bias, running_mean, running_var], false, momentum, eps));
        "native_batch_norm_backward" (
            grad_out: &Tensor, input: &Tensor, weight: Option<&Tensor>, running_mean: Option<&Tensor>,
            running_var: Option<&Tensor>, save_mean: Option<&Tensor>, save_invstd: Option<&Tensor>, train: bool,
            eps: f64, output_mask: Vec<bool>,
        ) => {
            let given = if train { [save_mean, save_invstd] } else { [running_mean, running_var] };
            saved::batch_gradients([grad_out, input], weight, given, (train, eps), mask(output_mask)?)
        };
        "batch_norm_backward" (
            grad_out: &Tensor, input: &Tensor, weight: Option<&Tensor>, running_mean: Option<&Tensor>,
            running_var: Option<&Tensor>, save_mean: Option<&Tensor>, save_var: Option<&Tensor>, update: bool,
            eps: f64, output_mask: Vec<bool>, _reserve: &Value,
        ) => {
            let given = if update { [save_mean, save_var] } else { [running_mean, running_var] };
            saved::batch_gradients([grad_out, input], weight, given, (update, eps), mask(output_mask)?)
        };
    },
];

type Affine<'a> = [Option<&'a Tensor>; 2];

fn casting(dtype: Option<ScalarType>) -> SoftmaxOptions {
    dtype.map_or_else(SoftmaxOptions::new, SoftmaxOptions::from)
}

fn layer_norm(x: &Tensor, shape: &[i64], [weight, bias]: Affine<'_>, eps: f64) -> Result<Tensor> {
    x.layer_norm_with(
        shape,
        LayerNormOptions::new().with_weight(weight).with_bias(bias).with_eps(eps),
    )
}

fn group_norm(x: &Tensor, groups: i64, [weight, bias]: Affine<'_>, eps: f64) -> Result<Tensor> {
    x.group_norm_with(
        groups,
        GroupNormOptions::new().with_weight(weight).with_bias(bias).with_eps(eps),
    )
}

fn batch(
    [weight, bias, mean, variance]: [Option<&Tensor>; 4],
    training: bool,
    momentum: f64,
    eps: f64,
) -> BatchNormOptions<'_> {
    let options = BatchNormOptions::new().with_weight(weight).with_bias(bias).with_eps(eps);
    options.with_running_stats(mean, variance).with_training(training).with_momentum(momentum)
}

/// The last result is where cuDNN would keep its state.
fn with_reserve(x: &Tensor, options: BatchNormOptions<'_>) -> Result<[Tensor; 4]> {
    let (y, mean, rstd) = x.native_batch_norm(options)?;
    Ok([y, mean, rstd, aten::empty([0], (ScalarType::Byte, x.device()))?])
}

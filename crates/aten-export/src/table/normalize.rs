//! Softmax and the normalisations.

use aten::{
    GroupNormOptions, LayerNormOptions, RmsNormOptions, ScalarType, SoftmaxOptions, Tensor,
};

use super::{Table, Value};

pub(super) const TABLE: Table = &[overloads! {
    "softmax.int" "special_softmax" (this: &Tensor, dim: i64, dtype: Option<ScalarType>) =>
        this.softmax_with(dim, casting(dtype));
    "log_softmax.int" "special_log_softmax" (this: &Tensor, dim: i64, dtype: Option<ScalarType>) =>
        this.log_softmax_with(dim, casting(dtype));
    "_softmax" (this: &Tensor, dim: i64, half_to_float: bool) =>
        this.softmax_with(dim, casting(half_to_float.then_some(ScalarType::Float)));
    "_log_softmax" (this: &Tensor, dim: i64, half_to_float: bool) =>
        this.log_softmax_with(dim, casting(half_to_float.then_some(ScalarType::Float)));
    "layer_norm" (
        input: &Tensor, normalized_shape: Vec<i64>, weight: Option<&Tensor>, bias: Option<&Tensor>,
        eps: f64 = 1e-5, _cudnn_enable: &Value,
    ) => {
        let options = LayerNormOptions::new().with_weight(weight).with_bias(bias);
        input.layer_norm_with(normalized_shape, options.with_eps(eps))
    };
    "rms_norm" (input: &Tensor, normalized_shape: Vec<i64>, weight: Option<&Tensor>, eps: Option<f64>) =>
        input.rms_norm_with(normalized_shape, with!(RmsNormOptions::new().with_weight(weight), with_eps(eps)));
    "group_norm" (
        input: &Tensor, num_groups: i64, weight: Option<&Tensor>, bias: Option<&Tensor>, eps: f64 = 1e-5,
        _cudnn_enabled: &Value,
    ) => {
        let options = GroupNormOptions::new().with_weight(weight).with_bias(bias);
        input.group_norm_with(num_groups, options.with_eps(eps))
    };
}];

fn casting(dtype: Option<ScalarType>) -> SoftmaxOptions {
    dtype.map_or_else(SoftmaxOptions::new, SoftmaxOptions::from)
}

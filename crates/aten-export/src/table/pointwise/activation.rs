//! The activations that have more arguments than their input.

use aten::{EluOptions, GeluApproximation, Result, RreluOptions, Scalar, SoftplusOptions, Tensor};

use super::unknown;
use crate::Value;
use crate::table::Entry;

pub(super) const ENTRIES: &[Entry] = overloads! {
    "gelu" (this: &Tensor, approximate: &str = "none") =>
        this.gelu_with(approximation(approximate)?);
    "gelu_" (this: &Tensor, approximate: &str = "none") =>
        this.gelu_with_(approximation(approximate)?);
    "softplus" (this: &Tensor, beta: f64 = 1, threshold: f64 = 20) =>
        this.softplus_with(SoftplusOptions::new().with_beta(beta).with_threshold(threshold));
    "elu" (this: &Tensor, alpha: f64 = 1, scale: f64 = 1, input_scale: f64 = 1) =>
        this.elu_with(EluOptions::from(alpha).with_scale(scale).with_input_scale(input_scale));
    "elu_" (this: &Tensor, alpha: f64 = 1, scale: f64 = 1, input_scale: f64 = 1) =>
        this.elu_with_(EluOptions::from(alpha).with_scale(scale).with_input_scale(input_scale));
    "celu" (this: &Tensor, alpha: f64 = 1) => this.celu_with(alpha);
    "celu_" (this: &Tensor, alpha: f64 = 1) => this.celu_with_(alpha);
    "leaky_relu" (this: &Tensor, negative_slope: f64 = 0.01) =>
        this.leaky_relu_with(negative_slope);
    "leaky_relu_" (this: &Tensor, negative_slope: f64 = 0.01) =>
        this.leaky_relu_with_(negative_slope);
    "prelu" (this: &Tensor, weight: &Tensor) => this.prelu(weight);
    "rrelu" (
        this: &Tensor, lower: Option<f64>, upper: Option<f64>, training: bool = false,
        _generator: &Value,
    ) => this.rrelu_with(slopes(lower, upper, training));
    "rrelu_" (
        this: &Tensor, lower: Option<f64>, upper: Option<f64>, training: bool = false,
        _generator: &Value,
    ) => this.copy_(&this.deep_clone()?.rrelu_with(slopes(lower, upper, training))?);
    "rrelu_with_noise_functional" (
        this: &Tensor, noise: &Tensor, lower: Option<f64>, upper: Option<f64>, training: bool = false,
        _generator: &Value,
    ) => {
        let y = this.rrelu_with(slopes(lower, upper, training))?;
        let drawn = || aten::r#where(&this.lt(0)?, y.detach() / this.detach(), 1);
        let noise = if training { drawn()? } else { noise.deep_clone()? };
        Ok((y, noise))
    };
    "_prelu_kernel" (this: &Tensor, weight: &Tensor) => aten::r#where(&this.gt(0)?, this, this * weight);
    "log_sigmoid_forward" (this: &Tensor) =>
        Ok((this.log_sigmoid()?, this.detach().abs()?.neg()?.exp()?));
    "hardtanh" (this: &Tensor, min_val: f64 = -1, max_val: f64 = 1) =>
        this.hardtanh_with((min_val, max_val));
    "hardtanh_" (this: &Tensor, min_val: f64 = -1, max_val: f64 = 1) =>
        this.hardtanh_with_((min_val, max_val));
    "hardshrink" (this: &Tensor, lambd: f64 = 0.5) => this.hardshrink_with(lambd);
    "softshrink" (this: &Tensor, lambd: f64 = 0.5) => this.softshrink_with(lambd);
    "threshold" (this: &Tensor, threshold: Scalar, value: Scalar) =>
        this.threshold(threshold, value);
    "threshold_" (this: &Tensor, threshold: Scalar, value: Scalar) =>
        this.threshold_(threshold, value);
    "glu" (this: &Tensor, dim: i64 = -1) => this.glu(dim);
};

fn slopes(lower: Option<f64>, upper: Option<f64>, training: bool) -> RreluOptions<'static> {
    with!(RreluOptions::new().with_train(training), with_lower(lower), with_upper(upper))
}

fn approximation(name: &str) -> Result<GeluApproximation> {
    match name {
        "none" => Ok(GeluApproximation::None),
        "tanh" => Ok(GeluApproximation::Tanh),
        other => Err(unknown("approximate", other)),
    }
}

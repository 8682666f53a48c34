//! What PyTorch has in `torch.nn`: modules, linear layers and RMS norms.

use anyhow::Result;
use aten::{LinearOptions, RmsNormOptions, Tensor};
use checkpoint::Weights;

/// A forward pass that owns its weights.
pub(crate) type Module = Box<dyn Fn(&Tensor) -> aten::Result<Tensor>>;

/// Reads the linear layers of `parent`, given their name, inputs, outputs and if they have a bias.
pub(crate) fn linears(
    weights: &Weights,
    parent: String,
) -> impl Fn(&str, i64, i64, bool) -> Result<Module> {
    move |name, inputs, outputs, bias| {
        let get = |part, sizes: &[i64]| weights.get(&format!("{parent}.{name}.{part}"), sizes);
        let weight = get("weight", &[outputs, inputs])?;
        let bias = bias.then(|| get("bias", &[outputs])).transpose()?;
        Ok(Box::new(move |x| x.linear_with(&weight, LinearOptions::new().with_bias(&bias))))
    }
}

pub(crate) fn rms_norm(weights: &Weights, name: &str, width: i64, eps: f64) -> Result<Module> {
    let weight = weights.get(&format!("{name}.weight"), &[width])?;
    let options = RmsNormOptions::new().with_eps(eps);
    Ok(Box::new(move |x| x.rms_norm_with([width], options.with_weight(&weight))))
}

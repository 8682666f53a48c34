//! Rotary position embeddings. Elements `i` and `i + size / 2` of a head form a pair, which is
//! turned by the token's position times the pair's frequency.

use std::f64::consts::TAU;

use aten::{Result, Tensor, TensorOptions};

use crate::nn::Module;
use crate::rope_config::{RopeConfig, Scaling};

/// Returns a function from positions to the module that rotates heads at them. It adapts the
/// frequencies to the text's length on the device, so a graph does that too.
pub(crate) fn rope(c: RopeConfig, to: TensorOptions) -> Result<impl Fn(&Tensor) -> Result<Module>> {
    let table = |value: &dyn Fn(usize) -> f64| {
        let values = (0..c.pairs).map(|i| value(i) as f32).collect();
        Tensor::from_vec(values, [c.pairs as i64])?.to(to.device())
    };
    let (short, long) = (table(&|i| frequency(&c, i, false))?, table(&|i| frequency(&c, i, true))?);
    let exponents = table(&|i| i as f64 / (1.0 - c.pairs as f64))?;
    Ok(move |positions: &Tensor| -> Result<Module> {
        let excess = || (positions.max()? + (1.0 - c.context))?.clamp_min(0);
        let stretch = || (excess()? * (c.factor / c.context))? + 1;
        let frequencies = match c.scaling {
            Scaling::Longrope { .. } => aten::r#where(&excess()?.gt(0)?, &long, &short)?,
            Scaling::Dynamic => (&short * stretch()?.pow(&exponents)?)?,
            _ => short.clone(),
        };
        let angles = (positions.unsqueeze(1)?.unsqueeze(3)? * frequencies)?;
        let angles = aten::cat(&[angles.neg()?, angles], -1)?;
        let cos = (angles.cos()? * c.amplitude)?.to(to.dtype())?;
        let sin = (angles.sin()? * c.amplitude)?.to(to.dtype())?;
        Ok(Box::new(move |x| (x * &cos)?.addcmul(&x.roll([x.size(-1)? / 2], [-1])?, &sin)))
    })
}

/// The frequency of pair `i`. Scaling slows it by up to `factor`, to make room for a longer text.
fn frequency(c: &RopeConfig, i: usize, is_long: bool) -> f64 {
    let plain = c.theta.powf(-(i as f64) / c.pairs as f64);
    let slowed = |share: f64| plain + (plain / c.factor - plain) * share.clamp(0.0, 1.0);
    match &c.scaling {
        Scaling::Default | Scaling::Dynamic => plain,
        Scaling::Linear => plain / c.factor,
        Scaling::Llama3 { low, high } => slowed((high - plain * c.context / TAU) / (high - low)),
        Scaling::Yarn { first, last } => slowed((i as f64 - first) / (last - first)),
        Scaling::Longrope { short, long } => plain / if is_long { long[i] } else { short[i] },
    }
}

//! The settings of the rotary embeddings, as transformers 4 and 5 write them in `config.json`.

use std::f64::consts::TAU;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// The settings, checked and with the defaults filled in.
#[derive(Clone)]
pub(crate) struct RopeConfig {
    /// Half of a head's size.
    pub(crate) pairs: usize,
    pub(crate) theta: f64,
    /// The length of text before scaling, and how many times longer scaling makes it.
    pub(crate) context: f64,
    pub(crate) factor: f64,
    /// Multiplies the rotated queries and keys.
    pub(crate) amplitude: f64,
    pub(crate) scaling: Scaling,
}

#[derive(Clone)]
pub(crate) enum Scaling {
    Default,
    /// Slows every pair.
    Linear,
    /// Raises `theta` as the text outgrows the context.
    Dynamic,
    /// Slows the pairs that turn under `low` times in the context, and not those over `high`.
    Llama3 {
        low: f64,
        high: f64,
    },
    /// Slows the pairs from index `last` on, and not those up to `first`.
    Yarn {
        first: f64,
        last: f64,
    },
    /// Divides each pair's frequency by `short`, or by `long` once the text outgrows the context.
    Longrope {
        short: Vec<f64>,
        long: Vec<f64>,
    },
}

/// The keys at the top of `config.json`.
#[derive(Deserialize)]
pub(crate) struct RopeKeys {
    rope_scaling: Option<Parameters>,
    rope_parameters: Option<Parameters>,
    rope_theta: Option<f64>,
    partial_rotary_factor: Option<f64>,
    original_max_position_embeddings: Option<f64>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
struct Parameters {
    rope_type: Option<String>,
    r#type: Option<String>,
    rope_theta: Option<f64>,
    partial_rotary_factor: Option<f64>,
    original_max_position_embeddings: Option<f64>,
    factor: Option<f64>,
    attention_factor: Option<f64>,
    low_freq_factor: Option<f64>,
    high_freq_factor: Option<f64>,
    beta_fast: Option<f64>,
    beta_slow: Option<f64>,
    mscale: Option<f64>,
    mscale_all_dim: Option<f64>,
    truncate: Option<bool>,
    short_factor: Option<Vec<f64>>,
    long_factor: Option<Vec<f64>>,
    full_attention: Option<IgnoredAny>,
    sliding_attention: Option<IgnoredAny>,
}

impl RopeKeys {
    /// `positions` is the model's `max_position_embeddings`.
    pub(crate) fn resolve(&self, head_size: u32, positions: u32) -> Result<RopeConfig> {
        let old = self.rope_scaling.clone().filter(|p| *p != Parameters::default());
        let p = old.or(self.rope_parameters.clone()).unwrap_or_default();
        let kind = p.rope_type.as_deref().or(p.r#type.as_deref()).unwrap_or("default");
        ensure!(
            p.full_attention.or(p.sliding_attention).is_none(),
            "rope_parameters for each type of layer are not supported"
        );
        // Without scaling, transformers' Llama ignores this setting.
        let part = p.partial_rotary_factor.or(self.partial_rotary_factor).unwrap_or(1.0);
        ensure!(part == 1.0 || kind == "default", "a partial_rotary_factor is not supported");
        ensure!(
            head_size.is_multiple_of(2) && head_size > if kind == "dynamic" { 2 } else { 0 },
            "{kind} rotary embeddings cannot turn a head_dim of {head_size}"
        );

        let (pairs, positions) = (head_size as usize / 2, f64::from(positions));
        let theta = positive("rope_theta", p.rope_theta.or(self.rope_theta).or(Some(10_000.0)))?;
        let original = self.original_max_position_embeddings.or(p.original_max_position_embeddings);
        let (context, factor) = match kind {
            "default" => (positions, Some(1.0)),
            "linear" | "dynamic" => (positions, p.factor),
            "llama3" | "yarn" | "longrope" => {
                let context = original.unwrap_or(positions);
                (context, p.factor.or((kind != "llama3").then_some(positions / context)))
            }
            _ => bail!("the rope_type {kind:?} is not supported"),
        };
        let context = positive("original_max_position_embeddings", Some(context))?;
        let factor = positive("factor", factor)?;
        let (amplitude, scaling) = (1.0, Scaling::Default);
        let mut config = RopeConfig { pairs, theta, context, factor, amplitude, scaling };
        (config.scaling, config.amplitude) = match kind {
            "linear" => (Scaling::Linear, 1.0),
            "dynamic" => (Scaling::Dynamic, 1.0),
            "llama3" => (p.llama3()?, 1.0),
            "yarn" => p.yarn(&config)?,
            "longrope" => p.longrope(&config)?,
            _ => (Scaling::Default, 1.0),
        };
        Ok(config)
    }
}

impl Parameters {
    fn llama3(&self) -> Result<Scaling> {
        let low = positive("low_freq_factor", self.low_freq_factor)?;
        let high = positive("high_freq_factor", self.high_freq_factor)?;
        Ok(Scaling::Llama3 { low, high: high.max(low) })
    }

    fn yarn(&self, c: &RopeConfig) -> Result<(Scaling, f64)> {
        let nonzero = |value: Option<f64>| value.filter(|&value| value != 0.0);
        // The index of the pair that turns so many times in the context.
        let pair = |turns: f64| c.pairs as f64 * (c.context / (turns * TAU)).log(c.theta);
        let mut first = pair(positive("beta_fast", nonzero(self.beta_fast).or(Some(32.0)))?);
        let mut last = pair(positive("beta_slow", nonzero(self.beta_slow).or(Some(1.0)))?);
        if self.truncate.unwrap_or(true) {
            (first, last) = (first.floor(), last.ceil());
        }
        (first, last) = (first.max(0.0), last.min(2.0 * c.pairs as f64 - 1.0));
        if first == last {
            last += 0.001;
        }
        let gain = |mscale: f64| 1.0 + 0.1 * mscale * c.factor.max(1.0).ln();
        let mscales = nonzero(self.mscale).zip(nonzero(self.mscale_all_dim));
        let amplitude = mscales.map_or(gain(1.0), |(own, all)| gain(own) / gain(all));
        Ok((Scaling::Yarn { first, last }, self.attention_factor.unwrap_or(amplitude)))
    }

    fn longrope(&self, c: &RopeConfig) -> Result<(Scaling, f64)> {
        let list = |name, list: &Option<Vec<f64>>| {
            let fits = |list: &Vec<f64>| list.len() == c.pairs && list.iter().all(|&x| x > 0.0);
            let error = || format!("longrope needs {} positive numbers as {name}", c.pairs);
            list.clone().filter(fits).with_context(error)
        };
        let short = list("short_factor", &self.short_factor)?;
        let long = list("long_factor", &self.long_factor)?;
        let amplitude = (1.0 + c.factor.max(1.0).log(c.context)).sqrt();
        Ok((Scaling::Longrope { short, long }, self.attention_factor.unwrap_or(amplitude)))
    }
}

fn positive(name: &str, value: Option<f64>) -> Result<f64> {
    let error = || format!("the rotary embeddings need a positive number as {name}");
    value.filter(|&value| value > 0.0).with_context(error)
}

//! From logits to tokens, with the steps of transformers' `generate` in its order.

use anyhow::{Result, ensure};
use aten::{ScalarType, Tensor};
use serde::Deserialize;

/// How tokens are chosen, as far as the flags or a checkpoint say.
#[derive(Clone, Copy, Debug, Default, Deserialize, clap::Args)]
pub(crate) struct Sampling {
    /// Divides the logits; 0 always takes the likeliest token [default: 1]
    #[arg(long, value_name = "T", value_parser = |text: &str| temperature(text.parse()?))]
    temperature: Option<f64>,
    /// Samples among the K likeliest tokens; 0 keeps them all [default: 50]
    #[arg(long, value_name = "K")]
    top_k: Option<u32>,
    /// Samples among the fewest of those whose probabilities add up to P [default: 1]
    #[arg(long, value_name = "P", value_parser = |text: &str| top_p(text.parse()?))]
    top_p: Option<f64>,
    /// Above 1, makes the tokens that a sample already has less likely [default: 1]
    #[arg(long, value_name = "R", value_parser = |text: &str| penalty(text.parse()?))]
    repetition_penalty: Option<f64>,
}

fn temperature(value: f64) -> Result<f64> {
    ensure!(value.is_finite() && value >= 0.0, "expected 0 or a positive number as temperature");
    Ok(value)
}

fn top_p(value: f64) -> Result<f64> {
    ensure!((0.0..=1.0).contains(&value), "expected a number from 0 to 1 as top_p");
    Ok(value)
}

fn penalty(value: f64) -> Result<f64> {
    ensure!(value.is_finite() && value > 0.0, "expected a positive number as repetition_penalty");
    Ok(value)
}

/// Chooses the next token of each row of a batch, without leaving the device.
#[derive(Clone, Copy)]
pub(crate) struct Sampler {
    temperature: f64,
    top_k: i64,
    top_p: f64,
    penalty: f64,
}

impl Sampler {
    /// A flag goes before the checkpoint's setting, and that before transformers' default.
    pub(crate) fn new(flags: Sampling, saved: Sampling) -> Result<Self> {
        Ok(Self {
            temperature: temperature(flags.temperature.or(saved.temperature).unwrap_or(1.0))?,
            top_k: flags.top_k.or(saved.top_k).unwrap_or(50).into(),
            top_p: top_p(flags.top_p.or(saved.top_p).unwrap_or(1.0))?,
            penalty: penalty(flags.repetition_penalty.or(saved.repetition_penalty).unwrap_or(1.0))?,
        })
    }

    /// Whether [`choose`](Self::choose) needs to know the tokens that each row has.
    pub(crate) fn penalizes(self) -> bool {
        self.penalty != 1.0
    }

    /// From logits `[batch, vocabulary]` to tokens `[batch, 1]`. `seen` has the logits' sizes, and
    /// is true for the tokens to penalize.
    pub(crate) fn choose(self, mut logits: Tensor, seen: Option<&Tensor>) -> aten::Result<Tensor> {
        if let Some(seen) = seen {
            logits = logits.to(ScalarType::Float)?;
            let (negative, positive) = ((&logits * self.penalty)?, (&logits / self.penalty)?);
            let penalized = aten::r#where(&logits.lt(0)?, &negative, &positive)?;
            logits = aten::r#where(seen, &penalized, &logits)?;
        }
        if self.temperature == 0.0 {
            return logits.argmax_with(1)?.unsqueeze(1);
        }
        let scores = (logits.to(ScalarType::Float)? / self.temperature)?;
        if self.top_k > 0 {
            let (best, _) = scores.topk(scores.size(1)?.min(self.top_k))?;
            // Tokens that tie with the last of the best stay in.
            scores.masked_fill_(&scores.lt(best.narrow(1, -1, 1)?)?, f64::NEG_INFINITY)?;
        }
        if self.top_p < 1.0 {
            let (ascending, order) = scores.sort()?;
            let unlikely = ascending.softmax(1)?.cumsum(1)?.le(1.0 - self.top_p)?;
            // The likeliest token always stays in.
            unlikely.select(1, -1)?.fill_(false)?;
            scores.masked_fill_(&unlikely.scatter(1, &order, &unlikely)?, f64::NEG_INFINITY)?;
        }
        scores.softmax(1)?.multinomial(1)
    }
}

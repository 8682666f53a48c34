//! What a checkpoint says about generating from it.

use anyhow::{Result, bail};
use checkpoint::Checkpoint;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::sampling::Sampling;

/// The special tokens and the defaults for sampling.
#[derive(Debug, Default, Deserialize)]
pub struct Settings {
    pub(crate) bos_token_id: Option<u32>,
    eos_token_id: Option<TokenIds>,
    #[serde(flatten)]
    pub(crate) sampling: Sampling,
    #[serde(flatten)]
    others: Map<String, Value>,
}

/// The value of `eos_token_id`.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a token id or a list of them")]
pub enum TokenIds {
    /// One id.
    One(u32),
    /// Any number of them.
    Many(Vec<u32>),
}

/// Settings that change transformers' tokens and that we lack, by the number that turns them off.
const UNSUPPORTED: [(Option<f64>, &str); 3] = [
    (
        Some(0.0),
        "min_length min_new_tokens min_p epsilon_cutoff eta_cutoff no_repeat_ngram_size \
         encoder_no_repeat_ngram_size penalty_alpha",
    ),
    (
        Some(1.0),
        "num_beams num_return_sequences typical_p encoder_repetition_penalty guidance_scale",
    ),
    (
        None,
        "top_h bad_words_ids force_words_ids constraints sequence_bias suppress_tokens \
         begin_suppress_tokens forced_bos_token_id forced_eos_token_id stop_strings max_time \
         exponential_decay_length_penalty token_healing watermarking_config dola_layers \
         prompt_lookup_num_tokens assistant_early_exit use_mtp",
    ),
];

impl Settings {
    /// These special tokens, and transformers' defaults for sampling.
    pub fn new(bos_token_id: Option<u32>, eos_token_id: Option<TokenIds>) -> Self {
        Self { bos_token_id, eos_token_id, ..Self::default() }
    }

    /// Reads `generation_config.json`, or `config.json` if there is none, as transformers does.
    pub fn read(checkpoint: &Checkpoint) -> Result<Self> {
        for file in ["generation_config.json", "config.json"] {
            let Some(settings) = checkpoint.json::<Self>(file)? else { continue };
            if let Some((name, value)) = settings.others.iter().find(|(n, v)| is_unsupported(n, v))
            {
                bail!("{file}: {name} is set to {value}, which is not supported");
            }
            return Ok(settings);
        }
        Ok(Self::default())
    }

    pub(crate) fn is_end_of_text(&self, token: u32) -> bool {
        match &self.eos_token_id {
            Some(TokenIds::One(id)) => *id == token,
            Some(TokenIds::Many(ids)) => ids.contains(&token),
            None => false,
        }
    }
}

fn is_unsupported(name: &str, value: &Value) -> bool {
    let is_off = |off| match value {
        Value::Null | Value::Bool(false) => true,
        Value::Number(number) => number.as_f64() == off,
        Value::Array(items) => items.is_empty(),
        _ => false,
    };
    let is_among = |names: &str| names.split(' ').any(|other| other == name);
    UNSUPPORTED.iter().any(|&(off, names)| is_among(names) && !is_off(off))
        || name == "cache_implementation" && value == "quantized"
}

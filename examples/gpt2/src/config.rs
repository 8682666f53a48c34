//! A checkpoint's `config.json`.

use anyhow::{Result, ensure};
use checkpoint::Checkpoint;
use generation::{ActivationName, Settings, Spec, TokenIds};
use serde::Deserialize;

/// The settings that bear on inference. One that is left out has transformers' default.
#[derive(Deserialize)]
#[serde(default)]
pub(crate) struct Config {
    pub(crate) vocab_size: u32,
    #[serde(alias = "max_position_embeddings")]
    pub(crate) n_positions: u32,
    #[serde(alias = "hidden_size")]
    pub(crate) n_embd: u32,
    #[serde(alias = "num_attention_heads")]
    pub(crate) n_head: u32,
    #[serde(alias = "num_hidden_layers")]
    pub(crate) n_layer: u32,
    pub(crate) n_inner: Option<u32>,
    pub(crate) activation_function: ActivationName,
    pub(crate) layer_norm_epsilon: f64,
    pub(crate) scale_attn_weights: bool,
    pub(crate) scale_attn_by_inverse_layer_idx: bool,
    pub(crate) tie_word_embeddings: bool,
    bos_token_id: Option<u32>,
    eos_token_id: Option<TokenIds>,
}

impl Config {
    pub(crate) fn read(checkpoint: &Checkpoint) -> Result<Self> {
        let config: Self = checkpoint.config("gpt2")?;
        let Self { n_embd, n_head, .. } = config;
        ensure!(
            n_embd > 0 && n_embd.is_multiple_of(n_head),
            "config.json: n_embd {n_embd} is not a positive multiple of n_head {n_head}"
        );
        Ok(config)
    }

    pub(crate) fn spec(&self) -> Spec {
        Spec {
            prefix: "transformer.",
            vocabulary: self.vocab_size,
            context: self.n_positions,
            trained_context: self.n_positions,
            layers: self.n_layer,
            key_sizes: [self.n_head.into(), (self.n_embd / self.n_head).into()],
            window: None,
            settings: Settings::new(self.bos_token_id, self.eos_token_id.clone()),
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            vocab_size: 50257,
            n_positions: 1024,
            n_embd: 768,
            n_head: 12,
            n_layer: 12,
            n_inner: None,
            activation_function: ActivationName::GeluNew,
            layer_norm_epsilon: 1e-5,
            scale_attn_weights: true,
            scale_attn_by_inverse_layer_idx: false,
            tie_word_embeddings: true,
            bos_token_id: Some(50256),
            eos_token_id: Some(TokenIds::One(50256)),
        }
    }
}

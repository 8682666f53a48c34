//! The shape of the checkpoint that `--write-tiny` writes.

use std::path::Path;

use anyhow::Result;
use generation::tiny::{self, VOCABULARY};
use serde_json::json;

const WIDTH: i64 = 32;
const KEYS: i64 = WIDTH / 2;
const INNER: i64 = 48;
const LAYERS: i64 = 2;

pub(crate) fn write(folder: &Path) -> Result<()> {
    let config = json!({
        "model_type": "llama",
        "vocab_size": VOCABULARY,
        "max_position_embeddings": 128,
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "tie_word_embeddings": true,
        "attention_bias": true,
        "mlp_bias": true,
        "bos_token_id": VOCABULARY - 1,
        "eos_token_id": VOCABULARY - 1,
    });
    let mut weights = Vec::new();
    let mut add = |name: &str, sizes: &[i64], mean: f64| {
        weights.push((format!("model.{name}"), sizes.to_vec(), mean));
    };
    add("embed_tokens.weight", &[VOCABULARY, WIDTH], 0.0);
    add("norm.weight", &[WIDTH], 1.0);
    for layer in 0..LAYERS {
        for name in ["input_layernorm", "post_attention_layernorm"] {
            add(&format!("layers.{layer}.{name}.weight"), &[WIDTH], 1.0);
        }
        for (name, sizes) in [
            ("self_attn.q_proj", [WIDTH, WIDTH]),
            ("self_attn.k_proj", [KEYS, WIDTH]),
            ("self_attn.v_proj", [KEYS, WIDTH]),
            ("self_attn.o_proj", [WIDTH, WIDTH]),
            ("mlp.gate_proj", [INNER, WIDTH]),
            ("mlp.up_proj", [INNER, WIDTH]),
            ("mlp.down_proj", [WIDTH, INNER]),
        ] {
            add(&format!("layers.{layer}.{name}.weight"), &sizes, 0.0);
            add(&format!("layers.{layer}.{name}.bias"), &sizes[..1], 0.0);
        }
    }
    tiny::write(folder, &config, weights)
}

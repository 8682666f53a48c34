//! The shape of the checkpoint that `--write-tiny` writes.

use std::path::Path;

use anyhow::Result;
use generation::tiny::{self, VOCABULARY};
use serde_json::json;

const CONTEXT: i64 = 128;
const WIDTH: i64 = 32;
const LAYERS: i64 = 2;

pub(crate) fn write(folder: &Path) -> Result<()> {
    let config = json!({
        "model_type": "gpt2",
        "vocab_size": VOCABULARY,
        "n_positions": CONTEXT,
        "n_embd": WIDTH,
        "n_layer": LAYERS,
        "n_head": 4,
        "bos_token_id": VOCABULARY - 1,
        "eos_token_id": VOCABULARY - 1,
    });
    let mut weights = Vec::new();
    let mut add = |name: &str, sizes: &[i64], mean: f64| {
        weights.push((format!("transformer.{name}"), sizes.to_vec(), mean));
    };
    add("wte.weight", &[VOCABULARY, WIDTH], 0.0);
    add("wpe.weight", &[CONTEXT, WIDTH], 0.0);
    add("ln_f.weight", &[WIDTH], 1.0);
    add("ln_f.bias", &[WIDTH], 0.0);
    for layer in 0..LAYERS {
        for (name, sizes, mean) in [
            ("ln_1", &[WIDTH][..], 1.0),
            ("attn.c_attn", &[WIDTH, 3 * WIDTH], 0.0),
            ("attn.c_proj", &[WIDTH, WIDTH], 0.0),
            ("ln_2", &[WIDTH], 1.0),
            ("mlp.c_fc", &[WIDTH, 4 * WIDTH], 0.0),
            ("mlp.c_proj", &[4 * WIDTH, WIDTH], 0.0),
        ] {
            add(&format!("h.{layer}.{name}.weight"), sizes, mean);
            add(&format!("h.{layer}.{name}.bias"), &sizes[sizes.len() - 1..], 0.0);
        }
    }
    tiny::write(folder, &config, weights)
}

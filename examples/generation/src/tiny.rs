//! Tiny checkpoints with seeded weights, in transformers' format. They speak only noise.

use std::fs;
use std::path::Path;

use anyhow::{Context, Error, Result, ensure};
use aten::{Device, safetensors};
use checkpoint::tokenizers::models::bpe::{BPE, Vocab};
use checkpoint::tokenizers::pre_tokenizers::byte_level::ByteLevel;
use checkpoint::tokenizers::{self, AddedToken, Tokenizer};
use serde_json::Value;

/// The tokenizer has a token for each byte, then end-of-text.
pub const VOCABULARY: i64 = 257;

/// A weight's name, its sizes, and the mean of its values.
pub type Weight = (String, Vec<i64>, f64);

/// Writes `config`, a tokenizer and the weights to `folder`, which must be new or empty.
pub fn write(folder: &Path, config: &Value, weights: Vec<Weight>) -> Result<()> {
    write_files(folder, config, weights)
        .with_context(|| format!("cannot write to {}", folder.display()))
}

fn write_files(folder: &Path, config: &Value, weights: Vec<Weight>) -> Result<()> {
    fs::create_dir_all(folder)?;
    ensure!(fs::read_dir(folder)?.next().is_none(), "the folder is not empty");
    fs::write(folder.join("config.json"), format!("{config:#}\n"))?;
    write_tokenizer(&folder.join("tokenizer.json")).map_err(Error::from_boxed)?;
    aten::manual_seed(0)?;
    let mut tensors = Vec::new();
    for (name, sizes, mean) in weights {
        tensors.push((name, ((aten::randn(sizes, Device::CPU)? * 0.2)? + mean)?));
    }
    Ok(safetensors::save(folder.join("model.safetensors"), tensors)?)
}

fn write_tokenizer(path: &Path) -> tokenizers::Result<()> {
    let mut bytes = Vec::from_iter(ByteLevel::alphabet());
    bytes.sort_unstable();
    let vocabulary: Vocab = bytes.into_iter().map(String::from).zip(0..).collect();
    let model = BPE::builder().vocab_and_merges(vocabulary, Vec::new()).build()?;
    let byte_level = ByteLevel::default().add_prefix_space(false);
    let mut tokenizer = Tokenizer::new(model);
    tokenizer.with_pre_tokenizer(Some(byte_level)).with_decoder(Some(byte_level));
    tokenizer.add_special_tokens([AddedToken::from("<|endoftext|>", true)])?;
    tokenizer.save(path, true)
}

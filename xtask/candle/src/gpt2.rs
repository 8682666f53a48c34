//! GPT-2 on candle, with its fused layer norm and softmax and its cache of keys and values.

use std::{collections::HashMap, path::Path, time::Instant};

use anyhow::{Context, Result};
use candle_core::{Device, Tensor, safetensors};
use candle_nn::{kv_cache::KvCache, ops};
use philox::Generator;

use crate::timing::{Measurement, PROMPT, TEMPERATURE, TOP_K};

const HEAD_WIDTH: usize = 64;

struct Gpt2 {
    weights: HashMap<String, Tensor>,
}

impl Gpt2 {
    fn weight(&self, name: &str) -> Result<&Tensor> {
        self.weights.get(&format!("transformer.{name}")).with_context(|| format!("no {name}"))
    }

    fn pair(&self, name: &str) -> Result<[&Tensor; 2]> {
        Ok([self.weight(&format!("{name}.weight"))?, self.weight(&format!("{name}.bias"))?])
    }

    fn norm(&self, name: &str, x: &Tensor) -> Result<Tensor> {
        let [weight, bias] = self.pair(name)?;
        Ok(ops::layer_norm(x, weight, bias, 1e-5)?)
    }

    fn linear(&self, name: &str, x: &Tensor) -> Result<Tensor> {
        let [weight, bias] = self.pair(name)?;
        Ok(x.matmul(&weight.t()?)?.broadcast_add(bias)?)
    }

    /// Adds a token to the caches, and returns the logits of the next.
    fn step(&self, token: usize, caches: &mut [KvCache]) -> Result<Vec<f32>> {
        let (tokens, position) = (self.weight("wte.weight")?, caches[0].current_seq_len());
        let place = self.weight("wpe.weight")?.narrow(0, position, 1)?;
        let mut x = (tokens.narrow(0, token, 1)? + place)?;
        for (layer, cache) in caches.iter_mut().enumerate() {
            let name = |part| format!("h.{layer}.{part}");
            let qkv = self.linear(&name("attn.c_attn"), &self.norm(&name("ln_1"), &x)?)?;
            let qkv = qkv.reshape((3, (), 1, HEAD_WIDTH))?;
            let (keys, values) = cache.append(&qkv.get(1)?, &qkv.get(2)?)?;
            let scores = (qkv.get(0)?.matmul(&keys.t()?)? / (HEAD_WIDTH as f64).sqrt())?;
            let mixed = ops::softmax_last_dim(&scores)?.matmul(&values)?.reshape((1, ()))?;
            x = (x + self.linear(&name("attn.c_proj"), &mixed)?)?;
            let wide = self.linear(&name("mlp.c_fc"), &self.norm(&name("ln_2"), &x)?)?;
            x = (x + self.linear(&name("mlp.c_proj"), &wide.gelu()?)?)?;
        }
        Ok(self.norm("ln_f", &x)?.matmul(&tokens.t()?)?.flatten_all()?.to_vec1()?)
    }
}

/// Top-k sampling with PyTorch's draws, so that the ids can be compared.
fn choose(logits: &[f32], generator: &Generator) -> Result<usize> {
    let least = *logits.to_vec().select_nth_unstable_by(TOP_K - 1, |a, b| b.total_cmp(a)).1;
    let weight = |&x: &f32| if x < least { 0.0 } else { ((x - least) / TEMPERATURE).exp() };
    let mut scores = vec![0.0; logits.len()];
    generator.sampler().race(&Vec::from_iter(logits.iter().map(weight)), &mut scores)?;
    (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).context("no logits")
}

pub(crate) fn measure(folder: &Path, layers: usize, context: usize) -> Result<Measurement> {
    let mut weights = safetensors::load(folder.join("model.safetensors"), &Device::Cpu)?;
    // As `candle_nn::Linear` has them.
    for (name, weight) in &mut weights {
        if name.contains(".c_") && weight.rank() == 2 {
            *weight = weight.t()?.contiguous()?;
        }
    }
    let (model, generator) = (Gpt2 { weights }, Generator::with_seed(philox::Device::CPU, 0));
    let mut caches = vec![KvCache::new(1, context); layers];
    let (mut ids, mut start) = (PROMPT.to_vec(), Instant::now());
    // The prompt and the first decoding step are not timed, on any side.
    let untimed = PROMPT.len() + 1;
    for position in 0..context - 1 {
        if position == untimed {
            start = Instant::now();
        }
        let logits = model.step(ids[position], &mut caches)?;
        if position + 1 == ids.len() {
            ids.push(choose(&logits, &generator)?);
        }
    }
    let micros = start.elapsed().as_secs_f64() * 1e6 / (context - 1 - untimed) as f64;
    Ok(Measurement { micros, sample: Some(ids.into_iter().map(|id| id as f64).collect()) })
}

//! The network of Llama, Qwen2 and Mistral. Each function reads a module's weights and returns its
//! forward pass, as a closure that owns them. `twin.py` is the same network in PyTorch.

use anyhow::Result;
use aten::{AttentionOptions, Tensor};
use checkpoint::Weights;
use generation::{Input, Model, token_tables};

use crate::config::Config;
use crate::nn::{self, Module};
use crate::rope;

/// A module that also takes the model's input, the rotation of its tokens and a layer's cache.
type Layer = Box<dyn Fn(&Tensor, &Input, &Module, &Tensor) -> aten::Result<Tensor>>;

pub(crate) fn llama(c: &Config, weights: &Weights) -> Result<impl Model + use<>> {
    let sizes = [c.vocabulary.into(), c.width];
    let (embed_tokens, lm_head) = token_tables(weights, "embed_tokens.weight", sizes, c.tied)?;
    let layers = (0..c.layers).map(|i| block(c, weights, i)).collect::<Result<Vec<_>>>()?;
    let norm = nn::rms_norm(weights, "norm", c.width, c.eps)?;
    let rope = rope::rope(c.rope.clone(), lm_head.options())?;
    Ok(move |input: &Input, cache: &[Tensor]| {
        let mut x = aten::embedding(&embed_tokens, &input.tokens)?;
        let rotate = rope(&input.positions)?;
        for (block, cache) in layers.iter().zip(cache) {
            x = block(&x, input, &rotate, cache)?;
        }
        norm(&x.select(1, -1)?)?.linear(&lm_head)
    })
}

fn block(c: &Config, weights: &Weights, i: u32) -> Result<Layer> {
    let norm = |name| nn::rms_norm(weights, &format!("layers.{i}.{name}"), c.width, c.eps);
    let (attention_norm, attention) = (norm("input_layernorm")?, attention(c, weights, i)?);
    let (mlp_norm, mlp) = (norm("post_attention_layernorm")?, mlp(c, weights, i)?);
    Ok(Box::new(move |x, input, rotate, cache| {
        let x = (x + attention(&attention_norm(x)?, input, rotate, cache))?;
        &x + mlp(&mlp_norm(&x)?)
    }))
}

fn attention(c: &Config, weights: &Weights, i: u32) -> Result<Layer> {
    let linear = nn::linears(weights, format!("layers.{i}.self_attn"));
    let (queries, keys) = (c.heads * c.head_size, c.key_heads * c.head_size);
    let sliding = c.is_sliding(i);
    let q_proj = linear("q_proj", c.width, queries, c.qkv_bias)?;
    let k_proj = linear("k_proj", c.width, keys, c.qkv_bias)?;
    let v_proj = linear("v_proj", c.width, keys, c.qkv_bias)?;
    let o_proj = linear("o_proj", queries, c.width, c.out_bias)?;
    Ok(Box::new(move |x, input, rotate, cache| {
        let [batch, time, _] = x.shape()?;
        let sizes = [batch, time, -1, cache.size(-1)?];
        let q = rotate(&q_proj(x)?.view(sizes)?.transpose(1, 2)?)?;
        let k = rotate(&k_proj(x)?.view(sizes)?.transpose(1, 2)?)?;
        let v = v_proj(x)?.view(sizes)?.transpose(1, 2)?;
        cache.index_copy_(3, &input.slots, &aten::stack(&[k, v], 0)?)?;
        let (k, v) = (cache.select(0, 0)?, cache.select(0, 1)?);
        let mask = if sliding { &input.sliding_mask } else { &input.mask };
        let options = AttentionOptions::new().with_mask(mask).with_grouped_heads(true);
        let y = aten::scaled_dot_product_attention_with(&q, &k, &v, options)?;
        o_proj(&y.transpose(1, 2)?.flatten(2, 3)?)
    }))
}

fn mlp(c: &Config, weights: &Weights, i: u32) -> Result<Module> {
    let linear = nn::linears(weights, format!("layers.{i}.mlp"));
    let activation = c.activation;
    let gate_proj = linear("gate_proj", c.width, c.inner, c.mlp_bias)?;
    let up_proj = linear("up_proj", c.width, c.inner, c.mlp_bias)?;
    let down_proj = linear("down_proj", c.inner, c.width, c.mlp_bias)?;
    Ok(Box::new(move |x| down_proj(&(activation(&gate_proj(x)?)? * up_proj(x))?)))
}

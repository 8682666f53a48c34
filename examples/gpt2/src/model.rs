//! The GPT-2 network.

use anyhow::Result;
use aten::{Activation, AttentionOptions, LayerNormOptions, LinearOptions, Tensor};
use checkpoint::Weights;
use generation::{ActivationName, Input, Model, token_tables};

use crate::config::Config;

pub(crate) struct Gpt2 {
    token_embedding: Tensor,
    position_embedding: Tensor,
    blocks: Vec<Block>,
    norm: LayerNorm,
    head: Tensor,
}

impl Gpt2 {
    pub(crate) fn load(config: &Config, weights: &Weights) -> Result<Self> {
        let width = config.n_embd.into();
        let (sizes, tied) = ([config.vocab_size.into(), width], config.tie_word_embeddings);
        let (token_embedding, head) = token_tables(weights, "wte.weight", sizes, tied)?;
        let blocks = (0..config.n_layer).map(|index| Block::load(config, weights, index));
        Ok(Self {
            token_embedding,
            position_embedding: weights.get("wpe.weight", &[config.n_positions.into(), width])?,
            blocks: blocks.collect::<Result<_>>()?,
            norm: LayerNorm::load(config, weights, "ln_f")?,
            head,
        })
    }
}

impl Model for Gpt2 {
    fn forward(&self, input: &Input, cache: &[Tensor]) -> aten::Result<Tensor> {
        let mut x = (aten::embedding(&self.token_embedding, &input.tokens)?
            + aten::embedding(&self.position_embedding, &input.positions)?)?;
        for (block, cache) in self.blocks.iter().zip(cache) {
            x = block.feed_forward(&block.attention(&x, input, cache)?)?;
        }
        self.norm.forward(&x.select(1, -1)?)?.linear(&self.head)
    }
}

struct Block {
    heads: i64,
    scale: f64,
    activation: Activation,
    attention_norm: LayerNorm,
    qkv: Linear,
    attention_out: Linear,
    feed_forward_norm: LayerNorm,
    up: Linear,
    down: Linear,
}

impl Block {
    fn load(config: &Config, weights: &Weights, index: u32) -> Result<Self> {
        let width = config.n_embd.into();
        let inner = config.n_inner.map_or(4 * width, i64::from);
        let mut scale = 1.0;
        if config.scale_attn_weights {
            scale /= f64::from(config.n_embd / config.n_head).sqrt();
        }
        if config.scale_attn_by_inverse_layer_idx {
            scale /= f64::from(index + 1);
        }
        let norm = |name| LayerNorm::load(config, weights, &format!("h.{index}.{name}"));
        let linear = |name, sizes| Linear::load(weights, &format!("h.{index}.{name}"), sizes);
        Ok(Self {
            heads: config.n_head.into(),
            scale,
            activation: match config.activation_function {
                ActivationName::GeluNew => Activation::GeluTanh,
                ActivationName::Gelu => Activation::Gelu,
                ActivationName::Relu => Activation::Relu,
                ActivationName::Silu => Activation::Silu,
            },
            attention_norm: norm("ln_1")?,
            qkv: linear("attn.c_attn", [width, 3 * width])?,
            attention_out: linear("attn.c_proj", [width, width])?,
            feed_forward_norm: norm("ln_2")?,
            up: linear("mlp.c_fc", [width, inner])?,
            down: linear("mlp.c_proj", [inner, width])?,
        })
    }

    fn attention(&self, x: &Tensor, input: &Input, cache: &Tensor) -> aten::Result<Tensor> {
        let qkv = self.qkv.forward(&self.attention_norm.forward(x)?, LinearOptions::new())?;
        // To [3, batch, heads, tokens, head size].
        let qkv =
            qkv.view([x.size(0)?, x.size(1)?, 3, self.heads, -1])?.permute([2, 0, 3, 1, 4])?;
        cache.index_copy_(3, &input.slots, &qkv.narrow(0, 1, 2)?)?;

        let (query, keys, values) = (qkv.select(0, 0)?, cache.select(0, 0)?, cache.select(0, 1)?);
        let options = AttentionOptions::new().with_mask(&input.mask).with_scale(self.scale);
        let y = aten::scaled_dot_product_attention_with(&query, &keys, &values, options)?;
        let y = y.transpose(1, 2)?.reshape(x.sizes())?;
        self.attention_out.forward(&y, LinearOptions::new().with_residual(x))
    }

    fn feed_forward(&self, x: &Tensor) -> aten::Result<Tensor> {
        let y = self.feed_forward_norm.forward(x)?;
        let y = self.up.forward(&y, LinearOptions::new().with_activation(self.activation))?;
        self.down.forward(&y, LinearOptions::new().with_residual(x))
    }
}

struct Linear {
    weight: Tensor,
    bias: Tensor,
}

impl Linear {
    /// transformers' `Conv1D` stores the transpose of a linear layer's weight.
    fn load(weights: &Weights, name: &str, sizes: [i64; 2]) -> Result<Self> {
        let [weight, bias] = weights.pair(name, &sizes, sizes[1])?;
        Ok(Self { weight: weight.t()?.contiguous()?, bias })
    }

    fn forward<'a>(&'a self, x: &Tensor, options: LinearOptions<'a>) -> aten::Result<Tensor> {
        x.linear_with(&self.weight, options.with_bias(&self.bias))
    }
}

struct LayerNorm {
    weight: Tensor,
    bias: Tensor,
    eps: f64,
}

impl LayerNorm {
    fn load(config: &Config, weights: &Weights, name: &str) -> Result<Self> {
        let [weight, bias] = weights.pair(name, &[config.n_embd.into()], config.n_embd.into())?;
        Ok(Self { weight, bias, eps: config.layer_norm_epsilon })
    }

    fn forward(&self, x: &Tensor) -> aten::Result<Tensor> {
        let options = LayerNormOptions::new().with_weight(&self.weight).with_bias(&self.bias);
        x.layer_norm_with(self.weight.sizes(), options.with_eps(self.eps))
    }
}

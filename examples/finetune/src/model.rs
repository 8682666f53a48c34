//! GPT-2 with the names and the layout that transformers gives its tensors.

use aten::{AttentionOptions, Causal, GeluApproximation, Result, Tensor};
use aten_nn::{Dropout, Embedding, LayerNorm, Module, NormConfig, init, loss};
use serde::Deserialize;

/// The settings in `config.json` that bear on training.
#[derive(Deserialize)]
pub(crate) struct Config {
    vocab_size: i64,
    pub(crate) n_positions: i64,
    n_embd: i64,
    n_head: i64,
    n_layer: u16,
    n_inner: Option<i64>,
    layer_norm_epsilon: f64,
    embd_pdrop: f64,
    attn_pdrop: f64,
    resid_pdrop: f64,
    activation_function: String,
    scale_attn_weights: Option<bool>,
    scale_attn_by_inverse_layer_idx: Option<bool>,
    tie_word_embeddings: Option<bool>,
}

impl Config {
    /// Whether the model is the one that this file defines.
    pub(crate) fn is_plain(&self) -> bool {
        self.activation_function == "gelu_new"
            && self.scale_attn_weights != Some(false)
            && self.scale_attn_by_inverse_layer_idx != Some(true)
            && self.tie_word_embeddings != Some(false)
    }

    fn norm(&self) -> Result<LayerNorm> {
        LayerNorm::new_with([self.n_embd], NormConfig::new().with_eps(self.layer_norm_epsilon))
    }
}

/// A linear layer whose weight is `[inputs, outputs]`.
#[derive(Module)]
struct Conv1d {
    weight: Tensor,
    bias: Tensor,
}

impl Conv1d {
    fn new(inputs: i64, outputs: i64) -> Result<Self> {
        Ok(Self { weight: init::parameter([inputs, outputs])?, bias: init::parameter([outputs])? })
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let [batch, time, _] = x.shape()?;
        self.bias.addmm(&x.flatten(0, 1)?, &self.weight)?.view([batch, time, -1])
    }
}

#[derive(Module)]
struct Block {
    ln_1: LayerNorm,
    #[module(rename = "attn.c_attn")]
    qkv: Conv1d,
    #[module(rename = "attn.c_proj")]
    out: Conv1d,
    ln_2: LayerNorm,
    #[module(rename = "mlp.c_fc")]
    up: Conv1d,
    #[module(rename = "mlp.c_proj")]
    down: Conv1d,
    heads: i64,
    attention_dropout: Dropout,
    dropout: Dropout,
}

impl Block {
    fn new(config: &Config) -> Result<Self> {
        let (width, inner) = (config.n_embd, config.n_inner.unwrap_or(4 * config.n_embd));
        Ok(Self {
            ln_1: config.norm()?,
            qkv: Conv1d::new(width, 3 * width)?,
            out: Conv1d::new(width, width)?,
            ln_2: config.norm()?,
            up: Conv1d::new(width, inner)?,
            down: Conv1d::new(inner, width)?,
            heads: config.n_head,
            attention_dropout: Dropout::new(config.attn_pdrop)?,
            dropout: Dropout::new(config.resid_pdrop)?,
        })
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let [batch, time, _] = x.shape()?;
        let qkv =
            self.qkv.forward(&self.ln_1.forward(x)?)?.view([batch, time, 3, self.heads, -1])?;
        let qkv = qkv.permute([2, 0, 3, 1, 4])?.unbind(0)?;
        let options = AttentionOptions::new().with_causal(Causal::UpperLeft);
        let options = options.with_dropout(self.attention_dropout.chance());
        let mixed = aten::scaled_dot_product_attention_with(&qkv[0], &qkv[1], &qkv[2], options)?;
        let x =
            (x + self.dropout.forward(self.out.forward(&mixed.transpose(1, 2)?.flatten(2, 3)?)))?;
        let hidden =
            self.up.forward(&self.ln_2.forward(&x)?)?.gelu_with(GeluApproximation::Tanh)?;
        x + self.dropout.forward(self.down.forward(&hidden))
    }
}

#[derive(Module)]
pub(crate) struct Gpt2 {
    wte: Embedding,
    wpe: Embedding,
    drop: Dropout,
    h: Vec<Block>,
    ln_f: LayerNorm,
}

impl Gpt2 {
    /// A model whose weights have yet to be loaded.
    pub(crate) fn new(config: &Config) -> Result<Self> {
        init::skip(|| {
            Ok(Self {
                wte: Embedding::new(config.vocab_size, config.n_embd)?,
                wpe: Embedding::new(config.n_positions, config.n_embd)?,
                drop: Dropout::new(config.embd_pdrop)?,
                h: (0..config.n_layer).map(|_| Block::new(config)).collect::<Result<_>>()?,
                ln_f: config.norm()?,
            })
        })
    }

    /// The loss of predicting each of `ids` from those before it.
    pub(crate) fn loss(&self, ids: &Tensor) -> Result<Tensor> {
        let x =
            self.drop.forward(self.wte.forward(ids)? + self.wpe.weight.slice(0, ..ids.size(1)?))?;
        let x = self.ln_f.forward(self.h.iter().try_fold(x, |x, block| block.forward(&x)))?;
        let logits = x.slice(1, ..-1)?.linear(&self.wte.weight)?;
        loss::cross_entropy(&logits.flatten(0, 1)?, &ids.slice(1, 1..)?.flatten(0, 1)?)
    }
}

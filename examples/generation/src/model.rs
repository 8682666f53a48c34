//! What the decoding loop and a model know of each other.

use anyhow::Result;
use aten::Tensor;
use checkpoint::Weights;
use serde::Deserialize;

use crate::settings::Settings;

/// A network that predicts the next token.
pub trait Model {
    /// Returns the logits `[batch, vocabulary]` of what follows the input.
    ///
    /// `cache` has each layer's keys and values, as `[2, batch, heads, capacity, head size]`. The
    /// model writes those of the input at its [slots](Input::slots), and attends to all of them.
    fn forward(&self, input: &Input, cache: &[Tensor]) -> aten::Result<Tensor>;
}

impl<F: Fn(&Input, &[Tensor]) -> aten::Result<Tensor>> Model for F {
    fn forward(&self, input: &Input, cache: &[Tensor]) -> aten::Result<Tensor> {
        self(input, cache)
    }
}

/// The next tokens of a batch, which are the prompts at first and then one token for each row.
#[derive(Debug)]
pub struct Input {
    /// The ids, as `[batch, tokens]`.
    pub tokens: Tensor,
    /// How far each token is from the start of its text. It broadcasts to `[batch, tokens]`.
    pub positions: Tensor,
    /// Where the tokens go in the cache, as `[tokens]`.
    pub slots: Tensor,
    /// The slots that each token sees. It broadcasts to `[batch, heads, tokens, capacity]`.
    pub mask: Tensor,
    /// The same for a layer that sees only the model's [window](Spec::window).
    pub sliding_mask: Tensor,
}

/// What must be known of a model before its weights are read.
#[derive(Debug)]
pub struct Spec {
    /// What comes before the weights' names in a checkpoint that was saved with its head.
    pub prefix: &'static str,
    /// The number of token ids.
    pub vocabulary: u32,
    /// The most tokens that a text may have.
    pub context: u32,
    /// The length of text that the model was made for. A longer one gets a warning.
    pub trained_context: u32,
    /// The number of layers.
    pub layers: u32,
    /// The number of heads that a layer's keys have, and their size.
    pub key_sizes: [i64; 2],
    /// How many tokens a sliding layer sees, the newest included.
    pub window: Option<u32>,
    /// The special tokens and the defaults for sampling.
    pub settings: Settings,
}

/// Reads the embedding called `input`, and the head. If they are `tied`, a checkpoint may store
/// either one, or both.
pub fn token_tables(
    weights: &Weights,
    input: &str,
    sizes: [i64; 2],
    tied: bool,
) -> Result<(Tensor, Tensor)> {
    let (output, table) = ("lm_head.weight", |name| weights.get(name, &sizes));
    match (weights.contains(input), weights.contains(output)) {
        (true, false) if tied => table(input).map(|table| (table.clone(), table)),
        (false, true) if tied => table(output).map(|table| (table.clone(), table)),
        _ => Ok((table(input)?, table(output)?)),
    }
}

/// An activation, by any of its names in a `config.json`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActivationName {
    /// GELU with a hyperbolic tangent.
    #[serde(alias = "gelu_fast", alias = "gelu_pytorch_tanh")]
    GeluNew,
    /// The exact GELU.
    Gelu,
    /// ReLU.
    Relu,
    /// SiLU.
    #[serde(alias = "swish")]
    Silu,
}

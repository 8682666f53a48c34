//! A checkpoint's `config.json`, and how the three architectures read it.

use anyhow::{Context, Result, bail, ensure};
use aten::{GeluApproximation, Tensor};
use checkpoint::Checkpoint;
use generation::{ActivationName, Settings, Spec};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use crate::rope_config::{RopeConfig, RopeKeys};

/// The cache is made whole before the first token, so a text may only be twice as long as the model
/// was made for, or this long if that is more.
const MIN_CONTEXT: u32 = 4096;

/// The settings that bear on inference, checked and with the defaults filled in.
pub(crate) struct Config {
    pub(crate) vocabulary: u32,
    pub(crate) layers: u32,
    pub(crate) width: i64,
    pub(crate) inner: i64,
    pub(crate) heads: i64,
    pub(crate) key_heads: i64,
    pub(crate) head_size: i64,
    pub(crate) activation: fn(&Tensor) -> aten::Result<Tensor>,
    pub(crate) eps: f64,
    pub(crate) tied: bool,
    pub(crate) qkv_bias: bool,
    pub(crate) out_bias: bool,
    pub(crate) mlp_bias: bool,
    pub(crate) rope: RopeConfig,
    trained_context: u32,
    context: u32,
    window: Option<u32>,
    /// Says which layers have the window. Without it, those from `first_sliding` on do.
    layer_types: Option<Vec<LayerType>>,
    first_sliding: u32,
}

#[derive(Deserialize)]
struct File {
    model_type: Architecture,
    vocab_size: u32,
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    hidden_act: Option<ActivationName>,
    max_position_embeddings: Option<u32>,
    rms_norm_eps: Option<f64>,
    tie_word_embeddings: Option<bool>,
    attention_bias: Option<bool>,
    mlp_bias: Option<bool>,
    use_sliding_window: Option<bool>,
    /// Leaving it out gives the default window, and `null` gives none.
    #[serde(default, deserialize_with = "present")]
    sliding_window: Option<Option<u32>>,
    max_window_layers: Option<u32>,
    layer_types: Option<Vec<LayerType>>,
    is_causal: Option<bool>,
    quantization_config: Option<IgnoredAny>,
    per_layer_config: Option<IgnoredAny>,
    #[serde(flatten)]
    rope: RopeKeys,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Architecture {
    Llama,
    Qwen2,
    Mistral,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum LayerType {
    FullAttention,
    SlidingAttention,
}

fn present<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Option<u32>>, D::Error> {
    Deserialize::deserialize(value).map(Some)
}

impl Config {
    pub(crate) fn read(checkpoint: &Checkpoint) -> Result<Self> {
        Self::new(checkpoint.config_of(&["llama", "qwen2", "mistral"])?).context("config.json")
    }

    fn new(file: File) -> Result<Self> {
        use Architecture::{Llama, Mistral, Qwen2};

        ensure!(file.quantization_config.is_none(), "a quantization_config is not supported");
        ensure!(file.per_layer_config.is_none(), "a per_layer_config is not supported");
        ensure!(file.is_causal != Some(false), "is_causal is false, which is not supported");
        let (architecture, layers) = (file.model_type, file.num_hidden_layers);
        let heads = file.num_attention_heads;
        let key_heads = file.num_key_value_heads.unwrap_or(heads);
        ensure!(layers > 0, "num_hidden_layers is 0");
        ensure!(
            heads > 0 && heads.is_multiple_of(key_heads),
            "num_attention_heads {heads} is not a positive multiple of num_key_value_heads \
             {key_heads}"
        );
        let head_size = file.head_dim.unwrap_or(file.hidden_size / heads);
        let positions = file.max_position_embeddings.unwrap_or(match architecture {
            Llama => 2048,
            Qwen2 => 32_768,
            Mistral => 131_072,
        });
        ensure!(positions > 0, "max_position_embeddings is 0");

        let window = file.sliding_window.unwrap_or(Some(4096));
        let (window, first_sliding, context) = match architecture {
            // Llama has no window. Given one, transformers 5 trims its cache to it and version 4
            // does not, so only a text that fits in it has one right continuation.
            Llama => (None, 0, file.sliding_window.flatten()),
            Qwen2 if file.use_sliding_window != Some(true) => (None, 0, None),
            Qwen2 => (window, file.max_window_layers.unwrap_or(28), None),
            Mistral => (window, 0, None),
        };
        ensure!(window != Some(0), "sliding_window is 0");
        if let Some(types) = &file.layer_types {
            let count = types.len();
            ensure!(count == layers as usize, "{count} layer_types do not fit {layers} layers");
            if window.is_none() && types.contains(&LayerType::SlidingAttention) {
                bail!("layer_types has a sliding layer, but this model uses no sliding_window");
            }
        }
        let rope = file.rope.resolve(head_size, positions)?;
        let trained_context = positions.max((rope.context * rope.factor) as u32);
        let limit = trained_context.saturating_mul(2).max(MIN_CONTEXT);
        let attention_bias = architecture == Llama && file.attention_bias == Some(true);
        Ok(Self {
            vocabulary: file.vocab_size,
            layers,
            width: file.hidden_size.into(),
            inner: file.intermediate_size.into(),
            heads: heads.into(),
            key_heads: key_heads.into(),
            head_size: head_size.into(),
            activation: match file.hidden_act.unwrap_or(ActivationName::Silu) {
                ActivationName::GeluNew => |x| x.gelu_with(GeluApproximation::Tanh),
                ActivationName::Gelu => Tensor::gelu,
                ActivationName::Relu => Tensor::relu,
                ActivationName::Silu => Tensor::silu,
            },
            eps: file.rms_norm_eps.unwrap_or(1e-6),
            tied: file.tie_word_embeddings == Some(true),
            qkv_bias: attention_bias || architecture == Qwen2,
            out_bias: attention_bias,
            mlp_bias: architecture == Llama && file.mlp_bias == Some(true),
            rope,
            trained_context,
            context: context.unwrap_or(limit).min(limit),
            window,
            layer_types: file.layer_types,
            first_sliding,
        })
    }

    /// Whether a layer sees only the window, if there is one.
    pub(crate) fn is_sliding(&self, layer: u32) -> bool {
        match &self.layer_types {
            Some(types) => types[layer as usize] == LayerType::SlidingAttention,
            None => layer >= self.first_sliding,
        }
    }

    pub(crate) fn spec(&self, settings: Settings) -> Spec {
        Spec {
            prefix: "model.",
            vocabulary: self.vocabulary,
            context: self.context,
            trained_context: self.trained_context,
            layers: self.layers,
            key_sizes: [self.key_heads, self.head_size],
            window: self.window,
            settings,
        }
    }
}

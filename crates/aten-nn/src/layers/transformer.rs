//! The layers of "Attention Is All You Need", as `torch.nn` has them.

use aten::{Activation, LinearOptions, Result, Tensor};

use super::{
    AttentionConfig, Dropout, Input, LayerNorm, Linear, LinearConfig, Masks, MultiheadAttention,
    NormConfig,
};
use crate::base::{call, config};
use crate::{Module, init};

config! {
    /// The optional arguments of the Transformer's layers.
    TransformerConfig {
        /// Sets the width inside the feed-forward network, which is 2048.
        with_dim_feedforward => dim_feedforward: i64 = 2048,
        /// Sets the chance of every dropout, which is 0.1.
        with_dropout => dropout: f64 = 0.1,
        /// Sets the activation of the feed-forward network, which is `Relu`.
        with_activation => activation: Activation = Activation::Relu,
        /// Sets the `eps` of the normalisations.
        with_layer_norm_eps => layer_norm_eps: f64 = 1e-5,
        /// Takes and gives `[batch, length, width]`, and not `[length, batch, width]`.
        with_batch_first => batch_first: bool = false,
        /// Normalizes before each block, and not after its sum with the input.
        with_norm_first => norm_first: bool = false,
        /// With `false`, no layer has a bias.
        with_bias => bias: bool = true,
    }
}

impl TransformerConfig {
    fn attention(self, width: i64, heads: i64) -> Result<MultiheadAttention> {
        let config = AttentionConfig::new().with_dropout(self.dropout).with_bias(self.bias);
        MultiheadAttention::new_with(width, heads, config.with_batch_first(self.batch_first))
    }

    fn linear(self, inputs: i64, outputs: i64) -> Result<Linear> {
        Linear::new_with(inputs, outputs, LinearConfig::new().with_bias(self.bias))
    }

    fn norm(self, width: i64) -> Result<LayerNorm> {
        LayerNorm::new_with(
            [width],
            NormConfig::new().with_eps(self.layer_norm_eps).with_bias(self.bias),
        )
    }

    fn wiring(self) -> Result<Wiring> {
        Ok(Wiring {
            dropout: Dropout::new(self.dropout)?,
            activation: self.activation,
            norm_first: self.norm_first,
        })
    }
}

/// How a layer joins its blocks.
#[derive(Clone, Debug, Module)]
struct Wiring {
    dropout: Dropout,
    activation: Activation,
    norm_first: bool,
}

impl Wiring {
    fn residual(
        &self,
        x: Tensor,
        norm: &LayerNorm,
        block: impl FnOnce(&Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        match self.norm_first {
            true => &x + self.dropout.forward(block(&norm.forward(&x)?)),
            false => norm.forward(&x + self.dropout.forward(block(&x))),
        }
    }

    fn feed_forward(&self, x: &Tensor, [up, down]: [&Linear; 2]) -> Result<Tensor> {
        let options = LinearOptions::new().with_bias(&up.bias).with_activation(self.activation);
        down.forward(self.dropout.forward(x.linear_with(&up.weight, options)))
    }
}

/// Self-attention and a feed-forward network.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
pub struct TransformerEncoderLayer {
    /// The self-attention.
    pub self_attn: MultiheadAttention,
    /// The first layer of the feed-forward network.
    pub linear1: Linear,
    /// Its second layer.
    pub linear2: Linear,
    /// The normalisation of the self-attention.
    pub norm1: LayerNorm,
    /// That of the feed-forward network.
    pub norm2: LayerNorm,
    wiring: Wiring,
}

impl TransformerEncoderLayer {
    /// A layer with PyTorch's initial values.
    #[track_caller]
    pub fn new(width: i64, heads: i64) -> Result<Self> {
        Self::new_with(width, heads, TransformerConfig::new())
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(width: i64, heads: i64, config: TransformerConfig) -> Result<Self> {
        call("TransformerEncoderLayer::new", || {
            Ok(Self {
                self_attn: config.attention(width, heads)?,
                linear1: config.linear(width, config.dim_feedforward)?,
                linear2: config.linear(config.dim_feedforward, width)?,
                norm1: config.norm(width)?,
                norm2: config.norm(width)?,
                wiring: config.wiring()?,
            })
        })
    }

    /// Encodes a sequence.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        self.forward_with(x, Masks::new())
    }

    /// [`forward`](Self::forward) with masks.
    #[track_caller]
    pub fn forward_with(&self, x: impl Input, masks: Masks<'_>) -> Result<Tensor> {
        let (x, wiring) = (x.into_tensor()?, &self.wiring);
        call("TransformerEncoderLayer", || {
            let x =
                wiring.residual(x, &self.norm1, |x| self.self_attn.forward_with(x, x, x, masks))?;
            wiring.residual(x, &self.norm2, |x| {
                wiring.feed_forward(x, [&self.linear1, &self.linear2])
            })
        })
    }
}

/// Self-attention, attention to an encoder's result, and a feed-forward network.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
pub struct TransformerDecoderLayer {
    /// The self-attention.
    pub self_attn: MultiheadAttention,
    /// The attention to the encoder's result.
    pub multihead_attn: MultiheadAttention,
    /// The first layer of the feed-forward network.
    pub linear1: Linear,
    /// Its second layer.
    pub linear2: Linear,
    /// The normalisation of the self-attention.
    pub norm1: LayerNorm,
    /// That of the other attention.
    pub norm2: LayerNorm,
    /// That of the feed-forward network.
    pub norm3: LayerNorm,
    wiring: Wiring,
}

impl TransformerDecoderLayer {
    /// A layer with PyTorch's initial values.
    #[track_caller]
    pub fn new(width: i64, heads: i64) -> Result<Self> {
        Self::new_with(width, heads, TransformerConfig::new())
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(width: i64, heads: i64, config: TransformerConfig) -> Result<Self> {
        call("TransformerDecoderLayer::new", || {
            Ok(Self {
                self_attn: config.attention(width, heads)?,
                multihead_attn: config.attention(width, heads)?,
                linear1: config.linear(width, config.dim_feedforward)?,
                linear2: config.linear(config.dim_feedforward, width)?,
                norm1: config.norm(width)?,
                norm2: config.norm(width)?,
                norm3: config.norm(width)?,
                wiring: config.wiring()?,
            })
        })
    }

    /// Decodes a sequence, given the encoder's result.
    #[track_caller]
    pub fn forward(&self, x: impl Input, memory: &Tensor) -> Result<Tensor> {
        self.forward_with(x, memory, [Masks::new(); 2])
    }

    /// [`forward`](Self::forward) with the masks of the self-attention, and those of the memory.
    #[track_caller]
    pub fn forward_with(
        &self,
        x: impl Input,
        memory: &Tensor,
        [own, other]: [Masks<'_>; 2],
    ) -> Result<Tensor> {
        let (x, wiring) = (x.into_tensor()?, &self.wiring);
        call("TransformerDecoderLayer", || {
            let x =
                wiring.residual(x, &self.norm1, |x| self.self_attn.forward_with(x, x, x, own))?;
            let x = wiring.residual(x, &self.norm2, |x| {
                self.multihead_attn.forward_with(x, memory, memory, other)
            })?;
            wiring.residual(x, &self.norm3, |x| {
                wiring.feed_forward(x, [&self.linear1, &self.linear2])
            })
        })
    }
}

/// A stack of [`TransformerEncoderLayer`]s.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
pub struct TransformerEncoder {
    /// The layers.
    pub layers: Vec<TransformerEncoderLayer>,
    /// The normalisation after the last.
    pub norm: Option<LayerNorm>,
}

impl TransformerEncoder {
    /// `count` copies of a layer, which all start with its values, as in PyTorch.
    #[track_caller]
    pub fn new(
        layer: &TransformerEncoderLayer,
        count: usize,
        norm: impl Into<Option<LayerNorm>>,
    ) -> Result<Self> {
        Ok(Self { layers: copies(layer, count)?, norm: norm.into() })
    }

    /// Encodes a sequence.
    #[track_caller]
    pub fn forward(&self, x: impl Input) -> Result<Tensor> {
        self.forward_with(x, Masks::new())
    }

    /// [`forward`](Self::forward) with masks.
    #[track_caller]
    pub fn forward_with(&self, x: impl Input, masks: Masks<'_>) -> Result<Tensor> {
        let x = x.into_tensor()?;
        call("TransformerEncoder", || {
            finish(
                self.layers.iter().try_fold(x, |x, layer| layer.forward_with(x, masks))?,
                self.norm.as_ref(),
            )
        })
    }
}

/// A stack of [`TransformerDecoderLayer`]s.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
pub struct TransformerDecoder {
    /// The layers.
    pub layers: Vec<TransformerDecoderLayer>,
    /// The normalisation after the last.
    pub norm: Option<LayerNorm>,
}

impl TransformerDecoder {
    /// `count` copies of a layer, which all start with its values, as in PyTorch.
    #[track_caller]
    pub fn new(
        layer: &TransformerDecoderLayer,
        count: usize,
        norm: impl Into<Option<LayerNorm>>,
    ) -> Result<Self> {
        Ok(Self { layers: copies(layer, count)?, norm: norm.into() })
    }

    /// Decodes a sequence, given the encoder's result.
    #[track_caller]
    pub fn forward(&self, x: impl Input, memory: &Tensor) -> Result<Tensor> {
        self.forward_with(x, memory, [Masks::new(); 2])
    }

    /// [`forward`](Self::forward) with the masks of the self-attention, and those of the memory.
    #[track_caller]
    pub fn forward_with(
        &self,
        x: impl Input,
        memory: &Tensor,
        masks: [Masks<'_>; 2],
    ) -> Result<Tensor> {
        let x = x.into_tensor()?;
        call("TransformerDecoder", || {
            let x =
                self.layers.iter().try_fold(x, |x, layer| layer.forward_with(x, memory, masks))?;
            finish(x, self.norm.as_ref())
        })
    }
}

/// An encoder and a decoder.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
pub struct Transformer {
    /// The encoder.
    pub encoder: TransformerEncoder,
    /// The decoder.
    pub decoder: TransformerDecoder,
}

impl Transformer {
    /// A model with PyTorch's initial values, and with these numbers of layers in its encoder and decoder.
    #[track_caller]
    pub fn new(width: i64, heads: i64, layers: [usize; 2]) -> Result<Self> {
        Self::new_with(width, heads, layers, TransformerConfig::new())
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(
        width: i64,
        heads: i64,
        layers: [usize; 2],
        config: TransformerConfig,
    ) -> Result<Self> {
        call("Transformer::new", || {
            let layer = TransformerEncoderLayer::new_with(width, heads, config)?;
            let encoder = TransformerEncoder::new(&layer, layers[0], config.norm(width)?)?;
            let layer = TransformerDecoderLayer::new_with(width, heads, config)?;
            let model = Self {
                encoder,
                decoder: TransformerDecoder::new(&layer, layers[1], config.norm(width)?)?,
            };
            for matrix in model.parameters().iter().filter(|parameter| parameter.dim() > 1) {
                init::xavier_uniform_(matrix, 1.0)?;
            }
            Ok(model)
        })
    }

    /// Encodes `source`, and decodes `target` with that.
    #[track_caller]
    pub fn forward(&self, source: impl Input, target: impl Input) -> Result<Tensor> {
        self.forward_with(source, target, [Masks::new(); 3])
    }

    /// [`forward`](Self::forward) with the masks of the source, of the target and of the memory.
    #[track_caller]
    pub fn forward_with(
        &self,
        source: impl Input,
        target: impl Input,
        [own, rest @ ..]: [Masks<'_>; 3],
    ) -> Result<Tensor> {
        self.decoder.forward_with(target, &self.encoder.forward_with(source, own)?, rest)
    }
}

#[track_caller]
fn copies<M: Module + Clone>(layer: &M, count: usize) -> Result<Vec<M>> {
    call("deep_clone", || (0..count).map(|_| layer.deep_clone()).collect())
}

fn finish(x: Tensor, norm: Option<&LayerNorm>) -> Result<Tensor> {
    norm.map_or(Ok(x.clone()), |norm| norm.forward(x))
}

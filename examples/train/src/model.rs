//! A GPT whose tokens are bytes.

use aten::{AttentionOptions, Causal, GeluApproximation, Result, ScalarType, Tensor};
use aten_nn::c10d::ProcessGroup;
use aten_nn::distributed::{ShardOptions, gather, shard, shard_with};
use aten_nn::{Dropout, Embedding, LayerNorm, Linear, Module, init, loss};

use crate::flags::Flags;

#[derive(Clone, Module)]
struct Block {
    heads: i64,
    attention_norm: LayerNorm,
    qkv: Linear,
    out: Linear,
    mlp_norm: LayerNorm,
    up: Linear,
    down: Linear,
    dropout: Dropout,
}

impl Block {
    fn new(&Flags { width, heads, dropout, .. }: &Flags) -> Result<Self> {
        Ok(Self {
            heads,
            attention_norm: LayerNorm::new([width])?,
            qkv: Linear::new(width, 3 * width)?,
            out: Linear::new(width, width)?,
            mlp_norm: LayerNorm::new([width])?,
            up: Linear::new(width, 4 * width)?,
            down: Linear::new(4 * width, width)?,
            dropout: Dropout::new(dropout)?,
        })
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let [batch, time, _] = x.shape()?;
        let qkv = self.qkv.forward(self.attention_norm.forward(x))?;
        let qkv =
            qkv.view([batch, time, 3, self.heads, -1])?.permute([2, 0, 3, 1, 4])?.unbind(0)?;
        let causal = AttentionOptions::new().with_causal(Causal::UpperLeft);
        let mixed = aten::scaled_dot_product_attention_with(&qkv[0], &qkv[1], &qkv[2], causal)?;
        let x = (x + self.dropout.forward(self.out.forward(mixed.transpose(1, 2)?.flatten(2, 3))))?;
        let hidden = self.up.forward(self.mlp_norm.forward(&x))?.gelu_with(GeluApproximation::Tanh);
        x + self.dropout.forward(self.down.forward(hidden))
    }
}

#[derive(Clone, Module)]
pub(crate) struct Gpt {
    tokens: Embedding,
    positions: Embedding,
    blocks: Vec<Block>,
    norm: LayerNorm,
}

impl Gpt {
    /// The model on the rank's device. Each block is sharded as it is made, so no rank ever holds them all.
    pub(crate) fn new(flags: &Flags, world: &ProcessGroup) -> Result<Self> {
        let options = ShardOptions::new().with_autocast(true);
        let place = |block| if flags.shard { shard_with(block, world, options) } else { Ok(block) };
        let model = Self {
            tokens: Embedding::new(flags.vocabulary, flags.width)?,
            positions: Embedding::new(flags.context, flags.width)?,
            blocks: (0..flags.layers).map(|_| place(Block::new(flags)?)).collect::<Result<_>>()?,
            norm: LayerNorm::new([flags.width])?,
        };
        init::normal_(&model.tokens.weight, 0.0, 0.02)?;
        init::normal_(&model.positions.weight, 0.0, 0.02)?;
        if flags.shard { shard(model, world) } else { model.to(world.device()) }
    }

    /// The scores of the token after each of `ids`. Where nothing is sharded, `gather` only calls its closure.
    fn logits(&self, ids: &Tensor) -> Result<Tensor> {
        gather(&self.tokens, |tokens| {
            let x = gather(&self.positions, |all| {
                tokens.forward(ids)? + all.weight.slice(0, ..ids.size(1)?)
            })?;
            let x =
                self.blocks.iter().try_fold(x, |x, block| gather(block, |block| block.forward(&x)));
            gather(&self.norm, |norm| norm.forward(x))?.linear(&tokens.weight)
        })
    }

    /// The loss of predicting each token of `rows` from those before it.
    pub(crate) fn loss(&self, rows: &Tensor) -> Result<Tensor> {
        let logits = self.logits(&rows.slice(1, ..-1)?)?;
        loss::cross_entropy(&logits.flatten(0, 1)?, &rows.slice(1, 1..)?.flatten(0, 1)?)
    }

    /// `start`, followed by `count` bytes that the model draws.
    pub(crate) fn sample(&self, start: &[u8], count: usize) -> Result<Vec<u8>> {
        self.eval();
        let (mut bytes, [context, _]) = (start.to_vec(), self.positions.weight.shape()?);
        for _ in 0..count {
            let ids = Tensor::from_slice(&bytes, [1, bytes.len() as i64])?.slice(1, -context..)?;
            let ids = ids.to((ScalarType::Long, self.tokens.weight.device()))?;
            let scores = aten::no_grad(|| self.logits(&ids))?.index((0, -1, ..256))?;
            bytes.push((scores / 0.8)?.softmax(0)?.multinomial(1)?.item()?);
        }
        Ok(bytes)
    }
}

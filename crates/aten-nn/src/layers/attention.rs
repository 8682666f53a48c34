//! [`MultiheadAttention`].

use aten::{AttentionOptions, Causal, Result, ScalarType, Tensor};

use super::{Dropout, Linear, LinearConfig};
use crate::base::{call, config, ensure};
use crate::{Module, init};

config! {
    /// The optional arguments of [`MultiheadAttention::new_with`].
    AttentionConfig {
        /// Sets the chance that a weight is dropped in training.
        with_dropout => dropout: f64 = 0.0,
        /// With `false`, the projections have no bias.
        with_bias => bias: bool = true,
        /// Takes and gives `[batch, length, width]`, and not `[length, batch, width]`.
        with_batch_first => batch_first: bool = false,
        /// Sets the width of the keys, if that is not the width of the queries.
        with_kdim => kdim: Option<i64> = None,
        /// Sets the width of the values, if that is not the width of the queries.
        with_vdim => vdim: Option<i64> = None,
    }
}

config! {
    /// What hides keys from queries. As in `torch.nn`, a mask of bools is true where it hides, which is the
    /// opposite of [`aten::AttentionOptions::with_mask`]. A mask of floats is added to the scores.
    Masks<'a> {
        /// Sets a mask of sizes `[queries, keys]` or `[batch * heads, queries, keys]`.
        #[doc(alias = "attn_mask", alias = "src_mask", alias = "tgt_mask", alias = "memory_mask")]
        with_mask => mask: Option<&'a Tensor> = None,
        /// Sets a mask of sizes `[batch, keys]`.
        #[doc(alias = "key_padding_mask")]
        with_padding => padding: Option<&'a Tensor> = None,
        /// Hides later keys from each query. It needs no mask besides.
        #[doc(alias = "is_causal", alias = "generate_square_subsequent_mask")]
        with_causal => causal: bool = false,
    }
}

/// Attention with several heads, between projections.
#[derive(Clone, Debug, Module)]
#[non_exhaustive]
pub struct MultiheadAttention {
    /// The weights for the queries, the keys and the values, stacked, if those have one width.
    pub in_proj_weight: Option<Tensor>,
    /// The weight for the queries, if the three widths differ.
    pub q_proj_weight: Option<Tensor>,
    /// The weight for the keys, if the three widths differ.
    pub k_proj_weight: Option<Tensor>,
    /// The weight for the values, if the three widths differ.
    pub v_proj_weight: Option<Tensor>,
    /// The three biases, stacked.
    pub in_proj_bias: Option<Tensor>,
    /// The projection of the result.
    pub out_proj: Linear,
    dropout: Dropout,
    heads: i64,
    batch_first: bool,
}

impl MultiheadAttention {
    /// A layer with PyTorch's initial values. The heads share `width` evenly.
    #[track_caller]
    pub fn new(width: i64, heads: i64) -> Result<Self> {
        Self::new_with(width, heads, AttentionConfig::new())
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(width: i64, heads: i64, config: AttentionConfig) -> Result<Self> {
        call("MultiheadAttention::new", || {
            let even = heads > 0 && width > 0 && width % heads == 0;
            ensure!(even, Shape, "{heads} heads cannot share a width of {width} evenly");
            let out_proj =
                Linear::new_with(width, width, LinearConfig::new().with_bias(config.bias))?;
            out_proj.bias.iter().try_for_each(init::zeros_)?;
            let inputs = [None, config.kdim, config.vdim].map(|own| own.unwrap_or(width));
            let drawn = |wanted: bool, sizes: [i64; 2]| {
                let weight = wanted.then(|| init::parameter(sizes)).transpose()?;
                weight
                    .iter()
                    .try_for_each(|weight| init::xavier_uniform_(weight, 1.0))
                    .and(Ok(weight))
            };
            let [q, k, v] = inputs.map(|own| drawn(inputs != [width; 3], [width, own]));
            let zeros = || aten::zeros([3 * width], init::options().with_requires_grad(true));
            Ok(Self {
                in_proj_weight: drawn(inputs == [width; 3], [3 * width, width])?,
                q_proj_weight: q?,
                k_proj_weight: k?,
                v_proj_weight: v?,
                in_proj_bias: config.bias.then(zeros).transpose()?,
                out_proj,
                dropout: Dropout::new(config.dropout)?,
                heads,
                batch_first: config.batch_first,
            })
        })
    }

    /// The result for each query. The inputs may lack the batch dimension.
    #[track_caller]
    pub fn forward(&self, query: &Tensor, key: &Tensor, value: &Tensor) -> Result<Tensor> {
        self.forward_with(query, key, value, Masks::new())
    }

    /// [`forward`](Self::forward) with masks.
    #[track_caller]
    pub fn forward_with(
        &self,
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
        masks: Masks<'_>,
    ) -> Result<Tensor> {
        let [q, k, v] = self.project([query, key, value])?;
        let bias = self.bias(masks, &q, &k)?;
        let options = AttentionOptions::new().with_mask(&bias).with_dropout(self.dropout.chance());
        let options = if masks.causal { options.with_causal(Causal::UpperLeft) } else { options };
        let mixed = aten::scaled_dot_product_attention_with(&q, &k, &v, options)?;
        // As in PyTorch, the length is outermost in memory, which decides what a later dropout draws.
        let out = self.out_proj.forward(mixed.permute([2, 0, 1, 3])?.flatten(2, 3))?;
        match query.dim() {
            2 => out.squeeze(1),
            _ if self.batch_first => out.transpose(0, 1),
            _ => Ok(out),
        }
    }

    /// How much each query attends to each key, as `[batch, heads, queries, keys]`, without dropout.
    #[track_caller]
    #[doc(alias = "need_weights")]
    pub fn weights(
        &self,
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
        masks: Masks<'_>,
    ) -> Result<Tensor> {
        let [q, k, _] = self.project([query, key, value])?;
        let mut scores = (q.matmul(&k.transpose(2, 3)?)? / (q.size(3)? as f64).sqrt())?;
        if let Some(bias) = self.bias(masks, &q, &k)? {
            scores = (scores + bias)?;
        }
        if masks.causal {
            scores = (aten::full(&scores.sizes()[2..], f64::NEG_INFINITY, scores.options())?
                .triu(1)?
                + scores)?;
        }
        scores.softmax(3)
    }

    /// The queries, the keys and the values, as `[batch, heads, length, width]`.
    #[track_caller]
    fn project(&self, inputs: [&Tensor; 3]) -> Result<[Tensor; 3]> {
        let ranks = inputs.map(Tensor::dim);
        ensure!(
            matches!(ranks, [2, 2, 2] | [3, 3, 3]),
            Shape,
            "expected inputs of rank 2 or 3, got {ranks:?}"
        );
        call("MultiheadAttention", || {
            let third =
                |all: &Tensor, part: usize| all.chunk(3, 0).map(|parts| parts[part].clone());
            let linear =
                |x: &Tensor, weight: Tensor, bias| Linear::from_parts(weight, bias).forward(x);
            let is_self = inputs.iter().all(|input| input.id() == inputs[0].id());
            let together = self.in_proj_weight.clone().filter(|_| is_self);
            let together =
                together.map(|all| linear(inputs[0], all, self.in_proj_bias.clone())?.chunk(3, -1));
            let together = together.transpose()?;
            let separate = [&self.q_proj_weight, &self.k_proj_weight, &self.v_proj_weight];
            let [q, k, v] = [0, 1, 2].map(|part| {
                let bias = || self.in_proj_bias.as_ref().map(|all| third(all, part)).transpose();
                let x = match (&together, &self.in_proj_weight, separate[part]) {
                    (Some(parts), ..) => parts[part].clone(),
                    (_, Some(all), _) => linear(inputs[part], third(all, part)?, bias()?)?,
                    (.., own) => {
                        let cause = || {
                            aten::Error::new(aten::ErrorKind::InvalidArgument, "it has no weights")
                        };
                        linear(inputs[part], own.clone().ok_or_else(cause)?, bias()?)?
                    }
                };
                let x = match x.dim() {
                    2 => x.unsqueeze(0)?,
                    _ if self.batch_first => x,
                    _ => x.transpose(0, 1)?,
                };
                let [batch, length, width] = x.shape()?;
                x.reshape([batch, length, self.heads, width / self.heads])?.transpose(1, 2)
            });
            Ok([q?, k?, v?])
        })
    }

    /// What the masks add to the scores of these projected queries and keys.
    #[track_caller]
    fn bias(&self, masks: Masks<'_>, q: &Tensor, k: &Tensor) -> Result<Option<Tensor>> {
        call("MultiheadAttention", || {
            let ([batch, heads, queries, _], keys) = (q.shape()?, k.size(2)?);
            let added = |mask: &Tensor, sizes: &[i64]| match mask.dtype() {
                ScalarType::Bool => {
                    aten::r#where(mask, f64::NEG_INFINITY, 0.0)?.to(q.dtype())?.reshape(sizes)
                }
                _ => mask.to(q.dtype())?.reshape(sizes),
            };
            let mask = masks.mask.map(|mask| {
                let (got, each) = (mask.sizes(), [batch * heads, queries, keys]);
                ensure!(
                    got == each || got == &each[1..],
                    Shape,
                    "the mask has sizes {got:?}, not {each:?} or {:?}",
                    &each[1..]
                );
                added(mask, &[batch, heads, queries, keys][if got == each { 0 } else { 2 }..])
            });
            let padding = masks.padding.map(|padding| {
                let got = padding.sizes();
                let fits = got == [batch, keys] || (batch, got) == (1, &[keys]);
                ensure!(fits, Shape, "the padding mask has sizes {got:?}, not {:?}", [batch, keys]);
                added(padding, &[batch, 1, 1, keys])
            });
            match (mask.transpose()?, padding.transpose()?) {
                (Some(mask), Some(padding)) => (mask + padding).map(Some),
                (mask, padding) => Ok(mask.or(padding)),
            }
        })
    }
}

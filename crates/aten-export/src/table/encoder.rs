//! The fast path of `nn.TransformerEncoderLayer`, which a strict export under `no_grad` has as one op.

use aten::{Activation, AttentionOptions, LayerNormOptions, LinearOptions, Result, Tensor};

use super::Table;
use super::matmul::refuse;

pub(super) const TABLE: Table = &[overloads! {
    "_transformer_encoder_layer_fwd" (
        src: &Tensor, embed_dim: i64, num_heads: i64, qkv_weight: &Tensor, qkv_bias: &Tensor,
        proj_weight: &Tensor, proj_bias: &Tensor, use_gelu: bool, norm_first: bool, eps: f64,
        norm_weight_1: &Tensor, norm_bias_1: &Tensor, norm_weight_2: &Tensor, norm_bias_2: &Tensor,
        ffn_weight_1: &Tensor, ffn_bias_1: &Tensor, ffn_weight_2: &Tensor, ffn_bias_2: &Tensor,
        mask: Option<&Tensor>, mask_type: Option<i64>,
    ) => {
        let biased = |bias| LinearOptions::new().with_bias(bias);
        let attend = |x: &Tensor| {
            let mixed = attention(&x.linear_with(qkv_weight, biased(qkv_bias))?, num_heads, mask, mask_type)?;
            mixed.linear_with(proj_weight, biased(proj_bias))
        };
        let feed = |x: &Tensor| {
            let activation = if use_gelu { Activation::Gelu } else { Activation::Relu };
            let hidden = x.linear_with(ffn_weight_1, biased(ffn_bias_1).with_activation(activation))?;
            hidden.linear_with(ffn_weight_2, biased(ffn_bias_2))
        };
        let residual = |x: &Tensor, block: &dyn Fn(&Tensor) -> Result<Tensor>, weight: &Tensor, bias: &Tensor| {
            let norm = LayerNormOptions::new().with_weight(weight).with_bias(bias).with_eps(eps);
            match norm_first {
                true => x + block(&x.layer_norm_with([embed_dim], norm)?)?,
                false => (x + block(x)?)?.layer_norm_with([embed_dim], norm),
            }
        };
        residual(&residual(src, &attend, norm_weight_1, norm_bias_1)?, &feed, norm_weight_2, norm_bias_2)
    };
}];

/// Of queries, keys and values that lie side by side. Whatever is not zero in `hidden` hides a key.
fn attention(
    packed: &Tensor,
    heads: i64,
    hidden: Option<&Tensor>,
    kind: Option<i64>,
) -> Result<Tensor> {
    let parts = packed.unflatten(-1, [3, heads, -1])?.permute([2, 0, 3, 1, 4])?.unbind(0)?;
    let seen = match (hidden, kind) {
        (None, _) => None,
        // A row for each sample.
        (Some(padding), Some(1)) => Some(padding.eq(0)?.unsqueeze(1)?.unsqueeze(1)?),
        (Some(hidden), Some(0 | 2)) => Some(hidden.eq(0)?),
        _ => return refuse("a mask needs a type from 0 to 2"),
    };
    let options = AttentionOptions::new().with_mask(&seen);
    let mixed = aten::scaled_dot_product_attention_with(&parts[0], &parts[1], &parts[2], options)?;
    mixed.transpose(1, 2)?.flatten(2, 3)
}

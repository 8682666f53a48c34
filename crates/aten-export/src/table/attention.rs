//! Attention.

use aten::{AttentionOptions, Causal, Tensor};

use super::Table;

pub(super) const TABLE: Table = &[overloads! {
    "scaled_dot_product_attention" (
        query: &Tensor, key: &Tensor, value: &Tensor, attn_mask: Option<&Tensor>, dropout_p: f64 = 0,
        is_causal: bool = false, scale: Option<f64>, enable_gqa: bool = false,
    ) => {
        let options = with!(
            AttentionOptions::new().with_dropout(dropout_p).with_grouped_heads(enable_gqa),
            with_mask(attn_mask),
            with_causal(is_causal.then_some(Causal::UpperLeft)),
            with_scale(scale),
        );
        aten::scaled_dot_product_attention_with(query, key, value, options)
    };
}];

//! Attention.

use aten::{
    AttentionOptions, Causal, Error, ErrorKind, Result, ScalarType, Tensor, TensorOptions, no_grad,
};

use super::Table;
use crate::Value;

pub(super) const TABLE: Table = &[overloads! {
    "scaled_dot_product_attention" (
        query: &Tensor, key: &Tensor, value: &Tensor, attn_mask: Option<&Tensor>, dropout_p: f64 = 0,
        is_causal: bool = false, scale: Option<f64>, enable_gqa: bool = false,
    ) => {
        let options = attending(attn_mask, dropout_p, is_causal, scale);
        aten::scaled_dot_product_attention_with(query, key, value, options.with_grouped_heads(enable_gqa))
    };
    "_scaled_dot_product_attention_math" (
        query: &Tensor, key: &Tensor, value: &Tensor, attn_mask: Option<&Tensor>, dropout_p: f64 = 0,
        is_causal: bool = false, dropout_mask: Option<&Tensor>, scale: Option<f64>,
        enable_gqa: bool = false,
    ) => {
        if dropout_mask.is_some() && dropout_p > 0.0 {
            return Err(Error::new(ErrorKind::Unsupported, "it draws its own mask for dropout"));
        }
        // This overload adds even a mask of bools to the scores.
        let added = |mask: &Tensor| match mask.dtype() {
            ScalarType::Bool => mask.to(query.dtype()),
            _ => Ok(mask.clone()),
        };
        let mask = attn_mask.map(added).transpose()?;
        let options = attending(mask.as_ref(), dropout_p, is_causal, scale);
        aten::scaled_dot_product_attention_math(query, key, value, options.with_grouped_heads(enable_gqa))
    };
    "_scaled_dot_product_flash_attention_for_cpu" (
        query: &Tensor, key: &Tensor, value: &Tensor, dropout_p: f64 = 0, is_causal: bool = false,
        attn_mask: Option<&Tensor>, scale: Option<f64>,
    ) => flash([query, key, value], attending(attn_mask, dropout_p, is_causal, scale));

    // The kernels that a program names when it was decomposed on a GPU.
    "_scaled_dot_product_efficient_attention" (
        query: &Tensor, key: &Tensor, value: &Tensor, attn_bias: Option<&Tensor>,
        _compute_log_sumexp: &Value, dropout_p: f64 = 0, is_causal: bool = false, scale: Option<f64>,
    ) => kernel([query, key, value], attending(attn_bias, dropout_p, is_causal, scale), 4);
    "_scaled_dot_product_cudnn_attention" (
        query: &Tensor, key: &Tensor, value: &Tensor, attn_bias: Option<&Tensor>,
        _compute_log_sumexp: &Value, dropout_p: f64 = 0, is_causal: bool = false,
        _return_debug_mask: &Value, scale: Option<f64>,
    ) => kernel([query, key, value], attending(attn_bias, dropout_p, is_causal, scale), 9);
    "_scaled_dot_product_flash_attention" (
        query: &Tensor, key: &Tensor, value: &Tensor, dropout_p: f64 = 0, is_causal: bool = false,
        _return_debug_mask: &Value, scale: Option<f64>,
    ) => {
        let options = attending(None, dropout_p, false, scale);
        kernel([query, key, value], with!(options, with_causal(is_causal.then_some(Causal::LowerRight))), 9)
    };
}];

fn attending(
    mask: Option<&Tensor>,
    p: f64,
    causal: bool,
    scale: Option<f64>,
) -> AttentionOptions<'_> {
    with!(
        AttentionOptions::new().with_dropout(p).with_mask(mask),
        with_causal(causal.then_some(Causal::UpperLeft)),
        with_scale(scale),
    )
}

/// The `count` results of one of PyTorch's GPU kernels. All but the first are for that kernel's backward
/// op, which we lack, so they are `None`.
fn kernel(
    [query, key, value]: [&Tensor; 3],
    options: AttentionOptions,
    count: usize,
) -> Result<Vec<Value>> {
    let options = options.with_grouped_heads(true);
    let mut results = vec![Value::None; count];
    results[0] = aten::scaled_dot_product_attention_with(query, key, value, options)?.into();
    Ok(results)
}

/// The result has the layout of the query, which later views count on. A query that sees no key has a
/// normaliser of 0.
fn flash([query, key, value]: [&Tensor; 3], options: AttentionOptions) -> Result<(Tensor, Tensor)> {
    let options = options.with_grouped_heads(true);
    let mut out = aten::scaled_dot_product_attention_with(query, key, value, options)?;
    if out.sizes() == query.sizes() && !query.is_contiguous() {
        let laid_out = aten::empty_like(query, TensorOptions::from(out.dtype()))?;
        out = laid_out.copy_(&out)?.clone();
    }
    let logsumexp = no_grad(|| aten::attention_logsumexp(query, key, options))?;
    Ok((out, logsumexp.masked_fill(&logsumexp.eq(f64::NEG_INFINITY)?, 0)?))
}

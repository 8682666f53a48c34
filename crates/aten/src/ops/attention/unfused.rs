//! What the fused kernels never store: the weights of attention, and their normalisers.

use super::steps::{Steps, scores, widened};
use super::{Attend, AttentionOptions};
use crate::base::op::{Op, composite};
use crate::tensor::Precision::Lower;
use crate::{Result, Tensor};

/// [`scaled_dot_product_attention_with`](crate::scaled_dot_product_attention_with) as separate ops. It
/// also returns the weights `[.., L, S]`, after any dropout, so its memory grows with `L * S`.
#[track_caller]
#[doc(alias = "_scaled_dot_product_attention_math")]
pub fn scaled_dot_product_attention_math<'a>(
    query: &Tensor,
    key: &Tensor,
    value: &Tensor,
    options: impl Into<AttentionOptions<'a>>,
) -> Result<(Tensor, Tensor)> {
    let (op, options) = (Op::new("scaled_dot_product_attention_math"), options.into());
    let [query, key, value] = [query, key, value].map(|input| Lower.cast(op, input));
    let (inputs, mask) = ([&*query?, &*key?, &*value?], Lower.cast_any(op, options.mask)?);
    let (how, mask, dtype) = (Attend::from(options), mask.as_deref(), inputs[0].dtype());
    op.composite(|| {
        let sizes = how.check(op, inputs.map(Tensor::array), mask.map(Tensor::array))?;
        let steps = Steps::new(how, &sizes[..sizes.len() - 2], inputs, mask)?;
        let weights = steps.weights.dropout(options.dropout)?;
        Ok((weights.matmul(&steps.value)?.to(dtype)?, weights.to(dtype)?))
    })
}

/// For each query, the logarithm of the denominator of its softmax in attention: `[.., L]`, in float32
/// for a 16-bit dtype. It is minus infinity for a query that sees no key.
///
/// With it, attention to separate parts of the keys can be merged. Its memory grows with `L * S`.
#[track_caller]
pub fn attention_logsumexp<'a>(
    query: &Tensor,
    key: &Tensor,
    options: impl Into<AttentionOptions<'a>>,
) -> Result<Tensor> {
    let options = options.into();
    let (how, mask) = (Attend::from(options), options.mask);
    composite("attention_logsumexp", |op| {
        let sizes = how.check(op, [query, key, key].map(Tensor::array), mask.map(Tensor::array))?;
        let [query, key] = [query, key].map(|input| widened(input, &sizes[..sizes.len() - 2]));
        match scores(how, &query?, &key?, mask)? {
            (scores, None) => scores.logsumexp_with(-1),
            (scores, Some(seen)) => {
                crate::r#where(&seen, scores, f64::NEG_INFINITY)?.logsumexp_with(-1)
            }
        }
    })
}

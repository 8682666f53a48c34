//! Attention and its gradients as separate ops, which store every weight.
//!
//! They serve dropout on the CPU, the gradient of a mask, and a backward pass that is recorded.

use super::Attend;
use super::options::Band;
use crate::base::shape::Dims;
use crate::{ReduceOptions, Result, ScalarType, Tensor, r#where};

/// Checked inputs in the dtype of arithmetic, each with the leading sizes of the result.
pub(super) struct Steps {
    query: Tensor,
    key: Tensor,
    pub(super) value: Tensor,
    scale: f64,
    /// The softmax of the scores.
    pub(super) weights: Tensor,
}

impl Steps {
    pub(super) fn new(
        how: Attend,
        batch: &[i64],
        inputs: [&Tensor; 3],
        mask: Option<&Tensor>,
    ) -> Result<Self> {
        let [query, key, value] = inputs.map(|input| widened(input, batch));
        let (query, key, value) = (query?, key?, value?);
        let (scale, (scores, seen)) =
            (how.scale_for(query.size(-1)?), scores(how, &query, &key, mask)?);
        let weights = match seen {
            None => scores.softmax(-1)?,
            // A query that sees no key gives zeros.
            Some(seen) => {
                let sees_any = seen.any_with(ReduceOptions::from(-1).with_keepdim(true))?;
                let hidden = r#where(&sees_any, f64::NEG_INFINITY, 0.0)?.to(scores.dtype())?;
                (r#where(&seen, scores, hidden)?.softmax(-1)? * sees_any)?
            }
        };
        Ok(Self { query, key, value, scale, weights })
    }

    pub(super) fn result(&self, dropout: f64) -> Result<Tensor> {
        self.weights.dropout(dropout)?.matmul(&self.value)
    }

    /// The gradients of the query, the key, the value and the mask, where `factors` multiplied the weights.
    pub(super) fn gradients(&self, grad: &Tensor, factors: Option<&Tensor>) -> Result<[Tensor; 4]> {
        let Self { query, key, value, scale, weights } = self;
        let (grad, flip) = (grad.to(query.dtype())?, |matrix: &Tensor| matrix.transpose(-1, -2));
        let used = factors.map_or(Ok(weights.clone()), |factors| weights * factors)?;
        let parts = (grad.matmul(&flip(value)?)? * &used)?;
        let scores =
            (&parts - weights * parts.sum_with(ReduceOptions::from(-1).with_keepdim(true)))?;
        let (of_query, of_key) =
            (scores.matmul(key)? * *scale, flip(&scores)?.matmul(query)? * *scale);
        Ok([of_query?, of_key?, flip(&used)?.matmul(&grad)?, scores])
    }
}

/// An input in the dtype of arithmetic, with the leading sizes `batch`.
pub(super) fn widened(input: &Tensor, batch: &[i64]) -> Result<Tensor> {
    let mut input = input.to(input.dtype().op_math())?;
    if let (Some(&heads), &[.., own @ (2..), _, _]) = (batch.last(), input.sizes())
        && own < heads
    {
        input = input.repeat_interleave_with(heads / own, -3)?;
    }
    input.expand([batch, &input.sizes()[input.rank() - 2..]].concat())
}

/// The scores of [`widened`] inputs, and which of them count, unless all do.
pub(super) fn scores(
    how: Attend,
    query: &Tensor,
    key: &Tensor,
    mask: Option<&Tensor>,
) -> Result<(Tensor, Option<Tensor>)> {
    let (queries, keys, scale) = (query.size(-2)?, key.size(-2)?, how.scale_for(query.size(-1)?));
    let mut scores = (query.matmul(&key.transpose(-1, -2)?)? * scale)?;
    let mut seen = mask.filter(|mask| mask.dtype() == ScalarType::Bool).cloned();
    if let Some(bias) = mask.filter(|_| seen.is_none()) {
        (scores, seen) = ((scores + bias)?, Some(bias.ne(f64::NEG_INFINITY)?));
    }
    if how.band != Band::default() {
        let [lower, diagonal] = how.band.diagonals(queries, keys);
        let near = crate::ones([queries, keys], (ScalarType::Bool, query.device()))?;
        near.tril_(diagonal)?.triu_(lower)?;
        seen = Some(seen.map_or(Ok(near.clone()), |seen| seen & near)?);
    }
    Ok((scores, seen))
}

/// Sums a gradient over the query heads that share each head of `input`.
pub(super) fn merge_heads(gradient: Tensor, input: &Tensor) -> Result<Tensor> {
    match (gradient.sizes(), input.sizes()) {
        (&[ref outer @ .., heads, rows, columns], &[.., own @ (2..), _, _]) if own < heads => {
            let grouped =
                Dims::from_iter(outer.iter().copied().chain([own, heads / own, rows, columns]));
            gradient.reshape(grouped)?.sum_with(-3)
        }
        _ => Ok(gradient),
    }
}

//! The primitive behind attention: its checks, its choice of a device, and its derivatives.

use super::options::Band;
use super::steps::{Steps, merge_heads};
use super::{Attention, AttentionOptions, backward, cpu};
#[cfg(feature = "cuda")]
use super::{dropout, gpu};
use crate::array::Array;
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::{self, Dims};
use crate::tensor::Keep::{In, Output};
use crate::tensor::{Derivatives, Primitive, RESULT};
use crate::{Result, ScalarType, Tensor};

/// Attention of a query to a key and a value.
#[derive(Clone, Copy)]
pub(super) struct Attend {
    scale: Option<f64>,
    pub(super) band: Band,
    grouped_heads: bool,
    pub(super) dropout: f64,
    /// Whether it also gives each query's log-sum-exp, which the backward pass needs.
    pub(super) has_history: bool,
}

impl From<AttentionOptions<'_>> for Attend {
    fn from(options: AttentionOptions<'_>) -> Self {
        let AttentionOptions { scale, band, grouped_heads, dropout, .. } = options;
        Self { scale, band, grouped_heads, dropout, has_history: false }
    }
}

/// Those three, and then a mask, and where the random numbers of a GPU's dropout start.
pub(super) type Inputs<'a> = ([&'a Array; 3], [Option<&'a Array>; 2]);

impl Primitive for Attend {
    type Inputs<'a> = Inputs<'a>;
    type Output = (Array, Option<Array>);

    fn run(&self, op: Op, inputs @ (operands, [mask, _]): Inputs<'_>) -> Result<Self::Output> {
        let (mut sizes, [query, _, value]) = (self.check(op, operands, mask)?, operands);
        let rank = sizes.len();
        let keys = std::mem::replace(&mut sizes[rank - 1], value.row_length() as i64);
        let out = op.empty(&sizes, query.dtype(), query.device())?;
        if out.is_empty() || keys == 0 {
            op.fill(&out, 0.into())?;
            return Ok((out, None));
        }
        let problem = self.problem(op, &sizes[..rank - 2], inputs)?;
        let logsumexp = self.room_for_logsumexp(op, &out)?;
        if out.is_cpu() {
            cpu::attend(op, &out, logsumexp.as_ref(), &problem)
        } else {
            on_gpu!(op, gpu::attend(op, &out, logsumexp.as_ref(), &problem))
        }?;
        Ok((out, logsumexp))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (how, kept) = (*self, [In(0), In(1), In(2), RESULT, In(3), In(4), Output(1)]);
        d.of_several([0, 1, 2, 3], &kept, move |grad, kept, wanted| {
            let &[Some(query), Some(key), Some(value), Some(out), mask, start, logsumexp] = kept
            else {
                unreachable!()
            };
            let ([of_query, of_key, of_value], of_mask) = how.gradients(
                [query, key, value],
                [mask, start],
                [out, grad],
                logsumexp,
                wanted[3],
            )?;
            Ok([
                Some(of_query),
                Some(merge_heads(of_key, key)?),
                Some(merge_heads(of_value, value)?),
                of_mask,
            ])
        });
    }
}

impl Attend {
    pub(super) fn with_history_of<'a>(self, inputs: impl IntoIterator<Item = &'a Tensor>) -> Self {
        let has_history = inputs.into_iter().any(Tensor::requires_grad) && crate::is_grad_enabled();
        Self { has_history, ..self }
    }

    /// A number for each row of `out`, if they are wanted. A kernel gives a query that sees no key minus infinity.
    pub(super) fn room_for_logsumexp(self, op: Op, out: &Array) -> Result<Option<Array>> {
        let room = || op.empty(&out.sizes()[..out.rank() - 1], out.dtype().op_math(), out.device());
        self.has_history.then(room).transpose()
    }

    /// The gradients of the three operands before [`merge_heads`], and maybe the mask's.
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    fn gradients(
        self,
        operands: [&Tensor; 3],
        others @ [mask, start]: [Option<&Tensor>; 2],
        [out, grad]: [&Tensor; 2],
        logsumexp: Option<&Tensor>,
        wants_mask: bool,
    ) -> Result<([Tensor; 3], Option<Tensor>)> {
        let op = Op::new("backward");
        if let Some(logsumexp) = logsumexp
            && !wants_mask
            && !crate::is_grad_enabled()
            && !operands.into_iter().chain([out]).any(Tensor::is_empty)
        {
            let found =
                op.call(backward::Gradients(self), ((operands, others), [out, grad, logsumexp]))?;
            return Ok((found.into(), None));
        }
        let steps = Steps::new(self, &out.sizes()[..out.rank() - 2], operands, mask)?;
        let factors = start.map(|start| {
            on_gpu!(op, op.call(dropout::Factors(self.dropout), [&steps.weights, start]))
        });
        let [operands @ .., of_mask] = steps.gradients(grad, factors.transpose()?.as_ref())?;
        Ok((operands, Some(of_mask)))
    }

    pub(super) fn scale_for(self, width: i64) -> f64 {
        self.scale.unwrap_or_else(|| (width.max(1) as f64).sqrt().recip())
    }

    pub(super) fn check_options(self, op: Op) -> Result<()> {
        let (dropout, valid) = (self.dropout, (0.0..=1.0).contains(&self.dropout));
        ensure!(op, valid, InvalidArgument, "the dropout must be from 0 to 1, and is {dropout:?}");
        self.band.check(op)
    }

    /// Returns the sizes of the scores.
    pub(super) fn check(self, op: Op, operands: [&Array; 3], mask: Option<&Array>) -> Result<Dims> {
        self.check_options(op)?;
        let (mut sizes, matrix) = check(op, operands, self.grouped_heads)?;
        sizes.extend(matrix);
        mask.map(|mask| check_mask(op, mask, operands[0], &sizes)).transpose()?;
        Ok(sizes)
    }

    /// The kernels' view of checked inputs, whose result has the leading sizes `batch` and has elements.
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub(super) fn problem(
        self,
        op: Op,
        batch: &[i64],
        ([query, key, value], [mask, start]): Inputs<'_>,
    ) -> Result<Attention> {
        let matrix = |array: &Array| [2, 1].map(|back| array.sizes()[array.rank() - back]);
        let ([queries, width], [keys, value_width]) = (matrix(query), matrix(value));

        // To `[batches, heads, rows, columns]`. Each tensor keeps its own number of heads.
        let (outer, heads) =
            (&batch[..batch.len().saturating_sub(1)], batch.last().map_or(1, |&h| h));
        let to_rank_4 = |array: &Array, [rows, columns]: [i64; 2]| {
            let heads = array.sizes().iter().rev().nth(2).map_or(1, |&heads| heads);
            let full: Dims = outer.iter().copied().chain([heads, rows, columns]).collect();
            op.reshape(&op.expand(array, &full)?, &[outer.iter().product(), heads, rows, columns])
        };
        let operand = |array: &Array, matrix: [i64; 2]| match matrix[1] {
            // With nothing to multiply, every score is 0.
            0 => to_rank_4(&op.full(&[], 0.into(), array.options())?, [matrix[0], 1]),
            2.. if array.strides().last() != Some(&1) => to_rank_4(&op.contiguous(array)?, matrix),
            _ => to_rank_4(array, matrix),
        };
        let [lower, diagonal] = self.band.diagonals(queries, keys);
        Ok(Attention {
            heads: heads as usize,
            query: operand(query, [queries, width])?,
            key: operand(key, [keys, width])?,
            value: operand(value, [keys, value_width])?,
            mask: mask.map(|mask| to_rank_4(mask, [queries, keys])).transpose()?,
            scale: self.scale_for(width),
            lower,
            diagonal,
            #[cfg(feature = "cuda")]
            start: start.cloned(),
            #[cfg(feature = "cuda")]
            dropout: self.dropout,
            #[cfg(feature = "cuda")]
            packing: None,
        })
    }
}

/// Returns the leading sizes of the result, and `[L, S]`.
fn check(op: Op, inputs: [&Array; 3], grouped_heads: bool) -> Result<(Dims, [i64; 2])> {
    for other in &inputs[1..] {
        op.check_same_device(inputs[0], other)?;
        op.check_same_dtype(inputs[0], other)?;
    }
    op.check_floating(inputs[0].dtype())?;
    let [query, key, value] = inputs.map(Array::sizes);
    let (batch, others, sizes) = match (query, key, value) {
        ([q @ .., l, e], [k @ .., s, e2], [v @ .., s2, _]) if e == e2 && s == s2 => {
            (q, [k, v], [*l, *s])
        }
        _ => bail!(
            op,
            Shape,
            "expected a query [.., L, E], a key [.., S, E] and a value [.., S, V], \
             got {query:?}, {key:?} and {value:?}"
        ),
    };
    let mut result = Dims::from_slice(batch);
    for mut other in others.map(Dims::from_slice) {
        if grouped_heads && let (Some(&heads), Some(shared)) = (batch.last(), other.last_mut()) {
            let even = heads == *shared || heads.checked_rem(*shared) == Some(0);
            ensure!(op, even, Shape, "{heads} query heads cannot share {shared} heads evenly");
            *shared = heads;
        }
        result = shape::broadcast(op, &result, &other)?;
    }
    Ok((result, sizes))
}

fn check_mask(op: Op, mask: &Array, query: &Array, scores: &[i64]) -> Result<()> {
    op.check_same_device(query, mask)?;
    let (sizes, dtype) = (mask.sizes(), mask.dtype());
    ensure!(
        op,
        [ScalarType::Bool, ScalarType::Float, query.dtype()].contains(&dtype),
        Dtype,
        "expected a mask of bool, float32 or the query's dtype, got {dtype}"
    );
    let fits = shape::broadcasts_to(sizes, scores);
    ensure!(op, fits, Shape, "a mask of sizes {sizes:?} does not broadcast to {scores:?}");
    Ok(())
}

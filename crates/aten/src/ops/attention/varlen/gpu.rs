//! Sequences as one problem for a GPU's kernels. See Note [Sequences and pages].

use super::sequences::{Runs, Sequences};
use crate::array::Array;
use crate::base::op::Op;
use crate::ops::attention::backward::{self, with_contiguous_rows};
use crate::ops::attention::problem::Packing;
use crate::ops::attention::steps::{Steps, merge_heads};
use crate::ops::attention::{Attend, Attention, dropout, gpu};
use crate::tensor::Keep::{In, Output};
use crate::tensor::{Derivatives, Primitive, RESULT};
use crate::{Result, ScalarType, Tensor};

/// Takes checked inputs, none of them empty.
pub(super) fn attend(
    op: Op,
    how: Attend,
    inputs: [&Tensor; 3],
    sequences: Sequences<'_>,
    longest: [i64; 2],
) -> Result<Tensor> {
    let (vectors, table) = sequences.tensors();
    let scores = [vectors[0].numel() - 1, inputs[0].sizes()[1], longest[0], longest[1]];
    let start =
        (how.dropout > 0.0).then(|| dropout::reserve(op, &scores, inputs[0])).transpose()?;
    Ok(op.call(AttendEach { how, longest }, (inputs, vectors, [table, start.as_ref()]))?.0)
}

#[derive(Clone, Copy)]
struct AttendEach {
    how: Attend,
    longest: [i64; 2],
}

/// The three operands, the [`Sequences::tensors`], and where the random numbers of dropout start.
type Inputs<'a> = ([&'a Array; 3], [&'a Array; 2], [Option<&'a Array>; 2]);

impl Primitive for AttendEach {
    type Inputs<'a> = Inputs<'a>;
    type Output = (Array, Option<Array>);

    fn run(&self, op: Op, inputs @ ([query, _, value], ..): Inputs<'_>) -> Result<Self::Output> {
        let sizes = [query.sizes()[0], query.sizes()[1], value.row_length() as i64];
        let out = op.empty(&sizes, query.dtype(), query.device())?;
        let logsumexp = self.how.room_for_logsumexp(op, &out)?;
        gpu::attend(op, &out, logsumexp.as_ref(), &self.problem(op, inputs)?)?;
        Ok((out, logsumexp))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (each, kept) = (*self, [In(0), In(1), In(2), In(3), In(4), In(6), RESULT, Output(1)]);
        d.of_several([0, 1, 2], &kept, move |grad, kept, _| {
            let &[
                Some(query),
                Some(key),
                Some(value),
                Some(a),
                Some(b),
                start,
                Some(out),
                logsumexp,
            ] = kept
            else {
                unreachable!()
            };
            let (op, inputs, offsets) = (Op::new("backward"), [query, key, value], [a, b]);
            let [of_query, of_key, of_value] = match logsumexp.filter(|_| !crate::is_grad_enabled())
            {
                Some(logsumexp) => op
                    .call(
                        Gradients(each),
                        ((inputs, offsets, [None, start]), [out, grad, logsumexp]),
                    )?
                    .into(),
                None => each.stepwise(op, inputs, offsets, start, grad)?,
            };
            let finish = |gradient, input: &Tensor| {
                merge_heads(gradient, &input.transpose(0, 1)?)?.transpose(0, 1).map(Some)
            };
            Ok([finish(of_query, query)?, finish(of_key, key)?, finish(of_value, value)?])
        });
    }
}

impl AttendEach {
    fn problem(
        self,
        op: Op,
        ([query, key, value], [of_queries, of_keys], [table, start]): Inputs<'_>,
    ) -> Result<Attention> {
        let Self { how, longest } = self;
        let indices = |array: &Array| match array.dtype() {
            ScalarType::UInt32 => op.contiguous(&op.cast(array, ScalarType::Long)?),
            _ => op.contiguous(array),
        };
        let [before, after] = how.band.reach().map(|reach| reach.min(longest[0].max(longest[1])));
        Ok(Attention {
            heads: query.sizes()[1] as usize,
            query: by_heads(op, query)?,
            key: by_heads(op, key)?,
            value: by_heads(op, value)?,
            mask: None,
            scale: how.scale_for(query.sizes()[2]),
            lower: -before,
            diagonal: after,
            start: start.cloned(),
            dropout: how.dropout,
            packing: Some(Packing {
                of_queries: indices(of_queries)?,
                of_keys: indices(of_keys)?,
                table: table.map(indices).transpose()?,
                longest: longest.map(|longest| longest as usize),
                is_lower_right: how.band.is_lower_right(),
            }),
        })
    }

    /// What [`Gradients`] gives, by plain ops for a pass that is recorded. It waits for the offsets.
    fn stepwise(
        self,
        op: Op,
        [query, key, value]: [&Tensor; 3],
        offsets: [&Tensor; 2],
        start: Option<&Tensor>,
        grad: &Tensor,
    ) -> Result<[Tensor; 3]> {
        let (Self { how, longest }, heads) = (self, query.sizes()[1]);
        let lengths = |side: usize, what, rows: &Tensor| {
            Runs { offsets: offsets[side], longest: longest[side] }.lengths(
                op,
                what,
                rows.sizes()[0],
            )
        };
        let lengths = [lengths(0, "queries", query)?, lengths(1, "keys", key)?];
        let split =
            |x: &Tensor, side: usize| x.transpose(0, 1)?.split_with_sizes(&lengths[side], 1);
        let [queries, grads, keys, values] =
            [split(query, 0)?, split(grad, 0)?, split(key, 1)?, split(value, 1)?];
        let factors = start.map(|start| {
            let weight = crate::zeros([1], (query.dtype().op_math(), query.device()))?;
            let weights = weight.expand([queries.len() as i64, heads, longest[0], longest[1]])?;
            op.call(dropout::Factors(how.dropout), [&weights, start])
        });
        let (factors, mut found) = (factors.transpose()?, [const { Vec::new() }; 3]);
        for (at, grad) in grads.iter().enumerate() {
            let own = |all: &Tensor| {
                all.select(0, at as i64)?.narrow(1, 0, lengths[0][at])?.narrow(2, 0, lengths[1][at])
            };
            let steps = Steps::new(how, &[heads], [&queries[at], &keys[at], &values[at]], None)?;
            let gradients =
                steps.gradients(grad, factors.as_ref().map(own).transpose()?.as_ref())?;
            found.iter_mut().zip(gradients).for_each(|(parts, gradient)| parts.push(gradient));
        }
        let [of_query, of_key, of_value] = found.map(|parts| crate::cat(&parts, 1));
        Ok([of_query?, of_key?, of_value?])
    }
}

/// The gradients of [`AttendEach`] as `[heads, rows, columns]`, before [`merge_heads`]. It takes the inputs, and
/// then the result, the gradient of that, and the log-sum-exp.
struct Gradients(AttendEach);

impl Primitive for Gradients {
    type Inputs<'a> = (Inputs<'a>, [&'a Array; 3]);
    type Output = (Array, Array, Array);

    fn run(
        &self,
        op: Op,
        (inputs, [out, grad, logsumexp]): Self::Inputs<'_>,
    ) -> Result<Self::Output> {
        let results = [&by_heads(op, out)?, &by_heads(op, grad)?, logsumexp];
        let found = backward::gpu::gradients(op, &self.0.problem(op, inputs)?, results)?;
        Ok(found.map(|gradient| gradient.entry(0, 0)).into())
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // It is never recorded.
    }
}

/// From `[rows, heads, columns]`, or pages of those, to `[pages, heads, rows, columns]` with contiguous rows.
fn by_heads(op: Op, array: &Array) -> Result<Array> {
    let array = with_contiguous_rows(op, array)?;
    let pages = if array.rank() == 3 { op.unsqueeze(&array, 0)? } else { array };
    Ok(pages.transposed(1, 2))
}

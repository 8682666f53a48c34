//! Attention's fused backward pass, in memory that does not grow with `L * S`.

#[cfg(feature = "cuda")]
pub(super) mod gpu;

use super::primitive::{Attend, Inputs};
use crate::Result;
use crate::array::Array;
use crate::base::op::Op;
use crate::tensor::{Derivatives, Primitive};

/// The gradients of the query, the key and the value, with the leading sizes of the result, except that the
/// last two may be summed over heads that share them. It takes the inputs of [`Attend`], none of them
/// empty, and then its result, the gradient of that, and its log-sum-exp.
pub(super) struct Gradients(pub(super) Attend);

impl Primitive for Gradients {
    type Inputs<'a> = (Inputs<'a>, [&'a Array; 3]);
    type Output = (Array, Array, Array);

    fn run(&self, op: Op, (inputs, results): Self::Inputs<'_>) -> Result<Self::Output> {
        let batch = &results[0].sizes()[..results[0].rank() - 2];
        let p = self.0.problem(op, batch, inputs)?;
        let [out, grad, logsumexp] = results.map(|result| {
            let sizes = [p.query.sizes()[0], p.heads as i64, p.query.sizes()[2], -1];
            with_contiguous_rows(op, &op.reshape(result, &sizes)?)
        });
        let results = [&out?, &grad?, &logsumexp?];
        let found: [Array; 3] = match p.query.is_cpu() {
            true => super::cpu::gradients(op, &p, results),
            false => on_gpu!(op, gpu::gradients(op, &p, results)),
        }?;
        let [of_query, of_key, of_value] = found.map(|gradient| match batch {
            [outer @ .., _] => op.view(&gradient, &[outer, &gradient.sizes()[1..]].concat()),
            [] => op.view(&gradient, &gradient.sizes()[2..]),
        });
        Ok((of_query?, of_key?, of_value?))
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // It is never recorded.
    }
}

pub(super) fn with_contiguous_rows(op: Op, array: &Array) -> Result<Array> {
    match array.strides().last() {
        Some(1) => Ok(array.clone()),
        _ => op.contiguous(array),
    }
}

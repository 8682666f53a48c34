//! What the element-wise ops' methods share.

use crate::base::op::Op;
use crate::base::shape::{self, Dims};
use crate::tensor::{Input, Lower};
use crate::{Result, ScalarType, Tensor, iter};

/// The dtype that the inputs promote to.
#[inline]
pub(super) fn result_type<const N: usize>(op: Op, inputs: [Input<'_>; N]) -> Result<ScalarType> {
    iter::result_type(op, &inputs.lower())
}

/// Runs the `_out` form of an op. The iterator would repeat the result to fill a larger output.
pub(super) fn write_to<'o, 'a, const N: usize>(
    op: Op,
    out: &'o Tensor,
    inputs: [Input<'a>; N],
    function: impl FnOnce(Op, Option<&Tensor>, [Input<'a>; N]) -> Result<Tensor>,
) -> Result<&'o Tensor> {
    let mut tensors = inputs.iter().filter_map(|input| input.tensor());
    let sizes =
        tensors.try_fold(Dims::new(), |so_far, x| shape::broadcast(op, &so_far, x.sizes()))?;
    op.check_result_sizes(&sizes, out.array())?;
    function(op, Some(out), inputs).and(Ok(out))
}

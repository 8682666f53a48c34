//! The primitive that every element-wise op goes through.

use crate::array::Array;
use crate::base::op::Op;
use crate::base::shape::{self, Dims};
use crate::iter::{self, Arg, Function};
use crate::tensor::{Input, Lower, Out, Primitive};
use crate::{Result, Scalar, ScalarType, Tensor};

/// A function of `N` operands, applied to each element.
struct Map<'a, const N: usize> {
    function: &'static Function,
    parameters: &'a [Scalar],
}

impl<const N: usize> Primitive for Map<'_, N> {
    type Inputs<'a> = (Option<Out<&'a Array>>, [Arg<'a>; N]);
    type Output = Option<Array>;

    #[inline]
    fn run(&self, op: Op, (out, inputs): Self::Inputs<'_>) -> Result<Option<Array>> {
        match out {
            Some(Out(out)) => {
                self.function.apply_into(op, out, &inputs, self.parameters).and(Ok(None))
            }
            None => self.function.apply(op, &inputs, self.parameters).map(Some),
        }
    }
}

impl Function {
    /// Computes the op into `out`, which may be one of the inputs, or else into a new tensor.
    #[inline]
    pub(super) fn call<const N: usize>(
        &'static self,
        op: Op,
        out: Option<&Tensor>,
        inputs: [Input<'_>; N],
    ) -> Result<Tensor> {
        self.call_with(op, out, inputs, &[])
    }

    /// [`call`](Self::call), for a function that has parameters.
    pub(super) fn call_with<const N: usize>(
        &'static self,
        op: Op,
        out: Option<&Tensor>,
        inputs: [Input<'_>; N],
        parameters: &[Scalar],
    ) -> Result<Tensor> {
        op.call_into(Map { function: self, parameters }, out, inputs)
    }
}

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

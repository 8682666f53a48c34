//! [`Elementwise`], an op that applies a scalar function to each element.

use super::{Derivatives, Input, Out, Precision, Primitive};
use crate::array::Array;
use crate::base::op::Op;
use crate::iter::{Arg, Function};
use crate::{Result, Scalar, Tensor};

/// States an element-wise op's derivatives. Its parameters are numbered after its inputs.
pub(crate) type Derive = fn(&mut Derivatives<'_>);

/// A [`Function`] with its derivatives, to keep in a `static`.
pub(crate) struct Elementwise {
    pub(crate) function: Function,
    derive: Derive,
    precision: Option<Precision>,
}

impl Function {
    /// Completes the op with its derivatives.
    pub(crate) const fn with_derivatives(self, derive: Derive) -> Elementwise {
        Elementwise { function: self, derive, precision: None }
    }

    /// Completes an op whose result does not vary smoothly, such as a comparison.
    pub(crate) const fn with_no_gradient(self) -> Elementwise {
        self.with_derivatives(|d| d.constant())
    }
}

impl Elementwise {
    /// Puts the op on autocast's list of those that a GPU computes in float32.
    pub(crate) const fn in_float32(mut self) -> Self {
        self.precision = Some(Precision::FullOnGpu);
        self
    }

    /// Computes the op into `out`, which may be one of the inputs, or else into a new tensor.
    #[inline]
    pub(crate) fn call<const N: usize>(
        &self,
        op: Op,
        out: Option<&Tensor>,
        inputs: [Input<'_>; N],
    ) -> Result<Tensor> {
        self.call_with(op, out, inputs, &[])
    }

    /// [`call`](Self::call), for a function that has parameters.
    pub(crate) fn call_with<const N: usize>(
        &self,
        op: Op,
        out: Option<&Tensor>,
        inputs: [Input<'_>; N],
        parameters: &[Scalar],
    ) -> Result<Tensor> {
        let map = Map { function: &self.function, derive: self.derive, parameters };
        match (self.precision, inputs[0].tensor()) {
            (Some(precision), Some(first)) if out.is_none() => {
                let (first, mut inputs) = (precision.cast(op, first)?, inputs);
                inputs[0] = first.input();
                op.call_into(map, out, inputs)
            }
            _ => op.call_into(map, out, inputs),
        }
    }

    /// [`call`](Self::call), for another op that has the same values and other derivatives.
    pub(crate) fn call_as<const N: usize>(
        &self,
        op: Op,
        out: Option<&Tensor>,
        inputs: [Input<'_>; N],
        derive: Derive,
    ) -> Result<Tensor> {
        op.call_into(Map { function: &self.function, derive, parameters: &[] }, out, inputs)
    }

    /// The op of tensors, for a derivative's formula.
    pub(crate) fn of<const N: usize>(&self, inputs: [&Tensor; N]) -> Result<Tensor> {
        self.call(Op::new("backward"), None, inputs.map(Tensor::input))
    }
}

/// A function of `N` operands, applied to each element.
struct Map<'a, const N: usize> {
    function: &'a Function,
    derive: Derive,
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

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.add_numbers(self.parameters);
        (self.derive)(d);
    }
}

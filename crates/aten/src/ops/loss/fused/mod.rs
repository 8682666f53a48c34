//! The loss of each row of logits against its label, with one kernel for each pass.
//!
//! A row's target gives each class a share: `smoothing / classes` to all, and the rest to the label,
//! each times the class's weight. The loss is the sum of the shares times minus the log-probabilities.

mod cpu;
#[cfg(feature = "cuda")]
pub(super) mod gpu;

use crate::array::Array;
use crate::base::op::Op;
use crate::tensor::Keep::{self, In};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, ScalarType, is_grad_enabled};

/// The numbers that the forward pass keeps of a row: its greatest logit, the logarithm of the sum of
/// the exponentials below that, the weight of its label, and the sum of its shares.
const MEASURES: usize = 4;

/// The losses and the measures of the rows, in the dtype of arithmetic. It takes contiguous tensors:
/// a matrix of logits, an int64 label for each row, and a weight for each class in that dtype.
#[derive(Clone, Copy)]
pub(super) struct Labels {
    pub(super) ignore_index: i64,
    pub(super) smoothing: f64,
    /// Without this, the logits are log-probabilities already.
    pub(super) normalizes: bool,
}

type Inputs<'a> = (&'a Array, &'a Array, Option<&'a Array>);

impl Primitive for Labels {
    type Inputs<'a> = Inputs<'a>;
    type Output = (Array, Array);

    fn run(&self, op: Op, inputs @ (x, ..): Inputs<'_>) -> Result<Self::Output> {
        let (rows, wide) = (x.sizes()[0], x.dtype().op_math());
        let losses = op.empty(&[rows], wide, x.device())?;
        let measures = op.empty(&[rows, MEASURES as i64], wide, x.device())?;
        match x.is_cpu() {
            true => cpu::losses(op, *self, [&losses, &measures], inputs),
            false => on_gpu!(op, gpu::losses(op, *self, [&losses, &measures], inputs)),
        }?;
        Ok((losses, measures))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let how = *self;
        d.of_several([0], &[In(0), In(1), Keep::Output(1), In(2)], move |grad, kept, _| {
            let &[Some(x), Some(labels), Some(measures), weight] = kept else { unreachable!() };
            Ok([Some(match is_grad_enabled() {
                true => super::class::gradient(how, grad, [x, labels], weight)?,
                false => {
                    let inputs = ([&grad.contiguous()?, measures], (x, labels, weight));
                    Op::new("backward").call(LogitGradient(how), inputs)?
                }
            })])
        });
    }
}

/// The gradient of the logits, from that of the losses, the measures, and the inputs of [`Labels`].
struct LogitGradient(Labels);

impl Primitive for LogitGradient {
    type Inputs<'a> = ([&'a Array; 2], Inputs<'a>);
    type Output = Array;

    fn run(&self, op: Op, (found, inputs @ (x, ..)): Self::Inputs<'_>) -> Result<Array> {
        let out = op.empty(x.sizes(), x.dtype(), x.device())?;
        match x.is_cpu() {
            true => cpu::gradient(op, self.0, &out, found, inputs),
            false => on_gpu!(op, gpu::gradient(op, self.0, &out, found, inputs)),
        }?;
        Ok(out)
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // It is never recorded.
    }
}

/// From the results of [`Labels`]: the mean loss in this dtype, and the sum of the weights that it is over.
pub(super) struct Mean(pub(super) ScalarType);

impl Primitive for Mean {
    type Inputs<'a> = [&'a Array; 2];
    type Output = (Array, Array);

    fn run(&self, op: Op, found @ [losses, _]: Self::Inputs<'_>) -> Result<Self::Output> {
        let [out, total] =
            [self.0, losses.dtype()].map(|dtype| op.empty(&[], dtype, losses.device()));
        let (out, total) = (out?, total?);
        match out.is_cpu() {
            true => cpu::mean(op, [&out, &total], found),
            false => on_gpu!(op, gpu::mean(op, [&out, &total], found)),
        }?;
        Ok((out, total))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let sizes = d.sizes(0);
        d.of(0, [Keep::Output(1)], move |grad, [total]| {
            grad.expand(&sizes)?.to(total.dtype())? / total
        });
    }
}

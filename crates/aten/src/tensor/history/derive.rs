//! [`Derivatives`], in which a primitive states the gradients of its inputs.

use std::array;

use smallvec::SmallVec;

use super::{Gradient, Gradients, Pass};
use crate::base::shape::Dims;
use crate::{Result, Scalar, Tensor};

/// One argument of a primitive.
#[derive(Clone, Copy)]
pub(crate) enum Slot<'a> {
    Read(&'a Tensor),
    Written(&'a Tensor),
    Number(Scalar),
    Absent,
}

pub(crate) type Slots<'a> = SmallVec<[Slot<'a>; 4]>;

/// A tensor that a formula needs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keep {
    /// As it was before the op. A number becomes a float64 or complex128 tensor of rank 0 on the CPU.
    In(usize),
    /// The tensor that the op writes comes first, and then those that it makes.
    Output(usize),
}

/// The first output, which is the one that has a gradient.
pub(crate) const RESULT: Keep = Keep::Output(0);

/// Sets the gradients of some inputs.
pub(super) type Formula = Box<dyn Fn(Pass<'_>, &mut Gradients) -> Result<()> + Send + Sync>;

/// The derivatives of one call of a primitive, as formulas of tensor ops.
///
/// ```text
/// d.of(0, [In(1)], |grad, [b]| grad * b);
/// ```
///
/// Inputs are numbered in order, with numbers and absent ones, and without the tensor that is written.
/// A formula is dropped unless its input requires a gradient, and only then is anything saved for it.
/// Its result may have any dtype and device, and sizes that the input was broadcast to. The backward
/// pass fails at an input that has no formula.
pub(crate) struct Derivatives<'a> {
    pub(super) inputs: Slots<'a>,
    pub(super) written: Option<&'a Tensor>,
    pub(super) kept: SmallVec<[Keep; 4]>,
    pub(super) formulas: Vec<Formula>,
    /// The inputs that have a formula.
    pub(super) derived: SmallVec<[usize; 4]>,
    pub(super) is_constant: bool,
}

impl<'a> Derivatives<'a> {
    pub(super) fn new(mut inputs: Slots<'a>) -> Self {
        let mut written = None;
        inputs.retain(|slot| match *slot {
            Slot::Written(tensor) => written.replace(tensor).is_some(),
            _ => true,
        });
        let (kept, formulas, derived) = Default::default();
        Self { inputs, written, kept, formulas, derived, is_constant: false }
    }

    /// Adds inputs that are part of the primitive itself.
    pub(crate) fn add_numbers(&mut self, numbers: &[Scalar]) {
        self.inputs.extend(numbers.iter().copied().map(Slot::Number));
    }

    /// The number of inputs. As an input, it stands for the written tensor's value before the op,
    /// whose gradient is zero unless it gets a formula.
    pub(crate) fn old(&self) -> usize {
        self.inputs.len()
    }

    pub(crate) fn tensor(&self, input: usize) -> Option<&'a Tensor> {
        match self.inputs.get(input) {
            Some(&Slot::Read(tensor)) => Some(tensor),
            Some(_) => None,
            None => self.written,
        }
    }

    pub(crate) fn sizes(&self, input: usize) -> Dims {
        self.tensor(input).map_or_else(Dims::new, |tensor| tensor.sizes().into())
    }

    pub(crate) fn needs(&self, input: usize) -> bool {
        self.tensor(input).is_some_and(Tensor::requires_grad)
    }

    /// The gradient of `input` is `formula` of the result's, and of the tensors that it keeps.
    pub(crate) fn of<const N: usize, G: Into<Gradient>>(
        &mut self,
        input: usize,
        kept: [Keep; N],
        formula: impl Fn(&Tensor, [&Tensor; N]) -> Result<G> + Send + Sync + 'static,
    ) {
        self.of_several([input], &kept, move |grad, kept, _| {
            let kept = array::from_fn(|at| kept[at].expect("a formula keeps no absent input"));
            Ok([Some(formula(grad, kept)?)])
        });
    }

    /// Like [`of`](Self::of), for gradients that share their work, and for inputs that may be absent.
    /// The formula is told which gradients are wanted.
    pub(crate) fn of_several<const N: usize, G: Into<Gradient>>(
        &mut self,
        inputs: [usize; N],
        kept: &[Keep],
        formula: impl Fn(&Tensor, &[Option<&Tensor>], [bool; N]) -> Result<[Option<G>; N]>
        + Send
        + Sync
        + 'static,
    ) {
        if !inputs.iter().any(|&input| self.needs(input)) {
            return;
        }
        let places: SmallVec<[usize; 4]> = kept.iter().map(|&keep| self.keep(keep)).collect();
        self.derived.extend(inputs);
        self.formulas.push(Box::new(move |pass, gradients| {
            let wanted = inputs.map(|input| pass.wanted[input]);
            if let (Some(grad), true) = (&pass.grads[0], wanted.contains(&true)) {
                let kept: SmallVec<[_; 4]> =
                    places.iter().map(|&at| pass.saved[at].as_ref()).collect();
                for (input, gradient) in inputs.into_iter().zip(formula(grad, &kept, wanted)?) {
                    gradients[input] = gradient.map(Into::into);
                }
            }
            Ok(())
        }));
    }

    /// The gradient of `input` is the result's.
    pub(crate) fn same(&mut self, input: usize) {
        self.of(input, [], |grad, []| Ok(grad.clone()));
    }

    /// The gradient of `input` is zero.
    pub(crate) fn zero(&mut self, input: usize) {
        self.of(input, [], |_, []| Ok(Gradient::Zero));
    }

    /// The result has no history, whatever the inputs have.
    pub(crate) fn constant(&mut self) {
        self.is_constant = true;
    }

    /// The place of a tensor among those that are saved.
    fn keep(&mut self, keep: Keep) -> usize {
        self.kept.iter().position(|&other| other == keep).unwrap_or_else(|| {
            self.kept.push(keep);
            self.kept.len() - 1
        })
    }
}

//! The checks that element-wise work shares on every device, and the plan that comes of them.

use std::array;

use c10_core::ResultType;
use smallvec::SmallVec;

use super::layout::{is_host_scalar, walk};
use crate::array::{Array, Walk};
use crate::base::op::{During, Op, ensure};
use crate::base::shape;
use crate::cpu::cast::Value;
use crate::{Error, ErrorKind, MemoryFormat, Result, Scalar, ScalarType};

/// The output and the most inputs that an element-wise op has.
pub(crate) const OPERANDS: usize = 4;
/// The most parameters that an element-wise op has.
pub(crate) const PARAMETERS: usize = 2;

/// An input of an element-wise op.
#[derive(Clone, Copy)]
pub(crate) enum Arg<'a> {
    Array(&'a Array),
    Scalar(Scalar),
}

impl<'a> Arg<'a> {
    #[inline]
    pub(crate) fn array(self) -> Option<&'a Array> {
        match self {
            Self::Array(array) => Some(array),
            Self::Scalar(_) => None,
        }
    }

    pub(crate) fn dtype(self) -> ScalarType {
        match self {
            Self::Array(array) => array.dtype(),
            Self::Scalar(value) => value.dtype(),
        }
    }
}

#[inline]
pub(super) fn arrays<'a>(inputs: &[Arg<'a>]) -> impl Iterator<Item = &'a Array> + Clone {
    inputs.iter().filter_map(|input| input.array())
}

/// Checked work for a back end. All arrays are on one device. The output has elements, all
/// distinct, and an input is either that same view or does not overlap it.
pub(crate) struct Plan<'a> {
    pub(crate) out: &'a Array,
    pub(crate) inputs: &'a [Arg<'a>],
    /// Over the output, then the inputs.
    pub(crate) walk: Walk<OPERANDS>,
    /// The bytes from the first input's first element to where its walk starts. This is zero but
    /// in a copy that walks some axis backwards, with a step that has wrapped around.
    pub(crate) source_start: usize,
}

impl<'a> Plan<'a> {
    /// The output, then each input that is an array.
    #[inline]
    pub(crate) fn arrays(&self) -> [Option<&'a Array>; OPERANDS] {
        operands(self.out, self.inputs)
    }
}

#[inline]
pub(super) fn operands<'a>(out: &'a Array, inputs: &[Arg<'a>]) -> [Option<&'a Array>; OPERANDS] {
    array::from_fn(|i| if i == 0 { Some(out) } else { inputs.get(i - 1)?.array() })
}

impl Array {
    #[inline]
    pub(crate) fn arg(&self) -> Arg<'_> {
        Arg::Array(self)
    }
}

/// The scalar inputs and the parameters of one call, in the type that arithmetic is done in.
#[derive(Default)]
pub(super) struct Constants {
    pub(super) inputs: [Value; OPERANDS - 1],
    pub(super) parameters: [Value; PARAMETERS],
}

impl Op {
    #[cold]
    pub(crate) fn divided_by_zero(self) -> Error {
        self.error(ErrorKind::InvalidArgument, "an integer was divided by zero")
    }

    /// Checks that the inputs broadcast to `out`, and that it can be written.
    pub(crate) fn check_destination(self, out: &Array, inputs: &[Arg<'_>]) -> Result<()> {
        for input in arrays(inputs) {
            let (from, to) = (input.sizes(), out.sizes());
            let fits = shape::broadcasts_to(from, to);
            ensure!(self, fits, Shape, "sizes {from:?} do not broadcast to the output's {to:?}");
        }
        self.check_writable(out)
    }

    /// Lays out the work for `run`, unless there is none. `out` must be a valid destination.
    pub(crate) fn plan(
        self,
        out: &Array,
        inputs: &[Arg<'_>],
        run: &dyn Fn(&Plan<'_>) -> Result<()>,
    ) -> Result<()> {
        for (index, input) in inputs.iter().enumerate() {
            let Arg::Array(array) = *input else { continue };
            let replace = |replacement: Arg<'_>| {
                let mut inputs = SmallVec::<[Arg<'_>; OPERANDS]>::from_slice(inputs);
                inputs[index] = replacement;
                self.plan(out, &inputs, run)
            };
            if out.is_cuda() && is_host_scalar(array) {
                return replace(Arg::Scalar(self.item(array)?));
            }
            self.check_same_device(out, array)?;
            if out.overlaps(array) && !out.is_same_view(array) {
                // ATen refuses the overlaps that it can prove, and leaves the rest to chance.
                ensure!(
                    self,
                    !(out.is_dense() && array.is_dense()),
                    Overlap,
                    "the output shares memory with an input; use a deep_clone of the input"
                );
                return replace(Arg::Array(&self.deep_clone(array, MemoryFormat::Preserve)?));
            }
        }
        if out.is_empty() {
            return Ok(());
        }
        run(&Plan { out, inputs, walk: walk(out, inputs), source_start: 0 })
    }
}

/// The dtype that the inputs promote to.
#[inline]
pub(crate) fn result_type(op: Op, inputs: &[Arg<'_>]) -> Result<ScalarType> {
    let dtype = inputs[0].dtype();
    if inputs.iter().all(|input| input.array().is_some_and(|array| array.dtype() == dtype)) {
        return Ok(dtype);
    }
    let promoted = inputs.iter().try_fold(ResultType::new(), |so_far, input| match *input {
        Arg::Array(array) => so_far.with_tensor(array.dtype(), array.rank()),
        Arg::Scalar(value) => so_far.with_scalar(value),
    });
    promoted.and_then(ResultType::dtype).during(op)
}

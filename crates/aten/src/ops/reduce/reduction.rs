//! [`Reduction`], which defines one, and the primitive that runs it.

use super::ReduceOptions;
use super::plan::{Groups, Plan};
use super::reduced::Reduced;
use crate::array::Array;
use crate::base::op::Op;
use crate::tensor::{Derivatives, Out, Precision, Primitive};
use crate::{Result, ScalarType, Tensor};

/// What sets one reduction apart from the others.
pub(super) trait Reduction {
    /// Checks the arguments, and gives the dtype of the result and the elements to reduce.
    fn prepare<'a>(
        &self,
        op: Op,
        input: &'a Array,
        options: &ReduceOptions,
    ) -> Result<(ScalarType, Groups<'a>)>;

    /// The result of reducing no elements, or `None` if that is an error.
    fn of_no_elements(&self) -> Option<f64>;

    /// Whether the result is the index that the reducer finds, and not its value.
    fn gives_indices(&self) -> bool {
        false
    }

    /// States the gradient of the input. See [`Primitive::derive`].
    fn derive(&self, d: &mut Derivatives<'_>, reduced: Reduced);

    /// The list of autocast's that it is on.
    fn precision(&self) -> Option<Precision> {
        None
    }

    /// Hands the plan and a reducer to [`cpu::run`](super::cpu::run).
    fn on_cpu(&self, op: Op, plan: &Plan<'_>) -> Result<()>;

    /// Hands the plan to the reduction's [`Reducers`](super::gpu::Reducers).
    #[cfg(feature = "cuda")]
    fn on_gpu(&self, op: Op, plan: &Plan<'_>) -> Result<()>;
}

/// Reduces `input` into `out`, or else into a new tensor. As in ATen, that is contiguous, whatever
/// the input's strides.
pub(super) fn reduce(
    op: Op,
    reduction: &dyn Reduction,
    input: &Tensor,
    options: &ReduceOptions,
    out: Option<&Tensor>,
) -> Result<Tensor> {
    let precision = reduction.precision().filter(|_| out.is_none() && options.dtype.is_none());
    let widened = precision.and_then(|precision| precision.dtype_for(input));
    let widened = widened.map(|dtype| options.clone().with_dtype(dtype));
    op.call_into(Reduce { reduction, options: widened.as_ref().unwrap_or(options) }, out, input)
}

/// The primitive of every reduction that has one result.
struct Reduce<'a> {
    reduction: &'a dyn Reduction,
    options: &'a ReduceOptions,
}

impl Primitive for Reduce<'_> {
    type Inputs<'a> = (Option<Out<&'a Array>>, &'a Array);
    type Output = Option<Array>;

    fn run(&self, op: Op, (out, input): Self::Inputs<'_>) -> Result<Option<Array>> {
        let Self { reduction, options } = *self;
        let (dtype, groups) = reduction.prepare(op, input, options)?;
        let result = (&groups.result_sizes()[..], dtype, input.device());
        op.produce(out.map(|Out(out)| out), result, [input], |out| {
            match reduction.of_no_elements() {
                Some(value) if input.is_empty() => op.fill(out, value.into()),
                _ if reduction.gives_indices() => compute(op, reduction, &groups, None, Some(out)),
                _ => compute(op, reduction, &groups, Some(out), None),
            }
        })
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        self.reduction.derive(d, Reduced::new(d.sizes(0), self.options));
    }
}

/// Fills outputs that are contiguous and do not overlap the input. It is an error if the groups are
/// empty.
pub(super) fn compute(
    op: Op,
    reduction: &dyn Reduction,
    groups: &Groups<'_>,
    values: Option<&Array>,
    indices: Option<&Array>,
) -> Result<()> {
    let Some(plan) = groups.plan(values, indices)? else { return Ok(()) };
    if plan.input.is_cpu() {
        return reduction.on_cpu(op, &plan);
    }
    on_gpu!(op, reduction.on_gpu(op, &plan))
}

//! Reductions on the CPU.

mod loops;
mod number;
mod reducer;
mod tree;

pub(super) use self::number::{Number, Ordered, compared_in};
pub(super) use self::reducer::{Fold, Reducer, extreme_of, in_lanes};
use super::plan::Plan;
use crate::Result;
use crate::base::op::Op;

/// Runs the plan with `reducer`. Elements are converted to the type that it takes as they are read,
/// so it need only exist for a few wide types.
pub(super) fn run<R: Reducer>(op: Op, plan: &Plan<'_>, reducer: R) -> Result<()> {
    tree::run::<R::State>(op, plan, &reducer)
}

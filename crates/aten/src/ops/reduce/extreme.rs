//! The greatest and the least elements.

use super::ReduceOptions;
use super::cpu::{self, Fold, Ordered, Reducer, compared_in};
use super::plan::{Groups, Plan};
use super::reduced::Reduced;
use super::reduction::{Reduction, reduce};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::tensor::{Derivatives, Keep, RESULT};
use crate::{Result, ScalarType, Tensor};

impl Tensor {
    /// The greatest element, or NaN if there is one. It is an error if there are no elements.
    #[track_caller]
    pub fn amax(&self) -> Result<Tensor> {
        self.amax_with(ReduceOptions::new())
    }

    /// [`amax`](Self::amax) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn amax_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        reduce(Op::new("amax"), &Extreme::<true>, self, &options.into(), None)
    }

    /// [`amax_with`](Self::amax_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn amax_out<'o>(
        &self,
        options: impl Into<ReduceOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        reduce(Op::new("amax_out"), &Extreme::<true>, self, &options.into(), Some(out)).and(Ok(out))
    }

    /// The least element, or NaN if there is one. It is an error if there are no elements.
    #[track_caller]
    pub fn amin(&self) -> Result<Tensor> {
        self.amin_with(ReduceOptions::new())
    }

    /// [`amin`](Self::amin) over some dimensions, or with other optional arguments.
    #[track_caller]
    pub fn amin_with(&self, options: impl Into<ReduceOptions>) -> Result<Tensor> {
        reduce(Op::new("amin"), &Extreme::<false>, self, &options.into(), None)
    }

    /// [`amin_with`](Self::amin_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn amin_out<'o>(
        &self,
        options: impl Into<ReduceOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        reduce(Op::new("amin_out"), &Extreme::<false>, self, &options.into(), Some(out))
            .and(Ok(out))
    }

    /// The same as [`amax`](Self::amax). For two tensors, see [`maximum`](Self::maximum).
    #[track_caller]
    pub fn max(&self) -> Result<Tensor> {
        reduce(Op::new("max"), &Extreme::<true>, self, &ReduceOptions::new(), None)
    }

    /// The same as [`amin`](Self::amin). For two tensors, see [`minimum`](Self::minimum).
    #[track_caller]
    pub fn min(&self) -> Result<Tensor> {
        reduce(Op::new("min"), &Extreme::<false>, self, &ReduceOptions::new(), None)
    }
}

struct Extreme<const GREATEST: bool>;

impl<const GREATEST: bool> Reduction for Extreme<GREATEST> {
    fn prepare<'a>(
        &self,
        op: Op,
        input: &'a Array,
        options: &ReduceOptions,
    ) -> Result<(ScalarType, Groups<'a>)> {
        let groups = Groups::new(op, input, options)?;
        Ok((groups.dtype(), groups))
    }

    fn of_no_elements(&self) -> Option<f64> {
        None
    }

    fn derive(&self, d: &mut Derivatives<'_>, reduced: Reduced) {
        d.of(0, [Keep::In(0), RESULT], move |grad, [x, y]| {
            reduced.among_ties(grad, &x.to(y.dtype())?, y)
        });
    }

    fn on_cpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        dispatch!(op, compared_in(plan.input.dtype()), [Int, Long, Float, Double], T => {
            cpu::run(op, plan, extreme::<T, GREATEST>(|x| x))
        })
    }

    #[cfg(feature = "cuda")]
    fn on_gpu(&self, op: Op, plan: &Plan<'_>) -> Result<()> {
        // Memory is slower than keeping a position, so the kernel that does so serves here too.
        super::position::Position::<GREATEST>.on_gpu(op, plan)
    }
}

/// The greatest or the least of a function of each element, on the CPU.
pub(super) fn extreme<T: Ordered, const GREATEST: bool>(
    lift: impl Fn(T) -> T + Sync,
) -> impl Reducer {
    Fold::<_, _, _, _, false> {
        identity: T::worst::<GREATEST>(),
        lift,
        merge: T::better::<GREATEST>,
        finish: |x| x,
    }
}

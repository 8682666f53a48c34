//! Reductions on the CPU.

mod loops;
mod norms;
mod number;
mod reducers;
mod tree;

use self::norms::{Norm2, NormP};
pub(super) use self::number::Number;
use self::reducers::{Best, Count, Fold, LogSumExp, Reducer, Variance, extreme};
use super::plan::{Kind, Plan, accumulator};
use crate::dispatch::dispatch;
use crate::op::Op;
use crate::{Result, ScalarType};

/// Picks the reducer. It works in one of a few wide types, which elements are converted to.
pub(super) fn run(op: Op, plan: &Plan<'_>) -> Result<()> {
    let dtype = plan.input.dtype();
    let wide = accumulator(dtype);
    let ordered = if wide == ScalarType::Long && dtype != wide { ScalarType::Int } else { wide };
    macro_rules! ordering {
        ($T:ident => $reducer:expr) => {
            dispatch!(op, ordered, [Int, Long, Float, Double], $T => with(op, plan, $reducer))
        };
    }
    macro_rules! floating {
        ($T:ident => $reducer:expr) => {
            dispatch!(op, wide, [Float, Double], $T => with(op, plan, $reducer))
        };
    }
    match plan.kind {
        Kind::Sum { divisor } => dispatch!(op, wide, [Long, Float, Double], T => {
            with(op, plan, sum(|x: T| x, move |total: T| total.over(divisor)))
        }),
        Kind::Prod => dispatch!(op, wide, [Long, Float, Double], T => {
            let finish = |product: T| product;
            with(op, plan, Fold { identity: T::ONE, lift: |x: T| x, merge: T::times, finish })
        }),
        Kind::Max => ordering!(T => extreme::<T, true>(|x| x)),
        Kind::Min => ordering!(T => extreme::<T, false>(|x| x)),
        Kind::ArgMax => ordering!(T => Best::<T, true>::default()),
        Kind::ArgMin => ordering!(T => Best::<T, false>::default()),
        Kind::Count { threshold } => with(op, plan, Count { threshold }),
        Kind::Variance { divisor } => floating!(T => Variance::<T>::new(divisor, false)),
        Kind::Deviation { divisor } => floating!(T => Variance::<T>::new(divisor, true)),
        Kind::Norm1 => floating!(T => sum(T::abs, |total: T| total)),
        Kind::Norm2 => floating!(T => Norm2::<T>::default()),
        Kind::NormP { ord } => floating!(T => NormP::<T>::new(ord)),
        Kind::NormMax => floating!(T => extreme::<T, true>(T::abs)),
        Kind::NormMin => floating!(T => extreme::<T, false>(T::abs)),
        Kind::LogSumExp => floating!(T => LogSumExp::<T>::default()),
    }
}

fn with<R: Reducer>(op: Op, plan: &Plan<'_>, reducer: R) -> Result<()> {
    tree::run::<R::State>(op, plan, &reducer)
}

fn sum<T: Number>(lift: impl Fn(T) -> T + Sync, finish: impl Fn(T) -> T + Sync) -> impl Reducer {
    Fold { identity: T::default(), lift, merge: T::plus, finish }
}

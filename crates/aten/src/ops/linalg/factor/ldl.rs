//! The factorisation of symmetric matrices that may be indefinite.

use super::precision::{checked_pivots, only, widened};
use super::routine::refuse;
use super::square;
use super::triangle::system;
use super::work::Routine;
use crate::base::op::Op;
use crate::base::options::options;
use crate::{Result, Tensor};

options! {
    /// The optional arguments of [`ldl_factor_with`] and its relatives.
    LdlOptions {
        /// Takes a complex matrix to be Hermitian, and not symmetric.
        with_hermitian(bool) => hermitian: bool = false,
    }
}

/// The factors of `a = l @ d @ l.mt()` and their int32 pivots, as LAPACK's `sytrf` packs them. Only the
/// lower triangle is read, and a singular matrix is an error. As in PyTorch, it has no gradient.
#[track_caller]
pub fn ldl_factor(a: &Tensor) -> Result<(Tensor, Tensor)> {
    ldl_factor_with(a, LdlOptions::new())
}

/// [`ldl_factor`] with optional arguments.
#[track_caller]
pub fn ldl_factor_with(a: &Tensor, options: impl Into<LdlOptions>) -> Result<(Tensor, Tensor)> {
    widened("ldl_factor", [a], |op, [a]| {
        let [factors, pivots, info] = factored(op, a, options.into())?;
        refuse(op, &info, "singular").and(Ok([factors, pivots]))
    })
    .map(Into::into)
}

/// [`ldl_factor`], with an int32 `info` in place of the error: 0, or else the number from 1 of the first
/// zero on the diagonal of `d`.
#[track_caller]
pub fn ldl_factor_ex(a: &Tensor) -> Result<(Tensor, Tensor, Tensor)> {
    ldl_factor_ex_with(a, LdlOptions::new())
}

/// [`ldl_factor_ex`] with optional arguments.
#[track_caller]
pub fn ldl_factor_ex_with(
    a: &Tensor,
    options: impl Into<LdlOptions>,
) -> Result<(Tensor, Tensor, Tensor)> {
    widened("ldl_factor_ex", [a], |op, [a]| factored(op, a, options.into())).map(Into::into)
}

/// The `x` of `a @ x = b`, given the results of [`ldl_factor`] for `a`. Batches broadcast. As in PyTorch,
/// it has no gradient.
#[track_caller]
pub fn ldl_solve(factors: &Tensor, pivots: &Tensor, b: &Tensor) -> Result<Tensor> {
    ldl_solve_with(factors, pivots, b, LdlOptions::new())
}

/// [`ldl_solve`] with optional arguments.
#[track_caller]
pub fn ldl_solve_with(
    factors: &Tensor,
    pivots: &Tensor,
    b: &Tensor,
    options: impl Into<LdlOptions>,
) -> Result<Tensor> {
    let routine = Routine::LdlSolve { hermitian: options.into().hermitian };
    widened("ldl_solve", [factors, b], |op, [packed, b]| {
        let pivots = checked_pivots(op, pivots, factors)?;
        Ok([system(op, packed, b, true, |b, _| {
            Ok(routine.with_no_derivative(op, b, [Some(packed), Some(&pivots)])?.matrix)
        })?])
    })
    .map(only)
}

fn factored(op: Op, a: &Tensor, LdlOptions { hermitian }: LdlOptions) -> Result<[Tensor; 3]> {
    square(op, a)?;
    let found = Routine::Ldl { hermitian }.with_no_derivative(op, a, [None, None])?;
    Ok([found.matrix, found.pivots, found.info])
}

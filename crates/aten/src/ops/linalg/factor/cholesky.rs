//! The Cholesky factorisation.

use super::history::{recorded, recorded_solution};
use super::precision::{only, widened};
use super::routine::refuse;
use super::triangle::{Triangle, system};
use super::work::Routine;
use super::{identity, plus_adjoint, square};
use crate::base::op::Op;
use crate::base::options::options;
use crate::tensor::Keep::In;
use crate::tensor::RESULT;
use crate::{Result, Tensor, no_grad};

options! {
    /// The optional arguments of [`cholesky_with`] and its relatives.
    CholeskyOptions {
        /// Uses the upper triangle `u` of `a = u.adjoint() @ u`.
        with_upper(bool) => upper: bool = false,
    }
}

impl CholeskyOptions {
    /// From the chosen triangle to the lower one, or back.
    fn turned(self, a: &Tensor) -> Result<Tensor> {
        if self.upper { a.adjoint() } else { Ok(a.clone()) }
    }
}

/// The lower triangle `l` of `a = l @ l.adjoint()`. Only the lower triangle of `a` is read, and a matrix
/// that is not positive definite is an error.
#[track_caller]
pub fn cholesky(a: &Tensor) -> Result<Tensor> {
    cholesky_with(a, CholeskyOptions::new())
}

/// [`cholesky`] with optional arguments.
#[track_caller]
pub fn cholesky_with(a: &Tensor, options: impl Into<CholeskyOptions>) -> Result<Tensor> {
    widened("cholesky", [a], |op, [a]| {
        let [factor, info] = factored(op, a, options.into())?;
        refuse(op, &info, "not positive definite").and(Ok([factor]))
    })
    .map(only)
}

/// [`cholesky`], with an int32 `info` in place of the error: 0, or else the size of the first leading
/// block that is not positive definite. Such a matrix's factor is unspecified.
#[track_caller]
pub fn cholesky_ex(a: &Tensor) -> Result<(Tensor, Tensor)> {
    cholesky_ex_with(a, CholeskyOptions::new())
}

/// [`cholesky_ex`] with optional arguments.
#[track_caller]
pub fn cholesky_ex_with(
    a: &Tensor,
    options: impl Into<CholeskyOptions>,
) -> Result<(Tensor, Tensor)> {
    widened("cholesky_ex", [a], |op, [a]| factored(op, a, options.into())).map(Into::into)
}

/// The `x` of `a @ x = b`, given the result of [`cholesky`] for `a`. Batches broadcast. The factor comes
/// first, as in the other solvers, where PyTorch's older function has it second.
#[track_caller]
pub fn cholesky_solve(factor: &Tensor, b: &Tensor) -> Result<Tensor> {
    cholesky_solve_with(factor, b, CholeskyOptions::new())
}

/// [`cholesky_solve`] with optional arguments.
#[track_caller]
pub fn cholesky_solve_with(
    factor: &Tensor,
    b: &Tensor,
    options: impl Into<CholeskyOptions>,
) -> Result<Tensor> {
    widened("cholesky_solve", [factor, b], |op, [factor, b]| {
        Ok([system(op, factor, b, true, |b, _| solved(op, &options.into().turned(factor)?, b))?])
    })
    .map(only)
}

/// The inverse of `a`, given the result of [`cholesky`] for it.
#[track_caller]
pub fn cholesky_inverse(factor: &Tensor) -> Result<Tensor> {
    cholesky_inverse_with(factor, CholeskyOptions::new())
}

/// [`cholesky_inverse`] with optional arguments.
#[track_caller]
pub fn cholesky_inverse_with(
    factor: &Tensor,
    options: impl Into<CholeskyOptions>,
) -> Result<Tensor> {
    widened("cholesky_inverse", [factor], |op, [factor]| {
        let (n, l) = (square(op, factor)?, options.into().turned(factor)?);
        Triangle::lower(op, &l).check("singular")?;
        Ok([solved(op, &l, &identity(n, n, &l)?)?])
    })
    .map(only)
}

/// The factor and the `info`.
fn factored(op: Op, a: &Tensor, options: CholeskyOptions) -> Result<[Tensor; 2]> {
    square(op, a)?;
    let found = Routine::Cholesky.of(op, &options.turned(&a.detach())?)?;
    let [l] = recorded(op, a, [found.matrix], [RESULT], move |[grad], [l]| {
        let half = l.adjoint()?.matmul(grad.expect("there is one result"))?.tril(0)?;
        let (inner, l) = (((&half + half.tril(-1)?.adjoint())? * 0.5)?, Triangle::lower(op, l));
        l.solve_right(&l.adjoint()?.solve(&inner)?)
    });
    Ok([options.turned(&l)?, found.info])
}

/// As in PyTorch, the factor's gradient is that of a whole matrix, and not only of its triangle.
fn solved(op: Op, l: &Tensor, b: &Tensor) -> Result<Tensor> {
    let triangle = Triangle::lower(op, l);
    Ok(recorded_solution(
        op,
        &[l, b],
        no_grad(|| triangle.adjoint()?.solve(&triangle.solve(b)?))?,
        [In(0), RESULT],
        move |grad, [l, _]| solved(op, l, grad),
        |of_b, [l, x]| plus_adjoint(&of_b.neg()?.matmul(&x.adjoint()?)?)?.matmul(l),
    ))
}

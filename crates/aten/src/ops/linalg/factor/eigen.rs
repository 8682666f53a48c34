//! Eigenvalues and eigenvectors.

use super::history::recorded;
use super::lu::Lu;
use super::precision::{only, widened};
use super::work::Routine;
use super::{minus_adjoint, reciprocal_gaps, scale_columns, square};
use crate::base::op::{Op, ensure};
use crate::base::options::options;
use crate::tensor::Keep::Output;
use crate::{Result, ScalarType, Tensor};

options! {
    /// The optional arguments of [`eigh_with`] and [`eigvalsh_with`].
    EighOptions {
        /// Reads the upper triangle, and not the lower.
        #[doc(alias = "UPLO")]
        with_upper(bool) => upper: bool = false,
    }
}

/// The eigenvalues of each symmetric or Hermitian matrix in increasing order, and its orthonormal
/// eigenvectors as columns. Only the lower triangle is read.
///
/// The signs of the vectors may differ from PyTorch's. They have a gradient only where the eigenvalues are
/// distinct.
#[track_caller]
pub fn eigh(a: &Tensor) -> Result<(Tensor, Tensor)> {
    eigh_with(a, EighOptions::new())
}

/// [`eigh`] with optional arguments.
#[track_caller]
pub fn eigh_with(a: &Tensor, options: impl Into<EighOptions>) -> Result<(Tensor, Tensor)> {
    widened("eigh", [a], |op, [a]| hermitian(op, a, options.into().upper, true)).map(Into::into)
}

/// The eigenvalues of [`eigh`].
#[track_caller]
pub fn eigvalsh(a: &Tensor) -> Result<Tensor> {
    eigvalsh_with(a, EighOptions::new())
}

/// [`eigvalsh`] with optional arguments.
#[track_caller]
pub fn eigvalsh_with(a: &Tensor, options: impl Into<EighOptions>) -> Result<Tensor> {
    widened("eigvalsh", [a], |op, [a]| hermitian(op, a, options.into().upper, false).map(first))
        .map(only)
}

/// The eigenvalues of each square matrix, and its eigenvectors as columns of length 1. Both are complex.
///
/// Their order, and the signs of the vectors, may differ from PyTorch's. The vectors have a gradient only
/// where the eigenvalues are distinct.
#[track_caller]
pub fn eig(a: &Tensor) -> Result<(Tensor, Tensor)> {
    widened("eig", [a], |op, [a]| general(op, a, true)).map(Into::into)
}

/// The eigenvalues of [`eig`].
#[track_caller]
pub fn eigvals(a: &Tensor) -> Result<Tensor> {
    widened("eigvals", [a], |op, [a]| general(op, a, false).map(first)).map(only)
}

fn first([values, _]: [Tensor; 2]) -> [Tensor; 1] {
    [values]
}

/// The values and the vectors. Those may be empty unless they are asked for.
pub(super) fn hermitian(op: Op, a: &Tensor, upper: bool, vectors: bool) -> Result<[Tensor; 2]> {
    square(op, a)?;
    let lower = if upper { a.detach().adjoint()? } else { a.clone() };
    let found = Routine::Eigh { vectors: vectors || a.is_tracked() }.of(op, &lower)?;
    let ([vectors, _], values) = (found.vectors, found.values.real()?.contiguous()?);
    Ok(recorded(op, a, [values, vectors], [Output(0), Output(1)], move |grads, [values, v]| {
        let vh = v.adjoint()?;
        let turn = |of_v: &Tensor| {
            let turn = (minus_adjoint(&vh.matmul(of_v)?)? * 0.5)?;
            check_phases(op, &[turn.diagonal(0, -2, -1)?]).and(Ok(turn))
        };
        v.matmul(&in_eigenbasis(grads[0], grads[1].map(turn).transpose()?, values, v)?)?.matmul(&vh)
    }))
}

fn general(op: Op, a: &Tensor, vectors: bool) -> Result<[Tensor; 2]> {
    square(op, a)?;
    let a = a.to(ScalarType::ComplexDouble)?;
    let found = Routine::Eig { vectors: vectors || a.is_tracked() }.of(op, &a)?;
    let ([vectors, _], values) = (found.vectors, found.values);
    Ok(recorded(op, &a, [values, vectors], [Output(0), Output(1)], move |grads, [values, v]| {
        let vh = v.adjoint()?;
        let turn = |of_v: &Tensor| {
            let overlaps = vh.matmul(of_v)?;
            let own = overlaps.diagonal(0, -2, -1)?;
            check_phases(op, std::slice::from_ref(&own))?;
            // A vector's length is fixed, so the part of its gradient along it has no effect.
            overlaps - vh.matmul(&scale_columns(v, &own.real()?)?)
        };
        let inner = in_eigenbasis(grads[0], grads[1].map(turn).transpose()?, values, v)?;
        Lu::of(op, &v.detach(), true)?.0.solve_for(v, &inner.matmul(&vh)?, true)
    }))
}

/// The gradient of the matrix in the basis `v`, given those of the values, and of the vectors in that basis.
fn in_eigenbasis(
    of_values: Option<&Tensor>,
    turn: Option<Tensor>,
    values: &Tensor,
    v: &Tensor,
) -> Result<Tensor> {
    let mut inner = crate::zeros(v.sizes(), v.options())?;
    if let Some(of_values) = of_values {
        inner = (inner + of_values.diag_embed(0, -2, -1))?;
    }
    if let Some(turn) = turn {
        inner = (inner + turn * reciprocal_gaps(&values.conj()?)?)?;
    }
    Ok(inner)
}

/// Refuses a loss that changes with the phases of complex vectors, which are arbitrary. The sum of the
/// imaginary parts of `slopes` is that change.
pub(super) fn check_phases(op: Op, slopes: &[Tensor]) -> Result<()> {
    /// What PyTorch puts down to rounding.
    const SLACK: f64 = 1e-2;

    let [first, others @ ..] = slopes else { return Ok(()) };
    if !first.dtype().is_complex() {
        return Ok(());
    }
    let own = first.detach().imag()?;
    let sum = others.iter().try_fold(own.clone(), |sum, other| sum + other.detach().imag())?;
    let depends = sum.abs()?.gt((own.abs()? + 1)? * SLACK)?.any()?.item::<bool>()?;
    ensure!(
        op,
        !depends,
        Autograd,
        "the loss depends on the phases of the vectors, which are arbitrary"
    );
    Ok(())
}

//! Square systems, and inverses.

use super::lu::Lu;
use super::precision::{only, widened};
use super::routine::refuse;
use super::triangle::system;
use super::{identity, square};
use crate::base::op::{Op, bail, composite, ensure};
use crate::base::options::options;
use crate::base::shape::Dims;
use crate::{Result, Tensor};

options! {
    /// The optional arguments of [`solve_with`] and [`solve_ex_with`].
    SolveOptions {
        /// With `false`, solves `x @ a = b`.
        with_left(bool) => left: bool = true,
    }
}

/// The optional arguments of [`tensorsolve_with`].
#[derive(Clone, Debug, Default)]
pub struct TensorsolveOptions {
    dims: Dims,
}

impl TensorsolveOptions {
    /// No dimensions are moved.
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves these dimensions of `a` to the end first.
    #[must_use]
    pub fn with_dims(mut self, dims: impl AsRef<[i64]>) -> Self {
        self.dims = dims.as_ref().into();
        self
    }
}

/// The `x` of `a @ x = b`, for square matrices. Batches broadcast. `b` is taken as vectors if it has one
/// dimension, or the sizes of `a` without the last. A singular matrix is an error.
///
/// ```
/// let a = aten::tensor([[2.0, 0.0], [1.0, 1.0]], aten::Device::CPU)?;
/// let b = aten::tensor([4.0, 5.0], aten::Device::CPU)?;
/// assert_eq!(aten::linalg::solve(&a, &b)?.to_vec::<f32>()?, [2.0, 3.0]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn solve(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    solve_with(a, b, SolveOptions::new())
}

/// [`solve`] with optional arguments.
#[track_caller]
pub fn solve_with(a: &Tensor, b: &Tensor, options: impl Into<SolveOptions>) -> Result<Tensor> {
    widened("solve", [a, b], |op, [a, b]| checked(op, solved(op, a, b, options.into().left)?))
        .map(only)
}

/// [`solve`], with the `info` of [`lu_factor_ex`](super::lu_factor_ex) in place of the error.
#[track_caller]
pub fn solve_ex(a: &Tensor, b: &Tensor) -> Result<(Tensor, Tensor)> {
    solve_ex_with(a, b, SolveOptions::new())
}

/// [`solve_ex`] with optional arguments.
#[track_caller]
pub fn solve_ex_with(
    a: &Tensor,
    b: &Tensor,
    options: impl Into<SolveOptions>,
) -> Result<(Tensor, Tensor)> {
    widened("solve_ex", [a, b], |op, [a, b]| solved(op, a, b, options.into().left)).map(Into::into)
}

/// The inverse of each square matrix. A singular one is an error.
#[track_caller]
#[doc(alias = "inverse")]
pub fn inv(a: &Tensor) -> Result<Tensor> {
    widened("inv", [a], |op, [a]| checked(op, inverted(op, a)?)).map(only)
}

/// [`inv`], with the `info` of [`lu_factor_ex`](super::lu_factor_ex) in place of the error.
#[track_caller]
pub fn inv_ex(a: &Tensor) -> Result<(Tensor, Tensor)> {
    widened("inv_ex", [a], |op, [a]| inverted(op, a)).map(Into::into)
}

/// The inverse of `a` as one matrix, whose rows are its first `ind` dimensions. Those come last in the
/// result.
#[track_caller]
pub fn tensorinv(a: &Tensor, ind: i64) -> Result<Tensor> {
    composite("tensorinv", |op| {
        ensure!(
            op,
            (1..=a.dim()).contains(&ind),
            Index,
            "sizes {:?} do not split at {ind}",
            a.sizes()
        );
        let (rows, columns) = a.sizes().split_at(ind as usize);
        inv(&as_matrix(op, a, rows, columns)?)?.reshape([columns, rows].concat())
    })
}

/// The `x` whose contraction with the last dimensions of `a` is `b`.
#[track_caller]
pub fn tensorsolve(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    tensorsolve_with(a, b, TensorsolveOptions::new())
}

/// [`tensorsolve`] with optional arguments.
#[track_caller]
pub fn tensorsolve_with(
    a: &Tensor,
    b: &Tensor,
    options: impl Into<TensorsolveOptions>,
) -> Result<Tensor> {
    let dims = options.into().dims;
    composite("tensorsolve", |op| {
        let a = a.movedims(&dims, Dims::from_iter(-(dims.len() as i64)..0))?;
        let Some(columns) = a.sizes().get(b.rank()..) else {
            bail!(op, Shape, "sizes {:?} do not fit {:?}", b.sizes(), a.sizes());
        };
        let matrix = as_matrix(op, &a, &a.sizes()[..b.rank()], columns)?;
        solve(&matrix, &b.reshape([b.numel()])?)?.reshape(columns)
    })
}

fn as_matrix(op: Op, a: &Tensor, rows: &[i64], columns: &[i64]) -> Result<Tensor> {
    let [m, n] = [rows, columns].map(|sizes| sizes.iter().product::<i64>());
    ensure!(op, m == n, Shape, "sizes {rows:?} and {columns:?} do not make a square matrix");
    a.reshape([m, n])
}

/// Whether the right side `b` of a system is vectors, and not matrices.
pub(super) fn has_vectors(a: &Tensor, b: &Tensor) -> bool {
    b.rank() == 1 || a.sizes().split_last().is_some_and(|(_, rest)| rest == b.sizes())
}

fn checked(op: Op, [x, info]: [Tensor; 2]) -> Result<[Tensor; 1]> {
    refuse(op, &info, "singular").and(Ok([x]))
}

/// The solution and the `info`.
fn solved(op: Op, a: &Tensor, b: &Tensor, left: bool) -> Result<[Tensor; 2]> {
    square(op, a)?;
    let has_vectors = has_vectors(a, b);
    ensure!(
        op,
        left || !has_vectors,
        Shape,
        "sizes {:?} are vectors, and cannot be rows",
        b.sizes()
    );
    let (lu, info) = Lu::of(op, &a.detach(), true)?;
    let b = if has_vectors { b.unsqueeze(-1)? } else { b.clone() };
    let x = system(op, a, &b, left, |b, adjoint| lu.solve_for(a, b, adjoint))?;
    Ok([if has_vectors { x.squeeze(-1)? } else { x }, info])
}

/// The inverse and the `info`.
pub(super) fn inverted(op: Op, a: &Tensor) -> Result<[Tensor; 2]> {
    let n = square(op, a)?;
    let (lu, info) = Lu::of(op, &a.detach(), true)?;
    Ok([lu.solve_for(a, &identity(n, n, a)?, false)?, info])
}

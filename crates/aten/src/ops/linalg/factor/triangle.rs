//! Triangular systems, and what all systems have in common.

use super::history::recorded_solution;
use super::precision::{only, widened};
use super::routine::refuse;
use super::work::Routine;
use super::{matrices, square};
use crate::base::op::{Op, ensure};
use crate::base::options::options;
use crate::base::shape;
use crate::tensor::Keep::In;
use crate::tensor::RESULT;
use crate::{Result, Tensor};

options! {
    /// The optional arguments of [`solve_triangular_with`].
    SolveTriangularOptions {
        /// With `false`, solves `x @ a = b`.
        with_left(bool) => left: bool = true,
        /// Takes the diagonal to be ones, and does not read it.
        with_unitriangular(bool) => unitriangular: bool = false,
    }
}

/// The `x` of `a @ x = b`, where only the upper or the lower triangle of `a` is read. Batches broadcast.
/// As in PyTorch, a zero on the diagonal gives infinities or NaN, and no error.
#[track_caller]
#[doc(alias = "triangular_solve")]
pub fn solve_triangular(a: &Tensor, b: &Tensor, upper: bool) -> Result<Tensor> {
    solve_triangular_with(a, b, upper, SolveTriangularOptions::new())
}

/// [`solve_triangular`] with optional arguments.
#[track_caller]
pub fn solve_triangular_with(
    a: &Tensor,
    b: &Tensor,
    upper: bool,
    options: impl Into<SolveTriangularOptions>,
) -> Result<Tensor> {
    let SolveTriangularOptions { left, unitriangular: unit } = options.into();
    widened("solve_triangular", [a, b], |op, [a, b]| {
        let triangle = Triangle { op, matrix: a.clone(), upper, unit };
        Ok([system(op, a, b, left, |b, adjoint| match adjoint {
            true => triangle.adjoint()?.solve(b),
            false => triangle.solve(b),
        })?])
    })
    .map(only)
}

/// Checks `a @ x = b`, or `x @ a = b`, and has `solve` find `x`. That multiplies its argument by the
/// inverse of `a`, or by the inverse of its adjoint if it is told to.
pub(super) fn system(
    op: Op,
    a: &Tensor,
    b: &Tensor,
    left: bool,
    solve: impl FnOnce(&Tensor, bool) -> Result<Tensor>,
) -> Result<Tensor> {
    let (n, (own, ..), (other, rows, columns)) =
        (square(op, a)?, matrices(op, a)?, matrices(op, b)?);
    let ([rows, columns], sizes) =
        (if left { [rows, columns] } else { [columns, rows] }, b.sizes());
    ensure!(op, rows == n, Shape, "sizes {sizes:?} do not fit matrices of sizes {:?}", a.sizes());
    let batch = shape::broadcast(op, own, other)?;
    let b = if left { b.clone() } else { b.adjoint()? };
    let x = match own.iter().all(|&size| size == 1) && !other.is_empty() {
        // With one matrix, the batch on the right is just more columns.
        true => {
            let x = solve(&b.mt()?.flatten(0, -2)?.t()?, !left)?;
            x.mt()?.reshape([&batch[..], &[columns, n]].concat())?.mt()?
        }
        false => solve(&b, !left)?,
    };
    if left { Ok(x) } else { x.adjoint() }
}

/// One triangle of some square matrices.
#[derive(Clone)]
pub(super) struct Triangle {
    op: Op,
    matrix: Tensor,
    upper: bool,
    unit: bool,
}

impl Triangle {
    pub(super) fn lower(op: Op, matrix: &Tensor) -> Self {
        Self { op, matrix: matrix.clone(), upper: false, unit: false }
    }

    pub(super) fn upper(op: Op, matrix: &Tensor) -> Self {
        Self { upper: true, ..Self::lower(op, matrix) }
    }

    /// The triangle with ones on its diagonal.
    pub(super) fn unit(self) -> Self {
        Self { unit: true, ..self }
    }

    pub(super) fn adjoint(&self) -> Result<Self> {
        Ok(Self { matrix: self.matrix.adjoint()?, upper: !self.upper, ..*self })
    }

    /// Its inverse times `b`.
    pub(super) fn solve(&self, b: &Tensor) -> Result<Tensor> {
        let Self { op, upper, unit, .. } = *self;
        let x = Routine::Triangular { upper, unit }.given(op, b, [Some(&self.matrix), None])?;
        Ok(recorded_solution(
            op,
            &[&self.matrix, b],
            x.matrix,
            [In(0), RESULT],
            move |grad, [a, _]| Self { op, matrix: a.clone(), upper, unit }.adjoint()?.solve(grad),
            move |of_b, [_, x]| {
                let whole = of_b.neg()?.matmul(&x.adjoint()?)?;
                if upper { whole.triu(unit.into()) } else { whole.tril(-i64::from(unit)) }
            },
        ))
    }

    /// `b` times its inverse.
    pub(super) fn solve_right(&self, b: &Tensor) -> Result<Tensor> {
        Self { matrix: self.matrix.mt()?, upper: !self.upper, ..*self }.solve(&b.mt()?)?.mt()
    }

    /// Fails if there is a zero on a diagonal, saying that the matrix is `what`.
    pub(super) fn check(&self, what: &str) -> Result<()> {
        let (Self { op, upper, unit, .. }, nothing) = (self, self.matrix.narrow(-1, 0, 0)?);
        let routine = Routine::Triangular { upper: *upper, unit: *unit };
        refuse(*op, &routine.given(*op, &nothing, [Some(&self.matrix), None])?.info, what)
    }
}

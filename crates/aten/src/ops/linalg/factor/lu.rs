//! The LU factorisation.

use super::history::{recorded, recorded_solution};
use super::precision::{checked_pivots, only, widened};
use super::routine::refuse;
use super::triangle::{Triangle, system};
use super::work::Routine;
use super::{identity, matrices};
use crate::base::op::Op;
use crate::base::options::options;
use crate::tensor::Keep::{In, Output};
use crate::{Result, Tensor, cat};

options! {
    /// The optional arguments of [`lu_with`], [`lu_factor_with`] and [`lu_factor_ex_with`].
    LuOptions {
        /// With `false`, no rows are exchanged. That is unstable for most matrices.
        with_pivot(bool) => pivot: bool = true,
    }
}

options! {
    /// The optional arguments of [`lu_solve_with`].
    LuSolveOptions {
        /// With `false`, solves `x @ a = b`.
        with_left(bool) => left: bool = true,
        /// Solves for the adjoint of `a` instead.
        with_adjoint(bool) => adjoint: bool = false,
    }
}

/// The `(p, l, u)` of `a = p @ l @ u`: a permutation, a lower triangle with ones on its diagonal, and an
/// upper triangle. The matrices may be singular, and need not be square.
#[track_caller]
pub fn lu(a: &Tensor) -> Result<(Tensor, Tensor, Tensor)> {
    lu_with(a, LuOptions::new())
}

/// [`lu`] with optional arguments. With no pivoting, `p` is empty.
#[track_caller]
pub fn lu_with(a: &Tensor, options: impl Into<LuOptions>) -> Result<(Tensor, Tensor, Tensor)> {
    let pivot = options.into().pivot;
    widened("lu", [a], |op, [a]| {
        let (lu, _) = Lu::of(op, a, pivot)?;
        let p = if pivot { lu.permutation()? } else { crate::empty([0], a.options())? };
        let [l, u] = lu.triangles()?;
        Ok([p, l, u])
    })
    .map(Into::into)
}

/// Both triangles of [`lu`] in one matrix, and int32 pivots: row `i` was exchanged with row
/// `pivots[i] - 1`, in turn. A singular matrix is an error.
#[track_caller]
pub fn lu_factor(a: &Tensor) -> Result<(Tensor, Tensor)> {
    lu_factor_with(a, LuOptions::new())
}

/// [`lu_factor`] with optional arguments.
#[track_caller]
pub fn lu_factor_with(a: &Tensor, options: impl Into<LuOptions>) -> Result<(Tensor, Tensor)> {
    widened("lu_factor", [a], |op, [a]| {
        let (lu, info) = Lu::of(op, a, options.into().pivot)?;
        refuse(op, &info, "singular").and(Ok([lu.packed, lu.pivots]))
    })
    .map(Into::into)
}

/// [`lu_factor`], with an int32 `info` in place of the error: 0, or else the number from 1 of the first
/// zero on the diagonal.
#[track_caller]
pub fn lu_factor_ex(a: &Tensor) -> Result<(Tensor, Tensor, Tensor)> {
    lu_factor_ex_with(a, LuOptions::new())
}

/// [`lu_factor_ex`] with optional arguments.
#[track_caller]
pub fn lu_factor_ex_with(
    a: &Tensor,
    options: impl Into<LuOptions>,
) -> Result<(Tensor, Tensor, Tensor)> {
    widened("lu_factor_ex", [a], |op, [a]| {
        let (lu, info) = Lu::of(op, a, options.into().pivot)?;
        Ok([lu.packed, lu.pivots, info])
    })
    .map(Into::into)
}

/// From the results of [`lu_factor`] to those of [`lu`].
#[track_caller]
pub fn lu_unpack(factors: &Tensor, pivots: &Tensor) -> Result<(Tensor, Tensor, Tensor)> {
    widened("lu_unpack", [factors], |op, [packed]| {
        let lu = Lu::new(op, packed, &checked_pivots(op, pivots, factors)?);
        let [l, u] = lu.triangles()?;
        Ok([lu.permutation()?, l, u])
    })
    .map(Into::into)
}

/// The `x` of `a @ x = b`, given the results of [`lu_factor`] for `a`. Batches broadcast.
#[track_caller]
pub fn lu_solve(factors: &Tensor, pivots: &Tensor, b: &Tensor) -> Result<Tensor> {
    lu_solve_with(factors, pivots, b, LuSolveOptions::new())
}

/// [`lu_solve`] with optional arguments.
#[track_caller]
pub fn lu_solve_with(
    factors: &Tensor,
    pivots: &Tensor,
    b: &Tensor,
    options: impl Into<LuSolveOptions>,
) -> Result<Tensor> {
    let LuSolveOptions { left, adjoint } = options.into();
    widened("lu_solve", [factors, b], |op, [packed, b]| {
        let lu = Lu::new(op, packed, &checked_pivots(op, pivots, factors)?);
        Ok([system(op, packed, b, left, |b, flipped| lu.solve(b, flipped != adjoint))?])
    })
    .map(only)
}

/// The factors of some matrices.
pub(super) struct Lu {
    op: Op,
    packed: Tensor,
    pivots: Tensor,
}

impl Lu {
    fn new(op: Op, packed: &Tensor, pivots: &Tensor) -> Self {
        Self { op, packed: packed.clone(), pivots: pivots.clone() }
    }

    /// The factors, and the `info`.
    pub(super) fn of(op: Op, a: &Tensor, pivot: bool) -> Result<(Self, Tensor)> {
        matrices(op, a)?;
        let found = Routine::Lu { pivot }.of(op, a)?;
        let (outputs, kept) = ([found.matrix, found.pivots], [Output(0), Output(1)]);
        let [packed, pivots] =
            recorded(op, a, outputs, kept, move |[grad, _], [packed, pivots]| {
                Self::new(op, packed, pivots).gradient(grad.expect("the pivots have none"))
            });
        Ok((Self { op, packed, pivots }, found.info))
    }

    fn triangles(&self) -> Result<[Tensor; 2]> {
        let (_, m, n) = matrices(self.op, &self.packed)?;
        let lower =
            self.packed.narrow(-1, 0, m.min(n))?.tril(-1) + identity(m, m.min(n), &self.packed)?;
        Ok([lower?, self.packed.narrow(-2, 0, m.min(n))?.triu(0)?])
    }

    fn permutation(&self) -> Result<Tensor> {
        let rows = self.packed.size(-2)?;
        exchanged(self.op, &identity(rows, rows, &self.packed)?, &self.pivots, true)
    }

    /// The inverse of the matrices, or of their adjoints, times `b`. It has history to the factors.
    fn solve(&self, b: &Tensor, adjoint: bool) -> Result<Tensor> {
        let Self { op, packed, pivots } = self;
        let (l, u) = (Triangle::lower(*op, packed).unit(), Triangle::upper(*op, packed));
        match adjoint {
            true => exchanged(*op, &l.adjoint()?.solve(&u.adjoint()?.solve(b)?)?, pivots, true),
            false => u.solve(&l.solve(&exchanged(*op, b, pivots, false)?)?),
        }
    }

    /// [`solve`](Self::solve), with history straight to the matrices `a` that these are the factors of.
    /// That is cheaper, and every order of derivative uses the same factors.
    pub(super) fn solve_for(&self, a: &Tensor, b: &Tensor, adjoint: bool) -> Result<Tensor> {
        let op = self.op;
        Ok(recorded_solution(
            op,
            &[a, b, &self.packed, &self.pivots],
            crate::no_grad(|| self.solve(b, adjoint))?,
            [In(0), In(2), In(3), Output(0)],
            move |grad, [a, packed, pivots, _]| {
                Self::new(op, packed, pivots).solve_for(a, grad, !adjoint)
            },
            move |of_b, [.., x]| match adjoint {
                true => x.matmul(&of_b.neg()?.adjoint()?),
                false => of_b.neg()?.matmul(&x.adjoint()?),
            },
        ))
    }

    /// From the gradient of the packed factors to that of the matrices.
    fn gradient(&self, grad: &Tensor) -> Result<Tensor> {
        let (_, m, n) = matrices(self.op, &self.packed)?;
        let k = m.min(n);
        // The square corner, and what lies beside it or below it. One of those is empty.
        let parts = |whole: &Tensor| {
            let (top, left) = (whole.narrow(-2, 0, k)?, whole.narrow(-1, 0, k)?);
            Result::<_>::Ok([
                top.narrow(-1, 0, k)?,
                top.narrow(-1, k, n - k)?,
                left.narrow(-2, k, m - k)?,
            ])
        };
        let ([corner, beside, below], [of_corner, of_beside, of_below]) =
            (parts(&self.packed)?, parts(grad)?);
        let [l, u] = Self::new(self.op, &corner, &self.pivots).triangles()?;
        let (lh, uh) = (l.adjoint()?, u.adjoint()?);
        let (by_lh, by_uh) = (Triangle::upper(self.op, &lh).unit(), Triangle::lower(self.op, &uh));

        let (of_beside, of_below) = (by_lh.solve(&of_beside)?, by_uh.solve_right(&of_below)?);
        let of_l = (&of_corner - of_beside.matmul(&beside.adjoint()?))?.tril(-1)?;
        let of_u = (&of_corner - below.adjoint()?.matmul(&of_below))?.triu(0)?;
        let inner = (lh.matmul(&of_l)?.tril(-1)? + of_u.matmul(&uh)?.triu(0))?;
        let of_corner = by_uh.solve_right(&by_lh.solve(&inner)?)?;
        let whole =
            if m > n { cat(&[of_corner, of_below], -2) } else { cat(&[of_corner, of_beside], -1) };
        exchanged(self.op, &whole?, &self.pivots, true)
    }
}

/// `b` with its rows exchanged as the pivots say, or with that undone.
fn exchanged(op: Op, b: &Tensor, pivots: &Tensor, undo: bool) -> Result<Tensor> {
    let found = Routine::Exchange { undo }.given(op, b, [None, Some(pivots)])?;
    let [x, _] =
        recorded(op, b, [found.matrix, found.pivots], [Output(1)], move |[grad, _], [pivots]| {
            exchanged(op, grad.expect("the pivots have none"), pivots, !undo)
        });
    Ok(x)
}

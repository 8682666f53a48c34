//! The factorisations, and what is made of them.
//!
//! Note [Factorisations]
//!
//! Each public function is the body of [`precision::widened`], which casts its tensors and its results by
//! ops that have gradients. So all that lies between, and all of its backward pass, sees only float64 or
//! complex128.
//!
//! A [`work::Routine`] is a primitive with no derivative, in the manner of LAPACK. The files here add
//! derivatives to its results with [`history::recorded`], or make other functions of those that have them.

mod cholesky;
mod det;
mod eigen;
#[cfg(feature = "cuda")]
pub(super) mod gpu;
mod history;
mod host;
mod ldl;
mod lstsq;
mod lu;
mod precision;
mod qr;
mod rank;
mod routine;
mod solve;
mod svd;
mod triangle;
mod work;

pub use self::cholesky::{
    CholeskyOptions, cholesky, cholesky_ex, cholesky_ex_with, cholesky_inverse,
    cholesky_inverse_with, cholesky_solve, cholesky_solve_with, cholesky_with,
};
pub use self::det::{det, logdet, slogdet};
pub use self::eigen::{EighOptions, eig, eigh, eigh_with, eigvals, eigvalsh, eigvalsh_with};
pub use self::ldl::{
    LdlOptions, ldl_factor, ldl_factor_ex, ldl_factor_ex_with, ldl_factor_with, ldl_solve,
    ldl_solve_with,
};
pub use self::lstsq::{LstsqDriver, LstsqOptions, lstsq, lstsq_with};
pub use self::lu::{
    LuOptions, LuSolveOptions, lu, lu_factor, lu_factor_ex, lu_factor_ex_with, lu_factor_with,
    lu_solve, lu_solve_with, lu_unpack, lu_with,
};
pub use self::qr::{
    OrmqrOptions, QrMode, QrOptions, geqrf, householder_product, ormqr, ormqr_with, qr, qr_with,
};
pub use self::rank::{
    CondOptions, RankOptions, cond, cond_with, matrix_rank, matrix_rank_with, pinv, pinv_with,
};
pub use self::routine::check_info;
pub use self::solve::{
    SolveOptions, TensorsolveOptions, inv, inv_ex, solve, solve_ex, solve_ex_with, solve_with,
    tensorinv, tensorsolve, tensorsolve_with,
};
pub use self::svd::{SvdOptions, svd, svd_with, svdvals};
pub use self::triangle::{SolveTriangularOptions, solve_triangular, solve_triangular_with};
use super::{identity, matrices, square};
use crate::{Result, Tensor};

/// The sum of each matrix and its adjoint.
fn plus_adjoint(a: &Tensor) -> Result<Tensor> {
    a + a.adjoint()
}

/// Each matrix less its adjoint.
fn minus_adjoint(a: &Tensor) -> Result<Tensor> {
    a - a.adjoint()
}

/// Multiplies each column by its element of `factors`.
fn scale_columns(a: &Tensor, factors: &Tensor) -> Result<Tensor> {
    a * factors.unsqueeze(-2)
}

/// For each pair of different places, the reciprocal of the column's value less the row's. The diagonal
/// is zero.
fn reciprocal_gaps(values: &Tensor) -> Result<Tensor> {
    let one = identity(values.size(-1)?, values.size(-1)?, values)?;
    (1 - &one)? / (values.unsqueeze(-2)? - values.unsqueeze(-1) + &one)
}

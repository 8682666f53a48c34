//! The factorisations, and what is made of them.
//!
//! Note [Factorisations]
//!
//! Each public function is the body of [`site::hosted`], which takes its tensors to where the routines
//! run and brings the results back, by ops that have gradients. So all that lies between, and all of its
//! backward pass, sees only float64 or complex128 on the CPU.
//!
//! A [`routine::Routine`] is a primitive with no derivative, in the manner of LAPACK. The files here add
//! derivatives to its results with [`history::recorded`], or make other functions of those that have them.

mod cholesky;
mod det;
mod eigen;
mod history;
mod host;
mod ldl;
mod lstsq;
mod lu;
mod qr;
mod rank;
mod routine;
mod site;
mod solve;
mod svd;
mod triangle;

pub use self::cholesky::*;
pub use self::det::*;
pub use self::eigen::*;
pub use self::ldl::*;
pub use self::lstsq::*;
pub use self::lu::*;
pub use self::qr::*;
pub use self::rank::*;
pub use self::routine::check_info;
pub use self::solve::*;
pub use self::svd::*;
pub use self::triangle::*;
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

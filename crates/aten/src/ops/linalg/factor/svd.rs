//! The singular value decomposition.

use super::eigen::check_phases;
use super::history::recorded;
use super::precision::{only, widened};
use super::qr::{QrMode, factored};
use super::work::Routine;
use super::{matrices, minus_adjoint, reciprocal_gaps, scale_columns};
use crate::base::op::Op;
use crate::base::options::options;
use crate::tensor::Keep::Output;
use crate::{Result, Tensor};

options! {
    /// The optional arguments of [`svd_with`].
    SvdOptions {
        /// With `false`, there is one vector on each side for each singular value. Otherwise `u` and `vh`
        /// are square, and the gradients of their other vectors are ignored.
        with_full_matrices(bool) => full_matrices: bool = true,
    }
}

/// The `(u, s, vh)` of `a = u @ diag(s) @ vh`, with the singular values in decreasing order.
///
/// The signs of the vectors may differ from PyTorch's. They have a gradient only where the singular values
/// are distinct and, unless the matrix is square, not zero.
#[track_caller]
pub fn svd(a: &Tensor) -> Result<(Tensor, Tensor, Tensor)> {
    svd_with(a, SvdOptions::new())
}

/// [`svd`] with optional arguments.
#[track_caller]
pub fn svd_with(a: &Tensor, options: impl Into<SvdOptions>) -> Result<(Tensor, Tensor, Tensor)> {
    widened("svd", [a], |op, [a]| decomposed(op, a, options.into().full_matrices)).map(Into::into)
}

/// The singular values of each matrix, in decreasing order.
#[track_caller]
pub fn svdvals(a: &Tensor) -> Result<Tensor> {
    widened("svdvals", [a], |op, [a]| Ok([singular_values(op, a)?])).map(only)
}

pub(super) fn singular_values(op: Op, a: &Tensor) -> Result<Tensor> {
    matrices(op, a)?;
    match a.is_tracked() {
        true => decomposed(op, a, false).map(|[_, s, _]| s),
        false => {
            Routine::Svd { vectors: false, full: false }.of(op, a)?.values.real()?.contiguous()
        }
    }
}

pub(super) fn decomposed(op: Op, a: &Tensor, full: bool) -> Result<[Tensor; 3]> {
    let (_, m, n) = matrices(op, a)?;
    // Of an oblong matrix, cuSOLVER's further vectors are not orthonormal.
    let completes = full && a.is_cuda() && m.min(n) > 0;
    let found = Routine::Svd { vectors: true, full: full && !completes }.of(op, a)?;
    let [u, v] = found.vectors.map(|thin| if completes { completed(op, thin) } else { Ok(thin) });
    let (u, v, s) = (u?, v?, found.values.real()?.contiguous()?);
    let kept = [Output(0), Output(1), Output(2)];
    Ok(recorded(op, a, [u, s, v.adjoint()?], kept, move |[of_u, of_s, of_vh], [u, s, vh]| {
        let left = |u: &Tensor| u.narrow(-1, 0, m.min(n));
        let right = |vh: &Tensor| vh.narrow(-2, 0, m.min(n))?.adjoint();
        let of_vectors = [of_u.map(left).transpose()?, of_vh.map(right).transpose()?];
        gradient(op, [&left(u)?, &right(vh)?], s, of_vectors, of_s)
    }))
}

/// The gradient of the matrix, given those of the vectors on each side and of the values.
fn gradient(
    op: Op,
    [u, v]: [&Tensor; 2],
    s: &Tensor,
    of_vectors: [Option<Tensor>; 2],
    of_s: Option<&Tensor>,
) -> Result<Tensor> {
    let (zeros, vh) = (|like: &Tensor| crate::zeros(like.sizes(), like.options()), v.adjoint()?);
    // The result is `left @ vh + u @ right.adjoint()`, where each side adds to its own factor.
    let mut factors =
        [scale_columns(u, &of_s.map_or_else(|| zeros(s), |grad| Ok(grad.clone()))?)?, zeros(v)?];
    if of_vectors.iter().all(Option::is_none) {
        return factors[0].matmul(&vh);
    }
    let (gaps, mut phases) = (reciprocal_gaps(&s.square()?)?, Vec::new());
    let has_both = of_vectors.iter().all(Option::is_some);
    for ((vectors, grad), factor) in [u, v].into_iter().zip(of_vectors).zip(&mut factors) {
        let Some(grad) = grad else { continue };
        let overlaps = vectors.adjoint()?.matmul(&grad)?;
        let turn = minus_adjoint(&overlaps)?;
        let mut inner = scale_columns(&(&turn * &gaps)?, s)?;
        if u.dtype().is_complex() {
            let phase = turn.diagonal(0, -2, -1)?;
            if has_both {
                inner = (inner + (&phase / (s * 4))?.diag_embed(0, -2, -1))?;
            }
            phases.push(phase);
        }
        *factor = (&*factor + vectors.matmul(&inner))?;
        if vectors.size(-2)? > vectors.size(-1)? {
            let outside = (grad - vectors.matmul(&overlaps))?;
            *factor = (&*factor + outside / s.unsqueeze(-2)?)?;
        }
    }
    check_phases(op, &phases)?;
    factors[0].matmul(&vh)? + u.matmul(&factors[1].adjoint()?)
}

/// Orthonormal columns, and after them those that make the matrix square.
fn completed(op: Op, thin: Tensor) -> Result<Tensor> {
    let (_, rows, columns) = matrices(op, &thin)?;
    if rows == columns {
        return Ok(thin);
    }
    let [basis, _] = factored(op, &thin, QrMode::Complete)?;
    crate::cat(&[thin, basis.narrow(-1, columns, rows - columns)?], -1)
}

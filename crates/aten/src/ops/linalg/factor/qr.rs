//! The QR factorisation, and products of its reflectors.
//!
//! Note [Blocks of reflectors]
//!
//! A reflector is `I - τ v vᴴ`. With the vectors of several as the columns of `V`, their factors as the
//! diagonal of `D`, and `S` as the part of `Vᴴ V` above its diagonal, their product is
//! `I - V (I + D S)⁻¹ D Vᴴ`. So a block of them takes a few matrix products and one triangular system, which
//! has a solution and derivatives whatever the factors are.

use super::history::recorded;
use super::precision::{only, widened};
use super::triangle::Triangle;
use super::work::Routine;
use super::{identity, matrices, plus_adjoint};
use crate::base::op::{Op, ensure};
use crate::base::options::options;
use crate::tensor::Keep::Output;
use crate::{Result, Tensor};

/// How many reflectors are applied at once.
const BLOCK: i64 = 128;

/// Which factors [`qr_with`] gives for a matrix of `m` by `n`, where `k` is the lesser of those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum QrMode {
    /// `q` is `m` by `k`, and `r` is `k` by `n`.
    #[default]
    Reduced,
    /// `q` is `m` by `m`, and `r` is `m` by `n`. There is no gradient if `m` is more than `n`.
    Complete,
    /// `q` is empty, and there is no gradient.
    R,
}

options! {
    /// The optional arguments of [`qr_with`]. It converts from a [`QrMode`].
    QrOptions {
        /// Sets the sizes of the factors.
        with_mode(QrMode) => mode: QrMode = QrMode::Reduced,
    }
}

impl From<QrMode> for QrOptions {
    fn from(mode: QrMode) -> Self {
        Self { mode }
    }
}

options! {
    /// The optional arguments of [`ormqr_with`].
    OrmqrOptions {
        /// With `false`, gives `other @ q`.
        with_left(bool) => left: bool = true,
        /// Takes the adjoint of `q`.
        with_transpose(bool) => transpose: bool = false,
    }
}

/// The `(q, r)` of `a = q @ r`, with orthonormal columns and an upper triangle. The signs are LAPACK's.
#[track_caller]
pub fn qr(a: &Tensor) -> Result<(Tensor, Tensor)> {
    qr_with(a, QrOptions::new())
}

/// [`qr`] with optional arguments.
#[track_caller]
pub fn qr_with(a: &Tensor, options: impl Into<QrOptions>) -> Result<(Tensor, Tensor)> {
    widened("qr", [a], |op, [a]| factored(op, a, options.into().mode)).map(Into::into)
}

/// [`qr`] as LAPACK packs it: `r` with the vectors of the reflectors below it, and their factors. As in
/// PyTorch, it has no gradient.
#[track_caller]
pub fn geqrf(a: &Tensor) -> Result<(Tensor, Tensor)> {
    widened("geqrf", [a], |op, [a]| {
        matrices(op, a)?;
        let found = Routine::Qr.with_no_derivative(op, a, [None, None])?;
        Ok([found.matrix, found.values])
    })
    .map(Into::into)
}

/// The first columns of the product of reflectors such as [`geqrf`] gives, as many as `reflectors` has.
#[track_caller]
#[doc(alias = "orgqr")]
pub fn householder_product(reflectors: &Tensor, tau: &Tensor) -> Result<Tensor> {
    widened("householder_product", [reflectors, tau], |op, [reflectors, tau]| {
        let (m, n) = check_reflectors(op, reflectors, tau)?;
        ensure!(op, m >= n, Shape, "{m} rows cannot have {n} orthonormal columns");
        Ok([reflected(op, reflectors, tau, &identity(m, n, tau)?, false)?])
    })
    .map(only)
}

/// `q @ other`, where `q` is the whole product of the reflectors that [`geqrf`] gives.
#[track_caller]
pub fn ormqr(reflectors: &Tensor, tau: &Tensor, other: &Tensor) -> Result<Tensor> {
    ormqr_with(reflectors, tau, other, OrmqrOptions::new())
}

/// [`ormqr`] with optional arguments.
#[track_caller]
pub fn ormqr_with(
    reflectors: &Tensor,
    tau: &Tensor,
    other: &Tensor,
    options: impl Into<OrmqrOptions>,
) -> Result<Tensor> {
    let OrmqrOptions { left, transpose } = options.into();
    widened("ormqr", [reflectors, tau, other], |op, [reflectors, tau, other]| {
        let ((m, n), (batch, rows, columns)) =
            (check_reflectors(op, reflectors, tau)?, matrices(op, other)?);
        ensure!(
            op,
            tau.sizes() == [batch, &[m.min(n)]].concat() && m == if left { rows } else { columns },
            Shape,
            "sizes {:?} do not fit reflectors of sizes {:?} with factors of {:?}",
            other.sizes(),
            reflectors.sizes(),
            tau.sizes()
        );
        Ok([match left {
            true => reflected(op, reflectors, tau, other, transpose)?,
            false => reflected(op, reflectors, tau, &other.adjoint()?, !transpose)?.adjoint()?,
        }])
    })
    .map(only)
}

fn check_reflectors(op: Op, reflectors: &Tensor, tau: &Tensor) -> Result<(i64, i64)> {
    let ((batch, m, n), sizes) = (matrices(op, reflectors)?, tau.sizes());
    let fits = sizes.split_last().is_some_and(|(&count, own)| own == batch && count <= m.min(n));
    ensure!(op, fits, Shape, "factors of sizes {sizes:?} do not fit {:?}", reflectors.sizes());
    Ok((m, n))
}

/// The product of the reflectors, or its adjoint, times `target`. See Note [Blocks of reflectors].
fn reflected(
    op: Op,
    reflectors: &Tensor,
    tau: &Tensor,
    target: &Tensor,
    adjoint: bool,
) -> Result<Tensor> {
    let (m, count) = (reflectors.size(-2)?, tau.size(-1)?);
    let basis = (reflectors.narrow(-1, 0, count)?.tril(-1)? + identity(m, count, tau))?;
    let mut blocks = Vec::from_iter(basis.split(BLOCK, -1)?.into_iter().zip(tau.split(BLOCK, -1)?));
    if !adjoint {
        blocks.reverse();
    }
    blocks.into_iter().try_fold(target.clone(), |target, (v, tau)| {
        let (vh, tau) = (v.adjoint()?, tau.unsqueeze(-1)?);
        let coupling = Triangle::upper(op, &(&tau * vh.matmul(&v))?).unit();
        let weights = match adjoint {
            true => tau.conj()? * coupling.adjoint()?.solve(&vh.matmul(&target)?),
            false => coupling.solve(&(tau * vh.matmul(&target))?),
        };
        target - v.matmul(&weights?)
    })
}

pub(super) fn factored(op: Op, a: &Tensor, mode: QrMode) -> Result<[Tensor; 2]> {
    let (_, m, n) = matrices(op, a)?;
    let (found, k) = (Routine::Qr.of(op, a)?, if mode == QrMode::Complete { m } else { m.min(n) });
    let q = match mode {
        QrMode::R => crate::empty([0], a.options())?,
        _ => reflected(op, &found.matrix, &found.values, &identity(m, k, a)?, false)?,
    };
    let outputs = [q, found.matrix.narrow(-2, 0, k)?.triu(0)?];
    Ok(recorded(op, a, outputs, [Output(0), Output(1)], move |grads, [q, r]| {
        let has_one = mode != QrMode::R && k <= n;
        ensure!(op, has_one, Autograd, "{m} by {n} has a gradient only in the reduced mode");
        let or_zeros = |grad: Option<&Tensor>, like: &Tensor| {
            grad.map_or_else(|| crate::zeros(like.sizes(), like.options()), |grad| Ok(grad.clone()))
        };
        gradient(op, [q, r], [&or_zeros(grads[0], q)?, &or_zeros(grads[1], r)?])
    }))
}

fn gradient(op: Op, [q, r]: [&Tensor; 2], [of_q, of_r]: [&Tensor; 2]) -> Result<Tensor> {
    let (_, k, n) = matrices(op, r)?;
    if n > k {
        // The columns beside the square are the adjoint of `q` times those of the matrix.
        let [corner, of_corner] = [r, of_r].map(|whole| whole.narrow(-1, 0, k));
        let (beside, of_beside) = (r.narrow(-1, k, n - k)?, of_r.narrow(-1, k, n - k)?);
        let of_q = (of_q + q.matmul(&beside.matmul(&of_beside.adjoint()?)?))?;
        let of_square = gradient(op, [q, &corner?], [&of_q, &of_corner?])?;
        return crate::cat(&[of_square, q.matmul(&of_beside)?], -1);
    }
    let half = (of_r.matmul(&r.adjoint()?)? - q.adjoint()?.matmul(of_q))?.triu(0)?;
    let inner = (plus_adjoint(&half)? * (1 - (identity(k, k, r)? * 0.5)?))?;
    Triangle::upper(op, r).adjoint()?.solve_right(&(of_q + q.matmul(&inner))?)
}

//! Least squares.

use super::matrices;
use super::precision::widened;
use super::qr::{QrMode, factored};
use super::rank::{RankOptions, pseudo_inverse};
use super::solve::has_vectors;
use super::triangle::Triangle;
use crate::base::op::{Op, ensure};
use crate::base::options::options;
use crate::base::shape;
use crate::{Result, ScalarType, Tensor, finfo};

/// How [`lstsq_with`] finds its solution, and which other results it gives, under LAPACK's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LstsqDriver {
    /// By QR, for matrices of full rank. It gives the residuals.
    Gels,
    /// For any rank. It gives the rank.
    Gelsy,
    /// For any rank. It gives the residuals, the rank and the singular values.
    #[doc(alias = "gelss")]
    Gelsd,
}

options! {
    /// The optional arguments of [`lstsq_with`].
    LstsqOptions {
        /// Takes singular values to be zero unless they are more than this times the greatest. It is the
        /// dtype's epsilon times the greater size at first, and a negative one means the epsilon.
        with_rcond(impl Into<Option<f64>>) => rcond: Option<f64> = None,
        /// Sets the method. As in PyTorch, it is `Gelsy` on the CPU and `Gels` on a GPU at first.
        with_driver(impl Into<Option<LstsqDriver>>) => driver: Option<LstsqDriver> = None,
    }
}

/// The shortest `x` that makes `a @ x - b` least, then the sums of the squares of the columns of that, the
/// ranks of `a` and its singular values. `b` is as for [`solve`](super::solve).
///
/// Results that the [`LstsqDriver`] does not give are empty. So are the residuals, unless every matrix has
/// more rows than columns and full rank. The singular values have no gradient.
#[track_caller]
pub fn lstsq(a: &Tensor, b: &Tensor) -> Result<(Tensor, Tensor, Tensor, Tensor)> {
    lstsq_with(a, b, LstsqOptions::new())
}

/// [`lstsq`] with optional arguments.
#[track_caller]
pub fn lstsq_with(
    a: &Tensor,
    b: &Tensor,
    options: impl Into<LstsqOptions>,
) -> Result<(Tensor, Tensor, Tensor, Tensor)> {
    use LstsqDriver::{Gels, Gelsd, Gelsy};
    let LstsqOptions { rcond, driver } = options.into();
    let driver = driver.unwrap_or(if a.is_cpu() { Gelsy } else { Gels });
    widened("lstsq", [a, b], |op, [wide, b]| {
        let ((own, m, n), has_vectors, given) = (matrices(op, a)?, has_vectors(a, b), b.sizes());
        let fits = matches!(a.dim() - b.dim(), 0 | 1);
        let b = if has_vectors { b.unsqueeze(-1)? } else { b.clone() };
        let fits = fits && b.size(-2)? == m;
        ensure!(op, fits, Shape, "sizes {given:?} do not fit matrices of sizes {:?}", a.sizes());
        let batch = shape::broadcast(op, own, matrices(op, &b)?.0)?;

        let none = |dtype: ScalarType| crate::empty([0], (dtype, wide.device()));
        let (mut ranks, mut values) = (none(ScalarType::Long)?, none(ScalarType::Double)?);
        let x = if driver == Gels {
            by_qr(op, wide, &b)?
        } else {
            let eps = finfo(a.dtype().op_math().to_real())?.eps;
            let rcond = rcond.map(|rcond| if rcond < 0.0 { eps } else { rcond });
            let cutoff = rcond.into_iter().fold(RankOptions::new(), RankOptions::with_rtol);
            let [inverse, s, counts] = pseudo_inverse(op, a, wide, &cutoff)?;
            ranks = counts.sum_with(-1)?.expand(&batch)?.contiguous()?;
            if driver == Gelsd {
                values = s.expand([&batch[..], &[m.min(n)]].concat())?.contiguous()?;
            }
            inverse.matmul(&b)?
        };
        // Even empty residuals have history, so that a loss can always include them.
        let mut residuals = x.flatten(0, -1)?.narrow(0, 0, 0)?.real()?.deep_clone()?;
        if m > n && driver != Gelsy && ranks.eq(n)?.all()?.item()? {
            let errors = (wide.matmul(&x) - b)?;
            residuals = (&errors * errors.conj())?.real()?.sum_with(-2)?;
        }
        Ok([if has_vectors { x.squeeze(-1)? } else { x }, residuals, ranks, values])
    })
    .map(Into::into)
}

fn by_qr(op: Op, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let is_wide = a.size(-2)? < a.size(-1)?;
    let [q, r] = factored(op, &if is_wide { a.adjoint()? } else { a.clone() }, QrMode::Reduced)?;
    let r = Triangle::upper(op, &r);
    r.check("not of full rank")?;
    if is_wide { q.matmul(&r.adjoint()?.solve(b)?) } else { r.solve(&q.adjoint()?.matmul(b)?) }
}

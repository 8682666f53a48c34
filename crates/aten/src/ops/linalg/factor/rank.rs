//! What the singular values tell: the rank, the pseudo-inverse and the condition number.

use super::eigen::hermitian;
use super::history::recorded;
use super::precision::{only, widened};
use super::solve::inverted;
use super::svd::{decomposed, singular_values};
use super::{matrices, scale_columns};
use crate::base::op::{Op, ensure};
use crate::base::options::options;
use crate::linalg::{Order, matrix_norm_with};
use crate::tensor::Keep::In;
use crate::tensor::{Input, RESULT};
use crate::{IntoOperand, Operand, ReduceOptions, Result, ScalarType, Tensor, finfo, r#where};

/// The optional arguments of [`matrix_rank_with`] and [`pinv_with`].
///
/// A singular value counts as zero unless it is greater than `atol`, and than `rtol` times the greatest.
/// Each is a number, or a tensor that broadcasts with the batch.
#[derive(Clone, Debug, Default)]
pub struct RankOptions<'a> {
    atol: Option<Operand<'a>>,
    rtol: Option<Operand<'a>>,
    hermitian: bool,
}

impl<'a> RankOptions<'a> {
    /// `atol` is 0, and `rtol` is the dtype's epsilon times the greater size of a matrix.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the absolute tolerance. Where it is positive, `rtol` is 0 unless that is set too.
    #[must_use]
    pub fn with_atol(mut self, atol: impl IntoOperand<'a>) -> Self {
        self.atol = Some(atol.into());
        self
    }

    /// Sets the relative tolerance.
    #[must_use]
    #[doc(alias = "rcond")]
    pub fn with_rtol(mut self, rtol: impl IntoOperand<'a>) -> Self {
        self.rtol = Some(rtol.into());
        self
    }

    /// Takes the matrices to be symmetric or Hermitian, and reads only their lower triangles.
    #[must_use]
    pub fn with_hermitian(mut self, hermitian: bool) -> Self {
        self.hermitian = hermitian;
        self
    }

    /// Which of the singular values, or eigenvalues, of the caller's matrices `a` count.
    fn significant(&self, op: Op, a: &Tensor, values: &Tensor) -> Result<Tensor> {
        let wide = (ScalarType::Double, a.device());
        let as_tensor = |tolerance: &Operand<'_>| {
            let input = tolerance.input()?;
            ensure!(op, !input.dtype().is_complex(), Dtype, "a tolerance cannot be complex");
            match input {
                Input::Tensor(tensor) => tensor.detach().to(wide)?.unsqueeze(-1),
                Input::Scalar(number) => crate::full([], number, wide),
            }
        };
        let (atol, (_, m, n)) =
            (as_tensor(self.atol.as_ref().unwrap_or(&0.into()))?, matrices(op, a)?);
        let rtol = match &self.rtol {
            Some(rtol) => as_tensor(rtol)?,
            None => {
                let eps = finfo(a.dtype().op_math().to_real())?.eps;
                r#where(&atol.gt(0)?, 0, as_tensor(&(eps * m.max(n) as f64).into()))?
            }
        };
        let (sizes, last) = (values.abs()?, ReduceOptions::from(-1).with_keepdim(true));
        let greatest = if m.min(n) == 0 { sizes.sum_with(last) } else { sizes.amax_with(last) };
        sizes.gt(atol.maximum(rtol * greatest))
    }
}

options! {
    /// The optional arguments of [`cond_with`]. It converts from an [`Order`], and from a number.
    CondOptions {
        /// Sets the norm. For any but 2 and -2, the matrices must be square.
        #[doc(alias = "p")]
        with_ord(impl Into<Order>) => ord: Order = Order::P(2.0),
    }
}

impl<T: Into<Order>> From<T> for CondOptions {
    fn from(ord: T) -> Self {
        Self { ord: ord.into() }
    }
}

/// The number of singular values of each matrix that do not count as zero, as int64.
#[track_caller]
pub fn matrix_rank(a: &Tensor) -> Result<Tensor> {
    matrix_rank_with(a, RankOptions::new())
}

/// [`matrix_rank`] with optional arguments.
#[track_caller]
pub fn matrix_rank_with<'a>(a: &Tensor, options: impl Into<RankOptions<'a>>) -> Result<Tensor> {
    let options = options.into();
    widened("matrix_rank", [&a.detach()], |op, [wide]| {
        let values = match options.hermitian {
            true => hermitian(op, wide, false, false).map(|[values, _]| values)?,
            false => singular_values(op, wide)?,
        };
        Ok([options.significant(op, a, &values)?.sum_with(-1)?])
    })
    .map(only)
}

/// The Moore-Penrose pseudo-inverse of each matrix. Its gradient takes the rank to be fixed.
#[track_caller]
#[doc(alias = "pinverse")]
pub fn pinv(a: &Tensor) -> Result<Tensor> {
    pinv_with(a, RankOptions::new())
}

/// [`pinv`] with optional arguments.
#[track_caller]
pub fn pinv_with<'a>(a: &Tensor, options: impl Into<RankOptions<'a>>) -> Result<Tensor> {
    widened("pinv", [a], |op, [wide]| {
        let [inverse, ..] = pseudo_inverse(op, a, wide, &options.into())?;
        Ok([inverse])
    })
    .map(only)
}

/// The condition number of each matrix: its greatest singular value over its least.
#[track_caller]
pub fn cond(a: &Tensor) -> Result<Tensor> {
    cond_with(a, CondOptions::new())
}

/// The norm of each matrix times that of its inverse. It is infinite if there is no inverse.
#[track_caller]
pub fn cond_with(a: &Tensor, options: impl Into<CondOptions>) -> Result<Tensor> {
    let ord = options.into().ord;
    widened("cond", [a], |op, [a]| {
        let (batch, m, n) = matrices(op, a)?;
        if let Order::P(p @ (2.0 | -2.0)) = ord {
            let s = singular_values(op, a)?;
            return Ok([match m.min(n) {
                0 => s.sum_with(-1)?,
                _ if p > 0.0 => (s.select(-1, 0)? / s.select(-1, -1))?,
                _ => (s.select(-1, -1)? / s.select(-1, 0))?,
            }]);
        }
        let [inverse, info] = inverted(op, a)?;
        let is_singular = info.ne(0)?;
        let inverse = inverse.masked_fill(&is_singular.view([batch, &[1, 1]].concat())?, 0)?;
        let product = (matrix_norm_with(a, ord)? * matrix_norm_with(&inverse, ord))?;
        Ok([product.masked_fill(&(is_singular | product.isnan())?, f64::INFINITY)?])
    })
    .map(only)
}

/// The pseudo-inverse of `wide`, which is the caller's `a`, its singular values, and which of those count.
pub(super) fn pseudo_inverse(
    op: Op,
    a: &Tensor,
    wide: &Tensor,
    options: &RankOptions<'_>,
) -> Result<[Tensor; 3]> {
    let [u, values, vh] = match options.hermitian {
        true => {
            let [values, v] = hermitian(op, &wide.detach(), false, true)?;
            [v.clone(), values, v.adjoint()?]
        }
        false => decomposed(op, &wide.detach(), false)?,
    };
    let counts = options.significant(op, a, &values)?;
    let reciprocals = r#where(&counts, values.reciprocal(), 0)?;
    let inverse = scale_columns(&vh.adjoint()?, &reciprocals)?.matmul(&u.adjoint()?)?;
    let [inverse] = recorded(op, wide, [inverse], [In(0), RESULT], |[grad], [a, inverse]| {
        gradient(a, inverse, grad.expect("there is one result"))
    });
    Ok([inverse, values, counts])
}

/// It makes no square matrix of the greater size.
fn gradient(a: &Tensor, p: &Tensor, grad: &Tensor) -> Result<Tensor> {
    if a.size(-2)? < a.size(-1)? {
        return gradient(&a.adjoint()?, &p.adjoint()?, &grad.adjoint()?)?.adjoint();
    }
    let (ph, gh) = (p.adjoint()?, grad.adjoint()?);
    // Beside the term of an inverse, there is one for what lies outside the range of each side.
    let (columns, rows) = (gh.matmul(&p.matmul(&ph)?)?, p.matmul(&gh)?);
    let inner = (&rows - rows.matmul(&p.matmul(a)?) - grad.matmul(&ph)?)?;
    ph.matmul(&inner)? + (&columns - a.matmul(&p.matmul(&columns)?))
}

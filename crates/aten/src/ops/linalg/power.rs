//! Powers and exponentials of matrices.

use super::factor::inv;
use super::{identity, matrix_norm_with, square};
use crate::base::dispatch::is_continuous;
use crate::base::op::{composite, ensure};
use crate::{AddOptions, Result, ScalarType, Tensor, r#where};

/// The terms of the exponential's series, in groups that each take one product. For a norm of at most 1,
/// the rest is less than a float64 can show.
const GROUPS: usize = 5;
const GROUP: usize = 4;

/// The product of `n` copies of each square matrix. A negative `n` takes the inverse first, which needs
/// the `linalg` feature.
#[track_caller]
pub fn matrix_power(a: &Tensor, n: i64) -> Result<Tensor> {
    composite("matrix_power", |op| {
        let size = square(op, a)?;
        let base = match n {
            0 => return a.deep_clone()?.copy_(&identity(size, size, a)?).cloned(),
            1 => return a.deep_clone(),
            ..0 => inv(a)?,
            _ => a.clone(),
        };
        let (n, mut power) = (n.unsigned_abs(), base.clone());
        for bit in (0..n.ilog2()).rev() {
            power = power.matmul(&power)?;
            if n >> bit & 1 == 1 {
                power = power.matmul(&base)?;
            }
        }
        Ok(power)
    })
}

/// The exponential of each square matrix, computed in double precision. A matrix that is not finite
/// gives NaN.
///
/// The number of products depends on the norms, so this waits for a GPU, and is an error in a capture.
#[track_caller]
pub fn matrix_exp(a: &Tensor) -> Result<Tensor> {
    composite("matrix_exp", |op| {
        let (size, dtype) = (square(op, a)?, a.dtype());
        ensure!(op, is_continuous(dtype), Dtype, "expected floats or complex numbers, got {dtype}");
        if size == 1 || a.is_empty() {
            return a.exp();
        }
        let wide =
            a.to(if dtype.is_complex() { ScalarType::ComplexDouble } else { ScalarType::Double })?;
        let one = identity(size, size, &wide)?;

        // Each matrix is halved until its norm is at most 1, and its exponential is squared as often.
        let norms = matrix_norm_with(&wide.detach(), 1.0)?.unsqueeze(-1)?.unsqueeze(-1)?;
        let halvings = r#where(&norms.isfinite()?, norms.log2()?.ceil()?.clamp_min(0), f64::NAN)?;
        let mut exponential = series(&(wide * halvings.neg()?.exp2())?, &one)?;
        let most: i64 = halvings.masked_fill(&halvings.isnan()?, 0)?.max()?.item()?;
        for done in 0..most {
            exponential = exponential.matmul(&r#where(&halvings.gt(done)?, &exponential, &one)?)?;
        }
        exponential.to(dtype)
    })
}

/// The series as a polynomial in a power of `x`, whose coefficients are polynomials in `x`.
fn series(x: &Tensor, one: &Tensor) -> Result<Tensor> {
    let mut powers = vec![one.clone(), x.clone()];
    for exponent in 2..=GROUP {
        powers.push(powers[exponent - 1].matmul(x)?);
    }
    let mut sum = crate::zeros(x.sizes(), x.options())?;
    for term in (0..GROUPS * GROUP).rev() {
        let factorial: f64 = (1..=term).map(|factor| factor as f64).product();
        sum.add_with_(&powers[term % GROUP], AddOptions::new().with_alpha(factorial.recip()))?;
        if term % GROUP == 0 && term > 0 {
            sum = sum.matmul(&powers[GROUP])?;
        }
    }
    Ok(sum)
}

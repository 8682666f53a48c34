//! Determinants.

use super::history::recorded;
use super::precision::{only, widened};
use super::solve::inverted;
use super::svd::decomposed;
use super::work::Routine;
use super::{scale_columns, square};
use crate::base::op::{Op, composite};
use crate::tensor::Keep::{In, Output};
use crate::{Result, Tensor};

/// The determinant of each square matrix. It has a gradient at singular ones too.
#[track_caller]
pub fn det(a: &Tensor) -> Result<Tensor> {
    widened("det", [a], |op, [a]| Ok([determinant(op, a)?])).map(only)
}

/// The sign of each determinant, and the logarithm of its magnitude, which does not overflow. The sign of
/// a complex one has a magnitude of 1. A singular matrix gives 0 and minus infinity.
#[track_caller]
pub fn slogdet(a: &Tensor) -> Result<(Tensor, Tensor)> {
    widened("slogdet", [a], |op, [a]| {
        let [_, sign, logarithm] = parts(op, a)?;
        let outputs = [sign, logarithm.real()?.deep_clone()?];
        Ok(recorded(
            op,
            a,
            outputs,
            [In(0), Output(0)],
            move |[of_sign, of_logarithm], [a, sign]| {
                // This is the gradient of the complex logarithm, whose imaginary part is the sign's angle.
                let mut grad = crate::zeros(sign.sizes(), sign.options())?;
                if let Some(of_sign) = of_sign {
                    let turn = (of_sign * sign.conj())?;
                    grad = ((&turn - turn.conj())? * 0.5)?;
                }
                if let Some(of_logarithm) = of_logarithm {
                    grad = (grad + of_logarithm)?;
                }
                let [inverse, _] = inverted(op, a)?;
                scaled(&inverse.adjoint()?, &grad)
            },
        ))
    })
    .map(Into::into)
}

/// The logarithm of each determinant. That of a negative real one is NaN.
#[track_caller]
pub fn logdet(a: &Tensor) -> Result<Tensor> {
    composite("logdet", |_| {
        let (sign, logarithm) = slogdet(a)?;
        match a.dtype().is_complex() {
            true => sign.log() + logarithm,
            false => logarithm.masked_fill(&sign.eq(-1)?, f64::NAN),
        }
    })
}

fn parts(op: Op, a: &Tensor) -> Result<[Tensor; 3]> {
    square(op, a)?;
    let values = Routine::Determinant.of(op, a)?.values;
    let part = |at: i64| values.select(-1, at)?.deep_clone();
    Ok([part(0)?, part(1)?, part(2)?])
}

fn scaled(matrices: &Tensor, factors: &Tensor) -> Result<Tensor> {
    scale_columns(matrices, &factors.unsqueeze(-1)?)
}

fn determinant(op: Op, a: &Tensor) -> Result<Tensor> {
    let [product, ..] = parts(op, a)?;
    let [product] = recorded(op, a, [product], [In(0), Output(0)], move |[grad], [a, product]| {
        let grad = grad.expect("there is one result");
        if product.eq(0)?.any()?.item()? && a.isfinite()?.all()?.item()? {
            return scaled(&cofactors(op, a)?, grad);
        }
        let [inverse, _] = inverted(op, a)?;
        scaled(&inverse.adjoint()?, &(grad * product.conj())?)
    });
    Ok(product)
}

/// The conjugates of the cofactors, with no division: each singular value gives way to the product of
/// the others.
fn cofactors(op: Op, a: &Tensor) -> Result<Tensor> {
    let (n, [u, s, vh]) = (a.size(-1)?, decomposed(op, a, false)?);
    let before = |s: &Tensor| s.constant_pad_nd([1, 0], 1)?.narrow(-1, 0, n)?.cumprod(-1);
    let others = (before(&s)? * before(&s.flip([-1])?)?.flip([-1]))?;
    let phase = determinant(op, &u.matmul(&vh)?)?.conj()?;
    scaled(&scale_columns(&u, &others)?.matmul(&vh)?, &phase)
}

//! Powers and roots.

use std::borrow::Cow;

use num_traits::{PrimInt, WrappingMul};

use super::arithmetic::round_scalars;
use super::map::result_type;
use super::methods::methods;
use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, ensure};
use crate::cpu::{complex, math};
use crate::iter::{Function, Signature, analytic, cheap_floats, complexes, floats, integers};
use crate::tensor::Keep::In;
use crate::tensor::RESULT;
use crate::tensor::{Elementwise, Input, Precision};
use crate::{Complex, Element, IntoOperand, Result, ScalarType, Tensor, r#where};

static POW: Elementwise = Function::new("pow", Signature::Arithmetic)
    .on_cpu(integers!(|base: T, exponent: T| integer_pow(base, exponent)))
    .on_cpu(floats!(|base: T, exponent: T| math::pow(base, exponent)))
    .on_cpu(complexes!(
        |base: T, exponent: T| complex::pow(base.cast(), exponent.cast()).cast::<T>()
    ))
    .on_gpu(
        "(M base, M exponent) {
            if constexpr (is_floating<M>) {
                return ::pow(base, exponent);
            } else {
                if (exponent + 0 < 0 && base != 1 && base + 0 != -1) return 0;
                M result = 1;
                for (M left = exponent + 0 < 0 ? exponent & 1 : exponent; left != 0; left >>= 1) {
                    if (left & 1) result = Wrapping<M>(result) * Wrapping<M>(base);
                    base = Wrapping<M>(base) * Wrapping<M>(base);
                }
                return result;
            }
        }",
    )
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [base, exponent]| {
            let is_flat = exponent.eq(0)?;
            let slope = exponent * base.pow(r#where(&is_flat, 0, exponent - 1));
            r#where(&is_flat, 0, grad * slope?.conj())
        });
        d.of(1, [In(0), In(1), RESULT], |grad, [base, exponent, y]| {
            let mut is_flat = (base.eq(0)? & exponent.real()?.ge(0))?;
            if exponent.dtype().is_complex() {
                is_flat = (is_flat & exponent.isreal())?;
            }
            grad * r#where(&is_flat, 0, y * base.to(y.dtype())?.log())?.conj()
        });
    });

static SQUARE: Elementwise = Function::new("square", Signature::Arithmetic)
    .on_cpu(integers!(|x: T| x.wrapping_mul(x)))
    .on_cpu(cheap_floats!(|x: T| x * x))
    .on_cpu(complexes!(|z: T| z * z))
    .on_gpu("(M x) { return Wrapping<M>(x) * Wrapping<M>(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * (x.conj()? * 2)));

static CUBE: Elementwise = Function::new("cube", Signature::Floating)
    .on_cpu(floats!(|x: T| x * x * x))
    .on_cpu(complexes!(|z: T| z * z * z))
    .on_gpu("(M x) { return x * x * x; }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * (x.conj()?.square()? * 3)));

static SQRT: Elementwise = Function::new("sqrt", Signature::Floating)
    .on_cpu(cheap_floats!(|x: T| x.sqrt()))
    .on_cpu(analytic!(sqrt))
    .on_gpu("(M x) { return ::sqrt(x); }")
    .with_derivatives(|d| d.of(0, [RESULT], |grad, [y]| grad / (y.conj()? * 2)));

static RSQRT: Elementwise = Function::new("rsqrt", Signature::Floating)
    .on_cpu(cheap_floats!(|x: T| x.sqrt().recip()))
    .on_cpu(analytic!(rsqrt))
    .on_gpu("(M x) { return ::rsqrt(x); }")
    .with_derivatives(|d| d.of(0, [RESULT], |grad, [y]| (grad * -0.5)? * y.conj()?.pow(3)))
    .in_float32();

static RECIPROCAL: Elementwise = Function::new("reciprocal", Signature::Floating)
    .on_cpu(cheap_floats!(|x: T| x.recip()))
    .on_cpu(analytic!(reciprocal))
    .on_gpu("(M x) { return 1 / x; }")
    .with_derivatives(|d| d.of(0, [RESULT], |grad, [y]| -grad * (y * y)?.conj()?))
    .in_float32();

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[&POW, &SQUARE, &CUBE, &SQRT, &RSQRT, &RECIPROCAL];

/// A negative exponent gives the quotient, rounded towards zero.
fn integer_pow<T: PrimInt + WrappingMul + Into<i64>>(mut base: T, exponent: T) -> T {
    let exponent: i64 = exponent.into();
    if exponent < 0 && !matches!(base.into(), 1 | -1) {
        return T::zero();
    }
    let (mut result, mut left) = (T::one(), if exponent < 0 { exponent & 1 } else { exponent });
    while left != 0 {
        if left & 1 == 1 {
            result = result.wrapping_mul(&base);
        }
        (base, left) = (base.wrapping_mul(&base), left >> 1);
    }
    result
}

methods! {
    /// `self` to the power of `exponent`. For integers, a negative integer scalar is refused.
    pow(exponent) [pow_] [pow_out] => power;
    /// The square of each element.
    square() [square_] [square_out] => square;
    /// The square root of each element.
    sqrt() [sqrt_] [sqrt_out] => SQRT.call;
    /// One over the square root of each element.
    rsqrt() [rsqrt_] [rsqrt_out] => RSQRT.call;
    /// One over each element.
    reciprocal() [reciprocal_] [reciprocal_out] => RECIPROCAL.call;
}

/// [`Tensor::pow`], where the base may be a scalar too.
#[track_caller]
pub fn pow<'a>(base: impl IntoOperand<'a>, exponent: impl IntoOperand<'a>) -> Result<Tensor> {
    let (op, base, exponent) = (Op::new("pow"), base.into(), exponent.into());
    let inputs = [base.input()?, exponent.input()?];
    let [Input::Scalar(_), Input::Tensor(like)] = inputs else { return power(op, None, inputs) };
    let like = Precision::FullOnGpu.cast(op, like)?;
    let inputs = [inputs[0], like.input()];
    let options = (result_type(op, inputs)?, like.device());
    let out = op.composite(|| crate::empty(like.sizes(), options))?;
    power(op, Some(&out), inputs)
}

fn square(op: Op, out: Option<&Tensor>, [x]: [Input<'_>; 1]) -> Result<Tensor> {
    power(op, out, [x, Input::Scalar(2.into())])
}

fn power(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
    if let (Input::Tensor(base), None) = (inputs[0], out)
        && let Cow::Owned(wide) = Precision::FullOnGpu.cast(op, base)?
    {
        return power(op, out, [wide.input(), inputs[1]]);
    }
    let [base @ Input::Tensor(_), Input::Scalar(exponent)] = inputs else {
        return POW.call(op, out, round_scalars(op, inputs)?);
    };
    let (dtype, value) = (result_type(op, inputs)?, exponent.cast::<f64>());
    let defined = is_continuous(dtype) || value >= 0.0;
    ensure!(op, defined, InvalidArgument, "cannot raise integers to the negative power {exponent}");
    op.check_fits(exponent, dtype)?;
    if dtype == ScalarType::Bool {
        return super::compare::GE.call(op, out, inputs);
    }
    let quicker = match value {
        _ if dtype != base.dtype() || exponent.cast::<Complex<f64>>().im != 0.0 => None,
        2.0 => Some(&SQUARE),
        _ if !is_continuous(dtype) => None,
        3.0 => Some(&CUBE),
        // The roots differ from powers at -0 and minus infinity. PyTorch's CPU skips them here.
        _ if dtype == ScalarType::Half && base.tensor().is_some_and(Tensor::is_cpu) => None,
        0.5 => Some(&SQRT),
        -0.5 => Some(&RSQRT),
        -1.0 => Some(&RECIPROCAL),
        _ => None,
    };
    match quicker {
        Some(function) => function.call(op, out, [base]),
        None => POW.call(op, out, round_scalars(op, inputs)?),
    }
}

//! The inverse and the hyperbolic functions, and others that concern angles and lengths.

use std::f64::consts::PI;

use super::arithmetic::MUL;
use super::methods::methods;
use crate::base::op::Op;
use crate::cpu::math::{self, sin};
use crate::iter::{Function, Signature, analytic, floats};
use crate::tensor::Keep::In;
use crate::tensor::{Elementwise, Input, RESULT};
use crate::{Result, ScalarType, Tensor, r#where};

static ASIN: Elementwise = Function::new("asin", Signature::Floating)
    .on_cpu(floats!(|x: T| math::asin(x)))
    .on_cpu(analytic!(asin))
    .on_gpu("(M x) { return ::asin(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * (1 - x.square()?)?.rsqrt()?.conj()))
    .in_float32();

static ACOS: Elementwise = Function::new("acos", Signature::Floating)
    .on_cpu(floats!(|x: T| math::acos(x)))
    .on_cpu(analytic!(acos))
    .on_gpu("(M x) { return ::acos(x); }")
    .with_derivatives(|d| {
        d.of(0, [In(0)], |grad, [x]| -grad * (1 - x.square()?)?.rsqrt()?.conj()?)
    })
    .in_float32();

static ATAN: Elementwise = Function::new("atan", Signature::Floating)
    .on_cpu(floats!(|x: T| math::atan(x)))
    .on_cpu(analytic!(atan))
    .on_gpu("(M x) { return ::atan(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad / (x.conj()?.square()? + 1)));

static SINH: Elementwise = Function::new("sinh", Signature::Floating)
    .on_cpu(floats!(|x: T| math::sinh(x)))
    .on_cpu(analytic!(sinh))
    .on_gpu("(M x) { return ::sinh(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * x.cosh()?.conj()))
    .in_float32();

static COSH: Elementwise = Function::new("cosh", Signature::Floating)
    .on_cpu(floats!(|x: T| math::cosh(x)))
    .on_cpu(analytic!(cosh))
    .on_gpu("(M x) { return ::cosh(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * x.sinh()?.conj()))
    .in_float32();

static ASINH: Elementwise = Function::new("asinh", Signature::Floating)
    .on_cpu(floats!(|x: T| math::asinh(x)))
    .on_cpu(analytic!(asinh))
    .on_gpu("(M x) { return ::asinh(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * (x.square()? + 1)?.rsqrt()?.conj()));

static ACOSH: Elementwise = Function::new("acosh", Signature::Floating)
    .on_cpu(floats!(|x: T| math::acosh(x)))
    .on_cpu(analytic!(acosh))
    .on_gpu("(M x) { return ::acosh(x); }")
    .with_derivatives(|d| {
        d.of(0, [In(0)], |grad, [x]| match x.dtype().is_complex() {
            // One root of the product would have the wrong sign in the left half of the plane.
            true => grad * ((x + 1)?.rsqrt()? * (x - 1)?.rsqrt())?.conj(),
            false => grad * (x.square()? - 1)?.rsqrt(),
        });
    });

static ATANH: Elementwise = Function::new("atanh", Signature::Floating)
    .on_cpu(floats!(|x: T| math::atanh(x)))
    .on_cpu(analytic!(atanh))
    .on_gpu("(M x) { return ::atanh(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad / (1 - x.conj()?.square()?)));

static HYPOT: Elementwise = Function::new("hypot", Signature::Arithmetic)
    .on_cpu(floats!(|a: T, b: T| a.hypot(b)))
    .on_gpu("(M a, M b) { return ::hypot(a, b); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), RESULT], |grad, [a, length]| grad * (a / length));
        d.of(1, [In(1), RESULT], |grad, [b, length]| grad * (b / length));
    });

static SINC: Elementwise = Function::new("sinc", Signature::Floating)
    .on_cpu(floats!(|x: T| if x == 0.0 { 1.0 } else { sin(PI as T * x).get() / (PI as T * x) }))
    .on_cpu(analytic!(sinc))
    .on_gpu("(M x) { return x == 0 ? 1 : ::sin(M(M_PI) * x) / (M(M_PI) * x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * sinc_slope(x)?.conj()));

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] =
    &[&ASIN, &ACOS, &ATAN, &SINH, &COSH, &ASINH, &ACOSH, &ATANH, &HYPOT, &SINC];

methods! {
    /// The inverse sine of each element, from -π/2 to π/2.
    #[doc(alias = "arcsin")]
    asin() [asin_] [asin_out] => ASIN.call;
    /// The inverse cosine of each element, from 0 to π.
    #[doc(alias = "arccos")]
    acos() [acos_] [acos_out] => ACOS.call;
    /// The inverse tangent of each element, from -π/2 to π/2.
    #[doc(alias = "arctan")]
    atan() [atan_] [atan_out] => ATAN.call;
    /// The hyperbolic sine of each element.
    sinh() [sinh_] [sinh_out] => SINH.call;
    /// The hyperbolic cosine of each element.
    cosh() [cosh_] [cosh_out] => COSH.call;
    /// The inverse hyperbolic sine of each element.
    #[doc(alias = "arcsinh")]
    asinh() [asinh_] [asinh_out] => ASINH.call;
    /// The inverse hyperbolic cosine of each element, which is NaN below 1.
    #[doc(alias = "arccosh")]
    acosh() [acosh_] [acosh_out] => ACOSH.call;
    /// The inverse hyperbolic tangent of each element, which is infinite at ±1 and NaN beyond.
    #[doc(alias = "arctanh")]
    atanh() [atanh_] [atanh_out] => ATANH.call;
    /// The length of the vector (`self`, `other`), for floating point. No square overflows.
    hypot(other) [hypot_] [hypot_out] => HYPOT.call;
    /// `sin(π * self) / (π * self)`, which is 1 at zero.
    sinc() [sinc_] [sinc_out] => SINC.call;
    /// Each angle in degrees, as radians.
    deg2rad() [deg2rad_] [deg2rad_out] => to_radians;
    /// Each angle in radians, as degrees.
    rad2deg() [rad2deg_] [rad2deg_out] => to_degrees;
}

fn to_radians(op: Op, out: Option<&Tensor>, [x]: [Input<'_>; 1]) -> Result<Tensor> {
    scale_angle(op, out, x, PI / 180.0)
}

fn to_degrees(op: Op, out: Option<&Tensor>, [x]: [Input<'_>; 1]) -> Result<Tensor> {
    scale_angle(op, out, x, 180.0 / PI)
}

fn scale_angle(op: Op, out: Option<&Tensor>, x: Input<'_>, factor: f64) -> Result<Tensor> {
    if x.dtype().is_complex() {
        return Err(op.unsupported(x.dtype()));
    }
    MUL.call(op, out, [x, Input::Scalar(factor.into())])
}

/// The two terms cancel near zero, so this takes float64, and the series where even that is short.
fn sinc_slope(x: &Tensor) -> Result<Tensor> {
    let x =
        x.to(if x.dtype().is_complex() { ScalarType::ComplexDouble } else { ScalarType::Double })?;
    let is_near = x.abs()?.lt(1e-5)?;
    let far = r#where(&is_near, 1, &x)?;
    let slope = ((&far * PI)?.cos()? - far.sinc()) / &far;
    r#where(&is_near, x * (-PI * PI / 3.0), slope)
}

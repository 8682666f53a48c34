//! Signs, rounding, and the elementary functions.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

use super::methods::methods;
use super::slopes::TANH_BACKWARD;
use crate::base::op::{Op, ensure};
use crate::cpu::math;
use crate::iter::{
    Function, Signature, analytic, bools, cheap_floats, complexes, floats, halves, integers,
};
use crate::tensor::Keep::In;
use crate::tensor::RESULT;
use crate::tensor::{Elementwise, Input};
use crate::{Result, Tensor, can_cast};

static NEG: Elementwise = Function::new("neg", Signature::Arithmetic)
    .on_cpu(integers!(|x: T| x.wrapping_neg()))
    .on_cpu(halves!(|x: T| T::from_bits(x.to_bits() ^ 0x8000)))
    .on_cpu(floats!(|x: T| -x))
    .on_cpu(complexes!(|z: T| -z))
    .on_gpu("(M x) { return -Wrapping<M>(x); }")
    .with_derivatives(|d| d.of(0, [], |grad, []| -grad));

static ABS: Elementwise = Function::new("abs", Signature::Arithmetic)
    .on_cpu(integers!(|x: T| x.abs_diff(0) as T))
    .on_cpu(halves!(|x: T| T::from_bits(x.to_bits() & 0x7fff)))
    .on_cpu(floats!(|x: T| x.abs()))
    .on_gpu(
        "(M x) {
            if constexpr (is_floating<M>) return ::fabs(x);
            else return x + 0 < 0 ? M(-Wrapping<M>(x)) : x;
        }",
    )
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * x.sign()));

/// The `abs` of a complex number, from its parts. Its slope at zero is zero.
static MAGNITUDE: Elementwise = Function::new("magnitude", Signature::Floating)
    .on_cpu(floats!(|re: T, im: T| re.hypot(im)))
    .on_gpu("(M re, M im) { return ::hypot(re, im); }")
    .with_derivatives(|d| {
        for part in [0, 1] {
            d.of(part, [In(part), RESULT], |grad, [x, y]| {
                grad * (x / crate::r#where(&y.eq(0)?, f64::INFINITY, y))
            });
        }
    });

static SIGN: Elementwise = Function::new("sign", Signature::Arithmetic)
    .on_cpu(bools!(|x: T| x))
    .on_cpu(integers!(|x: T| x.cmp(&0) as T))
    .on_cpu(floats!(|x: T| T::from(x > 0.0) - T::from(x < 0.0)))
    .on_gpu("(M x) { return (x + 0 > 0) - (x + 0 < 0); }")
    .with_derivatives(|d| d.zero(0));

static FLOOR: Elementwise = Function::new("floor", Signature::Arithmetic)
    .on_cpu(cheap_floats!(|x: T| x.floor()))
    .on_gpu("(M x) { return ::floor(x); }")
    .with_derivatives(|d| d.zero(0));

static CEIL: Elementwise = Function::new("ceil", Signature::Arithmetic)
    .on_cpu(cheap_floats!(|x: T| x.ceil()))
    .on_gpu("(M x) { return ::ceil(x); }")
    .with_derivatives(|d| d.zero(0));

pub(super) static TRUNC: Elementwise = Function::new("trunc", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| x.trunc()))
    .on_gpu("(M x) { return ::trunc(x); }")
    .with_derivatives(|d| d.zero(0));

static ROUND: Elementwise = Function::new("round", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| x.round_ties_even()))
    .on_gpu("(M x) { return ::rint(x); }")
    .with_derivatives(|d| d.zero(0));

static FRAC: Elementwise = Function::new("frac", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| x.fract()))
    .on_gpu("(M x) { return x - ::trunc(x); }")
    .with_derivatives(|d| d.same(0));

static EXP: Elementwise = Function::new("exp", Signature::Floating)
    .on_cpu(floats!(|x: T| math::exp(x)))
    .on_cpu(analytic!(exp))
    .on_gpu("(M x) { return ::exp(x); }")
    .with_derivatives(|d| d.of(0, [RESULT], |grad, [y]| grad * y.conj()))
    .in_float32();

static EXP2: Elementwise = Function::new("exp2", Signature::Floating)
    .on_cpu(floats!(|x: T| math::exp2(x)))
    .on_cpu(analytic!(exp2))
    .on_gpu("(M x) { return ::exp2(x); }")
    .with_derivatives(|d| d.of(0, [RESULT], |grad, [y]| (grad * y.conj())? * LN_2));

static EXPM1: Elementwise = Function::new("expm1", Signature::Floating)
    .on_cpu(floats!(|x: T| math::expm1(x)))
    .on_cpu(analytic!(expm1))
    .on_gpu("(M x) { return ::expm1(x); }")
    .with_derivatives(|d| d.of(0, [RESULT], |grad, [y]| grad * (y.conj()? + 1)))
    .in_float32();

static LOG: Elementwise = Function::new("log", Signature::Floating)
    .on_cpu(floats!(|x: T| math::log(x)))
    .on_cpu(analytic!(log))
    .on_gpu("(M x) { return ::log(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad / x.conj()))
    .in_float32();

static LOG2: Elementwise = Function::new("log2", Signature::Floating)
    .on_cpu(floats!(|x: T| math::log2(x)))
    .on_cpu(analytic!(log2))
    .on_gpu("(M x) { return ::log2(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad / (x.conj()? * LN_2)))
    .in_float32();

static LOG10: Elementwise = Function::new("log10", Signature::Floating)
    .on_cpu(floats!(|x: T| math::log10(x)))
    .on_cpu(analytic!(log10))
    .on_gpu("(M x) { return ::log10(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad / (x.conj()? * LN_10)))
    .in_float32();

static LOG1P: Elementwise = Function::new("log1p", Signature::Floating)
    .on_cpu(floats!(|x: T| math::log1p(x)))
    .on_cpu(analytic!(log1p))
    .on_gpu("(M x) { return ::log1p(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad / (x.conj()? + 1)))
    .in_float32();

static SIN: Elementwise = Function::new("sin", Signature::Floating)
    .on_cpu(floats!(|x: T| math::sin(x)))
    .on_cpu(analytic!(sin))
    .on_gpu("(M x) { return ::sin(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * x.cos()?.conj()));

static COS: Elementwise = Function::new("cos", Signature::Floating)
    .on_cpu(floats!(|x: T| math::cos(x)))
    .on_cpu(analytic!(cos))
    .on_gpu("(M x) { return ::cos(x); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad * x.sin()?.neg()?.conj()));

static TAN: Elementwise = Function::new("tan", Signature::Floating)
    .on_cpu(floats!(|x: T| math::tan(x)))
    .on_cpu(analytic!(tan))
    .on_gpu("(M x) { return ::tan(x); }")
    .with_derivatives(|d| d.of(0, [RESULT], |grad, [y]| grad * (y.conj()?.square()? + 1)))
    .in_float32();

static ATAN2: Elementwise = Function::new("atan2", Signature::Floating)
    .on_cpu(floats!(|y: T, x: T| y.atan2(x)))
    .on_gpu("(M y, M x) { return ::atan2(y, x); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [y, x]| over_squares(grad * x, y, x));
        d.of(1, [In(0), In(1)], |grad, [y, x]| over_squares(-grad * y, y, x));
    });

static TANH: Elementwise = Function::new("tanh", Signature::Floating)
    .on_cpu(floats!(|x: T| math::tanh(x)))
    .on_cpu(analytic!(tanh))
    .on_gpu("(M x) { return ::tanh(x); }")
    .with_derivatives(|d| d.of(0, [RESULT], |grad, [y]| TANH_BACKWARD.of([grad, y])));

static ERF: Elementwise = Function::new("erf", Signature::Floating)
    .on_cpu(floats!(|x: T| math::erf(x)))
    .on_gpu("(M x) { return ::erf(x); }")
    .with_derivatives(|d| {
        d.of(0, [In(0)], |grad, [x]| grad * (x.square()?.neg()?.exp()? * FRAC_2_SQRT_PI))
    });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[
    &NEG, &ABS, &MAGNITUDE, &SIGN, &FLOOR, &CEIL, &TRUNC, &ROUND, &FRAC, &EXP, &EXP2, &EXPM1, &LOG,
    &LOG2, &LOG10, &LOG1P, &SIN, &COS, &TAN, &ATAN2, &TANH, &ERF,
];

methods! {
    /// `-self`. Bools are refused.
    neg() [neg_] [neg_out] => NEG.call;
    /// The magnitude of each element, which is real. That of the least signed integer is itself.
    abs() [abs_] [abs_out] => abs;
    /// -1, 0 or 1 for each element, and 0 for NaN.
    sign() [sign_] [sign_out] => SIGN.call;
    /// Each element, rounded down.
    floor() [floor_] [floor_out] => FLOOR.round;
    /// Each element, rounded up.
    ceil() [ceil_] [ceil_out] => CEIL.round;
    /// Each element, rounded towards zero.
    trunc() [trunc_] [trunc_out] => TRUNC.round;
    /// Each element, rounded to the nearest whole number, and a tie to the even one.
    round() [round_] [round_out] => ROUND.round;
    /// What [`trunc`](Self::trunc) takes away from each floating-point element.
    frac() [frac_] [frac_out] => FRAC.call;
    /// e to the power of each element.
    ///
    /// In this and the other elementary functions, integers and bools give the default dtype.
    exp() [exp_] [exp_out] => EXP.call;
    /// 2 to the power of each element.
    exp2() [exp2_] [exp2_out] => EXP2.call;
    /// `exp(self) - 1`, accurate near zero.
    expm1() [expm1_] [expm1_out] => EXPM1.call;
    /// The natural logarithm of each element.
    log() [log_] [log_out] => LOG.call;
    /// The base-2 logarithm of each element.
    log2() [log2_] [log2_out] => LOG2.call;
    /// The base-10 logarithm of each element.
    log10() [log10_] [log10_out] => LOG10.call;
    /// `log(1 + self)`, accurate near zero.
    log1p() [log1p_] [log1p_out] => LOG1P.call;
    /// The sine of each element, in radians.
    sin() [sin_] [sin_out] => SIN.call;
    /// The cosine of each element, in radians.
    cos() [cos_] [cos_out] => COS.call;
    /// The tangent of each element, in radians.
    tan() [tan_] [tan_out] => TAN.call;
    /// The angle of the point (`x`, `self`), from -π to π.
    atan2(x) [atan2_] [atan2_out] => ATAN2.call;
    /// The hyperbolic tangent of each element.
    tanh() [tanh_] [tanh_out] => TANH.call;
    /// The error function of each element.
    erf() [erf_] [erf_out] => ERF.call;
}

#[inline]
fn abs(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 1]) -> Result<Tensor> {
    match inputs[0].tensor().filter(|z| z.dtype().is_complex()) {
        Some(z) => op.composite(|| MAGNITUDE.call(op, out, [z.real()?.input(), z.imag()?.input()])),
        None => ABS.call(op, out, inputs),
    }
}

/// `numerator / (y² + x²)`, or zero at the origin.
fn over_squares(numerator: Result<Tensor>, y: &Tensor, x: &Tensor) -> Result<Tensor> {
    let numerator = numerator?;
    // The square of an integer could wrap.
    let square = |side: &Tensor| side.to(numerator.dtype())?.square();
    let squares = (square(y)? + square(x))?;
    crate::r#where(&squares.eq(0)?, 0, numerator / &squares)
}

impl Elementwise {
    /// Like `call`, for a function that leaves integers as they are.
    fn round(
        &'static self,
        op: Op,
        out: Option<&Tensor>,
        inputs: [Input<'_>; 1],
    ) -> Result<Tensor> {
        let Some(x) = inputs[0].tensor().filter(|x| x.dtype().is_integral()) else {
            return self.call(op, out, inputs);
        };
        op.composite(|| {
            let Some(out) = out else { return x.deep_clone() };
            let (result, dtype) = (x.dtype(), out.dtype());
            ensure!(
                op,
                can_cast(result, dtype),
                Dtype,
                "cannot store a {result} result in {dtype}"
            );
            op.check_same_device(out.array(), x.array())?;
            out.copy_(x).cloned()
        })
    }
}

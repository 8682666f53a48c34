//! Ops on the parts of a float: its sign, its exponent, its neighbours and its special values.

use std::f64::consts::LN_2;

use libm::Libm;

use super::arithmetic::round_scalars;
use super::clamp::MAXIMUM;
use super::compare::GE;
use super::map::result_type;
use super::methods::methods;
use super::options::methods_with;
use crate::base::op::{During, Op, composite};
use crate::base::options::options;
use crate::iter::{Function, Signature, floats, loops};
use crate::tensor::Keep::In;
use crate::tensor::{Elementwise, Input, RESULT};
use crate::{Result, ScalarType, Tensor, finfo, r#where};

static SIGNBIT: Elementwise = Function::new("sign_bit", Signature::Predicate)
    .on_cpu(floats!(|x: T| x.is_sign_negative()))
    .on_gpu("(M x) { return ::copysign(M(1), x) < 0; }")
    .with_no_gradient();

static COPYSIGN: Elementwise = Function::new("copysign", Signature::Floating)
    .on_cpu(floats!(|x: T, sign: T| x.copysign(sign)))
    .on_gpu("(M x, M sign) { return ::copysign(x, sign); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), RESULT], |grad, [x, y]| grad * (x.sign()? * y.sign()));
        d.zero(1);
    });

static MANTISSA: Elementwise = Function::new("mantissa", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| Libm::<T>::frexp(x).0))
    .on_gpu("(M x) { int exponent; return ::frexp(x, &exponent); }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| grad.ldexp(-EXPONENT.of([x])?)));

/// Each floating-point dtype holds its own exponents exactly.
static EXPONENT: Elementwise = Function::new("exponent", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| Libm::<T>::frexp(x).1 as T))
    .on_gpu(
        "(M x) {
            int exponent = 0;
            if (::fabs(x) < INFINITY) ::frexp(x, &exponent);
            return exponent;
        }",
    )
    .with_no_gradient();

/// A whole exponent is applied directly, since its power of two may be out of range.
static LDEXP: Elementwise = Function::new("ldexp", Signature::Floating)
    .on_cpu(floats!(|x: T, n: T| match n == n.trunc() && n.abs() < 4096.0 {
        true => Libm::<T>::ldexp(x, n as i32),
        false => x * n.exp2(),
    }))
    .on_gpu(
        "(M x, M n) {
            return n == ::trunc(n) && ::fabs(n) < 4096 ? ::ldexp(x, int(n)) : x * ::exp2(n);
        }",
    )
    .with_derivatives(|d| {
        d.of(0, [In(1)], |grad, [n]| grad.ldexp(n));
        d.of(1, [RESULT], |grad, [y]| (grad * y)? * LN_2);
    });

static NEXTAFTER: Elementwise = Function::new("nextafter", Signature::Arithmetic)
    .on_cpu(floats!(|x: T, goal: T| Libm::<T>::nextafter(x, goal)))
    .on_gpu("(M x, M goal) { return ::nextafter(x, goal); }")
    .with_derivatives(|_| {});

/// For a 16-bit float with this `eps` and this least normal number. The next float32 lies in the gap
/// to be crossed, so its exponent gives the gap's width.
static NEXTAFTER_16: Elementwise = Function::new("nextafter_16", Signature::Arithmetic)
    .on_cpu(loops!([f32] { |x: T, goal: T, [eps, tiny]: [T; 2]| {
        let next = libm::nextafterf(x, goal);
        let gap = T::from_bits(next.to_bits() & T::INFINITY.to_bits()).max(tiny) * eps;
        match x.is_infinite() {
            _ if x == goal || next.is_nan() => next,
            true => ((2.0 - eps) * (2.0 / tiny)).copysign(x),
            false => (x + gap.copysign(goal - x)).copysign(next),
        }
    }}))
    .on_gpu(
        "(M x, M goal, M eps, M tiny) {
            const M next = ::nextafter(x, goal);
            const M gap = ::fmax(__int_as_float(__float_as_int(next) & 0x7f800000), tiny) * eps;
            if (x == goal || next != next) return next;
            if (::fabs(x) == INFINITY) return ::copysign((2 - eps) * (2 / tiny), x);
            return ::copysign(x + ::copysign(gap, goal - x), next);
        }",
    )
    .with_derivatives(|_| {});

static NAN_TO_NUM: Elementwise = Function::new("nan_to_num", Signature::Arithmetic)
    .on_cpu(floats!(|x: T, nan: T, [posinf, neginf]: [T; 2]| match x {
        T::INFINITY => posinf,
        T::NEG_INFINITY => neginf,
        _ if x.is_nan() => nan,
        _ => x,
    }))
    .on_gpu(
        "(M x, M for_nan, M posinf, M neginf) {
            return x != x ? for_nan : x == INFINITY ? posinf : x == -INFINITY ? neginf : x;
        }",
    )
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| r#where(&x.isfinite()?, grad, 0)));

/// One of the two parameters is 1, and the other a power of ten.
static ROUND_DECIMALS: Elementwise = Function::new("round_decimals", Signature::Arithmetic)
    .on_cpu(floats!(|x: T, [up, down]: [T; 2]| (x * up / down).round_ties_even() * down / up))
    .on_gpu("(M x, M up, M down) { return ::rint(x * up / down) * down / up; }")
    .with_derivatives(|d| d.zero(0));

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[
    &SIGNBIT,
    &COPYSIGN,
    &MANTISSA,
    &EXPONENT,
    &LDEXP,
    &NEXTAFTER,
    &NEXTAFTER_16,
    &NAN_TO_NUM,
    &ROUND_DECIMALS,
];

methods! {
    /// Whether each element has its sign bit set, as a `Bool` tensor. That of -0.0 is set.
    signbit() [] [signbit_out] => signbit;
    /// Whether each element is positive infinity, as a `Bool` tensor.
    isposinf() [] [isposinf_out] => isposinf;
    /// Whether each element is negative infinity, as a `Bool` tensor.
    isneginf() [] [isneginf_out] => isneginf;
    /// The magnitude of `self` with the sign bit of `other`, in floating point.
    copysign(other) [copysign_] [copysign_out] => COPYSIGN.call;
    /// `self` times 2 to the power of `exponent`, in floating point.
    ldexp(exponent) [ldexp_] [ldexp_out] => LDEXP.call;
    /// The float that comes next after each element on the way to `other`. It has no derivative.
    nextafter(other) [nextafter_] [nextafter_out] => nextafter;
}

options! {
    /// The optional arguments of [`Tensor::nan_to_num_with`]. A number converts to it, as `nan`.
    NanToNumOptions {
        /// Sets what replaces NaN, in place of zero.
        with_nan(f64) => nan: f64 = 0.0,
        /// Sets what replaces positive infinity, in place of the dtype's greatest finite number.
        with_posinf(f64) => posinf: Option<f64> = None,
        /// Sets what replaces negative infinity, in place of the dtype's least finite number.
        with_neginf(f64) => neginf: Option<f64> = None,
    }
    from f64 => with_nan
}

options! {
    /// The optional arguments of [`Tensor::round_with`]. The number of decimals converts to it.
    RoundOptions {
        /// Sets how many digits to keep after the point. With -2 it rounds to hundreds.
        with_decimals(i64) => decimals: i64 = 0,
    }
    from i64 => with_decimals
}

methods_with! {
    /// Each element, with zero for NaN and the nearest finite number for an infinity.
    nan_to_num [nan_to_num_] [nan_to_num_out],
    /// [`nan_to_num`](Self::nan_to_num) with other replacements.
    nan_to_num_with [nan_to_num_with_] [nan_to_num_with_out] => NanToNumOptions::apply;
}

methods_with! {
    @with round [round_] [round_out],
    /// Each floating-point element, rounded to a number of decimals. As in PyTorch, it is scaled by
    /// a power of ten, rounded and scaled back, so it can overflow.
    round_with [round_with_] [round_with_out] => RoundOptions::apply
}

impl Tensor {
    /// Splits each floating-point element into a mantissa, whose magnitude is from 0.5 up to 1, and
    /// an int32 exponent. [`ldexp`](Self::ldexp) joins them again. Zero, NaN and the infinities are
    /// their own mantissas, with an exponent of zero.
    #[track_caller]
    pub fn frexp(&self) -> Result<(Tensor, Tensor)> {
        composite("frexp", |_| {
            Ok((MANTISSA.of([self])?, EXPONENT.of([self])?.to(ScalarType::Int)?))
        })
    }
}

impl NanToNumOptions {
    fn apply(self, op: Op, out: Option<&Tensor>, x: &Tensor) -> Result<Tensor> {
        if !x.dtype().is_floating_point() {
            return MAXIMUM.call(op, out, [x.input(), x.input()]);
        }
        let limits = finfo(x.dtype()).during(op)?;
        let ends = [self.posinf.unwrap_or(limits.max), self.neginf.unwrap_or(limits.min)];
        let inputs = [x.input(), Input::Scalar(self.nan.into())];
        NAN_TO_NUM.call_with(op, out, inputs, &ends.map(Into::into))
    }
}

impl RoundOptions {
    fn apply(self, op: Op, out: Option<&Tensor>, x: &Tensor) -> Result<Tensor> {
        let power = 10_f64.powf(self.decimals.unsigned_abs() as f64);
        let factors = if self.decimals < 0 { [1.0, power] } else { [power, 1.0] };
        ROUND_DECIMALS.call_with(op, out, [x.input()], &factors.map(Into::into))
    }
}

fn signbit(op: Op, out: Option<&Tensor>, [x]: [Input<'_>; 1]) -> Result<Tensor> {
    match x.dtype().is_floating_point() {
        true => SIGNBIT.call(op, out, [x]),
        // An integer limit would wrap around for an unsigned dtype.
        false => GE.call(op, out, [Input::Scalar((-0.5).into()), x]),
    }
}

fn isposinf(op: Op, out: Option<&Tensor>, [x]: [Input<'_>; 1]) -> Result<Tensor> {
    GE.call(op, out, [x, Input::Scalar(f64::INFINITY.into())])
}

fn isneginf(op: Op, out: Option<&Tensor>, [x]: [Input<'_>; 1]) -> Result<Tensor> {
    GE.call(op, out, [Input::Scalar(f64::NEG_INFINITY.into()), x])
}

fn nextafter(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
    let dtype = result_type(op, inputs)?;
    if !dtype.is_reduced_floating_point() {
        return NEXTAFTER.call(op, out, inputs);
    }
    let limits = finfo(dtype).during(op)?;
    let parameters = [limits.eps.into(), limits.tiny.into()];
    NEXTAFTER_16.call_with(op, out, round_scalars(op, inputs)?, &parameters)
}

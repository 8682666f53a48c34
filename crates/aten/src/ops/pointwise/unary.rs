//! Signs, rounding, and the elementary functions.

use super::methods::methods;
use crate::base::op::{Op, ensure};
use crate::cpu::math;
use crate::iter::{Function, Signature, bools, floats, integers};
use crate::tensor::Input;
use crate::{Result, Tensor, can_cast};

static NEG: Function = Function::new("neg", Signature::Arithmetic)
    .on_cpu(integers!(|x: T| x.wrapping_neg()))
    .on_cpu(floats!(|x: T| -x))
    .on_gpu("(M x) { return -Wrapping<M>(x); }");

static ABS: Function = Function::new("abs", Signature::Arithmetic)
    .on_cpu(integers!(|x: T| x.abs_diff(0) as T))
    .on_cpu(floats!(|x: T| x.abs()))
    .on_gpu(
        "(M x) {
            if constexpr (is_floating<M>) return ::fabs(x);
            else return x + 0 < 0 ? M(-Wrapping<M>(x)) : x;
        }",
    );

static SIGN: Function = Function::new("sign", Signature::Arithmetic)
    .on_cpu(bools!(|x: T| x))
    .on_cpu(integers!(|x: T| x.cmp(&0) as T))
    .on_cpu(floats!(|x: T| T::from(x > 0.0) - T::from(x < 0.0)))
    .on_gpu("(M x) { return (x + 0 > 0) - (x + 0 < 0); }");

static FLOOR: Function = Function::new("floor", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| x.floor()))
    .on_gpu("(M x) { return ::floor(x); }");

static CEIL: Function = Function::new("ceil", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| x.ceil()))
    .on_gpu("(M x) { return ::ceil(x); }");

pub(super) static TRUNC: Function = Function::new("trunc", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| x.trunc()))
    .on_gpu("(M x) { return ::trunc(x); }");

static ROUND: Function = Function::new("round", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| x.round_ties_even()))
    .on_gpu("(M x) { return ::rint(x); }");

static FRAC: Function = Function::new("frac", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| x.fract()))
    .on_gpu("(M x) { return x - ::trunc(x); }");

static EXP: Function = Function::new("exp", Signature::Floating)
    .on_cpu(floats!(|x: T| math::exp(x)))
    .on_gpu("(M x) { return ::exp(x); }");

static EXP2: Function = Function::new("exp2", Signature::Floating)
    .on_cpu(floats!(|x: T| x.exp2()))
    .on_gpu("(M x) { return ::exp2(x); }");

static EXPM1: Function = Function::new("expm1", Signature::Floating)
    .on_cpu(floats!(|x: T| math::expm1(x)))
    .on_gpu("(M x) { return ::expm1(x); }");

static LOG: Function = Function::new("log", Signature::Floating)
    .on_cpu(floats!(|x: T| math::log(x)))
    .on_gpu("(M x) { return ::log(x); }");

static LOG2: Function = Function::new("log2", Signature::Floating)
    .on_cpu(floats!(|x: T| math::log2(x)))
    .on_gpu("(M x) { return ::log2(x); }");

static LOG10: Function = Function::new("log10", Signature::Floating)
    .on_cpu(floats!(|x: T| math::log10(x)))
    .on_gpu("(M x) { return ::log10(x); }");

static LOG1P: Function = Function::new("log1p", Signature::Floating)
    .on_cpu(floats!(|x: T| math::log1p(x)))
    .on_gpu("(M x) { return ::log1p(x); }");

static SIN: Function = Function::new("sin", Signature::Floating)
    .on_cpu(floats!(|x: T| math::sin(x)))
    .on_gpu("(M x) { return ::sin(x); }");

static COS: Function = Function::new("cos", Signature::Floating)
    .on_cpu(floats!(|x: T| math::cos(x)))
    .on_gpu("(M x) { return ::cos(x); }");

static TAN: Function = Function::new("tan", Signature::Floating)
    .on_cpu(floats!(|x: T| math::tan(x)))
    .on_gpu("(M x) { return ::tan(x); }");

static ATAN2: Function = Function::new("atan2", Signature::Floating)
    .on_cpu(floats!(|y: T, x: T| y.atan2(x)))
    .on_gpu("(M y, M x) { return ::atan2(y, x); }");

static TANH: Function = Function::new("tanh", Signature::Floating)
    .on_cpu(floats!(|x: T| math::tanh(x)))
    .on_gpu("(M x) { return ::tanh(x); }");

static ERF: Function = Function::new("erf", Signature::Floating)
    .on_cpu(floats!(|x: T| math::erf(x)))
    .on_gpu("(M x) { return ::erf(x); }");

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Function] = &[
    &NEG, &ABS, &SIGN, &FLOOR, &CEIL, &TRUNC, &ROUND, &FRAC, &EXP, &EXP2, &EXPM1, &LOG, &LOG2,
    &LOG10, &LOG1P, &SIN, &COS, &TAN, &ATAN2, &TANH, &ERF,
];

methods! {
    /// `-self`. Bools are refused.
    neg() [neg_] [neg_out] => NEG.call;
    /// The magnitude of each element. That of the least signed integer is itself.
    abs() [abs_] [abs_out] => ABS.call;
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

impl Function {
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

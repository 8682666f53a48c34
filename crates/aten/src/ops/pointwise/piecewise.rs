//! Steps, and the activations that are made of straight pieces.

use super::clamp::{CLAMP, check_limits};
use super::methods::methods;
use super::options::methods_with;
use crate::base::op::{During, Op, ensure};
use crate::base::options::options;
use crate::cpu::cast;
use crate::iter::{Function, Signature, bools, cheap_floats, floats, integers};
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Elementwise, Input};
use crate::{Result, Scalar, ScalarType, Tensor, finfo, r#where};

static HEAVISIDE: Elementwise = Function::new("heaviside", Signature::Arithmetic)
    .on_cpu(bools!(|x: T, at_zero: T| x | at_zero))
    .on_cpu(integers!(|x: T, at_zero: T| if x == 0 { at_zero } else { T::from(x > 0) }))
    .on_cpu(floats!(|x: T, at_zero: T| if x == 0.0 { at_zero } else { T::from(x > 0.0) }))
    .on_gpu("(M x, M at_zero) { return x == 0 ? at_zero : M(x + 0 > 0); }")
    .with_derivatives(|_| {});

static THRESHOLD: Elementwise = Function::new("threshold", Signature::Arithmetic)
    .on_cpu(integers!(|x: T, [limit, value]: [T; 2]| if x <= limit { value } else { x }))
    .on_cpu(floats!(|x: T, [limit, value]: [T; 2]| if x <= limit { value } else { x }))
    .on_gpu("(M x, M limit, M value) { return x <= limit ? value : x; }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [x, limit]| between(grad, x, limit.item()?, f64::NAN));
    });

static HARDSIGMOID: Elementwise = Function::new("hardsigmoid", Signature::Arithmetic)
    .on_cpu(floats!(|x: T| (x + 3.0).clamp(0.0, 6.0) / 6.0))
    .on_gpu("(M x) { return x <= -3 ? 0 : x >= 3 ? 1 : (x + 3) / 6; }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| between(grad, x, -3.0, 3.0)? / 6));

static HARDSWISH: Elementwise = Function::new("hardswish", Signature::Arithmetic)
    .on_cpu(cheap_floats!(|x: T| x * (x + 3.0).clamp(0.0, 6.0) / 6.0))
    .on_gpu("(M x) { return x * (x <= -3 ? 0 : x >= 3 ? 6 : x + 3) / 6; }")
    .with_derivatives(|d| d.of(0, [In(0)], |grad, [x]| HARDSWISH_BACKWARD.of([grad, x])));

static HARDSWISH_BACKWARD: Elementwise = Function::new("hardswish_backward", Signature::Arithmetic)
    .on_cpu(floats!(|grad: T, x: T| match x {
        ..=-3.0 => 0.0,
        ..3.0 => grad * (x / 3.0 + 0.5),
        _ => grad,
    }))
    .on_gpu("(M grad, M x) { return x <= -3 ? 0 : x < 3 ? grad * (x / 3 + M(0.5)) : grad; }")
    .with_derivatives(|d| {
        d.of(0, [In(1)], |grad, [x]| HARDSWISH_BACKWARD.of([grad, x]));
        d.of(1, [In(0), In(1)], |grad, [first, x]| between(&(grad * first)?, x, -3.0, 3.0)? / 3);
    });

/// Zero within `lambd` of zero. Other elements move towards it by `shift`.
static SHRINK: Elementwise = Function::new("shrink", Signature::Arithmetic)
    .on_cpu(floats!(|x: T, [lambd, shift]: [T; 2]| {
        if x.abs() <= lambd { 0.0 } else { x - shift.copysign(x) }
    }))
    .on_gpu("(M x, M lambd, M shift) { return ::fabs(x) <= lambd ? 0 : x - ::copysign(shift, x); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [x, lambd]| {
            r#where(&x.abs()?.le(lambd.item::<f64>()?)?, 0, grad)
        });
    });

/// The gradient, or zero where `x` has reached a limit. It never reaches one that is NaN.
static BETWEEN: Elementwise = Function::new("between", Signature::Arithmetic)
    .on_cpu(floats!(|grad: T, x: T, [low, high]: [T; 2]| {
        if (x <= low) | (x >= high) { 0.0 } else { grad }
    }))
    .on_gpu("(M grad, M x, M low, M high) { return x <= low || x >= high ? 0 : grad; }")
    .with_derivatives(|d| {
        d.of(0, [In(1), In(2), In(3)], |grad, [x, ends @ ..]| BETWEEN.of_with([grad, x], ends));
        d.zero(1);
    });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] =
    &[&HEAVISIDE, &THRESHOLD, &HARDSIGMOID, &HARDSWISH, &HARDSWISH_BACKWARD, &SHRINK, &BETWEEN];

fn between(grad: &Tensor, x: &Tensor, low: f64, high: f64) -> Result<Tensor> {
    let inputs = [grad.input(), x.input()];
    BETWEEN.call_with(Op::new("backward"), None, inputs, &[low.into(), high.into()])
}

methods! {
    /// 1 for each positive element, `values` for each zero, and 0 for the others. A tensor of values
    /// has this tensor's dtype. It has no derivative.
    heaviside(values) [heaviside_] [heaviside_out] => heaviside;
    /// Each element, clamped to the range from 0 to 6.
    relu6() [relu6_] [relu6_out] => relu6;
    /// `relu6(self + 3) / 6`, for a floating-point tensor.
    hardsigmoid() [hardsigmoid_] [hardsigmoid_out] => HARDSIGMOID.call;
    /// `self * hardsigmoid(self)`, for a floating-point tensor.
    hardswish() [hardswish_] [hardswish_out] => HARDSWISH.call;
}

options! {
    /// The optional arguments of [`Tensor::hardtanh_with`]. The pair of limits converts to it.
    HardtanhOptions {
        /// Sets the lower limit, in place of -1.
        with_min_val(f64) => min_val: f64 = -1.0,
        /// Sets the upper limit, in place of 1.
        with_max_val(f64) => max_val: f64 = 1.0,
    }
}

options! {
    /// The optional arguments of [`Tensor::hardshrink_with`] and [`Tensor::softshrink_with`]. A number
    /// converts to it, as `lambd`.
    ShrinkOptions {
        /// Sets the greatest magnitude that becomes zero, in place of 0.5.
        with_lambd(f64) => lambd: f64 = 0.5,
    }
    from f64 => with_lambd
}

methods_with! {
    /// Each element, clamped to the range from -1 to 1. Unlike in [`clamp`](Self::clamp), an element
    /// that equals a limit gets no gradient.
    hardtanh [hardtanh_] [hardtanh_out],
    /// [`hardtanh`](Self::hardtanh) with other limits, which are truncated for integers.
    hardtanh_with [hardtanh_with_] [hardtanh_with_out] => HardtanhOptions::hardtanh;
    /// Each floating-point element, or zero if its magnitude is at most 0.5.
    hardshrink [hardshrink_] [hardshrink_out],
    /// [`hardshrink`](Self::hardshrink) with another limit.
    hardshrink_with [hardshrink_with_] [hardshrink_with_out] => ShrinkOptions::hardshrink;
    /// Each floating-point element, moved towards zero by at most 0.5.
    softshrink [softshrink_] [softshrink_out],
    /// [`softshrink`](Self::softshrink) with another distance, which cannot be negative.
    softshrink_with [softshrink_with_] [softshrink_with_out] => ShrinkOptions::softshrink;
}

impl From<(f64, f64)> for HardtanhOptions {
    fn from((min_val, max_val): (f64, f64)) -> Self {
        Self { min_val, max_val }
    }
}

impl HardtanhOptions {
    fn hardtanh(self, op: Op, out: Option<&Tensor>, x: &Tensor) -> Result<Tensor> {
        self.map(op, out, x.input())
    }

    fn map(self, op: Op, out: Option<&Tensor>, x: Input<'_>) -> Result<Tensor> {
        let (dtype, ends) = (x.dtype(), [self.min_val, self.max_val]);
        if dtype == ScalarType::Bool {
            return Err(op.unsupported(dtype));
        }
        let wraps = dtype == ScalarType::Byte && ends.iter().any(|&end| end <= -1.0);
        ensure!(op, !wraps, InvalidArgument, "a {dtype} tensor cannot have the limits {ends:?}");
        let [low, high] = ends.map(|end| {
            Input::Scalar(if dtype.is_integral() { (end as i64).into() } else { end.into() })
        });
        CLAMP.call_as(op, out, check_limits(op, [x, low, high])?, derive_hardtanh)
    }
}

fn derive_hardtanh(d: &mut Derivatives<'_>) {
    d.of(0, [In(0), In(1), In(2)], |grad, [x, ends @ ..]| BETWEEN.of_with([grad, x], ends));
}

impl ShrinkOptions {
    fn hardshrink(self, op: Op, out: Option<&Tensor>, x: &Tensor) -> Result<Tensor> {
        op.check_floating(x.dtype())?;
        let lambd = cast::rounded(self.lambd.into(), x.dtype());
        SHRINK.call_with(op, out, [x.input()], &[lambd, 0.into()])
    }

    fn softshrink(self, op: Op, out: Option<&Tensor>, x: &Tensor) -> Result<Tensor> {
        op.check_floating(x.dtype())?;
        let (lambd, most) = (self.lambd, finfo(x.dtype()).during(op)?.max);
        let fits = (0.0..=most).contains(&lambd);
        ensure!(op, fits, InvalidArgument, "lambd must be from 0 to {most:e}, and is {lambd:?}");
        SHRINK.call_with(op, out, [x.input()], &[lambd.into(); 2])
    }
}

impl Tensor {
    /// Each element, or `value` if it is at most `threshold`.
    #[track_caller]
    pub fn threshold(
        &self,
        threshold: impl Into<Scalar>,
        value: impl Into<Scalar>,
    ) -> Result<Self> {
        replace_low(Op::new("threshold"), None, self, [threshold.into(), value.into()])
    }

    /// [`threshold`](Self::threshold) in place.
    #[track_caller]
    pub fn threshold_(
        &self,
        threshold: impl Into<Scalar>,
        value: impl Into<Scalar>,
    ) -> Result<&Self> {
        let numbers = [threshold.into(), value.into()];
        replace_low(Op::new("threshold_"), Some(self), self, numbers).and(Ok(self))
    }

    /// [`threshold`](Self::threshold) into `out`.
    #[track_caller]
    pub fn threshold_out<'o>(
        &self,
        threshold: impl Into<Scalar>,
        value: impl Into<Scalar>,
        out: &'o Self,
    ) -> Result<&'o Self> {
        let op = Op::new("threshold_out");
        op.check_result_sizes(self.sizes(), out.array())?;
        replace_low(op, Some(out), self, [threshold.into(), value.into()]).and(Ok(out))
    }
}

fn replace_low(op: Op, out: Option<&Tensor>, x: &Tensor, numbers: [Scalar; 2]) -> Result<Tensor> {
    op.check_fits(numbers[0], x.dtype().op_math())?;
    op.check_fits(numbers[1], x.dtype())?;
    THRESHOLD.call_with(op, out, [x.input()], &numbers)
}

fn relu6(op: Op, out: Option<&Tensor>, [x]: [Input<'_>; 1]) -> Result<Tensor> {
    HardtanhOptions::from((0.0, 6.0)).map(op, out, x)
}

fn heaviside(op: Op, out: Option<&Tensor>, inputs @ [x, values]: [Input<'_>; 2]) -> Result<Tensor> {
    let (dtype, given) = (x.dtype(), values.tensor().map_or(x.dtype(), Tensor::dtype));
    ensure!(op, given == dtype, Dtype, "expected {dtype} values, got {given}");
    HEAVISIDE.call(op, out, inputs)
}

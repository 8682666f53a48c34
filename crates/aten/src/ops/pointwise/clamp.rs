//! The greater or the lesser of two elements, and keeping elements within limits.

use super::map::{result_type, write_to};
use super::methods::methods;
use crate::base::op::{Op, bail};
use crate::iter::{Function, Signature, bools, cheap_floats, floats, integers};
use crate::tensor::Keep::In;
use crate::tensor::{Elementwise, Input};
use crate::{Operand, Result, ScalarType, Tensor};

pub(super) static MAXIMUM: Elementwise = Function::new("maximum", Signature::Arithmetic)
    .on_cpu(bools!(|a: T, b: T| maximum(a, b)))
    .on_cpu(integers!(|a: T, b: T| maximum(a, b)))
    .on_cpu(cheap_floats!(|a: T, b: T| maximum(a, b)))
    .with_gpu_helpers(GPU_HELPERS)
    .on_gpu("(M a, M b) { return greater(a, b); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [a, b]| share(grad, a, b));
        d.of(1, [In(0), In(1)], |grad, [a, b]| share(grad, b, a));
    });

static MINIMUM: Elementwise = Function::new("minimum", Signature::Arithmetic)
    .on_cpu(bools!(|a: T, b: T| minimum(a, b)))
    .on_cpu(integers!(|a: T, b: T| minimum(a, b)))
    .on_cpu(cheap_floats!(|a: T, b: T| minimum(a, b)))
    .with_gpu_helpers(GPU_HELPERS)
    .on_gpu("(M a, M b) { return lesser(a, b); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [a, b]| share(grad, b, a));
        d.of(1, [In(0), In(1)], |grad, [a, b]| share(grad, a, b));
    });

pub(super) static CLAMP: Elementwise = Function::new("clamp", Signature::Arithmetic)
    .on_cpu(integers!(|x: T, low: T, high: T| minimum(maximum(x, low), high)))
    .on_cpu(cheap_floats!(|x: T, low: T, high: T| minimum(maximum(x, low), high)))
    .with_gpu_helpers(GPU_HELPERS)
    .on_gpu("(M x, M low, M high) { return lesser(greater(x, low), high); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1), In(2)], |grad, [x, low, high]| only(grad, x.ge(low)? & x.le(high)));
        d.of(1, [In(0), In(1), In(2)], |grad, [x, low, high]| {
            only(grad, x.lt(low)? & low.lt(high))
        });
        d.of(2, [In(0), In(1), In(2)], |grad, [x, low, high]| {
            only(grad, x.gt(high)? | high.lt(low))
        });
    });

static FMAX: Elementwise = Function::new("fmax", Signature::Arithmetic)
    .on_cpu(floats!(|a: T, b: T| a.max(b)))
    .on_gpu("(M a, M b) { return ::fmax(a, b); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [a, b]| only(grad, a.ge(b)? | b.isnan()));
        d.of(1, [In(0), In(1)], |grad, [a, b]| only(grad, (a.ge(b)? | b.isnan())?.logical_not()));
    });

static FMIN: Elementwise = Function::new("fmin", Signature::Arithmetic)
    .on_cpu(floats!(|a: T, b: T| a.min(b)))
    .on_gpu("(M a, M b) { return ::fmin(a, b); }")
    .with_derivatives(|d| {
        d.of(0, [In(0), In(1)], |grad, [a, b]| only(grad, a.le(b)? | b.isnan()));
        d.of(1, [In(0), In(1)], |grad, [a, b]| only(grad, (a.le(b)? | b.isnan())?.logical_not()));
    });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[&MAXIMUM, &MINIMUM, &CLAMP, &FMAX, &FMIN];

const GPU_HELPERS: &str = "
    FUNCTION M greater(M a, M b) { return a >= b || a != a ? a : b; }
    FUNCTION M lesser(M a, M b) { return a <= b || a != a ? a : b; }
";

#[inline(always)]
fn maximum<T: PartialOrd>(a: T, b: T) -> T {
    if (a >= b) | a.ne(&a) { a } else { b }
}

#[inline(always)]
fn minimum<T: PartialOrd>(a: T, b: T) -> T {
    if (a <= b) | a.ne(&a) { a } else { b }
}

methods! {
    /// The greater of each two elements, or NaN if either is.
    maximum(other) [maximum_] [maximum_out] => MAXIMUM.call;
    /// The lesser of each two elements, or NaN if either is.
    minimum(other) [minimum_] [minimum_out] => MINIMUM.call;
    /// The greater of each two elements. Where one is NaN, it is the other.
    fmax(other) [fmax_] [fmax_out] => fmax;
    /// The lesser of each two elements. Where one is NaN, it is the other.
    fmin(other) [fmin_] [fmin_out] => fmin;
    /// Each element, raised to `min`.
    clamp_min(min) [clamp_min_] [clamp_min_out] => at_least;
    /// Each element, lowered to `max`.
    clamp_max(max) [clamp_max_] [clamp_max_out] => at_most;
}

/// One end of [`Tensor::clamp`]: whatever converts to an [`Operand`], or an `Option<f64>`, whose
/// `None` leaves that end open.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a limit for `clamp`",
    label = "expected a tensor, a number, `None` or an `Option<f64>`"
)]
pub trait Limit<'a> {
    /// The limit, if there is one.
    fn into_limit(self) -> Option<Operand<'a>>;
}

#[diagnostic::do_not_recommend]
impl<'a, T: Into<Operand<'a>>> Limit<'a> for T {
    fn into_limit(self) -> Option<Operand<'a>> {
        Some(self.into())
    }
}

impl<'a> Limit<'a> for Option<f64> {
    fn into_limit(self) -> Option<Operand<'a>> {
        self.map(Operand::from)
    }
}

impl Tensor {
    /// Each element, raised to `min` and then lowered to `max`. One of the two may be `None`. NaN in
    /// the element or in a limit gives NaN.
    ///
    /// ```
    /// let x = aten::arange(4, aten::Device::CPU)?;
    /// assert_eq!(x.clamp(1, 2)?.to_vec::<i64>()?, [1, 1, 2, 2]);
    /// assert_eq!(x.clamp(None, 2)?.to_vec::<i64>()?, [0, 1, 2, 2]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "clip")]
    pub fn clamp<'a>(&'a self, min: impl Limit<'a>, max: impl Limit<'a>) -> Result<Self> {
        clamp(Op::new("clamp"), None, self, [min.into_limit(), max.into_limit()])
    }

    /// [`clamp`](Self::clamp) in place.
    #[track_caller]
    pub fn clamp_<'s: 'a, 'a>(
        &'s self,
        min: impl Limit<'a>,
        max: impl Limit<'a>,
    ) -> Result<&'s Self> {
        clamp(Op::new("clamp_"), Some(self), self, [min.into_limit(), max.into_limit()])
            .and(Ok(self))
    }

    /// [`clamp`](Self::clamp) into `out`.
    #[track_caller]
    pub fn clamp_out<'o, 'a>(
        &self,
        min: impl Limit<'a>,
        max: impl Limit<'a>,
        out: &'o Self,
    ) -> Result<&'o Self> {
        let limits = [min.into_limit(), max.into_limit()];
        let [min, max] =
            limits.each_ref().map(|end| end.as_ref().map_or(Ok(self.input()), Operand::input));
        write_to(Op::new("clamp_out"), out, [self.input(), min?, max?], |op, out, _| {
            clamp(op, out, self, limits.clone())
        })
    }
}

fn clamp(
    op: Op,
    out: Option<&Tensor>,
    x: &Tensor,
    limits: [Option<Operand<'_>>; 2],
) -> Result<Tensor> {
    match limits {
        [Some(min), Some(max)] => {
            CLAMP.call(op, out, check_limits(op, [x.input(), min.input()?, max.input()?])?)
        }
        [Some(min), None] => at_least(op, out, [x.input(), min.input()?]),
        [None, Some(max)] => at_most(op, out, [x.input(), max.input()?]),
        [None, None] => bail!(op, InvalidArgument, "expected at least one limit"),
    }
}

fn fmax(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
    let has_nan = result_type(op, inputs)?.is_floating_point();
    (if has_nan { &FMAX } else { &MAXIMUM }).call(op, out, inputs)
}

fn fmin(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
    let has_nan = result_type(op, inputs)?.is_floating_point();
    (if has_nan { &FMIN } else { &MINIMUM }).call(op, out, inputs)
}

/// Unlike in `maximum`, an element that equals its limit gets the whole gradient.
fn at_least(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
    MAXIMUM.call_as(op, out, check_limits(op, inputs)?, |d| {
        d.of(0, [In(0), In(1)], |grad, [x, low]| only(grad, x.ge(low)));
        d.of(1, [In(0), In(1)], |grad, [x, low]| only(grad, x.lt(low)));
    })
}

fn at_most(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
    MINIMUM.call_as(op, out, check_limits(op, inputs)?, |d| {
        d.of(0, [In(0), In(1)], |grad, [x, high]| only(grad, x.le(high)));
        d.of(1, [In(0), In(1)], |grad, [x, high]| only(grad, x.gt(high)));
    })
}

/// A scalar must fit the result's dtype, which is not `Bool`.
pub(super) fn check_limits<const N: usize>(
    op: Op,
    inputs: [Input<'_>; N],
) -> Result<[Input<'_>; N]> {
    let dtype = result_type(op, inputs)?;
    for input in inputs {
        match input {
            Input::Scalar(_) if dtype == ScalarType::Bool => return Err(op.unsupported(dtype)),
            Input::Scalar(bound) => op.check_fits(bound, dtype)?,
            Input::Tensor(_) => {}
        }
    }
    Ok(inputs)
}

/// The gradient where the mask is true, and zero elsewhere.
fn only(grad: &Tensor, mask: Result<Tensor>) -> Result<Tensor> {
    crate::r#where(&mask?, grad, 0)
}

/// The gradient where `a` is the greater, and half of it where the two are equal.
fn share(grad: &Tensor, a: &Tensor, b: &Tensor) -> Result<Tensor> {
    crate::r#where(&a.lt(b)?, 0, crate::r#where(&a.eq(b)?, grad * 0.5, grad))
}

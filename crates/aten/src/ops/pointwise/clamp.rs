//! The greater or the lesser of two elements, and keeping elements within limits.

use super::map::{result_type, write_to};
use super::methods::methods;
use crate::base::op::{Op, bail};
use crate::iter::{Function, Signature, every_type, floats, integers};
use crate::tensor::Input;
use crate::{Operand, Result, ScalarType, Tensor};

static MAXIMUM: Function = Function::new("maximum", Signature::Arithmetic)
    .on_cpu(every_type!(|a: T, b: T| maximum(a, b)))
    .with_gpu_helpers(GPU_HELPERS)
    .on_gpu("(M a, M b) { return greater(a, b); }");

static MINIMUM: Function = Function::new("minimum", Signature::Arithmetic)
    .on_cpu(every_type!(|a: T, b: T| minimum(a, b)))
    .with_gpu_helpers(GPU_HELPERS)
    .on_gpu("(M a, M b) { return lesser(a, b); }");

static CLAMP: Function = Function::new("clamp", Signature::Arithmetic)
    .on_cpu(integers!(|x: T, low: T, high: T| minimum(maximum(x, low), high)))
    .on_cpu(floats!(|x: T, low: T, high: T| minimum(maximum(x, low), high)))
    .with_gpu_helpers(GPU_HELPERS)
    .on_gpu("(M x, M low, M high) { return lesser(greater(x, low), high); }");

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Function] = &[&MAXIMUM, &MINIMUM, &CLAMP];

const GPU_HELPERS: &str = "
    FUNCTION M greater(M a, M b) { return a >= b || a != a ? a : b; }
    FUNCTION M lesser(M a, M b) { return a <= b || a != a ? a : b; }
";

#[inline(always)]
fn maximum<T: PartialOrd>(a: T, b: T) -> T {
    if a >= b || a.ne(&a) { a } else { b }
}

#[inline(always)]
fn minimum<T: PartialOrd>(a: T, b: T) -> T {
    if a <= b || a.ne(&a) { a } else { b }
}

methods! {
    /// The greater of each two elements, or NaN if either is.
    maximum(other) [maximum_] [maximum_out] => MAXIMUM.call;
    /// The lesser of each two elements, or NaN if either is.
    minimum(other) [minimum_] [minimum_out] => MINIMUM.call;
    /// Each element, raised to `min`.
    clamp_min(min) [clamp_min_] [clamp_min_out] => MAXIMUM.limit;
    /// Each element, lowered to `max`.
    clamp_max(max) [clamp_max_] [clamp_max_out] => MINIMUM.limit;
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
        [Some(min), Some(max)] => CLAMP.limit(op, out, [x.input(), min.input()?, max.input()?]),
        [Some(min), None] => MAXIMUM.limit(op, out, [x.input(), min.input()?]),
        [None, Some(max)] => MINIMUM.limit(op, out, [x.input(), max.input()?]),
        [None, None] => bail!(op, InvalidArgument, "expected at least one limit"),
    }
}

impl Function {
    /// Like `call`, but a scalar must fit the result's dtype, which is not `Bool`.
    fn limit<const N: usize>(
        &'static self,
        op: Op,
        out: Option<&Tensor>,
        inputs: [Input<'_>; N],
    ) -> Result<Tensor> {
        let dtype = result_type(op, inputs)?;
        for input in inputs {
            match input {
                Input::Scalar(_) if dtype == ScalarType::Bool => return Err(op.unsupported(dtype)),
                Input::Scalar(bound) => op.check_fits(bound, dtype)?,
                Input::Tensor(_) => {}
            }
        }
        self.call(op, out, inputs)
    }
}

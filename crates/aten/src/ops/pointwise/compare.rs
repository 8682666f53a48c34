//! Comparisons, and the ops that choose by their results.

#![expect(clippy::bool_comparison, reason = "one scalar function serves bools and numbers")]

use super::map::{result_type, write_to};
use super::methods::methods;
use crate::base::op::{Op, composite};
use crate::base::shape;
use crate::iter::{Function, Signature, complexes, every_type, floats};
use crate::tensor::Keep::In;
use crate::tensor::{Elementwise, Input};
use crate::{IntoOperand, Result, Scalar, ScalarType, Tensor};

static EQ: Elementwise = Function::new("eq", Signature::Predicate)
    .on_cpu(every_type!(|a: T, b: T| a == b))
    .on_cpu(complexes!(|a: T, b: T| a == b))
    .on_gpu("(M a, M b) { return a == b; }")
    .with_no_gradient();

static NE: Elementwise = Function::new("ne", Signature::Predicate)
    .on_cpu(every_type!(|a: T, b: T| a != b))
    .on_cpu(complexes!(|a: T, b: T| a != b))
    .on_gpu("(M a, M b) { return a != b; }")
    .with_no_gradient();

static LT: Elementwise = Function::new("lt", Signature::Predicate)
    .on_cpu(every_type!(|a: T, b: T| a < b))
    .on_gpu("(M a, M b) { return a < b; }")
    .with_no_gradient();

static LE: Elementwise = Function::new("le", Signature::Predicate)
    .on_cpu(every_type!(|a: T, b: T| a <= b))
    .on_gpu("(M a, M b) { return a <= b; }")
    .with_no_gradient();

static GT: Elementwise = Function::new("gt", Signature::Predicate)
    .on_cpu(every_type!(|a: T, b: T| a > b))
    .on_gpu("(M a, M b) { return a > b; }")
    .with_no_gradient();

pub(super) static GE: Elementwise = Function::new("ge", Signature::Predicate)
    .on_cpu(every_type!(|a: T, b: T| a >= b))
    .on_gpu("(M a, M b) { return a >= b; }")
    .with_no_gradient();

static IS_NAN: Elementwise = Function::new("is_nan", Signature::Predicate)
    .on_cpu(floats!(|x: T| x.is_nan()))
    .on_cpu(complexes!(|z: T| z.re.is_nan() | z.im.is_nan()))
    .on_gpu("(M x) { return x != x; }")
    .with_no_gradient();

static IS_INFINITE: Elementwise = Function::new("is_infinite", Signature::Predicate)
    .on_cpu(floats!(|x: T| x.is_infinite()))
    .on_cpu(complexes!(|z: T| z.re.is_infinite() | z.im.is_infinite()))
    .on_gpu("(M x) { return ::fabs(x) == INFINITY; }")
    .on_gpu_if_complex("(M z) { return ::fabs(z.re) == INFINITY || ::fabs(z.im) == INFINITY; }")
    .with_no_gradient();

static IS_FINITE: Elementwise = Function::new("is_finite", Signature::Predicate)
    .on_cpu(floats!(|x: T| x.is_finite()))
    .on_cpu(complexes!(|z: T| z.re.is_finite() & z.im.is_finite()))
    .on_gpu("(M x) { return ::fabs(x) < INFINITY; }")
    .on_gpu_if_complex("(M z) { return ::fabs(z.re) < INFINITY && ::fabs(z.im) < INFINITY; }")
    .with_no_gradient();

static WHERE: Elementwise = Function::new("where", Signature::Selection)
    .on_cpu(every_type!(|mask: bool, a: T, b: T| if mask { a } else { b }))
    .on_cpu(complexes!(|mask: bool, a: T, b: T| if mask { a } else { b }))
    .on_gpu("(bool condition, M a, M b) { return condition ? a : b; }")
    .with_derivatives(|d| {
        d.of(1, [In(0)], |grad, [mask]| r#where(mask, grad, 0));
        d.of(2, [In(0)], |grad, [mask]| r#where(mask, 0, grad));
    });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] =
    &[&EQ, &NE, &LT, &LE, &GT, &GE, &IS_NAN, &IS_INFINITE, &IS_FINITE, &WHERE];

methods! {
    /// `self == other` for each element, as a `Bool` tensor.
    eq(other) [eq_] [eq_out] => EQ.call;
    /// `self != other` for each element, as a `Bool` tensor.
    ne(other) [ne_] [ne_out] => NE.call;
    /// `self < other` for each element, as a `Bool` tensor.
    lt(other) [lt_] [lt_out] => LT.call;
    /// `self <= other` for each element, as a `Bool` tensor.
    le(other) [le_] [le_out] => LE.call;
    /// `self > other` for each element, as a `Bool` tensor.
    gt(other) [gt_] [gt_out] => GT.call;
    /// `self >= other` for each element, as a `Bool` tensor.
    ge(other) [ge_] [ge_out] => GE.call;
    /// Whether each element is NaN, as a `Bool` tensor.
    isnan() [] [isnan_out] => IS_NAN.classify;
    /// Whether each element is infinite, as a `Bool` tensor.
    isinf() [] [isinf_out] => IS_INFINITE.classify;
    /// Whether each element is neither infinite nor NaN, as a `Bool` tensor.
    isfinite() [] [isfinite_out] => IS_FINITE.classify;
}

impl Elementwise {
    /// Like `call`, for a test of floats that every integer and bool passes or fails as zero does.
    fn classify(
        &'static self,
        op: Op,
        out: Option<&Tensor>,
        inputs: [Input<'_>; 1],
    ) -> Result<Tensor> {
        let whole = |x: &&Tensor| x.dtype().is_integral() || x.dtype() == ScalarType::Bool;
        let Some(x) = inputs[0].tensor().filter(whole) else { return self.call(op, out, inputs) };
        let answer = std::ptr::eq(self, &IS_FINITE);
        op.composite(|| match out {
            Some(out) => {
                op.check_same_device(out.array(), x.array())?;
                out.fill_(answer).cloned()
            }
            None => crate::full_like(x, answer, ScalarType::Bool),
        })
    }
}

impl Tensor {
    /// A contiguous copy with `value` wherever the `Bool` tensor `mask` is true. The two broadcast.
    #[track_caller]
    pub fn masked_fill(&self, mask: &Tensor, value: impl Into<Scalar>) -> Result<Tensor> {
        composite("masked_fill", |op| {
            let out =
                crate::empty(shape::broadcast(op, self.sizes(), mask.sizes())?, self.options())?;
            masked_fill(op, &out, self, mask, value.into())
        })
    }

    /// [`masked_fill`](Self::masked_fill) in place.
    #[track_caller]
    pub fn masked_fill_(&self, mask: &Tensor, value: impl Into<Scalar>) -> Result<&Self> {
        masked_fill(Op::new("masked_fill_"), self, self, mask, value.into()).and(Ok(self))
    }
}

/// `a` where the `Bool` tensor `condition` is true, and `b` elsewhere. Either may be a scalar.
///
/// ```
/// let x = aten::arange(4, aten::Device::CPU)?;
/// let clipped = aten::r#where(&x.lt(2)?, &x, -1)?;
/// assert_eq!(clipped.to_vec::<i64>()?, [0, 1, -1, -1]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
#[doc(alias = "where_self", alias = "where_cond")]
pub fn r#where<'a, 'b>(
    condition: &Tensor,
    a: impl IntoOperand<'a>,
    b: impl IntoOperand<'b>,
) -> Result<Tensor> {
    choose(Op::new("where"), None, [condition.input(), a.into().input()?, b.into().input()?])
}

/// [`where`](fn@where) into `out`.
#[track_caller]
pub fn where_out<'o, 'a, 'b>(
    condition: &Tensor,
    a: impl IntoOperand<'a>,
    b: impl IntoOperand<'b>,
    out: &'o Tensor,
) -> Result<&'o Tensor> {
    let op = Op::new("where_out");
    write_to(op, out, [condition.input(), a.into().input()?, b.into().input()?], choose)
}

fn choose(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 3]) -> Result<Tensor> {
    let [_, choices @ ..] = inputs;
    let dtype = result_type(op, choices)?;
    for choice in choices {
        // As in PyTorch, a number that is too large for a 16-bit float becomes infinite.
        if let Input::Scalar(value) = choice {
            op.check_fits(value, dtype.op_math())?;
        }
    }
    WHERE.call(op, out, inputs)
}

fn masked_fill(
    op: Op,
    out: &Tensor,
    input: &Tensor,
    mask: &Tensor,
    value: Scalar,
) -> Result<Tensor> {
    op.check_fits(value, input.dtype())?;
    // The value takes the tensor's kind, so that it plays no part in promotion.
    let value = match input.dtype() {
        ScalarType::Bool => value.cast::<bool>().into(),
        dtype if dtype.is_integral() => value.cast::<i64>().into(),
        dtype if dtype.is_complex() => value,
        _ => value.cast::<f64>().into(),
    };
    WHERE.call(op, Some(out), [mask.input(), Input::Scalar(value), input.input()])
}

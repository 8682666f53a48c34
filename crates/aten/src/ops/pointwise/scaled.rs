//! Sums in which one term has a factor.

use super::arithmetic::{add, check_no_bools, sub};
use super::map::{result_type, write_to};
use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, ensure};
use crate::cpu::complex;
use crate::iter::{Function, Signature, bools, cheap_floats, complexes, floats, integers};
use crate::tensor::Keep::In;
use crate::tensor::{Elementwise, Input};
use crate::{IntoOperand, Result, Scalar, ScalarType, Tensor};

static ADD_SCALED: Elementwise = Function::new("add_scaled", Signature::Arithmetic)
    .on_cpu(bools!(|a: T, b: T, [alpha]: [T; 1]| a | (b & alpha)))
    .on_cpu(integers!(|a: T, b: T, [alpha]: [T; 1]| a.wrapping_add(b.wrapping_mul(alpha))))
    .on_cpu(cheap_floats!(|a: T, b: T, [alpha]: [T; 1]| b.mul_add(alpha, a)))
    .on_cpu(complexes!(|a: T, b: T, [alpha]: [T; 1]| a + b * alpha))
    .on_gpu(
        "(M a, M b, M alpha) {
            if constexpr (is_floating<M>) return ::fma(b, alpha, a);
            else return Wrapping<M>(a) + Wrapping<M>(M(Wrapping<M>(b) * Wrapping<M>(alpha)));
        }",
    )
    .with_derivatives(|d| {
        d.same(0);
        d.of(1, [In(2)], |grad, [alpha]| grad * alpha.conj());
    });

static ADDCMUL: Elementwise = Function::new("addcmul", Signature::Arithmetic)
    .on_cpu(integers!(
        |a: T, b: T, c: T, [value]: [T; 1]| a.wrapping_add(value.wrapping_mul(b).wrapping_mul(c))
    ))
    .on_cpu(cheap_floats!(|a: T, b: T, c: T, [value]: [T; 1]| a + value * b * c))
    .on_cpu(complexes!(|a: T, b: T, c: T, [value]: [T; 1]| a + value * b * c))
    .on_gpu(
        "(M a, M b, M c, M value) {
            if constexpr (is_floating<M>) return ::fma(value * b, c, a);
            else return Wrapping<M>(a) + Wrapping<M>(value) * Wrapping<M>(b) * Wrapping<M>(c);
        }",
    )
    .with_derivatives(|d| {
        d.same(0);
        d.of(1, [In(2), In(3)], |grad, [c, value]| grad * c.conj()? * value.conj()?);
        d.of(2, [In(1), In(3)], |grad, [b, value]| grad * b.conj()? * value.conj()?);
    });

static ADDCDIV: Elementwise = Function::new("addcdiv", Signature::Arithmetic)
    .on_cpu(floats!(|a: T, b: T, c: T, [value]: [T; 1]| a + value * b / c))
    .on_cpu(complexes!(|a: T, b: T, c: T, [value]: [T; 1]| a + complex::div(value * b, c)))
    .on_gpu("(M a, M b, M c, M value) { return a + value * b / c; }")
    .with_derivatives(|d| {
        d.same(0);
        d.of(1, [In(2), In(3)], |grad, [c, value]| grad / c.conj()? * value.conj()?);
        d.of(2, [In(1), In(2), In(3)], |grad, [b, c, value]| {
            -grad * (b / c / c)?.conj()? * value.conj()?
        });
    });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[&ADD_SCALED, &ADDCMUL, &ADDCDIV];

/// The optional arguments of [`Tensor::add_with`] and [`Tensor::sub_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct AddOptions {
    alpha: Option<Scalar>,
}

impl AddOptions {
    /// No factor.
    pub fn new() -> Self {
        Self::default()
    }

    /// Multiplies the second operand. It cannot be of a higher kind than the result.
    #[must_use]
    pub fn with_alpha(mut self, alpha: impl Into<Scalar>) -> Self {
        self.alpha = Some(alpha.into());
        self
    }
}

/// The optional arguments of [`Tensor::addcmul_with`] and [`Tensor::addcdiv_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct AddcOptions {
    value: Option<Scalar>,
}

impl AddcOptions {
    /// No factor.
    pub fn new() -> Self {
        Self::default()
    }

    /// Multiplies the product or the quotient.
    #[must_use]
    pub fn with_value(mut self, value: impl Into<Scalar>) -> Self {
        self.value = Some(value.into());
        self
    }
}

impl Tensor {
    /// `self + alpha * other`. For 16-bit floats, only the result is rounded to 16 bits.
    #[track_caller]
    pub fn add_with<'a>(
        &self,
        other: impl IntoOperand<'a>,
        how: impl Into<AddOptions>,
    ) -> Result<Tensor> {
        add_scaled(Op::new("add"), None, [self.input(), other.into().input()?], how.into(), false)
    }

    /// [`add_with`](Self::add_with) in place.
    #[track_caller]
    pub fn add_with_<'a>(
        &self,
        other: impl IntoOperand<'a>,
        how: impl Into<AddOptions>,
    ) -> Result<&Self> {
        add_scaled(
            Op::new("add_"),
            Some(self),
            [self.input(), other.into().input()?],
            how.into(),
            false,
        )?;
        Ok(self)
    }

    /// [`add_with`](Self::add_with) into `out`.
    #[track_caller]
    pub fn add_with_out<'o, 'a>(
        &self,
        other: impl IntoOperand<'a>,
        how: impl Into<AddOptions>,
        out: &'o Self,
    ) -> Result<&'o Self> {
        write_to(
            Op::new("add_out"),
            out,
            [self.input(), other.into().input()?],
            |op, out, inputs| add_scaled(op, out, inputs, how.into(), false),
        )
    }

    /// `self - alpha * other`.
    #[track_caller]
    pub fn sub_with<'a>(
        &self,
        other: impl IntoOperand<'a>,
        how: impl Into<AddOptions>,
    ) -> Result<Tensor> {
        add_scaled(Op::new("sub"), None, [self.input(), other.into().input()?], how.into(), true)
    }

    /// [`sub_with`](Self::sub_with) in place.
    #[track_caller]
    pub fn sub_with_<'a>(
        &self,
        other: impl IntoOperand<'a>,
        how: impl Into<AddOptions>,
    ) -> Result<&Self> {
        add_scaled(
            Op::new("sub_"),
            Some(self),
            [self.input(), other.into().input()?],
            how.into(),
            true,
        )?;
        Ok(self)
    }

    /// [`sub_with`](Self::sub_with) into `out`.
    #[track_caller]
    pub fn sub_with_out<'o, 'a>(
        &self,
        other: impl IntoOperand<'a>,
        how: impl Into<AddOptions>,
        out: &'o Self,
    ) -> Result<&'o Self> {
        write_to(
            Op::new("sub_out"),
            out,
            [self.input(), other.into().input()?],
            |op, out, inputs| add_scaled(op, out, inputs, how.into(), true),
        )
    }

    /// `self + a * b`.
    #[track_caller]
    pub fn addcmul(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        self.addcmul_with(a, b, AddcOptions::new())
    }

    /// `self + value * a * b`.
    #[track_caller]
    pub fn addcmul_with(
        &self,
        a: &Tensor,
        b: &Tensor,
        how: impl Into<AddcOptions>,
    ) -> Result<Tensor> {
        addc(Op::new("addcmul"), None, [self, a, b], how.into(), false)
    }

    /// [`addcmul`](Self::addcmul) in place.
    #[track_caller]
    pub fn addcmul_(&self, a: &Tensor, b: &Tensor) -> Result<&Self> {
        self.addcmul_with_(a, b, AddcOptions::new())
    }

    /// [`addcmul_with`](Self::addcmul_with) in place.
    #[track_caller]
    pub fn addcmul_with_(
        &self,
        a: &Tensor,
        b: &Tensor,
        how: impl Into<AddcOptions>,
    ) -> Result<&Self> {
        addc(Op::new("addcmul_"), Some(self), [self, a, b], how.into(), false).and(Ok(self))
    }

    /// [`addcmul_with`](Self::addcmul_with) into `out`.
    #[track_caller]
    pub fn addcmul_with_out<'o>(
        &self,
        a: &Tensor,
        b: &Tensor,
        how: impl Into<AddcOptions>,
        out: &'o Self,
    ) -> Result<&'o Self> {
        write_to(Op::new("addcmul_out"), out, [self, a, b].map(Tensor::input), |op, out, _| {
            addc(op, out, [self, a, b], how.into(), false)
        })
    }

    /// `self + a / b`, where `a` or `b` is floating point.
    #[track_caller]
    pub fn addcdiv(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        self.addcdiv_with(a, b, AddcOptions::new())
    }

    /// `self + value * a / b`.
    #[track_caller]
    pub fn addcdiv_with(
        &self,
        a: &Tensor,
        b: &Tensor,
        how: impl Into<AddcOptions>,
    ) -> Result<Tensor> {
        addc(Op::new("addcdiv"), None, [self, a, b], how.into(), true)
    }

    /// [`addcdiv`](Self::addcdiv) in place.
    #[track_caller]
    pub fn addcdiv_(&self, a: &Tensor, b: &Tensor) -> Result<&Self> {
        self.addcdiv_with_(a, b, AddcOptions::new())
    }

    /// [`addcdiv_with`](Self::addcdiv_with) in place.
    #[track_caller]
    pub fn addcdiv_with_(
        &self,
        a: &Tensor,
        b: &Tensor,
        how: impl Into<AddcOptions>,
    ) -> Result<&Self> {
        addc(Op::new("addcdiv_"), Some(self), [self, a, b], how.into(), true).and(Ok(self))
    }

    /// [`addcdiv_with`](Self::addcdiv_with) into `out`.
    #[track_caller]
    pub fn addcdiv_with_out<'o>(
        &self,
        a: &Tensor,
        b: &Tensor,
        how: impl Into<AddcOptions>,
        out: &'o Self,
    ) -> Result<&'o Self> {
        write_to(Op::new("addcdiv_out"), out, [self, a, b].map(Tensor::input), |op, out, _| {
            addc(op, out, [self, a, b], how.into(), true)
        })
    }
}

fn add_scaled(
    op: Op,
    out: Option<&Tensor>,
    inputs: [Input<'_>; 2],
    how: AddOptions,
    subtracts: bool,
) -> Result<Tensor> {
    let Some(mut alpha) = how.alpha else {
        return if subtracts { sub(op, out, inputs) } else { add(op, out, inputs) };
    };
    let dtype = result_type(op, inputs)?;
    let suits = match alpha {
        Scalar::Bool(_) => dtype == ScalarType::Bool,
        _ => alpha.is_integral() || is_continuous(dtype),
    };
    ensure!(op, suits, Dtype, "alpha cannot be {alpha} for a {dtype} result");
    if subtracts {
        check_no_bools(op, inputs)?;
        alpha = match alpha {
            Scalar::Int(alpha) => alpha.wrapping_neg().into(),
            Scalar::Complex(alpha) => (-alpha).into(),
            alpha => (-alpha.cast::<f64>()).into(),
        };
    }
    op.check_fits(alpha, dtype)?;
    // Where the terms cancel, rounding any of them to 16 bits would show. Promotion would do that to
    // a wider tensor of rank 0, but not to a vector of one.
    let is_wider =
        |tensor: &Tensor| matches!(tensor.dtype(), ScalarType::Float | ScalarType::Double);
    if let [Input::Tensor(a), Input::Tensor(b)] = inputs
        && dtype.is_reduced_floating_point()
        && a.device() == b.device()
        && let Some(wider) = [a, b].into_iter().position(is_wider)
    {
        let vector = op.composite(|| [a, b][wider].to(ScalarType::Float)?.view([1]))?;
        let inputs =
            if wider == 0 { [vector.input(), b.input()] } else { [a.input(), vector.input()] };
        let sum = ADD_SCALED.call_with(op, out, inputs, &[alpha])?;
        return if out.is_some() { Ok(sum) } else { op.composite(|| sum.to(dtype)) };
    }
    ADD_SCALED.call_with(op, out, inputs, &[alpha])
}

fn addc(
    op: Op,
    out: Option<&Tensor>,
    tensors: [&Tensor; 3],
    how: AddcOptions,
    divides: bool,
) -> Result<Tensor> {
    let [_, a, b] = tensors.map(Tensor::dtype);
    let defined = !divides || is_continuous(a) || is_continuous(b);
    ensure!(op, defined, Dtype, "cannot divide {a} by {b}; cast one to floating point");
    let (inputs, value) = (tensors.map(Tensor::input), how.value.unwrap_or(1.into()));
    op.check_fits(value, result_type(op, inputs)?.op_math())?;
    (if divides { &ADDCDIV } else { &ADDCMUL }).call_with(op, out, inputs, &[value])
}

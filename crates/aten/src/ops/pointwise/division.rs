//! Quotients and remainders.

use super::arithmetic::{MUL, round_scalars};
use super::map::{result_type, write_to};
use super::methods::methods;
use super::unary::TRUNC;
use crate::base::op::Op;
use crate::cpu::complex;
use crate::iter::{Function, Signature, cheap_floats, complexes, floats, integers};
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Elementwise, Input};
use crate::{IntoOperand, Result, Scalar, ScalarType, Tensor};

static DIV: Elementwise = Function::new("div", Signature::Floating)
    .on_cpu(cheap_floats!(|a: T, b: T| a / b))
    .on_cpu(complexes!(|a: T, b: T| complex::div(a, b)))
    .with_exact_factor()
    .on_gpu("(M a, M b) { return a / b; }")
    .with_derivatives(|d| {
        d.of(0, [In(1)], |grad, [b]| grad / b.conj());
        d.of(1, [In(0), In(1)], |grad, [a, b]| -grad * (a / b / b)?.conj()?);
    });

static TRUNC_DIVIDE: Elementwise = Function::new("trunc_divide", Signature::Division)
    .on_cpu(integers!(|a: T, b: T| (b != 0).then(|| a.wrapping_div(b))))
    .on_cpu(floats!(|a: T, b: T| (a / b).trunc()))
    .with_exact_factor()
    .with_gpu_helpers(GPU_HELPERS)
    .on_gpu("(M a, M b) { return quotient_of(a, b); }")
    .with_derivatives(flat);

static FLOOR_DIVIDE: Elementwise = Function::new("floor_divide", Signature::Division)
    .on_cpu(integers!(|a: T, b: T| (b != 0).then(|| a.wrapping_div(b) - T::from(rounded_up(a.wrapping_rem(b), b)))))
    .on_cpu(floats!(|a: T, b: T| {
            let rest = a % b;
            // This is a whole number but for rounding errors.
            let quotient = (a - rest) / b - T::from(rounded_up(rest, b));
            match quotient.floor() {
                _ if b == 0.0 => a / b,
                _ if quotient == 0.0 => (0.0 as T).copysign(a / b),
                whole => whole + T::from(quotient - whole > 0.5),
            }
        }))
.with_exact_factor()
.with_gpu_helpers(GPU_HELPERS)
    .on_gpu(
        "(M a, M b) {
            const M rest = rest_of(a, b);
            if constexpr (is_floating<M>) {
                if (b == 0) return a / b;
                // This is a whole number but for rounding errors.
                const M quotient = (a - rest) / b - rounded_up(rest, b), whole = ::floor(quotient);
                return quotient == 0 ? ::copysign(M(0), a / b) : whole + (quotient - whole > M(0.5));
            } else {
                return quotient_of(a, b) - rounded_up(rest, b);
            }
        }",
    )
    .with_derivatives(|_| {});

static FMOD: Elementwise = Function::new("fmod", Signature::Division)
    .on_cpu(integers!(|a: T, b: T| (b != 0).then(|| a.wrapping_rem(b))))
    .on_cpu(floats!(|a: T, b: T| a % b))
    .with_gpu_helpers(GPU_HELPERS)
    .on_gpu("(M a, M b) { return rest_of(a, b); }")
    .with_derivatives(|d| {
        d.same(0);
        d.of(1, [In(0), In(1)], |grad, [a, b]| -grad * a.div_with(b, RoundingMode::Trunc)?);
    });

static REMAINDER: Elementwise = Function::new("remainder", Signature::Division)
    .on_cpu(integers!(|a: T, b: T| (b != 0).then(|| with_sign_of(a.wrapping_rem(b), b))))
    .on_cpu(floats!(|a: T, b: T| with_sign_of(a % b, b)))
    .with_gpu_helpers(GPU_HELPERS)
    .on_gpu(
        "(M a, M b) {
            const M rest = rest_of(a, b);
            return rounded_up(rest, b) ? rest + b : rest;
        }",
    )
    .with_derivatives(|d| {
        d.same(0);
        d.of(1, [In(0), In(1)], |grad, [a, b]| -grad * a.div_with(b, RoundingMode::Floor)?);
    });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] =
    &[&DIV, &TRUNC_DIVIDE, &FLOOR_DIVIDE, &FMOD, &REMAINDER];

/// Dividing the least integer by -1 may trap, so these avoid it.
const GPU_HELPERS: &str = "
    FUNCTION M quotient_of(M a, M b) {
        if constexpr (is_floating<M>) return ::trunc(a / b);
        else return b + 0 == -1 ? M(-Wrapping<M>(a)) : M(a / b);
    }
    FUNCTION M rest_of(M a, M b) {
        if constexpr (is_floating<M>) return ::fmod(a, b);
        else return b + 0 == -1 ? 0 : a % b;
    }
    FUNCTION bool rounded_up(M rest, M b) { return rest != 0 && (rest + 0 < 0) != (b + 0 < 0); }
";

/// The derivatives of a quotient that is rounded.
fn flat(d: &mut Derivatives<'_>) {
    d.zero(0);
    d.zero(1);
}

/// Whether a quotient that was rounded towards zero, and left `rest`, was rounded up.
#[inline(always)]
fn rounded_up<T: PartialOrd + Default>(rest: T, divisor: T) -> bool {
    rest != T::default() && (rest < T::default()) != (divisor < T::default())
}

#[inline(always)]
fn with_sign_of<T: num_traits::Num + PartialOrd + Default + Copy>(rest: T, divisor: T) -> T {
    if rounded_up(rest, divisor) { rest + divisor } else { rest }
}

methods! {
    /// `self / other` in floating point, whatever the operands are.
    ///
    /// On a GPU, a scalar divisor is applied as a product with its reciprocal, as in PyTorch.
    #[doc(alias = "true_divide")]
    div(other) [div_] [div_out] => div;
    /// `self / other`, rounded down: Python's `//`. As in PyTorch, it has no derivative.
    ///
    /// In this and the remainders, an integer divisor of zero is an error. A GPU reports one in a
    /// tensor at the next synchronisation.
    floor_divide(other) [floor_divide_] [floor_divide_out] => FLOOR_DIVIDE.call;
    /// What [`floor_divide`](Self::floor_divide) leaves, with the sign of `other`. This is Python's
    /// `%`, and the operator's meaning here too.
    remainder(other) [remainder_] [remainder_out] => remainder;
    /// What a division that rounds towards zero leaves, with the sign of `self`.
    fmod(other) [fmod_] [fmod_out] => fmod;
}

/// How [`Tensor::div_with`] rounds a quotient to a whole number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RoundingMode {
    /// Towards zero, as Rust and C do.
    Trunc,
    /// Down, as Python does.
    Floor,
}

/// The optional arguments of [`Tensor::div_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct DivOptions {
    rounding_mode: Option<RoundingMode>,
}

impl DivOptions {
    /// Division in floating point.
    pub fn new() -> Self {
        Self::default()
    }

    /// Rounds to a whole number, so that integers give integers.
    #[must_use]
    pub fn with_rounding_mode(mut self, mode: RoundingMode) -> Self {
        self.rounding_mode = Some(mode);
        self
    }

    fn divide(self, op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
        match self.rounding_mode {
            None => div(op, out, inputs),
            Some(RoundingMode::Trunc) => trunc_divide(op, out, inputs),
            Some(RoundingMode::Floor) => FLOOR_DIVIDE.call_as(op, out, inputs, flat),
        }
    }
}

impl From<RoundingMode> for DivOptions {
    fn from(mode: RoundingMode) -> Self {
        Self::new().with_rounding_mode(mode)
    }
}

impl Tensor {
    /// [`div`](Self::div) with optional arguments.
    ///
    /// ```
    /// let x = aten::Tensor::from_slice(&[7, -7], [2])?;
    /// assert_eq!(x.div_with(2, aten::RoundingMode::Floor)?.to_vec::<i32>()?, [3, -4]);
    /// assert_eq!(x.div(2)?.to_vec::<f32>()?, [3.5, -3.5]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn div_with<'a>(
        &self,
        other: impl IntoOperand<'a>,
        how: impl Into<DivOptions>,
    ) -> Result<Tensor> {
        let how = how.into();
        how.divide(Op::new("div"), None, [self.input(), other.into().input()?])
    }

    /// [`div_with`](Self::div_with) in place.
    #[track_caller]
    pub fn div_with_<'a>(
        &self,
        other: impl IntoOperand<'a>,
        how: impl Into<DivOptions>,
    ) -> Result<&Self> {
        let how = how.into();
        how.divide(Op::new("div_"), Some(self), [self.input(), other.into().input()?]).and(Ok(self))
    }

    /// [`div_with`](Self::div_with) into `out`.
    #[track_caller]
    pub fn div_with_out<'o, 'a>(
        &self,
        other: impl IntoOperand<'a>,
        how: impl Into<DivOptions>,
        out: &'o Self,
    ) -> Result<&'o Self> {
        write_to(
            Op::new("div_out"),
            out,
            [self.input(), other.into().input()?],
            |op, out, inputs| how.into().divide(op, out, inputs),
        )
    }
}

pub(super) fn div(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
    let Some(dividend) = inputs[0].tensor().filter(|dividend| dividend.is_cuda()) else {
        return DIV.call(op, out, inputs);
    };
    let is_exact = |divisor: &Tensor| {
        (divisor.is_cpu() && divisor.rank() == 0 && !divisor.dtype().is_complex())
            && (dividend.rank() > 0 && dividend.dtype().is_reduced_floating_point())
    };
    match inputs[1] {
        Input::Scalar(divisor) if !divisor.is_complex() => {
            let factor = match result_type(op, [inputs[0], Input::Scalar(1.0.into())])?.to_real() {
                ScalarType::Double => Scalar::from(divisor.cast::<f64>().recip()),
                _ => Scalar::from(divisor.cast::<f32>().recip()),
            };
            MUL.call(op, out, [inputs[0], Input::Scalar(factor)])
        }
        Input::Tensor(divisor) if is_exact(divisor) => {
            let factor = op.composite(|| divisor.to(ScalarType::Float)?.reciprocal())?;
            MUL.call(op, out, [inputs[0], factor.input()])
        }
        _ => DIV.call(op, out, inputs),
    }
}

fn trunc_divide(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
    let varies = |divisor: &Tensor| divisor.array().byte_range().len() > divisor.element_size();
    if !inputs[1].tensor().is_some_and(varies)
        || !result_type(op, inputs)?.is_reduced_floating_point()
    {
        return TRUNC_DIVIDE.call(op, out, inputs);
    }
    // Unless the divisor is one number, PyTorch first rounds to 16 bits, which can make it whole.
    let quotient = DIV.call_as(op, None, inputs, flat)?;
    TRUNC.call(op, Some(out.unwrap_or(&quotient)), [quotient.input()])
}

pub(super) fn remainder(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
    REMAINDER.call(op, out, round_scalars(op, inputs)?)
}

fn fmod(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
    FMOD.call(op, out, round_scalars(op, inputs)?)
}

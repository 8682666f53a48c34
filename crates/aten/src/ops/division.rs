//! Quotients and remainders.

use super::arithmetic::MUL;
use super::methods::methods;
use super::unary::TRUNC;
use crate::iter::{Arg, pointwise, result_type};
use crate::op::Op;
use crate::{Operand, Result, Scalar, ScalarType, Tensor};

pointwise! {
    DIV: Floating = div(a, b) { float => a / b }
    TRUNC_DIVIDE: Division = trunc_divide(a, b) {
        int => a.wrapping_div(b),
        float => (a / b).trunc(),
    }
    FLOOR_DIVIDE: Division = floor_divide(a, b) {
        int => a.wrapping_div(b) - T::from(rounded_up(a.wrapping_rem(b), b)),
        float => {
            let rest = a % b;
            // This is a whole number but for rounding errors.
            let quotient = (a - rest) / b - T::from(rounded_up(rest, b));
            match quotient.floor() {
                _ if b == 0.0 => a / b,
                _ if quotient == 0.0 => (0.0 as T).copysign(a / b),
                whole => whole + T::from(quotient - whole > 0.5),
            }
        }
    }
    FMOD: Division = fmod(a, b) { int => a.wrapping_rem(b), float => a % b }
    REMAINDER: Division = remainder(a, b) {
        int => with_sign_of(a.wrapping_rem(b), b),
        float => with_sign_of(a % b, b),
    }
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
    div div_ (other) => div;
    /// `self / other`, rounded down: Python's `//`.
    ///
    /// In this and the remainders, an integer divisor of zero is an error. A GPU reports one in a
    /// tensor at the next synchronisation.
    floor_divide floor_divide_ (other) => floor_divide;
    /// What [`floor_divide`](Self::floor_divide) leaves, with the sign of `other`. This is Python's
    /// `%`, and the operator's meaning here too.
    remainder remainder_ (other) => remainder;
    /// What a division that rounds towards zero leaves, with the sign of `self`.
    fmod fmod_ (other) => fmod;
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

    fn divide(self, op: Op, out: Option<&Tensor>, inputs: [Arg<'_>; 2]) -> Result<Tensor> {
        match self.rounding_mode {
            None => div(op, out, inputs),
            Some(RoundingMode::Trunc) => trunc_divide(op, out, inputs),
            Some(RoundingMode::Floor) => floor_divide(op, out, inputs),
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
        other: impl Into<Operand<'a>>,
        how: impl Into<DivOptions>,
    ) -> Result<Tensor> {
        let how = how.into();
        how.divide(Op::new("div"), None, [self.arg(), other.into().arg()])
    }

    /// [`div_with`](Self::div_with) in place.
    #[track_caller]
    pub fn div_with_<'a>(
        &self,
        other: impl Into<Operand<'a>>,
        how: impl Into<DivOptions>,
    ) -> Result<&Self> {
        let how = how.into();
        how.divide(Op::new("div_"), Some(self), [self.arg(), other.into().arg()]).and(Ok(self))
    }
}

impl Op {
    pub(crate) fn div(self, a: Arg<'_>, b: Arg<'_>) -> Result<Tensor> {
        div(self, None, [a, b])
    }
}

pub(super) fn div(op: Op, out: Option<&Tensor>, inputs: [Arg<'_>; 2]) -> Result<Tensor> {
    match op.unwrap_factor(inputs)? {
        [Arg::Tensor(dividend), Arg::Scalar(divisor)]
            if dividend.is_cuda() && !divisor.is_complex() =>
        {
            let factor = match result_type(op, &[dividend.arg(), Arg::Scalar(1.0.into())])? {
                ScalarType::Double => Scalar::from(divisor.cast::<f64>().recip()),
                _ => Scalar::from(divisor.cast::<f32>().recip()),
            };
            MUL.call(op, out, [dividend.arg(), Arg::Scalar(factor)])
        }
        inputs => DIV.call(op, out, inputs),
    }
}

fn trunc_divide(op: Op, out: Option<&Tensor>, inputs: [Arg<'_>; 2]) -> Result<Tensor> {
    let inputs = op.unwrap_factor(inputs)?;
    let varies = |divisor: &Tensor| divisor.byte_range().len() > divisor.element_size();
    if !inputs[1].tensor().is_some_and(varies)
        || !result_type(op, &inputs)?.is_reduced_floating_point()
    {
        return TRUNC_DIVIDE.call(op, out, inputs);
    }
    // Unless the divisor is one number, PyTorch first rounds to 16 bits, which can make it whole.
    let quotient = DIV.call(op, None, inputs)?;
    TRUNC.call(op, Some(out.unwrap_or(&quotient)), [quotient.arg()])
}

fn floor_divide(op: Op, out: Option<&Tensor>, inputs: [Arg<'_>; 2]) -> Result<Tensor> {
    FLOOR_DIVIDE.call(op, out, op.unwrap_factor(inputs)?)
}

pub(super) fn remainder(op: Op, out: Option<&Tensor>, inputs: [Arg<'_>; 2]) -> Result<Tensor> {
    REMAINDER.call(op, out, op.round_scalars(inputs)?)
}

fn fmod(op: Op, out: Option<&Tensor>, inputs: [Arg<'_>; 2]) -> Result<Tensor> {
    FMOD.call(op, out, op.round_scalars(inputs)?)
}

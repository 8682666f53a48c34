//! Sums and products.

use super::methods::methods;
use crate::cpu::cast;
use crate::iter::{Arg, pointwise, result_type};
use crate::op::{Op, ensure};
use crate::{Operand, Result, Scalar, ScalarType, Tensor};

pointwise! {
    ADD: Arithmetic = add(a, b) { bool => a | b, int => a.wrapping_add(b), float => a + b }
    SUB: Arithmetic = sub(a, b) { int => a.wrapping_sub(b), float => a - b }
    MUL: Arithmetic = mul(a, b) { bool => a & b, int => a.wrapping_mul(b), float => a * b }
    ADD_SCALED: Arithmetic = add_scaled(a, b; alpha) {
        bool => a | (b & alpha),
        int => a.wrapping_add(b.wrapping_mul(alpha)),
        float => b.mul_add(alpha, a),
    }
    ADDCMUL: Arithmetic = addcmul(a, b, c; value) {
        int => a.wrapping_add(value.wrapping_mul(b).wrapping_mul(c)),
        float => a + value * b * c,
    }
    ADDCDIV: Arithmetic = addcdiv(a, b, c; value) { float => a + value * b / c }
    LERP: Arithmetic = lerp(a, b, weight) {
        float => if weight.abs() < 0.5 {
            weight.mul_add(b - a, a)
        } else {
            (weight - 1.0).mul_add(b - a, b)
        }
    }
}

methods! {
    /// `self + other`, where `other` is a tensor or a scalar.
    ///
    /// Like every element-wise op, it broadcasts its operands and promotes their dtypes as ATen
    /// does. Integers wrap around, and 16-bit floats are computed in `f32`.
    ///
    /// An in-place form fails if the result is of a higher kind than `self` (floating point into
    /// integer), or if elements of `self` coincide. If an operand overlaps `self` without being the
    /// same view, it fails or gives the out-of-place result.
    ///
    /// ```
    /// use aten::{Device, ScalarType};
    ///
    /// let column = aten::arange(2, Device::CPU)?.view([2, 1])?;
    /// let table = column.add(aten::ones([3], ScalarType::Float)?)?;
    /// assert_eq!(table.to_vec::<f32>()?, [1.0, 1.0, 1.0, 2.0, 2.0, 2.0]);
    /// assert_eq!((1.0 / &table)?.to_vec::<f32>()?[5], 0.5);
    /// # Ok::<(), aten::Error>(())
    /// ```
    add add_ (other) => add;
    /// `self - other`. Bools are refused.
    sub sub_ (other) => sub;
    /// `self * other`.
    mul mul_ (other) => mul;
    /// `self + weight * (end - self)`, exact at both ends. The tensors have one floating dtype.
    lerp lerp_ (end, weight) => lerp;
}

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
        other: impl Into<Operand<'a>>,
        how: impl Into<AddOptions>,
    ) -> Result<Tensor> {
        add_scaled(Op::new("add"), None, [self.arg(), other.into().arg()], how.into(), false)
    }

    /// [`add_with`](Self::add_with) in place.
    #[track_caller]
    pub fn add_with_<'a>(
        &self,
        other: impl Into<Operand<'a>>,
        how: impl Into<AddOptions>,
    ) -> Result<&Self> {
        add_scaled(
            Op::new("add_"),
            Some(self),
            [self.arg(), other.into().arg()],
            how.into(),
            false,
        )?;
        Ok(self)
    }

    /// `self - alpha * other`.
    #[track_caller]
    pub fn sub_with<'a>(
        &self,
        other: impl Into<Operand<'a>>,
        how: impl Into<AddOptions>,
    ) -> Result<Tensor> {
        add_scaled(Op::new("sub"), None, [self.arg(), other.into().arg()], how.into(), true)
    }

    /// [`sub_with`](Self::sub_with) in place.
    #[track_caller]
    pub fn sub_with_<'a>(
        &self,
        other: impl Into<Operand<'a>>,
        how: impl Into<AddOptions>,
    ) -> Result<&Self> {
        add_scaled(
            Op::new("sub_"),
            Some(self),
            [self.arg(), other.into().arg()],
            how.into(),
            true,
        )?;
        Ok(self)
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

    #[inline]
    pub(crate) fn arg(&self) -> Arg<'_> {
        Arg::Tensor(self)
    }
}

impl Op {
    pub(crate) fn mul(self, a: Arg<'_>, b: Arg<'_>) -> Result<Tensor> {
        mul(self, None, [a, b])
    }

    /// The inputs with each scalar rounded to the 16-bit float that they promote to, if they do.
    #[inline]
    pub(super) fn round_scalars<'a>(self, inputs: [Arg<'a>; 2]) -> Result<[Arg<'a>; 2]> {
        if !inputs.iter().any(|input| input.dtype().is_reduced_floating_point()) {
            return Ok(inputs);
        }
        let dtype = result_type(self, &inputs)?;
        Ok(inputs.map(|input| match input {
            Arg::Scalar(value) => Arg::Scalar(cast::rounded(value, dtype)),
            tensor => tensor,
        }))
    }

    /// The inputs with a CPU tensor of rank 0 that scales 16-bit floats as a scalar, which is not
    /// rounded to 16 bits first.
    #[inline]
    pub(super) fn unwrap_factor<'a>(self, [a, b]: [Arg<'a>; 2]) -> Result<[Arg<'a>; 2]> {
        if let (Arg::Tensor(tensor), Arg::Tensor(factor)) = (a, b)
            && (factor.rank() == 0 && factor.is_cpu() && !factor.dtype().is_complex())
            && (tensor.rank() > 0 && tensor.dtype().is_reduced_floating_point())
        {
            return Ok([a, Arg::Scalar(self.item(factor)?)]);
        }
        Ok([a, b])
    }

    /// PyTorch's CPU rounds a term to the result's dtype, and its GPUs do not.
    #[inline]
    fn terms(self, inputs: [Arg<'_>; 2]) -> Result<[Arg<'_>; 2]> {
        if is_on_cpu(inputs) { self.round_scalars(inputs) } else { Ok(inputs) }
    }
}

#[inline]
fn is_on_cpu(inputs: [Arg<'_>; 2]) -> bool {
    inputs.iter().all(|input| input.tensor().is_none_or(Tensor::is_cpu))
}

pub(super) fn add(op: Op, out: Option<&Tensor>, inputs: [Arg<'_>; 2]) -> Result<Tensor> {
    ADD.call(op, out, op.terms(inputs)?)
}

pub(super) fn sub(op: Op, out: Option<&Tensor>, inputs: [Arg<'_>; 2]) -> Result<Tensor> {
    check_no_bools(op, inputs)?;
    SUB.call(op, out, op.terms(inputs)?)
}

pub(super) fn mul(op: Op, out: Option<&Tensor>, inputs: [Arg<'_>; 2]) -> Result<Tensor> {
    MUL.call(op, out, op.unwrap_factor(inputs)?)
}

fn check_no_bools(op: Op, inputs: [Arg<'_>; 2]) -> Result<()> {
    let fine = inputs.iter().all(|input| input.dtype() != ScalarType::Bool);
    ensure!(op, fine, Dtype, "bools cannot be subtracted; use logical_xor or logical_not");
    Ok(())
}

fn add_scaled(
    op: Op,
    out: Option<&Tensor>,
    inputs: [Arg<'_>; 2],
    how: AddOptions,
    subtracts: bool,
) -> Result<Tensor> {
    let Some(mut alpha) = how.alpha else {
        return if subtracts { sub(op, out, inputs) } else { add(op, out, inputs) };
    };
    let dtype = result_type(op, &inputs)?;
    let suits = match alpha {
        Scalar::Bool(_) => dtype == ScalarType::Bool,
        _ => alpha.is_integral() || dtype.is_floating_point(),
    };
    ensure!(op, suits, Dtype, "alpha cannot be {alpha} for a {dtype} result");
    if subtracts {
        check_no_bools(op, inputs)?;
        alpha = match alpha {
            Scalar::Int(alpha) => alpha.wrapping_neg().into(),
            alpha => (-alpha.cast::<f64>()).into(),
        };
    }
    op.check_fits(alpha, dtype)?;
    // Where the terms cancel, rounding any of them to 16 bits would show. Promotion would do that to
    // a wider tensor of rank 0, but not to a vector of one.
    let is_wider =
        |tensor: &Tensor| matches!(tensor.dtype(), ScalarType::Float | ScalarType::Double);
    if let [Arg::Tensor(a), Arg::Tensor(b)] = inputs
        && dtype.is_reduced_floating_point()
        && a.device() == b.device()
        && let Some(wider) = [a, b].into_iter().position(is_wider)
    {
        let vector = op.view(&op.cast([a, b][wider], ScalarType::Float)?, &[1])?;
        let inputs = if wider == 0 { [vector.arg(), b.arg()] } else { [a.arg(), vector.arg()] };
        let sum = ADD_SCALED.apply_with(op, out, &inputs, &[alpha])?;
        return if out.is_some() { Ok(sum) } else { op.cast(&sum, dtype) };
    }
    ADD_SCALED.apply_with(op, out, &inputs, &[alpha])
}

fn addc(
    op: Op,
    out: Option<&Tensor>,
    tensors: [&Tensor; 3],
    how: AddcOptions,
    divides: bool,
) -> Result<Tensor> {
    let [_, a, b] = tensors.map(Tensor::dtype);
    let defined = !divides || a.is_floating_point() || b.is_floating_point();
    ensure!(op, defined, Dtype, "cannot divide {a} by {b}; cast one to floating point");
    let (inputs, value) = (tensors.map(Tensor::arg), how.value.unwrap_or(1.into()));
    op.check_fits(value, result_type(op, &inputs)?.op_math())?;
    (if divides { &ADDCDIV } else { &ADDCMUL }).apply_with(op, out, &inputs, &[value])
}

fn lerp(op: Op, out: Option<&Tensor>, inputs: [Arg<'_>; 3]) -> Result<Tensor> {
    let [start, end, weight] = inputs;
    let weight = weight.tensor().filter(|weight| weight.rank() > 0);
    for (name, tensor) in [("end", end.tensor()), ("weight", weight)] {
        let (wanted, got) = (start.dtype(), tensor.map_or(start.dtype(), Tensor::dtype));
        ensure!(op, got == wanted, Dtype, "expected `{name}` to be {wanted}, got {got}");
    }
    if !start.dtype().is_floating_point() {
        return Err(op.unsupported(start.dtype()));
    }
    LERP.call(op, out, inputs)
}

//! Sums and products.

use super::map::result_type;
use super::methods::methods;
use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, ensure};
use crate::cpu::cast;
use crate::iter::{Function, Signature, bools, cheap_floats, complexes, integers};
use crate::tensor::Keep::In;
use crate::tensor::{Elementwise, Input};
use crate::{Result, ScalarType, Tensor};

static ADD: Elementwise = Function::new("add", Signature::Arithmetic)
    .on_cpu(bools!(|a: T, b: T| a | b))
    .on_cpu(integers!(|a: T, b: T| a.wrapping_add(b)))
    .on_cpu(cheap_floats!(|a: T, b: T| a + b))
    .on_cpu(complexes!(|a: T, b: T| a + b))
    .on_gpu("(M a, M b) { return Wrapping<M>(a) + Wrapping<M>(b); }")
    .with_derivatives(|d| {
        d.same(0);
        d.same(1);
    });

static SUB: Elementwise = Function::new("sub", Signature::Arithmetic)
    .on_cpu(integers!(|a: T, b: T| a.wrapping_sub(b)))
    .on_cpu(cheap_floats!(|a: T, b: T| a - b))
    .on_cpu(complexes!(|a: T, b: T| a - b))
    .on_gpu("(M a, M b) { return Wrapping<M>(a) - Wrapping<M>(b); }")
    .with_derivatives(|d| {
        d.same(0);
        d.of(1, [], |grad, []| -grad);
    });

pub(super) static MUL: Elementwise = Function::new("mul", Signature::Arithmetic)
    .on_cpu(bools!(|a: T, b: T| a & b))
    .on_cpu(integers!(|a: T, b: T| a.wrapping_mul(b)))
    .on_cpu(cheap_floats!(|a: T, b: T| a * b))
    .on_cpu(complexes!(|a: T, b: T| a * b))
    .with_exact_factor()
    .on_gpu("(M a, M b) { return Wrapping<M>(a) * Wrapping<M>(b); }")
    .with_derivatives(|d| {
        d.of(0, [In(1)], |grad, [b]| grad * b.conj());
        d.of(1, [In(0)], |grad, [a]| grad * a.conj());
    });

static LERP: Elementwise = Function::new("lerp", Signature::Arithmetic)
    .on_cpu(cheap_floats!(|a: T, b: T, weight: T| {
        if weight.abs() < 0.5 { weight.mul_add(b - a, a) } else { (weight - 1.0).mul_add(b - a, b) }
    }))
    .on_cpu(complexes!(|a: T, b: T, weight: T| {
        if weight.norm_sqr() < 0.25 { a + weight * (b - a) } else { b + (weight - 1.0) * (b - a) }
    }))
    .on_gpu(
        "(M a, M b, M weight) {
            return ::fabs(weight) < M(0.5) ? ::fma(weight, b - a, a) : ::fma(weight - 1, b - a, b);
        }",
    )
    .on_gpu_if_complex(
        "(M a, M b, M weight) {
            return ::hypot(weight.re, weight.im) < 0.5f ? a + weight * (b - a) : b + (weight - 1) * (b - a);
        }",
    )
    .with_derivatives(|d| {
        d.of(0, [In(2)], |grad, [weight]| grad * (1 - weight.conj()?));
        d.of(1, [In(2)], |grad, [weight]| grad * weight.conj());
        d.of(2, [In(0), In(1)], |grad, [a, b]| grad * (b - a)?.conj());
    });

#[cfg(feature = "cuda")]
pub(super) static FUNCTIONS: &[&Elementwise] = &[&ADD, &SUB, &MUL, &LERP];

methods! {
    /// `self + other`, where `other` is a tensor or a scalar.
    ///
    /// Like every element-wise op, it broadcasts its operands and promotes their dtypes as ATen
    /// does. Integers wrap around, and 16-bit floats are computed in `f32`.
    ///
    /// An in-place form fails if the result is of a higher kind than `self` (floating point into
    /// integer), or if elements of `self` coincide. If an operand overlaps `self` without being the
    /// same view, it fails or gives the out-of-place result. An `_out` form has the same rules for
    /// `out`, which must have the sizes of the result.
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
    add(other) [add_] [add_out] => add;
    /// `self - other`. Bools are refused.
    sub(other) [sub_] [sub_out] => sub;
    /// `self * other`.
    mul(other) [mul_] [mul_out] => MUL.call;
    /// `self + weight * (end - self)`, exact at both ends. The tensors have one floating or complex dtype.
    lerp(end, weight) [lerp_] [lerp_out] => lerp;
}

/// The inputs with each scalar rounded to the 16-bit float that they promote to, if they do.
#[inline]
pub(super) fn round_scalars(op: Op, inputs: [Input<'_>; 2]) -> Result<[Input<'_>; 2]> {
    if !inputs.iter().any(|input| input.dtype().is_reduced_floating_point()) {
        return Ok(inputs);
    }
    let dtype = result_type(op, inputs)?;
    Ok(inputs.map(|input| match input {
        Input::Scalar(value) => Input::Scalar(cast::rounded(value, dtype)),
        tensor => tensor,
    }))
}

/// PyTorch's CPU rounds a term to the result's dtype, and its GPUs do not.
#[inline]
fn terms(op: Op, inputs: [Input<'_>; 2]) -> Result<[Input<'_>; 2]> {
    let on_cpu = inputs.iter().all(|input| input.tensor().is_none_or(Tensor::is_cpu));
    if on_cpu { round_scalars(op, inputs) } else { Ok(inputs) }
}

pub(super) fn add(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
    ADD.call(op, out, terms(op, inputs)?)
}

pub(super) fn sub(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 2]) -> Result<Tensor> {
    check_no_bools(op, inputs)?;
    SUB.call(op, out, terms(op, inputs)?)
}

pub(super) fn check_no_bools(op: Op, inputs: [Input<'_>; 2]) -> Result<()> {
    let fine = inputs.iter().all(|input| input.dtype() != ScalarType::Bool);
    ensure!(op, fine, Dtype, "bools cannot be subtracted; use logical_xor or logical_not");
    Ok(())
}

fn lerp(op: Op, out: Option<&Tensor>, inputs: [Input<'_>; 3]) -> Result<Tensor> {
    let [start, end, weight] = inputs;
    let weight = weight.tensor().filter(|weight| weight.rank() > 0);
    for (name, tensor) in [("end", end.tensor()), ("weight", weight)] {
        let (wanted, got) = (start.dtype(), tensor.map_or(start.dtype(), Tensor::dtype));
        ensure!(op, got == wanted, Dtype, "expected `{name}` to be {wanted}, got {got}");
    }
    if !is_continuous(start.dtype()) {
        return Err(op.unsupported(start.dtype()));
    }
    LERP.call(op, out, inputs)
}

//! Quantisation by a scale and a zero point: simulated for training, and to plain integer tensors.

use aten::{Operand, Result, ScalarType, Tensor};

use super::Table;
use super::pointwise::beside;
use crate::{Value, argument};

pub(super) const TABLE: Table = &[overloads! {
    "fake_quantize_per_tensor_affine" "fake_quantize_per_tensor_affine.tensor_qparams" (
        this: &Tensor, scale: &Value, zero_point: &Value, quant_min: i64, quant_max: i64,
    ) => Grid::whole(this, scale, zero_point)?.snap(this, quant_min, quant_max).map(|(y, _)| y);
    "fake_quantize_per_tensor_affine_cachemask" (
        this: &Tensor, scale: &Value, zero_point: &Value, quant_min: i64, quant_max: i64,
    ) => Grid::whole(this, scale, zero_point)?.snap(this, quant_min, quant_max);
    "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams" (
        this: &Tensor, scale: &Value, zero_point: &Value, fake_quant_enabled: &Tensor, quant_min: i64,
        quant_max: i64,
    ) => {
        let (y, inside) = Grid::whole(this, scale, zero_point)?.snap(this, quant_min, quant_max)?;
        let off = fake_quant_enabled.reshape([])?.eq(0)?;
        Ok((aten::r#where(&off, this, y)?, inside.logical_or(&off)?))
    };
    "fake_quantize_per_channel_affine" (
        this: &Tensor, scale: &Tensor, zero_point: &Tensor, axis: i64, quant_min: i64, quant_max: i64,
    ) => Grid::along(this, axis, scale, Some(zero_point))?.snap(this, quant_min, quant_max).map(|(y, _)| y);
    "fake_quantize_per_channel_affine_cachemask" (
        this: &Tensor, scale: &Tensor, zero_point: &Tensor, axis: i64, quant_min: i64, quant_max: i64,
    ) => Grid::along(this, axis, scale, Some(zero_point))?.snap(this, quant_min, quant_max);

    "quantized_decomposed.quantize_per_tensor" "quantized_decomposed.quantize_per_tensor.tensor"
    "quantized_decomposed.quantize_per_tensor.tensor2" (
        input: &Tensor, scale: &Value, zero_point: &Value, quant_min: Operand, quant_max: Operand,
        dtype: ScalarType,
    ) => Grid::whole(input, scale, zero_point)?.steps(input)?.clamp(quant_min, quant_max)?.to(dtype);
    "quantized_decomposed.dequantize_per_tensor" "quantized_decomposed.dequantize_per_tensor.tensor"
    "quantized_decomposed.dequantize_per_tensor.tensor2" (
        input: &Tensor, scale: &Value, zero_point: &Value, _quant_min: &Value, _quant_max: &Value,
        _dtype: &Value, out_dtype: ScalarType = ScalarType::Float,
    ) => Grid::whole(input, scale, zero_point)?.values(input)?.to(out_dtype);
    "quantized_decomposed.quantize_per_channel" (
        input: &Tensor, scales: &Tensor, zero_points: &Tensor, axis: i64, quant_min: i64, quant_max: i64,
        dtype: ScalarType,
    ) => Grid::along(input, axis, scales, Some(zero_points))?.steps(input)?.clamp(quant_min, quant_max)?.to(dtype);
    "quantized_decomposed.dequantize_per_channel" (
        input: &Tensor, scales: &Tensor, zero_points: Option<&Tensor>, axis: i64, _quant_min: &Value,
        _quant_max: &Value, _dtype: &Value, out_dtype: ScalarType = ScalarType::Float,
    ) => Grid::along(input, axis, scales, zero_points)?.values(input)?.to(out_dtype);
}];

/// The numbers `(step - zero) * scale`. Both tensors broadcast against the one that is quantised.
struct Grid {
    scale: Tensor,
    zero: Tensor,
}

impl Grid {
    /// One grid for all of `x`, from numbers or tensors of one element.
    fn whole(x: &Tensor, scale: &Value, zero: &Value) -> Result<Self> {
        let one = |value: &Value, name| match value {
            Value::Tensor(tensor) => tensor.detach().reshape([]),
            _ => beside(argument::read(Some(value), name, None)?, &aten::empty([], arithmetic(x))?),
        };
        Ok(Self { scale: one(scale, "scale")?, zero: one(zero, "zero_point")? })
    }

    /// A grid for each entry of a dimension of `x`.
    fn along(x: &Tensor, axis: i64, scale: &Tensor, zero: Option<&Tensor>) -> Result<Self> {
        let mut sizes = vec![x.size(axis)?];
        sizes.resize((x.dim() - axis.rem_euclid(x.dim().max(1))) as usize, 1);
        let each = |tensor: &Tensor| tensor.detach().to(arithmetic(x))?.reshape(&sizes);
        let zero = zero.map_or_else(|| aten::zeros([], arithmetic(x)), each)?;
        Ok(Self { scale: each(scale)?, zero })
    }

    fn steps(&self, x: &Tensor) -> Result<Tensor> {
        (x.detach().to(arithmetic(x))? * self.scale.reciprocal()?)?.round()? + &self.zero
    }

    fn values(&self, steps: &Tensor) -> Result<Tensor> {
        (steps.to(arithmetic(steps))? - &self.zero)? * &self.scale
    }

    /// The nearest number within the steps given, and whether that is the nearest of all. The gradient
    /// passes straight through where it is.
    fn snap(&self, x: &Tensor, low: i64, high: i64) -> Result<(Tensor, Tensor)> {
        let steps = self.steps(x)?;
        let kept = steps.clamp(low, high)?;
        let (y, inside) = (self.values(&kept)?.to(x.dtype())?, kept.eq(&steps)?);
        match x.requires_grad() {
            true => Ok(((y + aten::r#where(&inside, x - x.detach(), 0)?)?, inside)),
            false => Ok((y, inside)),
        }
    }
}

fn arithmetic(x: &Tensor) -> ScalarType {
    if x.dtype() == ScalarType::Double { ScalarType::Double } else { ScalarType::Float }
}

//! The ops of `torch.ops.prims`, which PyTorch's decompositions leave in a graph beside Core ATen.

use aten::{
    ArangeOptions, Device, MemoryFormat, Operand, ReduceOptions, Result, RoundingMode, Scalar,
    ScalarType, Tensor, TensorOptions, VarOptions, special,
};

use super::Table;
use super::copy::{copy_in, number};
use super::matmul::refuse;
use super::pointwise::sides;
use crate::Value;

/// Entries for `"name" function`, where the function takes one tensor.
macro_rules! unary {
    ($($name:literal $function:path,)+) => {
        &[$(entry!(&[concat!("prims.", $name)], (this: &Tensor) => $function(this))),+]
    };
}

/// Entries for `"name" method`. Either argument may be a number.
macro_rules! binary {
    ($($name:literal $method:ident)+) => {
        &[$(entry!(&[concat!("prims.", $name)], (this: &Value, other: &Value) =>
            sides(this, other).and_then(|(this, other)| Tensor::$method(&this, other)))),+]
    };
}

macro_rules! reductions {
    ($($name:literal $method:ident)+) => {
        overloads! {$(
            $name (inp: &Tensor, dims: Option<Vec<i64>>, output_dtype: Option<ScalarType>) => {
                let (spare, over) = reducing(inp, dims)?;
                spare.$method(over)?.to(output_dtype.unwrap_or(inp.dtype()))
            };
        )+}
    };
}

pub(super) const TABLE: Table = &[
    unary! {
        "abs" Tensor::abs, "acos" Tensor::acos, "acosh" Tensor::acosh, "asin" Tensor::asin,
        "asinh" Tensor::asinh, "atan" Tensor::atan, "atanh" Tensor::atanh, "ceil" Tensor::ceil,
        "bessel_i0" Tensor::i0, "bessel_i0e" special::i0e, "bessel_i1" special::i1,
        "bessel_i1e" special::i1e, "bessel_j0" special::bessel_j0, "bessel_j1" special::bessel_j1,
        "bitwise_not" Tensor::bitwise_not, "conj_physical" Tensor::conj, "cos" Tensor::cos,
        "cosh" Tensor::cosh, "digamma" Tensor::digamma, "erf" Tensor::erf, "erf_inv" Tensor::erfinv,
        "erfc" Tensor::erfc, "erfcx" special::erfcx, "exp" Tensor::exp, "exp2" Tensor::exp2,
        "expm1" Tensor::expm1, "floor" Tensor::floor, "frexp" Tensor::frexp, "imag" Tensor::imag,
        "isfinite" Tensor::isfinite, "lgamma" Tensor::lgamma, "log" Tensor::log,
        "log10" Tensor::log10, "log1p" Tensor::log1p, "log2" Tensor::log2, "ndtri" special::ndtri,
        "neg" Tensor::neg, "real" Tensor::real, "reciprocal" Tensor::reciprocal,
        "round" Tensor::round, "rsqrt" Tensor::rsqrt, "sign" Tensor::sign, "signbit" Tensor::signbit,
        "sin" Tensor::sin, "sinh" Tensor::sinh, "spherical_bessel_j0" special::spherical_bessel_j0,
        "sqrt" Tensor::sqrt, "tan" Tensor::tan, "tanh" Tensor::tanh, "trunc" Tensor::trunc,
    },
    binary! {
        "add" add "atan2" atan2 "bitwise_and" bitwise_and "bitwise_or" bitwise_or
        "bitwise_xor" bitwise_xor "eq" eq "fmax" fmax "fmin" fmin "fmod" fmod "gcd" gcd "ge" ge "gt" gt
        "hypot" hypot "igamma" igamma "igammac" igammac "le" le "lt" lt "maximum" maximum
        "minimum" minimum "mul" mul "ne" ne "nextafter" nextafter "pow" pow "remainder" remainder
        "shift_left" bitwise_left_shift "shift_right_arithmetic" bitwise_right_shift "sub" sub
    },
    reductions! {
        "prims.amax" amax_with "prims.amin" amin_with "prims.prod" prod_with "prims.sum" sum_with
    },
    overloads! {
        "prims.div" (this: &Value, other: &Value) => match sides(this, other)? {
            (this, other) if this.dtype().is_integral() => this.div_with(other, RoundingMode::Trunc),
            (this, other) => Tensor::div(&this, other),
        };
        "prims.zeta" (this: Operand, other: Operand) => special::zeta(this, other);
        "prims.where" (pred: &Tensor, a: Operand, b: Operand) => aten::r#where(pred, a, b);
        "prims.var" (
            inp: &Tensor, dims: Option<Vec<i64>>, correction: f64 = 1, output_dtype: Option<ScalarType>,
        ) => {
            let (spare, over) = reducing(inp, dims)?;
            let variance = spare.var_with(VarOptions::from(over).with_correction(correction))?;
            variance.to(output_dtype.unwrap_or(variance.dtype()))
        };
        "prims.xor_sum" (inp: &Tensor, dims: Option<Vec<i64>>, output_dtype: Option<ScalarType>) => {
            let (spare, over) = reducing(inp, dims)?;
            spare.hash_tensor_with(over)?.to(output_dtype.unwrap_or(inp.dtype()))
        };
        "prims.item" (a: &Tensor) => number(a);

        "prims.view_of" (a: &Tensor) => a.transpose(0, 0);
        "prims.view_of_dtype" (a: &Tensor, dtype: ScalarType) => a.view_dtype(dtype);
        "prims.conj" (a: &Tensor) => a.conj();
        "prims.as_strided" (a: &Tensor, size: Vec<i64>, stride: Vec<i64>, storage_offset: i64) =>
            a.as_strided(size, stride, storage_offset);
        "prims.broadcast_in_dim" (a: &Tensor, shape: Vec<i64>, broadcast_dimensions: Vec<i64>) => {
            let mut new = (0..shape.len() as i64).filter(|dim| !broadcast_dimensions.contains(dim));
            new.try_fold(a.clone(), |a, dim| a.unsqueeze(dim))?.expand(&shape)
        };
        "prims.collapse_view" (a: &Tensor, start: i64, end: i64) => a.flatten(start, end);
        "prims.split_dim" (a: &Tensor, dim: i64, outer_length: i64) => match outer_length {
            1.. => a.unflatten(dim, [outer_length, a.size(dim)? / outer_length]),
            _ => refuse(format!("cannot split a dimension into {outer_length} parts")),
        };
        "prims.squeeze" (a: &Tensor, dimensions: Vec<i64>) => a.squeeze_dims(dimensions);
        "prims.transpose" (a: &Tensor, permutation: Vec<i64>) => a.permute(permutation);

        "prims.clone" (this: &Tensor, memory_format: MemoryFormat = MemoryFormat::Preserve) =>
            copy_in(this, memory_format);
        "prims.collapse" (a: &Tensor, start: i64, end: i64) =>
            copy_in(a, MemoryFormat::Contiguous)?.flatten(start, end);
        "prims.reshape" (a: &Tensor, shape: Vec<i64>) => copy_in(a, MemoryFormat::Contiguous)?.view(shape);
        "prims.convert_element_type" (a: &Tensor, dtype: ScalarType) => a.to(dtype);
        "prims.device_put" (a: &Tensor, device: Device, _non_blocking: &Value) => a.to(device);
        "prims.copy_strided" (a: &Tensor, stride: Vec<i64>) =>
            aten::empty_strided(a.sizes(), stride, a.options())?.copy_(a).cloned();
        "prims.as_strided_scatter" (
            this: &Tensor, src: &Tensor, size: Vec<i64>, stride: Vec<i64>, storage_offset: i64,
        ) => this.as_strided_scatter(src, size, stride, storage_offset);
        "prims.cat" (tensors: Vec<&Tensor>, dim: i64) => aten::cat(&tensors, dim);
        "prims.rev" (a: &Tensor, dims: Vec<i64>) => a.flip(dims);
        "prims.fill" (this: &Tensor, value: Scalar) => aten::full_like(this, value, TensorOptions::new());

        "prims.iota" (length: i64, start: i64, step: i64, options: TensorOptions, _requires_grad: &Value) => {
            let end = start.saturating_add(length.saturating_mul(step));
            aten::arange_with(end, options, ArangeOptions::new().with_start(start).with_step(step))
        };
        "prims.empty" (shape: Vec<i64>, options: TensorOptions, _requires_grad: &Value) =>
            aten::empty(shape, options);
        "prims.empty_strided" (shape: Vec<i64>, strides: Vec<i64>, options: TensorOptions, _requires_grad: &Value) =>
            aten::empty_strided(shape, strides, options);
        "prims.empty_permuted" (
            shape: Vec<i64>, physical_layout: Vec<i64>, options: TensorOptions, _requires_grad: &Value,
        ) => aten::empty_permuted(shape, physical_layout, options);
        "prims.full" (shape: Vec<i64>, fill_value: Scalar, options: TensorOptions, _requires_grad: &Value) =>
            aten::full(shape, fill_value, options);
        "prims.full_like" (a: &Tensor, fill_value: Scalar, options: TensorOptions, _requires_grad: &Value) =>
            aten::full_like(a, fill_value, options);
        "prims.scalar_tensor" (s: Scalar, options: TensorOptions) => aten::full([], s, options);
        "prims.normal" (
            shape: Vec<i64>, mean: f64, std: f64, options: TensorOptions, _requires_grad: &Value,
            _generator: &Value,
        ) => aten::empty(shape, options)?.normal_(mean, std).cloned();
        "prims.uniform" (
            shape: Vec<i64>, low: f64, high: f64, options: TensorOptions, stride: Vec<i64>, _generator: &Value,
        ) => aten::empty_strided(shape, stride, options)?.uniform_(low, high).cloned();
    },
];

/// What to reduce and how. Unlike ATen's, an empty list of dimensions stands for none of them.
fn reducing(tensor: &Tensor, dims: Option<Vec<i64>>) -> Result<(Tensor, ReduceOptions)> {
    match dims {
        Some(dims) if dims.is_empty() => Ok((tensor.unsqueeze(0)?, ReduceOptions::from(0))),
        dims => Ok((tensor.clone(), with!(ReduceOptions::new(), with_dims(dims)))),
    }
}

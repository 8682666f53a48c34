//! Factories.

use aten::{
    ArangeOptions, CombinationsOptions, EyeOptions, LogspaceOptions, Result, Scalar, ScalarType,
    Tensor, TensorOptions,
};

use super::Table;
use super::copy::{number, scalar};
use crate::Value;

pub(super) const TABLE: Table = &[overloads! {
    "empty.memory_format" (size: Vec<i64>, options: TensorOptions) => aten::empty(size, options);
    "empty_strided" (size: Vec<i64>, stride: Vec<i64>, options: TensorOptions) =>
        aten::empty_strided(size, stride, options);
    "empty_permuted" (size: Vec<i64>, physical_layout: Vec<i64>, options: TensorOptions) =>
        aten::empty_permuted(size, physical_layout, options);
    "zeros" "_efficientzerotensor" (size: Vec<i64>, options: TensorOptions) => aten::zeros(size, options);
    "ones" (size: Vec<i64>, options: TensorOptions) => aten::ones(size, options);
    "full" (size: Vec<i64>, fill_value: Scalar, options: TensorOptions) =>
        aten::full(size, fill_value, options);
    "scalar_tensor" (s: Scalar, options: TensorOptions) =>
        aten::full([], s, options.with_dtype(options.dtype()));

    "empty_like" (this: &Tensor, options: TensorOptions) => aten::empty_like(this, options);
    "zeros_like" (this: &Tensor, options: TensorOptions) => aten::zeros_like(this, options);
    "ones_like" (this: &Tensor, options: TensorOptions) => aten::ones_like(this, options);
    "full_like" (this: &Tensor, fill_value: Scalar, options: TensorOptions) =>
        aten::full_like(this, fill_value, options);

    "new_empty" (this: &Tensor, size: Vec<i64>, options: TensorOptions) =>
        aten::empty(size, this.options().merge_in(options));
    "new_empty_strided" (this: &Tensor, size: Vec<i64>, stride: Vec<i64>, options: TensorOptions) =>
        aten::empty_strided(size, stride, this.options().merge_in(options));
    "new_zeros" (this: &Tensor, size: Vec<i64>, options: TensorOptions) =>
        aten::zeros(size, this.options().merge_in(options));
    "new_ones" (this: &Tensor, size: Vec<i64>, options: TensorOptions) =>
        aten::ones(size, this.options().merge_in(options));
    "new_full" (this: &Tensor, size: Vec<i64>, fill_value: Scalar, options: TensorOptions) =>
        aten::full(size, fill_value, this.options().merge_in(options));

    "arange" (end: Scalar, options: TensorOptions) => aten::arange(end, options);
    "arange.start" "arange.start_step" (
        start: Scalar, end: Scalar, step: Scalar = 1, options: TensorOptions,
    ) => aten::arange_with(end, options, ArangeOptions::new().with_start(start).with_step(step));
    "range" "range.step" (start: f64, end: f64, step: f64 = 1, options: TensorOptions) => {
        // Unlike `arange`, it includes the end.
        let past = start + (((end - start) / step).floor() + 0.5) * step;
        let how = ArangeOptions::new().with_start(start).with_step(step);
        aten::arange_with(past, options.with_dtype(ScalarType::Double), how)?.to(options.dtype())
    };
    "_dim_arange" (like: &Tensor, dim: i64) => aten::arange(like.size(dim)?, like.device());
    "_shape_as_tensor" (this: &Tensor) => Tensor::from_slice(this.sizes(), [this.dim()])?.to(this.device());
    "linspace" "linspace.Tensor_Tensor" "linspace.Tensor_Scalar" "linspace.Scalar_Tensor" (
        start: &Value, end: &Value, steps: i64, options: TensorOptions,
    ) => aten::linspace(bound(start, "start")?, bound(end, "end")?, steps, options);
    "logspace" "logspace.Tensor_Tensor" "logspace.Tensor_Scalar" "logspace.Scalar_Tensor" (
        start: &Value, end: &Value, steps: i64, base: f64 = 10, options: TensorOptions,
    ) => {
        let how = LogspaceOptions::new().with_base(base);
        aten::logspace_with(bound(start, "start")?, bound(end, "end")?, steps, options, how)
    };
    "eye" "eye.m" (n: i64, m: Option<i64>, options: TensorOptions) =>
        aten::eye_with(n, options, with!(EyeOptions::new(), with_columns(m)));

    "tril_indices" (row: i64, col: i64, offset: i64 = 0, options: TensorOptions) =>
        aten::tril_indices(row, col, offset, options);
    "triu_indices" (row: i64, col: i64, offset: i64 = 0, options: TensorOptions) =>
        aten::triu_indices(row, col, offset, options);
    "combinations" (this: &Tensor, r: i64 = 2, with_replacement: bool = false) =>
        this.combinations_with(r, CombinationsOptions::new().with_replacement(with_replacement));
    "one_hot" (this: &Tensor, num_classes: i64 = -1) =>
        this.one_hot((num_classes != -1).then_some(num_classes));
}];

/// An end of a sequence, which is a number or a tensor of rank 0.
fn bound(value: &Value, name: &str) -> Result<Scalar> {
    match value {
        Value::Tensor(tensor) => number(scalar(tensor)?),
        _ => crate::argument::read(Some(value), name, None),
    }
}

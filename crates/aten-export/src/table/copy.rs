//! Copies, casts, fills, joins and rearrangements.

use aten::{
    Complex, CopyOptions, Device, MemoryFormat, Result, Scalar, ScalarType, Tensor, TensorOptions,
};

use super::Table;
use super::view::unfit;

pub(super) const TABLE: Table = &[
    overloads! {
        "clone" (this: &Tensor, memory_format: MemoryFormat = MemoryFormat::Preserve) =>
            copy_in(this, memory_format);
        "contiguous" (this: &Tensor, memory_format: MemoryFormat = MemoryFormat::Contiguous) =>
            this.contiguous_in(memory_format);
        "_to_copy" (this: &Tensor, options: TensorOptions, non_blocking: bool = false) =>
            this.to_with(options, how(non_blocking, true));
        "to.dtype_layout" (
            this: &Tensor, options: TensorOptions, non_blocking: bool = false, copy: bool = false,
        ) => this.to_with(options, how(non_blocking, copy));
        "to.device" (
            this: &Tensor, device: Device, dtype: ScalarType, non_blocking: bool = false,
            copy: bool = false, memory_format: Option<MemoryFormat>,
        ) => this.to_with(laid_out((device, dtype), memory_format), how(non_blocking, copy));
        "to.dtype" (
            this: &Tensor, dtype: ScalarType, non_blocking: bool = false, copy: bool = false,
            memory_format: Option<MemoryFormat>,
        ) => this.to_with(laid_out(dtype, memory_format), how(non_blocking, copy));
        "to.other" (
            this: &Tensor, other: &Tensor, non_blocking: bool = false, copy: bool = false,
            memory_format: Option<MemoryFormat>,
        ) => this.to_with(laid_out(other.options(), memory_format), how(non_blocking, copy));
        "type_as" (this: &Tensor, other: &Tensor) => this.to(other.options());
        "chalf" (this: &Tensor, memory_format: Option<MemoryFormat>) =>
            this.to(laid_out(ScalarType::ComplexHalf, memory_format));
        "pin_memory" "_pin_memory" (this: &Tensor, _device: Option<Device>) => this.pin_memory();

        "copy_" (this: &Tensor, src: &Tensor, non_blocking: bool = false) =>
            this.copy_with_(src, how(non_blocking, true));
        "copy" (this: &Tensor, src: &Tensor, non_blocking: bool = false) =>
            blank(this)?.copy_with_(src, how(non_blocking, true)).cloned();
        "zero_" (this: &Tensor) => this.zero_();
        "zero" (this: &Tensor) => blank(this)?.zero_().cloned();
        "fill_.Scalar" (this: &Tensor, value: Scalar) => this.fill_(value);
        "fill.Scalar" (this: &Tensor, value: Scalar) => blank(this)?.fill_(value).cloned();
        "fill_.Tensor" (this: &Tensor, value: &Tensor) => this.copy_(scalar(value)?);
        "fill.Tensor" (this: &Tensor, value: &Tensor) =>
            blank(this)?.copy_(scalar(value)?).cloned();

        "item" "_local_scalar_dense" (this: &Tensor) => number(this);
        "is_nonzero" (this: &Tensor) => number(this).map(Scalar::cast::<bool>);

        "cat" "concat" "concatenate" (tensors: Vec<&Tensor>, dim: i64 = 0) =>
            aten::cat(&tensors, dim);
        "stack" (tensors: Vec<&Tensor>, dim: i64 = 0) => aten::stack(&tensors, dim);

        "repeat" (this: &Tensor, repeats: Vec<i64>) => this.repeat(repeats);
        "flip" (this: &Tensor, dims: Vec<i64>) => this.flip(dims);
        "roll" (this: &Tensor, shifts: Vec<i64>, dims: Vec<i64> = []) => this.roll(shifts, dims);
        "constant_pad_nd" (this: &Tensor, pad: Vec<i64>, value: Scalar = 0) =>
            this.constant_pad_nd(pad, value);

        "diag_embed" (this: &Tensor, offset: i64 = 0, dim1: i64 = -2, dim2: i64 = -1) =>
            this.diag_embed(offset, dim1, dim2);
        "diagflat" (this: &Tensor, offset: i64 = 0) => this.diagflat(offset);
    },
    methods!(["default"] (): trace),
    methods!(["default"] (diagonal: i64 = 0): diag tril tril_ triu triu_),
];

/// The one element of a tensor, in the widest type of its kind.
pub(super) fn number(tensor: &Tensor) -> Result<Scalar> {
    match tensor.dtype() {
        ScalarType::Bool => tensor.item::<bool>().map(Scalar::from),
        ScalarType::UInt64 => tensor.item::<u64>().map(Scalar::from),
        dtype if dtype.is_integral() => tensor.item::<i64>().map(Scalar::from),
        dtype if dtype.is_complex() => tensor.item::<Complex<f64>>().map(Scalar::Complex),
        _ => tensor.item::<f64>().map(Scalar::from),
    }
}

/// The tensor, which stands for a number.
pub(super) fn scalar(tensor: &Tensor) -> Result<&Tensor> {
    if tensor.dim() == 0 { Ok(tensor) } else { Err(unfit("a tensor of rank 0", tensor)) }
}

pub(super) fn copy_in(tensor: &Tensor, format: MemoryFormat) -> Result<Tensor> {
    tensor.to_with(format, how(false, true))
}

/// A stand-in for a copy that is about to be overwritten. Only its history would outlast that.
fn blank(like: &Tensor) -> Result<Tensor> {
    match like.requires_grad() {
        true => like.deep_clone(),
        false => aten::empty_like(like, TensorOptions::new()),
    }
}

fn how(non_blocking: bool, copy: bool) -> CopyOptions {
    CopyOptions::new().with_non_blocking(non_blocking).with_copy(copy)
}

fn laid_out(options: impl Into<TensorOptions>, format: Option<MemoryFormat>) -> TensorOptions {
    options.into().merge_memory_format(format)
}

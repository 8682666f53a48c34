//! Copies, casts, fills, joins and rearrangements.

use aten::{
    Complex, CopyOptions, Device, MemoryFormat, Result, Scalar, ScalarType, Slice, Tensor,
    TensorOptions,
};

use super::Table;
use super::view::{refusal, unfit};
use crate::{Value, argument};

pub(super) const TABLE: Table = &[
    overloads! {
        "clone" (this: &Tensor, memory_format: MemoryFormat = MemoryFormat::Preserve) =>
            copy_in(this, memory_format);
        "_lazy_clone" (this: &Tensor) => copy_in(this, MemoryFormat::Preserve);
        "to_dense" (this: &Tensor, dtype: Option<ScalarType>, _masked_grad: &Value) =>
            this.to(dtype.unwrap_or(this.dtype()));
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
        "pin_memory" "_pin_memory" (this: &Tensor, _device: Option<Device>) => this.pin_memory();

        "copy_" (this: &Tensor, src: &Value, non_blocking: bool = false) =>
            overwrite(this, src, non_blocking);
        "copy" (this: &Tensor, src: &Value, non_blocking: bool = false) =>
            overwrite(&blank(this)?, src, non_blocking).cloned();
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
        "stack" "_stack" (tensors: Vec<&Tensor>, dim: i64 = 0) => aten::stack(&tensors, dim);
        "hstack" (tensors: Vec<&Tensor>) => aten::hstack(&tensors);
        "vstack" "row_stack" (tensors: Vec<&Tensor>) => aten::vstack(&tensors);
        "dstack" (tensors: Vec<&Tensor>) => aten::dstack(&tensors);
        "column_stack" (tensors: Vec<&Tensor>) => aten::column_stack(&tensors);
        "block_diag" (tensors: Vec<&Tensor>) => aten::block_diag(&tensors);
        "cartesian_prod" (tensors: Vec<&Tensor>) => aten::cartesian_prod(&tensors);
        "pad_sequence" (
            sequences: Vec<&Tensor>, batch_first: bool = false, padding_value: f64 = 0,
            padding_side: &str = "right",
        ) => aten::stack(&padded(&sequences, padding_value, padding_side)?, i64::from(!batch_first));
        "_chunk_cat" (tensors: Vec<&Tensor>, dim: i64, num_chunks: i64) =>
            chunk_cat(&tensors, dim, num_chunks);

        "slice_scatter" (
            this: &Tensor, src: &Tensor, dim: i64 = 0, start: i64 = 0, end: i64 = i64::MAX,
            step: i64 = 1,
        ) => this.slice_scatter(src, dim, Slice::new(start, end).with_step(step));
        "select_scatter" (this: &Tensor, src: &Tensor, dim: i64, index: i64) =>
            this.select_scatter(src, dim, index);
        "diagonal_scatter" (
            this: &Tensor, src: &Tensor, offset: i64 = 0, dim1: i64 = 0, dim2: i64 = 1,
        ) => this.diagonal_scatter(src, offset, dim1, dim2);
        "as_strided_scatter" (
            this: &Tensor, src: &Tensor, size: Vec<i64>, stride: Vec<i64>,
            storage_offset: Option<i64>,
        ) => {
            let storage_offset = storage_offset.unwrap_or(this.storage_offset());
            this.as_strided_scatter(src, size, stride, storage_offset)
        };

        "repeat" (this: &Tensor, repeats: Vec<i64>) => this.repeat(repeats);
        "tile" (this: &Tensor, dims: Vec<i64>) => this.tile(dims);
        "rot90" (this: &Tensor, k: i64 = 1, dims: Vec<i64> = [0, 1]) => match dims[..] {
            [from, to] => this.rot90(k, from, to),
            _ => Err(refusal(format!("expected two dimensions, got {dims:?}"))),
        };
        "flip" (this: &Tensor, dims: Vec<i64>) => this.flip(dims);
        "roll" (this: &Tensor, shifts: Vec<i64>, dims: Vec<i64> = []) => this.roll(shifts, dims);
        "constant_pad_nd" (this: &Tensor, pad: Vec<i64>, value: Scalar = 0) =>
            this.constant_pad_nd(pad, value);
        "pixel_shuffle" (this: &Tensor, upscale_factor: i64) => this.pixel_shuffle(upscale_factor);
        "pixel_unshuffle" (this: &Tensor, downscale_factor: i64) =>
            this.pixel_unshuffle(downscale_factor);
        "channel_shuffle" "native_channel_shuffle" (this: &Tensor, groups: i64) =>
            this.channel_shuffle(groups);

        "diag_embed" (this: &Tensor, offset: i64 = 0, dim1: i64 = -2, dim2: i64 = -1) =>
            this.diag_embed(offset, dim1, dim2);
        "diagflat" (this: &Tensor, offset: i64 = 0) => this.diagflat(offset);
        "fill_diagonal_" (this: &Tensor, fill_value: Scalar, wrap: bool = false) => match *this.sizes() {
            // The diagonal starts again after each square and one more row.
            [rows, columns] if wrap && (1..rows).contains(&columns) => {
                let squares = this.unfold(0, columns, columns + 1)?;
                squares.diagonal(0, 1, 2)?.fill_(fill_value)?;
                let rest = this.slice(0, squares.size(0)?.saturating_mul(columns + 1)..)?;
                rest.fill_diagonal_(fill_value).and(Ok(this))
            }
            _ => this.fill_diagonal_(fill_value),
        };
    },
    methods!(["default"] (): trace fliplr flipud),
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

/// ATen takes a number for the source of a copy.
fn overwrite<'a>(tensor: &'a Tensor, source: &Value, non_blocking: bool) -> Result<&'a Tensor> {
    match source {
        Value::Scalar(number) => tensor.fill_(*number),
        _ => tensor.copy_with_(
            argument::read::<&Tensor>(Some(source), "src", None)?,
            how(non_blocking, true),
        ),
    }
}

/// The sequences, each as long as the longest.
fn padded(sequences: &[&Tensor], value: f64, side: &str) -> Result<Vec<Tensor>> {
    let longest = sequences.iter().filter_map(|each| each.sizes().first().copied()).max();
    let pad = |sequence: &&Tensor| {
        let missing = longest.unwrap_or(0) - sequence.size(0)?;
        let mut widths = vec![0; 2 * sequence.sizes().len().saturating_sub(1)];
        widths.extend(match side {
            "left" => [missing, 0],
            "right" => [0, missing],
            _ => return Err(refusal(format!("there is no side {side:?}"))),
        });
        sequence.constant_pad_nd(widths, value)
    };
    sequences.iter().map(pad).collect()
}

/// What sharded training sends: row `i` has chunk `i` of each tensor, with zeros to make the chunks
/// equal.
fn chunk_cat(tensors: &[&Tensor], dim: i64, chunks: i64) -> Result<Tensor> {
    let (Some(first), 1..) = (tensors.first(), chunks) else {
        return Err(refusal(format!("cannot cut {} tensors into {chunks} chunks", tensors.len())));
    };
    first.size(dim)?;
    let lead = dim.rem_euclid(first.dim());
    let rows = |tensor: &&Tensor| {
        if tensor.numel() == 0 || tensor.dtype() != first.dtype() {
            return Err(unfit(&format!("some elements of {}", first.dtype()), tensor));
        }
        if dim < 0 && tensor.dim() != first.dim() {
            return Err(unfit(&format!("rank {} for dimension {dim}", first.dim()), tensor));
        }
        let missing = (-tensor.size(dim)?).rem_euclid(chunks);
        let entries = tensor.unsqueeze(-1)?.flatten(lead + 1, -1)?;
        let padded = match missing {
            0 => entries,
            _ => entries.constant_pad_nd([0, 0, 0, missing], 0)?,
        };
        padded.flatten(lead, -1)?.unflatten(lead, [chunks, -1])
    };
    aten::cat(&tensors.iter().map(rows).collect::<Result<Vec<_>>>()?, -1)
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

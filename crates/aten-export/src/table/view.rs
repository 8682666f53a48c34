//! Views, and the forms of them that copy.
//!
//! Our tensors never change their sizes. So an op such as `squeeze_` leaves its argument as it is, and
//! returns a new handle, which is what the rest of an exported graph refers to.

use std::fmt::Debug;

use aten::{
    Device, Error, ErrorKind, GridIndexing, Layout, MemoryFormat, Result, ScalarType, Sections,
    Slice, Tensor,
};

use super::copy::copy_in;
use super::{Ints, Table};
use crate::Value;

/// Entries of the form `"name" "overload" (..) => view;`, each of which also gives `name_copy`.
macro_rules! views {
    ($($name:literal $overload:literal ($($parameters:tt)*) => $body:expr;)+) => {
        &[$(
            entry!(&[concat!($name, ".", $overload)], ($($parameters)*) => $body),
            entry!(
                &[concat!($name, "_copy.", $overload)],
                ($($parameters)*) => Result::and_then($body, Views::copied)
            ),
        )+]
    };
}

pub(super) const TABLE: Table = &[
    views! {
        "alias" "default" (this: &Tensor) => this.transpose(0, 0);
        "detach" "default" (this: &Tensor) => Ok(this.detach());
        "lift_fresh" "default" (this: &Tensor) => Ok(this.clone());
        "as_strided" "default" (
            this: &Tensor, size: Vec<i64>, stride: Vec<i64>, storage_offset: Option<i64>,
        ) => this.as_strided(size, stride, storage_offset.unwrap_or(this.storage_offset()));
        "_reshape_alias" "default" (this: &Tensor, size: Vec<i64>, _stride: Vec<i64>) =>
            this.view(size);
        "view" "dtype" (this: &Tensor, dtype: ScalarType) => this.view_dtype(dtype);
        "squeeze" "default" (this: &Tensor) => Ok(this.squeeze_all());
        "squeeze" "dim" (this: &Tensor, dim: i64) => this.squeeze(dim);
        "squeeze" "dims" (this: &Tensor, dim: Vec<i64>) => this.squeeze_dims(dim);
        "unsqueeze" "default" (this: &Tensor, dim: i64) => this.unsqueeze(dim);
        "t" "default" (this: &Tensor) => this.t();
        "transpose" "int" (this: &Tensor, dim0: i64, dim1: i64) => this.transpose(dim0, dim1);
        "permute" "default" (this: &Tensor, dims: Ints) => this.permute(dims);
        "expand" "default" (this: &Tensor, size: Ints, _implicit: bool = false) =>
            this.expand(size);
        "diagonal" "default" (this: &Tensor, offset: i64 = 0, dim1: i64 = 0, dim2: i64 = 1) =>
            this.diagonal(offset, dim1, dim2);
        "unfold" "default" (this: &Tensor, dimension: i64, size: i64, step: i64) =>
            this.unfold(dimension, size, step);
        "narrow" "default" (this: &Tensor, dim: i64, start: i64, length: i64) =>
            this.narrow(dim, start, length);
        "select" "int" (this: &Tensor, dim: i64, index: i64) => this.select(dim, index);
        "slice" "Tensor" (
            this: &Tensor, dim: i64 = 0, start: i64 = 0, end: i64 = i64::MAX, step: i64 = 1,
        ) => this.slice(dim, Slice::new(start, end).with_step(step));
        "split" "Tensor" (this: &Tensor, split_size: i64, dim: i64 = 0) =>
            this.split(split_size, dim);
        "split_with_sizes" "default" (this: &Tensor, split_sizes: Vec<i64>, dim: i64 = 0) =>
            this.split_with_sizes(split_sizes, dim);
        "unbind" "int" (this: &Tensor, dim: i64 = 0) => this.unbind(dim);
    },
    methods!(["default"] (): ravel atleast_1d atleast_2d atleast_3d),
    methods!(["int"] (sections: i64): hsplit vsplit dsplit),
    methods!(["array"] (indices: Vec<i64>): hsplit vsplit dsplit),
    overloads! {
        "lift" (this: &Tensor) => Ok(this.clone());
        // Whether a value has history is for the caller of a program to say.
        "requires_grad_" (this: &Tensor, _requires_grad: &Value) => Ok(this);
        "data" (this: &Tensor) => Ok(this.detach());
        "detach_" (this: &Tensor) => Ok(this.detach());
        "as_strided_" (
            this: &Tensor, size: Vec<i64>, stride: Vec<i64>, storage_offset: Option<i64>,
        ) => this.as_strided(size, stride, storage_offset.unwrap_or(this.storage_offset()));

        "view" "_unsafe_view" (this: &Tensor, size: Ints) => this.view(size);
        "view_copy" "_reshape_copy" (this: &Tensor, size: Vec<i64>) =>
            copy_in(this, MemoryFormat::Contiguous).and_then(|copy| copy.view(size));
        "view_as" (this: &Tensor, other: &Tensor) => this.view(other.sizes());
        "reshape" (this: &Tensor, shape: Ints) => this.reshape(shape);
        "reshape_as" (this: &Tensor, other: &Tensor) => this.reshape(other.sizes());
        "flatten.using_ints" (this: &Tensor, start_dim: i64 = 0, end_dim: i64 = -1) =>
            this.flatten(start_dim, end_dim);
        "unflatten.int" (this: &Tensor, dim: i64, sizes: Ints) => this.unflatten(dim, sizes);
        "squeeze_" (this: &Tensor) => Ok(this.squeeze_all());
        "squeeze_.dim" "squeeze_.dims" (this: &Tensor, dim: Vec<i64>) => this.squeeze_dims(dim);
        "unsqueeze_" (this: &Tensor, dim: i64) => this.unsqueeze(dim);
        "atleast_1d.Sequence" (tensors: Vec<&Tensor>) => each(&tensors, Tensor::atleast_1d);
        "atleast_2d.Sequence" (tensors: Vec<&Tensor>) => each(&tensors, Tensor::atleast_2d);
        "atleast_3d.Sequence" (tensors: Vec<&Tensor>) => each(&tensors, Tensor::atleast_3d);

        "t_" (this: &Tensor) => this.t();
        "mT" (this: &Tensor) => this.mt();
        "numpy_T" (this: &Tensor) => this.permute(Vec::from_iter((0..this.dim()).rev()));
        "transpose_" "swapdims" "swapdims_" (this: &Tensor, dim0: i64, dim1: i64) =>
            this.transpose(dim0, dim1);
        "swapaxes" "swapaxes_" (this: &Tensor, axis0: i64, axis1: i64) =>
            this.transpose(axis0, axis1);
        "movedim.int" "movedim.intlist" "moveaxis.int" "moveaxis.intlist" (
            this: &Tensor, source: Vec<i64>, destination: Vec<i64>,
        ) => this.movedims(source, destination);
        "linalg_diagonal" (a: &Tensor, offset: i64 = 0, dim1: i64 = -2, dim2: i64 = -1) =>
            a.diagonal(offset, dim1, dim2);

        "broadcast_to" (this: &Tensor, size: Vec<i64>) => this.expand(size);
        "expand_as" (this: &Tensor, other: &Tensor) => this.expand(other.sizes());
        "broadcast_tensors" (tensors: Vec<&Tensor>) => aten::broadcast_tensors(&tensors);
        "meshgrid" "meshgrid.indexing" (tensors: Vec<&Tensor>, indexing: &str = "ij") => match indexing {
            "ij" => aten::meshgrid(&tensors),
            "xy" => aten::meshgrid_with(&tensors, GridIndexing::Xy),
            _ => Err(refusal(format!("expected the indexing \"ij\" or \"xy\", got {indexing:?}"))),
        };
        "sum_to_size" (this: &Tensor, size: Vec<i64>) => this.sum_to_size(size);

        "narrow.Tensor" (this: &Tensor, dim: i64, start: &Tensor, length: i64) =>
            index(start).and_then(|start| this.narrow(dim, start, length));
        "chunk" "unsafe_chunk" (this: &Tensor, chunks: i64, dim: i64 = 0) => this.chunk(chunks, dim);
        "unsafe_split.Tensor" (this: &Tensor, split_size: i64, dim: i64 = 0) =>
            this.split(split_size, dim);
        "split.sizes" (this: &Tensor, split_size: Vec<i64>, dim: i64 = 0) =>
            this.split_with_sizes(split_size, dim);
        "unsafe_split_with_sizes" (this: &Tensor, split_sizes: Vec<i64>, dim: i64 = 0) =>
            this.split_with_sizes(split_sizes, dim);
        "tensor_split.sections" (this: &Tensor, sections: i64, dim: i64 = 0) =>
            this.tensor_split(sections, dim);
        "tensor_split.indices" (this: &Tensor, indices: Vec<i64>, dim: i64 = 0) =>
            this.tensor_split(indices, dim);
        "tensor_split.tensor_indices_or_sections" (
            this: &Tensor, tensor_indices_or_sections: &Tensor, dim: i64 = 0,
        ) => sections(tensor_indices_or_sections).and_then(|cuts| this.tensor_split(cuts, dim));

        "size.int" "sym_size.int" (this: &Tensor, dim: i64) => this.size(dim);
        "stride.int" "sym_stride.int" (this: &Tensor, dim: i64) => this.stride(dim);
        "sym_numel" (this: &Tensor) => Ok(this.numel());
        "sym_storage_offset" (this: &Tensor) => Ok(this.storage_offset());
        "sym_is_contiguous" (this: &Tensor, memory_format: MemoryFormat = MemoryFormat::Contiguous) =>
            Ok(this.is_contiguous_in(memory_format));
        "is_same_size" (this: &Tensor, other: &Tensor) => Ok(this.sizes() == other.sizes());

        "resize_" (this: &Tensor, size: Vec<i64>, memory_format: Option<MemoryFormat>) =>
            resize(this, &size, memory_format);
        "resize" (this: &Tensor, size: Vec<i64>, memory_format: Option<MemoryFormat>) =>
            resize(&this.deep_clone()?, &size, memory_format);
        "resize_as" (this: &Tensor, the_template: &Tensor, memory_format: Option<MemoryFormat>) =>
            resize(&this.deep_clone()?, the_template.sizes(), memory_format);
        "resize_as_" (this: &Tensor, the_template: &Tensor, memory_format: Option<MemoryFormat>) => {
            let format = memory_format.map(|format| match format {
                MemoryFormat::Preserve => format_of(the_template),
                format => format,
            });
            resize(this, the_template.sizes(), format)
        };
    },
    // The checks that `torch.export` leaves in a graph.
    overloads! {
        "_assert_scalar" (this: bool, assert_msg: &str) => require(this, || assert_msg.into());
        "_assert_tensor_metadata" (
            a: &Tensor, size: Option<Vec<i64>>, stride: Option<Vec<i64>>, dtype: Option<ScalarType>,
            device: Option<Device>, layout: Option<Layout>,
        ) => {
            same("sizes", size.as_deref(), a.sizes())?;
            same("strides", stride.as_deref(), a.strides())?;
            same("dtype", dtype, a.dtype())?;
            same("device", device.map(Device::device_type), a.device().device_type())?;
            same("device's index", device.and_then(Device::index).map(Some), a.device().index())?;
            same("layout", layout, a.layout())
        };
        "sym_constrain_range" (size: i64, min: i64 = i64::MIN, max: i64 = i64::MAX) =>
            within(size, min, max);
        "sym_constrain_range_for_size" (size: i64, min: i64 = 0, max: i64 = i64::MAX) =>
            within(size, min, max);
    },
];

/// What a view op returns.
trait Views: Sized {
    /// The same, with contiguous storage of its own.
    fn copied(self) -> Result<Self>;
}

impl Views for Tensor {
    fn copied(self) -> Result<Self> {
        copy_in(&self, MemoryFormat::Contiguous)
    }
}

impl Views for Vec<Tensor> {
    fn copied(self) -> Result<Self> {
        self.into_iter().map(Views::copied).collect()
    }
}

fn each(tensors: &[&Tensor], op: fn(&Tensor) -> Result<Tensor>) -> Result<Vec<Tensor>> {
    tensors.iter().copied().map(op).collect()
}

/// The storage from the tensor's first element on, as a packed tensor of `sizes`. If there is too little
/// of it, new storage takes over as far as the tensor's last element, and the rest is unspecified.
fn resize(tensor: &Tensor, sizes: &[i64], format: Option<MemoryFormat>) -> Result<Tensor> {
    if tensor.requires_grad() {
        return Err(Error::new(ErrorKind::Autograd, "the tensor requires a gradient"));
    }
    if sizes == tensor.sizes() && format.is_none() {
        return Ok(tensor.clone());
    }
    let new = aten::empty(sizes, tensor.options().merge_memory_format(format))?;
    tensor.as_strided(sizes, new.strides(), tensor.storage_offset()).or_else(|_| {
        let dims = tensor.sizes().iter().zip(tensor.strides());
        let span = match tensor.numel() {
            0 => 0,
            _ => 1 + dims.map(|(size, stride)| (size - 1) * stride).sum::<i64>(),
        };
        let old = tensor.as_strided([span], [1], tensor.storage_offset())?;
        new.as_strided([span], [1], 0)?.copy_(&old)?;
        Ok(new.clone())
    })
}

/// The format that a tensor is packed in, or else the contiguous one.
fn format_of(tensor: &Tensor) -> MemoryFormat {
    let all = [MemoryFormat::Contiguous, MemoryFormat::ChannelsLast, MemoryFormat::ChannelsLast3d];
    all.into_iter().find(|&format| tensor.is_contiguous_in(format)).unwrap_or(all[0])
}

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<Value> {
    if holds { Ok(Value::None) } else { Err(refusal(message())) }
}

fn same<T: PartialEq + Debug>(name: &str, expected: Option<T>, got: T) -> Result<Value> {
    let expected = expected.as_ref().unwrap_or(&got);
    require(*expected == got, || format!("expected the {name} {expected:?}, got {got:?}"))
}

fn within(size: i64, min: i64, max: i64) -> Result<Value> {
    require((min..=max).contains(&size), || format!("{size} is not from {min} to {max}"))
}

fn index(tensor: &Tensor) -> Result<i64> {
    match tensor.dim() == 0 && tensor.dtype().is_integral() {
        true => tensor.item(),
        false => Err(unfit("an integer of rank 0", tensor)),
    }
}

fn sections(tensor: &Tensor) -> Result<Sections> {
    match (tensor.dtype(), tensor.dim()) {
        (ScalarType::Long, 0) => tensor.item().map(Sections::Count),
        (ScalarType::Long, 1) => tensor.to_vec().map(Sections::At),
        _ => Err(unfit("an int64 scalar or vector", tensor)),
    }
}

/// The error for a tensor that stands for plain numbers, and is not of the kind that can.
pub(super) fn unfit(expected: &str, tensor: &Tensor) -> Error {
    let (dtype, sizes) = (tensor.dtype(), tensor.sizes());
    refusal(format!("expected {expected}, got {dtype} of sizes {sizes:?}"))
}

pub(super) fn refusal(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}

//! Where an element-wise op's result goes, how it is laid out, and in which order it is visited.

use std::array;

use smallvec::SmallVec;

use super::plan::{arrays, operands};
use super::{Arg, OPERANDS};
use crate::array::{Array, Axis, Walk};
use crate::base::op::Op;
use crate::base::shape::{self, Dims};
use crate::{Device, MemoryFormat, Result};

/// The first input, if all are tensors of one dtype, device and shape, with elements, and with
/// exactly the strides of row-major order.
#[inline]
pub(super) fn all_alike<'a>(inputs: &[Arg<'a>]) -> Option<&'a Array> {
    let first = inputs[0].array()?;
    let mut next = 1;
    for (&size, &stride) in first.sizes().iter().zip(first.strides()).rev() {
        if stride != next || size == 0 {
            return None;
        }
        next *= size;
    }
    let is_alike = |other: &Array| {
        // These are too short to be worth the call that `==` makes of slices.
        (other.dtype(), other.device()) == (first.dtype(), first.device())
            && other.sizes().iter().eq(first.sizes())
            && other.strides().iter().eq(first.strides())
    };
    inputs[1..].iter().all(|input| input.array().is_some_and(is_alike)).then_some(first)
}

/// Whether `tensor` may join an op on a GPU, as a scalar.
pub(super) fn is_host_scalar(tensor: &Array) -> bool {
    tensor.is_cpu() && tensor.rank() == 0
}

#[inline]
pub(super) fn device(inputs: &[Arg<'_>]) -> Device {
    arrays(inputs).find(|tensor| !is_host_scalar(tensor)).map_or(Device::CPU, Array::device)
}

/// The sizes and strides that ATen gives the result.
#[inline]
pub(super) fn layout(op: Op, inputs: &[Arg<'_>]) -> Result<(Dims, Dims)> {
    let mut all = arrays(inputs);
    let Some(first) = all.clone().next() else { return Ok((Dims::new(), Dims::new())) };
    let mut sizes = Dims::from_slice(first.sizes());

    if all.clone().all(|tensor| tensor.sizes() == first.sizes()) {
        let strides = shape::contiguous_strides(&sizes);
        if !first.is_empty() && all.clone().all(|tensor| *tensor.strides() == *strides) {
            return Ok((sizes, strides));
        }
        if all.clone().count() == inputs.len() {
            for format in [MemoryFormat::Contiguous, MemoryFormat::ChannelsLast] {
                if all.clone().all(|tensor| tensor.is_contiguous_in(format)) {
                    let strides = shape::strides_in(op, &sizes, format)?;
                    return Ok((sizes, strides));
                }
            }
            if first.is_dense() && all.all(|tensor| tensor.strides() == first.strides()) {
                return Ok((sizes, first.strides().into()));
            }
        }
    }

    for tensor in arrays(inputs).skip(1) {
        sizes = shape::broadcast(op, &sizes, tensor.sizes())?;
    }
    shape::checked_numel(op, &sizes)?;
    let operands: SmallVec<[Dims; OPERANDS]> = arrays(inputs)
        .map(|tensor| shape::broadcast_strides(tensor.sizes(), tensor.strides(), &sizes))
        .collect();
    let order = shape::iteration_order(&sizes, &operands);
    let strides = if order.iter().copied().eq((0..sizes.len()).rev()) {
        shape::contiguous_strides(&sizes)
    } else {
        shape::packed_strides(&sizes, order)
    };
    Ok((sizes, strides))
}

/// The loops that visit `out` in the order of its memory.
#[inline]
pub(super) fn walk(out: &Array, inputs: &[Arg<'_>]) -> Walk<OPERANDS> {
    let operands = operands(out, inputs);
    let widths = operands.map(|tensor| tensor.map_or(0, Array::element_size));
    let sizes = out.sizes();
    if operands.iter().flatten().all(|tensor| tensor.sizes() == sizes && tensor.is_contiguous()) {
        return one_run(out, inputs);
    }
    let strides = operands.map(|tensor| {
        tensor.map_or_else(Dims::new, |t| shape::broadcast_strides(t.sizes(), t.strides(), sizes))
    });
    Walk::over(
        sizes,
        shape::by_stride(out.strides()),
        array::from_fn(|i| (&*strides[i], widths[i])),
    )
}

/// The walk of contiguous tensors of one shape.
#[inline]
pub(super) fn one_run(out: &Array, inputs: &[Arg<'_>]) -> Walk<OPERANDS> {
    let mut steps = [0; OPERANDS];
    steps[0] = out.element_size();
    for (step, input) in steps[1..].iter_mut().zip(inputs) {
        *step = input.array().map_or(0, Array::element_size);
    }
    Walk::new([Axis { size: out.numel() as usize, steps }])
}

//! Dimensions, dtypes and the result's layout, for every reduction on every device.

use std::borrow::Cow;

use super::ReduceOptions;
use crate::array::{Array, Walk};
use crate::base::dispatch::COMPUTE;
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::{self, Dims};
use crate::{Result, ScalarType};

/// Checked work for a back end. The input has elements. The outputs are contiguous, and do not
/// overlap it.
pub(super) struct Plan<'a> {
    pub(super) input: &'a Array,
    pub(super) values: Option<&'a Array>,
    pub(super) indices: Option<&'a Array>,
    /// One position for each result, with offsets in elements into the input and the outputs.
    pub(super) kept: Walk<2>,
    /// The elements of one result. Where indices are wanted, a position is the row-major index.
    pub(super) reduced: Walk<1>,
}

impl Plan<'_> {
    /// The dtype that sums and products of the input are computed in.
    pub(super) fn accumulator(&self) -> ScalarType {
        accumulator(self.input.dtype())
    }
}

/// An array whose elements are divided into groups, each of which gives one result.
pub(super) struct Groups<'a> {
    op: Op,
    input: Cow<'a, Array>,
    dtype: ScalarType,
    /// A bit for each reduced dimension.
    mask: u32,
    keepdim: bool,
}

impl<'a> Groups<'a> {
    pub(super) fn new(op: Op, input: &'a Array, options: &ReduceOptions) -> Result<Self> {
        let dims = options.dims.as_deref().unwrap_or_default();
        let mut mask = if dims.is_empty() { u32::MAX } else { 0 };
        for &dim in dims {
            let dim = op.wrap_dim(dim, input.rank())?;
            ensure!(op, mask & (1 << dim) == 0, Index, "{dims:?} has dimension {dim} twice");
            mask |= 1 << dim;
        }
        let dtype = options.dtype.unwrap_or(input.dtype());
        if !COMPUTE.contains(&dtype) {
            return Err(op.unsupported(dtype));
        }
        // Kernels widen as they read.
        let input = match dtype == input.dtype() || dtype == accumulator(input.dtype()) {
            true if COMPUTE.contains(&input.dtype()) => Cow::Borrowed(input),
            _ => Cow::Owned(op.cast(input, dtype)?),
        };
        Ok(Self { op, input, dtype, mask, keepdim: options.keepdim })
    }

    /// Makes each element a group of its own, so that no dimension is reduced.
    pub(super) fn of_one(self) -> Self {
        Self { mask: 0, ..self }
    }

    /// The dtype of the elements, after any conversion that the options ask for.
    pub(super) fn dtype(&self) -> ScalarType {
        self.dtype
    }

    /// Whether the elements of a result, after any conversion, are evenly spaced in memory.
    pub(super) fn is_one_run(&self) -> bool {
        let (sizes, strides) = (self.input.sizes(), self.input.strides());
        let reduced = shape::by_stride(strides).into_iter().filter(|&dim| self.is_reduced(dim));
        self.input.is_empty() || Walk::over(sizes, reduced, [(strides, 1)]).axes().len() == 1
    }

    /// Refuses elements that are not floats.
    pub(super) fn floating(self) -> Result<Self> {
        let (dtype, floating) = (self.dtype, self.dtype.is_floating_point());
        ensure!(self.op, floating, Dtype, "expected a floating-point dtype, got {dtype}");
        Ok(self)
    }

    pub(super) fn result_sizes(&self) -> Dims {
        let sizes = self.input.sizes().iter().enumerate().filter_map(|(dim, &size)| {
            if self.is_reduced(dim) { self.keepdim.then_some(1) } else { Some(size) }
        });
        sizes.collect()
    }

    /// The work of filling these outputs, unless they are empty. It is an error if the groups are.
    pub(super) fn plan<'p>(
        &'p self,
        values: Option<&'p Array>,
        indices: Option<&'p Array>,
    ) -> Result<Option<Plan<'p>>> {
        let (op, input) = (self.op, &*self.input);
        let (sizes, strides) = (input.sizes(), input.strides());
        if input.is_empty() {
            if let Some(dim) = self.dims(true).find(|&dim| sizes[dim] == 0) {
                bail!(op, Shape, "cannot reduce dimension {dim} of sizes {sizes:?}: it is empty");
            }
            return Ok(None);
        }

        let mut out_strides = Dims::from_slice(sizes);
        let mut next = 1;
        for dim in self.dims(false).rev() {
            next *= std::mem::replace(&mut out_strides[dim], next);
        }
        let in_memory = shape::by_stride(strides);
        let by_memory =
            |reduced| in_memory.iter().copied().filter(move |&d| self.is_reduced(d) == reduced);
        let kept = Walk::over(sizes, by_memory(false), [(strides, 1), (&out_strides, 1)]);
        let reduced = match indices {
            Some(_) => Walk::over(sizes, self.dims(true).rev(), [(strides, 1)]),
            None => Walk::over(sizes, by_memory(true), [(strides, 1)]),
        };
        Ok(Some(Plan { input, values, indices, kept, reduced }))
    }

    fn is_reduced(&self, dim: usize) -> bool {
        self.mask & (1 << dim) != 0
    }

    fn dims(&self, reduced: bool) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.input.rank()).filter(move |&dim| self.is_reduced(dim) == reduced)
    }
}

/// The dtype that sums and products of `dtype` are computed in.
pub(super) fn accumulator(dtype: ScalarType) -> ScalarType {
    if dtype.is_floating_point() { dtype.op_math() } else { ScalarType::Long }
}

/// The dtype of a sum or a product of `dtype`, unless another is asked for.
pub(super) fn total_dtype(dtype: ScalarType) -> ScalarType {
    if dtype.is_floating_point() { dtype } else { ScalarType::Long }
}

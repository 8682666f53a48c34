//! The reduction iterator: dimensions, dtypes, the result's layout and empty inputs, for every
//! reduction on every device.

use std::borrow::Cow;

use super::ReduceOptions;
use crate::dispatch::COMPUTE;
use crate::iter::Walk;
use crate::op::{Op, bail, ensure};
use crate::shape::{self, Dims};
use crate::{Result, ScalarType, Tensor};

/// What a reduction computes. Each back end has a reducer for each.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// The sum of integers, or the sum of floats over a divisor.
    Sum {
        divisor: f64,
    },
    Prod,
    Max,
    Min,
    /// The greatest element, and the position where it first occurs.
    ArgMax,
    ArgMin,
    /// The number of elements that are not zero or, for a positive threshold, whether they reach it.
    Count {
        threshold: i64,
    },
    /// The sum of squared distances from the mean, over a divisor.
    Variance {
        divisor: f64,
    },
    /// The square root of that.
    Deviation {
        divisor: f64,
    },
    Norm1,
    Norm2,
    NormP {
        ord: f64,
    },
    NormMax,
    NormMin,
    LogSumExp,
}

/// Checked work for a back end. The input has elements, and the outputs are new and contiguous.
pub(super) struct Plan<'a> {
    pub(super) kind: Kind,
    pub(super) input: &'a Tensor,
    pub(super) values: Option<&'a Tensor>,
    pub(super) indices: Option<&'a Tensor>,
    /// One position for each result, with offsets in elements into the input and the outputs.
    pub(super) kept: Walk<2>,
    /// The elements of one result. Where indices are wanted, a position is the row-major index.
    pub(super) reduced: Walk<1>,
}

/// A tensor with its dimensions divided into the reduced and the kept.
pub(super) struct Reduction<'a> {
    op: Op,
    input: Cow<'a, Tensor>,
    dtype: ScalarType,
    /// A bit for each reduced dimension.
    mask: u32,
    keepdim: bool,
}

impl<'a> Reduction<'a> {
    pub(super) fn new(op: Op, input: &'a Tensor, options: &ReduceOptions) -> Result<Self> {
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

    /// Reduces no dimension after all.
    pub(super) fn of_nothing(self) -> Self {
        Self { mask: 0, ..self }
    }

    /// The dtype of the elements, after any conversion that the options ask for.
    pub(super) fn dtype(&self) -> ScalarType {
        self.dtype
    }

    /// The number of elements that go into each result.
    pub(super) fn count(&self) -> i64 {
        self.dims(true).map(|dim| self.input.sizes()[dim]).product()
    }

    /// Whether the elements of a result, after any conversion, are evenly spaced in memory.
    pub(super) fn is_one_run(&self) -> bool {
        let (sizes, strides) = (self.input.sizes(), self.input.strides());
        let reduced = shape::by_stride(strides).into_iter().filter(|&dim| self.is_reduced(dim));
        self.input.is_empty() || Walk::over(sizes, reduced, [(strides, 1)]).axes().len() == 1
    }

    pub(super) fn check_floating(&self) -> Result<()> {
        let (dtype, floating) = (self.dtype, self.dtype.is_floating_point());
        ensure!(self.op, floating, Dtype, "expected a floating-point dtype, got {dtype}");
        Ok(())
    }

    /// Computes results of `dtype`. `empty` is the result of no elements, if there is one.
    pub(super) fn values(
        &self,
        kind: Kind,
        dtype: ScalarType,
        empty: Option<f64>,
    ) -> Result<Tensor> {
        let values = self.output(dtype)?;
        match empty {
            Some(value) if self.input.is_empty() => self.op.fill(&values, value.into())?,
            _ => self.run(kind, Some(&values), None)?,
        }
        Ok(values)
    }

    /// A tensor for the results. ATen's is contiguous, whatever the input's strides.
    pub(super) fn output(&self, dtype: ScalarType) -> Result<Tensor> {
        let sizes = self.input.sizes().iter().enumerate().filter_map(|(dim, &size)| {
            if self.is_reduced(dim) { self.keepdim.then_some(1) } else { Some(size) }
        });
        self.op.empty(&sizes.collect::<Dims>(), dtype, self.input.device())
    }

    /// Fills the [outputs](Self::output) of a reduction that needs at least one element.
    pub(super) fn run(
        &self,
        kind: Kind,
        values: Option<&Tensor>,
        indices: Option<&Tensor>,
    ) -> Result<()> {
        let (op, input) = (self.op, &*self.input);
        let (sizes, strides) = (input.sizes(), input.strides());
        if input.is_empty() {
            if let Some(dim) = self.dims(true).find(|&dim| sizes[dim] == 0) {
                bail!(op, Shape, "cannot reduce dimension {dim} of sizes {sizes:?}: it is empty");
            }
            return Ok(());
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
        let reduced = match kind {
            Kind::ArgMax | Kind::ArgMin => Walk::over(sizes, self.dims(true).rev(), [(strides, 1)]),
            _ => Walk::over(sizes, by_memory(true), [(strides, 1)]),
        };

        let plan = Plan { kind, input, values, indices, kept, reduced };
        if input.is_cpu() {
            return super::cpu::run(op, &plan);
        }
        on_gpu!(op, super::gpu::run(op, &plan))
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

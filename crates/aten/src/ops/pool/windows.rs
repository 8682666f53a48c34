//! Where the windows of a pool lie.
//!
//! A kernel sees its tensors as packed `[planes, depth, height, width, inner]`. The channels of a
//! contiguous tensor are among the planes, and those of a channels-last one are the inner dimension. A
//! pool of fewer dimensions has sizes of 1 in front.

use super::PoolOptions;
use crate::array::Array;
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::Dims;
use crate::{MemoryFormat, Result, ScalarType, Tensor, TensorOptions};

/// The windows along one dimension.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) input: i64,
    pub(super) output: i64,
    /// With 0 the windows are adaptive: each covers an equal share of the input, rounded outwards.
    pub(super) kernel: i64,
    pub(super) stride: i64,
    pub(super) padding: i64,
    pub(super) dilation: i64,
}

impl Axis {
    const UNIT: Self = Self { input: 1, output: 1, kernel: 1, stride: 1, padding: 0, dilation: 1 };
}

/// The windows of one call, and the layout of its tensors.
#[derive(Clone, Copy)]
pub(super) struct Windows {
    pub(super) axes: [Axis; 3],
    pub(super) count_include_pad: bool,
    pub(super) divisor_override: Option<i64>,
    pub(super) dims: usize,
    batch: Option<i64>,
    channels: i64,
    format: MemoryFormat,
}

/// A list with a value for each of `dims` dimensions, from one that may have a single value for all.
pub(super) fn each(op: Op, name: &str, values: &[i64], dims: usize, least: i64) -> Result<Dims> {
    let fits = values.len() == 1 || values.len() == dims;
    ensure!(op, fits, InvalidArgument, "the {name} {values:?} does not suit {dims} dimensions");
    let most = i32::MAX.into();
    ensure!(
        op,
        values.iter().all(|value| (least..=most).contains(value)),
        InvalidArgument,
        "the {name} must be from {least} to {most}, and is {values:?}"
    );
    Ok(values.iter().copied().cycle().take(dims).collect())
}

/// Splits sizes into those of the batch and the channels, and the `dims` that are pooled.
pub(super) fn split(op: Op, sizes: &[i64], dims: usize) -> Result<(Dims, Dims)> {
    ensure!(
        op,
        (dims + 1..=dims + 2).contains(&sizes.len()),
        Shape,
        "expected a tensor of rank {} or {}, got sizes {sizes:?}",
        dims + 1,
        dims + 2
    );
    let (leading, pooled) = sizes.split_at(sizes.len() - dims);
    Ok((leading.into(), pooled.into()))
}

/// Refuses a size of 0 among the last `count`.
pub(super) fn check_filled(op: Op, sizes: &[i64], count: usize) -> Result<()> {
    let is_filled = !sizes[sizes.len() - count..].contains(&0);
    ensure!(op, is_filled, Shape, "the last {count} of the sizes {sizes:?} must be above 0");
    Ok(())
}

impl Windows {
    /// Windows of one element.
    fn new(op: Op, input: &Tensor, dims: usize) -> Result<Self> {
        let (leading, pooled) = split(op, input.sizes(), dims)?;
        let mut axes = [Axis::UNIT; 3];
        for (axis, size) in axes[3 - dims..].iter_mut().zip(pooled) {
            (axis.input, axis.output) = (size, size);
        }
        let (batch, channels, format) = match leading[..] {
            [batch, channels] => (Some(batch), channels, input.array().suggested_format()),
            _ => (None, leading[0], MemoryFormat::Contiguous),
        };
        let (count_include_pad, divisor_override) = (true, None);
        Ok(Self { axes, count_include_pad, divisor_override, dims, batch, channels, format })
    }

    pub(super) fn sliding(
        op: Op,
        input: &Tensor,
        dims: usize,
        kernel: &[i64],
        options: &PoolOptions,
    ) -> Result<Self> {
        let (mut windows, sizes) = (Self::new(op, input, dims)?, input.sizes());
        check_filled(op, sizes, dims + 1)?;
        let kernel = each(op, "kernel size", kernel, dims, 1)?;
        crate::base::shape::checked_numel(op, &kernel)?;
        let stride = if options.stride.is_empty() { &kernel } else { &options.stride };
        let stride = each(op, "stride", stride, dims, 1)?;
        let padding = each(op, "padding", &options.padding, dims, 0)?;
        let dilation = each(op, "dilation", &options.dilation, dims, 1)?;
        for (at, axis) in windows.axes[3 - dims..].iter_mut().enumerate() {
            ensure!(
                op,
                padding[at] <= kernel[at] / 2,
                InvalidArgument,
                "the padding {padding:?} is more than half of the kernel size {kernel:?}"
            );
            let (step, extent) = (stride[at], (kernel[at] - 1) * dilation[at] + 1);
            let spare = 2 * padding[at] - extent + if options.ceil_mode { step - 1 } else { 0 };
            let last = axis.input.saturating_add(spare).div_euclid(step);
            let starts_outside = last * step - padding[at] >= axis.input;
            let output = last.saturating_add(if starts_outside { 0 } else { 1 });
            ensure!(
                op,
                output > 0,
                Shape,
                "sizes {sizes:?} with the padding {padding:?} are too small for the kernel size \
                 {kernel:?} with the dilation {dilation:?}"
            );
            let (kernel, padding, dilation) = (kernel[at], padding[at], dilation[at]);
            *axis = Axis { output, kernel, stride: step, padding, dilation, ..*axis };
        }
        windows.count_include_pad = options.count_include_pad;
        windows.divisor_override = options.divisor_override;
        Ok(windows)
    }

    pub(super) fn adaptive(op: Op, input: &Tensor, dims: usize, output: &[i64]) -> Result<Self> {
        let (mut windows, sizes) = (Self::new(op, input, dims)?, input.sizes());
        let outputs = each(op, "output size", output, dims, 0)?;
        for (axis, output) in windows.axes[3 - dims..].iter_mut().zip(outputs) {
            if axis.input.checked_mul(output + 1).is_none() {
                bail!(op, Shape, "sizes {sizes:?} are too large to divide into {output} windows");
            }
            (axis.output, axis.kernel) = (output, 0);
        }
        Ok(windows)
    }

    fn sizes(&self, size: impl Fn(&Axis) -> i64) -> Dims {
        let pooled = self.axes[3 - self.dims..].iter().map(size);
        self.batch.into_iter().chain([self.channels]).chain(pooled).collect()
    }

    pub(super) fn input_sizes(&self) -> Dims {
        self.sizes(|axis| axis.input)
    }

    pub(super) fn output_sizes(&self) -> Dims {
        self.sizes(|axis| axis.output)
    }

    pub(super) fn inner(&self) -> usize {
        if self.format == MemoryFormat::Contiguous { 1 } else { self.channels as usize }
    }

    /// A new array in the kernels' layout.
    pub(super) fn empty(&self, op: Op, sizes: &[i64], options: TensorOptions) -> Result<Array> {
        op.empty_with(sizes, options.with_memory_format(self.format))
    }

    /// `array`, or a copy of it, in the kernels' layout and in `dtype`.
    pub(super) fn pack(&self, op: Op, array: &Array, dtype: ScalarType) -> Result<Array> {
        if array.dtype() == dtype && array.is_contiguous_in(self.format) {
            return Ok(array.clone());
        }
        op.copy_to(array, TensorOptions::from(dtype).with_memory_format(self.format), false)
    }
}

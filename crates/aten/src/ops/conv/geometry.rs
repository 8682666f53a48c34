//! [`Geometry`], which says what a convolution multiplies with what.

use super::ConvOptions;
use crate::array::Array;
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::{Dims, checked_numel};
use crate::{MemoryFormat, Result};

/// The longest that a padded dimension may be, so that sums of a few positions cannot overflow.
const LONGEST: i128 = 1 << 60;

/// One dimension of space. Through tap `t` of the kernel, position `p` of the output meets position
/// `p * stride + t * dilation - padding` of the input, if there is one.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) input: i64,
    pub(super) output: i64,
    pub(super) kernel: i64,
    pub(super) stride: i64,
    /// This and the padding may be negative in a [`Phase`].
    pub(super) dilation: i64,
    pub(super) padding: i64,
}

/// The input and the output are those of the plain convolution, so a transposed one goes from its
/// geometry's output to its input.
#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub(super) batch: i64,
    pub(super) groups: i64,
    /// The channels of one group.
    pub(super) inputs: i64,
    pub(super) outputs: i64,
    /// The last `rank` are real, and the others have one position.
    pub(super) axes: [Axis; 3],
    pub(super) rank: usize,
    /// That of the results.
    pub(super) format: MemoryFormat,
    /// Whether the factors hold two terms in each element. See Note [Pairs].
    pub(super) is_paired: bool,
}

/// One of a geometry's three tensors.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Input,
    Weight,
    Output,
}

/// The positions of the input that are a whole number of strides from `first`. They all meet the same
/// taps, so their gradient is a plain convolution of the output's, along `axis`.
#[derive(Clone, Copy)]
pub(super) struct Phase {
    pub(super) first: i64,
    pub(super) first_tap: i64,
    pub(super) tap_step: i64,
    pub(super) axis: Axis,
}

impl Axis {
    const UNIT: Self = Self { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, padding: 0 };

    /// The position in the input, which may lie in the padding.
    #[inline]
    pub(super) fn meets(self, position: i64, tap: i64) -> i64 {
        position * self.stride + tap * self.dilation - self.padding
    }

    /// The phases that meet any tap.
    pub(super) fn phases(self) -> Vec<Phase> {
        let (mut common, mut rest) = (self.stride, self.dilation);
        while rest > 0 {
            (common, rest) = (rest, common % rest);
        }
        let tap_step = self.stride / common;
        let phase = |first_tap| {
            let start = self.meets(0, first_tap);
            let first = start.rem_euclid(self.stride);
            let axis = Self {
                input: self.output,
                output: (self.input - first + self.stride - 1) / self.stride,
                kernel: (self.kernel - first_tap + tap_step - 1) / tap_step,
                stride: 1,
                dilation: -self.dilation / common,
                padding: start.div_euclid(self.stride),
            };
            (first < self.input).then_some(Phase { first, first_tap, tap_step, axis })
        };
        (0..tap_step.min(self.kernel)).filter_map(phase).collect()
    }
}

impl Geometry {
    /// Checks the arguments of a convolution, but for its bias.
    pub(super) fn new(op: Op, x: &Array, w: &Array, options: &ConvOptions<'_>) -> Result<Self> {
        op.check_same_dtype(x, w)?;
        op.check_same_device(x, w)?;
        let (input, weight, groups) = (x.sizes(), w.sizes(), options.groups);
        ensure!(
            op,
            (3..=5).contains(&weight.len()) && input.len() == weight.len(),
            Shape,
            "expected an input and a weight of one rank from 3 to 5, got sizes {input:?} and {weight:?}"
        );
        ensure!(op, groups > 0, InvalidArgument, "expected at least one group, got {groups}");
        ensure!(
            op,
            weight[0] >= groups && weight[0] % groups == 0,
            Shape,
            "the first dimension of a weight of sizes {weight:?} cannot form {groups} equal groups"
        );
        let Some(inputs) = weight[1].checked_mul(groups) else {
            bail!(op, Shape, "{groups} groups of {} channels are too many", weight[1]);
        };
        let channels = if options.transposed { weight[0] } else { inputs };
        ensure!(
            op,
            input[1] == channels,
            Shape,
            "a weight of sizes {weight:?} in {groups} groups takes {channels} channels, and the \
             input has sizes {input:?}"
        );
        ensure!(
            op,
            !weight[2..].contains(&0) && (input[..2].contains(&0) || !x.is_empty()),
            Shape,
            "only samples and channels may be none, got sizes {input:?} and a weight of {weight:?}"
        );

        let (rank, mut axes) = (weight.len() - 2, [Axis::UNIT; 3]);
        for (dim, axis) in axes[3 - rank..].iter_mut().enumerate() {
            *axis = checked_axis(op, dim, &input[2..], &weight[2..], options)?;
        }
        let format = match x.suggested_format() {
            MemoryFormat::Contiguous => w.suggested_format(),
            format => format,
        };
        let (batch, inputs, outputs) = (input[0], weight[1], weight[0] / groups);
        let geometry =
            Self { batch, groups, inputs, outputs, axes, rank, format, is_paired: false };
        checked_numel(op, &geometry.result_sizes(options.transposed))?;
        Ok(geometry)
    }

    fn sizes(&self, first: [i64; 2], size: fn(&Axis) -> i64) -> Dims {
        first.into_iter().chain(self.axes[3 - self.rank..].iter().map(size)).collect()
    }

    pub(super) fn sizes_of(&self, side: Side) -> Dims {
        let Self { batch, groups, inputs, outputs, .. } = *self;
        match side {
            Side::Input => self.sizes([batch, groups * inputs], |axis| axis.input),
            Side::Weight => self.sizes([groups * outputs, inputs], |axis| axis.kernel),
            Side::Output => self.sizes([batch, groups * outputs], |axis| axis.output),
        }
    }

    pub(super) fn result_sizes(&self, transposed: bool) -> Dims {
        self.sizes_of(if transposed { Side::Input } else { Side::Output })
    }

    /// The number of positions in one channel of the output.
    pub(super) fn pixels(&self) -> i64 {
        self.axes.iter().map(|axis| axis.output).product()
    }

    pub(super) fn taps(&self) -> i64 {
        self.axes.iter().map(|axis| axis.kernel).product()
    }

    /// Whether the channels of a pixel lie side by side. Otherwise each channel is a plane.
    pub(super) fn is_interleaved(&self) -> bool {
        self.format != MemoryFormat::Contiguous
    }

    /// Whether each position of the output meets the same one of the input, and no other.
    pub(super) fn is_pointwise(&self) -> bool {
        let is_plain = |a: &Axis| (a.kernel, a.stride, a.padding, a.input) == (1, 1, 0, a.output);
        self.axes.iter().all(is_plain)
    }
}

fn checked_axis(
    op: Op,
    dim: usize,
    sizes: &[i64],
    kernel: &[i64],
    options: &ConvOptions<'_>,
) -> Result<Axis> {
    let setting = |name: &str, list: &[i64], least: i64| {
        let rank = sizes.len();
        ensure!(
            op,
            (list.len() == 1 || list.len() == rank) && list.iter().all(|&value| value >= least),
            InvalidArgument,
            "the {name} needs a number of at least {least} for each of {rank} dimensions, or one \
             for all, got {list:?}"
        );
        Ok(i128::from(list[dim % list.len()]))
    };
    let stride = setting("stride", &options.stride, 1)?;
    let dilation = setting("dilation", &options.dilation, 1)?;
    let (size, reach) = (i128::from(sizes[dim]), dilation * i128::from(kernel[dim] - 1));
    let both_ends = match &options.padding {
        Some(padding) => 2 * setting("padding", padding, 0)?,
        None if stride == 1 && !options.transposed => reach,
        None => bail!(
            op,
            InvalidArgument,
            "a strided or transposed convolution cannot pad to the same size"
        ),
    };
    let (input, output) = if options.transposed {
        let extra = setting("output padding", &options.output_padding, 0)?;
        ensure!(
            op,
            extra < stride.max(dilation),
            InvalidArgument,
            "an output padding of {extra} is not less than the stride {stride} or the dilation \
             {dilation}"
        );
        let input = (size - 1) * stride + reach + extra + 1 - both_ends;
        ensure!(
            op,
            input > 0,
            Shape,
            "an input of {sizes:?} and a kernel of {kernel:?} leave a result of size {input}"
        );
        (input, size)
    } else {
        ensure!(
            op,
            size + both_ends > reach,
            Shape,
            "a kernel of {kernel:?} spans {} positions, and an input of {sizes:?} has {} with its \
             padding",
            reach + 1,
            size + both_ends
        );
        (size, (size + both_ends - reach - 1) / stride + 1)
    };
    let padded = input + both_ends;
    ensure!(op, padded <= LONGEST, Shape, "a padded size of {padded} is too large");
    Ok(Axis {
        input: input as i64,
        output: output as i64,
        kernel: kernel[dim],
        // A step that is never taken may be of any length.
        stride: if output > 1 { stride as i64 } else { 1 },
        dilation: if reach > 0 { dilation as i64 } else { 1 },
        padding: (both_ends / 2) as i64,
    })
}

//! The one primitive behind every mode of resizing.
//!
//! Along each dimension a resize is a banded matrix: a new element is a weighted sum of a run of old ones,
//! and the runs only move forwards. So the transpose, which is the gradient, is banded too, and gathers.
//!
//! A kernel sees its tensors as packed `[planes, depth, height, width, inner]`, where the inner dimension
//! has the channels of a channels-last tensor.

mod cpu;
#[cfg(feature = "cuda")]
pub(super) mod gpu;

use crate::array::Array;
use crate::base::op::Op;
use crate::base::shape::Dims;
use crate::tensor::{Derivatives, Primitive};
use crate::{MemoryFormat, Result, TensorOptions};

/// The weights of a band.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Filter {
    /// The identity.
    Same,
    /// The element under the new one's first corner.
    Corner,
    /// The element under its centre.
    Centre,
    /// Two or four neighbours, where those past an end stand for the element at that end.
    Linear,
    Cubic,
    /// Those curves, stretched where the tensor shrinks, cut at the ends, and scaled to a sum of 1.
    WideLinear,
    WideCubic,
}

/// The matrix of one dimension.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    filter: Filter,
    input: i64,
    output: i64,
    /// The old elements for each new one.
    step: f64,
    align_corners: bool,
}

impl Axis {
    pub(super) fn new(
        filter: Filter,
        [input, output]: [i64; 2],
        factor: Option<f64>,
        align_corners: bool,
    ) -> Self {
        let step = match factor {
            _ if align_corners && output == 1 => 0.0,
            _ if align_corners => (input - 1) as f64 / (output - 1) as f64,
            Some(factor) => (1.0 / factor).min(i64::MAX as f64),
            None => input as f64 / output as f64,
        };
        // As in PyTorch, some filters leave a dimension that keeps its size alone, whatever its factor.
        let heeds_factor = matches!(filter, Filter::Corner | Filter::Centre | Filter::Cubic);
        let is_same = input == output && (step == 1.0 || !heeds_factor);
        let filter = if is_same { Filter::Same } else { filter };
        Self { filter, input, output, step, align_corners }
    }

    /// How far the filter reaches to each side, in old elements.
    fn radius(&self) -> f64 {
        match self.filter {
            Filter::Same | Filter::Corner | Filter::Centre => 0.0,
            Filter::Linear => 1.0,
            Filter::Cubic => 2.0,
            Filter::WideLinear => self.step.max(1.0),
            Filter::WideCubic => 2.0 * self.step.max(1.0),
        }
    }

    /// A bound on the length of a band.
    fn taps(&self) -> i64 {
        ((2.0 * self.radius().ceil() + 1.0) as i64).min(self.input)
    }
}

/// Resizes the dimensions after the first two of a floating-point tensor, which are the last of `axes`.
#[derive(Clone, Copy)]
pub(super) struct Resample {
    pub(super) axes: [Axis; 3],
    pub(super) format: MemoryFormat,
    pub(super) transposed: bool,
}

impl Resample {
    /// The size of each axis in the tensor that is read, and in the one that is written.
    fn sizes(&self) -> [[i64; 3]; 2] {
        let (inputs, outputs) =
            (self.axes.map(|axis| axis.input), self.axes.map(|axis| axis.output));
        if self.transposed { [outputs, inputs] } else { [inputs, outputs] }
    }

    fn inner(&self, x: &Array) -> i64 {
        if self.format == MemoryFormat::Contiguous { 1 } else { x.sizes()[1] }
    }
}

impl Primitive for Resample {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, input: &Array) -> Result<Array> {
        let layout = TensorOptions::from(input.dtype()).with_memory_format(self.format);
        let x = match input.is_contiguous_in(self.format) {
            true => input.clone(),
            false => op.copy_to(input, layout, false)?,
        };
        let mut sizes = Dims::from_slice(&x.sizes()[..2]);
        sizes.extend_from_slice(&self.sizes()[1][5 - x.rank()..]);
        let out = op.empty_with(&sizes, layout.with_device(x.device()))?;
        match x.is_cpu() {
            _ if out.is_empty() => Ok(()),
            _ if self.axes.iter().all(|axis| axis.filter == Filter::Same) => op.copy(&out, &x),
            true => cpu::resample(op, self, &out, &x),
            false => on_gpu!(op, gpu::resample(op, self, &out, &x)),
        }?;
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let transpose = Self { transposed: !self.transposed, ..*self };
        d.of(0, [], move |grad, []| Op::new("backward").call(transpose, grad));
    }
}

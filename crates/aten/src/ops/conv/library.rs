//! Convolution by the vendor's library, which has kernels for the tensor cores.

use hip_rt::routine::{self, Convolution, Routine};

use super::adjoint::fill;
use super::geometry::{Axis, Geometry, Side};
use crate::array::Array;
use crate::base::op::Op;
use crate::gpu::number;
use crate::{Result, ScalarType, allow_tf32, is_deterministic};

/// Whether our own kernels are the faster.
fn is_ours(geometry: &Geometry, result: Side, out: &Array) -> bool {
    let is_wide = out.element_size() > 2;
    if geometry.inputs == 1 && geometry.outputs == 1 {
        // The library's depthwise kernels are good for 16-bit floats, but for the input of a stride.
        return match result {
            Side::Output => is_wide,
            Side::Input => is_wide || (!geometry.is_interleaved() && geometry.axes[2].stride > 1),
            Side::Weight => is_wide && !geometry.is_interleaved(),
        };
    }
    // With no tensor cores to use, ours fills the device with a small result by splitting its sums.
    let is_small = out.numel() <= 1 << 18
        && out.numel().saturating_mul(geometry.inputs * geometry.taps()) < 1 << 31;
    is_small
        && matches!(result, Side::Output)
        && geometry.groups == 1
        && out.dtype() == ScalarType::Float
        && !allow_tf32()
}

/// Writes `result`, which is new, from the other two of the input, the weight and the output. It gives
/// `false` if our own kernels must.
pub(super) fn convolve(
    op: Op,
    geometry: &Geometry,
    (result, out): (Side, &Array),
    factors: [&Array; 2],
    bias: Option<&Array>,
) -> Result<bool> {
    let Geometry { batch, groups, inputs, outputs, format, .. } = *geometry;
    let (Some(number), [Some(depth), Some(height), Some(width)]) =
        (number(out.dtype()), geometry.axes.map(describe))
    else {
        return Ok(false);
    };
    if is_ours(geometry, result, out) {
        return Ok(false);
    }
    let gpu = op.launcher(out.device())?;
    let Some(plan) = gpu.plan(Routine::Convolution(Convolution {
        number,
        result: match result {
            Side::Input => routine::Side::Input,
            Side::Weight => routine::Side::Weight,
            Side::Output => routine::Side::Output,
        },
        batch,
        groups,
        channels: [inputs, outputs],
        axes: [depth, height, width],
        channels_last: geometry.is_interleaved(),
        adds: bias.is_some(),
        tf32: allow_tf32(),
        deterministic: is_deterministic(),
    })) else {
        return Ok(false);
    };
    // Adding it afterwards would round twice.
    if bias.is_some() {
        fill(op, out, bias)?;
    }
    let (a, b) = (gpu.packed(factors[0], format)?, gpu.packed(factors[1], format)?);
    let (a, b, out) = ((&a, false), (&b, false), (out, true));
    let operands = match result {
        Side::Input => [out, b, a],
        Side::Weight => [a, out, b],
        Side::Output => [a, b, out],
    };
    // SAFETY: the three are packed, with the geometry's sizes, and the result is new.
    unsafe { gpu.run_plan(&plan, &operands) }
}

/// The axis with paddings and a stride that give its output's size, if there are any. A transposed
/// convolution may have a longer input than those allow.
fn describe(axis: Axis) -> Option<routine::Axis> {
    let Axis { input, output, kernel, stride, dilation, padding } = axis;
    // Padding to the same size puts any odd position at the end.
    [padding, padding + 1].into_iter().find_map(|after| {
        let slack = input + padding + after - dilation * (kernel - 1) - 1;
        let stride = if output == 1 { slack + 1 } else { stride };
        let axis =
            routine::Axis { input, output, kernel, stride, dilation, padding: [padding, after] };
        (slack >= 0 && slack / stride + 1 == output).then_some(axis)
    })
}

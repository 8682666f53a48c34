//! Convolution by the vendor's library, which has kernels for the tensor cores.

use hip_rt::routine::{self, Convolution, Routine};

use super::geometry::{Axis, Geometry, Side};
use crate::array::Array;
use crate::base::op::Op;
use crate::gpu::number;
use crate::{Result, ScalarType, allow_tf32, is_deterministic};

/// With no tensor cores to use, our own kernel is the faster one below this many multiplications, since
/// it splits its sums to fill the device.
const SMALL_IN_FLOAT32: i64 = 1 << 31;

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
    let products = [batch, groups, outputs, inputs, geometry.pixels(), geometry.taps()];
    let is_small = products.into_iter().fold(1, i64::saturating_mul) < SMALL_IN_FLOAT32;
    if is_small && groups == 1 && out.dtype() == ScalarType::Float && !allow_tf32() {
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
    bias.map(|bias| op.copy(&out.swap_with_last(1), bias)).transpose()?;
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

//! Resizing on a GPU. One small kernel writes the bands of every dimension, and the next applies them all.

use bytemuck::{NoUninit, Pod, Zeroable};

use super::{Filter, Resample};
use crate::array::Array;
use crate::base::dispatch::FLOATING;
use crate::base::op::Op;
use crate::gpu::{Divider, Kernels, VECTOR_BYTES, blocks, constants};
use crate::{Result, ScalarType};

const BLOCK: usize = 256;

/// Where the channels do not come in vectors, a thread shares its bands among this many planes.
const PLANES: usize = 4;

pub(in crate::ops::image) static KERNELS: Kernels = Kernels::new(
    "resample.hip",
    include_str!("resample.hip"),
    &["tabulate", "blend_planes", "blend_vectors", "pick_planes", "pick_vectors"],
)
.with_dtypes(FLOATING)
.with_constants(constants![
    PLANES,
    SAME = Filter::Same,
    CENTRE = Filter::Centre,
    LINEAR = Filter::Linear,
    CUBIC = Filter::Cubic,
    WIDE_LINEAR = Filter::WideLinear,
]);

/// As in resample.hip.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Axis {
    written: Divider,
    input: i64,
    output: i64,
    filter: i64,
    align_corners: i64,
    taps: i64,
    step: f64,
    radius: f64,
}

/// As in resample.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Problem {
    axes: [Axis; 3],
    pieces: Divider,
    planes: i64,
    count: i64,
    transposed: i64,
    spans_each: i64,
    weights_each: i64,
}

pub(super) fn resample(op: Op, resample: &Resample, out: &Array, x: &Array) -> Result<()> {
    let (gpu, inner, [_, written]) =
        (op.launcher(x.device())?, resample.inner(x), resample.sizes());
    let axes: [Axis; 3] = std::array::from_fn(|dim| {
        let axis @ super::Axis { filter, input, output, step, align_corners } = resample.axes[dim];
        let (written, taps, radius) =
            (Divider::new(written[dim] as u64), axis.taps(), axis.radius());
        let (filter, align_corners) = (filter as i64, align_corners.into());
        Axis { written, input, output, filter, align_corners, taps, step, radius }
    });
    let most = |size: fn(&Axis) -> i64| axes.iter().map(size).fold(1, i64::max);
    let spans_each = most(|axis| axis.input.saturating_add(axis.output));
    let weights_each = most(|axis| axis.output.saturating_mul(axis.taps));

    let (lanes, positions) =
        ((VECTOR_BYTES / x.element_size()) as i64, written.iter().product::<i64>());
    let planes = out.numel() / inner / positions;
    let has_vectors =
        inner % lanes == 0 && x.is_aligned(VECTOR_BYTES) && out.is_aligned(VECTOR_BYTES);
    let ([blend, pick], pieces, groups) = match has_vectors {
        true => (["blend_vectors", "pick_vectors"], inner / lanes, planes),
        false => (["blend_planes", "pick_planes"], inner, (planes - 1) / PLANES as i64 + 1),
    };
    let (count, transposed) = (groups * positions * pieces, resample.transposed.into());
    let pieces = Divider::new(pieces as u64);
    let problem = Problem { axes, pieces, planes, count, transposed, spans_each, weights_each };

    let grid = blocks(count as usize, BLOCK);
    if !resample.transposed && axes.iter().all(|axis| axis.radius == 0.0) {
        let mut launch = gpu.launch(gpu.kernel(&KERNELS, pick, x.dtype())?, grid, BLOCK as u32);
        // SAFETY: the tensors are packed and have the axes' sizes, and each position is cut to them.
        return unsafe { launch.arg(problem).writing(out).reading(x).run() };
    }

    let spans = op.empty(&[3, spans_each, 2], ScalarType::Long, x.device())?;
    let weights = op.empty(&[3, weights_each], x.dtype().op_math(), x.device())?;
    let tabulate = gpu.kernel(&KERNELS, "tabulate", x.dtype())?;
    let mut launch = gpu.launch(tabulate, [blocks(spans_each as usize, BLOCK), 3], BLOCK as u32);
    // SAFETY: the tables have room for the bands of each axis, none of which is longer than `taps`.
    unsafe { launch.arg(problem).writing(&spans).writing(&weights).run()? };
    let mut launch = gpu.launch(gpu.kernel(&KERNELS, blend, x.dtype())?, grid, BLOCK as u32);
    // SAFETY: the tensors are packed and have the axes' sizes, and each span is cut to them before use.
    unsafe { launch.arg(problem).reading(&spans).reading(&weights).writing(out).reading(x).run() }
}

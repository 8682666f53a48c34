//! Convolution on a GPU. The kernels gather from the input for each pair of a line and a term, so they
//! give a convolution where the lines are pixels and the terms are taps, and the gradient of its weight
//! where those change places.

use bytemuck::NoUninit;

use super::geometry::Geometry;
use crate::array::Array;
use crate::base::dispatch::FLOATING;
use crate::base::op::Op;
use crate::gpu::{Divider, GROUP_HEADER, Kernels, TILE, TILE_HEADER, blocks, constants};
use crate::{Result, ScalarType};

static CONVOLVE: Kernels = Kernels::new(
    "convolve.hip",
    include_str!("convolve.hip"),
    &["tiled", "direct", "along_taps", "across_samples", "add_parts"],
)
.with_dtypes(FLOATING)
.with_dtypes(&[ScalarType::Long])
.with_variants(&[&[("INDEX", "uint32_t")], &[("INDEX", "uint64_t")]])
.with_constants(constants![TILE, TAPS, SAMPLES])
.with_headers(&[GROUP_HEADER, TILE_HEADER]);

pub(crate) static KERNELS: &[&Kernels] = &[&CONVOLVE];

/// With no more channels than this in a group of the output, a tile would be mostly padding.
const FEW_CHANNELS: i64 = 4;
/// The taps that share each read of the output's gradient, where the channels are that few.
const TAPS: usize = 8;
/// The samples that share each read of a depthwise weight.
const SAMPLES: usize = 4;
/// Positions and offsets below this are computed in 32 bits.
const NARROW: i64 = 1 << 30;
/// The fewest terms in a part of a sum, and the most parts.
const SHORTEST_PART: i64 = 256;
const MOST_PARTS: i64 = 1024;

/// `Grid` in convolve.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Grid {
    count: i64,
    split: Divider,
    height: Divider,
    width: Divider,
    outer_is_fastest: i64,
    scale: [i64; 3],
    shift: [i64; 3],
    source: [i64; 4],
    own: [i64; 4],
}

/// `Problem` in convolve.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Problem {
    lines: Grid,
    terms: Grid,
    extent: [i64; 3],
    groups: i64,
    channels: Divider,
    source_group: i64,
    other: [i64; 2],
    result: [i64; 2],
    parts: i64,
    part_len: i64,
    inner: Divider,
    outer: Divider,
    lines_are_inner: i64,
    terms_are_inner: i64,
}

/// The kernels of convolve.hip that make the sums.
#[derive(Clone, Copy, PartialEq)]
enum Kernel {
    Tiled,
    Direct,
    AlongTaps,
    AcrossSamples,
}

impl Kernel {
    fn entry(self) -> &'static str {
        match self {
            Self::Tiled => "tiled",
            Self::Direct => "direct",
            Self::AlongTaps => "along_taps",
            Self::AcrossSamples => "across_samples",
        }
    }
}

pub(super) fn correlate(
    op: Op,
    geometry: &Geometry,
    out: &Array,
    [x, weight]: [&Array; 2],
    bias: Option<&Array>,
) -> Result<()> {
    launch(op, geometry, [x, weight, out], bias, false)
}

pub(super) fn weight_gradient(
    op: Op,
    geometry: &Geometry,
    out: &Array,
    [x, y]: [&Array; 2],
) -> Result<()> {
    launch(op, geometry, [x, out, y], None, true)
}

/// The grid of the pixels and that of the taps, each with the steps to the next group and to the next
/// channel in its own tensor.
fn grids(
    geometry: &Geometry,
    tensors: [&Array; 3],
    channels_are_fastest: bool,
) -> [(Grid, [i64; 2]); 2] {
    let (axes, [x, w, y]) = (geometry.axes, tensors.map(Array::strides));
    let divider = |n: i64| Divider::new(n as u64);
    let pixels = Grid {
        count: geometry.batch * geometry.pixels(),
        split: divider(geometry.pixels()),
        height: divider(axes[1].output),
        width: divider(axes[2].output),
        outer_is_fastest: 0,
        scale: axes.map(|axis| axis.stride),
        shift: axes.map(|axis| -axis.padding),
        source: [x[0], x[2], x[3], x[4]],
        own: [y[0], y[2], y[3], y[4]],
    };
    let taps = Grid {
        count: geometry.inputs * geometry.taps(),
        split: divider(if channels_are_fastest { geometry.inputs } else { geometry.taps() }),
        height: divider(axes[1].kernel),
        width: divider(axes[2].kernel),
        outer_is_fastest: channels_are_fastest.into(),
        scale: axes.map(|axis| axis.dilation),
        shift: [0; 3],
        source: [x[1], x[2], x[3], x[4]],
        own: [w[2], w[3], w[4], w[5]],
    };
    [(pixels, [y[1].wrapping_mul(geometry.outputs), y[1]]), (taps, [w[0], w[1]])]
}

/// Writes the weight if `for_weight`, and otherwise the output.
fn launch(
    op: Op,
    geometry: &Geometry,
    tensors @ [x, w, y]: [&Array; 3],
    bias: Option<&Array>,
    for_weight: bool,
) -> Result<()> {
    let (gpu, dtype) = (op.launcher(x.device())?, x.dtype());
    let Geometry { groups, inputs, outputs, axes, .. } = *geometry;
    let (is_direct, is_interleaved) = (outputs <= FEW_CHANNELS, geometry.is_interleaved());
    let [pixels, taps] = grids(geometry, tensors, is_interleaved && !is_direct);
    let ((lines, result), (terms, other), out, factor) =
        if for_weight { (taps, pixels, w, y) } else { (pixels, taps, y, w) };

    // A sum is cut into parts where there are too few results to occupy the device.
    let tiles = |count: i64| (count as usize).div_ceil(TILE);
    let results = out.numel() as usize;
    let (mut chosen, block, mut items, per_block) = match is_direct {
        true if for_weight && !is_interleaved => {
            let width = axes[2].kernel as usize;
            (Kernel::AlongTaps, [256, 1], results / width * width.div_ceil(TAPS), 1)
        }
        true => (Kernel::Direct, [256, 1], results, 256),
        false => {
            let tiles = groups as usize * tiles(lines.count) * tiles(outputs);
            (Kernel::Tiled, [TILE as u32 / 4; 2], tiles, 1)
        }
    };
    // All the threads of a block of `along_taps` share a part.
    let (blocks_each, shortest) =
        if chosen == Kernel::AlongTaps { (32, 8 * SHORTEST_PART) } else { (4, SHORTEST_PART) };
    let wanted =
        blocks_each * gpu.properties().multiprocessors() as usize / items.div_ceil(per_block);
    let parts = (wanted as i64).min(terms.count / shortest).clamp(1, MOST_PARTS);
    let mut lines_at_once = lines.count;
    if chosen == Kernel::Direct && !for_weight && inputs == 1 && parts == 1 {
        let samples = geometry.batch as usize;
        (chosen, lines_at_once) = (Kernel::AcrossSamples, geometry.pixels());
        items = results / samples * samples.div_ceil(SAMPLES);
    }
    let partial = (parts > 1)
        .then(|| op.empty(&[parts, out.numel()], dtype.op_math(), x.device()))
        .transpose()?;

    let lines_are_inner = !is_interleaved || (for_weight && !is_direct);
    let sides = [lines_at_once, groups * outputs].map(|count| Divider::new(count as u64));
    let problem = Problem {
        lines,
        terms,
        extent: axes.map(|axis| axis.input),
        groups,
        channels: Divider::new(outputs as u64),
        source_group: x.strides()[1].wrapping_mul(inputs),
        other,
        result,
        parts,
        part_len: (terms.count - 1) / parts + 1,
        inner: sides[usize::from(!lines_are_inner)],
        outer: sides[usize::from(lines_are_inner)],
        lines_are_inner: lines_are_inner.into(),
        terms_are_inner: (is_interleaved != for_weight).into(),
    };
    let spans = tensors
        .map(|array| array.numel().max((array.byte_range().len() / array.element_size()) as i64));
    let reaches =
        axes.map(|a| a.input + a.output * a.stride + a.kernel * a.dilation.abs() + a.padding.abs());
    let is_wide =
        spans.into_iter().chain(reaches).any(|n| n >= NARROW) || out.numel() * parts >= NARROW;
    let kernel = |entry| gpu.variant(&CONVOLVE, is_wide.into(), entry, dtype);

    let grid = blocks(items * parts as usize, per_block);
    let mut launch = gpu.launch(kernel(chosen.entry())?, grid, block);
    launch.writing(partial.is_none().then_some(out)).writing(partial.as_ref());
    // SAFETY: the grids have the tensors' own sizes and strides, `partial` has each part of each
    // result, and the bias is contiguous.
    unsafe { launch.reading(x).reading(factor).reading(bias).arg(problem).run() }?;
    let Some(partial) = &partial else { return Ok(()) };
    let mut launch = gpu.launch(kernel("add_parts")?, blocks(results, 256), 256);
    // SAFETY: as above.
    unsafe { launch.writing(out).reading(partial).reading(bias).arg(problem).run() }
}

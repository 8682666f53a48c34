//! Sampling on a GPU.

use bytemuck::NoUninit;

use super::GridPadding;
use super::sampler::Sampler;
use crate::array::Array;
use crate::base::op::Op;
use crate::gpu::{Kernels, blocks, constants};
use crate::{Result, ScalarType};

const BLOCK: usize = 256;

/// The channels that share a thread's taps.
const CHANNELS: i64 = 16;

pub(in crate::ops::image) static KERNELS: Kernels = Kernels::new(
    "sample.hip",
    include_str!("sample.hip"),
    &["nearest2", "linear2", "cubic2", "nearest3", "linear3"],
)
.with_dtypes(&[ScalarType::Float, ScalarType::Double])
.with_constants(constants![ZEROS = GridPadding::Zeros, REFLECTION = GridPadding::Reflection]);

/// As in sample.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Problem {
    extents: [i64; 3],
    orders: [i64; 3],
    padding: i64,
    align_corners: i64,
    spreads: i64,
    channels: i64,
    points: i64,
    channels_each: i64,
    points_each: i64,
    count: i64,
}

pub(super) fn transfer(
    op: Op,
    sampler: &Sampler,
    spreads: bool,
    [out, from, grid]: [&Array; 3],
) -> Result<()> {
    let Sampler { dims, extents, taps, padding, align_corners, orders } = *sampler;
    let (batch, channels) = (out.sizes()[0], out.sizes()[1]);
    let points = grid.numel() / batch / dims as i64;
    // A thread that has a whole channel to itself adds in the order of the points.
    let (channels_each, points_each) =
        if spreads && crate::is_deterministic() { (1, points) } else { (CHANNELS, 1) };
    let problem = Problem {
        extents,
        orders,
        padding: padding as i64,
        align_corners: align_corners.into(),
        spreads: spreads.into(),
        channels,
        points,
        channels_each,
        points_each,
        count: batch * ((channels - 1) / channels_each + 1) * (points / points_each),
    };
    let entry = match (taps, dims) {
        (1, 2) => "nearest2",
        (2, 2) => "linear2",
        (1, _) => "nearest3",
        (2, _) => "linear3",
        _ => "cubic2",
    };
    let gpu = op.launcher(out.device())?;
    let kernel = gpu.kernel(&KERNELS, entry, out.dtype())?;
    let mut launch = gpu.launch(kernel, blocks(problem.count as usize, BLOCK), BLOCK as u32);
    // SAFETY: the tensors are contiguous and have the problem's sizes, and each tap is checked before use.
    unsafe { launch.arg(problem).writing(out).reading(from).reading(grid).run() }
}

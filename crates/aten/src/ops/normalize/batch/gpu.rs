//! Batch norm on a GPU.

use bytemuck::NoUninit;

use super::channels::{Channels, Map};
use crate::array::Array;
use crate::base::dispatch::FLOATING;
use crate::base::op::Op;
use crate::gpu::{
    Divider, GROUP_HEADER, Kernels, Launch, Launcher, VECTOR_BYTES, blocks, constants,
};
use crate::ir::{Extent, Loop};
use crate::{Result, ScalarType};

pub(in crate::ops::normalize) static KERNELS: Kernels = Kernels::new(
    "batch_norm.hip",
    include_str!("channels.hip"),
    &["sum_parts", "finish_statistics", "finish_gradients", "map"],
)
.with_dtypes(FLOATING)
.with_variants(&[&[("WIDTH", "1")], &[("WIDTH", "lanes<T>")]])
.with_constants(constants![THREADS, FINISHERS])
.with_headers(&[GROUP_HEADER]);

/// The threads in a block that reads the tensor, and in one that joins the sums of a channel.
const THREADS: usize = 256;
const FINISHERS: usize = 64;
/// A thread takes at least this many pieces, to repay what it does for its channel.
const FEWEST_PIECES: usize = 8;

/// `Pieces` in channels.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Pieces {
    slots: i64,
    count: i64,
    inner: Divider,
    is_interleaved: i64,
}

/// `PerChannel` in channels.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct PerChannel {
    address: u64,
    stride: i64,
    is_wide: i64,
}

impl PerChannel {
    fn of(vector: Option<&Array>) -> Self {
        vector.map_or(Self { address: 0, stride: 0, is_wide: 0 }, |vector| Self {
            address: vector.address(),
            stride: vector.strides()[0],
            is_wide: (vector.dtype() == vector.dtype().op_math()).into(),
        })
    }
}

/// How the threads share out tensors that are packed alike.
struct Plan {
    gpu: Launcher,
    dtype: ScalarType,
    channels: Channels,
    /// The elements in a piece.
    width: usize,
    pieces: Pieces,
    grid: [u32; 2],
    block: [u32; 2],
}

impl Plan {
    fn new(op: Op, channels: Channels, x: &Array, others: [Option<&Array>; 2]) -> Result<Self> {
        let (gpu, Channels { outer, count, inner }) = (op.launcher(x.device())?, channels);
        let (is_interleaved, lanes) = (inner == 1, VECTOR_BYTES / x.element_size());
        let is_aligned =
            others.into_iter().flatten().chain([x]).all(|a| a.is_aligned(VECTOR_BYTES));
        let is_even = if is_interleaved { count } else { inner }.is_multiple_of(lanes);
        let width = if is_aligned && is_even { lanes } else { 1 };
        let (slots, inner) =
            if is_interleaved { (count / width, 1) } else { (count, inner / width) };
        let count = outer * inner;

        let across = if is_interleaved { slots.next_power_of_two().min(32) } else { 1 };
        let down = (THREADS / across).min(count.next_power_of_two());
        let strips = blocks(slots, THREADS / down);
        let wanted = (4 * gpu.properties().multiprocessors() as usize).div_ceil(strips as usize);
        let parts = wanted.min(count / (down * FEWEST_PIECES)).max(1);
        let pieces = Pieces {
            slots: slots as i64,
            count: count as i64,
            inner: Divider::new(inner as u64),
            is_interleaved: is_interleaved.into(),
        };
        let (grid, block) = ([strips, parts as u32], [(THREADS / down) as u32, down as u32]);
        Ok(Self { gpu, dtype: x.dtype(), channels, width, pieces, grid, block })
    }

    fn launch(&self, entry: &str, grid: [u32; 2], block: [u32; 2]) -> Result<Launch<'_>> {
        let kernel = self.gpu.variant(&KERNELS, (self.width > 1).into(), entry, self.dtype)?;
        Ok(self.gpu.launch(kernel, grid, block))
    }

    /// The parts of the two sums of each channel: those for a backward pass if there is a gradient and
    /// a mean, and else those for the statistics.
    fn sum_parts(&self, x: &Array, grad: Option<&Array>, mean: Option<&Array>) -> Result<Array> {
        let count = self.channels.count as i64;
        let each = self.pieces.slots * self.width as i64 / count * i64::from(self.grid[1]);
        let parts = self.gpu.op().empty(&[count, each, 2], ScalarType::Double, x.device())?;
        let mut launch = self.launch("sum_parts", self.grid, self.block)?;
        launch
            .writing(&parts)
            .reading(x)
            .reading(grad)
            .also_reading(mean)
            .arg(PerChannel::of(mean));
        // SAFETY: the tensors are packed as the pieces say, and `parts` has a pair for each lane of each
        // slot in each row of the grid.
        unsafe { launch.arg(self.pieces).run() }?;
        drop(launch);
        Ok(parts)
    }

    /// A launch that joins the parts of each channel, with its first arguments.
    fn finish<'a>(
        &'a self,
        entry: &str,
        out: [&'a Array; 2],
        parts: &'a Array,
    ) -> Result<Launch<'a>> {
        let count = self.channels.count;
        let mut launch = self.launch(entry, [blocks(count, 1), 1], [FINISHERS as u32, 1])?;
        launch.writing(out[0]).writing(out[1]).reading(parts).arg(count).arg(parts.sizes()[1]);
        Ok(launch)
    }
}

pub(super) fn measure(
    op: Op,
    channels: Channels,
    out: [&Array; 2],
    x: &Array,
    running: Option<[&Array; 2]>,
    momentum: f64,
) -> Result<()> {
    let plan = Plan::new(op, channels, x, [None; 2])?;
    let parts = plan.sum_parts(x, None, None)?;
    let mut launch = plan.finish("finish_statistics", out, &parts)?;
    for running in running.map_or([None; 2], |both| both.map(Some)) {
        launch.also_writing(running).arg(PerChannel::of(running));
    }
    launch.reading(x).arg(channels.inner).arg(channels.size() as f64).arg(momentum);
    // SAFETY: each vector has an element for each channel, and `x` is packed.
    unsafe { launch.run() }
}

pub(super) fn affine_gradients(
    op: Op,
    channels: Channels,
    out: [&Array; 2],
    [grad, x, mean, variance]: [&Array; 4],
    eps: f64,
) -> Result<()> {
    let plan = Plan::new(op, channels, x, [Some(grad), None])?;
    let parts = plan.sum_parts(x, Some(grad), Some(mean))?;
    let mut launch = plan.finish("finish_gradients", out, &parts)?;
    // SAFETY: each vector has an element for each channel.
    unsafe { launch.also_reading(variance).arg(PerChannel::of(Some(variance))).arg(eps).run() }
}

/// [`map`] with no gradients, as the compiler takes it.
fn describe(channels: Channels, out: &Array, x: &Array, map: &Map<'_>) -> Loop {
    let (mut body, wide) = (Loop::new(x.numel()), x.dtype().op_math());
    let channel = body.position().quotient(channels.inner as i64).remainder(channels.count as i64);
    let vectors = [(map.mean, 0), (Some(map.variance), 0), (map.weight, 1), (map.bias, 0)];
    let [mean, variance, weight, bias] = vectors.map(|(vector, absent)| match vector {
        Some(vector) => body.load(vector, channel.clone() * vector.strides()[0], wide),
        None => body.constant(absent, wide),
    });
    let inputs = [
        body.load(x, body.position(), wide),
        mean,
        weight,
        variance,
        body.constant(map.eps, wide),
        bias,
    ];
    let value = body.formula("fma($0 - $1, $2 * rsqrt($3 + $4), $5)", &inputs);
    body.store(out, body.position(), value, Extent::Each);
    body
}

pub(super) fn map(op: Op, channels: Channels, out: &Array, x: &Array, map: Map<'_>) -> Result<()> {
    let [grad, of_weight, of_bias] = map.gradients.map_or([None; 3], |all| all.map(Some));
    let plan = Plan::new(op, channels, x, [Some(out), grad])?;
    let mut launch = plan.launch("map", plan.grid, plan.block)?;
    launch.overwriting(out).reading(x).reading(grad).reading(of_weight).reading(of_bias);
    for vector in [map.mean, Some(map.variance), map.weight, map.bias] {
        launch.also_reading(vector).arg(PerChannel::of(vector));
    }
    launch.describe(|| grad.is_none().then(|| describe(channels, out, x, &map)));
    // SAFETY: the tensors are packed as the pieces say, and each vector has an element for each channel.
    unsafe { launch.arg(map.eps).arg(channels.size() as f64).arg(plan.pieces).run() }
}

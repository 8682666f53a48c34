//! Attention on a GPU: choosing among the three kernels, and launching the two plain ones.

use super::problem::{self, problem_constants};
use super::{Attention, HEADERS, MANY_QUERIES, backward, dropout, tensor_cores};
use crate::Result;
use crate::array::Array;
use crate::base::dispatch::FLOATING;
use crate::base::op::Op;
use crate::base::shape::dims;
use crate::gpu::{Kernels, Launcher, TILE, blocks};

/// The keys that a row of a block of decode.hip takes at a time.
const KEYS: usize = 4;
/// The most threads in such a block.
const THREADS: usize = 512;

static DECODE: Kernels =
    Kernels::new("attention_decode.hip", include_str!("decode.hip"), &["attend", "join"])
        .with_dtypes(FLOATING)
        .with_variants(&[&[("ALIGNED", "0")], &[("ALIGNED", "1")]])
        .with_constants(problem_constants![KEYS, THREADS])
        .with_headers(HEADERS);

pub(super) static TILED: Kernels = Kernels::new(
    "attention_tiled.hip",
    include_str!("tiled.hip"),
    &["attend", "note_start", "dropout_factors"],
)
.with_dtypes(FLOATING)
.with_constants(problem_constants![TILE])
.with_headers(HEADERS);

pub(crate) static KERNELS: &[&Kernels] =
    &[&DECODE, &TILED, &tensor_cores::KERNELS, &backward::gpu::TILED, &backward::gpu::TENSOR_CORES];

pub(super) fn attend(op: Op, out: &Array, logsumexp: Option<&Array>, p: &Attention) -> Result<()> {
    let gpu = op.launcher(out.device())?;
    crate::base::op::ensure!(op, !p.has_window(), Unsupported, "a window needs the CPU");
    if p.start.is_some() {
        tiled(&gpu, out, logsumexp, p)
    } else if let Some(choice) = tensor_cores::choose(&gpu, p) {
        choice.attend(&gpu, out, logsumexp, p)
    } else if p.query.sizes()[2] < MANY_QUERIES as i64 {
        decode(&gpu, out, logsumexp, p)
    } else {
        tiled(&gpu, out, logsumexp, p)
    }
}

fn tiled(gpu: &Launcher, out: &Array, logsumexp: Option<&Array>, p: &Attention) -> Result<()> {
    let ([batches, _, queries], [_, _, _, value_width]) =
        (dims(p.query.sizes()), dims(p.value.sizes()));
    let kernel = gpu.kernel(&TILED, "attend", out.dtype())?;
    let grid = [blocks(batches * p.heads * queries.div_ceil(TILE), 1), blocks(value_width, TILE)];
    let mut launch = p.launch(gpu, kernel, [grid.into(), [16, 16].into()], [Some(out), logsumexp]);
    // SAFETY: the sizes and strides are the tensors' own.
    unsafe { dropout::pass(&mut launch, p.start.as_ref(), p.dropout).run() }
}

fn decode(gpu: &Launcher, out: &Array, logsumexp: Option<&Array>, p: &Attention) -> Result<()> {
    let ([batches, _, queries, width], [_, _, _, value_width]) =
        (dims(p.query.sizes()), dims(p.value.sizes()));
    let keys = p.visible_keys();
    let (dtype, aligned, tasks) = (out.dtype(), p.is_aligned(), batches * p.heads * queries);
    let piece = if aligned { 16 / dtype.element_size() } else { 1 };
    let across = (width.max(value_width) / piece).next_power_of_two().min(32);
    let down =
        keys.div_ceil(KEYS).next_power_of_two().clamp((64 / across).max(8), THREADS / across);

    // Splitting the keys occupies the device, and costs a launch, which a few rounds do not repay.
    let rounds = keys.div_ceil(KEYS * down);
    let idle = gpu.properties().multiprocessors() as usize / tasks;
    let split = rounds.div_ceil(if rounds > 2 { idle.max(1) } else { 1 }) * KEYS * down;
    let splits = keys.div_ceil(split);
    let partials = problem::partials(gpu, out, splits)?;

    let kernel = gpu.variant(&DECODE, aligned.into(), "attend", dtype)?;
    let grid = [blocks(tasks, 1), splits as u32, blocks(value_width, across * piece)];
    let shape = [grid.into(), [across as u32, down as u32].into()];
    let mut launch = p.launch(
        gpu,
        kernel,
        shape,
        [Some(out), logsumexp].map(|result| result.filter(|_| partials.is_none())),
    );
    launch.raw().start_early();
    // SAFETY: the sizes and strides are the tensors' own, what is read in pieces is aligned, and
    // `partials` has a row for each block.
    unsafe { launch.arg(split).writing(partials.as_ref()).run() }?;

    let Some(partials) = &partials else { return Ok(()) };
    problem::join(
        gpu,
        gpu.variant(&DECODE, aligned.into(), "join", dtype)?,
        out,
        logsumexp,
        partials,
    )
}

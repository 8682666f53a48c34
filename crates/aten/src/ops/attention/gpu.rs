//! Attention on a GPU: choosing among the vendor's library and our three kernels, and launching the two plain ones.

use super::problem::problem_constants;
use super::results::Results;
use super::{Attention, HEADERS, MANY_QUERIES, backward, dropout, library, tensor_cores};
use crate::Result;
use crate::array::Array;
use crate::base::dispatch::FLOATING;
use crate::base::op::Op;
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

pub(crate) static KERNELS: &[&Kernels] = &[
    &DECODE,
    &TILED,
    &tensor_cores::OF_HALVES.kernels,
    &tensor_cores::OF_FLOATS.kernels,
    &backward::gpu::TILED,
    &backward::gpu::OF_HALVES.kernels,
    &backward::gpu::OF_FLOATS.kernels,
    &library::KERNELS,
];

pub(super) fn attend(op: Op, out: &Array, logsumexp: Option<&Array>, p: &Attention) -> Result<()> {
    let (gpu, results) = (op.launcher(out.device())?, Results::new(out, logsumexp));
    if p.packing.is_none() && library::attend(&gpu, out, logsumexp, p)? {
        Ok(())
    } else if let Some(choice) = tensor_cores::choose(&gpu, p) {
        choice.attend(&gpu, results, p)
    } else if p.is_paged() || (p.extents()[1] < MANY_QUERIES && p.start.is_none()) {
        decode(&gpu, results, p)
    } else {
        tiled(&gpu, &results, p)
    }
}

/// It takes no pages.
fn tiled(gpu: &Launcher, results: &Results<'_>, p: &Attention) -> Result<()> {
    let ([batches, queries, _], [_, value_width]) = (p.extents(), p.widths());
    let kernel = gpu.kernel(&TILED, "attend", p.query.dtype())?;
    let grid = [blocks(batches * p.heads * queries.div_ceil(TILE), 1), blocks(value_width, TILE)];
    let mut launch = p.launch(gpu, kernel, [grid.into(), [16, 16].into()]);
    results.pass(&mut launch);
    // SAFETY: the sizes and strides are the tensors' own.
    unsafe { dropout::pass(&mut launch, p.start.as_ref(), p.dropout).run() }
}

/// It takes no dropout.
fn decode(gpu: &Launcher, results: Results<'_>, p: &Attention) -> Result<()> {
    let ([batches, queries, _], [width, value_width]) = (p.extents(), p.widths());
    let keys = p.visible_keys();
    let (dtype, aligned, tasks) = (p.query.dtype(), p.is_aligned(), batches * p.heads * queries);
    let piece = if aligned { 16 / dtype.element_size() } else { 1 };
    let across = (width.max(value_width) / piece).next_power_of_two().min(32);
    let down =
        keys.div_ceil(KEYS).next_power_of_two().clamp((64 / across).max(8), THREADS / across);

    // Splitting the keys occupies the device, and costs a launch, which a few rounds do not repay.
    let rounds = keys.div_ceil(KEYS * down);
    let idle = gpu.properties().multiprocessors() as usize / tasks;
    let splits = if rounds > 2 { rounds.div_ceil(rounds.div_ceil(idle.max(1))) } else { 1 };
    let results = results.split(gpu, splits)?;

    let kernel = gpu.variant(&DECODE, aligned.into(), "attend", dtype)?;
    let grid = [blocks(tasks, 1), splits as u32, blocks(value_width, across * piece)];
    let mut launch = p.launch(gpu, kernel, [grid.into(), [across as u32, down as u32].into()]);
    launch.raw().start_early();
    results.pass(&mut launch);
    // SAFETY: the sizes and strides are the tensors' own, what is read in pieces is aligned, and
    // the results have room for each split.
    unsafe { launch.run() }?;
    results.join(gpu, gpu.variant(&DECODE, aligned.into(), "join", dtype)?)
}

//! softmax and the norms on a GPU.

use bytemuck::NoUninit;

use super::HEADERS;
use super::rows::{Rows, Rule};
use crate::Result;
use crate::array::Array;
use crate::base::dispatch::FLOATING;
use crate::base::op::Op;
use crate::gpu::{Divider, Kernels, VECTOR_BYTES, blocks, constants};

/// A variant for each [`Rule`].
pub(super) const RULES: &[&[(&str, &str)]] = &[
    &[("RULE", "PlainSoftmax")],
    &[("RULE", "LogSoftmax")],
    &[("RULE", "LayerNorm")],
    &[("RULE", "RmsNorm")],
    &[("RULE", "GroupNorm")],
];

const fn row_kernels(entries: &'static [&'static str]) -> Kernels {
    Kernels::new("rows.hip", include_str!("rows.hip"), entries)
        .with_dtypes(FLOATING)
        .with_variants(RULES)
        .with_constants(constants![PIECES, MOST_THREADS, SUMMARY_LEN])
        .with_headers(HEADERS)
}

/// These are slow to compile, and most models need only the first.
static SHORT_ROWS: Kernels = row_kernels(&["short_rows"]);
static LONG_ROWS: Kernels = row_kernels(&["long_rows"]).with_defines(&[("LONG_ROWS", "1")]);

static COLUMNS: Kernels = Kernels::new("columns.hip", include_str!("columns.hip"), &["columns"])
    .with_dtypes(FLOATING)
    .with_variants(&[&[("RULE", "PlainSoftmax")], &[("RULE", "LogSoftmax")]])
    .with_constants(constants![SIDE_BY_SIDE, MOST_DOWN])
    .with_headers(HEADERS);

pub(crate) static KERNELS: &[&Kernels] = &[
    &SHORT_ROWS,
    &LONG_ROWS,
    &COLUMNS,
    &super::backward::gpu::KERNELS,
    &super::backward::gpu::IN_REGISTERS,
    &super::batch::gpu::KERNELS,
];

/// The pieces of a row, each as wide as a load, that a thread holds.
const PIECES: usize = 4;
const MOST_THREADS: usize = 1024;
/// The numbers in the summary of a part of a row.
const SUMMARY_LEN: i64 = 3;
/// The columns that a block takes, and the most threads that share one of them.
const SIDE_BY_SIDE: u32 = 32;
const MOST_DOWN: u32 = 16;

/// `Rows` in rows.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Arguments {
    count: i64,
    length: i64,
    groups: Divider,
    channel: Divider,
    eps: f64,
}

/// The tensors are contiguous, and aligned to 16 bytes.
pub(super) fn apply(
    op: Op,
    rows: Rows,
    out: &Array,
    input: &Array,
    [weight, bias]: [Option<&Array>; 2],
) -> Result<()> {
    let (gpu, dtype) = (op.launcher(out.device())?, out.dtype());
    let (count, piece) = (out.numel() as usize / rows.length, VECTOR_BYTES / dtype.element_size());
    let arguments = Arguments {
        count: count as i64,
        length: rows.length as i64,
        groups: Divider::new(rows.groups as u64),
        channel: Divider::new(rows.channel as u64),
        eps: rows.eps,
    };
    // The most that a row can start after the start of a piece.
    let shift = piece - piece.min(1 << rows.length.trailing_zeros());
    let threads = (rows.length + shift).div_ceil(piece * PIECES);
    let multiprocessors = gpu.properties().multiprocessors() as usize;

    if threads <= MOST_THREADS {
        // A few rows are done sooner by more threads, with fewer pieces each.
        let spread = if count <= multiprocessors { (PIECES * threads).min(256) } else { 0 };
        let threads = threads.max(spread);
        let width =
            if threads <= 64 { threads.next_power_of_two() } else { threads.next_multiple_of(64) };
        let height = (128 / width).max(1);
        let kernel = gpu.variant(&SHORT_ROWS, rows.rule as usize, "short_rows", dtype)?;
        let mut launch = gpu.launch(kernel, blocks(count, height), [width as u32, height as u32]);
        launch.writing(out).reading(input).reading(weight).reading(bias).arg(arguments);
        launch.describe(|| rows.describe(out, input, [weight, bias])).raw().start_early();
        // SAFETY: the tensors are as long as the rows imply, and a row fits one tile.
        return unsafe { launch.run() };
    }

    // Too few rows to occupy the device are each split among several blocks.
    let (width, most_parts) = if 2 * count < multiprocessors {
        (256, 4 * multiprocessors / count)
    } else {
        (MOST_THREADS, 1)
    };
    let tiles = threads.div_ceil(width);
    let parts = tiles.div_ceil(tiles.div_ceil(most_parts));
    let summaries = (parts > 1)
        .then(|| op.empty(&[(count * parts) as i64, SUMMARY_LEN], dtype.op_math(), out.device()))
        .transpose()?;
    let kernel = gpu.variant(&LONG_ROWS, rows.rule as usize, "long_rows", dtype)?;
    let pass = |out: Option<&Array>| {
        let mut launch = gpu.launch(kernel, [blocks(count, 1), parts as u32], width as u32);
        launch.writing(out).reading(input).reading(weight).reading(bias).arg(arguments).arg(tiles);
        match out {
            Some(_) => launch.reading(summaries.as_ref()),
            None => launch.writing(summaries.as_ref()),
        };
        launch.raw().start_early();
        // SAFETY: as for short rows, and there is a summary for each block.
        unsafe { launch.run() }
    };
    if parts > 1 {
        pass(None)?;
    }
    pass(Some(out))
}

/// A softmax along `dim` with no transposed copies, if the columns are short and lie side by side.
pub(super) fn try_columns(op: Op, rule: Rule, input: &Array, dim: usize) -> Result<Option<Array>> {
    let inner = input.sizes().iter().skip(dim + 1).product::<i64>();
    if inner < 8 || input.sizes()[dim] > 4096 || !input.is_contiguous() {
        return Ok(None);
    }
    let (gpu, length) = (op.launcher(input.device())?, input.sizes()[dim] as u32);
    let out = op.empty(input.sizes(), input.dtype(), input.device())?;
    let count = input.numel() as usize / length as usize;
    let kernel = gpu.variant(&COLUMNS, rule as usize, "columns", input.dtype())?;
    let height = length.div_ceil(16).next_power_of_two().clamp(2, MOST_DOWN);
    // SAFETY: both tensors are contiguous, with `count` columns of `length`.
    unsafe {
        gpu.launch(kernel, blocks(count, SIDE_BY_SIDE as usize), [SIDE_BY_SIDE, height])
            .writing(&out)
            .reading(input)
            .arg(count)
            .arg(length)
            .arg(Divider::new(inner as u64))
            .run()?;
    }
    Ok(Some(out))
}

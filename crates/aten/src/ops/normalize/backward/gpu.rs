//! These backward passes on a GPU.

use bytemuck::NoUninit;

use super::{PART, Rows, Rule};
use crate::Result;
use crate::array::Array;
use crate::base::dispatch::FLOATING;
use crate::base::op::Op;
use crate::gpu::{Divider, Kernels, VECTOR_BYTES, blocks, constants};
use crate::ops::normalize::{HEADERS, gpu::RULES};
use crate::tensor::{Derivatives, Primitive};

pub(in crate::ops::normalize) static KERNELS: Kernels = Kernels::new(
    "rows_backward.hip",
    include_str!("rows.hip"),
    &["row_gradient", "affine_gradient"],
)
.with_dtypes(FLOATING)
.with_variants(RULES)
.with_constants(constants![PART])
.with_headers(HEADERS);

pub(in crate::ops::normalize) static IN_REGISTERS: Kernels =
    Kernels::new("held.hip", include_str!("held.hip"), &["held_gradient", "all_gradients"])
        .with_dtypes(FLOATING)
        .with_variants(RULES)
        .with_constants(constants![HELD, MOST_PIECES, MOST_THREADS])
        .with_headers(HEADERS);

/// The most elements of a row that a thread holds, and the most pieces, each as wide as a load.
const HELD: usize = 16;
const MOST_PIECES: usize = 4;
const MOST_THREADS: usize = 1024;

/// `Rows` in rows.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Arguments {
    count: i64,
    length: Divider,
    groups: Divider,
    channel: Divider,
    eps: f64,
}

impl Arguments {
    fn new(rows: Rows, x: &Array) -> Self {
        let [length, groups, channel] =
            [rows.length, rows.groups, rows.channel].map(|n| Divider::new(n as u64));
        Self { count: x.numel() / rows.length as i64, length, groups, channel, eps: rows.eps }
    }
}

/// A block with this many threads for a row, and some rows if they are short.
fn block(width: usize) -> [u32; 2] {
    [width, (128 / width).max(1)].map(|threads| threads as u32)
}

/// How many threads hold a row in their registers, if `most` can.
fn holders(
    rows: Rows,
    [grad, x]: [&Array; 2],
    weight: Option<&Array>,
    most: usize,
) -> Option<usize> {
    let piece = VECTOR_BYTES / x.element_size();
    let threads = rows.length.div_ceil(HELD.min(MOST_PIECES * piece));
    let is_aligned =
        [grad, x].into_iter().chain(weight).all(|array| array.is_aligned(VECTOR_BYTES));
    let width =
        if threads <= 64 { threads.next_power_of_two() } else { threads.next_multiple_of(64) };
    (is_aligned && rows.length.is_multiple_of(piece) && width <= most).then_some(width)
}

pub(super) fn rows(
    op: Op,
    rows: Rows,
    [out, measures]: [&Array; 2],
    [grad, x]: [&Array; 2],
    weight: Option<&Array>,
) -> Result<()> {
    let (gpu, arguments) = (op.launcher(x.device())?, Arguments::new(rows, x));
    let holders = holders(rows, [grad, x], weight, MOST_THREADS);
    let (kernels, entry, block) = match holders {
        Some(width) => (&IN_REGISTERS, "held_gradient", block(width)),
        None => {
            (&KERNELS, "row_gradient", block(rows.length.div_ceil(8).next_power_of_two().min(1024)))
        }
    };
    let kernel = gpu.variant(kernels, rows.rule as usize, entry, x.dtype())?;
    let mut launch = gpu.launch(kernel, blocks(arguments.count as usize, block[1] as usize), block);
    if holders.is_some() {
        launch.raw().start_early();
    }
    launch.writing(out).writing(measures).reading(grad).reading(x).reading(weight);
    launch.describe(|| rows.describe_gradient(out, [grad, x]));
    // SAFETY: the tensors are contiguous, and as long as the rows imply. Rows that are held are aligned,
    // and their kernel awaits the one before.
    unsafe { launch.arg(arguments).run() }
}

/// A norm's `RowGradient` and `AffineGradient` in one pass, with parts of any number of lines.
pub(super) struct AllGradients {
    rows: Rows,
    width: usize,
}

impl AllGradients {
    /// The pass, if it takes these tensors. The sums for the weight double a thread's registers.
    pub(super) fn new(rows: Rows, [grad, x]: [&Array; 2], weight: Option<&Array>) -> Option<Self> {
        let width = holders(rows, [grad, x], weight, MOST_THREADS / 2)?;
        (x.is_cuda() && rows.rule != Rule::GroupNorm).then_some(Self { rows, width })
    }
}

impl Primitive for AllGradients {
    type Inputs<'a> = (&'a Array, &'a Array, Option<&'a Array>);
    type Output = (Array, Array);

    fn run(&self, op: Op, (grad, x, weight): Self::Inputs<'_>) -> Result<Self::Output> {
        /// With fewer rows in a part, its sums would be more bytes than the rows.
        const LEAST_ROWS: usize = 4;
        let (gpu, rows) = (op.launcher(x.device())?, self.rows);
        let (arguments, block) = (Arguments::new(rows, x), block(self.width));
        let [width, height] = block.map(|threads| threads as usize);
        let resident =
            gpu.properties().multiprocessors() * (MOST_THREADS / 2 / (width * height)) as u32;
        let grid = blocks(arguments.count as usize, LEAST_ROWS * height).min(resident);
        let parts = [i64::from(grid * block[1]), 2, rows.length as i64];
        let out = op.empty(x.sizes(), x.dtype(), x.device())?;
        let partial = op.empty(&parts, x.dtype().op_math(), x.device())?;
        let kernel = gpu.variant(&IN_REGISTERS, rows.rule as usize, "all_gradients", x.dtype())?;
        // SAFETY: as in `rows`, and there is a part for each row of the grid.
        unsafe {
            let mut launch = gpu.launch(kernel, grid, block);
            launch.raw().start_early();
            launch.writing(&out).writing(&partial).reading(grad).reading(x).reading(weight);
            launch.arg(arguments).run()?;
        }
        Ok((out, partial))
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // It is never recorded.
    }
}

pub(super) fn affine(
    op: Op,
    rows: Rows,
    out: &Array,
    [grad, x, measures]: [&Array; 3],
) -> Result<()> {
    let gpu = op.launcher(x.device())?;
    let kernel = gpu.variant(&KERNELS, rows.rule as usize, "affine_gradient", x.dtype())?;
    let mut launch = gpu.launch(kernel, blocks(out.numel() as usize / 2, 128), 128);
    launch.writing(out).reading(grad).reading(x).reading(measures);
    // SAFETY: as above, and `out` has two lines for each part.
    unsafe { launch.arg(Arguments::new(rows, x)).run() }
}

//! These backward passes on a GPU.

use bytemuck::NoUninit;

use super::{PART, Rows};
use crate::Result;
use crate::array::Array;
use crate::base::dispatch::FLOATING;
use crate::base::op::Op;
use crate::gpu::{Divider, Kernels, blocks, constants};
use crate::ops::normalize::{HEADERS, gpu::RULES};

pub(in crate::ops::normalize) static KERNELS: Kernels = Kernels::new(
    "rows_backward.hip",
    include_str!("rows.hip"),
    &["row_gradient", "affine_gradient"],
)
.with_dtypes(FLOATING)
.with_variants(RULES)
.with_constants(constants![PART])
.with_headers(HEADERS);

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

pub(super) fn rows(
    op: Op,
    rows: Rows,
    [out, measures]: [&Array; 2],
    [grad, x]: [&Array; 2],
    weight: Option<&Array>,
) -> Result<()> {
    let (gpu, arguments) = (op.launcher(x.device())?, Arguments::new(rows, x));
    let kernel = gpu.variant(&KERNELS, rows.rule as usize, "row_gradient", x.dtype())?;
    let width = rows.length.div_ceil(8).next_power_of_two().min(1024);
    let height = (128 / width).max(1);
    let grid = blocks(arguments.count as usize, height);
    let mut launch = gpu.launch(kernel, grid, [width as u32, height as u32]);
    launch.writing(out).writing(measures).reading(grad).reading(x).reading(weight);
    // SAFETY: the tensors are contiguous, and as long as the rows imply.
    unsafe { launch.arg(arguments).run() }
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

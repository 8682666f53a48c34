//! Scans on the GPU: the grid of `scan.hip`.

use bytemuck::NoUninit;

use super::Scan;
use crate::Result;
use crate::base::dispatch::COMPUTE;
use crate::base::op::Op;
use crate::gpu::{Divider, Kernels, blocks, constants};
use crate::ops::reduce::gpu::parts;
use crate::ops::reduce::plan::accumulator;

/// The threads of a block.
const BLOCK: usize = 256;
/// The elements that a thread takes at a time.
const ITEMS: usize = 8;
/// The lines that it takes instead, if they have fewer.
const LINES: usize = 4;

pub(in crate::ops::reduce) static SCAN: Kernels =
    Kernels::new("scan.hip", include_str!("scan.hip"), &["part_totals", "scan", "scan_short"])
        .with_dtypes(COMPUTE)
        .with_constants(constants![BLOCK, ITEMS, LINES])
        .with_variants(&[
            &[("RUNNING", "SUM")],
            &[("RUNNING", "PRODUCT")],
            &[("RUNNING", "GREATEST")],
            &[("RUNNING", "LEAST")],
            &[("RUNNING", "LOG_SUM_EXP")],
        ]);

/// The source's struct of this name.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Job {
    inner: Divider,
    lines: u64,
    length: u64,
    part: u64,
    sharing: u64,
}

pub(super) fn run(op: Op, scan: &Scan<'_>) -> Result<()> {
    let Scan { running, out, input, outer, len, inner } = *scan;
    let (gpu, lines) = (op.launcher(out.device())?, outer * inner);
    // Where lines lie side by side, a thread for each makes the loads of a warp neighbours.
    let sharing = if inner >= 16 { 1 } else { len.div_ceil(ITEMS).next_power_of_two().min(BLOCK) };
    let (tiles, rounds) = (blocks(lines, BLOCK / sharing), len.div_ceil(sharing * ITEMS));
    // Each part reads the totals of those before it, which must not take longer than the rest.
    let most = parts(tiles as usize, rounds).min((len * sharing).isqrt());
    let part = rounds.div_ceil(most) * sharing * ITEMS;
    let parts = len.div_ceil(part);

    let job = Job {
        inner: Divider::new(inner as u64),
        lines: lines as u64,
        length: len as u64,
        part: part as u64,
        sharing: sharing.ilog2().into(),
    };
    if inner >= 16 && len < ITEMS {
        let kernel = gpu.variant(&SCAN, running as usize, "scan_short", input.dtype())?;
        let mut launch = gpu.launch(kernel, blocks(lines, BLOCK * LINES), BLOCK as u32);
        // SAFETY: the input is contiguous, and `out` is like it, with the dtype that the kernel writes.
        return unsafe { launch.writing(out).reading(input).arg(job).run() };
    }
    let launch = |entry, parts: usize| -> Result<_> {
        let kernel = gpu.variant(&SCAN, running as usize, entry, input.dtype())?;
        Ok(gpu.launch(kernel, [tiles, parts as u32, 1], BLOCK as u32))
    };
    let sizes = [parts as i64 - 1, lines as i64];
    let totals = (parts > 1).then(|| op.empty(&sizes, accumulator(out.dtype()), out.device()));
    let totals = totals.transpose()?;
    if let Some(totals) = &totals {
        // SAFETY: the input is contiguous, and `totals` has a value for each line of each part.
        unsafe { launch("part_totals", parts - 1)?.writing(totals).reading(input).arg(job).run()? };
    }
    // SAFETY: as above, and `out` is like the input, with the dtype that the kernel writes.
    unsafe {
        launch("scan", parts)?.writing(out).reading(totals.as_ref()).reading(input).arg(job).run()
    }
}

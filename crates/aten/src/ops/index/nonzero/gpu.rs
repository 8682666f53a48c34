//! nonzero on the GPU: the launches of `nonzero.hip`.

use bytemuck::{Pod, Zeroable};

use crate::array::Array;
use crate::base::op::Op;
use crate::gpu::{Divider, Kernels, Launch, Launcher, blocks, constants};
use crate::{MAX_RANK, Result, ScalarType};

pub(in crate::ops::index) static NONZERO: Kernels =
    Kernels::new("nonzero.hip", include_str!("nonzero.hip"), &["count", "locate"])
        .with_constants(constants![SEGMENT]);

/// The elements that one warp takes.
const SEGMENT: usize = 2048;
const BLOCK: usize = 256;

/// The source's struct of this name.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Sizes {
    rank: u64,
    each: [Divider; MAX_RANK],
}

/// The number of true elements in each segment of a contiguous mask with elements.
pub(super) fn count(op: Op, mask: &Array) -> Result<Array> {
    let gpu = op.launcher(mask.device())?;
    let counts = op.empty(&[segments(mask) as i64], ScalarType::Long, mask.device())?;
    // SAFETY: the mask has that many bytes, and `counts` an element for each segment of them.
    unsafe { over(&gpu, "count", mask)?.writing(&counts).reading(mask).arg(mask.numel()).run()? };
    Ok(counts)
}

/// The `[rank, count]` indices of such a mask, where `ends` has the running sums of its counts.
pub(super) fn columns(op: Op, mask: &Array, ends: &Array) -> Result<Array> {
    let (gpu, len) = (op.launcher(mask.device())?, mask.numel());
    let count: i64 = op.item(&ends.entry(0, segments(mask) as i64 - 1))?.cast();
    let out = op.empty(&[mask.rank() as i64, count], ScalarType::Long, mask.device())?;
    if !out.is_empty() {
        let mut sizes = Sizes { rank: mask.rank() as u64, ..Sizes::zeroed() };
        for (each, &size) in sizes.each.iter_mut().zip(mask.sizes()) {
            *each = Divider::new(size as u64);
        }
        let mut launch = over(&gpu, "locate", mask)?;
        // SAFETY: as above, and the kernel fills no more than `count` places of each column.
        unsafe {
            launch.writing(&out).reading(ends).reading(mask).arg(len).arg(count).arg(sizes).run()?
        };
    }
    Ok(out)
}

fn segments(mask: &Array) -> usize {
    (mask.numel() as usize).div_ceil(SEGMENT)
}

/// A launch with a warp for each segment of the mask.
fn over<'a>(gpu: &'a Launcher, entry: &'static str, mask: &Array) -> Result<Launch<'a>> {
    let grid = blocks(segments(mask) * gpu.properties().warp_size() as usize, BLOCK);
    Ok(gpu.launch(gpu.kernel(&NONZERO, entry, mask.dtype())?, grid, BLOCK as u32))
}

//! nonzero on the GPU: the launches of `nonzero.hip`.

use bytemuck::{Pod, Zeroable};

use crate::cuda::{Divider, Kernels, blocks, constants};
use crate::op::Op;
use crate::{MAX_RANK, Result, ScalarType, Tensor};

pub(in crate::index) static NONZERO: Kernels =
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

/// The `[rank, count]` indices of a contiguous mask with elements.
pub(super) fn columns(op: Op, mask: &Tensor) -> Result<Tensor> {
    let (device, len) = (mask.device(), mask.numel());
    let (gpu, segments) = (op.launcher(device)?, (len as usize).div_ceil(SEGMENT));
    let grid = blocks(segments * gpu.properties().warp_size() as usize, BLOCK);
    let launch = |entry| -> Result<_> {
        Ok(gpu.launch(gpu.kernel(&NONZERO, entry, mask.dtype())?, grid, BLOCK as u32))
    };

    let counts = op.empty(&[segments as i64], ScalarType::Long, device)?;
    // SAFETY: the mask has `len` bytes, and `counts` an element for each segment of them.
    unsafe { launch("count")?.writes(&counts).reads(mask).arg(len).run()? };
    let ends = if segments > 1 { op.cumsum(&counts, 0)? } else { counts.clone() };
    let count: i64 = op.item(&op.select(&ends, 0, -1)?)?.cast();

    let out = op.empty(&[mask.dim(), count], ScalarType::Long, device)?;
    if !out.is_empty() {
        let mut sizes = Sizes { rank: mask.rank() as u64, ..Sizes::zeroed() };
        for (each, &size) in sizes.each.iter_mut().zip(mask.sizes()) {
            *each = Divider::new(size as u64);
        }
        let mut launch = launch("locate")?;
        // SAFETY: as above, and the kernel fills no more than `count` places of each column.
        unsafe {
            launch.writes(&out).reads(&ends).reads(mask).arg(len).arg(count).arg(sizes).run()?
        };
    }
    Ok(out)
}

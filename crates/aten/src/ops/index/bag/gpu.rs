//! Reducing bags on the GPU: the launch of `bag.hip`.

use super::{Inputs, Reduce};
use crate::array::Array;
use crate::base::dispatch::FLOATING;
use crate::base::op::Op;
use crate::gpu::{Divider, Kernels, blocks};
use crate::{Result, ScalarType};

const BLOCK: usize = 256;

pub(in crate::ops::index) static BAGS: Kernels =
    Kernels::new("bag.hip", include_str!("bag.hip"), &["reduce_bags", "describe_bags"])
        .with_dtypes(FLOATING);

/// As [`cpu::reduce`](super::cpu::reduce).
pub(super) fn reduce(
    op: Op,
    how: Reduce,
    out: &Array,
    winners: Option<&Array>,
    ([weight, indices, offsets], factors): Inputs<'_>,
) -> Result<()> {
    let gpu = op.launcher(out.device())?;
    let kernel = gpu.kernel(&BAGS, "reduce_bags", out.dtype())?;
    // SAFETY: all but the table are contiguous, with the lengths that are passed, and there is an offset
    // for each bag. The kernel follows only offsets and indices that are in range.
    unsafe {
        gpu.launch(kernel, blocks(out.numel() as usize, BLOCK), BLOCK as u32)
            .writing(out)
            .writing(winners)
            .arg(out.numel())
            .arg(Divider::new(out.row_length() as u64))
            .reading(weight)
            .arg(weight.sizes()[0])
            .arg(weight.strides()[0])
            .reading(indices)
            .reading(factors)
            .arg(indices.numel())
            .reading(offsets)
            .arg(offsets.numel())
            .arg(how.padding.unwrap_or(-1))
            .arg(how.mode as i32)
            .fault()
            .run()
    }
}

/// As [`cpu::describe`](super::cpu::describe).
pub(super) fn describe(
    op: Op,
    how: Reduce,
    [owners, sizes]: [&Array; 2],
    [indices, offsets]: [&Array; 2],
) -> Result<()> {
    let gpu = op.launcher(owners.device())?;
    let kernel = gpu.kernel(&BAGS, "describe_bags", ScalarType::Float)?;
    let grid = blocks(owners.numel().max(sizes.numel()) as usize, BLOCK);
    let mut launch = gpu.launch(kernel, grid, BLOCK as u32);
    launch.writing(owners).writing(sizes).arg(how.bags).reading(indices).arg(indices.numel());
    // SAFETY: all are contiguous, with the lengths that are passed, and the kernel clamps the offsets.
    unsafe { launch.reading(offsets).arg(offsets.numel()).arg(how.padding.unwrap_or(-1)).run() }
}

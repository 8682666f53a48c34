//! The two passes on a GPU.

use bytemuck::NoUninit;

use super::{Inputs, Labels, MEASURES};
use crate::array::Array;
use crate::base::dispatch::FLOATING;
use crate::base::op::Op;
use crate::gpu::{GROUP_HEADER, Kernels, Launch, Launcher, blocks, constants};
use crate::{Result, ScalarType};

pub(in crate::ops::loss) static KERNELS: Kernels =
    Kernels::new("labels.hip", include_str!("labels.hip"), &["losses", "gradient"])
        .with_dtypes(FLOATING)
        .with_constants(constants![MEASURES])
        .with_headers(&[GROUP_HEADER]);

pub(in crate::ops::loss) static MEAN: Kernels =
    Kernels::new("mean_loss.hip", include_str!("mean.hip"), &["mean"])
        .with_dtypes(&[ScalarType::Float, ScalarType::Double])
        .with_constants(constants![MEASURES])
        .with_headers(&[GROUP_HEADER]);

/// As in labels.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Problem {
    rows: i64,
    classes: i64,
    ignore_index: i64,
    normalizes: i64,
    smoothing: f64,
}

/// A launch with the arguments that both kernels start with.
fn launch<'a>(
    gpu: &'a Launcher,
    entry: &str,
    how: Labels,
    (x, labels, weights): Inputs<'a>,
) -> Result<Launch<'a>> {
    let (Labels { ignore_index, smoothing, normalizes }, rows) = (how, x.sizes()[0]);
    // While one block adds up its row, the others on its multiprocessor keep reading.
    let most = if rows < 4 * i64::from(gpu.properties().multiprocessors()) { 1024 } else { 256 };
    let width = (x.row_length() * x.element_size()).div_ceil(64).next_power_of_two().min(most);
    let height = (128 / width).max(1);
    let kernel = gpu.kernel(&KERNELS, entry, x.dtype())?;
    let mut launch =
        gpu.launch(kernel, blocks(rows as usize, height), [width as u32, height as u32]);
    let problem = Problem {
        rows,
        classes: x.sizes()[1],
        ignore_index,
        normalizes: normalizes.into(),
        smoothing,
    };
    launch.reading(x).reading(labels).reading(weights).arg(problem);
    Ok(launch)
}

pub(super) fn losses(
    op: Op,
    how: Labels,
    [losses, measures]: [&Array; 2],
    inputs: Inputs<'_>,
) -> Result<()> {
    let gpu = op.launcher(losses.device())?;
    // SAFETY: the tensors are contiguous and have the problem's sizes, and a label is checked before use.
    unsafe { launch(&gpu, "losses", how, inputs)?.writing(losses).writing(measures).fault().run() }
}

pub(super) fn gradient(
    op: Op,
    how: Labels,
    out: &Array,
    [grad, measures]: [&Array; 2],
    inputs: Inputs<'_>,
) -> Result<()> {
    let gpu = op.launcher(out.device())?;
    let mut launch = launch(&gpu, "gradient", how, inputs)?;
    launch.writing(out).reading(grad).reading(measures).may_overlay(out, inputs.0);
    // SAFETY: as above. This kernel only compares the labels.
    unsafe { launch.run() }
}

pub(super) fn mean(
    op: Op,
    [out, total]: [&Array; 2],
    [losses, measures]: [&Array; 2],
) -> Result<()> {
    let (gpu, rows) = (op.launcher(out.device())?, losses.numel());
    let threads = (rows as usize / 4).next_power_of_two().clamp(64, 1024);
    let mut launch = gpu.launch(gpu.kernel(&MEAN, "mean", losses.dtype())?, 1, threads as u32);
    launch.writing(out).arg(out.dtype() as i32).writing(total);
    // SAFETY: both inputs are contiguous, with a row for each loss.
    unsafe { launch.reading(losses).reading(measures).arg(rows).run() }
}

//! Pooling on a GPU.

use bytemuck::NoUninit;

use super::windows::{self, Windows};
use crate::Result;
use crate::ScalarType::{BFloat16, Double, Float, Half, Long};
use crate::array::Array;
use crate::base::op::Op;
use crate::gpu::{Divider, Kernels, Launch, Launcher, VECTOR_BYTES, blocks};

const BLOCK: usize = 256;

/// Each kernel takes single elements, or in its second form whole vectors of channels.
const MAX: [&str; 2] = ["maximum", "maximum_of_vectors"];
const MAX_GRADIENT: [&str; 2] = ["maximum_gradient", "maximum_gradient_of_vectors"];
const AVERAGE: [&str; 2] = ["average", "average_of_vectors"];
const AVERAGE_GRADIENT: [&str; 2] = ["average_gradient", "average_gradient_of_vectors"];

#[rustfmt::skip]
pub(super) static KERNELS: Kernels = Kernels::new("pool.hip", include_str!("pool.hip"), &[
    MAX[0], MAX[1], MAX_GRADIENT[0], MAX_GRADIENT[1],
    AVERAGE[0], AVERAGE[1], AVERAGE_GRADIENT[0], AVERAGE_GRADIENT[1],
])
.with_dtypes(&[Half, BFloat16, Float, Double, Long])
.with_variants(&[&[("POSITION", "int32_t")], &[("POSITION", "int64_t")]]);

/// As in pool.hip.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Axis {
    input: Divider,
    output: Divider,
    stride: Divider,
    kernel: i64,
    padding: i64,
    dilation: i64,
}

/// As in pool.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Problem {
    axes: [Axis; 3],
    pieces: Divider,
    count: i64,
    counts_padding: i64,
    divisor_override: i64,
}

/// A bound on the numbers that a kernel computes along an axis.
fn magnitude(axis: &windows::Axis) -> i64 {
    match axis.kernel {
        0 => axis.input * (axis.output + 1),
        kernel => axis.input.saturating_add(kernel * axis.dilation + axis.stride),
    }
}

/// A launch with a thread for each piece of `out`, and the arguments that all the kernels start with.
fn launch<'a>(
    gpu: &'a Launcher,
    entries: [&str; 2],
    windows: &Windows,
    [out, x]: [&'a Array; 2],
    indices: Option<&Array>,
) -> Result<Launch<'a>> {
    let lanes = VECTOR_BYTES / x.element_size();
    let is_aligned =
        [out, x].into_iter().chain(indices).all(|array| array.is_aligned(VECTOR_BYTES));
    let has_vectors = is_aligned && windows.inner().is_multiple_of(lanes);
    let lanes = if has_vectors { lanes } else { 1 };
    let numbers = windows.axes.iter().map(magnitude).chain([out.numel(), x.numel()]);
    let is_wide = numbers.max() >= Some(1 << 29);
    let entry = entries[usize::from(has_vectors)];
    let kernel = gpu.variant(&KERNELS, is_wide.into(), entry, x.dtype())?;

    let axes =
        windows.axes.map(|windows::Axis { input, output, kernel, stride, padding, dilation }| {
            let [input, output, stride] = [input, output, stride].map(|n| Divider::new(n as u64));
            Axis { input, output, stride, kernel, padding, dilation }
        });
    let problem = Problem {
        axes,
        pieces: Divider::new((windows.inner() / lanes) as u64),
        count: out.numel() / lanes as i64,
        counts_padding: windows.count_include_pad.into(),
        divisor_override: windows.divisor_override.unwrap_or(0),
    };
    let mut launch = gpu.launch(kernel, blocks(problem.count as usize, BLOCK), BLOCK as u32);
    launch.arg(problem).writing(out).reading(x);
    Ok(launch)
}

pub(super) fn max(
    op: Op,
    windows: &Windows,
    out: &Array,
    indices: Option<&Array>,
    x: &Array,
) -> Result<()> {
    let gpu = op.launcher(x.device())?;
    // SAFETY: the tensors are packed and have the windows' sizes, and each window is cut to the input.
    unsafe { launch(&gpu, MAX, windows, [out, x], indices)?.writing(indices).run() }
}

pub(super) fn max_gradient(
    op: Op,
    windows: &Windows,
    out: &Array,
    grad: &Array,
    indices: &Array,
) -> Result<()> {
    let gpu = op.launcher(grad.device())?;
    // SAFETY: as above. The kernel only compares the indices.
    unsafe {
        launch(&gpu, MAX_GRADIENT, windows, [out, grad], Some(indices))?.reading(indices).run()
    }
}

pub(super) fn average(
    op: Op,
    windows: &Windows,
    transposed: bool,
    out: &Array,
    x: &Array,
) -> Result<()> {
    let gpu = op.launcher(x.device())?;
    let entries = if transposed { AVERAGE_GRADIENT } else { AVERAGE };
    // SAFETY: as above.
    unsafe { launch(&gpu, entries, windows, [out, x], None)?.run() }
}

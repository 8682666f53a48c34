//! The triangles of matrices on a GPU: the launch of `triangle.hip`.

use bytemuck::NoUninit;

use crate::Result;
use crate::array::{Array, Walk};
use crate::base::op::Op;
use crate::gpu::{Divider, Kernels, Offsets, VECTOR_BYTES, blocks};

/// A variant for each size of element, from 1 byte to 16.
pub(super) static TRIANGLE: Kernels =
    Kernels::new("triangle.hip", include_str!("triangle.hip"), &["keep_band"]).with_variants(&[
        &[("ELEMENT", "uint8_t")],
        &[("ELEMENT", "uint16_t")],
        &[("ELEMENT", "uint32_t")],
        &[("ELEMENT", "uint64_t")],
        &[("ELEMENT", "Array<uint64_t, 2>")],
    ]);

/// The source's struct of this name.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Line {
    length: usize,
    step: usize,
    slope: i64,
    runs: Divider,
}

/// Clears `out` outside the diagonals from `low` to `high`, and fills the rest from a `source` of the same
/// strides, if there is one. The walk gives bytes, rows and columns.
pub(super) fn keep(
    op: Op,
    out: &Array,
    source: Option<&Array>,
    walk: &Walk<3>,
    diagonals: [i64; 2],
) -> Result<()> {
    let (gpu, size) = (op.launcher(out.device())?, out.element_size());
    let kernel = gpu.variant(&TRIANGLE, size.ilog2() as usize, "keep_band", out.dtype())?;
    let (inner, lines) = (walk.inner(), Walk::new(walk.axes().iter().skip(1).copied()));
    let (length, [step, down, along]) = (inner.size, inner.steps);
    let span = if step == size { VECTOR_BYTES / size } else { 1 };
    let starts = lines.axes().iter().map(|axis| axis.steps[0]).chain([out.address() as usize]);
    let is_aligned = starts.into_iter().all(|bytes| bytes.is_multiple_of(span * size));
    let runs = (length + if is_aligned { 0 } else { span - 1 }).div_ceil(span);
    let slope = along as i64 - down as i64;
    let line = Line { length, step, slope, runs: Divider::new(runs as u64) };
    // The kernel subtracts other diagonals from these.
    let [low, high] = diagonals.map(|diagonal| diagonal.clamp(-1 << 62, 1 << 62));

    let count = lines.len() * runs;
    let mut launch = gpu.launch(kernel, blocks(count, 256), 256);
    launch.raw().start_early();
    match source {
        Some(_) => launch.overwriting(out),
        None => launch.writing(out),
    };
    launch.reading(source).arg(count).arg(low).arg(high).arg(line).arg(Offsets::new(&lines));
    // SAFETY: the walk stays inside the tensors, and the kernel cuts each run to its line. It first
    // awaits the one before.
    unsafe { launch.run() }
}

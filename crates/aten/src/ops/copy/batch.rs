//! Many small copies in few launches, for joining tensors.

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::array::{Array, Axis, Walk};
use crate::base::op::Op;
use crate::base::shape;
use crate::gpu::{Divider, Kernels, VECTOR_BYTES, blocks, constants};
use crate::ir::{Extent, Loop};

/// The copies that fit in the arguments of one launch.
const PER_LAUNCH: usize = 32;
/// A larger copy takes longer than a launch of its own does.
const MOST_BYTES: usize = 4 << 20;
/// The same for a transposition, in elements, since a launch of its own would go by tiles.
const MOST_SCATTERED: usize = 1 << 18;

pub(super) static BATCH_COPY: Kernels =
    Kernels::new("batch_copy.hip", include_str!("batch_copy.hip"), &["batch_copy"])
        .with_constants(constants![PER_LAUNCH]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Rows {
    addresses: [u64; 2],
    /// For each side, those of the three axes.
    steps: [[usize; 3]; 2],
    columns: Divider,
    rows: Divider,
    count: u32,
    width: u32,
}

impl Rows {
    /// The copy in the widest words possible, if it is small and they lie along three axes.
    fn new(out: &Array, source: &Array) -> Option<Self> {
        let size = out.element_size();
        let bytes = out.numel() as usize * size;
        if out.dtype() != source.dtype() || !(1..=MOST_BYTES).contains(&bytes) {
            return None;
        }
        let operands = [out, source].map(|tensor| (tensor.strides(), size));
        let walk = Walk::over(out.sizes(), shape::by_stride(out.strides()), operands);
        let (addresses, inner) = ([out.address(), source.address()], walk.inner());
        let mut axes = [Axis { size: 1, steps: [0; 2] }; 3];
        axes.get_mut(..walk.axes().len())?.copy_from_slice(walk.axes());
        let mut width = size;
        if inner.steps == [size; 2] {
            let steps = axes[1..].iter().flat_map(|axis| axis.steps).chain([inner.size * size]);
            let all = steps
                .chain(addresses.map(|address| address as usize))
                .fold(VECTOR_BYTES, |all, bits| all | bits);
            width = 1 << all.trailing_zeros();
            axes[0] = Axis { size: inner.size * size / width, steps: [width; 2] };
        } else if size > 8 || (walk.axes().len() > 1 && bytes / size > MOST_SCATTERED) {
            return None;
        }
        let steps = [0, 1].map(|side| axes.map(|axis| axis.steps[side]));
        let [columns, rows] = [0, 1].map(|at| Divider::new(axes[at].size as u64));
        Some(Self {
            addresses,
            steps,
            columns,
            rows,
            count: (bytes / width) as u32,
            width: width as u32,
        })
    }
}

fn describe(out: &Array, source: &Array) -> Option<Loop> {
    let (out, source) = (out.element_size() <= 8).then(|| (out.as_bits(), source.as_bits()))?;
    let operands = [&out, &source].map(|array| (array.strides(), 1));
    let walk = Walk::over(out.sizes(), shape::by_stride(out.strides()), operands);
    let mut body = Loop::new(out.numel());
    let [to, from] = [0, 1].map(|operand| body.position().in_walk(&walk, operand, 1));
    let value = body.load(&source, from, source.dtype());
    body.store(&out, to, value, Extent::Each);
    Some(body)
}

/// Copies each source to its part of the new tensor `out`, which has its sizes.
pub(super) fn copy_parts<'a>(
    op: Op,
    out: &Array,
    parts: impl Iterator<Item = (Array, &'a Array)>,
) -> Result<()> {
    let mut small = Vec::new();
    for (part, source) in parts {
        match Rows::new(&part, source) {
            Some(rows) => small.push((rows, part, source)),
            None => op.copy(&part, source)?,
        }
    }
    let gpu = op.launcher(out.device())?;
    for batch in small.chunks(PER_LAUNCH) {
        let kernel = gpu.kernel(&BATCH_COPY, "batch_copy", out.dtype())?;
        let longest = batch.iter().fold(0, |longest, (rows, ..)| rows.count.max(longest));
        let mut launch =
            gpu.launch(kernel, [blocks(longest as usize, 512), batch.len() as u32], 256);
        let mut copies = [Rows::zeroed(); PER_LAUNCH];
        for (copy, &(rows, _, source)) in copies.iter_mut().zip(batch) {
            *copy = rows;
            launch.also_reading(source);
        }
        launch.describe(|| {
            batch.iter().map(|(_, part, source)| describe(part, source)).collect::<Option<Vec<_>>>()
        });
        // SAFETY: each copy covers one declared source and its own part of `out`.
        unsafe { launch.also_writing(out).arg(copies).run()? };
    }
    Ok(())
}

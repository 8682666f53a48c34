//! Attention on a GPU: choosing among the three kernels.

use bytemuck::{NoUninit, Pod, Zeroable};
use hip_rt::{Capability, Dim3, Kernel};

use super::{Attention, MANY_QUERIES};
use crate::cuda::{Divider, Kernels, Launch, Launcher, blocks};
use crate::dispatch::FLOATING;
use crate::nn::{HEADERS, TILE, dims, has_whole_pieces};
use crate::op::Op;
use crate::{Result, ScalarType, Tensor};

static DECODE: Kernels =
    Kernels::new("attention_decode.hip", include_str!("decode.hip"), &["attend", "join"])
        .with_dtypes(FLOATING)
        .with_variants(&[&[("ALIGNED", "0")], &[("ALIGNED", "1")]])
        .with_headers(HEADERS);

static TILED: Kernels = Kernels::new("attention_tiled.hip", include_str!("tiled.hip"), &["attend"])
    .with_dtypes(FLOATING)
    .with_headers(HEADERS);

static TENSOR_CORES: Kernels =
    Kernels::new("attention_tensor_cores.hip", include_str!("tensor_cores.hip"), &["attend"])
        .with_dtypes(&[ScalarType::Half, ScalarType::BFloat16])
        .with_variants(&[&[("WIDTH", "64")], &[("WIDTH", "128")]])
        .with_headers(HEADERS);

pub(in crate::nn) static KERNELS: &[&Kernels] = &[&DECODE, &TILED, &TENSOR_CORES];

/// As in problem.h.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Layout {
    strides: [i64; 4],
    group: Divider,
}

/// As in problem.h.
#[derive(Clone, Copy, NoUninit)]
#[repr(i64)]
enum MaskKind {
    NoMask,
    Bools,
    Floats,
    Elements,
}

/// As in problem.h.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Problem {
    matrices: i64,
    heads: Divider,
    queries: Divider,
    keys: i64,
    width: i64,
    value_width: i64,
    diagonal: i64,
    scale: f64,
    layouts: [Layout; 4],
    mask_kind: MaskKind,
}

impl Attention {
    /// A launch with the arguments that all three kernels start with.
    fn launch<'a>(
        &'a self,
        gpu: &'a Launcher,
        kernel: &'static Kernel,
        [grid, block]: [Dim3; 2],
        out: Option<&'a Tensor>,
    ) -> Launch<'a> {
        let Self { query, key, value, mask, .. } = self;
        let layout = |tensor: &Tensor| Layout {
            strides: [0, 1, 2, 3].map(|dim| tensor.strides()[dim]),
            group: Divider::new(self.heads as u64 / tensor.sizes()[1] as u64),
        };
        let problem = Problem {
            matrices: query.sizes()[0] * self.heads as i64,
            heads: Divider::new(self.heads as u64),
            queries: Divider::new(query.sizes()[2] as u64),
            keys: key.sizes()[2],
            width: key.sizes()[3],
            value_width: value.sizes()[3],
            diagonal: self.diagonal,
            scale: self.scale,
            layouts: [query, key, value, mask.as_ref().unwrap_or(query)].map(layout),
            mask_kind: match mask.as_ref().map(Tensor::dtype) {
                None => MaskKind::NoMask,
                Some(ScalarType::Bool) => MaskKind::Bools,
                Some(ScalarType::Float) => MaskKind::Floats,
                Some(_) => MaskKind::Elements,
            },
        };
        let mut launch = gpu.launch(kernel, grid, block);
        launch.writes(out).reads(query).reads(key).reads(value).reads(mask.as_ref()).arg(problem);
        launch
    }

    fn is_aligned(&self) -> bool {
        [&self.query, &self.key, &self.value].into_iter().all(|tensor| has_whole_pieces(tensor, 3))
    }
}

pub(super) fn attend(op: Op, out: &Tensor, p: &Attention) -> Result<()> {
    let gpu = op.launcher(out.device())?;
    let ([batches, _, queries, width], [_, _, _, value_width]) =
        (dims(p.query.sizes()), dims(p.value.sizes()));
    if queries < MANY_QUERIES {
        return decode(&gpu, out, p);
    }
    let has_tensor_cores = gpu.properties().supports(Capability::WarpMatrixProducts);
    let (tasks, widest) =
        (blocks(batches * p.heads * queries.div_ceil(TILE), 1), width.max(value_width));
    let mut launch =
        if has_tensor_cores && out.element_size() == 2 && widest <= 128 && p.is_aligned() {
            let kernel =
                gpu.variant(&TENSOR_CORES, usize::from(widest > 64), "attend", out.dtype())?;
            p.launch(&gpu, kernel, [tasks.into(), 128.into()], Some(out))
        } else {
            let kernel = gpu.kernel(&TILED, "attend", out.dtype())?;
            p.launch(
                &gpu,
                kernel,
                [[tasks, blocks(value_width, TILE)].into(), [16, 16].into()],
                Some(out),
            )
        };
    // SAFETY: the sizes and strides are the tensors' own, and what is read in pieces is aligned.
    unsafe { launch.run() }
}

fn decode(gpu: &Launcher, out: &Tensor, p: &Attention) -> Result<()> {
    /// The keys that a row of the block takes at a time, as in decode.hip.
    const KEYS: usize = 4;

    let ([batches, _, queries, width], [_, _, keys, value_width]) =
        (dims(p.query.sizes()), dims(p.value.sizes()));
    let keys = (queries as i64 + p.diagonal).clamp(1, keys as i64) as usize;
    let (dtype, aligned, tasks) = (out.dtype(), p.is_aligned(), batches * p.heads * queries);
    let piece = if aligned { 16 / dtype.element_size() } else { 1 };
    let across = (width.max(value_width) / piece).next_power_of_two().min(32);
    let down = keys.div_ceil(KEYS).next_power_of_two().clamp((64 / across).max(8), 512 / across);

    // Splitting the keys occupies the device, and costs a launch, which a few rounds do not repay.
    let rounds = keys.div_ceil(KEYS * down);
    let idle = gpu.properties().multiprocessors() as usize / tasks;
    let split = rounds.div_ceil(if rounds > 2 { idle.max(1) } else { 1 }) * KEYS * down;
    let splits = keys.div_ceil(split);
    let sizes = [tasks, splits, value_width + 2].map(|size| size as i64);
    let partials =
        (splits > 1).then(|| gpu.op().empty(&sizes, dtype.op_math(), out.device())).transpose()?;

    let kernel = gpu.variant(&DECODE, aligned.into(), "attend", dtype)?;
    let grid = [blocks(tasks, 1), splits as u32, blocks(value_width, across * piece)];
    let shape = [grid.into(), [across as u32, down as u32].into()];
    let mut launch = p.launch(gpu, kernel, shape, partials.is_none().then_some(out));
    launch.raw().start_early();
    // SAFETY: the sizes and strides are the tensors' own, what is read in pieces is aligned, and
    // `partials` has a row for each block.
    unsafe { launch.arg(split).writes(partials.as_ref()).run() }?;

    let Some(partials) = &partials else { return Ok(()) };
    let kernel = gpu.variant(&DECODE, aligned.into(), "join", dtype)?;
    let mut launch = gpu.launch(kernel, tasks as u32, 128);
    launch.raw().start_early();
    // SAFETY: each block has one row of `out`, and `splits` of `partials`.
    unsafe { launch.writes(out).reads(partials).arg(value_width).arg(splits as u32).run() }
}

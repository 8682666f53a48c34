//! Attention of 16-bit floats on tensor cores: which problems they take, and in which blocks.
//!
//! Note [The order of attention's blocks]
//!
//! A GPU starts blocks in the order of their numbers. Finishing one stack of heads before the next
//! keeps its keys in the level 2 cache. But under a causal mask the last queries take the longest,
//! and a long block that starts late leaves the rest of the device idle. So the last few waves'
//! stacks go together, with the longest blocks first. If there are at most two blocks for each
//! multiprocessor, they all start at once. The order then turns round after the first of each,
//! which pairs a long block with a short one.

use bytemuck::NoUninit;
use hip_rt::Capability;

use super::problem::{self, problem_constants};
use super::{Attention, HEADERS, MANY_QUERIES};
use crate::array::Array;
use crate::base::op::Op;
use crate::base::shape::dims;
use crate::gpu::{Kernels, Launcher};
use crate::{Result, ScalarType};

pub(super) const DTYPES: &[ScalarType] = &[ScalarType::Half, ScalarType::BFloat16];
pub(super) const THREADS: u32 = 128;
/// The elements that are copied at a time.
const PIECE: usize = 8;
/// Follows each row in shared memory, so that eight neighbouring rows are in different banks.
pub(super) const PADDING: usize = PIECE;
/// The kernel counts rows, keys and the bytes between them in 32 bits.
pub(super) const LIMIT: usize = 1 << 29;
/// The rows of the shapes that suit small problems. The others have twice as many.
const FEW_ROWS: usize = 64;

/// The tiles of one variant of the kernel.
struct Shape {
    width: usize,
    rows: usize,
    keys: usize,
}

macro_rules! shapes {
    ($([$width:literal, $rows:literal, $keys:literal, $resident:literal]),+ $(,)?) => {
        const SHAPES: &[Shape] = &[$(Shape { width: $width, rows: $rows, keys: $keys }),+];
        const VARIANTS: &[&[(&str, &str)]] = &[$(&[
            ("WIDTH", stringify!($width)),
            ("ROWS", stringify!($rows)),
            ("KEYS", stringify!($keys)),
            ("RESIDENT_BLOCKS", stringify!($resident)),
        ]),+];
    };
}

// Width, rows, keys, and the blocks that share a multiprocessor's registers. The first that fits
// is the fastest on an H100.
shapes![
    [32, 128, 128, 2],
    [64, 128, 128, 2],
    [96, 128, 64, 2],
    [128, 128, 64, 2],
    [64, 64, 128, 3],
    [128, 64, 64, 3],
    [256, 64, 64, 2],
];

impl Shape {
    fn shared_bytes(&self) -> usize {
        (self.rows + 2 * self.keys) * (self.width + PADDING) * size_of::<u16>()
    }
}

pub(super) static KERNELS: Kernels = Kernels::new(
    "attention_tensor_cores.hip",
    include_str!("tensor_cores.hip"),
    &["attend", "join"],
)
.with_dtypes(DTYPES)
.with_variants(VARIANTS)
.with_constants(problem_constants![THREADS, PADDING, MANY_QUERIES])
.with_headers(HEADERS);

/// As in tensor_cores.hip.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Plan {
    stacks: u32,
    /// The heads in a stack.
    heads: u32,
    /// The tiles of queries in a stack.
    tiles: u32,
    /// How many of the last stacks go together.
    together: u32,
    /// The block at which the order turns round.
    turn: u32,
}

/// How the kernel takes a problem: as `stacks` matrices, each of the queries of `heads` heads.
pub(super) struct Choice {
    variant: usize,
    stacks: usize,
    heads: usize,
}

/// Gives `None` where another kernel is needed, or faster.
pub(super) fn choose(gpu: &Launcher, p: &Attention) -> Option<Choice> {
    /// Up to this many scores, the start of a kernel takes longer than reading the keys again.
    const FEW_SCORES: usize = 1 << 14;

    let device = gpu.properties();
    let ([batches, _, queries, width], [_, shared, keys, value_width]) =
        (dims(p.query.sizes()), dims(p.value.sizes()));
    let is_stacked = queries < FEW_ROWS && p.key.sizes()[1] == shared as i64;
    let heads = if is_stacked { p.heads / shared } else { 1 };
    let (stacks, rows) = (batches * p.heads / heads, heads * queries);
    let is_possible = device.supports(Capability::WarpMatrixProducts)
        && DTYPES.contains(&p.query.dtype())
        && keys.max(stacks * rows) < LIMIT;
    let is_faster = || {
        queries >= MANY_QUERIES
            || (rows > 1 && stacks * rows * p.visible_keys() > FEW_SCORES && p.is_aligned())
    };
    if !is_possible || !is_faster() {
        return None;
    }
    let fills = |shape: &Shape| {
        rows > FEW_ROWS && stacks * rows.div_ceil(shape.rows) > device.multiprocessors() as usize
    };
    let variant = SHAPES.iter().position(|shape| {
        shape.width >= width.max(value_width)
            && (shape.rows == FEW_ROWS || fills(shape))
            && shape.shared_bytes() <= device.max_shared_memory_per_block()
    })?;
    Some(Choice { variant, stacks, heads })
}

impl Choice {
    pub(super) fn attend(
        &self,
        gpu: &Launcher,
        out: &Array,
        logsumexp: Option<&Array>,
        p: &Attention,
    ) -> Result<()> {
        if [&p.query, &p.key, &p.value].into_iter().all(is_readable) {
            return self.run(gpu, out, logsumexp, p);
        }
        let op = gpu.op();
        let [query, key, value] = [&p.query, &p.key, &p.value].map(|x| readable(op, x));
        let padded = Attention { query: query?, key: key?, value: value?, ..p.clone() };
        let width = p.value.sizes()[3];
        if padded.value.sizes()[3] == width {
            return self.run(gpu, out, logsumexp, &padded);
        }
        let sizes = [out.numel() / width, padded.value.sizes()[3]];
        let wide = op.empty(&sizes, out.dtype(), out.device())?;
        self.run(gpu, &wide, logsumexp, &padded)?;
        op.copy(&op.reshape(out, &[sizes[0], width])?, &wide.part(1, 0, width, 1))
    }

    fn run(
        &self,
        gpu: &Launcher,
        out: &Array,
        logsumexp: Option<&Array>,
        p: &Attention,
    ) -> Result<()> {
        let Self { variant, stacks, heads } = *self;
        let (shape, processors) = (&SHAPES[variant], gpu.properties().multiprocessors() as usize);
        let (rows, keys) = (heads * p.query.sizes()[2] as usize, p.visible_keys());
        let tiles = rows.div_ceil(shape.rows);
        let blocks = stacks * tiles;
        let plan = Plan {
            stacks: stacks as u32,
            heads: heads as u32,
            tiles: tiles as u32,
            together: (4 * processors).div_ceil(tiles).min(stacks) as u32,
            turn: if blocks <= 2 * processors { processors } else { blocks } as u32,
        };

        // About two blocks for each multiprocessor keep the memory busy. The more rows a split has,
        // the more keys it needs to repay writing its sums and reading them back.
        let wanted = (2 * processors + blocks / 2) / blocks;
        let least = rows.min(shape.rows).pow(2).div_ceil(4);
        let rounds = keys.div_ceil(shape.keys);
        let splits = rounds.div_ceil(rounds.div_ceil(wanted.clamp(1, keys.div_ceil(least))));
        let partials = problem::partials(gpu, out, splits)?;

        let kernel = gpu.variant(&KERNELS, variant, "attend", out.dtype())?;
        let grid = [[blocks as u32, splits as u32].into(), THREADS.into()];
        let mut launch = p.launch(
            gpu,
            kernel,
            grid,
            [Some(out), logsumexp].map(|result| result.filter(|_| partials.is_none())),
        );
        // Blocks that start early are spread unevenly, which is a loss if they are few and long.
        if blocks > 4 * processors || (tiles == 1 && keys / splits <= 1024) {
            launch.raw().start_early();
        }
        launch.shared_memory(shape.shared_bytes()).arg(plan).writing(partials.as_ref());
        // SAFETY: the sizes and strides are the tensors' own, and the inputs are readable. The
        // plan covers each row of `out` once, and `partials` has a row for each split of it.
        unsafe { launch.run() }?;

        let Some(partials) = &partials else { return Ok(()) };
        problem::join(
            gpu,
            gpu.variant(&KERNELS, variant, "join", out.dtype())?,
            out,
            logsumexp,
            partials,
        )
    }
}

/// Whether the kernel can read the tensor as it is.
fn is_readable(tensor: &Array) -> bool {
    tensor.has_whole_pieces(3) && tensor.strides()[2] < LIMIT as i64
}

/// The tensor, or a copy that the kernel can read, whose rows are padded with zeros.
fn readable(op: Op, tensor: &Array) -> Result<Array> {
    if is_readable(tensor) {
        return Ok(tensor.clone());
    }
    let [batches, heads, rows, width] = dims(tensor.sizes());
    let sizes = [batches, heads, rows, width.next_multiple_of(PIECE)].map(|size| size as i64);
    let copy = op.empty(&sizes, tensor.dtype(), tensor.device())?;
    op.fill(&copy, 0.into())?;
    op.copy(&copy.part(3, 0, width as i64, 1), tensor)?;
    Ok(copy)
}

//! Attention on tensor cores: which problems they take, and in which blocks.

use hip_rt::Capability;

use super::order::{Order, Side};
use super::problem::problem_constants;
use super::results::Results;
use super::{Attention, HEADERS, MANY_QUERIES, dropout};
use crate::array::Array;
use crate::base::op::Op;
use crate::base::shape::dims;
use crate::gpu::{Divider, Kernels, Launcher, VECTOR_BYTES};
use crate::{Result, ScalarType};

const THREADS: u32 = 128;
/// The kernel counts rows, keys and the bytes between them in 32 bits.
const LIMIT: usize = 1 << 29;
/// The rows of the shapes that suit small problems. The others have twice as many.
const FEW_ROWS: usize = 64;

/// The tiles of one variant of the kernel.
pub(super) struct Shape {
    width: usize,
    rows: usize,
    keys: usize,
    /// Whether it takes pages and dropout.
    has_extras: bool,
}

/// A source for 16-bit floats or for float32, with the tiles of each of its variants.
pub(super) struct Family<Shape: 'static> {
    pub(super) kernels: Kernels,
    pub(super) shapes: &'static [Shape],
}

impl<Shape> Family<Shape> {
    pub(super) const HALVES: &[ScalarType] = &[ScalarType::Half, ScalarType::BFloat16];

    /// The one of the two, for 16-bit floats and for float32, that takes the problem.
    pub(super) fn of<'a>([halves, floats]: [&'a Self; 2], p: &Attention) -> &'a Self {
        if p.query.dtype() == ScalarType::Float { floats } else { halves }
    }
}

/// The bytes that so many rows take in shared memory, where each is followed by a piece of padding.
pub(super) fn shared_bytes(rows: usize, width: usize, p: &Attention) -> usize {
    rows * (width * p.query.element_size() + VECTOR_BYTES)
}

macro_rules! family {
    ($name:literal, $dtypes:expr, $is_float:literal: $([$width:literal, $rows:literal, $keys:literal, $resident:literal, $extras:literal]),+ $(,)?) => {
        Family {
            kernels: Kernels::new($name, include_str!("tensor_cores.hip"), &["attend", "join"])
                .with_dtypes($dtypes)
                .with_variants(&[$(&[
                    ("WIDTH", stringify!($width)),
                    ("ROWS", stringify!($rows)),
                    ("KEYS", stringify!($keys)),
                    ("RESIDENT_BLOCKS", stringify!($resident)),
                    ("EXTRAS", stringify!($extras)),
                ]),+])
                .with_constants(problem_constants![THREADS, MANY_QUERIES, IS_FLOAT = $is_float])
                .with_headers(HEADERS),
            shapes: &[$(Shape { width: $width, rows: $rows, keys: $keys, has_extras: $extras == 1 }),+],
        }
    };
}

// Width, rows, keys, the blocks that share a multiprocessor's registers, and extras. The first that
// fits is taken.
pub(super) static OF_HALVES: Family<Shape> = family!["attention_tensor_cores.hip", Family::<Shape>::HALVES, 0:
    [32, 128, 128, 2, 0],
    [64, 128, 128, 2, 0],
    [96, 128, 64, 2, 0],
    [128, 128, 64, 2, 0],
    [64, 64, 128, 3, 0],
    [128, 64, 64, 3, 0],
    [192, 64, 64, 2, 0],
    [256, 64, 64, 2, 0],
    [64, 64, 128, 3, 1],
    [128, 64, 64, 3, 1],
    [256, 64, 64, 2, 1],
];

pub(super) static OF_FLOATS: Family<Shape> = family!["attention_float_tensor_cores.hip", &[ScalarType::Float], 1:
    [32, 128, 64, 2, 0],
    [64, 128, 64, 2, 0],
    [32, 64, 64, 3, 0],
    [64, 64, 64, 3, 0],
    [96, 64, 64, 2, 0],
    [128, 64, 64, 2, 0],
    [256, 64, 16, 2, 0],
    [64, 64, 64, 3, 1],
    [128, 64, 64, 2, 1],
];

impl Shape {
    fn shared_bytes(&self, p: &Attention) -> usize {
        shared_bytes(self.rows + 2 * self.keys, self.width, p)
    }
}

/// Whether the device has tensor cores for the dtype, and their kernels can count this far.
pub(super) fn are_possible(gpu: &Launcher, p: &Attention) -> bool {
    /// With fewer scores, float32 ends as soon without them, and its kernel compiles sooner.
    const FLOAT_SCORES: usize = 1 << 17;

    let [batches, queries, keys] = p.extents();
    let [pages, _, rows] = dims(p.key.sizes());
    gpu.properties().supports(Capability::WarpMatrixProducts)
        && match p.query.dtype() {
            ScalarType::Half | ScalarType::BFloat16 => true,
            ScalarType::Float => {
                queries >= MANY_QUERIES
                    && (batches * p.heads * queries).saturating_mul(keys) >= FLOAT_SCORES
            }
            _ => false,
        }
        && (batches * p.heads).saturating_mul(queries.max(keys.div_ceil(FEW_ROWS))) < LIMIT
        && keys.max(pages).max(rows) < LIMIT
}

/// How the kernel takes a problem: as matrices, each of the queries of `heads` heads.
pub(super) struct Choice {
    variant: usize,
    heads: usize,
}

/// Gives `None` where another kernel is needed, or faster.
pub(super) fn choose(gpu: &Launcher, p: &Attention) -> Option<Choice> {
    /// Up to this many scores, the start of a kernel takes longer than reading the keys again.
    const FEW_SCORES: usize = 1 << 14;

    let device = gpu.properties();
    let ([batches, queries, _], [width, value_width]) = (p.extents(), p.widths());
    // Packed sequences may have a few queries each beside one that has many.
    let shared = p.value.sizes()[1];
    let is_stacked = (queries < FEW_ROWS || p.packing.is_some()) && p.key.sizes()[1] == shared;
    let heads = if is_stacked { p.heads / shared as usize } else { 1 };
    let (stacks, rows) = (batches * p.heads / heads, heads * queries);
    // A copy of all the pages, to align them, could take far longer than the sequences do.
    let is_possible =
        are_possible(gpu, p) && (!p.is_paged() || [&p.key, &p.value].into_iter().all(is_readable));
    let is_faster = || {
        queries >= MANY_QUERIES
            || (rows > 1 && stacks * rows * p.visible_keys() > FEW_SCORES && p.is_aligned())
    };
    if !is_possible || !is_faster() {
        return None;
    }
    let fills = |shape: &Shape| {
        rows > FEW_ROWS
            && Order::new(gpu, p, Side::Queries, heads, shape.rows).blocks()
                > device.multiprocessors() as usize
    };
    let variant = Family::of([&OF_HALVES, &OF_FLOATS], p).shapes.iter().position(|shape| {
        shape.width >= width.max(value_width)
            && shape.has_extras == (p.is_paged() || p.start.is_some())
            && (shape.rows == FEW_ROWS || fills(shape))
            && shape.shared_bytes(p) <= device.max_shared_memory_per_block()
    })?;
    Some(Choice { variant, heads })
}

impl Choice {
    pub(super) fn attend(&self, gpu: &Launcher, results: Results<'_>, p: &Attention) -> Result<()> {
        if [&p.query, &p.key, &p.value].into_iter().all(is_readable) {
            return self.run(gpu, results, p);
        }
        let (op, out) = (gpu.op(), results.out);
        let (padded, width) = (p.readable(op)?, p.value.sizes()[3]);
        if padded.value.sizes()[3] == width {
            return self.run(gpu, results, &padded);
        }
        let sizes = [out.numel() / width, padded.value.sizes()[3]];
        let wide = op.empty(&sizes, out.dtype(), out.device())?;
        self.run(gpu, Results::new(&wide, results.logsumexp), &padded)?;
        op.copy(&op.reshape(out, &[sizes[0], width])?, &wide.part(1, 0, width, 1))
    }

    fn run(&self, gpu: &Launcher, results: Results<'_>, p: &Attention) -> Result<()> {
        /// The keys in a split that is made only to even out the sequences.
        const LONG: usize = 1024;

        let Self { variant, heads } = *self;
        let Family { kernels, shapes } = Family::of([&OF_HALVES, &OF_FLOATS], p);
        let (shape, processors) = (&shapes[variant], gpu.properties().multiprocessors() as usize);
        let (rows, keys) = (heads * p.extents()[1], p.visible_keys());
        let order = Order::new(gpu, p, Side::Queries, heads, shape.rows);
        let (tiles, blocks, is_packed) = (order.tiles, order.blocks(), p.packing.is_some());

        // About two blocks for each multiprocessor keep the memory busy. If their lengths differ, it takes more
        // for the longest not to end alone. The more rows a split has, the more keys it needs to repay
        // writing its sums and reading them back.
        let evening =
            if is_packed && tiles == 1 { (8 * processors / blocks).min(keys / LONG) } else { 0 };
        let wanted = evening.max((2 * processors + blocks / 2) / blocks);
        let least = rows.min(shape.rows).pow(2).div_ceil(4);
        let rounds = keys.div_ceil(shape.keys);
        let splits = rounds.div_ceil(rounds.div_ceil(wanted.clamp(1, keys.div_ceil(least))));
        let (dtype, results) = (p.query.dtype(), results.split(gpu, splits)?);

        let kernel = gpu.variant(kernels, variant, "attend", dtype)?;
        let grid = [blocks as u32 + u32::from(is_packed), splits as u32];
        let mut launch = p.launch(gpu, kernel, [grid.into(), THREADS.into()]);
        // Blocks that start early are spread unevenly, which is a loss if they are few and long.
        if blocks > 4 * processors || (tiles == 1 && keys / splits <= 1024) {
            launch.raw().start_early();
        }
        results.pass(launch.shared_memory(shape.shared_bytes(p)));
        launch.arg(order).arg(Divider::new(heads as u64));
        // SAFETY: the sizes and strides are the tensors' own, and the inputs are readable. The
        // order covers each row of the results once for each split.
        unsafe { dropout::pass(&mut launch, p.start.as_ref(), p.dropout).run() }?;
        results.join(gpu, gpu.variant(kernels, variant, "join", dtype)?)
    }
}

impl Attention {
    /// The problem with [`readable`] operands.
    pub(super) fn readable(&self, op: Op) -> Result<Self> {
        let [query, key, value] = [&self.query, &self.key, &self.value].map(|x| readable(op, x));
        Ok(Self { query: query?, key: key?, value: value?, ..self.clone() })
    }
}

/// Whether the kernel can read the tensor as it is.
fn is_readable(tensor: &Array) -> bool {
    tensor.has_whole_pieces(3) && tensor.strides()[2] < LIMIT as i64
}

/// The tensor, or a copy that the kernel can read, whose rows are padded with zeros.
pub(super) fn readable(op: Op, tensor: &Array) -> Result<Array> {
    if is_readable(tensor) {
        return Ok(tensor.clone());
    }
    let [batches, heads, rows, width] = dims(tensor.sizes());
    let sizes =
        [batches, heads, rows, width.next_multiple_of(VECTOR_BYTES / tensor.element_size())]
            .map(|size| size as i64);
    let copy = op.empty(&sizes, tensor.dtype(), tensor.device())?;
    op.fill(&copy, 0.into())?;
    op.copy(&copy.part(3, 0, width as i64, 1), tensor)?;
    Ok(copy)
}

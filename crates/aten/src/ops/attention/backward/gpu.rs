//! Attention's backward pass on a GPU.
//!
//! Two kernels compute the weights again, a tile at a time, from the scores and each query's log-sum-exp. In the
//! first a block owns some queries, and finds their gradient. It leaves a note for each, with the product of
//! its result and that result's gradient. In the second a block owns some keys and values, and goes through the
//! queries of the heads that share them. No two blocks add to one element, so the bits are the same every run.
//!
//! That product comes from the rounded result, as in FlashAttention. Its error shows most in the gradient of
//! a query that sees few keys, so one whose keys fit the first tile has it found from the weights instead.

use bytemuck::{NoUninit, Pod, Zeroable};

use crate::array::Array;
use crate::base::dispatch::FLOATING;
use crate::base::op::Op;
use crate::base::shape::dims;
use crate::gpu::{Kernels, Launcher, TILE, blocks};
use crate::ops::attention::order::{Order, Side};
use crate::ops::attention::problem::{Layout, problem_constants};
use crate::ops::attention::tensor_cores::{self, Family, readable, shared_bytes};
use crate::ops::attention::{Attention, HEADERS, dropout, library};
use crate::{Result, ScalarType};

const ENTRIES: [&str; 2] = ["of_queries", "of_keys"];
/// The room for the note of a query.
const NOTE: usize = 4;

pub(crate) static TILED: Kernels =
    Kernels::new("attention_backward.hip", include_str!("tiled.hip"), &ENTRIES)
        .with_dtypes(FLOATING)
        .with_constants(problem_constants![TILE, NOTE])
        .with_headers(HEADERS);

/// The tiles of one variant for tensor cores. The pairs are for the two [`ENTRIES`].
pub(in crate::ops::attention) struct Shape {
    width: usize,
    threads: usize,
    /// The strips of 16 rows that each 32 threads own.
    strips: [usize; 2],
    /// How many of the other side's rows they take at a time.
    steps: [usize; 2],
    /// Whether the gradients of the keys and of the values have blocks of their own.
    is_apart: bool,
}

macro_rules! family {
    ($name:literal, $dtypes:expr, $is_float:literal: $([
        $width:literal, $threads:literal, [$queries:literal, $keys:literal],
        [$key_step:literal, $query_step:literal], $apart:literal
    ]),+ $(,)?) => {
        Family {
            kernels: Kernels::new($name, include_str!("tensor_cores.hip"), &ENTRIES)
                .with_dtypes($dtypes)
                .with_variants(&[$(&[
                    ("WIDTH", stringify!($width)),
                    ("THREADS", stringify!($threads)),
                    ("QUERY_STRIPS", stringify!($queries)),
                    ("KEY_STRIPS", stringify!($keys)),
                    ("KEY_STEP", stringify!($key_step)),
                    ("QUERY_STEP", stringify!($query_step)),
                    ("APART", stringify!($apart)),
                ]),+])
                .with_constants(problem_constants![NOTE, IS_FLOAT = $is_float])
                .with_headers(HEADERS),
            shapes: &[$(Shape {
                width: $width,
                threads: $threads,
                strips: [$queries, $keys],
                steps: [$key_step, $query_step],
                is_apart: $apart == 1,
            }),+],
        }
    };
}

// The first that fits is taken. Two strips halve the reads of shared memory, so a warp has them if it has the
// registers. An H100's multiprocessor holds 256 threads of each shape, and the last is for GPUs with less room.
pub(in crate::ops::attention) static OF_HALVES: Family<Shape> = family!["attention_backward_tensor_cores.hip", Family::<Shape>::HALVES, 0:
    [64, 128, [2, 2], [32, 32], 0],
    [96, 128, [2, 1], [32, 64], 0],
    [128, 128, [2, 1], [32, 64], 0],
    [192, 128, [1, 1], [32, 32], 1],
    [256, 256, [1, 1], [32, 32], 1],
    [256, 128, [1, 1], [16, 16], 1],
];

pub(in crate::ops::attention) static OF_FLOATS: Family<Shape> = family!["attention_backward_float_tensor_cores.hip", &[ScalarType::Float], 1:
    [32, 128, [2, 1], [32, 64], 0],
    [64, 128, [2, 1], [32, 32], 0],
    [96, 128, [1, 1], [32, 32], 0],
    [128, 128, [1, 1], [16, 16], 0],
    [256, 128, [1, 1], [16, 16], 1],
];

impl Shape {
    fn rows(&self, entry: usize) -> usize {
        self.threads / 2 * self.strips[entry]
    }

    fn shared_bytes(&self, entry: usize, p: &Attention) -> usize {
        shared_bytes(2 * self.rows(entry) + 4 * self.steps[entry], self.width, p)
    }
}

/// As in backward.h.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Operand {
    first: u64,
    layout: Layout,
}

/// As in backward.h.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Backward {
    operands: [Operand; 5],
    logsumexp: u64,
    notes: u64,
    heads: u64,
}

/// `out` and `grad` are `[batches, heads, L, V]` with contiguous rows, and `logsumexp` is as the forward pass
/// wrote it. The gradients of the key and the value may have any multiple of their heads.
pub(in crate::ops::attention) fn gradients(
    op: Op,
    p: &Attention,
    results @ [out, grad, logsumexp]: [&Array; 3],
) -> Result<[Array; 3]> {
    let (gpu, widths @ [width, value_width]) = (op.launcher(out.device())?, p.widths());
    if p.packing.is_none()
        && let Some(found) = library::gradients(&gpu, p, results)?
    {
        return Ok(found);
    }
    let room = gpu.properties().max_shared_memory_per_block();
    let fits = |shape: &Shape| {
        widths.iter().all(|&width| width <= shape.width)
            && (0..2).all(|entry| shape.shared_bytes(entry, p) <= room)
    };
    let Some(variant) = Family::of([&OF_HALVES, &OF_FLOATS], p)
        .shapes
        .iter()
        .position(fits)
        .filter(|_| tensor_cores::are_possible(&gpu, p))
    else {
        return launch(&gpu, None, p, results);
    };
    let padded = [&readable(op, out)?, &readable(op, grad)?, logsumexp];
    let [of_query, of_key, of_value] = launch(&gpu, Some(variant), &p.readable(op)?, padded)?;
    let cut = |gradient: Array, width: usize| gradient.part(3, 0, width as i64, 1);
    Ok([cut(of_query, width), cut(of_key, width), cut(of_value, value_width)])
}

/// How many neighbouring heads a block of `rows` keys goes through. It is all that share those keys, unless
/// that leaves the device short of blocks for longer than it takes to add up their results.
fn heads_together(gpu: &Launcher, p: &Attention, rows: usize) -> usize {
    const FEW_QUERIES: usize = 512;

    let ([batches], [_, _, keys]) = (dims(p.query.sizes()), dims(p.key.sizes()));
    let groups = [&p.key, &p.value].map(|input| p.heads / input.sizes()[1] as usize);
    let (tasks, enough) =
        (batches * p.heads * keys.div_ceil(rows), 4 * gpu.properties().multiprocessors() as usize);
    let most = (tasks / enough).max(FEW_QUERIES / p.extents()[1]).min(groups[0]);
    (2..=most).rfind(|&heads| groups.iter().all(|group| group.is_multiple_of(heads))).unwrap_or(1)
}

fn launch(
    gpu: &Launcher,
    variant: Option<usize>,
    p: &Attention,
    [out, grad, logsumexp]: [&Array; 3],
) -> Result<[Array; 3]> {
    let (op, dtype) = (gpu.op(), out.dtype());
    let ([batches, queries, keys], [width, value_width]) = (p.extents(), p.widths());
    let Family { kernels, shapes } = Family::of([&OF_HALVES, &OF_FLOATS], p);
    let rows = |entry| variant.map_or(TILE, |variant| shapes[variant].rows(entry));
    let together = heads_together(gpu, p, rows(1));
    let of_query = p.room_for_gradient(op, &p.query, p.heads)?;
    let of_key = p.room_for_gradient(op, &p.key, p.heads / together)?;
    let of_value = p.room_for_gradient(op, &p.value, p.heads / together)?;
    let notes = op.empty(&[logsumexp.numel(), NOTE as i64], logsumexp.dtype(), out.device())?;
    let backward = Backward {
        operands: [out, grad, &of_query, &of_key, &of_value]
            .map(|x| Operand { first: x.address(), layout: p.layout(x) }),
        logsumexp: logsumexp.address(),
        notes: notes.address(),
        heads: together as u64,
    };

    let sides =
        [(Side::Queries, 1, queries, width), (Side::Keys, together, keys, width.max(value_width))];
    for (entry, (side, heads, length, columns)) in sides.into_iter().enumerate() {
        let tiling = variant.map(|variant| (variant, Order::new(gpu, p, side, heads, rows(entry))));
        let mut launch = match tiling {
            Some((variant, order)) => {
                let (shape, kernel) =
                    (&shapes[variant], gpu.variant(kernels, variant, ENTRIES[entry], dtype)?);
                let grid =
                    [order.blocks() as u32, if shape.is_apart && entry == 1 { 2 } else { 1 }];
                p.launch(gpu, kernel, [grid.into(), (shape.threads as u32).into()])
            }
            None => {
                let grid = [
                    blocks(batches * p.heads / heads * length.div_ceil(TILE), 1),
                    blocks(columns, TILE),
                ];
                p.launch(
                    gpu,
                    gpu.kernel(&TILED, ENTRIES[entry], dtype)?,
                    [grid.into(), [16, 16].into()],
                )
            }
        };
        match entry {
            0 => launch
                .also_reading(out)
                .also_reading(logsumexp)
                .also_writing(&notes)
                .also_writing(&of_query),
            _ => launch.also_reading(&notes).also_writing(&of_key).also_writing(&of_value),
        };
        dropout::pass(launch.also_reading(grad).arg(backward), p.start.as_ref(), p.dropout);
        if let Some((variant, order)) = tiling {
            launch.shared_memory(shapes[variant].shared_bytes(entry, p)).arg(order);
        }
        // SAFETY: the sizes and strides are the tensors' own, each kernel touches only those that are
        // declared for it, and tensor cores get only readable rows.
        unsafe { launch.run()? };
    }
    Ok([of_query, of_key, of_value])
}

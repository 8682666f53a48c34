//! Copies, casts and fills within one GPU.

use crate::array::{Array, Axis, Walk};
use crate::base::dispatch::{BITS, COMPUTE};
use crate::base::op::Op;
use crate::cpu::cast::Value;
use crate::gpu::{Divider, Kernels, Offsets, VECTOR_BYTES, blocks, constants};
use crate::iter::{Constants, OPERANDS, Plan, gpu as pointwise};
use crate::{Result, Scalar, ScalarType};

const THREADS: u32 = 256;
/// The vectors that a thread of a cast keeps in flight.
const UNROLL: usize = 4;
/// The side of a transpose's tile, in vectors if it has them and else in elements.
const TILE_VECTORS: usize = THREADS.isqrt() as usize;
const TILE_ELEMENTS: usize = 64;
/// The most elements in a transpose's vector.
const MOST_LANES: usize = 8;

const IDENTITY: &[(&str, &str)] = &[(
    "function.h",
    "namespace aten::scalar { template <class M> ATEN_INLINE M identity(M x) { return x; } }",
)];

static COPY: Kernels = pointwise::kernels(&[
    ("OP", "identity"),
    ("SIGNATURE", "Arithmetic"),
    ("IS_COPY", "1"),
    ("INPUTS", "1"),
    ("PARAMETERS", "0"),
])
.with_headers(IDENTITY)
.with_dtypes(COMPUTE);

static FILL: Kernels = pointwise::kernels(&[
    ("OP", "identity"),
    ("SIGNATURE", "Arithmetic"),
    ("INPUTS", "0"),
    ("PARAMETERS", "1"),
])
.with_headers(IDENTITY)
.with_dtypes(BITS);

static CAST: Kernels = Kernels::new("cast.hip", include_str!("cast.hip"), &["cast"])
    .with_dtypes(COMPUTE)
    .with_constants(constants![UNROLL]);

/// The elements that a thread of [`CAST_ANY`] moves as one vector, and how many such it keeps in flight.
const RUN: usize = 8;
const RUNS: usize = 2;

static CAST_ANY: Kernels =
    Kernels::new("cast_any.hip", include_str!("cast_any.hip"), &["cast_packed", "cast_strided"])
        .with_variants(&[
            &[("REAL", "float")],
            &[("REAL", "double")],
            &[("REAL", "uint64_t")],
            &[("REAL", "int64_t")],
        ])
        .with_constants(constants![
            THREADS,
            RUN,
            RUNS,
            OPERANDS,
            UINT16 = ScalarType::UInt16,
            UINT32 = ScalarType::UInt32,
            UINT64 = ScalarType::UInt64,
            COMPLEX_HALF = ScalarType::ComplexHalf,
            COMPLEX_FLOAT = ScalarType::ComplexFloat,
            COMPLEX_DOUBLE = ScalarType::ComplexDouble,
            E5M2 = ScalarType::Float8E5m2,
            E4M3FN = ScalarType::Float8E4m3fn,
            E5M2FNUZ = ScalarType::Float8E5m2fnuz,
            E4M3FNUZ = ScalarType::Float8E4m3fnuz,
            E8M0FNU = ScalarType::Float8E8m0fnu,
        ]);

static TRANSPOSE: Kernels =
    Kernels::new("transpose.hip", include_str!("transpose.hip"), &["transpose"])
        .with_dtypes(BITS)
        .with_constants(constants![OPERANDS, THREADS, TILE_VECTORS, TILE_ELEMENTS, MOST_LANES])
        .with_variants(&[&[("VECTORS", "0")], &[("VECTORS", "1")]]);

pub(crate) static KERNELS: &[&Kernels] = &[&COPY, &FILL, &CAST, &CAST_ANY, &TRANSPOSE];

/// Sets each element of a valid destination.
pub(crate) fn fill(op: Op, out: &Array, value: Scalar) -> Result<()> {
    let (bits, words) = (out.as_bits(), Value::new(value, out.dtype()).words());
    let fill = |out: &Array, word: u64| {
        let mut constants = Constants::default();
        constants.parameters[0] = Value::from_word(word);
        op.plan(out, &[], &|plan| pointwise::run(op, &FILL, None, out.dtype(), &constants, plan))
    };
    if out.element_size() < 16 || words[0] == words[1] {
        return fill(&bits, words[0]);
    }
    (0..2).try_for_each(|i| fill(&bits.part(out.rank(), i, 1, 1), words[i as usize]))
}

/// Copies the plan's one input, which is a tensor.
pub(crate) fn copy(op: Op, plan: &Plan<'_>) -> Result<()> {
    let (out, source) = (plan.out, plan.arrays()[1].expect("the source is a tensor"));
    if out.dtype() == source.dtype() {
        let (out_bits, source_bits) = (out.as_bits(), source.as_bits());
        let halves = (out.element_size() == 16).then_some(Axis { size: 2, steps: [8, 8, 0, 0] });
        let walk = Walk::new(halves.iter().chain(plan.walk.axes()).copied());
        return copy_bits(
            op,
            &Plan { out: &out_bits, inputs: &[source_bits.arg()], walk, ..*plan },
        );
    }
    if !(COMPUTE.contains(&out.dtype()) && COMPUTE.contains(&source.dtype())) {
        return cast_any(op, out, source, &plan.walk);
    }
    let lanes = VECTOR_BYTES / out.element_size().max(source.element_size());
    let packed = plan.is_vectors(0, out, lanes) && plan.is_vectors(1, source, lanes);
    if !packed || plan.walk.axes().len() > 1 {
        return strided(op, plan);
    }
    let (gpu, count) = (op.launcher(out.device())?, plan.walk.len());
    let kernel = gpu.kernel(&CAST, "cast", out.dtype())?;
    let mut launch = gpu.launch(kernel, blocks(count, UNROLL * lanes * THREADS as usize), THREADS);
    launch.describe(|| Some(plan.describe_copy(0))).raw().start_early();
    // SAFETY: both tensors are aligned runs of `count` elements. The kernel awaits the one before.
    unsafe {
        launch.overwriting(out).reading(source).arg(source.dtype() as i32).arg(count as u64).run()
    }
}

fn strided(op: Op, plan: &Plan<'_>) -> Result<()> {
    pointwise::run(op, &COPY, None, plan.out.dtype(), &Constants::default(), plan)
}

/// Casts between any two dtypes. The output may be pinned.
pub(super) fn cast_any(op: Op, out: &Array, source: &Array, walk: &Walk<OPERANDS>) -> Result<()> {
    use ScalarType::*;

    let (gpu, count) = (op.launcher(source.device())?, walk.len());
    let real = match source.dtype() {
        Double | ComplexDouble => 1,
        UInt32 | UInt64 => 2,
        Bool | Byte | Char | Short | Int | Long | UInt16 => 3,
        _ => 0,
    };
    let (steps, ends) = ([out, source].map(|array| RUN * array.element_size()), [out, source]);
    let is_packed = |i: usize| {
        walk.inner().steps[i] == ends[i].element_size()
            && ends[i].is_aligned(steps[i].min(VECTOR_BYTES))
    };
    let runs = if walk.axes().len() == 1 && is_packed(0) && is_packed(1) { count / RUN } else { 0 };
    let launch = |entry, first: usize, end: usize, layout: &[u8]| {
        let kernel = gpu.variant(&CAST_ANY, real, entry, out.dtype())?;
        let mut launch = gpu.launch(kernel, blocks(end - first, RUNS * THREADS as usize), THREADS);
        launch.raw().start_early();
        if first == 0 {
            launch.overwriting(out)
        } else {
            launch.writing(out)
        };
        launch.arg(out.dtype() as i32).reading(source).arg(source.dtype() as i32);
        // SAFETY: the walk stays inside the two tensors, and the runs are aligned. The kernels await
        // the one before.
        unsafe { launch.arg(first).arg(end).arg_bytes(layout).run() }
    };
    if runs > 0 {
        launch("cast_packed", 0, runs, bytemuck::bytes_of(&steps))?;
    }
    if runs * RUN < count {
        launch("cast_strided", runs * RUN, count, bytemuck::bytes_of(&Offsets::new(walk)))?;
    }
    Ok(())
}

/// Copies between tensors of one integer dtype, in tiles if they are packed along different axes.
fn copy_bits(op: Op, plan: &Plan<'_>) -> Result<()> {
    /// Along a shorter side, too many of a tile's threads would have nothing to do.
    const SHORTEST: usize = 16;
    /// The most tiles in the height of a band, which the source explains.
    const BAND: usize = 64;
    /// The most elements that a generated kernel, which has no tiles, transposes as soon.
    const FEW: usize = 1 << 18;
    let (axes, width) = (plan.walk.axes(), plan.out.element_size());
    let across = axes.iter().position(|axis| axis.steps[1] == width && axis.size >= SHORTEST);
    let (columns, Some(across @ 1..)) = (axes[0], across) else { return strided(op, plan) };
    if columns.steps[0] != width || columns.steps[1] == 0 || columns.size < SHORTEST {
        return strided(op, plan);
    }
    let rows = axes[across];
    let batch: Walk<OPERANDS> =
        Walk::new((1..axes.len()).filter(|&axis| axis != across).map(|axis| axes[axis]));

    let lanes = (VECTOR_BYTES / width).min(MOST_LANES);
    let source = plan.arrays()[1].expect("the source is a tensor");
    let starts = [plan.address(0, plan.out) as usize, plan.address(1, source) as usize];
    let vectors = (batch.axes().iter().flat_map(|axis| axis.steps))
        .chain(starts)
        .chain([rows.steps[0], columns.steps[1], rows.size * width, columns.size * width])
        .all(|bytes| bytes.is_multiple_of(lanes * width));
    let tile = if vectors { TILE_VECTORS * lanes } else { TILE_ELEMENTS };
    let (down, along) = (rows.size.div_ceil(tile), columns.size.div_ceil(tile));
    let bands = down.div_ceil(BAND);
    let height = down.div_ceil(bands);
    let tiles = batch.len() * bands * along * height;

    let gpu = op.launcher(plan.out.device())?;
    let kernel = gpu.variant(&TRANSPOSE, vectors.into(), "transpose", plan.out.dtype())?;
    let mut launch = gpu.launch(kernel, blocks(tiles, 1), THREADS);
    launch.describe(|| (plan.walk.len() <= FEW).then(|| plan.describe_copy(0)));
    launch.overwriting(plan.out).also_reading(source).arg(starts[1] as u64);
    launch.arg([rows.size, columns.size, rows.steps[0], columns.steps[1], tiles].map(|n| n as u64));
    [height, along, bands].into_iter().for_each(|n| _ = launch.arg(Divider::new(n as u64)));
    // SAFETY: the tiles are cut to the walk, which stays inside the two tensors, and for the variant
    // with vectors every row of both is whole, aligned vectors.
    unsafe { launch.arg(Offsets::new(&batch)).run() }
}

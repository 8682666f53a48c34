//! Reductions on the GPU: choosing a kernel of `reduce.hip`, and its grid.

mod describe;

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use bytemuck::NoUninit;

use super::plan::Plan;
use crate::array::Axis;
use crate::base::op::Op;
use crate::gpu::{Kernels, Offsets, VECTOR_BYTES, blocks, constants};
use crate::ir::Combine;
use crate::{Result, ScalarType};

const BLOCK: usize = 256;
/// The loads that a thread keeps in flight.
const UNROLL: usize = 4;
/// The scratch memory for a reducer's state, in words of 8 bytes.
const STATE_WORDS: usize = 3;
/// By columns, a thread has at most this many results if they are packed, and this many if not.
const PACKED_COLUMNS: usize = 8;
const LOOSE_COLUMNS: usize = 4;
/// The low bits of a ticket counter, which count. The others hold [`MARK`].
const TICKET_BITS: u32 = 16;

/// About as many blocks as keep the memory of the largest GPUs busy. It is not asked of the device,
/// so that all of them add in the same order.
const FULL_GRID: usize = 512;

/// How a kernel reads the input.
#[derive(Clone, Copy)]
enum Reading {
    PackedRows,
    SpacedRows,
    Rows,
    PackedColumns,
    Columns,
}

const READINGS: usize = Reading::Columns as usize + 1;

/// A reduction's reducers for the GPU, to keep in a `static`. [`reducers!`] makes one.
pub(super) struct Reducers {
    pub(super) classes: &'static [&'static str],
    /// A variant for each [`Reading`] of each class, so that a first use compiles one kernel.
    pub(super) kernels: Kernels,
}

/// `reducers!(text, dtypes, ["Class", ..])` makes the [`Reducers`] of these classes, which the C++
/// `text` defines as `reducer.h` describes. `dtypes` names a list in `base::dispatch`.
macro_rules! reducers {
    ($text:expr, $dtypes:ident, [$($class:literal),+ $(,)?]) => {
        $crate::ops::reduce::gpu::Reducers {
            classes: &[$($class),+],
            kernels: $crate::ops::reduce::gpu::source()
                .with_dtypes($crate::base::dispatch::$dtypes)
                .with_headers(&[$crate::ops::reduce::gpu::HEADER, ("reduce/classes.h", $text)])
                .with_variants(&[$(
                    &[("REDUCER", $class), ("LAYOUT", "by_rows<ONE_RUN>")],
                    &[("REDUCER", $class), ("LAYOUT", "by_rows<VECTORS>")],
                    &[("REDUCER", $class), ("LAYOUT", "by_rows<ELEMENTS>")],
                    &[("REDUCER", $class), ("LAYOUT", "by_columns<true>")],
                    &[("REDUCER", $class), ("LAYOUT", "by_columns<false>")],
                )+]),
        }
    };
}
pub(super) use reducers;

pub(super) const HEADER: (&str, &str) = ("reduce/reducer.h", include_str!("reducer.h"));

/// What the kernels of all reductions have in common.
pub(super) const fn source() -> Kernels {
    let constants =
        constants![BLOCK, UNROLL, STATE_WORDS, PACKED_COLUMNS, LOOSE_COLUMNS, TICKET_BITS];
    Kernels::new("reduce.hip", include_str!("reduce.hip"), &["reduce"]).with_constants(constants)
}

/// See Note [Tickets with no memset]. The set bit tells it from a wiped counter.
static MARK: LazyLock<u64> = LazyLock::new(|| (RandomState::new().hash_one(()) | 1) << TICKET_BITS);

/// The source's struct of this name.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Job {
    results: u64,
    length: u64,
    parameter: f64,
    mark: u64,
    sharing: u32,
    dtype: i32,
}

/// How the work is spread over threads.
struct Layout {
    reading: Reading,
    /// The threads of a block that share a result: a power of two.
    sharing: usize,
    /// The results of a block.
    tile: usize,
    /// The blocks that share a tile. With more than one, there are under `FULL_GRID` tiles.
    parts: usize,
}

impl Layout {
    fn new(plan: &Plan<'_>) -> Self {
        let (across, along) = (plan.kept.inner(), plan.reduced.inner());
        let short = plan.reduced.len() * plan.input.element_size() <= VECTOR_BYTES;
        if across.size > 1 && (short || across.steps[0] < along.steps[0]) {
            Self::columns(plan)
        } else {
            Self::rows(plan)
        }
    }

    fn rows(plan: &Plan<'_>) -> Self {
        let lanes = VECTOR_BYTES / plan.input.element_size();
        let are_vectors = |run: &Axis<1>, outer: &[Axis<1>]| {
            let kept = plan.kept.axes().iter().map(|axis| axis.steps[0]);
            let mut steps = outer.iter().map(|axis| axis.steps[0]).chain(kept).chain([run.size]);
            plan.input.is_aligned(VECTOR_BYTES) && steps.all(|step| step.is_multiple_of(lanes))
        };
        let (reading, each) = match plan.reduced.axes() {
            [run] if run.steps == [1] => (Reading::PackedRows, lanes),
            [run, outer @ ..] if run.steps == [1] && are_vectors(run, outer) => {
                (Reading::SpacedRows, lanes)
            }
            _ => (Reading::Rows, 1),
        };
        let (results, loads) = (plan.kept.len(), plan.reduced.len().div_ceil(each));

        // Merging is cheap beside two rounds of loads, and up to 32 threads need no barrier for it.
        // More threads share a row only where the GPU is short of work.
        let for_rounds = |rounds: usize| loads.div_ceil(rounds * UNROLL).next_power_of_two();
        let needed = (8 * FULL_GRID * BLOCK).div_ceil(results).next_power_of_two();
        let sharing = needed.clamp(for_rounds(2).min(32), for_rounds(1).min(BLOCK));
        let tile = BLOCK / sharing;
        let parts = parts(results.div_ceil(tile), loads.div_ceil(sharing * UNROLL));
        Self { reading, sharing, tile, parts }
    }

    fn columns(plan: &Plan<'_>) -> Self {
        let (results, length) = (plan.kept.len(), plan.reduced.len());
        let lanes = (VECTOR_BYTES / plan.input.element_size()).min(PACKED_COLUMNS);
        let (across, outer) = (plan.kept.inner(), &plan.kept.axes()[1..]);
        let steps = outer.iter().map(|axis| axis.steps[0]);
        let mut steps = steps.chain([plan.reduced.inner().steps[0], across.size]);
        let packed = across.steps[0] == 1
            && plan.reduced.axes().len() == 1
            && plan.input.is_aligned(lanes * plan.input.element_size())
            && steps.all(|step| step.is_multiple_of(lanes));
        let (reading, each) = if packed {
            (Reading::PackedColumns, lanes)
        } else {
            (Reading::Columns, LOOSE_COLUMNS)
        };

        // A narrow tile has more threads for each result, which spares short columns their parts.
        let is_small = results / each < FULL_GRID * 8 && length <= 4 * UNROLL * BLOCK / 8;
        let widest = if packed && is_small { 8 } else { 32 };
        let side_by_side = results.div_ceil(each).next_power_of_two().min(widest);
        let rounds = if results / each < FULL_GRID * BLOCK { 1 } else { 4 };
        let sharing =
            length.div_ceil(rounds * UNROLL).next_power_of_two().min(BLOCK / side_by_side);
        let tile = BLOCK / sharing * each;
        // One block reads the states of all the parts, which must not take longer than the rest.
        let parts = parts(results.div_ceil(tile), length / (sharing * UNROLL)).min(length.isqrt());
        Self { reading, sharing, tile, parts }
    }
}

/// The parts to cut each of `tiles` into, if one block would take `rounds` of loads for it. Merging
/// parts costs about as much as four rounds.
pub(super) fn parts(tiles: usize, rounds: usize) -> usize {
    if rounds <= 4 { 1 } else { (FULL_GRID / tiles).clamp(1, rounds) }
}

impl Reducers {
    /// Runs the plan with the reducer `class`, which is given `parameter`.
    pub(super) fn run(&self, op: Op, plan: &Plan<'_>, class: &str, parameter: f64) -> Result<()> {
        self.run_as(op, plan, class, parameter, None)
    }

    /// [`run`](Self::run), for a reducer that adds, and divides by `divisor`.
    pub(super) fn add(&self, op: Op, plan: &Plan<'_>, class: &str, divisor: f64) -> Result<()> {
        let gpu = op.launcher(plan.input.device())?;
        let Some((partial, kept, reduced)) =
            (if gpu.is_compiling() { plan.first_stage(&gpu)? } else { None })
        else {
            return self.run_as(op, plan, class, divisor, Some(Combine::Sum));
        };
        let rest = Plan { input: &partial, kept, reduced, ..*plan };
        self.run_as(op, &rest, class, divisor, Some(Combine::Sum))
    }

    /// [`run`](Self::run), with what the compiler may do in the reducer's place.
    pub(super) fn run_as(
        &self,
        op: Op,
        plan: &Plan<'_>,
        class: &str,
        parameter: f64,
        combine: Option<Combine>,
    ) -> Result<()> {
        let (device, results) = (plan.input.device(), plan.kept.len());
        let Layout { reading, sharing, tile, parts } = Layout::new(plan);
        let reducer =
            self.classes.iter().position(|&known| known == class).expect("a listed class");
        let variant = reducer * READINGS + reading as usize;
        let gpu = op.launcher(device)?;
        let kernel = gpu.variant(&self.kernels, variant, "reduce", plan.input.dtype())?;

        let tiles = blocks(results, tile);
        let words = i64::from(tiles) * (1 + parts * tile * STATE_WORDS) as i64;
        let scratch =
            (parts > 1).then(|| op.empty(&[words], ScalarType::Long, device)).transpose()?;
        let job = Job {
            results: results as u64,
            length: plan.reduced.len() as u64,
            parameter,
            mark: *MARK,
            sharing: sharing.ilog2(),
            dtype: plan.values.map_or(0, |values| values.dtype() as i32),
        };
        let mut launch = gpu.launch(kernel, [tiles, parts as u32, 1], BLOCK as u32);
        launch
            .writing(plan.values)
            .writing(plan.indices)
            .writing(scratch.as_ref())
            .reading(plan.input)
            .describe(|| plan.describe(combine?, parameter));
        // SAFETY: the plan's offsets lie inside its tensors, the layout has checked the alignment
        // that its kernel needs, and the scratch memory holds a counter and the parts' states for
        // each tile.
        unsafe {
            launch.arg(job).arg(Offsets::new(&plan.kept)).arg(Offsets::new(&plan.reduced)).run()
        }
    }
}

//! The order of a reduction on the CPU, and how threads share it.
//!
//! Note [One tree for any thread count]
//!
//! The elements of a result are cut into leaves of a fixed power of two, which are merged pairwise:
//! a range splits at the greatest power of two below its length. Rounding errors therefore grow
//! with the logarithm of the length. Any aligned piece whose size is a power of two is a subtree,
//! so threads may take pieces of whatever such size suits them, and the result has the same bits.

use std::mem::MaybeUninit;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::loops::{Loops, Panel};
use crate::array::Array;
use crate::base::op::Op;
use crate::base::pool::free_threads;
use crate::cpu::cast::{Run, cast};
use crate::cpu::{GRAIN, Locks, Shared, parallel_chunks, parallel_for};
use crate::ops::reduce::plan::Plan;
use crate::{Result, ScalarType};

/// The elements in a leaf, where the loop runs along the reduced dimensions.
const ROW_LEAF: usize = 4096;
/// The same, where it runs across neighbouring results.
const COLUMN_LEAF: usize = 64;
/// The most results that are worked on together.
const TILE: usize = 2048;

/// Room for a leaf of any dtype, for elements that are not packed or not of the reducer's dtype.
#[repr(align(64))]
struct Staging(MaybeUninit<[u64; ROW_LEAF]>);

pub(super) fn run<S: Copy + Send + Sync>(
    op: Op,
    plan: &Plan<'_>,
    loops: &dyn Loops<S>,
) -> Result<()> {
    let outputs: SmallVec<[_; 2]> = plan.values.into_iter().chain(plan.indices).collect();
    let locks = Locks::new(op, &outputs, &[Some(plan.input)])?;
    let base = |tensor: Option<&Array>| Shared(locks.first(tensor.unwrap_or(plan.input)));
    let (across, along, len) = (plan.kept.inner(), plan.reduced.inner(), plan.reduced.len());
    let by_columns = across.size >= 4 && (along.size < 16 || across.steps[0] < along.steps[0]);
    let width = across.size.min(if by_columns { TILE } else { (GRAIN / len).clamp(1, TILE) });
    let job = Job {
        plan,
        loops,
        input: base(None),
        outputs: [base(plan.values), base(plan.indices)],
        by_columns,
        leaf: if by_columns { COLUMN_LEAF } else { ROW_LEAF },
        width,
    };

    let tiles = plan.kept.len() / across.size * across.size.div_ceil(width);
    let worth_a_thread = GRAIN.div_ceil(width);
    let piece = match len > 2 * worth_a_thread {
        true => (len * tiles / (8 * free_threads())).max(worth_a_thread).max(job.leaf),
        false => len,
    };
    match piece.next_power_of_two() {
        piece if piece < len => job.in_pieces(tiles, piece),
        _ => parallel_for(tiles, worth_a_thread / len, |tiles| job.whole(tiles)),
    }
    Ok(())
}

/// A plan whose tensors are locked.
struct Job<'a, S> {
    plan: &'a Plan<'a>,
    loops: &'a dyn Loops<S>,
    input: Shared,
    /// The values and the indices, where the plan has them.
    outputs: [Shared; 2],
    by_columns: bool,
    leaf: usize,
    /// The results in a full tile.
    width: usize,
}

/// Results that are neighbours along the innermost kept axis. Offsets are in elements.
#[derive(Clone, Copy)]
struct Tile {
    input: usize,
    output: usize,
    len: usize,
}

impl<S: Copy + Send + Sync> Job<'_, S> {
    fn tile(&self, index: usize) -> Tile {
        let size = self.plan.kept.inner().size;
        let per_line = size.div_ceil(self.width);
        let (line, start) = (index / per_line, index % per_line * self.width);
        let [input, output] = self.plan.kept.offsets(line * size + start);
        Tile { input, output, len: self.width.min(size - start) }
    }

    /// A tile of states for each level of a tree over `len` elements.
    fn levels(&self, len: usize) -> SmallVec<[S; 32]> {
        let depth = len.div_ceil(self.leaf).next_power_of_two().ilog2() as usize;
        smallvec![self.loops.empty(); (depth + 1) * self.width]
    }

    fn whole(&self, tiles: Range<usize>) {
        let len = self.plan.reduced.len();
        let mut levels = self.levels(len);
        for tile in tiles.map(|index| self.tile(index)) {
            self.subtree(tile, 0..len, &mut levels);
            self.store(tile, &levels[..tile.len]);
        }
    }

    /// For when there are too few tiles to go round. See Note [One tree for any thread count].
    fn in_pieces(&self, tiles: usize, piece: usize) {
        let (len, width) = (self.plan.reduced.len(), self.width);
        let pieces = len.div_ceil(piece);
        let mut partials = vec![self.loops.empty(); tiles * pieces * width];
        parallel_chunks(&mut partials, width, 1, |task, states| {
            let (start, mut levels) = (task % pieces * piece, self.levels(piece));
            self.subtree(self.tile(task / pieces), start..len.min(start + piece), &mut levels);
            states.copy_from_slice(&levels[..width]);
        });
        for (index, states) in partials.chunks_mut(pieces * width).enumerate() {
            let tile = self.tile(index);
            for gap in (0..pieces.next_power_of_two().ilog2()).map(|level| width << level) {
                for pair in states.chunks_mut(2 * gap).filter(|pair| pair.len() > gap) {
                    let (left, right) = pair.split_at_mut(gap);
                    self.loops.merge_all(&mut left[..tile.len], right);
                }
            }
            self.store(tile, &states[..tile.len]);
        }
    }

    /// Leaves the tile's states over `positions` at the start of `levels`.
    fn subtree(&self, tile: Tile, positions: Range<usize>, levels: &mut [S]) {
        if positions.len() <= self.leaf {
            let states = &mut levels[..tile.len];
            return match self.by_columns {
                true => self.column_leaf(tile, positions, states),
                false => self.row_leaf(tile, positions, states),
            };
        }
        let middle = positions.start + positions.len().next_power_of_two() / 2;
        self.subtree(tile, positions.start..middle, levels);
        let (states, below) = levels.split_at_mut(tile.len);
        self.subtree(tile, middle..positions.end, below);
        self.loops.merge_all(states, below);
    }

    /// The input's elements from `offset`, `stride` apart.
    fn elements(&self, offset: usize, stride: usize) -> Run {
        let dtype = self.plan.input.dtype();
        let size = dtype.element_size();
        Run { first: self.input.at(offset * size), step: stride * size, dtype }
    }

    fn row_leaf(&self, tile: Tile, positions: Range<usize>, states: &mut [S]) {
        let (reduced, stride) = (&self.plan.reduced, self.plan.kept.inner().steps[0]);
        let packed = matches!(reduced.axes(), [axis] if axis.steps == [1]);
        let Run { first, step, dtype } = self.elements(tile.input + positions.start, stride);
        let panel =
            Panel { first, step, rows: tile.len, len: positions.len(), position: positions.start };
        // SAFETY: the plan's positions lie inside the locked input, which has the dtype of each loop.
        unsafe {
            if packed && dtype == self.loops.dtype() {
                self.loops.rows(states, panel);
            } else if !(packed
                && dtype == ScalarType::BFloat16
                && self.loops.narrow_rows(states, panel))
            {
                self.staged_rows(tile, positions, states);
            }
        }
    }

    #[inline(never)]
    fn staged_rows(&self, tile: Tile, positions: Range<usize>, states: &mut [S]) {
        let (reduced, dtype) = (&self.plan.reduced, self.loops.dtype());
        let (across, along) = (self.plan.kept.inner().steps[0], reduced.inner().steps[0]);
        let (len, position, size) = (positions.len(), positions.start, dtype.element_size());
        let mut staging = Staging(MaybeUninit::uninit());
        let first = staging.0.as_mut_ptr().cast::<u8>();
        let mut row = tile.input;
        for states in states.chunks_mut(ROW_LEAF / len) {
            let mut to = Run { first, step: size, dtype };
            // Rows that follow each other are one run.
            let joined =
                if reduced.axes().len() == 1 && across == len * along { states.len() } else { 1 };
            for _ in 0..states.len() / joined {
                reduced.for_each_run(positions.clone(), |[offset], len| {
                    let len = joined * len;
                    // SAFETY: the run lies inside the locked input, and the staging has room.
                    unsafe { cast(to, self.elements(row + offset, along), len) };
                    to.first = to.first.wrapping_add(len * size);
                });
                row += joined * across;
            }
            let panel = Panel { first, step: len * size, rows: states.len(), len, position };
            // SAFETY: the rows have just been staged.
            unsafe { self.loops.rows(states, panel) };
        }
    }

    fn column_leaf(&self, tile: Tile, positions: Range<usize>, states: &mut [S]) {
        let (across, along) = (self.plan.kept.inner().steps[0], self.plan.reduced.inner().steps[0]);
        let direct = across == 1 && self.plan.input.dtype() == self.loops.dtype();
        let mut position = positions.start;
        states.fill(self.loops.empty());
        self.plan.reduced.for_each_run(positions, |[offset], rows| {
            let Run { first, step, .. } = self.elements(tile.input + offset, along);
            let panel = Panel { first, step, rows, len: tile.len, position };
            match direct {
                // SAFETY: the plan's positions lie inside the locked input, which has the loop's
                // dtype.
                true => unsafe { self.loops.columns(states, panel) },
                false => self.staged_columns(panel, states),
            }
            position += rows;
        });
    }

    /// `source` is a panel of the input, but for its dtype and the spacing within a row.
    #[inline(never)]
    fn staged_columns(&self, source: Panel, states: &mut [S]) {
        let dtype = self.loops.dtype();
        let (size, step) = (dtype.element_size(), source.len * dtype.element_size());
        let mut staging = Staging(MaybeUninit::uninit());
        let first = staging.0.as_mut_ptr().cast::<u8>();
        let mut from = self.elements(0, self.plan.kept.inner().steps[0]);
        let batch = 1 << (size_of::<Staging>() / step).ilog2();
        for start in (0..source.rows).step_by(batch) {
            let (rows, position) = (batch.min(source.rows - start), source.position + start);
            // Rows that follow each other are one run.
            let joined = if source.step == source.len * from.step { rows } else { 1 };
            for row in (0..rows).step_by(joined) {
                let to = Run { first: first.wrapping_add(row * step), step: size, dtype };
                from.first = source.first.wrapping_add((start + row) * source.step).cast_mut();
                // SAFETY: the run lies inside the locked input, and the staging has room.
                unsafe { cast(to, from, joined * source.len) };
            }
            // SAFETY: the rows have just been staged.
            unsafe { self.loops.columns(states, Panel { first, step, rows, position, ..source }) };
        }
    }

    fn store(&self, tile: Tile, states: &[S]) {
        let stride = self.plan.kept.inner().steps[1];
        let run = |tensor: Option<&Array>, base: Shared| {
            let dtype = tensor?.dtype();
            let size = dtype.element_size();
            Some(Run { first: base.at(tile.output * size), step: stride * size, dtype })
        };
        let [values, indices] = self.outputs;
        let (values, indices) = (run(self.plan.values, values), run(self.plan.indices, indices));
        // SAFETY: the tile lies inside the locked outputs, and no other tile has any of its results.
        unsafe { self.loops.store(states, values, indices) };
    }
}

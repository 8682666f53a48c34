//! Copies, casts and fills on the CPU.

use std::mem::MaybeUninit;

use crate::Result;
use crate::array::Walk;
use crate::base::op::Op;
use crate::cpu::cast::{Run, Value, cast};
use crate::cpu::{GRAIN, Locks, Shared, parallel_for};
use crate::iter::{Arg, OPERANDS, Plan};

/// The side of a tile, and the shortest for which staging it pays.
const TILE: usize = 64;
const SHORTEST: usize = 8;

/// Copies the plan's one input, which must not be the output itself.
pub(crate) fn copy(op: Op, plan: &Plan<'_>) -> Result<()> {
    let Plan { out, inputs, ref walk, source_start } = *plan;
    let locks = Locks::new(op, &[out], &[inputs[0].array()])?;
    let constant;
    let (source, dtype) = match inputs[0] {
        Arg::Array(tensor) => (locks.first(tensor).wrapping_add(source_start), tensor.dtype()),
        Arg::Scalar(value) => {
            constant = Value::new(value, out.dtype());
            (constant.as_ptr(), out.dtype())
        }
    };
    let (target, source, inner) = (Shared(locks.first(out)), Shared(source), walk.inner());
    let copy_run = |[to, from, ..]: [usize; OPERANDS], len| {
        let to = Run { first: target.at(to), step: inner.steps[0], dtype: out.dtype() };
        let from = Run { first: source.at(from), step: inner.steps[1], dtype };
        // SAFETY: the plan's runs lie inside the locked tensors, which do not overlap, and threads
        // write to distinct elements.
        unsafe { cast(to, from, len) };
    };

    let width = dtype.element_size();
    let across = walk.axes().iter().position(|axis| axis.steps[1] == width);
    let Some(across @ 1..) = across.filter(|_| inner.steps[1] > width) else {
        parallel_for(walk.len(), GRAIN, |positions| walk.for_each_run(positions, copy_run));
        return Ok(());
    };
    let rows = walk.axes()[across];
    let stages = dtype == out.dtype() && inner.steps[0] == width;
    for_each_tile(walk, across, &|corner, sizes @ [height, length]| {
        let transpose = match width {
            _ if !stages || height.min(length) < SHORTEST => None,
            1 => Some(transpose::<1> as unsafe fn(_, _, _)),
            2 => Some(transpose::<2> as _),
            4 => Some(transpose::<4> as _),
            8 => Some(transpose::<8> as _),
            _ => None,
        };
        let (to, from) = (target.at(corner[0]), source.at(corner[1]));
        match transpose {
            // SAFETY: as above, for the runs of a tile.
            Some(run) => unsafe { run((to, rows.steps[0]), (from, inner.steps[1]), sizes) },
            None => (0..height).for_each(|row| copy_run(rows.advance(corner, row), length)),
        }
    });
    Ok(())
}

/// Visits a transposing walk in tiles of axis `across` and its innermost axis, so that each cache
/// line is used up before it is evicted. `visit` gets the offsets of a corner, and the sizes.
fn for_each_tile(
    walk: &Walk<OPERANDS>,
    across: usize,
    visit: &(dyn Fn([usize; OPERANDS], [usize; 2]) + Sync),
) {
    let (inner, rows) = (walk.inner(), walk.axes()[across]);
    let others = (1..walk.axes().len()).filter(|&axis| axis != across);
    let batch = Walk::new(others.map(|axis| walk.axes()[axis]));
    let (down, along) = (rows.size.div_ceil(TILE), inner.size.div_ceil(TILE));
    let grain = GRAIN / 8 / (rows.size.min(TILE) * inner.size.min(TILE));
    parallel_for(batch.len() * down * along, grain, |tiles| {
        for tile in tiles {
            let (band, left) = (tile / along, tile % along * TILE);
            let (matrix, top) = (band / down, band % down * TILE);
            let corner = inner.advance(rows.advance(batch.offsets(matrix), top), left);
            visit(corner, [TILE.min(rows.size - top), TILE.min(inner.size - left)]);
        }
    });
}

/// Turns the packed columns of `from` into the packed rows of `to`, each given as its first element
/// and a step in bytes. They pass through a buffer, since columns whose step is a power of two
/// would evict each other from the cache.
///
/// # Safety
///
/// Neither size is more than [`TILE`]. Both tiles are valid, and `to` is the caller's alone.
unsafe fn transpose<const WIDTH: usize>(
    to: (*mut u8, usize),
    from: (*mut u8, usize),
    [rows, columns]: [usize; 2],
) {
    let line = |(first, step): (*mut u8, usize), index: usize| {
        first.wrapping_add(index.wrapping_mul(step)).cast::<MaybeUninit<[u8; WIDTH]>>()
    };
    let mut staged = [[MaybeUninit::uninit(); TILE]; TILE];
    for (index, column) in staged[..columns].iter_mut().enumerate() {
        // SAFETY: the caller vouches for the column, and the buffer has room.
        unsafe { column.as_mut_ptr().copy_from_nonoverlapping(line(from, index), rows) };
    }
    for row in 0..rows {
        let out = line(to, row);
        for (index, column) in staged[..columns].iter().enumerate() {
            // SAFETY: the caller vouches for the row.
            unsafe { out.add(index).write(column[row]) };
        }
    }
}

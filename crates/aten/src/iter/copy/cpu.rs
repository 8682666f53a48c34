//! Copies, casts and fills on the CPU.

use half::bf16;

use crate::Result;
use crate::array::{Axis, Walk};
use crate::base::op::Op;
use crate::cpu::cast::{Run, SHORT_RUN, Value, cast, copy_rows};
use crate::cpu::simd::Stored;
use crate::cpu::{GRAIN, Locks, Shared, parallel_for, vectorize};
use crate::iter::{Arg, OPERANDS, Plan};

/// The side of a tile, and the shortest run that is worth starting.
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
    let (width, is_plain) = (dtype.element_size(), dtype == out.dtype());
    let copy_run = |[to, from, ..]: [usize; OPERANDS], steps: [usize; OPERANDS], len| {
        let to = Run { first: target.at(to), step: steps[0], dtype: out.dtype() };
        let from = Run { first: source.at(from), step: steps[1], dtype };
        // SAFETY: the plan's runs lie inside the locked tensors, which do not overlap, and threads
        // write to distinct elements.
        unsafe {
            match is_plain && steps[..2] == [width; 2] {
                true => to.first.copy_from_nonoverlapping(from.first, len * width),
                false => cast(to, from, len),
            }
        }
    };

    let bytes = inner.size * width;
    if is_plain && inner.steps[..2] == [width; 2] && (16..=SHORT_RUN).contains(&bytes) {
        let outer = Walk::new(walk.axes()[1..].iter().copied());
        let [down, along, ..] = outer.inner().steps;
        parallel_for(outer.len(), GRAIN / inner.size, |rows| {
            // SAFETY: as above.
            outer.for_each_run(rows, |[to, from, ..], rows| unsafe {
                copy_rows((target.at(to), down), (source.at(from), along), bytes, rows);
            });
        });
        return Ok(());
    }

    let packed = walk.axes().iter().position(|axis| axis.steps[1] == width);
    let longer = || walk.axes().iter().position(|axis| axis.size >= SHORTEST);
    let across = match packed.filter(|_| inner.steps[1] > width) {
        Some(packed) if walk.axes()[packed].size >= SHORTEST || inner.size >= SHORTEST => {
            Some(packed)
        }
        _ => longer(),
    };
    let Some(across @ 1..) = across else {
        parallel_for(walk.len(), GRAIN, |positions| {
            walk.for_each_run(positions, |offsets, len| copy_run(offsets, inner.steps, len));
        });
        return Ok(());
    };
    let rows = walk.axes()[across];
    let turns =
        is_plain && [inner.steps[0], rows.steps[1]] == [width; 2] && inner.steps[1] % width == 0;
    for_each_tile(walk, across, &|corner, sizes @ [height, length]| {
        let is_square = turns && height.min(length) >= SHORTEST;
        let (to, from) = (target.at(corner[0]), source.at(corner[1]).cast_const());
        let [down, along] =
            [rows.steps[0], inner.steps[1]].map(|step| (step as isize / width as isize) as usize);
        let is_forward = (down | along) as isize >= 0;
        // SAFETY: as above, for the runs of a tile. The kernels change no bit.
        unsafe {
            match width {
                2 if is_square && is_forward => {
                    turn_halves((to.cast(), down), (from, along), sizes)
                }
                4 if is_square && is_forward => {
                    f32::kernels().turn.run((to.cast(), down), (from, along), sizes)
                }
                8 if is_square && is_forward => {
                    f64::kernels().turn.run((to.cast(), down), (from, along), sizes)
                }
                _ if is_plain => {
                    let axes = [Axis { size: height, ..rows }, Axis { size: length, ..inner }];
                    copy_tile(
                        width,
                        [to, from.cast_mut()],
                        if height > length { [axes[1], axes[0]] } else { axes },
                    );
                }
                _ if height > length => (0..length)
                    .for_each(|at| copy_run(inner.advance(corner, at), rows.steps, height)),
                _ => (0..height)
                    .for_each(|at| copy_run(rows.advance(corner, at), inner.steps, length)),
            }
        }
    });
    Ok(())
}

/// Visits a walk in tiles of axis `across` and its innermost axis, so that each cache line is used up
/// before it is evicted, and short runs can go the other way. `visit` gets the offsets of a corner, and the sizes.
fn for_each_tile(
    walk: &Walk<OPERANDS>,
    across: usize,
    visit: &(dyn Fn([usize; OPERANDS], [usize; 2]) + Sync),
) {
    let (inner, rows) = (walk.inner(), walk.axes()[across]);
    let others = (1..walk.axes().len()).filter(|&axis| axis != across);
    let batch = Walk::new(others.map(|axis| walk.axes()[axis]));
    // A tile that is thin one way is long the other.
    let long = |other: usize| if other < SHORTEST { 16 * TILE } else { TILE };
    let (height, length) = (long(inner.size), long(rows.size));
    let (down, along) = (rows.size.div_ceil(height), inner.size.div_ceil(length));
    let grain = GRAIN / 2 / (rows.size.min(height) * inner.size.min(length));
    parallel_for(batch.len() * down * along, grain, |tiles| {
        let (each, mut first) = (down * along, tiles.start / (down * along) * (down * along));
        batch.for_each_run(tiles.start / each..tiles.end.div_ceil(each), |offsets, len| {
            for matrix in (0..len).map(|at| batch.inner().advance(offsets, at)) {
                for tile in tiles.start.saturating_sub(first)..each.min(tiles.end - first) {
                    let (top, left) = if each == 1 {
                        (0, 0)
                    } else {
                        (tile / along * height, tile % along * length)
                    };
                    let corner = inner.advance(rows.advance(matrix, top), left);
                    visit(corner, [height.min(rows.size - top), length.min(inner.size - left)]);
                }
                first += each;
            }
        });
    });
}

/// Copies elements of `width` bytes along two axes, of which the second is the inner loop.
///
/// # Safety
///
/// Both tiles are valid, and the first is the caller's alone.
unsafe fn copy_tile(width: usize, ends: [*mut u8; 2], axes: [Axis<OPERANDS>; 2]) {
    unsafe fn of<T: Copy>(ends: [*mut u8; 2], [outer, inner]: [Axis<OPERANDS>; 2]) {
        for row in 0..outer.size {
            let [mut to, mut from] =
                [0, 1].map(|side| ends[side].wrapping_add(row.wrapping_mul(outer.steps[side])));
            for _ in 0..inner.size {
                // SAFETY: the caller's.
                unsafe { to.cast::<T>().write_unaligned(from.cast::<T>().read_unaligned()) };
                (to, from) = (to.wrapping_add(inner.steps[0]), from.wrapping_add(inner.steps[1]));
            }
        }
    }
    // SAFETY: the caller's.
    unsafe {
        match width {
            1 => of::<u8>(ends, axes),
            2 => of::<u16>(ends, axes),
            4 => of::<u32>(ends, axes),
            8 => of::<u64>(ends, axes),
            _ => of::<u128>(ends, axes),
        }
    }
}

/// Turns packed columns of 16-bit elements into packed rows, as the upper halves of float32.
///
/// # Safety
///
/// Neither size is more than [`TILE`]. Both tiles are valid, and `to` is the caller's alone.
unsafe fn turn_halves(
    (to, step): (*mut u16, usize),
    from: (*const u8, usize),
    sizes @ [rows, columns]: [usize; 2],
) {
    let mut buffer = std::mem::MaybeUninit::<[u32; TILE * TILE]>::uninit();
    let wide = buffer.as_mut_ptr().cast::<u32>();
    // SAFETY: the caller vouches for the tiles, and the buffer is filled before it is read.
    unsafe {
        bf16::kernels().turn.run((wide.cast(), TILE), from, sizes);
        vectorize(
            #[inline(always)]
            move || {
                for row in 0..rows {
                    for column in 0..columns {
                        *to.add(row * step + column) =
                            (*wide.add(row * TILE + column) >> 16) as u16;
                    }
                }
            },
        );
    }
}

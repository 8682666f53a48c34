//! The maxima of a channels-last tensor on the CPU, with their positions. Some channels at a time stay in
//! registers while the window goes by.

use std::array;

use super::grid::Grid;
use super::windows::Windows;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::lanes::Float;
use crate::cpu::{GRAIN, Shared, borrow, parallel_for, vectorize};
use crate::{Element, Result};

const LANES: usize = 8;

pub(super) fn suits(windows: &Windows) -> bool {
    let positions = windows.axes.iter().fold(1_i64, |all, axis| all.saturating_mul(axis.input));
    windows.inner() >= LANES && positions <= u32::MAX.into()
}

/// Finds in each window the last NaN, or else the first of the greatest elements.
pub(super) fn max(op: Op, windows: &Windows, outputs: [&Array; 2], x: &Array) -> Result<()> {
    let grid = Grid::new(windows);
    dispatch!(op, x.dtype(), floating, T => borrow(op, outputs, [x], |[out, indices], [x]| {
        find::<T>(&grid, out.slice(), indices.slice(), x.slice());
    }))
}

fn find<T: Float>(grid: &Grid, out: &mut [T], indices: &mut [i64], x: &[T]) {
    assert!(grid.inner >= LANES && out.len() == indices.len());
    let ((length, outputs), inputs, inner) =
        (grid.output_lengths(), grid.input_lengths().1, grid.inner);
    let (rows, work) = (out.len() / length, length * (inputs / outputs + 4));
    let (out, indices) = (Shared(out.as_mut_ptr().cast()), Shared(indices.as_mut_ptr().cast()));
    parallel_for(rows, GRAIN / work, |rows| {
        let mut places = Vec::new();
        for number in rows {
            let row = grid.row(number);
            let plane = &x[row.plane * inputs..][..inputs];
            for (pixel, width) in grid.spans[2].iter().enumerate() {
                places.clear();
                grid.lines(row)
                    .for_each(|line| places.extend(width.taps().map(|at| (line + at) as u32)));
                let (first, places) = (number * length + pixel * inner, &places[..]);
                let (out, indices) = (out.at(first * size_of::<T>()), indices.at(first * 8));
                vectorize(
                    #[inline(always)]
                    move || {
                        for start in (0..inner).step_by(LANES) {
                            // The last block may repeat some channels.
                            let start = start.min(inner - LANES);
                            let (best, found) = greatest(&plane[start..], inner, places);
                            // SAFETY: these are channels of this pixel, whose row no other thread has.
                            unsafe {
                                out.cast::<T>()
                                    .add(start)
                                    .cast::<[T; LANES]>()
                                    .write(array::from_fn(|at| best[at].cast()));
                                indices
                                    .cast::<i64>()
                                    .add(start)
                                    .cast::<[i64; LANES]>()
                                    .write(array::from_fn(|at| found[at].into()));
                            }
                        }
                    },
                );
            }
        }
    });
}

#[inline(always)]
fn greatest<T: Float>(x: &[T], step: usize, places: &[u32]) -> ([T::Wide; LANES], [u32; LANES]) {
    use num_traits::Float as _;

    // A dilated window can miss every element.
    let mut found = [places.first().copied().unwrap_or(0); LANES];
    let mut best = [T::Wide::neg_infinity(); LANES];
    for &place in places {
        let values = &x[place as usize * step..][..LANES];
        for at in 0..LANES {
            let value = values[at].widen();
            let wins = (value > best[at]) | value.is_nan();
            best[at] = if wins { value } else { best[at] };
            found[at] = if wins { place } else { found[at] };
        }
    }
    (best, found)
}

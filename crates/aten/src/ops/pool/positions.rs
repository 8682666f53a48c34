//! Maxima with their positions, on the CPU. Some channels of a pixel stay in registers while the window
//! goes by, or else one does.

use std::hint::select_unpredictable;

use super::cpu::Number;
use super::grid::{Grid, Span};
use super::windows::Windows;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::lanes::Float;
use crate::cpu::{GRAIN, Shared, borrow, parallel_for, vectorize};
use crate::{Element, Result, ScalarType};

const LANES: usize = 8;

/// Finds in each window the last NaN, or else the first of the greatest elements.
pub(super) fn max(op: Op, windows: &Windows, outputs: [&Array; 2], x: &Array) -> Result<()> {
    let (grid, dtype) = (Grid::new(windows), x.dtype());
    borrow(op, outputs, [x], |[out, indices], [x]| {
        match dtype {
            ScalarType::Long => find::<i64, i64>(&grid, out.slice(), indices.slice(), x.slice()),
            _ => dispatch!(op, dtype, floating, T => {
                find::<T, <T as Float>::Wide>(&grid, out.slice(), indices.slice(), x.slice());
            }),
        }
        Ok(())
    })?
}

/// It compares in `A`.
fn find<T: Element, A: Number>(grid: &Grid, out: &mut [T], indices: &mut [i64], x: &[T]) {
    assert!(out.len() == indices.len());
    let ((length, outputs), inputs, inner) =
        (grid.output_lengths(), grid.input_lengths().1, grid.inner);
    let (rows, work) = (out.len() / length, length * (inputs / outputs + 4));
    let has_lanes = inner >= LANES && u32::try_from(inputs / inner).is_ok();
    let (out, indices) = (Shared(out.as_mut_ptr().cast()), Shared(indices.as_mut_ptr().cast()));
    parallel_for(rows, GRAIN / work, |rows| {
        let mut lines = Vec::new();
        for number in rows {
            let row = grid.row(number);
            lines.clear();
            lines.extend(grid.lines(row));
            let (plane, lines) = (&x[row.plane * inputs..][..inputs], &lines[..]);
            // SAFETY: this row of the results is no other thread's.
            let (out, indices) = unsafe {
                let [out, indices] =
                    [out.at(number * length * size_of::<T>()), indices.at(number * length * 8)];
                (
                    std::slice::from_raw_parts_mut(out.cast::<T>(), length),
                    std::slice::from_raw_parts_mut(indices.cast::<i64>(), length),
                )
            };
            let pixels = out
                .chunks_exact_mut(inner)
                .zip(indices.chunks_exact_mut(inner))
                .zip(&grid.spans[2]);
            vectorize(
                #[inline(always)]
                move || {
                    for ((out, indices), &width) in pixels {
                        if !has_lanes {
                            for (channel, (out, index)) in out.iter_mut().zip(indices).enumerate() {
                                let ([best], [found]) = greatest::<T, A, i64, 1>(
                                    &plane[channel..],
                                    inner,
                                    lines,
                                    width,
                                );
                                (*out, *index) = (best.cast(), found);
                            }
                            continue;
                        }
                        // The last run may repeat some channels.
                        for start in (0..inner).step_by(LANES).map(|start| start.min(inner - LANES))
                        {
                            let (best, found) =
                                greatest::<T, A, u32, LANES>(&plane[start..], inner, lines, width);
                            let (out, indices) =
                                (&mut out[start..][..LANES], &mut indices[start..][..LANES]);
                            for at in 0..LANES {
                                (out[at], indices[at]) = (best[at].cast(), found[at].into());
                            }
                        }
                    }
                },
            );
        }
    });
}

#[inline(always)]
fn greatest<T: Element, A: Number, Place: Element, const N: usize>(
    x: &[T],
    step: usize,
    lines: &[usize],
    width: Span,
) -> ([A; N], [Place; N]) {
    // A dilated window can miss every element.
    let first = lines.first().zip(width.taps().next()).map_or(0, |(line, column)| line + column);
    let (mut best, mut found) = ([A::LOWEST; N], [(first as i64).cast(); N]);
    for line in lines {
        for place in width.taps().map(|column| line + column) {
            let values = &x[place * step..][..N];
            for at in 0..N {
                let value: A = values[at].cast();
                // The greater of two floats is one instruction, where any other choice of one would be a branch.
                let (is_greater, place) = (value > best[at], (place as i64).cast());
                found[at] = select_unpredictable(is_greater, place, found[at]);
                best[at] = if is_greater { value } else { best[at] };
                if value.is_unordered() {
                    (best[at], found[at]) = (value, place);
                }
            }
        }
    }
    (best, found)
}

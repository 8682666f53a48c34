//! Pooling on the CPU.
//!
//! For each row of the result, the rows of the input that its windows cross are first merged into one,
//! element by element. That runs in SIMD lanes in either layout, and leaves a pool of one dimension.

use super::grid::Grid;
use super::windows::Windows;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::cast::convert;
use crate::cpu::{GRAIN, borrow, lanes, parallel_chunks, vectorize};
use crate::{Element, Result, ScalarType};

trait Number: Element + PartialOrd {
    const LOWEST: Self;

    fn plus(self, other: Self) -> Self;
    fn over(self, divisor: i64) -> Self;

    #[inline(always)]
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

macro_rules! numbers {
    ($($type:ty: $lowest:expr, $add:path, $div:path;)+) => {$(
        impl Number for $type {
            const LOWEST: Self = $lowest;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $add(self, other)
            }

            #[inline(always)]
            fn over(self, divisor: i64) -> Self {
                $div(self, divisor.cast::<Self>())
            }
        }
    )+};
}

numbers! {
    f32: f32::NEG_INFINITY, std::ops::Add::add, std::ops::Div::div;
    f64: f64::NEG_INFINITY, std::ops::Add::add, std::ops::Div::div;
    i64: i64::MIN, i64::wrapping_add, i64::wrapping_div;
}

impl Grid {
    /// Calls `body` on each row of the result, with a scratch row as long as one of the input.
    fn each_row<T: Element>(&self, out: &mut [T], body: impl Fn(usize, &mut [T], &mut [T]) + Sync) {
        let ((length, outputs), (line, inputs)) = (self.output_lengths(), self.input_lengths());
        let rows = (GRAIN / (length * (inputs / outputs + 4))).max(1);
        parallel_chunks(out, rows * length, 1, |chunk, out| {
            let mut scratch = vec![T::default(); line];
            for (number, out) in (chunk * rows..).zip(out.chunks_mut(length)) {
                body(number, out, &mut scratch);
            }
        });
    }

    /// Runs `body` with the inner size, as a constant where it is 1.
    #[inline(always)]
    fn with_inner(&self, mut body: impl FnMut(usize)) {
        vectorize(
            #[inline(always)]
            || if self.inner == 1 { body(1) } else { body(self.inner) },
        );
    }

    /// Joins the elements of each window, and passes the outcome and its divisor through `finish`.
    fn fold<T: Number, E: Element>(
        &self,
        (out, x): (&mut [T], &[E]),
        identity: T,
        join: impl Fn(T, T) -> T + Copy + Sync,
        finish: impl Fn(T, i64) -> T + Sync,
    ) {
        self.each_row(out, |number, out, merged| {
            let row = self.row(number);
            let plane = &x[row.plane * self.input_lengths().1..];
            self.with_inner(
                #[inline(always)]
                |inner| {
                    merged.fill(identity);
                    let mut wide = Vec::<T>::new();
                    for line in self.lines(row) {
                        let line = &plane[line * inner..][..merged.len()];
                        // Only a whole run of float16 is widened by the processor's own instruction.
                        if E::DTYPE == ScalarType::Half && line.len() >= 64 {
                            update(merged, widened(&mut wide, line), join);
                        } else {
                            update(merged, line, join);
                        }
                    }
                    for (out, &width) in out.chunks_exact_mut(inner).zip(&self.spans[2]) {
                        out.fill(identity);
                        for column in width.taps() {
                            update(out, &merged[column * inner..], join);
                        }
                        let divisor = self.divisor(row, width);
                        out.iter_mut().for_each(|out| *out = finish(*out, divisor));
                    }
                },
            );
        });
    }

    /// Finds in each window the last NaN, or else the first element that equals its maximum.
    fn locate<T: Number>(&self, indices: &mut [i64], maxima: &[T], x: &[T]) {
        self.each_row(indices, |number, indices, _| {
            let (row, maxima) = (self.row(number), &maxima[number * indices.len()..]);
            let plane = &x[row.plane * self.input_lengths().1..];
            indices.fill(-1);
            let nothing = lanes::nothing::<i64>();
            self.with_inner(
                #[inline(always)]
                |inner| {
                    for line in self.lines(row) {
                        let pairs = indices.chunks_exact_mut(inner).zip(maxima.chunks_exact(inner));
                        for ((indices, maxima), width) in pairs.zip(&self.spans[2]) {
                            for at in width.taps().map(|column| line + column) {
                                let values = maxima.iter().zip(&plane[at * inner..][..inner]);
                                for (index, (&max, &x)) in indices.iter_mut().zip(values) {
                                    let wins = x.is_unordered() | ((x == max) & (*index < 0));
                                    *index = if wins { at as i64 } else { *index + nothing };
                                }
                            }
                        }
                    }
                },
            );
            // A dilated window can miss every element.
            indices.iter_mut().for_each(|index| *index = (*index).max(0));
        });
    }

    /// Clears each plane of the input's gradient, and calls `body` with it and that of the result's.
    fn each_plane<T: Number>(
        &self,
        (out, grad): (&mut [T], &[T]),
        body: impl Fn(usize, &mut [T], &[T]) + Sync,
    ) {
        let (inputs, outputs) = (self.input_lengths().1, self.output_lengths().1);
        parallel_chunks(out, inputs, GRAIN / (inputs + 4 * outputs), |plane, out| {
            out.fill(T::default());
            body(plane, out, &grad[plane * outputs..][..outputs]);
        });
    }

    /// Adds each window's gradient, over its divisor, to its elements in one plane.
    fn spread<T: Number>(&self, out: &mut [T], grad: &[T]) {
        let mut merged = vec![T::default(); self.input_lengths().0];
        self.with_inner(
            #[inline(always)]
            |inner| {
                for (number, grad) in grad.chunks_exact(self.output_lengths().0).enumerate() {
                    let row = self.row(number);
                    merged.fill(T::default());
                    for (grad, &width) in grad.chunks_exact(inner).zip(&self.spans[2]) {
                        let divisor = self.divisor(row, width);
                        for column in width.taps() {
                            let sums = &mut merged[column * inner..][..inner];
                            update(sums, grad, |sum, grad| sum.plus(grad.over(divisor)));
                        }
                    }
                    for line in self.lines(row) {
                        update(&mut out[line * inner..][..merged.len()], &merged, T::plus);
                    }
                }
            },
        );
    }
}

fn widened<'a, T: Element, E: Element>(wide: &'a mut Vec<T>, line: &[E]) -> &'a [T] {
    wide.resize(line.len(), T::default());
    convert(wide, line);
    wide
}

/// Joins each of `totals` with the term in its place.
#[inline(always)]
fn update<T: Element, E: Element>(totals: &mut [T], terms: &[E], join: impl Fn(T, T) -> T) {
    let terms = &terms[..totals.len()];
    totals.iter_mut().zip(terms).for_each(|(total, &term)| *total = join(*total, term.cast()));
}

pub(super) fn max(
    op: Op,
    windows: &Windows,
    out: &Array,
    indices: Option<&Array>,
    x: &Array,
) -> Result<()> {
    let grid = Grid::new(windows);
    dispatch!(op, x.dtype(), [Float, Double, Long], T => {
        let nothing = lanes::nothing::<T>();
        let greater = move |a: T, b: T| if (b > a) | b.is_unordered() { b } else { a.plus(nothing) };
        borrow(op, [out], [x], |[out], [x]| {
            grid.fold((out.slice(), x.slice::<T>()), T::LOWEST, greater, |max, _| max);
        })?;
        let Some(indices) = indices else { return Ok(()) };
        borrow(op, [indices], [out, x], |[indices], [out, x]| {
            grid.locate::<T>(indices.slice(), out.slice(), x.slice());
        })
    })
}

/// The result has the dtype of arithmetic.
pub(super) fn average(op: Op, windows: &Windows, out: &Array, x: &Array) -> Result<()> {
    let grid = Grid::new(windows);
    borrow(op, [out], [x], |[sums], [elements]| match x.dtype().is_reduced_floating_point() {
        true => dispatch!(op, x.dtype(), [Half, BFloat16], E => {
            grid.fold((sums.slice(), elements.slice::<E>()), 0.0, f32::plus, f32::over);
            Ok(())
        }),
        false => dispatch!(op, x.dtype(), [Float, Double, Long], T => {
            grid.fold((sums.slice(), elements.slice::<T>()), T::default(), T::plus, T::over);
            Ok(())
        }),
    })?
}

pub(super) fn max_gradient(
    op: Op,
    windows: &Windows,
    out: &Array,
    grad: &Array,
    indices: &Array,
) -> Result<()> {
    let (grid, inner) = (Grid::new(windows), windows.inner());
    let positions = grid.input.iter().product::<usize>() as i64;
    dispatch!(op, grad.dtype(), [Float, Double], T => {
        borrow(op, [out], [grad, indices], |[out], [grad, indices]| {
            grid.each_plane::<T>((out.slice(), grad.slice()), |plane, out, grad| {
                let indices = &indices.slice::<i64>()[plane * grad.len()..];
                for (grad, indices) in grad.chunks_exact(inner).zip(indices.chunks_exact(inner)) {
                    for (channel, (grad, &index)) in grad.iter().zip(indices).enumerate() {
                        if (0..positions).contains(&index) {
                            out[index as usize * inner + channel] += grad;
                        }
                    }
                }
            });
        })
    })
}

pub(super) fn average_gradient(op: Op, windows: &Windows, out: &Array, grad: &Array) -> Result<()> {
    let grid = Grid::new(windows);
    dispatch!(op, grad.dtype(), [Float, Double], T => borrow(op, [out], [grad], |[out], [grad]| {
        grid.each_plane::<T>((out.slice(), grad.slice()), |_, out, grad| grid.spread(out, grad));
    }))
}

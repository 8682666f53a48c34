//! Pooling on the CPU.
//!
//! For each row of the result, the rows of the input that its windows cross are first merged into one,
//! element by element. That runs in SIMD lanes in either layout, and leaves a pool of one dimension.

use bytemuck::Pod;

use super::grid::Grid;
use super::windows::Windows;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::lanes::{Float, read_as};
use crate::cpu::{GRAIN, borrow, lanes, parallel_chunks, vectorize};
use crate::{Element, Result, ScalarType};

pub(super) trait Number: Element + PartialOrd {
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
    /// Long lines are read as `Handy`.
    fn fold<T: Number, E: Element + Pod, Handy: Element + Pod>(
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
                    for line in self.lines(row) {
                        let (line, merged) = (&plane[line * inner..][..merged.len()], &mut *merged);
                        match line.len() {
                            ..64 => update(merged, line, join),
                            _ => read_as(line, |line: &[Handy]| {
                                vectorize(
                                    #[inline(always)]
                                    || update(merged, line, join),
                                )
                            }),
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

/// Joins each of `totals` with the term in its place.
#[inline(always)]
fn update<T: Element, E: Element>(totals: &mut [T], terms: &[E], join: impl Fn(T, T) -> T) {
    let terms = &terms[..totals.len()];
    totals.iter_mut().zip(terms).for_each(|(total, &term)| *total = join(*total, term.cast()));
}

/// [`Grid::fold`] for int64 or any float. In its last arguments, `T` is the type of arithmetic.
macro_rules! fold {
    ($op:ident, $windows:ident, $out:ident, $x:ident, $($arguments:expr),+) => {{
        let (grid, dtype) = (Grid::new($windows), $x.dtype());
        borrow($op, [$out], [$x], |[out], [x]| {
            if dtype == ScalarType::Long {
                type T = i64;
                grid.fold::<T, T, T>((out.slice(), x.slice()), $($arguments),+);
                return Ok(());
            }
            dispatch!($op, dtype, floating, E => {
                type T = <E as Float>::Wide;
                grid.fold::<T, E, <E as Float>::Handy>((out.slice(), x.slice()), $($arguments),+);
            });
            Ok(())
        })?
    }};
}

/// The result has the dtype of arithmetic.
pub(super) fn max(op: Op, windows: &Windows, out: &Array, x: &Array) -> Result<()> {
    fn greater<T: Number>() -> impl Fn(T, T) -> T + Copy + Sync {
        let nothing = lanes::nothing::<T>();
        move |a, b| if (b > a) | b.is_unordered() { b } else { a.plus(nothing) }
    }
    fold!(op, windows, out, x, T::LOWEST, greater(), |max, _| max)
}

/// The result has the dtype of arithmetic.
pub(super) fn average(op: Op, windows: &Windows, out: &Array, x: &Array) -> Result<()> {
    fold!(op, windows, out, x, T::default(), T::plus, T::over)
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

//! The inner loops of a reduction: the only code that is compiled for each reducer.

use std::slice;

use super::reducer::Reducer;
use crate::cpu::cast::{Buffer, Run, cast};
use crate::cpu::vectorize;
use crate::{Element, ScalarType};

/// Rows of packed elements.
#[derive(Clone, Copy)]
pub(super) struct Panel {
    pub(super) first: *const u8,
    /// From one row to the next, in bytes.
    pub(super) step: usize,
    pub(super) rows: usize,
    pub(super) len: usize,
    /// The position of the first element within its reduction.
    pub(super) position: usize,
}

impl Panel {
    /// # Safety
    ///
    /// The row must exist, and hold valid `T`s that nothing changes while the slice lives.
    #[inline(always)]
    unsafe fn row<'a, T>(self, row: usize) -> &'a [T] {
        // SAFETY: the caller's.
        unsafe { slice::from_raw_parts(self.first.add(row * self.step).cast(), self.len) }
    }
}

/// A reducer with states of type `S`, working on many of them at once.
pub(super) trait Loops<S>: Sync {
    /// The dtype that panels must have.
    fn dtype(&self) -> ScalarType;

    fn empty(&self) -> S;

    /// Sets each state to that of one row.
    ///
    /// # Safety
    ///
    /// The panel must be readable, and have a row for each state.
    unsafe fn rows(&self, states: &mut [S], panel: Panel);

    /// Merges one column into each state.
    ///
    /// # Safety
    ///
    /// The panel must be readable.
    unsafe fn columns(&self, states: &mut [S], panel: Panel);

    fn merge_all(&self, states: &mut [S], later: &[S]);

    /// Writes out the results, whose indices are int64.
    ///
    /// # Safety
    ///
    /// Each run must be the caller's to write, and have an element for each state.
    unsafe fn store(&self, states: &[S], values: Option<Run>, indices: Option<Run>);
}

impl<R: Reducer> Loops<R::State> for R {
    fn dtype(&self) -> ScalarType {
        R::In::DTYPE
    }

    fn empty(&self) -> R::State {
        self.identity()
    }

    unsafe fn rows(&self, states: &mut [R::State], panel: Panel) {
        vectorize(
            #[inline(always)]
            move || {
                for (row, state) in states.iter_mut().enumerate() {
                    // SAFETY: the caller's.
                    *state = self.fold(unsafe { panel.row(row) }, panel.position);
                }
            },
        );
    }

    unsafe fn columns(&self, states: &mut [R::State], panel: Panel) {
        vectorize(
            #[inline(always)]
            move || {
                let (states, whole) = (&mut states[..panel.len], panel.rows / 4 * 4);
                // Four rows at a time keep four streams of memory busy, and spare the states.
                for row in (0..whole).step_by(4) {
                    // SAFETY: the caller's.
                    let [a, b, c, d] = [0, 1, 2, 3].map(|i| unsafe { panel.row(row + i) });
                    let at = panel.position + row;
                    let columns = a.iter().zip(b).zip(c.iter().zip(d));
                    for (state, ((&a, &b), (&c, &d))) in states.iter_mut().zip(columns) {
                        let upper = self.merge(self.lift(a, at), self.lift(b, at + 1));
                        let lower = self.merge(self.lift(c, at + 2), self.lift(d, at + 3));
                        *state = self.merge(*state, self.merge(upper, lower));
                    }
                }
                for row in whole..panel.rows {
                    // SAFETY: the caller's.
                    for (state, &x) in states.iter_mut().zip(unsafe { panel.row(row) }) {
                        *state = self.merge(*state, self.lift(x, panel.position + row));
                    }
                }
            },
        );
    }

    fn merge_all(&self, states: &mut [R::State], later: &[R::State]) {
        for (state, &later) in states.iter_mut().zip(later) {
            *state = self.merge(*state, later);
        }
    }

    unsafe fn store(&self, states: &[R::State], values: Option<Run>, indices: Option<Run>) {
        if let Some(mut values) = values {
            let mut buffer = Buffer::new();
            let results = buffer.run(R::Out::DTYPE);
            for states in states.chunks(Buffer::LEN) {
                for (i, &state) in states.iter().enumerate() {
                    // SAFETY: the buffer has room.
                    unsafe { results.first.cast::<R::Out>().add(i).write(self.finish(state)) };
                }
                // SAFETY: the buffer has been filled, and the caller vouches for the run.
                unsafe { cast(values, results, states.len()) };
                values.first = values.first.wrapping_add(states.len() * values.step);
            }
        }
        if let Some(Run { first, step, .. }) = indices {
            for (i, &state) in states.iter().enumerate() {
                // SAFETY: the caller's.
                unsafe { first.add(i * step).cast::<i64>().write(self.index(state)) };
            }
        }
    }
}

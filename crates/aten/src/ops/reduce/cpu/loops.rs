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

    /// [`rows`](Self::rows) for a panel of bfloat16, or else nothing. It tells which.
    ///
    /// # Safety
    ///
    /// As for that.
    unsafe fn narrow_rows(&self, states: &mut [S], panel: Panel) -> bool;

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

    unsafe fn narrow_rows(&self, states: &mut [R::State], panel: Panel) -> bool {
        if const { !R::IS_CHEAP || !matches!(R::In::DTYPE, ScalarType::Float) } {
            return false;
        }
        vectorize(
            #[inline(always)]
            move || {
                for (row, state) in states.iter_mut().enumerate() {
                    // SAFETY: the caller's.
                    *state = self.fold_narrow(unsafe { panel.row(row) }, panel.position);
                }
            },
        );
        true
    }

    unsafe fn columns(&self, states: &mut [R::State], panel: Panel) {
        vectorize(
            #[inline(always)]
            move || {
                // SAFETY: the caller's.
                let row = |row: usize| unsafe { panel.row(row) };
                self.fold_columns(&mut states[..panel.len], row, panel.rows, panel.position);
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

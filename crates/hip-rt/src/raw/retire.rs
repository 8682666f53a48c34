//! Dropping things once the device has finished with them, without waiting for it.

use std::{mem, sync::Arc};

use smallvec::SmallVec;

use super::{Core, State};
use crate::{
    base::Id,
    error::Result,
    order::{Mark, Point},
};

/// Something that is kept until its marks are reached.
pub(crate) struct Retired {
    marks: SmallVec<[Arc<Mark>; 2]>,
    value: Box<dyn Send>,
    /// The destroyed stream that `value` belonged to, which is forgotten with it.
    stream: Option<Id>,
}

impl State {
    /// Drops `value` once the work up to each of `points` has finished.
    pub(crate) fn retire(
        &mut self,
        points: impl IntoIterator<Item = Point>,
        value: impl Send + 'static,
    ) {
        match self.marks_for(points) {
            Ok(marks) => self.push_retired(Retired { marks, value: Box::new(value), stream: None }),
            Err(failure) => {
                // There is no telling when the device will be done with it.
                mem::forget(value);
                self.remember::<()>(Err(failure));
            }
        }
    }

    /// Drops `value` once all the work that is now on `device` has finished.
    pub(crate) fn retire_on(&mut self, device: usize, value: impl Send + 'static) {
        let tails: Vec<_> =
            self.streams_on(Some(device)).into_iter().map(|id| self.tail(id)).collect();
        self.retire(tails, value);
    }

    pub(super) fn retire_stream(&mut self, id: Id, last: Arc<Mark>, native: impl Send + 'static) {
        self.push_retired(Retired {
            marks: SmallVec::from_iter([last]),
            value: Box::new(native),
            stream: Some(id),
        });
    }

    fn push_retired(&mut self, retired: Retired) {
        self.retired.push_front(retired);
        // Looking at two for each one that comes keeps the list short at a constant cost.
        self.sweep(2, 2);
    }

    /// Looks at the first `count` retired things, and sends those still in use to the back. It stops
    /// early once `busy` of them were.
    fn sweep(&mut self, count: usize, mut busy: usize) {
        for _ in 0..count.min(self.retired.len()) {
            let Some(mut retired) = self.retired.pop_front() else { return };
            while retired.marks.last().is_some_and(|mark| self.is_reached(mark)) {
                retired.marks.pop();
            }
            if retired.marks.is_empty() {
                retired.stream.into_iter().for_each(|id| self.forget_stream(id));
                self.discard(retired.value);
            } else {
                self.retired.push_back(retired);
                busy -= 1;
                if busy == 0 {
                    return;
                }
            }
        }
    }

    /// Polls a mark. What the runtime learns this way is not an ordering that the user has
    /// made, so the clocks are left alone, and checking mode gives the same answers in each run.
    pub(crate) fn is_reached(&mut self, mark: &Mark) -> bool {
        self.is_done(mark.point()) || self.remember(mark.event.is_done()).unwrap_or(true)
    }
}

impl Core {
    /// Releases all that the device has finished with.
    pub(crate) fn collect(&self, state: &mut State) {
        self.collect_until(state, usize::MAX);
    }

    /// [`collect`](Self::collect) for a frequent call, whose cost must not grow with what is in use.
    pub(crate) fn collect_some(&self, state: &mut State) {
        self.collect_until(state, 16);
    }

    fn collect_until(&self, state: &mut State, busy: usize) {
        for work in mem::take(&mut *self.deferred.lock()) {
            work(state);
        }
        state.sweep(usize::MAX, busy);
    }

    /// Waits until all that has been dropped is released, and says whether there was any.
    pub(crate) fn release_retired(&self) -> Result<bool> {
        let mut state = self.lock()?;
        let any = !state.retired.is_empty() || !self.deferred.lock().is_empty();
        self.collect(&mut state);
        let values = state.retired.iter().filter(|retired| retired.stream.is_none());
        let marks: Vec<_> = values.flat_map(|retired| retired.marks.clone()).collect();
        self.collect(&mut *self.wait_marks(state, &marks)?);
        Ok(any)
    }
}

//! Which earlier steps of a graph used which addresses.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::base::Ranges;

/// The last writer of each address, and its readers since.
///
/// It goes by address, so a block that is freed and reused inside one capture is a conflict too.
#[derive(Default)]
pub(super) struct Hazards {
    writers: Ranges<usize>,
    readers: Ranges<SmallVec<[usize; 2]>>,
    /// Ranges with many writers, and a step that comes after them all. Whoever comes after that
    /// step need not look at them, which keeps reading a cache that was written in slices cheap.
    settled: Ranges<usize>,
}

/// A range with more writers than this is worth settling.
const FEW: usize = 4;

impl Hazards {
    /// The steps that an access must come after, each with whether it wrote. Some of those that it
    /// already `follows` are left out.
    pub(super) fn conflicts(
        &self,
        range: Range<u64>,
        writes: bool,
        follows: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = (usize, bool)> {
        let read = writes.then(|| self.readers.within(range.clone())).into_iter().flatten();
        let readers = read.flat_map(|(_, steps)| steps).map(|&step| (step, false));
        self.writers_of(range, follows).into_iter().map(|step| (step, true)).chain(readers)
    }

    /// The writers of `range`. A settling step that is followed stands for all of its own.
    fn writers_of(&self, range: Range<u64>, follows: impl Fn(usize) -> bool) -> Vec<usize> {
        let (mut steps, mut open) = (Vec::new(), self.settled.gaps(range.clone()));
        for (part, &step) in self.settled.within(range) {
            if follows(step) { steps.push(step) } else { open.push(part) }
        }
        steps.extend(open.into_iter().flat_map(|part| self.writers.within(part)).map(|(_, s)| *s));
        steps
    }

    /// Notes an access of `step`. `follows` says whether one step is another or comes after it.
    pub(super) fn record(
        &mut self,
        range: Range<u64>,
        writes: bool,
        step: usize,
        follows: impl Fn(usize, usize) -> bool,
    ) {
        if writes {
            self.readers.take(range.clone());
            self.settled.take(range.clone());
            return self.writers.set(range, step);
        }
        let writers = self.writers_of(range.clone(), |earlier| follows(step, earlier));
        if let Some(&latest) = writers.iter().max().filter(|_| writers.len() > FEW) {
            // The earlier the step, the more branches come after it.
            let is_last = writers.iter().all(|&writer| follows(latest, writer));
            self.settled.set(range.clone(), if is_last { latest } else { step });
        }
        let gaps = self.readers.gaps(range.clone()).into_iter().map(|gap| (gap, smallvec![]));
        let mut parts = self.readers.take(range);
        parts.extend(gaps);
        parts.sort_unstable_by_key(|(part, _)| part.start);
        for (part, mut readers) in parts {
            // Looking only at the latest keeps a thousand parallel readers linear.
            if readers.last().is_some_and(|&reader| follows(step, reader)) {
                readers.pop();
            }
            readers.push(step);
            self.readers.set(part, readers);
        }
    }
}

//! [`Users`], which steps use each region.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::compile::program::Program;
use crate::ir::Use;

/// A pass looks at about this many steps or loops for one value at most, which keeps its time linear.
pub(super) const HORIZON: usize = 64;

static NONE: BTreeSet<usize> = BTreeSet::new();

/// It may list a step that no longer uses a region.
#[derive(Default)]
pub(super) struct Users {
    all: FxHashMap<u64, BTreeSet<usize>>,
    writers: FxHashMap<u64, BTreeSet<usize>>,
    barriers: BTreeSet<usize>,
}

impl Users {
    pub(super) fn of(program: &Program) -> Self {
        let mut users = Self::default();
        (0..program.steps.len()).for_each(|at| users.note(program, at));
        users
    }

    /// Lists a step under all that it uses now.
    pub(super) fn note(&mut self, program: &Program, at: usize) {
        self.barriers.extend(program.steps[at].is_barrier().then_some(at));
        for Use { base, writes, .. } in program.steps[at].uses() {
            let region = program.regions.of(base);
            self.all.entry(region).or_default().insert(at);
            self.writers.entry(region).or_default().extend(writes.then_some(at));
        }
    }

    /// The steps from `first` on that use a region.
    pub(super) fn since(
        &self,
        region: u64,
        first: usize,
    ) -> impl DoubleEndedIterator<Item = usize> {
        self.all.get(&region).unwrap_or(&NONE).range(first..).copied()
    }

    pub(super) fn writers(&self, region: u64) -> &BTreeSet<usize> {
        self.writers.get(&region).unwrap_or(&NONE)
    }

    pub(super) fn has_barrier(&self, steps: Range<usize>) -> bool {
        self.barriers.range(steps).next().is_some()
    }

    /// Whether none of these steps can change what `read` reads.
    pub(super) fn leave_alone(&self, program: &Program, read: &Use, steps: Range<usize>) -> bool {
        let writers = self.writers(program.regions.of(read.base)).range(steps.clone());
        let is_apart =
            |at: usize| !program.steps[at].uses().iter().any(|own| own.conflicts_with(read));
        !self.has_barrier(steps)
            && writers.enumerate().all(|(seen, &at)| seen < HORIZON && is_apart(at))
    }
}

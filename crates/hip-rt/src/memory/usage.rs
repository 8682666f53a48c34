//! What the runtime knows of the uses of one live memory.

use std::{collections::BTreeMap, ops::Range};

use crate::{
    base::{Id, Label, Ranges},
    error::{Result, ensure},
    fault::Stains,
    order::{Crowd, History, Point, Use},
};

#[derive(Default)]
pub(crate) struct Usage {
    /// All the uses, or the latest if there is a crowd.
    pub(crate) history: History,
    pub(crate) stains: Stains,
    pub(crate) host_readers: usize,
    pub(crate) host_writer: bool,
    /// Checking mode orders this memory's uses instead of reporting them.
    pub(crate) exempt: bool,
    pub(crate) rare: Option<Box<Rare>>,
}

/// What few memories have.
#[derive(Default)]
pub(crate) struct Rare {
    pub(crate) crowd: Crowd,
    /// Streams that use the memory in ways that the runtime cannot see.
    pub(crate) recorded: BTreeMap<Id, Label>,
    /// The capture whose pool it belongs to.
    pub(crate) pool_of: Option<Id>,
    /// For each open capture, what other threads have written since it began.
    pub(crate) written_beside: Vec<(Id, Ranges<Label>)>,
}

impl Usage {
    pub(crate) fn rare(&mut self) -> &mut Rare {
        self.rare.get_or_insert_default()
    }

    pub(crate) fn is_pool_of(&self, capture: Id) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.pool_of == Some(capture))
    }

    #[inline]
    pub(crate) fn refuse_if_lent(&self, writes: bool, label: Label) -> Result<()> {
        let free = !self.host_writer && (!writes || self.host_readers == 0);
        ensure!(
            free,
            IllegalState,
            "{}: the memory is lent to the host: drop that guard first",
            label.name()
        );
        Ok(())
    }

    /// Calls `visit` with each use that an access to `range` must come after.
    #[inline]
    pub(crate) fn for_conflicts(
        &self,
        range: Range<u64>,
        writes: bool,
        mut visit: impl FnMut(&Use) -> Result<()>,
    ) -> Result<()> {
        self.history.conflicts(range.clone(), writes).try_for_each(&mut visit)?;
        let Some(rare) = &self.rare else { return Ok(()) };
        rare.crowd.conflicts(range, writes).try_for_each(visit)
    }

    /// Adds a use that comes after all that it conflicts with.
    #[inline]
    pub(crate) fn record(&mut self, new: Use, is_done: impl Fn(Point) -> bool) {
        if let Some(rare) = &mut self.rare
            && new.writes
        {
            rare.crowd.overwrite(new.start..new.end);
        }
        if self.history.record(new, &is_done) {
            self.rare.get_or_insert_default().crowd.absorb(&mut self.history, is_done);
        }
    }

    /// The work that may still be using the memory.
    pub(crate) fn points(&self) -> impl Iterator<Item = Point> {
        let crowd = self.rare.iter().flat_map(|rare| rare.crowd.uses());
        self.history.points().chain(crowd.map(|old| old.point))
    }
}

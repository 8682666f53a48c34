//! Making tracked memory, and releasing it once its work has finished.

use std::{any::Any, collections::BTreeMap, ops::Range, sync::Arc};

use super::{Core, State};
use crate::{
    base::{Id, Label, Place},
    error::Result,
    memory::{Freed, Home, Keeper, Memory},
    order::{History, Use},
};

impl Core {
    /// What ties memory to this runtime.
    #[inline]
    pub(crate) fn home(&self) -> Home {
        Home { keeper: self.this.clone(), runtime: self.id, process: self.process }
    }
}

impl Memory {
    /// Tracks memory that lives as long as `owner` does.
    pub(crate) fn owned_by(
        core: &Core,
        place: Place,
        address: u64,
        len: usize,
        owner: Arc<dyn Send + Sync>,
    ) -> Result<Self> {
        core.lock()?.register(place, address, len, owner.clone());
        let weak = core.this.clone();
        let release = move |history: History| {
            // A runtime that is gone has its own reference, which it drops once it has drained.
            let Some(core) = weak.upgrade() else { return };
            core.release(move |state| {
                let entry = state.allocations.remove(&address);
                state.retire(history.points(), (owner, entry));
            });
        };
        Ok(Self::track(core.home(), place, address, len, History::default(), release))
    }

    /// Allocates, whatever is being captured.
    pub(crate) fn allocate(core: &Core, place: Place, len: usize) -> Result<Self> {
        let block = core.allocate_block(place, len.max(1))?;
        Self::owned_by(core, place, block.address, len, block)
    }

    pub(crate) fn core(&self) -> Option<Arc<Core>> {
        let keeper: Arc<dyn Any + Send + Sync> = self.keeper()?;
        keeper.downcast().ok()
    }

    /// Whether all its work has finished, as far as a poll can tell.
    pub(crate) fn is_idle(&self) -> bool {
        let Some(core) = self.core() else { return true };
        let Ok(mut state) = core.lock() else { return false };
        state.is_finished(self.usage().points()).unwrap_or(false)
    }
}

impl Keeper for Core {
    fn release_after(&self, recorded: BTreeMap<Id, Label>, range: Range<u64>, mut freed: Freed) {
        self.release(move |state| {
            for (&stream, &label) in &recorded {
                freed.add_unseen_use(state, stream, range.clone(), label);
            }
            freed.history.vouch_where(|stream| recorded.contains_key(&stream));
            state.discard(freed);
        });
    }
}

impl Freed {
    fn add_unseen_use(&mut self, state: &mut State, stream: Id, range: Range<u64>, label: Label) {
        let Some(found) = state.streams.get_mut(&stream) else { return };
        // What was queued behind the runtime's back counts as one more command.
        found.submitted += u64::from(found.native.is_some());
        let point = state.tail(stream);
        self.history.push(Use {
            point,
            start: range.start,
            end: range.end,
            writes: true,
            freed: true,
            quiet: true,
            label,
        });
    }
}

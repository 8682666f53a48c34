//! Memory whose uses the runtime keeps track of.

mod access;
mod block;
mod span;
mod usage;

use std::{
    any::Any,
    collections::BTreeMap,
    fmt, mem,
    ops::Range,
    sync::{Arc, Weak},
};

use parking_lot::{Mutex, MutexGuard};

use self::usage::Usage;
pub use self::{access::Access, span::Span};
pub(crate) use self::{access::HeldAccess, block::Block};
use crate::{
    base::{Id, Label, Place, Process},
    order::History,
};

/// Bytes of device or pinned memory, with a record of the work that uses them. Clones share it.
///
/// A graph that uses the memory holds a clone. When the last clone is dropped, the memory is
/// released as soon as its work has finished; the drop does not wait.
#[derive(Clone)]
pub struct Memory(Arc<Tracked<dyn Release>>);

struct Tracked<R: Release + ?Sized> {
    home: Home,
    place: Place,
    address: u64,
    len: usize,
    usage: Mutex<Usage>,
    release: R,
}

/// The runtime that some memory belongs to.
pub(crate) struct Home {
    pub(crate) keeper: Weak<dyn Keeper>,
    pub(crate) runtime: Id,
    pub(crate) process: Process,
}

/// What dropped memory asks of its runtime, which owns graphs and so lies above it.
pub(crate) trait Keeper: Any + Send + Sync {
    /// Adds to `freed` a use of `range` by all the work on each `recorded` stream, and drops it.
    fn release_after(&self, recorded: BTreeMap<Id, Label>, range: Range<u64>, freed: Freed);
}

/// The owner's function, which lies in [`Tracked`] itself to save every tensor an allocation.
trait Release: Send + Sync {
    fn call(&mut self, history: History);

    /// Moves it out, to be called later.
    fn detach(&mut self) -> Box<dyn Release>;
}

impl<F: FnOnce(History) + Send + Sync + 'static> Release for Option<F> {
    #[inline]
    fn call(&mut self, history: History) {
        if let Some(release) = self.take() {
            release(history);
        }
    }

    fn detach(&mut self) -> Box<dyn Release> {
        Box::new(self.take())
    }
}

impl Memory {
    /// See [`from_raw_parts`](Self::from_raw_parts).
    #[inline]
    pub(crate) fn track(
        home: Home,
        place: Place,
        address: u64,
        len: usize,
        history: History,
        release: impl FnOnce(History) + Send + Sync + 'static,
    ) -> Self {
        let usage = Mutex::new(Usage { history, ..Usage::default() });
        Self(Arc::new(Tracked { home, place, address, len, usage, release: Some(release) }))
    }

    /// Where it is.
    #[inline]
    pub fn place(&self) -> Place {
        self.0.place
    }

    /// Its first byte.
    #[inline]
    pub fn address(&self) -> u64 {
        self.0.address
    }

    /// Its size in bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// All of it, to read or write.
    #[inline]
    pub fn span(&self) -> Span<'_> {
        Span::whole(self)
    }

    /// Makes checking mode order this memory's uses instead of reporting them. This is for a
    /// library's private memory, which its users could not order.
    pub fn exempt_from_checking(&self) {
        self.usage().exempt = true;
    }

    /// Says that it is in the pool of the capture with this number, whose graph gives it all its
    /// values anew in each launch.
    #[doc(hidden)]
    pub fn assign_to_pool(&self, capture: u64) {
        self.usage().rare().pool_of = Some(Id(capture));
    }

    /// Adds work that may be using it, such as that of the blocks that an allocator cut from it.
    pub fn inherit(&self, history: &History) {
        self.usage().history.merge(history);
    }

    #[inline]
    pub(crate) fn usage(&self) -> MutexGuard<'_, Usage> {
        self.0.usage.lock()
    }

    pub(crate) fn keeper(&self) -> Option<Arc<dyn Keeper>> {
        self.0.home.keeper.upgrade()
    }

    pub(crate) fn runtime_id(&self) -> Id {
        self.0.home.runtime
    }

    /// The same for clones, and different for all other live memory.
    #[doc(hidden)]
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl<R: Release + ?Sized> Drop for Tracked<R> {
    #[inline]
    fn drop(&mut self) {
        if !self.home.process.is_current() {
            return mem::forget(self.release.detach());
        }
        let Usage { history, exempt, rare, .. } = self.usage.get_mut();
        let Some(rare) = rare else {
            history.free(*exempt);
            return self.release.call(mem::take(history));
        };
        rare.crowd.uses().for_each(|old| history.push(*old));
        history.free(*exempt);
        let freed = Freed { history: mem::take(history), release: self.release.detach() };
        let (recorded, start) = (mem::take(&mut rare.recorded), self.address);
        let Some(keeper) = self.home.keeper.upgrade().filter(|_| !recorded.is_empty()) else {
            return;
        };
        keeper.release_after(recorded, start..start + self.len as u64, freed);
    }
}

/// Gives a history to its memory's owner on drop.
pub(crate) struct Freed {
    pub(crate) history: History,
    release: Box<dyn Release>,
}

impl Drop for Freed {
    fn drop(&mut self) {
        self.release.call(mem::take(&mut self.history));
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Memory({} bytes at {:#x}, {:?})", self.len(), self.address(), self.place())
    }
}

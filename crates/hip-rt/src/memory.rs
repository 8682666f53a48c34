//! Memory whose uses the runtime keeps track of.

use std::{
    fmt, mem,
    sync::{Arc, Weak},
};

use parking_lot::{Mutex, MutexGuard};

use crate::{
    History, Label, Runtime, Span, Stream,
    error::Result,
    order::Use,
    process::Process,
    raw::{Core, Id, State},
    usage::Usage,
};

/// Where memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// On the device with this index.
    Device(usize),
    /// On the host, where every device can reach it.
    Pinned,
}

impl Place {
    pub(crate) fn device(self) -> Option<usize> {
        match self {
            Self::Device(index) => Some(index),
            Self::Pinned => None,
        }
    }
}

/// Bytes of device or pinned memory, with a record of the work that uses them. Clones share it.
///
/// A graph that uses the memory holds a clone. When the last clone is dropped, the memory is
/// released as soon as its work has finished; the drop does not wait.
#[derive(Clone)]
pub struct Memory(Arc<Tracked<dyn Release>>);

struct Tracked<R: Release + ?Sized> {
    core: Weak<Core>,
    runtime: Id,
    process: Process,
    place: Place,
    address: u64,
    len: usize,
    usage: Mutex<Usage>,
    release: R,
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
    /// Tracks memory that came from elsewhere, such as a block of an allocator's.
    ///
    /// `history` is the work that may still be using it. When the last clone is dropped, `release`
    /// gets the history as it is then.
    ///
    /// # Safety
    ///
    /// The `len` bytes at `address` are at `place`, are initialised if that is the host, and stay
    /// valid until the work in the released history has finished. Until `release` is called, they
    /// are used only through the result.
    #[inline]
    pub unsafe fn from_raw_parts(
        runtime: &Runtime,
        place: Place,
        address: u64,
        len: usize,
        history: History,
        release: impl FnOnce(History) + Send + Sync + 'static,
    ) -> Self {
        Self::adopt(runtime.raw(), place, address, len, history, release)
    }

    #[inline]
    pub(crate) fn adopt(
        core: &Core,
        place: Place,
        address: u64,
        len: usize,
        history: History,
        release: impl FnOnce(History) + Send + Sync + 'static,
    ) -> Self {
        let usage = Mutex::new(Usage { history, ..Usage::default() });
        let (runtime, release) = (core.id, Some(release));
        Self(Arc::new(Tracked {
            core: core.this.clone(),
            runtime,
            process: core.process,
            place,
            address,
            len,
            usage,
            release,
        }))
    }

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
        Ok(Self::adopt(core, place, address, len, History::default(), release))
    }

    /// Allocates, whatever is being captured.
    pub(crate) fn allocate(core: &Core, place: Place, len: usize) -> Result<Self> {
        let block = core.allocate_block(place, len.max(1))?;
        Self::owned_by(core, place, block.address, len, block)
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

    /// Says that `stream` uses this memory in a way that the runtime cannot see, such as a
    /// foreign kernel given its address. It is then not reused until the work that is on
    /// `stream` when it is dropped has finished.
    #[track_caller]
    pub fn record_stream(&self, stream: &Stream) {
        let label = Label::new("record_stream");
        self.usage().rare().recorded.entry(stream.id()).or_insert(label);
    }

    /// Makes checking mode order this memory's uses instead of reporting them. This is for a
    /// library's private memory, which its users could not order.
    pub fn exempt_from_checking(&self) {
        self.usage().exempt = true;
    }

    /// Adds work that may be using it, such as that of the blocks that an allocator cut from it.
    pub fn inherit(&self, history: &History) {
        self.usage().history.merge(history);
    }

    #[inline]
    pub(crate) fn usage(&self) -> MutexGuard<'_, Usage> {
        self.0.usage.lock()
    }

    pub(crate) fn core(&self) -> Option<Arc<Core>> {
        self.0.core.upgrade()
    }

    pub(crate) fn runtime_id(&self) -> Id {
        self.0.runtime
    }

    /// The same for clones, and different for all other live memory.
    pub(crate) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Whether all its work has finished, as far as a poll can tell.
    pub(crate) fn is_idle(&self) -> bool {
        let Some(core) = self.core() else { return true };
        let Ok(mut state) = core.lock() else { return false };
        state.is_finished(self.usage().points()).unwrap_or(false)
    }
}

impl<R: Release + ?Sized> Drop for Tracked<R> {
    #[inline]
    fn drop(&mut self) {
        if !self.process.is_current() {
            return mem::forget(self.release.detach());
        }
        let Usage { history, exempt, rare, .. } = self.usage.get_mut();
        let Some(rare) = rare else {
            history.free(*exempt);
            return self.release.call(mem::take(history));
        };
        rare.crowd.uses().for_each(|old| history.push(*old));
        history.free(*exempt);
        let mut freed = Freed { history: mem::take(history), release: self.release.detach() };
        let (recorded, start) = (mem::take(&mut rare.recorded), self.address);
        let Some(core) = self.core.upgrade().filter(|_| !recorded.is_empty()) else { return };
        let end = start + self.len as u64;
        core.release(move |state| {
            for (&stream, &label) in &recorded {
                freed.add_unseen_use(state, stream, start..end, label);
            }
            freed.history.vouch_where(|stream| recorded.contains_key(&stream));
            state.discard(freed);
        });
    }
}

/// Gives a history to its memory's owner on drop.
struct Freed {
    history: History,
    release: Box<dyn Release>,
}

impl Freed {
    fn add_unseen_use(
        &mut self,
        state: &mut State,
        stream: Id,
        range: std::ops::Range<u64>,
        label: Label,
    ) {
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

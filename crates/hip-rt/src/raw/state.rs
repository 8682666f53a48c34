//! All that a runtime knows, behind its one lock.

use std::{
    collections::{BTreeMap, VecDeque},
    mem::{self, ManuallyDrop},
    ops::{Deref, DerefMut},
    sync::{Arc, Weak},
};

use parking_lot::MutexGuard;
use rustc_hash::FxHashMap;

use super::{
    StreamState,
    allocation::{Allocation, AllocationInfo},
    capture::Capture,
    event::EventState,
    exec::Exec,
    faults::Faults,
    loaded::{Kernel, Module},
    retire::Retired,
    trace::Trace,
};
use crate::{
    backend::Backend, base::Id, error::Error, memory::Block, order::Protection, work::GraphData,
};

pub(crate) struct State {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) devices: Vec<DeviceState>,
    /// Live streams, and destroyed ones whose work may still be running.
    pub(crate) streams: FxHashMap<Id, StreamState>,
    pub(crate) events: FxHashMap<Id, EventState>,
    pub(crate) captures: FxHashMap<Id, Capture>,
    pub(crate) graphs: FxHashMap<Id, GraphData>,
    /// The graph that each node is in.
    pub(crate) nodes: FxHashMap<Id, Id>,
    pub(crate) execs: FxHashMap<Id, Exec>,
    pub(crate) modules: FxHashMap<Id, Module>,
    /// Each function's module and kernel.
    pub(crate) functions: FxHashMap<Id, (Id, Kernel)>,
    /// By address.
    pub(crate) allocations: BTreeMap<u64, Allocation>,
    /// The memory of nodes that allocate, by address. An entry counts while its block lives.
    pub(super) set_aside: BTreeMap<u64, (AllocationInfo, Weak<Block>)>,
    pub(crate) retired: VecDeque<Retired>,
    /// A failure that the runtime met in a wait of its own, kept for the user's next one.
    pub(crate) failure: Option<Error>,
    pub(crate) faults: Faults,
    pub(crate) protection: Protection,
    pub(crate) trace: Option<Trace>,
    pub(crate) submissions: u64,
    pub(crate) automatic_waits: u64,
    /// The length of the longest clock that may be pruned now.
    pub(crate) pruning_credit: usize,
    /// See Note [Locks].
    trash: Vec<Box<dyn Send>>,
}

pub(crate) struct DeviceState {
    /// The null stream, which enters `State::streams` on first use.
    pub(crate) null: Id,
    /// The streams that order themselves against it.
    pub(crate) blocking: Vec<Id>,
}

impl State {
    pub(super) fn new(backend: Arc<dyn Backend>) -> Self {
        let device = |_| DeviceState { null: Id::next(), blocking: Vec::new() };
        Self {
            devices: backend.devices().iter().map(device).collect(),
            backend,
            streams: FxHashMap::default(),
            events: FxHashMap::default(),
            captures: FxHashMap::default(),
            graphs: FxHashMap::default(),
            nodes: FxHashMap::default(),
            execs: FxHashMap::default(),
            modules: FxHashMap::default(),
            functions: FxHashMap::default(),
            allocations: BTreeMap::new(),
            set_aside: BTreeMap::new(),
            retired: VecDeque::new(),
            failure: None,
            faults: Faults::default(),
            protection: Protection::default(),
            trace: None,
            submissions: 0,
            automatic_waits: 0,
            pruning_credit: 0,
            trash: Vec::new(),
        }
    }

    /// Drops `value` once the lock is released.
    pub(crate) fn discard(&mut self, value: impl Send + 'static) {
        self.trash.push(Box::new(value));
    }

    /// Keeps the first failure that nobody is there to receive.
    pub(crate) fn remember<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|failure| _ = self.failure.get_or_insert(failure)).ok()
    }

    /// Waits for every stream, then frees everything.
    pub(super) fn drain(mut self) {
        for stream in self.streams.values() {
            // The runtime is going away, and nobody is left to hear of a failure.
            _ = match (&stream.native, stream.marks.back()) {
                (Some(native), _) => native.wait(),
                (None, Some(last)) => last.event.wait(),
                (None, None) => Ok(()),
            };
        }
        // A long chain of open doubts would be dropped by recursion.
        self.streams_on(None).into_iter().for_each(|stream| self.judge(stream, u64::MAX));
    }
}

/// The lock's guard. It empties the trash after it unlocks.
pub(crate) struct Locked<'a>(ManuallyDrop<MutexGuard<'a, State>>);

impl<'a> Locked<'a> {
    #[inline]
    pub(super) fn new(guard: MutexGuard<'a, State>) -> Self {
        Self(ManuallyDrop::new(guard))
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.0
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        &mut self.0
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        let trash = mem::take(&mut self.0.trash);
        // SAFETY: the guard is not used again.
        unsafe { ManuallyDrop::drop(&mut self.0) };
        drop(trash);
    }
}

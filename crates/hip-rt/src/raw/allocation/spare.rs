//! Memory that was freed in a stream's order, and that a pool may give out again.

use std::sync::{Arc, Weak};

use super::{Core, Owner};
use crate::{
    base::StreamHandle,
    error::{ErrorCode, Result},
    memory::Block,
    order::Point,
};

/// The core holds the block until its stream gets to where it was freed, and the pool may for longer.
#[derive(Clone)]
pub(crate) struct Spare {
    block: Weak<Block>,
    pub(crate) len: usize,
    freed_at: Point,
    kept: Option<Arc<Block>>,
}

impl Spare {
    pub(crate) fn is_there(&self) -> bool {
        self.block.strong_count() > 0
    }

    pub(crate) fn is_kept(&self) -> bool {
        self.kept.is_some()
    }

    /// Keeps the block from being freed, for as long as the result lives.
    pub(crate) fn hold(&self) -> impl use<> + Sized {
        self.block.upgrade()
    }

    /// Leaves the block to the core, if that still needs it.
    pub(crate) fn let_go(&mut self) {
        self.kept = None;
    }
}

/// When a stream may take what another has freed. It may always take its own.
#[derive(Clone, Copy)]
pub(crate) struct Reuse {
    pub(crate) after_events: bool,
    pub(crate) once_finished: bool,
}

impl Core {
    /// [`free_async`](Self::free_async), which also keeps the memory unless it is a graph's.
    ///
    /// # Safety
    ///
    /// The contract is the same.
    pub(crate) unsafe fn free_to_spare(
        &self,
        address: u64,
        stream: StreamHandle,
    ) -> Result<Option<Spare>> {
        let found = self.lock()?.allocations.get(&address).and_then(|found| match &found.owner {
            Owner::User(block) => Some((block.clone(), found.info.len)),
            _ => None,
        });
        // SAFETY: the caller's promise.
        unsafe { self.free_async(address, stream) }?;
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        // The sanitizer has to see every allocation and release.
        Ok(found.filter(|_| !self.sanitized).map(|(block, len)| Spare {
            block: Arc::downgrade(&block),
            len,
            freed_at: state.tail(id),
            kept: Some(block),
        }))
    }

    /// Whether the program has waited for the stream to get to where the memory was freed.
    pub(crate) fn has_seen_freed(&self, spare: &Spare) -> bool {
        self.lock().is_ok_and(|state| state.is_done(spare.freed_at))
    }

    /// Allocates the memory again, if it is still there and the stream's later work may use it.
    pub(crate) fn reuse(
        &self,
        spare: &Spare,
        stream: StreamHandle,
        rules: Reuse,
    ) -> Result<Option<u64>> {
        let (mut state, point) = (self.lock()?, spare.freed_at);
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        let free = id == point.stream
            || state.is_done(point)
            || rules.after_events && state.is_after(id, point)
            || rules.once_finished && state.is_finished([point].into_iter())?;
        let block = spare.block.upgrade().filter(|_| free);
        Ok(block.map(|block| state.give_to_user(&block, spare.len, Owner::User)))
    }
}

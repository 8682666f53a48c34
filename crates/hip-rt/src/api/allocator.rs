//! What an allocator needs: tracking its own blocks, and asking after their histories.

use super::{Runtime, Stream};
use crate::{
    base::{Label, Place},
    error::Result,
    memory::Memory,
    order::History,
};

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
        Self::track(runtime.raw().home(), place, address, len, history, release)
    }

    /// Says that `stream` uses this memory in a way that the runtime cannot see, such as a
    /// foreign kernel given its address. It is then not reused until the work that is on
    /// `stream` when it is dropped has finished.
    #[track_caller]
    pub fn record_stream(&self, stream: &Stream) {
        let label = Label::new("record_stream");
        self.usage().rare().recorded.entry(stream.id()).or_insert(label);
    }
}

impl History {
    /// Whether checking mode is on, and would report a reuse that is not ordered after this work.
    pub fn is_checked(&self, runtime: &Runtime) -> Result<bool> {
        Ok(!self.is_quiet() && runtime.raw().lock()?.protection.checking)
    }

    /// Whether a poll finds all this work finished. That is no ordering for checking mode.
    pub fn is_finished(&self, runtime: &Runtime) -> Result<bool> {
        runtime.raw().lock()?.is_finished(self.points())
    }

    /// Calls `then` once this work has finished, from some later call of the runtime's on any
    /// thread. This does not wait.
    pub fn then(self, runtime: &Runtime, then: impl FnOnce() + Send + 'static) {
        struct OnDrop<F: FnOnce()>(Option<F>);
        impl<F: FnOnce()> Drop for OnDrop<F> {
            fn drop(&mut self) {
                self.0.take().into_iter().for_each(|then| then());
            }
        }
        runtime.raw().release(move |state| state.retire(self.points(), OnDrop(Some(then))));
    }
}

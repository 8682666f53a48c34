//! The settings that each thread has of its own in a runtime.

use std::{
    cell::{Cell, RefCell},
    sync::Weak,
};

use super::Core;
use crate::base::{CaptureMode, Id};

/// One thread's settings in one runtime.
pub(crate) struct ThreadState {
    core: Weak<Core>,
    pub(crate) device: usize,
    pub(crate) mode: CaptureMode,
    /// The per-thread stream of each device that has one.
    pub(crate) streams: Vec<(usize, Id)>,
}

thread_local! {
    static THREAD: RefCell<Vec<ThreadState>> = const { RefCell::new(Vec::new()) };
    /// A runtime with its device and mode, for the destructors that run after that of `THREAD`.
    static ENDING: Cell<Option<(Id, usize, CaptureMode)>> = const { Cell::new(None) };
}

/// Lends the calling thread's settings. A thread that is ending starts again from the defaults.
pub(crate) fn with<T>(core: &Core, use_it: impl Fn(&mut ThreadState) -> T) -> T {
    let fresh = || ThreadState {
        core: core.this.clone(),
        device: 0,
        mode: CaptureMode::Global,
        streams: Vec::new(),
    };
    let found = THREAD.try_with(|all| {
        let mut all = all.borrow_mut();
        let at =
            all.iter().position(|thread| thread.core.ptr_eq(&core.this)).unwrap_or_else(|| {
                all.retain(|thread| thread.core.strong_count() > 0);
                all.push(fresh());
                all.len() - 1
            });
        use_it(&mut all[at])
    });
    found.unwrap_or_else(|_| {
        let mut thread = fresh();
        if let Some((_, device, mode)) = ENDING.get().filter(|ending| ending.0 == core.id) {
            (thread.device, thread.mode) = (device, mode);
        }
        let result = use_it(&mut thread);
        ENDING.set(Some((core.id, thread.device, thread.mode)));
        // The caller holds the lock that destroying a stream takes; the runtime will do it.
        thread.streams.clear();
        result
    })
}

impl Drop for ThreadState {
    fn drop(&mut self) {
        for (_, stream) in self.streams.drain(..) {
            if let Some(core) = self.core.upgrade() {
                core.release(move |state| state.close_stream(stream));
            }
        }
    }
}

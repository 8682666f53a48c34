//! Noticing the GPU ops that rayon's threads call while a capture is open.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many captures are open, and how many ops rayon's threads have called while one was.
static CAPTURES: AtomicUsize = AtomicUsize::new(0);
static RAYON_OPS: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub(super) fn note_op() {
    if CAPTURES.load(Relaxed) > 0 && rayon_core::current_thread_index().is_some() {
        RAYON_OPS.fetch_add(1, Relaxed);
    }
}

/// Counts a capture as open until it is dropped, and holds the count of rayon's ops before it.
pub(crate) struct Watch(usize);

impl Watch {
    pub(crate) fn begin() -> Self {
        CAPTURES.fetch_add(1, Relaxed);
        Self(RAYON_OPS.load(Relaxed))
    }

    pub(crate) fn saw_rayon_ops(&self) -> bool {
        RAYON_OPS.load(Relaxed) != self.0
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        CAPTURES.fetch_sub(1, Relaxed);
    }
}

//! Memory that something else owns.

use parking_lot::Mutex;

/// Tells the owner, when dropped, that its memory is no longer in use.
pub(crate) struct Release(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl Release {
    pub(crate) fn new(release: Box<dyn FnOnce() + Send>) -> Self {
        Self(Mutex::new(Some(release)))
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        if let Some(release) = self.0.get_mut().take() {
            release();
        }
    }
}

/// Borrowed host memory.
pub(super) struct ForeignBuffer {
    pub(super) data: *mut u8,
    pub(super) _release: Release,
}

// SAFETY: the bytes are lent to the storage for any thread's use, and its lock guards them.
unsafe impl Send for ForeignBuffer {}
// SAFETY: as above.
unsafe impl Sync for ForeignBuffer {}

//! Counting the writes to a storage, so that autograd can tell that a saved tensor has changed.

use std::panic::Location;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};

use super::Storage;
use crate::base::op::Op;

/// The number of writes so far, and the line that made the last.
#[derive(Default)]
pub(super) struct Version {
    count: AtomicU64,
    writer: AtomicPtr<Location<'static>>,
}

impl Storage {
    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.version.count.load(Relaxed)
    }

    /// The line that last wrote to the storage, unless its version is still `version`.
    pub(crate) fn writer_since(&self, version: u64) -> Option<&'static Location<'static>> {
        let writer = (self.version() != version).then(|| self.version.writer.load(Relaxed))?;
        // SAFETY: only `bump` stores a pointer, and takes it from a static reference.
        unsafe { writer.as_ref() }
    }

    /// Counts a write by `op`. One that is captured also counts at each replay.
    #[inline]
    pub(crate) fn note_write(self: &Arc<Self>, op: Op) {
        self.bump(op);
        #[cfg(feature = "cuda")]
        if self.allocation().is_some() {
            self.note_if_captured();
        }
    }

    #[inline]
    fn bump(&self, op: Op) {
        self.version.writer.store(ptr::from_ref(op.location()).cast_mut(), Relaxed);
        self.version.count.fetch_add(1, Relaxed);
    }
}

#[cfg(feature = "cuda")]
mod replay {
    use std::sync::Weak;

    use c10_cuda::{Attachment, Capture, Stream};

    use super::*;

    impl Storage {
        /// If the current stream is capturing, makes each replay count as a write.
        #[inline]
        pub(in crate::array::storage) fn note_if_captured(self: &Arc<Self>) {
            // A stream that cannot be used here fails the op itself.
            if let Ok(Some(capture)) = Capture::current(self.device.index()) {
                capture.with_attachment(|all: &mut Written| all.0.push(Arc::downgrade(self)));
            }
        }
    }

    /// The storages that a graph makes or writes.
    #[derive(Default)]
    struct Written(Vec<Weak<Storage>>);

    impl Attachment for Written {
        fn before_end(&mut self, _: &Stream) -> hip_rt::Result<()> {
            self.0.retain(|storage| storage.strong_count() > 0);
            self.0.sort_unstable_by_key(Weak::as_ptr);
            self.0.dedup_by_key(|storage| storage.as_ptr());
            Ok(())
        }

        fn around_replay(
            &mut self,
            _: &Stream,
            launch: &mut dyn FnMut() -> hip_rt::Result<()>,
        ) -> hip_rt::Result<()> {
            launch()?;
            let op = Op::new("replay");
            self.0.retain(|storage| storage.upgrade().inspect(|alive| alive.bump(op)).is_some());
            Ok(())
        }
    }
}

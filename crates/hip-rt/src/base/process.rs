//! Telling a forked child from the process that started a runtime.
//!
//! A child has none of the threads of a driver or of the emulated device, and a lock that one of
//! them held stays locked. So there every call is refused before it takes a lock, and whatever is
//! dropped is leaked.

use std::sync::{
    Once,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use crate::error::{Result, ensure};

/// How many forks lie between this process and the first that started a runtime.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// The process that something was made in.
#[derive(Clone, Copy)]
pub(crate) struct Process(u32);

impl Process {
    pub(crate) fn current() -> Self {
        static WATCH: Once = Once::new();
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Relaxed);
        }
        // SAFETY: the handler is a plain function, and does only what is safe after a fork.
        WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
        Self(FORKS.load(Relaxed))
    }

    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }

    #[inline]
    pub(crate) fn check(self) -> Result<()> {
        ensure!(
            self.is_current(),
            NotInitialized,
            "this process was forked from one that had started the GPU, which a child cannot use: \
             fork before the first use of the GPU, or start a new program"
        );
        Ok(())
    }
}

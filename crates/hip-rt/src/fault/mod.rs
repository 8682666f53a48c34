//! Faults that kernels report, and the results that they spoil.
//!
//! Note [A fault follows the data]
//!
//! Whether a launch faulted is known only once it has run, and by then the host may have queued
//! much that reads its result. So a launch that can fault carries a [`Witness`], and what it writes
//! gets a stain that points to a [`Doubt`]. Each later command passes the stains of what it reads
//! on to what it writes. When the host sees the launch finish, the witness is asked: the doubt is
//! lifted, or becomes a [`Fault`], and so do the doubts that came from it. The host is not lent
//! bytes with a fault. Memory without a stain costs a command one comparison.
//!
//! The thread that made the launch also hears of the fault, once, at its next wait.
//!
//! A graph's launch has one doubt of many bits, and its `Flow` says which bits reach which output.
//! Its launches share their witnesses, so a fault is blamed on all of them that are unfinished.

mod doubt;
mod stain;

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering::Relaxed},
};

pub(crate) use doubt::{ALL, Bits, Doubt};
pub(crate) use stain::{Sources, Stains};

use crate::{
    base::{Id, Label, thread},
    error::Error,
};

/// The place where a kernel leaves its report. It is kept until the kernel has run.
#[doc(hidden)]
pub trait Witness: Send + Sync {
    /// The pointer that the kernel is given.
    fn address(&self) -> u64;

    /// Takes the report, if there is one. It cannot call the runtime.
    fn take(&self) -> Option<String>;
}

/// The witnesses of one command, each with its op and the bits of the doubt that it decides.
pub(crate) type Witnesses = Arc<[(Arc<dyn Witness>, Label, Bits)]>;

pub(crate) struct Fault {
    pub(crate) error: Error,
    pub(crate) label: Label,
    pub(crate) device: usize,
    pub(crate) stream: Id,
    /// Alive as long as the thread that made the launch is.
    pub(crate) thread: Weak<()>,
    /// Whether any thread has had the error.
    pub(crate) seen: AtomicBool,
    /// Whether its own thread has, or another after that one had ended.
    pub(crate) acknowledged: AtomicBool,
}

impl Fault {
    pub(crate) fn is_own(&self) -> bool {
        self.thread.ptr_eq(&thread::token())
    }

    pub(crate) fn is_orphan(&self) -> bool {
        self.thread.strong_count() == 0
    }

    pub(crate) fn report(&self) -> Error {
        self.seen.store(true, Relaxed);
        self.acknowledged.fetch_or(self.is_own() || self.is_orphan(), Relaxed);
        self.error.clone()
    }
}

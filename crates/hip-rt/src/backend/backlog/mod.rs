//! Launching kernels that are still being compiled.
//!
//! Note [Compiling behind the launches]
//!
//! A program meets its kernels one at a time, so it would compile them one after another. But a launch
//! is asynchronous, and needs no code until the device gets to it. So a module that is in no cache goes
//! to a thread of its own, and its kernels can be launched at once. Their commands wait in the
//! [`Backlog`], as does whatever must follow them on a stream or through an event, while the program
//! runs on to its next kernels. A thread that has compiled a module submits all that can then run.
//!
//! The backlog stands between the core and any back end, so neither knows of it: a held command merely
//! has not run yet. A capture holds nothing, and its graph waits for the kernels when it is instantiated.
//! A launch whose kernel turns out unusable is left out, and becomes a fault of that launch.
//!
//! Other libraries cannot see held work, even on the null stream that they share with us. So the first
//! sign that one uses our streams or memory [closes](Backlog::close) the backlog for good.

mod compilation;
mod holding;
mod parallel;

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
};

use parking_lot::{Condvar, Mutex};

pub(crate) use self::compilation::{Compilation, Late};
use super::{Command, NativeStream};
use crate::error::{Error, Result};

/// With this many commands held, the next one waits for room.
const MOST_HELD: usize = 1 << 16;

/// The commands that wait for a compiler. Each has a ticket, and they are submitted in that order.
///
/// Its lock is taken inside the core's, and the threads that compile never take that one before they
/// have submitted. So it is safe to wait for them anywhere.
pub(crate) struct Backlog {
    /// How many modules may compile at once.
    threads: usize,
    queue: Mutex<Queue>,
    changed: Condvar,
    /// The ticket of the last command that was submitted.
    submitted: AtomicU64,
    is_closed: AtomicBool,
    /// Why a back end refused a held command. The next wait reports it.
    failure: Mutex<Option<Error>>,
}

#[derive(Default)]
struct Queue {
    held: VecDeque<(Arc<dyn NativeStream>, Command)>,
    compiling: usize,
}

impl Backlog {
    pub(crate) fn new(threads: usize) -> Arc<Self> {
        Arc::new(Self {
            threads,
            queue: Mutex::default(),
            changed: Condvar::new(),
            submitted: AtomicU64::new(0),
            is_closed: AtomicBool::new(threads == 0),
            failure: Mutex::default(),
        })
    }

    /// Waits until all is compiled and submitted. From then on, modules compile on the calling thread.
    pub(crate) fn close(&self) {
        let mut queue = self.queue.lock();
        self.is_closed.store(true, Relaxed);
        self.changed.wait_while(&mut queue, |queue| queue.compiling > 0);
    }

    /// Counts one more compilation, once there is a thread for it, unless the backlog is closed.
    fn begin(&self) -> bool {
        let is_open = || !self.is_closed.load(Relaxed);
        let mut queue = self.queue.lock();
        self.changed.wait_while(&mut queue, |queue| is_open() && queue.compiling == self.threads);
        queue.compiling += usize::from(is_open());
        is_open()
    }

    /// Ends a compilation, and submits the commands up to the first that needs another.
    fn end(&self) {
        // A command may own a user's values, so it is dropped with no lock held.
        let mut done = Vec::new();
        let mut queue = self.queue.lock();
        while let Some((stream, command)) = queue.held.pop_front_if(|held| !held.1.is_waiting()) {
            // The launch's witness reports a kernel that cannot run.
            if let Ok(ready) = command.compiled()
                // SAFETY: whoever submitted the command vouched for it until it has run.
                && let Err(failure) = unsafe { stream.submit(&ready) }
            {
                self.failure.lock().get_or_insert(failure);
            }
            self.submitted.fetch_add(1, Release);
            done.push((stream, command));
        }
        queue.compiling -= 1;
        self.changed.notify_all();
    }

    /// Holds a command and gives its ticket, unless nothing stands in its way any more. `after` is the
    /// ticket that it must follow.
    fn hold(&self, stream: &Arc<dyn NativeStream>, command: &Command, after: u64) -> Option<u64> {
        let mut queue = self.queue.lock();
        self.changed.wait_while(&mut queue, |queue| queue.held.len() >= MOST_HELD);
        (self.holds(after) || command.is_waiting()).then(|| {
            queue.held.push_back((stream.clone(), command.clone()));
            self.submitted.load(Relaxed) + queue.held.len() as u64
        })
    }

    #[inline]
    fn holds(&self, ticket: u64) -> bool {
        ticket > self.submitted.load(Acquire)
    }

    /// Waits until the command with this ticket has been submitted.
    fn flush(&self, ticket: u64) {
        if self.holds(ticket) {
            self.changed.wait_while(&mut self.queue.lock(), |_| self.holds(ticket));
        }
    }

    fn take_failure(&self) -> Result<()> {
        self.failure.lock().take().map_or(Ok(()), Err)
    }
}

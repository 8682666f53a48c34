//! The thread that polls events for the futures that await them.

use std::{sync::Arc, task::Waker, time::Duration};

use parking_lot::Mutex;

use super::{Core, Pending};
use crate::error::{Result, error};

/// What a future shares with the thread.
pub(crate) struct Slot {
    pub(crate) waker: Waker,
    pub(crate) outcome: Option<Result<()>>,
}

/// The events that futures are waiting for.
#[derive(Default)]
pub(crate) struct Watched {
    events: Vec<(Pending, Arc<Mutex<Slot>>)>,
    has_thread: bool,
}

const INTERVAL: Duration = Duration::from_micros(50);

impl Pending {
    pub(crate) fn outcome(&self) -> Option<Result<()>> {
        self.native.is_done().map(|done| done.then_some(())).transpose()
    }
}

impl Core {
    /// Fills `slot`, and wakes its future, once `pending` has an outcome.
    pub(crate) fn watch(&self, pending: Pending, slot: Arc<Mutex<Slot>>) -> Result<()> {
        let mut watched = self.watched.lock();
        watched.events.push((pending, slot));
        if !watched.has_thread {
            let core = self.this.upgrade().expect("the caller holds the runtime");
            let thread =
                std::thread::Builder::new().name("hip-rt events".into()).spawn(move || poll(&core));
            thread.map_err(|why| {
                error!(OperatingSystem, "cannot start a thread to await events: {why}")
            })?;
            watched.has_thread = true;
        }
        Ok(())
    }
}

fn poll(core: &Core) {
    let mut waiting = Vec::new();
    loop {
        let mut watched = core.watched.lock();
        waiting.append(&mut watched.events);
        if waiting.is_empty() {
            watched.has_thread = false;
            return;
        }
        drop(watched);
        waiting.retain(|(pending, slot)| {
            let Some(outcome) = pending.outcome() else { return Arc::strong_count(slot) > 1 };
            let mut locked = slot.lock();
            locked.outcome = Some(outcome);
            let waker = locked.waker.clone();
            drop(locked);
            waker.wake();
            false
        });
        std::thread::sleep(INTERVAL);
    }
}

//! Awaiting an event, on any executor.

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use parking_lot::Mutex;

use crate::{
    Runtime,
    error::{Result, error},
    raw::Pending,
};

/// Completes when an [`Event`](crate::Event)'s record has happened. It may outlive the event.
///
/// While any future is waiting, one thread of the runtime's polls their events.
#[must_use = "a future does nothing until it is awaited"]
pub struct EventFuture {
    runtime: Runtime,
    pending: Result<Option<Pending>>,
    slot: Option<Arc<Mutex<Slot>>>,
}

struct Slot {
    waker: Waker,
    outcome: Option<Result<()>>,
}

/// The events that futures are waiting for.
#[derive(Default)]
pub(crate) struct Watched {
    events: Vec<(Pending, Arc<Mutex<Slot>>)>,
    has_thread: bool,
}

const INTERVAL: Duration = Duration::from_micros(50);

impl EventFuture {
    pub(crate) fn new(runtime: &Runtime, pending: Result<Option<Pending>>) -> Self {
        Self { runtime: runtime.clone(), pending, slot: None }
    }
}

fn outcome(pending: &Pending) -> Option<Result<()>> {
    pending.native.is_done().map(|done| done.then_some(())).transpose()
}

impl Future for EventFuture {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.runtime.check_process()?;
        let Some(pending) = self.pending.clone()? else { return Poll::Ready(Ok(())) };
        let outcome = match &self.slot {
            Some(slot) => {
                let mut slot = slot.lock();
                slot.waker.clone_from(context.waker());
                slot.outcome.clone()
            }
            None => outcome(&pending),
        };
        if let Some(outcome) = outcome {
            return Poll::Ready(self.runtime.raw().event_finished(&pending, outcome));
        }
        if self.slot.is_none() {
            let slot = Arc::new(Mutex::new(Slot { waker: context.waker().clone(), outcome: None }));
            self.slot = Some(slot.clone());
            let mut watched = self.runtime.raw().watched.lock();
            watched.events.push((pending, slot));
            if !watched.has_thread {
                let runtime = self.runtime.clone();
                let thread = std::thread::Builder::new()
                    .name("hip-rt events".into())
                    .spawn(move || watch(&runtime));
                thread.map_err(|why| {
                    error!(OperatingSystem, "cannot start a thread to await events: {why}")
                })?;
                watched.has_thread = true;
            }
        }
        Poll::Pending
    }
}

fn watch(runtime: &Runtime) {
    let mut waiting = Vec::new();
    loop {
        let mut watched = runtime.raw().watched.lock();
        waiting.append(&mut watched.events);
        if waiting.is_empty() {
            watched.has_thread = false;
            return;
        }
        drop(watched);
        waiting.retain(|(pending, slot)| {
            let Some(outcome) = outcome(pending) else { return Arc::strong_count(slot) > 1 };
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

impl fmt::Debug for EventFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventFuture").finish_non_exhaustive()
    }
}

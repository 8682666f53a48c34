//! Awaiting an event, on any executor.

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use parking_lot::Mutex;

use super::Runtime;
use crate::{
    error::Result,
    raw::{Pending, Slot},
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

impl EventFuture {
    pub(crate) fn new(runtime: &Runtime, pending: Result<Option<Pending>>) -> Self {
        Self { runtime: runtime.clone(), pending, slot: None }
    }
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
            None => pending.outcome(),
        };
        if let Some(outcome) = outcome {
            return Poll::Ready(self.runtime.raw().event_finished(&pending, outcome));
        }
        if self.slot.is_none() {
            let slot = Arc::new(Mutex::new(Slot { waker: context.waker().clone(), outcome: None }));
            self.slot = Some(slot.clone());
            self.runtime.raw().watch(pending, slot)?;
        }
        Poll::Pending
    }
}

impl fmt::Debug for EventFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventFuture").finish_non_exhaustive()
    }
}

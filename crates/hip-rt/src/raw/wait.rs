//! How the host waits for the device.

use std::sync::{Arc, atomic::Ordering};

use super::{Core, Locked, State, stream::Role};
use crate::{
    backend::NativeEvent,
    base::{BackendKind, Id, StreamHandle, SyncPolicy},
    error::{ErrorCode, Result},
    order::{Clock, Mark},
};

impl Core {
    /// Waits for an event in the way that `policy` says. No lock may be held.
    pub(crate) fn wait_event(&self, event: &dyn NativeEvent, policy: SyncPolicy) -> Result<()> {
        let pause: fn() = match policy {
            SyncPolicy::Spin => std::hint::spin_loop,
            SyncPolicy::Yield => std::thread::yield_now,
            // Polling answers soonest, but an emulated device needs the core for itself.
            SyncPolicy::Auto if self.kind != BackendKind::Emulated => std::thread::yield_now,
            SyncPolicy::Auto | SyncPolicy::BlockingSync => {
                self.sleeps.fetch_add(1, Ordering::Relaxed);
                return event.wait();
            }
        };
        loop {
            self.polls.fetch_add(1, Ordering::Relaxed);
            if event.is_done()? {
                return Ok(());
            }
            pause();
        }
    }

    /// Unlocks, waits for all the marks, and locks again. A failure is kept in the state.
    pub(crate) fn wait_marks(&self, state: Locked<'_>, marks: &[Arc<Mark>]) -> Result<Locked<'_>> {
        let policy = |mark: &Arc<Mark>| {
            state.streams.get(&mark.point().stream).map_or(SyncPolicy::Auto, |s| s.policy)
        };
        let policies: Vec<_> = marks.iter().map(policy).collect();
        drop(state);
        let results: Vec<_> = marks
            .iter()
            .zip(policies)
            .map(|(mark, policy)| self.wait_event(&*mark.event, policy))
            .collect();
        let mut state = self.lock()?;
        for (mark, result) in marks.iter().zip(results) {
            state.remember(result);
            state.note_done(&mark.clock);
        }
        Ok(state)
    }

    /// Ends a wait that the user asked for: frees what can be freed, and reports any failure.
    pub(crate) fn finish_wait(&self, mut state: Locked<'_>, result: Result<()>) -> Result<()> {
        self.collect_some(&mut state);
        state.failure.take().map_or(result, Err)
    }

    /// Waits for all the work that was submitted to the stream.
    #[doc(alias = "hipStreamSynchronize")]
    pub fn stream_synchronize(&self, stream: StreamHandle) -> Result<()> {
        let mut state = self.lock()?;
        let (id, clock) = state.begin_wait(self, stream, "synchronising a stream")?;
        let stream = &state.streams[&id];
        if stream.policy != SyncPolicy::Auto {
            let mark = state.mark_tail(id)?;
            return self.finish_wait(self.wait_marks(state, &[mark])?, Ok(()));
        }
        let native = stream.native().clone();
        drop(state);
        let result = native.wait();
        let mut state = self.lock()?;
        state.note_done(&clock);
        self.finish_wait(state, result)
    }

    /// Whether all the work that was submitted to the stream has finished.
    #[doc(alias = "hipStreamQuery")]
    pub fn stream_query(&self, stream: StreamHandle) -> Result<bool> {
        let mut state = self.lock()?;
        let (id, clock) = state.begin_wait(self, stream, "querying a stream")?;
        let done = state.streams[&id].native().is_done()?;
        if done {
            state.note_done(&clock);
            self.finish_wait(state, Ok(()))?;
        }
        Ok(done)
    }

    /// Waits for every stream of the current device. Any open capture forbids this.
    #[doc(alias = "hipDeviceSynchronize")]
    pub fn device_synchronize(&self) -> Result<()> {
        self.device_synchronize_on(self.device())
    }

    pub(crate) fn device_synchronize_on(&self, device: usize) -> Result<()> {
        self.lock()?.refuse_during_any_capture("synchronising the device")?;
        self.wait_idle(Some(device))
    }

    /// Waits for a device, whoever queued its work. A failure of ours is left for the next wait.
    pub(crate) fn wait_idle_with_foreign(&self, device: usize) -> Result<()> {
        let mut state = self.lock()?;
        let marks = state.mark_tails(Some(device))?;
        drop(self.wait_marks(state, &marks)?);
        self.backend.wait_for_foreign_streams(device)
    }

    /// Waits for every stream of one device or of all, whatever is being captured.
    pub(crate) fn wait_idle(&self, device: Option<usize>) -> Result<()> {
        let mut state = self.lock()?;
        let marks = state.mark_tails(device)?;
        let mut state = self.wait_marks(state, &marks)?;
        self.collect(&mut state);
        self.finish_wait(state, Ok(()))
    }
}

impl State {
    /// Checks that a stream may be waited for, and says what its finishing will prove.
    fn begin_wait(&mut self, core: &Core, stream: StreamHandle, call: &str) -> Result<(Id, Clock)> {
        let id = self.find_stream(core, stream, ErrorCode::ContextIsDestroyed)?;
        self.refuse_implicit(id)?;
        self.refuse_on_stream(core, id, call)?;
        if self.streams[&id].role == Role::Null {
            self.order_implicitly(id)?;
        }
        Ok((id, self.clock_of(id)))
    }
}

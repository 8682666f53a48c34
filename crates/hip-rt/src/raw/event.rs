//! Events: recording them, and waiting for them on a stream or on the host.

use std::sync::Arc;

use super::{Core, State, member::Frontier, stream::Role};
use crate::{
    backend::{Command, NativeEvent},
    base::{EventFlags, EventHandle, Id, Label, StreamHandle, SyncPolicy},
    error::{Error, ErrorCode, Result, ensure, error},
    order::Clock,
    work::Work,
};

pub(crate) struct EventState {
    pub(super) device: usize,
    flags: EventFlags,
    native: Arc<dyn NativeEvent>,
    pub(super) record: Record,
}

#[derive(Clone)]
pub(super) enum Record {
    Never,
    /// On the device, after the work in the clock if that is known.
    Submitted(Arc<Option<Clock>>),
    /// In a capture, which may have ended since.
    Captured(Id, Frontier),
}

/// An event's latest record, for a wait with no lock held.
#[derive(Clone)]
pub(crate) struct Pending {
    id: Id,
    pub(crate) native: Arc<dyn NativeEvent>,
    clock: Arc<Option<Clock>>,
    policy: SyncPolicy,
}

/// The flag that makes a record or a wait a node of its own, which faces the world outside.
const EXTERNAL: u32 = 1;

fn is_external(flags: u32) -> Result<bool> {
    ensure!(flags <= EXTERNAL, InvalidValue, "{flags:#x} are not flags for recording or waiting");
    Ok(flags == EXTERNAL)
}

fn stale_record() -> Error {
    error!(InvalidValue, "the event's capture has ended or failed: record it again")
}

impl State {
    fn event(&self, event: EventHandle) -> Result<&EventState> {
        self.events
            .get(&event.0)
            .ok_or_else(|| error!(InvalidHandle, "event {} is not live", event.0))
    }

    pub(super) fn set_record(&mut self, event: Id, record: Record) {
        if let Some(event) = self.events.get_mut(&event) {
            event.record = record;
        }
    }

    pub(crate) fn event_work(
        &self,
        core: &Core,
        event: EventHandle,
        record: bool,
        label: Label,
    ) -> Result<Work> {
        let native = self.event(event)?.native.clone();
        let command = if record { Command::Record(native) } else { Command::Wait(native) };
        Ok(Work::for_event(core.id, event.0, command, label))
    }

    /// Refuses to look at a record that was made in a capture.
    fn submitted_record(&mut self, event: EventHandle) -> Result<Option<Arc<Option<Clock>>>> {
        match self.event(event)?.record.clone() {
            Record::Never => Ok(None),
            Record::Submitted(clock) => Ok(Some(clock)),
            Record::Captured(capture, _) => {
                if !self.is_active(capture) {
                    return Err(stale_record());
                }
                self.invalidate(capture);
                Err(error!(
                    CapturedEvent,
                    "the event was recorded inside a capture, so it never happens"
                ))
            }
        }
    }
}

impl Core {
    /// Makes an event with these [`EventFlags`].
    #[doc(alias = "hipEventCreate", alias = "hipEventCreateWithFlags")]
    pub fn event_create(&self, flags: u32) -> Result<EventHandle> {
        self.event_create_on(self.device(), EventFlags::from_bits_retain(flags))
    }

    pub(crate) fn event_create_on(&self, device: usize, flags: EventFlags) -> Result<EventHandle> {
        flags.check()?;
        let mut state = self.lock()?;
        let native = self.backend.event(device, !flags.contains(EventFlags::DISABLE_TIMING))?;
        let id = Id::next();
        state.events.insert(id, EventState { device, flags, native, record: Record::Never });
        Ok(EventHandle(id))
    }

    /// Destroys an event. Waits for it that are queued already still work.
    #[doc(alias = "hipEventDestroy")]
    pub fn event_destroy(&self, event: EventHandle) -> Result<()> {
        ensure!(event.to_raw() != 0, InvalidHandle, "the event is null");
        let removed = self.lock()?.events.remove(&event.0);
        removed.map(drop).ok_or_else(|| error!(ContextIsDestroyed, "event {} is not live", event.0))
    }

    /// Records an event at the stream's tail. In a capture, `flags` of 1 (external) adds a node.
    #[doc(alias = "hipEventRecord", alias = "hipEventRecordWithFlags")]
    #[track_caller]
    pub fn event_record(&self, event: EventHandle, stream: StreamHandle, flags: u32) -> Result<()> {
        let label = Label::new("record");
        let mut state = self.lock()?;
        let (device, native) =
            state.event(event).map(|event| (event.device, event.native.clone()))?;
        let external = is_external(flags)?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        let other = state.streams[&id].device;
        ensure!(
            device == other,
            InvalidHandle,
            "the event is on device {device} and the stream on {other}"
        );
        let record = match state.capture_of(id)? {
            Some(_) if external => {
                let work = state.event_work(self, event, true, label)?;
                return state.capture_work(id, work);
            }
            Some(capture) => Record::Captured(capture, state.frontier(id).clone()),
            None => {
                state.order_implicitly(id)?;
                // SAFETY: recording an event touches no memory.
                unsafe { state.submit(id, &Command::Record(native))? };
                Record::Submitted(Arc::new(Some(state.clock_of(id))))
            }
        };
        state.set_record(event.0, record);
        Ok(())
    }

    /// Makes the stream's later work wait for the event's latest record. If that was made in a
    /// capture, the stream joins the capture. In a capture, `flags` of 1 (external) adds a node.
    #[doc(alias = "hipStreamWaitEvent")]
    #[track_caller]
    pub fn stream_wait_event(
        &self,
        stream: StreamHandle,
        event: EventHandle,
        flags: u32,
    ) -> Result<()> {
        let label = Label::new("wait");
        let mut state = self.lock()?;
        let (record, native) =
            state.event(event).map(|event| (event.record.clone(), event.native.clone()))?;
        let id = state.find_stream(self, stream, ErrorCode::InvalidHandle)?;
        let external = is_external(flags)?;
        let own = state.capture_of(id)?;
        if external {
            ensure!(
                own.is_some(),
                InvalidHandle,
                "an external wait needs a stream that is capturing"
            );
            let work = state.event_work(self, event, false, label)?;
            return state.capture_work(id, work);
        }
        match (record, own) {
            (Record::Never, _) => Ok(()),
            (Record::Captured(capture, _), own) if !state.is_active(capture) => {
                own.into_iter().for_each(|own| state.invalidate(own));
                Err(stale_record())
            }
            (Record::Captured(capture, frontier), _) => {
                state.wait_in_capture(id, capture, &frontier)
            }
            (Record::Submitted(_), Some(own)) => {
                state.invalidate(own);
                Err(error!(
                    StreamCaptureIsolation,
                    "a capture cannot wait for an event recorded outside it"
                ))
            }
            (Record::Submitted(clock), None) => {
                state.order_implicitly(id)?;
                state.wait_on_stream(id, native, Option::as_ref(&clock), label)
            }
        }
    }

    /// Checks that the host may wait for an event. `None` means that it was never recorded.
    pub(crate) fn event_pending(&self, event: EventHandle, call: &str) -> Result<Option<Pending>> {
        let mut state = self.lock()?;
        let clock = state.submitted_record(event)?;
        state.refuse_by_mode(self, call)?;
        let EventState { native, flags, .. } = state.event(event)?;
        let policy = if flags.contains(EventFlags::BLOCKING_SYNC) {
            SyncPolicy::BlockingSync
        } else {
            SyncPolicy::Auto
        };
        Ok(clock.map(|clock| Pending { id: event.0, native: native.clone(), clock, policy }))
    }

    /// Ends a wait for an event, which gave `result`.
    pub(crate) fn event_finished(&self, pending: &Pending, result: Result<()>) -> Result<()> {
        let mut state = self.lock()?;
        // If the event was recorded again meanwhile, the wait may have been for that record.
        if let Some(EventState { record: Record::Submitted(clock), .. }) =
            state.events.get(&pending.id)
            && Arc::ptr_eq(clock, &pending.clock)
            && let Some(clock) = &*pending.clock
        {
            state.note_done(clock);
        }
        self.finish_wait(state, result)
    }

    /// Waits for the event's latest record, if it has one.
    #[doc(alias = "hipEventSynchronize")]
    pub fn event_synchronize(&self, event: EventHandle) -> Result<()> {
        let Some(pending) = self.event_pending(event, "synchronising an event")? else {
            return Ok(());
        };
        self.event_finished(&pending, self.wait_event(&*pending.native, pending.policy))
    }

    /// Whether the event's latest record has happened. One that was never recorded has.
    #[doc(alias = "hipEventQuery")]
    pub fn event_query(&self, event: EventHandle) -> Result<bool> {
        let Some(pending) = self.event_pending(event, "querying an event")? else {
            return Ok(true);
        };
        let done = pending.native.is_done()?;
        if done {
            self.event_finished(&pending, Ok(()))?;
        }
        Ok(done)
    }

    /// The milliseconds from `start` to `end`, or `NotReady` while either is pending.
    #[doc(alias = "hipEventElapsedTime")]
    pub fn event_elapsed_time(&self, start: EventHandle, end: EventHandle) -> Result<f32> {
        let mut state = self.lock()?;
        for event in [start, end] {
            ensure!(
                state.submitted_record(event)?.is_some(),
                InvalidHandle,
                "an event was never recorded"
            );
            let timed = !state.event(event)?.flags.contains(EventFlags::DISABLE_TIMING);
            ensure!(timed, InvalidHandle, "an event was made without timing");
        }
        let (start, end) = (state.event(start)?, state.event(end)?);
        ensure!(start.device == end.device, InvalidHandle, "the events are on different devices");
        ensure!(
            start.native.is_done()? && end.native.is_done()?,
            NotReady,
            "an event has not happened yet"
        );
        end.native.millis_since(&*start.native)
    }
}

impl State {
    /// Forks a capture onto `stream`, or joins one of its branches.
    fn wait_in_capture(&mut self, stream: Id, capture: Id, nodes: &[Id]) -> Result<()> {
        if self.streams[&stream].role == Role::Null {
            self.invalidate(capture);
            return Err(error!(StreamCaptureImplicit, "the null stream cannot join a capture"));
        }
        self.join_capture(stream, capture, nodes)
    }
}

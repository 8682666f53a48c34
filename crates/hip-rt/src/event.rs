//! Events: points in a stream that others can wait for.

use crate::{
    EventFuture, Runtime,
    error::{Result, ensure},
    raw::{Core, EventHandle},
};

bitflags::bitflags! {
    /// How an event behaves. With no flag it has timing, and the host may poll for it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct EventFlags: u32 {
        /// The host sleeps while it waits.
        const BLOCKING_SYNC = 1;
        /// It keeps no time, which makes it cheaper.
        const DISABLE_TIMING = 2;
        /// Accepted together with `DISABLE_TIMING`, though events cannot be shared.
        const INTERPROCESS = 4;
        /// A hint that is accepted and not needed.
        const DISABLE_SYSTEM_FENCE = 0x2000_0000;
        /// A hint that is accepted and not needed.
        const RELEASE_TO_DEVICE = 0x4000_0000;
        /// A hint that is accepted and not needed.
        const RELEASE_TO_SYSTEM = 0x8000_0000;
    }
}

impl EventFlags {
    pub(crate) fn check(self) -> Result<()> {
        let fences =
            self & (Self::DISABLE_SYSTEM_FENCE | Self::RELEASE_TO_DEVICE | Self::RELEASE_TO_SYSTEM);
        let valid = Self::all().contains(self)
            && fences.bits().count_ones() <= 1
            && (!self.contains(Self::INTERPROCESS) || self.contains(Self::DISABLE_TIMING));
        ensure!(valid, InvalidValue, "{:#x} are not valid event flags", self.bits());
        Ok(())
    }
}

/// A point in a stream, set by [`Stream::record`](crate::Stream::record). One that was never
/// recorded counts as complete.
///
/// `(&event).await` waits for it without blocking, on any executor.
///
/// ```
/// # let runtime = hip_rt::Runtime::new(&hip_rt::Config::from_env()?.with_emulated_fallback(true))?;
/// let device = runtime.device(0)?;
/// let (stream, done) = (device.stream()?, device.event()?);
/// stream.fill(&device.alloc::<u8>(1024)?, 0)?;
/// stream.record(&done)?;
/// done.synchronize()?;
/// assert!(done.query()?);
/// # Ok::<(), hip_rt::Error>(())
/// ```
#[doc(alias = "hipEvent_t")]
#[derive(Debug)]
pub struct Event {
    runtime: Runtime,
    handle: EventHandle,
}

impl Event {
    pub(crate) fn adopt(runtime: &Runtime, handle: EventHandle) -> Self {
        Self { runtime: runtime.clone(), handle }
    }

    pub(crate) fn core(&self) -> &Core {
        self.runtime.raw()
    }

    /// Its name in the [`raw`](crate::raw) layer.
    pub fn handle(&self) -> EventHandle {
        self.handle
    }

    /// Waits for its latest record.
    #[doc(alias = "hipEventSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.core().event_synchronize(self.handle)
    }

    /// Whether its latest record has happened.
    #[doc(alias = "hipEventQuery")]
    pub fn query(&self) -> Result<bool> {
        self.core().event_query(self.handle)
    }

    /// The milliseconds from this event to `end`. Both have timing, and have happened.
    #[doc(alias = "hipEventElapsedTime")]
    pub fn elapsed_millis(&self, end: &Self) -> Result<f32> {
        self.core().event_elapsed_time(self.handle, end.handle)
    }
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        EventFuture::new(&self.runtime, self.core().event_pending(self.handle, "awaiting an event"))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let id = self.handle.0;
        self.core().release(move |state| _ = state.events.remove(&id));
    }
}

//! Events: points in a stream that others can wait for.

use super::{EventFuture, Runtime};
use crate::{base::EventHandle, error::Result, raw::Core};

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

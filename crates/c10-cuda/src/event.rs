//! Events: points in a stream to wait for, poll, await or time.

use std::{
    fmt,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use hip_rt::EventFlags;

use crate::{
    Result, Stream,
    context::{DeviceState, state},
};

/// A point in a stream. One that was never recorded counts as complete.
///
/// `event.await` waits for it without blocking the thread, on any executor.
///
/// ```
/// use c10_cuda::{Event, current_stream};
/// # c10_cuda::fall_back_to_emulation()?;
///
/// let (stream, start, end) = (current_stream(None)?, Event::with_timing()?, Event::with_timing()?);
/// start.record(&stream)?;
/// // The work to time goes here.
/// end.record(&stream)?;
/// end.synchronize()?;
/// println!("{:?}", start.elapsed_time(&end)?);
/// # Ok::<(), c10_cuda::Error>(())
/// ```
#[doc(alias = "CUDAEvent")]
pub struct Event {
    hip: hip_rt::Event,
    device: &'static DeviceState,
}

impl Event {
    pub(crate) fn on(device: &'static DeviceState, flags: EventFlags) -> Result<Self> {
        Ok(Self { hip: device.hip.event_with(flags)?, device })
    }

    /// An event for the streams of the current device. See also [`Stream::record_event`].
    pub fn new() -> Result<Self> {
        Self::on(state(None)?, EventFlags::DISABLE_TIMING)
    }

    /// Like [`new`](Self::new), but it also keeps the time at which it happens.
    #[doc(alias = "enable_timing")]
    pub fn with_timing() -> Result<Self> {
        Self::on(state(None)?, EventFlags::empty())
    }

    /// The same event in hip-rt.
    pub fn as_hip(&self) -> &hip_rt::Event {
        &self.hip
    }

    /// Moves it to after the work that is on `stream` now.
    #[track_caller]
    pub fn record(&self, stream: &Stream) -> Result<()> {
        stream.as_hip().record(&self.hip)
    }

    /// Waits for it, and reports a fault of the calling thread's work on its device.
    pub fn synchronize(&self) -> Result<()> {
        self.hip.synchronize()?;
        self.device.take_fault()
    }

    /// Whether it has happened.
    pub fn query(&self) -> Result<bool> {
        self.device.fault_if(self.hip.query()?)
    }

    /// The time from this event to `end`, or zero if `end` came first. Both have
    /// [timing](Self::with_timing), and have happened.
    pub fn elapsed_time(&self, end: &Self) -> Result<Duration> {
        Ok(Duration::from_secs_f64(f64::from(self.hip.elapsed_millis(&end.hip)?.max(0.0)) / 1e3))
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.hip.handle().fmt(f)
    }
}

/// Completes when an [`Event`]'s record has happened.
#[must_use = "a future does nothing until it is awaited"]
pub struct EventFuture {
    hip: hip_rt::EventFuture,
    device: &'static DeviceState,
}

impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        EventFuture { hip: (&self.hip).into_future(), device: self.device }
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = EventFuture;

    fn into_future(self) -> EventFuture {
        (&self).into_future()
    }
}

impl Future for EventFuture {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        Pin::new(&mut self.hip)
            .poll(context)
            .map(|done| done.and_then(|()| self.device.take_fault()))
    }
}

impl fmt::Debug for EventFuture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.hip.fmt(f)
    }
}

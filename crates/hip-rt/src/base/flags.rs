//! HIP's flags and modes for streams, events and captures.

use crate::error::{Error, Result, ensure, error};

bitflags::bitflags! {
    /// How a stream relates to the null stream. With no flag it is blocking: its work and the null
    /// stream's run in the order that they were queued.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct StreamFlags: u32 {
        /// It takes no notice of the null stream.
        #[doc(alias = "hipStreamNonBlocking")]
        const NON_BLOCKING = 1;
    }
}

/// How the host waits for a stream. It never changes an order or a result.
#[doc(alias = "hipSynchronizationPolicy")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SyncPolicy {
    /// Polls for a GPU, and sleeps for an emulated device, which needs the core.
    #[default]
    Auto = 1,
    /// Polls flat out.
    Spin = 2,
    /// Polls, and lets other threads run in between.
    Yield = 3,
    /// Sleeps.
    BlockingSync = 4,
}

impl TryFrom<i32> for SyncPolicy {
    type Error = Error;

    fn try_from(value: i32) -> Result<Self> {
        let known = [Self::Auto, Self::Spin, Self::Yield, Self::BlockingSync]
            .into_iter()
            .find(|&policy| policy as i32 == value);
        known.ok_or_else(|| error!(InvalidValue, "{value} is not a synchronisation policy"))
    }
}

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

/// Which threads a capture forbids to allocate, free or wait while it is open.
///
/// A thread has a mode too, at first `Global`, which says which captures it heeds.
#[doc(alias = "hipStreamCaptureMode")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CaptureMode {
    /// Every thread.
    #[default]
    Global = 0,
    /// The thread that began it.
    ThreadLocal = 1,
    /// None. Any thread may end it.
    Relaxed = 2,
}

impl TryFrom<i32> for CaptureMode {
    type Error = Error;

    fn try_from(value: i32) -> Result<Self> {
        let known = [Self::Global, Self::ThreadLocal, Self::Relaxed]
            .into_iter()
            .find(|&mode| mode as i32 == value);
        known.ok_or_else(|| error!(InvalidValue, "{value} is not a capture mode"))
    }
}

/// Whether a stream is capturing.
#[doc(alias = "hipStreamCaptureStatus")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CaptureStatus {
    /// Its work runs.
    None = 0,
    /// Its work becomes nodes.
    Active = 1,
    /// An error has spoiled the capture, and it only remains to end it.
    Invalidated = 2,
}

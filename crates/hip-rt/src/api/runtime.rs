//! A runtime: its devices, its modes and its counts.

use std::{
    path::Path,
    sync::{Arc, atomic::Ordering},
};

use super::Device;
use crate::{
    backend,
    base::{BackendKind, CaptureMode, Config, StreamHandle},
    error::Result,
    raw::Core,
};

/// A set of devices with their streams, events, memory and graphs. Clones share it.
///
/// Runtimes are independent: one's capture forbids nothing in another, and their objects do not
/// mix. Libraries that want to work together use [`Runtime::global`].
///
/// A runtime does not survive `fork`. In the child its calls fail with
/// [`NotInitialized`](crate::ErrorCode::NotInitialized), and dropping its objects does nothing.
///
/// ```
/// use hip_rt::{Config, Runtime};
///
/// let runtime = Runtime::new(&Config::from_env()?.with_emulated_fallback(true))?;
/// println!("{}: {}", runtime.backend(), runtime.device(0)?.properties().name());
/// # Ok::<(), hip_rt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Runtime(Arc<Core>);

impl Runtime {
    /// Starts a runtime. With no GPU, and no emulation asked for, the error says what is missing.
    pub fn new(config: &Config) -> Result<Self> {
        let (kind, backend) = backend::choose(config)?;
        let runtime = Self(Core::new(kind, backend, config));
        runtime.set_checking(config.checking)?;
        Ok(runtime)
    }

    /// Fails in a child that was forked after the runtime started, where every other call does.
    #[doc(hidden)]
    #[inline]
    pub fn check_process(&self) -> Result<()> {
        self.0.process.check()
    }

    /// Says that another library may use this runtime's memory on a stream that they share. All work
    /// reaches the driver before this returns, and from then on before the call that queues it does.
    #[doc(hidden)]
    pub fn expect_foreign_work(&self) {
        if self.0.process.is_current() && !crate::base::thread::in_host_function() {
            self.0.backlog.close();
        }
    }

    /// Fails, once, if the calling thread's finished work on `device` has faulted. A fault that
    /// nobody has seen, of a thread that has ended, counts too if `adopts` agrees to its stream.
    #[doc(hidden)]
    pub fn take_fault(&self, device: usize, adopts: impl Fn(StreamHandle) -> bool) -> Result<()> {
        self.0.lock()?.faults.take(device, adopts)
    }

    /// What executes the work.
    pub fn backend(&self) -> BackendKind {
        self.0.kind
    }

    /// The number of devices, at least one.
    #[doc(alias = "hipGetDeviceCount")]
    pub fn device_count(&self) -> usize {
        self.0.device_count()
    }

    /// One of the devices.
    pub fn device(&self, index: usize) -> Result<Device> {
        self.0.device_properties(index)?;
        Ok(Device::new(self.clone(), index))
    }

    /// Whether [`Stream::gemm`](crate::Stream::gemm) works, and if not, why. The first call loads the
    /// library.
    pub fn check_blas(&self) -> Result<()> {
        self.0.backend.blas().map(drop)
    }

    /// The same runtime, through copyable handles.
    #[inline]
    pub fn raw(&self) -> &Core {
        &self.0
    }

    /// Sets which captures the calling thread heeds, and gives the mode before.
    #[doc(alias = "hipThreadExchangeStreamCaptureMode")]
    pub fn exchange_capture_mode(&self, mode: CaptureMode) -> CaptureMode {
        self.0.exchange_capture_mode(mode)
    }

    /// Runs `work` with the calling thread in [`CaptureMode::Relaxed`], so that a library can
    /// allocate and wait without spoiling its users' captures.
    pub fn relaxed<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.relaxed(work)
    }

    /// Turns checking mode on or off (`HIP_RT_CHECK=1`).
    ///
    /// In checking mode, work that would need an automatic wait is not queued. It fails with
    /// [`Race`](crate::ErrorCode::Race), and the message names both uses and the fix.
    pub fn set_checking(&self, checking: bool) -> Result<()> {
        self.0.lock()?.protection.checking = checking;
        Ok(())
    }

    /// Whether [checking mode](Self::set_checking) is on.
    pub fn is_checking(&self) -> Result<bool> {
        Ok(self.0.lock()?.protection.checking)
    }

    /// Stops ordering conflicts on live memory, or on freed memory, so that a test of a test can
    /// see it fail.
    ///
    /// # Safety
    ///
    /// With either off, safe code can race on device memory.
    #[doc(hidden)]
    pub unsafe fn ignore_conflicts(&self, live: bool, freed: bool) -> Result<()> {
        let protection = &mut self.0.lock()?.protection;
        (protection.ignore_live, protection.ignore_freed) = (live, freed);
        Ok(())
    }

    /// Starts recording a timeline of every stream's work. It costs two events for each op while
    /// on, and one comparison while off.
    pub fn start_trace(&self) -> Result<()> {
        self.0.start_trace()
    }

    /// Adds a sample of a counter, such as bytes in use, to the timeline if one is being recorded.
    #[inline]
    pub fn trace_counter(&self, device: usize, name: &'static str, value: u64) {
        if self.0.tracing.load(Ordering::Relaxed) {
            self.0.trace_counter(device, name, value);
        }
    }

    /// Waits for the traced work, and writes the timeline as a Chrome trace, which Perfetto opens.
    /// If the file cannot be written, recording goes on.
    pub fn finish_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        self.0.finish_trace(path.as_ref())
    }

    /// Waits until the memory of every buffer that has been dropped is back with the driver.
    pub fn release_dropped(&self) -> Result<()> {
        self.0.release_retired().map(drop)
    }

    /// Counts of what the runtime has done and holds.
    pub fn statistics(&self) -> Result<Statistics> {
        self.0.collect(&mut *self.0.lock()?);
        let state = self.0.lock()?;
        Ok(Statistics {
            submissions: state.submissions,
            automatic_waits: state.automatic_waits,
            polls: self.0.polls.load(Ordering::Relaxed),
            sleeps: self.0.sleeps.load(Ordering::Relaxed),
            streams: state.streams.values().filter(|stream| stream.is_destroyable()).count(),
            events: state.events.len(),
            graphs: state.graphs.len() + state.execs.len(),
            device_bytes: state.allocated_on_devices(),
        })
    }
}

/// Counts of what a runtime has done and holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Commands given to the driver: launches, copies, event records and waits.
    pub submissions: u64,
    /// Waits that were added because two uses of the same bytes had no order.
    pub automatic_waits: u64,
    /// Times that a waiting host thread polled an event.
    pub polls: u64,
    /// Times that a waiting host thread slept on an event.
    pub sleeps: u64,
    /// Live streams, not counting null streams.
    pub streams: usize,
    /// Live events.
    pub events: usize,
    /// Live graphs, instantiated ones too.
    pub graphs: usize,
    /// Bytes of device memory in live allocations.
    pub device_bytes: usize,
}

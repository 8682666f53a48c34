//! The runtime's core: HIP's calls over copyable handles and plain integers.
//!
//! This is the layer that the C library exports and that the owning types wrap. Use it to port
//! C code line by line. A handle is never reused, so one that is dead or made up gives HIP's
//! error code and nothing worse.
//!
//! ```
//! use hip_rt::{BackendKind, Config, ErrorCode, Runtime};
//!
//! let runtime = Runtime::new(&Config::new().with_backend(BackendKind::Emulated))?;
//! let hip = runtime.raw();
//! let stream = hip.stream_create(0, 0)?;
//! hip.stream_destroy(stream)?;
//! assert_eq!(hip.stream_end_capture(stream).unwrap_err().code(), ErrorCode::ContextIsDestroyed);
//! # Ok::<(), hip_rt::Error>(())
//! ```

pub(crate) mod allocation;
mod attribute;
mod bans;
mod capture;
mod clocks;
mod conflicts;
mod event;
mod exec;
mod faults;
mod graph;
mod guard;
mod late;
pub(crate) mod loaded;
pub(crate) mod loan;
mod member;
mod memory;
mod module;
mod per_thread;
mod retire;
mod rewrite;
mod routine;
mod state;
mod stream;
mod submit;
#[cfg(feature = "capi")]
mod tagged;
mod trace;
mod transfer;
mod wait;
mod watch;

use std::{
    fmt,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU64},
    },
};

pub use allocation::AllocationInfo;
pub use attribute::{ATTRIBUTE_PRIORITY, ATTRIBUTE_SYNCHRONIZATION_POLICY};
pub use capture::CaptureInfo;
pub(crate) use event::Pending;
use parking_lot::Mutex;
pub(crate) use state::{Locked, State};
pub(crate) use stream::{Role, StreamState};
pub use transfer::{CopyKind, Pitched};
pub(crate) use watch::Slot;

pub use crate::base::{
    EventHandle, FunctionHandle, GraphExecHandle, GraphHandle, ModuleHandle, NodeHandle,
    StreamHandle,
};
use crate::{
    backend::{Backend, DeviceProperties, backlog::Backlog},
    base::{BackendKind, Config, Id, Process, thread},
    error::{Result, ensure, error},
};

/// A runtime, seen through handles. [`Runtime::raw`](crate::Runtime::raw) gives one.
///
/// Calls that name no stream act on the calling thread's current device, as in HIP.
pub struct Core {
    pub(crate) id: Id,
    pub(crate) kind: BackendKind,
    pub(crate) sanitized: bool,
    pub(crate) process: Process,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) backlog: Arc<Backlog>,
    pub(crate) this: Weak<Core>,
    state: Mutex<State>,
    /// Releases that a host function asked for. See Note [Locks].
    deferred: Mutex<Vec<Deferred>>,
    staging: Mutex<transfer::Staging>,
    watched: Mutex<watch::Watched>,
    /// The maths libraries' plans, for each device.
    plans: Mutex<rustc_hash::FxHashMap<usize, routine::Plans>>,
    pub(crate) polls: AtomicU64,
    pub(crate) sleeps: AtomicU64,
    /// Whether `State::trace` is set, for those who do not hold the lock.
    pub(crate) tracing: AtomicBool,
}

type Deferred = Box<dyn FnOnce(&mut State) + Send>;

// Note [Locks]
//
// One lock guards all of a runtime's state, and work is submitted under it, so the order in which
// the clocks see work is the order in which the device does. Uncontended, it costs less than one
// percent of a launch. Three rules keep it free of deadlocks:
//
// 1. Nothing waits for the device under it. A wait takes an event, unlocks and then waits.
// 2. Nothing that can run a user's code is dropped under it: `Memory` calls its allocator, and a
//    host function owns what it captured. Such values go to `State::trash`, which the guard
//    empties once it has unlocked.
// 3. A host function never takes it, since its holder may be blocked on a full queue behind that
//    very function. Calls from one get `NotPermitted`, and its drops are deferred.
//
// The only locks taken inside it are the backlog's and a `Memory`'s own, and inside that those of
// doubts and witnesses.

impl Core {
    pub(crate) fn new(kind: BackendKind, backend: Arc<dyn Backend>, config: &Config) -> Arc<Self> {
        let backlog = Backlog::new(config.compile_threads());
        let backend = backlog.before(backend);
        Arc::new_cyclic(|this| Self {
            id: Id::next(),
            kind,
            sanitized: config.emulated.sanitized,
            process: Process::current(),
            state: Mutex::new(State::new(backend.clone())),
            backend,
            backlog,
            this: this.clone(),
            deferred: Mutex::default(),
            staging: Mutex::default(),
            watched: Mutex::default(),
            plans: Mutex::default(),
            polls: AtomicU64::new(0),
            sleeps: AtomicU64::new(0),
            tracing: AtomicBool::new(false),
        })
    }

    #[inline]
    pub(crate) fn lock(&self) -> Result<Locked<'_>> {
        self.process.check()?;
        ensure!(
            !thread::in_host_function(),
            NotPermitted,
            "a host function cannot call the runtime"
        );
        Ok(Locked::new(self.state.lock()))
    }

    /// Runs a destructor's work, which cannot fail and may come from a host function.
    pub(crate) fn release(&self, work: impl FnOnce(&mut State) + Send + 'static) {
        match self.lock() {
            Ok(mut state) => work(&mut state),
            Err(_) if !self.process.is_current() => std::mem::forget(work),
            Err(_) => self.deferred.lock().push(Box::new(work)),
        }
    }

    /// The number of devices, at least one.
    #[doc(alias = "hipGetDeviceCount")]
    pub fn device_count(&self) -> usize {
        self.backend.devices().len()
    }

    /// A device's name, size and limits.
    #[doc(alias = "hipGetDeviceProperties")]
    pub fn device_properties(&self, device: usize) -> Result<&DeviceProperties> {
        let devices = self.backend.devices();
        let count = devices.len();
        devices.get(device).ok_or_else(|| {
            error!(InvalidDevice, "there is no device {device}: the count is {count}")
        })
    }

    /// The calling thread's current device, at first 0.
    #[doc(alias = "hipGetDevice")]
    pub fn device(&self) -> usize {
        per_thread::with(self, |thread| thread.device)
    }

    /// Sets the calling thread's current device.
    #[doc(alias = "hipSetDevice")]
    pub fn set_device(&self, device: usize) -> Result<()> {
        self.device_properties(device)?;
        per_thread::with(self, |thread| thread.device = device);
        Ok(())
    }

    /// Waits for the current device, then destroys its streams, events and allocations.
    ///
    /// # Safety
    ///
    /// Nothing uses the memory that [`malloc`](Self::malloc) gave on this device any more.
    #[doc(alias = "hipDeviceReset")]
    pub unsafe fn device_reset(&self) -> Result<()> {
        let device = self.device();
        // A reset is how programs recover from a fault, so the fault itself is of no interest.
        _ = self.wait_idle(Some(device));
        let mut state = self.lock()?;
        for stream in state.streams_on(Some(device)) {
            state.close_stream(stream);
        }
        state.events.retain(|_, event| event.device != device);
        state.free_all_on(device);
        Ok(())
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        // Memory is freed with the state, so the device must have finished with it.
        let state = std::mem::replace(self.state.get_mut(), State::new(self.backend.clone()));
        let finish = move || state.drain();
        if !self.process.is_current() {
            std::mem::forget((finish, std::mem::take(self.deferred.get_mut())));
        } else if thread::in_host_function() {
            std::thread::spawn(finish);
        } else {
            finish();
        }
    }
}

impl fmt::Debug for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Core").field("backend", &self.kind).finish_non_exhaustive()
    }
}

//! Streams, and the pool of them.

use std::{
    collections::BTreeMap,
    ffi::c_void,
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicUsize, Ordering},
    },
};

use c10_core::Device;
use hip_rt::{Label, Span, StreamFlags, raw::StreamHandle};
use parking_lot::Mutex;

use crate::{
    DeviceIndex, Error, Event, Result, StreamGuard,
    context::{DeviceState, get_or_make, state},
    default_stream,
};

/// A queue of work on one device. Clones share it, and its work still runs after the last is dropped.
///
/// Work on different streams runs at the same time, unless it uses the same bytes and one side
/// writes them. Then the later work waits, whether or not you asked for that.
///
/// ```
/// use c10_cuda::{Stream, current_stream};
/// # c10_cuda::fall_back_to_emulation()?;
///
/// let side = Stream::new()?;
/// assert_eq!(side.scope(|| current_stream(None))?, side);
/// assert_ne!(current_stream(None)?, side);
/// # Ok::<(), c10_cuda::Error>(())
/// ```
#[doc(alias = "CUDAStream")]
#[derive(Clone)]
pub struct Stream(Owner);

#[derive(Clone)]
enum Owner {
    /// It lives for good, so the ops of all threads need not contend for a count.
    Default(&'static Shared),
    Counted(Arc<Shared>),
}

impl Deref for Owner {
    type Target = Shared;

    #[inline]
    fn deref(&self) -> &Shared {
        match self {
            Self::Default(shared) => shared,
            Self::Counted(shared) => shared,
        }
    }
}

struct Shared {
    hip: hip_rt::Stream,
    device: &'static DeviceState,
}

/// The streams that are alive, so that a plain name leads back to one.
static LIVE: Mutex<BTreeMap<StreamHandle, Weak<Shared>>> = Mutex::new(BTreeMap::new());

impl Drop for Shared {
    fn drop(&mut self) {
        if self.hip.runtime().check_process().is_ok() {
            LIVE.lock().remove(&self.hip.handle());
            self.device.allocator.abandon(self.hip.handle());
        }
    }
}

/// Which stream's work a device starts first when several have some ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// That of the default stream.
    #[default]
    Normal,
    /// The highest that the device has.
    High,
}

/// The optional arguments of [`Stream::new_with`] and [`Stream::pooled_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct StreamOptions {
    device: Option<DeviceIndex>,
    priority: Priority,
}

impl StreamOptions {
    /// The current device, and normal priority.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the device.
    #[must_use]
    pub fn with_device(self, device: DeviceIndex) -> Self {
        Self { device: Some(device), ..self }
    }

    /// Sets the priority.
    #[must_use]
    pub fn with_priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }
}

/// Streams of one priority that are handed out in turn.
#[derive(Default)]
pub(crate) struct Pool {
    streams: [OnceLock<Stream>; 32],
    next: AtomicUsize,
}

impl Stream {
    fn register(hip: hip_rt::Stream, device: &'static DeviceState) -> Self {
        let shared = Arc::new(Shared { hip, device });
        LIVE.lock().insert(shared.hip.handle(), Arc::downgrade(&shared));
        Self(Owner::Counted(shared))
    }

    pub(crate) fn default_of(device: &'static DeviceState) -> Result<Self> {
        let shared = Shared { hip: device.hip.null_stream()?, device };
        Ok(Self(Owner::Default(Box::leak(Box::new(shared)))))
    }

    /// The stream of `device` with this handle, unless it has been dropped.
    pub(crate) fn find(device: &DeviceState, handle: StreamHandle) -> Option<Self> {
        let default = device.default_stream.get().filter(|stream| stream.handle() == handle);
        default
            .cloned()
            .or_else(|| LIVE.lock().get(&handle)?.upgrade().map(Owner::Counted).map(Self))
    }

    /// A new stream on the current device, distinct from every other.
    pub fn new() -> Result<Self> {
        Self::new_with(StreamOptions::new())
    }

    /// [`new`](Self::new), with a device or a priority.
    pub fn new_with(options: impl Into<StreamOptions>) -> Result<Self> {
        let options = options.into();
        let device = state(options.device)?;
        let priority = match options.priority {
            Priority::Normal => 0,
            Priority::High => device.hip.properties().priority_range().1,
        };
        let hip = device.hip.stream_with(StreamFlags::NON_BLOCKING, priority)?;
        Ok(Self::register(hip, device))
    }

    /// The next of the current device's 32 shared streams, which is what `torch.cuda.Stream()` gives.
    ///
    /// Threads get the same one by chance, so one that a [capture](crate::Graph::capture) forks to
    /// captures only the work of the thread that forked it.
    #[doc(alias = "getStreamFromPool")]
    pub fn pooled() -> Result<Self> {
        Self::pooled_with(StreamOptions::new())
    }

    /// [`pooled`](Self::pooled), with a device or a priority. Each pair has its own pool.
    pub fn pooled_with(options: impl Into<StreamOptions>) -> Result<Self> {
        let options = options.into();
        let Pool { streams, next } = &state(options.device)?.pools[options.priority as usize];
        let slot = &streams[next.fetch_add(1, Ordering::Relaxed) % streams.len()];
        let make = || {
            let stream = Self::new_with(options)?;
            stream.as_hip().share_between_threads().map(|()| stream)
        };
        get_or_make(slot, make).cloned()
    }

    /// Wraps a stream that another library made, such as a `cudaStream_t`.
    ///
    /// # Safety
    ///
    /// See [`hip_rt::Device::external_stream`].
    #[doc(alias = "getStreamFromExternal")]
    pub unsafe fn external(handle: *mut c_void, device: Option<DeviceIndex>) -> Result<Self> {
        let device = state(device)?;
        // SAFETY: the caller's promise.
        Ok(Self::register(unsafe { device.hip.external_stream(handle)? }, device))
    }

    /// The index of its device.
    #[inline]
    pub fn device_index(&self) -> DeviceIndex {
        self.0.device.index
    }

    /// Its device.
    pub fn device(&self) -> Device {
        Device::cuda(self.device_index())
    }

    /// The priority that it was made with.
    pub fn priority(&self) -> Result<Priority> {
        Ok(if self.0.hip.priority()? < 0 { Priority::High } else { Priority::Normal })
    }

    /// The same stream in hip-rt, for launching kernels.
    #[inline]
    pub fn as_hip(&self) -> &hip_rt::Stream {
        &self.0.hip
    }

    #[inline]
    pub(crate) fn handle(&self) -> StreamHandle {
        self.0.hip.handle()
    }

    #[inline]
    pub(crate) fn state(&self) -> &'static DeviceState {
        self.0.device
    }

    /// Runs `work` with this stream and its device current. An error or a panic restores them too.
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> T {
        let _guard = StreamGuard::new(self);
        work()
    }

    /// Waits for its work. It reports a fault of the calling thread's work on the device, or of a
    /// thread that used this stream and has ended without anyone hearing of it.
    pub fn synchronize(&self) -> Result<()> {
        self.0.hip.synchronize()?;
        self.0.device.take_fault_or_adopt(|stream| stream == self.handle())
    }

    /// [`synchronize`](Self::synchronize) for an op's own wait, which answers for no other thread.
    #[doc(hidden)]
    pub fn finish_op(&self) -> Result<()> {
        self.0.hip.synchronize()?;
        self.0.device.take_fault()
    }

    /// Whether its work has finished.
    pub fn query(&self) -> Result<bool> {
        self.0.device.fault_if(self.0.hip.query()?)
    }

    /// A new event after the work so far.
    #[track_caller]
    pub fn record_event(&self) -> Result<Event> {
        let event = Event::on(self.0.device, hip_rt::EventFlags::DISABLE_TIMING)?;
        event.record(self)?;
        Ok(event)
    }

    /// Makes later work wait for the latest record of `event`.
    #[track_caller]
    pub fn wait_event(&self, event: &Event) -> Result<()> {
        self.0.hip.wait_event(event.as_hip())
    }

    /// Makes later work wait for all that is on `other` now. In a capture this forks and joins.
    #[track_caller]
    pub fn wait_stream(&self, other: &Self) -> Result<()> {
        self.0.hip.wait_stream(&other.0.hip)
    }

    /// Copies a span to `bytes` and waits for it. It fails if the bytes come from a kernel that
    /// faulted, or if one of the calling thread's has. A capture
    /// refuses this in the name of `label`, and stays valid.
    pub fn download(&self, label: Label, bytes: &mut [u8], from: Span<'_>) -> Result<()> {
        self.0.hip.labelled(label).download(bytes, from)?;
        self.0.device.take_fault()
    }
}

impl From<&Stream> for c10_core::Stream {
    fn from(stream: &Stream) -> Self {
        match stream.0 {
            Owner::Default(_) => Self::default_on(stream.device()),
            Owner::Counted(_) => Self::new(stream.device(), stream.handle().to_raw()),
        }
    }
}

impl From<Stream> for c10_core::Stream {
    fn from(stream: Stream) -> Self {
        Self::from(&stream)
    }
}

impl TryFrom<c10_core::Stream> for Stream {
    type Error = Error;

    fn try_from(name: c10_core::Stream) -> Result<Self> {
        if !name.device().is_cuda() {
            return Err(error!(InvalidValue, "expected a CUDA stream, got {name}"));
        }
        if name.id() == 0 {
            return default_stream(name.device_index());
        }
        let device = state(name.device_index())?;
        let found = Self::find(device, StreamHandle::from_raw(name.id()));
        found
            .filter(|stream| stream.device_index() == device.index)
            .ok_or_else(|| error!(InvalidHandle, "{name} has been dropped, or never existed"))
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        self.handle() == other.handle()
    }
}

impl Eq for Stream {}

impl Hash for Stream {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.handle().hash(hasher);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.hip.fmt(f)
    }
}

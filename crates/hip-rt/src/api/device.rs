//! A device, and what can be made on it.

use std::ffi::c_void;

use bytemuck::Pod;

use super::{DeviceBuffer, Event, PinnedBuffer, Runtime, Stream};
use crate::{
    backend::DeviceProperties,
    base::{EventFlags, Place, StreamFlags, StreamHandle},
    compile::{Found, Object, Source},
    error::{Result, error},
    memory::Memory,
    raw::loaded::Module,
};

/// One GPU of a [`Runtime`], or an emulated one.
///
/// ```
/// # let runtime = hip_rt::Runtime::new(&hip_rt::Config::from_env()?.with_emulated_fallback(true))?;
/// let device = runtime.device(0)?;
/// let buffer = device.alloc::<f32>(1024)?;
/// assert_eq!(buffer.memory().len(), 4096);
/// assert!(device.free_memory()? <= device.properties().total_memory());
/// # Ok::<(), hip_rt::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Device {
    runtime: Runtime,
    index: usize,
}

impl Device {
    pub(crate) fn new(runtime: Runtime, index: usize) -> Self {
        Self { runtime, index }
    }

    /// The runtime that it belongs to.
    #[inline]
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Its number in the runtime.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its name, size and limits.
    #[doc(alias = "hipGetDeviceProperties")]
    #[inline]
    pub fn properties(&self) -> &DeviceProperties {
        &self.runtime.raw().backend.devices()[self.index]
    }

    /// The bytes that are free.
    #[doc(alias = "hipMemGetInfo")]
    pub fn free_memory(&self) -> Result<usize> {
        Ok(self.runtime.raw().memory_info_on(self.index)?.0)
    }

    /// Waits for all its streams. As in HIP, any open capture forbids this.
    #[doc(alias = "hipDeviceSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.runtime.raw().device_synchronize_on(self.index)
    }

    /// Waits for all the work that is queued on it, and leaves open captures alone.
    pub fn wait_idle(&self) -> Result<()> {
        self.runtime.raw().wait_idle(Some(self.index))
    }

    /// Waits for all the work that is queued on it, on other libraries' streams too. A driver
    /// refuses this while another library is capturing a graph, and ends that capture.
    #[doc(alias = "cuCtxSynchronize")]
    pub fn wait_idle_with_foreign(&self) -> Result<()> {
        self.runtime.raw().wait_idle_with_foreign(self.index)
    }

    /// Runs `work` with this device current in the vendor's own runtime, which is where a library such as NCCL
    /// looks for it.
    pub fn with_current<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let (mut work, mut result) = (Some(work), None);
        self.runtime.check_process()?;
        let backend = &self.runtime.raw().backend;
        backend.with_current(self.index, &mut || result = work.take().map(|work| work()))?;
        Ok(result.expect("the back end runs the closure"))
    }

    /// A new non-blocking stream.
    #[doc(alias = "hipStreamCreate")]
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with(StreamFlags::NON_BLOCKING, 0)
    }

    /// A new stream. `priority` is clamped to [`DeviceProperties::priority_range`].
    #[doc(alias = "hipStreamCreateWithPriority")]
    pub fn stream_with(&self, flags: StreamFlags, priority: i32) -> Result<Stream> {
        Ok(Stream::adopt(
            self,
            self.runtime.raw().stream_create_on(self.index, flags, priority)?,
            true,
        ))
    }

    /// The stream that all threads share, and that blocking streams order themselves against.
    #[doc(alias = "hipStreamLegacy")]
    pub fn null_stream(&self) -> Result<Stream> {
        let id = self.runtime.raw().lock()?.null_stream(self.index)?;
        Ok(Stream::adopt(self, StreamHandle(id), false))
    }

    /// The calling thread's own blocking stream, which is destroyed when the thread ends.
    #[doc(alias = "hipStreamPerThread")]
    pub fn per_thread_stream(&self) -> Result<Stream> {
        let core = self.runtime.raw();
        let id = core.lock()?.per_thread_stream(core, self.index)?;
        Ok(Stream::adopt(self, StreamHandle(id), false))
    }

    /// Wraps a stream that another library made, such as a `cudaStream_t`.
    ///
    /// # Safety
    ///
    /// `handle` is a stream of this back end on this device. It stays alive, and is not captured
    /// by its owner, until the result and all its clones are dropped.
    pub unsafe fn external_stream(&self, handle: *mut c_void) -> Result<Stream> {
        // SAFETY: the caller's promise.
        Ok(Stream::adopt(
            self,
            unsafe { self.runtime.raw().stream_borrow(self.index, handle)? },
            true,
        ))
    }

    /// A new event without timing, the cheapest kind.
    pub fn event(&self) -> Result<Event> {
        self.event_with(EventFlags::DISABLE_TIMING)
    }

    /// A new event. With no flags it has timing.
    #[doc(alias = "hipEventCreate", alias = "hipEventCreateWithFlags")]
    pub fn event_with(&self, flags: EventFlags) -> Result<Event> {
        Ok(Event::adopt(&self.runtime, self.runtime.raw().event_create_on(self.index, flags)?))
    }

    /// Allocates `len` elements, of any value. Captures forbid this as their modes say.
    #[doc(alias = "hipMalloc")]
    pub fn alloc<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        self.allocate::<T>(Place::Device(self.index), len).map(DeviceBuffer::new)
    }

    /// Allocates `len` elements of pinned host memory, of any value.
    #[doc(alias = "hipHostMalloc")]
    pub fn alloc_pinned<T: Pod>(&self, len: usize) -> Result<PinnedBuffer<T>> {
        self.allocate::<T>(Place::Pinned, len).map(PinnedBuffer::new)
    }

    fn allocate<T>(&self, place: Place, len: usize) -> Result<Memory> {
        let core = self.runtime.raw();
        core.lock()?.refuse_by_mode(core, "allocating memory")?;
        Memory::allocate(core, place, bytes_of::<T>(len)?)
    }

    /// Compiles a source for this device, through the disk cache, and loads it.
    pub fn compile(&self, source: &Source) -> Result<Module> {
        self.runtime.check_process()?;
        let source = self.runtime.raw().source_to_compile(source);
        self.load(&source.compile(self.properties().target())?)
    }

    /// Like [`compile`](Self::compile), but another thread compiles a source that is in no cache. The
    /// module then has only these `extern "C"` kernels, which can be launched at once. If one proves
    /// unusable, its launches [fault](Runtime::take_fault), and its graphs cannot be instantiated.
    #[doc(hidden)]
    pub fn start_compiling(&self, source: &Source, kernels: &[&str]) -> Result<Module> {
        self.runtime.check_process()?;
        match self.runtime.raw().source_to_compile(source).look_up(self.properties().target())? {
            Found::Object(object) => self.load(&object),
            Found::Job(job) => Module::start(self.runtime.raw(), self.index, job, kernels),
        }
    }

    /// [`compile`](Self::compile) of each source, on [several threads](crate::Config::with_compile_threads).
    #[doc(hidden)]
    pub fn compile_all(&self, sources: &[Source]) -> Result<Vec<Module>> {
        self.runtime
            .raw()
            .backlog
            .in_parallel(sources, |source| self.compile(source))
            .into_iter()
            .collect()
    }

    /// Loads a compiled object.
    #[doc(alias = "hipModuleLoadData")]
    pub fn load(&self, object: &Object) -> Result<Module> {
        Module::load(self.runtime.raw(), self.index, object)
    }
}

/// The size of a buffer of `len` elements.
pub(crate) fn bytes_of<T>(len: usize) -> Result<usize> {
    const { assert!(size_of::<T>() > 0 && align_of::<T>() <= 256, "a buffer cannot hold this type") };
    let size = size_of::<T>();
    len.checked_mul(size)
        .ok_or_else(|| error!(OutOfMemory, "cannot allocate {len} elements of {size} bytes"))
}

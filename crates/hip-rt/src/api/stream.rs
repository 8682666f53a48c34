//! Streams: queues of work that runs in order.

use std::{ffi::c_void, fmt, sync::Arc};

use bytemuck::Pod;

use super::{Device, DeviceBuffer, Event, GraphExec, Labelled, Launch, Runtime, device::bytes_of};
use crate::{
    backend::{Command, GemmCall},
    base::{Id, Label, Place, StreamFlags, StreamHandle, SyncPolicy},
    error::{ErrorCode, Result, error},
    memory::{Access, Memory, Span},
    order::History,
    raw::{ATTRIBUTE_SYNCHRONIZATION_POLICY, Core},
    work::{Gemm, Work},
};

/// A queue of work on one device. Clones share it, and its work still runs after the last is dropped.
///
/// Work that uses the same bytes as earlier work on another stream waits for it, unless both only
/// read. No wait is added where there is one already.
///
/// ```
/// # let runtime = hip_rt::Runtime::new(&hip_rt::Config::from_env()?.with_emulated_fallback(true))?;
/// let device = runtime.device(0)?;
/// let (first, second) = (device.stream()?, device.stream()?);
/// let bytes = first.to_device(&[1_u8, 2, 3, 4])?;
/// second.fill(bytes.slice(2..)?, 0)?; // after the upload
/// assert_eq!(first.to_vec(&bytes)?, [1, 2, 0, 0]); // after the fill
/// # Ok::<(), hip_rt::Error>(())
/// ```
#[doc(alias = "hipStream_t")]
#[derive(Clone)]
pub struct Stream(Arc<Owned>);

struct Owned {
    device: Device,
    handle: StreamHandle,
    destroy: bool,
}

impl Drop for Owned {
    fn drop(&mut self) {
        let id = self.handle.0;
        if self.destroy {
            self.device.runtime().raw().release(move |state| state.close_stream(id));
        }
    }
}

impl Stream {
    pub(crate) fn adopt(device: &Device, handle: StreamHandle, destroy: bool) -> Self {
        Self(Arc::new(Owned { device: device.clone(), handle, destroy }))
    }

    #[inline]
    pub(crate) fn core(&self) -> &Core {
        self.runtime().raw()
    }

    #[inline]
    pub(crate) fn id(&self) -> Id {
        self.0.handle.0
    }

    /// Its runtime.
    #[inline]
    pub fn runtime(&self) -> &Runtime {
        self.0.device.runtime()
    }

    /// Its device.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Its name in the [`raw`](crate::raw) layer.
    #[inline]
    pub fn handle(&self) -> StreamHandle {
        self.0.handle
    }

    /// The flags that it was made with.
    #[doc(alias = "hipStreamGetFlags")]
    pub fn flags(&self) -> Result<StreamFlags> {
        self.core().stream_flags(self.handle()).map(StreamFlags::from_bits_retain)
    }

    /// Its priority, where a smaller number comes first.
    #[doc(alias = "hipStreamGetPriority")]
    pub fn priority(&self) -> Result<i32> {
        self.core().stream_priority(self.handle())
    }

    /// How the host waits for it.
    #[doc(alias = "hipStreamGetAttribute")]
    pub fn sync_policy(&self) -> Result<SyncPolicy> {
        self.core().stream_attribute(self.handle(), ATTRIBUTE_SYNCHRONIZATION_POLICY)?.try_into()
    }

    /// Sets how the host waits for it.
    #[doc(alias = "hipStreamSetAttribute")]
    pub fn set_sync_policy(&self, policy: SyncPolicy) -> Result<()> {
        self.core().stream_set_attribute(
            self.handle(),
            ATTRIBUTE_SYNCHRONIZATION_POLICY,
            policy as i32,
        )
    }

    /// Waits for its work, and reports a failure of it.
    #[doc(alias = "hipStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.core().stream_synchronize(self.handle())
    }

    /// Whether its work has finished.
    #[doc(alias = "hipStreamQuery")]
    pub fn query(&self) -> Result<bool> {
        self.core().stream_query(self.handle())
    }

    /// Records `event` after the work so far.
    #[doc(alias = "hipEventRecord")]
    #[track_caller]
    pub fn record(&self, event: &Event) -> Result<()> {
        self.core().event_record(event.handle(), self.handle(), 0)
    }

    /// Makes later work wait for the latest record of `event`.
    #[doc(alias = "hipStreamWaitEvent")]
    #[track_caller]
    pub fn wait_event(&self, event: &Event) -> Result<()> {
        self.core().stream_wait_event(self.handle(), event.handle(), 0)
    }

    /// Makes later work wait for all that is on `other` now. This forks and joins captures.
    #[track_caller]
    pub fn wait_stream(&self, other: &Self) -> Result<()> {
        let event = other.device().event()?;
        other.record(&event)?;
        self.wait_event(&event)
    }

    /// Whether its next work comes after all of `history`, so that reusing that memory needs no
    /// wait. If not, the wait is prepared now, and will not cover work that is queued later.
    pub fn is_after(&self, history: &History) -> Result<bool> {
        let mut state = self.core().lock()?;
        let id = state.find_stream(self.core(), self.handle(), ErrorCode::ContextIsDestroyed)?;
        let missing: Vec<_> =
            history.points().filter(|&point| !state.is_after(id, point)).collect();
        Ok(state.protection.ignore_freed || state.marks_for(missing)?.is_empty())
    }

    /// Launches a kernel, after checking the grid and the number and sizes of its arguments.
    ///
    /// # Safety
    ///
    /// The arguments have the kernel's types, and the kernel touches only the spans that the
    /// launch declares, as it declares them, or memory that the caller keeps alive and ordered.
    ///
    /// If the launch may [start early](Launch::start_early), then on NVIDIA's devices from sm_90 on
    /// each thread of the kernel runs `griddepcontrol.wait` before it returns, and before it touches
    /// memory that the work before it may be using. Otherwise it races with that work.
    ///
    /// A library cannot count on what those spans hold: its users can write to them from another
    /// thread, or capture the launch and remove the nodes before it.
    #[doc(alias = "hipModuleLaunchKernel", alias = "hipLaunchKernel")]
    #[inline]
    pub unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        launch.check(self.core())?;
        let device = Some(launch.kernel.device());
        // SAFETY: the caller's promise.
        unsafe {
            self.core().enqueue(
                self.handle(),
                &launch.command,
                device,
                &launch.accesses,
                launch.witness.as_ref(),
                launch.label,
            )
        }
    }

    /// Computes a matrix product with the vendor's BLAS, if the runtime [has one](Runtime::check_blas).
    ///
    /// # Errors
    ///
    /// `NotSupported` if the library refuses this product. Nothing is queued or captured then, and
    /// the stream stays usable.
    pub fn gemm(&self, gemm: &Gemm<'_>) -> Result<()> {
        self.core().backend.blas()?;
        let (Some(call), device) = gemm.check()? else { return Ok(()) };
        if device == self.device().index() {
            let mut trial = self.core().is_capturing(self.handle())?.then_some(call);
            let stand_in = |trial: &mut GemmCall| {
                self.core().stand_in(device, &gemm.accesses(), trial.addresses_mut())
            };
            let _memory = trial.as_mut().map(stand_in).transpose()?;
            self.core().backend.prepare_gemm(device, trial.as_ref())?;
        }
        // SAFETY: each matrix was checked to lie within its span.
        unsafe {
            self.core().enqueue(
                self.handle(),
                &Command::Gemm(call),
                Some(device),
                &gemm.accesses(),
                None,
                gemm.label,
            )
        }
    }

    /// Queues a kernel, a copy (2D too), a fill, a product or a host function.
    pub fn submit(&self, work: &Work) -> Result<()> {
        self.core().stream_submit(self.handle(), work)
    }

    /// Calls `function` on another thread, and holds up the stream until it returns. See [`Work::host`].
    #[doc(alias = "hipLaunchHostFunc")]
    #[track_caller]
    pub fn host_function(&self, function: impl Fn() + Send + Sync + 'static) -> Result<()> {
        self.submit(&Work::host(self.runtime(), function))
    }

    /// Launches a graph, as one op that uses all that its nodes do.
    #[doc(alias = "hipGraphLaunch")]
    #[track_caller]
    pub fn launch_graph(&self, graph: &GraphExec) -> Result<()> {
        self.labelled(Label::new("graph")).launch_graph(graph)
    }

    /// Lends the vendor's own stream to another library, such as NCCL, whose work then takes part
    /// in ordering. In a capture it gets a private stream, and what it queues becomes a node.
    ///
    /// # Safety
    ///
    /// The queued work touches only `accesses`, or memory that the caller keeps alive and ordered.
    /// No other thread submits conflicting work until this returns, and the handle is not kept.
    pub unsafe fn with_native<T>(
        &self,
        label: Label,
        accesses: &[Access<'_>],
        work: impl FnOnce(*mut c_void) -> T,
    ) -> Result<T> {
        // SAFETY: the caller's promise.
        unsafe { self.core().run_foreign(self.handle(), accesses, None, label, work) }
    }

    /// Allocates `len` elements, of any value, for work on this stream. No capture forbids this.
    #[doc(alias = "hipMallocAsync")]
    pub fn alloc<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        Memory::allocate(self.core(), Place::Device(self.device().index()), bytes_of::<T>(len)?)
            .map(DeviceBuffer::new)
    }

    /// Copies between two spans of one size, in any memory, on any devices.
    #[doc(alias = "hipMemcpyAsync", alias = "hipMemcpyPeerAsync")]
    #[track_caller]
    pub fn copy<'a>(&self, to: impl Into<Span<'a>>, from: impl Into<Span<'a>>) -> Result<()> {
        self.labelled(Label::new("copy")).copy(to, from)
    }

    /// Sets every byte of a span. [`Work::fill`] takes wider values.
    #[doc(alias = "hipMemsetAsync")]
    #[track_caller]
    pub fn fill<'a>(&self, to: impl Into<Span<'a>>, byte: u8) -> Result<()> {
        self.labelled(Label::new("fill")).fill(to, byte)
    }

    /// Queues a copy of `values` to a span. They are read before this returns; in a capture, the
    /// graph keeps its own copy.
    #[track_caller]
    pub fn upload<'a, T: Pod>(&self, to: impl Into<Span<'a>>, values: &[T]) -> Result<()> {
        self.labelled(Label::new("upload")).upload(to, values)
    }

    /// Copies a span to `values`, and waits for it. A capture refuses this, and stays valid.
    #[track_caller]
    pub fn download<'a, T: Pod>(&self, values: &mut [T], from: impl Into<Span<'a>>) -> Result<()> {
        self.labelled(Label::new("download")).download(values, from)
    }

    /// Allocates a buffer and [uploads](Self::upload) `values` to it.
    #[track_caller]
    pub fn to_device<T: Pod>(&self, values: &[T]) -> Result<DeviceBuffer<T>> {
        let buffer = self.alloc(values.len())?;
        self.upload(&buffer, values)?;
        Ok(buffer)
    }

    /// [Downloads](Self::download) a whole buffer.
    #[track_caller]
    pub fn to_vec<T: Pod>(&self, buffer: &DeviceBuffer<T>) -> Result<Vec<T>> {
        let values = bytemuck::try_zeroed_vec(buffer.len());
        let mut values = values.map_err(|()| {
            error!(OutOfMemory, "the host has no room for {} elements", buffer.len())
        })?;
        self.download(&mut values, buffer)?;
        Ok(values)
    }

    /// The same copies, fills and graph launches, under the name of a library's own op.
    #[inline]
    pub fn labelled(&self, label: Label) -> Labelled<'_> {
        Labelled { stream: self, label }
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        self.handle() == other.handle()
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({} on device {})", self.id(), self.device().index())
    }
}

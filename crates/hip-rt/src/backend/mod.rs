//! What a back end must do: execute commands that the core has checked.
//!
//! A back end knows nothing of handles, capture, sync policies or the null stream's implicit
//! ordering. All its streams are independent of each other. The core calls `submit` under its
//! lock, so `submit` must not wait for the device; it calls `wait` with no lock held. The [`backlog`]
//! submits with only its own lock, though never to a stream that the core is submitting to.
//!
//! Dropping a native object releases it. The core drops a stream, graph or module only when its
//! work is done, but an event at any time: records and waits that were submitted still run.

mod amd;
pub(crate) mod backlog;
mod choose;
mod command;
pub(crate) mod emulated;
mod gemm;
mod nvidia;
mod properties;
pub(crate) mod routine;
mod vendor;

use std::{any::Any, ffi::c_void, sync::Arc};

pub(crate) use choose::{choose, open};
pub(crate) use command::{Args, Command, CopyCall, FillCall, KernelCall, RoutineCall, Step};
pub use gemm::DataType;
pub(crate) use gemm::{GemmCall, GemmShape, Operand};
pub use properties::{Capability, DeviceProperties};

use crate::{
    base::{MathLibrary, Place},
    compile::Object,
    error::{Result, error},
};

/// A vendor's driver, or the emulation of one. Every `device` is a valid index.
pub(crate) trait Backend: Any + Send + Sync {
    /// At least one.
    fn devices(&self) -> &[DeviceProperties];

    /// The bytes that are free.
    fn free_memory(&self, device: usize) -> Result<usize>;

    /// Allocates at least one byte, at a multiple of 256. Kernels on every device can use pinned
    /// memory at the same address as the host. Its bytes are initialised, to any value.
    fn allocate(&self, place: Place, bytes: usize) -> Result<u64>;

    /// # Safety
    ///
    /// `address` came from `allocate` for `place`, and nothing uses it any more.
    unsafe fn free(&self, place: Place, address: u64);

    /// The stream that other libraries in the process know as the null stream. Asked for once.
    fn null_stream(&self, device: usize) -> Result<Arc<dyn NativeStream>> {
        self.stream(device, 0)
    }

    /// A new stream. `priority` is in the device's range.
    fn stream(&self, device: usize, priority: i32) -> Result<Arc<dyn NativeStream>>;

    /// Borrows a stream that another library owns.
    ///
    /// # Safety
    ///
    /// `handle` is a live stream of the vendor's on `device`, and outlives the result's last use.
    unsafe fn external_stream(
        &self,
        device: usize,
        handle: *mut c_void,
    ) -> Result<Arc<dyn NativeStream>>;

    /// Waits for the streams that other libraries have on a device, if it can have any.
    fn wait_for_foreign_streams(&self, _device: usize) -> Result<()> {
        Ok(())
    }

    /// A new event, which counts as complete until it is recorded.
    fn event(&self, device: usize, timing: bool) -> Result<Arc<dyn NativeEvent>>;

    /// `object` is for this kind of device.
    fn load(&self, device: usize, object: &Object) -> Result<Arc<dyn NativeModule>>;

    /// Makes a graph that can be launched many times. The result keeps what the commands hold.
    fn instantiate(&self, device: usize, steps: Vec<Step>) -> Result<Arc<dyn NativeGraph>>;

    /// Calls `work` with the handle of a private stream, and keeps what it queues there.
    fn record_foreign(
        &self,
        device: usize,
        work: &mut dyn FnMut(*mut c_void),
    ) -> Result<Arc<dyn NativeRecording>>;

    /// Runs `work` with the device current for the vendor's libraries.
    fn with_current(&self, _device: usize, work: &mut dyn FnMut()) -> Result<()> {
        work();
        Ok(())
    }

    /// Names the library that runs [`Command::Gemm`], or says why there is none.
    fn blas(&self) -> Result<&str> {
        Err(error!(NotSupported, "this back end has no BLAS"))
    }

    /// Gets a device's BLAS ready. The core calls this with no lock held, before it submits a
    /// product or puts one in a graph.
    ///
    /// A graph's products reach the library only at instantiation, too late for the caller to take
    /// another way. So one that is about to be `captured` fails here if the library refuses it.
    fn prepare_gemm(&self, _device: usize, _captured: Option<&GemmCall>) -> Result<()> {
        self.blas().map(drop)
    }

    /// Names one of the maths libraries, or says why there is none.
    fn math_library(&self, which: MathLibrary) -> Result<&str> {
        Err(error!(NotSupported, "this back end has no {which}"))
    }

    /// Has a maths library plan a routine. The core calls this with no lock held.
    fn plan(&self, _device: usize, _routine: &routine::Routine) -> Result<Arc<dyn NativePlan>> {
        Err(error!(NotSupported, "this back end has no maths libraries"))
    }
}

/// A failure of work on the device comes back from `is_done` or `wait`, of a stream or an event
/// that covers that work.
pub(crate) trait NativeStream: Any + Send + Sync {
    /// # Safety
    ///
    /// The memory that the command touches stays valid until it has run, and a kernel is sound
    /// to run with its arguments.
    unsafe fn submit(&self, command: &Command) -> Result<()>;

    /// Whether all that was submitted has run. Polling alone must lead to `true` in the end.
    fn is_done(&self) -> Result<bool>;

    /// Waits for all that was submitted before the call, in the back end's usual way.
    fn wait(&self) -> Result<()>;

    /// What the vendor's libraries know this stream as.
    fn handle(&self) -> *mut c_void;
}

pub(crate) trait NativeEvent: Any + Send + Sync {
    /// Whether the latest record has run. Polling alone must lead to `true` in the end.
    fn is_done(&self) -> Result<bool>;

    /// Sleeps until the latest record has run.
    fn wait(&self) -> Result<()>;

    /// Milliseconds from `start` to this event, negative if this one came first. Both have
    /// timing, are on one device and are complete.
    fn millis_since(&self, start: &dyn NativeEvent) -> Result<f32>;
}

pub(crate) trait NativeModule: Any + Send + Sync {
    /// The kernel with this symbol, or `NotFound`. It keeps the module loaded.
    fn kernel(self: Arc<Self>, symbol: &str) -> Result<Arc<dyn NativeKernel>>;

    /// The address and size of a `__device__` or `__constant__` variable, or `NotFound`.
    fn global(&self, symbol: &str) -> Result<(u64, usize)>;
}

pub(crate) trait NativeKernel: Any + Send + Sync {
    fn info(&self) -> &KernelInfo;

    /// Itself, if it stands in for a kernel. No back end is given such a one.
    fn late(&self) -> Option<&backlog::Late> {
        None
    }
}

/// What the core checks a launch against.
#[derive(Clone, Debug)]
pub(crate) struct KernelInfo {
    pub(crate) name: String,
    /// The size of each parameter, where the back end can know them.
    pub(crate) parameters: Option<Vec<usize>>,
    /// Where each lies when the arguments come packed in one buffer.
    #[allow(dead_code, reason = "only the C library takes them that way")]
    pub(crate) offsets: Option<Vec<usize>>,
    pub(crate) max_threads_per_block: u32,
    pub(crate) static_shared_bytes: usize,
}

/// A maths library's plan of a routine.
pub(crate) trait NativePlan: Send + Sync {
    fn workspace_bytes(&self) -> usize;

    /// # Safety
    ///
    /// `stream` is a live stream of the vendor's, and the call's memory stays valid until it has run.
    unsafe fn queue(&self, stream: *mut c_void, call: &RoutineCall) -> Result<()>;

    /// Finds out whether the library takes the call, by capturing it in a graph that never runs.
    fn rehearse(&self, call: &RoutineCall) -> Result<()>;
}

/// An instantiated graph.
pub(crate) trait NativeGraph: Any + Send + Sync {}

/// Work that another library queued on a private stream.
pub(crate) trait NativeRecording: Any + Send + Sync {}

/// Recovers a back end's own type. The core never mixes the objects of two runtimes.
pub(crate) fn native<T: Any>(object: &dyn Any) -> &T {
    object.downcast_ref().expect("the object belongs to this back end")
}

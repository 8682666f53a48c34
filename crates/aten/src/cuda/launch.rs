//! Launching kernels, and foreign libraries' work, on tensors.
//!
//! Note [Kernels trust no contents]
//!
//! A kernel must stay inside its tensors whatever they hold, even one that only the same op's last
//! kernel wrote. Safe code can change an input between two launches from another thread, and can
//! capture an op through hip-rt and then remove or reorder its nodes. Its results may then be
//! wrong, but on the emulated device a stray access would be one of the host's.

use std::ffi::c_void;
use std::fmt;

use bytemuck::NoUninit;
use c10_cuda::Stream;
use hip_rt::{Access, DeviceProperties, Dim3, Kernel, Span};

use super::Kernels;
use crate::cpu::cast::Value;
use crate::op::{During, Op, bail, ensure};
use crate::{Device, Error, Result, Scalar, ScalarType, Tensor};

/// One call of a GPU op: its name, and the current stream of its device.
///
/// The built-in ops are written with this, so one of your own is their equal: it is ordered after
/// the work that it depends on, on any stream, and can be captured in a graph.
///
/// ```
/// use aten::cuda::{Kernels, Launcher};
/// use aten::{Result, ScalarType, Tensor};
///
/// const SOURCE: &str = r#"
///     #include "aten/common.h"
///     extern "C" __global__ void cube(T* out, const T* x, int64_t count) {
///       for (int64_t i = aten::thread_index(); i < count; i += aten::thread_count()) {
///         out[i] = x[i] * x[i] * x[i];
///       }
///     }
/// "#;
/// static CUBE: Kernels = Kernels::new("cube.hip", SOURCE, &["cube"])
///     .with_dtypes(&[ScalarType::Float, ScalarType::Double]);
///
/// #[track_caller]
/// fn cube(x: &Tensor) -> Result<Tensor> {
///     let gpu = Launcher::new("cube", x.device())?;
///     let (x, out) = (x.contiguous()?, aten::empty(x.sizes(), x.options())?);
///     let kernel = gpu.kernel(&CUBE, "cube", x.dtype())?;
///     // SAFETY: both tensors are contiguous, with `numel` elements of the kernel's dtype.
///     unsafe { gpu.launch(kernel, 1024, 256).writes(&out).reads(&x).arg(x.numel()).run()? };
///     Ok(out)
/// }
///
/// # aten::cuda::fall_back_to_emulation()?;
/// let x = aten::arange(3, (ScalarType::Float, aten::Device::CUDA))?;
/// assert_eq!(cube(&x)?.to_vec::<f32>()?, [0.0, 1.0, 8.0]);
/// # Ok::<(), aten::Error>(())
/// ```
pub struct Launcher {
    op: Op,
    stream: Stream,
}

impl Launcher {
    /// Starts a call of the op `name`. Errors, race reports and graphs show that name and the
    /// caller's line.
    #[track_caller]
    pub fn new(name: &'static str, device: Device) -> Result<Self> {
        Op::new(name).launcher(device)
    }

    /// The stream that the work goes to.
    #[inline]
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// The device, with its index.
    #[inline]
    pub fn device(&self) -> Device {
        Device::cuda(self.stream.device_index())
    }

    /// The device's size and limits.
    #[inline]
    pub fn properties(&self) -> &DeviceProperties {
        self.stream.as_hip().device().properties()
    }

    /// The kernel `entry` for `dtype`, which is compiled if this is its first use.
    #[inline]
    pub fn kernel<'k>(
        &self,
        kernels: &'k Kernels,
        entry: &str,
        dtype: ScalarType,
    ) -> Result<&'k Kernel> {
        self.variant(kernels, 0, entry, dtype)
    }

    /// Like [`kernel`](Self::kernel), for one of the source's [variants](Kernels::with_variants).
    #[inline]
    pub fn variant<'k>(
        &self,
        kernels: &'k Kernels,
        variant: usize,
        entry: &str,
        dtype: ScalarType,
    ) -> Result<&'k Kernel> {
        kernels.get(self.op, self.stream.as_hip().device(), variant, entry, dtype)
    }

    /// A launch of `grid` blocks of `block` threads, with no arguments yet.
    #[inline]
    pub fn launch<'a>(
        &'a self,
        kernel: &'a Kernel,
        grid: impl Into<Dim3>,
        block: impl Into<Dim3>,
    ) -> Launch<'a> {
        let mut raw = hip_rt::Launch::new(kernel, grid, block);
        raw.label(self.op.label());
        Launch { launcher: self, raw, error: None }
    }

    /// Lends the vendor's own stream, such as a `cudaStream_t`, to another library. Its work is
    /// ordered like an op that reads and writes these tensors, and in a capture it becomes a node.
    ///
    /// ```text
    /// let gpu = Launcher::new("all_reduce", x.device())?;
    /// let (from, to, count) = (x.data_ptr(), sum.data_ptr(), x.numel() as usize);
    /// // SAFETY: both tensors are contiguous, with `count` floats.
    /// let status = unsafe {
    ///     gpu.with_native_stream(&[&sum], &[&x], |stream| {
    ///         ncclAllReduce(from, to, count, NCCL_FLOAT, NCCL_SUM, communicator, stream)
    ///     })?
    /// };
    /// ```
    ///
    /// # Safety
    ///
    /// The work that `enqueue` queues writes only `writes`, and reads only those and `reads`, or
    /// else memory that the caller keeps alive and ordered. No other thread uses the tensors in
    /// conflict with it until this returns, and the stream's handle is not kept.
    pub unsafe fn with_native_stream<T>(
        &self,
        writes: &[&Tensor],
        reads: &[&Tensor],
        enqueue: impl FnOnce(*mut c_void) -> T,
    ) -> Result<T> {
        let writes = writes.iter().map(|tensor| self.span(tensor).map(Access::write));
        let reads = reads.iter().map(|tensor| self.span(tensor).map(Access::read));
        let accesses = writes.chain(reads).collect::<Result<Vec<_>>>()?;
        // SAFETY: the caller's promise.
        unsafe { self.stream.as_hip().with_native(self.op.label(), &accesses, enqueue) }
            .during(self.op)
    }

    #[inline]
    pub(crate) fn op(&self) -> Op {
        self.op
    }

    /// The bytes from the tensor's first element to its last, for work on this stream.
    #[inline]
    pub(crate) fn span<'a>(&'a self, tensor: &'a Tensor) -> Result<Span<'a>> {
        let Some(allocation) = tensor.storage().allocation() else {
            bail!(self.op, Device, "expected a tensor on {}, got one on cpu", self.device());
        };
        allocation.span(&self.stream, tensor.byte_range()).during(self.op)
    }
}

impl fmt::Debug for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let op = self.op.label().name();
        f.debug_struct("Launcher").field("op", &op).field("stream", &self.stream).finish()
    }
}

impl Op {
    #[inline]
    pub(crate) fn launcher(self, device: Device) -> Result<Launcher> {
        ensure!(self, device.is_cuda(), Device, "expected a CUDA device, got {device}");
        Ok(Launcher { op: self, stream: c10_cuda::current_stream(device.index()).during(self)? })
    }
}

/// A kernel with its grid and arguments, which are given in the order of its parameters.
///
/// A tensor can be on the kernel's device, or pinned. Any error comes from [`run`](Self::run).
#[derive(Debug)]
pub struct Launch<'a> {
    launcher: &'a Launcher,
    raw: hip_rt::Launch<'a>,
    error: Option<Error>,
}

impl<'a> Launch<'a> {
    /// Passes a pointer to the first element of a tensor that the kernel only reads. It is null
    /// for `None`, and for a tensor with no elements.
    #[inline]
    pub fn reads(&mut self, tensor: impl Into<Option<&'a Tensor>>) -> &mut Self {
        let address = self.declare(tensor.into(), false);
        self.arg(address)
    }

    /// Like [`reads`](Self::reads), for a tensor that the kernel writes, and may read too.
    #[inline]
    pub fn writes(&mut self, tensor: impl Into<Option<&'a Tensor>>) -> &mut Self {
        let address = self.declare(tensor.into(), true);
        self.arg(address)
    }

    /// Declares a read without passing a pointer, as for one inside a struct.
    #[inline]
    pub fn also_reads(&mut self, tensor: impl Into<Option<&'a Tensor>>) -> &mut Self {
        self.declare(tensor.into(), false);
        self
    }

    /// Declares a write without passing a pointer.
    #[inline]
    pub fn also_writes(&mut self, tensor: impl Into<Option<&'a Tensor>>) -> &mut Self {
        self.declare(tensor.into(), true);
        self
    }

    /// Passes a value.
    #[inline]
    pub fn arg(&mut self, value: impl NoUninit) -> &mut Self {
        self.raw.arg(value);
        self
    }

    /// Passes one argument, given as its bytes.
    #[inline]
    pub fn arg_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.raw.arg_bytes(bytes);
        self
    }

    /// Passes a number, cast to `dtype`.
    pub fn scalar(&mut self, value: impl Into<Scalar>, dtype: ScalarType) -> &mut Self {
        let words = Value::new(value.into(), dtype).words();
        self.arg_bytes(&bytemuck::bytes_of(&words)[..dtype.element_size()])
    }

    /// Passes a `c10::Fault*`, for bad input that only the device sees. What the kernel gives to
    /// `c10::report` is the error of the next synchronisation, and the device stays usable.
    pub fn fault(&mut self) -> &mut Self {
        match c10_cuda::fault_cell(self.launcher.stream.device_index()) {
            Ok(address) => self.arg(address),
            Err(error) => self.fail(error),
        }
    }

    /// Gives each block this many bytes of `extern __shared__` memory.
    #[inline]
    pub fn shared_memory(&mut self, bytes: usize) -> &mut Self {
        self.raw.shared_memory(bytes);
        self
    }

    /// Queues the kernel, after checking the grid and the number and sizes of its arguments.
    ///
    /// # Safety
    ///
    /// The arguments have the kernel's types. It writes only the tensors that were declared as
    /// written, and reads only the declared ones, whatever values they hold. It stores only 0 or 1
    /// in a pinned `Bool` tensor.
    #[inline]
    pub unsafe fn run(&mut self) -> Result<()> {
        let Launcher { op, stream } = self.launcher;
        if let Some(error) = &mut self.error {
            let again = op.error(error.kind(), "the launch has failed already");
            return Err(std::mem::replace(error, again)).during(*op);
        }
        // SAFETY: the caller's promise.
        unsafe { stream.as_hip().launch(&self.raw) }.during(*op)
    }

    #[inline]
    pub(crate) fn launcher(&self) -> &'a Launcher {
        self.launcher
    }

    #[inline]
    pub(crate) fn raw(&mut self) -> &mut hip_rt::Launch<'a> {
        &mut self.raw
    }

    /// Makes [`run`](Self::run) fail. The first error wins.
    #[cold]
    pub(crate) fn fail(&mut self, error: impl Into<Error>) -> &mut Self {
        self.error.get_or_insert(error.into());
        self
    }

    /// Returns the address of the first element.
    fn declare(&mut self, tensor: Option<&'a Tensor>, writes: bool) -> u64 {
        let Some(tensor) = tensor.filter(|tensor| !tensor.is_empty()) else { return 0 };
        match self.launcher.span(tensor) {
            Ok(span) if writes => _ = self.raw.also_writes(span),
            Ok(span) => _ = self.raw.also_reads(span),
            Err(error) => _ = self.fail(error),
        }
        tensor.address()
    }
}

/// The blocks that cover `items`, but few enough for any device: the kernel loops over the grid.
#[inline]
pub(crate) fn blocks(items: usize, per_block: usize) -> u32 {
    items.div_ceil(per_block).clamp(1, (1 << 22) - 1) as u32
}

impl Tensor {
    /// The address of the first element.
    #[inline]
    pub(crate) fn address(&self) -> u64 {
        self.data_ptr().addr() as u64
    }

    #[inline]
    pub(crate) fn is_aligned(&self, bytes: usize) -> bool {
        self.address().is_multiple_of(bytes as u64)
    }
}

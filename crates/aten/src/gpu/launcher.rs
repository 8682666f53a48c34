//! [`Launcher`], the way from an op to its stream, its kernels and foreign libraries.

use std::ffi::c_void;
use std::fmt;

use c10_cuda::Stream;
use hip_rt::{DeviceProperties, Dim3, Kernel, Span};

use super::{Kernels, Launch};
use crate::array::Array;
use crate::base::op::{During, Op, bail, ensure};
use crate::{Device, Result, ScalarType};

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
    pub(super) op: Op,
    pub(super) stream: Stream,
    pub(super) is_built_in: bool,
}

impl Launcher {
    /// Starts a call of the op `name`. Errors, race reports and graphs show that name and the
    /// caller's line.
    #[track_caller]
    pub fn new(name: &'static str, device: Device) -> Result<Self> {
        Ok(Self { is_built_in: false, ..Op::new(name).launcher(device)? })
    }

    /// [`new`](Self::new), for work that was asked for at another line, such as a backward pass's.
    #[track_caller]
    pub fn labelled(label: hip_rt::Label, device: Device) -> Result<Self> {
        Ok(Self { is_built_in: false, ..Op::labelled(label).launcher(device)? })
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
        kernels.get(self, variant, entry, dtype)
    }

    /// A launch of `grid` blocks of `block` threads, with no arguments yet.
    #[inline]
    pub fn launch<'a>(
        &'a self,
        kernel: &'a Kernel,
        grid: impl Into<Dim3>,
        block: impl Into<Dim3>,
    ) -> Launch<'a> {
        Launch::new(self, hip_rt::Launch::new(kernel, grid, block))
    }

    /// [`with_native_stream`](Self::with_native_stream), for arrays.
    ///
    /// # Safety
    ///
    /// As for that method.
    pub(crate) unsafe fn on_native_stream<'a, T>(
        &self,
        writes: impl IntoIterator<Item = &'a Array>,
        reads: impl IntoIterator<Item = &'a Array>,
        enqueue: impl FnOnce(*mut c_void) -> T,
    ) -> Result<T> {
        let accesses = self.accesses(writes, reads)?;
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
    pub(crate) fn span<'a>(&'a self, array: &'a Array) -> Result<Span<'a>> {
        let Some(allocation) = array.storage().allocation() else {
            bail!(self.op, Device, "expected a tensor on {}, got one on cpu", self.device());
        };
        allocation.movable_span(&self.stream, array.byte_range()).during(self.op)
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
        super::watch::note_op();
        let stream = c10_cuda::current_stream(device.index()).during(self)?;
        Ok(Launcher { op: self, stream, is_built_in: true })
    }
}

//! Copies, casts and fills.

use crate::iter::{Arg, Plan};
use crate::op::{During, Op, ensure};
use crate::{Device, MemoryFormat, Result, Scalar, ScalarType, Tensor, TensorOptions, cpu};

/// The optional arguments of [`Tensor::to_with`] and [`Tensor::copy_with_`].
#[derive(Clone, Copy, Debug, Default)]
pub struct CopyOptions {
    non_blocking: bool,
}

impl CopyOptions {
    /// A copy that blocks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets a copy between a GPU and pinned memory return before it is done.
    ///
    /// Unlike in PyTorch, this needs no care: using the host tensor waits for the copy.
    #[must_use]
    pub fn with_non_blocking(mut self, non_blocking: bool) -> Self {
        self.non_blocking = non_blocking;
        self
    }
}

impl Tensor {
    /// The tensor with the dtype, device, pinning and memory format that `options` has. It is the
    /// same tensor, not a copy, if nothing has to change. As in PyTorch, a tensor with gaps can
    /// count as being in a format; [`contiguous_in`](Self::contiguous_in) closes them.
    ///
    /// ```
    /// use aten::{Device, ScalarType, Tensor};
    ///
    /// let x = Tensor::from_slice(&[1.5_f32, -2.5], [2])?;
    /// assert_eq!(x.to(ScalarType::Long)?.to_vec::<i64>()?, [1, -2]);
    /// assert!(x.to(Device::CPU)?.is_alias_of(&x));
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "cpu", alias = "cuda", alias = "to_dtype", alias = "to_device")]
    pub fn to(&self, options: impl Into<TensorOptions>) -> Result<Tensor> {
        Op::new("to").to(self, options.into())
    }

    /// [`to`](Self::to) with optional arguments. A non-blocking copy to the CPU gives a pinned
    /// tensor.
    #[track_caller]
    pub fn to_with(
        &self,
        options: impl Into<TensorOptions>,
        how: impl Into<CopyOptions>,
    ) -> Result<Tensor> {
        Op::new("to").to_with(self, options.into(), how.into())
    }

    /// Overwrites the elements with those of `source`, which is broadcast and cast, and may be on
    /// any device.
    #[track_caller]
    pub fn copy_(&self, source: &Tensor) -> Result<&Self> {
        self.copy_with_(source, CopyOptions::new())
    }

    /// [`copy_`](Self::copy_) with optional arguments.
    #[track_caller]
    pub fn copy_with_(&self, source: &Tensor, how: impl Into<CopyOptions>) -> Result<&Self> {
        Op::new("copy_").copy_with(self, source, how.into())?;
        Ok(self)
    }

    /// A copy with storage of its own and the same order in memory. This is ATen's `clone`.
    #[track_caller]
    #[doc(alias = "clone")]
    pub fn deep_clone(&self) -> Result<Tensor> {
        Op::new("deep_clone").deep_clone(self, MemoryFormat::Preserve)
    }

    /// The tensor itself if it is contiguous, else a contiguous copy.
    #[track_caller]
    pub fn contiguous(&self) -> Result<Tensor> {
        Op::new("contiguous").contiguous(self)
    }

    /// The tensor itself if it is packed in `format`, else a copy that is.
    #[track_caller]
    pub fn contiguous_in(&self, format: MemoryFormat) -> Result<Tensor> {
        let op = Op::new("contiguous");
        if self.is_contiguous_in(format) {
            return Ok(self.clone());
        }
        ensure!(op, format != MemoryFormat::Preserve, InvalidArgument, "{format} is not an order");
        op.deep_clone(self, format)
    }

    /// The CPU tensor itself if it is pinned, else a copy in page-locked memory, which a GPU can
    /// copy from and to while the host carries on.
    #[track_caller]
    pub fn pin_memory(&self) -> Result<Tensor> {
        Op::new("pin_memory").to(self, TensorOptions::new().with_pinned_memory(true))
    }

    /// Sets every element to `value`. It is an error if the dtype cannot hold it.
    #[track_caller]
    pub fn fill_(&self, value: impl Into<Scalar>) -> Result<&Self> {
        Op::new("fill_").fill(self, value.into())?;
        Ok(self)
    }

    /// Sets every element to zero.
    #[track_caller]
    pub fn zero_(&self) -> Result<&Self> {
        Op::new("zero_").fill(self, 0.into())?;
        Ok(self)
    }

    /// Keeps the tensor's memory from being reused until the work that `stream` has when the
    /// memory is freed is done. It takes a `cuda::Stream` or a [`Stream`](crate::Stream).
    ///
    /// Ops and declared launches need no such call. It is for work that the library cannot see,
    /// such as a foreign kernel that was given a raw pointer. A CPU tensor is an error.
    pub fn record_stream(&self, stream: impl Into<crate::Stream>) -> Result<()> {
        let (op, stream) = (Op::new("record_stream"), stream.into());
        ensure!(op, self.is_cuda(), Device, "expected a CUDA tensor, got one on {}", self.device());
        let device = stream.device();
        ensure!(op, device.is_cuda(), Device, "expected a CUDA stream, got one on {device}");
        on_gpu!(op, crate::cuda::transfer::record_stream(op, self, stream))
    }
}

impl Op {
    pub(crate) fn to(self, tensor: &Tensor, options: TensorOptions) -> Result<Tensor> {
        self.to_with(tensor, options, CopyOptions::new())
    }

    pub(crate) fn to_with(
        self,
        tensor: &Tensor,
        options: TensorOptions,
        how: CopyOptions,
    ) -> Result<Tensor> {
        self.check_options(options)?;
        let device =
            options.device_opt().map_or(Ok(tensor.device()), |d| self.resolve_device(d))?;
        let format = options.memory_format_opt().unwrap_or(MemoryFormat::Preserve);
        if device == tensor.device()
            && options.dtype_opt().is_none_or(|dtype| dtype == tensor.dtype())
            && options.pinned_memory_opt().is_none_or(|pinned| pinned == tensor.is_pinned())
            && (format == MemoryFormat::Preserve || format == tensor.suggested_format())
        {
            return Ok(tensor.clone());
        }
        let download = how.non_blocking && tensor.is_cuda() && device.is_cpu();
        let pinned = options.pinned_memory_opt().unwrap_or(download);
        let out =
            self.empty_like(tensor, options.with_device(device).with_pinned_memory(pinned))?;
        self.copy_with(&out, tensor, how)?;
        Ok(out)
    }

    /// `device` as a tensor would report it: a GPU with no index is the current one.
    pub(crate) fn resolve_device(self, device: Device) -> Result<Device> {
        if device.is_cpu() {
            return Ok(Device::CPU);
        }
        on_gpu!(self, {
            let stream = c10_cuda::current_stream(device.index()).during(self)?;
            Ok(Device::cuda(stream.device_index()))
        })
    }

    /// `tensor` itself if it has `dtype`, else a cast copy.
    pub(crate) fn cast(self, tensor: &Tensor, dtype: ScalarType) -> Result<Tensor> {
        self.to(tensor, dtype.into())
    }

    #[inline]
    pub(crate) fn contiguous(self, tensor: &Tensor) -> Result<Tensor> {
        if tensor.is_contiguous() {
            return Ok(tensor.clone());
        }
        self.deep_clone(tensor, MemoryFormat::Contiguous)
    }

    pub(crate) fn deep_clone(self, tensor: &Tensor, format: MemoryFormat) -> Result<Tensor> {
        let out = self.empty_like(tensor, format.into())?;
        self.copy(&out, tensor)?;
        Ok(out)
    }

    pub(crate) fn copy(self, out: &Tensor, source: &Tensor) -> Result<()> {
        self.copy_with(out, source, CopyOptions::new())
    }

    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub(crate) fn copy_with(self, out: &Tensor, source: &Tensor, how: CopyOptions) -> Result<()> {
        self.check_destination(out, &[Arg::Tensor(source)])?;
        if out.is_same_view(source) {
            return Ok(());
        }
        if out.device() == source.device() {
            return self.plan(out, &[source.arg()], &|plan| self.run_copy(plan));
        }
        on_gpu!(self, crate::cuda::transfer::copy(self, out, source, how.non_blocking))
    }

    pub(crate) fn fill(self, out: &Tensor, value: Scalar) -> Result<()> {
        self.check_fits(value, out.dtype())?;
        // Elements that an expansion repeats are filled once.
        let out = out.keep_dims(|dim| out.strides()[dim] != 0 || out.sizes()[dim] == 0);
        self.check_writable(&out)?;
        if out.is_cpu() {
            return self.plan(&out, &[Arg::Scalar(value)], &|plan| cpu::copy(self, plan));
        }
        on_gpu!(self, crate::cuda::copy::fill(self, &out, value))
    }

    pub(crate) fn check_fits(self, value: Scalar, dtype: ScalarType) -> Result<()> {
        let fits = value.fits(dtype);
        fits.then_some(()).ok_or(c10_core::Error::Overflow(value, dtype)).during(self)
    }

    /// Copies the plan's one input, which is a tensor.
    pub(super) fn run_copy(self, plan: &Plan<'_>) -> Result<()> {
        if plan.out.is_cpu() {
            return cpu::copy(self, plan);
        }
        on_gpu!(self, crate::cuda::copy::copy(self, plan))
    }
}

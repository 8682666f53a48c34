//! Factories: new tensors from sizes and [`TensorOptions`].

use std::sync::Arc;

use crate::op::{Op, bail, ensure};
use crate::shape::{self, Dims};
use crate::storage::Storage;
use crate::{Device, Layout, MemoryFormat, Result, Scalar, ScalarType, Tensor, TensorOptions, cpu};

/// A tensor whose elements have unspecified values.
///
/// Every factory honours the dtype, device, pinning and memory format of its options, and refuses
/// a sparse layout and `requires_grad`. It checks its arguments before it allocates.
///
/// ```
/// use aten::{MemoryFormat, ScalarType, TensorOptions};
///
/// let options = TensorOptions::from(MemoryFormat::ChannelsLast).with_dtype(ScalarType::Half);
/// assert_eq!(aten::empty([2, 3, 4, 5], options)?.strides(), [60, 1, 15, 3]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn empty(sizes: impl AsRef<[i64]>, options: impl Into<TensorOptions>) -> Result<Tensor> {
    Op::new("empty").empty_with(sizes.as_ref(), options.into())
}

/// Like [`empty`], with the given strides. The options must not have a memory format.
#[track_caller]
pub fn empty_strided(
    sizes: impl AsRef<[i64]>,
    strides: impl AsRef<[i64]>,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    let (op, options) = (Op::new("empty_strided"), options.into());
    ensure!(op, !options.has_memory_format(), InvalidArgument, "got strides and a memory format");
    op.empty_strided(sizes.as_ref(), strides.as_ref(), options)
}

/// A tensor of zeros.
#[track_caller]
pub fn zeros(sizes: impl AsRef<[i64]>, options: impl Into<TensorOptions>) -> Result<Tensor> {
    Op::new("zeros").full(sizes.as_ref(), 0.into(), options.into())
}

/// A tensor of ones.
#[track_caller]
pub fn ones(sizes: impl AsRef<[i64]>, options: impl Into<TensorOptions>) -> Result<Tensor> {
    Op::new("ones").full(sizes.as_ref(), 1.into(), options.into())
}

/// A tensor with `value` everywhere. Unless the options have a dtype, it is `Bool`, `Long` or the
/// default dtype, after the kind of `value`.
#[track_caller]
pub fn full(
    sizes: impl AsRef<[i64]>,
    value: impl Into<Scalar>,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    let (op, value) = (Op::new("full"), value.into());
    let dtype = crate::iter::result_type(op, &[crate::iter::Arg::Scalar(value)])?;
    let options = TensorOptions::from(dtype).merge_in(options.into());
    op.full(sizes.as_ref(), value, options)
}

/// Like [`empty`], with the sizes of `like`, and its dtype, device and order in memory wherever
/// the options do not say.
#[track_caller]
pub fn empty_like(like: &Tensor, options: impl Into<TensorOptions>) -> Result<Tensor> {
    Op::new("empty_like").empty_like(like, options.into())
}

/// Zeros, laid out as by [`empty_like`].
#[track_caller]
pub fn zeros_like(like: &Tensor, options: impl Into<TensorOptions>) -> Result<Tensor> {
    Op::new("zeros_like").full_like(like, 0.into(), options.into())
}

/// Ones, laid out as by [`empty_like`].
#[track_caller]
pub fn ones_like(like: &Tensor, options: impl Into<TensorOptions>) -> Result<Tensor> {
    Op::new("ones_like").full_like(like, 1.into(), options.into())
}

/// `value` everywhere, laid out as by [`empty_like`].
#[track_caller]
pub fn full_like(
    like: &Tensor,
    value: impl Into<Scalar>,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    Op::new("full_like").full_like(like, value.into(), options.into())
}

impl Op {
    /// A contiguous tensor for an op's result.
    #[inline]
    pub(crate) fn empty(self, sizes: &[i64], dtype: ScalarType, device: Device) -> Result<Tensor> {
        shape::checked_numel(self, sizes)?;
        self.allocate(Dims::from_slice(sizes), shape::contiguous_strides(sizes), dtype, device)
    }

    /// A tensor as a user's options describe it.
    pub(crate) fn empty_with(self, sizes: &[i64], options: TensorOptions) -> Result<Tensor> {
        let numel = shape::checked_numel(self, sizes)?;
        let format = options.memory_format_opt().unwrap_or(MemoryFormat::Contiguous);
        let strides = shape::strides_in(self, sizes, format)?;
        // Read once: another thread may change the default.
        let dtype = options.dtype();
        let storage = self.storage(self.bytes(numel, dtype)?, options)?;
        self.wrap(storage, Dims::from_slice(sizes), strides, dtype)
    }

    pub(crate) fn empty_like(self, like: &Tensor, options: TensorOptions) -> Result<Tensor> {
        let options = like.options().merge_in(options);
        if options.memory_format_opt().is_some_and(|format| format != MemoryFormat::Preserve) {
            return self.empty_with(like.sizes(), options);
        }
        if like.is_dense() {
            return self.empty_strided(like.sizes(), like.strides(), options);
        }
        let order = shape::iteration_order(like.sizes(), &[like.strides()]);
        self.empty_strided(like.sizes(), &shape::packed_strides(like.sizes(), order), options)
    }

    fn empty_strided(
        self,
        sizes: &[i64],
        strides: &[i64],
        options: TensorOptions,
    ) -> Result<Tensor> {
        let dtype = options.dtype();
        let storage = self.storage(self.storage_len(sizes, strides, 0, dtype)?, options)?;
        self.wrap(storage, Dims::from_slice(sizes), Dims::from_slice(strides), dtype)
    }

    /// A tensor with sizes that have been checked, and strides that pack them.
    #[inline]
    pub(crate) fn allocate(
        self,
        sizes: Dims,
        strides: Dims,
        dtype: ScalarType,
        device: Device,
    ) -> Result<Tensor> {
        let storage = Storage::new(self, self.bytes(sizes.iter().product(), dtype)?, device)?;
        self.wrap(storage, sizes, strides, dtype)
    }

    pub(super) fn full(
        self,
        sizes: &[i64],
        value: Scalar,
        options: TensorOptions,
    ) -> Result<Tensor> {
        let dtype = options.dtype();
        self.check_fits(value, dtype)?;
        self.filled(self.empty_with(sizes, options.with_dtype(dtype))?, value)
    }

    fn full_like(self, like: &Tensor, value: Scalar, options: TensorOptions) -> Result<Tensor> {
        self.check_fits(value, options.dtype_opt().unwrap_or(like.dtype()))?;
        self.filled(self.empty_like(like, options)?, value)
    }

    fn filled(self, tensor: Tensor, value: Scalar) -> Result<Tensor> {
        self.fill(&tensor, value)?;
        Ok(tensor)
    }

    #[inline]
    fn storage(self, len: usize, options: TensorOptions) -> Result<Arc<Storage>> {
        self.check_options(options)?;
        if options.pinned_memory() {
            let device = options.device();
            ensure!(self, device.is_cpu(), Device, "only CPU tensors can be pinned, not {device}");
            return Storage::pinned(self, len);
        }
        Storage::new(self, len, options.device())
    }

    /// The device of a tensor made with `options`, whose GPU may be "the current one".
    pub(crate) fn device_of(self, options: TensorOptions) -> Result<Device> {
        self.check_options(options)?;
        match options.device() {
            device if device.is_cpu() => Ok(device),
            device => on_gpu!(self, {
                let stream =
                    crate::op::During::during(c10_cuda::current_stream(device.index()), self)?;
                Ok(Device::cuda(stream.device_index()))
            }),
        }
    }

    /// Refuses the options that no tensor can have yet.
    #[inline]
    pub(crate) fn check_options(self, options: TensorOptions) -> Result<()> {
        let layout = options.layout();
        ensure!(
            self,
            layout == Layout::Strided,
            Unsupported,
            "the {layout} layout is not supported"
        );
        ensure!(self, !options.requires_grad(), Unsupported, "requires_grad is not supported");
        Ok(())
    }

    #[inline]
    fn wrap(
        self,
        storage: Arc<Storage>,
        sizes: Dims,
        strides: Dims,
        dtype: ScalarType,
    ) -> Result<Tensor> {
        if dtype == ScalarType::Bool && storage.device().is_cpu() && storage.len() > 0 {
            // See Note [Valid bools].
            let guard = storage.lock(self, true)?;
            cpu::parallel_for(storage.len(), 4 * cpu::GRAIN, {
                let base = cpu::Shared(guard.base);
                // SAFETY: the ranges are disjoint parts of a storage that is locked for writing.
                move |range| unsafe { base.at(range.start).write_bytes(0, range.len()) }
            });
        }
        Ok(Tensor::new(storage, sizes, strides, dtype))
    }

    #[inline]
    fn bytes(self, numel: i64, dtype: ScalarType) -> Result<usize> {
        let bytes =
            isize::try_from(numel).ok().and_then(|n| n.checked_mul(dtype.element_size() as isize));
        match bytes {
            Some(bytes) => Ok(bytes as usize),
            None => bail!(self, Shape, "the size in bytes of {numel} {dtype} elements overflows"),
        }
    }

    /// Checks a user's layout, and returns the bytes of storage that it needs.
    pub(crate) fn storage_len(
        self,
        sizes: &[i64],
        strides: &[i64],
        offset: i64,
        dtype: ScalarType,
    ) -> Result<usize> {
        let numel = shape::checked_numel(self, sizes)?;
        ensure!(
            self,
            sizes.len() == strides.len(),
            Shape,
            "got sizes {sizes:?} and strides {strides:?}"
        );
        ensure!(
            self,
            strides.iter().all(|&s| s >= 0),
            Shape,
            "strides {strides:?} include a negative one"
        );
        ensure!(self, offset >= 0, Shape, "the storage offset {offset} is negative");
        if numel == 0 {
            return Ok(0);
        }
        let last = sizes.iter().zip(strides).try_fold(offset, |last, (size, stride)| {
            last.checked_add((size - 1).checked_mul(*stride)?)
        });
        match last.and_then(|last| last.checked_add(1)) {
            Some(len) => self.bytes(len, dtype),
            None => bail!(self, Shape, "sizes {sizes:?} with strides {strides:?} overflow"),
        }
    }

    /// An empty `Vec` with room for `len` items, where `len` is up to the user.
    pub(crate) fn reserve<T>(self, len: usize) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let reserved = items.try_reserve_exact(len).is_ok();
        ensure!(self, reserved, OutOfMemory, "cannot allocate host memory for {len} items");
        Ok(items)
    }
}

//! New arrays, whose elements have unspecified values, and arrays on memory from elsewhere.

use std::ffi::c_void;
use std::sync::Arc;

use super::Array;
use super::storage::{Release, Storage};
#[cfg(feature = "cuda")]
use crate::base::op::During;
use crate::base::op::{Op, bail, ensure};
use crate::base::parallel::{GRAIN, Shared, parallel_for};
use crate::base::shape::{self, Dims};
use crate::{Device, Layout, MemoryFormat, Result, ScalarType, TensorOptions};

impl Op {
    /// A contiguous tensor for an op's result.
    #[inline]
    pub(crate) fn empty(self, sizes: &[i64], dtype: ScalarType, device: Device) -> Result<Array> {
        shape::checked_numel(self, sizes)?;
        self.allocate(Dims::from_slice(sizes), shape::contiguous_strides(sizes), dtype, device)
    }

    /// A tensor as a user's options describe it.
    pub(crate) fn empty_with(self, sizes: &[i64], options: TensorOptions) -> Result<Array> {
        let numel = shape::checked_numel(self, sizes)?;
        let format = options.memory_format_opt().unwrap_or(MemoryFormat::Contiguous);
        let strides = shape::strides_in(self, sizes, format)?;
        // Read once: another thread may change the default.
        let dtype = options.dtype();
        let storage = self.storage(self.bytes(numel, dtype)?, options)?;
        self.wrap(storage, Dims::from_slice(sizes), strides, dtype)
    }

    pub(crate) fn empty_like(self, like: &Array, options: TensorOptions) -> Result<Array> {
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

    pub(crate) fn empty_strided(
        self,
        sizes: &[i64],
        strides: &[i64],
        options: TensorOptions,
    ) -> Result<Array> {
        let dtype = options.dtype();
        let storage = self.storage(self.storage_len(sizes, strides, 0, dtype)?, options)?;
        self.wrap(storage, Dims::from_slice(sizes), Dims::from_slice(strides), dtype)
    }

    /// A tensor with sizes that have been checked, and strides that pack them.
    #[inline(always)]
    pub(crate) fn allocate(
        self,
        sizes: Dims,
        strides: Dims,
        dtype: ScalarType,
        device: Device,
    ) -> Result<Array> {
        let storage = Storage::new(self, self.bytes(sizes.iter().product(), dtype)?, device)?;
        self.wrap(storage, sizes, strides, dtype)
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

    /// Refuses the options that no array can have. A factory takes `requires_grad` out beforehand.
    #[inline]
    pub(crate) fn check_options(self, options: TensorOptions) -> Result<()> {
        let layout = options.layout();
        ensure!(
            self,
            layout == Layout::Strided,
            Unsupported,
            "the {layout} layout is not supported"
        );
        let plain = !options.requires_grad();
        ensure!(self, plain, Unsupported, "it does not set requires_grad; use `requires_grad_`");
        Ok(())
    }

    #[inline(always)]
    fn wrap(
        self,
        storage: Arc<Storage>,
        sizes: Dims,
        strides: Dims,
        dtype: ScalarType,
    ) -> Result<Array> {
        if dtype == ScalarType::Bool && storage.device().is_cpu() && storage.len() > 0 {
            // See Note [Valid bools].
            let guard = storage.lock(self, true)?;
            parallel_for(storage.len(), 4 * GRAIN, {
                let base = Shared(guard.base);
                // SAFETY: the ranges are disjoint parts of a storage that is locked for writing.
                move |range| unsafe { base.at(range.start).write_bytes(0, range.len()) }
            });
        }
        Ok(Array::new(storage, sizes, strides, dtype))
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

    /// A tensor on memory from elsewhere. `release` is called even if this fails.
    ///
    /// # Safety
    ///
    /// As for [`from_blob`].
    pub(crate) unsafe fn wrap_foreign(
        self,
        data: *mut c_void,
        sizes: &[i64],
        strides: &[i64],
        dtype: ScalarType,
        device: Device,
        release: Box<dyn FnOnce() + Send>,
    ) -> Result<Array> {
        let release = Release::new(release);
        let len = self.storage_len(sizes, strides, 0, dtype)?;
        let device = self.resolve_device(device)?;
        let align = alignment(dtype, device);
        ensure!(
            self,
            len == 0 || (!data.is_null() && data.addr().is_multiple_of(align)),
            InvalidArgument,
            "{dtype} elements need an address that is a non-zero multiple of {align}, got {data:p}"
        );
        let fits = data.addr().checked_add(len).is_some();
        ensure!(self, fits, Shape, "{len} bytes at {data:p} go past the last address");
        // SAFETY: the caller's promise.
        let storage = unsafe { Storage::foreign(self, data.cast(), len, device, release)? };
        Ok(Array::new(storage, sizes.into(), strides.into(), dtype))
    }
}

/// What the address of an element must be a multiple of.
pub(super) fn alignment(dtype: ScalarType, device: Device) -> usize {
    // GPU kernels move a complex number of up to 8 bytes as one word.
    if device.is_cpu() { dtype.to_real() } else { dtype }.element_size().min(8)
}

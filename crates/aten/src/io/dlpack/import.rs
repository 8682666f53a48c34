//! Borrowing another library's tensor.

use std::ffi::c_void;
use std::slice;

use dlpark::ffi::{
    DLDeviceType, DLManagedTensor, DLManagedTensorVersioned, DLPACK_MAJOR_VERSION, DLTensor,
};

use super::data_type;
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::{self, Dims};
use crate::{Device, MAX_RANK, Result, ScalarType, Tensor};

/// The optional arguments of [`import_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ImportOptions {
    legacy: bool,
}

impl ImportOptions {
    /// A versioned tensor.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the pointer is to the `DLManagedTensor` of DLPack before 1.0.
    #[must_use]
    pub fn with_legacy(mut self, legacy: bool) -> Self {
        self.legacy = legacy;
        self
    }
}

/// A tensor on the memory of a `DLManagedTensorVersioned`, which this takes over, even if it fails.
///
/// The deleter is called, on any thread, once no tensor, graph or queued work uses the memory.
/// Negative strides are an error.
///
/// # Safety
///
/// - `managed` describes its memory truly, and nothing else will call its deleter.
/// - On a GPU the elements are ready for the current stream: see [`stream`](super::stream).
/// - No op writes to a tensor that is flagged as read-only.
/// - The memory meets the conditions of [`from_blob`](crate::from_blob).
#[track_caller]
#[doc(alias = "from_dlpack")]
pub unsafe fn import(managed: *mut c_void) -> Result<Tensor> {
    // SAFETY: the caller's promise.
    unsafe { import_with(managed, ImportOptions::new()) }
}

/// [`import`] with optional arguments.
///
/// # Safety
///
/// As for [`import`].
#[track_caller]
pub unsafe fn import_with(
    managed: *mut c_void,
    options: impl Into<ImportOptions>,
) -> Result<Tensor> {
    let options = options.into();
    let op = Op::new("dlpack::import");
    ensure!(op, !managed.is_null(), InvalidArgument, "got a null pointer");
    let owner = match options.legacy {
        true => Owner::Legacy(managed.cast()),
        false => Owner::Versioned(managed.cast()),
    };
    let DLTensor { data, device, ndim, dtype, shape, strides, byte_offset } = owner.describe(op)?;

    let Some(&dtype) = ScalarType::ALL.iter().find(|&&known| data_type(known) == dtype) else {
        let (code, bits, lanes) = (dtype.code.0, dtype.bits, dtype.lanes);
        bail!(op, Dtype, "no dtype has the type code {code} with {bits} bits and {lanes} lanes");
    };
    let device = match device.device_type {
        DLDeviceType::CPU | DLDeviceType::CUDAHOST | DLDeviceType::ROCMHOST => Device::CPU,
        _ => on_gpu!(op, super::gpu::find(op, device))?,
    };
    let rank = usize::try_from(ndim).unwrap_or(usize::MAX);
    ensure!(op, rank <= MAX_RANK, Shape, "rank {ndim} is not between 0 and {MAX_RANK}");
    ensure!(op, rank == 0 || !shape.is_null(), InvalidArgument, "the sizes are a null pointer");
    // SAFETY: by the caller's promise, a pointer that is not null has one item for each dimension.
    let read = |dims| Dims::from_slice(unsafe { slice::from_raw_parts(dims, rank) });
    let sizes = if shape.is_null() { Dims::new() } else { read(shape) };
    shape::checked_numel(op, &sizes)?;
    let strides = if strides.is_null() { shape::contiguous_strides(&sizes) } else { read(strides) };

    let data = data.wrapping_byte_add(byte_offset as usize);
    let release = Box::new(move || drop(owner));
    // SAFETY: the caller's promise.
    let array = unsafe { op.wrap_foreign(data, &sizes, &strides, dtype, device, release)? };
    let tensor = Tensor::from_outside(array);
    #[cfg(feature = "cuda")]
    if tensor.is_cuda() {
        super::gpu::receive(op, &tensor)?;
    }
    Ok(tensor)
}

/// A live managed tensor, which dropping deletes.
enum Owner {
    Versioned(*mut DLManagedTensorVersioned),
    Legacy(*mut DLManagedTensor),
}

// SAFETY: DLPack lets any thread call a deleter.
unsafe impl Send for Owner {}

impl Owner {
    fn describe(&self, op: Op) -> Result<DLTensor> {
        // SAFETY: the struct is live, and its version, which comes first, vouches for its layout.
        unsafe {
            match *self {
                Self::Legacy(managed) => Ok((*managed).dl_tensor),
                Self::Versioned(managed) => {
                    let major = (*managed).version.major;
                    let known = major == DLPACK_MAJOR_VERSION;
                    ensure!(
                        op,
                        known,
                        Unsupported,
                        "got DLPack {major}, not {DLPACK_MAJOR_VERSION}"
                    );
                    Ok((*managed).dl_tensor)
                }
            }
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: this is the one call of the deleter, which has the same place in every version.
        unsafe {
            match *self {
                Self::Versioned(managed) => (*managed).deleter.map(|delete| delete(managed)),
                Self::Legacy(managed) => (*managed).deleter.map(|delete| delete(managed)),
            };
        }
    }
}

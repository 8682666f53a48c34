//! Lending a tensor to another library.

use std::ffi::c_void;
use std::ptr;

use dlpark::DlpackFlags;
use dlpark::ffi::{
    DLDevice, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned, DLPACK_MAJOR_VERSION,
    DLPACK_MINOR_VERSION, DLPackVersion, DLTensor,
};

use super::data_type;
#[cfg(feature = "cuda")]
use super::gpu;
use crate::base::op::{Op, ensure};
use crate::{Result, Tensor};

/// The optional arguments of [`export_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ExportOptions {
    stream: Option<i64>,
    legacy: bool,
}

impl ExportOptions {
    /// A versioned tensor, for use on the default stream.
    pub fn new() -> Self {
        Self::default()
    }

    /// The consumer's stream, as it passes it to `__dlpack__`: a `cudaStream_t` or `hipStream_t`,
    /// 0 or 1 for the default stream, or -1 if the consumer does all the ordering itself.
    #[must_use]
    pub fn with_stream(mut self, stream: impl Into<Option<i64>>) -> Self {
        self.stream = stream.into();
        self
    }

    /// Whether to make the `DLManagedTensor` of DLPack before 1.0.
    #[must_use]
    pub fn with_legacy(mut self, legacy: bool) -> Self {
        self.legacy = legacy;
        self
    }
}

/// Lends the tensor's memory as a `DLManagedTensorVersioned`, whose deleter the consumer calls,
/// once and on any thread.
///
/// The consumer's stream waits for all queued work on the elements. Their memory is reused only
/// after the deleter has run and the work that was then on that stream is done. Ops that start
/// after the deleter also wait for that work. Unless the stream is the default one, the deleter
/// sees to this by waiting for the whole device, since the stream may be gone by then.
///
/// # Safety
///
/// - Until the deleter runs, the consumer's use of the elements does not race with an op's.
/// - By then its use is over, or is on its stream, or is work that its stream waits for.
/// - It stores only 0 or 1 in a `Bool` tensor on the CPU.
#[track_caller]
#[doc(alias = "to_dlpack", alias = "__dlpack__")]
pub unsafe fn export(tensor: &Tensor) -> Result<*mut c_void> {
    // SAFETY: the caller's promise.
    unsafe { export_with(tensor, ExportOptions::new()) }
}

/// [`export`] with optional arguments.
///
/// # Safety
///
/// As for [`export`]. A stream is on the tensor's device, and lives until this returns.
#[track_caller]
pub unsafe fn export_with(
    tensor: &Tensor,
    options: impl Into<ExportOptions>,
) -> Result<*mut c_void> {
    let options = options.into();
    let op = Op::new("dlpack::export");
    let mut loan = Box::new(Loan {
        tensor: tensor.clone(),
        dims: [tensor.sizes(), tensor.strides()].concat(),
        #[cfg(feature = "cuda")]
        consumer: None,
    });
    let device = if tensor.is_cpu() {
        let stream = options.stream.unwrap_or(-1);
        ensure!(op, stream == -1, InvalidArgument, "a CPU tensor takes no stream, got {stream}");
        // This waits for any copy that is pending on pinned memory.
        tensor.array().storage().lock(op, true)?;
        DLDevice { device_type: DLDeviceType::CPU, device_id: 0 }
    } else {
        on_gpu!(op, {
            // SAFETY: the caller's promise.
            loan.consumer = unsafe { gpu::hand_over(op, tensor, options.stream)? };
            gpu::describe(op, tensor.device())
        })?
    };

    let shape = loan.dims.as_mut_ptr();
    let dl_tensor = DLTensor {
        data: if tensor.is_empty() { ptr::null_mut() } else { tensor.data_ptr() },
        device,
        ndim: tensor.rank() as i32,
        dtype: data_type(tensor.dtype()),
        shape,
        strides: shape.wrapping_add(tensor.rank()),
        byte_offset: 0,
    };
    let manager_ctx = Box::into_raw(loan).cast();
    if options.legacy {
        let managed = DLManagedTensor { dl_tensor, manager_ctx, deleter: Some(delete_legacy) };
        return Ok(Box::into_raw(Box::new(managed)).cast());
    }
    let managed = DLManagedTensorVersioned {
        version: DLPackVersion { major: DLPACK_MAJOR_VERSION, minor: DLPACK_MINOR_VERSION },
        manager_ctx,
        deleter: Some(delete),
        flags: DlpackFlags::empty(),
        dl_tensor,
    };
    Ok(Box::into_raw(Box::new(managed)).cast())
}

/// What a managed tensor keeps alive.
struct Loan {
    #[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "it holds the storage"))]
    tensor: Tensor,
    /// The sizes, then the strides.
    dims: Vec<i64>,
    #[cfg(feature = "cuda")]
    consumer: Option<gpu::Consumer>,
}

#[cfg(feature = "cuda")]
impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(consumer) = &self.consumer {
            gpu::take_back(&self.tensor, consumer);
        }
    }
}

unsafe extern "C" fn delete(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: the consumer passes back, once, the two boxes that `export_with` made.
    drop(unsafe { Box::from_raw(Box::from_raw(managed).manager_ctx.cast::<Loan>()) });
}

unsafe extern "C" fn delete_legacy(managed: *mut DLManagedTensor) {
    // SAFETY: as in `delete`.
    drop(unsafe { Box::from_raw(Box::from_raw(managed).manager_ctx.cast::<Loan>()) });
}

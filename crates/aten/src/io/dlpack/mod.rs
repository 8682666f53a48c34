//! Sharing tensors with other libraries through [DLPack](https://dmlc.github.io/dlpack/latest/),
//! with no copy.
//!
//! ```
//! use aten::{ScalarType, dlpack};
//!
//! let ours = aten::zeros([2, 3], ScalarType::Float)?;
//! // SAFETY: the pointer is consumed once, and the two tensors are used in turn.
//! let theirs = unsafe { dlpack::import(dlpack::export(&ours)?)? };
//! theirs.fill_(7)?;
//! assert_eq!(ours.to_vec::<f32>()?, [7.0; 6]);
//! # Ok::<(), aten::Error>(())
//! ```
//!
//! A tensor travels as a pointer to a `DLManagedTensorVersioned`, which is what a Python capsule
//! named `dltensor_versioned` holds. With the `legacy` option it is the `DLManagedTensor` of a
//! capsule named `dltensor`.
//!
//! On a GPU the consumer names a stream, and the producer makes that stream wait for the elements.
//! So give [`stream`] to the other library's `__dlpack__` before an [`import`], and give its stream
//! to [`ExportOptions::with_stream`].

mod export;
#[cfg(feature = "cuda")]
mod gpu;
mod import;

use dlpark::ffi::{DLDataType, DLDataTypeCode as Code};

pub use self::export::{ExportOptions, export, export_with};
pub use self::import::{ImportOptions, import, import_with};
use crate::base::op::Op;
use crate::{Device, Result, ScalarType};

/// What to pass as `stream` to a producer's `__dlpack__`, for a tensor on `device`: `None` for the
/// CPU, and otherwise the current stream, which must still be current for the [`import`].
#[track_caller]
pub fn stream(device: Device) -> Result<Option<i64>> {
    let op = Op::new("dlpack::stream");
    if op.resolve_device(device)?.is_cpu() {
        return Ok(None);
    }
    on_gpu!(op, gpu::stream_number(op, device).map(Some))
}

fn data_type(dtype: ScalarType) -> DLDataType {
    let code = match dtype {
        ScalarType::Bool => Code::BOOL,
        ScalarType::BFloat16 => Code::BFLOAT,
        ScalarType::Float8E4m3fn => Code::FLOAT8_E4M3FN,
        ScalarType::Float8E4m3fnuz => Code::FLOAT8_E4M3FNUZ,
        ScalarType::Float8E5m2 => Code::FLOAT8_E5M2,
        ScalarType::Float8E5m2fnuz => Code::FLOAT8_E5M2FNUZ,
        ScalarType::Float8E8m0fnu => Code::FLOAT8_E8M0FNU,
        _ if dtype.is_complex() => Code::COMPLEX,
        _ if dtype.is_floating_point() => Code::FLOAT,
        _ if dtype.is_signed() => Code::INT,
        _ => Code::UINT,
    };
    DLDataType { code, bits: 8 * dtype.element_size() as u8, lanes: 1 }
}

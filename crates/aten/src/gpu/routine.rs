//! Handing arrays to the vendor's maths libraries.

use hip_rt::routine::{Number, Plan, Routine};
use hip_rt::{Access, ErrorCode};

use super::{Launcher, VECTOR_BYTES};
use crate::array::Array;
use crate::base::op::{During, ensure};
use crate::{ErrorKind, MemoryFormat, Result, ScalarType};

/// The libraries' name for a dtype.
pub(crate) fn number(dtype: ScalarType) -> Option<Number> {
    Some(match dtype {
        ScalarType::Float8E4m3fn => Number::F8E4m3,
        ScalarType::Float8E5m2 => Number::F8E5m2,
        ScalarType::Half => Number::F16,
        ScalarType::BFloat16 => Number::BF16,
        ScalarType::Float => Number::F32,
        ScalarType::Double => Number::F64,
        ScalarType::ComplexFloat => Number::ComplexF32,
        ScalarType::ComplexDouble => Number::ComplexF64,
        _ => return None,
    })
}

impl Launcher {
    /// The plan of a routine, if the device has a library that takes it.
    pub(crate) fn plan(&self, routine: Routine) -> Option<Plan> {
        self.stream.as_hip().device().plan(&routine).ok()
    }

    /// `array`, or a copy, packed in `format` and aligned as a library wants it.
    pub(crate) fn packed(&self, array: &Array, format: MemoryFormat) -> Result<Array> {
        match array.is_contiguous_in(format) && array.is_aligned(VECTOR_BYTES) {
            true => Ok(array.clone()),
            false => self.op.deep_clone(array, format),
        }
    }

    /// Runs a plan on arrays, each with whether it is written. It gives `false` if the library refuses
    /// after all, or if there is no memory for its workspace. The written ones then hold any values.
    ///
    /// # Safety
    ///
    /// As for [`hip_rt::Stream::run_routine`].
    pub(crate) unsafe fn run_plan(&self, plan: &Plan, operands: &[(&Array, bool)]) -> Result<bool> {
        let (op, bytes) = (self.op, plan.workspace_bytes() as i64);
        let workspace = (bytes > 0).then(|| op.empty(&[bytes], ScalarType::Byte, self.device()));
        let workspace = match workspace.transpose() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(false),
            workspace => workspace?,
        };
        let workspace = workspace.as_ref().map(|workspace| self.span(workspace)).transpose()?;
        let accesses = operands.iter().map(|&(array, is_written)| {
            self.span(array).map(if is_written { Access::write } else { Access::read })
        });
        let accesses = accesses.collect::<Result<Vec<_>>>()?;
        // SAFETY: the caller's promise.
        match unsafe { self.stream.as_hip().run_routine(plan, &accesses, workspace, op.label()) } {
            Err(refusal) if refusal.code() == ErrorCode::NotSupported => Ok(false),
            queued => queued.map(|()| true).during(op),
        }
    }

    pub(crate) fn is_capturing(&self) -> Result<bool> {
        self.stream.is_capturing().during(self.op)
    }

    /// For work that has no way but through the host.
    #[cfg_attr(not(any(feature = "fft", feature = "linalg")), expect(dead_code))]
    pub(crate) fn refuse_capture(&self, what: &str) -> Result<()> {
        let op = self.op;
        ensure!(
            op,
            !self.is_capturing()?,
            Capture,
            "{what} goes through the host, so it cannot be captured"
        );
        Ok(())
    }
}

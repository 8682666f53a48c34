//! cuBLAS's side of [`Blas`].

use std::ffi::c_void;

use cudarc::cublas::sys::{
    self, cublasComputeType_t as Compute, cublasOperation_t as Operation, cublasStatus_t as Status,
    cudaDataType as Type,
};

use super::lt::Lt;
use crate::{
    DataType, Error, ErrorCode,
    backend::vendor::{Blas, Handle},
    blas::{GemmCall, Operand},
    error::{Result, ensure},
    library::{Library, Vendor},
};

pub(super) struct Cublas {
    lt: Lt,
}

impl Cublas {
    pub(super) fn load() -> Result<Self> {
        // Once it is loaded by its path, cudarc finds it by its name.
        let library = Library::find(
            Vendor::Nvidia,
            "cuBLAS",
            &["libcublas.so.13", "libcublas.so.12", "libcublas.so"],
        )?;
        // SAFETY: this only tries to open the library.
        let found = unsafe { sys::is_culib_present() };
        ensure!(
            found,
            NotSupported,
            "{} is not a version that cudarc's feature finds",
            library.path().display()
        );
        Ok(Self { lt: Lt::load(&library)? })
    }
}

pub(super) fn check(status: Status) -> Result<()> {
    let code = match status {
        Status::CUBLAS_STATUS_SUCCESS => return Ok(()),
        Status::CUBLAS_STATUS_ALLOC_FAILED => ErrorCode::OutOfMemory,
        Status::CUBLAS_STATUS_INVALID_VALUE => ErrorCode::InvalidValue,
        Status::CUBLAS_STATUS_NOT_SUPPORTED | Status::CUBLAS_STATUS_ARCH_MISMATCH => {
            ErrorCode::NotSupported
        }
        Status::CUBLAS_STATUS_NOT_INITIALIZED => ErrorCode::NotInitialized,
        _ => ErrorCode::LaunchFailure,
    };
    Err(Error::new(code, format!("cuBLAS failed with {status:?}")))
}

/// The type of the elements, and of the sums.
pub(super) fn types(call: &GemmCall) -> (Type, Compute) {
    match call.data_type {
        DataType::F16 => (Type::CUDA_R_16F, Compute::CUBLAS_COMPUTE_32F),
        DataType::BF16 => (Type::CUDA_R_16BF, Compute::CUBLAS_COMPUTE_32F),
        DataType::F32 if call.tf32 => (Type::CUDA_R_32F, Compute::CUBLAS_COMPUTE_32F_FAST_TF32),
        DataType::F32 => (Type::CUDA_R_32F, Compute::CUBLAS_COMPUTE_32F),
        DataType::F64 => (Type::CUDA_R_64F, Compute::CUBLAS_COMPUTE_64F),
    }
}

pub(super) fn operation(operand: Operand) -> Operation {
    if operand.transposed { Operation::CUBLAS_OP_T } else { Operation::CUBLAS_OP_N }
}

impl Blas for Cublas {
    fn create(&self) -> Result<Handle> {
        let mut handle = Handle::default();
        // SAFETY: the library is loaded, and the second call gets the handle that the first made.
        unsafe {
            check(sys::cublasCreate_v2(handle.slot()))?;
            // Partial sums of a split product stay in float32.
            check(sys::cublasSetMathMode(
                handle.get(),
                sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION,
            ))?;
        }
        Ok(handle)
    }

    unsafe fn bind(
        &self,
        handle: Handle,
        stream: Handle,
        workspace: u64,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise. Setting the stream resets the workspace, so it comes first.
        unsafe {
            check(sys::cublasSetStream_v2(handle.get(), stream.get()))?;
            check(sys::cublasSetWorkspace_v2(handle.get(), workspace as *mut c_void, bytes))
        }
    }

    unsafe fn gemm(&self, handle: Handle, call: &GemmCall) -> Result<()> {
        let GemmCall { sizes: [m, n, k], operands: [a, b, c], batch, .. } = *call;
        let (element, compute) = types(call);
        let scales = call.scales();
        let [alpha, beta] = scales.each_ref().map(|scale| scale.as_ptr().cast());
        let [at_a, at_b, at_c] = [a, b, c].map(|operand| operand.address as *mut c_void);
        let (handle, algorithm) = (handle.get(), sys::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT);
        // SAFETY: the caller's promise; the scales are read before the call returns.
        #[rustfmt::skip]
        let status = unsafe {
            if batch == 1 {
                sys::cublasGemmEx(
                    handle, operation(a), operation(b), m, n, k,
                    alpha, at_a, element, a.leading, at_b, element, b.leading,
                    beta, at_c, element, c.leading, compute, algorithm,
                )
            } else {
                sys::cublasGemmStridedBatchedEx(
                    handle, operation(a), operation(b), m, n, k,
                    alpha, at_a, element, a.leading, a.batch_stride, at_b, element, b.leading, b.batch_stride,
                    beta, at_c, element, c.leading, c.batch_stride, batch, compute, algorithm,
                )
            }
        };
        check(status)
    }

    unsafe fn gemm_with_bias(
        &self,
        handle: Handle,
        call: &GemmCall,
        bias: u64,
        stream: Handle,
        workspace: (u64, usize),
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.lt.multiply(handle, call, bias, stream, workspace) }
    }
}

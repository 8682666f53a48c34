//! The part of the CUDA driver that we call.
//!
//! The types are cudarc's. Its functions would come from the first `libcuda.so` on the loader's
//! path, which is often the toolkit's stub, so these are looked up in the driver that we chose.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use cudarc::driver::sys::{
    CUDA_MEMCPY2D, CUcontext, CUdevice_attribute, CUevent, CUfunction, CUfunction_attribute,
    CUgraph, CUgraphEdgeData, CUgraphExec, CUgraphNode, CUhostFn, CUlaunchConfig, CUmodule,
    CUresult, CUstream, CUstreamCaptureMode, CUstreamCaptureStatus,
};

use crate::{
    error::{Error, ErrorCode, Result},
    library::Library,
};

/// A `CUresult`. A newer driver can give values that cudarc's enum lacks.
type Status = c_int;

macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?);)+) => {
        /// A function that the library lacks is an error when it is called. Programs that stand
        /// between us and the driver, such as those that share a GPU, often export only a part.
        #[expect(non_snake_case, reason = "these are the library's names")]
        pub(super) struct Api {
            describe: Result<unsafe extern "C" fn(Status, *mut *const c_char) -> Status>,
            $($name: Result<unsafe extern "C" fn($($type),*) -> Status>,)+
        }

        #[expect(non_snake_case, clippy::too_many_arguments, reason = "these are the library's")]
        impl Api {
            pub(super) fn bind(library: &Library) -> Self {
                // SAFETY: the types are those in cuda.h.
                unsafe {
                    Self {
                        describe: library.function("cuGetErrorString"),
                        $($name: library.function(stringify!($name)),)+
                    }
                }
            }

            $(#[inline]
            pub(super) unsafe fn $name(&self, $($parameter: $type),*) -> Result<()> {
                let function = self.$name.as_ref().map_err(Error::clone)?;
                // SAFETY: the caller's promise.
                match unsafe { function($($parameter),*) } {
                    0 => Ok(()),
                    status => Err(self.failure(status)),
                }
            })+
        }
    };
}

functions! {
    fn cuInit(flags: c_uint);
    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: c_int);
    fn cuDeviceGetName(name: *mut c_char, len: c_int, device: c_int);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: c_int);
    fn cuDeviceCanAccessPeer(can: *mut c_int, device: c_int, peer: c_int);
    fn cuDevicePrimaryCtxRetain(out: *mut CUcontext, device: c_int);
    fn cuCtxGetCurrent(out: *mut CUcontext);
    fn cuCtxSetCurrent(context: CUcontext);
    fn cuCtxEnablePeerAccess(peer: CUcontext, flags: c_uint);

    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuMemAlloc_v2(address: *mut u64, bytes: usize);
    fn cuMemHostAlloc(address: *mut *mut c_void, bytes: usize, flags: c_uint);
    fn cuMemFree_v2(address: u64);
    fn cuMemFreeHost(address: *mut c_void);

    fn cuStreamCreateWithPriority(out: *mut CUstream, flags: c_uint, priority: c_int);
    fn cuStreamDestroy_v2(stream: CUstream);
    fn cuStreamQuery(stream: CUstream);
    fn cuStreamSynchronize(stream: CUstream);
    fn cuCtxSynchronize();
    fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);

    fn cuEventCreate(out: *mut CUevent, flags: c_uint);
    fn cuEventDestroy_v2(event: CUevent);
    fn cuEventRecord(event: CUevent, stream: CUstream);
    fn cuEventQuery(event: CUevent);
    fn cuEventSynchronize(event: CUevent);
    fn cuEventElapsedTime(millis: *mut f32, start: CUevent, end: CUevent);

    fn cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    fn cuModuleUnload(module: CUmodule);
    fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    fn cuModuleGetGlobal_v2(
        address: *mut u64, bytes: *mut usize, module: CUmodule, name: *const c_char,
    );
    fn cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction);
    fn cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
    fn cuFuncGetParamInfo(function: CUfunction, index: usize, offset: *mut usize, size: *mut usize);
    fn cuLaunchKernelEx(
        config: *const CUlaunchConfig, function: CUfunction, args: *mut *mut c_void,
        extra: *mut *mut c_void,
    );

    fn cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: CUstream);
    fn cuMemcpy2DAsync_v2(rows: *const CUDA_MEMCPY2D, stream: CUstream);
    fn cuMemsetD8Async(to: u64, value: u8, count: usize, stream: CUstream);
    fn cuMemsetD16Async(to: u64, value: u16, count: usize, stream: CUstream);
    fn cuMemsetD32Async(to: u64, value: c_uint, count: usize, stream: CUstream);
    fn cuMemsetD2D8Async(
        to: u64, pitch: usize, value: u8, width: usize, rows: usize, stream: CUstream,
    );
    fn cuMemsetD2D16Async(
        to: u64, pitch: usize, value: u16, width: usize, rows: usize, stream: CUstream,
    );
    fn cuMemsetD2D32Async(
        to: u64, pitch: usize, value: c_uint, width: usize, rows: usize, stream: CUstream,
    );
    fn cuLaunchHostFunc(stream: CUstream, function: CUhostFn, data: *mut c_void);

    fn cuStreamBeginCapture_v2(stream: CUstream, mode: CUstreamCaptureMode);
    fn cuStreamEndCapture(stream: CUstream, out: *mut CUgraph);
    fn cuStreamGetCaptureInfo_v3(
        stream: CUstream, status: *mut CUstreamCaptureStatus, id: *mut u64, graph: *mut CUgraph,
        nodes: *mut *const CUgraphNode, edges: *mut *const CUgraphEdgeData, count: *mut usize,
    );
    fn cuStreamUpdateCaptureDependencies_v2(
        stream: CUstream, nodes: *mut CUgraphNode, edges: *const CUgraphEdgeData, count: usize,
        flags: c_uint,
    );
    fn cuGraphAddEmptyNode(
        out: *mut CUgraphNode, graph: CUgraph, nodes: *const CUgraphNode, count: usize,
    );
    fn cuGraphAddEventRecordNode(
        out: *mut CUgraphNode, graph: CUgraph, nodes: *const CUgraphNode, count: usize,
        event: CUevent,
    );
    fn cuGraphAddEventWaitNode(
        out: *mut CUgraphNode, graph: CUgraph, nodes: *const CUgraphNode, count: usize,
        event: CUevent,
    );
    fn cuGraphAddChildGraphNode(
        out: *mut CUgraphNode, graph: CUgraph, nodes: *const CUgraphNode, count: usize,
        child: CUgraph,
    );
    fn cuGraphInstantiateWithFlags(out: *mut CUgraphExec, graph: CUgraph, flags: u64);
    fn cuGraphLaunch(exec: CUgraphExec, stream: CUstream);
    fn cuGraphDestroy(graph: CUgraph);
    fn cuGraphExecDestroy(exec: CUgraphExec);
}

impl Api {
    #[cold]
    fn failure(&self, status: Status) -> Error {
        const CLOSEST: [(CUresult, ErrorCode); 5] = [
            (CUresult::CUDA_ERROR_MISALIGNED_ADDRESS, ErrorCode::IllegalAddress),
            (CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE, ErrorCode::IllegalAddress),
            (CUresult::CUDA_ERROR_INVALID_PTX, ErrorCode::InvalidImage),
            (CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION, ErrorCode::InvalidImage),
            (CUresult::CUDA_ERROR_STUB_LIBRARY, ErrorCode::NoDevice),
        ];
        let closest = CLOSEST.iter().find(|&&(cudas, _)| cudas as Status == status);
        let code = closest.map(|&(_, code)| code).or(ErrorCode::from_raw(status));
        if code == Some(ErrorCode::NotReady) {
            return Error::new(ErrorCode::NotReady, "");
        }
        let mut text = c"unknown error".as_ptr();
        // SAFETY: the driver stores a pointer to a static string, or null if it has none.
        let text = unsafe {
            let known = self.describe.as_ref().is_ok_and(|get| get(status, &raw mut text) == 0);
            if known { CStr::from_ptr(text) } else { c"unknown error" }
        };
        let message = format!("{} (CUDA error {status})", text.to_string_lossy());
        Error::new(code.unwrap_or(ErrorCode::Unknown), message)
    }
}

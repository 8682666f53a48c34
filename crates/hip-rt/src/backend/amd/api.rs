//! The part of libamdhip64 that we call. All of it is the same in ROCm 6 and 7.

use std::ffi::{c_char, c_int, c_uint, c_void};

use crate::{
    backend::vendor::{Handle, HostCallback},
    error::Result,
    library::Library,
};

/// A `hipError_t`.
pub(super) type Status = c_int;

pub(super) const HOST_MALLOC_PORTABLE: c_uint = 1;
pub(super) const HOST_MALLOC_MAPPED: c_uint = 2;
pub(super) const STREAM_NON_BLOCKING: c_uint = 1;
pub(super) const EVENT_BLOCKING_SYNC: c_uint = 1;
pub(super) const EVENT_DISABLE_TIMING: c_uint = 2;
pub(super) const FUNC_MAX_THREADS_PER_BLOCK: c_int = 0;
pub(super) const FUNC_SHARED_SIZE_BYTES: c_int = 1;
pub(super) const MEMCPY_DEFAULT: c_int = 4;
pub(super) const CAPTURE_MODE_RELAXED: c_int = 2;
pub(super) const SET_CAPTURE_DEPENDENCIES: c_uint = 1;

/// `hipDeviceProp_tR0600`, with the fields that we do not read left as padding.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Properties {
    pub(super) name: [u8; 256],
    _identity: [u8; 32],
    pub(super) total_memory: usize,
    pub(super) shared_memory_per_block: usize,
    _registers: u32,
    pub(super) warp_size: u32,
    _pitch: usize,
    pub(super) max_threads_per_block: u32,
    pub(super) max_block: [u32; 3],
    pub(super) max_grid: [u32; 3],
    pub(super) clock_rate_khz: u32,
    _constant_memory: usize,
    pub(super) version: [u32; 2],
    _alignments: [u8; 20],
    pub(super) multiprocessors: u32,
    _textures: [u8; 224],
    pub(super) l2_cache_size: u32,
    _persisting_l2: u32,
    pub(super) max_threads_per_multiprocessor: u32,
    _features: [u8; 68],
    pub(super) shared_memory_per_block_opt_in: usize,
    _reserved: [u8; 456],
    pub(super) architecture: [u8; 256],
    _amd_only: [u8; 56],
}

const _: () = {
    use std::mem::offset_of;
    assert!(offset_of!(Properties, multiprocessors) == 388);
    assert!(offset_of!(Properties, l2_cache_size) == 616);
    assert!(offset_of!(Properties, shared_memory_per_block_opt_in) == 696);
    assert!(offset_of!(Properties, architecture) == 1160);
    assert!(size_of::<Properties>() == 1472);
};

macro_rules! functions {
    ($(#[$doc:meta])* $api:ident: $(fn $name:ident($($parameter:ty),* $(,)?) -> $result:ty;)+) => {
        $(#[$doc])*
        #[expect(non_snake_case, reason = "these are the library's names")]
        pub(super) struct $api {
            $(pub(super) $name: unsafe extern "C" fn($($parameter),*) -> $result,)+
        }

        impl $api {
            /// Looks up every function, so that none can turn out to be missing later.
            pub(super) fn bind(library: &Library) -> Result<Self> {
                // SAFETY: the types are those in hip_runtime_api.h, where a handle is a pointer.
                unsafe { Ok(Self { $($name: library.function(stringify!($name))?,)+ }) }
            }
        }
    };
}

functions! {
    Api:
    fn hipInit(c_uint) -> Status;
    fn hipGetErrorString(Status) -> *const c_char;
    fn hipGetDeviceCount(*mut c_int) -> Status;
    fn hipGetDevice(*mut c_int) -> Status;
    fn hipSetDevice(c_int) -> Status;
    fn hipGetDevicePropertiesR0600(*mut Properties, c_int) -> Status;
    fn hipDeviceGetStreamPriorityRange(*mut c_int, *mut c_int) -> Status;

    fn hipMemGetInfo(*mut usize, *mut usize) -> Status;
    fn hipMalloc(*mut u64, usize) -> Status;
    fn hipHostMalloc(*mut u64, usize, c_uint) -> Status;
    fn hipFree(u64) -> Status;
    fn hipHostFree(u64) -> Status;

    fn hipStreamCreateWithPriority(*mut Handle, c_uint, c_int) -> Status;
    fn hipStreamDestroy(Handle) -> Status;
    fn hipStreamQuery(Handle) -> Status;
    fn hipStreamSynchronize(Handle) -> Status;
    fn hipDeviceSynchronize() -> Status;
    fn hipStreamWaitEvent(Handle, Handle, c_uint) -> Status;

    fn hipEventCreateWithFlags(*mut Handle, c_uint) -> Status;
    fn hipEventDestroy(Handle) -> Status;
    fn hipEventRecord(Handle, Handle) -> Status;
    fn hipEventQuery(Handle) -> Status;
    fn hipEventSynchronize(Handle) -> Status;
    fn hipEventElapsedTime(*mut f32, Handle, Handle) -> Status;

    fn hipModuleLoadData(*mut Handle, *const u8) -> Status;
    fn hipModuleUnload(Handle) -> Status;
    fn hipModuleGetFunction(*mut Handle, Handle, *const c_char) -> Status;
    fn hipModuleGetGlobal(*mut u64, *mut usize, Handle, *const c_char) -> Status;
    fn hipFuncGetAttribute(*mut c_int, c_int, Handle) -> Status;
    fn hipModuleLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *mut *mut c_void, *mut *mut c_void,
    ) -> Status;

    fn hipMemcpyAsync(u64, u64, usize, c_int, Handle) -> Status;
    fn hipMemcpy2DAsync(u64, usize, u64, usize, usize, usize, c_int, Handle) -> Status;
    fn hipMemsetD8Async(u64, u8, usize, Handle) -> Status;
    fn hipMemsetD16Async(u64, u16, usize, Handle) -> Status;
    fn hipMemsetD32Async(u64, c_int, usize, Handle) -> Status;
    fn hipMemset2DAsync(u64, usize, c_int, usize, usize, Handle) -> Status;
    fn hipLaunchHostFunc(Handle, HostCallback, *mut c_void) -> Status;

    fn hipStreamBeginCapture(Handle, c_int) -> Status;
    fn hipStreamEndCapture(Handle, *mut Handle) -> Status;
    fn hipStreamGetCaptureInfo_v2(
        Handle, *mut c_int, *mut u64, *mut Handle, *mut *const Handle, *mut usize,
    ) -> Status;
    fn hipStreamUpdateCaptureDependencies(Handle, *const Handle, usize, c_uint) -> Status;
    fn hipGraphAddEmptyNode(*mut Handle, Handle, *const Handle, usize) -> Status;
    fn hipGraphAddEventRecordNode(*mut Handle, Handle, *const Handle, usize, Handle) -> Status;
    fn hipGraphAddEventWaitNode(*mut Handle, Handle, *const Handle, usize, Handle) -> Status;
    fn hipGraphAddChildGraphNode(*mut Handle, Handle, *const Handle, usize, Handle) -> Status;
    fn hipGraphInstantiateWithFlags(*mut Handle, Handle, u64) -> Status;
    fn hipGraphLaunch(Handle, Handle) -> Status;
    fn hipGraphDestroy(Handle) -> Status;
    fn hipGraphExecDestroy(Handle) -> Status;
}

functions! {
    /// ROCm has these, and hip-rt's own C library, which can stand in for it, has no peer access.
    PeerApi:
    fn hipDeviceCanAccessPeer(*mut c_int, c_int, c_int) -> Status;
    fn hipDeviceEnablePeerAccess(c_int, c_uint) -> Status;
    fn hipGetLastError() -> Status;
}

//! NVIDIA GPUs, through the CUDA driver and cuBLAS, both loaded at run time.

mod driver;

use std::{
    ffi::{CStr, c_char},
    sync::{Arc, OnceLock},
};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::{
    Backend,
    vendor::{Blas, Handle, Vendor},
};
use crate::{
    DeviceProperties, Error, ErrorCode,
    error::{Result, ensure, error},
    library::Library,
};

/// The oldest driver that has all that we call, as 1000 × major + 10 × minor.
const OLDEST: i32 = 12_040;

pub(super) fn open() -> Result<Arc<dyn Backend>> {
    static BACKEND: OnceLock<Result<Arc<dyn Backend>>> = OnceLock::new();
    BACKEND.get_or_init(|| Cuda::load().map(Vendor::leak)).clone()
}

struct Cuda {
    devices: Vec<DeviceProperties>,
    /// Each device's primary context, which other libraries share. Made on first use.
    contexts: Vec<OnceLock<Handle>>,
    /// cudarc's name for this function depends on its version feature.
    elapsed: unsafe extern "C" fn(*mut f32, sys::CUevent, sys::CUevent) -> CUresult,
    blas: OnceLock<Result<Blas>>,
}

impl Cuda {
    fn load() -> Result<Self> {
        // cudarc panics if the library or a function is missing, so look first. A driver is on the
        // loader's path, and a copy in a toolkit's folder would not be the one that cudarc calls.
        let library = Library::open("libcuda.so.1".as_ref());
        // SAFETY: this only tries to open the driver's library.
        let library = library.ok().filter(|_| unsafe { sys::is_culib_present() });
        let library = library.ok_or_else(|| {
            error!(NoDevice, "libcuda.so.1 was not found: install NVIDIA's driver, 550 or later")
        })?;
        let (mut version, mut count) = (0, 0);
        // SAFETY: every driver has these functions, with these types, and the pointers are valid.
        let elapsed = unsafe {
            let get_version: unsafe extern "C" fn(*mut i32) -> CUresult =
                library.function("cuDriverGetVersion")?;
            check(get_version(&raw mut version))?;
            let (major, minor) = (version / 1000, version % 1000 / 10);
            ensure!(
                version >= OLDEST,
                InsufficientDriver,
                "the NVIDIA driver supports CUDA {major}.{minor}: update it to 550 or later, for CUDA 12.4"
            );
            check(sys::cuInit(0))?;
            check(sys::cuDeviceGetCount(&raw mut count))?;
            library.function("cuEventElapsedTime")?
        };
        ensure!(count > 0, NoDevice, "the driver sees no GPU");
        let devices = (0..count).map(properties).collect::<Result<Vec<_>>>()?;
        let contexts = devices.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { devices, contexts, elapsed, blas: OnceLock::new() })
    }
}

fn properties(device: i32) -> Result<DeviceProperties> {
    let get = |attribute| {
        let mut value = 0;
        // SAFETY: the driver has started, and a device's handle is its index.
        check(unsafe { sys::cuDeviceGetAttribute(&raw mut value, attribute, device) })
            .map(|()| value.unsigned_abs())
    };
    let three = |attributes: [Attribute; 3]| {
        Ok::<_, Error>([get(attributes[0])?, get(attributes[1])?, get(attributes[2])?].into())
    };
    let (mut name, mut total_memory) = ([0 as c_char; 256], 0);
    // SAFETY: the driver writes at most 255 bytes of the name, so the last stays zero.
    let name = unsafe {
        check(sys::cuDeviceGetName(name.as_mut_ptr(), 255, device))?;
        check(sys::cuDeviceTotalMem_v2(&raw mut total_memory, device))?;
        CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned()
    };
    let major = get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = get(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    Ok(DeviceProperties {
        name,
        target: format!("sm_{major}{minor}").parse()?,
        total_memory,
        compute_capability: (major, minor),
        multiprocessors: get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        max_threads_per_multiprocessor: get(
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
        )?,
        max_threads_per_block: get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        max_block: three([
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
        ])?,
        max_grid: three([
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
        ])?,
        warp_size: get(Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        max_shared_memory_per_block: get(
            Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
        )? as usize,
        l2_cache_size: get(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)? as usize,
        clock_rate_khz: get(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
        // Asking needs a context, which costs half a gigabyte. Every GPU since Volta answers this,
        // and the driver clamps a priority that it does not have.
        priority_range: (0, -5),
    })
}

#[inline]
fn check(result: CUresult) -> Result<()> {
    if result == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(failure(result)) }
}

#[cold]
fn failure(result: CUresult) -> Error {
    let code = match result {
        CUresult::CUDA_ERROR_NOT_READY => return Error::new(ErrorCode::NotReady, ""),
        CUresult::CUDA_ERROR_MISALIGNED_ADDRESS | CUresult::CUDA_ERROR_INVALID_ADDRESS_SPACE => {
            ErrorCode::IllegalAddress
        }
        CUresult::CUDA_ERROR_INVALID_PTX | CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            ErrorCode::InvalidImage
        }
        CUresult::CUDA_ERROR_STUB_LIBRARY => {
            return error!(NoDevice, "libcuda is the toolkit's stub, not a driver");
        }
        other => ErrorCode::from_raw(other as i32).unwrap_or(ErrorCode::Unknown),
    };
    let mut text = c"unknown error".as_ptr();
    // SAFETY: the driver stores a pointer to a static string, or null if it has none.
    let text = unsafe {
        let known = sys::cuGetErrorString(result, &raw mut text) == CUresult::CUDA_SUCCESS;
        if known { CStr::from_ptr(text) } else { c"unknown error" }
    };
    Error::new(code, format!("{} (CUDA error {})", text.to_string_lossy(), result as i32))
}

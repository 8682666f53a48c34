//! NVIDIA GPUs, through the CUDA driver and cuBLAS, both loaded at run time.

mod api;
mod driver;

use std::{
    ffi::{CStr, c_char},
    sync::{Arc, OnceLock},
};

use cudarc::driver::sys::CUdevice_attribute as Attribute;

use self::api::Api;
use super::{
    Backend, DeviceProperties,
    vendor::{Handle, Vendor},
};
use crate::{
    error::{Error, ErrorCode, Result, ensure},
    library::cuda::{self, Version},
};

/// The oldest driver that has all that we call.
const OLDEST: Version = Version(12, 4);

pub(super) fn open() -> Result<Arc<dyn Backend>> {
    static BACKEND: OnceLock<Result<Arc<dyn Backend>>> = OnceLock::new();
    BACKEND.get_or_init(|| Cuda::load().map(Vendor::leak)).clone()
}

struct Cuda {
    api: Api,
    version: Version,
    devices: Vec<DeviceProperties>,
    /// Each device's primary context, which other libraries share. Made on first use.
    contexts: Vec<OnceLock<Handle>>,
}

impl Cuda {
    fn load() -> Result<Self> {
        let &(ref library, version) = cuda::driver()?;
        ensure!(
            version >= OLDEST,
            InsufficientDriver,
            "the NVIDIA driver supports CUDA {version}: update it to 550 or later, for CUDA {OLDEST}"
        );
        let api = Api::bind(library);
        // SAFETY: these calls have no conditions but a valid pointer.
        let count = unsafe {
            api.cuInit(0)?;
            output(|count| api.cuDeviceGetCount(count))?
        };
        ensure!(count > 0, NoDevice, "the driver sees no GPU");
        let devices = (0..count).map(|at| properties(&api, at)).collect::<Result<Vec<_>>>()?;
        let contexts = devices.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { api, version, devices, contexts })
    }

    /// The driver calls code that is too new for it invalid, which does not tell the fix.
    fn explain_load(&self, why: Error) -> Error {
        if !matches!(why.code(), ErrorCode::InvalidImage | ErrorCode::NoBinaryForGpu) {
            return why;
        }
        let version @ Version(major, _) = self.version;
        let message = format!(
            "{why}: the driver is for CUDA {version}, so it loads only code for this GPU from \
             NVRTC {major} or older, and PTX from NVRTC {version} or older"
        );
        Error::new(why.code(), message)
    }
}

fn properties(api: &Api, device: i32) -> Result<DeviceProperties> {
    let get = |attribute| {
        // SAFETY: the driver has started, and a device's handle is its index.
        output(|value| unsafe { api.cuDeviceGetAttribute(value, attribute, device) })
            .map(i32::unsigned_abs)
    };
    let three = |attributes: [Attribute; 3]| {
        Ok::<_, Error>([get(attributes[0])?, get(attributes[1])?, get(attributes[2])?].into())
    };
    let (mut name, mut total_memory) = ([0 as c_char; 256], 0);
    // SAFETY: the driver writes at most 255 bytes of the name, so the last stays zero.
    let name = unsafe {
        api.cuDeviceGetName(name.as_mut_ptr(), 255, device)?;
        api.cuDeviceTotalMem_v2(&raw mut total_memory, device)?;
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

/// Gives the value that `call` stores.
fn output<T: Default>(call: impl FnOnce(&mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

//! AMD GPUs, through libamdhip64 and hipBLAS of ROCm 6 or 7, both loaded at run time.

mod api;
mod driver;
mod metadata;

use std::{
    ffi::{CStr, c_int},
    sync::{Arc, OnceLock},
};

use bytemuck::Zeroable;

use self::api::{Api, PeerApi, Properties, Status};
use super::{Backend, DeviceProperties, vendor::Vendor};
use crate::{
    error::{Error, ErrorCode, Result, ensure, error},
    library::{Library, Origin},
};

pub(super) fn open() -> Result<Arc<dyn Backend>> {
    static BACKEND: OnceLock<Result<Arc<dyn Backend>>> = OnceLock::new();
    BACKEND.get_or_init(|| Rocm::load().map(Vendor::leak)).clone()
}

struct Rocm {
    api: Api,
    devices: Vec<DeviceProperties>,
    /// The major version of HIP.
    version: c_int,
    peers: Option<PeerApi>,
}

impl Rocm {
    fn load() -> Result<Self> {
        // The last is only there to be told that it is too old.
        let names = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"];
        let library = Library::find(Origin::Rocm, "the HIP runtime", &names)
            .map_err(|why| error!(NoDevice, "{why}"))?;
        let mut version = 0;
        // SAFETY: every version has this function, with this type.
        unsafe {
            let get: unsafe extern "C" fn(*mut c_int) -> Status =
                library.function("hipRuntimeGetVersion")?;
            get(&raw mut version);
        }
        let (major, minor) = (version / 10_000_000, version / 100_000 % 100);
        let found = format!("HIP {major}.{minor} ({})", library.path().display());
        ensure!(major >= 6, InsufficientDriver, "{found} is too old: install ROCm 6 or 7");

        let (api, peers) = (Api::bind(&library)?, PeerApi::bind(&library).ok());
        let mut rocm = Self { api, devices: Vec::new(), version: major, peers };
        // SAFETY: these calls have no conditions but a valid pointer.
        let count = unsafe {
            rocm.check((rocm.api.hipInit)(0))
                .and_then(|()| rocm.output(|count| (rocm.api.hipGetDeviceCount)(count)))
        };
        // With no GPU, ROCm gives one of these two codes, depending on its version.
        let none = [ErrorCode::NoDevice, ErrorCode::InvalidDevice];
        let count =
            count.or_else(|why| if none.contains(&why.code()) { Ok(0) } else { Err(why) })?;
        ensure!(
            count > 0,
            NoDevice,
            "{found} sees no GPU: if there is one, check that this user can open /dev/kfd"
        );
        rocm.devices = (0..count).map(|device| rocm.properties(device)).collect::<Result<_>>()?;
        Ok(rocm)
    }

    fn properties(&self, device: c_int) -> Result<DeviceProperties> {
        let mut raw = Properties::zeroed();
        // SAFETY: the struct has the layout that this function's suffix stands for.
        self.check(unsafe { (self.api.hipGetDevicePropertiesR0600)(&raw mut raw, device) })?;
        let priority_range = self.output(|(lowest, highest): &mut (c_int, c_int)| {
            // SAFETY: both pointers are valid.
            unsafe { (self.api.hipDeviceGetStreamPriorityRange)(lowest, highest) }
        })?;
        let text = |bytes| CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy();
        Ok(DeviceProperties {
            name: text(&raw.name).into_owned(),
            target: text(&raw.architecture).parse()?,
            total_memory: raw.total_memory,
            compute_capability: raw.version.into(),
            multiprocessors: raw.multiprocessors,
            max_threads_per_multiprocessor: raw.max_threads_per_multiprocessor,
            max_threads_per_block: raw.max_threads_per_block,
            max_block: raw.max_block.into(),
            max_grid: raw.max_grid.into(),
            warp_size: raw.warp_size,
            max_shared_memory_per_block: raw
                .shared_memory_per_block
                .max(raw.shared_memory_per_block_opt_in),
            l2_cache_size: raw.l2_cache_size as usize,
            clock_rate_khz: raw.clock_rate_khz,
            priority_range,
        })
    }

    /// Gives the value that `call` stores.
    fn output<T: Default>(&self, call: impl FnOnce(&mut T) -> Status) -> Result<T> {
        let mut value = T::default();
        self.check(call(&mut value)).map(|()| value)
    }

    #[inline]
    fn check(&self, status: Status) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.failure(status)) }
    }

    #[cold]
    fn failure(&self, status: Status) -> Error {
        let code = ErrorCode::from_raw(status).unwrap_or(ErrorCode::Unknown);
        if code == ErrorCode::NotReady {
            return Error::new(code, "");
        }
        // SAFETY: the library gives a static string for any status.
        let text = unsafe { CStr::from_ptr((self.api.hipGetErrorString)(status)) };
        Error::new(code, format!("{} (HIP error {status})", text.to_string_lossy()))
    }
}

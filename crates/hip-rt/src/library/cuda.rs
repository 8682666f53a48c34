//! NVIDIA's driver library, whose version decides which of CUDA's other libraries can be used.

use std::{ffi::c_int, fmt, sync::LazyLock};

use super::{Library, Origin};
use crate::error::{Result, ensure, error};

/// The major and minor version of a CUDA release.
///
/// A driver runs the libraries and the machine code of every release up to its own major version,
/// but PTX only up to its own minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(pub(crate) c_int, pub(crate) c_int);

impl Version {
    /// The version of a library, from its `GetProperty` function.
    pub(crate) fn of(library: &Library, getter: &str) -> Result<Self> {
        // SAFETY: the function has this type in all of CUDA's libraries.
        let get: unsafe extern "C" fn(c_int, *mut c_int) -> c_int =
            unsafe { library.function(getter) }?;
        let part = |which| {
            let mut value = 0;
            // SAFETY: 0 asks for the major version, and 1 for the minor.
            let status = unsafe { get(which, &raw mut value) };
            ensure!(status == 0, NotSupported, "{getter} failed with status {status}");
            Ok(value)
        };
        Ok(Self(part(0)?, part(1)?))
    }

    /// The newest major version of CUDA that this driver can use with a GPU. CUDA 13 has dropped
    /// those before sm_75.
    pub(crate) fn newest_major(self, compute_capability: (u32, u32)) -> c_int {
        if compute_capability < (7, 5) { 12 } else { self.0 }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// The driver's library, and the release that it came with. This does not start the driver.
pub(crate) fn driver() -> Result<&'static (Library, Version)> {
    static DRIVER: LazyLock<Result<(Library, Version)>> = LazyLock::new(|| {
        // Plain `libcuda.so` is for linkers, and is often the toolkit's stub.
        let (names, cost) = (["libcuda.so.1"], |library: &_| version(library).map(|_| 0));
        let library = Library::choose(Origin::NvidiaDriver, "the driver", &names, cost)?;
        version(&library).map(|version| (library, version))
    });
    DRIVER.as_ref().map_err(|why| error!(NoDevice, "{why}"))
}

fn version(library: &Library) -> Result<Version> {
    /// What every function of the stub returns.
    const STUB_LIBRARY: c_int = 34;
    const NAME: &str = "cuDriverGetVersion";
    let mut version = 0;
    // SAFETY: every driver has this function, with this type.
    let status = unsafe {
        library.function::<unsafe extern "C" fn(*mut c_int) -> c_int>(NAME)?(&raw mut version)
    };
    let file = library.file_of(NAME)?;
    let file = file.display();
    ensure!(status != STUB_LIBRARY, NoDevice, "{file} is the toolkit's stub, not a driver");
    ensure!(status == 0, NoDevice, "{file} does not tell its version (CUDA error {status})");
    Ok(Version(version / 1000, version % 1000 / 10))
}

//! NCCL and RCCL, which have the same functions.

use std::{ffi::c_int, fmt, sync::OnceLock};

use super::{Library, Origin};
use crate::{
    base::BackendKind,
    error::{Error, Result, ensure, error},
};

/// The first version whose communicators need not block, which is what lets a call time out.
const OLDEST: c_int = 21400;

/// A back end's library of collectives. It displays as its name, version and file.
#[derive(Debug)]
pub struct Collectives {
    library: Library,
    description: String,
}

impl Collectives {
    /// Loads it on first use.
    pub fn of(backend: BackendKind) -> Result<&'static Self> {
        static LOADED: [OnceLock<Result<Collectives>>; 2] = [const { OnceLock::new() }; 2];
        let (cell, origin, name, file) = match backend {
            BackendKind::Nvidia => (&LOADED[0], Origin::Nccl, "NCCL", "libnccl.so.2"),
            BackendKind::Amd => (&LOADED[1], Origin::Rocm, "RCCL", "librccl.so.1"),
            BackendKind::Emulated => return Err(error!(NotSupported, "this back end has no NCCL")),
        };
        let loaded = cell.get_or_init(|| {
            let library = Library::choose(origin, name, &[file], |it| version(it).map(|_| 0))?;
            let (version, file) = (version(&library)?, library.file_of("ncclGetVersion")?);
            let [major, minor, patch] = [version / 10000, version / 100 % 100, version % 100];
            let description = format!("{name} {major}.{minor}.{patch} ({})", file.display());
            Ok(Self { library, description })
        });
        loaded.as_ref().map_err(Error::clone)
    }

    /// The function called `name`.
    ///
    /// # Safety
    ///
    /// `F` must be that function's pointer type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller's promise.
        unsafe { self.library.function(name) }
    }
}

fn version(library: &Library) -> Result<c_int> {
    let mut version = 0;
    // SAFETY: the function has this type in every version.
    unsafe {
        library.function::<unsafe extern "C" fn(*mut c_int) -> c_int>("ncclGetVersion")?(
            &raw mut version,
        )
    };
    let path = library.path().display();
    ensure!(version >= OLDEST, NotSupported, "{path} is older than version 2.14");
    Ok(version)
}

impl fmt::Display for Collectives {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

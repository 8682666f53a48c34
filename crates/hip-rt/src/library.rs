//! Finds the vendors' shared libraries at run time.

use std::{
    env, mem,
    path::{Path, PathBuf},
};

use crate::error::{Result, error};

/// Whose library it is, which decides where to look.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Vendor {
    Nvidia,
    Amd,
}

/// A shared library that stays loaded until the process ends.
#[derive(Clone, Debug)]
pub(crate) struct Library {
    handle: &'static libloading::Library,
    path: PathBuf,
}

impl Library {
    /// Loads the first of the files `names` that is in a folder that the user has named, on the
    /// loader's path, in the usual folders or in the active Python environment, in that order.
    ///
    /// `what` names the library in the error.
    pub(crate) fn find(vendor: Vendor, what: &str, names: &[&str]) -> Result<Self> {
        let mut broken = None;
        for folder in vendor.folders() {
            for path in names.iter().map(|name| folder.join(name)) {
                match Self::open(&path) {
                    Ok(library) => return Ok(library),
                    Err(why) if path.is_absolute() && path.exists() => {
                        broken = broken.or(Some(why))
                    }
                    Err(_) => {}
                }
            }
        }
        let (names, fix) = (names.join(", "), vendor.fix());
        Err(broken.unwrap_or_else(|| {
            error!(SharedObjectInitFailed, "{what} ({names}) was not found: {fix}")
        }))
    }

    /// Loads one file.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        // SAFETY: loading runs the library's initialisers. These are the vendors' own libraries,
        // or what the user has put in their place, and they are never unloaded.
        match unsafe { libloading::Library::new(path) } {
            Ok(library) => Ok(Self { handle: Box::leak(Box::new(library)), path: path.into() }),
            Err(why) => {
                let why =
                    std::error::Error::source(&why).map_or(why.to_string(), ToString::to_string);
                Err(error!(SharedObjectInitFailed, "cannot load {}: {why}", path.display()))
            }
        }
    }

    /// The path that was loaded: a bare file name if the loader found it.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The function called `name`.
    ///
    /// # Safety
    ///
    /// `F` must be that function's pointer type.
    pub(crate) unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        const { assert!(size_of::<F>() == size_of::<*const ()>()) };
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        self.address(name).map(|address| unsafe { mem::transmute_copy(&address) })
    }

    /// Not generic, so that it is compiled once for all the functions.
    fn address(&self, name: &str) -> Result<*const ()> {
        // SAFETY: any symbol's address can be read as a raw pointer.
        let symbol = unsafe { self.handle.get::<*const ()>(name.as_bytes()) };
        symbol.map(|symbol| *symbol).map_err(|_| {
            let path = self.path.display();
            error!(SharedObjectSymbolNotFound, "{path} has no {name}: install a newer version")
        })
    }
}

impl Vendor {
    /// The folders to try. The empty one stands for the loader's own search.
    fn folders(self) -> Vec<PathBuf> {
        let (variables, usual) = match self {
            Self::Nvidia => (["CUDA_HOME", "CUDA_PATH"], &["/usr/local/cuda", "/opt/cuda"][..]),
            Self::Amd => (["ROCM_PATH", "HIP_PATH"], &["/opt/rocm"][..]),
        };
        let libraries = |root: PathBuf| [root.join("lib64"), root.join("lib")];
        let mut folders: Vec<_> = roots(variables).flat_map(libraries).collect();
        folders.push(PathBuf::new());
        folders.extend(usual.iter().map(PathBuf::from).flat_map(libraries));
        for lib in roots(["VIRTUAL_ENV", "CONDA_PREFIX"]).map(|root| root.join("lib")) {
            let packages =
                children(&lib).flat_map(|python| children(&python.join("site-packages/nvidia")));
            folders.extend(packages.map(|package| package.join("lib")));
            folders.push(lib);
        }
        folders
    }

    fn fix(self) -> &'static str {
        match self {
            Self::Nvidia => {
                "install the CUDA toolkit and set CUDA_HOME, or activate a Python environment that has PyTorch"
            }
            Self::Amd => "install ROCm 6 or 7 and set ROCM_PATH",
        }
    }
}

fn roots(variables: [&str; 2]) -> impl Iterator<Item = PathBuf> {
    variables.into_iter().filter_map(env::var_os).filter(|root| !root.is_empty()).map(PathBuf::from)
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

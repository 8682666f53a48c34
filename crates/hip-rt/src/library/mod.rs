//! Finds the vendors' shared libraries at run time, and chooses among those that it finds.

pub(crate) mod collectives;
pub(crate) mod cuda;
mod folders;

use std::{
    ffi::{CStr, OsStr},
    mem::{self, ManuallyDrop, MaybeUninit},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

pub(crate) use self::folders::Origin;
use crate::error::{Error, Result, error};

/// A shared library. It stays loaded until the process ends, even if this is dropped.
#[derive(Debug)]
pub(crate) struct Library {
    handle: ManuallyDrop<libloading::Library>,
    path: PathBuf,
}

impl Library {
    /// Loads the first of the files `names` that is in the origin's folders. `what` names the
    /// library in the error.
    pub(crate) fn find(origin: Origin, what: &str, names: &[&str]) -> Result<Self> {
        Self::choose(origin, what, names, |_| Ok(0))
    }

    /// Like [`find`](Self::find), but loads the first library whose `cost` is the least. A cost of
    /// 0 ends the search, so that most processes look at one file. An error rules a library out.
    ///
    /// `cost` must keep nothing of the library. Each is unloaded before the next is tried, since
    /// the loader would give it to whoever asks for its name, as cuBLAS asks for cuBLASLt.
    pub(crate) fn choose(
        origin: Origin,
        what: &str,
        names: &[&str],
        cost: impl Fn(&Self) -> Result<u32>,
    ) -> Result<Self> {
        let (mut costs, mut refusals) = (Vec::new(), Vec::new());
        for path in origin.files(names) {
            let library = match Self::open(&path) {
                Ok(library) => library,
                // The loader does not say whether a bare name is broken or just not there.
                Err(why) => {
                    refusals.extend(path.is_absolute().then_some(why));
                    continue;
                }
            };
            match cost(&library) {
                Ok(0) => return Ok(library),
                Ok(cost) => costs.push((cost, path)),
                Err(why) if refusals.contains(&why) => {}
                Err(why) => refusals.push(why),
            }
            drop(ManuallyDrop::into_inner(library.handle));
        }
        if let Some((_, path)) = costs.iter().min_by_key(|(cost, _)| *cost) {
            return Self::open(path);
        }
        let (names, fix) = (names.join(", "), origin.fix());
        let Some(first) = refusals.first() else {
            return Err(error!(SharedObjectInitFailed, "{what} ({names}) was not found: {fix}"));
        };
        let reasons = Vec::from_iter(refusals.iter().map(Error::message)).join("; ");
        Err(Error::new(first.code(), format!("{what} ({names}) cannot be used ({reasons}): {fix}")))
    }

    /// Loads one file.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        // SAFETY: loading runs the library's initialisers. These are the vendors' own libraries,
        // or what the user has put in their place.
        match unsafe { libloading::Library::new(path) } {
            Ok(library) => Ok(Self { handle: ManuallyDrop::new(library), path: path.into() }),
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

    /// The file that defines `symbol`: this library's, or that of one which it links.
    pub(crate) fn file_of(&self, symbol: &str) -> Result<PathBuf> {
        let (address, mut place) = (self.address(symbol)?, MaybeUninit::uninit());
        // SAFETY: on success the call has filled `place`, whose name lives as long as the library.
        unsafe {
            if libc::dladdr(address.cast(), place.as_mut_ptr()) == 0 {
                return Ok(self.path.clone());
            }
            let name = CStr::from_ptr(place.assume_init().dli_fname);
            Ok(OsStr::from_bytes(name.to_bytes()).into())
        }
    }

    /// The function called `name`.
    ///
    /// # Safety
    ///
    /// `F` must be that function's pointer type.
    pub(crate) unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        const { assert!(size_of::<F>() == size_of::<*const ()>()) };
        // SAFETY: the caller vouches for the type, and a chosen library is never unloaded.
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

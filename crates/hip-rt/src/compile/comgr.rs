//! Asks hiprtc's compiler which targets it knows, since any other would crash the process.

use std::{
    ffi::{CStr, CString, c_char, c_int},
    path::PathBuf,
    ptr,
};

use super::Target;
use crate::{
    error::{Result, ensure},
    library::{Library, Origin},
};

type Status = c_int;

/// AMD's code object manager.
pub(super) struct Comgr {
    /// Its own file, and LLVM's where that is apart.
    pub(super) files: Vec<PathBuf>,
    /// Such as `gfx90a`.
    processors: Vec<String>,
    describe: unsafe extern "C" fn(*const c_char, *mut u64) -> Status,
    destroy: unsafe extern "C" fn(u64) -> Status,
}

const TRIPLE: &str = "amdgcn-amd-amdhsa--";

impl Comgr {
    pub(super) fn load() -> Result<Self> {
        let names = ["libamd_comgr.so.3", "libamd_comgr.so.2"];
        let library = Library::find(Origin::Rocm, "hiprtc's code object manager", &names)?;
        // SAFETY: the types are those in amd_comgr.h, and the names that it gives are static.
        unsafe {
            let count_of: unsafe extern "C" fn(*mut usize) -> Status =
                library.function("amd_comgr_get_isa_count")?;
            let name_of: unsafe extern "C" fn(usize, *mut *const c_char) -> Status =
                library.function("amd_comgr_get_isa_name")?;
            let mut count = 0;
            count_of(&mut count);
            let processor = |index| {
                let mut name = ptr::null();
                let name = (name_of(index, &mut name) == 0).then(|| CStr::from_ptr(name))?;
                let name = name.to_str().ok()?.strip_prefix(TRIPLE)?;
                // ROCm 6 lists these families, and then aborts on them. No GPU reports one.
                (!name.ends_with("-generic")).then(|| name.to_owned())
            };
            let symbols = ["amd_comgr_get_isa_count", "LLVMContextCreate"].into_iter();
            Ok(Self {
                files: symbols.filter_map(|symbol| library.file_of(symbol).ok()).collect(),
                processors: (0..count).filter_map(processor).collect(),
                describe: library.function("amd_comgr_get_isa_metadata")?,
                destroy: library.function("amd_comgr_destroy_metadata")?,
            })
        }
    }

    pub(super) fn check(&self, target: &Target) -> Result<()> {
        let name = target.to_string();
        let processor = name.split(':').next().unwrap_or_default();
        ensure!(
            self.processors.iter().any(|known| known == processor),
            NotSupported,
            "hiprtc does not know {processor}: install a newer ROCm, or pick one of {}",
            self.processors.join(", ")
        );
        let full = CString::new(format!("{TRIPLE}{name}")).expect("a target has no zero byte");
        let mut description = 0;
        // SAFETY: the name outlives the call, and a description that was made is destroyed once.
        let known = unsafe {
            (self.describe)(full.as_ptr(), &raw mut description) == 0
                && (self.destroy)(description) == 0
        };
        ensure!(
            known,
            NotSupported,
            "{name} has a feature that {processor} lacks, or one not written as in gfx90a:xnack-"
        );
        Ok(())
    }
}

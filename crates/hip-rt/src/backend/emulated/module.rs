//! Modules, which are shared libraries of the host's, and their kernels.

use std::{
    env,
    ffi::{CStr, CString, c_void},
    io::Write,
    slice,
    sync::Arc,
};

use elf::{ElfBytes, endian::AnyEndian};

use super::{
    abi::{self, KernelEntry, Run},
    sanitizer::{Image, Sanitizer},
};
use crate::{
    backend::{KernelInfo, NativeKernel, NativeModule},
    compile::{KERNEL_PREFIX, Object},
    error::{Result, ensure, error},
};

pub(super) struct Module {
    /// Goes before the library does.
    image: Option<Image>,
    library: libloading::Library,
    object: Object,
}

impl Module {
    /// Each load is of a new file, and so has variables of its own.
    pub(super) fn load(object: &Object, sanitizer: Option<&'static Sanitizer>) -> Result<Self> {
        let file = tempfile::Builder::new().prefix("hip-rt-").rand_bytes(12).tempfile();
        let file = file.and_then(|mut file| file.write_all(object.bytes()).map(|()| file));
        let advice = || format!("{} (set TMPDIR to use another folder)", env::temp_dir().display());
        let file = file
            .map_err(|why| error!(OperatingSystem, "cannot put a module in {}: {why}", advice()))?;
        // SAFETY: an object is a compiler's output, checked since, or its maker vouched for it.
        let library = unsafe { libloading::Library::new(file.path()) }.map_err(|why| {
            let why = std::error::Error::source(&why).map_or(why.to_string(), ToString::to_string);
            error!(InvalidImage, "cannot load an emulated module from {}: {why}", advice())
        })?;
        let mut module = Self { image: None, library, object: object.clone() };
        // SAFETY: module.h defines this symbol as an `unsigned`.
        let version = module.symbol("__hip_emulated_abi").map(|version| unsafe { *version.cast() });
        ensure!(
            version == Some(abi::VERSION),
            InvalidImage,
            "the object was not compiled for the emulated device by this version of hip-rt"
        );
        if let Some(variables) = module.symbol("__hip_variables") {
            let sanitizer = sanitizer.ok_or_else(|| {
                error!(
                    InvalidImage,
                    "the object was compiled for the sanitizer: set HIP_RT_SANITIZE=1"
                )
            })?;
            // SAFETY: source.h defines the symbol as the ends of that list, and the module outlives the image.
            module.image =
                Some(unsafe { Image::new(sanitizer, file.path(), object, *variables.cast()) });
        }
        Ok(module)
    }

    fn symbol(&self, name: &str) -> Option<*mut c_void> {
        let name = CString::new(name).ok()?;
        // SAFETY: any symbol's address can be read as a raw pointer.
        unsafe { self.library.get::<*mut c_void>(name.as_bytes_with_nul()) }
            .ok()
            .map(|symbol| *symbol)
    }
}

impl NativeModule for Module {
    fn kernel(self: Arc<Self>, symbol: &str) -> Result<Arc<dyn NativeKernel>> {
        let entry = self.symbol(&format!("{KERNEL_PREFIX}{symbol}")).ok_or_else(|| {
            let rule = "a kernel is either `extern \"C\"` or named as an instance";
            error!(NotFound, "the module has no kernel `{symbol}`: {rule}")
        })?;
        // SAFETY: a symbol with this prefix is a table entry, and the kernel keeps its module.
        let kernel = unsafe { Kernel::new(&*entry.cast()) };
        Ok(Arc::new(Kernel { _module: Some(self), ..kernel }))
    }

    fn global(&self, symbol: &str) -> Result<(u64, usize)> {
        let variable = variable_size(&self.object, symbol)
            .and_then(|size| Some((self.symbol(symbol)? as u64, size)));
        variable.ok_or_else(|| {
            error!(NotFound, "the module has no variable `{symbol}`, or it is const")
        })
    }
}

/// The size of a symbol that is data, and can be written: safe code may fill what it is given.
fn variable_size(object: &Object, name: &str) -> Option<usize> {
    let file = ElfBytes::<AnyEndian>::minimal_parse(object.bytes()).ok()?;
    let (symbols, names) = file.dynamic_symbol_table().ok()??;
    let symbol =
        symbols.iter().find(|symbol| names.get(symbol.st_name as usize).ok() == Some(name))?;
    let (sections, names) = file.section_headers_with_strtab().ok()?;
    let section = names?.get(sections?.get(symbol.st_shndx.into()).ok()?.sh_name as usize).ok()?;
    matches!(section, ".data" | ".bss").then_some(symbol.st_size as usize)
}

pub(crate) struct Kernel {
    pub(super) run: Run,
    pub(super) info: KernelInfo,

    _module: Option<Arc<Module>>,
}

impl Kernel {
    /// This is also the way in for a kernel that was compiled as part of the program.
    ///
    /// # Safety
    ///
    /// The entry is a valid `hip_emulated::Kernel`, whose code stays loaded while the result lives.
    pub(crate) unsafe fn new(entry: &KernelEntry) -> Self {
        let count = entry.parameter_count as usize;
        // SAFETY: a valid entry has a name, and a size and an alignment for each parameter.
        let (name, layouts) = unsafe {
            (CStr::from_ptr(entry.name), slice::from_raw_parts(entry.parameter_sizes, 2 * count))
        };
        let (sizes, alignments) = layouts.split_at(count);
        let offsets = sizes.iter().zip(alignments).scan(0_u32, |end, (size, &alignment)| {
            let offset = end.next_multiple_of(alignment);
            *end = offset + size;
            Some(offset as usize)
        });
        let info = KernelInfo {
            name: name.to_string_lossy().into_owned(),
            parameters: Some(sizes.iter().map(|&size| size as usize).collect()),
            offsets: Some(offsets.collect()),
            max_threads_per_block: entry.max_threads.min(1024),
            static_shared_bytes: 0,
        };
        Self { run: entry.run, info, _module: None }
    }
}

impl NativeKernel for Kernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }
}

//! Modules: loading them, and finding their kernels and variables.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt, path::Path, slice};

use super::{
    Address, Status, call,
    image::Image,
    pointer::{Out, Text},
};
use crate::{
    base::{FunctionHandle, ModuleHandle},
    compile::Object,
    error::{Result, ensure, error},
    raw::Core,
};

/// # Safety
///
/// See [`Object::from_bytes`].
unsafe fn load(hip: &Core, bytes: &[u8]) -> Result<ModuleHandle> {
    let target = hip.device_properties(hip.device())?.target();
    // SAFETY: the caller's promise.
    hip.module_load(&unsafe { Object::from_bytes(target, bytes) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleLoad(module: Out<ModuleHandle>, path: Text) -> Status {
    let read = |hip: &Core| {
        let path = Path::new(OsStr::from_bytes(path.bytes()?));
        ensure!(!path.as_os_str().is_empty(), InvalidValue, "the path is empty");
        let bytes = fs::read(path)
            .map_err(|why| error!(FileNotFound, "cannot read {}: {why}", path.display()))?;
        Image(|at| bytes.get(at).copied()).size()?;
        // SAFETY: the file is whole, and the C caller vouches for the code in it.
        unsafe { load(hip, &bytes) }
    };
    call(|hip| module.fill(|| read(hip)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleLoadData(module: Out<ModuleHandle>, image: *const u8) -> Status {
    let read = |hip: &Core| {
        ensure!(!image.is_null(), InvalidValue, "the image is null");
        // SAFETY: the C caller's image is whole, so it has every byte that its headers speak of.
        unsafe {
            let size = Image(|at| Some(*image.add(at))).size()?;
            load(hip, slice::from_raw_parts(image, size))
        }
    };
    call(|hip| module.fill(|| read(hip)))
}

/// The options are for a compiler, and the image has been compiled.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipModuleLoadDataEx(
    module: Out<ModuleHandle>,
    image: *const u8,
    _count: u32,
    _options: Address,
    _values: Address,
) -> Status {
    // SAFETY: the contract is the same.
    unsafe { hipModuleLoadData(module, image) }
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleUnload(module: ModuleHandle) -> Status {
    call(|hip| hip.module_unload(module))
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleGetFunction(
    function: Out<FunctionHandle>,
    module: ModuleHandle,
    name: Text,
) -> Status {
    call(|hip| function.fill(|| hip.module_function(module, &name.read()?)))
}

#[unsafe(no_mangle)]
extern "C" fn hipModuleGetGlobal(
    address: Out<Address>,
    len: Out<usize>,
    module: ModuleHandle,
    name: Text,
) -> Status {
    call(|hip| {
        let name = name.read()?;
        let memory = hip.module(module)?.global(&name)?;
        address.offer(memory.span().address());
        len.offer(memory.span().len());
        Ok(())
    })
}

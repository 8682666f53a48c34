//! Finding the library's functions by their names, and a kernel's handle and name.

use std::{
    collections::BTreeSet,
    ffi::{CString, c_char, c_void},
    mem::MaybeUninit,
    ptr,
};

use parking_lot::Mutex;

use super::{
    Address, Status, call,
    error::c_string,
    guard, kernel,
    pointer::{Out, Text},
};
use crate::{base::StreamHandle, error::ensure};

/// The library's own function of this name, or 0.
fn export(name: &str) -> Address {
    let (name, mut own) = (c_string(name), MaybeUninit::uninit());
    // SAFETY: the loader fills in `own` with the path of this library, which is loaded, and stays so
    // when the second reference is closed.
    unsafe {
        if libc::dladdr(export as *const c_void, own.as_mut_ptr()) == 0 {
            return 0;
        }
        let library =
            libc::dlopen(own.assume_init().dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if library.is_null() {
            return 0;
        }
        let found = libc::dlsym(library, name.as_ptr());
        libc::dlclose(library);
        found as Address
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipGetProcAddress(
    name: Text,
    function: Out<Address>,
    _version: i32,
    _flags: u64,
    missing: Out<i32>,
) -> Status {
    guard(|| {
        let name = name.read()?;
        // The loader would also look in the libraries that this one needs.
        let found = if name.trim_start_matches('_').starts_with("hip") { export(&name) } else { 0 };
        function.fill(|| Ok(found))?;
        missing.offer((found == 0).into());
        ensure!(found != 0, InvalidValue, "the library has no function `{name}`");
        Ok(())
    })
}

/// Every call that takes a handle takes a kernel's address too, so the address serves.
#[unsafe(no_mangle)]
extern "C" fn hipGetFuncBySymbol(function: Out<Address>, symbol: Address) -> Status {
    call(|hip| function.fill(|| kernel::find(hip, symbol, hip.device()).map(|_| symbol)))
}

#[unsafe(no_mangle)]
extern "C" fn hipKernelNameRef(function: Address) -> *const c_char {
    static NAMES: Mutex<BTreeSet<CString>> = Mutex::new(BTreeSet::new());
    let mut kept = ptr::null();
    call(|hip| {
        let name = c_string(kernel::find(hip, function, hip.device())?.0.name());
        let mut names = NAMES.lock();
        names.insert(name.clone());
        kept = names.get(&name).map_or(kept, |name| name.as_ptr());
        Ok(())
    });
    kept
}

#[unsafe(no_mangle)]
extern "C" fn hipKernelNameRefByPtr(function: Address, _stream: StreamHandle) -> *const c_char {
    hipKernelNameRef(function)
}

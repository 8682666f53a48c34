//! Shared memory. Each host thread has its own, with a buffer for each variable.

use std::{
    cell::RefCell,
    ffi::{CStr, c_char},
};

use super::{
    super::{MAX_SHARED_BYTES, memory::SLACK},
    Frames, Sanitizer,
    buffers::Kind,
    report,
};

/// The shared memory that a host thread gives to all its blocks.
#[derive(Default)]
struct OwnShared(Vec<u64>);

impl OwnShared {
    fn allocate(kind: Kind, size: u64) -> u64 {
        thread_local!(static OWN: RefCell<OwnShared> = RefCell::default());
        let mut buffers = Sanitizer::get().expect("a kernel is being watched").buffers.lock();
        let start = buffers.allocate(kind, size.max(1), Frames::default());
        let start =
            start.unwrap_or_else(|why| report::fail("cannot map shared memory", &why.to_string()));
        OWN.with_borrow_mut(|own| own.0.push(start));
        start
    }
}

impl Drop for OwnShared {
    fn drop(&mut self) {
        let Some(Sanitizer { buffers, shadow, .. }) = Sanitizer::get() else { return };
        for &start in &self.0 {
            let mut buffers = buffers.lock();
            // SAFETY: the thread runs no more kernels.
            unsafe { buffers.unmap(shadow, start) };
            buffers.forget(shadow, start);
        }
    }
}

/// The calling thread's dynamic shared memory, whose address kernels remember.
pub(in super::super) fn dynamic_shared() -> *mut u8 {
    thread_local!(static START: u64 = OwnShared::allocate(Kind::DynamicShared, (MAX_SHARED_BYTES + SLACK) as u64));
    START.with(|&start| start as *mut u8)
}

/// Gives the calling thread memory for a `__shared__` variable.
pub(super) unsafe extern "C" fn variable(
    name: *const c_char,
    size: u64,
    limit: u64,
    file: *const c_char,
    line: u32,
) -> u64 {
    // SAFETY: both are literals.
    let [name, file] = [name, file].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    let site = format!("{}:{line}", file.trim_start_matches("./"));
    OwnShared::allocate(Kind::Shared { name: name.into(), site, limit }, size)
}

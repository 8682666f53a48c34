//! Status codes, their names, and each thread's last error.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    ffi::{CString, c_char},
    io::{self, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::LazyLock,
};

use super::pointer::Out;
use crate::error::{Error, ErrorCode, Result, ensure, error};

/// A `hipError_t`.
pub(super) type Status = i32;

const SUCCESS: Status = 0;

thread_local! {
    static LAST: Cell<Status> = const { Cell::new(SUCCESS) };
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// Runs a function's body. A failure becomes the last error, which nothing else changes.
pub(super) fn guard(body: impl FnOnce() -> Result<()>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(error!(Unknown, "hip-rt has a bug, and panicked")));
    let Err(failure) = outcome else { return SUCCESS };
    if is_fault(failure.code()) || failure.code() == ErrorCode::NoBinaryForGpu {
        // As GPU drivers do, since the code does not say which kernel failed or could not start.
        _ = writeln!(io::stderr(), "hip-rt: {failure}");
    }
    remember(&failure)
}

/// Whether a code means that a kernel failed as it ran.
pub(super) fn is_fault(code: ErrorCode) -> bool {
    matches!(code, ErrorCode::IllegalAddress | ErrorCode::Assert | ErrorCode::LaunchFailure)
}

/// Makes a failure the last error.
#[cold]
pub(super) fn remember(failure: &Error) -> Status {
    let code = failure.code();
    if code == ErrorCode::NotReady {
        return code as Status;
    }
    LAST.set(code as Status);
    // A thread that is ending keeps only the code.
    _ = MESSAGE.try_with(|message| message.replace(c_string(failure.message())));
    code as Status
}

/// Turns the answer of a query into HIP's.
pub(super) fn ready(done: bool) -> Result<()> {
    if done { Ok(()) } else { Err(Error::new(ErrorCode::NotReady, "")) }
}

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// The name and the meaning of a code.
fn describe(status: Status) -> &'static (CString, CString) {
    let codes = codes();
    codes.get(&status).unwrap_or_else(|| &codes[&(ErrorCode::Unknown as Status)])
}

fn codes() -> &'static BTreeMap<Status, (CString, CString)> {
    static CODES: LazyLock<BTreeMap<Status, (CString, CString)>> = LazyLock::new(|| {
        // The header has all of HIP's codes, and `ErrorCode` only those that can come about.
        let entry = |line: &str| {
            let (name, value) = line.trim().strip_suffix(',')?.split_once(" = ")?;
            let status = value.parse().ok()?;
            let meaning = match ErrorCode::from_raw(status) {
                Some(code) => code.description(),
                None if status == SUCCESS => "no error",
                None => name,
            };
            Some((status, (c_string(name), c_string(meaning))))
        };
        include_str!("../../include/hip/detail/errors.h").lines().filter_map(entry).collect()
    });
    &CODES
}

/// The driver's functions refuse a code that they do not know.
fn give_text(status: Status, out: &Out<*const c_char>, text: *const c_char) -> Status {
    guard(|| {
        ensure!(codes().contains_key(&status), InvalidValue, "{status} is not a hipError_t");
        out.fill(|| Ok(text))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGetLastError() -> Status {
    LAST.replace(SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn hipPeekAtLastError() -> Status {
    LAST.get()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(status: Status) -> *const c_char {
    describe(status).0.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(status: Status) -> *const c_char {
    describe(status).1.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvGetErrorName(status: Status, text: Out<*const c_char>) -> Status {
    give_text(status, &text, hipGetErrorName(status))
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvGetErrorString(status: Status, text: Out<*const c_char>) -> Status {
    give_text(status, &text, hipGetErrorString(status))
}

#[unsafe(no_mangle)]
extern "C" fn hipRtGetLastErrorMessage() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

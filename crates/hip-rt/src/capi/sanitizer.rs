//! What a program that was built with `--sanitize` calls, from `include/hip/detail/sanitizer_api.h`.

use std::process;

use super::{Address, Status, guard, pointer::Out};
use crate::{
    api::Runtime,
    backend::emulated::Sanitizer,
    error::{Error, error},
};

/// Of the layouts that a program's headers share with the library.
const VERSION: u32 = 1;

/// Makes a finding of a launch that is refused for its shared memory, which programs seldom check.
pub(super) fn refused_shared_memory(why: &Error) {
    if let Some(sanitizer) = Sanitizer::of_program() {
        sanitizer.report_launch("too much shared memory", &why.to_string());
    }
}

/// Tells of host memory that is registered, or with a size of zero that it no longer is.
pub(super) fn lend(address: Address, bytes: usize) {
    Sanitizer::get().inspect(|sanitizer| sanitizer.lend(address, bytes as u64));
}

/// Turns a failure into the end of the process, since the program would otherwise run unchecked.
fn refuse(why: impl std::fmt::Display) -> ! {
    eprintln!("hip-rt sanitizer: {why}");
    process::exit(1)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipRtStartSanitizer(
    device_memory: Out<Address>,
    version: u32,
    first_variable: Address,
    end: Address,
) -> Status {
    let start = || {
        if version != VERSION {
            refuse("the program was built with the headers of a later release");
        }
        if Runtime::try_global().is_some_and(|runtime| !runtime.raw().sanitized) {
            refuse(
                "sanitized code was loaded after the runtime had started: set HIP_RT_SANITIZE=1",
            );
        }
        // SAFETY: the header gives the ends of its list.
        unsafe { Sanitizer::start_in_program(first_variable, end) }.map_err(|why| refuse(why))
    };
    guard(|| device_memory.fill(start))
}

#[unsafe(no_mangle)]
extern "C" fn hipRtReportHostAccess(
    address: Address,
    size: u64,
    writes: i32,
    place: Address,
) -> Status {
    guard(|| {
        let sanitizer =
            Sanitizer::get().ok_or_else(|| error!(NotInitialized, "the sanitizer is off"))?;
        sanitizer.report_host_access(
            address,
            size,
            if writes == 0 { "reads" } else { "writes" },
            place,
        )
    })
}

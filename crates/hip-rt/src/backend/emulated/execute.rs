//! Runs one command, now.

use std::{ptr, slice};

use super::{
    Machine, grid,
    module::Kernel,
    sanitizer::{Clock, Frames, Launch},
};
use crate::{
    backend::{Command, CopyCall, FillCall, KernelCall, native},
    error::{Error, Result},
};

/// For the sanitizer, `clock` is what the command comes after, and `caller` where it was queued.
///
/// # Safety
///
/// The command is sound to run: see `NativeStream::submit`.
pub(super) unsafe fn execute(
    machine: &Machine,
    command: &Command,
    clock: &mut Clock,
    caller: Frames,
) -> Result<()> {
    if let Some(sanitizer) = machine.sanitizer {
        sanitizer.check(command, clock, caller);
    }
    // SAFETY: the caller's promise.
    unsafe {
        match command {
            Command::Kernel(call) => return launch(machine, call, clock),
            Command::Copy(call) => copy(call),
            Command::Fill(call) => fill(call),
            Command::Host(function) => {
                function();
                // It may have waited for what another host function or thread has seen.
                machine.sanitizer.inspect(|sanitizer| clock.join(&sanitizer.host_clock()));
            }
            Command::Routine(call) => return call.plan.queue(ptr::null_mut(), call),
            // The others are order and nothing more, which the stream has seen to.
            _ => {}
        }
    }
    Ok(())
}

unsafe fn launch(machine: &Machine, call: &KernelCall, clock: &mut Clock) -> Result<()> {
    unsafe extern "C" {
        #[cfg_attr(target_vendor = "apple", link_name = "__stdoutp")]
        static stdout: *mut libc::FILE;
    }

    let kernel: &Kernel = native(&*call.kernel);
    let watched = machine
        .sanitizer
        .map(|sanitizer| Launch::new(sanitizer, call, kernel.run as usize as u64, clock));
    // SAFETY: the caller vouches for the kernel.
    let outcome = unsafe { grid::run(kernel, call, machine.warp_size, watched.as_ref()) };
    watched.inspect(Launch::finish);
    // SAFETY: the C library keeps its standard output open. What the kernel printed is in its buffer.
    unsafe { libc::fflush(stdout) };
    let outcome = outcome.and(machine.memory.check_red_zones(&call.args));
    outcome
        .map_err(|why| Error::new(why.code(), format!("kernel {} failed: {why}", kernel.info.name)))
}

unsafe fn copy(call: &CopyCall) {
    for row in 0..call.rows {
        let from = call.from as usize + row * call.from_pitch;
        let to = call.to as usize + row * call.to_pitch;
        // SAFETY: the caller vouches for both ranges, which may overlap.
        unsafe { ptr::copy(from as *const u8, to as *mut u8, call.width) };
    }
}

unsafe fn fill(call: &FillCall) {
    let element = &call.value.to_le_bytes()[..call.element_size];
    for row in 0..call.rows {
        let to = (call.to as usize + row * call.pitch) as *mut u8;
        // SAFETY: the caller vouches for the range.
        let row = unsafe { slice::from_raw_parts_mut(to, call.width * element.len()) };
        // Doubling what is filled takes few calls, which matters in a debug build.
        row[..element.len()].copy_from_slice(element);
        let mut filled = element.len();
        while filled < row.len() {
            let more = filled.min(row.len() - filled).min(64 << 10);
            row.copy_within(..more, filled);
            filled += more;
        }
    }
}

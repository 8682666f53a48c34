//! Streams that wait for a value in memory, or write one. An emulated device's memory is the
//! host's, so each is a callback.

use std::{
    sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst},
    thread,
    time::Duration,
};

use super::{Address, Status, call, device, memory::allocate, pointer::Out};
use crate::{
    base::StreamHandle,
    error::{Result, ensure, error},
    raw::Core,
};

const PAUSE: Duration = Duration::from_micros(50);

/// An aligned word of 4 or 8 bytes in an allocation.
#[derive(Clone, Copy)]
struct Word {
    address: Address,
    bytes: u64,
}

impl Word {
    fn new(hip: &Core, address: Address, bytes: u64) -> Result<Self> {
        let found = hip.allocation_info(address)?;
        let inside = found.is_some_and(|found| address - found.address + bytes <= found.len as u64);
        ensure!(inside, InvalidValue, "the {bytes} bytes at {address:#x} are not in an allocation");
        ensure!(address.is_multiple_of(bytes), InvalidValue, "{address:#x} is not aligned");
        device::only_emulated(hip, "waits on values and writes of them")?;
        Ok(Self { address, bytes })
    }

    /// # Safety
    ///
    /// The memory has not been freed.
    unsafe fn load(self) -> u64 {
        // SAFETY: the caller's promise, and it is aligned.
        unsafe {
            match self.bytes {
                4 => AtomicU32::from_ptr(self.address as *mut u32).load(SeqCst).into(),
                _ => AtomicU64::from_ptr(self.address as *mut u64).load(SeqCst),
            }
        }
    }

    /// # Safety
    ///
    /// The memory has not been freed.
    unsafe fn store(self, value: u64) {
        // SAFETY: the caller's promise, and it is aligned.
        unsafe {
            match self.bytes {
                4 => AtomicU32::from_ptr(self.address as *mut u32).store(value as u32, SeqCst),
                _ => AtomicU64::from_ptr(self.address as *mut u64).store(value, SeqCst),
            }
        }
    }
}

fn wait(
    stream: StreamHandle,
    at: Address,
    bytes: u64,
    value: u64,
    flags: u32,
    mask: u64,
) -> Status {
    call(|hip| {
        let holds: fn(u64, u64, u64) -> bool = match flags {
            0 => |found, value, mask| found & mask >= value,
            1 => |found, value, mask| found & mask == value,
            2 => |found, value, mask| found & mask & value != 0,
            3 => |found, value, mask| !(found | value) & mask != 0,
            _ => return Err(error!(InvalidValue, "{flags:#x} is not a condition to wait for")),
        };
        let word = Word::new(hip, at, bytes)?;
        hip.stream_add_callback(stream, move || {
            // SAFETY: HIP has the caller keep the memory until the stream is past this.
            while !holds(unsafe { word.load() }, value, mask) {
                thread::sleep(PAUSE);
            }
        })
    })
}

fn write(stream: StreamHandle, at: Address, bytes: u64, value: u64, flags: u32) -> Status {
    call(|hip| {
        ensure!(flags == 0, InvalidValue, "the flags are {flags:#x}, and must be 0");
        let word = Word::new(hip, at, bytes)?;
        // SAFETY: HIP has the caller keep the memory until the stream is past this.
        hip.stream_add_callback(stream, move || unsafe { word.store(value) })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWaitValue32(
    stream: StreamHandle,
    at: Address,
    value: u32,
    flags: u32,
    mask: u32,
) -> Status {
    wait(stream, at, 4, value.into(), flags, mask.into())
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWaitValue64(
    stream: StreamHandle,
    at: Address,
    value: u64,
    flags: u32,
    mask: u64,
) -> Status {
    wait(stream, at, 8, value, flags, mask)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWriteValue32(
    on: StreamHandle,
    at: Address,
    value: u32,
    flags: u32,
) -> Status {
    write(on, at, 4, value.into(), flags)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWriteValue64(
    on: StreamHandle,
    at: Address,
    value: u64,
    flags: u32,
) -> Status {
    write(on, at, 8, value, flags)
}

#[unsafe(no_mangle)]
extern "C" fn hipExtMallocWithFlags(pointer: Out<Address>, bytes: usize, flags: u32) -> Status {
    allocate(&pointer, |hip| match flags {
        0 => hip.malloc(bytes),
        // Fine-grained, uncached and contiguous, as all of an emulated device's memory is.
        1 | 3 | 4 => {
            device::only_emulated(hip, "kinds of device memory").and_then(|()| hip.malloc(bytes))
        }
        // A signal, which the host can read and write.
        2 => {
            ensure!(bytes == 8, InvalidValue, "a signal has 8 bytes, not {bytes}");
            hip.host_malloc(bytes)
        }
        _ => Err(error!(InvalidValue, "{flags:#x} are not flags for device memory")),
    })
}

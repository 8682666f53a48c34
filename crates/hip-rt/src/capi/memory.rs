//! Allocating, freeing and asking about memory.

use super::{Address, Status, call, pointer::Out};
use crate::{
    base::{Place, StreamHandle},
    error::{Result, ensure, error},
    raw::Core,
};

/// Rows from `hipMallocPitch` start at multiples of this.
const ROW_ALIGNMENT: usize = 256;

/// `hipPointerAttribute_t`.
#[derive(Default)]
#[repr(C)]
struct PointerAttributes {
    kind: i32,
    device: i32,
    on_device: Address,
    on_host: Address,
    is_managed: i32,
    flags: u32,
}

fn is_pinned(hip: &Core, address: Address) -> Result<bool> {
    Ok(hip.allocation_info(address)?.is_some_and(|found| found.place == Place::Pinned))
}

/// Stores a new allocation, or null if that fails.
fn allocate(pointer: &Out<Address>, make: impl FnOnce(&Core) -> Result<Address>) -> Status {
    pointer.offer(0);
    call(|hip| pointer.fill(|| make(hip)))
}

#[unsafe(no_mangle)]
extern "C" fn hipMalloc(pointer: Out<Address>, bytes: usize) -> Status {
    allocate(&pointer, |hip| hip.malloc(bytes))
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocPitch(
    pointer: Out<Address>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
) -> Status {
    allocate(&pointer, |hip| {
        let row = width.checked_next_multiple_of(ROW_ALIGNMENT).unwrap_or(usize::MAX);
        pitch.fill(|| Ok(row))?;
        hip.malloc(row.saturating_mul(height))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocAsync(pointer: Out<Address>, bytes: usize, stream: StreamHandle) -> Status {
    allocate(&pointer, |hip| hip.malloc_async(bytes, stream))
}

/// Pinned memory is always portable, mapped and coherent, which is all that a flag can ask for.
#[unsafe(no_mangle)]
extern "C" fn hipHostMalloc(pointer: Out<Address>, bytes: usize, flags: u32) -> Status {
    const KNOWN: u32 = 0xe000_0007;
    const COHERENT_AND_NOT: u32 = 0xc000_0000;
    allocate(&pointer, |hip| {
        let valid = flags & !KNOWN == 0 && flags & COHERENT_AND_NOT != COHERENT_AND_NOT;
        ensure!(valid, InvalidValue, "{flags:#x} are not flags for pinned memory");
        hip.host_malloc(bytes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostAlloc(pointer: Out<Address>, bytes: usize, flags: u32) -> Status {
    hipHostMalloc(pointer, bytes, flags)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipFree(address: Address) -> Status {
    // SAFETY: HIP forbids the caller to use the memory afterwards.
    call(|hip| unsafe { hip.free(address) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipFreeAsync(address: Address, stream: StreamHandle) -> Status {
    // SAFETY: HIP has the caller order every use of the memory before this.
    call(|hip| unsafe { hip.free_async(address, stream) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipHostFree(address: Address) -> Status {
    call(|hip| {
        let valid = address == 0 || is_pinned(hip, address)?;
        ensure!(valid, InvalidValue, "{address:#x} is not pinned memory");
        // SAFETY: HIP forbids the caller to use the memory afterwards.
        unsafe { hip.free(address) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipFreeHost(address: Address) -> Status {
    // SAFETY: the contract is the same.
    unsafe { hipHostFree(address) }
}

#[unsafe(no_mangle)]
extern "C" fn hipHostGetDevicePointer(pointer: Out<Address>, host: Address, flags: u32) -> Status {
    call(|hip| {
        ensure!(flags == 0, InvalidValue, "the flags are {flags:#x}, and must be 0");
        ensure!(is_pinned(hip, host)?, InvalidValue, "{host:#x} is not pinned memory");
        pointer.fill(|| Ok(host))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetInfo(free: Out<usize>, total: Out<usize>) -> Status {
    call(|hip| {
        let bytes = hip.memory_info()?;
        free.offer(bytes.0);
        total.offer(bytes.1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetAddressRange(base: Out<Address>, len: Out<usize>, at: Address) -> Status {
    call(|hip| {
        let found = hip.allocation_info(at)?;
        let found = found.ok_or_else(|| error!(NotFound, "{at:#x} is in no allocation"))?;
        base.offer(found.address);
        len.offer(found.len);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipPointerGetAttributes(attributes: Out<PointerAttributes>, at: Address) -> Status {
    const NO_DEVICE: i32 = -2;
    let describe = |hip: &Core| {
        let (kind, device, on_device, on_host) = match hip.allocation_info(at)?.map(|at| at.place) {
            None => (0, NO_DEVICE, 0, 0),
            Some(Place::Pinned) => (1, hip.device() as i32, at, at),
            Some(Place::Device(device)) => (2, device as i32, at, 0),
        };
        Ok(PointerAttributes { kind, device, on_device, on_host, ..Default::default() })
    };
    call(|hip| attributes.fill(|| describe(hip)))
}

//! Allocating, freeing and asking about memory.

use super::{Address, Status, call, host::Pinned, managed::Managed, pointer::Out};
use crate::{
    base::{Place, StreamHandle},
    error::{Result, error},
    raw::Core,
};

/// Rows from `hipMallocPitch` start at multiples of this.
const ROW_ALIGNMENT: usize = 256;

/// `hipPointerAttribute_t`.
#[repr(C)]
struct PointerAttributes {
    kind: i32,
    device: i32,
    on_device: Address,
    on_host: Address,
    is_managed: i32,
    flags: u32,
}

pub(super) fn pitch_for(width: usize) -> usize {
    width.checked_next_multiple_of(ROW_ALIGNMENT).unwrap_or(usize::MAX)
}

/// Stores a new allocation, or null if that fails.
pub(super) fn allocate(
    pointer: &Out<Address>,
    make: impl FnOnce(&Core) -> Result<Address>,
) -> Status {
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
        let row = pitch_for(width);
        pitch.fill(|| Ok(row))?;
        hip.malloc(row.saturating_mul(height))
    })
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
        if let Some((_, Managed { device, flags, .. })) = hip.tagged(at)? {
            let (device, on_device, on_host) = (device as i32, at, at);
            return Ok(PointerAttributes {
                kind: 3,
                device,
                on_device,
                on_host,
                is_managed: 1,
                flags,
            });
        }
        let flags = hip.tagged::<Pinned>(at)?.map_or(0, |(_, pinned)| pinned.flags);
        let (kind, device, on_device, on_host) = match hip.allocation_info(at)?.map(|at| at.place) {
            None => (0, NO_DEVICE, 0, 0),
            Some(Place::Pinned) => (1, hip.device() as i32, at, at),
            Some(Place::Device(device)) => (2, device as i32, at, 0),
        };
        Ok(PointerAttributes { kind, device, on_device, on_host, is_managed: 0, flags })
    };
    call(|hip| attributes.fill(|| describe(hip)))
}

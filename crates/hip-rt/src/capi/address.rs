//! What an address is.

use super::{
    Address, Status, call,
    host::Pinned,
    managed::Managed,
    pointer::{In, Out},
};
use crate::{
    base::Place,
    error::{Result, ensure, error},
    raw::{AllocationInfo, Core},
};

const SYNC_MEMOPS: i32 = 6;

/// `hipPointerAttribute_t`.
#[repr(C)]
struct Attributes {
    kind: i32,
    device: i32,
    on_device: Address,
    on_host: Address,
    is_managed: i32,
    flags: u32,
}

impl Attributes {
    fn of(hip: &Core, at: Address) -> Result<Self> {
        const NO_DEVICE: i32 = -2;
        if let Some((_, Managed { device, flags, .. })) = hip.tagged(at)? {
            let (device, on_device, on_host) = (device as i32, at, at);
            return Ok(Self { kind: 3, device, on_device, on_host, is_managed: 1, flags });
        }
        let flags = hip.tagged::<Pinned>(at)?.map_or(0, |(_, pinned)| pinned.flags);
        let (kind, device, on_device, on_host) = match hip.allocation_info(at)?.map(|at| at.place) {
            None => (0, NO_DEVICE, 0, 0),
            Some(Place::Pinned) => (1, hip.device() as i32, at, at),
            Some(Place::Device(device)) => (2, device as i32, at, 0),
        };
        Ok(Self { kind, device, on_device, on_host, is_managed: 0, flags })
    }
}

/// The device whose own memory an address is in.
pub(super) fn device(hip: &Core, at: Address) -> Result<Option<usize>> {
    Ok(hip.allocation_info(at)?.and_then(|found| found.place.device()))
}

fn allocation(hip: &Core, at: Address) -> Result<AllocationInfo> {
    hip.allocation_info(at)?.ok_or_else(|| error!(InvalidValue, "{at:#x} is in no allocation"))
}

/// Stores a `hipPointer_attribute`, or zero where the memory has none. It says which it was.
fn store(hip: &Core, value: &Out<Address>, id: i32, at: Address) -> Result<bool> {
    const READ_AND_WRITE: u32 = 3;
    ensure!(at != 0, InvalidValue, "the pointer is null");
    let (all, found) = (Attributes::of(hip, at)?, hip.allocation_info(at)?);
    let pointer = |pointer| value.fill(|| Ok(pointer)).map(|()| pointer != 0);
    let truth = |is| value.cast().fill(|| Ok(is && found.is_some())).map(|()| found.is_some());
    let number = match id {
        2 => all.kind as u32,
        3 => return pointer(all.on_device),
        4 => return pointer(all.on_host),
        SYNC_MEMOPS | 13 => return truth(true),
        7 => hip.allocation_id(at)?.map_or(0, |id| id.0 as u32),
        8 => return truth(all.is_managed != 0),
        9 => all.device as u32,
        11 => return pointer(found.map_or(0, |found| found.address)),
        12 => found.map_or(0, |found| found.len.try_into().unwrap_or(u32::MAX)),
        16 => READ_AND_WRITE,
        1..=17 => return Err(error!(NotSupported, "hip-rt lacks attribute {id} of a pointer")),
        _ => return Err(error!(InvalidValue, "{id} is not a hipPointer_attribute")),
    };
    value.cast().fill(|| Ok(found.map_or(0, |_| number))).map(|()| found.is_some())
}

#[unsafe(no_mangle)]
extern "C" fn hipPointerGetAttributes(attributes: Out<Attributes>, at: Address) -> Status {
    call(|hip| attributes.fill(|| Attributes::of(hip, at)))
}

#[unsafe(no_mangle)]
extern "C" fn hipPointerGetAttribute(value: Out<Address>, id: i32, at: Address) -> Status {
    call(|hip| {
        ensure!(store(hip, &value, id, at)?, InvalidValue, "{at:#x} has no attribute {id}");
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipDrvPointerGetAttributes(
    count: u32,
    ids: In<i32>,
    values: In<Out<Address>>,
    at: Address,
) -> Status {
    call(|hip| {
        ensure!(count > 0, InvalidValue, "no attribute is asked for");
        // SAFETY: `count` is the arrays'.
        let (ids, values) = unsafe { (ids.read_all(count as _)?, values.read_all(count as _)?) };
        ids.into_iter().zip(values).try_for_each(|(id, value)| store(hip, &value, id, at).map(drop))
    })
}

/// A synchronous call always waits, which is all that the one attribute can ask for.
#[unsafe(no_mangle)]
extern "C" fn hipPointerSetAttribute(value: In<u32>, id: i32, at: Address) -> Status {
    call(|hip| {
        value.read()?;
        ensure!(id == SYNC_MEMOPS, InvalidValue, "attribute {id} of a pointer cannot be set");
        ensure!(at != 0, InvalidValue, "the pointer is null");
        let known = hip.allocation_info(at)?.is_some();
        ensure!(known, InvalidDevicePointer, "{at:#x} is in no allocation");
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemPtrGetInfo(at: Address, len: Out<usize>) -> Status {
    call(|hip| len.fill(|| if at == 0 { Ok(0) } else { Ok(allocation(hip, at)?.len) }))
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

//! Managed memory. The emulated devices share the host's memory, so there it is pinned memory with
//! a tag.

use super::{Address, Status, advice::Advice, call, device, memory::allocate, pointer::Out};
use crate::{
    base::StreamHandle,
    error::{Result, ensure, error},
    raw::{AllocationInfo, Core},
    work::Work,
};

const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;
const ATTACH_SINGLE: u32 = 4;

/// The tag of managed memory.
#[derive(Clone)]
pub(super) struct Managed {
    pub(super) device: usize,
    pub(super) flags: u32,
    pub(super) advice: Advice,
}

/// The managed allocation that all of a range is in.
pub(super) fn containing(
    hip: &Core,
    address: Address,
    bytes: usize,
) -> Result<(AllocationInfo, Managed)> {
    let found = hip.tagged::<Managed>(address)?;
    let (found, managed) =
        found.ok_or_else(|| error!(InvalidValue, "{address:#x} is not managed memory"))?;
    let room = found.len - (address - found.address) as usize;
    ensure!(
        (1..=room).contains(&bytes),
        InvalidValue,
        "the range has {bytes} bytes, and must have from 1 to the {room} left in its allocation"
    );
    Ok((found, managed))
}

/// Frees what was allocated while `device` was current.
///
/// # Safety
///
/// Nothing uses that memory any more.
pub(super) unsafe fn reset(hip: &Core, device: usize) -> Result<()> {
    for address in hip.all_tagged(|managed: &Managed| managed.device == device)? {
        // SAFETY: the caller's promise.
        hip.relaxed(|| unsafe { hip.free(address) })?;
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocManaged(pointer: Out<Address>, bytes: usize, flags: u32) -> Status {
    allocate(&pointer, |hip| {
        ensure!(
            matches!(flags, ATTACH_GLOBAL | ATTACH_HOST),
            InvalidValue,
            "the flags are {flags:#x}, and must be hipMemAttachGlobal or hipMemAttachHost"
        );
        ensure!(bytes > 0, InvalidValue, "managed memory cannot be empty");
        device::only_emulated(hip, "managed memory")?;
        let address = hip.host_malloc(bytes)?;
        let managed = Managed { device: hip.device(), flags, advice: Advice::default() };
        hip.tag_allocation(address, managed).map(|()| address)
    })
}

/// Every stream can always reach the memory, so this only checks.
#[unsafe(no_mangle)]
extern "C" fn hipStreamAttachMemAsync(
    stream: StreamHandle,
    address: Address,
    bytes: usize,
    flags: u32,
) -> Status {
    call(|hip| {
        hip.stream_submit(stream, &Work::empty())?;
        let known = matches!(flags, ATTACH_GLOBAL | ATTACH_HOST | ATTACH_SINGLE);
        ensure!(known, InvalidValue, "{flags:#x} is not a way to attach memory");
        ensure!(
            flags != ATTACH_SINGLE || ![StreamHandle::NULL, StreamHandle::LEGACY].contains(&stream),
            InvalidValue,
            "memory cannot be attached to the null stream alone"
        );
        let (found, _) = containing(hip, address, 1)?;
        let whole = found.address == address && (bytes == 0 || bytes == found.len);
        ensure!(whole, InvalidValue, "only a whole allocation can be attached");
        Ok(())
    })
}

//! Pinned host memory: the runtime's own, and what the program registers.

use super::{Address, Status, call, device, managed, memory::allocate, pointer::Out, sanitizer};
use crate::{
    base::Place,
    error::{Result, ensure, error},
    raw::Core,
};

/// The tag of pinned memory.
#[derive(Clone, Copy)]
pub(super) struct Pinned {
    pub(super) flags: u32,
    registered: bool,
}

fn is_mapped(address: Address, bytes: usize) -> bool {
    // SAFETY: neither call touches the memory, and the second fails if any of the pages is not there.
    unsafe {
        let lead = address % libc::sysconf(libc::_SC_PAGESIZE) as Address;
        let len = bytes.saturating_add(lead as usize);
        libc::msync((address - lead) as *mut _, len, libc::MS_ASYNC) == 0
    }
}

fn check_pinned(hip: &Core, address: Address) -> Result<()> {
    let pinned = hip.allocation_info(address)?.is_some_and(|found| found.place == Place::Pinned);
    ensure!(pinned, InvalidValue, "{address:#x} is not pinned memory");
    Ok(())
}

/// Pinned memory is always portable, mapped and coherent, which is all that a flag can ask for.
#[unsafe(no_mangle)]
extern "C" fn hipHostMalloc(pointer: Out<Address>, bytes: usize, flags: u32) -> Status {
    const KNOWN: u32 = 0xe000_0007;
    const COHERENT_AND_NOT: u32 = 0xc000_0000;
    allocate(&pointer, |hip| {
        let valid = flags & !KNOWN == 0 && flags & COHERENT_AND_NOT != COHERENT_AND_NOT;
        ensure!(valid, InvalidValue, "{flags:#x} are not flags for pinned memory");
        let address = hip.host_malloc(bytes)?;
        hip.tag_allocation(address, Pinned { flags, registered: false }).map(|()| address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostAlloc(pointer: Out<Address>, bytes: usize, flags: u32) -> Status {
    hipHostMalloc(pointer, bytes, flags)
}

#[unsafe(no_mangle)]
extern "C" fn hipMallocHost(pointer: Out<Address>, bytes: usize) -> Status {
    hipHostMalloc(pointer, bytes, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipMemAllocHost(pointer: Out<Address>, bytes: usize) -> Status {
    hipHostMalloc(pointer, bytes, 0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipHostFree(address: Address) -> Status {
    call(|hip| {
        if address != 0 {
            check_pinned(hip, address)?;
            let managed = hip.tagged::<managed::Managed>(address)?.is_some();
            ensure!(!managed, InvalidValue, "{address:#x} is managed memory, which hipFree frees");
        }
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
        pointer.fill(|| check_pinned(hip, host).map(|()| host))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostGetFlags(flags: Out<u32>, host: Address) -> Status {
    let find = |hip: &Core| {
        let found = hip.tagged::<Pinned>(host)?.map(|(_, pinned)| pinned.flags);
        found.ok_or_else(|| error!(InvalidValue, "{host:#x} is not pinned memory"))
    };
    call(|hip| flags.fill(|| find(hip)))
}

#[unsafe(no_mangle)]
extern "C" fn hipHostRegister(host: Address, bytes: usize, flags: u32) -> Status {
    const KNOWN: u32 = 0x8000_000f;
    call(|hip| {
        ensure!(flags & !KNOWN == 0, InvalidValue, "{flags:#x} are not flags for registering");
        device::only_emulated(hip, "registered host memory")?;
        ensure!(
            is_mapped(host, bytes),
            InvalidValue,
            "not all {bytes} bytes at {host:#x} are memory"
        );
        hip.host_register(host, bytes, Pinned { flags, registered: true })?;
        sanitizer::lend(host, bytes);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostUnregister(host: Address) -> Status {
    call(|hip| {
        ensure!(host != 0, InvalidValue, "the pointer is null");
        let found = hip.tagged::<Pinned>(host)?;
        ensure!(
            found.is_some_and(|(found, pinned)| pinned.registered && found.address == host),
            HostMemoryNotRegistered,
            "{host:#x} was not given to hipHostRegister"
        );
        hip.host_unregister(host).map(|()| sanitizer::lend(host, 0))
    })
}

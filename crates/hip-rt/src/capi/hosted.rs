//! The kernels and variables that the host's compiler made part of the program.
//!
//! HIP names these by their addresses, which say nothing of parameters or sizes. The templates in
//! `include/hip/detail` know the types, and register them here. A kernel's entry serves all kernels
//! of its signature, and takes the kernel's address as a last argument.

use std::{collections::BTreeMap, ffi::c_void, mem::MaybeUninit, sync::Arc};

use parking_lot::Mutex;

use super::{Address, Status, call, guard, pointer::Out};
use crate::{
    backend::{NativeKernel, NativeModule, emulated},
    base::{BackendKind, Place},
    error::{Result, ensure, error},
    raw::{
        Core,
        loaded::{Kernel, Module},
    },
};

static KERNELS: Mutex<BTreeMap<Address, Registered>> = Mutex::new(BTreeMap::new());

/// The size of each variable.
static VARIABLES: Mutex<BTreeMap<Address, usize>> = Mutex::new(BTreeMap::new());

struct Registered {
    /// Tells the kernel from one that a library, since unloaded, had at the same address.
    run: usize,
    native: Arc<emulated::Kernel>,
    /// By device.
    loaded: BTreeMap<usize, Kernel>,
}

/// A kernel as a module of its own.
struct Alone(Arc<emulated::Kernel>);

impl NativeModule for Alone {
    fn kernel(self: Arc<Self>, _symbol: &str) -> Result<Arc<dyn NativeKernel>> {
        Ok(self.0.clone())
    }

    fn global(&self, symbol: &str) -> Result<(u64, usize)> {
        Err(error!(NotFound, "the module has no variable `{symbol}`"))
    }
}

pub(super) fn has_kernels() -> bool {
    !KERNELS.lock().is_empty()
}

/// The program's kernel at this address, if there is one.
pub(super) fn kernel(hip: &Core, address: Address, device: usize) -> Result<Option<Kernel>> {
    let mut kernels = KERNELS.lock();
    let Some(Registered { native, loaded, .. }) = kernels.get_mut(&address) else {
        return Ok(None);
    };
    if let Some(kernel) = loaded.get(&device) {
        return Ok(Some(kernel.clone()));
    }
    let name = &native.info().name;
    ensure!(
        hip.kind == BackendKind::Emulated,
        NoBinaryForGpu,
        "{name} was compiled for the host: set HIP_RT_BACKEND=emulated, or make it a module"
    );
    let module = Module::adopt(hip, device, None, Arc::new(Alone(native.clone())));
    Ok(Some(loaded.entry(device).or_insert(module.kernel(name)?).clone()))
}

/// The size of the program's variable at this address, which from now on is device memory.
fn variable(hip: &Core, symbol: Address) -> Result<usize> {
    let len = VARIABLES.lock().get(&symbol).copied().filter(|_| hip.kind == BackendKind::Emulated);
    let len = len.ok_or_else(|| {
        error!(InvalidSymbol, "{symbol:#x} is not a variable of the emulated device")
    })?;
    let place = Place::Device(hip.device());
    hip.lock()?.register(place, symbol, len, Arc::new(()));
    Ok(len)
}

/// The address of some bytes of a variable.
pub(super) fn within(hip: &Core, symbol: Address, offset: usize, bytes: usize) -> Result<Address> {
    let len = variable(hip, symbol)?;
    ensure!(
        offset.saturating_add(bytes) <= len,
        InvalidValue,
        "{bytes} bytes from offset {offset} run past a variable of {len}"
    );
    Ok(symbol + offset as Address)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetSymbolAddress(address: Out<Address>, symbol: Address) -> Status {
    call(|hip| address.fill(|| variable(hip, symbol).map(|_| symbol)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetSymbolSize(size: Out<usize>, symbol: Address) -> Status {
    call(|hip| size.fill(|| variable(hip, symbol)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipRtRegisterKernel(
    address: Address,
    entry: Option<&emulated::KernelEntry>,
) -> Status {
    guard(|| {
        let entry = entry.filter(|_| address != 0);
        let entry = entry.ok_or_else(|| error!(InvalidDeviceFunction, "the kernel is null"))?;
        let (mut kernels, run) = (KERNELS.lock(), entry.run as usize);
        if kernels.get(&address).is_none_or(|known| known.run != run) {
            // SAFETY: the header made the entry, and its code is the program's.
            let native = Arc::new(unsafe { emulated::Kernel::new(entry) });
            kernels.insert(address, Registered { run, native, loaded: BTreeMap::new() });
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipRtRegisterVariable(address: Address, len: usize) -> Status {
    guard(|| {
        let mut place = MaybeUninit::uninit();
        // SAFETY: the loader only compares the address, and fills in `place`.
        let is_static = unsafe { libc::dladdr(address as *const c_void, place.as_mut_ptr()) } != 0;
        ensure!(is_static, InvalidSymbol, "{address:#x} is not a variable with static storage");
        VARIABLES.lock().insert(address, len);
        Ok(())
    })
}

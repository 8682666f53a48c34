//! The rules that change for a program that uses CUDA's names.

use std::{
    collections::BTreeMap,
    ffi::{CString, c_char},
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use super::{
    Address, Status,
    error::{c_string, is_fault, remember},
    guard, query,
};
use crate::{
    error::{Error, Result},
    raw::Core,
};

static IN_FORCE: AtomicBool = AtomicBool::new(false);

/// The first fault of a kernel on each device.
static FAULTS: Mutex<BTreeMap<usize, Error>> = Mutex::new(BTreeMap::new());

/// The most dynamic shared memory of each kernel that has asked, by its device and address.
static SHARED_LIMITS: Mutex<BTreeMap<(usize, Address), usize>> = Mutex::new(BTreeMap::new());

/// The most dynamic shared memory that CUDA gives a kernel, which may be more than the device has.
pub(super) fn shared_limit(device: usize, function: Address) -> Option<usize> {
    in_force().then(|| SHARED_LIMITS.lock().get(&(device, function)).copied().unwrap_or(48 << 10))
}

pub(super) fn set_shared_limit(device: usize, function: Address, bytes: usize) {
    SHARED_LIMITS.lock().insert((device, function), bytes);
}

pub(super) fn in_force() -> bool {
    IN_FORCE.load(Relaxed)
}

/// Runs a function's body, unless a kernel has failed on the current device. Such an error sticks.
pub(super) fn call(body: impl FnOnce(&Core) -> Result<()>) -> Status {
    let mut earlier = None;
    let status = query(|hip| {
        earlier = FAULTS.lock().get(&hip.device()).cloned();
        if earlier.is_some() {
            return Ok(());
        }
        body(hip).inspect_err(|failure| {
            if is_fault(failure.code()) {
                FAULTS.lock().entry(hip.device()).or_insert_with(|| failure.clone());
            }
        })
    });
    earlier.map_or(status, |fault| remember(&fault))
}

#[unsafe(no_mangle)]
extern "C" fn hipRtUseCudaRules() -> Status {
    guard(|| {
        IN_FORCE.store(true, Relaxed);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipRtGetCudaErrorName(status: Status) -> *const c_char {
    static NAMES: LazyLock<BTreeMap<Status, CString>> = LazyLock::new(|| {
        let entry = |line: &str| {
            let (name, value) = line.strip_prefix("#define ")?.split_once(" ((hipError_t)")?;
            Some((value.strip_suffix(')')?.parse().ok()?, c_string(name)))
        };
        include_str!("../../include/hip_rt/cuda/errors.h").lines().filter_map(entry).collect()
    });
    NAMES.get(&status).map_or(c"unrecognized error code".as_ptr(), |name| name.as_ptr())
}

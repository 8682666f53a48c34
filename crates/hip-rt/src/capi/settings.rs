//! What a program sets for a device: flags, limits, and preferences about caches.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use super::{Status, call, device, pointer::Out};
use crate::{
    error::{Result, ensure, error},
    raw::Core,
};

/// By device. One that is not here has the defaults.
static SETTINGS: Mutex<BTreeMap<usize, Settings>> = Mutex::new(BTreeMap::new());

/// The most stack that NVIDIA gives a thread. An emulated thread always has that much.
const MAX_STACK: usize = 512 << 10;

/// The flags that say how the host waits.
const SCHEDULE: u32 = 0x7;

pub(super) struct Settings {
    flags: u32,
    /// By `hipLimit_t`: a thread's stack, the buffer of `printf`, and the heap of `malloc`.
    limits: [usize; 3],
    cache: i32,
    /// The devices whose memory it has been given access to.
    pub(super) peers: BTreeSet<usize>,
}

/// Reads or changes the current device's settings.
pub(super) fn with<T>(hip: &Core, act: impl FnOnce(&mut Settings) -> Result<T>) -> Result<T> {
    let defaults = || Settings {
        flags: 0,
        limits: [1 << 10, 1 << 20, 8 << 20],
        cache: 0,
        peers: BTreeSet::new(),
    };
    // In a host function this fails.
    drop(hip.lock()?);
    act(SETTINGS.lock().entry(hip.device()).or_insert_with(defaults))
}

pub(super) fn reset(device: usize) {
    let mut all = SETTINGS.lock();
    all.remove(&device);
    all.values_mut().for_each(|other| _ = other.peers.remove(&device));
}

pub(super) fn flags(device: usize) -> u32 {
    SETTINGS.lock().get(&device).map_or(0, |settings| settings.flags)
}

pub(super) fn check_flags(flags: u32) -> Result<()> {
    const KNOWN: u32 = 0x1f;
    let valid = flags & !KNOWN == 0 && (flags & SCHEDULE).count_ones() <= 1;
    ensure!(valid, InvalidValue, "{flags:#x} are not flags for a device");
    Ok(())
}

pub(super) fn check_cache(config: i32) -> Result<()> {
    ensure!((0..=3).contains(&config), InvalidValue, "{config} is not a hipFuncCache_t");
    Ok(())
}

pub(super) fn check_banks(config: i32) -> Result<()> {
    ensure!((0..=2).contains(&config), InvalidValue, "{config} is not a hipSharedMemConfig");
    Ok(())
}

fn limit_index(hip: &Core, limit: i32) -> Result<usize> {
    let index = usize::try_from(limit).ok().filter(|&index| index < 3);
    let index = index.ok_or_else(|| error!(UnsupportedLimit, "there is no limit {limit}"))?;
    device::only_emulated(hip, "limits").map(|()| index)
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDeviceFlags(flags: u32) -> Status {
    call(|hip| {
        check_flags(flags)?;
        // As on AMD, the others say what always holds, and are not kept.
        with(hip, |settings| {
            settings.flags = flags & SCHEDULE;
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceFlags(flags: Out<u32>) -> Status {
    call(|hip| flags.fill(|| with(hip, |settings| Ok(settings.flags))))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetLimit(value: Out<usize>, limit: i32) -> Status {
    call(|hip| value.fill(|| with(hip, |settings| Ok(settings.limits[limit_index(hip, limit)?]))))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetLimit(limit: i32, value: usize) -> Status {
    call(|hip| {
        let index = limit_index(hip, limit)?;
        let total = hip.device_properties(hip.device())?.total_memory();
        let most = if index == 0 { MAX_STACK } else { total };
        ensure!(value <= most, InvalidValue, "limit {limit} can be {most} bytes, and not {value}");
        with(hip, |settings| {
            settings.limits[index] = value;
            Ok(())
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetCacheConfig(config: Out<i32>) -> Status {
    call(|hip| config.fill(|| with(hip, |settings| Ok(settings.cache))))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetCacheConfig(config: i32) -> Status {
    call(|hip| with(hip, |settings| check_cache(config).map(|()| settings.cache = config)))
}

/// Banks have four bytes on every device, whatever was asked for.
#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetSharedMemConfig(config: Out<i32>) -> Status {
    const FOUR_BYTES: i32 = 1;
    call(|_| config.fill(|| Ok(FOUR_BYTES)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetSharedMemConfig(config: i32) -> Status {
    call(|_| check_banks(config))
}

//! Versions, and finding, choosing and waiting for devices.

use super::{Status, call, guard, managed, pointer::Out, pool, query, settings};
use crate::{
    backend::DeviceProperties,
    base::BackendKind,
    error::{Result, ensure, error},
    raw::Core,
};

/// `HIP_VERSION`: 7.1.0.
const VERSION: i32 = 70_100_000;

fn index(device: i32) -> Result<usize> {
    usize::try_from(device).map_err(|_| error!(InvalidDevice, "there is no device {device}"))
}

pub(super) fn find(hip: &Core, device: i32) -> Result<&DeviceProperties> {
    hip.device_properties(index(device)?)
}

/// Refuses a feature that the back ends for GPUs lack.
pub(super) fn only_emulated(hip: &Core, feature: &str) -> Result<()> {
    ensure!(
        hip.kind == BackendKind::Emulated,
        NotSupported,
        "hip-rt has {feature} only on the emulated device: set HIP_RT_BACKEND=emulated"
    );
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn hipInit(flags: u32) -> Status {
    call(|_| {
        ensure!(flags == 0, InvalidValue, "the flags are {flags:#x}, and must be 0");
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDriverGetVersion(version: Out<i32>) -> Status {
    hipRuntimeGetVersion(version)
}

#[unsafe(no_mangle)]
extern "C" fn hipRuntimeGetVersion(version: Out<i32>) -> Status {
    guard(|| version.fill(|| Ok(VERSION)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceCount(count: Out<i32>) -> Status {
    count.offer(0);
    query(|hip| count.fill(|| Ok(hip.device_count() as i32)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDevice(device: Out<i32>) -> Status {
    query(|hip| device.fill(|| Ok(hip.device() as i32)))
}

#[unsafe(no_mangle)]
extern "C" fn hipSetDevice(device: i32) -> Status {
    query(|hip| hip.set_device(index(device)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGet(device: Out<i32>, ordinal: i32) -> Status {
    call(|hip| device.fill(|| find(hip, ordinal).map(|_| ordinal)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipDeviceGetName(name: Out<u8>, room: i32, device: i32) -> Status {
    // SAFETY: `room` is the buffer's.
    call(|hip| unsafe { name.write_text(find(hip, device)?.name(), room.max(0) as usize) })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceTotalMem(bytes: Out<usize>, device: i32) -> Status {
    call(|hip| bytes.fill(|| Ok(find(hip, device)?.total_memory())))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Status {
    call(|hip| {
        let range = hip.device_properties(hip.device())?.priority_range();
        least.offer(range.0);
        greatest.offer(range.1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSynchronize() -> Status {
    call(Core::device_synchronize)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipDeviceReset() -> Status {
    query(|hip| {
        let device = hip.device();
        // SAFETY: HIP forbids the caller to use the device's memory afterwards.
        unsafe { hip.device_reset() }?;
        settings::reset(device);
        pool::trim_all(device);
        // SAFETY: likewise.
        unsafe { managed::reset(hip, device) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipProfilerStart() -> Status {
    guard(|| Err(error!(NotSupported, "hip-rt has no profiler to start or stop")))
}

#[unsafe(no_mangle)]
extern "C" fn hipProfilerStop() -> Status {
    hipProfilerStart()
}

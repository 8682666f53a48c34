//! Contexts. As on AMD, each is only another name for a device.

use std::cell::RefCell;

use super::{Status, call, device, pointer::Out, settings};
use crate::{
    error::{Result, error},
    raw::Core,
};

/// The handle of device 0's context, which no other object has.
const FIRST: u64 = 1 << 39;

thread_local! {
    /// The devices that were current before each push.
    static BELOW: RefCell<Vec<usize>> = RefCell::default();
}

fn handle(device: usize) -> u64 {
    FIRST + device as u64
}

/// The device of a context.
pub(super) fn find(hip: &Core, context: u64) -> Result<usize> {
    let device = context.checked_sub(FIRST).filter(|&device| device < hip.device_count() as u64);
    device.map(|at| at as usize).ok_or_else(|| error!(InvalidContext, "{context:#x} is no context"))
}

fn push(hip: &Core, device: usize) -> Result<()> {
    BELOW.with_borrow_mut(|below| below.push(hip.device()));
    hip.set_device(device)
}

/// Gives the context that was current, or `None` if none has been pushed.
fn pop(hip: &Core) -> Result<Option<u64>> {
    let top = handle(hip.device());
    BELOW.with_borrow_mut(Vec::pop).map(|below| hip.set_device(below).map(|()| top)).transpose()
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxCreate(context: Out<u64>, flags: u32, device: i32) -> Status {
    let make = |hip: &Core| {
        device::find(hip, device)?;
        settings::check_flags(flags)?;
        push(hip, device as usize).map(|()| handle(device as usize))
    };
    call(|hip| context.fill(|| make(hip)))
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxDestroy(context: u64) -> Status {
    call(|hip| {
        let device = find(hip, context).map_err(|why| error!(InvalidValue, "{why}"))?;
        if device == hip.device() { pop(hip).map(drop) } else { Ok(()) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxPushCurrent(context: u64) -> Status {
    call(|hip| push(hip, find(hip, context)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxPopCurrent(context: Out<u64>) -> Status {
    call(|hip| {
        context.offer(pop(hip)?.ok_or_else(|| error!(InvalidContext, "no context was pushed"))?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxSetCurrent(context: u64) -> Status {
    call(|hip| if context == 0 { pop(hip).map(drop) } else { hip.set_device(find(hip, context)?) })
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxGetCurrent(context: Out<u64>) -> Status {
    call(|hip| context.fill(|| Ok(handle(hip.device()))))
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxGetDevice(device: Out<i32>) -> Status {
    call(|hip| device.fill(|| Ok(hip.device() as i32)))
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxGetFlags(flags: Out<u32>) -> Status {
    call(|hip| flags.fill(|| Ok(settings::flags(hip.device()))))
}

#[unsafe(no_mangle)]
extern "C" fn hipCtxSynchronize() -> Status {
    call(Core::device_synchronize)
}

#[unsafe(no_mangle)]
extern "C" fn hipDevicePrimaryCtxRetain(context: Out<u64>, device: i32) -> Status {
    call(|hip| context.fill(|| device::find(hip, device).map(|_| handle(device as usize))))
}

#[unsafe(no_mangle)]
extern "C" fn hipDevicePrimaryCtxRelease(device: i32) -> Status {
    call(|hip| device::find(hip, device).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn hipDevicePrimaryCtxGetState(
    device: i32,
    flags: Out<u32>,
    active: Out<i32>,
) -> Status {
    call(|hip| {
        device::find(hip, device)?;
        flags.offer(settings::flags(device as usize));
        active.offer(1);
        Ok(())
    })
}

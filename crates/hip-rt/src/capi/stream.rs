//! Streams, their attributes, and functions on the host.

use super::{
    Address, Status, call, capture,
    error::ready,
    mask,
    pointer::{In, Out},
};
use crate::{
    base::{EventHandle, StreamHandle},
    error::{Result, ensure, error},
    raw::Core,
    work::Work,
};

pub(super) type HostFunction = unsafe extern "C" fn(Address);
type Callback = unsafe extern "C" fn(StreamHandle, Status, Address);

/// `hipHostNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct HostParams {
    function: Option<HostFunction>,
    data: Address,
}

impl HostParams {
    pub(super) fn work(self, hip: &Core) -> Result<Work> {
        let function = self.function.ok_or_else(|| error!(InvalidValue, "the function is null"))?;
        // SAFETY: the C caller gave this function with this data, for any thread to call.
        Ok(hip.host_work(move || unsafe { function(self.data) }).with_tag(self))
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreate(stream: Out<StreamHandle>) -> Status {
    hipStreamCreateWithPriority(stream, 0, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreateWithFlags(stream: Out<StreamHandle>, flags: u32) -> Status {
    hipStreamCreateWithPriority(stream, flags, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreateWithPriority(
    stream: Out<StreamHandle>,
    flags: u32,
    priority: i32,
) -> Status {
    call(|hip| stream.fill(|| hip.stream_create(flags, priority)))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamDestroy(stream: StreamHandle) -> Status {
    call(|hip| {
        hip.stream_destroy(stream)?;
        capture::forget(stream);
        mask::forget(stream);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamQuery(stream: StreamHandle) -> Status {
    call(|hip| ready(hip.stream_query(stream)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamSynchronize(stream: StreamHandle) -> Status {
    call(|hip| hip.stream_synchronize(stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWaitEvent(stream: StreamHandle, event: EventHandle, flags: u32) -> Status {
    call(|hip| hip.stream_wait_event(stream, event, flags))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamGetFlags(stream: StreamHandle, flags: Out<u32>) -> Status {
    call(|hip| {
        ensure!(stream != StreamHandle::NULL, InvalidValue, "the null stream has no flags");
        flags.fill(|| hip.stream_flags(stream))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamGetPriority(stream: StreamHandle, priority: Out<i32>) -> Status {
    call(|hip| priority.fill(|| hip.stream_priority(stream)))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamGetDevice(stream: StreamHandle, device: Out<i32>) -> Status {
    call(|hip| device.fill(|| Ok(hip.stream_device(stream)? as i32)))
}

/// Each attribute that streams have is an `int` at the start of the union.
#[unsafe(no_mangle)]
extern "C" fn hipStreamGetAttribute(stream: StreamHandle, id: i32, value: Out<i32>) -> Status {
    call(|hip| value.fill(|| hip.stream_attribute(stream, id)))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamSetAttribute(stream: StreamHandle, id: i32, value: In<i32>) -> Status {
    call(|hip| hip.stream_set_attribute(stream, id, value.read()?))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamCopyAttributes(to: StreamHandle, from: StreamHandle) -> Status {
    call(|hip| hip.stream_copy_attributes(to, from))
}

#[unsafe(no_mangle)]
extern "C" fn hipLaunchHostFunc(
    stream: StreamHandle,
    function: Option<HostFunction>,
    data: Address,
) -> Status {
    call(|hip| hip.stream_submit(stream, &HostParams { function, data }.work(hip)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamAddCallback(
    stream: StreamHandle,
    callback: Option<Callback>,
    data: Address,
    flags: u32,
) -> Status {
    call(|hip| {
        let callback = callback.ok_or_else(|| error!(InvalidValue, "the callback is null"))?;
        ensure!(flags == 0, InvalidValue, "the flags are {flags:#x}, and must be 0");
        // SAFETY: the C caller gave this function with this data, for any thread to call.
        hip.stream_add_callback(stream, move || unsafe { callback(stream, 0, data) })
    })
}

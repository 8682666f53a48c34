//! Events.

use super::{Status, call, error::ready, pointer::Out};
use crate::base::{EventHandle, StreamHandle};

#[unsafe(no_mangle)]
extern "C" fn hipEventCreate(event: Out<EventHandle>) -> Status {
    hipEventCreateWithFlags(event, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipEventCreateWithFlags(event: Out<EventHandle>, flags: u32) -> Status {
    call(|hip| event.fill(|| hip.event_create(flags)))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventDestroy(event: EventHandle) -> Status {
    call(|hip| hip.event_destroy(event))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventRecord(event: EventHandle, stream: StreamHandle) -> Status {
    hipEventRecordWithFlags(event, stream, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipEventRecordWithFlags(event: EventHandle, on: StreamHandle, flags: u32) -> Status {
    call(|hip| hip.event_record(event, on, flags))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventQuery(event: EventHandle) -> Status {
    call(|hip| ready(hip.event_query(event)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventSynchronize(event: EventHandle) -> Status {
    call(|hip| hip.event_synchronize(event))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventElapsedTime(
    millis: Out<f32>,
    start: EventHandle,
    end: EventHandle,
) -> Status {
    call(|hip| millis.fill(|| hip.event_elapsed_time(start, end)))
}

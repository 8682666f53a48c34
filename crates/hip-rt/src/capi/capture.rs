//! Stream capture.

use std::{cell::RefCell, collections::BTreeMap, ptr};

use super::{
    Address, Status, call,
    pointer::{In, Out},
};
use crate::{
    base::{CaptureStatus, GraphHandle, NodeHandle, StreamHandle},
    error::{Result, ensure, error},
    raw::{CaptureInfo, Core},
};

thread_local! {
    /// The dependencies that this thread was last given a pointer to, for each stream.
    static LENT: RefCell<BTreeMap<StreamHandle, Vec<NodeHandle>>> = RefCell::default();
}

fn lend(stream: StreamHandle, nodes: Vec<NodeHandle>) -> Result<*const NodeHandle> {
    let keep = |lent: &RefCell<BTreeMap<_, Vec<_>>>| {
        let mut lent = lent.borrow_mut();
        let kept = lent.entry(stream).or_default();
        // A pointer that was lent before stays good for as long as it is right.
        if *kept != nodes {
            *kept = nodes;
        }
        if kept.is_empty() { ptr::null() } else { kept.as_ptr() }
    };
    LENT.try_with(keep).map_err(|_| error!(IllegalState, "the thread is ending"))
}

pub(super) fn forget(stream: StreamHandle) {
    _ = LENT.try_with(|lent| lent.borrow_mut().remove(&stream));
}

fn report(hip: &Core, stream: StreamHandle, status: &Out<i32>) -> Result<Option<CaptureInfo>> {
    status.check()?;
    let info = hip.stream_capture_info(stream)?;
    status.offer(info.as_ref().map_or(CaptureStatus::None, |info| info.status) as i32);
    Ok(info)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamBeginCapture(stream: StreamHandle, mode: i32) -> Status {
    call(|hip| hip.stream_begin_capture(stream, mode))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipStreamBeginCaptureToGraph(
    stream: StreamHandle,
    graph: GraphHandle,
    after: In<NodeHandle>,
    edge_data: Address,
    count: usize,
    mode: i32,
) -> Status {
    call(|hip| {
        ensure!(edge_data == 0, NotSupported, "edges cannot carry data");
        ensure!(after.is_null() || count > 0, InvalidValue, "there are dependencies but no count");
        // SAFETY: `count` is the array's.
        let after = unsafe { after.read_all(count) }?;
        hip.stream_begin_capture_to_graph(stream, graph, &after, mode)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamEndCapture(stream: StreamHandle, graph: Out<GraphHandle>) -> Status {
    graph.offer(GraphHandle::from_raw(0));
    call(|hip| graph.fill(|| hip.stream_end_capture(stream)))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamIsCapturing(stream: StreamHandle, status: Out<i32>) -> Status {
    call(|hip| report(hip, stream, &status).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamGetCaptureInfo(on: StreamHandle, status: Out<i32>, id: Out<u64>) -> Status {
    call(|hip| report(hip, on, &status).map(|info| info.map_or((), |info| id.offer(info.id))))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamGetCaptureInfo_v2(
    stream: StreamHandle,
    status: Out<i32>,
    id: Out<u64>,
    graph: Out<GraphHandle>,
    dependencies: Out<*const NodeHandle>,
    count: Out<usize>,
) -> Status {
    call(|hip| {
        let Some(info) = report(hip, stream, &status)? else { return Ok(()) };
        id.offer(info.id);
        graph.offer(info.graph);
        count.offer(info.dependencies.len());
        if !dependencies.is_null() {
            dependencies.offer(lend(stream, info.dependencies)?);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipStreamUpdateCaptureDependencies(
    stream: StreamHandle,
    nodes: In<NodeHandle>,
    count: usize,
    flags: u32,
) -> Status {
    call(|hip| {
        // SAFETY: `count` is the array's.
        let nodes = unsafe { nodes.read_all(count) }?;
        hip.stream_update_capture_dependencies(stream, &nodes, flags)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipThreadExchangeStreamCaptureMode(mode: Out<i32>) -> Status {
    call(|hip| mode.fill(|| hip.thread_exchange_capture_mode(mode.input().read()?)))
}

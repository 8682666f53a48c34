//! Instantiated graphs.

use super::{Status, call, child, pointer::Out};
use crate::{
    base::{GraphExecHandle, GraphHandle, NodeHandle, StreamHandle},
    error::{ErrorCode, Result, ensure},
    raw::Core,
};

fn instantiate(hip: &Core, graph: GraphHandle) -> Result<GraphExecHandle> {
    child::settle(hip)?;
    hip.graph_instantiate(graph)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGraphInstantiate(
    exec: Out<GraphExecHandle>,
    graph: GraphHandle,
    culprit: Out<NodeHandle>,
    log: Out<u8>,
    room: usize,
) -> Status {
    call(|hip| {
        let outcome = exec.fill(|| instantiate(hip, graph));
        if let Err(why) = &outcome {
            culprit.offer(NodeHandle::from_raw(0));
            // SAFETY: `room` is the log's. It fails only where the caller wants no log.
            _ = unsafe { log.write_text(why.message(), room) };
        }
        outcome
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphInstantiateWithFlags(
    exec: Out<GraphExecHandle>,
    graph: GraphHandle,
    flags: u64,
) -> Status {
    // A graph's allocations serve every launch, so there is never anything to free first.
    const AUTO_FREE: u64 = 1;
    call(|hip| {
        ensure!(flags & !AUTO_FREE == 0, InvalidValue, "{flags:#x} are not flags for a graph");
        exec.fill(|| instantiate(hip, graph))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphLaunch(exec: GraphExecHandle, stream: StreamHandle) -> Status {
    call(|hip| hip.exec_launch(exec, stream))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphExecDestroy(exec: GraphExecHandle) -> Status {
    call(|hip| hip.exec_destroy(exec))
}

/// `hipGraphExecUpdateResult`.
#[repr(i32)]
enum Update {
    Success,
    Error,
    TopologyChanged,
    NodeTypeChanged,
}

/// Why `graph` cannot update `exec`, and the first of its nodes that is to blame, if any is.
fn mismatch(
    hip: &Core,
    exec: GraphExecHandle,
    graph: GraphHandle,
) -> Result<(Update, Option<NodeHandle>)> {
    let old = hip.exec_graph(exec)?;
    let state = hip.lock()?;
    let new = state.graphs.get(&graph.0).filter(|new| new.nodes.len() == old.nodes.len());
    let changed = new.and_then(|new| {
        old.shape().zip(new.shape()).zip(new.nodes.keys()).find(|((old, new), _)| old != new)
    });
    let retyped = changed.as_ref().is_some_and(|(((old, _), (new, _)), _)| old != new);
    let verdict = if retyped { Update::NodeTypeChanged } else { Update::TopologyChanged };
    Ok((verdict, changed.map(|(_, &node)| NodeHandle(node))))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphExecUpdate(
    exec: GraphExecHandle,
    graph: GraphHandle,
    culprit: Out<NodeHandle>,
    result: Out<Update>,
) -> Status {
    call(|hip| {
        culprit.check().and(result.check())?;
        let outcome = child::settle(hip).and_then(|()| hip.exec_update(exec, graph));
        let (verdict, node) = match outcome.as_ref().map_err(|why| why.code()) {
            Ok(()) => (Update::Success, None),
            Err(ErrorCode::GraphExecUpdateFailure) => mismatch(hip, exec, graph)?,
            Err(_) => (Update::Error, None),
        };
        culprit.offer(node.unwrap_or(NodeHandle::from_raw(0)));
        result.offer(verdict);
        outcome
    })
}

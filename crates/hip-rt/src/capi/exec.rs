//! Instantiated graphs.

use super::{Status, call, child, copy, pointer::Out};
use crate::{
    base::{GraphExecHandle, GraphHandle, NodeHandle, StreamHandle},
    error::{ErrorCode, Result, ensure},
    raw::Core,
    work::{Detail, Work},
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

/// Whether `new` would change the direction of a copy, in a child graph too. The core would allow
/// that, but the vendors do not.
fn turns_a_copy(old: &Work, new: &Work) -> bool {
    let (Detail::Child(old), Detail::Child(new)) = (&old.detail, &new.detail) else {
        return copy::changes_direction(old, new);
    };
    old.nodes.values().zip(new.nodes.values()).any(|(old, new)| turns_a_copy(&old.work, &new.work))
}

pub(super) fn set_work(
    hip: &Core,
    exec: GraphExecHandle,
    node: NodeHandle,
    new: &Work,
) -> Result<()> {
    let turns =
        hip.exec_graph(exec)?.nodes.get(&node.0).is_some_and(|old| turns_a_copy(&old.work, new));
    ensure!(!turns, InvalidValue, "an instantiated copy cannot change its direction");
    hip.exec_set_work(exec, node, new)
}

/// The first node of a graph of the same shape that would turn a copy of `exec`.
fn turned_copy(
    hip: &Core,
    exec: GraphExecHandle,
    graph: GraphHandle,
) -> Result<Option<NodeHandle>> {
    let old = hip.exec_graph(exec)?;
    let state = hip.lock()?;
    let new = state.graphs.get(&graph.0).filter(|new| old.shape().eq(new.shape()));
    let mut pairs = old.nodes.values().zip(new.iter().flat_map(|new| &new.nodes));
    Ok(pairs
        .find(|(old, (_, new))| turns_a_copy(&old.work, &new.work))
        .map(|(_, (&id, _))| NodeHandle(id)))
}

fn update(hip: &Core, exec: GraphExecHandle, graph: GraphHandle) -> Result<()> {
    child::settle(hip)?;
    let turned = turned_copy(hip, exec, graph)?;
    ensure!(turned.is_none(), GraphExecUpdateFailure, "a copy has changed its direction");
    hip.exec_update(exec, graph)
}

/// `hipGraphExecUpdateResult`.
#[repr(i32)]
enum Update {
    Success,
    Error,
    TopologyChanged,
    NodeTypeChanged,
    ParametersChanged = 5,
}

/// Why `graph` cannot update `exec`, and the first of its nodes that is to blame, if any is.
fn mismatch(
    hip: &Core,
    exec: GraphExecHandle,
    graph: GraphHandle,
) -> Result<(Update, Option<NodeHandle>)> {
    if let Some(node) = turned_copy(hip, exec, graph)? {
        return Ok((Update::ParametersChanged, Some(node)));
    }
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
        let outcome = update(hip, exec, graph);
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

//! Changing an instantiated graph.

use super::{
    Status, call, child, copy::Copied, exec::refresh, fill::Filled, kernel_node, node, pointer::Out,
};
use crate::{
    base::{GraphExecHandle, GraphHandle, NodeHandle},
    error::{ErrorCode, Result, ensure, error},
    raw::Core,
    work::{Detail, Work},
};

const FIXED: &str =
    "an update cannot change a node's devices, a copy's direction or a 2D fill's shape";

/// Why `new` cannot take the place of `old`, in a child graph too. The core would allow these changes,
/// but the vendors do not. Of a copy, AMD compares the kinds, and NVIDIA the memory.
fn objection(old: &Work, new: &Work) -> Option<Update> {
    if let (Detail::Child(old), Detail::Child(new)) = (&old.detail, &new.detail) {
        let mut pairs = old.nodes.values().zip(new.nodes.values());
        return pairs.find_map(|(old, new)| objection(&old.work, &new.work));
    }
    if old.device.zip(new.device).is_some_and(|(old, new)| old != new) {
        return Some(Update::UnsupportedFunctionChange);
    }
    let (copies, fills) = (
        old.tag::<Copied>().zip(new.tag::<Copied>()),
        old.tag::<Filled>().zip(new.tag::<Filled>()),
    );
    let changed = copies.is_some_and(|(old, new)| old.direction != new.direction)
        || fills.is_some_and(|(old, new)| !old.can_become(new));
    changed.then_some(Update::ParametersChanged)
}

pub(super) fn set_work(
    hip: &Core,
    exec: GraphExecHandle,
    node: NodeHandle,
    new: &Work,
) -> Result<()> {
    node::check_apart(new)?;
    let old = hip.exec_graph(exec)?.nodes.get(&node.0).map(|old| old.work.clone());
    let old =
        old.ok_or_else(|| error!(InvalidValue, "node {} was not instantiated here", node.0))?;
    ensure!(objection(&old, new).is_none(), InvalidValue, "{FIXED}");
    let (Detail::Child(old), Detail::Child(child)) = (&old.detail, &new.detail) else {
        return hip.exec_set_work(exec, node, &kernel_node::inherit(hip, &old, new)?);
    };
    // The core would take any graph, but the vendors take only one of the same shape.
    ensure!(old.shape().eq(child.shape()), InvalidValue, "the child's shape has changed");
    hip.exec_set_work(exec, node, new)?;
    refresh(hip, exec)
}

/// The first node of a graph of the same shape that cannot update `exec`, and why.
fn first_objection(
    hip: &Core,
    exec: GraphExecHandle,
    graph: GraphHandle,
) -> Result<Option<(Update, NodeHandle)>> {
    let old = hip.exec_graph(exec)?;
    let state = hip.lock()?;
    let new = state.graphs.get(&graph.0).filter(|new| old.shape().eq(new.shape()));
    let mut pairs = old.nodes.values().zip(new.iter().flat_map(|new| &new.nodes));
    Ok(pairs.find_map(|(old, (&id, new))| Some((objection(&old.work, &new.work)?, NodeHandle(id)))))
}

fn update(hip: &Core, exec: GraphExecHandle, graph: GraphHandle) -> Result<()> {
    child::settle(hip)?;
    ensure!(first_objection(hip, exec, graph)?.is_none(), GraphExecUpdateFailure, "{FIXED}");
    hip.exec_update(exec, graph)?;
    refresh(hip, exec)
}

/// `hipGraphExecUpdateResult`.
#[repr(i32)]
enum Update {
    Success,
    Error,
    TopologyChanged,
    NodeTypeChanged,
    ParametersChanged = 5,
    UnsupportedFunctionChange = 7,
}

/// Why `graph` cannot update `exec`, and the first of its nodes that is to blame, if any is.
fn mismatch(
    hip: &Core,
    exec: GraphExecHandle,
    graph: GraphHandle,
) -> Result<(Update, Option<NodeHandle>)> {
    if let Some((verdict, node)) = first_objection(hip, exec, graph)? {
        return Ok((verdict, Some(node)));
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

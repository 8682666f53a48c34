//! The graph inside a child node, which HIP lets its caller change.
//!
//! In the core a child is a value. So the caller is lent a copy that has handles, and the copy goes
//! back into its node before anything reads a graph as a whole.

use parking_lot::Mutex;

use super::{Status, call, pointer::Out, update};
use crate::{
    base::{GraphExecHandle, GraphHandle, NodeHandle},
    error::{Result, error},
    raw::Core,
    work::{Detail, Work},
};

/// Each graph that is lent, with its node. A parent is always lent before the children in it.
static LENT: Mutex<Vec<(NodeHandle, GraphHandle)>> = Mutex::new(Vec::new());

pub(super) fn is_lent(graph: GraphHandle) -> bool {
    LENT.lock().iter().any(|&(_, lent)| lent == graph)
}

/// Destroys the lent graphs whose nodes are gone, and copies the others into theirs.
pub(super) fn settle(hip: &Core) -> Result<()> {
    // In a host function this fails, where every node below would seem to be gone.
    drop(hip.lock()?);
    let mut lent = LENT.lock();
    lent.retain(|&(node, graph)| hip.node_graph(node).is_ok() || hip.graph_destroy(graph).is_err());
    for &(node, graph) in lent.iter().rev() {
        // Another thread may have destroyed the node meanwhile.
        _ = hip.node_set_work(node, &hip.child_work(graph)?);
    }
    Ok(())
}

pub(super) fn work(hip: &Core, graph: GraphHandle) -> Result<Work> {
    settle(hip)?;
    hip.child_work(graph)
}

/// Destroys the graph that a node has lent, since the node has another now.
pub(super) fn recall(hip: &Core, node: NodeHandle) -> Result<()> {
    let lent = LENT.lock().extract_if(.., |&mut (owner, _)| owner == node).last();
    lent.map_or(Ok(()), |(_, graph)| hip.graph_destroy(graph))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphExecChildGraphNodeSetParams(
    exec: GraphExecHandle,
    node: NodeHandle,
    graph: GraphHandle,
) -> Status {
    call(|hip| update::set_work(hip, exec, node, &work(hip, graph)?))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphChildGraphNodeGetGraph(node: NodeHandle, graph: Out<GraphHandle>) -> Status {
    let lend = |hip: &Core| {
        let Detail::Child(child) = hip.node_work(node)?.detail else {
            return Err(error!(InvalidValue, "the node is not a child graph"));
        };
        let mut lent = LENT.lock();
        if let Some(&(_, graph)) = lent.iter().find(|&&(owner, _)| owner == node) {
            return Ok(graph);
        }
        let graph = GraphHandle(hip.lock()?.add_graph(child.renumbered()));
        lent.push((node, graph));
        Ok(graph)
    };
    call(|hip| graph.fill(|| lend(hip)))
}

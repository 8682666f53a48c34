//! Instantiated graphs.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use super::{Status, call, child, cuda, graph_memory, pointer::Out};
use crate::{
    base::{GraphExecHandle, GraphHandle, NodeHandle, StreamHandle},
    error::{Result, ensure, error},
    raw::Core,
    work::{NodeKind, Work},
};

/// Nothing else is locked inside this.
static EXECS: Mutex<BTreeMap<GraphExecHandle, Known>> = Mutex::new(BTreeMap::new());

/// What the core does not know of an instantiated graph.
#[derive(Clone)]
struct Known {
    graph: GraphHandle,
    flags: u64,
    /// Its works that allocate or free.
    memory: Arc<[Arc<Work>]>,
}

fn known(exec: GraphExecHandle) -> Result<Known> {
    let found = EXECS.lock().get(&exec).cloned();
    found.ok_or_else(|| error!(InvalidValue, "instantiated graph {} is not live", exec.0))
}

/// Records an instantiated graph as it is now.
fn note(hip: &Core, exec: GraphExecHandle, graph: GraphHandle, flags: u64) -> Result<()> {
    let memory = graph_memory::works(&*hip.exec_graph(exec)?)?.into();
    let old = EXECS.lock().insert(exec, Known { graph, flags, memory });
    drop(old);
    Ok(())
}

/// Notes the nodes that allocate or free again, after an update.
pub(super) fn refresh(hip: &Core, exec: GraphExecHandle) -> Result<()> {
    let Known { graph, flags, .. } = known(exec)?;
    note(hip, exec, graph, flags)
}

/// A graph's allocations serve every launch, so there is never anything to free first, and the
/// priorities of nodes are hints.
fn instantiate(hip: &Core, graph: GraphHandle, flags: u64) -> Result<GraphExecHandle> {
    const AUTO_FREE: u64 = 1;
    const UPLOAD: u64 = 2;
    const NODE_PRIORITY: u64 = 8;
    let unknown = flags & !(AUTO_FREE | UPLOAD | NODE_PRIORITY);
    // AMD takes one at a time.
    let valid = unknown == 0 && (flags.count_ones() <= 1 || cuda::in_force());
    ensure!(valid, InvalidValue, "{flags:#x} are not flags for a graph");
    child::settle(hip)?;
    let taken = EXECS.lock().values().any(|other| other.graph == graph && !other.memory.is_empty());
    ensure!(
        !taken,
        NotSupported,
        "a graph that allocates or frees has one instantiation at a time"
    );
    let exec = hip.graph_instantiate(graph)?;
    note(hip, exec, graph, flags).map(|()| exec)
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
        let outcome = exec.fill(|| instantiate(hip, graph, 0));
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
    call(|hip| exec.fill(|| instantiate(hip, graph, flags)))
}

/// `hipGraphInstantiateParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Instantiation {
    culprit: NodeHandle,
    flags: u64,
    failed: i32,
    upload_on: StreamHandle,
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphInstantiateWithParams(
    exec: Out<GraphExecHandle>,
    graph: GraphHandle,
    params: Out<Instantiation>,
) -> Status {
    call(|hip| {
        let given = params.input().read()?;
        let outcome = exec.fill(|| instantiate(hip, graph, given.flags));
        let (culprit, failed) = (NodeHandle::from_raw(0), outcome.is_err().into());
        params.offer(Instantiation { culprit, failed, ..given });
        outcome
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphExecGetFlags(exec: GraphExecHandle, flags: Out<u64>) -> Status {
    call(|_| flags.fill(|| Ok(known(exec)?.flags)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphUpload(exec: GraphExecHandle, stream: StreamHandle) -> Status {
    call(|hip| known(exec).and_then(|_| hip.stream_submit(stream, &Work::empty())))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphLaunch(exec: GraphExecHandle, stream: StreamHandle) -> Status {
    call(|hip| {
        hip.exec_launch(exec, stream)?;
        graph_memory::note_launch(hip, &known(exec)?.memory)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphExecDestroy(exec: GraphExecHandle) -> Status {
    call(|hip| {
        hip.exec_destroy(exec)?;
        let old = EXECS.lock().remove(&exec);
        drop(old);
        Ok(())
    })
}

/// Whether a live node of a kind that can be disabled is not.
fn is_enabled(hip: &Core, exec: GraphExecHandle, node: NodeHandle) -> Result<bool> {
    let (kind, graph) = (hip.node_work(node)?.kind(), hip.exec_graph(exec)?);
    let can = matches!(kind, NodeKind::Kernel | NodeKind::Copy | NodeKind::Fill);
    ensure!(can, InvalidValue, "a node of kind {kind:?} cannot be disabled");
    let there = graph.nodes.contains_key(&node.0);
    ensure!(there, InvalidValue, "node {} was not instantiated here", node.0);
    Ok(!graph.disabled.contains(&node.0))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphNodeGetEnabled(
    exec: GraphExecHandle,
    node: NodeHandle,
    on: Out<u32>,
) -> Status {
    call(|hip| on.fill(|| is_enabled(hip, exec, node).map(u32::from)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphNodeSetEnabled(exec: GraphExecHandle, node: NodeHandle, on: u32) -> Status {
    call(|hip| is_enabled(hip, exec, node).and_then(|_| hip.exec_enable(exec, node.0, on != 0)))
}

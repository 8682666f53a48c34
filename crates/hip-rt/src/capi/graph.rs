//! Graphs: making them, their edges, and queries.

use std::{ffi::OsStr, fs, iter, os::unix::ffi::OsStrExt, path::Path};

use super::{
    Status, call, child,
    pointer::{In, Out, Text},
};
use crate::{
    base::{GraphHandle, NodeHandle},
    error::{Result, ensure, error},
    work::NodeKind,
};

/// Answers a query for nodes as HIP does. With no array it gives their number. Otherwise it fills
/// all of the array, with null past the last node, and gives how many nodes are there.
///
/// # Safety
///
/// `count` holds the room in each array.
unsafe fn list<const N: usize>(
    arrays: [Out<NodeHandle>; N],
    count: &Out<usize>,
    found: [Vec<NodeHandle>; N],
) -> Result<()> {
    let total = found[0].len();
    if arrays.iter().all(Out::is_null) {
        return count.fill(|| Ok(total));
    }
    arrays.iter().try_for_each(Out::check)?;
    let room = count.input().read()?;
    for (array, found) in arrays.iter().zip(found) {
        let padded = found.into_iter().chain(iter::repeat(NodeHandle::from_raw(0)));
        // SAFETY: the caller's promise.
        unsafe { array.write_all(padded.take(room)) }?;
    }
    count.fill(|| Ok(total.min(room)))
}

/// # Safety
///
/// `count` is the length of both arrays.
unsafe fn edges(
    from: In<NodeHandle>,
    to: In<NodeHandle>,
    count: usize,
) -> Result<Vec<(NodeHandle, NodeHandle)>> {
    // SAFETY: the caller's promise.
    Ok(unsafe { iter::zip(from.read_all(count)?, to.read_all(count)?) }.collect())
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphCreate(graph: Out<GraphHandle>, flags: u32) -> Status {
    call(|hip| {
        ensure!(flags == 0, InvalidValue, "the flags are {flags:#x}, and must be 0");
        graph.fill(|| hip.graph_create())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphDestroy(graph: GraphHandle) -> Status {
    call(|hip| {
        ensure!(!child::is_lent(graph), IllegalState, "the graph belongs to a node");
        hip.graph_destroy(graph)?;
        child::settle(hip)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphClone(clone: Out<GraphHandle>, graph: GraphHandle) -> Status {
    call(|hip| clone.fill(|| child::settle(hip).and_then(|()| hip.graph_clone(graph))))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphNodeFindInClone(
    node: Out<NodeHandle>,
    original: NodeHandle,
    clone: GraphHandle,
) -> Status {
    call(|hip| node.fill(|| hip.graph_find_in_clone(clone, original)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphDestroyNode(node: NodeHandle) -> Status {
    call(|hip| hip.node_destroy(node).and_then(|()| child::settle(hip)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGraphAddDependencies(
    graph: GraphHandle,
    from: In<NodeHandle>,
    to: In<NodeHandle>,
    count: usize,
) -> Status {
    // SAFETY: `count` is the arrays'.
    call(|hip| hip.graph_add_edges(graph, &unsafe { edges(from, to, count) }?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGraphRemoveDependencies(
    graph: GraphHandle,
    from: In<NodeHandle>,
    to: In<NodeHandle>,
    count: usize,
) -> Status {
    // SAFETY: `count` is the arrays'.
    call(|hip| hip.graph_remove_edges(graph, &unsafe { edges(from, to, count) }?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGraphGetEdges(
    graph: GraphHandle,
    from: Out<NodeHandle>,
    to: Out<NodeHandle>,
    count: Out<usize>,
) -> Status {
    call(|hip| {
        let (earlier, later) = hip.graph_edges(graph)?.into_iter().unzip();
        // SAFETY: `count` is the arrays'.
        unsafe { list([from, to], &count, [earlier, later]) }
    })
}

macro_rules! queries {
    ($($name:ident($owner:ty) = $query:ident;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(of: $owner, nodes: Out<NodeHandle>, count: Out<usize>) -> Status {
            // SAFETY: `count` is the array's.
            call(|hip| unsafe { list([nodes], &count, [hip.$query(of)?]) })
        }
    )+};
}

queries! {
    hipGraphGetNodes(GraphHandle) = graph_nodes;
    hipGraphGetRootNodes(GraphHandle) = graph_root_nodes;
    hipGraphNodeGetDependencies(NodeHandle) = node_dependencies;
    hipGraphNodeGetDependentNodes(NodeHandle) = node_dependents;
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphNodeGetType(node: NodeHandle, kind: Out<i32>) -> Status {
    let number = |kind| match kind {
        NodeKind::Kernel => 0,
        NodeKind::Copy => 1,
        NodeKind::Fill => 2,
        NodeKind::Host => 3,
        NodeKind::Child | NodeKind::Foreign => 4,
        NodeKind::Empty => 5,
        NodeKind::EventWait => 6,
        NodeKind::EventRecord => 7,
        NodeKind::Alloc => 10,
        NodeKind::Free => 11,
    };
    call(|hip| kind.fill(|| Ok(number(hip.node_work(node)?.kind()))))
}

/// The flags pick details of nodes, of which there is one level.
#[unsafe(no_mangle)]
extern "C" fn hipGraphDebugDotPrint(graph: GraphHandle, path: Text, _flags: u32) -> Status {
    call(|hip| {
        let path = Path::new(OsStr::from_bytes(path.bytes()?));
        child::settle(hip)?;
        fs::write(path, hip.graph_to_dot(graph)?)
            .map_err(|why| error!(OperatingSystem, "cannot write {}: {why}", path.display()))
    })
}

//! The functions that take a node of any kind.

use super::{
    Address, Status, call, child,
    copy::CopyParams,
    fill::FillParams,
    graph_memory,
    kernel::KernelParams,
    node::{self, of_event, some},
    pointer::{In, Out},
    stream::HostParams,
    update,
};
use crate::{
    base::{GraphExecHandle, GraphHandle, NodeHandle},
    error::{Result, ensure, error},
    raw::Core,
    work::Work,
};

/// The start of `hipGraphNodeParams`, whose union follows, and of `hipMemcpyNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Head {
    kind: i32,
    _reserved: [i32; 3],
}

const ALLOC: i32 = 10;
const FREE: i32 = 11;

fn work(hip: &Core, params: &Out<Head>) -> Result<Work> {
    let kind = params.input().read()?.kind;
    let rest = params.next().input();
    match kind {
        0 => rest.cast::<KernelParams>().read()?.work(hip, hip.device()),
        1 => some(params.next().next().input().cast::<CopyParams>().read()?.work(hip)),
        2 => some(rest.cast::<FillParams>().read()?.work(hip)),
        3 => rest.cast::<HostParams>().read()?.work(hip),
        4 => child::work(hip, rest.cast().read()?),
        5 => Ok(Work::empty()),
        6 => of_event(hip.event_wait_work(rest.cast().read()?)),
        7 => of_event(hip.event_record_work(rest.cast().read()?)),
        8 | 9 | 14 => Err(error!(NotSupported, "hip-rt has no nodes of type {kind}")),
        ALLOC => graph_memory::alloc_work(hip, &params.next().cast()),
        FREE => hip.free_work(rest.cast::<Address>().read()?),
        _ => Err(error!(InvalidValue, "{kind} is not a type of node that can be described")),
    }
}

/// The work for a node that is there already.
fn new_work(hip: &Core, params: &Out<Head>) -> Result<Work> {
    let kind = params.input().read()?.kind;
    ensure!(!matches!(kind, ALLOC | FREE), NotSupported, "a node's memory cannot be changed");
    work(hip, params)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGraphAddNode(
    node: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    params: Out<Head>,
) -> Status {
    call(|hip| {
        // SAFETY: `count` is the array's.
        let after = unsafe { after.read_all(count) }?;
        node.fill(|| hip.graph_add_node(graph, &work(hip, &params)?, &after))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphNodeSetParams(node: NodeHandle, params: Out<Head>) -> Status {
    call(|hip| {
        node::set_work(hip, node, &new_work(hip, &params)?)?;
        child::recall(hip, node)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphExecNodeSetParams(
    exec: GraphExecHandle,
    node: NodeHandle,
    params: Out<Head>,
) -> Status {
    call(|hip| update::set_work(hip, exec, node, &new_work(hip, &params)?))
}

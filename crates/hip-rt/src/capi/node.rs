//! Adding nodes, and reading and setting their parameters.
//!
//! HIP has the same functions for each kind of node, and they differ only in the arguments that
//! describe the work. A node's parameters travel with its work as a tag, so captured nodes and
//! clones have them too.

use super::{
    Address, Status, call, child, context,
    copy::{Copied, CopyParams},
    fill::{FillParams, Filled},
    kernel::{KeptParams, KernelParams},
    kernel_node,
    pointer::{In, Out},
    stream::HostParams,
    update,
    volume::DriverSlices,
};
use crate::{
    backend::Command,
    base::{EventHandle, GraphExecHandle, GraphHandle, NodeHandle},
    error::{Result, ensure, error},
    raw::Core,
    work::{NodeKind, Work},
};

/// For each way to describe work, defines the functions that add a node, set one in an instantiated
/// graph, and set one in a graph.
macro_rules! nodes {
    ($($add:ident $(, $set_exec:ident $(, $set:ident)?)?: $parameters:tt |$hip:ident| $work:expr;)+) => {$(
        nodes!(@add $add $parameters $hip $work);
        $(
            nodes!(@set $set_exec (update::set_work)(exec: GraphExecHandle) $parameters $hip $work);
            $(nodes!(@set $set (set_work)() $parameters $hip $work);)?
        )?
    )+};
    (@add $name:ident ($($argument:ident: $type:ty),*) $hip:ident $work:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            node: Out<NodeHandle>,
            graph: GraphHandle,
            after: In<NodeHandle>,
            count: usize,
            $($argument: $type),*
        ) -> Status {
            call(|$hip| {
                // SAFETY: `count` is the array's.
                let after = unsafe { after.read_all(count) }?;
                node.fill(|| $hip.graph_add_node(graph, &$work, &after))
            })
        }
    };
    (@set $name:ident ($set:path)($($exec:ident: $exec_type:ty)?)
        ($($argument:ident: $type:ty),*) $hip:ident $work:expr) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name($($exec: $exec_type,)? node: NodeHandle, $($argument: $type),*) -> Status {
            call(|$hip| $set($hip, $($exec,)? node, &$work))
        }
    };
}

nodes! {
    hipGraphAddEmptyNode: () |hip| Work::empty();

    hipGraphAddKernelNode, hipGraphExecKernelNodeSetParams, hipGraphKernelNodeSetParams:
        (params: In<KernelParams>) |hip| params.read()?.work(hip, hip.device())?;

    hipGraphAddMemcpyNode, hipGraphExecMemcpyNodeSetParams, hipGraphMemcpyNodeSetParams:
        (params: In<CopyParams>) |hip| some(params.read()?.work(hip))?;

    hipGraphAddMemcpyNode1D, hipGraphExecMemcpyNodeSetParams1D, hipGraphMemcpyNodeSetParams1D:
        (to: Address, from: Address, bytes: usize, kind: i32)
        |hip| some(CopyParams::linear(to, from, bytes, kind).work(hip))?;

    hipGraphAddMemcpyNodeToSymbol, hipGraphExecMemcpyNodeSetParamsToSymbol,
    hipGraphMemcpyNodeSetParamsToSymbol:
        (symbol: Address, from: Address, bytes: usize, offset: usize, kind: i32)
        |hip| some(CopyParams::onto_symbol(hip, symbol, from, (bytes, offset), kind)?.work(hip))?;

    hipGraphAddMemcpyNodeFromSymbol, hipGraphExecMemcpyNodeSetParamsFromSymbol,
    hipGraphMemcpyNodeSetParamsFromSymbol:
        (to: Address, symbol: Address, bytes: usize, offset: usize, kind: i32)
        |hip| some(CopyParams::of_symbol(hip, to, symbol, (bytes, offset), kind)?.work(hip))?;

    hipGraphAddMemsetNode, hipGraphExecMemsetNodeSetParams, hipGraphMemsetNodeSetParams:
        (params: In<FillParams>) |hip| some(params.read()?.work(hip))?;

    hipDrvGraphAddMemcpyNode, hipDrvGraphExecMemcpyNodeSetParams:
        (params: In<DriverSlices>, within: u64)
        |hip| in_context(hip, within, params.read()?.params()?.work(hip))?;

    hipDrvGraphAddMemsetNode, hipDrvGraphExecMemsetNodeSetParams:
        (params: In<FillParams>, within: u64) |hip| in_context(hip, within, params.read()?.work(hip))?;

    hipGraphAddMemFreeNode: (address: Address) |hip| hip.free_work(address)?;

    hipGraphAddHostNode, hipGraphExecHostNodeSetParams, hipGraphHostNodeSetParams:
        (params: In<HostParams>) |hip| params.read()?.work(hip)?;

    hipGraphAddChildGraphNode: (child: GraphHandle) |hip| child::work(hip, child)?;

    hipGraphAddEventRecordNode, hipGraphExecEventRecordNodeSetEvent, hipGraphEventRecordNodeSetEvent:
        (event: EventHandle) |hip| of_event(hip.event_record_work(event))?;

    hipGraphAddEventWaitNode, hipGraphExecEventWaitNodeSetEvent, hipGraphEventWaitNodeSetEvent:
        (event: EventHandle) |hip| of_event(hip.event_wait_work(event))?;
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvGraphMemcpyNodeSetParams(node: NodeHandle, params: In<DriverSlices>) -> Status {
    call(|hip| set_work(hip, node, &some(params.read()?.params()?.work(hip))?))
}

/// AMD lets a node be added that copies onto its own source, but not be set to.
pub(super) fn check_apart(work: &Work) -> Result<()> {
    if let Command::Copy(copy) = &work.command {
        let apart = copy.rows > 1 || copy.to.abs_diff(copy.from) >= copy.width as u64;
        ensure!(apart, InvalidValue, "the two ends of the copy overlap");
    }
    Ok(())
}

pub(super) fn set_work(hip: &Core, node: NodeHandle, new: &Work) -> Result<()> {
    check_apart(new)?;
    hip.node_set_work(node, &kernel_node::inherit(hip, &hip.node_work(node)?, new)?)
}

/// Any device can copy and fill, so the context, which may be null, is only checked.
fn in_context(hip: &Core, context: u64, work: Result<Work>) -> Result<Work> {
    if context != 0 {
        context::find(hip, context)?;
    }
    some(work)
}

/// Refuses a copy or fill of no bytes, which a stream would pass over.
pub(super) fn some(work: Result<Work>) -> Result<Work> {
    let work = work?;
    ensure!(work.kind() != NodeKind::Empty, InvalidValue, "a node cannot copy or fill no bytes");
    Ok(work)
}

/// Graph functions give this code for every bad handle.
pub(super) fn of_event(work: Result<Work>) -> Result<Work> {
    work.map_err(|why| error!(InvalidValue, "{why}"))
}

pub(super) fn get<T>(
    node: NodeHandle,
    out: &Out<T>,
    read: impl FnOnce(&Work) -> Option<T>,
) -> Status {
    let find = |hip: &Core| {
        let work = hip.node_work(node)?;
        read(&work).ok_or_else(|| error!(InvalidValue, "the node is of kind {:?}", work.kind()))
    };
    call(|hip| out.fill(|| find(hip)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphKernelNodeGetParams(node: NodeHandle, params: Out<KernelParams>) -> Status {
    get(node, &params, |work| work.tag().map(KeptParams::params))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphMemcpyNodeGetParams(node: NodeHandle, params: Out<CopyParams>) -> Status {
    get(node, &params, |work| work.tag().map(|copied: &Copied| copied.params))
}

#[unsafe(no_mangle)]
extern "C" fn hipDrvGraphMemcpyNodeGetParams(
    node: NodeHandle,
    params: Out<DriverSlices>,
) -> Status {
    get(node, &params, |work| work.tag().map(DriverSlices::of))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphMemsetNodeGetParams(node: NodeHandle, params: Out<FillParams>) -> Status {
    get(node, &params, |work| work.tag().map(|filled: &Filled| filled.params))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphHostNodeGetParams(node: NodeHandle, params: Out<HostParams>) -> Status {
    get(node, &params, |work| work.tag().copied())
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphEventRecordNodeGetEvent(node: NodeHandle, event: Out<EventHandle>) -> Status {
    get(node, &event, |work| work.event().filter(|_| work.kind() == NodeKind::EventRecord))
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphEventWaitNodeGetEvent(node: NodeHandle, event: Out<EventHandle>) -> Status {
    get(node, &event, |work| work.event().filter(|_| work.kind() == NodeKind::EventWait))
}

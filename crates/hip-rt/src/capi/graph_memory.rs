//! Nodes that allocate and free, and the count of what their launches hold.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use super::{
    Address, Status, call, device,
    location::{Access, Properties},
    node::get,
    pointer::{In, Out},
};
use crate::{
    base::{GraphHandle, NodeHandle},
    error::{Result, ensure, error},
    raw::{AllocationInfo, Core},
    work::{Detail, GraphData, Work},
};

/// By device. Nothing else is locked inside this.
static USAGE: Mutex<BTreeMap<usize, Usage>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Default)]
struct Usage {
    now: usize,
    /// The peaks of what is used and of what is reserved, which are reset apart.
    peaks: [usize; 2],
}

/// The tag of an allocation that a launch has made. It counts until it is freed.
struct Counted {
    device: usize,
    len: usize,
}

impl Counted {
    fn new(AllocationInfo { len, place, .. }: AllocationInfo) -> Self {
        let (device, mut all) = (place.device().unwrap_or_default(), USAGE.lock());
        let usage = all.entry(device).or_default();
        usage.now += len;
        usage.peaks = usage.peaks.map(|peak| peak.max(usage.now));
        Self { device, len }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        USAGE.lock().entry(self.device).or_default().now -= self.len;
    }
}

/// The works of a graph and its children that allocate or free, in an order that they can run in.
pub(super) fn works(graph: &GraphData) -> Result<Vec<Arc<Work>>> {
    let mut found = Vec::new();
    for id in graph.sorted()? {
        let work = &graph.nodes[&id].work;
        match &work.detail {
            Detail::Alloc(_) | Detail::Free(_) => found.push(work.clone()),
            Detail::Child(child) => found.extend(works(child)?),
            _ => {}
        }
    }
    Ok(found)
}

pub(super) fn note_launch(hip: &Core, works: &[Arc<Work>]) -> Result<()> {
    works.iter().try_for_each(|work| hip.note_launched(work, Counted::new))
}

/// `hipMemAllocNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct AllocParams {
    properties: Properties,
    access: In<Access>,
    access_count: usize,
    len: usize,
    address: Address,
}

/// Describes the allocation, and stores its address in the parameters.
pub(super) fn alloc_work(hip: &Core, params: &Out<AllocParams>) -> Result<Work> {
    let given = params.input().read()?;
    let device = given.properties.device(hip)?;
    let count = given.access_count;
    ensure!(count <= hip.device_count(), InvalidValue, "{count} entries outnumber the devices");
    // SAFETY: the count is the array's.
    for access in unsafe { given.access.read_all(count) }? {
        access.check(hip, device)?;
    }
    let work = hip.alloc_work(device, given.len)?;
    let address = work.tag().map_or(0, |info: &AllocationInfo| info.address);
    params.offer(AllocParams { address, ..given });
    Ok(work)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipGraphAddMemAllocNode(
    node: Out<NodeHandle>,
    graph: GraphHandle,
    after: In<NodeHandle>,
    count: usize,
    params: Out<AllocParams>,
) -> Status {
    call(|hip| {
        // SAFETY: `count` is the array's.
        let after = unsafe { after.read_all(count) }?;
        node.fill(|| hip.graph_add_node(graph, &alloc_work(hip, &params)?, &after))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphMemAllocNodeGetParams(node: NodeHandle, params: Out<AllocParams>) -> Status {
    get(node, &params, |work| {
        let &AllocationInfo { address, len, place } = work.tag()?;
        let properties = Properties::on(place.device()?);
        Some(AllocParams { properties, access: In::NULL, access_count: 0, len, address })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphMemFreeNodeGetParams(node: NodeHandle, address: Out<Address>) -> Status {
    get(node, &address, |work| match &work.detail {
        Detail::Free(block) => Some(block.address),
        _ => None,
    })
}

/// The even attributes are what is held now, and the odd ones the peaks.
#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetGraphMemAttribute(device: i32, id: i32, value: Out<usize>) -> Status {
    call(|hip| {
        device::find(hip, device)?;
        let usage = USAGE.lock().get(&(device as usize)).copied().unwrap_or_default();
        value.fill(|| match id {
            0 | 2 => Ok(usage.now),
            1 | 3 => Ok(usage.peaks[id as usize / 2]),
            _ => Err(error!(InvalidValue, "{id} is not a hipGraphMemAttributeType")),
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetGraphMemAttribute(device: i32, id: i32, value: In<usize>) -> Status {
    call(|hip| {
        device::find(hip, device)?;
        ensure!(matches!(id, 1 | 3), InvalidValue, "attribute {id} is not a peak");
        ensure!(value.read()? == 0, InvalidValue, "a peak can only be set to 0");
        USAGE.lock().entry(device as usize).or_default().peaks[id as usize / 2] = 0;
        Ok(())
    })
}

/// Memory goes back as soon as no graph or program holds it, so there is never anything to trim.
#[unsafe(no_mangle)]
extern "C" fn hipDeviceGraphMemTrim(device: i32) -> Status {
    call(|hip| device::find(hip, device).map(drop))
}

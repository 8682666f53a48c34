//! The attributes of a kernel node.

use super::{
    Address, Status, call,
    kernel::{self, KeptParams},
    pointer::{In, Out},
};
use crate::{
    base::NodeHandle,
    error::{Result, ensure, error},
    raw::Core,
    work::Work,
};

const WINDOW: i32 = 1;
const COOPERATIVE: i32 = 2;
const PRIORITY: i32 = 8;

/// `hipAccessPolicyWindow`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Window {
    base: Address,
    on_hit: u32,
    hit_ratio: f32,
    on_miss: u32,
    len: usize,
}

impl Window {
    fn checked(self) -> Result<Self> {
        const PERSISTING: u32 = 2;
        ensure!(self.len == 0, InvalidValue, "the device has no room for an access policy window");
        let valid = (0.0..=1.0).contains(&self.hit_ratio)
            && self.on_hit <= PERSISTING
            && self.on_miss < PERSISTING;
        ensure!(valid, InvalidValue, "the window's ratio or one of its properties is out of range");
        Ok(self)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Attributes {
    window: Window,
    pub(super) cooperative: i32,
    priority: i32,
}

impl Attributes {
    pub(super) fn cooperative() -> Self {
        Self { cooperative: 1, ..Self::default() }
    }
}

fn of(work: &Work) -> Result<Attributes> {
    let kept = work.tag::<KeptParams>();
    Ok(kept
        .ok_or_else(|| error!(InvalidValue, "the node is of kind {:?}", work.kind()))?
        .attributes)
}

/// `new`, with the attributes of `old` if both are kernels.
pub(super) fn inherit(hip: &Core, old: &Work, new: &Work) -> Result<Work> {
    match (old.tag::<KeptParams>(), new.tag::<KeptParams>()) {
        (Some(old), Some(_)) => kernel::with_attributes(hip, new.clone(), old.attributes),
        _ => Ok(new.clone()),
    }
}

/// Each attribute is at the start of the union, and all but the window are an `int`.
#[unsafe(no_mangle)]
extern "C" fn hipGraphKernelNodeGetAttribute(node: NodeHandle, id: i32, value: Out<i32>) -> Status {
    call(|hip| {
        let attributes = of(&hip.node_work(node)?)?;
        match id {
            WINDOW => value.cast().fill(|| Ok(attributes.window)),
            COOPERATIVE => value.fill(|| Ok(attributes.cooperative)),
            PRIORITY => value.fill(|| Ok(attributes.priority)),
            _ => Err(error!(InvalidValue, "a kernel node has no attribute {id}")),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphKernelNodeSetAttribute(node: NodeHandle, id: i32, value: In<i32>) -> Status {
    call(|hip| {
        let work = hip.node_work(node)?;
        let mut attributes = of(&work)?;
        match id {
            WINDOW => attributes.window = value.cast::<Window>().read()?.checked()?,
            COOPERATIVE => attributes.cooperative = value.read()?,
            PRIORITY => attributes.priority = value.read()?,
            _ => return Err(error!(InvalidValue, "a kernel node has no attribute {id}")),
        }
        hip.node_set_work(node, &kernel::with_attributes(hip, work, attributes)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGraphKernelNodeCopyAttributes(from: NodeHandle, to: NodeHandle) -> Status {
    call(|hip| {
        let (attributes, work) = (of(&hip.node_work(from)?)?, hip.node_work(to)?);
        hip.node_set_work(to, &kernel::with_attributes(hip, work, attributes)?)
    })
}

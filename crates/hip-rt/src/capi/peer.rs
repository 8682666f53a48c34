//! One device's access to the memory of another.

use super::{Status, call, device, pointer::Out, settings};
use crate::{
    base::BackendKind,
    error::{Result, ensure, error},
    raw::Core,
};

/// Emulated devices share the host's memory. A GPU's back end does not tell what it reaches.
pub(super) fn can_access(hip: &Core, device: i32, peer: i32) -> Result<bool> {
    device::find(hip, device).and(device::find(hip, peer))?;
    Ok(device != peer && hip.kind == BackendKind::Emulated)
}

/// A device other than the current one.
fn other(hip: &Core, peer: i32) -> Result<usize> {
    device::find(hip, peer)?;
    ensure!(peer as usize != hip.device(), InvalidDevice, "device {peer} is not its own peer");
    Ok(peer as usize)
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Status {
    call(|hip| can.fill(|| can_access(hip, device, peer).map(i32::from)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceEnablePeerAccess(peer: i32, flags: u32) -> Status {
    call(|hip| {
        ensure!(flags == 0, InvalidValue, "the flags are {flags:#x}, and must be 0");
        let peer = other(hip, peer)?;
        device::only_emulated(hip, "peer access")?;
        let new = settings::with(hip, |settings| Ok(settings.peers.insert(peer)))?;
        ensure!(new, PeerAccessAlreadyEnabled, "access to device {peer} is enabled already");
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceDisablePeerAccess(peer: i32) -> Status {
    call(|hip| {
        let peer = other(hip, peer)?;
        let had = settings::with(hip, |settings| Ok(settings.peers.remove(&peer)))?;
        ensure!(had, PeerAccessNotEnabled, "access to device {peer} is not enabled");
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetP2PAttribute(value: Out<i32>, id: i32, device: i32, peer: i32) -> Status {
    let find = |hip: &Core| {
        let can = can_access(hip, device, peer)?;
        ensure!(device != peer, InvalidDevice, "device {peer} is not its own peer");
        match id {
            // All links have one rank, and there are no arrays.
            0 | 3 => Ok(0),
            // Access, and atomics.
            1 | 2 => Ok(can.into()),
            _ => Err(error!(InvalidValue, "{id} is not a hipDeviceP2PAttr")),
        }
    };
    call(|hip| value.fill(|| find(hip)))
}

//! Which device a device is: its architecture, and its place on the bus.

use super::{
    Status, call, device,
    pointer::{Out, Text},
    properties::{int, pci_bus, uuid},
};
use crate::{
    error::{ensure, error},
    raw::Core,
};

#[unsafe(no_mangle)]
extern "C" fn hipDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, device: i32) -> Status {
    call(|hip| {
        let version = device::find(hip, device)?.compute_capability();
        major.check().and(minor.check())?;
        major.offer(int(version.0));
        minor.offer(int(version.1));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipDeviceGetPCIBusId(text: Out<u8>, room: i32, device: i32) -> Status {
    call(|hip| {
        device::find(hip, device)?;
        device::only_emulated(hip, "PCI addresses")?;
        let (id, room) = (format!("0000:{:02x}:00.0", pci_bus(device)), room.max(0) as usize);
        // SAFETY: `room` is the buffer's.
        unsafe { text.write_text(&id, room) }?;
        ensure!(id.len() < room, InvalidValue, "{room} bytes do not hold {id}");
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetByPCIBusId(device: Out<i32>, text: Text) -> Status {
    let find = |hip: &Core| {
        let text = text.read()?;
        device::only_emulated(hip, "PCI addresses")?;
        // The domain and the function can be left out.
        let parts = text.strip_suffix(".0").unwrap_or(&text).split(':');
        let numbers: Option<Vec<_>> =
            parts.map(|part| i32::from_str_radix(part, 16).ok()).collect();
        let found = match numbers.as_deref() {
            Some(&([0, bus, 0] | [bus, 0])) => {
                (0..int(hip.device_count())).find(|&at| pci_bus(at) == bus)
            }
            _ => None,
        };
        found.ok_or_else(|| error!(InvalidValue, "no device is at `{text}`"))
    };
    call(|hip| device.fill(|| find(hip)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetUuid(id: Out<[u8; 16]>, device: i32) -> Status {
    call(|hip| {
        id.fill(|| {
            device::find(hip, device)?;
            device::only_emulated(hip, "UUIDs").map(|()| uuid(device))
        })
    })
}

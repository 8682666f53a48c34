//! Where the memory of a pool or of a node is, and which devices may use it.

use super::{Address, device};
use crate::{
    error::{Result, ensure, error},
    raw::Core,
};

/// `hipMemLocation`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Location {
    kind: i32,
    id: i32,
}

impl Location {
    pub(super) fn device(self, hip: &Core) -> Result<usize> {
        ensure!(
            self.kind == 1,
            InvalidValue,
            "the location is of type {}, not a device",
            self.kind
        );
        device::find(hip, self.id).map(|_| self.id as usize)
    }
}

/// `hipMemPoolProps`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Properties {
    kind: i32,
    handle_types: i32,
    location: Location,
    security: Address,
    pub(super) max_size: usize,
    _reserved: [u8; 56],
}

impl Properties {
    pub(super) fn on(device: usize) -> Self {
        let location = Location { kind: 1, id: device as i32 };
        Self { kind: 1, handle_types: 0, location, security: 0, max_size: 0, _reserved: [0; 56] }
    }

    /// Checks them, and gives the device that they name.
    pub(super) fn device(self, hip: &Core) -> Result<usize> {
        let Self { kind, handle_types, location, .. } = self;
        ensure!(kind == 1, InvalidValue, "the type is {kind}, not hipMemAllocationTypePinned");
        let device = invalid(location.device(hip))?;
        ensure!(handle_types == 0, NotSupported, "memory cannot be shared with another process");
        Ok(device)
    }
}

/// `hipMemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Access {
    location: Location,
    flags: i32,
}

impl Access {
    /// For memory of the device `owner`, gives the device that is named and whether it has access.
    pub(super) fn check(self, hip: &Core, owner: usize) -> Result<(usize, bool)> {
        let Self { location, flags } = self;
        let device = location.device(hip)?;
        match flags {
            NO_ACCESS => {
                ensure!(device != owner, InvalidDevice, "the memory's device keeps access")
            }
            READ_AND_WRITE if device == owner => {}
            READ_AND_WRITE => device::only_emulated(hip, "peer access")?,
            _ => return Err(error!(InvalidValue, "access to a pool cannot be {flags}")),
        }
        Ok((device, flags == READ_AND_WRITE))
    }
}

pub(super) const NO_ACCESS: i32 = 0;
pub(super) const READ_AND_WRITE: i32 = 3;

/// The pool functions give this code for a bad device.
pub(super) fn invalid<T>(found: Result<T>) -> Result<T> {
    found.map_err(|why| error!(InvalidValue, "{why}"))
}

//! Allocations that the C library knows more about than where they are.

use std::{any::Any, sync::Arc};

use super::{AllocationInfo, Core};
use crate::{
    base::{Id, Place},
    error::{Result, ensure, error},
};

impl Core {
    /// Attaches a value to the allocation that starts at `address`, if there is one. The value is
    /// dropped under the lock as soon as the allocation is freed.
    pub(crate) fn tag_allocation(&self, address: u64, tag: impl Any + Send + Sync) -> Result<()> {
        if let Some(found) = self.lock()?.allocations.get_mut(&address) {
            found.tag = Some(Box::new(tag));
        }
        Ok(())
    }

    /// The allocation that `address` is in, and its value, if that has this type.
    pub(crate) fn tagged<T: Any + Clone>(
        &self,
        address: u64,
    ) -> Result<Option<(AllocationInfo, T)>> {
        let state = self.lock()?;
        Ok(state.allocation_at(address).and_then(|info| {
            let tag = state.allocations.get(&info.address)?.tag.as_ref()?;
            Some((info, tag.downcast_ref().cloned()?))
        }))
    }

    /// What tells the allocation that `address` is in from all others.
    pub(crate) fn allocation_id(&self, address: u64) -> Result<Option<Id>> {
        let state = self.lock()?;
        let found = state.allocation_at(address);
        Ok(found.and_then(|info| state.allocations.get(&info.address)).map(|found| found.id))
    }

    /// The addresses of the allocations whose values `wanted` agrees to.
    pub(crate) fn all_tagged<T: Any>(&self, wanted: impl Fn(&T) -> bool) -> Result<Vec<u64>> {
        let state = self.lock()?;
        let found = state.allocations.iter().filter(|(_, allocation)| {
            allocation.tag.as_ref().and_then(|tag| tag.downcast_ref()).is_some_and(&wanted)
        });
        Ok(found.map(|(&address, _)| address).collect())
    }

    /// Makes the caller's own memory count as pinned. Only an emulated device can reach it.
    pub(crate) fn host_register(
        &self,
        address: u64,
        len: usize,
        tag: impl Any + Send + Sync,
    ) -> Result<()> {
        let end = address.checked_add(len as u64).filter(|&end| address != 0 && end > address);
        let end =
            end.ok_or_else(|| error!(InvalidValue, "{len} bytes at {address:#x} are no range"))?;
        let mut state = self.lock()?;
        state.refuse_by_mode(self, "registering memory")?;
        let inside = state.allocations.range(address..end).next().map(|(&start, _)| start);
        if let Some(found) = state.allocation_at(inside.unwrap_or(address)) {
            let start = found.address;
            ensure!(found.place == Place::Pinned, InvalidValue, "{start:#x} is device memory");
            return Err(error!(HostMemoryAlreadyRegistered, "{start:#x} is pinned already"));
        }
        state.register(Place::Pinned, address, len, Arc::new(()));
        state.allocations.entry(address).and_modify(|new| new.tag = Some(Box::new(tag)));
        Ok(())
    }

    /// Waits for all devices, and forgets what [`host_register`](Self::host_register) was given.
    pub(crate) fn host_unregister(&self, address: u64) -> Result<()> {
        let mut state = self.lock()?;
        state.refuse_by_mode(self, "unregistering memory")?;
        state.allocations.remove(&address);
        drop(state);
        self.wait_idle(None)
    }
}

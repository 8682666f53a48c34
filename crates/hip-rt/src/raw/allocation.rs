//! Allocating and freeing, and the table that says what an address is.

#[cfg(feature = "capi")]
mod nodes;
#[cfg(feature = "capi")]
pub(crate) mod spare;

use std::{any::Any, sync::Arc};

use super::{Core, State};
use crate::{
    backend::Command,
    base::{Id, Label, Place, StreamHandle},
    error::{ErrorCode, Result, ensure, error},
    memory::Block,
    work::{Detail, Work},
};

pub(crate) struct Allocation {
    info: AllocationInfo,
    owner: Owner,
    /// Tells it from earlier ones at the same address.
    #[allow(dead_code, reason = "only the C library asks")]
    pub(super) id: Id,
    #[allow(dead_code, reason = "only the C library has tags")]
    pub(super) tag: Option<Box<dyn Any + Send + Sync>>,
}

enum Owner {
    /// The user, who frees it by its address.
    User(Arc<Block>),
    /// The user and a graph, one of whose nodes allocated it.
    Graph(Arc<Block>),
    /// A [`Memory`](crate::Memory) or a module. The table keeps it until the runtime has drained.
    Runtime(#[expect(dead_code, reason = "it is only kept alive")] Arc<dyn Send + Sync>),
}

/// The allocation that an address is in.
#[doc(alias = "hipPointerAttribute_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocationInfo {
    /// The first byte.
    pub address: u64,
    /// The size in bytes.
    pub len: usize,
    /// Which memory it is in.
    pub place: Place,
}

impl State {
    pub(super) fn allocation_at(&self, address: u64) -> Option<AllocationInfo> {
        let holds = |info: &AllocationInfo| address - info.address < info.len as u64;
        let allocated = self.allocations.range(..=address).next_back().map(|(_, found)| found.info);
        allocated.filter(holds).or_else(|| {
            let (_, (info, block)) = self.set_aside.range(..=address).next_back()?;
            (holds(info) && block.strong_count() > 0).then_some(*info)
        })
    }

    pub(crate) fn allocated_on_devices(&self) -> usize {
        let infos = self.allocations.values().map(|allocation| allocation.info);
        infos.filter(|info| info.place != Place::Pinned).map(|info| info.len).sum()
    }

    /// Makes memory that the runtime owns known to raw copies and fills.
    pub(crate) fn register(
        &mut self,
        place: Place,
        address: u64,
        len: usize,
        keep: Arc<dyn Send + Sync>,
    ) {
        let info = AllocationInfo { address, len, place };
        let owner = Owner::Runtime(keep);
        self.allocations.insert(address, Allocation { info, owner, id: Id::next(), tag: None });
    }

    fn give_to_user(
        &mut self,
        block: &Arc<Block>,
        len: usize,
        owner: fn(Arc<Block>) -> Owner,
    ) -> u64 {
        let info = AllocationInfo { address: block.address, len, place: block.place };
        let owner = owner(block.clone());
        self.allocations
            .insert(block.address, Allocation { info, owner, id: Id::next(), tag: None });
        block.address
    }

    /// Takes an allocation out of the table if it is the user's and `wanted` agrees.
    fn take_allocation(
        &mut self,
        address: u64,
        wanted: impl Fn(&Allocation) -> bool,
    ) -> Result<Arc<Block>> {
        match self.allocations.get(&address) {
            Some(found @ Allocation { owner: Owner::User(block) | Owner::Graph(block), .. })
                if wanted(found) =>
            {
                let block = block.clone();
                self.allocations.remove(&address);
                Ok(block)
            }
            _ => Err(error!(
                InvalidValue,
                "{address:#x} is not an allocation that this call can free"
            )),
        }
    }

    pub(super) fn free_all_on(&mut self, device: usize) {
        let addresses: Vec<_> = self.allocations.keys().copied().collect();
        for address in addresses {
            if let Ok(block) =
                self.take_allocation(address, |found| found.info.place == Place::Device(device))
            {
                self.retire_on(device, block);
            }
        }
    }
}

impl Core {
    /// Allocates at least one byte. When memory is short it waits for what has been dropped.
    pub(crate) fn allocate_block(&self, place: Place, len: usize) -> Result<Arc<Block>> {
        ensure!(isize::try_from(len).is_ok(), OutOfMemory, "cannot allocate {len} bytes");
        self.collect_some(&mut *self.lock()?);
        let address = match self.backend.allocate(place, len) {
            Err(failure)
                if failure.code() == ErrorCode::OutOfMemory && self.release_retired()? =>
            {
                self.backend.allocate(place, len)
            }
            other => other,
        }?;
        Ok(Arc::new(Block { backend: self.backend.clone(), place, address }))
    }

    fn malloc_in(&self, place: Place, len: usize) -> Result<u64> {
        self.lock()?.refuse_by_mode(self, "allocating memory")?;
        if len == 0 {
            return Ok(0);
        }
        let block = self.allocate_block(place, len)?;
        Ok(self.lock()?.give_to_user(&block, len, Owner::User))
    }

    /// Allocates on the current device. Zero bytes give the address 0.
    #[doc(alias = "hipMalloc")]
    pub fn malloc(&self, len: usize) -> Result<u64> {
        self.malloc_in(Place::Device(self.device()), len)
    }

    /// Allocates pinned host memory, which kernels can use at the same address.
    #[doc(alias = "hipHostMalloc")]
    pub fn host_malloc(&self, len: usize) -> Result<u64> {
        self.malloc_in(Place::Pinned, len)
    }

    /// Waits for the device, then frees device or pinned memory. The address 0 is ignored.
    ///
    /// # Safety
    ///
    /// Nothing uses the memory after this, a graph that is launched later included.
    #[doc(alias = "hipFree", alias = "hipHostFree")]
    pub unsafe fn free(&self, address: u64) -> Result<()> {
        let mut state = self.lock()?;
        state.refuse_by_mode(self, "freeing memory")?;
        if address == 0 {
            return Ok(());
        }
        let block = state.take_allocation(address, |_| true)?;
        drop(state);
        self.wait_idle(block.place.device())
    }

    /// Allocates memory that the stream's later work can use. In a capture this adds a node, and
    /// every launch of the graph uses the same address.
    #[doc(alias = "hipMallocAsync")]
    #[track_caller]
    pub fn malloc_async(&self, len: usize, stream: StreamHandle) -> Result<u64> {
        self.malloc_async_on(None, len, stream)
    }

    /// [`malloc_async`](Self::malloc_async), on the stream's device unless another is given.
    #[track_caller]
    pub(crate) fn malloc_async_on(
        &self,
        device: Option<usize>,
        len: usize,
        stream: StreamHandle,
    ) -> Result<u64> {
        let label = Label::new("allocate");
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        state.capture_of(id)?;
        let place = Place::Device(device.unwrap_or(state.streams[&id].device));
        drop(state);
        if len == 0 {
            return Ok(0);
        }
        let block = self.allocate_block(place, len)?;
        // Another thread may have destroyed the stream, or changed its capture, meanwhile.
        let mut state = self.lock()?;
        state.find_stream(self, StreamHandle(id), ErrorCode::ContextIsDestroyed)?;
        if state.capture_of(id)?.is_none() {
            return Ok(state.give_to_user(&block, len, Owner::User));
        }
        let work = Work::bookkeeping(self.id, Detail::Alloc(block.clone()), label);
        let info = AllocationInfo { address: block.address, len, place };
        state.capture_work(id, work.with_tag(info))?;
        Ok(state.give_to_user(&block, len, Owner::Graph))
    }

    /// Frees memory once the stream's work so far is done, without waiting. In a capture this
    /// adds a node, and the memory must have been allocated in one.
    ///
    /// # Safety
    ///
    /// Every use of the memory is ordered before this point of the stream.
    #[doc(alias = "hipFreeAsync")]
    #[track_caller]
    pub unsafe fn free_async(&self, address: u64, stream: StreamHandle) -> Result<()> {
        let label = Label::new("free");
        let mut state = self.lock()?;
        let id = state.find_stream(self, stream, ErrorCode::ContextIsDestroyed)?;
        if state.capture_of(id)?.is_some() {
            let block =
                state.take_allocation(address, |found| matches!(found.owner, Owner::Graph(_)))?;
            return state.capture_work(id, Work::bookkeeping(self.id, Detail::Free(block), label));
        }
        state.order_implicitly(id)?;
        // A graph's memory comes back with its next launch.
        let is_for_good = |found: &Allocation| matches!(found.owner, Owner::User(_));
        let tells = self.sanitized && state.allocations.get(&address).is_some_and(is_for_good);
        let block = state.take_allocation(address, |found| found.info.place != Place::Pinned)?;
        if tells {
            // SAFETY: the command touches no memory.
            unsafe { state.submit(id, &Command::Free(address))? };
        }
        let tail = state.tail(id);
        state.retire([tail], block);
        Ok(())
    }

    /// The allocation that `address` is in. `None` means ordinary host memory, or none at all.
    #[doc(alias = "hipPointerGetAttributes", alias = "hipMemGetAddressRange")]
    pub fn allocation_info(&self, address: u64) -> Result<Option<AllocationInfo>> {
        Ok(self.lock()?.allocation_at(address))
    }

    /// The free and the total bytes of the current device.
    #[doc(alias = "hipMemGetInfo")]
    pub fn memory_info(&self) -> Result<(usize, usize)> {
        self.memory_info_on(self.device())
    }

    pub(crate) fn memory_info_on(&self, device: usize) -> Result<(usize, usize)> {
        self.collect(&mut *self.lock()?);
        Ok((self.backend.free_memory(device)?, self.device_properties(device)?.total_memory))
    }
}

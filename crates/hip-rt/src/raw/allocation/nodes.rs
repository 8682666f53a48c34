//! Nodes that allocate and free, and what a launch of them does to the table of allocations.
//!
//! A node's memory is set aside when the node is made, and lives as long as any work that names it.
//! A launch only changes whether the program owns it too, and so may free it.

use std::sync::Arc;

use super::{AllocationInfo, Core, Owner};
use crate::{
    base::{Label, Place},
    error::{Result, ensure, error},
    work::{Detail, Work},
};

impl Core {
    /// Describes allocating, for a node. The work's tag is the [`AllocationInfo`].
    pub(crate) fn alloc_work(&self, device: usize, len: usize) -> Result<Work> {
        ensure!(len > 0, InvalidValue, "a node cannot allocate no bytes");
        let block = self.allocate_block(Place::Device(device), len)?;
        let info = AllocationInfo { address: block.address, len, place: block.place };
        let mut state = self.lock()?;
        state.set_aside.retain(|_, (_, block)| block.strong_count() > 0);
        state.set_aside.insert(info.address, (info, Arc::downgrade(&block)));
        Ok(Work::bookkeeping(self.id, Detail::Alloc(block), Label::new("allocate")).with_tag(info))
    }

    /// Describes freeing what a node has allocated.
    pub(crate) fn free_work(&self, address: u64) -> Result<Work> {
        let state = self.lock()?;
        let block = match state.allocations.get(&address).map(|found| &found.owner) {
            Some(Owner::Graph(block)) => Some(block.clone()),
            _ => state.set_aside.get(&address).and_then(|(_, block)| block.upgrade()),
        };
        let block = block.ok_or_else(|| error!(InvalidValue, "no node allocates {address:#x}"))?;
        Ok(Work::bookkeeping(self.id, Detail::Free(block), Label::new("free")))
    }

    /// Notes that a node was launched. An allocation that has no tag gets the one that `tag` makes.
    pub(crate) fn note_launched<T: Send + Sync + 'static>(
        &self,
        work: &Work,
        tag: impl FnOnce(AllocationInfo) -> T,
    ) -> Result<()> {
        let mut state = self.lock()?;
        match (&work.detail, work.tag::<AllocationInfo>()) {
            (Detail::Alloc(block), Some(&info)) => {
                if !state.allocations.contains_key(&info.address) {
                    state.give_to_user(block, info.len, Owner::Graph);
                }
                state.allocations.entry(info.address).and_modify(|found| {
                    found.tag.get_or_insert_with(|| Box::new(tag(info)));
                });
            }
            // The work still holds the block.
            (Detail::Free(block), _) => drop(state.allocations.remove(&block.address)),
            _ => {}
        }
        Ok(())
    }
}

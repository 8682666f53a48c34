//! A capture whose nodes a library rewrites, and whose memory it places, before it becomes a graph.
//!
//! Note [Memory in a draft]
//!
//! An allocation in such a capture is only a placeholder: see hip-rt's Note [Placeholders]. It gets
//! memory of its own if it is still alive when the capture ends, or sooner if code that the library
//! cannot see asks for its address. All the others are the library's to place, or to leave out.

use std::{
    fmt,
    sync::{Arc, OnceLock, Weak},
};

use hip_rt::{History, Memory, Place, Work};

use crate::{
    Capture, Result, Stream,
    allocator::rounded,
    context::{DeviceState, get_or_make},
};

/// An allocation's placeholder, and its memory once it has any.
pub(crate) struct Slot {
    pub(crate) placeholder: Memory,
    pub(crate) memory: OnceLock<Memory>,
    /// The first failure to give it memory where no error could be returned.
    pub(crate) failure: OnceLock<crate::Error>,
}

/// All the allocations of one capture.
pub(crate) struct Slots {
    device: &'static DeviceState,
    /// Each with what is alive as long as its allocation is.
    all: Vec<(Arc<Slot>, Weak<()>)>,
    next: u64,
}

impl Slots {
    pub(crate) fn new(device: &'static DeviceState) -> Self {
        Self { device, all: Vec::new(), next: Memory::placeholder_addresses().start }
    }

    /// There is a gap after each, so that no address is the end of one and the start of another.
    fn placeholder(&mut self, len: usize) -> Result<Memory> {
        let end = self.next.saturating_add(rounded(len.saturating_add(1))? as u64);
        if end > Memory::placeholder_addresses().end {
            return Err(error!(OutOfMemory, "cannot allocate {len} bytes"));
        }
        let (address, hip) = (std::mem::replace(&mut self.next, end), &self.device.hip);
        let (place, history) = (Place::Device(hip.index()), History::default());
        // SAFETY: no work that uses a placeholder ever runs.
        Ok(unsafe { Memory::from_raw_parts(hip.runtime(), place, address, len, history, drop) })
    }

    pub(crate) fn add(&mut self, len: usize) -> Result<(Arc<Slot>, Arc<()>)> {
        let placeholder = self.placeholder(len)?;
        let slot = Slot { placeholder, memory: OnceLock::new(), failure: OnceLock::new() };
        let (slot, life) = (Arc::new(slot), Arc::new(()));
        self.all.push((slot.clone(), Arc::downgrade(&life)));
        Ok((slot, life))
    }
}

impl Slot {
    /// Its memory, which the first call allocates.
    pub(crate) fn settle(&self, capture: &Capture) -> Result<&Memory> {
        get_or_make(&self.memory, || capture.allocate_apart(self.placeholder.len()))
    }
}

/// What a capture has recorded. See Note [Memory in a draft].
#[doc(hidden)]
pub struct Draft<'a> {
    /// Each node's work, in the order of the calls.
    pub works: Vec<Work>,
    /// Each placeholder that has memory of its own, and that memory.
    pub settled: Vec<(Memory, Memory)>,
    /// The stream that the capture began on.
    pub stream: &'a Stream,
    capture: &'a Capture,
    slots: Slots,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(
        nodes: &hip_rt::Graph,
        stream: &'a Stream,
        capture: &'a Capture,
        slots: Slots,
    ) -> Result<Self> {
        let works = nodes.nodes()?.into_iter().map(|node| nodes.work(node));
        let mut settled = Vec::new();
        for (slot, life) in &slots.all {
            slot.failure.get().map_or(Ok(()), |failure| Err(failure.clone()))?;
            if life.strong_count() > 0 || slot.memory.get().is_some() {
                settled.push((slot.placeholder.clone(), slot.settle(capture)?.clone()));
            }
        }
        Ok(Self { works: works.collect::<Result<_>>()?, settled, stream, capture, slots })
    }

    /// A placeholder that no node uses.
    pub fn placeholder(&mut self, len: usize) -> Result<Memory> {
        self.slots.placeholder(len)
    }

    /// Memory that has no values before a replay.
    pub fn allocate(&self, len: usize) -> Result<Memory> {
        self.capture.allocate_apart(len)
    }
}

impl fmt::Debug for Draft<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft").field("works", &self.works).finish_non_exhaustive()
    }
}

//! The caching allocators: one for each device, and one for pinned memory.
//!
//! Note [Reuse across streams]
//!
//! No choice here can cause a race. A freed block keeps its [`History`], and hip-rt makes the next
//! owner's first use wait for whatever in it has not finished. The choices only decide how often
//! that wait is needed, and how much memory it takes to avoid it.
//!
//! A block that only its own stream used is free at once. One that another stream may still be
//! using is *delayed*: it is set aside until its own stream is known to come after that use, or
//! until newer ones crowd it out. PyTorch instead polls, and allocates afresh until the poll
//! succeeds, so a host that runs far ahead has no bound on its memory and no two runs agree.
//!
//! Locks: `growth`, then `heap`. The runtime is never called, and no [`Memory`] is dropped, under
//! `heap`, since either may free a block.

mod arena;
mod growth;
mod stats;

use std::{
    collections::VecDeque,
    env,
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering},
    },
};

use hip_rt::{History, Memory, Place, raw::StreamHandle};
use parking_lot::{Mutex, MutexGuard};

use self::arena::Owner;
pub(crate) use self::arena::{Arena, Block, Class, rounded};
pub use self::stats::{MemoryStats, Stat};
use crate::{
    DeviceIndex, Result, Stream,
    context::{Context, DeviceState, state},
};

pub(crate) struct Allocator {
    device: hip_rt::Device,
    place: Place,
    heap: Mutex<Heap>,
    /// Held while segments come and go, so that two threads do not both take the last room.
    growth: Mutex<()>,
}

#[derive(Default)]
struct Heap {
    arena: Arena,
    /// Small blocks that were just freed, and are not merged yet: the next request is often alike.
    recent: VecDeque<(Owner, Block)>,
    /// Oldest first. See Note [Reuse across streams].
    delayed: VecDeque<(Owner, Block)>,
    limit: Option<usize>,
    stats: MemoryStats,
}

/// The most blocks in `recent`, and in `delayed`.
const SET_ASIDE: usize = 16;

impl Heap {
    #[inline]
    fn take(&mut self, class: Class, size: usize) -> Option<Block> {
        let alike = |(owner, block): &(Owner, Block)| *owner == class.owner && block.len == size;
        match self.recent.iter().rposition(alike) {
            Some(at) => self.recent.remove(at).map(|(_, block)| block),
            None => self.arena.take(class, size, growth::largest_segment_for(size)),
        }
    }

    #[inline]
    fn put(&mut self, owner: Owner, block: Block, delay: bool) {
        let list = match delay {
            true => &mut self.delayed,
            false if block.len <= arena::SMALL => &mut self.recent,
            false => return self.arena.put(block),
        };
        list.push_back((owner, block));
        if let Some((_, oldest)) = (list.len() > SET_ASIDE).then(|| list.pop_front()).flatten() {
            self.arena.put(oldest);
        }
    }

    /// Returns all that is set aside to the arena.
    fn settle(&mut self) {
        let blocks = self.recent.drain(..).chain(self.delayed.drain(..));
        blocks.for_each(|(_, block)| self.arena.put(block));
    }
}

impl DeviceState {
    #[inline]
    pub(crate) fn allocate(&'static self, home: StreamHandle, len: usize) -> Result<Memory> {
        self.allocator.allocate(Some(home), len)
    }

    /// Allocates memory whose users could not call `record_stream` on it.
    pub(crate) fn allocate_vouched(
        &'static self,
        home: StreamHandle,
        len: usize,
    ) -> Result<Memory> {
        self.allocator.allocate_as(Some(home), len, true)
    }
}

impl Allocator {
    pub(crate) fn new(device: hip_rt::Device, place: Place) -> Self {
        Self { device, place, heap: Mutex::default(), growth: Mutex::default() }
    }

    #[inline]
    pub(crate) fn allocate(&'static self, home: Owner, len: usize) -> Result<Memory> {
        self.allocate_as(home, len, home.is_none())
    }

    fn allocate_as(&'static self, home: Owner, len: usize, vouched: bool) -> Result<Memory> {
        let (runtime, place) = (self.device.runtime(), self.place);
        runtime.check_process()?;
        if len == 0 {
            // SAFETY: there are no bytes.
            return Ok(unsafe {
                Memory::from_raw_parts(runtime, place, 0, 0, History::default(), drop)
            });
        }
        if !is_caching() {
            return self.allocate_uncached(len);
        }
        let size = rounded(len)?;
        let class = Class::of(home, size);
        let mut heap = self.heap.lock();
        let Block { address, len: size, history, segment } = match heap.take(class, size) {
            Some(block) => block,
            None => MutexGuard::unlocked(&mut heap, || self.find_room(class, size))?,
        };
        self.count(heap, Stat::rise, len, size);
        let release = move |mut history: History| {
            match home {
                Some(home) if !vouched => history.vouch_for(home),
                _ => history.vouch_for_all(),
            }
            let delay = self.must_delay(home, &mut history);
            let mut heap = self.heap.lock();
            heap.put(home, Block { address, len: size, history, segment }, delay);
            self.count(heap, Stat::fall, len, size);
        };
        // SAFETY: the block is nobody else's until it is released, and its segment is given back
        // only after the histories of all its blocks. Pinned segments are initialised.
        Ok(unsafe { Memory::from_raw_parts(runtime, place, address, len, history, release) })
    }

    /// Whether `owner` would have to wait to reuse a block. See Note [Reuse across streams].
    #[inline]
    fn must_delay(&self, owner: Owner, history: &mut History) -> bool {
        let runtime = self.device.runtime();
        let Some(owner) = owner else { return !history.is_finished(runtime).unwrap_or(false) };
        if !history.has_uses_beside(owner) {
            return false;
        }
        if self
            .stream(owner)
            .is_some_and(|stream| stream.as_hip().is_after(history).unwrap_or(false))
        {
            history.vouch_for_all();
            return false;
        }
        // Checking mode is to show what PyTorch would do, which is to reuse it at once.
        !history.is_checked(runtime).unwrap_or(false)
    }

    /// Leaves the segments of a stream that has been dropped to whichever needs them.
    pub(crate) fn abandon(&self, stream: StreamHandle) {
        let arena = &mut self.heap.lock().arena;
        for segment in Vec::from_iter(arena.segments_of(Some(stream))) {
            arena.hand_over(segment, None);
        }
    }

    /// The stream with this handle, unless it has been dropped.
    fn stream(&self, handle: StreamHandle) -> Option<Stream> {
        Stream::find(&Context::if_open()?.devices[self.device.index()], handle)
    }

    /// Counts a block in or out, and unlocks.
    #[inline]
    fn count(
        &self,
        mut heap: MutexGuard<'_, Heap>,
        change: impl Fn(&mut Stat, usize),
        len: usize,
        size: usize,
    ) {
        let stats = &mut heap.stats;
        change(&mut stats.allocation, 1);
        change(&mut stats.requested_bytes, len);
        change(&mut stats.allocated_bytes, size);
        let allocated = stats.allocated_bytes.current;
        drop(heap);
        self.trace("allocated bytes", allocated);
    }

    #[inline]
    fn trace(&self, name: &'static str, bytes: usize) {
        if let Place::Device(index) = self.place {
            self.device.runtime().trace_counter(index, name, bytes as u64);
        }
    }
}

static CACHING: LazyLock<AtomicBool> = LazyLock::new(|| {
    let is_on = |name| env::var_os(name).filter(|set| !set.is_empty()).map(|set| set != "0");
    AtomicBool::new(!is_on("ATEN_NO_CACHING").or(is_on("HIP_RT_SANITIZE")).unwrap_or(false))
});

/// Whether freed memory is kept for reuse. See [`set_caching`].
#[inline]
pub fn is_caching() -> bool {
    CACHING.load(Ordering::Relaxed)
}

/// Turns caching on or off, as `ATEN_NO_CACHING=1` does. With it off, each later allocation is one
/// of the driver's, of just its size in whole words, so that a memory checker sees an overrun.
/// `HIP_RT_SANITIZE=1` turns it off too.
#[doc(alias = "PYTORCH_NO_CUDA_MEMORY_CACHING")]
pub fn set_caching(caching: bool) {
    CACHING.store(caching, Ordering::Relaxed);
}

/// The statistics of a device's allocator.
///
/// ```
/// # c10_cuda::fall_back_to_emulation()?;
/// let block = c10_cuda::Allocation::new(&c10_cuda::current_stream(None)?, 1000)?;
/// let stats = c10_cuda::memory_stats(None)?;
/// assert_eq!(stats.requested_bytes.current, block.len());
/// println!("{stats}");
/// # Ok::<(), c10_cuda::Error>(())
/// ```
pub fn memory_stats(device: Option<DeviceIndex>) -> Result<MemoryStats> {
    Ok(state(device)?.allocator.heap.lock().stats)
}

/// The statistics of the allocator of pinned memory.
#[doc(alias = "host_memory_stats")]
pub fn pinned_memory_stats() -> Result<MemoryStats> {
    Ok(Context::get()?.pinned.heap.lock().stats)
}

/// Sets each peak of a device's statistics to its current value.
pub fn reset_peak_memory_stats(device: Option<DeviceIndex>) -> Result<()> {
    state(device)?.allocator.heap.lock().stats.reset_peaks();
    Ok(())
}

/// Caps the bytes that a device's allocator may reserve, or lifts the cap.
#[doc(alias = "set_per_process_memory_fraction")]
pub fn set_memory_limit(device: Option<DeviceIndex>, bytes: Option<usize>) -> Result<()> {
    state(device)?.allocator.heap.lock().limit = bytes;
    Ok(())
}

/// Gives the driver every cached segment with nothing in use, of every device and of pinned
/// memory. It waits for the work that may still be using them.
pub fn empty_cache() -> Result<()> {
    let Some(context) = Context::if_open() else { return Ok(()) };
    // What the runtime is done with may be holding blocks.
    context.pinned.device.runtime().release_dropped()?;
    let mut allocators = context.devices.iter().map(|d| &d.allocator).chain([&context.pinned]);
    allocators.try_for_each(|allocator| {
        let _growth = allocator.growth.lock();
        allocator.release_unused()
    })
}

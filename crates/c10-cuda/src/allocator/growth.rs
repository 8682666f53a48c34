//! What an allocator does when no free block fits: look further, grow, or make room.

use std::mem;

use hip_rt::{History, Memory, Place};

use super::{Allocator, Block, Class, Stat, arena::SMALL, stats::Bytes};
use crate::{Error, ErrorCode, Result};

const SMALL_SEGMENT: usize = 2 << 20;
const MEDIUM_SEGMENT: usize = 20 << 20;

/// How many of other streams' unused segments a request polls before the cache grows instead.
const POLLS: usize = 16;

/// The size of a new segment for a request. These are PyTorch's sizes.
fn segment_for(size: usize) -> usize {
    match size {
        ..=SMALL => SMALL_SEGMENT,
        _ if size < MEDIUM_SEGMENT / 2 => MEDIUM_SEGMENT,
        _ => size.next_multiple_of(SMALL_SEGMENT),
    }
}

/// The limit on fragmentation. While there is room to grow, a request is not cut from a segment
/// that dwarfs it, which it would then keep from the next huge request and from the driver.
#[inline]
pub(super) fn largest_segment_for(size: usize) -> usize {
    size.saturating_mul(32).max(MEDIUM_SEGMENT)
}

impl Allocator {
    #[cold]
    pub(super) fn find_room(&self, class: Class, size: usize) -> Result<Block> {
        let _growth = self.growth.lock();
        let largest = largest_segment_for(size);
        self.end_delays(class, size);
        loop {
            // Another thread may take what this one has just made available.
            if let Some(block) = self.heap.lock().arena.take(class, size, largest) {
                return Ok(block);
            }
            if self.take_over_idle(class, size)? {
                continue;
            }
            self.trim(segment_for(size));
            match self.reserve(segment_for(size)) {
                Ok(segment) => self.heap.lock().arena.add(segment, class),
                Err(why) if why.code() == ErrorCode::OutOfMemory => {
                    return self.make_room(class, size);
                }
                Err(why) => return Err(why),
            }
        }
    }

    /// Returns to the arena the blocks that need no delay any more, and for this request the oldest
    /// of three that fit, since the stream that uses it is then two steps further on.
    fn end_delays(&self, class: Class, size: usize) {
        let mut delayed = mem::take(&mut self.heap.lock().delayed);
        let fits = |owner, block: &Block| owner == class.owner && block.len >= size;
        let mut spare = delayed.iter().filter(|(owner, block)| fits(*owner, block)).count() > 2;
        let mut ready = Vec::new();
        for (owner, mut block) in mem::take(&mut delayed) {
            let is_oldest_fit = fits(owner, &block) && mem::take(&mut spare);
            match is_oldest_fit || !self.must_delay(owner, &mut block.history) {
                true => ready.push(block),
                false => delayed.push_back((owner, block)),
            }
        }
        let heap = &mut *self.heap.lock();
        delayed.append(&mut heap.delayed);
        heap.delayed = delayed;
        ready.extend(heap.recent.drain(..).map(|(_, block)| block));
        ready.into_iter().for_each(|block| heap.arena.put(block));
    }

    /// Takes over a segment with room from a stream that is gone, or an unused one whose work has
    /// finished. Any other would make this stream wait for one that it might have run beside.
    fn take_over_idle(&self, class: Class, size: usize) -> Result<bool> {
        let (largest, mut heap) = (largest_segment_for(size), self.heap.lock());
        if let Some(segment) =
            heap.arena.segment_with_room(Class { owner: None, ..class }, size, largest)
        {
            heap.arena.hand_over(segment, class.owner);
            return Ok(true);
        }
        let unused = Vec::from_iter(heap.arena.unused(class.small, size..=largest).take(POLLS));
        drop(heap);
        for segment in unused {
            let history = self.heap.lock().arena.poll(segment);
            if history.is_finished(self.device.runtime())? {
                self.heap.lock().arena.hand_over(segment, class.owner);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Before a segment of `len` bytes raises the peak, gives back unused ones that are smaller.
    /// The new one can stand in for them, so sizes that keep growing leave no trail of old segments,
    /// and a steady program soon stops getting here.
    fn trim(&self, len: usize) {
        let mut heap = self.heap.lock();
        let Stat { current, peak, .. } = heap.stats.reserved_bytes;
        let mut excess = current.saturating_add(len).saturating_sub(peak);
        let mut segments = Vec::new();
        while excess > 0
            && len > SMALL_SEGMENT + 1
            && let Some(segment) =
                { heap.arena.unused(false, SMALL_SEGMENT + 1..=len - 1).next_back() }
        {
            let memory = heap.arena.remove_unused(segment);
            excess = excess.saturating_sub(memory.len());
            segments.push(memory);
        }
        drop(heap);
        self.give_back(segments);
    }

    /// With memory short, takes any block whatever the wait, or else releases the cache and asks
    /// the driver for no more than is needed.
    fn make_room(&self, class: Class, size: usize) -> Result<Block> {
        self.heap.lock().stats.num_alloc_retries += 1;
        self.release_unused()?;
        for len in [segment_for(size), size] {
            match self.reserve(len) {
                Ok(segment) => self.heap.lock().arena.add(segment, class),
                Err(why) if why.code() == ErrorCode::OutOfMemory => {}
                Err(why) => return Err(why),
            }
            let arena = &mut self.heap.lock().arena;
            for class in [class, Class { small: false, ..class }] {
                if let Some(block) = arena.take(class, size, usize::MAX) {
                    return Ok(block);
                }
                if let Some(segment) = arena.any_segment_with_room(class.small, size) {
                    arena.hand_over(segment, class.owner);
                    return Ok(arena.take(class, size, usize::MAX).expect("it was just seen"));
                }
            }
        }
        Err(self.out_of_memory(size))
    }

    /// Gives back every unused segment, and waits until the driver has them.
    pub(super) fn release_unused(&self) -> Result<()> {
        let mut heap = self.heap.lock();
        heap.settle();
        let unused = [false, true].map(|small| heap.arena.unused(small, 0..=usize::MAX));
        let unused = Vec::from_iter(unused.into_iter().flatten());
        let segments = Vec::from_iter(unused.into_iter().map(|id| heap.arena.remove_unused(id)));
        drop(heap);
        self.give_back(segments);
        self.device.runtime().release_dropped()
    }

    /// Allocates from the driver, within the limit. The caller holds `growth`.
    fn reserve(&self, len: usize) -> Result<Memory> {
        let heap = self.heap.lock();
        if heap
            .limit
            .is_some_and(|limit| heap.stats.reserved_bytes.current.saturating_add(len) > limit)
        {
            return Err(error!(OutOfMemory, "the limit is reached"));
        }
        drop(heap);
        let device = &self.device;
        let segment = device.runtime().relaxed(|| match self.place {
            Place::Pinned => device.alloc_pinned::<u8>(len).map(|buffer| buffer.memory().clone()),
            _ => device.alloc::<u8>(len).map(|buffer| buffer.memory().clone()),
        })?;
        self.count_segment(Stat::rise, len);
        Ok(segment)
    }

    fn give_back(&self, segments: impl IntoIterator<Item = Memory>) {
        segments.into_iter().for_each(|segment| self.count_segment(Stat::fall, segment.len()));
    }

    fn count_segment(&self, change: fn(&mut Stat, usize), len: usize) {
        let mut heap = self.heap.lock();
        change(&mut heap.stats.segment, 1);
        change(&mut heap.stats.reserved_bytes, len);
        let reserved = heap.stats.reserved_bytes.current;
        drop(heap);
        self.trace("reserved bytes", reserved);
    }

    /// See [`set_caching`](super::set_caching).
    #[cold]
    pub(super) fn allocate_uncached(&'static self, len: usize) -> Result<Memory> {
        let size = len.checked_next_multiple_of(4).unwrap_or(len);
        let _growth = self.growth.lock();
        let segment =
            self.reserve(size).or_else(|_| self.release_unused().and_then(|()| self.reserve(size)));
        let segment = segment.map_err(|why| match why.code() {
            ErrorCode::OutOfMemory => self.out_of_memory(len),
            _ => why,
        })?;
        self.count(self.heap.lock(), Stat::rise, len, size);
        let (runtime, address) = (self.device.runtime(), segment.address());
        let release = move |history: History| {
            segment.inherit(&history);
            self.count(self.heap.lock(), Stat::fall, len, size);
            self.give_back([segment]);
        };
        // SAFETY: the segment is this allocation's alone, and outlives the history that it inherits.
        Ok(unsafe {
            Memory::from_raw_parts(runtime, self.place, address, len, History::default(), release)
        })
    }

    fn out_of_memory(&self, size: usize) -> Error {
        let mut heap = self.heap.lock();
        heap.stats.num_ooms += 1;
        let (stats, limit) = (heap.stats, heap.limit);
        drop(heap);
        let bytes = |len: usize| Bytes(len as u64);
        let (allocated, reserved) = (stats.allocated_bytes.current, stats.reserved_bytes.current);
        let held = format!(
            "{} requested, {} allocated, {} reserved",
            bytes(size),
            bytes(allocated),
            bytes(reserved)
        );
        let Place::Device(index) = self.place else {
            return error!(OutOfMemory, "out of pinned host memory: {held}");
        };
        let (free, total) = (self.device.free_memory(), self.device.properties().total_memory());
        let limit = limit.map(|limit| format!(", and a limit of {}", bytes(limit)));
        let (total, limit) = (bytes(total), limit.unwrap_or_default());
        free.map_or_else(
            |why| why,
            |free| {
                let free = bytes(free);
                error!(
                    OutOfMemory,
                    "out of memory on cuda:{index}: {held}, {free} free of {total}{limit}"
                )
            },
        )
    }
}

//! Where memory is: far apart, and at addresses that are not used again.

use std::{
    collections::{BTreeMap, VecDeque},
    io,
};

use super::{
    super::memory,
    Frames,
    shadow::{Cells, PAGE, Page, Shadow, reserve},
};

/// `include/hip/detail/sanitizer.h` has this too. Pinned memory follows it.
const DEVICE_BYTES: u64 = 1 << 45;
const PINNED_BYTES: u64 = 1 << 42;

/// What one page of the shadow's table stands for, and of the processor's.
const SLOT: u64 = 2 << 20;

/// How many freed buffers are remembered.
const GRAVES: usize = 1 << 16;

#[derive(Clone)]
pub(super) enum Kind {
    Device,
    Pinned,
    /// A `__device__` variable.
    Variable(String),
    /// A `__shared__` variable, with its line, and the most that all of a kernel's may have.
    Shared {
        name: String,
        site: String,
        limit: u64,
    },
    DynamicShared,
}

pub(super) struct Buffer {
    pub(super) kind: Kind,
    pub(super) size: u64,
    pub(super) made: Frames,
    pub(super) freed: Option<Frames>,
    /// All that its pages have had, since another thread may still be at one that was replaced.
    cells: Vec<Cells>,
}

impl Buffer {
    pub(super) fn is_shared(&self) -> bool {
        matches!(self.kind, Kind::Shared { .. } | Kind::DynamicShared)
    }

    /// Gives the page that starts `offset` bytes in cells of at most this width.
    pub(super) fn narrow(&mut self, shadow: &Shadow, start: u64, offset: u64, shift: u32) -> Page {
        let old = shadow.page(start + offset);
        let cells = match old.size() {
            0 => {
                let has_values = matches!(self.kind, Kind::Pinned | Kind::Variable(_));
                Cells::new(PAGE.min(self.size - offset), shift, self.is_shared(), has_values)
            }
            _ if old.shift() <= shift => return old,
            // SAFETY: this buffer keeps the cells of its pages.
            _ => unsafe { Cells::split(old, shift) },
        };
        let page = cells.page();
        shadow.set(start + offset, page);
        self.cells.push(cells);
        page
    }

    /// Takes its pages out of the table.
    pub(super) fn hide(&self, shadow: &Shadow, start: u64) {
        if !self.cells.is_empty() {
            let pages = (start..start + self.size).step_by(PAGE as usize);
            pages.for_each(|page| shadow.set(page, Page::default()));
        }
    }

    /// Forgets all accesses. No other thread is at its cells.
    pub(super) fn clear(&mut self, shadow: &Shadow, start: u64) {
        self.hide(shadow, start);
        self.cells = Vec::new();
    }
}

pub(super) struct Buffers {
    start: u64,
    /// How many places have been tried.
    tries: u64,
    all: BTreeMap<u64, Buffer>,
    graves: VecDeque<u64>,
}

impl Buffers {
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: the mapping is new.
        let start = unsafe { reserve(0, DEVICE_BYTES + PINNED_BYTES + SLOT, libc::PROT_NONE) }?;
        let start = start.next_multiple_of(SLOT);
        Ok(Self { start, tries: 0, all: BTreeMap::new(), graves: VecDeque::new() })
    }

    #[cfg(feature = "capi")]
    pub(super) fn device_memory(&self) -> u64 {
        self.start
    }

    /// Whether buffers are allocated around this address.
    pub(super) fn spans(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < DEVICE_BYTES + PINNED_BYTES
    }

    /// Steps of the golden ratio keep any number of places about equally far apart.
    fn find_room(&mut self, is_pinned: bool, size: u64) -> Option<u64> {
        let (first, bytes) = match is_pinned {
            true => (self.start + DEVICE_BYTES, PINNED_BYTES),
            false => (self.start, DEVICE_BYTES),
        };
        (0..10_000).find_map(|_| {
            self.tries += 1;
            let fraction = self.tries.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let start = first + (fraction >> (64 - bytes.ilog2())) / SLOT * SLOT;
            let end = start.checked_add(size)?.checked_add(SLOT)?;
            let before = self.all.range(..end).next_back();
            let is_free = before.is_none_or(|(at, buffer)| at + buffer.size + SLOT <= start);
            (is_free && end <= first + bytes).then_some(start)
        })
    }

    pub(super) fn allocate(&mut self, kind: Kind, size: u64, made: Frames) -> io::Result<u64> {
        let start = self.find_room(matches!(kind, Kind::Pinned), size);
        let start = start.ok_or(io::ErrorKind::OutOfMemory)?;
        // SAFETY: the range is ours, and no buffer has it.
        unsafe { memory::map_poison(start as *mut u8, size as usize) }?;
        self.all.insert(start, Buffer { kind, size, made, freed: None, cells: Vec::new() });
        Ok(start)
    }

    /// Gives the buffer's size.
    ///
    /// # Safety
    ///
    /// `start` came from `allocate`, and nothing uses it any more.
    pub(super) unsafe fn free(&mut self, shadow: &Shadow, start: u64, freed: Frames) -> u64 {
        // SAFETY: the caller's promise.
        let buffer = unsafe { self.unmap(shadow, start) };
        let size = buffer.size;
        buffer.freed.get_or_insert(freed);
        self.graves.push_back(start);
        if self.graves.len() > GRAVES {
            self.all.remove(&self.graves.pop_front().expect("there are many"));
        }
        size
    }

    /// # Safety
    ///
    /// As for [`free`](Self::free).
    pub(super) unsafe fn unmap(&mut self, shadow: &Shadow, start: u64) -> &mut Buffer {
        let buffer = self.all.get_mut(&start).expect("the buffer is live");
        let slots = buffer.size.max(1).next_multiple_of(SLOT);
        buffer.clear(shadow, start);
        shadow.trim(start, slots);
        // SAFETY: the caller's promise. If this fails, the memory is only kept.
        let _ = unsafe { reserve(start, slots, libc::PROT_NONE) };
        buffer
    }

    /// Changes how much of dynamic shared memory is in bounds. It has no cells between launches.
    pub(super) fn resize(&mut self, start: u64, size: u64) {
        self.all.get_mut(&start).expect("the buffer is live").size = size;
    }

    /// Takes in a variable, which starts a page.
    pub(super) fn adopt(&mut self, start: u64, size: u64, name: String) {
        let (kind, made) = (Kind::Variable(name), Frames::default());
        let new = Buffer { kind, size, made, freed: None, cells: Vec::new() };
        self.all.entry(start).or_insert(new);
    }

    pub(super) fn forget(&mut self, shadow: &Shadow, start: u64) {
        if let Some(mut buffer) = self.all.remove(&start) {
            buffer.clear(shadow, start);
        }
    }

    /// The buffer that is not freed and has all these bytes, with its start.
    pub(super) fn holding(&mut self, address: u64, size: u64) -> Option<(u64, &mut Buffer)> {
        let (&start, buffer) = self.all.range_mut(..=address).next_back()?;
        let holds = (address - start).saturating_add(size) <= buffer.size;
        (holds && buffer.freed.is_none()).then_some((start, buffer))
    }

    /// The buffer that an access there was most likely meant for. A variable has only its pages.
    pub(super) fn nearest(&self, address: u64) -> Option<(u64, &Buffer)> {
        let (before, after) = (self.all.range(..=address).next_back(), self.all.range(address..));
        let gap = |&(&start, buffer): &(&u64, &Buffer)| {
            start.saturating_sub(address).max(address.saturating_sub(start + buffer.size))
        };
        let is_near = |&(&start, buffer): &(&u64, &Buffer)| match buffer.kind {
            Kind::Variable(_) => address.wrapping_sub(start) < buffer.size.next_multiple_of(PAGE),
            _ => self.spans(address),
        };
        let nearest = before.into_iter().chain(after.take(1)).filter(is_near).min_by_key(gap);
        nearest.map(|(&start, buffer)| (start, buffer))
    }
}

//! A table with an entry for each page of the address space, and the cells that entries point to.
//!
//! A page's cells are as wide as its accesses allow: one for a page that has only been copied to,
//! and one for each float once a kernel reads floats there.

use std::{
    io, ptr,
    sync::atomic::{
        AtomicU64,
        Ordering::{Acquire, Release},
    },
};

use parking_lot::Mutex;

use super::abi::{Access, Cell, DISTANCE, OTHER};

pub(super) const PAGE: u64 = 4096;
const PAGES: u64 = 1 << 36;

/// Where cells are. First touches of them are most of what the sanitizer costs a short program, so
/// they are in huge pages, and are kept for later buffers.
static POOL: Mutex<Pool> = Mutex::new(Pool { next: 0, end: 0, spare: [const { Vec::new() }; 13] });

struct Pool {
    next: u64,
    end: u64,
    /// By the logarithm of how many cells they have room for.
    spare: [Vec<u64>; 13],
}

pub(super) struct Shadow(*const AtomicU64);

// SAFETY: the table is atomic, and is never unmapped.
unsafe impl Send for Shadow {}
// SAFETY: likewise.
unsafe impl Sync for Shadow {}

/// Maps zeros that cost nothing until they are touched, at `at` unless that is null.
///
/// # Safety
///
/// Nothing needs what is at `at`.
pub(super) unsafe fn reserve(at: u64, bytes: u64, access: i32) -> io::Result<u64> {
    let fixed = if at == 0 { 0 } else { libc::MAP_FIXED };
    let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE | fixed;
    // SAFETY: the caller's promise.
    let start = unsafe { libc::mmap(at as *mut _, bytes as usize, access, flags, -1, 0) };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start as u64) }
}

impl Shadow {
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: the mapping is new. With huge pages, each buffer would claim one of it.
        unsafe {
            let table = reserve(0, PAGES * 8, libc::PROT_READ | libc::PROT_WRITE)?;
            let cells = reserve(0, 2 * OTHER, libc::PROT_READ | libc::PROT_WRITE)?;
            #[cfg(target_os = "linux")]
            for (start, bytes, advice) in [
                (table, PAGES * 8, libc::MADV_NOHUGEPAGE),
                (table, PAGES * 8, libc::MADV_DONTDUMP),
                (cells, OTHER, libc::MADV_HUGEPAGE),
                (cells, 2 * OTHER, libc::MADV_DONTDUMP),
            ] {
                libc::madvise(start as *mut _, bytes as usize, advice);
            }
            let pool = &mut *POOL.lock();
            (pool.next, pool.end) = (cells, cells + OTHER);
            Ok(Self(table as *const AtomicU64))
        }
    }

    pub(super) fn table(&self) -> *const AtomicU64 {
        self.0
    }

    fn entry(&self, address: u64) -> &AtomicU64 {
        // SAFETY: the index is in the table.
        unsafe { &*self.0.add((address / PAGE % PAGES) as usize) }
    }

    pub(super) fn page(&self, address: u64) -> Page {
        Page(self.entry(address).load(Acquire))
    }

    pub(super) fn set(&self, address: u64, page: Page) {
        self.entry(address).store(page.0, Release);
    }

    /// Gives back the table's memory for a range whose entries are empty, and that is whole pages of it.
    pub(super) fn trim(&self, start: u64, bytes: u64) {
        let entries = ptr::from_ref(self.entry(start)).cast_mut().cast();
        // SAFETY: the pages read as zeros afterwards, as they did before.
        unsafe { libc::madvise(entries, (bytes / PAGE * 8) as usize, libc::MADV_DONTNEED) };
    }
}

/// An entry of the table.
#[derive(Clone, Copy, Default)]
pub(super) struct Page(u64);

impl Page {
    /// The logarithm of a cell's width.
    pub(super) fn shift(self) -> u32 {
        self.0 as u32 % 16
    }

    /// How many bytes at its start are in a buffer.
    pub(super) fn size(self) -> u64 {
        self.0 >> 48
    }

    pub(super) fn cells(self) -> *mut Cell {
        (self.0 & 0xffff_ffff_ffe0) as *mut Cell
    }

    fn count(self) -> usize {
        self.size().div_ceil(1 << self.shift()) as usize
    }

    /// Which of the pool's lists its cells go to.
    fn class(self) -> usize {
        self.count().next_power_of_two().ilog2() as usize
    }
}

/// Owns a page's cells. Threads race on them only where kernels race too, or both read, and then
/// either one's record serves.
pub(super) struct Cells(Page);

impl Cells {
    fn allocate(size: u64, shift: u32, is_shared: bool) -> Self {
        let page = Page(size << 48 | u64::from(is_shared) << 4 | u64::from(shift));
        let Pool { next, end, spare } = &mut *POOL.lock();
        let cells = spare[page.class()].pop().unwrap_or_else(|| {
            let bytes = (size_of::<Cell>() as u64) << page.class();
            *next += bytes;
            assert!(next <= end, "the host has less memory than the pool has addresses");
            *next - bytes
        });
        Self(Page(page.0 | cells))
    }

    /// For a page that nothing has touched.
    pub(super) fn new(size: u64, shift: u32, is_shared: bool, has_values: bool) -> Self {
        let new = Self::allocate(size, shift, is_shared);
        let write = if has_values { Access::FIRST } else { Access::NONE };
        // SAFETY: the page has that many cells.
        unsafe { fill(new.0.cells(), new.0.count(), Cell { write, read: Access::NONE }) };
        new
    }

    /// Narrower cells that say the same as those of `wide`, but for their second reads.
    ///
    /// # Safety
    ///
    /// `wide` has its cells.
    pub(super) unsafe fn split(wide: Page, shift: u32) -> Self {
        let new = Self::allocate(wide.size(), shift, wide.0 & 16 != 0);
        let (parts, count) = (1 << (wide.shift() - shift), new.0.count());
        for (index, first) in (0..count).step_by(parts).enumerate() {
            // SAFETY: both pages have the same bytes.
            unsafe {
                let mut cell = *wide.cells().add(index);
                cell.read.who &= !DISTANCE;
                fill(new.0.cells().add(first), parts.min(count - first), cell);
            }
        }
        new
    }

    pub(super) fn page(&self) -> Page {
        self.0
    }
}

impl Drop for Cells {
    fn drop(&mut self) {
        POOL.lock().spare[self.0.class()].push(self.0.cells() as u64);
    }
}

/// Doubles what is filled, which takes few calls in a debug build.
///
/// # Safety
///
/// There is room for `count` cells, which is not zero.
pub(super) unsafe fn fill(cells: *mut Cell, count: usize, cell: Cell) {
    // SAFETY: the caller's promise.
    unsafe {
        cells.write(cell);
        let mut filled = 1;
        while filled < count {
            let more = filled.min(count - filled);
            ptr::copy_nonoverlapping(cells, cells.add(filled), more);
            filled += more;
        }
    }
}

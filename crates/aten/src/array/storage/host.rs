//! Pageable host memory.
//!
//! Note [Host memory is always initialised]
//!
//! `empty` promises no particular values, yet safe code may read them, so a block is zeroed when
//! it first comes from the system. That, and the page faults of a fresh mapping, would cost more
//! than most ops do. So large blocks go to a bounded cache when dropped, and come back with their
//! old bytes, which are initialised too. Only `bool` has invalid values: see Note [Valid bools].

use std::alloc::{self, Layout};
use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use parking_lot::Mutex;

use crate::Element;

/// The alignment of a small block: the largest element's, and the most for which the system's
/// allocator hands out zeroed pages without touching them.
const ELEMENT_ALIGN: usize = 16;
/// The alignment of a large block: a cache line, and the widest vector.
const LINE: usize = 64;
/// Blocks of this size and more are aligned to a line and cached.
const LARGE: usize = 32 << 10;
const MAX_CACHED_BYTES: usize = 512 << 20;
const MAX_CACHED_BLOCKS: usize = 64;

/// Unused blocks, oldest first.
static CACHE: Mutex<VecDeque<Block>> = Mutex::new(VecDeque::new());

/// Returns to the system the unused host memory that is kept for later CPU tensors, which is at
/// most 512 MiB.
pub fn empty_host_cache() {
    let blocks = std::mem::take(&mut *CACHE.lock());
    drop(blocks);
}

/// An allocation of the global allocator, or a dangling pointer if its size is zero.
struct Block {
    base: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a block owns its bytes, and only hands out a raw pointer to them.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    const NONE: Self =
        Self { base: NonNull::<u128>::dangling().cast(), layout: Layout::new::<()>() };

    fn zeroed(size: usize) -> Option<Self> {
        let layout = Layout::from_size_align(size.max(1), ELEMENT_ALIGN).ok()?;
        // SAFETY: the size is not zero.
        let base = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        Some(Self { base, layout })
    }

    fn cached(size: usize) -> Option<Self> {
        let mut cache = CACHE.lock();
        let newest = cache.iter().rposition(|block| block.layout.size() == size)?;
        cache.remove(newest)
    }

    fn recycle(self) {
        if self.layout.size() > MAX_CACHED_BYTES {
            return;
        }
        let mut cache = CACHE.lock();
        cache.push_back(self);
        let mut bytes: usize = cache.iter().map(|block| block.layout.size()).sum();
        while (bytes > MAX_CACHED_BYTES || cache.len() > MAX_CACHED_BLOCKS)
            && let Some(oldest) = cache.pop_front()
        {
            bytes -= oldest.layout.size();
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.layout.size() > 0 {
            // SAFETY: the global allocator gave `base` for this layout, and the block owns it.
            unsafe { alloc::dealloc(self.base.as_ptr(), self.layout) }
        }
    }
}

/// Zeroed bytes inside the storage itself, which save a small tensor a second allocation.
#[derive(Default)]
#[repr(align(16))]
pub(super) struct InlineBuffer(UnsafeCell<[u64; 16]>);

// SAFETY: it only hands out a raw pointer, and the storage's lock guards the bytes.
unsafe impl Sync for InlineBuffer {}

impl InlineBuffer {
    #[inline]
    pub(super) fn as_ptr(&self) -> *mut u8 {
        self.0.get().cast()
    }
}

/// Initialised bytes, aligned for their elements. See Note [Host memory is always initialised].
pub(crate) struct HostBuffer {
    block: Block,
    /// The padding before the first byte.
    start: u8,
    recycle: bool,
}

impl HostBuffer {
    /// At least `len` bytes of unspecified value, or `None` if the system has no room.
    #[inline]
    pub(crate) fn new(len: usize) -> Option<Self> {
        if len < LARGE {
            return Some(Self { block: Block::zeroed(len)?, start: 0, recycle: false });
        }
        // Eight sizes to each power of two, so that a slowly growing tensor finds its old block.
        let size = len.checked_next_multiple_of(1 << (len.ilog2() - 3))?.checked_add(LINE)?;
        let block = Block::cached(size).or_else(|| Block::zeroed(size)).or_else(|| {
            empty_host_cache();
            Block::zeroed(size)
        })?;
        let start = (block.base.addr().get().wrapping_neg() % LINE) as u8;
        Some(Self { block, start, recycle: true })
    }

    /// Takes over the allocation of `values`.
    pub(crate) fn from_vec<T: Element>(values: Vec<T>) -> Self {
        let mut values = ManuallyDrop::new(values);
        let layout = Layout::array::<T>(values.capacity()).expect("a Vec has a valid layout");
        let base = NonNull::new(values.as_mut_ptr().cast()).expect("a Vec's pointer is not null");
        Self { block: Block { base, layout }, start: 0, recycle: false }
    }

    #[inline]
    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.block.base.as_ptr().wrapping_add(self.start.into())
    }
}

impl Drop for HostBuffer {
    #[inline]
    fn drop(&mut self) {
        if self.recycle {
            std::mem::replace(&mut self.block, Block::NONE).recycle();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_buffers_start_on_a_cache_line() {
        for len in [LARGE, LARGE + 1, 1 << 20] {
            assert_eq!(HostBuffer::new(len).unwrap().as_ptr().addr() % LINE, 0);
        }
    }

    #[test]
    fn the_cache_is_bounded() {
        let buffers: Vec<_> = (0..100).map(|_| HostBuffer::new(16 << 20).unwrap()).collect();
        drop(buffers);
        let cached: usize = CACHE.lock().iter().map(|block| block.layout.size()).sum();
        assert!((1..=MAX_CACHED_BYTES).contains(&cached));
    }

    #[test]
    fn an_impossible_size_is_refused() {
        assert!(HostBuffer::new(usize::MAX).is_none());
        assert!(HostBuffer::new(1 << 60).is_none());
    }
}

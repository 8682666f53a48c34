//! A range of bytes in tracked memory.

use std::ops::{Bound, Range, RangeBounds};

use super::Memory;
use crate::error::{Result, ensure};

/// Some of the bytes of a [`Memory`]: what copies take and what launches declare.
#[derive(Clone, Copy, Debug)]
pub struct Span<'a> {
    memory: &'a Memory,
    address: u64,
    len: usize,
}

impl<'a> Span<'a> {
    #[inline]
    pub(crate) fn whole(memory: &'a Memory) -> Self {
        Self { memory, address: memory.address(), len: memory.len() }
    }

    /// The span at addresses that are known to lie in `memory`.
    pub(crate) fn within(memory: &'a Memory, range: Range<u64>) -> Self {
        Self { memory, address: range.start, len: (range.end - range.start) as usize }
    }

    /// The memory that it is in.
    #[inline]
    pub fn memory(self) -> &'a Memory {
        self.memory
    }

    /// Its first byte.
    #[inline]
    pub fn address(self) -> u64 {
        self.address
    }

    /// Its size in bytes.
    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether it has no bytes.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// A range of its bytes.
    #[inline]
    pub fn slice(self, bytes: impl RangeBounds<usize>) -> Result<Self> {
        self.slice_of::<u8>(bytes)
    }

    #[inline]
    pub(crate) fn slice_of<T>(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let count = self.len / size_of::<T>();
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => count,
        };
        ensure!(
            start <= end && end <= count,
            InvalidValue,
            "the range {start}..{end} is not within 0..{count}"
        );
        let address = self.address + (start * size_of::<T>()) as u64;
        Ok(Self { memory: self.memory, address, len: (end - start) * size_of::<T>() })
    }

    #[inline]
    pub(crate) fn range(self) -> Range<u64> {
        self.address..self.address + self.len as u64
    }

    pub(crate) fn pointer<T>(self) -> *mut T {
        if self.is_empty() { std::ptr::dangling_mut() } else { self.address as *mut T }
    }
}

impl<'a> From<&'a Memory> for Span<'a> {
    #[inline]
    fn from(memory: &'a Memory) -> Self {
        memory.span()
    }
}

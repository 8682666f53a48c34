//! The twins of the types in `include/hip_rt/emulated/sanitizer/shadow.h`, which says what their fields mean.

use std::{
    ffi::{CStr, c_char},
    slice,
    sync::atomic::AtomicU64,
};

use super::Watch;

pub(super) const SERIAL_SHIFT: u32 = 26;
pub(super) const LANE_SHIFT: u32 = 16;
const THREAD_SHIFT: u32 = 6;
const KIND_SHIFT: u32 = 3;
pub(super) const LANES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Read,
    Write,
    Update,
    Poll,
    Post,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Access {
    pub(super) who: u64,
    pub(super) place: u32,
    pub(super) time: u32,
}

impl Access {
    pub(super) const NONE: Self = Self { who: 0, place: 0, time: 0 };

    /// Comes before all others, and says only that there is a value.
    pub(super) const FIRST: Self = Self::by(0, Kind::Write);

    /// Of the first thread of a block.
    pub(super) const fn by(block: u64, kind: Kind) -> Self {
        Self { who: block | (kind as u64) << KIND_SHIFT, ..Self::NONE }
    }

    pub(super) fn serial(self) -> u64 {
        self.who >> SERIAL_SHIFT
    }

    #[inline(always)]
    pub(super) fn lane(self) -> usize {
        (self.who >> LANE_SHIFT) as usize % LANES
    }

    pub(super) fn thread(self) -> usize {
        (self.who >> THREAD_SHIFT) as usize % 1024
    }

    pub(super) fn kind(self) -> Kind {
        use Kind::*;
        [Read, Write, Update, Poll, Post, Post, Post, Post][(self.who >> KIND_SHIFT) as usize % 8]
    }
}

/// The bits of `who` that hold a distance. All set, they stand for the greatest.
pub(super) const DISTANCE: u64 = 7;

#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub(super) struct Cell {
    pub(super) write: Access,
    pub(super) read: Access,
}

/// How far after a cell its second read is.
pub(super) const OTHER: u64 = 1 << 40;

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Range {
    pub(super) start: u64,
    pub(super) size: u64,
}

impl Range {
    pub(super) fn holds(self, address: u64, size: u64) -> bool {
        address.checked_sub(self.start).is_some_and(|at| at.saturating_add(size) <= self.size)
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Query {
    pub(super) address: u64,
    pub(super) size: u64,
    pub(super) access: Access,
    pub(super) place: u64,
}

/// The start of a [`Watch`], which is all that kernels see of it.
#[repr(C)]
pub(super) struct Visible {
    pub(super) pages: *const AtomicU64,
    pub(super) ordered: *const u64,
    pub(super) settled: u64,
    pub(super) begun: u64,
    pub(super) block: u64,
    pub(super) time: u32,
    pub(super) grid_met: u32,
    pub(super) block_met: u32,
    pub(super) warp_met: [u32; 32],
    pub(super) warp_shift: u32,
    pub(super) listens: bool,
    pub(super) known: [Range; 8],
    pub(super) miss: extern "C" fn(&mut Watch<'_>, &Query) -> bool,
    pub(super) unwritten: extern "C" fn(&mut Watch<'_>, &Query, u64, u64),
    pub(super) conflict: unsafe extern "C" fn(&mut Watch<'_>, &Query, u64, u64, *const Access),
    pub(super) fence: extern "C" fn(&mut Watch<'_>, bool),
    pub(super) misaligned: extern "C" fn(&mut Watch<'_>, &Query),
    pub(super) heap: extern "C" fn(u64, u64),
    pub(super) shared: unsafe extern "C" fn(*const c_char, u64, u64, *const c_char, u32) -> u64,
}

/// See `include/hip_rt/emulated/sanitizer/source.h`.
#[repr(C)]
pub(super) struct Variable {
    pub(super) address: u64,
    pub(super) size: u64,
    name: u64,
}

impl Variable {
    /// # Safety
    ///
    /// The two are the ends of the list in sanitized code, which stays loaded for `'a`.
    pub(super) unsafe fn list<'a>(first: u64, end: u64) -> &'a [Self] {
        let count = (end - first) as usize / size_of::<Self>();
        // SAFETY: the caller's promise.
        unsafe { slice::from_raw_parts(first as *const Self, count) }
    }

    /// # Safety
    ///
    /// This is in such a list, and is not an empty entry.
    pub(super) unsafe fn name(&self) -> String {
        // SAFETY: the name is a literal.
        unsafe { CStr::from_ptr(self.name as *const c_char) }.to_string_lossy().into_owned()
    }
}

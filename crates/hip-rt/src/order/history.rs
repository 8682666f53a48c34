//! Who last wrote and read a range of bytes.

use std::ops::Range;

use super::Point;
use crate::base::{Id, Label, StreamHandle, overlap};

/// One command's use of the addresses `start..end`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Use {
    pub(crate) point: Point,
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) writes: bool,
    /// The memory has been freed since.
    pub(crate) freed: bool,
    /// A conflict with this is not the user's to order, so checking mode waits for it too.
    pub(crate) quiet: bool,
    pub(crate) label: Label,
}

impl Use {
    #[inline]
    pub(crate) fn conflicts(&self, range: &Range<u64>, writes: bool) -> bool {
        (writes || self.writes) && overlap(&(self.start..self.end), range)
    }
}

/// The work that may still be using some memory.
///
/// This is for those who write an allocator. It comes back with freed memory, is split and merged
/// with the free blocks, and goes into [`Memory::from_raw_parts`](crate::Memory::from_raw_parts),
/// so that the next owner's first use waits for the last owner's.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// On the heap, so that a history is cheap to move and its room is reused with its block.
    uses: Vec<Use>,
}

/// Past this many uses, those that have finished are dropped.
const TIDY: usize = 8;
/// Past this many unfinished uses, those of each stream that has several become one.
const LIMIT: usize = 64;

impl History {
    /// Says that the memory was allocated for `stream`, so that its uses there needed no
    /// [`record_stream`](crate::Memory::record_stream), and checking mode does not report them.
    #[inline]
    pub fn vouch_for(&mut self, stream: StreamHandle) {
        self.vouch_where(|own| own == stream.0);
    }

    #[inline]
    pub(crate) fn vouch_where(&mut self, is_vouched: impl Fn(Id) -> bool) {
        let own = self.uses.iter_mut().filter(|old| is_vouched(old.point.stream));
        own.for_each(|old| old.quiet = true);
        self.join_quiet_uses();
    }

    /// Says that no use needed a `record_stream`, as for memory that the user never saw.
    pub fn vouch_for_all(&mut self) {
        self.vouch_where(|_| true);
    }

    /// Whether any stream but this one has a use here.
    #[inline]
    pub fn has_uses_beside(&self, stream: StreamHandle) -> bool {
        self.uses.iter().any(|old| old.point.stream != stream.0)
    }

    /// Whether checking mode would report none of these uses.
    pub(crate) fn is_quiet(&self) -> bool {
        self.uses.iter().all(|old| old.quiet)
    }

    /// Adds the history of a neighbouring block.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.uses.extend_from_slice(&other.uses);
        // A long one is joined when its memory is next freed, or merging many would be quadratic.
        if self.uses.len() <= TIDY {
            self.join_quiet_uses();
        }
    }

    /// Keeps the history of the bytes before `address`, and returns that of the rest.
    #[inline]
    #[must_use]
    pub fn split_off(&mut self, address: u64) -> Self {
        let above = self.uses.iter().filter(|old| old.end > address);
        let uses = above.map(|old| Use { start: old.start.max(address), ..*old }).collect();
        self.uses.retain_mut(|old| {
            old.end = old.end.min(address);
            old.start < address
        });
        Self { uses }
    }

    /// Marks every use as one of memory that has been freed.
    #[inline]
    pub(crate) fn free(&mut self, quiet: bool) {
        for old in &mut self.uses {
            old.freed = true;
            old.quiet |= quiet;
        }
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&Use) -> bool) {
        self.uses.retain(keep);
    }

    pub(crate) fn points(&self) -> impl Iterator<Item = Point> {
        self.uses.iter().map(|old| old.point)
    }

    /// The uses that an access to `range` must come after.
    #[inline]
    pub(crate) fn conflicts(&self, range: Range<u64>, writes: bool) -> impl Iterator<Item = &Use> {
        self.uses.iter().filter(move |old| old.conflicts(&range, writes))
    }

    /// Adds a use that comes after all that it conflicts with, and drops those that it stands for.
    /// It says whether so many streams have uses here that they need an index.
    #[inline]
    pub(crate) fn record(&mut self, new: Use, is_done: impl Fn(Point) -> bool) -> bool {
        let stands_for = |old: &Use| {
            let covered = new.start <= old.start && old.end <= new.end;
            covered && (new.writes || (!old.writes && old.point.stream == new.point.stream))
        };
        // In a loop, each use takes the place of the last.
        if let [older @ .., last] = &mut self.uses[..]
            && stands_for(last)
            && older.len() < LIMIT
            && !older.iter().any(stands_for)
        {
            *last = new;
            return false;
        }
        self.uses.retain(|old| !stands_for(old));
        if self.uses.len() >= TIDY {
            self.uses.retain(|old| !is_done(old.point));
        }
        let is_full = self.uses.len() >= LIMIT;
        if is_full {
            self.thin_out();
        }
        self.uses.push(new);
        is_full && self.uses.len() > LIMIT / 2
    }

    /// Joins the uses of each stream that has several. The span that they become claims bytes that
    /// nobody used, so it is no ground for a report.
    pub(crate) fn thin_out(&mut self) {
        self.uses.sort_unstable_by_key(|old| old.point.stream);
        let streams = self.uses.chunk_by_mut(|a, b| a.point.stream == b.point.stream);
        streams.filter(|own| own.len() > 1).flatten().for_each(|old| old.quiet = true);
        self.join_quiet_uses();
    }

    pub(crate) fn drain(&mut self) -> impl Iterator<Item = Use> {
        self.uses.drain(..)
    }

    pub(crate) fn push(&mut self, new: Use) {
        self.uses.push(new);
    }

    /// Leaves each stream one quiet use.
    #[inline]
    fn join_quiet_uses(&mut self) {
        if self.uses.len() < 2 {
            return;
        }
        self.uses.sort_unstable_by_key(|old| (old.point.stream, old.quiet));
        self.uses.dedup_by(|old, kept| {
            let is_twin = old.quiet && kept.quiet && kept.point.stream == old.point.stream;
            if is_twin {
                kept.point.count = kept.point.count.max(old.point.count);
                (kept.start, kept.end) = (kept.start.min(old.start), kept.end.max(old.end));
                kept.writes |= old.writes;
                kept.freed &= old.freed;
            }
            is_twin
        });
    }
}

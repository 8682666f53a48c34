//! Best-fit bookkeeping: segments, and the free blocks that they are cut into.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

use hip_rt::{History, Memory, raw::StreamHandle};
use rustc_hash::FxHashMap;

use crate::Result;

/// Every block is a multiple of this.
const GRAIN: usize = 512;
/// Requests up to this size have segments of their own, so that they pin no large ones.
pub(super) const SMALL: usize = 1 << 20;

/// The size of the block for a request.
#[inline]
pub(crate) fn rounded(len: usize) -> Result<usize> {
    let size = (len < usize::MAX / 2).then(|| len.next_multiple_of(GRAIN));
    size.ok_or_else(|| error!(OutOfMemory, "cannot allocate {len} bytes"))
}

/// The stream that can reuse a block with no wait. There is none for pinned memory, which the host
/// uses, or once that stream has been dropped.
pub(super) type Owner = Option<StreamHandle>;

/// The requests that a segment serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Class {
    pub(super) small: bool,
    pub(super) owner: Owner,
}

impl Class {
    #[inline]
    pub(crate) fn of(owner: Owner, size: usize) -> Self {
        Self { small: size <= SMALL, owner }
    }
}

/// Part of a segment, and the work that may still be using it.
#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) address: u64,
    pub(super) len: usize,
    pub(super) history: History,
    pub(super) segment: SegmentId,
}

/// Segments count up as they come. Ties go to the oldest, so no choice hangs on an address.
pub(super) type SegmentId = u64;

struct Segment {
    memory: Memory,
    class: Class,
    /// How often it has changed owners.
    handovers: u64,
    /// Its place among the unused segments of its size. It goes to the back when it is polled.
    turn: u64,
}

impl Segment {
    fn unused_key(&self, id: SegmentId) -> (bool, usize, u64, SegmentId) {
        (self.class.small, self.memory.len(), self.turn, id)
    }
}

/// The history of a block as it was freed. Free blocks merge and these do not, so that neither
/// freeing nor cutting a block costs more for all the streams that have used its neighbours.
struct Piece {
    end: u64,
    history: History,
    /// Its segment's count when it was freed.
    handovers: u64,
}

#[derive(Default)]
pub(crate) struct Arena {
    segments: FxHashMap<SegmentId, Segment>,
    /// Numbers the segments, and their turns.
    counter: u64,
    by_owner: BTreeSet<(Owner, SegmentId)>,
    /// The segments that are all free.
    unused: BTreeSet<(bool, usize, u64, SegmentId)>,
    /// The length and segment of each free block. No two of one segment are neighbours.
    by_address: BTreeMap<u64, (usize, SegmentId)>,
    by_size: BTreeSet<(Class, usize, SegmentId, u64)>,
    /// By address. Each lies inside one free block.
    pieces: BTreeMap<u64, Piece>,
}

impl Arena {
    pub(crate) fn segments_of(&self, owner: Owner) -> impl Iterator<Item = SegmentId> {
        self.by_owner.range((owner, 0)..=(owner, u64::MAX)).map(|&(_, segment)| segment)
    }

    pub(crate) fn memory_of(&self, block: &Block) -> &Memory {
        &self.segments[&block.segment].memory
    }

    /// Adds a segment, all free.
    pub(crate) fn add(&mut self, memory: Memory, class: Class) {
        self.counter += 1;
        let (address, len, id) = (memory.address(), memory.len(), self.counter);
        self.segments.insert(id, Segment { memory, class, handovers: 0, turn: id });
        self.by_owner.insert((class.owner, id));
        self.insert(address, len, id);
    }

    fn insert(&mut self, address: u64, len: usize, id: SegmentId) {
        let segment = &self.segments[&id];
        self.by_size.insert((segment.class, len, id, address));
        self.by_address.insert(address, (len, id));
        if len == segment.memory.len() {
            self.unused.insert(segment.unused_key(id));
        }
    }

    /// Takes a free block out of the indices, and gives its length.
    fn remove(&mut self, address: u64) -> usize {
        let (len, id) = self.by_address.remove(&address).expect("the indices agree");
        let segment = &self.segments[&id];
        self.by_size.remove(&(segment.class, len, id, address));
        if len == segment.memory.len() {
            self.unused.remove(&segment.unused_key(id));
        }
        len
    }

    /// Takes out the history of the first `len` bytes of a free block. A new owner of the segment
    /// is not to blame for the work from before its time.
    fn take_history(&mut self, address: u64, len: usize, segment: SegmentId) -> History {
        let (end, mut all) = (address + len as u64, None::<History>);
        let (handovers, mut rest) = (self.segments[&segment].handovers, None);
        for (_, mut piece) in self.pieces.extract_if(address..end, |_, _| true) {
            if piece.end > end {
                rest = Some(Piece { history: piece.history.split_off(end), ..piece });
            }
            if piece.handovers != handovers {
                piece.history.vouch_for_all();
            }
            match &mut all {
                Some(all) => all.merge(&piece.history),
                None => all = Some(piece.history),
            }
        }
        self.pieces.extend(rest.map(|rest| (end, rest)));
        all.unwrap_or_default()
    }

    /// The smallest free block of `size` or more, in a segment of at most `largest` bytes.
    fn best_fit(&self, class: Class, size: usize, largest: usize) -> Option<(SegmentId, u64)> {
        let large_enough = (class, size, 0, 0)..=(class, largest.max(size), u64::MAX, u64::MAX);
        let mut fits = self.by_size.range(large_enough).map(|&(.., id, address)| (id, address));
        fits.find(|(segment, _)| self.segments[segment].memory.len() <= largest)
    }

    /// Cuts `size` bytes from the best fit in a segment of at most `largest` bytes.
    pub(crate) fn take(&mut self, class: Class, size: usize, largest: usize) -> Option<Block> {
        let (segment, address) = self.best_fit(class, size, largest)?;
        let mut len = self.remove(address);
        // A rest that no request of this class could use stays with the block.
        if len - size > if class.small { 0 } else { SMALL } {
            self.insert(address + size as u64, len - size, segment);
            len = size;
        }
        Some(Block { address, len, history: self.take_history(address, len, segment), segment })
    }

    /// Takes a block back, and merges it with its free neighbours.
    pub(crate) fn put(&mut self, Block { mut address, mut len, history, segment }: Block) {
        let (end, handovers) = (address + len as u64, self.segments[&segment].handovers);
        self.pieces.insert(address, Piece { end, history, handovers });
        if self.by_address.get(&end).is_some_and(|&(_, theirs)| theirs == segment) {
            len += self.remove(end);
        }
        if let Some((&start, &(before, theirs))) = self.by_address.range(..address).next_back()
            && (start + before as u64, theirs) == (address, segment)
        {
            (address, len) = (start, len + self.remove(start));
        }
        self.insert(address, len, segment);
    }

    /// The segment that [`take`](Self::take) would cut from.
    pub(super) fn segment_with_room(
        &self,
        class: Class,
        size: usize,
        largest: usize,
    ) -> Option<SegmentId> {
        self.best_fit(class, size, largest).map(|(segment, _)| segment)
    }

    /// A segment of any owner's with a free block of `size` or more. This looks at every block.
    pub(super) fn any_segment_with_room(&self, small: bool, size: usize) -> Option<SegmentId> {
        let mut blocks = self.by_size.iter();
        blocks.find(|(class, len, ..)| class.small == small && *len >= size).map(|fit| fit.2)
    }

    /// The segments of these sizes that are all free, smallest first.
    pub(super) fn unused(
        &self,
        small: bool,
        sizes: RangeInclusive<usize>,
    ) -> impl DoubleEndedIterator<Item = SegmentId> {
        let (least, most) = sizes.into_inner();
        self.unused.range((small, least, 0, 0)..=(small, most, u64::MAX, 0)).map(|key| key.3)
    }

    /// The history of a segment's free blocks. The next search looks at other segments first.
    pub(super) fn poll(&mut self, id: SegmentId) -> History {
        let segment = self.segments.get_mut(&id).expect("segments go only under `growth`");
        if self.unused.remove(&segment.unused_key(id)) {
            self.counter += 1;
            segment.turn = self.counter;
            self.unused.insert(segment.unused_key(id));
        }
        let (start, mut all) = (segment.memory.address(), History::default());
        let inside = self.pieces.range(start..start + segment.memory.len() as u64);
        inside.for_each(|(_, piece)| all.merge(&piece.history));
        all
    }

    /// Gives a segment to another owner.
    pub(super) fn hand_over(&mut self, id: SegmentId, owner: Owner) {
        let Some(Segment { memory, class, handovers, .. }) = self.segments.get_mut(&id) else {
            return;
        };
        let (old, new) = (*class, Class { owner, ..*class });
        (*class, *handovers) = (new, *handovers + 1);
        self.by_owner.remove(&(old.owner, id));
        self.by_owner.insert((owner, id));
        let inside = memory.address()..memory.address() + memory.len() as u64;
        for (&address, &(len, _)) in self.by_address.range(inside) {
            self.by_size.remove(&(old, len, id, address));
            self.by_size.insert((new, len, id, address));
        }
    }

    /// Takes out a segment that is all free. Dropping it gives it back to the driver once its work
    /// has finished.
    pub(super) fn remove_unused(&mut self, id: SegmentId) -> Memory {
        let address = self.segments[&id].memory.address();
        let len = self.remove(address);
        let history = self.take_history(address, len, id);
        let Segment { memory, class, .. } = self.segments.remove(&id).expect("it was just seen");
        self.by_owner.remove(&(class.owner, id));
        memory.inherit(&history);
        memory
    }
}

//! Places for the temporaries, in one block. Two share bytes only if one is dead before the other is made.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use c10_cuda::Draft;
use hip_rt::{Memory, Result};
use rustc_hash::FxHashMap;

use super::lower::Node;
use super::program::Role;

/// Every place is a multiple of this, as the allocator's blocks are.
const GRAIN: usize = 512;
/// Reusing bytes makes a node wait for their last user. So freed bytes rest for this many nodes, which lets
/// branches run side by side, if that takes at most a sixteenth more memory and this many bytes besides.
const REST: usize = 8;
const SLACK: usize = 16 << 20;

/// Some bytes, and the nodes that use them. Overlaid temporaries have one between them.
struct Life {
    len: usize,
    first: usize,
    last: usize,
}

/// Relocates the nodes' placeholders, and gives the number of bytes that they take.
pub(super) fn place(nodes: &mut [Node<'_>], draft: &Draft<'_>) -> Result<usize> {
    let (mut lives, numbers) = lives(nodes);
    // Bytes that a collective shared with its neighbours would make it wait for them, and them for it. So its own
    // are set aside from the call before it to the second after it.
    let calls = Vec::from_iter((0..nodes.len()).filter(|&at| nodes[at].work.is_channel_call()));
    for (place, &at) in calls.iter().enumerate() {
        for number in
            nodes[at].work.spans().filter_map(|(span, _)| numbers.get(&span.memory().address()))
        {
            let Life { first, last, .. } = &mut lives[*number];
            *first = calls[place.saturating_sub(1)].min(*first);
            *last = calls[(place + 2).min(calls.len() - 1)].max(*last);
        }
    }
    let (blocks, places, bytes): (Vec<Memory>, Vec<[usize; 2]>, usize) = if c10_cuda::is_caching() {
        let [tight, loose] = [0, REST].map(|rest| offsets(&lives, rest));
        let (offsets, bytes) =
            if loose.1 <= tight.1 + tight.1 / 16 + SLACK { loose } else { tight };
        (
            vec![draft.allocate(bytes)?],
            offsets.into_iter().map(|offset| [0, offset]).collect(),
            bytes,
        )
    } else {
        // A memory checker sees an overrun only past the end of an allocation.
        let blocks = lives.iter().map(|life| draft.allocate(life.len)).collect::<Result<_>>()?;
        (
            blocks,
            (0..lives.len()).map(|block| [block, 0]).collect(),
            lives.iter().map(|life| life.len).sum(),
        )
    };
    let home = |placeholder: &Memory| {
        let [block, offset] = places[numbers[&placeholder.address()]];
        blocks[block].span().slice(offset..offset + placeholder.len()).ok()
    };
    // SAFETY: the places are aligned, and those of one node overlap only where it has allowed that.
    nodes.iter_mut().for_each(|node| unsafe { node.work.relocate(home) });
    Ok(bytes)
}

/// The lives, and the number of each placeholder's.
fn lives(nodes: &[Node<'_>]) -> (Vec<Life>, FxHashMap<u64, usize>) {
    let placeholders = |at: usize| {
        nodes[at]
            .work
            .spans()
            .map(|(span, _)| span.memory())
            .filter(|memory| memory.is_placeholder())
    };
    let uses =
        (0..nodes.len()).flat_map(|at| placeholders(at).map(move |memory| (memory.address(), at)));
    let last_uses = FxHashMap::from_iter(uses);
    let (mut lives, mut numbers) = (Vec::<Life>::new(), FxHashMap::default());
    for (at, node) in nodes.iter().enumerate() {
        for memory in placeholders(at) {
            let (address, len) = (memory.address(), memory.len());
            if numbers.contains_key(&address) {
                continue;
            }
            let under = match node.step.role {
                Role::Closed(Some([out, input])) if out == address => numbers.get(&input).copied(),
                _ => None,
            };
            let under =
                under.filter(|&under: &usize| lives[under].last == at && lives[under].len >= len);
            let number = under.unwrap_or_else(|| {
                lives.push(Life { len, first: at, last: at });
                lives.len() - 1
            });
            lives[number].last = last_uses[&address];
            numbers.insert(address, number);
        }
    }
    (lives, numbers)
}

/// Gives each life, as it begins, the smallest gap that it fits, and then the size of the whole.
fn offsets(lives: &[Life], rest: usize) -> (Vec<usize>, usize) {
    let size = |life: &Life| life.len.max(1).next_multiple_of(GRAIN);
    let [mut starts, mut ends] = [(); 2].map(|()| Vec::from_iter(0..lives.len()));
    starts.sort_by_key(|&number| lives[number].first);
    ends.sort_by_key(|&number| lives[number].last);
    let (mut ends, mut gaps, mut offsets) =
        (VecDeque::from(ends), Gaps::default(), vec![0; lives.len()]);
    for (begun, life) in starts.into_iter().map(|number| (number, &lives[number])) {
        while let Some(ended) =
            ends.pop_front_if(|&mut number| lives[number].last + rest < life.first)
        {
            gaps.give(offsets[ended], size(&lives[ended]));
        }
        offsets[begun] = gaps.take(size(life));
    }
    (offsets, gaps.end)
}

/// The free parts of a block that grows at its end.
#[derive(Default)]
struct Gaps {
    by_start: BTreeMap<usize, usize>,
    by_len: BTreeSet<(usize, usize)>,
    end: usize,
}

impl Gaps {
    fn remove(&mut self, start: usize) -> usize {
        let len = self.by_start.remove(&start).unwrap_or(0);
        self.by_len.remove(&(len, start));
        len
    }

    /// The start of the gap that ends here, or else `end` itself.
    fn start_before(&self, end: usize) -> usize {
        let before = self.by_start.range(..end).next_back();
        before.filter(|(start, len)| *start + *len == end).map_or(end, |(start, _)| *start)
    }

    fn give(&mut self, start: usize, len: usize) {
        let first = self.start_before(start);
        let len = self.remove(first) + len + self.remove(start + len);
        self.by_start.insert(first, len);
        self.by_len.insert((len, first));
    }

    fn take(&mut self, len: usize) -> usize {
        let fit = self.by_len.range((len, 0)..).next().map(|&(_, start)| start);
        let start = fit.unwrap_or_else(|| self.start_before(self.end));
        if let rest @ 1.. = self.remove(start).saturating_sub(len) {
            self.give(start + len, rest);
        }
        self.end = self.end.max(start + len);
        start
    }
}

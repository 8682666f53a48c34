//! The order in which the blocks of the kernels for tensor cores take their tiles.
//!
//! Note [The order of attention's blocks]
//!
//! A GPU starts blocks in the order of their numbers. Finishing one stack of heads before the next
//! keeps its keys in the level 2 cache. But under a causal mask the last queries take the longest,
//! and a long block that starts late leaves the rest of the device idle. So the last few waves'
//! stacks go together, with the longest blocks first. If there are at most two blocks for each
//! multiprocessor, they all start at once. The order then turns round after the first of each,
//! which pairs a long block with a short one.
//!
//! If packed sequences differ much in length, most blocks of a grid for the longest would be idle. A stack
//! then has the tiles of them all, with room for one spare in each, and a block searches the offsets for its own.

use bytemuck::NoUninit;

use super::Attention;
use crate::gpu::Launcher;

/// As in strips.h.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct Order {
    stacks: u32,
    /// The tiles in a stack.
    pub(super) tiles: u32,
    /// How many of the last stacks go together.
    together: u32,
    /// The block at which the order turns round.
    turn: u32,
    /// Whether a stack has every sequence.
    searches: u32,
}

/// What the rows of a block are.
#[derive(Clone, Copy)]
pub(super) enum Side {
    /// Those of each head of its stack.
    Queries,
    /// Those that the heads of its stack share.
    Keys,
}

impl Order {
    /// For stacks of so many `heads`, in blocks of `rows`.
    pub(super) fn new(
        gpu: &Launcher,
        p: &Attention,
        side: Side,
        heads: usize,
        rows: usize,
    ) -> Self {
        let [batches, queries, keys] = p.extents();
        let (longest, all) = match side {
            Side::Queries => (heads * queries, heads * p.query.sizes()[2] as usize),
            Side::Keys => (keys, p.key.sizes()[2] as usize),
        };
        let (of_longest, of_all) = (longest.div_ceil(rows), all / rows + batches);
        let searches = p.packing.is_some() && of_all < batches * of_longest;
        let (batches, tiles) = if searches { (1, of_all) } else { (batches, of_longest) };
        let stacks = batches * p.heads / heads;
        let (processors, blocks) = (gpu.properties().multiprocessors() as usize, stacks * tiles);
        Self {
            stacks: stacks as u32,
            tiles: tiles as u32,
            together: (4 * processors).div_ceil(tiles).min(stacks) as u32,
            turn: if blocks <= 2 * processors { processors } else { blocks } as u32,
            searches: searches.into(),
        }
    }

    pub(super) fn blocks(self) -> usize {
        (self.stacks * self.tiles) as usize
    }
}

//! [`DistributedSampler`], one rank's share of each epoch.

use aten::{Device, Generator, Result};

use super::Order;

/// Gives one rank of a job the items that PyTorch's sampler of this name would, for
/// [`LoaderConfig::with_sampler`](super::LoaderConfig::with_sampler).
///
/// All the ranks draw one order from the seed and the number of the epoch, and deal it out in turn. The loader counts
/// the epochs that it has begun, so there is no `set_epoch`. Its saved place can be restored on any rank of a job of any
/// size, which goes on after the items that all the ranks have had.
#[derive(Clone, Copy, Debug)]
pub struct DistributedSampler {
    pub(super) rank: usize,
    pub(super) ranks: usize,
    shuffle: bool,
    seed: u64,
    drop_last: bool,
}

impl DistributedSampler {
    /// The share of `rank`, which is one of `ranks`. It shuffles, from the seed 0.
    pub fn new(rank: usize, ranks: usize) -> Self {
        Self { rank, ranks, shuffle: true, seed: 0, drop_last: false }
    }

    /// With `false`, deals the items in their own order.
    #[must_use]
    pub fn with_shuffle(self, shuffle: bool) -> Self {
        Self { shuffle, ..self }
    }

    /// Sets the seed, which must be the same on every rank.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Leaves out the last items if the ranks cannot share them evenly. Without this the first are dealt again.
    #[must_use]
    pub fn with_drop_last(self, drop_last: bool) -> Self {
        Self { drop_last, ..self }
    }

    pub(super) fn len(self, items: usize) -> usize {
        if self.drop_last { items / self.ranks } else { items.div_ceil(self.ranks) }
    }

    pub(super) fn order(self, items: usize, epoch: u64) -> Result<Order> {
        let generator = Generator::with_seed(Device::CPU, self.seed.wrapping_add(epoch));
        let all = match self.shuffle {
            true => aten::randperm_with(items as i64, Device::CPU, &generator)?.to_vec()?,
            false => Vec::from_iter(0..items as i64),
        };
        let indices =
            (0..self.len(items)).map(|turn| all[(turn * self.ranks + self.rank) % items]).collect();
        // An item's seed is then the same whichever rank gets it.
        Ok(Order { indices, seed: super::draw_seed(Some(&generator))? })
    }
}

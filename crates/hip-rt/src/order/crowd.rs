//! The uses of memory that very many streams share.

use std::{collections::BTreeMap, ops::Range};

use super::{History, Point, Use};
use crate::base::{Id, contains};

/// Uses, indexed so that an access looks only at those near it that it may conflict with.
#[derive(Default)]
pub(crate) struct Crowd {
    /// By group, start, end and stream.
    uses: BTreeMap<Key, Use>,
    /// How many there were when it was last tidied.
    tidied: usize,
}

type Key = (Group, u64, u64, Id);

/// Whether the uses write, and the logarithm of their length.
type Group = (bool, u32);

fn key(old: &Use) -> Key {
    ((old.writes, (old.end - old.start).max(1).ilog2()), old.start, old.end, old.point.stream)
}

impl Crowd {
    pub(crate) fn uses(&self) -> impl Iterator<Item = &Use> {
        self.uses.values()
    }

    /// The uses that an access to `range` must come after.
    pub(crate) fn conflicts(&self, range: Range<u64>, writes: bool) -> impl Iterator<Item = &Use> {
        let first_from = |group: Group| Some(self.uses.range((group, 0, 0, Id(0))..).next()?.0.0);
        let next = move |&(writes, log): &Group| first_from((writes, log + 1));
        let Range { start, end } = range;
        let near = move |group: Group| {
            let from = start.saturating_sub(2_u64.saturating_pow(group.1 + 1));
            self.uses.range((group, from, 0, Id(0))..(group, end, 0, Id(0)))
        };
        std::iter::successors(first_from((!writes, 0)), next)
            .flat_map(near)
            .map(|(_, old)| old)
            .filter(move |old| old.conflicts(&(start..end), writes))
    }

    /// Drops what a write of `range` stands for: the uses in it, and the ends that reach into it.
    pub(crate) fn overwrite(&mut self, range: Range<u64>) {
        for mut old in Vec::from_iter(self.conflicts(range.clone(), true).copied()) {
            if old.start < range.start && range.end < old.end {
                continue;
            }
            self.uses.remove(&key(&old));
            if contains(&range, &(old.start..old.end)) {
                continue;
            }
            if old.start < range.start {
                old.end = range.start;
            } else {
                old.start = range.end;
            }
            self.insert(old);
        }
    }

    /// Takes all the uses of `history`. Each time that it has doubled, it is tidied.
    pub(crate) fn absorb(&mut self, history: &mut History, is_done: impl Fn(Point) -> bool) {
        history.drain().for_each(|old| self.insert(old));
        if self.uses.len() > 2 * self.tidied {
            std::mem::take(&mut self.uses).into_values().for_each(|old| history.push(old));
            history.retain(|old| !is_done(old.point));
            history.thin_out();
            history.drain().for_each(|old| self.insert(old));
            self.tidied = self.uses.len();
        }
    }

    fn insert(&mut self, new: Use) {
        let kept = self.uses.entry(key(&new)).or_insert(new);
        if kept.point.count < new.point.count {
            *kept = new;
        }
    }
}

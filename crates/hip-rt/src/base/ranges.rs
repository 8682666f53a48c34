//! Values for disjoint ranges of addresses.

use std::{collections::BTreeMap, ops::Range};

/// Each range's end and value, by its start.
#[derive(Clone)]
pub(crate) struct Ranges<V>(BTreeMap<u64, (u64, V)>);

impl<V> Default for Ranges<V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

pub(crate) fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

pub(crate) fn contains(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl<V: Clone + PartialEq> Ranges<V> {
    /// The parts of `range` that have a value, from the last to the first.
    pub(crate) fn within(&self, range: Range<u64>) -> impl Iterator<Item = (Range<u64>, &V)> {
        let before = self.0.range(..range.end).rev();
        let clip = move |(&start, (end, value)): (&u64, _)| {
            (start.max(range.start)..range.end.min(end), value)
        };
        before
            .map(|(start, (end, value))| (start, (*end, value)))
            .map(clip)
            .take_while(|(part, _)| !part.is_empty())
    }

    /// The parts of `range` that have no value.
    pub(crate) fn gaps(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let (mut gaps, mut end) = (Vec::new(), range.end);
        for part in
            self.within(range.clone()).map(|(part, _)| part).chain(std::iter::once(0..range.start))
        {
            gaps.extend((part.end < end).then_some(part.end..end));
            end = part.start;
        }
        gaps
    }

    /// Takes the values out of `range`.
    pub(crate) fn take(&mut self, range: Range<u64>) -> Vec<(Range<u64>, V)> {
        self.split_at(range.start);
        self.split_at(range.end);
        let taken = self.0.extract_if(range, |_, _| true);
        taken.map(|(start, (end, value))| (start..end, value)).collect()
    }

    /// Gives `range` a value, and joins it to the range before if that has the same.
    pub(crate) fn set(&mut self, range: Range<u64>, value: V) {
        if range.is_empty() {
            return;
        }
        self.take(range.clone());
        match self.0.range_mut(..range.start).next_back() {
            Some((_, (end, own))) if *end == range.start && *own == value => *end = range.end,
            _ => _ = self.0.insert(range.start, (range.end, value)),
        }
    }

    fn split_at(&mut self, address: u64) {
        if let Some((_, (end, value))) = self.0.range_mut(..address).next_back()
            && *end > address
        {
            let upper = (std::mem::replace(end, address), value.clone());
            self.0.insert(address, upper);
        }
    }
}

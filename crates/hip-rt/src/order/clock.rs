//! Positions in streams.
//!
//! Note [Clocks share their parts]
//!
//! A clock can have a point for each of thousands of streams, and every wait and event passes one
//! on. So it is a trie of immutable nodes, which a copy shares. Each node is stamped with the
//! command that made it, and that command comes after all the points below the node. A merge skips
//! every node whose stamp the other side covers, so it costs what is news and not what is known.

use std::{
    array,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use smallvec::SmallVec;

use crate::{backend::NativeEvent, base::Id};

/// The first `count` commands of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Point {
    pub(crate) stream: Id,
    pub(crate) count: u64,
}

impl Point {
    fn covers(self, other: Self) -> bool {
        self.stream == other.stream && self.count >= other.count
    }

    /// Leaves the latest point of each stream.
    pub(crate) fn keep_latest(points: &mut SmallVec<[Self; 4]>) {
        points.sort_unstable_by_key(|point| (point.stream, !point.count));
        points.dedup_by_key(|point| point.stream);
    }

    /// Which child of a branch at `depth` it belongs under.
    fn way(self, depth: u32) -> usize {
        (self.stream.0 >> (depth * WAYS.ilog2())) as usize % WAYS
    }
}

/// A command, and the work of other streams that it comes after. Work that is done may be left out.
#[derive(Clone)]
pub(crate) struct Clock {
    pub(crate) last: Point,
    pub(crate) seen: Seen,
}

impl Clock {
    pub(crate) fn covers(&self, point: Point) -> bool {
        self.last.covers(point) || self.seen.covers(point)
    }

    /// Makes its command come after all of `other` too. No other clock knows of that command yet.
    pub(crate) fn merge(&mut self, other: &Self) {
        if self.covers(other.last) {
            return;
        }
        let is_news = |node: &&Arc<Node>| !node.is_noted() && !self.covers(node.stamp);
        let is_kept = |node: &&Arc<Node>| !node.is_noted() && !other.covers(node.stamp);
        let (own, theirs) = (self.seen.0.as_ref(), other.seen.0.as_ref());
        let merged = Merge { stamp: self.last, is_kept: &is_kept, is_news: &is_news };
        let merged = merged.of(own, theirs, 0);
        let last = Node::new(self.last, Kind::Leaf(other.last));
        let plain = Merge { stamp: self.last, is_kept: &|_| true, is_news: &|_| true };
        self.seen.0 = plain.of(merged.as_ref(), Some(&last), 0);
    }
}

/// At most one point for each stream. See Note [Clocks share their parts].
#[derive(Clone, Default)]
pub(crate) struct Seen(Tree);

type Tree = Option<Arc<Node>>;

const WAYS: usize = 4;

struct Node {
    stamp: Point,
    /// The number of points.
    len: usize,
    /// Whether they have all been noted as done.
    noted: AtomicBool,
    kind: Kind,
}

enum Kind {
    Leaf(Point),
    Branch([Tree; WAYS]),
}

impl Seen {
    pub(crate) fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |root| root.len)
    }

    pub(crate) fn covers(&self, point: Point) -> bool {
        let (mut tree, mut depth) = (&self.0, 0);
        while let Some(node) = tree {
            match &node.kind {
                Kind::Leaf(own) => return own.covers(point),
                Kind::Branch(children) => (tree, depth) = (&children[point.way(depth)], depth + 1),
            }
        }
        false
    }

    /// Gives `note` its points, which are done, but not those of nodes that were noted before.
    pub(crate) fn note_each(&self, note: &mut impl FnMut(Point)) {
        fn visit(tree: &Tree, note: &mut impl FnMut(Point)) {
            let Some(node) = tree.as_ref().filter(|node| !node.is_noted()) else { return };
            node.noted.store(true, Relaxed);
            match &node.kind {
                Kind::Leaf(point) => note(*point),
                Kind::Branch(children) => children.iter().for_each(|child| visit(child, note)),
            }
        }
        visit(&self.0, note);
    }

    /// A copy without the points that are done.
    pub(crate) fn without(&self, is_done: &impl Fn(Point) -> bool) -> Self {
        fn prune(tree: &Tree, is_done: &impl Fn(Point) -> bool) -> Tree {
            let node = tree.as_ref().filter(|node| !node.is_noted())?;
            match &node.kind {
                Kind::Leaf(point) => (!is_done(*point)).then(|| node.clone()),
                Kind::Branch(children) => {
                    Node::branch(node.stamp, children.each_ref().map(|child| prune(child, is_done)))
                }
            }
        }
        Self(prune(&self.0, is_done))
    }
}

impl Node {
    fn new(stamp: Point, kind: Kind) -> Arc<Self> {
        let len = match &kind {
            Kind::Leaf(_) => 1,
            Kind::Branch(children) => children.iter().flatten().map(|child| child.len).sum(),
        };
        Arc::new(Self { stamp, len, noted: AtomicBool::new(false), kind })
    }

    fn branch(stamp: Point, children: [Tree; WAYS]) -> Tree {
        children.iter().any(Option::is_some).then(|| Self::new(stamp, Kind::Branch(children)))
    }

    fn is_noted(&self) -> bool {
        self.noted.load(Relaxed)
    }

    /// A leaf acts as a branch whose one child is that leaf.
    fn child(self: &Arc<Self>, way: usize, depth: u32) -> Option<&Arc<Self>> {
        match &self.kind {
            Kind::Leaf(point) => (point.way(depth) == way).then_some(self),
            Kind::Branch(children) => children[way].as_ref(),
        }
    }
}

/// How two tries are merged: which of the own nodes, and of the other's, may add something.
struct Merge<'a> {
    stamp: Point,
    is_kept: &'a dyn Fn(&&Arc<Node>) -> bool,
    is_news: &'a dyn Fn(&&Arc<Node>) -> bool,
}

impl Merge<'_> {
    fn of(&self, own: Option<&Arc<Node>>, theirs: Option<&Arc<Node>>, depth: u32) -> Tree {
        let (Some(a), Some(b)) = (own, theirs) else { return own.or(theirs).cloned() };
        if !(self.is_news)(&b) {
            return own.cloned();
        }
        match (&a.kind, &b.kind) {
            _ if !(self.is_kept)(&a) => theirs.cloned(),
            (Kind::Leaf(x), Kind::Leaf(y)) if x.stream == y.stream => {
                if x.count >= y.count { own } else { theirs }.cloned()
            }
            _ => {
                let child = |way| self.of(a.child(way, depth), b.child(way, depth), depth + 1);
                Node::branch(self.stamp, array::from_fn(child))
            }
        }
    }
}

/// An event that the runtime recorded for itself.
pub(crate) struct Mark {
    pub(crate) event: Arc<dyn NativeEvent>,
    /// All that is done when the event is.
    pub(crate) clock: Clock,
}

impl Mark {
    pub(crate) fn point(&self) -> Point {
        self.clock.last
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    const STREAMS: usize = 24;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Each step makes a stream wait for an earlier step, or the host for that.
        #[test]
        fn a_clock_agrees_with_a_table(steps in vec((0..STREAMS, 0..40_usize, 0..30), 1..300)) {
            let at = |stream: usize, count| Point { stream: Id(6 * stream as u64), count };
            let start = |stream| (Clock { last: at(stream, 0), seen: Seen::default() }, [0; STREAMS]);
            let mut streams = Vec::from_iter((0..STREAMS).map(start));
            let (mut events, mut done) = (streams.clone(), [0; STREAMS]);
            for (stream, back, action) in steps {
                let (event, theirs) = &events[events.len() - 1 - back % events.len()];
                let (clock, table) = &mut streams[stream];
                clock.last.count += 1;
                table[stream] += 1;
                clock.merge(event);
                *table = array::from_fn(|other| table[other].max(theirs[other]));
                if action == 0 {
                    let mut note = |point: Point| {
                        let done = &mut done[point.stream.0 as usize / 6];
                        *done = point.count.max(*done);
                    };
                    note(event.last);
                    event.seen.note_each(&mut note);
                    prop_assert!((0..STREAMS).all(|other| done[other] >= theirs[other]));
                    clock.seen = clock.seen.without(&|p| p.count <= done[p.stream.0 as usize / 6]);
                }
                for (other, &count) in table.iter().enumerate() {
                    prop_assert!(count <= done[other] || clock.covers(at(other, count)));
                    prop_assert!(!clock.covers(at(other, count + 1)));
                }
                events.push(streams[stream].clone());
            }
        }
    }
}

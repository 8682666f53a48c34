//! Which bytes of one memory are in doubt.

use std::{
    ops::Range,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use smallvec::SmallVec;

use super::{ALL, Bits, Doubt, Fault};
use crate::base::{Label, contains, overlap};

/// Doubts, each with the bits that are taken from it and the bits that those set in a new one.
pub(crate) type Sources = SmallVec<[(Arc<Doubt>, Bits, Bits); 2]>;

/// See Note [A fault follows the data].
#[derive(Default)]
pub(crate) struct Stains(Vec<Stain>);

#[derive(Clone)]
struct Stain {
    range: Range<u64>,
    doubt: Arc<Doubt>,
    bits: Bits,
    /// The op that wrote the bytes.
    writer: Label,
}

/// Past this many stains, they become one that spans them all.
const LIMIT: usize = 32;

impl Stain {
    /// An op that faults in place leaves the rest of its tensor as it should be, so that tensor
    /// serves again once the op's thread has had the error. As in ATen, its name ends in `_`.
    fn is_void(&self) -> bool {
        let is_forgiven =
            |fault: Arc<Fault>| fault.label == self.writer && fault.acknowledged.load(Relaxed);
        self.doubt.is_sound(self.bits)
            || self.writer.name().ends_with('_')
                && self.doubt.fault(self.bits).is_some_and(is_forgiven)
    }
}

impl Stains {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn on(&self, range: &Range<u64>) -> impl Iterator<Item = &Stain> {
        self.0.iter().filter(move |stain| overlap(&stain.range, range))
    }

    /// Adds the doubts about `range` to `sources`, where they set the bits `to`.
    pub(crate) fn gather(&mut self, range: Range<u64>, to: Bits, sources: &mut Sources) {
        self.0.retain(|stain| !stain.is_void());
        for Stain { doubt, bits, .. } in self.on(&range) {
            // Looking only at the latest keeps this linear, and a repeat does no harm.
            match sources.last_mut() {
                Some((last, from, own)) if Arc::ptr_eq(last, doubt) && *own == to => *from |= bits,
                _ => sources.push((doubt.clone(), *bits, to)),
            }
        }
    }

    /// Replaces the doubts about `range`.
    pub(crate) fn set(
        &mut self,
        range: Range<u64>,
        new: Option<(Arc<Doubt>, Bits)>,
        writer: Label,
    ) {
        if range.is_empty() {
            return;
        }
        let mut above = Vec::new();
        self.0.retain_mut(|old| {
            if contains(&range, &old.range) {
                return false;
            }
            if overlap(&range, &old.range) && range.start <= old.range.start {
                old.range.start = range.end;
            } else if overlap(&range, &old.range) {
                let rest = range.end..std::mem::replace(&mut old.range.end, range.start);
                above.extend((!rest.is_empty()).then(|| Stain { range: rest, ..old.clone() }));
            }
            true
        });
        self.0.append(&mut above);
        if self.0.len() > LIMIT {
            self.join_all();
        }
        self.0.extend(new.map(|(doubt, bits)| Stain { range, doubt, bits, writer }));
    }

    fn join_all(&mut self) {
        self.0.retain(|stain| !stain.is_void());
        let Some(mut all) = self.0.get(LIMIT / 2).cloned() else { return };
        let mut sources = Sources::new();
        for Stain { range, doubt, bits, writer } in self.0.drain(..) {
            all.range = all.range.start.min(range.start)..all.range.end.max(range.end);
            all.writer = if writer == all.writer { writer } else { Label::new("several ops") };
            sources.push((doubt, bits, ALL));
        }
        self.0.push(Stain { doubt: Doubt::new(&sources, false), bits: ALL, ..all });
    }

    /// Whether a doubt about `range` has yet to be decided.
    pub(crate) fn is_open(&self, range: &Range<u64>) -> bool {
        self.on(range).any(|stain| stain.doubt.is_open())
    }

    pub(crate) fn fault(&mut self, range: &Range<u64>) -> Option<Arc<Fault>> {
        self.0.retain(|stain| !stain.is_void());
        self.on(range).find_map(|stain| stain.doubt.fault(stain.bits))
    }
}

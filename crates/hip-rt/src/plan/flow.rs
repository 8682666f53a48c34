//! Which of a graph's outputs come from which of its inputs, and of its kernels that can fault.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use crate::{
    base::{Id, Label, Ranges},
    fault::{Bits, Witness, Witnesses},
    memory::Memory,
    work::Work,
};

/// Each input and each witness has a bit. A graph with more of them than there are bits shares the
/// bits, and a fault may then stain an output that it did not reach.
pub(crate) struct Flow {
    pub(crate) witnesses: Option<Witnesses>,
    pub(crate) inputs: Vec<(Memory, Range<u64>, Bits)>,
    pub(crate) outputs: Vec<(Memory, Range<u64>, Bits, Label)>,
}

#[derive(Default)]
pub(super) struct FlowBuilder {
    /// The capture that made the graph, whose pool has no values before a launch.
    capture: Option<Id>,
    witnesses: Vec<(Arc<dyn Witness>, Label, Bits)>,
    /// By identity.
    memories: BTreeMap<usize, Contents>,
    bits: u32,
}

/// What one memory holds after the steps so far.
struct Contents {
    memory: Memory,
    is_pool: bool,
    /// The bit of the values from before the launch, and the range of those that are read.
    input: Option<(Bits, Range<u64>)>,
    written: Ranges<Bits>,
    /// The range of all the writes, and the op of the last.
    output: Option<(Range<u64>, Label)>,
}

/// A range of more parts than this counts as one.
const PARTS: usize = 8;

fn next_bit(bits: &mut u32) -> Bits {
    *bits = (*bits + 1) % Bits::BITS;
    1 << *bits
}

fn widen(hull: &mut Range<u64>, range: &Range<u64>) {
    *hull = hull.start.min(range.start)..hull.end.max(range.end);
}

impl Contents {
    /// The bits that `range` comes from.
    fn read(&mut self, range: Range<u64>, bits: &mut u32) -> Bits {
        let (parts, mut all) = self
            .written
            .within(range.clone())
            .fold((0, 0), |(n, all), (_, own)| (n + 1, all | own));
        for gap in self.written.gaps(range.clone()).iter().filter(|_| !self.is_pool) {
            let (bit, hull) = self.input.get_or_insert_with(|| (next_bit(bits), gap.clone()));
            widen(hull, gap);
            all |= *bit;
        }
        if parts > PARTS {
            self.written.set(range, all);
        }
        all
    }
}

impl FlowBuilder {
    pub(super) fn new(capture: Option<Id>) -> Self {
        Self { capture, ..Self::default() }
    }

    /// Adds work that comes after all that it conflicts with.
    pub(super) fn add(&mut self, work: &Work) {
        let mut bits = 0;
        if let Some(witness) = &work.witness {
            bits = next_bit(&mut self.bits);
            self.witnesses.push((witness.clone(), work.label, bits));
        }
        let accesses = work.held.iter().filter(|access| !access.range.is_empty());
        for access in accesses.clone() {
            let contents = self.memories.entry(access.memory.identity()).or_insert_with(|| {
                let is_pool = self.capture.is_some_and(|id| access.memory.usage().is_pool_of(id));
                let (memory, written) = (access.memory.clone(), Ranges::default());
                Contents { memory, is_pool, input: None, written, output: None }
            });
            if !access.overwrites {
                bits |= contents.read(access.range.clone(), &mut self.bits);
            }
        }
        for access in accesses.filter(|access| access.writes) {
            let contents = self.memories.get_mut(&access.memory.identity()).expect("it was added");
            contents.written.set(access.range.clone(), bits);
            let (hull, writer) = contents.output.get_or_insert((access.range.clone(), work.label));
            widen(hull, &access.range);
            *writer = work.label;
        }
    }

    pub(super) fn finish(mut self) -> Flow {
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for mut contents in self.memories.into_values() {
            if let Some((hull, writer)) = contents.output.take() {
                let parts = contents.written.within(hull.clone()).map(|(part, &bits)| (part, bits));
                let mut parts = Vec::from_iter(parts);
                if parts.len() > PARTS {
                    parts = vec![(hull.clone(), contents.read(hull, &mut self.bits))];
                }
                let output = |(range, bits)| (contents.memory.clone(), range, bits, writer);
                outputs.extend(parts.into_iter().map(output));
            }
            inputs.extend(contents.input.map(|(bit, range)| (contents.memory, range, bit)));
        }
        let witnesses = (!self.witnesses.is_empty()).then(|| self.witnesses.into());
        Flow { witnesses, inputs, outputs }
    }
}

//! [`Program`], a captured graph as the passes see it.

use std::collections::BTreeMap;

use c10_cuda::Draft;
use hip_rt::{Label, Memory, NodeKind, Span, Work};
use rustc_hash::FxHashMap;

use crate::gpu::Note;
use crate::ir::{Kind, Loop, Use};

pub(super) struct Program {
    pub(super) steps: Vec<Step>,
    pub(super) regions: Regions,
    /// Of each captured node.
    pub(super) labels: Vec<Label>,
    /// Why the result of a captured node goes through memory.
    pub(super) reasons: FxHashMap<usize, Reason>,
}

/// A sentence, which may end with the name of a captured node.
#[derive(Clone, Copy)]
pub(super) struct Reason(pub(super) &'static str, pub(super) Option<usize>);

/// Work that may run as one launch.
pub(super) struct Step {
    /// The captured node that it began as.
    pub(super) node: usize,
    /// That node's own work, for as long as it does what the step does.
    pub(super) work: Option<Work>,
    /// None depends on another.
    pub(super) loops: Vec<Loop>,
    pub(super) role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// Its loops say what it does.
    Loops,
    /// Likewise, and it is where it is so that its result is not made sooner.
    Late,
    /// It only reads and writes what it declares. The first address may have the bytes of the second.
    Closed(Option<[u64; 2]>),
    /// It is ordered by what it declares, and never left out.
    Users,
    /// It may count on anything that came before it, and anything after it may count on it.
    Barrier,
}

/// Memories that share addresses, such as two tensors on one foreign block, are one region.
#[derive(Default)]
pub(super) struct Regions(BTreeMap<u64, Vec<Memory>>);

/// Whether only the graph's own nodes can see the memory at this address.
pub(super) fn is_temporary(address: u64) -> bool {
    Memory::placeholder_addresses().contains(&address)
}

impl Program {
    pub(super) fn new(draft: &mut Draft<'_>) -> Self {
        let settled = draft.settled.iter().map(|(from, to)| (from.address(), to.clone())).collect();
        let mut steps = Vec::from_iter(draft.works.drain(..).enumerate().map(Step::new));
        steps.iter_mut().for_each(|step| step.relocate(&settled));
        let works = || steps.iter().flat_map(|step| &step.work);
        let regions = Regions::new(works().flat_map(Work::spans).map(|(span, _)| span.memory()));
        Self {
            labels: works().map(Work::label).collect(),
            regions,
            steps,
            reasons: FxHashMap::default(),
        }
    }

    /// Forgets the steps that have nothing left to do.
    pub(super) fn tidy(&mut self) {
        self.steps.retain(|step| step.work.is_some() || !step.loops.is_empty());
    }
}

impl Step {
    fn new((node, work): (usize, Work)) -> Self {
        // A transfer that was given raw addresses may not declare its ends.
        let is_plain = match work.kind() {
            NodeKind::Copy => work.spans().count() == 2,
            NodeKind::Fill => work.spans().count() == 1,
            _ => work.is_library_call(),
        };
        let (role, mut loops) = match work.tag() {
            Some(Note::Loops(loops)) => (Role::Loops, loops.clone()),
            Some(Note::Closed) => (Role::Closed(None), Vec::new()),
            Some(&Note::Overlay(pair)) => (Role::Closed(Some(pair)), Vec::new()),
            Some(Note::Users) => (Role::Users, Vec::new()),
            None => (if is_plain { Role::Closed(None) } else { Role::Barrier }, Vec::new()),
        };
        for body in &mut loops {
            body.nodes.insert(node);
            body.checks = body.has(|kind| matches!(kind, Kind::Lookup { .. })).then_some(node);
        }
        Self { node, work: Some(work), loops, role }
    }

    pub(super) fn is_barrier(&self) -> bool {
        self.role == Role::Barrier
    }

    /// Gives it other loops, which its node's kernel does not run.
    pub(super) fn rewrite(&mut self, loops: Vec<Loop>) {
        (self.work, self.loops) = (None, loops);
    }

    pub(super) fn uses(&self) -> Vec<Use> {
        let Some(work) = self.work.as_ref().filter(|_| self.loops.is_empty()) else {
            return self.loops.iter().flat_map(Loop::uses).collect();
        };
        let declared = |(span, writes): (Span<'_>, bool)| {
            let bytes = span.address()..span.address() + span.len() as u64;
            (!span.is_empty()).then(|| Use { base: span.memory().address(), bytes, writes })
        };
        work.spans().filter_map(declared).collect()
    }

    /// Moves its uses of the placeholders at these addresses to other memory of the same size.
    pub(super) fn relocate(&mut self, homes: &FxHashMap<u64, Memory>) {
        let moved = |address| homes.get(&address).map(Memory::address);
        self.loops.iter_mut().for_each(|body| body.relocate(moved));
        if let Role::Closed(Some(pair)) = &mut self.role {
            *pair = pair.map(|address| moved(address).unwrap_or(address));
        }
        if let Some(work) = &mut self.work {
            // SAFETY: each home is a whole allocation, which holds what its placeholder would.
            unsafe { work.relocate(|from| homes.get(&from.address()).map(Memory::span)) };
        }
    }
}

impl Regions {
    fn new<'a>(memories: impl Iterator<Item = &'a Memory>) -> Self {
        let sorted = BTreeMap::from_iter(
            memories.map(|memory| ((memory.address(), memory.identity()), memory)),
        );
        let (mut regions, mut start, mut end) = (Self::default(), 0, 0);
        for ((address, _), memory) in sorted.into_iter().filter(|(_, memory)| !memory.is_empty()) {
            start = if address < end { start } else { address };
            end = end.max(address + memory.len() as u64);
            regions.0.entry(start).or_default().push(memory.clone());
        }
        regions
    }

    /// Adds a new placeholder.
    pub(super) fn add(&mut self, placeholder: Memory) {
        self.0.insert(placeholder.address(), vec![placeholder]);
    }

    fn find(&self, address: u64) -> (&u64, &Vec<Memory>) {
        self.0.range(..=address).next_back().expect("a node declares all that its loops use")
    }

    /// The start of the region that has this address.
    pub(super) fn of(&self, address: u64) -> u64 {
        *self.find(address).0
    }

    /// The temporary at this address.
    pub(super) fn placeholder(&self, address: u64) -> &Memory {
        &self.find(address).1[0]
    }

    /// What to declare for a use.
    pub(super) fn spans(&self, Use { base, bytes, .. }: Use) -> impl Iterator<Item = Span<'_>> {
        self.find(base).1.iter().filter_map(move |memory| {
            let offset = |address: u64| {
                (address.saturating_sub(memory.address()) as usize).min(memory.len())
            };
            memory
                .span()
                .slice(offset(bytes.start)..offset(bytes.end))
                .ok()
                .filter(|span| !span.is_empty())
        })
    }
}

//! From a graph to the steps that a back end runs, with no race left between them.

mod flow;
mod hazards;
mod sequence;

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

pub(crate) use self::flow::Flow;
use self::{flow::FlowBuilder, hazards::Hazards};
use crate::{
    backend::{Backend, Command, Step},
    base::{Id, Label},
    error::{Error, Result, ensure},
    memory::{Access, Block, HeldAccess, Memory},
    order::{Clock, Party, Point, Protection, Seen, race},
    work::{Detail, GraphData, Kept, Work},
};

/// An instantiated graph, and what one launch of it does.
pub(crate) struct Plan {
    pub(crate) command: Command,
    pub(crate) recorded_events: Vec<Id>,
    pub(crate) flow: Flow,
    held: Vec<HeldAccess>,
    blocks: Vec<Arc<Block>>,
    kept: Vec<Kept>,
}

impl Plan {
    /// Instantiates `graph` on the device of its kernels, or on `device` if it has none.
    pub(crate) fn new(
        backend: &dyn Backend,
        graph: &GraphData,
        device: usize,
        protection: Protection,
    ) -> Result<Self> {
        let steps = Vec::with_capacity(graph.nodes.len());
        let flow = FlowBuilder::new(graph.capture);
        let mut builder = Builder { protection, steps, flow, ..Builder::default() };
        builder.add_graph(graph, None)?;
        let Builder { steps, device: own, recorded_events, uses, blocks, kept, flow, .. } = builder;
        let command = Command::Graph(backend.instantiate(own.unwrap_or(device), steps)?);
        Ok(Self {
            command,
            recorded_events,
            flow: flow.finish(),
            held: uses.into_values().flat_map(Uses::summary).collect(),
            blocks,
            kept,
        })
    }

    pub(crate) fn accesses(&self) -> SmallVec<[Access<'_>; 8]> {
        self.held.iter().map(HeldAccess::borrow).collect()
    }

    /// What must outlive a launch, beyond the tracked memory, which sees to that itself.
    pub(crate) fn in_flight(&self) -> impl Send + use<> {
        (self.command.clone(), self.blocks.clone(), self.kept.clone())
    }
}

/// Splits the steps into chains, each of which runs in order. Whether one step comes after
/// another is then a look-up: how far into the other's chain has it seen?
#[derive(Default)]
struct Builder {
    protection: Protection,
    steps: Vec<Step>,
    labels: Vec<Label>,
    /// For each step, the last step of each chain that it comes after. Chains stand for streams.
    clocks: Vec<Clock>,
    /// Each chain's last step.
    tails: Vec<usize>,
    hazards: Hazards,
    flow: FlowBuilder,
    device: Option<usize>,
    recorded_events: Vec<Id>,
    uses: BTreeMap<usize, Uses>,
    blocks: Vec<Arc<Block>>,
    kept: Vec<Kept>,
}

type After = SmallVec<[usize; 2]>;

impl Builder {
    /// Adds a graph's nodes, its roots after `entry`, and gives the steps of its leaves.
    fn add_graph(&mut self, graph: &GraphData, entry: Option<usize>) -> Result<After> {
        let mut steps = FxHashMap::<Id, usize>::default();
        self.kept.extend(graph.kept.values().cloned());
        for id in graph.sorted()? {
            let node = &graph.nodes[&id];
            let after = node
                .after
                .iter()
                .map(|id| steps[id])
                .chain(entry.filter(|_| node.after.is_empty()));
            let work = if graph.disabled.contains(&id) { &Work::empty() } else { &*node.work };
            steps.insert(id, self.add_work(work, after.collect())?);
        }
        let inner: FxHashSet<_> = graph.edges().map(|(from, _)| from).collect();
        Ok(graph.nodes.keys().filter(|id| !inner.contains(id)).map(|id| steps[id]).collect())
    }

    fn add_work(&mut self, work: &Work, mut after: After) -> Result<usize> {
        match &work.detail {
            Detail::Child(child) => {
                let entry = self.add_step(Command::Empty, after, work.label);
                let leaves = self.add_graph(child, Some(entry))?;
                return Ok(if leaves.is_empty() {
                    entry
                } else {
                    self.add_step(Command::Empty, leaves, work.label)
                });
            }
            Detail::Alloc(block) | Detail::Free(block) => self.blocks.push(block.clone()),
            Detail::Event(event) if matches!(work.command, Command::Record(_)) => {
                self.recorded_events.push(*event)
            }
            _ => {}
        }
        if let Some(device) = work.device {
            let first = *self.device.get_or_insert(device);
            ensure!(
                first == device,
                NotSupported,
                "a graph's kernels must be on one device, not on {first} and {device}"
            );
        }
        self.order(work, &mut after)?;
        let command = work.command.compiled().map_err(|why| {
            let (name, line) = (work.label.name(), work.label.location());
            Error::new(why.code(), format!("`{name}` at {line}: {}", why.message()))
        })?;
        let step = self.add_step(command.into_owned(), after, work.label);
        self.flow.add(work);
        for HeldAccess { memory, range, writes, .. } in
            work.held.iter().filter(|access| !access.range.is_empty())
        {
            let follows =
                |later: usize, step: usize| self.clocks[later].covers(self.clocks[step].last);
            self.hazards.record(range.clone(), *writes, step, follows);
            let uses = self
                .uses
                .entry(memory.identity())
                .or_insert_with(|| Uses { memory: memory.clone(), ranges: Default::default() });
            uses.ranges[usize::from(*writes)].push(range.clone());
        }
        Ok(step)
    }

    /// Adds to `after` the steps that `work` conflicts with and does not come after yet.
    fn order(&self, work: &Work, after: &mut After) -> Result<()> {
        // The step's chain is not known yet, so it stands on one of its own.
        let mut clock = Clock { last: point(usize::MAX, 0), seen: Seen::default() };
        after.iter().rev().for_each(|&step| clock.merge(&self.clocks[step]));
        let mut conflicts = Vec::new();
        for access in work.held.iter().filter(|access| !access.range.is_empty()) {
            conflicts.extend(
                self.hazards
                    .conflicts(access.range.clone(), access.writes, |step| {
                        clock.covers(self.clocks[step].last)
                    })
                    .map(|earlier| (earlier, access)),
            );
        }
        // Coming after the latest often settles the rest.
        conflicts.sort_by_key(|&((step, _), _)| std::cmp::Reverse(step));
        for ((earlier, wrote), access) in conflicts {
            if clock.covers(self.clocks[earlier].last) || self.protection.ignores(false) {
                continue;
            }
            if self.protection.checking && !access.memory.usage().exempt {
                let first = Party {
                    label: self.labels[earlier],
                    writes: wrote,
                    place: "in one branch of the graph".into(),
                };
                return Err(race(
                    &first,
                    &Party { label: work.label, writes: access.writes, place: "in another".into() },
                    false,
                ));
            }
            after.push(earlier);
            clock.merge(&self.clocks[earlier]);
        }
        Ok(())
    }

    fn add_step(&mut self, command: Command, after: After, label: Label) -> usize {
        let index = self.steps.len();
        let continued =
            after.iter().copied().find(|&step| self.tails[self.steps[step].chain] == step);
        let chain = continued.map_or(self.tails.len(), |step| self.steps[step].chain);
        let seen = continued.map_or_else(Seen::default, |step| self.clocks[step].seen.clone());
        let mut clock = Clock { last: point(chain, index), seen };
        after.iter().for_each(|&step| clock.merge(&self.clocks[step]));
        self.tails.resize(self.tails.len().max(chain + 1), index);
        self.tails[chain] = index;
        self.steps.push(Step { command, after, chain });
        self.labels.push(label);
        self.clocks.push(clock);
        index
    }
}

fn point(chain: usize, step: usize) -> Point {
    Point { stream: Id(chain as u64), count: step as u64 }
}

/// What a graph reads and writes of one memory.
struct Uses {
    memory: Memory,
    ranges: [Vec<Range<u64>>; 2],
}

impl Uses {
    /// Past this many separate ranges, a launch declares the one that spans them.
    const RANGES: usize = 4;

    fn summary(self) -> Vec<HeldAccess> {
        let [mut reads, writes] = self.ranges.map(Self::merged);
        reads.retain(|read| {
            !writes.iter().any(|write| write.start <= read.start && read.end <= write.end)
        });
        let all = reads
            .into_iter()
            .map(|range| (range, false))
            .chain(writes.into_iter().map(|range| (range, true)));
        all.map(|(range, writes)| HeldAccess {
            memory: self.memory.clone(),
            range,
            writes,
            overwrites: false,
        })
        .collect()
    }

    fn merged(mut ranges: Vec<Range<u64>>) -> SmallVec<[Range<u64>; 1]> {
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        match &ranges[..] {
            [first, .., last] if ranges.len() > Self::RANGES => smallvec![first.start..last.end],
            _ => ranges.into(),
        }
    }
}

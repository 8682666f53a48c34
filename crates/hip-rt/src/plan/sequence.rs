//! From a list of work to a graph with the edges that its conflicts need, and no others.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{After, Builder};
use crate::{
    base::Id,
    error::Result,
    order::Protection,
    work::{GraphData, NodeData, Work},
};

impl GraphData {
    /// A graph that does what the list does in turn. Work that is marked comes after all that is before
    /// it, and before all that is after it.
    pub(crate) fn of_sequence(works: Vec<(Work, bool)>, capture: Option<Id>) -> Result<Self> {
        let (mut builder, mut graph) = (Builder::default(), Self { capture, ..Self::default() });
        let (mut ids, mut leaves, mut barrier) = (FxHashMap::default(), BTreeSet::new(), None);
        for (work, is_barrier) in works {
            let given: After = if is_barrier {
                leaves.iter().copied().collect()
            } else {
                After::from_iter(barrier)
            };
            let step = builder.add_work(&work, given.clone())?;
            let after = if is_barrier { &given } else { &builder.steps[step].after };
            after.iter().for_each(|earlier| _ = leaves.remove(earlier));
            leaves.insert(step);
            barrier = if is_barrier { Some(step) } else { barrier };
            let after = after.iter().map(|earlier| ids[earlier]).collect();
            let id = *ids.entry(step).or_insert_with(Id::next);
            graph.nodes.insert(id, NodeData { work: work.into(), after, original: None });
        }
        Ok(graph)
    }

    /// Reports a race between two branches, as instantiating would.
    pub(crate) fn check(&self, protection: Protection) -> Result<()> {
        match protection.checking {
            true => Builder { protection, ..Builder::default() }.add_graph(self, None).map(drop),
            false => Ok(()),
        }
    }
}

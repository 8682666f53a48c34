//! A graph as plain data.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
    fmt::Write,
    sync::Arc,
};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Detail, NodeKind, Work};
use crate::{
    base::Id,
    error::{Result, ensure},
};

#[derive(Clone, Default)]
pub(crate) struct GraphData {
    /// Ids grow, so this is the order in which the nodes were added.
    pub(crate) nodes: BTreeMap<Id, NodeData>,
    /// The capture that made it, if one did.
    pub(crate) capture: Option<Id>,
    /// The nodes of an instantiated graph that act as empty ones for now.
    pub(crate) disabled: FxHashSet<Id>,
    /// What must outlive the graph, its copies and their launches, by a key of its owner's choice.
    pub(crate) kept: BTreeMap<u64, Kept>,
}

/// Some references to a value.
#[derive(Clone)]
pub(crate) struct Kept {
    #[allow(dead_code, reason = "only the C library counts")]
    pub(crate) count: u64,
    pub(crate) _value: Arc<dyn Send + Sync>,
}

#[derive(Clone)]
pub(crate) struct NodeData {
    /// Shared, since it is large and instantiating copies the graph.
    pub(crate) work: Arc<Work>,
    pub(crate) after: SmallVec<[Id; 2]>,
    /// The node that this one was cloned from.
    pub(crate) original: Option<Id>,
}

impl NodeData {
    /// Takes other work of the same kind, and gives back the old.
    pub(crate) fn replace(&mut self, work: &Work) -> Result<Arc<Work>> {
        let (old, new) = (self.work.kind(), work.kind());
        ensure!(
            old == new,
            InvalidValue,
            "a node of kind {old:?} cannot take work of kind {new:?}"
        );
        Ok(std::mem::replace(&mut self.work, Arc::new(work.clone())))
    }
}

impl GraphData {
    /// Child graphs are walked by recursion, so their depth is limited.
    pub(crate) const MAX_DEPTH: usize = 100;

    pub(crate) fn depth(&self) -> usize {
        let depth = |node: &NodeData| {
            if let Detail::Child(child) = &node.work.detail { 1 + child.depth() } else { 0 }
        };
        self.nodes.values().map(depth).max().unwrap_or(0)
    }

    pub(crate) fn edges(&self) -> impl Iterator<Item = (Id, Id)> {
        self.nodes.iter().flat_map(|(&to, node)| node.after.iter().map(move |&from| (from, to)))
    }

    /// `nodes`, and all that they depend on.
    pub(crate) fn ancestors(&self, nodes: impl Iterator<Item = Id>) -> FxHashSet<Id> {
        let (mut found, mut open) = (FxHashSet::default(), Vec::from_iter(nodes));
        while let Some(id) = open.pop() {
            if let Some(node) = self.nodes.get(&id)
                && found.insert(id)
            {
                open.extend(&node.after);
            }
        }
        found
    }

    /// The nodes, each after its dependencies and otherwise in the order that they were added.
    pub(crate) fn sorted(&self) -> Result<Vec<Id>> {
        let mut missing: FxHashMap<_, _> =
            self.nodes.iter().map(|(&id, node)| (id, node.after.len())).collect();
        let mut dependents = FxHashMap::<Id, SmallVec<[Id; 2]>>::default();
        self.edges().for_each(|(from, to)| dependents.entry(from).or_default().push(to));
        let mut ready: BinaryHeap<_> =
            missing.iter().filter(|(_, count)| **count == 0).map(|(&id, _)| Reverse(id)).collect();
        let mut sorted = Vec::with_capacity(self.nodes.len());
        while let Some(Reverse(id)) = ready.pop() {
            sorted.push(id);
            for dependent in dependents.remove(&id).unwrap_or_default() {
                let count = missing.entry(dependent).or_default();
                *count -= 1;
                ready.extend((*count == 0).then_some(Reverse(dependent)));
            }
        }
        ensure!(sorted.len() == self.nodes.len(), InvalidValue, "the graph's edges form a cycle");
        Ok(sorted)
    }

    /// A copy whose nodes have ids of their own.
    pub(crate) fn renumbered(&self) -> Self {
        let ids: FxHashMap<_, _> = self.nodes.keys().map(|&id| (id, Id::next())).collect();
        let copy = |(id, node): (&Id, &NodeData)| {
            let after = node.after.iter().map(|id| ids[id]).collect();
            (ids[id], NodeData { work: node.work.clone(), after, original: Some(*id) })
        };
        let (nodes, kept) = (self.nodes.iter().map(copy).collect(), self.kept.clone());
        Self { nodes, capture: self.capture, disabled: FxHashSet::default(), kept }
    }

    /// Each node's kind and the positions of its dependencies: all that an update must keep.
    pub(crate) fn shape(&self) -> impl Iterator<Item = (NodeKind, Vec<usize>)> {
        let positions: FxHashMap<_, _> = self.nodes.keys().copied().zip(0..).collect();
        self.nodes.values().map(move |node| {
            let mut after: Vec<usize> = node.after.iter().map(|id| positions[id]).collect();
            after.sort_unstable();
            (node.work.kind(), after)
        })
    }

    pub(crate) fn to_dot(&self) -> String {
        let mut text = String::from("digraph {\n  node [shape=box];\n");
        self.write_dot(&mut text, "n").expect("a string takes any text");
        text + "}\n"
    }

    fn write_dot(&self, text: &mut String, prefix: &str) -> std::fmt::Result {
        for (id, NodeData { work, .. }) in &self.nodes {
            let label =
                format!("{}\n{:?}, {}", work.label.name(), work.kind(), work.label.location());
            writeln!(text, "  {prefix}{id} [label={label:?}];")?;
            if let Detail::Child(child) = &work.detail {
                writeln!(text, "  subgraph cluster_{prefix}{id} {{")?;
                child.write_dot(text, &format!("{prefix}{id}_"))?;
                writeln!(text, "  }}")?;
                for (root, _) in child.nodes.iter().filter(|(_, node)| node.after.is_empty()) {
                    writeln!(text, "  {prefix}{id} -> {prefix}{id}_{root} [style=dotted];")?;
                }
            }
        }
        self.edges().try_for_each(|(from, to)| writeln!(text, "  {prefix}{from} -> {prefix}{to};"))
    }
}

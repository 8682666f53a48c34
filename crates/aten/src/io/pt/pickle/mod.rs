//! Python's pickles, as data. This module knows nothing of PyTorch.
//!
//! Note [A pickle is a graph]
//!
//! A pickle is a program for a stack machine, which imports and calls whatever it names. Our
//! machine only records: a call becomes a node that says what would have been called, and with
//! what. Nodes live in one list and refer to each other by index, so a value that is referred to
//! twice is one node, as it is one object in Python, and neither cycles nor depth can harm parsing
//! or dropping.
//!
//! Walking such a graph can still take exponential time. So one budget of steps, which the length
//! of the file sets, pays for each opcode and for each later look at a node, by the node's size. A
//! step stands for about 32 bytes of memory, so the budget bounds both.

mod input;
mod machine;
pub(super) mod opcode;

use std::cell::Cell;
use std::io;

use crate::io::file::{invalid, unsupported};

const BASE_STEPS: u64 = 1 << 22;
const STEPS_PER_BYTE: u64 = 8;
const MAX_STEPS: u64 = 1 << 27;
pub(super) const BYTES_PER_STEP: usize = 32;

/// The index of a node. The budget keeps it within 32 bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id(u32);

pub(super) enum Node {
    None,
    Bool(bool),
    Int(i64),
    /// An integer that `i64` cannot hold, in little-endian two's complement.
    BigInt(Box<[u8]>),
    Float(f64),
    Str(Box<str>),
    Bytes(Box<[u8]>),
    Tuple(Vec<Id>),
    List(Vec<Id>),
    Set(Vec<Id>),
    Dict(Vec<[Id; 2]>),
    /// A class, function or constant, as `module.name`.
    Global(Box<str>),
    /// A reference to something that is stored outside the pickle.
    Persistent(Id),
    Call(Box<Call>),
}

/// An object: the call that would make it, and what would then be put into it.
pub(super) struct Call {
    pub(super) callee: Id,
    pub(super) args: Id,
    pub(super) kwargs: Option<Id>,
    pub(super) state: Option<Id>,
    pub(super) items: Vec<Id>,
    pub(super) pairs: Vec<[Id; 2]>,
}

/// The values of all the pickles in one file. See Note [A pickle is a graph].
pub(super) struct Graph {
    nodes: Vec<Node>,
    budget: u64,
    spent: Cell<u64>,
}

impl Graph {
    pub(super) fn new(file_len: u64) -> Self {
        let budget = file_len.saturating_mul(STEPS_PER_BYTE).saturating_add(BASE_STEPS);
        Self { nodes: Vec::new(), budget: budget.min(MAX_STEPS), spent: Cell::new(0) }
    }

    pub(super) fn spend(&self, steps: usize) -> io::Result<()> {
        self.spent.set(self.spent.get().saturating_add(steps as u64));
        if self.spent.get() > self.budget {
            return Err(unsupported(format_args!(
                "it holds too many values, or repeats them too often, to be read in the {} steps \
                 that a file of its size is given",
                self.budget
            )));
        }
        Ok(())
    }

    /// A node, at the price of going through its contents once.
    pub(super) fn get(&self, id: Id) -> io::Result<&Node> {
        let node = &self.nodes[id.0 as usize];
        self.spend(match node {
            Node::Str(text) | Node::Global(text) => 1 + text.len() / BYTES_PER_STEP,
            Node::Bytes(bytes) | Node::BigInt(bytes) => 1 + bytes.len() / BYTES_PER_STEP,
            Node::Tuple(items) | Node::List(items) | Node::Set(items) => 1 + items.len(),
            Node::Dict(pairs) => 1 + pairs.len(),
            Node::Call(call) => 1 + call.items.len() + call.pairs.len(),
            _ => 1,
        })?;
        Ok(node)
    }

    pub(super) fn nodes(&self) -> impl Iterator<Item = (Id, &Node)> {
        (0..).map(Id).zip(&self.nodes)
    }

    /// The items of a tuple, a list or a set.
    pub(super) fn items(&self, id: Id) -> io::Result<&[Id]> {
        match self.get(id)? {
            Node::Tuple(items) | Node::List(items) | Node::Set(items) => Ok(items),
            _ => Err(invalid("expected a tuple or a list")),
        }
    }

    /// The text of a node, if it is a string.
    pub(super) fn text(&self, id: Id) -> io::Result<Option<&str>> {
        Ok(if let Node::Str(text) = self.get(id)? { Some(text) } else { None })
    }

    /// A size, a stride, an offset or a count.
    pub(super) fn natural(&self, id: Id) -> io::Result<i64> {
        match *self.get(id)? {
            Node::Int(value @ 0..) => Ok(value),
            _ => Err(invalid("expected an integer between 0 and 2^63")),
        }
    }

    /// The nodes from which one of `targets`, which are calls or references, can be reached.
    pub(super) fn reaching(&self, mut targets: Vec<Id>) -> NodeSet {
        let mut reached = vec![false; self.nodes.len()];
        let mut edges = Vec::new();
        for (parent, node) in self.nodes() {
            // Most nodes are leaves, which lead to no target.
            let leads_on = |child: &Id| self.nodes[child.0 as usize].children().next().is_some();
            edges.extend(node.children().filter(leads_on).map(|child| (child, parent)));
        }
        edges.sort_unstable();
        while let Some(id) = targets.pop() {
            if !std::mem::replace(&mut reached[id.0 as usize], true) {
                let first = edges.partition_point(|&(child, _)| child < id);
                let into = edges[first..].iter().take_while(|&&(child, _)| child == id);
                targets.extend(into.map(|&(_, parent)| parent));
            }
        }
        NodeSet(reached)
    }
}

impl Node {
    fn children(&self) -> impl Iterator<Item = Id> {
        let (parts, items, pairs): (_, &[Id], &[[Id; 2]]) = match self {
            Self::Tuple(items) | Self::List(items) | Self::Set(items) => ([None; 4], items, &[]),
            Self::Dict(pairs) => ([None; 4], &[], pairs),
            Self::Persistent(id) => ([Some(*id), None, None, None], &[], &[]),
            Self::Call(call) => {
                let parts = [Some(call.callee), Some(call.args), call.kwargs, call.state];
                (parts, &call.items, &call.pairs)
            }
            _ => ([None; 4], &[], &[]),
        };
        parts.into_iter().flatten().chain(items.iter().chain(pairs.as_flattened()).copied())
    }
}

/// Some of a graph's nodes.
pub(super) struct NodeSet(Vec<bool>);

impl NodeSet {
    pub(super) fn contains(&self, id: Id) -> bool {
        self.0[id.0 as usize]
    }
}

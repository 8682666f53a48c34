//! [`CompileReport`], what became of each captured op.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use hip_rt::compile::Source;
use hip_rt::{Label, NodeKind};

use super::lower::Node;
use super::program::{Program, Reason, Role};

/// What [`Graph::compile`](crate::cuda::Graph::compile) made of a capture.
///
/// It displays as a list of the graph's nodes, each with its ops, their source lines, and why it does not
/// reach further. That text is for people, and may change.
#[derive(Clone, Debug)]
pub struct CompileReport {
    captured: usize,
    nodes: Vec<CompiledNode>,
    removed: Vec<Label>,
    modules: Vec<Source>,
    scratch_bytes: usize,
}

/// One node of a compiled graph.
#[derive(Clone, Debug)]
pub struct CompiledNode {
    ops: Vec<Label>,
    source: Option<Arc<str>>,
    reasons: Vec<String>,
}

impl CompileReport {
    pub(super) fn new(
        program: &Program,
        nodes: &[Node<'_>],
        modules: Vec<Source>,
        scratch_bytes: usize,
    ) -> Self {
        let mut removed = BTreeSet::from_iter(0..program.labels.len());
        let nodes = Vec::from_iter(nodes.iter().map(|node| {
            let mut own =
                BTreeSet::from_iter(node.loops.iter().flat_map(|body| &body.nodes).copied());
            own.extend(node.loops.is_empty().then_some(node.step.node));
            own.iter().for_each(|number| _ = removed.remove(number));
            let ops = own.iter().map(|&number| program.labels[number]).collect();
            CompiledNode { ops, source: node.source.clone(), reasons: reasons(program, node) }
        }));
        let removed = removed.into_iter().map(|number| program.labels[number]).collect();
        Self { captured: program.labels.len(), nodes, removed, modules, scratch_bytes }
    }

    /// The number of nodes before they were compiled. An op may have several.
    pub fn captured_nodes(&self) -> usize {
        self.captured
    }

    /// The graph's nodes, in an order that they may run in.
    pub fn nodes(&self) -> &[CompiledNode] {
        &self.nodes
    }

    /// The ops that were left out, since they repeat another or nothing can see their results.
    pub fn removed(&self) -> &[Label] {
        &self.removed
    }

    /// The source of each module that was generated, with its headers.
    pub fn modules(&self) -> &[Source] {
        &self.modules
    }

    /// The memory that the graph holds for values which only its own nodes see.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }
}

impl CompiledNode {
    /// The name and the source line of each op whose work it does.
    pub fn ops(&self) -> &[Label] {
        &self.ops
    }

    /// The HIP source of its kernel, if that was generated.
    pub fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    /// Sentences that say why it was not fused, or why its results go through memory.
    pub fn reasons(&self) -> &[String] {
        &self.reasons
    }
}

fn named(op: Label) -> String {
    format!("`{}` at {}", op.name(), op.location())
}

fn reasons(program: &Program, node: &Node<'_>) -> Vec<String> {
    let own = match node.step.role {
        Role::Loops | Role::Late => None,
        Role::Closed(_) if node.work.is_channel_call() => {
            Some("it is a call of a channel, such as a collective")
        }
        Role::Closed(_) if node.work.is_library_call() => {
            Some("it is a call of the vendor's library")
        }
        Role::Closed(_) if node.work.kind() != NodeKind::Kernel => {
            Some("it is a transfer by the driver")
        }
        Role::Closed(_) => Some("the compiler generates no kernel for this op at these sizes"),
        Role::Users => Some("it is a kernel from outside aten"),
        Role::Barrier => Some("it may use memory that it does not declare, so it also runs alone"),
    };
    let last = BTreeSet::from_iter(node.loops.iter().filter_map(|body| body.nodes.last()));
    let stored = last.into_iter().filter_map(|number| {
        let Reason(why, other) = *program.reasons.get(number)?;
        let other =
            other.map(|other| format!(" {}", named(program.labels[other]))).unwrap_or_default();
        Some(format!("the result of {} is stored, as {why}{other}", named(program.labels[*number])))
    });
    own.map(String::from).into_iter().chain(stored).collect()
}

/// Each of the lines once, with how often it came if that is more.
fn write_counted(f: &mut fmt::Formatter<'_>, lines: impl Iterator<Item = String>) -> fmt::Result {
    let mut counted = Vec::<(String, usize)>::new();
    for line in lines {
        match counted.iter_mut().find(|(known, _)| *known == line) {
            Some((_, count)) => *count += 1,
            None => counted.push((line, 1)),
        }
    }
    counted.into_iter().try_for_each(|(line, count)| match count {
        1 => write!(f, "\n    {line}"),
        _ => write!(f, "\n    {line} ({count} times)"),
    })
}

impl fmt::Display for CompileReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { captured, nodes, removed, scratch_bytes, .. } = self;
        let generated = nodes.iter().filter(|node| node.source.is_some()).count();
        write!(
            f,
            "{captured} captured nodes became {}, {generated} of them generated, ",
            nodes.len()
        )?;
        write!(f, "with {scratch_bytes} bytes of scratch memory")?;
        for (number, node) in nodes.iter().enumerate() {
            write!(
                f,
                "\nnode {number}: {}",
                if node.source.is_some() { "fused" } else { "as captured" }
            )?;
            write_counted(
                f,
                node.ops
                    .iter()
                    .copied()
                    .map(named)
                    .chain(node.reasons.iter().map(|why| format!("- {why}"))),
            )?;
        }
        if !removed.is_empty() {
            write!(f, "\nremoved, as repeated or never seen:")?;
        }
        write_counted(f, removed.iter().copied().map(named))
    }
}

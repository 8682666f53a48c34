//! One backward pass: finding the nodes that it needs, and running them in order.

use std::collections::BinaryHeap;
use std::mem;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::streams::Streams;
use super::sum::{self, Sum};
use super::window;
use crate::base::op::{Op, ensure};
use crate::tensor::Mode;
use crate::tensor::history::{Edge, Gradient, Gradients, Moment, Node, Pass, Rule};
use crate::{Result, Tensor};

pub(super) struct Engine {
    /// The user's call.
    pub(super) op: Op,
    pub(super) retains: bool,
    pub(super) creates: bool,
    /// The edges whose gradients are returned. With none, gradients go to the tensors that keep them.
    pub(super) targets: Option<Vec<Edge>>,
}

/// A node's part in a pass.
struct Task {
    node: Arc<Node>,
    /// Whether its rule runs.
    runs: bool,
    /// The numbers of the targets that are its results.
    targets: Vec<usize>,
    /// The gradients that have yet to arrive.
    pending: usize,
    sums: SmallVec<[Sum; 1]>,
}

/// The tasks by their nodes' orders.
type Tasks = FxHashMap<u64, Task>;

impl Engine {
    /// Sends a gradient back from each root, and returns what arrives at each target.
    pub(super) fn run(&self, roots: Vec<(Edge, Tensor)>) -> Result<Vec<Option<Tensor>>> {
        let mode = Mode { grad: self.creates, autocast: [None; 2], ..Mode::get() };
        let mut streams = Streams::default();
        let found = mode.scope(|| self.drain(self.plan(&roots), roots, &mut streams));
        let joined = streams.join(self.op);
        found.and_then(|found| joined.and(Ok(found)))
    }

    /// The tasks that the roots reach and that lead to a target.
    fn plan(&self, roots: &[(Edge, Tensor)]) -> Tasks {
        let targets = self.targets.as_deref().unwrap_or_default();
        let oldest = targets.iter().map(|edge| edge.node.order).min().unwrap_or(0);
        let (mut tasks, mut unseen) =
            (Tasks::default(), Vec::from_iter(roots.iter().map(|r| &r.0)));
        while let Some(Edge { node, .. }) = unseen.pop() {
            if node.order >= oldest && !tasks.contains_key(&node.order) {
                let sums = node.outputs.iter().map(|_| Sum::default()).collect();
                let task =
                    Task { node: node.clone(), runs: true, targets: vec![], pending: 0, sums };
                tasks.insert(node.order, task);
                unseen.extend(node.inputs.iter().flatten());
            }
        }
        for (index, edge) in targets.iter().enumerate() {
            tasks.entry(edge.node.order).and_modify(|task| task.targets.push(index));
        }

        // A node's inputs come before it, so those that are of no use are gone by its turn.
        let mut orders = Vec::from_iter(tasks.keys().copied());
        orders.sort_unstable();
        for order in orders {
            let (node, mut runs) = (tasks[&order].node.clone(), self.targets.is_none());
            for input in node.inputs.iter().flatten() {
                if let Some(input) = tasks.get_mut(&input.node.order) {
                    (input.pending, runs) = (input.pending + 1, true);
                }
            }
            match tasks.get_mut(&order) {
                Some(task) if runs || !task.targets.is_empty() => task.runs = runs,
                _ => _ = tasks.remove(&order),
            }
        }
        tasks
    }

    fn drain(
        &self,
        mut tasks: Tasks,
        roots: Vec<(Edge, Tensor)>,
        streams: &mut Streams,
    ) -> Result<Vec<Option<Tensor>>> {
        for (edge, gradient) in roots {
            self.send(&mut tasks, &edge, gradient.into(), self.op)?;
        }
        // The latest op goes first, as in PyTorch, so that gradients add up in the same order. A leaf
        // goes before any, which frees its gradient soonest.
        let turn = |node: &Node| (matches!(node.rule, Rule::Leaf), node.order);
        let idle = tasks.values().filter(|task| task.pending == 0);
        let mut ready = BinaryHeap::from_iter(idle.map(|task| turn(&task.node)));
        let mut found = vec![None; self.targets.as_ref().map_or(0, Vec::len)];

        while let Some((_, order)) = ready.pop() {
            let mut task = tasks.remove(&order).expect("a task is ready once");
            let node = task.node.clone();
            let _stream = streams.enter(self.op, &node, task.sums.iter().map(Sum::so_far))?;
            let grads = self.receive(&mut task, &mut found)?;
            if !task.runs {
                continue;
            }
            let is_wanted = |edge: &Edge| tasks.contains_key(&edge.node.order);
            let wanted: SmallVec<[_; 4]> =
                node.inputs.iter().map(|edge| edge.as_ref().is_some_and(is_wanted)).collect();
            let mut gradients = self.apply(&node, grads, &wanted)?.into_iter();
            for edge in &node.inputs {
                let (gradient, Some(edge)) = (gradients.next().flatten(), edge) else { continue };
                if let Some(gradient) = gradient {
                    self.send(&mut tasks, edge, gradient, node.op)?;
                }
                if let Some(next) = tasks.get_mut(&edge.node.order) {
                    next.pending -= 1;
                    ready.extend((next.pending == 0).then(|| turn(&next.node)));
                }
            }
        }
        Ok(found)
    }

    /// Adds the gradient that `op` has found for an edge, if that is of any use.
    fn send(&self, tasks: &mut Tasks, edge: &Edge, gradient: Gradient, op: Op) -> Result<()> {
        let Some(task) = tasks.get_mut(&edge.node.order) else { return Ok(()) };
        op.composite(|| {
            if let (true, Gradient::Whole(values) | Gradient::Within { values, .. }) =
                (Mode::get().anomaly, &gradient)
            {
                let sound = !values.isnan()?.any()?.item::<bool>()?;
                let pass = self.op.location();
                ensure!(op, sound, Autograd, "its gradient has NaN in the backward pass of {pass}");
            }
            task.sums[edge.output].add(op, gradient, &edge.node.outputs[edge.output])
        })
    }

    /// The gradients of a task's results, after the hooks, targets and keepers have had them.
    fn receive(
        &self,
        task: &mut Task,
        found: &mut [Option<Tensor>],
    ) -> Result<SmallVec<[Option<Tensor>; 1]>> {
        let (node, mut grads) = (&task.node, SmallVec::new());
        for (output, (sum, shape)) in
            mem::take(&mut task.sums).into_iter().zip(&node.outputs).enumerate()
        {
            let Some(mut grad) = self.op.composite(|| sum.finish(shape))? else {
                grads.push(None);
                continue;
            };
            for (op, hook) in node.hooks(Moment::Found(output)) {
                grad = hook(&grad)?.unwrap_or(grad);
                shape.check(op, "the hook's gradient", &grad)?;
            }
            let mut grad = Some(grad);
            match (&self.targets, node.keeper(output)) {
                (Some(targets), _) => {
                    let own =
                        task.targets.iter().filter(|&&target| targets[target].output == output);
                    own.for_each(|&target| found[target].clone_from(&grad));
                }
                (None, Some(keeper)) if keeper.requires_grad() => {
                    let grad = if node.inputs.is_empty() { grad.take() } else { grad.clone() };
                    self.op.composite(|| grad.map_or(Ok(()), |grad| sum::keep(&keeper, grad)))?;
                    for (_, hook) in node.hooks(Moment::Kept) {
                        hook(&keeper)?;
                    }
                }
                (None, _) => {}
            }
            grads.push(grad);
        }
        Ok(grads)
    }

    /// The gradients of a node's inputs. Any that are missing at the end are not defined.
    fn apply(
        &self,
        node: &Arc<Node>,
        mut grads: SmallVec<[Option<Tensor>; 1]>,
        wanted: &[bool],
    ) -> Result<Gradients> {
        if grads.iter().all(Option::is_none) {
            return Ok(smallvec![]);
        }
        let saved = node.unpack(self.op, self.retains)?;
        let pass = Pass { grads: &grads, saved: &saved, wanted };
        match &node.rule {
            Rule::Leaf => Ok(smallvec![]),
            Rule::Formulas(backward) => node.op.composite(|| backward(pass)),
            Rule::Custom(backward) => backward(pass),
            Rule::Window(window) => {
                Ok(smallvec![grads[0].as_ref().map(|grad| window.around(grad))])
            }
            Rule::Splice(window) => {
                let grad = grads[0].take().expect("its one result has a gradient");
                let written = node.inputs[1].as_ref().expect("a splice has a part");
                let dtype = written.node.outputs[written.output].dtype;
                let parts = node.op.composite(|| window::split(grad, window, dtype))?;
                Ok(parts.into_iter().map(|part| Some(part.into())).collect())
            }
        }
    }
}

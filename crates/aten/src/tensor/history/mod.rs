//! What autograd knows of a tensor: the graph of the ops that made it.
//!
//! Note [Views and history]
//!
//! A view holds its base, which is the tensor that its storage was made for, and the history of
//! their elements is the base's. Writing through a view gives the base a new node, which splices
//! what was written into what was there. No view is told of that: each remembers which node its base
//! had, and when asked for its edge it notices a new one and becomes a window on it.
//!
//! Two kinds of view start a family of their own. One that is set to require a gradient is a leaf.
//! One that is made with recording off, of a tensor that has history, is *cut*: it needs no gradient,
//! and a recorded write to it is an error, since it would change the base behind its history's back.

mod derive;
mod gradient;
mod node;
pub(crate) mod pack;
mod record;
pub(crate) mod region;
mod saved;

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{OnceLock, Weak};

use parking_lot::Mutex;

pub(crate) use self::derive::{Derivatives, Keep, RESULT, Slot, Slots};
pub(crate) use self::gradient::{Gradient, Place, Shape, Window};
pub(crate) use self::node::{Edge, Gradients, Hook, Moment, Node, Pass, Rule};
pub(super) use self::record::Recording;
pub(crate) use self::saved::{Origin, Saved};
use super::{Handle, Inner, Tensor, is_grad_enabled};
use crate::array::Array;
use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, ensure};
use crate::{Result, TensorOptions};

/// A tensor's part in autograd. See Note [Views and history].
#[derive(Default)]
pub(super) struct Tracking {
    base: Option<Tensor>,
    is_cut: bool,
    /// Whether it requires a gradient by itself, and not through its base.
    requires_grad: AtomicBool,
    /// Made on first use, which for most tensors is never.
    state: OnceLock<Box<State>>,
}

impl Tracking {
    pub(super) fn state(&self) -> &State {
        self.state.get_or_init(Box::default)
    }

    #[inline]
    pub(super) fn has_state(&self) -> bool {
        self.state.get().is_some()
    }
}

#[derive(Default)]
pub(super) struct State {
    history: Mutex<History>,
    grad: Mutex<Option<Tensor>>,
    /// The user's, each of another type.
    pub(super) tags: Mutex<Vec<Box<dyn Any + Send + Sync>>>,
}

#[derive(Default)]
struct History {
    edge: Option<Edge>,
    /// For a view, the order of the node that its base had when it got its edge.
    base_order: Option<u64>,
    retains_grad: bool,
}

/// A tensor that keeps its gradient, as a node refers to it.
#[derive(Clone)]
pub(crate) struct Keeper(Weak<Inner>);

impl Keeper {
    pub(crate) fn tensor(&self) -> Option<Tensor> {
        self.0.upgrade().map(|inner| Tensor(inner.into()))
    }
}

impl Tensor {
    /// Whether gradients flow to this tensor: it was [set to require
    /// one](Self::requires_grad_), or was computed from one that was.
    #[inline]
    pub fn requires_grad(&self) -> bool {
        self.root().0.tracking.requires_grad.load(Relaxed)
    }

    /// Makes a floating-point or complex tensor a leaf, whose [`grad`](Self::grad) a backward pass
    /// fills in, or with `false` freezes it. A tensor with history cannot be frozen;
    /// [`detach`](Self::detach) it.
    #[track_caller]
    #[doc(alias = "set_requires_grad")]
    pub fn requires_grad_(&self, requires_grad: bool) -> Result<&Self> {
        self.set_requires_grad(Op::new("requires_grad_"), requires_grad).and(Ok(self))
    }

    /// [`requires_grad_`](Self::requires_grad_), for a tensor that has just been made.
    #[track_caller]
    pub fn with_requires_grad(self, requires_grad: bool) -> Result<Self> {
        self.set_requires_grad(Op::new("with_requires_grad"), requires_grad).and(Ok(self))
    }

    /// Whether the tensor has no history. It may require a gradient or not.
    pub fn is_leaf(&self) -> bool {
        self.grad_fn().is_none()
    }

    /// The name of the last op in the tensor's history, if it has any.
    pub fn grad_fn(&self) -> Option<&'static str> {
        let node = self.edge()?.node;
        (!matches!(node.rule, Rule::Leaf)).then(|| node.op.name())
    }

    /// A tensor on the same elements, with no history. Writing to one changes the other.
    #[doc(alias = "data")]
    pub fn detach(&self) -> Tensor {
        Self::from_outside(self.array().clone())
    }

    /// The sum of the gradients that backward passes have found, for a leaf or a tensor that
    /// [retains](Self::retain_grad) it.
    pub fn grad(&self) -> Option<Tensor> {
        self.0.tracking.state.get()?.grad.lock().clone()
    }

    /// Replaces the gradient with one of the tensor's sizes, dtype and device, or clears it.
    #[track_caller]
    pub fn set_grad(&self, grad: impl Into<Option<Tensor>>) -> Result<()> {
        let (op, grad) = (Op::new("set_grad"), grad.into());
        if let Some(grad) = &grad {
            Shape::of(self).check(op, "the gradient", grad)?;
            ensure!(op, grad.id() != self.id(), Autograd, "a tensor cannot be its own gradient");
        }
        *self.grad_slot().lock() = grad;
        Ok(())
    }

    /// Clears the gradient, and returns it.
    pub fn take_grad(&self) -> Option<Tensor> {
        self.0.tracking.state.get()?.grad.lock().take()
    }

    /// Makes backward passes fill in the [`grad`](Self::grad) of a tensor that is not a leaf.
    #[track_caller]
    pub fn retain_grad(&self) -> Result<&Self> {
        let edge = self.needed_edge(Op::new("retain_grad"), "the tensor")?;
        if !matches!(edge.node.rule, Rule::Leaf) {
            self.state().history.lock().retains_grad = true;
            edge.node.set_keeper(edge.output, Some(self.keeper()));
        }
        Ok(self)
    }
}

impl Tensor {
    /// Whether an op on this tensor would be recorded.
    #[inline]
    pub(crate) fn is_tracked(&self) -> bool {
        self.requires_grad() && is_grad_enabled()
    }

    /// Runs a factory, and makes its result a leaf if the options ask for a gradient.
    #[inline]
    pub(crate) fn made_with(
        op: Op,
        options: TensorOptions,
        make: impl FnOnce(TensorOptions) -> Result<Tensor>,
    ) -> Result<Tensor> {
        if !options.requires_grad() {
            return make(options);
        }
        let tensor = make(options.with_requires_grad(false))?;
        tensor.set_requires_grad(op, true).and(Ok(tensor))
    }

    fn set_requires_grad(&self, op: Op, requires_grad: bool) -> Result<()> {
        let (dtype, is_leaf) = (self.dtype(), self.is_leaf());
        let floating = is_continuous(dtype) || !requires_grad;
        ensure!(
            op,
            floating,
            Dtype,
            "only floating-point and complex tensors have gradients, not {dtype} ones"
        );
        ensure!(op, is_leaf || requires_grad, Autograd, "the tensor has history; use `detach`");
        if is_leaf && requires_grad != self.requires_grad() {
            // A view may still have the edge from a time when its base required a gradient.
            self.state().history.lock().edge.take_if(|edge| !matches!(edge.node.rule, Rule::Leaf));
            self.0.tracking.requires_grad.store(requires_grad, Relaxed);
        }
        Ok(())
    }

    /// A tensor for `array`, which is a view of this one's.
    #[inline]
    pub(super) fn view_with(&self, array: Array) -> Tensor {
        let root = self.root();
        match root.requires_grad() && !is_grad_enabled() {
            true => Self::cut(array),
            false => {
                let tracking = Tracking { base: Some(root.clone()), ..Tracking::default() };
                Self(Handle::new(Inner { array, tracking }))
            }
        }
    }

    /// A tensor that recorded ops may not write to. See Note [Views and history].
    pub(crate) fn cut(array: Array) -> Tensor {
        Self(Handle::new(Inner {
            array,
            tracking: Tracking { is_cut: true, ..Tracking::default() },
        }))
    }

    #[inline]
    pub(super) fn is_cut(&self) -> bool {
        self.root().0.tracking.is_cut
    }

    /// The tensor whose history covers this one's elements.
    #[inline]
    fn root(&self) -> &Tensor {
        let mut root = self;
        while let Some(base) = &root.0.tracking.base
            && !root.0.tracking.requires_grad.load(Relaxed)
        {
            root = base;
        }
        root
    }

    /// The root, unless that is the tensor itself.
    fn base(&self) -> Option<&Tensor> {
        Some(self.root()).filter(|root| root.id() != self.id())
    }

    fn state(&self) -> &State {
        self.0.tracking.state()
    }

    pub(crate) fn grad_slot(&self) -> &Mutex<Option<Tensor>> {
        &self.state().grad
    }

    fn keeper(&self) -> Keeper {
        Keeper(self.0.downgrade())
    }

    /// Where the tensor's gradient goes, if it requires one.
    pub(crate) fn edge(&self) -> Option<Edge> {
        if !self.requires_grad() {
            return None;
        }
        let base = self.base().and_then(|base| Some((base, base.edge()?)));
        let mut history = self.state().history.lock();
        match base {
            Some((base, from)) if history.base_order != Some(from.node.order) => {
                let (order, op) = (from.node.order, from.node.op);
                let rule = Rule::Window(Window::on(base, self));
                let node = Node::new(op, rule, [Some(from)], [Shape::of(self)], Vec::new());
                self.replace_edge(&mut history, Edge { node, output: 0 }, Some(order));
            }
            None if history.edge.is_none() => {
                let node =
                    Node::new(Op::new("leaf"), Rule::Leaf, [], [Shape::of(self)], Vec::new());
                node.set_keeper(0, Some(self.keeper()));
                (history.edge, history.base_order) = (Some(Edge { node, output: 0 }), None);
            }
            _ => {}
        }
        history.edge.clone()
    }

    /// The edge of a tensor that must have one, which the error calls `name`.
    pub(crate) fn needed_edge(&self, op: Op, name: &str) -> Result<Edge> {
        self.edge().ok_or_else(|| {
            let message = format_args!(
                "{name} has no history and requires no gradient: no input of it required one, or it \
                 was detached or made inside `no_grad`"
            );
            op.error(crate::ErrorKind::Autograd, message)
        })
    }

    /// Gives the tensor a new last op. For a view, that op has not changed the base.
    pub(crate) fn set_edge(&self, edge: Edge) {
        let base_order = self.base().and_then(Tensor::edge).map(|from| from.node.order);
        self.replace_edge(&mut self.state().history.lock(), edge, base_order);
        if self.base().is_none() {
            self.0.tracking.requires_grad.store(true, Relaxed);
        }
    }

    fn replace_edge(&self, history: &mut History, edge: Edge, base_order: Option<u64>) {
        if history.retains_grad {
            history.edge.iter().for_each(|old| old.node.set_keeper(old.output, None));
            edge.node.set_keeper(edge.output, Some(self.keeper()));
        }
        (history.edge, history.base_order) = (Some(edge), base_order);
    }
}

//! [`Node`], one op in the history of a tensor.

use std::any::Any;
use std::cell::RefCell;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Gradient, Keeper, Saved, Shape, Window};
use crate::base::op::{Op, bail};
use crate::{Result, Tensor};

/// One result of a node.
#[derive(Clone)]
pub(crate) struct Edge {
    pub(crate) node: Arc<Node>,
    pub(crate) output: usize,
}

/// An op that has run. It refers to its inputs' nodes, and never holds a tensor's handle, so there
/// are no cycles.
pub(crate) struct Node {
    pub(crate) op: Op,
    /// It rises with each new node, so it is greater than that of any input.
    pub(crate) order: u64,
    pub(crate) rule: Rule,
    /// `None` for an input that requires no gradient.
    pub(crate) inputs: SmallVec<[Option<Edge>; 2]>,
    pub(crate) outputs: SmallVec<[Shape; 1]>,
    /// The stream that the op ran on.
    #[cfg(feature = "cuda")]
    pub(crate) stream: Option<c10_cuda::Stream>,
    /// `None` once a backward pass has freed them.
    saved: Mutex<Option<Vec<Option<Saved>>>>,
    watchers: Mutex<Watchers>,
}

/// How the gradients of a node's inputs follow from those of its results.
pub(crate) enum Rule {
    /// There are no inputs.
    Leaf,
    /// The result is a window on the input.
    Window(Box<Window>),
    /// The result is the first input, with the second in a window.
    Splice(Box<Window>),
    /// A built-in op's formulas.
    Formulas(Box<Backward>),
    /// A user's own function.
    Custom(Box<Backward>),
}

type Backward = dyn Fn(Pass<'_>) -> Result<Gradients> + Send + Sync;

/// One for each input of a node.
pub(crate) type Gradients = SmallVec<[Option<Gradient>; 3]>;

/// What a backward pass gives a node.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    /// The gradients of its results, of which at least one is there.
    pub(crate) grads: &'a [Option<Tensor>],
    pub(crate) saved: &'a [Option<Tensor>],
    /// Whether each input's gradient is of any use.
    pub(crate) wanted: &'a [bool],
}

/// A user's function that sees a gradient, and may replace it.
pub(crate) type Hook = Arc<dyn Fn(&Tensor) -> Result<Option<Tensor>> + Send + Sync>;

/// When a hook is called.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    /// With the gradient of the result of this number, once that is complete.
    Found(usize),
    /// With a leaf, once its `grad` has the gradient.
    Kept,
}

/// Who sees the gradient of each result, by its number.
#[derive(Default)]
struct Watchers {
    hooks: Vec<(Moment, Op, Hook)>,
    keepers: Vec<(usize, Keeper)>,
}

impl Node {
    pub(crate) fn new(
        op: Op,
        rule: Rule,
        inputs: impl IntoIterator<Item = Option<Edge>>,
        outputs: impl IntoIterator<Item = Shape>,
        saved: Vec<Option<Saved>>,
    ) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);

        let (inputs, outputs): (_, SmallVec<[Shape; 1]>) =
            (inputs.into_iter().collect(), outputs.into_iter().collect());
        Arc::new(Self {
            op,
            order: NEXT.fetch_add(1, Relaxed),
            #[cfg(feature = "cuda")]
            stream: (outputs.iter().find_map(|shape| shape.device.index()))
                .filter(|_| !matches!(rule, Rule::Leaf))
                .and_then(|device| c10_cuda::current_stream(Some(device)).ok()),
            rule,
            inputs,
            outputs,
            saved: Mutex::new(Some(saved)),
            watchers: Mutex::default(),
        })
    }

    /// The tensors that the op saved, for the backward pass `pass`. Unless the node `retains` them,
    /// it lets go of them.
    pub(crate) fn unpack(self: &Arc<Self>, pass: Op, retains: bool) -> Result<Vec<Option<Tensor>>> {
        let Some(saved) = self.saved.lock().clone() else {
            bail!(
                pass,
                Autograd,
                "the tensors that `{}` saved at {} were freed by an earlier backward pass; give that \
                 one `with_retain_graph(true)`",
                self.op.name(),
                self.op.location()
            );
        };
        let unpack =
            |saved: &Option<Saved>| saved.as_ref().map(|s| s.unpack(pass, self)).transpose();
        let tensors = saved.iter().map(unpack).collect::<Result<_>>()?;
        if !retains && !saved.is_empty() {
            *self.saved.lock() = None;
        }
        Ok(tensors)
    }

    pub(crate) fn add_hook(&self, moment: Moment, op: Op, hook: Hook) {
        self.watchers.lock().hooks.push((moment, op, hook));
    }

    pub(crate) fn remove_hook(&self, hook: &Hook) {
        self.watchers.lock().hooks.retain(|(.., other)| !Arc::ptr_eq(hook, other));
    }

    /// The hooks of a moment, each with the call that added it.
    pub(crate) fn hooks(&self, moment: Moment) -> Vec<(Op, Hook)> {
        let hooks = &self.watchers.lock().hooks;
        hooks
            .iter()
            .filter(|hook| hook.0 == moment)
            .map(|(_, op, hook)| (*op, hook.clone()))
            .collect()
    }

    pub(super) fn set_keeper(&self, output: usize, keeper: Option<Keeper>) {
        let keepers = &mut self.watchers.lock().keepers;
        keepers.retain(|&(other, _)| other != output);
        keepers.extend(keeper.map(|keeper| (output, keeper)));
    }

    /// The tensor that keeps the gradient of a result, if there is one and it is alive.
    pub(crate) fn keeper(&self, output: usize) -> Option<Tensor> {
        self.watchers.lock().keepers.iter().find(|keeper| keeper.0 == output)?.1.tensor()
    }
}

thread_local! {
    /// While this thread is dropping a node, the parts of other nodes that are still to drop.
    static DOOMED: RefCell<Option<Vec<Box<dyn Any>>>> = const { RefCell::new(None) };
}

/// A history can be a million nodes long, so it is dropped by a loop and not by recursion.
impl Drop for Node {
    fn drop(&mut self) {
        struct Finish;

        impl Drop for Finish {
            fn drop(&mut self) {
                drop(DOOMED.take());
            }
        }

        // Any of these can hold the last reference to another node.
        let parts: Box<dyn Any> = Box::new((
            mem::take(&mut self.inputs),
            mem::replace(&mut self.rule, Rule::Leaf),
            self.saved.get_mut().take(),
            mem::take(self.watchers.get_mut()),
        ));
        let is_outermost = DOOMED.try_with(|doomed| {
            let mut doomed = doomed.borrow_mut();
            let is_outermost = doomed.is_none();
            doomed.get_or_insert_default().push(parts);
            is_outermost
        });
        if is_outermost == Ok(true) {
            let _finish = Finish;
            while let Some(parts) = DOOMED.with_borrow_mut(|doomed| doomed.as_mut()?.pop()) {
                drop(parts);
            }
        }
    }
}

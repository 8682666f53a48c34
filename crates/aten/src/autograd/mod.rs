//! Gradients by reverse-mode differentiation, with PyTorch's rules.
//!
//! An op on a tensor that [requires a gradient](Tensor::requires_grad) records how its result was
//! made. [`Tensor::backward`] follows that history, and adds to the [`grad`](Tensor::grad) of each
//! leaf. [`grad`] returns gradients instead, and they can be differentiated again.
//!
//! ```
//! use aten::autograd::{self, BackwardOptions};
//!
//! let x = aten::tensor([1.0, 2.0], aten::Device::CPU)?.with_requires_grad(true)?;
//! x.pow(3)?.sum()?.backward()?;
//! assert_eq!(x.grad().unwrap().to_vec::<f32>()?, [3.0, 12.0]);
//!
//! let recorded = BackwardOptions::new().with_create_graph(true);
//! let slope = autograd::grad_with(&[x.pow(3)?.sum()?], &[&x], recorded)?;
//! let bend = autograd::grad(&[slope[0].sum()?], &[&x])?;
//! assert_eq!(bend[0].to_vec::<f32>()?, [6.0, 12.0]);
//! # Ok::<(), aten::Error>(())
//! ```
//!
//! A backward pass runs on the calling thread, with each op's part on the stream that the op ran on.
//! When it returns, the current stream comes after all of them.

mod engine;
mod function;
mod gradcheck;
mod streams;
mod sum;
mod window;

use std::fmt;
use std::sync::{Arc, Weak};

pub use self::function::{Context, Function};
pub use self::gradcheck::{GradcheckOptions, gradcheck, gradcheck_with};
use crate::base::op::{Op, bail, ensure};
pub use crate::tensor::history::pack::{Unpack, saved_tensors_hooks};
use crate::tensor::history::region::Region;
use crate::tensor::history::{Hook, Moment, Node, Shape};
use crate::{Result, Tensor, is_grad_enabled};

/// The optional arguments of a backward pass. A `&Tensor` converts to it, as the gradient to start from.
#[derive(Clone, Debug, Default)]
pub struct BackwardOptions<'a> {
    gradients: Vec<&'a Tensor>,
    retain_graph: Option<bool>,
    create_graph: bool,
    zeros_for_unused: bool,
}

impl<'a> BackwardOptions<'a> {
    /// Starts from a gradient of 1, frees what the ops saved, and records nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the gradient of the next output, with its sizes. Outputs of more than one element need one.
    #[must_use]
    #[doc(alias = "grad_outputs", alias = "grad_tensors")]
    pub fn with_gradient(mut self, gradient: &'a Tensor) -> Self {
        self.gradients.push(gradient);
        self
    }

    /// Keeps the tensors that the ops saved, so that another pass can go through them.
    #[must_use]
    pub fn with_retain_graph(mut self, retain_graph: bool) -> Self {
        self.retain_graph = Some(retain_graph);
        self
    }

    /// Records the pass itself, so that its gradients have history. The graph is then retained too.
    #[must_use]
    pub fn with_create_graph(mut self, create_graph: bool) -> Self {
        self.create_graph = create_graph;
        self
    }

    /// Makes [`grad_with`] give zeros for an input that no output depends on, and not an error.
    #[must_use]
    #[doc(alias = "allow_unused", alias = "materialize_grads")]
    pub fn with_zeros_for_unused(mut self, zeros_for_unused: bool) -> Self {
        self.zeros_for_unused = zeros_for_unused;
        self
    }
}

impl<'a> From<&'a Tensor> for BackwardOptions<'a> {
    fn from(gradient: &'a Tensor) -> Self {
        Self::new().with_gradient(gradient)
    }
}

impl Tensor {
    /// Adds the gradient of this tensor, which has one element, to the [`grad`](Self::grad) of every
    /// leaf in its history. See [`autograd`](crate::autograd).
    #[track_caller]
    pub fn backward(&self) -> Result<()> {
        backward(&[self])
    }

    /// [`backward`](Self::backward) with optional arguments.
    #[track_caller]
    pub fn backward_with<'a>(&self, options: impl Into<BackwardOptions<'a>>) -> Result<()> {
        backward_with(&[self], options)
    }

    /// Calls `hook` with this tensor's gradient in each backward pass, once that is complete. If it
    /// returns a tensor, that takes the gradient's place. It must not change the gradient in place.
    ///
    /// ```
    /// let x = aten::ones([], aten::Device::CPU)?.with_requires_grad(true)?;
    /// let clip = x.register_hook(|grad| grad.clamp(-1, 1).map(Some))?;
    /// (&x * 5)?.backward()?;
    /// assert_eq!(x.grad().unwrap().item::<f32>()?, 1.0);
    /// clip.remove();
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn register_hook(
        &self,
        hook: impl Fn(&Tensor) -> Result<Option<Tensor>> + Send + Sync + 'static,
    ) -> Result<HookHandle> {
        let (op, hook): (_, Hook) = (Op::new("register_hook"), Arc::new(hook));
        let edge = self.needed_edge(op, "the tensor")?;
        edge.node.add_hook(Moment::Found(edge.output), op, hook.clone());
        Ok(HookHandle { node: Arc::downgrade(&edge.node), hook })
    }

    /// Calls `hook` with this leaf in each backward pass, once the pass has added to its [`grad`](Self::grad).
    /// The hook may change or take that gradient.
    ///
    /// ```
    /// // A step of descent that never holds all the gradients at once.
    /// let w = aten::ones([], aten::Device::CPU)?.with_requires_grad(true)?;
    /// w.register_post_accumulate_grad_hook(|w| w.sub_(w.take_grad().unwrap()).map(drop))?;
    /// (&w * 5)?.backward()?;
    /// assert_eq!(w.item::<f32>()?, -4.0);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn register_post_accumulate_grad_hook(
        &self,
        hook: impl Fn(&Tensor) -> Result<()> + Send + Sync + 'static,
    ) -> Result<HookHandle> {
        let op = Op::new("register_post_accumulate_grad_hook");
        ensure!(op, self.is_leaf(), Autograd, "the tensor has history, and is not a leaf");
        let (edge, hook): (_, Hook) =
            (self.needed_edge(op, "the tensor")?, Arc::new(move |leaf| hook(leaf).and(Ok(None))));
        edge.node.add_hook(Moment::Kept, op, hook.clone());
        Ok(HookHandle { node: Arc::downgrade(&edge.node), hook })
    }
}

/// Removes a hook. Dropping the handle leaves the hook in place.
#[doc(alias = "RemovableHandle")]
pub struct HookHandle {
    node: Weak<Node>,
    hook: Hook,
}

impl HookHandle {
    /// Keeps later backward passes from calling the hook.
    pub fn remove(self) {
        self.node.upgrade().inspect(|node| node.remove_hook(&self.hook));
    }
}

impl fmt::Debug for HookHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HookHandle").finish_non_exhaustive()
    }
}

/// [`Tensor::backward`] of the sum of several outputs, in one pass.
#[track_caller]
pub fn backward(outputs: &[impl AsRef<Tensor>]) -> Result<()> {
    backward_with(outputs, BackwardOptions::new())
}

/// [`backward`] with optional arguments.
#[track_caller]
pub fn backward_with<'a>(
    outputs: &[impl AsRef<Tensor>],
    options: impl Into<BackwardOptions<'a>>,
) -> Result<()> {
    pass(Op::new("backward"), &borrowed(outputs), None, &options.into()).map(drop)
}

/// The gradient of the sum of `outputs` for each of `inputs`, which need not be leaves. No tensor's
/// [`grad`](Tensor::grad) changes.
#[track_caller]
pub fn grad(outputs: &[impl AsRef<Tensor>], inputs: &[impl AsRef<Tensor>]) -> Result<Vec<Tensor>> {
    grad_with(outputs, inputs, BackwardOptions::new())
}

/// [`grad`] with optional arguments.
#[track_caller]
pub fn grad_with<'a>(
    outputs: &[impl AsRef<Tensor>],
    inputs: &[impl AsRef<Tensor>],
    options: impl Into<BackwardOptions<'a>>,
) -> Result<Vec<Tensor>> {
    let (op, inputs, options) = (Op::new("grad"), borrowed(inputs), options.into());
    let found = pass(op, &borrowed(outputs), Some(&inputs), &options)?;
    let complete = |(index, gradient)| match gradient {
        Some(gradient) => Ok(gradient),
        None if options.zeros_for_unused => {
            op.composite(|| crate::zeros_like(inputs[index], crate::TensorOptions::new()))
        }
        None => {
            bail!(op, Autograd, "no output depends on input {index}; see `with_zeros_for_unused`")
        }
    };
    found.into_iter().enumerate().map(complete).collect()
}

/// Runs `work` without keeping the tensors that its ops save, and runs it again when a backward pass
/// needs them. That trades time for memory.
///
/// The second run draws the same random numbers, in a graph too, and has the same autocast. The closure
/// owns its tensors and modules, whose clones are only handles. It must call the same ops each time, on
/// this thread, and it is an error if a tensor that it reads has changed in between.
///
/// ```
/// let x = aten::randn([64], aten::Device::CPU)?.with_requires_grad(true)?;
/// let input = x.clone();
/// let y = aten::autograd::checkpoint(move || input.dropout(0.5))?;
/// y.sum()?.backward()?;
/// assert!((x.grad().unwrap() * &x)?.equal(&y)?);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn checkpoint<T>(work: impl Fn() -> Result<T> + Send + Sync + 'static) -> Result<T> {
    if is_grad_enabled() { Region::record(Op::new("checkpoint"), work) } else { work() }
}

fn borrowed(tensors: &[impl AsRef<Tensor>]) -> Vec<&Tensor> {
    tensors.iter().map(AsRef::as_ref).collect()
}

/// Checks the arguments of a backward pass, and runs it.
fn pass(
    op: Op,
    outputs: &[&Tensor],
    inputs: Option<&[&Tensor]>,
    options: &BackwardOptions<'_>,
) -> Result<Vec<Option<Tensor>>> {
    let (given, count) = (options.gradients.len(), outputs.len());
    ensure!(op, given <= count, InvalidArgument, "got {given} gradients for {count} outputs");
    let root = |(index, output): (usize, &&Tensor)| {
        let name = if count == 1 { "the tensor".into() } else { format!("output {index}") };
        let (edge, sizes) = (output.needed_edge(op, &name)?, output.sizes());
        let (dtype, given) = (output.dtype(), options.gradients.get(index));
        ensure!(
            op,
            dtype.is_complex() == given.is_some_and(|given| given.dtype().is_complex()),
            Dtype,
            "{name} is {dtype}; a complex output, and no other, needs to be given a complex gradient"
        );
        let gradient = op.composite(|| match given {
            Some(given) => given.to(dtype),
            None if output.numel() == 1 => crate::ones(sizes, output.options()),
            None => bail!(
                op,
                Autograd,
                "{name} has sizes {sizes:?} and is not a scalar; reduce it, or give its gradient"
            ),
        })?;
        Shape::of(output).check(op, &format!("the gradient of {name}"), &gradient)?;
        Ok((edge, gradient))
    };
    let roots = outputs.iter().enumerate().map(root).collect::<Result<_>>()?;
    let target =
        |(index, input): (usize, &&Tensor)| input.needed_edge(op, &format!("input {index}"));
    let targets =
        inputs.map(|inputs| inputs.iter().enumerate().map(target).collect()).transpose()?;
    let retains = options.retain_graph.unwrap_or(options.create_graph);
    engine::Engine { op, retains, creates: options.create_graph, targets }.run(roots)
}

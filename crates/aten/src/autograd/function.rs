//! Differentiable functions of the user's own.

use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, bail, ensure};
use crate::tensor::history::{Edge, Gradient, Node, Origin, Pass, Rule, Saved, Shape};
use crate::{Result, Tensor, no_grad};

/// A function from `INPUTS` tensors to `OUTPUTS` tensors, with a derivative of your own. Its other
/// arguments are its fields. Both passes may launch kernels of your own.
///
/// ```
/// use aten::autograd::{Context, Function};
/// use aten::{Result, Tensor};
///
/// /// Rounds, and lets the gradient through where the input is within the limit.
/// struct StraightThrough {
///     limit: f64,
/// }
///
/// impl Function<1> for StraightThrough {
///     fn forward(&self, context: &mut Context, [x]: [&Tensor; 1]) -> Result<[Tensor; 1]> {
///         context.save([x]);
///         Ok([x.round()?])
///     }
///
///     fn backward(&self, context: &Context, [grad]: [&Tensor; 1]) -> Result<[Option<Tensor>; 1]> {
///         let [x] = context.saved()?;
///         Ok([Some((grad * x.abs()?.le(self.limit))?)])
///     }
/// }
///
/// let x = aten::tensor([0.4, 7.0], aten::Device::CPU)?.with_requires_grad(true)?;
/// let [y] = StraightThrough { limit: 1.0 }.apply([&x])?;
/// y.sum()?.backward()?;
/// assert_eq!(x.grad().unwrap().to_vec::<f32>()?, [1.0, 0.0]);
/// # Ok::<(), aten::Error>(())
/// ```
pub trait Function<const INPUTS: usize, const OUTPUTS: usize = 1>: Send + Sync + 'static {
    /// Computes the outputs, with no history recorded. It must not change an input that requires a
    /// gradient.
    fn forward(
        &self,
        context: &mut Context,
        inputs: [&Tensor; INPUTS],
    ) -> Result<[Tensor; OUTPUTS]>;

    /// The gradient of each input, given those of the outputs, which are zeros where an output went
    /// unused. `None` means that an input has none. If this is written with tensor ops on saved inputs
    /// and outputs, it can be differentiated in turn.
    fn backward(
        &self,
        context: &Context,
        grads: [&Tensor; OUTPUTS],
    ) -> Result<[Option<Tensor>; INPUTS]>;

    /// Calls the function, and records it as one op.
    #[track_caller]
    fn apply(self, inputs: [&Tensor; INPUTS]) -> Result<[Tensor; OUTPUTS]>
    where
        Self: Sized,
    {
        let path = std::any::type_name::<Self>().split('<').next().unwrap_or_default();
        apply(Op::new(path.rsplit("::").next().unwrap_or(path)), self, inputs)
    }
}

/// What the forward pass of a [`Function`] leaves for its backward pass.
#[derive(Debug)]
pub struct Context {
    saved: Vec<Tensor>,
    needed: Vec<bool>,
}

impl Context {
    /// Keeps tensors for the backward pass, which fails if one of them has changed by then.
    #[doc(alias = "save_for_backward")]
    pub fn save<'a>(&mut self, tensors: impl IntoIterator<Item = &'a Tensor>) {
        self.saved.extend(tensors.into_iter().cloned());
    }

    /// The saved tensors, in order. It is an error unless there are `N`.
    #[track_caller]
    #[doc(alias = "saved_tensors")]
    pub fn saved<const N: usize>(&self) -> Result<[&Tensor; N]> {
        match <&[Tensor; N]>::try_from(&self.saved[..]) {
            Ok(saved) => Ok(saved.each_ref()),
            Err(_) => {
                let count = self.saved.len();
                bail!(
                    Op::new("saved"),
                    Autograd,
                    "expected {N} saved tensors, and there are {count}"
                )
            }
        }
    }

    /// Whether the gradient of the input with this number is of any use.
    #[doc(alias = "needs_input_grad")]
    pub fn needs_grad(&self, input: usize) -> bool {
        self.needed.get(input) == Some(&true)
    }
}

fn apply<const INPUTS: usize, const OUTPUTS: usize>(
    op: Op,
    function: impl Function<INPUTS, OUTPUTS>,
    inputs: [&Tensor; INPUTS],
) -> Result<[Tensor; OUTPUTS]> {
    let needed = inputs.map(Tensor::is_tracked);
    let versions = inputs.map(|input| input.array().storage().version());
    let mut context = Context { saved: Vec::new(), needed: needed.to_vec() };
    let outputs = no_grad(|| function.forward(&mut context, inputs))?;
    if !needed.contains(&true) {
        return Ok(outputs);
    }
    for index in (0..INPUTS).filter(|&index| needed[index]) {
        if let Some(writer) = inputs[index].array().storage().writer_since(versions[index]) {
            bail!(
                op,
                Autograd,
                "its input {index} requires a gradient, and was changed at {writer}"
            );
        }
    }

    let save = |tensor: &Tensor| {
        let is_input = inputs.iter().any(|input| input.id() == tensor.id());
        let origin = match outputs.iter().position(|output| output.id() == tensor.id()) {
            Some(output) if !is_input => Origin::Output(output),
            _ => Origin::Input(tensor.edge()),
        };
        Some(Saved::new(tensor.array(), origin))
    };
    let saved = context.saved.iter().map(save).collect();
    let shapes = outputs.each_ref().map(Shape::of);
    let rule = Rule::Custom(Box::new({
        let shapes = shapes.clone();
        move |pass| {
            let gradients = backward(op, &function, &shapes, pass)?;
            Ok(gradients.into_iter().map(|gradient| gradient.map(Gradient::Whole)).collect())
        }
    }));
    let node = Node::new(op, rule, inputs.map(Tensor::edge), shapes, saved);

    Ok(std::array::from_fn(|output| {
        let array = outputs[output].array().clone();
        let mut others = inputs.into_iter().chain(&outputs[..output]).chain(&outputs[output + 1..]);
        let tensor = match others.any(|other| other.array().is_alias_of(&array)) {
            true => Tensor::cut(array),
            false => Tensor::from_outside(array),
        };
        if is_continuous(tensor.dtype()) {
            tensor.set_edge(Edge { node: node.clone(), output });
        }
        tensor
    }))
}

fn backward<const INPUTS: usize, const OUTPUTS: usize>(
    op: Op,
    function: &impl Function<INPUTS, OUTPUTS>,
    shapes: &[Shape; OUTPUTS],
    Pass { grads, saved, wanted }: Pass<'_>,
) -> Result<[Option<Tensor>; INPUTS]> {
    let complete = |(grad, shape): (&Option<Tensor>, &Shape)| match grad {
        Some(grad) => Ok(grad.clone()),
        None => op.composite(|| crate::zeros(&shape.sizes, (shape.dtype, shape.device))),
    };
    let grads = grads.iter().zip(shapes).map(complete).collect::<Result<Vec<_>>>()?;
    let context =
        Context { saved: saved.iter().flatten().cloned().collect(), needed: wanted.to_vec() };
    let gradients = function.backward(&context, std::array::from_fn(|output| &grads[output]))?;
    for dtype in gradients.iter().flatten().map(Tensor::dtype) {
        ensure!(op, is_continuous(dtype), Dtype, "its backward pass gave a gradient of {dtype}");
    }
    Ok(gradients)
}

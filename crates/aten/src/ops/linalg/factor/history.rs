//! Derivatives for results that were found with no history.
//!
//! A primitive has a gradient for its first result alone. A factorisation needs one for each factor, and
//! must know which of them went unused, because their terms may divide by zero.

use std::array;

use crate::base::dispatch::is_continuous;
use crate::base::op::Op;
use crate::tensor::Keep;
use crate::tensor::history::{Edge, Gradient, Node, Origin, Pass, Rule, Saved, Shape};
use crate::{Result, Tensor};

/// The `outputs`, with history back to the `input`. Given the outputs' gradients, of which at least one
/// is there, and the tensors that are `kept`, `formula` gives the input's.
pub(super) fn recorded<const O: usize, const K: usize>(
    op: Op,
    input: &Tensor,
    outputs: [Tensor; O],
    kept: [Keep; K],
    formula: impl Fn([Option<&Tensor>; O], [&Tensor; K]) -> Result<Tensor> + Send + Sync + 'static,
) -> [Tensor; O] {
    let backward = move |pass: Pass<'_>| {
        let gradient = formula(array::from_fn(|at| pass.grads[at].as_ref()), saved(pass))?;
        Ok([Some(Gradient::Whole(gradient))].into_iter().collect())
    };
    attach(op, &[input], outputs, &kept, Rule::Formulas(Box::new(backward)))
}

/// The `solution` of a linear system, with history back to its matrix and its right side. `of_right` is
/// given its gradient and the tensors that are `kept`, and gives the right side's gradient. `of_matrix`
/// is given that instead, and gives the matrix's. Inputs after the first two can only be kept.
pub(super) fn recorded_solution<const K: usize>(
    op: Op,
    inputs: &[&Tensor],
    solution: Tensor,
    kept: [Keep; K],
    of_right: impl Fn(&Tensor, [&Tensor; K]) -> Result<Tensor> + Send + Sync + 'static,
    of_matrix: impl Fn(&Tensor, [&Tensor; K]) -> Result<Tensor> + Send + Sync + 'static,
) -> Tensor {
    let backward = move |pass: Pass<'_>| {
        let right = of_right(pass.grads[0].as_ref().expect("there is one result"), saved(pass))?;
        let matrix = pass.wanted[0].then(|| of_matrix(&right, saved(pass))).transpose()?;
        Ok([matrix, Some(right)].into_iter().map(|found| found.map(Gradient::Whole)).collect())
    };
    let [solution] = attach(op, inputs, [solution], &kept, Rule::Formulas(Box::new(backward)));
    solution
}

fn saved<const K: usize>(pass: Pass<'_>) -> [&Tensor; K] {
    array::from_fn(|at| pass.saved[at].as_ref().expect("all that is kept is there"))
}

fn attach<const O: usize>(
    op: Op,
    inputs: &[&Tensor],
    outputs: [Tensor; O],
    kept: &[Keep],
    rule: Rule,
) -> [Tensor; O] {
    if !inputs.iter().any(|input| input.is_tracked()) {
        return outputs;
    }
    let save = |keep: &Keep| match *keep {
        Keep::In(at) => Some(Saved::new(inputs[at].array(), Origin::Input(inputs[at].edge()))),
        Keep::Output(at) => Some(Saved::new(outputs[at].array(), Origin::Output(at))),
    };
    let (edges, shapes) = (inputs.iter().map(|input| input.edge()), outputs.iter().map(Shape::of));
    let node = Node::new(op, rule, edges, shapes, kept.iter().map(save).collect());
    array::from_fn(|output| {
        let tensor = Tensor::from_outside(outputs[output].array().clone());
        if is_continuous(tensor.dtype()) {
            tensor.set_edge(Edge { node: node.clone(), output });
        }
        tensor
    })
}

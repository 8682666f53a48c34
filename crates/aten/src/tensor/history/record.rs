//! Adding one call of a primitive to the history of its results.

use smallvec::{SmallVec, smallvec};

use super::derive::Formula;
use super::{
    Derivatives, Edge, Gradient, Gradients, Keep, Node, Origin, Pass, Rule, Saved, Shape, Slot,
    Slots, Window, region,
};
use crate::array::Array;
use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, bail, ensure};
use crate::tensor::Mode;
use crate::{MemoryFormat, Result, Scalar, Tensor};

/// What is taken note of before a primitive runs, and becomes a node if it succeeds.
pub(in crate::tensor) struct Recording {
    op: Op,
    /// Whether the first output is a tensor that the op writes.
    writes: bool,
    node: Option<Draft>,
}

struct Draft {
    formulas: Vec<Formula>,
    /// Those of the inputs, and then of the written tensor's old value.
    edges: SmallVec<[Option<Edge>; 4]>,
    /// An input that requires a gradient and has no formula.
    underived: Option<usize>,
    /// Each with its elements, if it is an input and is there.
    kept: Vec<(Keep, Option<Array>)>,
}

impl Recording {
    #[inline(never)]
    pub(in crate::tensor) fn begin(
        op: Op,
        slots: Slots<'_>,
        derive: &dyn Fn(&mut Derivatives<'_>),
    ) -> Result<Self> {
        let (mode, mut d) = (Mode::get(), Derivatives::new(slots));
        if mode.checkpointing {
            let read = (0..d.old()).filter_map(|input| d.tensor(input));
            read.for_each(|tensor| region::note_use(tensor, false));
        }
        let mut node = None;
        if mode.records() {
            d.written.map(|written| check_writable(op, written)).transpose()?;
            if (0..=d.old()).any(|input| d.needs(input)) {
                derive(&mut d);
                if !d.is_constant || d.needs(d.old()) {
                    node = Some(Draft::new(op, &mut d)?);
                }
            }
        }
        Ok(Self { op, writes: d.written.is_some(), node })
    }

    #[inline(never)]
    pub(in crate::tensor) fn finish(self, outputs: &[&Tensor]) -> Result<()> {
        let Self { op, writes, node } = self;
        if Mode::get().checkpointing {
            // A view makes no elements.
            let made = |tensor: &&&Tensor| writes || tensor.array().is_sole_owner();
            outputs.iter().filter(made).for_each(|tensor| region::note_use(tensor, true));
        }
        let (Some(draft), Some(result)) = (node, outputs.first()) else { return Ok(()) };
        if !is_continuous(result.dtype()) {
            return Ok(());
        }
        let edge = Edge { node: draft.into_node(op, outputs), output: 0 };
        match result.base().filter(|_| writes) {
            Some(base) => {
                let (rule, inputs) =
                    (Rule::Splice(Window::on(base, result)), [base.edge(), Some(edge)]);
                let node = Node::new(op, rule, inputs, [Shape::of(base)], Vec::new());
                base.set_edge(Edge { node, output: 0 });
            }
            None => result.set_edge(edge),
        }
        Ok(())
    }
}

/// Refuses a write that history could not describe.
fn check_writable(op: Op, tensor: &Tensor) -> Result<()> {
    let (root, what) = (tensor.root(), if tensor.base().is_some() { "a view of a" } else { "a" });
    ensure!(
        op,
        !(root.requires_grad() && root.is_leaf()),
        Autograd,
        "{what} leaf that requires a gradient cannot be changed in place; use `no_grad`, or a copy"
    );
    ensure!(
        op,
        !tensor.is_cut(),
        Autograd,
        "this view was made inside `no_grad` or a custom function, of a tensor with history, so it \
         can be changed in place only inside `no_grad`"
    );
    Ok(())
}

impl Draft {
    fn new(op: Op, d: &mut Derivatives<'_>) -> Result<Self> {
        let old = d.old();
        let edge = |input| match d.tensor(input) {
            _ if input < old && d.is_constant => None,
            // The splice gives the base of a view its gradient, even one of zero.
            Some(view) if input == old && view.base().is_some() && !d.derived.contains(&old) => {
                None
            }
            tensor => tensor?.edge(),
        };
        let edges: SmallVec<[_; 4]> = (0..=old).map(edge).collect();
        let mut underived: SmallVec<[_; 8]> = edges.iter().map(Option::is_some).collect();
        d.derived.iter().for_each(|&input| underived[input] = false);

        let elements = |input: usize| match d.inputs[input] {
            Slot::Read(tensor) if d.written.is_some_and(|out| out.is_alias_of(tensor)) => {
                op.deep_clone(tensor.array(), MemoryFormat::Preserve).map(Some)
            }
            Slot::Read(tensor) => Ok(Some(tensor.array().clone())),
            Slot::Number(Scalar::Complex(number)) => Ok(Some(Array::from_vec(vec![number], &[]))),
            Slot::Number(number) => Ok(Some(Array::from_vec(vec![number.cast::<f64>()], &[]))),
            Slot::Written(_) | Slot::Absent => Ok(None),
        };
        let kept = d.kept.iter().map(|&keep| match keep {
            Keep::In(input) => Ok((keep, elements(input)?)),
            Keep::Output(_) => Ok((keep, None)),
        });
        Ok(Self {
            kept: kept.collect::<Result<_>>()?,
            underived: underived[..old].iter().position(|&underived| underived),
            formulas: std::mem::take(&mut d.formulas),
            edges,
        })
    }

    fn into_node(self, op: Op, outputs: &[&Tensor]) -> std::sync::Arc<Node> {
        let Self { formulas, edges, underived, kept } = self;
        let save = |(keep, elements): (Keep, Option<Array>)| match keep {
            Keep::In(input) => Some(Saved::new(&elements?, Origin::Input(edges[input].clone()))),
            Keep::Output(0) => Some(Saved::new(outputs[0].array(), Origin::Output(0))),
            Keep::Output(other) => {
                Some(Saved::new(outputs.get(other)?.array(), Origin::Input(None)))
            }
        };
        let saved = kept.into_iter().map(save).collect();
        let backward = move |pass: Pass<'_>| {
            if let Some(input) = underived.filter(|&input| pass.wanted[input]) {
                bail!(op, Autograd, "it has no derivative for its input {input}; `detach` that");
            }
            let mut gradients: Gradients = smallvec![];
            gradients.resize_with(pass.wanted.len() - 1, || None);
            gradients.push(Some(Gradient::Zero));
            formulas.iter().try_for_each(|formula| formula(pass, &mut gradients))?;
            Ok(gradients)
        };
        Node::new(op, Rule::Formulas(Box::new(backward)), edges, [Shape::of(outputs[0])], saved)
    }
}

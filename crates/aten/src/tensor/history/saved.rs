//! [`Saved`], a tensor that an op keeps for its backward pass.

use std::sync::Arc;

use super::pack::{self, Unpack};
use super::region::{self, Region};
use super::{Edge, Node, Shape};
use crate::array::Array;
use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, bail};
use crate::tensor::is_grad_enabled;
use crate::{Result, Tensor, no_grad};

/// A tensor's elements and history as they were when an op ran.
#[derive(Clone)]
pub(crate) struct Saved {
    elements: Elements,
    origin: Origin,
}

#[derive(Clone)]
enum Elements {
    Here(Versioned),
    /// The one of this number that a checkpoint saves when it runs again.
    Later(Arc<Region>, usize),
    /// A user's function gives a tensor of this shape.
    Packed(Arc<(Unpack, Shape)>),
}

/// An array, with the version that its storage had.
#[derive(Clone)]
pub(super) struct Versioned(pub(super) Array, u64);

/// The history of a saved tensor.
#[derive(Clone)]
pub(crate) enum Origin {
    Input(Option<Edge>),
    /// A result of the node that saves it, which cannot hold an edge to itself.
    Output(usize),
}

impl Saved {
    pub(crate) fn new(array: &Array, origin: Origin) -> Self {
        let now = Versioned(array.clone(), array.storage().version());
        let elements = match region::take_over(&now) {
            Some((region, index)) => Elements::Later(region, index),
            None => pack::offer(array).map_or(Elements::Here(now), |unpack| {
                let shape = Shape::of(&Tensor::from_outside(array.clone()));
                Elements::Packed(Arc::new((unpack, shape)))
            }),
        };
        Self { elements, origin }
    }

    /// The tensor, for the backward pass `pass` through `node`. It has its history only if that pass
    /// is being recorded.
    pub(super) fn unpack(&self, pass: Op, node: &Arc<Node>) -> Result<Tensor> {
        let Versioned(array, version) = match &self.elements {
            Elements::Here(elements) => elements.clone(),
            Elements::Later(region, index) => region.saved(pass, *index)?,
            Elements::Packed(packed) => {
                let tensor = no_grad(&packed.0)?;
                packed.1.check(node.op, "the unpacked tensor", &tensor)?;
                Versioned(tensor.array().clone(), tensor.version())
            }
        };
        if let Some(writer) = array.storage().writer_since(version) {
            bail!(
                pass,
                Autograd,
                "a tensor of sizes {:?} that `{}` saved at {} was changed in place at {writer}",
                array.sizes(),
                node.op.name(),
                node.op.location()
            );
        }
        let tensor = Tensor::from_outside(array);
        match &self.origin {
            _ if !is_grad_enabled() || !is_continuous(tensor.dtype()) => {}
            Origin::Input(edge) => edge.iter().for_each(|edge| tensor.set_edge(edge.clone())),
            &Origin::Output(output) => tensor.set_edge(Edge { node: node.clone(), output }),
        }
        Ok(tensor)
    }
}

//! Advanced indexing: reading and writing through index tensors that broadcast together.

use smallvec::{SmallVec, smallvec};

use super::selection::{Direction, Lookup, Selection};
use crate::array::Array;
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::{self, Dims, Order};
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Out, Primitive};
use crate::{Result, Tensor};

/// The elements that the index tensors pick, one tensor for each of `dims`, which ascend.
pub(super) struct Index<'a> {
    pub(super) dims: &'a [usize],
}

impl Primitive for Index<'_> {
    type Inputs<'a> = (&'a Array, Vec<&'a Array>);
    type Output = Array;

    fn run(&self, op: Op, (input, indices): Self::Inputs<'_>) -> Result<Array> {
        let (selection, layouts) = selection(op, input, self.dims, &indices)?;
        shape::checked_numel(op, &selection.sizes)?;
        let order = shape::iteration_order(&selection.sizes, &layouts);
        let strides = shape::packed_strides(&selection.sizes, order);
        let out = op.allocate(selection.sizes.clone(), strides, input.dtype(), input.device())?;
        selection.read_into(op, &out).and(Ok(out))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (dims, sizes) = (Order::from_slice(self.dims), d.sizes(0));
        let indices = Vec::from_iter((1..d.old()).map(In));
        d.of_several([0], &indices, move |grad, indices, _| {
            let sums = crate::zeros(&sizes, grad.options())?;
            let put = IndexPut { dims: &dims, accumulate: true };
            Op::new("backward").call(put, (Out(&sums), present(indices), grad))?;
            Ok([Some(sums)])
        });
    }
}

/// Writes or adds values, which broadcast, to the elements that [`Index`] would read.
pub(super) struct IndexPut<'a> {
    pub(super) dims: &'a [usize],
    pub(super) accumulate: bool,
}

impl Primitive for IndexPut<'_> {
    type Inputs<'a> = (Out<&'a Array>, Vec<&'a Array>, &'a Array);
    type Output = ();

    fn run(&self, op: Op, (Out(out), indices, values): Self::Inputs<'_>) -> Result<()> {
        let (selection, _) = selection(op, out, self.dims, &indices)?;
        let (from, to) = (values.sizes(), &selection.sizes);
        let fits = shape::broadcasts_to(from, to);
        ensure!(op, fits, Shape, "values of sizes {from:?} do not broadcast to the indexed {to:?}");
        let direction = if self.accumulate { Direction::Add(1.0) } else { Direction::Write };
        selection.write(op, direction, values)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (dims, accumulate, values) =
            (Order::from_slice(self.dims), self.accumulate, d.old() - 1);
        let indices = Vec::from_iter((0..values).map(In));
        d.of_several([d.old(), values], &indices, move |grad, indices, wanted| {
            let (op, dims) = (Op::new("backward"), &dims[..]);
            let old = || {
                if accumulate {
                    return Ok(grad.clone());
                }
                let (rest, zero) = (grad.deep_clone()?, crate::zeros([], grad.options())?);
                op.call(IndexPut { dims, accumulate }, (Out(&rest), present(indices), &zero))
                    .and(Ok(rest))
            };
            let values = || op.call(Index { dims }, (grad, present(indices)));
            Ok([wanted[0].then(old).transpose()?, wanted[1].then(values).transpose()?])
        });
    }
}

fn present<'a>(kept: &[Option<&'a Tensor>]) -> Vec<&'a Tensor> {
    kept.iter().flatten().copied().collect()
}

/// The selection, and the strides that decide the layout of a copy of it in ATen.
fn selection<'a>(
    op: Op,
    view: &'a Array,
    dims: &[usize],
    indices: &[&Array],
) -> Result<(Selection<'a>, SmallVec<[Dims; 3]>)> {
    let mut common = Dims::new();
    for index in indices {
        let Ok(sizes) = shape::broadcast(op, &common, index.sizes()) else {
            let all: Vec<_> = indices.iter().map(|index| index.sizes()).collect();
            bail!(op, Shape, "index tensors of sizes {all:?} do not broadcast");
        };
        common = sizes;
    }

    let neighbours = dims.windows(2).all(|pair| pair[1] == pair[0] + 1);
    let place = if neighbours { dims[0] } else { 0 };
    let splice = |outer: &[i64], middle: &[i64]| -> Dims {
        let others = (0..view.rank()).filter(|dim| !dims.contains(dim));
        let mut result: Dims = others.map(|dim| outer[dim]).collect();
        result.insert_from_slice(place, middle);
        result
    };
    let zeros = [0; crate::MAX_RANK];
    let sizes = splice(view.sizes(), &common);
    let strides = splice(view.strides(), &zeros[..common.len()]);
    let padded = splice(&[1; crate::MAX_RANK], &common);

    let mut layouts: SmallVec<[Dims; 3]> = smallvec![strides.clone()];
    let mut lookups = SmallVec::<[Lookup; 1]>::new();
    for (dim, index) in dims.iter().zip(indices) {
        let lookup = Lookup::new(op, view, *dim, &op.expand(index, &common)?)?;
        let aligned = op.view(&lookup.index, &padded)?;
        layouts.push(shape::broadcast_strides(&padded, aligned.strides(), &sizes));
        lookups.push(lookup);
    }
    if lookups.iter().any(|other| other.index.strides() != lookups[0].index.strides()) {
        for Lookup { index, .. } in &mut lookups {
            *index = op.contiguous(index)?;
        }
    }
    let index_strides = splice(&zeros, lookups[0].index.strides());
    let selection = Selection { tensor: view, sizes, strides, lookups, index_strides, wraps: true };
    Ok((selection, layouts))
}

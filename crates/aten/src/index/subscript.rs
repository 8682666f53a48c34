//! Python-style indexing and assignment.

use smallvec::{SmallVec, smallvec};

use super::selection::{Direction, Lookup, Selection, scalar_like};
use super::{Indices, TensorIndex};
use crate::dispatch::COMPUTE;
use crate::iter::Arg;
use crate::op::{During, Op, bail, ensure};
use crate::ops::arithmetic::ADD;
use crate::ops::compare::WHERE;
use crate::shape::{self, Dims};
use crate::{Operand, Result, ScalarType, Tensor};

/// The optional arguments of [`Tensor::index_put_with_`].
#[derive(Clone, Copy, Debug, Default)]
pub struct IndexPutOptions {
    accumulate: bool,
}

impl IndexPutOptions {
    /// Overwrites the elements.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds to the elements, once for each time that the indices name them. Where they repeat, a
    /// GPU adds in any order, so floats may differ from run to run.
    #[must_use]
    pub fn with_accumulate(mut self, accumulate: bool) -> Self {
        self.accumulate = accumulate;
        self
    }
}

impl Tensor {
    /// Python's `x[indices]`, with PyTorch's rules. [`TensorIndex`] lists the items.
    ///
    /// Integers, ranges, new axes and an ellipsis give a view. Index tensors and masks give a copy:
    /// they broadcast together, and their dimensions stand where they were if they were neighbours,
    /// and else first. They may be on the CPU for a tensor on a GPU.
    ///
    /// A mask on a GPU decides the result's size, and an index tensor of rank 0 is read as an
    /// integer, so both wait for the device and are errors inside a capture. An index that is out
    /// of range is reported as for [`index_select`](Self::index_select).
    ///
    /// ```
    /// use aten::TensorIndex::{Ellipsis, NewAxis};
    /// use aten::{Device, Slice, Tensor};
    ///
    /// let x = aten::arange(12, Device::CPU)?.view([3, 4])?;
    /// assert_eq!(x.index((-1, 1..3))?.to_vec::<i64>()?, [9, 10]);
    /// assert_eq!(x.index((NewAxis, Ellipsis, Slice::from(..).with_step(2)))?.sizes(), [1, 3, 2]);
    ///
    /// let rows = Tensor::from_slice(&[2_i64, 0], [2])?;
    /// assert_eq!(x.index((&rows, 1))?.to_vec::<i64>()?, [9, 1]);
    ///
    /// x.index_put_(x.gt(9)?, 0)?;
    /// assert_eq!(x.index(2)?.to_vec::<i64>()?, [8, 9, 0, 0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "getitem", alias = "i")]
    pub fn index(&self, indices: impl Into<Indices>) -> Result<Tensor> {
        index(Op::new("index"), self, indices.into())
    }

    /// Python's `x[indices] = value`, for a scalar or a tensor that broadcasts to what
    /// [`index`](Self::index) would give.
    ///
    /// With index tensors or masks, a tensor must have this one's dtype. Where indices repeat, the
    /// last value wins on the CPU, and any of them on a GPU. Setting what a single mask picks to a
    /// single value does not wait for the device.
    #[track_caller]
    #[doc(alias = "setitem")]
    pub fn index_put_<'a>(
        &self,
        indices: impl Into<Indices>,
        value: impl Into<Operand<'a>>,
    ) -> Result<&Self> {
        self.index_put_with_(indices, value, IndexPutOptions::new())
    }

    /// [`index_put_`](Self::index_put_) with optional arguments.
    #[track_caller]
    pub fn index_put_with_<'a>(
        &self,
        indices: impl Into<Indices>,
        value: impl Into<Operand<'a>>,
        options: impl Into<IndexPutOptions>,
    ) -> Result<&Self> {
        put(Op::new("index_put_"), self, indices.into(), value.into().arg(), options.into())
            .and(Ok(self))
    }
}

fn index(op: Op, tensor: &Tensor, indices: Indices) -> Result<Tensor> {
    let subscript = Subscript::new(op, tensor, indices)?;
    if subscript.tensors.is_empty() {
        return Ok(subscript.view);
    }
    let (selection, layouts) = subscript.selection(op)?;
    shape::checked_numel(op, &selection.sizes)?;
    let order = shape::iteration_order(&selection.sizes, &layouts);
    let strides = shape::packed_strides(&selection.sizes, order);
    let out = op.allocate(selection.sizes.clone(), strides, tensor.dtype(), tensor.device())?;
    selection.read_into(op, &out).and(Ok(out))
}

fn put(
    op: Op,
    tensor: &Tensor,
    indices: Indices,
    value: Arg<'_>,
    IndexPutOptions { accumulate }: IndexPutOptions,
) -> Result<()> {
    let subscript = Subscript::new(op, tensor, indices)?;
    let (view, is_view) = (&subscript.view, subscript.tensors.is_empty());
    let value = match value {
        Arg::Scalar(value) if is_view && !accumulate => return op.fill(view, value),
        Arg::Scalar(value) => scalar_like(op, view, value)?,
        Arg::Tensor(value) => {
            // As in NumPy, leading dimensions of size 1 do not count.
            let ones = value.sizes().iter().take_while(|&&size| size == 1).count();
            value.keep_dims(|dim| dim >= ones)
        }
    };
    match (is_view, accumulate) {
        (true, false) => return op.copy(view, &value),
        (true, true) => return ADD.apply_into(op, view, &[view.arg(), value.arg()]),
        _ => {}
    }

    let value = if value.rank() == 0 { op.to(&value, view.device().into())? } else { value };
    if let [(dim, mask)] = &*subscript.tensors
        && is_mask(mask)
        && (value.rank(), value.dtype(), accumulate) == (0, view.dtype(), false)
        && COMPUTE.contains(&view.dtype())
    {
        let mut sizes = Dims::from_slice(mask.sizes());
        sizes.resize(view.rank() - dim, 1);
        let mask = op.view(&op.to(mask, (ScalarType::Bool, view.device()).into())?, &sizes)?;
        return WHERE.apply_into(op, view, &[mask.arg(), value.arg(), view.arg()]);
    }
    let (selection, _) = subscript.selection(op)?;
    let (from, to) = (value.sizes(), &selection.sizes);
    let fits = shape::broadcasts_to(from, to);
    ensure!(op, fits, Shape, "values of sizes {from:?} do not broadcast to the indexed {to:?}");
    selection.write(op, if accumulate { Direction::Add(1.0) } else { Direction::Write }, &value)
}

fn is_mask(tensor: &Tensor) -> bool {
    matches!(tensor.dtype(), ScalarType::Bool | ScalarType::Byte)
}

/// An index with its views taken, and its tensors still to apply.
struct Subscript {
    view: Tensor,
    /// Each index tensor or mask, with the first dimension of `view` that it is for.
    tensors: SmallVec<[(usize, Tensor); 2]>,
}

impl Subscript {
    fn new(op: Op, tensor: &Tensor, Indices(items): Indices) -> Result<Self> {
        let dims = items.iter().map(|item| match item {
            TensorIndex::Tensor(mask) if is_mask(mask) => mask.rank(),
            TensorIndex::Integer(_) | TensorIndex::Slice(_) | TensorIndex::Tensor(_) => 1,
            TensorIndex::NewAxis | TensorIndex::Ellipsis | TensorIndex::Bool(_) => 0,
        });
        let (named, rank): (usize, _) = (dims.sum(), tensor.rank());
        ensure!(
            op,
            named <= rank,
            Index,
            "{named} indices are too many for a tensor of rank {rank}"
        );
        let ellipses = items.iter().filter(|item| matches!(item, TensorIndex::Ellipsis)).count();
        ensure!(op, ellipses <= 1, Index, "expected at most one ellipsis, got {ellipses}");

        let mut subscript = Self { view: tensor.clone(), tensors: SmallVec::new() };
        let mut dim = 0;
        for item in items {
            dim += subscript.apply(op, dim, item, rank - named)?;
        }
        Ok(subscript)
    }

    /// Returns the number of the view's dimensions that the item leaves behind it.
    fn apply(&mut self, op: Op, dim: usize, item: TensorIndex, unnamed: usize) -> Result<usize> {
        let view = &mut self.view;
        match item {
            TensorIndex::Integer(index) => {
                *view = op.select(view, dim, index)?;
                return Ok(0);
            }
            TensorIndex::Slice(range) => *view = op.slice(view, dim, range)?,
            TensorIndex::NewAxis => *view = op.unsqueeze(view, dim)?,
            TensorIndex::Ellipsis => return Ok(unnamed),
            TensorIndex::Bool(keep) => {
                *view = op.unsqueeze(view, dim)?;
                let index = op.empty(&[keep.into()], ScalarType::Long, view.device())?;
                op.fill(&index, 0.into())?;
                self.tensors.push((dim, index));
            }
            TensorIndex::Tensor(mask) if is_mask(&mask) && mask.rank() == 0 => {
                *view = op.unsqueeze(view, dim)?;
                self.tensors.push((dim, op.unsqueeze(&mask, 0)?));
            }
            TensorIndex::Tensor(mask) if is_mask(&mask) => {
                let (sizes, covered) = (mask.sizes(), &view.sizes()[dim..dim + mask.rank()]);
                ensure!(
                    op,
                    sizes == covered,
                    Shape,
                    "a mask of sizes {sizes:?} is for {covered:?}"
                );
                let dims = mask.rank();
                self.tensors.push((dim, mask));
                return Ok(dims);
            }
            TensorIndex::Tensor(index) if index.rank() == 0 && index.dtype().is_integral() => {
                let index = op.item(&index)?.to().during(op)?;
                return self.apply(op, dim, TensorIndex::Integer(index), unnamed);
            }
            TensorIndex::Tensor(index) => self.tensors.push((dim, index)),
        }
        Ok(1)
    }

    /// One index tensor for each dimension that has one, on the view's device.
    fn index_tensors(&self, op: Op) -> Result<SmallVec<[(usize, Tensor); 2]>> {
        let (view, mut indices) = (&self.view, SmallVec::new());
        let near = |index: Tensor| match index.is_cpu() && view.is_cuda() {
            true => op.to(&index, view.device().into()),
            false => Ok(index),
        };
        for (first, tensor) in &self.tensors {
            if !is_mask(tensor) {
                indices.push((*first, near(tensor.clone())?));
                continue;
            }
            let places = near(op.nonzero(tensor)?)?;
            for (column, dim) in (*first..first + tensor.rank()).enumerate() {
                indices.push((dim, op.select(&places, 1, column as i64)?));
            }
        }
        Ok(indices)
    }

    /// The selection, and the strides that decide the layout of a copy of it in ATen.
    fn selection(&self, op: Op) -> Result<(Selection<'_>, SmallVec<[Dims; 3]>)> {
        let (view, indices) = (&self.view, self.index_tensors(op)?);
        let dims: shape::Order = indices.iter().map(|&(dim, _)| dim).collect();
        let mut common = Dims::new();
        for (_, index) in &indices {
            let Ok(sizes) = shape::broadcast(op, &common, index.sizes()) else {
                let all: Vec<_> = indices.iter().map(|(_, index)| index.sizes()).collect();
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
        for (dim, index) in &indices {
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
        let selection =
            Selection { tensor: view, sizes, strides, lookups, index_strides, wraps: true };
        Ok((selection, layouts))
    }
}

//! Python-style indexing and assignment.

use smallvec::SmallVec;

use super::advanced::{Index, IndexPut};
use super::scatter::promoted_by_autocast;
use super::{Indices, TensorIndex};
use crate::base::dispatch::COMPUTE;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::{Dims, Order};
use crate::tensor::{Input, Out};
use crate::{Operand, Result, ScalarType, Tensor};

/// The optional arguments of [`Tensor::index_put_with_`] and [`Tensor::put_with_`].
#[derive(Clone, Copy, Debug, Default)]
pub struct IndexPutOptions {
    pub(super) accumulate: bool,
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
    /// Python's `x[indices]`, with PyTorch's rules. [`TensorIndex`] lists the items, and
    /// [`indices!`](crate::indices!) also takes numbers and ranges of `usize`.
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
        let indices = indices.into();
        composite("index", |op| {
            let subscript = Subscript::new(op, self, indices)?;
            if subscript.tensors.is_empty() {
                return Ok(subscript.view);
            }
            let (dims, indices) = subscript.index_tensors()?;
            op.call(Index { dims: &dims }, (&subscript.view, Vec::from_iter(&indices)))
        })
    }

    /// A copy, after [`index_put_`](Self::index_put_).
    #[track_caller]
    pub fn index_put<'a>(
        &self,
        indices: impl Into<Indices>,
        value: impl Into<Operand<'a>>,
    ) -> Result<Tensor> {
        self.index_put_with(indices, value, IndexPutOptions::new())
    }

    /// [`index_put`](Self::index_put) with optional arguments.
    #[track_caller]
    pub fn index_put_with<'a>(
        &self,
        indices: impl Into<Indices>,
        value: impl Into<Operand<'a>>,
        options: impl Into<IndexPutOptions>,
    ) -> Result<Tensor> {
        let (indices, value, options) = (indices.into(), value.into(), options.into());
        let value = value.input()?;
        composite("index_put", |op| {
            let source = value.tensor().unwrap_or(self);
            let [out, source] = promoted_by_autocast(op, [self, source])?;
            let (out, value) =
                (out.deep_clone()?, value.tensor().map_or(value, |_| source.input()));
            put(op, &out, indices, value, options).and(Ok(out))
        })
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
        let (indices, value, options) = (indices.into(), value.into(), options.into());
        let value = value.input()?;
        composite("index_put_", |op| put(op, self, indices, value, options)).and(Ok(self))
    }
}

fn put(
    op: Op,
    tensor: &Tensor,
    indices: Indices,
    value: Input<'_>,
    IndexPutOptions { accumulate }: IndexPutOptions,
) -> Result<()> {
    let subscript = Subscript::new(op, tensor, indices)?;
    let (view, is_view) = (&subscript.view, subscript.tensors.is_empty());
    let value = match value {
        Input::Scalar(value) if is_view && !accumulate => return view.fill_(value).map(drop),
        Input::Scalar(value) => crate::full([], value, view.options())?,
        Input::Tensor(value) => {
            // As in NumPy, leading dimensions of size 1 do not count.
            let mut ones = value.sizes().iter().take_while(|&&size| size == 1);
            ones.try_fold(value.clone(), |value, _| value.squeeze(0))?
        }
    };
    match (is_view, accumulate) {
        (true, false) => return view.copy_(&value).map(drop),
        (true, true) => return view.add_(&value).map(drop),
        _ => {}
    }

    let value = if value.rank() == 0 { value.to(view.device())? } else { value };
    if let [(dim, mask)] = &*subscript.tensors
        && is_mask(mask)
        && (value.rank(), value.dtype(), accumulate) == (0, view.dtype(), false)
        && COMPUTE.contains(&view.dtype())
    {
        let mut sizes = Dims::from_slice(mask.sizes());
        sizes.resize(view.rank() - dim, 1);
        let mask = mask.to((ScalarType::Bool, view.device()))?.view(sizes)?;
        return crate::where_out(&mask, &value, view, view).map(drop);
    }
    let (dims, indices) = subscript.index_tensors()?;
    op.call(IndexPut { dims: &dims, accumulate }, (Out(view), Vec::from_iter(&indices), &value))
}

fn is_mask(tensor: &Tensor) -> bool {
    matches!(tensor.dtype(), ScalarType::Bool | ScalarType::Byte)
}

fn is_integer(tensor: &Tensor) -> bool {
    tensor.rank() == 0 && tensor.dtype().is_integral() && !is_mask(tensor)
}

/// An index with its views taken, and its tensors still to apply.
struct Subscript {
    view: Tensor,
    /// Each index tensor or mask, with the first dimension of `view` that it is for.
    tensors: SmallVec<[(usize, Tensor); 2]>,
}

impl Subscript {
    fn new(op: Op, tensor: &Tensor, indices: Indices) -> Result<Self> {
        let Indices { items, keeps_tensors } = indices;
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
            // As in Python, this gives a view. An integer has no gradient to lose.
            let item = match item {
                TensorIndex::Tensor(index) if !keeps_tensors && is_integer(&index) => {
                    TensorIndex::Integer(index.item()?)
                }
                item => item,
            };
            dim += subscript.apply(op, dim, item, rank - named)?;
        }
        Ok(subscript)
    }

    /// Returns the number of the view's dimensions that the item leaves behind it.
    fn apply(&mut self, op: Op, dim: usize, item: TensorIndex, unnamed: usize) -> Result<usize> {
        let view = &mut self.view;
        match item {
            TensorIndex::Integer(index) => {
                *view = view.select(dim as i64, index)?;
                return Ok(0);
            }
            TensorIndex::Slice(range) => *view = view.slice(dim as i64, range)?,
            TensorIndex::NewAxis => *view = view.unsqueeze(dim as i64)?,
            TensorIndex::Ellipsis => return Ok(unnamed),
            TensorIndex::Bool(keep) => {
                *view = view.unsqueeze(dim as i64)?;
                let index = crate::zeros([keep.into()], (ScalarType::Long, view.device()))?;
                self.tensors.push((dim, index));
            }
            TensorIndex::Tensor(mask) if is_mask(&mask) && mask.rank() == 0 => {
                *view = view.unsqueeze(dim as i64)?;
                self.tensors.push((dim, mask.unsqueeze(0)?));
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
            TensorIndex::Tensor(index) => self.tensors.push((dim, index)),
        }
        Ok(1)
    }

    /// The dimensions that have an index tensor, and those tensors, on the view's device.
    fn index_tensors(&self) -> Result<(Order, SmallVec<[Tensor; 2]>)> {
        let (view, mut dims, mut indices) = (&self.view, Order::new(), SmallVec::new());
        let near = |index: Tensor| match index.is_cpu() && view.is_cuda() {
            true => index.to(view.device()),
            false => Ok(index),
        };
        for (first, tensor) in &self.tensors {
            if !is_mask(tensor) {
                dims.push(*first);
                indices.push(near(tensor.clone())?);
                continue;
            }
            dims.extend(*first..first + tensor.rank());
            indices.extend(near(tensor.nonzero()?)?.unbind(1)?);
        }
        Ok((dims, indices))
    }
}

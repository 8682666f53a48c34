//! Views of a part of one dimension.

use crate::array::Array;
use crate::base::op::{Op, ensure};
use crate::tensor::history::{Place, Window};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, Slice, Tensor};

impl Tensor {
    /// The `length` entries of dimension `dim` from `start`, which counts from the end if negative.
    #[track_caller]
    pub fn narrow(&self, dim: i64, start: i64, length: i64) -> Result<Tensor> {
        let op = Op::new("narrow");
        let dim = op.axis(dim, self.rank())?;
        let size = self.sizes()[dim];
        let first = if start < 0 { start + size } else { start };
        ensure!(
            op,
            (0..=size).contains(&first) && (0..=size - first).contains(&length),
            Index,
            "start {start} and length {length} do not fit dimension {dim} of size {size}"
        );
        op.call_view(Part { dim, start: first, length, step: 1 }, self)
    }

    /// A range of dimension `dim`, by Python's rules: negative bounds count from the end, and
    /// bounds past either end are clipped.
    ///
    /// ```
    /// use aten::Slice;
    ///
    /// let x = aten::arange(6, aten::Device::CPU)?;
    /// assert_eq!(x.slice(0, -2..)?.to_vec::<i64>()?, [4, 5]);
    /// assert_eq!(x.slice(0, Slice::from(1..100).with_step(2))?.to_vec::<i64>()?, [1, 3, 5]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn slice(&self, dim: i64, range: impl Into<Slice>) -> Result<Tensor> {
        let op = Op::new("slice");
        let dim = op.axis(dim, self.rank())?;
        let (span, step) = range.into().resolve(self.sizes()[dim]);
        ensure!(op, step > 0, InvalidArgument, "expected a positive step, got {step}");
        let length = div_ceil(span.end - span.start, step);
        op.call_view(Part { dim, start: span.start, length, step }, self)
    }

    /// Entry `index` of dimension `dim`, without that dimension.
    #[track_caller]
    pub fn select(&self, dim: i64, index: i64) -> Result<Tensor> {
        let op = Op::new("select");
        let dim = op.axis(dim, self.rank())?;
        let size = self.sizes()[dim];
        let exists = (-size..size).contains(&index);
        ensure!(op, exists, Index, "index {index} is out of range for size {size}");
        op.call_view(Entry { dim, index: if index < 0 { index + size } else { index } }, self)
    }

    /// Cuts dimension `dim` into parts of `split_size`. The last may be shorter.
    #[track_caller]
    pub fn split(&self, split_size: i64, dim: i64) -> Result<Vec<Tensor>> {
        let op = Op::new("split");
        let dim = op.axis(dim, self.rank())?;
        let size = self.sizes()[dim];
        ensure!(
            op,
            split_size > 0 || (split_size, size) == (0, 0),
            InvalidArgument,
            "cannot split size {size} into parts of {split_size}"
        );
        split(op, self, dim, split_size, div_ceil(size, split_size.max(1)).max(1))
    }

    /// Cuts dimension `dim` into parts of the given sizes, which must add up to its size.
    #[track_caller]
    pub fn split_with_sizes(&self, sizes: impl AsRef<[i64]>, dim: i64) -> Result<Vec<Tensor>> {
        let (op, sizes) = (Op::new("split_with_sizes"), sizes.as_ref());
        let dim = op.axis(dim, self.rank())?;
        let size = self.sizes()[dim];
        let total = sizes.iter().try_fold(0_i64, |sum, &n| sum.checked_add(n).filter(|_| n >= 0));
        ensure!(op, total == Some(size), Shape, "cannot split size {size} into parts of {sizes:?}");
        let mut end = 0;
        let parts = sizes.iter().map(|&length| {
            end += length;
            op.call_view(Part { dim, start: end - length, length, step: 1 }, self)
        });
        parts.collect()
    }

    /// Cuts dimension `dim` into at most `chunks` parts of one size. The last may be shorter.
    #[track_caller]
    pub fn chunk(&self, chunks: i64, dim: i64) -> Result<Vec<Tensor>> {
        let op = Op::new("chunk");
        let dim = op.axis(dim, self.rank())?;
        ensure!(op, chunks > 0, InvalidArgument, "expected at least one chunk, got {chunks}");
        let size = self.sizes()[dim];
        let length = div_ceil(size, chunks);
        split(op, self, dim, length, if size == 0 { chunks } else { div_ceil(size, length) })
    }

    /// Every entry of dimension `dim`, as [`select`](Self::select) gives it.
    #[track_caller]
    pub fn unbind(&self, dim: i64) -> Result<Vec<Tensor>> {
        let op = Op::new("unbind");
        let dim = op.axis(dim, self.rank())?;
        views(op, self.sizes()[dim], |index| op.call_view(Entry { dim, index }, self))
    }
}

/// `length` entries of `dim`, `step` apart from `start`, all of which exist.
struct Part {
    dim: usize,
    start: i64,
    length: i64,
    step: i64,
}

impl Primitive for Part {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    #[inline]
    fn run(&self, _: Op, input: Self::Inputs<'_>) -> Result<Array> {
        Ok(input.part(self.dim, self.start, self.length, self.step))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        within(d, self.dim, self.start, |part| {
            part.sizes[self.dim] = self.length;
            part.strides[self.dim] = part.strides[self.dim].saturating_mul(self.step);
        });
    }
}

/// One entry of `dim`, which exists, without that dimension.
struct Entry {
    dim: usize,
    index: i64,
}

impl Primitive for Entry {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    #[inline]
    fn run(&self, _: Op, input: Self::Inputs<'_>) -> Result<Array> {
        Ok(input.entry(self.dim, self.index))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        within(d, self.dim, self.index, |part| {
            part.sizes.remove(self.dim);
            part.strides.remove(self.dim);
        });
    }
}

/// The derivative of a view that starts at entry `start` of `dim`, and is otherwise as `narrow` makes it.
fn within(d: &mut Derivatives<'_>, dim: usize, start: i64, narrow: impl FnOnce(&mut Place)) {
    let Some(whole) = d.tensor(0).map(Place::packed) else { return };
    let mut part = Place { offset: start.saturating_mul(whole.strides[dim]), ..whole.clone() };
    narrow(&mut part);
    let window = Window { whole, part };
    d.of(0, [], move |grad, []| Ok(window.around(grad)));
}

fn split(op: Op, tensor: &Tensor, dim: usize, length: i64, count: i64) -> Result<Vec<Tensor>> {
    views(op, count, |index| {
        let start = index * length;
        op.call_view(
            Part { dim, start, length: length.min(tensor.sizes()[dim] - start), step: 1 },
            tensor,
        )
    })
}

/// Collects `count` views. An expanded or empty tensor can ask for more than memory holds.
pub(super) fn views(
    op: Op,
    count: i64,
    view: impl Fn(i64) -> Result<Tensor>,
) -> Result<Vec<Tensor>> {
    let mut views = op.reserve(count as usize)?;
    for index in 0..count {
        views.push(view(index)?);
    }
    Ok(views)
}

fn div_ceil(size: i64, part: i64) -> i64 {
    (size as u64).div_ceil(part as u64) as i64
}

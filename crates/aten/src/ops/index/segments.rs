//! segment_reduce, which reduces runs of neighbouring entries.

use super::ScatterReduction;
use super::selection::INDEX_DTYPES;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::Dims;
use crate::{Result, ScalarType, Tensor};

/// Where the segments of a dimension are. Each is an int64 or int32 tensor, whose last dimension goes over
/// the segments. Any before it are those of the data.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Segments<'a> {
    /// The length of each segment. They add up to the size of the dimension.
    Lengths(&'a Tensor),
    /// The start of each segment, and then the end of the last.
    Offsets(&'a Tensor),
}

/// The optional arguments of [`Tensor::segment_reduce_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct SegmentReduceOptions {
    initial: Option<f64>,
    unchecked: bool,
}

impl SegmentReduceOptions {
    /// Checks the segments, and gives one with no entries the reduction's identity, or NaN for a mean.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts each reduction from this value. It does not count towards the length of a mean.
    #[must_use]
    pub fn with_initial(mut self, initial: f64) -> Self {
        self.initial = Some(initial);
        self
    }

    /// Does not check that no length is negative and that they add up, so a GPU is not waited for. A
    /// segment that ends outside the dimension is still an error.
    #[must_use]
    #[doc(alias = "unsafe")]
    pub fn with_unchecked(mut self, unchecked: bool) -> Self {
        self.unchecked = unchecked;
        self
    }
}

impl Tensor {
    /// Reduces each segment of a dimension of this floating-point tensor to one entry. That dimension is
    /// the last that `segments` has. It is made of [`scatter_reduce`](Self::scatter_reduce), and is as
    /// deterministic as that.
    ///
    /// On a GPU this waits to check the segments, unless it is
    /// [unchecked](SegmentReduceOptions::with_unchecked).
    #[track_caller]
    pub fn segment_reduce(&self, reduce: ScatterReduction, segments: Segments) -> Result<Tensor> {
        self.segment_reduce_with(reduce, segments, SegmentReduceOptions::new())
    }

    /// [`segment_reduce`](Self::segment_reduce) with optional arguments.
    #[track_caller]
    pub fn segment_reduce_with(
        &self,
        reduce: ScatterReduction,
        segments: Segments,
        options: impl Into<SegmentReduceOptions>,
    ) -> Result<Tensor> {
        let SegmentReduceOptions { initial, unchecked } = options.into();
        composite("segment_reduce", |op| {
            op.check_floating(self.dtype())?;
            let [offsets, lengths] = bounds(op, self, segments, unchecked)?;
            let (axis, count) = (offsets.dim() - 1, lengths.size(-1)?);
            let aligned = |tensor: Tensor| {
                (tensor.dim()..self.dim()).try_fold(tensor, |tensor, _| tensor.unsqueeze(-1))
            };

            // The segments count from 1, so that there is a place for the entries on each side of them.
            let mut sizes = Dims::from_slice(self.sizes());
            let size = sizes[axis as usize];
            sizes[axis as usize] = size.saturating_add(1);
            let marks = crate::zeros(&sizes[..offsets.rank()], offsets.options())?;
            marks.scatter_add_(axis, &offsets, &crate::ones_like(&offsets, ScalarType::Long)?)?;
            let owners =
                aligned(marks.narrow(axis, 0, size)?.cumsum(axis)?)?.expand(self.sizes())?;

            let (how, identity) = match reduce {
                ScatterReduction::Sum | ScatterReduction::Mean => (ScatterReduction::Sum, 0.0),
                ScatterReduction::Prod => (reduce, 1.0),
                ScatterReduction::Amax => (reduce, f64::NEG_INFINITY),
                ScatterReduction::Amin => (reduce, f64::INFINITY),
            };
            sizes[axis as usize] = count.saturating_add(2);
            let data = self.to(self.dtype().op_math())?;
            let all = crate::full([], identity, data.options())?.expand(sizes)?;
            let found = all.scatter_reduce(axis, &owners, &data, how)?.narrow(axis, 1, count)?;

            let start = initial.unwrap_or(identity);
            let out = match reduce {
                ScatterReduction::Sum => found + start,
                ScatterReduction::Prod => found * start,
                ScatterReduction::Amax => found.clamp_min(start),
                ScatterReduction::Amin => found.clamp_max(start),
                ScatterReduction::Mean => {
                    (found + start)? / aligned(lengths.clamp_min(i64::from(initial.is_some()))?)?
                }
            };
            out?.to(self.dtype())
        })
    }
}

/// The offsets and the lengths, as int64.
fn bounds(op: Op, data: &Tensor, segments: Segments, unchecked: bool) -> Result<[Tensor; 2]> {
    let (Segments::Lengths(given) | Segments::Offsets(given)) = segments;
    let (sizes, own, dtype) = (data.sizes(), given.sizes(), given.dtype());
    ensure!(op, INDEX_DTYPES.contains(&dtype), Dtype, "expected int64 segments, got {dtype}");
    op.check_same_device(data.array(), given.array())?;
    let axis = own.len().saturating_sub(1);
    let fits = (1..=sizes.len()).contains(&own.len()) && own[..axis] == sizes[..axis];
    ensure!(op, fits, Shape, "segments of sizes {own:?} do not fit data of sizes {sizes:?}");

    let given = given.to(ScalarType::Long)?;
    let [offsets, lengths] = match segments {
        Segments::Lengths(_) => [given.cumsum(-1)?.constant_pad_nd([1, 0], 0)?, given],
        Segments::Offsets(_) => {
            ensure!(op, own[axis] > 0, Shape, "offsets of sizes {own:?} have no end");
            let lengths = (given.slice(-1, 1..)? - given.slice(-1, ..-1)?)?;
            [given, lengths]
        }
    };
    if !unchecked && !lengths.is_empty() {
        let (least, size) = (lengths.amin()?.item::<i64>()?, sizes[axis]);
        ensure!(op, least >= 0, InvalidArgument, "a segment cannot have the length {least}");
        let add_up = matches!(segments, Segments::Offsets(_))
            || offsets.select(-1, -1)?.eq(size)?.all()?.item::<bool>()?;
        ensure!(op, add_up, InvalidArgument, "the lengths do not add up to the size {size}");
    }
    Ok([offsets, lengths])
}

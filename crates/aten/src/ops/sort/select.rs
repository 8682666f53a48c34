//! One element of each line, chosen by its place in the order: kthvalue, the medians and mode.

use super::unique::run_starts;
use super::{Placed, sort_rows};
use crate::array::Array;
use crate::base::op::{Op, composite, ensure};
use crate::tensor::{Derivatives, Keep, Primitive, RESULT};
use crate::{MemoryFormat, ReduceOptions, Result, ScalarType, Tensor, arange, full, r#where};

/// The optional arguments of [`Tensor::kthvalue_with`], [`Tensor::median_dim`],
/// [`Tensor::nanmedian_dim`] and [`Tensor::mode_with`]. It converts from a dimension.
#[derive(Clone, Copy, Debug)]
pub struct OrderOptions {
    dim: i64,
    keepdim: bool,
}

impl OrderOptions {
    /// Along the last dimension, which is not kept.
    pub fn new() -> Self {
        Self { dim: -1, keepdim: false }
    }

    /// Sets the dimension to choose along.
    #[must_use]
    pub fn with_dim(mut self, dim: i64) -> Self {
        self.dim = dim;
        self
    }

    /// Leaves the dimension in the results, with size 1.
    #[must_use]
    pub fn with_keepdim(mut self, keepdim: bool) -> Self {
        self.keepdim = keepdim;
        self
    }
}

impl Default for OrderOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<i64> for OrderOptions {
    fn from(dim: i64) -> Self {
        Self::new().with_dim(dim)
    }
}

impl Tensor {
    /// The `k`th least element along the last dimension, counted from 1, and its int64 index. They are
    /// what [`sort`](Self::sort) has at that place.
    #[track_caller]
    pub fn kthvalue(&self, k: i64) -> Result<(Tensor, Tensor)> {
        self.kthvalue_with(k, OrderOptions::new())
    }

    /// [`kthvalue`](Self::kthvalue) with optional arguments.
    #[track_caller]
    pub fn kthvalue_with(
        &self,
        k: i64,
        options: impl Into<OrderOptions>,
    ) -> Result<(Tensor, Tensor)> {
        let options = options.into();
        composite("kthvalue", |op| choose(op, self, options, |rows| op.call(Kth(k), rows)))
    }

    /// The middle one of all the elements, or the lesser of the middle two. It is NaN if any element
    /// is, or if there are none. For the mean of the middle two, see [`quantile`](Self::quantile).
    ///
    /// ```
    /// let x = aten::Tensor::from_slice(&[9, 1, 4, 7], [4])?;
    /// assert_eq!(x.median()?.item::<i32>()?, 4);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn median(&self) -> Result<Tensor> {
        composite("median", |op| of_all(op, self, middle))
    }

    /// The [`median`](Self::median) along one dimension, and its int64 index, which is that of the first
    /// NaN if there is one. This is PyTorch's `median(dim)`.
    #[track_caller]
    pub fn median_dim(&self, options: impl Into<OrderOptions>) -> Result<(Tensor, Tensor)> {
        let options = options.into();
        composite("median", |op| choose(op, self, options, |rows| middle(op, rows)))
    }

    /// The [`median`](Self::median) of the elements that are not NaN.
    #[track_caller]
    pub fn nanmedian(&self) -> Result<Tensor> {
        composite("nanmedian", |op| of_all(op, self, middle_number))
    }

    /// The [`nanmedian`](Self::nanmedian) along one dimension, and its int64 index. This is PyTorch's
    /// `nanmedian(dim)`.
    #[track_caller]
    pub fn nanmedian_dim(&self, options: impl Into<OrderOptions>) -> Result<(Tensor, Tensor)> {
        let options = options.into();
        composite("nanmedian", |op| choose(op, self, options, |rows| middle_number(op, rows)))
    }

    /// The most frequent element along the last dimension, and the int64 index of its last occurrence.
    /// Of equally frequent elements it takes the least. No NaN equals another.
    #[track_caller]
    pub fn mode(&self) -> Result<(Tensor, Tensor)> {
        self.mode_with(OrderOptions::new())
    }

    /// [`mode`](Self::mode) with optional arguments.
    #[track_caller]
    pub fn mode_with(&self, options: impl Into<OrderOptions>) -> Result<(Tensor, Tensor)> {
        let options = options.into();
        composite("mode", |op| choose(op, self, options, most_frequent))
    }
}

/// The elements at the indices that `find` gives. It works along a last dimension that has entries, and
/// leaves that with size 1.
fn choose(
    op: Op,
    x: &Tensor,
    OrderOptions { dim, keepdim }: OrderOptions,
    find: impl FnOnce(&Tensor) -> Result<Tensor>,
) -> Result<(Tensor, Tensor)> {
    op.wrap_dim(dim, x.rank())?;
    let (lines, sizes) = (if x.rank() == 0 { x.view([1])? } else { x.clone() }, x.sizes());
    let has_entries = lines.size(dim)? > 0;
    ensure!(
        op,
        has_entries,
        Shape,
        "cannot reduce dimension {dim} of sizes {sizes:?}: it is empty"
    );
    let indices = find(&lines.detach().transpose(dim, -1)?)?.transpose(dim, -1)?.contiguous()?;
    let values = lines.gather(dim, &indices)?;
    match keepdim && x.rank() > 0 {
        true => Ok((values, indices)),
        false => Ok((values.squeeze(dim)?, indices.squeeze(dim)?)),
    }
}

fn along_rows() -> ReduceOptions {
    ReduceOptions::from(-1).with_keepdim(true)
}

fn middle(op: Op, rows: &Tensor) -> Result<Tensor> {
    if rows.is_cuda()
        && rows.dtype().is_floating_point()
        && let Some(index) = op.call(ShortMedian, rows)?
    {
        return Ok(index);
    }
    let index = op.call(Kth((rows.size(-1)? - 1) / 2 + 1), rows)?;
    if !rows.dtype().is_floating_point() {
        return Ok(index);
    }
    let (greatest, first) = rows.max_dim(along_rows())?;
    r#where(&greatest.isnan()?, first, index)
}

fn middle_number(op: Op, rows: &Tensor) -> Result<Tensor> {
    if !rows.dtype().is_floating_point() {
        return middle(op, rows);
    }
    let numbers = rows.eq(rows)?.count_nonzero_with(along_rows())?;
    rows.argsort()?.gather(-1, &(numbers - 1)?.clamp_min(0)?.floor_divide(2)?)
}

fn most_frequent(rows: &Tensor) -> Result<Tensor> {
    let (sorted, order) = rows.sort()?;
    if rows.is_empty() {
        return order.slice(-1, ..1);
    }
    let positions = arange(rows.size(-1)?, rows.device())?;
    let (starts, _) = r#where(&run_starts(&sorted)?, &positions, 0)?.cummax(-1)?;
    order.gather(-1, &(positions - starts)?.argmax_with(along_rows())?)
}

/// The one among all the elements that `find` chooses.
fn of_all(op: Op, x: &Tensor, find: fn(Op, &Tensor) -> Result<Tensor>) -> Result<Tensor> {
    if x.is_empty() {
        return full([], f64::NAN, (ScalarType::Float, x.device()))?.to(x.dtype());
    }
    let flat = x.detach().reshape([-1])?;
    let value = flat.gather(0, &find(op, &flat)?)?.squeeze(0)?;
    op.call(OneOf, (x, &value))
}

/// The index of the `k`th least element of each row.
struct Kth(i64);

impl Primitive for Kth {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, rows: Self::Inputs<'_>) -> Result<Array> {
        let (k, size) = (self.0, rows.row_length() as i64);
        if rows.dtype() == ScalarType::Bool {
            return Err(op.unsupported(rows.dtype()));
        }
        let fits = (1..=size).contains(&k);
        ensure!(
            op,
            fits,
            InvalidArgument,
            "k = {k} is out of range for a dimension of size {size}"
        );
        if rows.is_cuda() {
            return on_gpu!(op, super::gpu::kth(op, rows, k as usize));
        }
        let (_, first) = sort_rows(op, rows, k, false, Placed::Last)?;
        op.deep_clone(&first.part(rows.rank() - 1, k - 1, 1, 1), MemoryFormat::Contiguous)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

/// [`middle`] in two launches, if a GPU can do that.
struct ShortMedian;

impl Primitive for ShortMedian {
    type Inputs<'a> = &'a Array;
    type Output = Option<Array>;

    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    fn run(&self, op: Op, rows: Self::Inputs<'_>) -> Result<Option<Array>> {
        on_gpu!(op, super::gpu::short_median(op, rows))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

/// A copy of the second input, which is one of the first's elements. All that equal it share its
/// gradient.
struct OneOf;

impl Primitive for OneOf {
    type Inputs<'a> = (&'a Array, &'a Array);
    type Output = Array;

    fn run(&self, op: Op, (_, value): Self::Inputs<'_>) -> Result<Array> {
        op.deep_clone(value, MemoryFormat::Contiguous)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.of(0, [Keep::In(0), RESULT], |grad, [x, value]| {
            let is_tied = (x.eq(value)? | (x.isnan()? & value.isnan()))?;
            r#where(&is_tied, grad / is_tied.count_nonzero(), 0)
        });
    }
}

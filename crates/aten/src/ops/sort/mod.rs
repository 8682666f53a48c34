//! sort, argsort and topk, and the ops that rest on order: medians, searches, distinct elements and
//! histograms.
//!
//! Note [Sorting by keys]
//!
//! Kernels never compare elements. [`Order`] turns an element's bits into an unsigned key that
//! rises in the wanted order, with one key for every NaN and one for both zeros. A key and its
//! index make an entry, and no two entries of a row are equal. So any algorithm gives the stable
//! order, every device gives the same one, and topk is the start of a sort.

mod cpu;
#[cfg(feature = "cuda")]
mod gpu;
mod histogram;
mod quantile;
mod radix;
mod search;
mod select;
mod unique;

use bytemuck::NoUninit;
use half::{bf16, f16};

pub use self::histogram::{BincountOptions, Bins, HistogramOptions};
pub use self::quantile::{QuantileInterpolation, QuantileOptions};
pub use self::search::SearchOptions;
pub use self::select::OrderOptions;
pub use self::unique::UniqueOptions;
use crate::array::Array;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::Dims;
use crate::tensor::{Derivatives, Keep, Primitive};
use crate::{Result, ScalarType, Tensor};

#[cfg(feature = "cuda")]
pub(super) static KERNELS: &[&crate::gpu::Kernels] =
    &[&gpu::NETWORK, &gpu::RADIX, &gpu::SELECT, &gpu::LEAST, &search::SEARCH];

/// The optional arguments of [`Tensor::sort_with`] and [`Tensor::argsort_with`].
#[derive(Clone, Copy, Debug)]
pub struct SortOptions {
    dim: i64,
    descending: bool,
}

impl SortOptions {
    /// Ascending, along the last dimension.
    pub fn new() -> Self {
        Self { dim: -1, descending: false }
    }

    /// Sets the dimension to sort along.
    #[must_use]
    pub fn with_dim(mut self, dim: i64) -> Self {
        self.dim = dim;
        self
    }

    /// Puts the greatest first. Equal elements still keep their order.
    #[must_use]
    pub fn with_descending(mut self, descending: bool) -> Self {
        self.descending = descending;
        self
    }
}

impl From<i64> for SortOptions {
    fn from(dim: i64) -> Self {
        Self::new().with_dim(dim)
    }
}

impl Default for SortOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// The optional arguments of [`Tensor::topk_with`].
#[derive(Clone, Copy, Debug)]
pub struct TopkOptions {
    dim: i64,
    largest: bool,
}

impl TopkOptions {
    /// The greatest, along the last dimension.
    pub fn new() -> Self {
        Self { dim: -1, largest: true }
    }

    /// Sets the dimension to choose along.
    #[must_use]
    pub fn with_dim(mut self, dim: i64) -> Self {
        self.dim = dim;
        self
    }

    /// With `false`, takes the least elements, in ascending order.
    #[must_use]
    pub fn with_largest(mut self, largest: bool) -> Self {
        self.largest = largest;
        self
    }
}

impl From<i64> for TopkOptions {
    fn from(dim: i64) -> Self {
        Self::new().with_dim(dim)
    }
}

impl Default for TopkOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl Tensor {
    /// The elements in ascending order along the last dimension, and the int64 indices that they
    /// came from. The sort is stable, and NaN is greater than any number.
    ///
    /// ```
    /// let x = aten::Tensor::from_slice(&[3.0, f32::NAN, 1.0, 3.0], [4])?;
    /// let (values, indices) = x.sort()?;
    /// assert_eq!(values.to_vec::<f32>()?[..3], [1.0, 3.0, 3.0]);
    /// assert_eq!(indices.to_vec::<i64>()?, [2, 0, 3, 1]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "msort")]
    pub fn sort(&self) -> Result<(Tensor, Tensor)> {
        self.sort_with(SortOptions::new())
    }

    /// [`sort`](Self::sort) with optional arguments.
    #[track_caller]
    pub fn sort_with(&self, options: impl Into<SortOptions>) -> Result<(Tensor, Tensor)> {
        let SortOptions { dim, descending } = options.into();
        Op::new("sort").call(Sort { dim, descending, first: None }, self)
    }

    /// The indices of [`sort`](Self::sort).
    #[track_caller]
    pub fn argsort(&self) -> Result<Tensor> {
        self.argsort_with(SortOptions::new())
    }

    /// [`argsort`](Self::argsort) with optional arguments.
    #[track_caller]
    pub fn argsort_with(&self, options: impl Into<SortOptions>) -> Result<Tensor> {
        let options = options.into();
        composite("argsort", |_| Ok(self.sort_with(options)?.1))
    }

    /// The `k` greatest elements along the last dimension, in descending order, and their int64
    /// indices. NaN is greater than any number. Of equal elements the earlier comes first, where
    /// PyTorch makes no promise.
    ///
    /// ```
    /// let (values, indices) = aten::Tensor::from_slice(&[5_i64, 9, 1, 9], [4])?.topk(3)?;
    /// assert_eq!(values.to_vec::<i64>()?, [9, 9, 5]);
    /// assert_eq!(indices.to_vec::<i64>()?, [1, 3, 0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn topk(&self, k: i64) -> Result<(Tensor, Tensor)> {
        self.topk_with(k, TopkOptions::new())
    }

    /// [`topk`](Self::topk) with optional arguments.
    #[track_caller]
    pub fn topk_with(&self, k: i64, options: impl Into<TopkOptions>) -> Result<(Tensor, Tensor)> {
        let TopkOptions { dim, largest } = options.into();
        Op::new("topk").call(Sort { dim, descending: largest, first: Some(k) }, self)
    }
}

/// The elements in order along `dim`, and the indices that they came from.
struct Sort {
    dim: i64,
    descending: bool,
    /// How many topk keeps, in contiguous results. Those of a whole sort are laid out as the input is.
    first: Option<i64>,
}

impl Primitive for Sort {
    type Inputs<'a> = &'a Array;
    type Output = (Array, Array);

    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<(Array, Array)> {
        let dim = op.wrap_dim(self.dim, input.rank())?;
        if self.first.is_some() && input.dtype() == ScalarType::Bool {
            return Err(op.unsupported(input.dtype()));
        }
        let rows = input.swap_with_last(dim);
        let size = rows.row_length() as i64;
        let k = self.first.unwrap_or(size);
        ensure!(
            op,
            (0..=size).contains(&k),
            InvalidArgument,
            "k = {k} is out of range for a dimension of size {size}"
        );
        let (values, indices) = sort_rows(op, &rows, k, self.descending, Placed::All)?;
        let lay_out = |result: Array| {
            let result = result.swap_with_last(dim);
            if self.first.is_some() {
                return op.contiguous(&result);
            }
            if result.strides() == input.strides() {
                return Ok(result);
            }
            let out = op.empty_like(input, result.dtype().into())?;
            op.copy(&out, &result).map(|()| out)
        };
        Ok((lay_out(values)?, lay_out(indices)?))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (dim, sizes) = (self.dim, d.sizes(0));
        d.of(0, [Keep::Output(1)], move |grad, [indices]| {
            crate::zeros(&sizes, grad.options())?.scatter_(dim, indices, grad).cloned()
        });
    }
}

/// Which of the first `k` elements of a row must be in their places.
#[derive(Clone, Copy, PartialEq)]
enum Placed {
    All,
    /// The CPU then needs only linear time.
    Last,
}

/// The first `k` of each sorted row.
fn sort_rows(
    op: Op,
    rows: &Array,
    k: i64,
    descending: bool,
    placed: Placed,
) -> Result<(Array, Array)> {
    let order = Order::new(op, rows.dtype(), descending)?;
    let mut sizes = Dims::from_slice(rows.sizes());
    if let Some(last) = sizes.last_mut() {
        *last = k;
    }
    let values = op.empty(&sizes, rows.dtype(), rows.device())?;
    let indices = op.empty(&sizes, ScalarType::Long, rows.device())?;
    if !values.is_empty() {
        let (outputs, lengths) = ([&values, &indices], [rows.row_length(), values.row_length()]);
        let rows = op.contiguous(rows)?;
        if rows.is_cpu() {
            cpu::sort_rows(op, outputs, &rows, lengths, order, placed)
        } else {
            on_gpu!(op, gpu::sort_rows(op, outputs, &rows, lengths, order))
        }?;
    }
    Ok((values, indices))
}

/// See Note [Sorting by keys]. It has a twin in gpu/rows.h.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Order {
    /// The sign bit, or 0 if there is none.
    sign: u64,
    /// The bits of infinity, or 0 for integers.
    infinity: u64,
    /// All ones for a descending order.
    flip: u64,
}

impl Order {
    fn new(op: Op, dtype: ScalarType, descending: bool) -> Result<Self> {
        use ScalarType::*;

        let (signed, infinity) = match dtype {
            Bool | Byte => (false, 0),
            Char | Short | Int | Long => (true, 0),
            Half => (true, f16::INFINITY.to_bits().into()),
            BFloat16 => (true, bf16::INFINITY.to_bits().into()),
            Float => (true, f32::INFINITY.to_bits().into()),
            Double => (true, f64::INFINITY.to_bits()),
            _ => return Err(op.unsupported(dtype)),
        };
        let sign = u64::from(signed) << (8 * dtype.element_size() - 1);
        Ok(Self { sign, infinity, flip: if descending { u64::MAX } else { 0 } })
    }

    #[inline(always)]
    fn key(self, bits: u64) -> u64 {
        let magnitude = bits & !self.sign;
        let signed = if bits & self.sign == 0 { magnitude } else { magnitude.wrapping_neg() };
        let float =
            if magnitude > self.infinity { u64::MAX } else { self.sign.wrapping_add(signed) };
        let ascending = if self.infinity == 0 { bits ^ self.sign } else { float };
        ascending ^ self.flip
    }
}

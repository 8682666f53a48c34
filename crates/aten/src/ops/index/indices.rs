//! [`TensorIndex`] and [`Indices`]: what goes between the brackets of Python's `x[..]`.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use smallvec::{SmallVec, smallvec};

use crate::{Integer, Slice, Tensor};

/// One item of a Python-style index. See [`Tensor::index`].
///
/// | Python | Rust |
/// | --- | --- |
/// | `2`, `-1` | `2`, `-1` |
/// | `:`, `1:`, `:-1`, `1:3` | `..`, `1..`, `..-1`, `1..3` |
/// | `1:-1`, `::2` | `Slice::new(1, -1)`, `Slice::from(..).with_step(2)` |
/// | `None`, `...` | `NewAxis`, `Ellipsis` |
/// | `ids`, `mask`, `True` | `&ids`, `&mask`, `true` |
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(alias = "at::indexing::TensorIndex")]
pub enum TensorIndex {
    /// One entry, without its dimension. It counts from the end if negative.
    Integer(i64),
    /// A range of entries.
    Slice(Slice),
    /// A new dimension of size 1.
    #[doc(alias = "None")]
    NewAxis,
    /// All the dimensions that the other items leave.
    Ellipsis,
    /// A new dimension, of size 1 if true and 0 if false.
    Bool(bool),
    /// Indices (int64, int32 or uint32) into one dimension, which count from the end if negative,
    /// or a mask (bool or uint8) over as many dimensions as it has.
    Tensor(Tensor),
}

impl From<i64> for TensorIndex {
    fn from(index: i64) -> Self {
        Self::Integer(index)
    }
}

impl From<bool> for TensorIndex {
    fn from(keep: bool) -> Self {
        Self::Bool(keep)
    }
}

impl From<Tensor> for TensorIndex {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<&Tensor> for TensorIndex {
    fn from(tensor: &Tensor) -> Self {
        Self::Tensor(tensor.clone())
    }
}

macro_rules! from_range {
    ($($type:ty),+) => {$(
        impl From<$type> for TensorIndex {
            fn from(range: $type) -> Self {
                Self::Slice(range.into())
            }
        }
    )+};
}

from_range!(Slice, RangeFull, Range<i64>, RangeFrom<i64>, RangeTo<i64>);
from_range!(RangeInclusive<i64>, RangeToInclusive<i64>);

/// A whole Python-style index: a list of [`TensorIndex`].
///
/// It converts from one item, from a tuple of up to eight, and from a `Vec` or a slice, so it
/// seldom needs naming. It can also be collected from an iterator, or written with
/// [`indices!`](crate::indices!).
#[derive(Clone, Debug, Default)]
pub struct Indices {
    pub(super) items: SmallVec<[TensorIndex; 3]>,
    /// Whether an index tensor of rank 0 is not read as an integer.
    pub(super) keeps_tensors: bool,
}

impl Indices {
    /// ATen's list of optional tensors, where `None` stands for a whole dimension.
    ///
    /// Unlike Python, it does not read a tensor of rank 0 as an integer. That broadcasts with the other
    /// tensors, so indexing by it gives a copy, and does not wait for the device.
    pub fn from_tensors<'a>(tensors: impl IntoIterator<Item = Option<&'a Tensor>>) -> Self {
        let item = |tensor: Option<&Tensor>| tensor.map_or((..).into(), TensorIndex::from);
        Self { items: tensors.into_iter().map(item).collect(), keeps_tensors: true }
    }

    fn new(items: SmallVec<[TensorIndex; 3]>) -> Self {
        Self { items, keeps_tensors: false }
    }
}

impl<T: Into<TensorIndex>> From<T> for Indices {
    fn from(item: T) -> Self {
        Self::new(smallvec![item.into()])
    }
}

impl From<Vec<TensorIndex>> for Indices {
    fn from(items: Vec<TensorIndex>) -> Self {
        Self::new(items.into())
    }
}

impl From<&[TensorIndex]> for Indices {
    fn from(items: &[TensorIndex]) -> Self {
        Self::new(items.into())
    }
}

impl<T: Into<TensorIndex>> FromIterator<T> for Indices {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::new(items.into_iter().map(Into::into).collect())
    }
}

macro_rules! from_tuples {
    () => {};
    ($first:ident: $First:ident $(, $item:ident: $Item:ident)*) => {
        impl<$First: Into<TensorIndex>, $($Item: Into<TensorIndex>),*> From<($First, $($Item),*)>
            for Indices
        {
            fn from(($first, $($item),*): ($First, $($Item),*)) -> Self {
                Self::new(smallvec![$first.into(), $($item.into()),*])
            }
        }

        from_tuples!($($item: $Item),*);
    };
}

from_tuples!(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H);

/// Writes [`Indices`] whose numbers and ranges may be of `usize`, `u32` or `i32` as well as `i64`.
///
/// Each item has its own type, and may also be anything that converts to a [`TensorIndex`]. A
/// `usize` that is too large for an `i64` counts as `i64::MAX`. A bare literal is an `i32`, so a
/// larger one needs a suffix.
///
/// ```
/// use aten::indices;
///
/// let x = aten::arange(24, aten::Device::CPU)?.view([2, 3, 4])?;
/// let (t, n) = (3_usize, 2_usize);
/// assert_eq!(x.index(indices![-1, t - 1, ..n])?.to_vec::<i64>()?, [20, 21]);
/// # Ok::<(), aten::Error>(())
/// ```
#[macro_export]
macro_rules! indices {
    ($($item:expr),* $(,)?) => {
        <$crate::Indices as ::core::iter::FromIterator<$crate::TensorIndex>>::from_iter([
            $($crate::IntoTensorIndex::into_tensor_index($item)),*
        ])
    };
}

/// An item of [`indices!`](crate::indices!): whatever converts to a [`TensorIndex`], or a number or
/// a range of `usize`, `u32` or `i32`.
// More impls of `From` would make the literals in `x.index((0, 1..))` fall back to `i32`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot index a tensor",
    label = "expected an integer, a range, a `Slice`, a `bool`, a tensor, `NewAxis` or `Ellipsis`",
    note = "integers, and the bounds of ranges, may be `i64`, `i32`, `usize` or `u32`"
)]
pub trait IntoTensorIndex {
    /// The item, with its numbers as `i64`.
    fn into_tensor_index(self) -> TensorIndex;
}

#[diagnostic::do_not_recommend]
impl<T: Into<TensorIndex>> IntoTensorIndex for T {
    fn into_tensor_index(self) -> TensorIndex {
        self.into()
    }
}

macro_rules! widening {
    ($item:ident: $type:ty => $wide:expr) => {
        impl IntoTensorIndex for $type {
            fn into_tensor_index(self) -> TensorIndex {
                let $item = self;
                $wide.into()
            }
        }
    };
    ($($int:ty),+) => {$(
        widening!(index: $int => index.to_i64());
        widening!(range: Range<$int> => range.start.to_i64()..range.end.to_i64());
        widening!(range: RangeFrom<$int> => range.start.to_i64()..);
        widening!(range: RangeTo<$int> => ..range.end.to_i64());
        widening!(range: RangeInclusive<$int> => range.start().to_i64()..=range.end().to_i64());
        widening!(range: RangeToInclusive<$int> => ..=range.end.to_i64());
    )+};
}

widening!(usize, u32, i32);

//! Sizes from integers of other types than `i64`.
//!
//! Ops take `i64`, and not any integer type, because Rust infers the type of a literal or of
//! `n.try_into()` from the parameter. With a choice of types, `[1 << 31]` would be `i32`, and the
//! second would not compile.

/// An array of `i64` from any mix of integer types, for an op's sizes or dimensions. A number past
/// the range of `i64` becomes its greatest value, which no size can be.
///
/// ```
/// use aten::dims;
///
/// let (batch, heads): (usize, u32) = (2, 4);
/// let x = aten::zeros(dims![batch, 8, 64], aten::Device::CPU)?;
/// let [_, time, _] = x.shape()?;
/// assert_eq!(x.view(dims![batch, time, heads, -1])?.sizes(), [2, 8, 4, 16]);
/// # Ok::<(), aten::Error>(())
/// ```
#[macro_export]
macro_rules! dims {
    ($($size:expr),* $(,)?) => { [$($crate::Integer::to_i64($size)),*] };
}

/// A whole list of integers as `i64`, such as a shape that another library gives as `&[usize]`. The
/// macro [`dims!`](crate::dims!) takes single numbers.
pub fn dims(sizes: impl IntoIterator<Item: Integer>) -> Vec<i64> {
    sizes.into_iter().map(Integer::to_i64).collect()
}

/// An integer of up to 64 bits, or a reference to one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a size, a dimension or an index",
    label = "expected an integer, such as a `usize` or an `i64`"
)]
pub trait Integer: Copy {
    /// The number, or `i64::MAX` if it is greater.
    fn to_i64(self) -> i64;
}

macro_rules! integers {
    ($($type:ty),+) => {$(
        impl Integer for $type {
            #[inline]
            fn to_i64(self) -> i64 {
                i128::min(self as i128, i64::MAX.into()) as i64
            }
        }
    )+};
}

integers!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);

impl<T: Integer> Integer for &T {
    #[inline]
    fn to_i64(self) -> i64 {
        (*self).to_i64()
    }
}

//! The Rust types that tensors hold, and casts between them.

use std::fmt::Debug;

use bytemuck::{CheckedBitPattern, NoUninit, Zeroable};

use crate::{
    Complex, Float8E4m3fn, Float8E4m3fnuz, Float8E5m2, Float8E5m2fnuz, Float8E8m0fnu, Scalar,
    ScalarType, bf16, f16, halves,
};

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that a tensor can hold. There is one for each [`ScalarType`].
///
/// Every bit pattern is a valid value of every element type but `bool`.
///
/// ```
/// use c10_core::{Element, ScalarType, f16};
///
/// assert_eq!(f16::DTYPE, ScalarType::Half);
/// assert_eq!((-2.7f32).cast::<i32>(), -2);
/// ```
#[diagnostic::on_unimplemented(
    message = "a tensor cannot hold `{Self}`",
    label = "expected `bool`, an integer of 8 to 64 bits, or a float or complex type",
    note = "`aten::tensor` takes `usize` values and nested arrays"
)]
pub trait Element:
    sealed::Sealed
    + Copy
    + Debug
    + Default
    + PartialEq
    + Send
    + Sync
    + NoUninit
    + CheckedBitPattern
    + Zeroable
{
    /// The dtype of tensors of this type.
    const DTYPE: ScalarType;

    /// Widens, without loss.
    fn to_scalar(self) -> Scalar;

    /// Converts by the rules of [`cast`](Self::cast).
    fn from_scalar(value: Scalar) -> Self;

    /// Converts as PyTorch's `Tensor.to` does, and compiles to the direct conversion.
    ///
    /// Integers wrap. Floats round towards zero to integers, and to the nearest even to floats,
    /// passing through float32 on the way to a narrower one. A complex number gives its real part.
    /// Anything but zero is `true`. PyTorch leaves a float outside an integer type's range
    /// undefined; here it saturates at 32 or 64 bits and then wraps, and NaN gives 0.
    #[inline(always)]
    fn cast<U: Element>(self) -> U {
        U::from_scalar(self.to_scalar())
    }
}

macro_rules! element {
    ($type:ty, $dtype:ident, |$this:ident| $widen:expr, |$value:ident| $narrow:expr) => {
        impl sealed::Sealed for $type {}

        impl Element for $type {
            const DTYPE: ScalarType = ScalarType::$dtype;

            #[inline(always)]
            fn to_scalar(self) -> Scalar {
                let $this = self;
                $widen
            }

            #[inline(always)]
            fn from_scalar($value: Scalar) -> Self {
                $narrow
            }
        }
    };
}

/// A primitive number. A float on its way to it passes through `$via`.
macro_rules! primitive {
    ($type:ty, $dtype:ident, via $via:ty, |$this:ident| $widen:expr) => {
        element!($type, $dtype, |$this| $widen, |value| match value {
            Scalar::Bool(value) => u8::from(value) as Self,
            Scalar::Int(value) => value as Self,
            Scalar::UInt(value) => value as Self,
            Scalar::Float(value) | Scalar::Complex(Complex { re: value, .. }) => {
                value as $via as Self
            }
        });
    };
}

macro_rules! narrow_float {
    ($($type:ty, $dtype:ident;)*) => {$(
        element!($type, $dtype, |x| Scalar::Float(x.to_f32().into()), |value| {
            Self::from_f32(value.cast())
        });
    )*};
}

macro_rules! complex {
    ($($part:ty, $dtype:ident;)*) => {$(
        element!(
            Complex<$part>,
            $dtype,
            |x| Scalar::Complex(Complex::new(x.re.cast(), x.im.cast())),
            |value| match value {
                Scalar::Complex(value) => Self::new(value.re.cast(), value.im.cast()),
                real => Self::new(real.cast(), <$part>::default()),
            }
        );
    )*};
}

element!(bool, Bool, |x| Scalar::Bool(x), |value| match value {
    Scalar::Bool(value) => value,
    Scalar::Int(value) => value != 0,
    Scalar::UInt(value) => value != 0,
    Scalar::Float(value) => value != 0.0,
    Scalar::Complex(value) => value.re != 0.0 || value.im != 0.0,
});

primitive!(u8, Byte, via i64, |x| Scalar::Int(x.into()));
primitive!(i8, Char, via i32, |x| Scalar::Int(x.into()));
primitive!(i16, Short, via i32, |x| Scalar::Int(x.into()));
primitive!(i32, Int, via i32, |x| Scalar::Int(x.into()));
primitive!(i64, Long, via i64, |x| Scalar::Int(x));
primitive!(u16, UInt16, via i32, |x| Scalar::Int(x.into()));
primitive!(u32, UInt32, via i64, |x| Scalar::Int(x.into()));
primitive!(u64, UInt64, via u64, |x| i64::try_from(x).map_or(Scalar::UInt(x), Scalar::Int));
primitive!(f32, Float, via f32, |x| Scalar::Float(x.into()));
primitive!(f64, Double, via f64, |x| Scalar::Float(x));

element!(f16, Half, |x| Scalar::Float(halves::from_f16(x).into()), |value| halves::to_f16(
    value.cast()
));
element!(bf16, BFloat16, |x| Scalar::Float(halves::from_bf16(x).into()), |value| halves::to_bf16(
    value.cast()
));

narrow_float! {
    Float8E5m2, Float8E5m2;
    Float8E4m3fn, Float8E4m3fn;
    Float8E5m2fnuz, Float8E5m2fnuz;
    Float8E4m3fnuz, Float8E4m3fnuz;
    Float8E8m0fnu, Float8E8m0fnu;
}

complex! {
    f16, ComplexHalf;
    f32, ComplexFloat;
    f64, ComplexDouble;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn casts_follow_pytorch() {
        assert_eq!((-1.5f32).cast::<u8>(), 255);
        assert_eq!(300i32.cast::<i8>(), 44);
        assert_eq!(u64::MAX.cast::<f32>(), 2f32.powi(64));
        assert_eq!(u64::MAX.cast::<i64>(), -1);
        assert!(f32::NAN.cast::<bool>());
        assert!(Complex::new(0.0f32, 1.0).cast::<bool>());
        assert_eq!(Complex::new(2.5f32, 1.0).cast::<f64>(), 2.5);
        assert_eq!(true.cast::<Complex<f64>>(), Complex::new(1.0, 0.0));
    }

    #[test]
    fn float64_rounds_twice_on_its_way_to_float16() {
        let just_above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
        assert_eq!(just_above_a_tie.cast::<f16>(), f16::ONE);
    }

    #[test]
    fn int64_rounds_once_on_its_way_to_float32() {
        let just_above_a_tie = (1i64 << 60) + (1 << 36) + 1;
        assert_eq!(just_above_a_tie.cast::<f32>(), 2f32.powi(60) + 2f32.powi(37));
    }
}

//! A number of any dtype.

use std::fmt;

use crate::{Complex, Element, Error, FloatInfo, IntegerInfo, Result, ScalarType, finfo, iinfo};

/// A number of any dtype, widened without loss. Every [`Element`] converts to one.
///
/// ```
/// use c10_core::Scalar;
///
/// let value = Scalar::from(300);
/// assert_eq!(value.to::<i16>(), Ok(300));
/// assert!(value.to::<u8>().is_err());
/// assert_eq!(value.cast::<u8>(), 44);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// A truth value.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// An integer above `i64::MAX`. Smaller ones convert to [`Int`](Self::Int).
    UInt(u64),
    /// A real number.
    Float(f64),
    /// A complex number.
    Complex(Complex<f64>),
}

impl Scalar {
    /// The widest dtype of this kind of number.
    #[doc(alias = "type")]
    #[inline]
    pub const fn dtype(self) -> ScalarType {
        match self {
            Self::Bool(_) => ScalarType::Bool,
            Self::Int(_) => ScalarType::Long,
            Self::UInt(_) => ScalarType::UInt64,
            Self::Float(_) => ScalarType::Double,
            Self::Complex(_) => ScalarType::ComplexDouble,
        }
    }

    /// Whether this is a truth value.
    #[doc(alias = "isBoolean")]
    pub const fn is_bool(self) -> bool {
        matches!(self, Self::Bool(_))
    }

    /// Whether this is an integer. A truth value is not one.
    #[doc(alias = "isIntegral")]
    pub const fn is_integral(self) -> bool {
        self.dtype().is_integral()
    }

    /// Whether this is a real floating-point number.
    #[doc(alias = "isFloatingPoint")]
    pub const fn is_floating_point(self) -> bool {
        self.dtype().is_floating_point()
    }

    /// Whether this is a complex number.
    #[doc(alias = "isComplex")]
    pub const fn is_complex(self) -> bool {
        self.dtype().is_complex()
    }

    /// Converts as a tensor's cast does, with no check: see [`Element::cast`].
    #[inline(always)]
    pub fn cast<T: Element>(self) -> T {
        T::from_scalar(self)
    }

    /// Converts, if the value [`fits`](Self::fits).
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`] if it does not.
    #[doc(alias = "checked_convert")]
    pub fn to<T: Element>(self) -> Result<T> {
        if self.fits(T::DTYPE) { Ok(self.cast()) } else { Err(Error::Overflow(self, T::DTYPE)) }
    }

    /// Whether PyTorch accepts this as a value of `dtype`, as in `fill_`. Rounding is allowed, and
    /// so is a negative integer for an unsigned type that holds its magnitude: it wraps.
    #[doc(alias = "overflows")]
    pub fn fits(self, dtype: ScalarType) -> bool {
        let real = dtype.to_real();
        match self {
            _ if dtype == ScalarType::Bool => true,
            Self::Bool(_) => true,
            Self::Int(value) => integer_fits(value.into(), real),
            Self::UInt(value) => integer_fits(value.into(), real),
            Self::Float(value) => float_fits(value, real),
            Self::Complex(Complex { re, im }) => {
                float_fits(re, real) && (im == 0.0 || dtype.is_complex() && float_fits(im, real))
            }
        }
    }
}

fn integer_fits(value: i128, dtype: ScalarType) -> bool {
    let Ok(IntegerInfo { min, max, .. }) = iinfo(dtype) else {
        return float_fits(value as f64, dtype);
    };
    (i128::from(min).min(-i128::from(max))..=max.into()).contains(&value)
}

fn float_fits(value: f64, dtype: ScalarType) -> bool {
    let Ok(FloatInfo { min, max, .. }) = finfo(dtype) else {
        return iinfo(dtype).is_ok_and(|info| (info.min as f64..=info.max as f64).contains(&value));
    };
    let has_infinity = !dtype.is_float8() || dtype == ScalarType::Float8E5m2;
    value.is_nan() || (value.is_infinite() && has_infinity) || (min.min(0.0)..=max).contains(&value)
}

impl From<usize> for Scalar {
    #[inline]
    fn from(value: usize) -> Self {
        (value as u64).into()
    }
}

impl From<isize> for Scalar {
    #[inline]
    fn from(value: isize) -> Self {
        (value as i64).into()
    }
}

impl<T: Element> From<T> for Scalar {
    #[inline(always)]
    fn from(value: T) -> Self {
        value.to_scalar()
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::UInt(value) => value.fmt(f),
            Self::Float(value) => fmt::Debug::fmt(value, f),
            Self::Complex(Complex { re, im }) => write!(f, "({re:?}{im:+?}j)"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::f16;

    #[test]
    fn checked_conversion_refuses_what_overflows() {
        assert_eq!(Scalar::from(-1).to::<u8>(), Ok(255));
        assert_eq!(Scalar::from(-128).to::<i8>(), Ok(-128));
        assert_eq!(Scalar::from(2.9).to::<i32>(), Ok(2));
        assert_eq!(Scalar::from(7).to::<bool>(), Ok(true));
        assert_eq!(Scalar::from(f64::INFINITY).to::<f16>(), Ok(f16::INFINITY));
        assert_eq!(Scalar::from(Complex::new(2.0, 0.0)).to::<f32>(), Ok(2.0));

        assert!(Scalar::from(-256).to::<u8>().is_err());
        assert!(Scalar::from(-1.0).to::<u8>().is_err());
        assert!(Scalar::from(128).to::<i8>().is_err());
        assert!(Scalar::from(u64::MAX).to::<i64>().is_err());
        assert!(Scalar::from(f64::NAN).to::<i64>().is_err());
        assert!(Scalar::from(70_000).to::<f16>().is_err());
        assert!(Scalar::from(Complex::new(2.0, 1.0)).to::<f32>().is_err());
    }

    #[test]
    fn overflow_names_the_value_and_the_dtype() {
        let message = Scalar::from(1e300).to::<f32>().unwrap_err().to_string();
        assert_eq!(message, "1e300 cannot be converted to float32 without overflow");
    }
}

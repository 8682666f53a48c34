//! The ranges and precisions of the dtypes.

use crate::{Error, Result, ScalarType, bf16, f16};

/// The limits of a floating-point dtype, from [`finfo`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FloatInfo {
    /// The width of a number.
    pub bits: u32,
    /// The distance from 1 to the next number above it.
    pub eps: f64,
    /// The least finite number.
    pub min: f64,
    /// The greatest finite number.
    pub max: f64,
    /// The least positive number that has full precision.
    #[doc(alias = "smallest_normal")]
    pub tiny: f64,
}

/// The limits of an integer dtype, from [`iinfo`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IntegerInfo {
    /// The width of a number.
    pub bits: u32,
    /// The least number.
    pub min: i64,
    /// The greatest number.
    pub max: u64,
}

/// The limits of a floating-point dtype, or of the parts of a complex one.
///
/// ```
/// use c10_core::{ScalarType, finfo};
///
/// assert_eq!(finfo(ScalarType::Half)?.min, -65504.0);
/// # Ok::<(), c10_core::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::WrongKind`] for any other dtype.
pub fn finfo(dtype: ScalarType) -> Result<FloatInfo> {
    let real = dtype.to_real();
    let (fraction_bits, least_exponent, max) = match real {
        ScalarType::Double => (52, -1022, f64::MAX),
        ScalarType::Float => (23, -126, f32::MAX.into()),
        ScalarType::Half => (10, -14, f16::MAX.into()),
        ScalarType::BFloat16 => (7, -126, bf16::MAX.into()),
        ScalarType::Float8E5m2 => (2, -14, 57344.0),
        ScalarType::Float8E5m2fnuz => (2, -15, 57344.0),
        ScalarType::Float8E4m3fn => (3, -6, 448.0),
        ScalarType::Float8E4m3fnuz => (3, -7, 240.0),
        ScalarType::Float8E8m0fnu => (0, -127, power_of_two(127)),
        _ => return Err(Error::WrongKind { expected: "a floating-point", found: dtype }),
    };
    let (eps, tiny) = (power_of_two(-fraction_bits), power_of_two(least_exponent));
    let min = if real.is_signed() { -max } else { tiny };
    Ok(FloatInfo { bits: 8 * real.element_size() as u32, eps, min, max, tiny })
}

/// The limits of an integer dtype.
///
/// # Errors
///
/// [`Error::WrongKind`] for any other dtype, `Bool` too.
pub fn iinfo(dtype: ScalarType) -> Result<IntegerInfo> {
    if !dtype.is_integral() {
        return Err(Error::WrongKind { expected: "an integer", found: dtype });
    }
    let bits = 8 * dtype.element_size() as u32;
    let max = u64::MAX >> (64 - bits + u32::from(dtype.is_signed()));
    Ok(IntegerInfo { bits, min: if dtype.is_signed() { !max as i64 } else { 0 }, max })
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Float8E4m3fn, Float8E4m3fnuz, Float8E5m2, Float8E5m2fnuz, Float8E8m0fnu};

    #[test]
    fn wide_floats_and_integers_have_rusts_limits() {
        let parts = |dtype| finfo(dtype).map(|info| [info.eps, info.min, info.max, info.tiny]);
        let single = [f32::EPSILON, f32::MIN, f32::MAX, f32::MIN_POSITIVE].map(f64::from);
        let half = [f16::EPSILON, f16::MIN, f16::MAX, f16::MIN_POSITIVE].map(f64::from);
        let brain = [bf16::EPSILON, bf16::MIN, bf16::MAX, bf16::MIN_POSITIVE].map(f64::from);
        let double = [f64::EPSILON, f64::MIN, f64::MAX, f64::MIN_POSITIVE];
        assert_eq!(parts(ScalarType::Double), Ok(double));
        assert_eq!(parts(ScalarType::ComplexFloat), Ok(single));
        assert_eq!(parts(ScalarType::Half), Ok(half));
        assert_eq!(parts(ScalarType::BFloat16), Ok(brain));

        let range = |dtype| iinfo(dtype).map(|info| (info.bits, info.min, info.max));
        assert_eq!(range(ScalarType::Char), Ok((8, -128, 127)));
        assert_eq!(range(ScalarType::Long), Ok((64, i64::MIN, i64::MAX as u64)));
        assert_eq!(range(ScalarType::UInt64), Ok((64, 0, u64::MAX)));
        assert!(finfo(ScalarType::Int).is_err() && iinfo(ScalarType::Bool).is_err());
    }

    #[test]
    fn float8_limits_are_those_of_its_codes() {
        fn check<T: crate::Element + bytemuck::Pod>() {
            let codes = (0..=u8::MAX).map(|code| bytemuck::cast::<u8, T>(code).cast::<f64>());
            let mut all: Vec<_> = codes.filter(|x| x.is_finite()).collect();
            all.sort_by(f64::total_cmp);
            let (info, above_one) = (finfo(T::DTYPE).unwrap(), all.iter().find(|&&x| x > 1.0));
            assert_eq!((info.min, info.max), (all[0], all[all.len() - 1]), "{}", T::DTYPE);
            assert_eq!(Some(&(1.0 + info.eps)), above_one, "{}", T::DTYPE);
            let has_full_precision =
                |x: f64| all.contains(&x) && all.contains(&(x * (1.0 + info.eps)));
            assert!(has_full_precision(info.tiny) && !has_full_precision(info.tiny / 2.0));
        }
        check::<Float8E5m2>();
        check::<Float8E5m2fnuz>();
        check::<Float8E4m3fn>();
        check::<Float8E4m3fnuz>();
        check::<Float8E8m0fnu>();
    }
}

//! The types that reductions compute in.

use crate::ops::reduce::plan::accumulator;
use crate::{Element, ScalarType};

/// A type that sums and products are computed in. Integers wrap.
pub(crate) trait Number: Element {
    const ONE: Self;

    fn plus(self, other: Self) -> Self;

    fn times(self, other: Self) -> Self;

    /// A float over `divisor`. An integer stays as it is.
    fn over(self, divisor: f64) -> Self;
}

impl Number for i64 {
    const ONE: Self = 1;

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self.wrapping_mul(other)
    }

    #[inline(always)]
    fn over(self, _: f64) -> Self {
        self
    }
}

macro_rules! float_number {
    ($($type:ty),+) => {$(
        impl Number for $type {
            const ONE: Self = 1.0;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self * other
            }

            #[inline(always)]
            fn over(self, divisor: f64) -> Self {
                self / divisor.cast::<Self>()
            }
        }
    )+};
}

float_number!(f32, f64);

/// A type that elements are compared in. NaN is both the greatest and the least.
pub(crate) trait Ordered: Element + PartialOrd {
    const LEAST: Self;
    const GREATEST: Self;

    #[inline(always)]
    fn worst<const GREATEST: bool>() -> Self {
        if GREATEST { Self::LEAST } else { Self::GREATEST }
    }

    #[inline(always)]
    fn is_unordered(self) -> bool {
        self.ne(&self)
    }

    /// Whether this is strictly better than `other`.
    #[inline(always)]
    fn beats<const GREATEST: bool>(self, other: Self) -> bool {
        let loses = if GREATEST { self <= other } else { self >= other };
        !loses & !other.is_unordered()
    }

    #[inline(always)]
    fn better<const GREATEST: bool>(self, other: Self) -> Self {
        let stays = if GREATEST { self > other } else { self < other };
        let ordered = if stays { self } else { other };
        if self.is_unordered() { self } else { ordered }
    }
}

macro_rules! ordered {
    ($($type:ty: $least:ident..=$greatest:ident),+) => {$(
        impl Ordered for $type {
            const LEAST: Self = Self::$least;
            const GREATEST: Self = Self::$greatest;
        }
    )+};
}

ordered!(i32: MIN..=MAX, i64: MIN..=MAX, f32: NEG_INFINITY..=INFINITY, f64: NEG_INFINITY..=INFINITY);

/// The [`Ordered`] dtype that elements of `dtype` are compared in.
pub(crate) fn compared_in(dtype: ScalarType) -> ScalarType {
    match accumulator(dtype) {
        ScalarType::Long if dtype != ScalarType::Long => ScalarType::Int,
        wide => wide,
    }
}

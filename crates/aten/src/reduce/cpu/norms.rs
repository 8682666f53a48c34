//! The norms that sum a power of each element, on the CPU.
//!
//! The powers of float32 numbers can leave its range where their norm does not, so the sum is kept
//! in float64. A power is first tried in the elements' own type, which is faster.

use std::marker::PhantomData;

use num_traits::Float;

use super::number::Number;
use super::reducers::{Reducer, in_lanes};
use crate::Element;

/// Whether a power or a sum of them has neither overflowed nor lost digits to underflow.
#[inline(always)]
fn is_sound<T: Float>(quick: T) -> bool {
    quick.is_finite() && quick >= T::min_positive_value() / (T::epsilon() * T::epsilon())
}

/// The Euclidean norm.
#[derive(Default)]
pub(super) struct Norm2<T>(PhantomData<T>);

impl<T: Number + Float + Into<f64>> Reducer for Norm2<T> {
    type In = T;
    type State = f64;
    type Out = f64;

    #[inline(always)]
    fn identity(&self) -> f64 {
        0.0
    }

    #[inline(always)]
    fn lift(&self, x: T, _: usize) -> f64 {
        x.into() * x.into()
    }

    #[inline(always)]
    fn merge(&self, a: f64, b: f64) -> f64 {
        a + b
    }

    #[inline(always)]
    fn finish(&self, sum: f64) -> f64 {
        sum.sqrt()
    }

    #[inline(always)]
    fn fold(&self, xs: &[T], _: usize) -> f64 {
        match in_lanes(xs, T::zero(), |x| x * x, T::plus) {
            quick if is_sound(quick) => quick.into(),
            _ => in_lanes(xs, 0.0, |x| self.lift(x, 0), f64::plus),
        }
    }
}

/// The norm of any order.
pub(super) struct NormP<T> {
    ord: T,
}

impl<T: Number> NormP<T> {
    pub(super) fn new(ord: f64) -> Self {
        Self { ord: ord.cast() }
    }
}

impl<T: Number + Float + Into<f64>> Reducer for NormP<T> {
    type In = T;
    type State = f64;
    type Out = f64;

    #[inline(always)]
    fn identity(&self) -> f64 {
        0.0
    }

    #[inline(always)]
    fn lift(&self, x: T, _: usize) -> f64 {
        match x.abs().powf(self.ord) {
            quick if is_sound(quick) || x.is_zero() => quick.into(),
            _ => f64::powf(x.abs().into(), self.ord.into()),
        }
    }

    #[inline(always)]
    fn merge(&self, a: f64, b: f64) -> f64 {
        a + b
    }

    #[inline(always)]
    fn finish(&self, sum: f64) -> f64 {
        sum.powf(f64::recip(self.ord.into()))
    }
}

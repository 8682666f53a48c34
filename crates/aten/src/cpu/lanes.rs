//! Loops over slices of floats, written so that they become SIMD code under
//! [`vectorize`](super::vectorize).
//!
//! A sum is split among a fixed number of lanes, so it is the same for every instruction set.

use std::hint::black_box;
use std::ops::{AddAssign, MulAssign};

use half::{bf16, f16};
use num_traits::Float as _;

use super::cast::convert;
use super::math::Real;
use super::scratch::with_scratch;
use super::simd::{Number, Stored};
use crate::Element;

const LANES: usize = 32;

/// Long sums start afresh after this many terms, which bounds their rounding error.
const BLOCK: usize = 128 * LANES;

/// `f32` or `f64`.
pub(crate) trait Wide: Number + Real + num_traits::Float + AddAssign + MulAssign {}

impl Wide for f32 {}
impl Wide for f64 {}

/// A floating-point element, and the type that arithmetic on it is done in.
pub(crate) trait Float: Stored<Sum = Self::Wide> {
    type Wide: Wide;

    fn widen(self) -> Self::Wide;

    /// Lends `values` themselves if they are wide, else a wide copy.
    fn read_wide<R>(values: &[Self], read: impl FnOnce(&[Self::Wide]) -> R) -> R {
        with_scratch(values.len(), |wide| {
            convert(wide, values);
            read(wide)
        })
    }

    /// Lets `write` fill all of `output`, through a wide buffer if need be.
    fn write_wide(output: &mut [Self], write: impl FnOnce(&mut [Self::Wide])) {
        with_scratch(output.len(), |wide| {
            write(wide);
            convert(output, wide);
        });
    }
}

impl<A: Wide> Float for A {
    type Wide = A;

    #[inline(always)]
    fn widen(self) -> A {
        self
    }

    fn read_wide<R>(values: &[A], read: impl FnOnce(&[A]) -> R) -> R {
        read(values)
    }

    fn write_wide(output: &mut [A], write: impl FnOnce(&mut [A])) {
        write(output);
    }
}

impl Float for bf16 {
    type Wide = f32;

    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }
}

impl Float for f16 {
    type Wide = f32;

    #[inline(always)]
    fn widen(self) -> f32 {
        self.cast()
    }
}

/// Combines the lanes. Hiding them from the optimiser makes it keep the loop that produced them at
/// full width, where it would otherwise work back from these pairs.
#[inline(always)]
fn join<A: Wide>(lanes: [A; 8], combine: impl Fn(A, A) -> A) -> A {
    let [a, b, c, d, e, f, g, h] = black_box(lanes);
    combine(combine(combine(a, e), combine(b, f)), combine(combine(c, g), combine(d, h)))
}

#[inline(always)]
fn fold<A: Wide>(values: &[A], start: A, term: impl Fn(A) -> A, combine: impl Fn(A, A) -> A) -> A {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [start; LANES];
    for chunk in chunks {
        for i in 0..LANES {
            lanes[i] = combine(lanes[i], term(chunk[i]));
        }
    }
    let mut eight = [start; 8];
    for i in 0..8 {
        eight[i] = combine(combine(lanes[i], lanes[i + 16]), combine(lanes[i + 8], lanes[i + 24]));
    }
    let mut result = join(eight, &combine);
    for &value in rest {
        result = combine(result, term(value));
    }
    result
}

/// The sum of `term` over `values`.
#[inline(always)]
pub(crate) fn sum<A: Wide>(values: &[A], term: impl Fn(A) -> A + Copy) -> A {
    let mut total = A::zero();
    for block in values.chunks(BLOCK) {
        total += fold(block, A::zero(), term, |a, b| a + b);
    }
    total
}

/// Like [`sum`], for a term that is too long for the compiler to vectorise within a sum.
#[inline(always)]
pub(crate) fn sum_of_costly<A: Wide>(values: &[A], term: impl Fn(A) -> A + Copy) -> f64 {
    let (mut total, mut terms) = (0.0, [A::zero(); 256]);
    for values in values.chunks(terms.len()) {
        map(&mut terms, values, term);
        total += sum(&terms[..values.len()], |term| term).cast::<f64>();
    }
    total
}

/// The greatest of `values` that is not NaN, or minus infinity.
#[inline(always)]
pub(crate) fn max<A: Wide>(values: &[A]) -> A {
    fold(values, A::neg_infinity(), |x| x, |a, b| if b > a { b } else { a })
}

/// Adds `factors[r] * rows[r]` to `sums`, for each `r` in turn.
#[inline(always)]
pub(crate) fn add_scaled<T: Float, const N: usize>(
    sums: &mut [T::Wide],
    factors: [T::Wide; N],
    mut rows: [&[T]; N],
) {
    for row in &mut rows {
        *row = &row[..sums.len()];
    }
    for (i, sum) in sums.iter_mut().enumerate() {
        for r in 0..N {
            *sum = factors[r].mul_add(rows[r][i].widen(), *sum);
        }
    }
}

/// A term that changes no number, though the compiler cannot know it.
///
/// A loop that either replaces an element or leaves it becomes masked stores, each of which takes AMD's
/// processors a dozen cycles. Adding this to what is left makes it a blend and a plain store.
#[inline(always)]
pub(crate) fn nothing<T: Element>() -> T {
    black_box((-0.0_f32).cast())
}

/// Sets each of `to` to `convert` of its counterpart.
#[inline(always)]
pub(crate) fn map<T, U: Copy>(to: &mut [T], from: &[U], convert: impl Fn(U) -> T) {
    for (to, &from) in to.iter_mut().zip(from) {
        *to = convert(from);
    }
}

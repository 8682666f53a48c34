//! Loops over slices of floats, written so that they become SIMD code under
//! [`vectorize`](super::vectorize).
//!
//! A sum is split among a fixed number of lanes, so it is the same for every instruction set.

use std::hint::black_box;
use std::ops::{AddAssign, MulAssign};

use bytemuck::Pod;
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
    /// What a loop should read and write: this type, unless only whole runs of it convert quickly.
    type Handy: Float<Wide = Self::Wide>;

    fn widen(self) -> Self::Wide;

    fn read_wide<R>(values: &[Self], read: impl FnOnce(&[Self::Wide]) -> R) -> R {
        read_as(values, read)
    }

    fn write_wide(output: &mut [Self], write: impl FnOnce(&mut [Self::Wide])) {
        write_as(output, write);
    }
}

/// Lends `values` themselves if they have the type `U`, and otherwise a converted copy.
#[inline]
pub(crate) fn read_as<T: Element + Pod, U: Element + Pod, R>(
    values: &[T],
    read: impl FnOnce(&[U]) -> R,
) -> R {
    if const { T::DTYPE as u8 == U::DTYPE as u8 } {
        return read(bytemuck::cast_slice(values));
    }
    with_scratch(values.len(), |copy| {
        convert(copy, values);
        read(copy)
    })
}

/// Lets `write` fill all of `output`, through a buffer if it has not the type `U`.
#[inline]
pub(crate) fn write_as<T: Element + Pod, U: Element + Pod>(
    output: &mut [T],
    write: impl FnOnce(&mut [U]),
) {
    if const { T::DTYPE as u8 == U::DTYPE as u8 } {
        return write(bytemuck::cast_slice_mut(output));
    }
    with_scratch(output.len(), |buffer| {
        write(buffer);
        convert(output, buffer);
    });
}

impl<A: Wide> Float for A {
    type Wide = A;
    type Handy = A;

    #[inline(always)]
    fn widen(self) -> A {
        self
    }
}

impl Float for bf16 {
    type Wide = f32;
    type Handy = Self;

    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }
}

impl Float for f16 {
    type Wide = f32;
    type Handy = f32;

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

//! Loops over slices of floats, written so that they become SIMD code under
//! [`vectorize`].
//!
//! A sum is split among a fixed number of lanes, so it is the same for every instruction set.

use std::hint::black_box;
use std::ops::{AddAssign, MulAssign};

use half::{bf16, f16};
use num_traits::Float as _;

use super::math::Real;
use super::vectorize;
use crate::Element;

const LANES: usize = 32;

/// Long sums start afresh after this many terms, which bounds their rounding error.
const BLOCK: usize = 128 * LANES;

/// `f32` or `f64`.
pub(crate) trait Wide: Element + Real + num_traits::Float + AddAssign + MulAssign {
    /// The product of column-major matrices, for this processor.
    fn gemm() -> Gemm<Self>;
}

/// The sizes; the result with its strides and whether to read it; the two factors with theirs; the
/// scales of the result and the product; and three flags for complex numbers.
#[rustfmt::skip]
type Gemm<T> = unsafe fn(
    usize, usize, usize, *mut T, isize, isize, bool, *const T, isize, isize, *const T, isize, isize,
    T, T, bool, bool, bool, gemm_common::Parallelism,
);

impl Wide for f32 {
    fn gemm() -> Gemm<Self> {
        gemm_f32::gemm::f32::get_gemm_fn()
    }
}

impl Wide for f64 {
    fn gemm() -> Gemm<Self> {
        gemm_f64::gemm::f64::get_gemm_fn()
    }
}

/// A floating-point element, and the type that arithmetic on it is done in.
pub(crate) trait Float: Element {
    type Wide: Wide;

    fn widen(self) -> Self::Wide;

    /// `values` themselves if they are wide, else a wide copy in `scratch`.
    fn widen_all<'a>(values: &'a [Self], scratch: &'a mut Vec<Self::Wide>) -> &'a [Self::Wide] {
        scratch.resize(values.len(), Default::default());
        vectorize(
            #[inline(always)]
            || map(scratch, values, Self::widen),
        );
        scratch
    }

    /// Lets `write` fill `output`, through a wide buffer if need be.
    fn write_wide(output: &mut [Self], write: impl FnOnce(&mut [Self::Wide])) {
        let mut wide = vec![Default::default(); output.len()];
        write(&mut wide);
        vectorize(
            #[inline(always)]
            || map(output, &wide, Element::cast),
        );
    }
}

impl<A: Wide> Float for A {
    type Wide = A;

    #[inline(always)]
    fn widen(self) -> A {
        self
    }

    fn widen_all<'a>(values: &'a [A], _: &'a mut Vec<A>) -> &'a [A] {
        values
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

    /// The `half` crate's conversion is a call, which would keep a loop from vectorising.
    #[inline(always)]
    fn widen(self) -> f32 {
        let (sign, magnitude) = (u32::from(self.to_bits() & 0x8000), self.to_bits() & 0x7fff);
        let moved = u32::from(magnitude) << 13;
        let bits = match magnitude {
            ..0x0400 => (f32::from(magnitude) / (1 << 24) as f32).to_bits(),
            0x7c00.. => moved | 0x7f80_0000,
            _ => moved + ((127 - 15) << 23),
        };
        f32::from_bits(sign << 16 | bits)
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

/// The greatest of `values` that is not NaN, or minus infinity.
#[inline(always)]
pub(crate) fn max<A: Wide>(values: &[A]) -> A {
    fold(values, A::neg_infinity(), |x| x, |a, b| if b > a { b } else { a })
}

/// The dot products of `x` with the start of each of `rows`.
#[inline(always)]
pub(crate) fn dots<T: Float>(x: &[T::Wide], rows: [&[T]; 4]) -> [T::Wide; 4] {
    let zero = T::Wide::default();
    let (mut totals, mut done) = ([zero; 4], 0);
    for x in x.chunks(BLOCK / 4) {
        let (eights, rest) = x.as_chunks::<8>();
        let (mut pieces, mut lanes): ([&[[T; 8]]; 4], _) = ([&[]; 4], [[zero; 8]; 4]);
        for r in 0..4 {
            pieces[r] = &rows[r][done..].as_chunks().0[..eights.len()];
        }
        for (j, x) in eights.iter().enumerate() {
            for r in 0..4 {
                let y = &pieces[r][j];
                for i in 0..8 {
                    lanes[r][i] = x[i].mul_add(y[i].widen(), lanes[r][i]);
                }
            }
        }
        done += x.len();
        for r in 0..4 {
            totals[r] += join(lanes[r], |a, b| a + b);
            for (&x, y) in rest.iter().zip(&rows[r][done - rest.len()..]) {
                totals[r] += x * y.widen();
            }
        }
    }
    totals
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

/// Sets each of `to` to `convert` of its counterpart.
#[inline(always)]
pub(crate) fn map<T, U: Copy>(to: &mut [T], from: &[U], convert: impl Fn(U) -> T) {
    for (to, &from) in to.iter_mut().zip(from) {
        *to = convert(from);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_f16_widens_exactly() {
        for value in (0..=u16::MAX).map(f16::from_bits) {
            let (got, expected) = (value.widen(), value.to_f32());
            assert!(got.to_bits() == expected.to_bits() || (got.is_nan() && expected.is_nan()));
        }
    }
}

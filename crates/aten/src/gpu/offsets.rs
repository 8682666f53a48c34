//! The host's side of `aten/offsets.h`.

use bytemuck::{Pod, Zeroable};

use crate::MAX_RANK;
use crate::array::Walk;

/// One more than a tensor has, since a 16-byte element can be a dimension of two words.
pub(super) const MAX_AXES: usize = MAX_RANK + 1;

/// A divisor, with what a kernel needs to divide by it with a product and a shift.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Divider {
    divisor: u64,
    magic: u64,
    narrow_magic: u32,
    shift: u32,
}

impl Divider {
    /// `divisor` is below 2^63, and 0 stands for 1.
    pub(crate) fn new(divisor: u64) -> Self {
        let divisor = divisor.max(1);
        let power = divisor.next_power_of_two();
        // The reciprocal, rounded up, is 1 + magic / 2^64 over that power of two.
        let fraction = ((u128::from(power - divisor) << 64) / u128::from(divisor)) as u64;
        Self {
            divisor,
            magic: fraction + 1,
            // This wraps only for a divisor that is too large to use it.
            narrow_magic: ((fraction >> 32) + 1) as u32,
            shift: power.ilog2(),
        }
    }
}

/// A [`Walk`] as a kernel's argument.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Offsets<const N: usize> {
    rank: u32,
    narrow: u32,
    axes: [Axis<N>; MAX_AXES],
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Axis<const N: usize> {
    size: Divider,
    steps: [u64; N],
}

// SAFETY: it is made of integers.
unsafe impl<const N: usize> Zeroable for Offsets<N> {}
// SAFETY: it is made of integers that fill 8-byte words, so it has no padding.
unsafe impl<const N: usize> Pod for Offsets<N> {}

impl<const N: usize> Offsets<N> {
    /// The offsets are in the unit of the walk's steps.
    pub(crate) fn new(walk: &Walk<N>) -> Self {
        let mut offsets = Self::zeroed();
        let mut last = [0_usize; N];
        for (to, axis) in offsets.axes.iter_mut().zip(walk.axes()) {
            let steps = axis.steps.map(|step| step as u64);
            *to = Axis { size: Divider::new(axis.size as u64), steps };
            for (last, step) in last.iter_mut().zip(axis.steps) {
                *last = last.saturating_add(step.saturating_mul(axis.size.saturating_sub(1)));
            }
        }
        offsets.rank = walk.axes().len() as u32;
        offsets.narrow = last.iter().chain([&walk.len()]).all(|&n| n < 1 << 31).into();
        offsets
    }

    /// Offsets in elements, from row-major positions in `sizes`.
    pub(crate) fn of(sizes: &[i64], strides: [&[i64]; N]) -> Self {
        Self::new(&Walk::over(sizes, (0..sizes.len()).rev(), strides.map(|strides| (strides, 1))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dividers_are_exact_up_to_their_limits() {
        let edges = |bits: u32| (1..bits).flat_map(|k| [(1 << k) - 1, 1 << k, (1_u64 << k) + 1]);
        for divisor in edges(63).chain([7, 100, 777, 50_257, (1 << 31) - 1, (1 << 63) - 1]) {
            let Divider { magic, narrow_magic, shift, .. } = Divider::new(divisor);
            let multiples = [31, 63].map(|bits| ((1 << bits) - 1) / divisor * divisor);
            let below = multiples.map(|n: u64| n.saturating_sub(1));
            for n in edges(63).chain(multiples).chain(below).chain([(1 << 63) - 1]) {
                let high = ((u128::from(n) * u128::from(magic)) >> 64) as u64;
                assert_eq!((high + n) >> shift, n / divisor);
                if n.max(divisor) < 1 << 31 {
                    assert_eq!((((n * u64::from(narrow_magic)) >> 32) + n) >> shift, n / divisor);
                }
            }
        }
    }
}

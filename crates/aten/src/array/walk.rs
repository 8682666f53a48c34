//! [`Walk`], a loop nest over several strided operands.

use std::array;
use std::ops::Range;

use smallvec::{SmallVec, smallvec};

/// One loop of a [`Walk`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Axis<const N: usize> {
    pub(crate) size: usize,
    /// How far each operand moves, in bytes.
    pub(crate) steps: [usize; N],
}

impl<const N: usize> Axis<N> {
    /// `offsets` after `count` turns. The arithmetic wraps, so a step can stand for a negative one.
    #[inline]
    pub(crate) fn advance(&self, offsets: [usize; N], count: usize) -> [usize; N] {
        array::from_fn(|i| offsets[i].wrapping_add(self.steps[i].wrapping_mul(count)))
    }
}

/// The fewest nested loops that visit the elements of `N` operands together, innermost first.
/// There is always at least one loop. Positions count the innermost loop's turns from the start.
#[derive(Clone, Debug)]
pub(crate) struct Walk<const N: usize>(SmallVec<[Axis<N>; 4]>);

impl<const N: usize> Walk<N> {
    /// Drops axes of size 1 and merges neighbours that every operand crosses evenly.
    #[inline]
    pub(crate) fn new(axes: impl IntoIterator<Item = Axis<N>>) -> Self {
        let mut merged = SmallVec::<[Axis<N>; 4]>::new();
        for axis in axes.into_iter().filter(|axis| axis.size != 1) {
            match merged.last_mut() {
                Some(inner) if inner.steps.map(|s| s.wrapping_mul(inner.size)) == axis.steps => {
                    inner.size *= axis.size;
                }
                _ => merged.push(axis),
            }
        }
        if merged.is_empty() {
            merged.push(Axis { size: 1, steps: [0; N] });
        }
        Self(merged)
    }

    /// The walk over the dimensions in `order` of operands that have elements. Each operand is its
    /// strides and element size; one with no strides stays in place.
    pub(crate) fn over(
        sizes: &[i64],
        order: impl IntoIterator<Item = usize>,
        operands: [(&[i64], usize); N],
    ) -> Self {
        Self::new(order.into_iter().filter(|&dim| sizes[dim] != 1).map(|dim| Axis {
            size: sizes[dim] as usize,
            steps:
                operands.map(|(strides, size)| strides.get(dim).map_or(0, |&s| s as usize * size)),
        }))
    }

    #[inline]
    pub(crate) fn axes(&self) -> &[Axis<N>] {
        &self.0
    }

    #[inline]
    pub(crate) fn inner(&self) -> Axis<N> {
        self.0[0]
    }

    /// The number of positions.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.0.iter().map(|axis| axis.size).product()
    }

    /// The byte offset of each operand at `position`.
    #[inline]
    pub(crate) fn offsets(&self, mut position: usize) -> [usize; N] {
        let mut offsets = [0; N];
        for axis in &self.0 {
            let index = position % axis.size;
            offsets = axis.advance(offsets, index);
            position /= axis.size;
        }
        offsets
    }

    /// Calls `visit(offsets, len)` on each stretch of the innermost loop within `positions`, with
    /// the byte offset of each operand's first element.
    #[inline]
    pub(crate) fn for_each_run(
        &self,
        positions: Range<usize>,
        mut visit: impl FnMut([usize; N], usize),
    ) {
        let (inner, outer) = (self.inner(), &self.0[1..]);
        if outer.is_empty() {
            return visit(inner.advance([0; N], positions.start), positions.len());
        }

        let (mut rest, mut start) = (positions.start / inner.size, positions.start % inner.size);
        let mut counters: SmallVec<[usize; 4]> = smallvec![0; outer.len()];
        let mut row = [0; N];
        for (axis, counter) in outer.iter().zip(&mut counters) {
            (rest, *counter) = (rest / axis.size, rest % axis.size);
            row = axis.advance(row, *counter);
        }
        let mut left = positions.len();
        while left > 0 {
            let len = left.min(inner.size - start);
            visit(inner.advance(row, start), len);
            (left, start) = (left - len, 0);
            for (axis, counter) in outer.iter().zip(&mut counters) {
                *counter += 1;
                row = axis.advance(row, 1);
                if *counter < axis.size {
                    break;
                }
                *counter = 0;
                row = axis.advance(row, axis.size.wrapping_neg());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_merge_only_where_every_operand_allows() {
        let walk =
            Walk::over(&[2, 1, 3, 4], (0..4).rev(), [(&[12, 7, 4, 1], 4), (&[0, 0, 0, 1], 2)]);
        let expected = [Axis { size: 4, steps: [4, 2] }, Axis { size: 6, steps: [16, 0] }];
        assert_eq!(walk.axes(), expected);
    }

    #[test]
    fn any_range_of_positions_can_be_walked() {
        let walk = Walk::over(&[2, 3, 4], (0..3).rev(), [(&[100, 10, 1], 1)]);
        let all: Vec<_> = (0..24).map(|i| i / 12 * 100 + i / 4 % 3 * 10 + i % 4).collect();
        for start in 0..24 {
            for end in start..=24 {
                let mut seen = Vec::new();
                walk.for_each_run(start..end, |[at], len| seen.extend(at..at + len));
                assert_eq!(seen, all[start..end]);
            }
        }
    }
}

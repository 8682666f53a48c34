//! [`Footprint`], the elements that a store sets, and the way back from one of them to its position.

use std::ops::Range;

use super::{Element, Index, Variable};

/// The elements at a constant plus some multiples of strides, where each stride passes all the smaller ones.
pub(crate) struct Footprint {
    base: u64,
    width: usize,
    start: i64,
    /// From the largest stride down to a stride of 1.
    axes: Vec<Axis>,
    bytes: Range<u64>,
}

struct Axis {
    stride: i64,
    size: i64,
    /// How many positions one step along it passes.
    positions: i64,
}

/// Where the elements of an access lie.
pub(crate) enum Found {
    /// All are in the footprint, and were set at these positions.
    Inside(Index),
    Outside,
    /// The answer may be clear for each side of this cut through the access's own loop.
    Across(Cut),
    Unknown,
}

/// Divides positions by whether `position / divisor % size` is below `at`.
#[derive(Clone, Copy)]
pub(crate) struct Cut {
    pub(crate) divisor: i64,
    pub(crate) size: i64,
    pub(crate) at: i64,
}

impl Footprint {
    /// The footprint of an element that is another for each of `count` positions, if it has this form.
    pub(crate) fn of(element: &Element, count: i64) -> Option<Self> {
        let (mut axes, mut positions) = (Vec::new(), 1);
        for (digit, stride) in &element.index.terms {
            if !digit.is_of(Variable::Position) || digit.divisor != positions || *stride < 0 {
                return None;
            }
            axes.push(Axis { stride: *stride, size: digit.size, positions });
            positions *= digit.size;
        }
        axes.sort_by_key(|axis| -axis.stride);
        if axes.last().is_none_or(|axis| axis.stride > 1) {
            axes.push(Axis { stride: 1, size: 1, positions: 0 });
        }
        let (&Element { base, width, .. }, start) = (element, element.index.constant);
        let is_whole = positions == count && element.reach.is_none();
        let this = Self { base, width, start, axes, bytes: element.bytes() };
        (is_whole && this.has_no_carry()).then_some(this)
    }

    /// The elements, of the kind of `like`, that lie in these bytes.
    pub(crate) fn of_bytes(bytes: &Range<u64>, like: &Element) -> Option<Self> {
        let (start, width) = (bytes.start.checked_sub(like.base)? as i64, like.width as i64);
        let first = start / width;
        let count = (start + (bytes.end - bytes.start) as i64 + width - 1) / width - first;
        let index = Index::of(Variable::Position, count) + first;
        Self::of(&Element { index, reach: None, ..*like }, count)
    }

    /// Whether dividing an offset by the strides in turn gives back its steps along each axis.
    fn has_no_carry(&self) -> bool {
        let mut start = self.start;
        self.axes.iter().enumerate().all(|(at, axis)| {
            start %= axis.stride;
            let inner = self.axes[at + 1..].iter().map(|inner| (inner.size - 1) * inner.stride);
            start + inner.sum::<i64>() < axis.stride
        })
    }

    /// Looks for the elements of an access in a loop of `count` positions.
    pub(crate) fn locate(&self, element: &Element, count: i64) -> Found {
        let bytes = element.bytes();
        if bytes.end <= self.bytes.start || self.bytes.end <= bytes.start {
            return Found::Outside;
        }
        if (element.base, element.width, element.reach) != (self.base, self.width, None) {
            return Found::Unknown;
        }
        let (mut rest, mut start) = (element.index.clone(), self.start);
        let (mut position, mut doubt) = (Index::default(), None);
        for &Axis { stride, size, positions } in &self.axes {
            let [quotient, remainder] = rest.div_mod(stride);
            let steps = quotient + -(start / stride);
            (rest, start) = (remainder, start % stride);
            match steps.bounds() {
                [low, high] if high < 0 || low >= size => return Found::Outside,
                [low, high] if low >= 0 && high < size => position = position + steps * positions,
                [low, _] => {
                    let cut = Cut::where_reaching(&steps, if low < 0 { 0 } else { size }, count);
                    doubt.get_or_insert(cut.map_or(Found::Unknown, Found::Across));
                }
            }
        }
        doubt.unwrap_or(Found::Inside(position))
    }
}

impl Cut {
    /// The cut that has `index` below `bound` on one side, and not on the other.
    fn where_reaching(index: &Index, bound: i64, count: i64) -> Option<Self> {
        let (digit, factor) = index.terms.iter().max_by_key(|(_, factor)| *factor)?;
        let [low, high] = index.bounds();
        let (divisor, size, at) = (digit.divisor, digit.size, (bound - low + factor - 1) / factor);
        let others = high - low - (size - 1) * factor;
        let is_clean = *factor > 0 && low + (at - 1) * factor + others < bound;
        let is_even = digit.is_of(Variable::Position) && count % (divisor * size) == 0;
        (is_clean && is_even && 0 < at && at < size).then_some(Self { divisor, size, at })
    }

    /// For each side of `count` positions, their number, and the old position of each.
    pub(crate) fn sides(self, count: i64) -> [(i64, Index); 2] {
        let Self { divisor, size, at } = self;
        [(0, at), (at, size - at)].map(|(first, own)| {
            let axes = [(divisor * own, 1), (count / (divisor * size), divisor * size)];
            let count = count / size * own;
            (count, Index::of(Variable::Position, count).along(axes) + first * divisor)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::index::tests::numbers;
    use super::*;

    #[test]
    fn what_is_found_holds_for_every_element() {
        let (mut below, mut answers) = (numbers(2), [0; 3]);
        let mut slice = || {
            let (mut axes, mut start) = (Vec::new(), 0);
            for (size, stride) in if below(4) == 0 { [(4, 1), (12, 4)] } else { [(8, 1), (6, 8)] } {
                let (first, step) = (below(2) * below(size), 1 + below(5) / 4);
                axes.push((
                    (size - first - 1) / step + 1 - below(2) * below((size - first - 1) / step + 1),
                    stride * step,
                ));
                start += first * stride;
            }
            axes.rotate_left(below(2) as usize);
            let count = axes[0].0 * axes[1].0;
            let index = Index::of(Variable::Position, count).along(axes) + start;
            (Element { base: 0, width: 4, index, reach: None }, count)
        };
        for _ in 0..2000 {
            let ((store, stored), load) = (slice(), slice());
            let Some(footprint) = Footprint::of(&store, stored) else { continue };
            let mut open = vec![load];
            while let Some((load, count)) = open.pop() {
                let place =
                    |at| (0..stored).find(|&own| store.index.value(own) == load.index.value(at));
                match footprint.locate(&load, count) {
                    Found::Inside(position) => {
                        assert!((0..count).all(|at| place(at) == Some(position.value(at))));
                        answers[0] += 1;
                    }
                    Found::Outside => {
                        assert!((0..count).all(|at| place(at).is_none()));
                        answers[1] += 1;
                    }
                    Found::Across(cut) => {
                        let sides = cut.sides(count);
                        let old =
                            sides.iter().flat_map(|(own, old)| (0..*own).map(|at| old.value(at)));
                        let mut old = Vec::from_iter(old);
                        old.sort_unstable();
                        assert!(old.into_iter().eq(0..count));
                        open.extend(sides.map(|(own, old)| (load.at(&old), own)));
                        answers[2] += 1;
                    }
                    Found::Unknown => {}
                }
            }
        }
        assert!(answers.iter().all(|&count| count > 300), "{answers:?}");
    }
}

//! [`Slice`], a range with a step.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

/// Python's `start:end:step`. It converts from each of Rust's ranges of `i64`.
///
/// Negative bounds count from the end, and bounds past either end are clipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    start: i64,
    end: i64,
    step: i64,
}

impl Slice {
    /// `start:end`. Unlike the range `1..-1`, `Slice::new(1, -1)` does not look empty to Clippy.
    pub fn new(start: i64, end: i64) -> Self {
        Self { start, end, step: 1 }
    }

    /// Takes every `step`th entry. Using a slice whose step is not positive is an error.
    #[must_use]
    pub fn with_step(mut self, step: i64) -> Self {
        self.step = step;
        self
    }

    /// The bounds within a dimension of `size`, and the step.
    pub(super) fn resolve(self, size: i64) -> (Range<i64>, i64) {
        let clip = |bound: i64| (if bound < 0 { bound + size } else { bound }).clamp(0, size);
        let start = clip(self.start);
        (start..clip(self.end).max(start), self.step)
    }

    fn inclusive(start: i64, last: i64) -> Self {
        Self::new(start, if last == -1 { i64::MAX } else { last.saturating_add(1) })
    }
}

impl From<Range<i64>> for Slice {
    fn from(range: Range<i64>) -> Self {
        Self::new(range.start, range.end)
    }
}

impl From<RangeFrom<i64>> for Slice {
    fn from(range: RangeFrom<i64>) -> Self {
        Self::new(range.start, i64::MAX)
    }
}

impl From<RangeTo<i64>> for Slice {
    fn from(range: RangeTo<i64>) -> Self {
        Self::new(0, range.end)
    }
}

impl From<RangeFull> for Slice {
    fn from(_: RangeFull) -> Self {
        Self::new(0, i64::MAX)
    }
}

impl From<RangeInclusive<i64>> for Slice {
    fn from(range: RangeInclusive<i64>) -> Self {
        Self::inclusive(*range.start(), *range.end())
    }
}

impl From<RangeToInclusive<i64>> for Slice {
    fn from(range: RangeToInclusive<i64>) -> Self {
        Self::inclusive(0, range.end)
    }
}

//! Where each window lies, worked out once for the CPU's kernels.

use super::windows::{Axis, Windows};

/// One window along one dimension.
#[derive(Clone, Copy)]
pub(super) struct Span {
    start: usize,
    count: usize,
    step: usize,
    /// What an average takes its length to be.
    size: i64,
}

impl Span {
    fn new(axis: Axis, at: i64, counts_padding: bool) -> Self {
        let Axis { input, output, kernel, stride, padding, dilation } = axis;
        let (first, end) = match kernel {
            0 => (at * input / output, ((at + 1) * input - 1) / output + 1),
            _ => (at * stride - padding, at * stride - padding + (kernel - 1) * dilation + 1),
        };
        let start = if first < 0 { first.rem_euclid(dilation) } else { first };
        let count = (end.min(input) - start + dilation - 1).max(0) / dilation;
        let size = if counts_padding { end.min(input + padding) - first } else { count };
        let [start, count, step] = [start.min(input - 1), count, dilation].map(|n| n as usize);
        Self { start, count, step, size }
    }

    #[inline(always)]
    pub(super) fn taps(self) -> impl Iterator<Item = usize> {
        (0..self.count).map(move |tap| self.start + tap * self.step)
    }
}

/// Every window of a plane.
pub(super) struct Grid {
    pub(super) spans: [Vec<Span>; 3],
    /// The sizes of a plane of the input.
    pub(super) input: [usize; 3],
    pub(super) inner: usize,
    divisor_override: Option<i64>,
}

/// The windows of one row of the result.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub(super) plane: usize,
    depth: Span,
    height: Span,
}

impl Grid {
    pub(super) fn new(windows: &Windows) -> Self {
        let Windows { axes, count_include_pad, divisor_override, .. } = *windows;
        let spans = axes.map(|axis| {
            (0..axis.output).map(|at| Span::new(axis, at, count_include_pad)).collect()
        });
        let input = axes.map(|axis| axis.input as usize);
        Self { spans, input, inner: windows.inner(), divisor_override }
    }

    /// The elements in a row and in a plane of the input.
    pub(super) fn input_lengths(&self) -> (usize, usize) {
        (self.input[2] * self.inner, self.input.iter().product::<usize>() * self.inner)
    }

    /// The elements in a row and in a plane of the result.
    pub(super) fn output_lengths(&self) -> (usize, usize) {
        let [depth, height, width] = self.spans.each_ref().map(Vec::len);
        (width * self.inner, depth * height * width * self.inner)
    }

    pub(super) fn row(&self, number: usize) -> Row {
        let [depths, heights, _] = &self.spans;
        let (slab, height) = (number / heights.len(), heights[number % heights.len()]);
        Row { plane: slab / depths.len(), depth: depths[slab % depths.len()], height }
    }

    /// The position in its plane at which each row of the input that `row` crosses starts.
    #[inline(always)]
    pub(super) fn lines(&self, Row { depth, height, .. }: Row) -> impl Iterator<Item = usize> {
        let [_, rows, columns] = self.input;
        depth.taps().flat_map(move |d| height.taps().map(move |h| (d * rows + h) * columns))
    }

    #[inline(always)]
    pub(super) fn divisor(&self, row: Row, width: Span) -> i64 {
        self.divisor_override.unwrap_or(row.depth.size * row.height.size * width.size)
    }
}

//! The matrices that a convolution multiplies, which give out a block at a time.

use std::ops::Range;

use crate::cpu::cast::copy_rows;
use crate::cpu::simd::Number;
use crate::ops::conv::geometry::{Axis, Geometry};

/// The elements from a block's first, and the distance between its lines.
pub(super) type Block<'a, T> = (&'a [T], usize);

/// A matrix for each group.
pub(super) trait Matrix<T>: Sync {
    /// The elements in `span` of each of `lines`: in place if they lie in memory so, and else copied to
    /// `scratch`, which has room for them.
    fn block<'a>(
        &'a self,
        group: usize,
        lines: Range<usize>,
        span: Range<usize>,
        scratch: &'a mut [T],
    ) -> Block<'a, T>;
}

pub(super) struct Dense<'a, T> {
    pub(super) elements: &'a [T],
    pub(super) group_step: usize,
    pub(super) line_step: usize,
}

impl<T: Number> Matrix<T> for Dense<'_, T> {
    fn block<'a>(
        &'a self,
        group: usize,
        lines: Range<usize>,
        span: Range<usize>,
        _: &'a mut [T],
    ) -> Block<'a, T> {
        let first = group * self.group_step + lines.start * self.line_step + span.start;
        (&self.elements[first..], self.line_step)
    }
}

/// The patches of a contiguous input. It has a line for each tap of each channel, which runs over the
/// pixels of the whole batch.
pub(super) struct Planar<'a, T>(pub(super) &'a Geometry, pub(super) &'a [T]);

/// `len` elements of a line from `to`, which lie a stride apart in the input from `from`.
struct Run {
    to: usize,
    from: usize,
    len: usize,
}

impl<T: Number> Matrix<T> for Planar<'_, T> {
    fn block<'a>(
        &'a self,
        group: usize,
        lines: Range<usize>,
        span: Range<usize>,
        scratch: &'a mut [T],
    ) -> Block<'a, T> {
        let Self(geometry, source) = *self;
        let plane = geometry.axes.iter().map(|axis| axis.input as usize).product::<usize>();
        let channels = geometry.inputs as usize;
        let (source, sample) = (&source[group * channels * plane..], span.start / plane);
        let sample_step = geometry.groups as usize * channels * plane;
        if geometry.is_pointwise() && span.end <= (sample + 1) * plane {
            let first = sample * sample_step + lines.start * plane + span.start % plane;
            return (&source[first..], plane);
        }
        let (taps, stride) = (geometry.taps() as usize, geometry.axes[2].stride as usize);
        let (mut runs, mut gaps) = (Vec::new(), Vec::new());
        for first in lines.clone().take(taps) {
            plan(geometry, first % taps, &span, sample_step, &mut runs, &mut gaps);
            for (channel, line) in (first / taps..).zip((first..lines.end).step_by(taps)) {
                let out = &mut scratch[(line - lines.start) * span.len()..][..span.len()];
                for &Run { to, from, len } in &runs {
                    let (to, from) = (&mut out[to..][..len], &source[channel * plane + from..]);
                    match stride {
                        1 => to.copy_from_slice(&from[..len]),
                        2 => gather(to, from, 2),
                        _ => gather(to, from, stride),
                    }
                }
                gaps.iter().for_each(|&gap| out[gap] = T::default());
            }
        }
        (scratch, span.len())
    }
}

/// It is inlined so that a constant stride becomes shuffles.
#[inline(always)]
fn gather<T: Copy>(to: &mut [T], from: &[T], stride: usize) {
    let (last, others) = to.split_last_mut().expect("a run has elements");
    *last = from[others.len() * stride];
    others.iter_mut().zip(from.chunks_exact(stride)).for_each(|(to, from)| *to = from[0]);
}

/// Finds how to make a tap's line of any channel: copy the `runs`, and then zero the `gaps`. A run goes
/// on over gaps where it can, so a convolution that keeps the size copies a whole plane at once.
fn plan(
    geometry: &Geometry,
    tap: usize,
    span: &Range<usize>,
    sample_step: usize,
    runs: &mut Vec<Run>,
    gaps: &mut Vec<usize>,
) {
    let [deep, down, across] = geometry.axes;
    let tap = digits(tap, [deep.kernel, down.kernel, across.kernel]);
    let sizes = [geometry.batch, deep.output, down.output, across.output];
    // The first column of the output that meets this column of the input, or a later one.
    let reaching = |column: i64| -(across.meets(0, tap[2]) - column).div_euclid(across.stride);
    let (first_inside, first_beyond) = (reaching(0), reaching(across.input));
    runs.clear();
    gaps.clear();
    let (mut position, mut done) = (digits(span.start, sizes), 0);
    while done < span.len() {
        let [sample, z, y, left] = position;
        let right = across.output.min(left + (span.len() - done) as i64);
        let at = |column: i64| done + (column - left) as usize;
        let (start, end) = (first_inside.clamp(left, right), first_beyond.clamp(left, right));
        match row([deep, down], [z, y], [tap[0], tap[1]]).filter(|_| start < end) {
            Some(row) => {
                let from = (row * across.input + across.meets(start, tap[2])) as usize;
                let (to, from, len) =
                    (at(start), sample as usize * sample_step + from, at(end) - at(start));
                match runs.last_mut() {
                    Some(last) if across.stride == 1 && last.from + to == last.to + from => {
                        last.len = to + len - last.to;
                    }
                    _ => runs.push(Run { to, from, len }),
                }
                gaps.extend((done..to).chain(to + len..at(right)));
            }
            None => gaps.extend(done..at(right)),
        }
        done = at(right);
        advance(&mut position, sizes, right - left);
    }
}

/// The patches of a channels-last input. It has a line for each pixel of the batch, which runs over the
/// channels of each tap.
pub(super) struct Interleaved<'a, T>(pub(super) &'a Geometry, pub(super) &'a [T]);

impl<T: Number> Matrix<T> for Interleaved<'_, T> {
    fn block<'a>(
        &'a self,
        group: usize,
        lines: Range<usize>,
        span: Range<usize>,
        scratch: &'a mut [T],
    ) -> Block<'a, T> {
        let Self(geometry, source) = *self;
        let channels = geometry.inputs as usize;
        let (source, step) = (&source[group * channels..], geometry.groups as usize * channels);
        if geometry.is_pointwise() {
            return (&source[lines.start * step + span.start..], step);
        }
        let [deep, down, across] = geometry.axes;
        let kernel = [deep.kernel, down.kernel, across.kernel];
        let sizes = [geometry.batch, deep.output, down.output, across.output];
        let start = (digits(span.start / channels, kernel), span.start % channels);
        let rows_are_whole = geometry.groups == 1 && across.dilation == 1;
        let is_inside = |x: i64| {
            [0, across.kernel - 1]
                .iter()
                .all(|&tap| (0..across.input).contains(&across.meets(x, tap)))
        };
        let (mut position, mut done) = (digits(lines.start, sizes), 0);
        while done < lines.len() {
            let ([sample, z, y, x], (mut tap, mut channel)) = (position, start);
            // The next pixels of a row often meet the same taps, a stride further on.
            let alike = (x..across.output)
                .take(lines.len() - done)
                .take_while(|&x| is_inside(x))
                .count()
                .max(1);
            let (out, mut at) = (&mut scratch[done * span.len()..][..alike * span.len()], 0);
            while at < span.len() {
                let column = across.meets(x, tap[2]);
                let row = row([deep, down], [z, y], [tap[0], tap[1]])
                    .filter(|_| (0..across.input).contains(&column));
                let taps = match row {
                    Some(_) if rows_are_whole => (kernel[2] - tap[2]).min(across.input - column),
                    _ => 1,
                };
                let len = (span.len() - at).min(taps as usize * channels - channel);
                match row {
                    Some(row) => {
                        let pixel =
                            (sample * deep.input * down.input + row) * across.input + column;
                        let apart = (across.stride as usize).wrapping_mul(step);
                        let from =
                            &source[pixel as usize * step + channel..][..(alike - 1) * apart + len];
                        let size = size_of::<T>();
                        let (to, from) = (
                            (out[at..].as_mut_ptr().cast(), span.len() * size),
                            (from.as_ptr().cast(), apart.wrapping_mul(size)),
                        );
                        // SAFETY: both slices have a run of `len` for each of the pixels.
                        unsafe { copy_rows(to, from, len * size, alike) };
                    }
                    None => out
                        .chunks_exact_mut(span.len())
                        .for_each(|line| line[at..][..len].fill(T::default())),
                }
                (at, channel) = (at + len, 0);
                advance(&mut tap, kernel, taps);
            }
            done += alike;
            advance(&mut position, sizes, alike as i64);
        }
        (scratch, span.len())
    }
}

/// The row of a sample's input that a row of its output meets through a tap, unless that is padding.
#[inline]
pub(super) fn row([deep, down]: [Axis; 2], position: [i64; 2], tap: [i64; 2]) -> Option<i64> {
    let (z, y) = (deep.meets(position[0], tap[0]), down.meets(position[1], tap[1]));
    ((0..deep.input).contains(&z) && (0..down.input).contains(&y)).then(|| z * down.input + y)
}

/// The position of a row-major index.
#[inline]
pub(super) fn digits<const N: usize>(mut index: usize, sizes: [i64; N]) -> [i64; N] {
    let mut position = [0; N];
    for (digit, size) in position.iter_mut().zip(sizes).rev() {
        (index, *digit) = (index / size as usize, (index % size as usize) as i64);
    }
    position
}

/// Moves a position on by `steps`, which go no further than the end of its row.
#[inline]
fn advance<const N: usize>(position: &mut [i64; N], sizes: [i64; N], steps: i64) {
    position[N - 1] += steps;
    for dim in (1..N).rev() {
        if position[dim] == sizes[dim] {
            position[dim] = 0;
            position[dim - 1] += 1;
        }
    }
}

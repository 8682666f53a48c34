//! Channels-last convolutions with one channel in each group. They read the input in place, a row of the
//! output at a time, with the sums of some channels in registers. The weight is `[taps, channels]`.

use std::ops::Range;

use super::Counts;
use super::patches::{digits, row};
use crate::cpu::simd::Number;
use crate::cpu::{GRAIN, parallel_chunks, vectorize};
use crate::ops::conv::geometry::Geometry;

/// The pixels that share each read of a weight.
const PIXELS: usize = 4;
/// The most parts that the sum over the rows is cut into.
const PARTS: usize = 64;

/// Where one row of the output meets the input. Offsets count elements.
struct Meetings {
    geometry: Geometry,
    channels: usize,
    /// For each row of the kernel that meets any: the offset of its weights, and that of the input's row.
    rows: Vec<[usize; 2]>,
    /// For each column of the kernel: the pixels that meet the input, and the offset in its row for pixel 0.
    columns: Vec<(Range<usize>, usize)>,
    /// From one pixel's offset to the next. This and those offsets wrap.
    step: usize,
}

impl Meetings {
    fn new(geometry: &Geometry) -> Self {
        let (across, channels) = (geometry.axes[2], geometry.groups as usize);
        let column = |tap| {
            let first = across.meets(0, tap);
            let reaching = |column: i64| {
                (-(first - column).div_euclid(across.stride)).clamp(0, across.output) as usize
            };
            (reaching(0)..reaching(across.input), (first as usize).wrapping_mul(channels))
        };
        let (columns, step) = (
            (0..across.kernel).map(column).collect(),
            channels.wrapping_mul(across.stride as usize),
        );
        Self { geometry: *geometry, channels, rows: Vec::new(), columns, step }
    }

    /// Moves to a row of the batch.
    fn go_to(&mut self, number: usize) {
        let [deep, down, across] = self.geometry.axes;
        let [sample, z, y] = digits(number, [self.geometry.batch, deep.output, down.output]);
        self.rows.clear();
        for layer in 0..deep.kernel {
            for line in 0..down.kernel {
                let Some(row) = row([deep, down], [z, y], [layer, line]) else { continue };
                let firsts = [
                    (layer * down.kernel + line) * across.kernel,
                    (sample * deep.input * down.input + row) * across.input,
                ];
                self.rows.push(firsts.map(|first| first as usize * self.channels));
            }
        }
    }
}

/// Runs `$body` on runs of `$N` channels from `$first`, which cover them all. The last may overlap the one before.
macro_rules! for_each_run {
    ($channels:expr, $T:ty, |$first:ident, $N:ident| $body:expr) => {{
        let (channels, is_roomy) = ($channels, philox::vector_bytes() >= 16 * size_of::<$T>());
        vectorize(
            #[inline(always)]
            move || {
                let mut done = 0;
                while done < channels {
                    macro_rules! run {
                        ($len:literal) => {{
                            const $N: usize = $len;
                            let $first = done.min(channels - $N);
                            $body;
                            $N
                        }};
                    }
                    done += match channels - done {
                        32.. if is_roomy => run!(32),
                        9.. if channels >= 16 => run!(16),
                        _ if channels >= 8 => run!(8),
                        _ => run!(1),
                    };
                }
            },
        )
    }};
}

/// The bias is empty if there is none.
pub(super) fn forward<T: Number>(
    geometry: &Geometry,
    out: &mut [T],
    x: &[T],
    weight: &[T],
    bias: &[T],
) {
    let Counts { groups: channels, terms: taps, .. } = Counts::of(geometry);
    let (line, zeros) = (geometry.axes[2].output as usize * channels, vec![T::default(); channels]);
    let (bias, rows) =
        (if bias.is_empty() { &zeros } else { bias }, (2 * GRAIN).div_ceil(line * taps));
    assert!(
        x.len() == inputs(geometry) && weight.len() == taps * channels && bias.len() == channels
    );
    parallel_chunks(out, rows * line, 2, |index, out| {
        let mut meetings = Meetings::new(geometry);
        for (number, out) in (index * rows..).zip(out.chunks_exact_mut(line)) {
            meetings.go_to(number);
            let meetings = &meetings;
            // SAFETY: the slices have the geometry's sizes, and each run is within the channels.
            for_each_run!(channels, T, |first, N| unsafe {
                sum_row::<T, N>(
                    meetings,
                    &mut out[first..],
                    [x, weight, bias].map(|all| all.as_ptr().add(first)),
                )
            });
        }
    });
}

fn inputs(geometry: &Geometry) -> usize {
    geometry.axes.iter().fold(geometry.batch * geometry.groups, |all, axis| all * axis.input)
        as usize
}

/// # Safety
///
/// Each pointer is to a channel that has `N - 1` more after it, in a tensor of the geometry's sizes.
#[inline(always)]
unsafe fn sum_row<T: Number, const N: usize>(
    meetings: &Meetings,
    out: &mut [T],
    [x, weight, bias]: [*const T; 3],
) {
    let (channels, step, width) =
        (meetings.channels, meetings.step, meetings.geometry.axes[2].output as usize);
    // SAFETY: the caller's, and only pixels that meet the input are read.
    let lanes = |first: *const T, offset: usize| unsafe {
        first.wrapping_add(offset).cast::<[T; N]>().read()
    };
    for left in (0..width).step_by(PIXELS) {
        let mut sums = [lanes(bias, 0); PIXELS];
        for (tap, (pixels, offset)) in meetings.columns.iter().enumerate() {
            let (x, weight) = (
                x.wrapping_add(offset.wrapping_add(left.wrapping_mul(step))),
                weight.wrapping_add(tap * channels),
            );
            macro_rules! add_if {
                ($meets:expr) => {
                    for &[of_weight, of_x] in &meetings.rows {
                        let factors = lanes(weight, of_weight);
                        for (pixel, sums) in sums.iter_mut().enumerate() {
                            if $meets(left + pixel) {
                                let terms = lanes(x, of_x.wrapping_add(pixel.wrapping_mul(step)));
                                for lane in 0..N {
                                    sums[lane] = terms[lane].times_plus(factors[lane], sums[lane]);
                                }
                            }
                        }
                    }
                };
            }
            if pixels.start <= left && left + PIXELS <= pixels.end {
                add_if!(|_| true);
            } else {
                add_if!(|pixel| pixels.contains(&pixel));
            }
        }
        for (pixel, sums) in (left..).zip(sums) {
            if pixel < width {
                out[pixel * channels..][..N].copy_from_slice(&sums);
            }
        }
    }
}

pub(super) fn weight_gradient<T: Number>(geometry: &Geometry, out: &mut [T], x: &[T], y: &[T]) {
    let (Counts { groups: channels, terms: taps, .. }, len) = (Counts::of(geometry), out.len());
    let line = geometry.axes[2].output as usize * channels;
    assert!(x.len() == inputs(geometry) && len == taps * channels);
    let rows = (y.len() / line).div_ceil(PARTS).max((256 * channels).div_ceil(line));
    let mut sums = vec![T::default(); (y.len() / line).div_ceil(rows) * len];
    parallel_chunks(&mut sums, len, GRAIN / (rows * line * taps), |index, sums| {
        let (mut meetings, mut own) = (Meetings::new(geometry), vec![T::default(); len]);
        for (number, y) in y.chunks_exact(line).enumerate().skip(index * rows).take(rows) {
            meetings.go_to(number);
            let (meetings, terms) = (&meetings, &mut own[..]);
            // SAFETY: the slices have the geometry's sizes, and each run is within the channels.
            for_each_run!(channels, T, |first, N| unsafe {
                sum_pixels::<T, N>(
                    meetings,
                    &mut terms[first..],
                    [x, y].map(|all| all.as_ptr().add(first)),
                )
            });
            for &[first, _] in &meetings.rows {
                add(&mut sums[first..], &own[first..][..meetings.columns.len() * channels]);
            }
        }
    });
    out.fill(T::default());
    sums.chunks_exact(len).for_each(|sums| add(out, sums));
}

/// Sets each tap of the rows that meet the input to its sum over a row of the output.
///
/// # Safety
///
/// As for [`sum_row`], where `y` is one row.
#[inline(always)]
unsafe fn sum_pixels<T: Number, const N: usize>(
    meetings: &Meetings,
    out: &mut [T],
    [x, y]: [*const T; 2],
) {
    let (channels, step) = (meetings.channels, meetings.step);
    // SAFETY: the caller's, and only pixels that meet the input are read.
    let lanes = |first: *const T, offset: usize| unsafe {
        first.wrapping_add(offset).cast::<[T; N]>().read()
    };
    for &[of_weight, of_x] in &meetings.rows {
        for (tap, (pixels, offset)) in meetings.columns.iter().enumerate() {
            let (x, mut sums) =
                (x.wrapping_add(of_x.wrapping_add(*offset)), [[T::default(); N]; 2]);
            // Two sums take turns, so that neither waits for its last term.
            for pair in pixels.clone().step_by(2) {
                for (pixel, sums) in (pair..).zip(&mut sums) {
                    if pixel < pixels.end {
                        let (terms, factors) =
                            (lanes(x, pixel.wrapping_mul(step)), lanes(y, pixel * channels));
                        for lane in 0..N {
                            sums[lane] = terms[lane].times_plus(factors[lane], sums[lane]);
                        }
                    }
                }
            }
            let out = &mut out[of_weight + tap * channels..][..N];
            for lane in 0..N {
                out[lane] = sums[0][lane].plus(sums[1][lane]);
            }
        }
    }
}

fn add<T: Number>(sums: &mut [T], terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = sum.plus(term));
}

//! Convolutions with one channel in each group, where a product would have one row or one column. They
//! take the patches of many channels at once, and run their vectors along those lines.

use super::patches::{Interleaved, Matrix, Planar};
use super::product::pieces;
use super::simd::Number;
use super::{Counts, with_scratch};
use crate::cpu::{GRAIN, parallel_chunks, vectorize};
use crate::ops::conv::geometry::Geometry;

/// About this many elements of the patches exist at a time.
const BLOCK: usize = 1 << 13;
/// The most parts that the sum over channels-last pixels is cut into.
const PARTS: usize = 64;

/// The same patches, as those of one group.
fn as_one_group(geometry: &Geometry) -> Geometry {
    Geometry { groups: 1, inputs: geometry.groups, ..*geometry }
}

/// The planes that a task takes, which divide the channels, and the pixels that it takes at a time.
fn planes_and_pixels(Counts { groups, terms: taps, .. }: Counts) -> (usize, usize) {
    let planes = (2..=64 / taps).rfind(|&planes| groups.is_multiple_of(planes)).unwrap_or(1);
    (planes, (2 * BLOCK / (planes * taps)).max(1).next_multiple_of(8))
}

/// Channels-last, the weight is `[taps, channels]`. The bias is empty if there is none.
pub(super) fn forward<T: Number>(
    geometry: &Geometry,
    out: &mut [T],
    x: &[T],
    weight: &[T],
    bias: &[T],
) {
    let counts @ Counts { groups: channels, pixels, terms: taps, .. } = Counts::of(geometry);
    let whole = &as_one_group(geometry);
    if geometry.is_interleaved() {
        let (patches, lines) = (Interleaved(whole, x), BLOCK.div_ceil(weight.len()));
        return parallel_chunks(out, lines * channels, GRAIN / BLOCK, |index, out| {
            with_scratch(lines * weight.len(), |scratch| {
                let own = index * lines..index * lines + out.len() / channels;
                let (block, step) = patches.block(0, own, 0..weight.len(), scratch);
                for (out, patch) in out.chunks_exact_mut(channels).zip(block.chunks(step)) {
                    if bias.is_empty() {
                        out.fill(T::default())
                    } else {
                        out.copy_from_slice(bias)
                    }
                    add_products(out, (patch, channels), (weight, channels), taps);
                }
            });
        });
    }
    let (patches, (planes, width)) = (Planar(whole, x), planes_and_pixels(counts));
    parallel_chunks(out, planes * pixels, GRAIN / taps / (planes * pixels), |index, out| {
        let (start, first) = (index * planes / channels * pixels, index * planes % channels);
        with_scratch(planes * taps * width, |scratch| {
            for span in pieces(0..pixels, width) {
                let lines = first * taps..(first + planes) * taps;
                let (block, step) =
                    patches.block(0, lines, start + span.start..start + span.end, scratch);
                for (plane, out) in out.chunks_exact_mut(pixels).enumerate() {
                    let (out, channel) = (&mut out[span.clone()], first + plane);
                    out.fill(bias.get(channel).copied().unwrap_or_default());
                    add_multiples(
                        out,
                        (&block[plane * taps * step..], step),
                        &weight[channel * taps..][..taps],
                    );
                }
            }
        });
    });
}

pub(super) fn weight_gradient<T: Number>(geometry: &Geometry, out: &mut [T], x: &[T], y: &[T]) {
    let counts @ Counts { batch, groups: channels, pixels, terms: taps, .. } = Counts::of(geometry);
    let (whole, len) = (&as_one_group(geometry), out.len());
    out.fill(T::default());
    if geometry.is_interleaved() {
        let (patches, lines) = (Interleaved(whole, x), BLOCK.div_ceil(len));
        let part = (batch * pixels).div_ceil(PARTS).max(256);
        let mut sums = vec![T::default(); (batch * pixels).div_ceil(part) * len];
        parallel_chunks(&mut sums, len, GRAIN / len / part, |index, sums| {
            with_scratch(lines * len, |scratch| {
                for own in pieces(index * part..(batch * pixels).min((index + 1) * part), lines) {
                    let (block, step) = patches.block(0, own.clone(), 0..len, scratch);
                    let y = (&y[own.start * channels..], channels);
                    for (tap, sums) in sums.chunks_exact_mut(channels).enumerate() {
                        add_products(sums, (&block[tap * channels..], step), y, own.len());
                    }
                }
            });
        });
        for sums in sums.chunks_exact(len) {
            out.iter_mut().zip(sums).for_each(|(out, &sum)| *out = out.plus(sum));
        }
        return;
    }
    let (patches, (planes, width)) = (Planar(whole, x), planes_and_pixels(counts));
    parallel_chunks(
        out,
        planes * taps,
        GRAIN / (planes * taps) / (batch * pixels),
        |index, out| {
            let lines = index * planes * taps..(index + 1) * planes * taps;
            with_scratch(planes * taps * width, |scratch| {
                for sample in 0..batch {
                    for span in pieces(sample * pixels..(sample + 1) * pixels, width) {
                        let (block, step) = patches.block(0, lines.clone(), span.clone(), scratch);
                        for (line, out) in out.iter_mut().enumerate() {
                            let plane = sample * (channels - 1) + index * planes + line / taps;
                            *out = out.plus(dot(
                                &y[plane * pixels..][span.clone()],
                                &block[line * step..],
                            ));
                        }
                    }
                }
            });
        },
    );
}

/// Adds the element-wise products of `count` lines of `a` and of `b`, each given with its step.
fn add_products<T: Number>(sums: &mut [T], a: (&[T], usize), b: (&[T], usize), count: usize) {
    vectorize(
        #[inline(always)]
        move || {
            for line in 0..count {
                let factors = a.0[line * a.1..].iter().zip(&b.0[line * b.1..]);
                for (sum, (&a, &b)) in sums.iter_mut().zip(factors) {
                    *sum = a.times_plus(b, *sum);
                }
            }
        },
    );
}

/// Adds a line times each factor.
fn add_multiples<T: Number>(sums: &mut [T], (lines, step): (&[T], usize), factors: &[T]) {
    vectorize(
        #[inline(always)]
        move || {
            for (line, &factor) in factors.iter().enumerate() {
                for (sum, &x) in sums.iter_mut().zip(&lines[line * step..]) {
                    *sum = x.times_plus(factor, *sum);
                }
            }
        },
    );
}

/// The dot product of `a` with the start of `b`.
fn dot<T: Number>(a: &[T], b: &[T]) -> T {
    const LANES: usize = 16;
    let (mut lanes, whole) = ([T::default(); LANES], a.len() / LANES * LANES);
    vectorize(
        #[inline(always)]
        move || {
            for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
                for lane in 0..LANES {
                    lanes[lane] = a[lane].times_plus(b[lane], lanes[lane]);
                }
            }
            let mut sum = std::hint::black_box(lanes).into_iter().fold(T::default(), T::plus);
            for (&a, &b) in a[whole..].iter().zip(&b[whole..]) {
                sum = a.times_plus(b, sum);
            }
            sum
        },
    )
}

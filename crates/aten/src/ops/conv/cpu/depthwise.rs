//! Convolutions with one channel in each group, where a product would have one row or one column.
//! Channels-last, they read the input in place. Otherwise they read a [`Padded`] copy of a few planes.

use super::patches::{Matrix, Planar, for_each_pixel};
use super::simd::Number;
use super::{Counts, with_scratch};
use crate::cpu::{GRAIN, parallel_chunks, vectorize};
use crate::ops::conv::geometry::{Axis, Geometry};

/// A task takes about this many elements, or one plane if that is more.
const BLOCK: usize = 1 << 14;
/// The most parts that the sum over channels-last pixels is cut into.
const PARTS: usize = 64;

/// Planes with their padding, split by the remainders of the stride. What a tap meets is then one run of
/// such a copy, if the rows of the output are thought of as longer than they are.
struct Padded {
    /// One group, whose patches are the copies.
    geometry: Geometry,
    /// The copies of a plane, and the elements in each.
    copies: usize,
    size: usize,
    /// For each tap, its copy and where its run starts in that.
    taps: Vec<[usize; 2]>,
    /// Where each row of the output starts in a run, and the lengths of a row and of a run.
    rows: Vec<usize>,
    width: usize,
    len: usize,
    /// The planes that a task takes, which divide the channels.
    planes: usize,
}

impl Padded {
    fn new(plain: &Geometry) -> Self {
        let mut geometry = Geometry { groups: 1, inputs: plain.groups, ..*plain };
        let (mut taps, mut rows) = (vec![[0; 2]], vec![0]);
        for (dim, axis) in geometry.axes.iter_mut().enumerate() {
            let old @ Axis { output, kernel, stride, dilation, padding, .. } = *axis;
            let reach = (kernel - 1) * dilation;
            // Taps that lie far apart have too little in common, and each get a copy.
            let shares = stride < kernel && reach.abs() / stride <= output.max(8);
            if shares {
                let (output, padding) = (output + reach.abs() / stride, padding - reach.min(0));
                *axis = Axis { output, padding, kernel: stride, dilation: 1, ..old };
            }
            let new = *axis;
            let place = move |[copy, start]: [usize; 2], tap: i64| {
                let distance = tap * dilation - reach.min(0);
                let own = if shares { [distance % stride, distance / stride] } else { [tap, 0] };
                [
                    copy * new.kernel as usize + own[0] as usize,
                    start * new.output as usize + own[1] as usize,
                ]
            };
            taps = taps
                .iter()
                .flat_map(|&outer| (0..kernel).map(move |tap| place(outer, tap)))
                .collect();
            let (size, starts) = (axis.output as usize, if dim < 2 { output as usize } else { 1 });
            rows = rows.iter().flat_map(|outer| outer * size..outer * size + starts).collect();
        }
        let [copies, size, width] =
            [geometry.taps(), geometry.pixels(), plain.axes[2].output].map(|n| n as usize);
        let divides = |&planes: &usize| (plain.groups as usize).is_multiple_of(planes);
        let planes = (2..=(BLOCK / (copies * size)).min(64)).rfind(divides).unwrap_or(1);
        Self {
            geometry,
            copies,
            size,
            taps,
            len: rows[rows.len() - 1] + width,
            rows,
            width,
            planes,
        }
    }

    /// Shows each of a task's planes of one sample: its number, the run of each tap, and room for a run.
    fn for_each_plane<T: Number>(
        &self,
        x: &[T],
        [sample, first]: [usize; 2],
        mut visit: impl FnMut(usize, &[&[T]], &mut [T]),
    ) {
        let Self { copies, size, planes, len, .. } = *self;
        with_scratch(planes * copies * size + len, |scratch| {
            let (patches, (scratch, room)) =
                (Planar(&self.geometry, x), scratch.split_at_mut(planes * copies * size));
            let lines = first * copies..(first + planes) * copies;
            let (block, step) =
                patches.block(0, lines, sample * size..(sample + 1) * size, scratch);
            let mut runs = Vec::new();
            for plane in 0..planes {
                let run = |&[copy, start]: &[usize; 2]| {
                    &block[(plane * copies + copy) * step + start..][..len]
                };
                runs.clear();
                runs.extend(self.taps.iter().map(run));
                visit(plane, &runs, room);
            }
        });
    }
}

/// Channels-last, the weight is `[taps, channels]`. The bias is empty if there is none.
pub(super) fn forward<T: Number>(
    geometry: &Geometry,
    out: &mut [T],
    x: &[T],
    weight: &[T],
    bias: &[T],
) {
    let Counts { groups: channels, pixels, terms: taps, .. } = Counts::of(geometry);
    if geometry.is_interleaved() {
        let (lines, zeros) = (BLOCK.div_ceil(weight.len()), vec![T::default(); channels]);
        let bias = if bias.is_empty() { &zeros } else { bias };
        return parallel_chunks(out, lines * channels, GRAIN / BLOCK, |index, out| {
            let own = index * lines..index * lines + out.len() / channels;
            for_each_pixel(geometry, own, |pixel, meetings| {
                let out = &mut out[(pixel - index * lines) * channels..][..channels];
                let term =
                    |[tap, pixel]: [usize; 2]| (&x[pixel * channels..], &weight[tap * channels..]);
                sum_terms(out, bias, meetings.iter().copied().map(term));
            });
        });
    }
    let padded @ Padded { planes, width, .. } = &Padded::new(geometry);
    parallel_chunks(out, planes * pixels, GRAIN / taps / (planes * pixels), |index, out| {
        let (sample, first) = (index * planes / channels, index * planes % channels);
        padded.for_each_plane(x, [sample, first], |plane, runs, sums| {
            let terms = runs.iter().copied().zip(weight[(first + plane) * taps..].iter().copied());
            sum_terms(sums, bias.get(first + plane).copied().unwrap_or_default(), terms);
            for (out, &row) in out[plane * pixels..].chunks_exact_mut(*width).zip(&padded.rows) {
                out.copy_from_slice(&sums[row..][..*width]);
            }
        });
    });
}

pub(super) fn weight_gradient<T: Number>(geometry: &Geometry, out: &mut [T], x: &[T], y: &[T]) {
    let Counts { batch, groups: channels, pixels, terms: taps, .. } = Counts::of(geometry);
    let len = out.len();
    out.fill(T::default());
    if geometry.is_interleaved() {
        let part = (batch * pixels).div_ceil(PARTS).max(256);
        let mut sums = vec![T::default(); (batch * pixels).div_ceil(part) * len];
        parallel_chunks(&mut sums, len, GRAIN / len / part, |index, sums| {
            let own = index * part..(batch * pixels).min((index + 1) * part);
            for_each_pixel(geometry, own, |pixel, meetings| {
                add_products(sums, &y[pixel * channels..][..channels], x, meetings);
            });
        });
        for sums in sums.chunks_exact(len) {
            out.iter_mut().zip(sums).for_each(|(out, &sum)| *out = out.plus(sum));
        }
        return;
    }
    let padded @ Padded { planes, width, .. } = &Padded::new(geometry);
    parallel_chunks(
        out,
        planes * taps,
        GRAIN / (planes * taps) / (batch * pixels),
        |index, out| {
            for sample in 0..batch {
                padded.for_each_plane(x, [sample, index * planes], |plane, runs, spread| {
                    let y = &y[(sample * channels + index * planes + plane) * pixels..];
                    spread.fill(T::default());
                    for (y, &row) in y.chunks_exact(*width).zip(&padded.rows) {
                        spread[row..][..*width].copy_from_slice(y);
                    }
                    for (out, run) in out[plane * taps..].iter_mut().zip(runs) {
                        let blocks = spread.chunks(BLOCK).zip(run.chunks(BLOCK));
                        *out = blocks.fold(*out, |sum, (a, b)| sum.plus(dot(a, b)));
                    }
                });
            }
        },
    );
}

/// What differs along a line, or is one number for all of it.
trait Along<T>: Copy {
    fn lanes<const N: usize>(self, first: usize) -> [T; N];
}

impl<T: Number> Along<T> for T {
    #[inline(always)]
    fn lanes<const N: usize>(self, _: usize) -> [T; N] {
        [self; N]
    }
}

impl<T: Number> Along<T> for &[T] {
    #[inline(always)]
    fn lanes<const N: usize>(self, first: usize) -> [T; N] {
        *self[first..].first_chunk().expect("it is as long as the line")
    }
}

/// Sets `out` to `start` plus the products of some lines with their factors. The sums stay in registers.
fn sum_terms<'a, T: Number, F: Along<T>>(
    out: &mut [T],
    start: F,
    terms: impl Iterator<Item = (&'a [T], F)> + Clone,
) {
    /// The last step overlaps the one before.
    #[inline(always)]
    fn steps<'a, const N: usize, T: Number, F: Along<T>>(
        out: &mut [T],
        start: F,
        terms: impl Iterator<Item = (&'a [T], F)> + Clone,
    ) {
        for step in 0..out.len().div_ceil(N) {
            let first = (step * N).min(out.len() - N);
            let mut sums = start.lanes::<N>(first);
            for (line, factors) in terms.clone() {
                let (line, factors) = (&line[first..][..N], factors.lanes::<N>(first));
                for lane in 0..N {
                    sums[lane] = line[lane].times_plus(factors[lane], sums[lane]);
                }
            }
            out[first..][..N].copy_from_slice(&sums);
        }
    }
    vectorize(
        #[inline(always)]
        move || match out.len() {
            32.. => steps::<32, T, F>(out, start, terms),
            8.. => steps::<8, T, F>(out, start, terms),
            _ => steps::<1, T, F>(out, start, terms),
        },
    );
}

/// Adds to the sums of each tap the channels of its pixel of `x`, times those of `y`.
fn add_products<T: Number>(sums: &mut [T], y: &[T], x: &[T], meetings: &[[usize; 2]]) {
    vectorize(
        #[inline(always)]
        move || {
            for &[tap, pixel] in meetings {
                let factors = x[pixel * y.len()..].iter().zip(y);
                for (sum, (&x, &y)) in sums[tap * y.len()..].iter_mut().zip(factors) {
                    *sum = x.times_plus(y, *sum);
                }
            }
        },
    );
}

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

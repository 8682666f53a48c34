//! Convolutions of planes with one channel in each group, where a product would have one row or one column.
//! They read a [`Padded`] copy of a few planes.

use super::Counts;
use super::patches::{Matrix, Planar};
use crate::cpu::simd::Number;
use crate::cpu::{GRAIN, parallel_chunks, vectorize, with_scratch};
use crate::ops::conv::geometry::{Axis, Geometry};

/// A task takes about this many elements, or one plane if that is more.
const BLOCK: usize = 1 << 14;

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

/// The bias is empty if there is none.
pub(super) fn forward<T: Number>(
    geometry: &Geometry,
    out: &mut [T],
    x: &[T],
    weight: &[T],
    bias: &[T],
) {
    let Counts { groups: channels, pixels, terms: taps, .. } = Counts::of(geometry);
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
    out.fill(T::default());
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

/// Sets `out` to `start` plus the products of some lines with their factors. The sums stay in registers.
fn sum_terms<'a, T: Number>(
    out: &mut [T],
    start: T,
    terms: impl Iterator<Item = (&'a [T], T)> + Clone,
) {
    /// The last step overlaps the one before.
    #[inline(always)]
    fn steps<'a, const N: usize, T: Number>(
        out: &mut [T],
        start: T,
        terms: impl Iterator<Item = (&'a [T], T)> + Clone,
    ) {
        for step in 0..out.len().div_ceil(N) {
            let first = (step * N).min(out.len() - N);
            let mut sums = [start; N];
            for (line, factor) in terms.clone() {
                let line = &line[first..][..N];
                for lane in 0..N {
                    sums[lane] = line[lane].times_plus(factor, sums[lane]);
                }
            }
            out[first..][..N].copy_from_slice(&sums);
        }
    }
    vectorize(
        #[inline(always)]
        move || match out.len() {
            32.. => steps::<32, T>(out, start, terms),
            8.. => steps::<8, T>(out, start, terms),
            _ => steps::<1, T>(out, start, terms),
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

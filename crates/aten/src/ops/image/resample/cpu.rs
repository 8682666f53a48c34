//! Resizing on the CPU, one dimension at a time.

use std::ops::Range;

use super::{Axis, Filter, Resample};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::lanes::{self, Float, Wide};
use crate::cpu::{GRAIN, borrow, parallel_chunks, vectorize, with_scratch};
use crate::{Element, Result, ScalarType};

/// About this many elements are worked on in one go.
const CHUNK: usize = 1 << 13;

/// A banded matrix: for each row, its first column and its place among the weights.
struct Bands<A> {
    rows: Vec<(usize, Range<usize>)>,
    weights: Vec<A>,
    columns: usize,
}

/// The curve of a filter, at a distance from its centre.
fn curve(filter: Filter, distance: f64) -> f64 {
    let (x, a) = (distance.abs(), if filter == Filter::Cubic { -0.75 } else { -0.5 });
    match filter {
        Filter::Linear | Filter::WideLinear => (1.0 - x).max(0.0),
        _ if x < 1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
        _ if x < 2.0 => a * (((x - 5.0) * x + 8.0) * x - 4.0),
        _ => 0.0,
    }
}

/// Replaces `weights` with those of the new element `at`, and returns the first old one. Positions are
/// rounded as PyTorch's are, which are float32 unless a float64 tensor is blended.
fn band(axis: &Axis, at: i64, is_double: bool, weights: &mut Vec<f64>) -> i64 {
    let (Axis { filter, input, align_corners, .. }, radius) = (*axis, axis.radius());
    let round = |x: f64| if is_double && radius > 0.0 { x } else { f64::from(x as f32) };
    let step = round(axis.step);
    let (corner, centre) = (round(step * at as f64), round(step * (at as f64 + 0.5)));
    weights.clear();
    match filter {
        Filter::Same => {
            weights.push(1.0);
            at
        }
        Filter::Corner | Filter::Centre => {
            weights.push(1.0);
            (if filter == Filter::Centre { centre } else { corner } as i64).min(input - 1)
        }
        Filter::Linear | Filter::Cubic => {
            let source = if align_corners { corner } else { round(centre - 0.5) };
            let source = if filter == Filter::Linear { source.max(0.0) } else { source };
            let base = (source.floor() as i64).min(input - 1);
            let (fraction, reach) = ((source - base as f64).min(1.0), radius as i64);
            let place = |tap: i64| (base + tap).clamp(0, input - 1);
            let first = place(1 - reach);
            weights.resize((place(reach) - first + 1) as usize, 0.0);
            for tap in 1 - reach..=reach {
                weights[(place(tap) - first) as usize] += curve(filter, tap as f64 - fraction);
            }
            first
        }
        Filter::WideLinear | Filter::WideCubic => {
            let [first, end] =
                [-radius, radius].map(|by| ((centre + by + 0.5) as i64).clamp(0, input));
            let weight = |old: i64| curve(filter, (old as f64 + 0.5 - centre) / step.max(1.0));
            weights.extend((first..end).take(axis.taps() as usize).map(weight));
            let total: f64 = weights.iter().sum();
            if total != 0.0 {
                weights.iter_mut().for_each(|weight| *weight /= total);
            }
            first
        }
    }
}

impl<A: Wide> Bands<A> {
    fn new(op: Op, axis: &Axis) -> Result<Self> {
        let (count, mut row) = (axis.output as usize, Vec::new());
        let weights = op.reserve(count.saturating_mul(axis.taps() as usize))?;
        let mut bands = Self { rows: op.reserve(count)?, weights, columns: axis.input as usize };
        for at in 0..axis.output {
            let first = band(axis, at, A::DTYPE == ScalarType::Double, &mut row);
            bands.push(first as usize, row.iter().map(|&weight| weight.cast()));
        }
        Ok(bands)
    }

    fn push(&mut self, first: usize, weights: impl Iterator<Item = A>) {
        let start = self.weights.len();
        self.weights.extend(weights);
        self.rows.push((first, start..self.weights.len()));
    }

    fn transpose(&self, op: Op) -> Result<Self> {
        let (rows, weights) = (op.reserve(self.columns)?, op.reserve(self.weights.len())?);
        let mut bands = Self { rows, weights, columns: self.rows.len() };
        for column in 0..self.columns {
            let start = self.rows.partition_point(|(first, place)| first + place.len() <= column);
            let rows = self.rows[start..].iter().take_while(|(first, _)| *first <= column);
            bands
                .push(start, rows.map(|(first, place)| self.weights[place.start + column - first]));
        }
        Ok(bands)
    }

    /// The columns that some rows have weights for.
    fn reach(&self, rows: Range<usize>) -> Range<usize> {
        let bands = self.rows[rows].iter().filter(|(_, place)| !place.is_empty());
        let ends = bands.map(|(first, place)| *first..first + place.len());
        ends.reduce(|all, own| all.start.min(own.start)..all.end.max(own.end)).unwrap_or(0..0)
    }

    /// Multiplies lines of `inner` elements by some rows of the matrix. `x` has those from column `skipped`.
    #[inline(always)]
    fn apply(&self, rows: Range<usize>, out: &mut [A], (x, skipped): (&[A], usize), inner: usize) {
        // Minus zero changes nothing that is added to it.
        let (rows, nothing) = (&self.rows[rows], A::neg_zero());
        if inner == 1 {
            for (out, (first, place)) in out.iter_mut().zip(rows) {
                let x = |tap: usize| x[first - skipped + tap];
                *out = match self.weights[place.clone()] {
                    [only] => only * x(0),
                    [left, right] => left * x(0) + right * x(1),
                    ref all => {
                        (0..).zip(all).fold(nothing, |sum, (tap, &weight)| sum + weight * x(tap))
                    }
                };
            }
            return;
        }
        for (out, (first, place)) in out.chunks_exact_mut(inner).zip(rows) {
            let line = |tap: usize| &x[(first - skipped + tap) * inner..][..inner];
            let weights = &self.weights[place.clone()];
            match *weights {
                [] => out.fill(nothing),
                [only] => lanes::map(out, line(0), |x| only * x),
                [left, right, ..] => {
                    for (out, (&a, &b)) in out.iter_mut().zip(line(0).iter().zip(line(1))) {
                        *out = left * a + right * b;
                    }
                }
            }
            for (tap, &weight) in weights.iter().enumerate().skip(2) {
                out.iter_mut().zip(line(tap)).for_each(|(sum, &x)| *sum += weight * x);
            }
        }
    }
}

/// The matrices of the depth, the height and the width, and the length of a pixel.
struct Job<A> {
    bands: [Bands<A>; 3],
    /// Whether the pass along the width goes before the one down the height.
    width_first: bool,
    inner: usize,
}

impl<A: Wide> Job<A> {
    /// Makes some rows of one slice of a plane, with what lies between the passes in the cache.
    fn rows<T: Float<Wide = A>>(
        &self,
        out: &mut [T],
        plane: &[T],
        slice: usize,
        rows: Range<usize>,
    ) {
        let ([deep, down, across], inner) = (&self.bands, self.inner);
        let (lines, [old, new]) =
            (down.reach(rows.clone()), [across.columns, across.rows.len()].map(|n| n * inner));
        let lines_of = |slice: usize| {
            &plane[(slice * down.columns + lines.start) * old..][..lines.len() * old]
        };
        let mut finish = |x: &[A]| {
            let len = if self.width_first { lines.len() * new } else { rows.len() * old };
            with_scratch(len, |between| {
                T::write_wide(out, |out| self.blend(out, between, (x, lines.start), rows.clone()))
            });
        };
        let (first, place) = &deep.rows[slice];
        match deep.weights[place.clone()] {
            [only] if only == A::one() => T::read_wide(lines_of(*first), finish),
            ref weights => with_scratch(lines.len() * old, |sums: &mut [A]| {
                sums.fill(A::neg_zero());
                for (slice, &weight) in (*first..).zip(weights) {
                    T::read_wide(lines_of(slice), |x| {
                        sums.iter_mut().zip(x).for_each(|(sum, &x)| *sum += weight * x)
                    });
                }
                finish(sums);
            }),
        }
    }

    #[inline(never)]
    fn blend(
        &self,
        out: &mut [A],
        between: &mut [A],
        (x, skipped): (&[A], usize),
        rows: Range<usize>,
    ) {
        let ([_, down, across], inner) = (&self.bands, self.inner);
        let [old, new] = [across.columns, across.rows.len()].map(|n| n * inner);
        vectorize(
            #[inline(always)]
            move || {
                if !self.width_first {
                    down.apply(rows.clone(), between, (x, skipped), old);
                }
                let (to, from) =
                    if self.width_first { (&mut *between, x) } else { (&mut *out, &*between) };
                for (to, from) in to.chunks_exact_mut(new).zip(from.chunks_exact(old)) {
                    across.apply(0..across.rows.len(), to, (from, 0), inner);
                }
                if self.width_first {
                    down.apply(rows, out, (between, skipped), new);
                }
            },
        );
    }

    fn run<T: Float<Wide = A>>(&self, out: &mut [T], x: &[T]) {
        let [deep, down, across] = &self.bands;
        let (height, line) = (down.rows.len(), across.rows.len() * self.inner);
        let volume = deep.columns * down.columns * across.columns * self.inner;
        // Neighbouring tasks both read the lines at their edge, so a task has at least a few rows.
        let work = line.max(x.len() / (out.len() / line));
        let count = CHUNK.div_ceil(work).max(if self.width_first { 8 } else { 2 });
        parallel_chunks(out, count * line, GRAIN / 2 / (count * work), |chunk, mut out| {
            let (mut slab, mut top) = (chunk * count / height, chunk * count % height);
            while !out.is_empty() {
                let rows = top..height.min(top + out.len() / line);
                let (own, rest) = out.split_at_mut(rows.len() * line);
                self.rows(
                    own,
                    &x[slab / deep.rows.len() * volume..][..volume],
                    slab % deep.rows.len(),
                    rows,
                );
                (out, slab, top) = (rest, slab + 1, 0);
            }
        });
    }
}

pub(super) fn resample(op: Op, resample: &Resample, out: &Array, x: &Array) -> Result<()> {
    let [sizes, wanted] = resample.sizes();
    dispatch!(op, x.dtype(), floating, T => {
        let [deep, down, across] = resample.axes.map(|axis| {
            let bands = Bands::new(op, &axis)?;
            if resample.transposed { bands.transpose(op) } else { Ok(bands) }
        });
        // The pass along the width is the slower, so it goes where the rows are fewest.
        let job = Job { bands: [deep?, down?, across?], width_first: wanted[1] > sizes[1], inner: resample.inner(x) as usize };
        borrow(op, [out], [x], |[out], [x]| job.run::<T>(out.slice(), x.slice()))
    })
}

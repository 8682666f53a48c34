//! Resizing on the CPU, one dimension at a time.

use std::ops::Range;

use super::{Axis, Filter, Resample};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::lanes::Wide;
use crate::cpu::{GRAIN, borrow, parallel_chunks, vectorize};
use crate::{Element, Result, ScalarType};

/// The elements that a thread writes in one go.
const CHUNK: usize = 4096;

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
        Filter::Same | Filter::Corner | Filter::Centre => {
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

    /// Multiplies the middle dimension of `[outer, columns, inner]` by the matrix.
    fn apply(&self, out: &mut [A], x: &[A], inner: usize) {
        let (count, length) = (CHUNK.div_ceil(inner), self.columns * inner);
        let work = count * inner * (self.weights.len() / self.rows.len() + 1);
        parallel_chunks(out, count * inner, GRAIN / work, |chunk, mut out| {
            let (mut outer, mut row) =
                (chunk * count / self.rows.len(), chunk * count % self.rows.len());
            while !out.is_empty() {
                let (part, rest) = out.split_at_mut(out.len().min((self.rows.len() - row) * inner));
                self.apply_rows(part, &self.rows[row..], &x[outer * length..][..length], inner);
                (out, outer, row) = (rest, outer + 1, 0);
            }
        });
    }

    fn apply_rows(&self, out: &mut [A], rows: &[(usize, Range<usize>)], x: &[A], inner: usize) {
        // Minus zero changes nothing that is added to it, so a single tap copies its element.
        let nothing = A::neg_zero();
        if inner == 1 {
            for (out, &(first, ref place)) in out.iter_mut().zip(rows) {
                *out = match self.weights[place.clone()] {
                    [only] => only * x[first],
                    [left, right] => left * x[first] + right * x[first + 1],
                    ref all => {
                        all.iter().zip(&x[first..]).fold(nothing, |sum, (&w, &x)| sum + w * x)
                    }
                };
            }
            return;
        }
        vectorize(
            #[inline(always)]
            || {
                for (out, (first, place)) in out.chunks_exact_mut(inner).zip(rows) {
                    out.fill(nothing);
                    for (column, &weight) in (*first..).zip(&self.weights[place.clone()]) {
                        let terms = &x[column * inner..][..inner];
                        out.iter_mut().zip(terms).for_each(|(sum, &x)| *sum += weight * x);
                    }
                }
            },
        );
    }
}

pub(super) fn resample(op: Op, resample: &Resample, out: &Array, x: &Array) -> Result<()> {
    let ([mut sizes, wanted], inner) = (resample.sizes(), resample.inner(x));
    let planes = x.numel() / inner / sizes.iter().product::<i64>();
    // The pass along the width has no SIMD lanes, so it goes where the rows are fewest. That keeps
    // what lies between the passes small, too.
    let grows = wanted[0] * wanted[1] > sizes[0] * sizes[1];
    let order = if grows { [2, 1, 0] } else { [0, 1, 2] };
    let order =
        Vec::from_iter(order.into_iter().filter(|&dim| resample.axes[dim].filter != Filter::Same));
    let mut from = x.clone();
    for &dim in &order {
        sizes[dim] = wanted[dim];
        let to = match Some(&dim) == order.last() {
            true => out.clone(),
            false => {
                op.empty(&[planes, sizes[0], sizes[1], sizes[2], inner], x.dtype(), x.device())?
            }
        };
        let inner = (inner * sizes[dim + 1..].iter().product::<i64>()) as usize;
        dispatch!(op, x.dtype(), [Float, Double], T => {
            let bands = Bands::<T>::new(op, &resample.axes[dim])?;
            let bands = if resample.transposed { bands.transpose(op)? } else { bands };
            borrow(op, [&to], [&from], |[to], [from]| bands.apply(to.slice(), from.slice(), inner))?;
        });
        from = to;
    }
    Ok(())
}

//! Sampling on the CPU. A thread takes some channels of one image, so no two add to the same element.

use super::GridPadding;
use super::sampler::Sampler;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::lanes::Wide;
use crate::cpu::{GRAIN, borrow, free_threads, parallel_chunks};
use crate::{Element, Result};

/// The points whose taps are found together, and then serve each channel.
const BLOCK: usize = 256;

/// The offset of an element and its weight. The offset [`OUTSIDE`] stands for a zero.
type Tap<A> = (usize, A);

const OUTSIDE: usize = usize::MAX;

/// Where the padding takes a position, and the slope of that map.
fn bring_inside<A: Wide>(sampler: &Sampler, mut x: A, size: A) -> (A, A) {
    let (zero, mut slope, last) = (A::zero(), A::one(), size - A::one());
    if sampler.padding == GridPadding::Zeros {
        return (x, slope);
    }
    if sampler.padding == GridPadding::Reflection {
        let (low, span) =
            if sampler.align_corners { (zero, last) } else { ((-0.5_f64).cast(), size) };
        let distance = (x - low).abs();
        let is_turned = (distance / span).floor().cast::<i64>() % 2 == 1;
        slope = if is_turned == (x < low) { slope } else { -slope };
        x = if is_turned { span - distance % span } else { distance % span } + low;
    }
    if x > zero && x < last { (x, slope) } else { (if x >= last { last } else { zero }, zero) }
}

/// The neighbours of a point along one dimension.
fn neighbours<A: Wide>(sampler: &Sampler, dim: usize, coordinate: A) -> [Tap<A>; 4] {
    let number = |x: f64| x.cast::<A>();
    let (zero, one, extent) = (A::zero(), A::one(), sampler.extents[dim]);
    let size = extent.cast::<A>();
    let (mut slope, shift) = match sampler.align_corners {
        true => ((size - one) * number(0.5), zero),
        false => (size * number(0.5), number(0.5)),
    };
    let mut x = (coordinate + one) * slope - shift;
    // The cubic mode pads each neighbour, and the others pad the point.
    if sampler.taps < 4 {
        let (inside, factor) = bring_inside(sampler, x, size);
        (x, slope) = (inside, slope * factor);
    }
    let base = if sampler.taps == 1 { x.cast::<f64>().round_ties_even().cast() } else { x.floor() };
    let t = x - base;
    let mut powers = [one, t, t * t, t * t * t];
    for _ in 0..sampler.orders[dim] {
        powers = [
            zero,
            slope * powers[0],
            slope * number(2.0) * powers[1],
            slope * number(3.0) * powers[2],
        ];
    }
    let [t0, t1, t2, t3] = powers;
    let weights = match sampler.taps {
        1 => [t0, zero, zero, zero],
        2 => [t0 - t1, t1, zero, zero],
        _ => [
            number(-0.75) * (t1 - number(2.0) * t2 + t3),
            t0 - number(2.25) * t2 + number(1.25) * t3,
            number(0.75) * t1 + number(1.5) * t2 - number(1.25) * t3,
            number(-0.75) * (t2 - t3),
        ],
    };
    std::array::from_fn(|tap| {
        let at = match sampler.taps {
            4 => bring_inside(sampler, base + number(tap as f64 - 1.0), size).0,
            _ => base + number(tap as f64),
        };
        let is_inside = at >= zero && at.cast::<i64>() < extent;
        (if is_inside { at.cast::<i64>() as usize } else { OUTSIDE }, weights[tap])
    })
}

/// Appends every combination of a point's neighbours.
fn push_taps<A: Wide>(sampler: &Sampler, point: &[A], taps: &mut Vec<Tap<A>>) {
    let [width, height, _] = sampler.extents.map(|extent| extent as usize);
    let along = |dim: usize| neighbours(sampler, dim, point[dim]);
    let (columns, rows) = (along(0), along(1));
    let (slices, count) =
        if sampler.dims == 3 { (along(2), sampler.taps) } else { ([(0, A::one()); 4], 1) };
    for &(z, of_z) in &slices[..count] {
        for &(y, of_y) in &rows[..sampler.taps] {
            taps.extend(columns[..sampler.taps].iter().map(|&(x, of_x)| match x.max(y).max(z) {
                OUTSIDE => (OUTSIDE, A::zero()),
                _ => ((z * height + y) * width + x, of_z * of_y * of_x),
            }));
        }
    }
}

/// Samples or spreads some channels of one image.
fn transfer_channels<A: Wide>(
    sampler: &Sampler,
    spreads: bool,
    out: &mut [A],
    from: &[A],
    grid: &[A],
) {
    let (points, volume) =
        (grid.len() / sampler.dims, sampler.extents.iter().product::<i64>() as usize);
    let (each, mut taps) = (sampler.taps.pow(sampler.dims as u32), Vec::new());
    for (block, grid) in grid.chunks(BLOCK * sampler.dims).enumerate() {
        taps.clear();
        grid.chunks_exact(sampler.dims).for_each(|point| push_taps(sampler, point, &mut taps));
        if spreads {
            for (image, values) in out.chunks_exact_mut(volume).zip(from.chunks_exact(points)) {
                for (&value, taps) in values[block * BLOCK..].iter().zip(taps.chunks_exact(each)) {
                    for &(at, weight) in taps.iter().filter(|(at, _)| *at != OUTSIDE) {
                        image[at] += weight * value;
                    }
                }
            }
            continue;
        }
        for (values, image) in out.chunks_exact_mut(points).zip(from.chunks_exact(volume)) {
            // A constant count unrolls the usual case.
            match each {
                4 => sample(&mut values[block * BLOCK..], image, &taps, 4),
                _ => sample(&mut values[block * BLOCK..], image, &taps, each),
            }
        }
    }
}

pub(super) fn transfer(
    op: Op,
    sampler: &Sampler,
    spreads: bool,
    [out, from, grid]: [&Array; 3],
) -> Result<()> {
    let [batch, channels] = crate::base::shape::dims(out.sizes());
    let [written, read, coordinates] =
        [out, from, grid].map(|array| array.numel() as usize / batch);
    // Each group of channels finds the taps again, so there are only enough groups to occupy the threads.
    let group = channels.div_ceil(free_threads().div_ceil(batch));
    let grain = GRAIN / 2 / coordinates;
    dispatch!(op, out.dtype(), [Float, Double], T => borrow(op, [out], [from, grid], |[out], [from, grid]| {
        parallel_chunks(out.slice::<T>(), written, grain / channels, |image, out| {
            let grid = &grid.slice()[image * coordinates..][..coordinates];
            parallel_chunks(out, group * (written / channels), grain / group, |number, out| {
                let from = &from.slice()[image * read + number * group * (read / channels)..];
                transfer_channels(sampler, spreads, out, from, grid);
            });
        });
    }))
}

#[inline(always)]
fn sample<A: Wide>(values: &mut [A], image: &[A], taps: &[Tap<A>], each: usize) {
    for (value, taps) in values.iter_mut().zip(taps.chunks_exact(each)) {
        // Choosing the address needs no branch, which the taps at an edge would make hard to predict.
        let zero = A::zero();
        *value = taps
            .iter()
            .fold(zero, |sum, &(at, weight)| sum + weight * *image.get(at).unwrap_or(&zero));
    }
}

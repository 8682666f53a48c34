//! Batch norm on the CPU. What there is one of for each channel is worked on in float64.

use super::channels::{Channels, Map};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::lanes::{Float, Wide};
use crate::cpu::{GRAIN, borrow, parallel_chunks, vectorize};
use crate::{Element, Result};

/// About this many elements share scratch space and one choice of instruction set.
const BATCH: usize = 1 << 12;
/// The most parts that the sums over channels-last rows are cut into.
const PARTS: usize = 32;
/// The sums over a plane are split among this many lanes.
const LANES: usize = 16;

/// The elements of a vector.
fn read(op: Op, vector: &Array) -> Result<Vec<f64>> {
    let (len, step) = (vector.numel() as usize, vector.strides()[0] as usize);
    dispatch!(op, vector.dtype(), floating, T => borrow(op, [], [vector], |[], [vector]| {
        let elements = vector.slice::<T>();
        (0..len).map(|at| Element::cast(elements[at * step])).collect()
    }))
}

fn write(op: Op, vector: &Array, values: Vec<f64>) -> Result<()> {
    op.copy(vector, &Array::from_vec(values, vector.sizes()))
}

pub(super) fn measure(
    op: Op,
    channels: Channels,
    out: [&Array; 2],
    x: &Array,
    running: Option<[&Array; 2]>,
    momentum: f64,
) -> Result<()> {
    let (pivots, size) = (read(op, &x.keep_dims(|dim| dim == 1))?, channels.size() as f64);
    let sums = sum(op, channels, [(x, &pivots); 2])?;
    let mean = Vec::from_iter(sums.iter().zip(&pivots).map(|(sums, pivot)| pivot + sums[0] / size));
    let variance = sums.iter().map(|[plain, squares]| (squares - plain * plain / size) / size);
    let variance = Vec::from_iter(variance.map(|variance| variance.clamp(0.0, f64::INFINITY)));
    let updates = [(&mean, momentum), (&variance, momentum * size / (size - 1.0))];
    for (running, (new, share)) in running.into_iter().flatten().zip(updates) {
        let pairs = read(op, running)?.into_iter().zip(new);
        write(op, running, pairs.map(|(old, new)| (1.0 - momentum) * old + share * new).collect())?;
    }
    write(op, out[0], mean)?;
    write(op, out[1], variance)
}

pub(super) fn affine_gradients(
    op: Op,
    channels: Channels,
    [of_weight, of_bias]: [&Array; 2],
    [grad, x, mean, variance]: [&Array; 4],
    eps: f64,
) -> Result<()> {
    let sums = sum(op, channels, [(grad, &vec![0.0; channels.count]), (x, &read(op, mean)?)])?;
    let pairs = sums.iter().zip(read(op, variance)?);
    write(
        op,
        of_weight,
        pairs.map(|(sums, variance)| sums[1] / (variance + eps).sqrt()).collect(),
    )?;
    write(op, of_bias, sums.iter().map(|sums| sums[0]).collect())
}

/// For each channel, the sums of `u` and of `u * v`. Each is a tensor less its center for the channel.
fn sum(op: Op, channels: Channels, [u, v]: [(&Array, &[f64]); 2]) -> Result<Vec<[f64; 2]>> {
    dispatch!(op, u.0.dtype(), floating, T => borrow(op, [], [u.0, v.0], |[], tensors| {
        sum_channels::<T>(channels, tensors.map(|tensor| tensor.slice()), [u.1, v.1])
    }))
}

/// Takes a batch of `u` and of `v`.
type Add<'a, A> = &'a mut dyn FnMut([&[A]; 2]);

fn sum_channels<T: Float>(
    channels: Channels,
    [u, v]: [&[T]; 2],
    centers: [&[f64]; 2],
) -> Vec<[f64; 2]> {
    let Channels { outer, count, inner } = channels;
    let in_batches = |first: usize, end: usize, len: usize, add: Add<'_, T::Wide>| {
        let [mut wide_u, mut wide_v] = Default::default();
        for (u, v) in u[first..end].chunks(len).zip(v[first..end].chunks(len)) {
            add([T::widen_all(u, &mut wide_u), T::widen_all(v, &mut wide_v)]);
        }
    };
    let mut totals = vec![[0.0; 2]; count];
    if inner > 1 {
        parallel_chunks(&mut totals, 1, GRAIN / 4 / channels.size(), |channel, total| {
            let (mut lanes, centers) = ([0.0; 2 * LANES], centers.map(|all| [all[channel]; LANES]));
            for plane in (0..outer).map(|sample| sample * count + channel) {
                in_batches(plane * inner, (plane + 1) * inner, BATCH, &mut |terms| {
                    add_plane(&mut lanes, terms, centers);
                });
            }
            total[0] = [0, LANES].map(|first| lanes[first..][..LANES].iter().sum());
        });
        return totals;
    }
    let part = outer.div_ceil(PARTS).max(64) * count;
    let mut parts = vec![0.0; u.len().div_ceil(part) * 2 * count];
    parallel_chunks(&mut parts, 2 * count, GRAIN / 4 / part, |index, sums| {
        let (end, len) = (u.len().min((index + 1) * part), BATCH.next_multiple_of(count));
        in_batches(index * part, end, len, &mut |terms| add_rows(sums, terms, centers));
    });
    for sums in parts.chunks_exact(2 * count) {
        for (channel, total) in totals.iter_mut().enumerate() {
            *total = [total[0] + sums[channel], total[1] + sums[count + channel]];
        }
    }
    totals
}

/// Adds each `u` to its place in the first half of `sums`, and `u * v` to that in the second.
#[inline(always)]
fn add_row<A: Wide>(sums: &mut [f64], [u, v]: [&[A]; 2], [of_u, of_v]: [&[f64]; 2]) {
    let ((plain, products), len) = (sums.split_at_mut(sums.len() / 2), u.len());
    let (plain, products, v) = (&mut plain[..len], &mut products[..len], &v[..len]);
    let (of_u, of_v) = (&of_u[..len], &of_v[..len]);
    for at in 0..len {
        let term = Element::cast::<f64>(u[at]) - of_u[at];
        plain[at] += term;
        products[at] += term * (Element::cast::<f64>(v[at]) - of_v[at]);
    }
}

fn add_rows<A: Wide>(sums: &mut [f64], [u, v]: [&[A]; 2], centers: [&[f64]; 2]) {
    let count = sums.len() / 2;
    vectorize(
        #[inline(always)]
        move || {
            for (u, v) in u.chunks_exact(count).zip(v.chunks_exact(count)) {
                add_row(sums, [u, v], centers);
            }
        },
    );
}

fn add_plane<A: Wide>(lanes: &mut [f64; 2 * LANES], [u, v]: [&[A]; 2], centers: [[f64; LANES]; 2]) {
    let ((u, u_rest), (v, v_rest)) = (u.as_chunks::<LANES>(), v.as_chunks::<LANES>());
    vectorize(
        #[inline(always)]
        move || {
            let mut sums = *lanes;
            for (u, v) in u.iter().zip(v) {
                add_row(&mut sums, [&u[..], &v[..]], [&centers[0], &centers[1]]);
            }
            *lanes = sums;
            add_row(lanes, [u_rest, v_rest], [&centers[0], &centers[1]]);
        },
    );
}

pub(super) fn map(op: Op, channels: Channels, out: &Array, x: &Array, map: Map<'_>) -> Result<()> {
    let read_or = |vector: Option<&Array>, absent: f64| {
        vector.map_or_else(|| Ok(vec![absent; channels.count]), |vector| read(op, vector))
    };
    let factors =
        Vec::from_iter(read(op, map.variance)?.iter().map(|v| (v + map.eps).sqrt().recip()));
    let (mut slopes, mut offsets) = (read_or(map.weight, 1.0)?, read_or(map.bias, 0.0)?);
    slopes.iter_mut().zip(&factors).for_each(|(slope, factor)| *slope *= factor);
    let mut scales = Vec::new();
    if let Some([_, of_weight, of_bias]) = map.gradients {
        scales = slopes.clone();
        let (of_weight, of_bias) = (read(op, of_weight)?, read(op, of_bias)?);
        for (at, scale) in scales.iter().enumerate() {
            let share = -scale / channels.size() as f64;
            (slopes[at], offsets[at]) = (share * of_weight[at] * factors[at], share * of_bias[at]);
        }
    }
    let (terms, grad) =
        ([read_or(map.mean, 0.0)?, slopes, offsets, scales], map.gradients.map(|all| all[0]));
    dispatch!(op, x.dtype(), floating, T => borrow(op, [out], [Some(x), grad], |[out], [x, grad]| {
        map_channels::<T>(channels, out.slice(), [x.slice(), grad.slice()], &terms);
    }))
}

fn map_channels<T: Float>(
    channels: Channels,
    out: &mut [T],
    inputs: [&[T]; 2],
    terms: &[Vec<f64>; 4],
) {
    let terms: [Vec<T::Wide>; 4] =
        terms.each_ref().map(|all| all.iter().map(|&x| Element::cast(x)).collect());
    let batch = BATCH.next_multiple_of(if channels.inner == 1 { channels.count } else { 1 });
    parallel_chunks(out, batch, GRAIN / 2 / batch, |index, out| {
        let [mut wide_x, mut wide_grad] = Default::default();
        let [x, grad] =
            inputs.map(|all| all.get(index * batch..index * batch + out.len()).unwrap_or(&[]));
        let inputs = [T::widen_all(x, &mut wide_x), T::widen_all(grad, &mut wide_grad)];
        T::write_wide(out, |out| map_batch(channels, index * batch, out, inputs, &terms));
    });
}

/// `(x - mean) * slope + offset + grad * scale`, for the elements from `first`. The gradient and the
/// scales are empty if there is no last term.
fn map_batch<A: Wide>(
    Channels { count, inner, .. }: Channels,
    first: usize,
    out: &mut [A],
    [x, grad]: [&[A]; 2],
    [means, slopes, offsets, scales]: &[Vec<A>; 4],
) {
    vectorize(
        #[inline(always)]
        move || {
            let (mut done, mut channel, mut left) =
                (0, first / inner % count, inner - first % inner);
            while done < out.len() {
                let len = if inner == 1 { count } else { left.min(out.len() - done) };
                let (out, x) = (&mut out[done..][..len], &x[done..][..len]);
                let grad = grad.get(done..).unwrap_or(&[]);
                if inner == 1 {
                    let (means, slopes, offsets) = (&means[..len], &slopes[..len], &offsets[..len]);
                    for at in 0..len {
                        out[at] = (x[at] - means[at]).mul_add(slopes[at], offsets[at]);
                    }
                    for (out, (&grad, &scale)) in out.iter_mut().zip(grad.iter().zip(scales)) {
                        *out = grad.mul_add(scale, *out);
                    }
                } else {
                    let (mean, slope, offset) = (means[channel], slopes[channel], offsets[channel]);
                    let scale = scales.get(channel).copied().unwrap_or_default();
                    for (out, &x) in out.iter_mut().zip(x) {
                        *out = (x - mean).mul_add(slope, offset);
                    }
                    for (out, &grad) in out.iter_mut().zip(grad) {
                        *out = grad.mul_add(scale, *out);
                    }
                    (channel, left) = (if channel + 1 < count { channel + 1 } else { 0 }, inner);
                }
                done += len;
            }
        },
    );
}

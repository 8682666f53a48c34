//! Batch norm on the CPU. What there is one of for each channel is worked on in float64.

use std::array;

use super::channels::{Channels, Map};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::base::shape::dims;
use crate::cpu::lanes::{Float, read_as, write_as};
use crate::cpu::{GRAIN, borrow, parallel_chunks, pieces, vectorize};
use crate::{Element, Result};

/// About this many elements share scratch space and one choice of instruction set.
const BATCH: usize = 1 << 12;
/// The elements that repay the start of a loop.
const SHORTEST: usize = 256;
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

fn sum_channels<T: Float>(
    channels: Channels,
    [u, v]: [&[T]; 2],
    centers: [&[f64]; 2],
) -> Vec<[f64; 2]> {
    let Channels { outer, count, inner } = channels;
    // A variance has one tensor for both, which then is read once.
    let is_square = std::ptr::eq(u, v) && centers[0] == centers[1];
    let mut totals = vec![[0.0; 2]; count];
    if inner > 1 {
        parallel_chunks(&mut totals, 1, GRAIN / 2 / channels.size(), |channel, total| {
            let centers = centers.map(|all| all[channel]);
            let mut sums = [[0.0; LANES]; 2];
            for plane in (0..outer).map(|sample| (sample * count + channel) * inner) {
                for own in pieces(plane..plane + inner, BATCH) {
                    read_both::<T>([&u[own.clone()], &v[own]], |both| match is_square {
                        true => add_run::<_, true>(&mut sums, both, centers),
                        false => add_run::<_, false>(&mut sums, both, centers),
                    });
                }
            }
            total[0] = sums.map(|lanes| lanes.iter().sum());
        });
        return totals;
    }
    let part = outer.div_ceil(PARTS).max(64) * count;
    let mut parts = vec![0.0; u.len().div_ceil(part) * 2 * count];
    parallel_chunks(&mut parts, 2 * count, GRAIN / 2 / part, |index, sums| {
        for own in
            pieces(index * part..u.len().min((index + 1) * part), BATCH.next_multiple_of(4 * count))
        {
            read_both::<T>([&u[own.clone()], &v[own]], |both| match is_square {
                true => add_rows::<_, true>(sums, both, centers),
                false => add_rows::<_, false>(sums, both, centers),
            });
        }
    });
    for sums in parts.chunks_exact(2 * count) {
        for (channel, total) in totals.iter_mut().enumerate() {
            *total = [total[0] + sums[channel], total[1] + sums[count + channel]];
        }
    }
    totals
}

/// Lends two runs, which may be the same one, in the type that loops take.
#[inline]
fn read_both<T: Float>([u, v]: [&[T]; 2], read: impl FnOnce([&[T::Handy]; 2])) {
    let is_same = std::ptr::eq(u, v);
    read_as(u, |u| {
        read_as(if is_same { &[] } else { v }, |v| read([u, if is_same { u } else { v }]))
    });
}

/// The two sums with one more term each.
#[inline(always)]
fn add<T: Float, const SQUARE: bool>(
    [plain, product]: [f64; 2],
    [u, v]: [T; 2],
    centers: [f64; 2],
) -> [f64; 2] {
    let term = u.cast::<f64>() - centers[0];
    [plain + term, term.mul_add(if SQUARE { term } else { v.cast::<f64>() - centers[1] }, product)]
}

/// Adds each `u` to its place in the first half of `sums`, and `u * v` to that in the second.
fn add_rows<T: Float, const SQUARE: bool>(
    sums: &mut [f64],
    [u, v]: [&[T]; 2],
    [of_u, of_v]: [&[f64]; 2],
) {
    let (plain, products) = sums.split_at_mut(sums.len() / 2);
    vectorize(
        #[inline(always)]
        move || {
            let count = plain.len();
            let (products, of_u, of_v) = (&mut products[..count], &of_u[..count], &of_v[..count]);
            let whole = u.len() / (4 * count) * 4;
            // Four rows at a time spare the sums.
            for top in (0..whole).step_by(4) {
                let four = |all: &'_ [T]| -> [*const T; 4] {
                    array::from_fn(|row| all[(top + row) * count..][..count].as_ptr())
                };
                let (u, v) = (four(u), four(v));
                for at in 0..count {
                    let mut sums = [plain[at], products[at]];
                    for row in 0..4 {
                        // SAFETY: each is a row of `count`.
                        let terms = unsafe { [*u[row].add(at), *v[row].add(at)] };
                        sums = add::<T, SQUARE>(sums, terms, [of_u[at], of_v[at]]);
                    }
                    [plain[at], products[at]] = sums;
                }
            }
            for (u, v) in u.chunks_exact(count).zip(v.chunks_exact(count)).skip(whole) {
                for at in 0..count {
                    [plain[at], products[at]] = add::<T, SQUARE>(
                        [plain[at], products[at]],
                        [u[at], v[at]],
                        [of_u[at], of_v[at]],
                    );
                }
            }
        },
    );
}

/// Adds the two terms of each element to its lane.
fn add_run<T: Float, const SQUARE: bool>(
    sums: &mut [[f64; LANES]; 2],
    [u, v]: [&[T]; 2],
    centers: [f64; 2],
) {
    vectorize(
        #[inline(always)]
        move || {
            let [mut plain, mut products] = *sums;
            let ((u, u_rest), (v, v_rest)) = (u.as_chunks::<LANES>(), v.as_chunks::<LANES>());
            for (u, v) in u.iter().zip(v) {
                for at in 0..LANES {
                    [plain[at], products[at]] =
                        add::<T, SQUARE>([plain[at], products[at]], [u[at], v[at]], centers);
                }
            }
            *sums = [plain, products];
            for (at, (&u, &v)) in u_rest.iter().zip(v_rest).enumerate() {
                [sums[0][at], sums[1][at]] =
                    add::<T, SQUARE>([sums[0][at], sums[1][at]], [u, v], centers);
            }
        },
    );
}

/// Group norm of a dense channels-last tensor with elements. Each sample is a batch of pixels.
pub(crate) fn groups_of_channels(
    op: Op,
    groups: usize,
    eps: f64,
    x: &Array,
    affine: [Option<&Array>; 2],
) -> Result<Array> {
    let (out, [samples, count]) = (op.empty_like(x, x.dtype().into())?, dims(x.sizes()));
    let (len, each) = (x.numel() as usize / samples, count / groups);
    let channels = Channels { outer: len / count, count, inner: 1 };
    let [weight, bias] = [(affine[0], 1.0), (affine[1], 0.0)].map(|(vector, absent)| {
        vector.map_or_else(|| Ok(vec![absent; count]), |vector| read(op, vector))
    });
    let (weight, bias, size) = (weight?, bias?, (channels.outer * each) as f64);
    dispatch!(op, x.dtype(), floating, T => borrow(op, [&out], [x], |[out], [x]| {
        parallel_chunks(out.slice::<T>(), len, GRAIN / 2 / len, |sample, out| {
            let x = &x.slice::<T>()[sample * len..][..len];
            let pivots = Vec::from_iter((0..count).map(|channel| Element::cast::<f64>(x[channel / each * each])));
            let mut terms: [Vec<f64>; 4] = Default::default();
            for (group, sums) in sum_channels(channels, [x, x], [&pivots; 2]).chunks(each).enumerate() {
                let [shift, squares] = [0, 1].map(|at| sums.iter().map(|sums| sums[at]).sum::<f64>() / size);
                let factor = ((squares - shift * shift).clamp(0.0, f64::INFINITY) + eps).sqrt().recip();
                // What rounding takes from the mean goes to the offsets.
                let mean = pivots[group * each] + shift;
                let rounded = Element::cast::<f64>(mean.cast::<<T as Float>::Wide>());
                for channel in group * each..(group + 1) * each {
                    let slope = factor * weight[channel];
                    terms.iter_mut().zip([rounded, slope, bias[channel] + (rounded - mean) * slope]).for_each(|(all, own)| all.push(own));
                }
            }
            map_channels(channels, out, [x, &[]], &terms);
        });
    }))?;
    Ok(out)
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
    // Short channels-last rows go several at a time.
    let repeats = if channels.inner == 1 { (SHORTEST / channels.count).max(1) } else { 1 };
    let channels = Channels { count: channels.count * repeats, ..channels };
    let terms: [Vec<T::Wide>; 4] = terms.each_ref().map(|all| {
        Vec::from_iter(all.iter().map(|&x| Element::cast::<T::Wide>(x))).repeat(repeats)
    });
    let batch = BATCH.next_multiple_of(if channels.inner == 1 { channels.count } else { 1 });
    parallel_chunks(out, batch, GRAIN / 2 / batch, |index, out| {
        let [x, grad] =
            inputs.map(|all| all.get(index * batch..index * batch + out.len()).unwrap_or(&[]));
        read_as(x, |x| {
            read_as(grad, |grad| {
                write_as(out, |out| {
                    map_batch::<T::Handy>(channels, index * batch, out, [x, grad], &terms)
                });
            });
        });
    });
}

#[inline(always)]
fn map_run<T: Float>(out: &mut [T], [x, grad]: [&[T]; 2], terms: impl Fn(usize) -> [T::Wide; 4]) {
    use num_traits::Float as _;

    let (len, x) = (out.len(), &x[..out.len()]);
    if grad.is_empty() {
        for at in 0..len {
            let [mean, slope, offset, _] = terms(at);
            out[at] = (x[at].widen() - mean).mul_add(slope, offset).cast();
        }
        return;
    }
    let grad = &grad[..len];
    for at in 0..len {
        let [mean, slope, offset, scale] = terms(at);
        out[at] =
            grad[at].widen().mul_add(scale, (x[at].widen() - mean).mul_add(slope, offset)).cast();
    }
}

/// `(x - mean) * slope + offset + grad * scale`, for the elements from `first`. The gradient and the
/// scales are empty if there is no last term.
fn map_batch<T: Float>(
    Channels { count, inner, .. }: Channels,
    first: usize,
    out: &mut [T],
    [x, grad]: [&[T]; 2],
    [means, slopes, offsets, scales]: &[Vec<T::Wide>; 4],
) {
    vectorize(
        #[inline(always)]
        move || {
            let (mut done, mut channel, mut left) =
                (0, first / inner % count, inner - first % inner);
            while done < out.len() {
                let len = if inner == 1 { count } else { left }.min(out.len() - done);
                let (out, x) = (&mut out[done..][..len], &x[done..][..len]);
                let grad = grad.get(done..).unwrap_or(&[]);
                if inner == 1 {
                    let (means, slopes, offsets) = (&means[..len], &slopes[..len], &offsets[..len]);
                    let scales = if scales.is_empty() { means } else { &scales[..len] };
                    map_run(
                        out,
                        [x, grad],
                        #[inline(always)]
                        |at| [means[at], slopes[at], offsets[at], scales[at]],
                    );
                } else {
                    let scale = scales.get(channel).copied().unwrap_or_default();
                    let terms = [means[channel], slopes[channel], offsets[channel], scale];
                    map_run(
                        out,
                        [x, grad],
                        #[inline(always)]
                        |_| terms,
                    );
                    (channel, left) = (if channel + 1 < count { channel + 1 } else { 0 }, inner);
                }
                done += len;
            }
        },
    );
}

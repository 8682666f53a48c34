//! softmax and the norms on the CPU. A row is worked on in the output, where it stays in the cache.
//! 16-bit rows are widened first, a few at a time.

use super::rows::{Rows, Rule};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::lanes::{self, Float, Wide};
use crate::cpu::{GRAIN, borrow, math, parallel_chunks, vectorize};
use crate::{Element, Result, ScalarType};

/// About this many elements share scratch space and one choice of instruction set.
const BATCH: usize = 1 << 12;

pub(super) fn apply(
    op: Op,
    rows: Rows,
    out: &Array,
    input: &Array,
    [weight, bias]: [Option<&Array>; 2],
) -> Result<()> {
    dispatch!(op, out.dtype(), floating, T => {
        borrow(op, [out], [Some(input), weight, bias], |[out], [input, weight, bias]| {
            run::<T>(rows, out.slice(), input.slice(), [weight.slice(), bias.slice()]);
        })
    })
}

fn run<T: Float>(rows: Rows, output: &mut [T], input: &[T], affine: [&[T::Wide]; 2]) {
    let batch = BATCH.next_multiple_of(rows.length);
    parallel_chunks(output, batch, GRAIN / 8 / batch, |index, output| {
        T::read_wide(&input[index * batch..][..output.len()], |input| {
            T::write_wide(output, |output| {
                map_rows(rows, index * batch / rows.length, output, input, affine)
            });
        });
    });
}

/// The weight and the bias are each empty if absent.
fn map_rows<A: Wide>(rows: Rows, first: usize, output: &mut [A], input: &[A], affine: [&[A]; 2]) {
    let pairs = output.chunks_exact_mut(rows.length).zip(input.chunks_exact(rows.length));
    vectorize(
        #[inline(always)]
        || {
            for (row, (output, input)) in (first..).zip(pairs) {
                match rows.rule {
                    Rule::Softmax => softmax(output, input),
                    Rule::LogSoftmax => log_softmax(output, input),
                    _ => normalize::<A, true>(rows, row, output, input, affine),
                }
            }
        },
    );
}

#[inline(always)]
fn softmax<A: Wide>(output: &mut [A], input: &[A]) {
    // The peak skips a NaN, and the sum then spreads it over the row.
    let peak = lanes::max(input);
    for (y, &x) in output.iter_mut().zip(input) {
        *y = math::exp(x - peak);
    }
    let factor = lanes::sum(output, |x| x).recip();
    for y in output {
        *y *= factor;
    }
}

#[inline(always)]
fn log_softmax<A: Wide>(output: &mut [A], input: &[A]) {
    let peak = lanes::max(input);
    for (y, &x) in output.iter_mut().zip(input) {
        *y = math::exp(x - peak);
    }
    let logarithm = lanes::sum(output, |x| x).ln();
    lanes::map(output, input, |x| x - peak - logarithm);
}

/// What to multiply a float32 row by, given the mean of its squares. See Note [Rescaling a row].
#[inline(always)]
fn scale_for(squares: f64, mean: f64, eps: f64) -> Option<f64> {
    let is_tiny = squares + eps < 2_f64.powi(-100) && mean.abs() < 2_f64.powi(-20);
    if squares.is_infinite() { Some(2_f64.powi(-90)) } else { is_tiny.then(|| 2_f64.powi(90)) }
}

#[cold]
#[inline(never)]
fn normalize_scaled<A: Wide>(
    rows: Rows,
    row: usize,
    output: &mut [A],
    input: &[A],
    affine: [&[A]; 2],
    scale: f64,
) {
    let scaled = Vec::from_iter(input.iter().map(|&x| x * scale.cast()));
    let rows = Rows { eps: rows.eps * scale * scale, ..rows };
    normalize::<A, false>(rows, row, output, &scaled, affine);
}

#[inline(always)]
fn normalize<A: Wide, const RESCALES: bool>(
    rows: Rows,
    row: usize,
    output: &mut [A],
    input: &[A],
    affine: [&[A]; 2],
) {
    let ([weight, bias], count) = (affine, (rows.length as f64).cast::<A>());
    // The mean is kept in two parts, since rounding it would show in a row that is far from zero.
    let (mean, rest) = if rows.rule == Rule::RmsNorm {
        (A::zero(), A::zero())
    } else {
        let pivot = input[0];
        let shift = lanes::sum(input, |x| x - pivot) / count;
        (pivot + shift, pivot - (pivot + shift) + shift)
    };
    let squares = lanes::sum(input, |x| (x - mean) * (x - mean)) / count;
    if RESCALES
        && A::DTYPE == ScalarType::Float
        && let Some(scale) = scale_for(Element::cast(squares), Element::cast(mean), rows.eps)
    {
        return normalize_scaled(rows, row, output, input, affine, scale);
    }
    let variance = squares - rest * rest;
    let factor = (variance + rows.eps.cast()).sqrt().recip();
    let normal = |x: A| (x - mean - rest) * factor;

    if rows.rule == Rule::GroupNorm {
        let first = row % rows.groups * (rows.length / rows.channel);
        let channels = output.chunks_exact_mut(rows.channel).zip(input.chunks_exact(rows.channel));
        for (channel, (output, input)) in (first..).zip(channels) {
            let weight = weight.get(channel).copied().unwrap_or(A::one());
            let bias = bias.get(channel).copied().unwrap_or(A::zero());
            lanes::map(output, input, |x| normal(x).mul_add(weight, bias));
        }
    } else if weight.is_empty() || bias.is_empty() {
        lanes::map(output, input, normal);
        for (y, &weight) in output.iter_mut().zip(weight) {
            *y *= weight;
        }
        for (y, &bias) in output.iter_mut().zip(bias) {
            *y += bias;
        }
    } else {
        for ((y, &x), (&weight, &bias)) in output.iter_mut().zip(input).zip(weight.iter().zip(bias))
        {
            *y = normal(x).mul_add(weight, bias);
        }
    }
}

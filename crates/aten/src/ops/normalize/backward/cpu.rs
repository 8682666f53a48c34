//! These backward passes on the CPU.

use num_traits::Zero;
use parking_lot::Mutex;

use super::{PART, Rows, Rule};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::lanes::{self, Float, Wide};
use crate::cpu::{GRAIN, borrow, math, parallel_chunks, vectorize, with_scratch};
use crate::{Element, Result};

/// About this many elements share scratch space and one choice of instruction set.
const BATCH: usize = 1 << 12;

pub(super) fn rows(
    op: Op,
    rows: Rows,
    outputs: [&Array; 2],
    [grad, x]: [&Array; 2],
    weight: Option<&Array>,
) -> Result<()> {
    dispatch!(op, x.dtype(), floating, T => {
        borrow(op, outputs, [Some(grad), Some(x), weight], |[out, measures], [grad, x, weight]| {
            run::<T>(rows, out.slice(), measures.slice(), [grad.slice(), x.slice()], weight.slice());
        })
    })
}

fn run<T: Float>(
    rows: Rows,
    out: &mut [T],
    measures: &mut [T::Wide],
    inputs: [&[T]; 2],
    weight: &[T::Wide],
) {
    let (batch, measures) = (BATCH.next_multiple_of(rows.length), Mutex::new(measures));
    parallel_chunks(out, batch, GRAIN / 8 / batch, |index, out| {
        let [grad, x] = inputs.map(|input| &input[index * batch..][..out.len()]);
        let (first, mut found) = (index * batch / rows.length, Vec::new());
        let mut each_row = |out: &mut [T::Wide], grad: &[T::Wide], x: &[T::Wide]| {
            let inputs = grad.chunks_exact(rows.length).zip(x.chunks_exact(rows.length));
            let all = (first..).zip(out.chunks_exact_mut(rows.length).zip(inputs));
            vectorize(
                #[inline(always)]
                || {
                    for (row, (out, (grad, x))) in all {
                        match rows.rule {
                            Rule::Softmax => softmax(out, grad, x),
                            Rule::LogSoftmax => log_softmax(out, grad, x),
                            _ => found.extend(normalize(rows, row, out, [grad, x], weight)),
                        }
                    }
                },
            );
        };
        T::read_wide(grad, |grad| {
            T::read_wide(x, |x| T::write_wide(out, |out| each_row(out, grad, x)))
        });
        if !found.is_empty() {
            measures.lock()[2 * first..][..found.len()].copy_from_slice(&found);
        }
    });
}

/// Sets each element of `out` to a function of those of `a` and `b`.
#[inline(always)]
fn combine<A: Wide>(out: &mut [A], a: &[A], b: &[A], function: impl Fn(A, A) -> A) {
    for (out, (&a, &b)) in out.iter_mut().zip(a.iter().zip(b)) {
        *out = function(a, b);
    }
}

#[inline(always)]
fn softmax<A: Wide>(out: &mut [A], grad: &[A], y: &[A]) {
    combine(out, grad, y, |grad, y| grad * y);
    let along = lanes::sum(out, |term| term);
    combine(out, grad, y, |grad, y| y * (grad - along));
}

#[inline(always)]
fn log_softmax<A: Wide>(out: &mut [A], grad: &[A], y: &[A]) {
    let total = lanes::sum(grad, |term| term);
    for (out, (&grad, &y)) in out.iter_mut().zip(grad.iter().zip(y)) {
        *out = grad - math::exp(y) * total;
    }
}

/// Returns the row's mean, and one over its deviation. The weight is empty if there is none.
#[inline(always)]
fn normalize<A: Wide>(
    rows: Rows,
    row: usize,
    out: &mut [A],
    [grad, x]: [&[A]; 2],
    weight: &[A],
) -> [A; 2] {
    let (count, is_centered) = ((rows.length as f64).cast::<A>(), rows.rule != Rule::RmsNorm);
    let mean =
        if is_centered { x[0] + lanes::sum(x, |other| other - x[0]) / count } else { A::zero() };
    let squares = lanes::sum(x, |x| (x - mean) * (x - mean));
    let factor = (squares / count + rows.eps.cast()).sqrt().recip();

    let weigh = |out: &mut [A]| match (weight, rows.channel) {
        ([], _) => out.copy_from_slice(grad),
        (_, 1) => combine(out, grad, &weight[row % rows.groups * rows.length..], |a, b| a * b),
        (_, channel) => {
            let own = &weight[row % rows.groups * (rows.length / channel)..];
            let channels = out.chunks_exact_mut(channel).zip(grad.chunks_exact(channel));
            channels
                .zip(own)
                .for_each(|((out, grad), &weight)| lanes::map(out, grad, |g| g * weight));
        }
    };
    weigh(out);
    let shift = if is_centered { lanes::sum(out, |term| term) / count } else { A::zero() };
    out.iter_mut().zip(x).for_each(|(out, &x)| *out *= (x - mean) * factor);
    let along = lanes::sum(out, |term| term) / count;
    weigh(out);
    for (out, &x) in out.iter_mut().zip(x) {
        *out = (*out - shift - (x - mean) * factor * along) * factor;
    }
    [mean, factor]
}

pub(super) fn channels(op: Op, rows: Rows, out: &Array, inputs: [&Array; 3]) -> Result<()> {
    dispatch!(op, inputs[1].dtype(), floating, T => {
        borrow(op, [out], inputs, |[out], [grad, x, measures]| {
            parallel_chunks(out.slice(), 2, GRAIN / 4 / rows.channel, |channel, out| {
                let start = channel * rows.channel;
                let [grad, x] = [grad.slice::<T>(), x.slice()].map(|all| &all[start..][..rows.channel]);
                let measures = measures.slice().as_chunks().0[start / rows.length];
                let sums = T::read_wide(grad, |grad| T::read_wide(x, |x| sum_channel(grad, x, measures)));
                out.copy_from_slice(&sums);
            });
        })
    })
}

fn sum_channel<A: Wide>(grad: &[A], x: &[A], [mean, factor]: [A; 2]) -> [A; 2] {
    with_scratch(x.len(), |terms| {
        vectorize(
            #[inline(always)]
            move || {
                combine(terms, grad, x, move |grad, x| grad * ((x - mean) * factor));
                [lanes::sum(terms, |term| term), lanes::sum(grad, |term| term)]
            },
        )
    })
}

pub(super) fn affine(op: Op, rows: Rows, out: &Array, inputs: [&Array; 3]) -> Result<()> {
    dispatch!(op, inputs[1].dtype(), floating, T => {
        borrow(op, [out], inputs, |[out], [grad, x, measures]| {
            sum_parts::<T>(rows, out.slice(), [grad.slice(), x.slice()], measures.slice());
        })
    })
}

fn sum_parts<T: Float>(
    rows: Rows,
    out: &mut [T::Wide],
    [grad, x]: [&[T]; 2],
    measures: &[T::Wide],
) {
    let Rows { length, groups, .. } = rows;
    parallel_chunks(out, 2 * groups * length, GRAIN / (PART * groups * length), |part, out| {
        out.fill(Zero::zero());
        let (of_weight, of_bias) = out.split_at_mut(groups * length);
        let all = grad.chunks_exact(length).zip(x.chunks_exact(length)).zip(measures.as_chunks().0);
        let own = all.skip(part * PART * groups).take(PART * groups).enumerate();
        vectorize(
            #[inline(always)]
            || {
                for (row, ((grad, x), &[mean, factor])) in own {
                    let start = row % groups * length;
                    let sums = of_weight[start..].iter_mut().zip(&mut of_bias[start..]);
                    for ((weight, bias), (grad, x)) in sums.zip(grad.iter().zip(x)) {
                        *weight += grad.widen() * ((x.widen() - mean) * factor);
                        *bias += grad.widen();
                    }
                }
            },
        );
    });
}

//! Scans on the CPU. Each line is taken in order, and float32 in float64, as in ATen.

use std::slice;

use super::{Running, Scan};
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::{GRAIN, Shared, borrow, parallel_for, vectorize};
use crate::ops::reduce::cpu::{Number, Ordered};
use crate::{Element, Result, ScalarType};

/// The most neighbouring lines that advance together.
const TILE: usize = 256;

pub(super) fn run(op: Op, scan: &Scan<'_>) -> Result<()> {
    match scan.out.dtype() {
        ScalarType::Long => {
            let input = &op.cast(scan.input, ScalarType::Long)?;
            in_type::<i64, i64>(op, &Scan { input, ..*scan })
        }
        dtype if dtype.is_reduced_floating_point() => {
            dispatch!(op, dtype, [Half, BFloat16], T => in_type::<T, f32>(op, scan))
        }
        dtype => dispatch!(op, dtype, [Float, Double], T => in_type::<T, f64>(op, scan)),
    }
}

fn in_type<T: Element, A: Number + Ordered>(op: Op, scan: &Scan<'_>) -> Result<()> {
    borrow(op, [scan.out], [scan.input], |[out], [input]| {
        let (out, input) = (out.slice::<T>(), input.slice::<T>());
        match scan.running {
            Running::Sum => lines(scan, out, input, A::default(), A::plus),
            Running::Product => lines(scan, out, input, A::ONE, A::times),
            Running::Greatest => lines(scan, out, input, A::LEAST, A::better::<true>),
            Running::Least => lines(scan, out, input, A::GREATEST, A::better::<false>),
            Running::LogSumExp => lines(scan, out, input, f64::NEG_INFINITY, log_add_exp),
        }
    })
}

fn log_add_exp(a: f64, b: f64) -> f64 {
    let (high, low) = (a.better::<true>(b), a.better::<false>(b));
    // An infinity is as good as itself.
    high + f64::exp(if low == high { 0.0 } else { low - high }).ln_1p()
}

fn lines<T: Element, A: Number>(
    scan: &Scan<'_>,
    out: &mut [T],
    input: &[T],
    identity: A,
    combine: impl Fn(A, A) -> A + Sync,
) {
    let Scan { outer, len, inner, .. } = *scan;
    let (tiles, base) = (inner.div_ceil(TILE), Shared(out.as_mut_ptr().cast()));
    let advance = |total: &mut A, x: T| {
        *total = combine(*total, x.cast());
        total.cast::<T>()
    };
    parallel_for(outer * tiles, GRAIN / 4 / (len * inner.min(TILE)), |tasks| {
        for (matrix, left) in tasks.map(|task| (task / tiles, task % tiles * TILE)) {
            let (first, width) = (matrix * len * inner + left, TILE.min(inner - left));
            let pairs = |start: usize, count: usize| {
                // SAFETY: these elements of `out` belong to this task's lines, and are lent once.
                let out = unsafe {
                    slice::from_raw_parts_mut(base.at(start * size_of::<T>()).cast::<T>(), count)
                };
                out.iter_mut().zip(&input[start..start + count])
            };
            if inner == 1 {
                let mut total = identity;
                pairs(first, len).for_each(|(out, &x)| *out = advance(&mut total, x));
                continue;
            }
            let mut totals = [identity; TILE];
            vectorize(
                #[inline(always)]
                || {
                    for row in 0..len {
                        for ((out, &x), total) in pairs(first + row * inner, width).zip(&mut totals)
                        {
                            *total = combine(*total, x.cast());
                            *out = total.cast();
                        }
                    }
                },
            );
        }
    });
}

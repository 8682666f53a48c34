//! Scans on the CPU. Each line is taken in order, and float32 in float64, as in ATen.

use std::slice;

use super::{Running, Scan};
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::{GRAIN, Shared, borrow, parallel_for};
use crate::ops::reduce::cpu::Number;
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

fn in_type<T: Element, A: Number>(op: Op, scan: &Scan<'_>) -> Result<()> {
    borrow(op, [scan.out], [scan.input], |[out], [input]| match scan.running {
        Running::Sum => lines::<T, A>(scan, out.slice(), input.slice(), A::default(), A::plus),
        Running::Product => lines::<T, A>(scan, out.slice(), input.slice(), A::ONE, A::times),
    })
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
            for row in 0..len {
                for ((out, &x), total) in pairs(first + row * inner, width).zip(&mut totals) {
                    *out = advance(total, x);
                }
            }
        }
    });
}

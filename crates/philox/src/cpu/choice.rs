//! Draws of indices: permutations and weighted samples.

use super::fill::{Twister, map};
use super::{exponential, join, next_f64, unit_f64};
use crate::error::scratch;
use crate::sampler::{NO_CHANCE, check_total};
use crate::values::{Reals, Values, round};
use crate::{Generator, Mt19937, Result};

/// The Fisher-Yates shuffle, which goes inside out with 64-bit draws once 32 bits are too few.
pub(crate) fn permutation(engine: &mut Mt19937, out: &mut [i64]) {
    let len = out.len();
    (0..).zip(&mut *out).for_each(|(i, out)| *out = i);
    if len < (u32::MAX / 20) as usize {
        (1..len)
            .for_each(|i| out.swap(i - 1, i - 1 + (engine.word() % (len - i + 1) as u32) as usize));
    } else {
        (0..len).for_each(|i| {
            out.swap(i, (join([engine.word(), engine.word()]) % (i as u64 + 1)) as usize)
        });
    }
}

pub(crate) fn race(twister: &mut Twister, weights: Reals, mut scores: Values) {
    let dtype = weights.dtype();
    map(twister, &mut scores, |at, words| match weights.get(at) {
        // After top-k filtering most weights are zero, and this saves their logarithms.
        0.0 => NO_CHANCE,
        weight => weight / round(dtype, exponential(unit_f64(words), 1.0)),
    });
}

pub(crate) fn categorical<'a>(
    generator: &Generator,
    rows: impl ExactSizeIterator<Item = Reals<'a>> + Clone,
    out: &mut [i64],
) -> Result<()> {
    let add = |row: Reals, sum: f64, weight: f64| round(row.dtype().op_math(), sum + weight);
    let mut columns = 0;
    for (i, row) in rows.clone().enumerate() {
        check_total(row.iter().fold(0.0, |sum, weight| add(row, sum, weight)), i)?;
        columns = row.len();
    }
    let mut sums = scratch::<f64>(columns)?;
    let samples = out.len() / rows.len();
    generator.with_cpu(|state| {
        for (row, out) in rows.zip(out.chunks_mut(samples)) {
            let mut total = 0.0;
            for (sum, weight) in sums.iter_mut().zip(row.iter()) {
                total = add(row, total, weight);
                *sum = total;
            }
            let share = |sum: f64| round(row.dtype().op_math(), sum / total);
            out.fill_with(|| {
                let unit = next_f64(&mut state.engine);
                // A draw of exactly 0 must pass over the leading weights of 0.
                sums.partition_point(|&sum| sum == 0.0 || share(sum) < unit) as i64
            });
        }
    })
}

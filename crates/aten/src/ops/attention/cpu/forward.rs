//! The forward pass, with a running softmax.

use parking_lot::Mutex;

use super::{Attention, TILE, padded};
use crate::Result;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::base::shape::dims;
use crate::cpu::gemm::{Matrix, gemm};
use crate::cpu::lanes::{self, Float, Wide};
use crate::cpu::{
    GRAIN, Input, Shared, borrow, math, parallel_for, pieces, vectorize, with_scratch,
};

pub(crate) fn attend(op: Op, out: &Array, logsumexp: Option<&Array>, p: &Attention) -> Result<()> {
    let inputs = [Some(&p.query), Some(&p.key), Some(&p.value), p.mask.as_ref()];
    dispatch!(op, out.dtype(), floating, T => match logsumexp {
        Some(logs) => borrow(op, [out, logs], inputs, |[out, logs], inputs| run::<T>(out.slice(), logs.slice(), inputs, p)),
        None => borrow(op, [out], inputs, |[out], inputs| run::<T>(out.slice(), &mut [], inputs, p)),
    })
}

/// The softmax of one query's scores so far: their peak, and the sum of the weights below it.
#[derive(Clone, Copy)]
struct Running<A> {
    peak: A,
    total: A,
}

impl<A: Wide> Running<A> {
    /// Turns more scores into weights, and rescales the `sums` of weighted values to match.
    #[inline(always)]
    fn weigh(&mut self, scores: &mut [A], sums: &mut [A]) {
        let peak = self.peak.max(lanes::max(scores));
        let base = if peak == A::neg_infinity() { A::zero() } else { peak };
        for score in &mut *scores {
            *score = math::exp(*score - base);
        }
        if self.total != A::zero() && self.peak != peak {
            let decay = math::exp(self.peak - base);
            self.total *= decay;
            sums.iter_mut().for_each(|sum| *sum *= decay);
        }
        *self = Self { peak, total: self.total + lanes::sum(scores, |x| x) };
    }
}

/// `logs` is empty if the log-sum-exp is not wanted.
fn run<T: Float>(
    out: &mut [T],
    logs: &mut [T::Wide],
    [query, key, value, mask]: [Input<'_>; 4],
    p: &Attention,
) {
    let ([batches, _, queries, width], [_, _, keys, value_width]) =
        (dims(p.query.sizes()), dims(p.value.sizes()));
    let heads = if queries < TILE[0] / 2 { p.sharing_heads() } else { 1 };
    let (stacks, rows) = (batches * p.heads / heads, heads * queries);
    // A few stacks are cut, so that there is something to share among threads.
    let height = rows.div_ceil(rows.div_ceil(p.tile_height()).max(4 / stacks)).max(4);
    let height = if height > 4 { height.next_multiple_of(6).min(TILE[0]) } else { height };
    let (tiles, out, logs) =
        (rows.div_ceil(height), Shared(out.as_mut_ptr().cast()), Mutex::new(logs));
    let work = (height + 16) * keys * (width + value_width) / 32;
    parallel_for(stacks * tiles, GRAIN / work, |tasks| {
        for task in tasks {
            let (stack, top) = (task / tiles, task % tiles * height);
            let own = stack * rows + top..stack * rows + rows.min(top + height);
            let [key, value] = [(&p.key, key), (&p.value, value)]
                .map(|(array, all)| p.matrix::<T>((array, all.slice()), stack * heads));
            let first = out.at(own.start * value_width * size_of::<T>()).cast::<T>();
            // SAFETY: these rows of the result are the task's.
            let out = unsafe { std::slice::from_raw_parts_mut(first, own.len() * value_width) };
            with_scratch(own.len() * width, |stacked: &mut [T::Wide]| {
                for matrix in own.start / queries..own.end.div_ceil(queries) {
                    let part = own.start.max(matrix * queries)..own.end.min((matrix + 1) * queries);
                    let all = p.matrix::<T>((&p.query, query.slice()), matrix);
                    let rows = all
                        .part(part.start - matrix * queries..part.end - matrix * queries, 0..width);
                    rows.copy_to(&mut stacked[(part.start - own.start) * width..], width);
                }
                let stacked = Matrix::new(stacked, [own.len(), width], [width, 1]);
                T::write_wide(out, |sums| {
                    let found = tile(sums, own.start, [stacked, key, value], mask, p);
                    if let Some(logs) = logs.lock().get_mut(own.clone()) {
                        lanes::map(logs, &found, |row| row.peak + math::log(row.total));
                    }
                });
            });
        }
    });
}

/// Attends with some queries, of which the first has the row `top` of the whole result.
fn tile<A: Wide>(
    sums: &mut [A],
    top: usize,
    [query, key, value]: [Matrix<'_, A>; 3],
    mask: Input<'_>,
    p: &Attention,
) -> [Running<A>; TILE[0]] {
    let ([rows, width], [_, value_width], queries) =
        (query.sizes(), value.sizes(), p.query.sizes()[2] as usize);
    let own = (top..top + rows).map(|row| [row / queries, row % queries]);
    let seen = p.seen_by::<A>(own.clone(), mask);
    let mut running = [Running { peak: A::neg_infinity(), total: A::zero() }; TILE[0]];
    let step = padded(seen.len().min(TILE[1])) + 16;
    with_scratch((rows + 1) * step, |scratch: &mut [A]| {
        let (biases, scores) = scratch.split_at_mut(step);
        for keys in pieces(seen.clone(), TILE[1]) {
            gemm(scores, step, query, key.part(keys.clone(), 0..width).t(), false);
            let lines = scores.chunks_exact_mut(step).zip(sums.chunks_exact_mut(value_width));
            vectorize(
                #[inline(always)]
                || {
                    for ((scores, sums), (query, running)) in
                        lines.zip(own.clone().zip(&mut running))
                    {
                        let scores = &mut scores[..padded(keys.len())];
                        p.score([scores, biases], mask, query, [keys.start, keys.len()]);
                        running.weigh(scores, sums);
                    }
                },
            );
            let weights = Matrix::new(scores, [rows, keys.len()], [step, 1]);
            gemm(
                sums,
                value_width,
                weights,
                value.part(keys.clone(), 0..value_width),
                keys.start > seen.start,
            );
        }
    });
    vectorize(
        #[inline(always)]
        || {
            for (sums, &Running { total, .. }) in sums.chunks_exact_mut(value_width).zip(&running) {
                // A query that sees no key gives zeros.
                sums.iter_mut()
                    .for_each(|sum| *sum = if total == A::zero() { total } else { *sum / total });
            }
        },
    );
    running
}

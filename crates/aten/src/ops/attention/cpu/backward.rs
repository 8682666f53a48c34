//! The backward pass. A task has the gradients of one head's keys and values, and of the queries that see them.

use super::{Attention, TILE, padded};
use crate::Result;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::base::shape::dims;
use crate::cpu::cast::convert;
use crate::cpu::gemm::{Matrix, gemm};
use crate::cpu::lanes::{self, Float, Wide};
use crate::cpu::{
    GRAIN, Input, Shared, borrow, math, parallel_for, pieces, vectorize, with_scratch,
};

/// With fewer tasks than this, each head that shares keys is a task, and the caller sums their gradients.
const ENOUGH_TASKS: usize = 8;

/// The gradients of the query, the key and the value, from the result, its gradient and the log-sum-exp.
pub(crate) fn gradients(
    op: Op,
    p: &Attention,
    [out, grad, logs]: [&Array; 3],
) -> Result<[Array; 3]> {
    let matrices = p.query.sizes()[0] as usize * p.heads;
    let heads =
        Some(p.sharing_heads()).filter(|heads| matrices / heads >= ENOUGH_TASKS).unwrap_or(1);
    let [a, b, c] = [(&p.query, 1), (&p.key, heads), (&p.value, heads)]
        .map(|(input, heads)| p.room_for_gradient(op, input, p.heads / heads));
    let found = [a?, b?, c?];
    let arrays = [&p.query, &p.key, &p.value, out, grad];
    let [query, key, value, out, grad] = arrays.map(Some);
    let inputs = [query, key, value, out, grad, Some(logs), p.mask.as_ref()];
    dispatch!(op, p.query.dtype(), floating, T => borrow(op, found.each_ref(), inputs, |outputs, inputs| {
        let firsts = outputs.map(|output| Shared(output.slice::<T>().as_mut_ptr().cast()));
        let matrices = [0, 1, 2, 3, 4].map(|at| (arrays[at], inputs[at].slice::<T>()));
        run(p, heads, [0, 1, 2].map(|at| (&found[at], firsts[at])), matrices, (logs, inputs[5].slice()), inputs[6]);
    }))?;
    Ok(found)
}

fn run<T: Float>(
    p: &Attention,
    heads: usize,
    found: [(&Array, Shared); 3],
    inputs: [(&Array, &[T]); 5],
    logs: (&Array, &[T::Wide]),
    mask: Input<'_>,
) {
    let ([batches, _, queries, width], [_, _, keys, value_width]) =
        (dims(p.query.sizes()), dims(p.value.sizes()));
    let store = |(array, first): (&Array, Shared), [matrix, top]: [usize; 2], sums: &[T::Wide]| {
        let (start, step) = (p.start(array, [matrix, top]), array.strides()[2] as usize);
        let run = if step == array.row_length() { sums.len() } else { array.row_length() };
        for (row, sums) in sums.chunks_exact(run).enumerate() {
            let first = first.at((start + row * step) * size_of::<T>()).cast::<T>();
            // SAFETY: the rows are the task's.
            convert(unsafe { std::slice::from_raw_parts_mut(first, run) }, sums);
        }
    };
    let work = heads * (queries + 16) * keys * (width + value_width) / 16;
    parallel_for(batches * p.heads / heads, GRAIN / work, |tasks| {
        with_scratch((keys + TILE[0]) * width + keys * value_width, |scratch: &mut [T::Wide]| {
            let (of_query, shared) = scratch.split_at_mut(TILE[0] * width);
            for task in tasks {
                shared.fill(Default::default());
                let (of_key, of_value) = shared.split_at_mut(keys * width);
                for matrix in task * heads..(task + 1) * heads {
                    let (inputs, logs) =
                        (inputs.map(|input| p.matrix(input, matrix)), p.matrix(logs, matrix));
                    for rows in pieces(0..queries, p.tile_height()) {
                        let of_query = &mut of_query[..rows.len() * width];

                        let [query, key, value, out, grad] = inputs;
                        let [query, out, grad, logs] = [query, out, grad, logs]
                            .map(|all| all.part(rows.clone(), 0..all.sizes()[1]));
                        let tile = Tile { query, out, grad, logs, key, value };
                        tile.run([of_query, of_key, of_value], [matrix, rows.start], mask, p);
                        store(found[0], [matrix, rows.start], of_query);
                    }
                }
                store(found[1], [task * heads, 0], of_key);
                store(found[2], [task * heads, 0], of_value);
            }
        });
    });
}

/// The rows of some queries, and all keys and values of their head.
struct Tile<'a, A: 'static> {
    query: Matrix<'a, A>,
    out: Matrix<'a, A>,
    grad: Matrix<'a, A>,
    logs: Matrix<'a, A>,
    key: Matrix<'a, A>,
    value: Matrix<'a, A>,
}

impl<A: Wide> Tile<'_, A> {
    /// Sets the gradient of the queries, and adds to the other two.
    fn run(
        &self,
        [of_query, of_key, of_value]: [&mut [A]; 3],
        [matrix, top]: [usize; 2],
        mask: Input<'_>,
        p: &Attention,
    ) {
        let Self { query, grad, key, value, .. } = *self;
        let ([rows, width], [_, value_width]) = (query.sizes(), value.sizes());
        let seen = p.seen_by::<A>((top..top + rows).map(|row| [matrix, row]), mask);
        // Where all weights exist at once they give what is needed, with no error from the rounded result.
        let is_whole = seen.len() <= TILE[1];
        let (mut logs, alongs) =
            ([A::zero(); TILE[0]], if is_whole { [A::zero(); TILE[0]] } else { self.alongs() });
        self.logs.copy_to(&mut logs, 1);
        if seen.is_empty() {
            return of_query.fill(A::zero());
        }
        let (step, scale) =
            (padded(seen.len().min(TILE[1])) + 16, crate::Element::cast::<A>(p.scale));
        with_scratch((2 * rows + 1) * step, |scratch: &mut [A]| {
            let (biases, both) = scratch.split_at_mut(step);
            let (weights, slopes) = both.split_at_mut(rows * step);
            for keys in pieces(seen.clone(), TILE[1]) {
                let (key, value) =
                    (key.part(keys.clone(), 0..width), value.part(keys.clone(), 0..value_width));
                gemm(weights, step, query, key.t(), false);
                gemm(slopes, step, grad, value.t(), false);
                let lines = weights.chunks_exact_mut(step).zip(slopes.chunks_exact_mut(step));
                vectorize(
                    #[inline(always)]
                    || {
                        for (row, (weights, slopes)) in lines.enumerate() {
                            let (weights, slopes) = (
                                &mut weights[..padded(keys.len())],
                                &mut slopes[..padded(keys.len())],
                            );
                            p.score(
                                [weights, biases],
                                mask,
                                [matrix, top + row],
                                [keys.start, keys.len()],
                            );
                            differentiate(
                                [weights, slopes],
                                logs[row],
                                (!is_whole).then_some(alongs[row]),
                                scale,
                            );
                        }
                    },
                );
                let [weights, slopes] =
                    [&*weights, slopes].map(|all| Matrix::new(all, [rows, keys.len()], [step, 1]));
                gemm(
                    &mut of_value[keys.start * value_width..],
                    value_width,
                    weights.t(),
                    grad,
                    true,
                );
                gemm(&mut of_key[keys.start * width..], width, slopes.t(), query, true);
                gemm(of_query, width, slopes, key, keys.start > seen.start);
            }
        });
    }

    /// The product of each query's result with the gradient of that.
    fn alongs(&self) -> [A; TILE[0]] {
        let ([rows, width], mut alongs) = (self.out.sizes(), [A::zero(); TILE[0]]);
        for (row, along) in alongs[..rows].chunks_mut(1).enumerate() {
            let [out, grad] = [self.out, self.grad].map(|all| all.part(row..row + 1, 0..width));
            gemm(along, 1, out, grad.t(), false);
        }
        alongs
    }
}

/// Turns a query's scores into weights, and the gradients of those into the gradients of its products.
#[inline(always)]
fn differentiate<A: Wide>([weights, slopes]: [&mut [A]; 2], log: A, along: Option<A>, scale: A) {
    let base = if log == A::neg_infinity() { A::zero() } else { log };
    for (weight, slope) in weights.iter_mut().zip(&mut *slopes) {
        *weight = math::exp(*weight - base);
        *slope = if *weight == A::zero() { A::zero() } else { *slope * *weight };
    }
    let (along, factor) = match along {
        Some(along) => (along, A::one()),
        None => {
            let factor = Some(lanes::sum(weights, |x| x))
                .filter(|&total| total != A::zero())
                .map_or(A::zero(), A::recip);
            (lanes::sum(slopes, |x| x) * factor, factor)
        }
    };
    for (weight, slope) in weights.iter_mut().zip(slopes) {
        *slope = (*slope - *weight * along) * (factor * scale);
        *weight *= factor;
    }
}

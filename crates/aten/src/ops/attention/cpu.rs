//! Attention on the CPU. Few queries go one at a time, and read the keys and values in their own
//! dtype. Many go a tile at a time through two matrix products.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use num_traits::Float as _;

use super::{Attention, MANY_QUERIES};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::base::shape::dims;
use crate::cpu::lanes::{self, Float, Wide};
use crate::cpu::{GRAIN, Input, borrow, gemm, math, parallel_chunks, vectorize};
use crate::{Element, Result, ScalarType};

/// The queries and the keys whose scores exist at one time.
const TILE: [usize; 2] = [64, 512];

pub(super) fn attend(op: Op, out: &Array, logsumexp: Option<&Array>, p: &Attention) -> Result<()> {
    let dtype = out.dtype();
    let inputs = [Some(&p.query), Some(&p.key), Some(&p.value), p.mask.as_ref()];
    // Each query's log-sum-exp, as the bits of a double.
    let logs = Vec::from_iter((0..logsumexp.map_or(0, Array::numel)).map(|_| AtomicU64::new(0)));
    let give_logs = || {
        let Some(logsumexp) = logsumexp else { return Ok(()) };
        let logs = logs.iter().map(|bits| f64::from_bits(bits.load(Relaxed))).collect();
        op.copy(logsumexp, &Array::from_vec(logs, logsumexp.sizes()))
    };
    if (p.query.sizes()[2] as usize) < MANY_QUERIES {
        dispatch!(op, dtype, floating, T => {
            borrow(op, [out], inputs, |[out], inputs| singly::<T>(out.slice(), &logs, inputs, p))
        })?;
        return give_logs();
    }
    if dtype == dtype.op_math() {
        dispatch!(op, dtype, [Float, Double], T => {
            borrow(op, [out], inputs, |[out], inputs| by_tiles::<T>(out.slice(), &logs, inputs, p))
        })?;
        return give_logs();
    }
    let widen = |tensor: &Array| op.contiguous(&op.cast(tensor, dtype.op_math())?);
    let (query, key, value) = (widen(&p.query)?, widen(&p.key)?, widen(&p.value)?);
    let wide = op.empty(out.sizes(), dtype.op_math(), out.device())?;
    attend(op, &wide, logsumexp, &Attention { query, key, value, ..p.clone() })?;
    op.copy(out, &wide)
}

impl Attention {
    /// Where a row starts in one of the tensors. `matrix` counts the result's batches and heads.
    fn start(&self, tensor: &Array, matrix: usize, row: usize) -> usize {
        let (group, strides) =
            (self.heads / tensor.sizes()[1] as usize, dims::<3>(tensor.strides()));
        matrix / self.heads * strides[0]
            + matrix % self.heads / group * strides[1]
            + row * strides[2]
    }

    /// How many keys the queries up to this one see.
    fn visible(&self, query: usize) -> usize {
        (query as i64 + self.diagonal + 1).clamp(0, self.key.sizes()[2]) as usize
    }

    /// The first key that this query or a later one sees.
    fn first_visible(&self, query: usize) -> usize {
        (query as i64 + self.lower).max(0) as usize
    }

    /// Sets `biases` to what is added to one query's scores, from key `first` on.
    fn biases<A: Wide>(
        &self,
        biases: &mut [A],
        mask: Input<'_>,
        [matrix, query, first]: [usize; 3],
    ) {
        let seen = self.visible(query).saturating_sub(first).min(biases.len());
        let (biases, hidden) = biases.split_at_mut(seen);
        hidden.fill(A::neg_infinity());
        let unseen = self.first_visible(query).saturating_sub(first).min(seen);
        let ((hidden, biases), first) = (biases.split_at_mut(unseen), first + unseen);
        hidden.fill(A::neg_infinity());
        if biases.is_empty() {
            return;
        }
        let Some(tensor) = &self.mask else { return biases.fill(A::zero()) };
        let stride = tensor.strides()[3] as usize;
        let at = (self.start(tensor, matrix, query) + first * stride, stride);
        match tensor.dtype() {
            ScalarType::Bool => {
                read(
                    biases,
                    mask,
                    at,
                    |seen: bool| if seen { A::zero() } else { A::neg_infinity() },
                );
            }
            ScalarType::Half => read(biases, mask, at, |x: half::f16| x.widen().cast()),
            ScalarType::BFloat16 => read(biases, mask, at, |x: half::bf16| x.widen().cast()),
            ScalarType::Float => read(biases, mask, at, f32::cast),
            _ => read(biases, mask, at, f64::cast),
        }
    }
}

fn read<A, M: Element>(
    to: &mut [A],
    mask: Input<'_>,
    (start, stride): (usize, usize),
    convert: impl Fn(M) -> A,
) {
    let from = &mask.slice::<M>()[start..];
    match stride {
        1 => lanes::map(to, from, convert),
        _ => to.iter_mut().enumerate().for_each(|(i, to)| *to = convert(from[i * stride])),
    }
}

/// A hidden key scores minus infinity, whatever it holds.
#[inline(always)]
fn add_bias<A: Wide>(score: A, bias: A) -> A {
    if bias == A::neg_infinity() { bias } else { score + bias }
}

/// The softmax of one query's scores so far: their peak, and the sum of the weights below it.
#[derive(Clone, Copy)]
struct Running<A> {
    peak: A,
    total: A,
}

impl<A: Wide> Running<A> {
    fn new() -> Self {
        Self { peak: A::neg_infinity(), total: A::zero() }
    }

    /// Turns more scores into weights, and rescales the `sums` of weighted values to match.
    #[inline(always)]
    fn weigh(&mut self, scores: &mut [A], sums: &mut [A]) {
        let peak = self.peak.max(lanes::max(scores));
        let base = if peak == A::neg_infinity() { A::zero() } else { peak };
        let decay = math::exp(self.peak - base);
        for score in &mut *scores {
            *score = math::exp(*score - base);
        }
        for sum in sums {
            *sum *= decay;
        }
        *self = Self { peak, total: self.total * decay + lanes::sum(scores, |x| x) };
    }

    /// A query that sees no key gives zeros.
    fn finish(self, sums: &mut [A], log: Option<&AtomicU64>) {
        if let Some(log) = log {
            log.store((self.peak + self.total.ln()).cast::<f64>().to_bits(), Relaxed);
        }
        match self.total == A::zero() {
            true => sums.fill(A::zero()),
            false => sums.iter_mut().for_each(|sum| *sum = *sum / self.total),
        }
    }
}

fn singly<T: Float>(
    output: &mut [T],
    logs: &[AtomicU64],
    [query, key, value, mask]: [Input<'_>; 4],
    p: &Attention,
) {
    let ([_, _, queries, width], [_, _, keys, value_width]) =
        (dims(p.query.sizes()), dims(p.value.sizes()));
    let (query, key, value) = (query.slice::<T>(), key.slice::<T>(), value.slice::<T>());
    let (key_row, value_row) = (p.key.strides()[2] as usize, p.value.strides()[2] as usize);
    let (scale, zero, hidden) =
        (p.scale.cast::<T::Wide>(), T::Wide::default(), T::Wide::neg_infinity());

    parallel_chunks(output, value_width, GRAIN / keys / (width + value_width), |row, output| {
        let (matrix, row, mut scratch) = (row / queries, row % queries, Vec::new());
        let x = T::widen_all(&query[p.start(&p.query, matrix, row)..][..width], &mut scratch);
        let (key, value) =
            (&key[p.start(&p.key, matrix, 0)..], &value[p.start(&p.value, matrix, 0)..]);
        let (mut running, mut buffer, end) = (Running::new(), [zero; TILE[1]], p.visible(row));
        T::write_wide(output, |sums| {
            sums.fill(zero);
            for first in (p.first_visible(row)..end).step_by(TILE[1]) {
                let scores = &mut buffer[..TILE[1].min(end - first)];
                p.biases(scores, mask, [matrix, row, first]);
                vectorize(
                    #[inline(always)]
                    || {
                        // Four keys at a time. A short last group repeats its last key.
                        let last = first + scores.len() - 1;
                        let group =
                            |j: usize| [j, last.min(j + 1), last.min(j + 2), last.min(j + 3)];
                        for (j, scores) in (first..).step_by(4).zip(scores.chunks_mut(4)) {
                            if scores.iter().any(|&bias| bias != hidden) {
                                let dots = lanes::dots(x, group(j).map(|j| &key[j * key_row..]));
                                for (score, dot) in scores.iter_mut().zip(dots) {
                                    *score = add_bias(dot * scale, *score);
                                }
                            }
                        }
                        running.weigh(scores, sums);
                        for (j, weights) in (first..).step_by(4).zip(scores.chunks(4)) {
                            let weights = [0, 1, 2, 3].map(|r| *weights.get(r).unwrap_or(&zero));
                            if weights != [zero; 4] {
                                let values = group(j).map(|j| &value[j * value_row..]);
                                lanes::add_scaled(sums, weights, values);
                            }
                        }
                    },
                );
            }
            running.finish(sums, logs.get(matrix * queries + row));
        });
    });
}

fn by_tiles<A: Wide>(
    output: &mut [A],
    logs: &[AtomicU64],
    [query, key, value, mask]: [Input<'_>; 4],
    p: &Attention,
) {
    let ([_, _, queries, width], [_, _, keys, value_width]) =
        (dims(p.query.sizes()), dims(p.value.sizes()));
    let (query, key, value) = (query.slice::<A>(), key.slice::<A>(), value.slice::<A>());
    let [query_row, key_row, value_row] =
        [&p.query, &p.key, &p.value].map(|t| t.strides()[2] as usize);
    let scale = p.scale.cast::<A>();

    let tile = |matrix: usize, top: usize, sums: &mut [A]| {
        let rows = sums.len() / value_width;
        let (mut running, end) = ([Running::new(); TILE[0]], p.visible(top + rows - 1));
        let (mut scores, mut biases) =
            (vec![A::zero(); rows * end.min(TILE[1])], [A::zero(); TILE[1]]);
        sums.fill(A::zero());
        for first in (p.first_visible(top)..end).step_by(TILE[1]) {
            let count = TILE[1].min(end - first);
            let q = (&query[p.start(&p.query, matrix, top)..], [query_row, 1]);
            let k = (&key[p.start(&p.key, matrix, first)..], [1, key_row]);
            // SAFETY: `scores` has room for `rows` rows of `count`.
            unsafe {
                gemm((scores.as_mut_ptr(), count), q, k, [rows, count, width], [scale, A::zero()])
            };
            let pairs = scores.chunks_exact_mut(count).zip(sums.chunks_exact_mut(value_width));
            for (row, (scores, sums)) in pairs.enumerate() {
                let plain = p.mask.is_none()
                    && first >= p.first_visible(top + row)
                    && first + count <= p.visible(top + row);
                let biases = &mut biases[..if plain { 0 } else { count }];
                p.biases(biases, mask, [matrix, top + row, first]);
                vectorize(
                    #[inline(always)]
                    || {
                        for (score, &bias) in scores.iter_mut().zip(&*biases) {
                            *score = add_bias(*score, bias);
                        }
                        running[row].weigh(scores, sums);
                    },
                );
            }
            let v = (&value[p.start(&p.value, matrix, first)..], [value_row, 1]);
            let (out, weights) = ((sums.as_mut_ptr(), value_width), (&scores[..], [count, 1]));
            // SAFETY: `sums` is `rows` rows of `value_width`.
            unsafe { gemm(out, weights, v, [rows, value_width, count], [A::one(); 2]) };
        }
        for (row, sums) in sums.chunks_exact_mut(value_width).enumerate() {
            running[row].finish(sums, logs.get(matrix * queries + top + row));
        }
    };

    // The inner loop is shared among threads when there is only one matrix.
    let grain = 8 * GRAIN / keys / (width + value_width);
    parallel_chunks(output, queries * value_width, grain / queries, |matrix, output| {
        parallel_chunks(output, TILE[0] * value_width, grain / TILE[0], |index, sums| {
            tile(matrix, index * TILE[0], sums);
        });
    });
}

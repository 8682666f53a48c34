//! Matrix products: cutting them into tiles for the threads.

use std::slice;

use super::product::Product;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::base::shape::dims;
use crate::cpu::cast::{Buffer, Run, cast};
use crate::cpu::gemm::{Batch, Way};
use crate::cpu::simd::{self, MOST_COLUMNS, Number, ROWS};
use crate::cpu::{
    GRAIN, Shared, borrow, free_threads, pairs, parallel_chunks, parallel_for, vectorize,
    with_scratch,
};
use crate::{Element, Result, ScalarType};

/// The most rows and columns in a tile.
const TILE: [usize; 2] = [170 * ROWS, 1 << 14];
/// The most sums that wait in scratch memory to be scaled or rounded.
const MOST_SUMS: usize = 1 << 18;
/// Matrices with no longer side are converted as a batch, and not one by one.
const TINY: usize = 8;
/// A result of at most so many elements is summed in parts of so many terms, which threads can share.
const SMALL_RESULT: usize = 1 << 12;
const PART: usize = 1 << 14;

pub(super) fn multiply(op: Op, product: &Product) -> Result<()> {
    let one_row = product.with_one_row();
    let Product { c, a, b, alpha, beta } = one_row.as_ref().unwrap_or(product);
    let ([_, m, k], [_, _, n]) = (dims(a.sizes()), dims(b.sizes()));
    if c.dtype().is_reduced_floating_point() && c.sizes()[0] > 1 && m.max(k).max(n) <= TINY {
        let [wide, a, b] = [c, a, b].map(|matrices| op.cast(matrices, ScalarType::Float));
        let product = Product { c: wide?, a: a?, b: b?, alpha: *alpha, beta: *beta };
        return multiply(op, &product).and_then(|()| op.copy(c, &product.c));
    }
    // Unless they lie in pairs already, pairing the terms is a pass that few rows do not repay.
    let is_paired = simd::multiplies_pairs(c.dtype())
        && k >= 32
        && (m.min(n) > 16 || pairs::view(op, b, 1).is_some());
    let [a, b] = [(a, 2), (b, 1)].map(|(factor, terms)| {
        let factor = if is_paired { pairs::pair_up(op, factor, terms)? } else { factor.clone() };
        let has_lines = (1..3).any(|dim| factor.strides()[dim] == 1 || factor.sizes()[dim] == 1);
        if has_lines { Ok(factor) } else { op.contiguous(&factor) }
    });
    let (a, b) = (a?, b?);
    borrow(op, [c], [&a, &b], |[out], [left, right]| {
        let (out, dtype) = (Shared(out.bytes().as_mut_ptr()), c.dtype());
        dispatch!(op, a.dtype(), [Long, Half, BFloat16, Float, Double], T => {
            let factors = [(&a, left), (&b, right)].map(|(array, elements)| {
                Batch::new::<T>(elements.slice(), dims(array.sizes()), dims(array.strides())).of_pairs(is_paired)
            });
            Job { out, dtype, factors, alpha: alpha.cast(), beta: beta.cast() }.run();
        });
        Ok(())
    })?
}

/// A product whose arrays are locked.
struct Job<'a, T: 'static> {
    /// The contiguous result.
    out: Shared,
    dtype: ScalarType,
    factors: [Batch<'a, T>; 2],
    alpha: T,
    beta: T,
}

impl<T: Number> Job<'_, T> {
    fn run(&self) {
        let [a, b] = self.factors;
        let (batches, [m, k], [_, n]) = (a.len(), a.get(0).sizes(), b.get(0).sizes());
        let way = Way::choose(m, b.get(0));
        if batches * m * n <= SMALL_RESULT && k >= 2 * PART {
            return (0..batches).for_each(|batch| self.in_parts(batch, way));
        }
        let is_direct = self.dtype == T::DTYPE
            && self.alpha == 1.cast()
            && [0.cast(), 1.cast()].contains(&self.beta);
        // In units of one cheap operation. With few rows, reading the right factor is what costs.
        let work = (m + 16) * n.next_multiple_of(16) * k / 64 + m * n / 2 + 16;
        let threads =
            if batches * work < 2 * GRAIN { 1 } else { free_threads().min(batches * work / GRAIN) };

        // Each cut makes a factor be read once more, so there are only enough to share out evenly.
        let (bands, strips) = (m.div_ceil(ROWS), n.div_ceil(MOST_COLUMNS));
        let (mut down, mut across) = (m.div_ceil(TILE[0]), n.div_ceil(TILE[1]));
        while (!is_direct && m.div_ceil(down) * n.div_ceil(across) > MOST_SUMS)
            || ((batches * down * across) % threads > 0 && batches * down * across < 8 * threads)
        {
            match (down < bands, across < strips) {
                (false, false) => break,
                (true, more) if !more || m / down > n / across => down += 1,
                _ => across += 1,
            }
        }
        let tiles = batches * down * across;
        let grain = if threads > 1 { (GRAIN / work).min(tiles / threads) } else { tiles };
        parallel_for(tiles, grain, |tiles| {
            for tile in tiles {
                let (batch, rows, columns) = match down * across {
                    1 => (tile, 0..m, 0..n),
                    each => {
                        let row = |band: usize| m.min(band * bands / down * ROWS);
                        let column = |strip: usize| n.min(strip * strips / across * MOST_COLUMNS);
                        let (band, strip) = (tile / across % down, tile % across);
                        (tile / each, row(band)..row(band + 1), column(strip)..column(strip + 1))
                    }
                };
                let (first, width) = ((batch * m + rows.start) * n + columns.start, columns.len());
                let (a, b) =
                    (a.get(batch).part(rows.clone(), 0..k), b.get(batch).part(0..k, columns));
                // SAFETY: the tile lies inside the result, and no other task has it.
                unsafe {
                    if is_direct {
                        let out = self.out.at(first * size_of::<T>()).cast();
                        way.multiply((out, n), a, b, self.beta != 0.cast());
                        continue;
                    }
                    with_scratch(rows.len() * width, |sums: &mut [T]| {
                        way.multiply((sums.as_mut_ptr(), width), a, b, false);
                        let run = if width == n { sums.len() } else { width };
                        for (row, sums) in sums.chunks_exact_mut(run).enumerate() {
                            self.finish(first + row * n, sums);
                        }
                    });
                }
            }
        });
    }

    fn in_parts(&self, batch: usize, way: Way) {
        let [a, b] = self.factors.map(|factor| factor.get(batch));
        let ([m, k], [_, n]) = (a.sizes(), b.sizes());
        let part = k.div_ceil(256).next_multiple_of(PART);
        let mut sums = vec![T::default(); k.div_ceil(part) * m * n];
        parallel_chunks(&mut sums, m * n, 1, |index, sums| {
            let terms = index * part..k.min((index + 1) * part);
            // SAFETY: `sums` has the size of the result.
            unsafe {
                way.multiply(
                    (sums.as_mut_ptr(), n),
                    a.part(0..m, terms.clone()),
                    b.part(terms, 0..n),
                    false,
                )
            };
        });
        let (total, others) = sums.split_at_mut(m * n);
        for other in others.chunks_exact(m * n) {
            total.iter_mut().zip(other).for_each(|(sum, &term)| *sum = sum.plus(term));
        }
        // SAFETY: this is the batch's matrix.
        unsafe { self.finish(batch * m * n, total) };
    }

    /// Scales `sums`, adds the result's old elements from `first` on, and stores them there.
    ///
    /// # Safety
    ///
    /// Those elements are the caller's alone.
    unsafe fn finish(&self, first: usize, sums: &mut [T]) {
        let Self { dtype, alpha, beta, .. } = *self;
        let (size, mut buffer, zero) = (dtype.element_size(), Buffer::new(), T::default());
        for (start, sums) in (first..).step_by(Buffer::LEN).zip(sums.chunks_mut(Buffer::LEN)) {
            let (out, old) =
                (Run { first: self.out.at(start * size), step: size, dtype }, buffer.run(T::DTYPE));
            // SAFETY: the caller vouches for the result, and the buffer is filled before it is read.
            unsafe {
                if beta != zero {
                    cast(old, out, sums.len());
                    let old = slice::from_raw_parts(old.first.cast::<T>(), sums.len());
                    let pairs = sums.iter_mut().zip(old);
                    vectorize(
                        #[inline(always)]
                        move || {
                            pairs.for_each(|(sum, &old)| {
                                *sum = alpha.times_plus(*sum, beta.times(old))
                            })
                        },
                    );
                } else if alpha != 1.cast() {
                    sums.iter_mut().for_each(|sum| *sum = alpha.times(*sum));
                }
                cast(out, Run { first: sums.as_mut_ptr().cast(), ..old }, sums.len());
            }
        }
    }
}

//! Matrix products.
//!
//! A product with one row or one column reads its matrix once, in the order of memory and in its
//! own dtype, since memory sets its speed. Any other goes to the `gemm` crate, a tile to a task.

use std::array;

use super::product::Product;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::base::shape::dims;
use crate::cpu::lanes::{self, Float, Wide};
use crate::cpu::{
    GRAIN, Shared, borrow, gemm, num_threads, parallel_chunks, parallel_for, vectorize,
};
use crate::{Element, Result, ScalarType};

/// The rows and columns of a row-major matrix that one task multiplies a vector by.
const PANEL: [usize; 2] = [64, 4096];
/// The columns of a tile in a product with few rows. Wider ones are no faster, and idle some threads.
const STRIP: usize = 128;

pub(super) fn multiply(op: Op, product: &Product) -> Result<()> {
    let dtype = product.c.dtype();
    if dtype == ScalarType::Long {
        return integers(op, product);
    }
    if let Some(product) = product.with_one_row()
        && let &[_, row, column] = product.b.strides()
        && (row == 1 || (row > 0 && column == 1))
    {
        return dispatch!(op, dtype, floating, T => one_row::<T>(op, &product));
    }
    let widen = |tensor: &Array| op.cast(tensor, dtype.op_math());
    let (c, a, b) = (widen(&product.c)?, widen(&product.a)?, widen(&product.b)?);
    let wide = Product { c, a, b, ..*product };
    let is_layer = matches!((wide.a.sizes(), wide.b.strides()), ([1, ..=32, (128..)], [_, 1, _]))
        && wide.b.sizes()[2] >= STRIP as i64;
    dispatch!(op, dtype.op_math(), [Float, Double], T => match is_layer {
        true => few_rows::<T>(op, &wide),
        false => tiles::<T>(op, &wide),
    })?;
    op.copy(&product.c, &wide.c)
}

fn tiles<T: Wide>(op: Op, Product { c, a, b, alpha, beta }: &Product) -> Result<()> {
    let ([batches, m, k], [_, _, n]) = (dims(a.sizes()), dims(b.sizes()));
    let ([a_batch, a_row, a_column], [b_batch, b_row, b_column]) =
        (dims(a.strides()), dims(b.strides()));
    // Larger tiles are packed less often, taller ones above all, as long as every thread has a few.
    let is_plenty = |&[height, width]: &[usize; 2]| {
        batches * m.div_ceil(height) * n.div_ceil(width) > 3 * (num_threads() - 1)
    };
    let shapes = [[1024, 1024], [1024, 512], [1024, 256], [512, 256]];
    let [height, width] = match m {
        ..=128 => [m, STRIP],
        _ => shapes.into_iter().find(is_plenty).unwrap_or([256, 256]),
    };
    let (down, across) = (m.div_ceil(height), n.div_ceil(width));
    let grain = 8 * GRAIN / (m.min(height) * n.min(width)) / k;
    borrow(op, [c], [a, b], |[c], [a, b]| {
        let (c, a, b) = (Shared(c.slice::<T>().as_mut_ptr().cast()), a.slice::<T>(), b.slice());
        parallel_for(batches * down * across, grain, |tiles| {
            for tile in tiles {
                let (batch, top) = (tile / across / down, tile / across % down * height);
                let left = tile % across * width;
                let c = (c.at(((batch * m + top) * n + left) * size_of::<T>()).cast(), n);
                let a = (&a[batch * a_batch + top * a_row..], [a_row, a_column]);
                let b = (&b[batch * b_batch + left * b_column..], [b_row, b_column]);
                let sizes = [height.min(m - top), width.min(n - left), k];
                // SAFETY: the tile lies inside `c`, and no other task has it.
                unsafe { gemm(c, a, b, sizes, [alpha.cast(), beta.cast()]) };
            }
        });
    })
}

/// One product of few rows with a large matrix of contiguous columns, as a linear layer's weight is.
///
/// `gemm` would spend longer on packing that matrix than on arithmetic. In the transposed product it
/// reads the matrix where it lies, and only the rows are rearranged.
fn few_rows<T: Wide>(op: Op, Product { c, a, b, alpha, beta }: &Product) -> Result<()> {
    let ([_, m, k], [_, _, n]) = (dims(a.sizes()), dims(b.sizes()));
    let ([_, a_row, a_column], [_, _, b_column]) = (dims(a.strides()), dims(b.strides()));
    let (alpha, beta, lanes): (T, T, _) = (alpha.cast(), beta.cast(), m.next_multiple_of(8));
    let (mut terms, mut sums) = (op.reserve(k * lanes)?, op.reserve(n * lanes)?);
    terms.resize(k * lanes, T::zero());
    sums.resize(n * lanes, T::zero());
    borrow(op, [c], [a, b], |[c], [a, b]| {
        let (a, b) = (a.slice::<T>(), b.slice::<T>());
        for (term, line) in terms.chunks_exact_mut(lanes).enumerate() {
            (0..m).for_each(|row| line[row] = a[row * a_row + term * a_column]);
        }
        parallel_chunks(&mut sums, STRIP * lanes, GRAIN / STRIP / k, |strip, sums| {
            let (columns, rows) = (&b[strip * STRIP * b_column..], (&terms[..], [lanes, 1]));
            let (out, sizes) = ((sums.as_mut_ptr(), lanes), [sums.len() / lanes, lanes, k]);
            // SAFETY: `sums` has a line of `lanes` for each column of the strip.
            unsafe { gemm(out, (columns, [b_column, 1]), rows, sizes, [alpha, T::zero()]) };
        });
        for (row, c) in c.slice::<T>().chunks_exact_mut(n).take(m).enumerate() {
            for (c, line) in c.iter_mut().zip(sums.chunks_exact(lanes)) {
                *c = if beta == T::zero() { line[row] } else { line[row] + beta * *c };
            }
        }
    })
}

fn integers(op: Op, Product { c, a, b, alpha, beta }: &Product) -> Result<()> {
    let b = op.contiguous(b)?;
    let ([_, m, k], [_, _, n]) = (dims(a.sizes()), dims(b.sizes()));
    let [a_batch, a_row, a_column] = dims(a.strides());
    let (alpha, beta) = (alpha.cast::<i64>(), beta.cast::<i64>());
    borrow(op, [c], [a, &b], |[c], [a, b]| {
        let (a, b) = (a.slice::<i64>(), b.slice::<i64>());
        parallel_chunks(c.slice::<i64>(), n, GRAIN / n / k, |row, c| {
            let (batch, row) = (row / m, row % m);
            c.iter_mut().for_each(|c| *c = c.wrapping_mul(beta));
            for (i, b) in b[batch * k * n..].chunks_exact(n).take(k).enumerate() {
                let factor = a[batch * a_batch + row * a_row + i * a_column].wrapping_mul(alpha);
                c.iter_mut().zip(b).for_each(|(c, b)| *c = c.wrapping_add(b.wrapping_mul(factor)));
            }
        });
    })
}

/// The product where `a` has one row, and one of `b`'s strides is 1.
fn one_row<T: Float>(op: Op, Product { c, a, b, alpha, beta }: &Product) -> Result<()> {
    let ([_, k, n], [a_batch, _, a_column]) = (dims(b.sizes()), dims(a.strides()));
    let [b_batch, b_row, b_column] = dims(b.strides());
    let (alpha, beta): (T::Wide, T::Wide) = (alpha.cast(), beta.cast());
    borrow(op, [c], [a, b], |[c], [a, b]| {
        let (a, b) = (a.slice::<T>(), b.slice::<T>());
        parallel_chunks(c.slice::<T>(), n, GRAIN / n / k, |batch, c| {
            let x: Vec<_> = (0..k).map(|i| a[batch * a_batch + i * a_column].widen()).collect();
            let b = &b[batch * b_batch..];
            let sums = match b_row == 1 && (k > 1 || b_column != 1) {
                true => dot_columns(&x, b, n, b_column),
                false => add_rows(&x, b, n, b_row),
            };
            if beta == T::Wide::default() {
                lanes::map(c, &sums, |sum| (alpha * sum).cast());
            } else {
                for (c, sum) in c.iter_mut().zip(sums) {
                    *c = (alpha * sum + beta * c.widen()).cast();
                }
            }
        });
    })
}

/// `x` times a matrix of `n` contiguous columns.
///
/// A task reads the four quarters of its columns side by side, since memory serves four long
/// streams faster than one.
fn dot_columns<T: Float>(x: &[T::Wide], matrix: &[T], n: usize, stride: usize) -> Vec<T::Wide> {
    let mut sums = vec![T::Wide::default(); n];
    let columns = (GRAIN / x.len()).max(1).next_multiple_of(4);
    parallel_chunks(&mut sums, columns, 1, |index, sums| {
        let (quarter, last) = (sums.len().div_ceil(4), sums.len() - 1);
        vectorize(
            #[inline(always)]
            || {
                for first in 0..quarter {
                    let at = [0, 1, 2, 3].map(|r| last.min(first + r * quarter));
                    let dots =
                        lanes::dots(x, at.map(|at| &matrix[(index * columns + at) * stride..]));
                    for (at, dot) in at.into_iter().zip(dots) {
                        sums[at] = dot;
                    }
                }
            },
        );
    });
    sums
}

/// `x` times a matrix of contiguous rows of `n`. Each panel of rows gives a partial result.
fn add_rows<T: Float>(x: &[T::Wide], matrix: &[T], n: usize, stride: usize) -> Vec<T::Wide> {
    let (height, across) = (PANEL[0], n.div_ceil(PANEL[1]));
    let width = n.div_ceil(across);
    let mut partials = vec![T::Wide::default(); x.len().div_ceil(height) * across * width];
    parallel_chunks(&mut partials, width, GRAIN / height / width, |panel, sums| {
        let (top, left) = (panel / across * height, panel % across * width);
        let sums = &mut sums[..width.min(n - left)];
        let row = |i: usize| &matrix[(top + i) * stride + left..];
        let (fours, rest) = x[top..x.len().min(top + height)].as_chunks::<4>();
        vectorize(
            #[inline(always)]
            || {
                for (i, &factors) in fours.iter().enumerate() {
                    lanes::add_scaled(sums, factors, array::from_fn(|r| row(4 * i + r)));
                }
                for (i, &factor) in rest.iter().enumerate() {
                    lanes::add_scaled(sums, [factor], [row(4 * fours.len() + i)]);
                }
            },
        );
    });
    let (sums, others) = partials.split_at_mut(across * width);
    for other in others.chunks_exact(sums.len()) {
        sums.iter_mut().zip(other).for_each(|(sum, &term)| *sum += term);
    }
    partials.truncate(n);
    partials
}

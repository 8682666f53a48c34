//! Softmax and its gradient on the CPU, down columns, as over the channels of an image. The columns
//! of a strip are worked on side by side, which spares two transpositions and a pass along each short row.

use super::rows::Rule;
use crate::Result;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::cpu::lanes::{Wide, nothing};
use crate::cpu::{GRAIN, Shared, borrow, math, parallel_for, pieces, vectorize};

/// A column is summed in parts of this many terms, for the sake of accuracy.
const LONGEST: usize = 256;
/// The fewest and the most columns in a strip.
const NARROWEST: usize = 32;
const STRIP: usize = 256;

/// Whether these kernels suit the array, which has elements.
pub(super) fn suits(array: &Array, dim: usize) -> bool {
    let (length, inner) = extents(array, dim);
    let strips = array.numel() as usize / length / STRIP.min(inner);
    // Long columns are better transposed, unless that leaves fewer passes and the threads have strips to share.
    let is_worth_it =
        length <= LONGEST || (strips >= 8 && !array.dtype().is_reduced_floating_point());
    array.is_cpu() && inner >= NARROWEST && is_worth_it
}

/// The length of a column, and how many lie side by side.
fn extents(array: &Array, dim: usize) -> (usize, usize) {
    let mut sizes = array.sizes().iter().skip(dim).map(|&size| size as usize);
    (sizes.next().unwrap_or(1), sizes.product())
}

/// The softmax of `x`. With `grad`, `x` is a softmax's result, and this is the gradient of its input.
pub(super) fn apply(
    op: Op,
    rule: Rule,
    dim: usize,
    x: &Array,
    grad: Option<&Array>,
) -> Result<Array> {
    let ((length, inner), dtype) = (extents(x, dim), x.dtype());
    let wide = |array: &Array| op.cast(&op.contiguous(array)?, dtype.op_math());
    let (x, grad) = (wide(x)?, grad.map(wide).transpose()?);
    let out = op.empty(x.sizes(), x.dtype(), x.device())?;
    let (across, outer) = (inner.div_ceil(STRIP), x.numel() as usize / (length * inner));
    dispatch!(op, x.dtype(), [Float, Double], T => {
        borrow(op, [&out], [Some(&x), grad.as_ref()], |[out], [x, grad]| {
            let (out, x, grad) = (Shared(out.bytes().as_mut_ptr()), x.slice::<T>(), grad.slice());
            parallel_for(outer * across, GRAIN / 8 / (length * inner.min(STRIP)), |strips| {
                for strip in strips {
                    let left = strip % across * STRIP;
                    let (first, width) = (strip / across * length * inner + left, STRIP.min(inner - left));
                    let strip = Strip { out: out.at(0).cast(), first, length, width, step: inner };
                    vectorize(#[inline(always)] move || match grad {
                        [] => strip.forward(rule == Rule::LogSoftmax, x),
                        _ => strip.backward(rule == Rule::LogSoftmax, x, grad),
                    });
                }
            });
        })
    })?;
    op.cast(&out, dtype)
}

/// Some columns of the result, which one thread has to itself.
struct Strip<A> {
    out: *mut A,
    first: usize,
    length: usize,
    width: usize,
    step: usize,
}

impl<A: Wide> Strip<A> {
    /// Calls `visit` with each element's column, its place in the result, and its values in the inputs.
    #[inline(always)]
    fn each<const N: usize>(
        &self,
        inputs: [&[A]; N],
        mut visit: impl FnMut(usize, &mut A, [A; N]),
    ) {
        for row in 0..self.length {
            let (start, width) = (self.first + row * self.step, self.width.min(STRIP));
            let inputs = inputs.map(|input| &input[start..][..width]);
            // SAFETY: the result is as long as the inputs, and no other strip has these elements.
            let out = unsafe { std::slice::from_raw_parts_mut(self.out.add(start), width) };
            for column in 0..width {
                visit(column, &mut out[column], std::array::from_fn(|at| inputs[at][column]));
            }
        }
    }

    /// The sum down each column of what `term` gives, which is called as `visit` is by [`each`](Self::each).
    #[inline(always)]
    fn sum<const N: usize>(
        &self,
        inputs: [&[A]; N],
        term: impl Fn(usize, &mut A, [A; N]) -> A,
    ) -> [A; STRIP] {
        let mut totals = [A::zero(); STRIP];
        for rows in pieces(0..self.length, LONGEST) {
            let (part, mut sums) = (
                Self { first: self.first + rows.start * self.step, length: rows.len(), ..*self },
                [A::zero(); STRIP],
            );
            part.each(
                inputs,
                #[inline(always)]
                |at, out, values| sums[at] += term(at, out, values),
            );
            totals.iter_mut().zip(&sums[..self.width]).for_each(|(total, &sum)| *total += sum);
        }
        totals
    }

    #[inline(always)]
    fn forward(&self, is_log: bool, x: &[A]) {
        let mut peaks = [A::neg_infinity(); STRIP];
        let nothing = nothing::<A>();
        // The peak skips a NaN, and the sum then spreads it over the column.
        self.each(
            [x],
            #[inline(always)]
            |at, _, [x]| peaks[at] = if x > peaks[at] { x } else { peaks[at] + nothing },
        );
        let mut sums = self.sum(
            [x],
            #[inline(always)]
            |at, out, [x]| {
                *out = math::exp(x - peaks[at]);
                *out
            },
        );
        if is_log {
            for sum in &mut sums[..self.width] {
                *sum = math::log(*sum);
            }
            self.each(
                [x],
                #[inline(always)]
                |at, out, [x]| *out = x - peaks[at] - sums[at],
            );
        } else {
            sums[..self.width].iter_mut().for_each(|sum| *sum = sum.recip());
            self.each(
                [],
                #[inline(always)]
                |at, out, []| *out *= sums[at],
            );
        }
    }

    #[inline(always)]
    fn backward(&self, is_log: bool, y: &[A], grad: &[A]) {
        if is_log {
            let sums = self.sum(
                [grad],
                #[inline(always)]
                |_, _, [grad]| grad,
            );
            self.each(
                [y, grad],
                #[inline(always)]
                |at, out, [y, grad]| *out = grad - math::exp(y) * sums[at],
            );
        } else {
            let sums = self.sum(
                [y, grad],
                #[inline(always)]
                |_, _, [y, grad]| grad * y,
            );
            self.each(
                [y, grad],
                #[inline(always)]
                |at, out, [y, grad]| *out = y * (grad - sums[at]),
            );
        }
    }
}

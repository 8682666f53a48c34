//! The two passes on the CPU.

use super::{Inputs, Labels, MEASURES};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::{Op, bail};
use crate::cpu::lanes::{self, Float, Wide};
use crate::cpu::{GRAIN, borrow, math, parallel_chunks, vectorize};
use crate::{Element, Result};

/// The locked inputs. The weights are empty if there are none.
struct Rows<'a, T: Float> {
    how: Labels,
    classes: usize,
    logits: &'a [T],
    labels: &'a [i64],
    weights: &'a [T::Wide],
}

/// What one row's target gives to every class and to its label, before their weights.
struct Target<A> {
    label: usize,
    even: A,
    own: A,
}

impl<T: Float> Rows<'_, T> {
    fn check(&self, op: Op) -> Result<()> {
        let is_bad =
            |&&label: &&i64| label != self.how.ignore_index && label as u64 >= self.classes as u64;
        match self.labels.iter().find(is_bad) {
            Some(bad) => {
                bail!(op, Index, "label {bad} is out of range for {} classes", self.classes)
            }
            None => Ok(()),
        }
    }

    /// Lends the logits of a row and its target, unless it is ignored.
    fn row<R>(&self, row: usize, work: impl FnOnce(&[T::Wide], Target<T::Wide>) -> R) -> Option<R> {
        let (label, smoothing) = (self.labels[row], self.how.smoothing);
        (label != self.how.ignore_index).then(|| {
            let (even, own) = ((smoothing / self.classes as f64).cast(), (1.0 - smoothing).cast());
            let target = Target { label: label as usize, even, own };
            T::read_wide(&self.logits[row * self.classes..][..self.classes], |logits| {
                work(logits, target)
            })
        })
    }
}

pub(super) fn losses(
    op: Op,
    how: Labels,
    outputs: [&Array; 2],
    (x, labels, weights): Inputs<'_>,
) -> Result<()> {
    let classes = x.row_length();
    dispatch!(op, x.dtype(), floating, T => {
        borrow(op, outputs, [Some(x), Some(labels), weights], |[losses, measures], [x, labels, weights]| {
            let rows = Rows::<T> { how, classes, logits: x.slice(), labels: labels.slice(), weights: weights.slice() };
            rows.check(op)?;
            let mut found = vec![Default::default(); rows.labels.len()];
            parallel_chunks(&mut found, 1, GRAIN / 8 / classes, |row, found| {
                rows.row(row, |logits, target| found[0] = measure(how, logits, &target, rows.weights));
            });
            let outputs = losses.slice().iter_mut().zip(measures.slice().as_chunks_mut().0);
            outputs.zip(found).for_each(|((loss, measures), found)| (*loss, *measures) = found);
            Ok(())
        })?
    })
}

fn measure<A: Wide>(
    how: Labels,
    logits: &[A],
    target: &Target<A>,
    weights: &[A],
) -> (A, [A; MEASURES]) {
    let [peak, logarithm] = vectorize(
        #[inline(always)]
        || match how.normalizes.then(|| lanes::max(logits)) {
            Some(peak) => {
                let sum = lanes::sum_of_costly(
                    logits,
                    #[inline(always)]
                    move |x| math::exp(x - peak),
                );
                [peak, sum.ln().cast()]
            }
            None => [A::zero(); 2],
        },
    );
    let weight = |class: usize| weights.get(class).copied().unwrap_or(A::one());
    let surprise = |class: usize| (peak - logits[class] + logarithm) * weight(class);
    let (mut loss, mut shares) =
        (target.own * surprise(target.label), target.own * weight(target.label));
    if how.smoothing > 0.0 {
        let total = |term: &dyn Fn(usize) -> A| {
            (0..logits.len()).map(|c| term(c).cast::<f64>()).sum::<f64>()
        };
        loss += target.even * total(&surprise).cast();
        shares += target.even * total(&weight).cast();
    }
    (loss, [peak, logarithm, weight(target.label), shares])
}

pub(super) fn gradient(
    op: Op,
    how: Labels,
    out: &Array,
    [grad, measures]: [&Array; 2],
    (x, labels, weights): Inputs<'_>,
) -> Result<()> {
    let (classes, inputs) =
        (x.row_length(), [Some(grad), Some(measures), Some(x), Some(labels), weights]);
    dispatch!(op, x.dtype(), floating, T => {
        borrow(op, [out], inputs, |[out], [grad, measures, x, labels, weights]| {
            let rows = Rows::<T> { how, classes, logits: x.slice(), labels: labels.slice(), weights: weights.slice() };
            rows.check(op)?;
            let (grad, measures) = (grad.slice(), measures.slice().as_chunks().0);
            parallel_chunks(out.slice::<T>(), classes, GRAIN / 8 / classes, |row, out| {
                let done = rows.row(row, |logits, target| T::write_wide(out, |out| {
                    slopes(how, out, logits, &target, rows.weights, measures[row], grad[row]);
                }));
                if done.is_none() {
                    out.fill(T::default());
                }
            });
            Ok(())
        })?
    })
}

fn slopes<A: Wide>(
    how: Labels,
    out: &mut [A],
    logits: &[A],
    target: &Target<A>,
    weights: &[A],
    [peak, logarithm, weight, shares]: [A; MEASURES],
    grad: A,
) {
    let (even, all) = (target.even, &mut *out);
    vectorize(
        #[inline(always)]
        move || {
            let unweighted = if weights.is_empty() { even } else { A::zero() };
            if how.normalizes {
                for (out, &x) in all.iter_mut().zip(logits) {
                    *out = (math::exp(x - peak - logarithm) * shares - unweighted) * grad;
                }
            } else {
                all.fill((A::zero() * shares - unweighted) * grad);
            }
            for (out, &weight) in all.iter_mut().zip(weights) {
                *out += -even * weight * grad;
            }
        },
    );
    out[target.label] += -target.own * weight * grad;
}

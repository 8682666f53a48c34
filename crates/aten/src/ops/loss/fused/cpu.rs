//! The two passes on the CPU.

use super::{Inputs, Labels, MEASURES};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::{Op, bail};
use crate::cpu::lanes::{self, Float, Wide};
use crate::cpu::{GRAIN, borrow, math, parallel_chunks, vectorize, with_scratch};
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

    /// How many rows share scratch space and one choice of instruction set, and how many such a thread needs.
    fn batch(&self) -> (usize, usize) {
        let rows = (1_usize << 12).div_ceil(self.classes);
        (rows, GRAIN / 8 / (rows * self.classes))
    }

    /// Lends the logits of some rows.
    fn read(&self, first: usize, count: usize, work: impl FnOnce(&[T::Wide])) {
        T::read_wide(&self.logits[first * self.classes..][..count * self.classes], work);
    }

    /// That of a row, unless it is ignored.
    #[inline(always)]
    fn target(&self, row: usize) -> Option<Target<T::Wide>> {
        let (label, smoothing) = (self.labels[row], self.how.smoothing);
        let (even, own) = ((smoothing / self.classes as f64).cast(), (1.0 - smoothing).cast());
        (label != self.how.ignore_index).then_some(Target { label: label as usize, even, own })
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
            let (batch, grain) = rows.batch();
            parallel_chunks(&mut found, batch, grain, |index, found| {
                rows.read(index * batch, found.len(), |logits| with_scratch(classes, |room| {
                    let all = (index * batch..).zip(found.iter_mut().zip(logits.chunks_exact(classes)));
                    vectorize(#[inline(always)] || {
                        for (row, (found, logits)) in all {
                            if let Some(target) = rows.target(row) {
                                *found = measure(how, (logits, room), &target, rows.weights);
                            }
                        }
                    });
                }));
            });
            let outputs = losses.slice().iter_mut().zip(measures.slice().as_chunks_mut().0);
            outputs.zip(found).for_each(|((loss, measures), found)| (*loss, *measures) = found);
            Ok(())
        })?
    })
}

#[inline(always)]
fn measure<A: Wide>(
    how: Labels,
    (logits, room): (&[A], &mut [A]),
    target: &Target<A>,
    weights: &[A],
) -> (A, [A; MEASURES]) {
    let (mut peak, mut logarithm) = (A::zero(), A::zero());
    if how.normalizes {
        peak = lanes::max(logits);
        for (term, &x) in room.iter_mut().zip(logits) {
            *term = math::exp(x - peak);
        }
        logarithm = math::log(lanes::sum(room, |term| term));
    }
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
            let (batch, grain) = rows.batch();
            parallel_chunks(out.slice::<T>(), batch * classes, grain, |index, out| {
                rows.read(index * batch, out.len() / classes, |logits| T::write_wide(out, |out| {
                    let all = (index * batch..).zip(out.chunks_exact_mut(classes).zip(logits.chunks_exact(classes)));
                    for (row, (out, logits)) in all {
                        match rows.target(row) {
                            Some(target) => slopes(how, out, logits, &target, rows.weights, measures[row], grad[row]),
                            None => out.fill(0.0),
                        }
                    }
                }));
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

pub(super) fn mean(op: Op, [out, total]: [&Array; 2], found: [&Array; 2]) -> Result<()> {
    let [loss, weight] = dispatch!(op, total.dtype(), [Float, Double], A => borrow(op, [], found, |[], [losses, measures]| {
        let rows = losses.slice::<A>().iter().zip(measures.slice::<A>().as_chunks::<MEASURES>().0);
        rows.fold([0.0; 2], |sums, (&loss, measures)| {
            [sums[0] + Element::cast::<f64>(loss), sums[1] + Element::cast::<f64>(measures[2])]
        })
    }))?;
    op.copy(out, &Array::from_vec(vec![loss / weight], &[]))?;
    op.copy(total, &Array::from_vec(vec![weight], &[]))
}

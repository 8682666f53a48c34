//! The sums over all the paths through the states of a target.

use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::base::shape::dims;
use crate::cpu::lanes::Wide;
use crate::cpu::{GRAIN, borrow, parallel_chunks};
use crate::tensor::Keep::{In, Output};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, r#where};

/// The loss of each input, and the logarithm of the chance of all the paths up to each time and state, or
/// `backwards`, of those from there on. It takes the log-probabilities `[batch, time, states]`, the labels of
/// the states, and the lengths of each input and target.
pub(super) struct Paths {
    pub(super) backwards: bool,
}

#[cfg(feature = "cuda")]
pub(in crate::ops::loss) static KERNELS: crate::gpu::Kernels =
    crate::gpu::Kernels::new("paths.hip", include_str!("paths.hip"), &["sum_paths"])
        .with_dtypes(&[crate::ScalarType::Float, crate::ScalarType::Double]);

impl Primitive for Paths {
    type Inputs<'a> = (&'a Array, &'a Array, &'a Array);
    type Output = (Array, Array);

    fn run(&self, op: Op, (chances, labels, lengths): Self::Inputs<'_>) -> Result<Self::Output> {
        let (chances, [batch, time, states]) = (op.contiguous(chances)?, dims(chances.sizes()));
        let (labels, lengths) = (op.contiguous(labels)?, op.contiguous(lengths)?);
        let losses = op.empty(&[batch as i64], chances.dtype(), chances.device())?;
        let sums = op.full(chances.sizes(), f64::NEG_INFINITY.into(), chances.options())?;
        match chances.is_cpu() {
            true => dispatch!(op, chances.dtype(), [Float, Double], T => {
                borrow(op, [&losses, &sums], [&chances, &labels, &lengths], |[losses, sums], inputs| {
                    let ([chances, labels, lengths], each) = (inputs, time * states);
                    let mut work = Vec::from_iter(losses.slice::<T>().iter_mut().zip(sums.slice().chunks_mut(each)));
                    parallel_chunks(&mut work, 1, GRAIN / 32 / each, |at, work| {
                        let (labels, lengths) = (&labels.slice()[at * states..][..states], lengths.slice().as_chunks().0[at]);
                        *work[0].0 = self.sum(work[0].1, &chances.slice()[at * each..], labels, lengths);
                    });
                })
            }),
            false => on_gpu!(op, {
                let gpu = op.launcher(chances.device())?;
                let kernel = gpu.kernel(&KERNELS, "sum_paths", chances.dtype())?;
                let threads = states.next_multiple_of(64).min(256) as u32;
                let mut launch = gpu.launch(kernel, crate::gpu::blocks(batch, 1), threads);
                launch
                    .writing(&losses)
                    .writing(&sums)
                    .reading(&chances)
                    .reading(&labels)
                    .reading(&lengths);
                launch
                    .arg(batch as i64)
                    .arg(time as i64)
                    .arg(states as i64)
                    .arg(i64::from(self.backwards));
                // SAFETY: the tensors are contiguous and have these sizes. The kernel checks the lengths, and
                // only compares the labels.
                unsafe { launch.run() }
            }),
        }?;
        Ok((losses, sums))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        // The formula takes its losses from the backward sums, so that a second derivative is an error.
        if self.backwards {
            return;
        }
        d.of(0, [In(0), In(1), In(2), Output(1)], |grad, [chances, labels, lengths, before]| {
            let (losses, after) =
                Op::new("backward").call(Self { backwards: true }, (chances, labels, lengths))?;
            let through = (before + after)?;
            let shares = (&through - chances + losses.view([-1, 1, 1])?)?.exp()?;
            r#where(&through.eq(f64::NEG_INFINITY)?, 0, shares)? * grad.neg()?.reshape([-1, 1, 1])
        });
    }
}

/// The logarithm of the sum of the exponentials.
fn log_sum<A: Wide>(terms: [A; 3]) -> A {
    let peak = terms[0].max(terms[1]).max(terms[2]);
    let base = if peak == A::neg_infinity() { A::zero() } else { peak };
    terms.iter().fold(A::zero(), |sum, &term| sum + num_traits::Float::exp(term - base)).ln() + base
}

impl Paths {
    /// Fills in the sums of one input, and returns its loss.
    fn sum<A: Wide>(&self, sums: &mut [A], chances: &[A], labels: &[i64], lengths: [i64; 2]) -> A {
        let (width, [time, count], never) =
            (labels.len(), lengths.map(|n| n as usize), A::neg_infinity());
        if time == 0 || time > sums.len() / width || count > width / 2 {
            return if lengths == [0, 0] { A::zero() } else { A::infinity() };
        }
        let state = |s: usize| if self.backwards { 2 * count - s } else { s };
        let at =
            |t: usize, s: usize| if self.backwards { time - 1 - t } else { t } * width + state(s);
        for t in 0..time {
            for s in 0..=2 * count {
                let before = |back: usize, is_open: bool| {
                    if is_open { sums[at(t - 1, s - back)] } else { never }
                };
                // A path may skip the blank between two labels that differ.
                let skips = s >= 2 && labels[state(s)] != labels[state(s - 2)];
                let arriving = match t {
                    0 if s < 2 => A::zero(),
                    0 => never,
                    _ => log_sum([before(0, true), before(1, s >= 1), before(2, skips)]),
                };
                sums[at(t, s)] = arriving + chances[at(t, s)];
            }
        }
        let on_label = if count > 0 { sums[at(time - 1, 2 * count - 1)] } else { never };
        -log_sum([sums[at(time - 1, 2 * count)], on_label, never])
    }
}

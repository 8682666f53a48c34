//! Transforms on the CPU: one pass of rustfft for each dimension, with threads over its rows.

use std::any::Any;
use std::f64::consts::TAU;
use std::sync::Arc;

use parking_lot::Mutex;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

use super::transform::{Fourier, Kind};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::Op;
use crate::base::shape::Dims;
use crate::cpu::{self, parallel_chunks};
use crate::{Complex, Device, Element, Result};

/// About how many points a thread takes at a time.
const POINTS_PER_TASK: usize = 1 << 13;
/// How many plans are kept. Each holds a few numbers for each of its points.
const KEPT_PLANS: usize = 32;

pub(super) fn transform(op: Op, fourier: &Fourier, input: &Array) -> Result<Array> {
    let Fourier { ref axes, kind, direction, scale, paired } = *fourier;
    let (&(dim, length), others) = axes.split_last().expect("a transform has a dimension");
    let last = Pass { dim, length, kind, direction, scale, paired };
    let whole = |x: Array, &(dim, length): &(usize, i64)| {
        Pass { dim, length, kind: Kind::Whole, scale: 1.0, ..last }.run(op, &x)
    };
    match kind {
        Kind::ToReal => last.run(op, &others.iter().try_fold(input.clone(), whole)?),
        _ => others.iter().rev().try_fold(last.run(op, input)?, whole),
    }
}

/// A transform along one dimension.
#[derive(Clone, Copy)]
struct Pass {
    dim: usize,
    length: i64,
    kind: Kind,
    direction: FftDirection,
    scale: f64,
    paired: f64,
}

impl Pass {
    /// The result has its dimension innermost in memory.
    fn run(self, op: Op, input: &Array) -> Result<Array> {
        let rows = op.contiguous(&input.swap_with_last(self.dim))?;
        let part = input.dtype().to_real();
        let complex = part.to_complex().ok_or_else(|| op.unsupported(part))?;
        let mut sizes = Dims::from_slice(rows.sizes());
        sizes[rows.rank() - 1] =
            if self.kind == Kind::FromReal { self.length / 2 + 1 } else { self.length };
        let dtype = if self.kind == Kind::ToReal { part } else { complex };
        let out = op.empty(&sizes, dtype, Device::CPU)?;
        if !out.is_empty() {
            dispatch!(op, part, [Float, Double], T => self.fill::<T>(op, &out, &rows))?;
        }
        Ok(out.swap_with_last(self.dim))
    }

    fn fill<T: Part>(self, op: Op, out: &Array, input: &Array) -> Result<()>
    where
        Complex<T>: Element,
    {
        let length = self.length as usize;
        let plan = Plan::<T>::get(length, self.kind != Kind::Whole, self.direction);
        let rows = POINTS_PER_TASK.div_ceil(length);
        let (made, taken) = (out.row_length(), input.row_length());
        let (scale, paired) = (self.scale.cast::<T>(), self.paired.cast::<T>());
        cpu::borrow(op, [out], [input], |[out], [input]| match self.kind {
            Kind::Whole => {
                let input = input.slice::<Complex<T>>();
                parallel_chunks(out.slice::<Complex<T>>(), rows * made, 1, |task, out| {
                    let input = &input[task * rows * taken..];
                    out.iter_mut().zip(input).for_each(|(out, z)| *out = z.scale(scale));
                    plan.fft.process(out);
                });
            }
            Kind::FromReal => {
                let input = input.slice::<T>();
                parallel_chunks(out.slice::<Complex<T>>(), rows * made, 1, |task, out| {
                    let input = &input[task * rows * taken..][..out.len() / made * taken];
                    plan.of_real(out, input, scale, paired);
                });
            }
            Kind::ToReal => {
                let input = input.slice::<Complex<T>>();
                parallel_chunks(out.slice::<T>(), rows * made, 1, |task, out| {
                    let input = &input[task * rows * taken..][..out.len() / made * taken];
                    plan.to_real(out, input, scale, paired);
                });
            }
        })
    }
}

trait Part: FftNum + Element {}

impl Part for f32 {}
impl Part for f64 {}

/// How to transform `length` points.
///
/// An even number of real points is taken as half as many complex ones. That transforms the even and
/// the odd points at once, and the symmetry of their spectra tells them apart.
struct Plan<T> {
    length: usize,
    is_halved: bool,
    fft: Arc<dyn Fft<T>>,
    /// If it is halved, the factors that shift the odd points' spectrum by one place.
    twiddles: Vec<Complex<T>>,
}

impl<T: Part> Plan<T> {
    /// The plan, which is made unless it is among the latest.
    fn get(length: usize, is_real: bool, direction: FftDirection) -> Arc<Self> {
        static PLANS: Mutex<Vec<Arc<dyn Any + Send + Sync>>> = Mutex::new(Vec::new());

        let is_halved = is_real && length.is_multiple_of(2);
        let key = (length, is_halved, direction);
        let suits = |plan: &Self| (plan.length, plan.is_halved, plan.fft.fft_direction()) == key;
        let mut plans = PLANS.lock();
        let plan = match plans.iter().rposition(|plan| plan.downcast_ref().is_some_and(suits)) {
            Some(at) => plans.remove(at),
            None => parking_lot::MutexGuard::unlocked(&mut plans, || {
                Arc::new(Self::new(length, is_halved, direction)) as Arc<dyn Any + Send + Sync>
            }),
        };
        if plans.len() >= KEPT_PLANS {
            plans.remove(0);
        }
        plans.push(plan.clone());
        plan.downcast().expect("it was chosen by its type")
    }

    fn new(length: usize, is_halved: bool, direction: FftDirection) -> Self {
        let points = if is_halved { length / 2 } else { length };
        let step = if direction == FftDirection::Forward { -TAU } else { TAU } / length as f64;
        let twiddle = |k: usize| {
            let (sin, cos) = (step * k as f64).sin_cos();
            Complex::new(cos.cast(), sin.cast())
        };
        let twiddles = (0..if is_halved { points } else { 0 }).map(twiddle).collect();
        Self { length, is_halved, fft: FftPlanner::new().plan_fft(points, direction), twiddles }
    }

    /// Transforms rows of real numbers to halves of their spectra.
    fn of_real(&self, out: &mut [Complex<T>], input: &[T], scale: T, paired: T) {
        let mut work: Vec<Complex<T>> = match self.is_halved {
            true => input.as_chunks().0.iter().map(|&[re, im]| Complex::new(re, im)).collect(),
            false => input.iter().map(Complex::from).collect(),
        };
        self.fft.process(&mut work);
        let (half, factor) = (self.length / 2, scale * paired);
        for (out, z) in out.chunks_exact_mut(half + 1).zip(work.chunks_exact(self.fft.len())) {
            if !self.is_halved {
                out.iter_mut().zip(z).for_each(|(out, z)| *out = z.scale(factor));
                out[0] = (z[0].re * scale).into();
                continue;
            }
            out[0] = ((z[0].re + z[0].im) * scale).into();
            out[half] = ((z[0].re - z[0].im) * scale).into();
            for k in 1..half {
                let mirrored = z[half - k].conj();
                let (even, odd) = (z[k] + mirrored, (z[k] - mirrored) * self.twiddles[k]);
                let twice = Complex::new(even.re + odd.im, even.im - odd.re);
                out[k] = twice.scale(factor * 0.5_f64.cast::<T>());
            }
        }
    }

    /// Transforms halves of spectra to rows of real numbers.
    fn to_real(&self, out: &mut [T], input: &[Complex<T>], scale: T, paired: T) {
        let (half, factor) = (self.length / 2, scale * paired);
        let mut work: Vec<Complex<T>> =
            Vec::with_capacity(out.len() / self.length * self.fft.len());
        for x in input.chunks_exact(half + 1) {
            if !self.is_halved {
                work.push((x[0].re * scale).into());
                work.extend(x[1..].iter().map(|x| x.scale(factor)));
                work.extend(x[1..].iter().rev().map(|x| x.conj().scale(factor)));
                continue;
            }
            work.push(Complex::new(x[0].re + x[half].re, x[0].re - x[half].re).scale(scale));
            work.extend((1..half).map(|k| {
                let mirrored = x[half - k].conj();
                let (even, odd) = (x[k] + mirrored, (x[k] - mirrored) * self.twiddles[k]);
                Complex::new(even.re - odd.im, even.im + odd.re).scale(factor)
            }));
        }
        self.fft.process(&mut work);
        match self.is_halved {
            true => {
                let pairs = out.as_chunks_mut().0.iter_mut();
                pairs.zip(work).for_each(|(out, z)| *out = [z.re, z.im]);
            }
            false => out.iter_mut().zip(work).for_each(|(out, z)| *out = z.re),
        }
    }
}

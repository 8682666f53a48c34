//! [`Rule`], an algorithm in the form that the kernels take, and its kernel for the CPU.
//!
//! The arithmetic follows PyTorch's, step by step. `foreach.hip` has the same for a GPU.

use aten::{Element, Result, ScalarType, Tensor};
use num_traits::Float;

use super::algorithm::{Adam, AdamW, Algorithm};

/// The most tensors that a rule keeps for each parameter.
pub(super) const SLOTS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Sgd,
    Adam,
    RmsProp,
    Adagrad,
    Muon,
}

#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub(super) kind: Kind,
    /// PyTorch's name for each tensor that it keeps.
    pub(super) slots: [Option<&'static str>; SLOTS],
    /// What the first slot starts as. The others start as zeros.
    pub(super) initial: f64,
    pub(super) numbers: Numbers,
}

/// As in foreach.hip.
#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "cuda", derive(bytemuck::NoUninit))]
#[repr(C)]
pub(super) struct Numbers {
    /// What the gradient is multiplied by, and the multiple of the parameter that is added to it.
    sign: f64,
    penalty: f64,
    /// The parameter shrinks by this times the rate.
    decay: f64,
    eps: f64,
    /// Their meaning depends on the kind.
    own: [f64; 3],
}

impl From<Algorithm> for Rule {
    fn from(algorithm: Algorithm) -> Self {
        let numbers = |maximize, penalty, eps, own| Numbers {
            sign: if maximize { -1.0 } else { 1.0 },
            penalty,
            decay: 0.0,
            eps,
            own,
        };
        let buffer = |momentum: f64| (momentum != 0.0).then_some("momentum_buffer");
        let (kind, slots, numbers) = match algorithm {
            Algorithm::Sgd(s) => {
                let own = [s.momentum, s.dampening, s.nesterov.into()];
                (
                    Kind::Sgd,
                    [buffer(s.momentum), None, None],
                    numbers(s.maximize, s.weight_decay, 0.0, own),
                )
            }
            Algorithm::Adam(Adam { betas, eps, weight_decay, amsgrad, maximize, .. })
            | Algorithm::AdamW(AdamW { betas, eps, weight_decay, amsgrad, maximize, .. }) => {
                let slots =
                    [Some("exp_avg"), Some("exp_avg_sq"), amsgrad.then_some("max_exp_avg_sq")];
                let coupled = numbers(maximize, weight_decay, eps, [betas[0], betas[1], 0.0]);
                match algorithm {
                    Algorithm::Adam(_) => (Kind::Adam, slots, coupled),
                    _ => (
                        Kind::Adam,
                        slots,
                        Numbers { penalty: 0.0, decay: weight_decay, ..coupled },
                    ),
                }
            }
            Algorithm::RmsProp(s) => {
                let slots =
                    [Some("square_avg"), buffer(s.momentum), s.centered.then_some("grad_avg")];
                (
                    Kind::RmsProp,
                    slots,
                    numbers(s.maximize, s.weight_decay, s.eps, [s.alpha, s.momentum, 0.0]),
                )
            }
            Algorithm::Adagrad(s) => {
                let numbers = numbers(s.maximize, s.weight_decay, s.eps, [s.lr_decay, 0.0, 0.0]);
                (Kind::Adagrad, [Some("sum"), None, None], numbers)
            }
            // Its second slot is lent for each step, with the direction.
            Algorithm::Muon(s) => {
                let numbers = Numbers {
                    decay: s.weight_decay,
                    ..numbers(false, 0.0, 0.0, [s.momentum, 0.0, 0.0])
                };
                (Kind::Muon, [Some("momentum_buffer"), None, None], numbers)
            }
        };
        let initial =
            if let Algorithm::Adagrad(s) = algorithm { s.initial_accumulator_value } else { 0.0 };
        Self { kind, slots, initial, numbers }
    }
}

/// One parameter's part in a step. Its tensors are vectors of one length, with no history.
pub(super) struct Update {
    /// Its place among the steps that are counted together.
    pub(super) place: usize,
    pub(super) parameter: Tensor,
    pub(super) grad: Tensor,
    pub(super) slots: [Option<Tensor>; SLOTS],
}

impl Rule {
    /// Takes a parameter's step of this number, which counts from 1.
    pub(super) fn on_cpu(self, update: &Update, lr: f64, step: f64) -> Result<()> {
        match update.parameter.dtype() {
            ScalarType::Double => self.over::<f64, f64>(update, lr, step),
            ScalarType::Half => self.over::<aten::f16, f32>(update, lr, step),
            ScalarType::BFloat16 => self.over::<aten::bf16, f32>(update, lr, step),
            _ => self.over::<f32, f32>(update, lr, step),
        }
    }

    fn over<T: Element, A: Element + Float>(
        self,
        update: &Update,
        lr: f64,
        step: f64,
    ) -> Result<()> {
        let Numbers { sign, penalty, decay, eps, own: [first, second, third] } = self.numbers;
        let [sign, penalty, shrink, eps, rate] =
            [sign, penalty, 1.0 - lr * decay, eps, lr].map(Element::cast::<A>);
        let [a, b, rest_a, rest_b] =
            [first, second, 1.0 - first, 1.0 - second].map(Element::cast::<A>);
        let has = self.slots.map(|slot| slot.is_some());
        let pass = Pass { update, sign, penalty, shrink };
        match self.kind {
            Kind::Sgd => pass.run::<T>(|grad, [buffer, ..]| {
                *buffer = if step == 1.0 { grad } else { *buffer * a + grad * rest_b };
                let along = if third != 0.0 { grad + *buffer * a } else { *buffer };
                rate * if has[0] { along } else { grad }
            }),
            Kind::Adam => {
                let size: A = (lr / (1.0 - first.powf(step))).cast();
                let correction: A = (1.0 - second.powf(step)).sqrt().cast();
                pass.run::<T>(|grad, [mean, square, most]| {
                    *mean = *mean + (grad - *mean) * rest_a;
                    *square = *square * b + rest_b * grad * grad;
                    *most = if has[2] && *most > *square { *most } else { *square };
                    size * *mean / (most.sqrt() / correction + eps)
                })
            }
            Kind::RmsProp => pass.run::<T>(|grad, [square, buffer, mean]| {
                *square = *square * a + rest_a * grad * grad;
                *mean = if has[2] { *mean + (grad - *mean) * rest_a } else { A::zero() };
                *buffer = *buffer * b + grad / ((*square - *mean * *mean).sqrt() + eps);
                rate * *buffer
            }),
            Kind::Adagrad => {
                let rate: A = (lr / (1.0 + (step - 1.0) * first)).cast();
                pass.run::<T>(|grad, [sum, ..]| {
                    *sum = *sum + grad * grad;
                    rate * grad / (sum.sqrt() + eps)
                })
            }
            Kind::Muon => pass.run::<T>(|grad, [buffer, direction, _]| {
                *buffer = *buffer + (grad - *buffer) * rest_a;
                rate * *direction
            }),
        }
    }
}

/// One pass over a parameter's tensors.
struct Pass<'a, A> {
    update: &'a Update,
    sign: A,
    penalty: A,
    shrink: A,
}

impl<A: Element + Float> Pass<'_, A> {
    /// `descent` updates an element's slots, which are zero where there is no tensor, and gives what is taken
    /// from the parameter.
    fn run<T: Element>(&self, descent: impl Fn(A, [&mut A; SLOTS]) -> A + Sync) -> Result<()> {
        /// Fewer elements do not repay a thread.
        const GRAIN: usize = 1 << 18;

        let (mut parameter, grad) =
            (self.update.parameter.as_mut_slice::<T>()?, self.update.grad.as_slice::<T>()?);
        let [a, b, c] = self
            .update
            .slots
            .each_ref()
            .map(|slot| slot.as_ref().map(Tensor::as_mut_slice::<T>).transpose());
        let mut slots = [a?, b?, c?];
        let share = grad.len().div_ceil(aten::num_threads()).max(GRAIN);
        let mut slots =
            slots.each_mut().map(|slot| slot.as_deref_mut().unwrap_or_default().chunks_mut(share));
        std::thread::scope(|scope| {
            for (part, (parameter, grad)) in
                parameter.chunks_mut(share).zip(grad.chunks(share)).enumerate()
            {
                let slots = slots.each_mut().map(|slot| slot.next().unwrap_or_default());
                let descent = &descent;
                let work = move || self.run_part(parameter, grad, slots, descent);
                if (part + 1) * share < self.update.grad.numel() as usize {
                    drop(scope.spawn(work))
                } else {
                    work()
                }
            }
        });
        Ok(())
    }

    /// Goes a block at a time through arrays of the wide type, so that the loop has no branches.
    fn run_part<T: Element>(
        &self,
        parameter: &mut [T],
        grad: &[T],
        mut slots: [&mut [T]; SLOTS],
        descent: &impl Fn(A, [&mut A; SLOTS]) -> A,
    ) {
        const BLOCK: usize = 256;

        let Self { sign, penalty, shrink, .. } = *self;
        for (block, (parameter, grad)) in
            parameter.chunks_mut(BLOCK).zip(grad.chunks(BLOCK)).enumerate()
        {
            let stored =
                slots.each_mut().map(|slot| slot.get_mut(block * BLOCK..).unwrap_or_default());
            let mut wide = [[A::zero(); BLOCK]; SLOTS];
            for (wide, stored) in wide.iter_mut().zip(&stored) {
                wide.iter_mut().zip(&**stored).for_each(|(wide, &stored)| *wide = stored.cast());
            }
            let [a, b, c] = &mut wide;
            for ((parameter, &grad), (a, (b, c))) in
                parameter.iter_mut().zip(grad).zip(a.iter_mut().zip(b.iter_mut().zip(c)))
            {
                let (old, grad) = (parameter.cast::<A>(), grad.cast::<A>() * sign);
                let grad = if penalty.is_zero() { grad } else { grad + old * penalty };
                *parameter = (old * shrink - descent(grad, [a, b, c])).cast();
            }
            for (wide, stored) in wide.iter().zip(stored) {
                stored.iter_mut().zip(wide).for_each(|(stored, &wide)| *stored = wide.cast());
            }
        }
    }
}

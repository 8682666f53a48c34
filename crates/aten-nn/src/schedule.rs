//! Learning rates that change with the steps.
//!
//! ```
//! use aten_nn::optim::{Optimizer, Sgd};
//! use aten_nn::schedule::{Schedule, Scheduler};
//! use aten_nn::{Linear, Module};
//!
//! let optimizer = Optimizer::new(Linear::new(2, 2)?.parameters(), Sgd::new(0.5))?;
//! let warm_up = Schedule::linear(0.1, 1.0, 10);
//! let scheduler = Scheduler::new(&optimizer, warm_up.then(10, Schedule::cosine(90, 0.0)))?;
//! assert_eq!(optimizer.groups()[0].lr(), 0.05);
//! for _ in 0..100 {
//!     optimizer.step()?;
//!     scheduler.step()?;
//! }
//! assert_eq!(optimizer.groups()[0].lr(), 0.0);
//! # Ok::<(), aten::Error>(())
//! ```
//!
//! A captured optimiser reads its rate from the device, so a scheduler steps between replays.

use std::f64::consts::PI;
use std::fmt;
use std::sync::Arc;

use aten::Result;
use aten::pt::Value;
use parking_lot::Mutex;

use crate::State;
use crate::base::{call, config, ensure, entry};
use crate::optim::{Group, Optimizer};

/// A learning rate as a function of the steps so far, and of the rate that a group started with. A length
/// of zero counts as one.
#[derive(Clone)]
pub struct Schedule(Arc<dyn Fn(u64, f64) -> f64 + Send + Sync>);

impl Schedule {
    /// Any function of the steps and the first rate.
    pub fn new(rate: impl Fn(u64, f64) -> f64 + Send + Sync + 'static) -> Self {
        Self(Arc::new(rate))
    }

    /// The first rate times a function of the steps.
    #[doc(alias = "LambdaLR")]
    pub fn lambda(factor: impl Fn(u64) -> f64 + Send + Sync + 'static) -> Self {
        Self::new(move |step, base| base * factor(step))
    }

    /// Multiplies the rate by `gamma` after every `period` steps.
    #[doc(alias = "StepLR")]
    pub fn step(period: u64, gamma: f64) -> Self {
        Self::lambda(move |step| gamma.powf((step / period.max(1)) as f64))
    }

    /// Multiplies the rate by `gamma` at each of these steps.
    #[doc(alias = "MultiStepLR")]
    pub fn multi_step(milestones: impl Into<Vec<u64>>, gamma: f64) -> Self {
        let milestones = milestones.into();
        Self::lambda(move |step| {
            gamma.powf(milestones.iter().filter(|&&at| at <= step).count() as f64)
        })
    }

    /// Multiplies the rate by `gamma` at every step.
    #[doc(alias = "ExponentialLR")]
    pub fn exponential(gamma: f64) -> Self {
        Self::step(1, gamma)
    }

    /// Multiplies the rate by `factor` for the first `steps`.
    #[doc(alias = "ConstantLR")]
    pub fn constant(factor: f64, steps: u64) -> Self {
        Self::lambda(move |step| if step < steps { factor } else { 1.0 })
    }

    /// Takes the rate's factor in a line from `start` to `end`, and then keeps it.
    #[doc(alias = "LinearLR")]
    pub fn linear(start: f64, end: f64, steps: u64) -> Self {
        Self::lambda(move |step| start + (end - start) * progress(step, steps).min(1.0))
    }

    /// Takes the rate to zero along a power of the share of `steps` that is left.
    #[doc(alias = "PolynomialLR")]
    pub fn polynomial(steps: u64, power: f64) -> Self {
        Self::lambda(move |step| (1.0 - progress(step, steps).min(1.0)).powf(power))
    }

    /// Takes the rate to `least` along half a cosine. As in PyTorch, it then rises again.
    #[doc(alias = "CosineAnnealingLR")]
    pub fn cosine(steps: u64, least: f64) -> Self {
        Self::new(move |step, base| anneal(base, least, progress(step, steps)))
    }

    /// Repeats [`cosine`](Self::cosine), with each cycle `growth` times as long as the one before.
    #[doc(alias = "CosineAnnealingWarmRestarts")]
    pub fn cosine_restarts(steps: u64, growth: u64, least: f64) -> Self {
        Self::new(move |mut step, base| {
            let mut length = steps.max(1);
            while growth > 1 && step >= length {
                (step, length) = (step - length, length.saturating_mul(growth));
            }
            anneal(base, least, progress(step % length, length))
        })
    }

    /// Rises from a 25th of the group's rate to all of it over the share `rising` of `steps`, and falls to a
    /// 250,000th, both along cosines. It is PyTorch's `OneCycleLR` with `cycle_momentum=False`.
    #[doc(alias = "OneCycleLR")]
    pub fn one_cycle(steps: u64, rising: f64) -> Self {
        Self::new(move |step, most| {
            let (step, peak, last) = (step as f64, rising * steps as f64 - 1.0, steps as f64 - 1.0);
            match step < peak {
                true => anneal(most / 25.0, most, step / peak),
                false => anneal(most, most / 25e4, ((step - peak) / (last - peak)).min(1.0)),
            }
        })
    }

    /// This schedule for the first `steps`, and then `next` from its own start.
    #[must_use]
    #[doc(alias = "SequentialLR")]
    pub fn then(self, steps: u64, next: Self) -> Self {
        Self::new(
            move |step, base| {
                if step < steps { self.rate(step, base) } else { next.rate(step - steps, base) }
            },
        )
    }

    /// The rate after `step` steps, for a group that started with `base`.
    pub fn rate(&self, step: u64, base: f64) -> f64 {
        (self.0)(step, base)
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schedule").finish_non_exhaustive()
    }
}

fn progress(step: u64, steps: u64) -> f64 {
    step as f64 / steps.max(1) as f64
}

fn anneal(from: f64, to: f64, progress: f64) -> f64 {
    to + (from - to) * (1.0 + (PI * progress).cos()) / 2.0
}

/// Sets an optimiser's rates by a [`Schedule`].
#[derive(Debug)]
#[doc(alias = "LRScheduler")]
pub struct Scheduler {
    optimizer: Optimizer,
    schedule: Schedule,
    /// The steps so far, and the first rate of each group.
    state: Mutex<(u64, Vec<f64>)>,
}

impl Scheduler {
    /// Takes each group's rate as its first one, and sets the rates for step 0.
    #[track_caller]
    pub fn new(optimizer: &Optimizer, schedule: Schedule) -> Result<Self> {
        let bases = Vec::from_iter(optimizer.groups().iter().map(Group::lr));
        let scheduler = Self { optimizer: optimizer.clone(), schedule, state: Mutex::default() };
        call("Scheduler::new", || scheduler.go_to(0, bases)).and(Ok(scheduler))
    }

    /// Counts a step, and sets the rates for the next. Call it after the optimiser's, and outside a capture.
    #[track_caller]
    pub fn step(&self) -> Result<()> {
        let (steps, bases) = self.state.lock().clone();
        call("step", || self.go_to(steps + 1, bases))
    }

    /// The steps so far, which is where a resumed run goes on from.
    #[doc(alias = "last_epoch")]
    pub fn steps(&self) -> u64 {
        self.state.lock().0
    }

    fn go_to(&self, steps: u64, bases: Vec<f64>) -> Result<()> {
        for (group, &base) in self.optimizer.groups().iter().zip(&bases) {
            group.set_lr(self.schedule.rate(steps, base))?;
        }
        *self.state.lock() = (steps, bases);
        Ok(())
    }

    fn read(&self, value: &Value) -> Result<(u64, Vec<f64>)> {
        let bases: Vec<_> =
            entry(value, "base_lrs", |list| list.items()?.iter().map(Value::as_f64).collect())?;
        let (wanted, got) = (self.optimizer.groups().len(), bases.len());
        ensure!(wanted == got, Shape, "it has {got} rates, and the optimiser has {wanted} groups");
        Ok((entry(value, "last_epoch", Value::as_u64)?, bases))
    }
}

impl State for Scheduler {
    fn to_value(&self) -> Result<Value> {
        let (steps, bases) = self.state.lock().clone();
        Ok(Value::dict([("last_epoch", steps.into()), ("base_lrs", Value::list(bases))]))
    }

    fn check(&self, value: &Value) -> Result<()> {
        call("Scheduler", || self.read(value).map(drop))
    }

    fn restore(&self, value: &Value) -> Result<()> {
        call("Scheduler", || self.read(value).and_then(|(steps, bases)| self.go_to(steps, bases)))
    }
}

config! {
    /// The optional arguments of [`Plateau::new_with`].
    PlateauConfig {
        /// Sets what the rates are multiplied by, which is 0.1.
        with_factor => factor: f64 = 0.1,
        /// Sets how many steps may bring no improvement, which is 10.
        with_patience => patience: u32 = 10,
        /// Sets the share by which a value must beat the best, which is 1e-4.
        with_threshold => threshold: f64 = 1e-4,
        /// Sets how many steps do not count after the rates have fallen.
        with_cooldown => cooldown: u32 = 0,
        /// Sets the rate that no group falls under.
        with_min_lr => min_lr: f64 = 0.0,
        /// Takes greater values as better.
        with_maximize => maximize: bool = false,
    }
}

/// Lowers an optimiser's rates when a value, such as the validation loss, stops improving.
#[derive(Debug)]
#[doc(alias = "ReduceLROnPlateau")]
pub struct Plateau {
    optimizer: Optimizer,
    config: PlateauConfig,
    /// The best value, the steps since then, and the steps of cooldown that are left.
    state: Mutex<(f64, u64, u64)>,
}

impl Plateau {
    /// Watches a value that should fall.
    pub fn new(optimizer: &Optimizer) -> Self {
        Self::new_with(optimizer, PlateauConfig::new())
    }

    /// [`new`](Self::new) with optional arguments.
    pub fn new_with(optimizer: &Optimizer, config: PlateauConfig) -> Self {
        let worst = if config.maximize { f64::NEG_INFINITY } else { f64::INFINITY };
        Self { optimizer: optimizer.clone(), config, state: Mutex::new((worst, 0, 0)) }
    }

    /// Takes note of the latest value, and lowers the rates if patience has run out.
    #[track_caller]
    pub fn step(&self, value: f64) -> Result<()> {
        let PlateauConfig { factor, patience, threshold, cooldown, min_lr, maximize } = self.config;
        let (best, waited, cooling) = &mut *self.state.lock();
        let improves = if maximize {
            value > *best * (1.0 + threshold)
        } else {
            value < *best * (1.0 - threshold)
        };
        *best = if improves { value } else { *best };
        *waited = if improves || *cooling > 0 { 0 } else { *waited + 1 };
        *cooling = cooling.saturating_sub(1);
        if *waited > patience.into() {
            (*waited, *cooling) = (0, cooldown.into());
            for group in self.optimizer.groups() {
                let lower = (group.lr() * factor).max(min_lr);
                // PyTorch leaves out a smaller change.
                if group.lr() - lower > 1e-8 {
                    group.set_lr(lower)?;
                }
            }
        }
        Ok(())
    }

    fn read(value: &Value) -> Result<(f64, u64, u64)> {
        let count = |name| entry(value, name, Value::as_u64);
        Ok((
            entry(value, "best", Value::as_f64)?,
            count("num_bad_epochs")?,
            count("cooldown_counter")?,
        ))
    }
}

impl State for Plateau {
    fn to_value(&self) -> Result<Value> {
        let (best, waited, cooling) = *self.state.lock();
        Ok(Value::dict([
            ("best", Value::from(best)),
            ("num_bad_epochs", waited.into()),
            ("cooldown_counter", cooling.into()),
        ]))
    }

    fn check(&self, value: &Value) -> Result<()> {
        call("Plateau", || Self::read(value).map(drop))
    }

    fn restore(&self, value: &Value) -> Result<()> {
        call("Plateau", || Self::read(value).map(|state| *self.state.lock() = state))
    }
}

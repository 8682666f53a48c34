//! Losses that measure how far a prediction is from its target.

use super::formulas::huber;
use super::options::options;
use super::{Reduction, elementwise, in_one_pass};
use crate::base::op::{Op, ensure};
use crate::{Result, Tensor, r#where};

/// The mean of `(input - target)²`. Unlike in PyTorch, tensors of different sizes are an error here and
/// in the losses like it, since broadcasting them is nearly always a mistake.
#[track_caller]
pub fn mse_loss(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    mse_loss_with(input, target, Reduction::Mean)
}

/// [`mse_loss`] with another reduction.
#[track_caller]
pub fn mse_loss_with(input: &Tensor, target: &Tensor, reduction: Reduction) -> Result<Tensor> {
    let op = Op::new("mse_loss");
    in_one_pass(op, [input, target], reduction, |x, y| huber(op, [x, y], f64::INFINITY, 2.0))
}

/// The mean of `|input - target|`.
#[track_caller]
pub fn l1_loss(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    l1_loss_with(input, target, Reduction::Mean)
}

/// [`l1_loss`] with another reduction.
#[track_caller]
pub fn l1_loss_with(input: &Tensor, target: &Tensor, reduction: Reduction) -> Result<Tensor> {
    elementwise(Op::new("l1_loss"), [input, target], reduction, |x, y| (x - y)?.abs())
}

/// The optional arguments of [`huber_loss_with`].
#[derive(Clone, Copy, Debug)]
pub struct HuberOptions {
    reduction: Reduction,
    delta: f64,
}

impl HuberOptions {
    /// The mean, with a `delta` of 1.
    pub fn new() -> Self {
        Reduction::Mean.into()
    }

    /// Sets the distance from which the loss is linear.
    #[must_use]
    pub fn with_delta(mut self, delta: f64) -> Self {
        self.delta = delta;
        self
    }
}

impl Default for HuberOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<Reduction> for HuberOptions {
    fn from(reduction: Reduction) -> Self {
        Self { reduction, delta: 1.0 }
    }
}

/// The mean of half the squared distance where that distance is under `delta`, and of a straight line
/// beyond. Divided by `delta`, it is [`smooth_l1_loss`].
#[track_caller]
pub fn huber_loss(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    huber_loss_with(input, target, HuberOptions::new())
}

/// [`huber_loss`] with optional arguments.
#[track_caller]
pub fn huber_loss_with(
    input: &Tensor,
    target: &Tensor,
    options: impl Into<HuberOptions>,
) -> Result<Tensor> {
    let (op, HuberOptions { reduction, delta }) = (Op::new("huber_loss"), options.into());
    ensure!(op, delta > 0.0, InvalidArgument, "delta must be above 0, and is {delta}");
    in_one_pass(op, [input, target], reduction, |x, y| huber(op, [x, y], delta, 1.0))
}

options! {
    /// The optional arguments of [`smooth_l1_loss_with`].
    SmoothL1Options {
        /// Sets the distance from which the loss is linear, which is 1 otherwise.
        with_beta => beta: f64 = 1.0,
    }
}

/// The mean of `|input - target| - beta / 2`, with a parabola in its place where the distance is under `beta`.
#[track_caller]
pub fn smooth_l1_loss(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    smooth_l1_loss_with(input, target, SmoothL1Options::new())
}

/// [`smooth_l1_loss`] with optional arguments.
#[track_caller]
pub fn smooth_l1_loss_with(
    input: &Tensor,
    target: &Tensor,
    options: impl Into<SmoothL1Options>,
) -> Result<Tensor> {
    let (op, SmoothL1Options { reduction, beta }) = (Op::new("smooth_l1_loss"), options.into());
    ensure!(op, beta >= 0.0, InvalidArgument, "beta must be at least 0, and is {beta}");
    in_one_pass(op, [input, target], reduction, |x, y| match beta {
        0.0 => (x - y)?.abs(),
        _ => huber(op, [x, y], beta, beta.recip()),
    })
}

/// The optional arguments of [`kl_div_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct KlOptions {
    reduction: Reduction,
    log_target: bool,
}

impl KlOptions {
    /// The mean over all elements, with a target of probabilities.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the target as logarithms, as the input is.
    #[must_use]
    pub fn with_log_target(mut self, log_target: bool) -> Self {
        self.log_target = log_target;
        self
    }
}

impl From<Reduction> for KlOptions {
    fn from(reduction: Reduction) -> Self {
        Self { reduction, log_target: false }
    }
}

/// The mean of `target * (log(target) - input)`, where `input` holds logarithms of probabilities. The
/// Kullback-Leibler divergence itself is [`Reduction::BatchMean`].
#[track_caller]
pub fn kl_div(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    kl_div_with(input, target, KlOptions::new())
}

/// [`kl_div`] with optional arguments.
#[track_caller]
pub fn kl_div_with(
    input: &Tensor,
    target: &Tensor,
    options: impl Into<KlOptions>,
) -> Result<Tensor> {
    let KlOptions { reduction, log_target } = options.into();
    elementwise(Op::new("kl_div"), [input, target], reduction, |x, y| match log_target {
        true => y.exp()? * (y - x),
        false => y * (r#where(&y.eq(0)?, 1, y)?.log()? - x),
    })
}

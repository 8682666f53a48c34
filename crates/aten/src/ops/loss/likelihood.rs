//! Minus the logarithm of a target's likelihood under a predicted distribution.

use std::f64::consts::TAU;

use super::check::Rule;
use super::options::options;
use super::{Reduction, promoted};
use crate::base::op::{Op, ensure};
use crate::{Result, Tensor};

options! {
    /// The optional arguments of [`poisson_nll_loss_with`].
    PoissonOptions {
        /// With `false`, the input is the rate itself and not its logarithm.
        with_log_input => log_input: bool = true,
        /// Adds Stirling's approximation of `log(target!)` where the target is above 1.
        with_full => full: bool = false,
        /// Sets what is added to a rate before its logarithm is taken, which is 1e-8 otherwise.
        with_eps => eps: f64 = 1e-8,
    }
}

/// The mean of `exp(input) - target * input`, for counts whose rates have the logarithms `input`. The tensors
/// broadcast.
#[track_caller]
pub fn poisson_nll_loss(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    poisson_nll_loss_with(input, target, PoissonOptions::new())
}

/// [`poisson_nll_loss`] with optional arguments.
#[track_caller]
pub fn poisson_nll_loss_with(
    input: &Tensor,
    target: &Tensor,
    options: impl Into<PoissonOptions>,
) -> Result<Tensor> {
    let PoissonOptions { reduction, log_input, full, eps } = options.into();
    promoted(Op::new("poisson_nll_loss"), [input, target], reduction, |[x, count]| {
        let losses = match log_input {
            true => x.exp()? - count * x,
            false => x - count * (x + eps)?.log(),
        };
        if !full {
            return losses;
        }
        let stirling = (count * count.log() - count)? + (count * TAU)?.log()? * 0.5;
        losses? + stirling?.masked_fill(&count.le(1)?, 0)
    })
}

options! {
    /// The optional arguments of [`gaussian_nll_loss_with`].
    GaussianOptions {
        /// Adds the constant `log(2π) / 2`.
        with_full => full: bool = false,
        /// Sets the least variance, which is 1e-6 otherwise. A variance below it still gets a gradient.
        with_eps => eps: f64 = 1e-6,
    }
}

/// The mean of `(log(var) + (input - target)² / var) / 2`.
///
/// `var` has the sizes of `input`, but may lack the last, or have 1 in place of one of them. A negative
/// variance is an error, which a GPU reports at the next synchronisation.
#[track_caller]
pub fn gaussian_nll_loss(input: &Tensor, target: &Tensor, var: &Tensor) -> Result<Tensor> {
    gaussian_nll_loss_with(input, target, var, GaussianOptions::new())
}

/// [`gaussian_nll_loss`] with optional arguments.
#[track_caller]
pub fn gaussian_nll_loss_with(
    input: &Tensor,
    target: &Tensor,
    var: &Tensor,
    options: impl Into<GaussianOptions>,
) -> Result<Tensor> {
    let (op, GaussianOptions { reduction, full, eps }) =
        (Op::new("gaussian_nll_loss"), options.into());
    op.check_floating(var.dtype())?;
    let (sizes, got) = (input.sizes(), var.sizes());
    let lacks_last = sizes.split_last().is_some_and(|(_, leading)| leading == got);
    let others = Vec::from_iter(got.iter().zip(sizes).filter(|(a, b)| a != b).map(|(&a, _)| a));
    let fits = lacks_last || (got.len() == sizes.len() && matches!(others[..], [] | [1]));
    ensure!(
        op,
        fits,
        Shape,
        "a variance of sizes {got:?} does not suit an input of sizes {sizes:?}"
    );
    promoted(op, [input, target, var], reduction, |[x, target, var]| {
        let var = if lacks_last { var.unsqueeze(-1)? } else { var.clone() };
        let var = Rule::Variances.check(op, &var, &var.lt(0)?)?;
        // This is a copy, so it can change behind autograd's back.
        var.detach().clamp_min_(eps)?;
        let losses = ((var.log()? + (x - target)?.square()? / &var)? * 0.5)?;
        if full { losses + 0.5 * TAU.ln() } else { Ok(losses) }
    })
}

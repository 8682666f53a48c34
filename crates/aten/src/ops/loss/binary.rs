//! Cross-entropy for targets that are each one chance.

use super::check::Rule;
use super::formulas::logistic;
use super::{Reduction, elementwise};
use crate::base::op::{Op, ensure};
use crate::base::shape::broadcasts_to;
use crate::{Result, Tensor, r#where};

/// The optional arguments of [`binary_cross_entropy_with`] and [`binary_cross_entropy_with_logits_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct BinaryOptions<'a> {
    reduction: Reduction,
    weight: Option<&'a Tensor>,
    pos_weight: Option<&'a Tensor>,
}

impl<'a> BinaryOptions<'a> {
    /// The mean, with no weights.
    pub fn new() -> Self {
        Self::default()
    }

    /// Multiplies each loss by `weight`, which is broadcast.
    #[must_use]
    pub fn with_weight(mut self, weight: impl Into<Option<&'a Tensor>>) -> Self {
        self.weight = weight.into();
        self
    }

    /// Multiplies the loss for a positive target by `pos_weight`, which is broadcast.
    #[must_use]
    pub fn with_pos_weight(mut self, pos_weight: impl Into<Option<&'a Tensor>>) -> Self {
        self.pos_weight = pos_weight.into();
        self
    }

    /// The losses, given the logarithms of the predicted chances of yes and of no.
    fn losses(self, op: Op, target: &Tensor, [yes, no]: [Tensor; 2]) -> Result<Tensor> {
        weighted(
            op,
            ((target - 1)? * no - weighted(op, (target * yes)?, self.pos_weight)?)?,
            self.weight,
        )
    }

    fn losses_of_logits(self, op: Op, x: &Tensor, target: &Tensor) -> Result<Tensor> {
        match self.pos_weight {
            None => weighted(op, logistic(op, [x, target])?, self.weight),
            Some(_) => self.losses(op, target, log_chances(x)?),
        }
    }
}

fn weighted(op: Op, losses: Tensor, weight: Option<&Tensor>) -> Result<Tensor> {
    let Some(weight) = weight else { return Ok(losses) };
    let (from, to) = (weight.sizes(), losses.sizes());
    ensure!(op, broadcasts_to(from, to), Shape, "a weight of sizes {from:?} does not fit {to:?}");
    losses * weight
}

impl From<Reduction> for BinaryOptions<'_> {
    fn from(reduction: Reduction) -> Self {
        Self { reduction, ..Self::new() }
    }
}

/// The mean of `-target * log(input) - (1 - target) * log(1 - input)`, where no logarithm is below -100.
///
/// An input outside 0 to 1 is an error, which a GPU reports at the next synchronisation.
/// [`binary_cross_entropy_with_logits`] is more accurate.
#[track_caller]
pub fn binary_cross_entropy(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    binary_cross_entropy_with(input, target, BinaryOptions::new())
}

/// [`binary_cross_entropy`] with optional arguments.
#[track_caller]
pub fn binary_cross_entropy_with<'a>(
    input: &Tensor,
    target: &Tensor,
    options: impl Into<BinaryOptions<'a>>,
) -> Result<Tensor> {
    let (op, options) = (Op::new("binary_cross_entropy"), options.into());
    elementwise(op, [input, target], options.reduction, |chance, target| {
        let strays = (chance.ge(0)? & chance.le(1))?.logical_not()?;
        let chance = Rule::Chances.check(op, chance, &strays)?;
        // The slopes are those of logarithms whose arguments are at least 1e-12, as in PyTorch.
        let logarithm = |exact: Tensor, of: Tensor| {
            let smooth = (&of + (of.clamp_min(1e-12)? - &of)?.detach())?.log()?;
            exact.clamp_min(-100)?.detach() + (&smooth - smooth.detach())
        };
        let fixed = chance.detach();
        let yes = logarithm(fixed.log()?, chance.clone())?;
        options.losses(op, target, [yes, logarithm(fixed.neg()?.log1p()?, (1 - chance)?)?])
    })
}

/// [`binary_cross_entropy`] of `sigmoid(input)`, computed so that it is accurate for any input.
#[track_caller]
pub fn binary_cross_entropy_with_logits(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    binary_cross_entropy_with_logits_with(input, target, BinaryOptions::new())
}

/// [`binary_cross_entropy_with_logits`] with optional arguments.
#[track_caller]
pub fn binary_cross_entropy_with_logits_with<'a>(
    input: &Tensor,
    target: &Tensor,
    options: impl Into<BinaryOptions<'a>>,
) -> Result<Tensor> {
    let (op, options) = (Op::new("binary_cross_entropy_with_logits"), options.into());
    elementwise(op, [input, target], options.reduction, |x, target| {
        options.losses_of_logits(op, x, target)
    })
}

/// The logarithms of `sigmoid(x)` and of `1 - sigmoid(x)`.
pub(super) fn log_chances(x: &Tensor) -> Result<[Tensor; 2]> {
    // One choice serves all three, so that the slopes are right at zero too.
    let (is_negative, minus) = (x.lt(0)?, x.neg()?);
    let rest = r#where(&is_negative, x, &minus)?.exp()?.log1p()?;
    let (yes, no) = (r#where(&is_negative, x, 0)?, r#where(&is_negative, 0, minus)?);
    Ok([(yes - &rest)?, (no - &rest)?])
}

/// [`binary_cross_entropy_with_logits`] for rows that may each have several labels. The loss of a row is the
/// mean along the last dimension.
#[track_caller]
pub fn multilabel_soft_margin_loss(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    multilabel_soft_margin_loss_with(input, target, BinaryOptions::new())
}

/// [`multilabel_soft_margin_loss`] with optional arguments.
#[track_caller]
pub fn multilabel_soft_margin_loss_with<'a>(
    input: &Tensor,
    target: &Tensor,
    options: impl Into<BinaryOptions<'a>>,
) -> Result<Tensor> {
    let (op, options) = (Op::new("multilabel_soft_margin_loss"), options.into());
    op.axis(-1, input.rank())?;
    elementwise(op, [input, target], options.reduction, |x, target| {
        options.losses_of_logits(op, x, target)?.mean_with(-1)
    })
}

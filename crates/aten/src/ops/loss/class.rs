//! Losses for a choice among classes.

use super::Reduction;
use super::fused::{Labels, Mean};
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::Dims;
use crate::tensor::Precision;
use crate::{Result, ScalarType, Tensor, r#where};

/// The optional arguments of [`cross_entropy_with`] and [`nll_loss_with`].
#[derive(Clone, Copy, Debug)]
pub struct ClassOptions<'a> {
    reduction: Reduction,
    weight: Option<&'a Tensor>,
    ignore_index: i64,
    label_smoothing: f64,
}

impl<'a> ClassOptions<'a> {
    /// The mean, with no weights and no smoothing. The label -100 is ignored.
    pub fn new() -> Self {
        Reduction::Mean.into()
    }

    /// Gives each class a weight, which gets no gradient.
    #[must_use]
    pub fn with_weight(mut self, weight: impl Into<Option<&'a Tensor>>) -> Self {
        self.weight = weight.into();
        self
    }

    /// Sets the label that has no loss and no gradient.
    #[must_use]
    pub fn with_ignore_index(mut self, label: i64) -> Self {
        self.ignore_index = label;
        self
    }

    /// Spreads this share of each target, from 0 to 1, evenly over all the classes.
    #[must_use]
    pub fn with_label_smoothing(mut self, share: f64) -> Self {
        self.label_smoothing = share;
        self
    }
}

impl Default for ClassOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl From<Reduction> for ClassOptions<'_> {
    fn from(reduction: Reduction) -> Self {
        Self { reduction, weight: None, ignore_index: -100, label_smoothing: 0.0 }
    }
}

/// The mean of `-log_softmax(logits)` at each label.
///
/// `logits` has sizes `[classes]` or `[batch, classes, ..]`. `target` has integer labels, with those
/// sizes but for the classes, or else a probability for each logit. With labels, one kernel makes each
/// pass, and nothing of the size of the logits is stored. A label that is out of range is an error, which
/// a GPU reports at the next synchronisation.
#[track_caller]
pub fn cross_entropy(logits: &Tensor, target: &Tensor) -> Result<Tensor> {
    cross_entropy_with(logits, target, ClassOptions::new())
}

/// [`cross_entropy`] with optional arguments.
#[track_caller]
pub fn cross_entropy_with<'a>(
    logits: &Tensor,
    target: &Tensor,
    options: impl Into<ClassOptions<'a>>,
) -> Result<Tensor> {
    classify(Op::new("cross_entropy"), [logits, target], options.into(), true)
}

/// Like [`cross_entropy`], for an input that is already the logarithms of probabilities.
#[track_caller]
pub fn nll_loss(input: &Tensor, target: &Tensor) -> Result<Tensor> {
    nll_loss_with(input, target, ClassOptions::new())
}

/// [`nll_loss`] with optional arguments.
#[track_caller]
pub fn nll_loss_with<'a>(
    input: &Tensor,
    target: &Tensor,
    options: impl Into<ClassOptions<'a>>,
) -> Result<Tensor> {
    classify(Op::new("nll_loss"), [input, target], options.into(), false)
}

fn classify(
    op: Op,
    [input, target]: [&Tensor; 2],
    options: ClassOptions<'_>,
    normalizes: bool,
) -> Result<Tensor> {
    // The arithmetic is in float32 either way, so autocast changes only the result.
    let dtype = Precision::Full.dtype_for(input).unwrap_or(input.dtype());
    op.composite(|| {
        let ClassOptions { reduction, ignore_index, label_smoothing: smoothing, .. } = options;
        let (dim, weight) = check(op, input, options)?;
        op.check_same_device(input.array(), target.array())?;
        let mut sizes = Dims::from_slice(input.sizes());
        let (classes, wide) = (sizes.remove(dim), input.dtype().op_math());
        let order =
            Dims::from_iter((0..input.dim()).filter(|&d| d != dim as i64).chain([dim as i64]));
        let as_rows =
            |tensor: &Tensor| tensor.permute(&order)?.reshape([sizes.iter().product(), classes]);

        let (got, kind) = (target.sizes(), target.dtype());
        if kind.is_floating_point() && got == input.sizes() {
            let rows = as_rows(input)?.to(wide)?;
            let logarithms = if normalizes { rows.log_softmax(1)? } else { rows };
            let chances =
                ((as_rows(target)?.to(wide)? * (1.0 - smoothing))? + smoothing / classes as f64)?;
            let weighted = weight.map_or(Ok(chances.clone()), |weight| chances * weight);
            return reduction
                .apply((logarithms * weighted)?.sum_with(1)?.neg()?.view(&sizes)?)?
                .to(dtype);
        }
        let is_label = kind.is_integral() || kind == ScalarType::UInt32;
        ensure!(
            op,
            is_label,
            Dtype,
            "expected integer labels, or probabilities of the input's sizes; got {kind} {got:?}"
        );
        ensure!(
            op,
            got == &sizes[..],
            Shape,
            "an input of sizes {:?} needs labels of {sizes:?}, not {got:?}",
            input.sizes()
        );
        let labels = target.to(ScalarType::Long)?.reshape([target.numel()])?.contiguous()?;
        let how = Labels { ignore_index, smoothing, normalizes };
        let (losses, measures) =
            op.call(how, (&as_rows(input)?.contiguous()?, &labels, weight.as_ref()))?;
        match reduction {
            Reduction::Mean => Ok(op.call(Mean(dtype), [&losses, &measures])?.0),
            _ => reduction.apply(losses.view(&sizes)?)?.to(dtype),
        }
    })
}

/// Returns the dimension of the classes, and their weights as a packed vector in the dtype of arithmetic.
fn check(op: Op, input: &Tensor, options: ClassOptions<'_>) -> Result<(usize, Option<Tensor>)> {
    op.check_floating(input.dtype())?;
    let share = options.label_smoothing;
    ensure!(
        op,
        (0.0..=1.0).contains(&share),
        InvalidArgument,
        "label smoothing must be from 0 to 1, and is {share}"
    );
    let dim = input.rank().clamp(1, 2) - 1;
    let Some(&classes @ 1..) = input.sizes().get(dim) else {
        bail!(op, Shape, "expected an input with classes, got sizes {:?}", input.sizes());
    };
    let Some(weight) = options.weight else { return Ok((dim, None)) };
    op.check_same_device(input.array(), weight.array())?;
    let got = weight.sizes();
    ensure!(
        op,
        got == [classes],
        Shape,
        "expected a weight for each of {classes} classes, got sizes {got:?}"
    );
    Ok((dim, Some(weight.to(input.dtype().op_math())?.contiguous()?)))
}

/// The gradient of the logits from tensor ops, for a backward pass that is recorded.
pub(super) fn gradient(
    how: Labels,
    grad: &Tensor,
    [x, labels]: [&Tensor; 2],
    weight: Option<&Tensor>,
) -> Result<Tensor> {
    let (classes, labels) = (x.size(1)?, labels.unsqueeze(1)?);
    let is_label = crate::arange(classes, x.device())?.eq(&labels)?.to(grad.dtype())?;
    let shares = ((is_label * (1.0 - how.smoothing))? + how.smoothing / classes as f64)?;
    let mut slopes = weight.map_or(Ok(shares.clone()), |weight| shares * weight)?.neg()?;
    if how.normalizes {
        slopes = (&slopes - x.softmax_with(1, grad.dtype())? * slopes.sum_with(1)?.unsqueeze(1))?;
    }
    slopes * r#where(&labels.eq(how.ignore_index)?, 0, grad.unsqueeze(1))
}

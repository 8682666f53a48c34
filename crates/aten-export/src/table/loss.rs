//! The losses.

use aten::loss::{
    self, BinaryOptions, ClassOptions, CtcOptions, HuberOptions, KlOptions, MarginOptions,
    MultiMarginOptions, PoissonOptions, Reduction, SmoothL1Options, TripletOptions,
};
use aten::{Result, Tensor};

use super::Table;
use crate::Value;
use crate::argument::Argument;

impl<'a> Argument<'a> for Reduction {
    fn read(value: &'a Value) -> Result<Self, &'a Value> {
        match i64::read(value)? {
            0 => Ok(Self::None),
            1 => Ok(Self::Mean),
            2 => Ok(Self::Sum),
            _ => Err(value),
        }
    }
}

/// ATen broadcasts where aten asks for tensors of the same sizes.
fn paired<O>(
    loss: fn(&Tensor, &Tensor, O) -> Result<Tensor>,
    tensors: [&Tensor; 2],
    options: O,
) -> Result<Tensor> {
    let both = aten::broadcast_tensors(&tensors)?;
    loss(&both[0], &both[1], options)
}

fn ctc(reduction: Reduction, blank: i64, zero_infinity: bool) -> CtcOptions {
    CtcOptions::from(reduction).with_blank(blank).with_zero_infinity(zero_infinity)
}

fn vector(values: Vec<i64>) -> Result<Tensor> {
    Tensor::from_slice(&values, [values.len() as i64])
}

fn lengths(given: &Value) -> Result<Tensor> {
    match given {
        Value::Tensor(tensor) => Ok(tensor.clone()),
        _ => vector(crate::argument::read(Some(given), "lengths", None)?),
    }
}

const MEAN: Reduction = Reduction::Mean;

pub(super) const TABLE: Table = &[overloads! {
    "mse_loss" (this: &Tensor, target: &Tensor, reduction: Reduction = MEAN) =>
        paired(loss::mse_loss_with, [this, target], reduction);
    "l1_loss" (this: &Tensor, target: &Tensor, reduction: Reduction = MEAN) =>
        paired(loss::l1_loss_with, [this, target], reduction);
    "huber_loss" (this: &Tensor, target: &Tensor, reduction: Reduction = MEAN, delta: f64 = 1) =>
        paired(loss::huber_loss_with, [this, target], HuberOptions::from(reduction).with_delta(delta));
    "smooth_l1_loss" (this: &Tensor, target: &Tensor, reduction: Reduction = MEAN, beta: f64 = 1) =>
        paired(loss::smooth_l1_loss_with, [this, target], SmoothL1Options::from(reduction).with_beta(beta));
    "kl_div" (this: &Tensor, target: &Tensor, reduction: Reduction = MEAN, log_target: bool = false) =>
        paired(loss::kl_div_with, [this, target], KlOptions::from(reduction).with_log_target(log_target));
    "binary_cross_entropy" (
        this: &Tensor, target: &Tensor, weight: Option<&Tensor>, reduction: Reduction = MEAN,
    ) => loss::binary_cross_entropy_with(this, target, BinaryOptions::from(reduction).with_weight(weight));
    "binary_cross_entropy_with_logits" (
        this: &Tensor, target: &Tensor, weight: Option<&Tensor>, pos_weight: Option<&Tensor>,
        reduction: Reduction = MEAN,
    ) => {
        let options = BinaryOptions::from(reduction).with_weight(weight).with_pos_weight(pos_weight);
        loss::binary_cross_entropy_with_logits_with(this, target, options)
    };
    "cross_entropy_loss" (
        this: &Tensor, target: &Tensor, weight: Option<&Tensor>, reduction: Reduction = MEAN,
        ignore_index: i64 = -100, label_smoothing: f64 = 0,
    ) => {
        let options = ClassOptions::from(reduction).with_weight(weight).with_ignore_index(ignore_index);
        loss::cross_entropy_with(this, target, options.with_label_smoothing(label_smoothing))
    };
    "nll_loss" "nll_loss2d" "nll_loss_nd" (
        this: &Tensor, target: &Tensor, weight: Option<&Tensor>, reduction: Reduction = MEAN,
        ignore_index: i64 = -100,
    ) => {
        let options = ClassOptions::from(reduction).with_weight(weight).with_ignore_index(ignore_index);
        loss::nll_loss_with(this, target, options)
    };
    "soft_margin_loss" (this: &Tensor, target: &Tensor, reduction: Reduction = MEAN) =>
        loss::soft_margin_loss_with(this, &target.expand(this.sizes())?, reduction);
    "margin_ranking_loss" (
        input1: &Tensor, input2: &Tensor, target: &Tensor, margin: Option<f64>, reduction: Reduction = MEAN,
    ) => {
        let options = MarginOptions::from(reduction).with_margin(margin);
        loss::margin_ranking_loss_with(input1, input2, target, options)
    };
    "cosine_embedding_loss" (
        input1: &Tensor, input2: &Tensor, target: &Tensor, margin: Option<f64>, reduction: Reduction = MEAN,
    ) => {
        let options = MarginOptions::from(reduction).with_margin(margin);
        loss::cosine_embedding_loss_with(input1, input2, target, options)
    };
    "hinge_embedding_loss" (this: &Tensor, target: &Tensor, margin: Option<f64>, reduction: Reduction = MEAN) =>
        loss::hinge_embedding_loss_with(this, target, MarginOptions::from(reduction).with_margin(margin));
    "triplet_margin_loss" (
        anchor: &Tensor, positive: &Tensor, negative: &Tensor, margin: f64 = 1, p: f64 = 2, eps: f64 = 1e-6,
        swap: bool = false, reduction: Reduction = MEAN,
    ) => {
        let options = TripletOptions::from(reduction).with_margin(margin).with_p(p).with_eps(eps);
        loss::triplet_margin_loss_with(anchor, positive, negative, options.with_swap(swap))
    };
    "multi_margin_loss" (
        this: &Tensor, target: &Tensor, p: f64 = 1, margin: f64 = 1, weight: Option<&Tensor>,
        reduction: Reduction = MEAN,
    ) => {
        let options = MultiMarginOptions::from(reduction).with_p(p as i64).with_margin(margin);
        loss::multi_margin_loss_with(this, target, options.with_weight(weight))
    };
    "multilabel_margin_loss" (this: &Tensor, target: &Tensor, reduction: Reduction = MEAN) =>
        loss::multilabel_margin_loss_with(this, target, reduction);
    "poisson_nll_loss" (
        input: &Tensor, target: &Tensor, log_input: bool, full: bool, eps: f64, reduction: Reduction,
    ) => {
        let options = PoissonOptions::from(reduction).with_log_input(log_input).with_full(full);
        loss::poisson_nll_loss_with(input, target, options.with_eps(eps))
    };
    "ctc_loss.Tensor" (
        log_probs: &Tensor, targets: &Tensor, input_lengths: &Tensor, target_lengths: &Tensor,
        blank: i64 = 0, reduction: Reduction = MEAN, zero_infinity: bool = false,
    ) => {
        let options = ctc(reduction, blank, zero_infinity);
        loss::ctc_loss_with(log_probs, targets, input_lengths, target_lengths, options)
    };
    // The second result is for PyTorch's backward op, which we lack.
    "_ctc_loss" "_ctc_loss.Tensor" (
        log_probs: &Tensor, targets: &Tensor, input_lengths: &Value, target_lengths: &Value,
        blank: i64 = 0, zero_infinity: bool = false,
    ) => {
        let (inputs, labels) = (lengths(input_lengths)?, lengths(target_lengths)?);
        let options = ctc(Reduction::None, blank, zero_infinity);
        Ok((loss::ctc_loss_with(log_probs, targets, &inputs, &labels, options)?, Value::None))
    };
    "ctc_loss.IntList" (
        log_probs: &Tensor, targets: &Tensor, input_lengths: Vec<i64>, target_lengths: Vec<i64>,
        blank: i64 = 0, reduction: Reduction = MEAN, zero_infinity: bool = false,
    ) => {
        let options = ctc(reduction, blank, zero_infinity);
        loss::ctc_loss_with(log_probs, targets, &vector(input_lengths)?, &vector(target_lengths)?, options)
    };
}];

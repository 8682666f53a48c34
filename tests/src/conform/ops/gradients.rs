//! Compares an op's gradients with PyTorch's. `tests/reference/ops/gradients.py` describes the steps.

use anyhow::{Context, Result, bail, ensure};
use aten::{ScalarType, Tensor, TensorOptions};

use super::call::Call;
use super::case::Case;
use super::table::{self, Answer};
use crate::conform::compare::{self, Match, Tolerance, pull_back};
use crate::conform::recorded::to_bytes;

pub(super) fn check(case: &Case, device: aten::Device) -> Result<Match> {
    let (results, leaves) = forward(case, device)?;
    let coarsest =
        results.iter().chain(&leaves).map(Tensor::dtype).filter(|dtype| dtype.is_floating_point());
    let coarsest =
        coarsest.min_by_key(|&dtype| (dtype.element_size(), dtype != ScalarType::BFloat16));
    let coarsest = coarsest.context("no input requires a gradient")?;
    let compare = |found: &[Tensor], expected| {
        compare::gradients(found, expected, |got, _| Tolerance::of_gradient(got, coarsest))
    };
    let first = compare(&pull_back(&results, &leaves, false)?, &case.grads)?;
    if case.second.is_empty() {
        return Ok(first);
    }
    // A pass that is recorded has formulas of its own.
    let (results, leaves) = forward(case, device)?;
    let grads = pull_back(&results, &leaves, true)?;
    let recorded = compare(&grads, &case.grads).context("in a recorded pass")?;
    let second = compare(&pull_back(&grads, &leaves, false)?, &case.second);
    Ok(first.max(recorded).max(second.context("at the second order")?))
}

/// The results, and the inputs that require a gradient.
fn forward(case: &Case, device: aten::Device) -> Result<(Vec<Tensor>, Vec<Tensor>)> {
    let mut call = Call::new(case, device).context("cannot make the inputs")?;
    let storage = aten::zeros_like(&call.storages[0].0, TensorOptions::new())?;
    if case.is_in_place() {
        let this = call.this();
        let view = storage.as_strided(this.sizes(), this.strides(), this.storage_offset())?;
        call.replace_this(view.copy_(this)?.clone());
    }
    let results = match table::find(&case.op).context("the table has no such op")?(&call)? {
        _ if case.is_in_place() => vec![storage],
        Answer::Tensors(tensors) => tensors,
        _ => bail!("its answer is not a tensor"),
    };
    ensure!(results.iter().any(Tensor::requires_grad), "no result has history");
    for (storage, before) in &call.storages {
        ensure!(to_bytes(storage)? == *before, "an input was changed");
    }
    Ok((results, call.leaves.unwrap_or_default()))
}

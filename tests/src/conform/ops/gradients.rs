//! Compares an op's gradients with PyTorch's. `tests/reference/ops/gradients.py` describes the steps.

use anyhow::{Context, Result, bail, ensure};
use aten::autograd::{self, BackwardOptions};
use aten::{ScalarType, Tensor, TensorOptions};

use super::call::{Call, to_bytes};
use super::case::{Case, Expected};
use super::check::{self, Match, Tolerance};
use super::table::{self, Answer};

pub(super) fn check(case: &Case, device: aten::Device) -> Result<Match> {
    let (results, leaves) = forward(case, device)?;
    let coarsest =
        results.iter().chain(&leaves).map(Tensor::dtype).filter(|dtype| dtype.is_floating_point());
    let coarsest =
        coarsest.min_by_key(|&dtype| (dtype.element_size(), dtype != ScalarType::BFloat16));
    let coarsest = coarsest.context("no input requires a gradient")?;
    let first = compare(&pull_back(&results, &leaves, false)?, &case.grads, coarsest)?;
    if case.second.is_empty() {
        return Ok(first);
    }
    // A pass that is recorded has formulas of its own.
    let (results, leaves) = forward(case, device)?;
    let grads = pull_back(&results, &leaves, true)?;
    let recorded = compare(&grads, &case.grads, coarsest).context("in a recorded pass")?;
    let second = compare(&pull_back(&grads, &leaves, false)?, &case.second, coarsest);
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

fn pull_back(results: &[Tensor], leaves: &[Tensor], records: bool) -> aten::Result<Vec<Tensor>> {
    let seed = |like: &&Tensor| {
        let eighths = ((((aten::arange(like.numel(), aten::Device::CPU)? * 7)? + 2)? % 11)? - 5)?;
        (eighths / 8)?.to(like.options())?.view(like.sizes())
    };
    let outputs = Vec::from_iter(results.iter().filter(|result| result.requires_grad()));
    let seeds = outputs.iter().map(seed).collect::<aten::Result<Vec<_>>>()?;
    let options = BackwardOptions::new().with_create_graph(records).with_zeros_for_unused(true);
    autograd::grad_with(
        &outputs,
        leaves,
        seeds.iter().fold(options, BackwardOptions::with_gradient),
    )
}

fn compare(found: &[Tensor], expected: &[Option<Expected>], coarsest: ScalarType) -> Result<Match> {
    ensure!(found.len() == expected.len(), "got {} gradients, not {}", found.len(), expected.len());
    let judge = |got: &Tensor, expected: &Option<Expected>| match expected {
        Some(expected) => {
            ensure!(got.sizes() == expected.sizes, "the sizes are {:?}", got.sizes());
            check::values(got, expected, Some(Tolerance::of_gradient(got, coarsest)?))
        }
        None if got.any()?.item()? => bail!("it is not zero, and PyTorch has none"),
        None => Ok(Match::Exact),
    };
    found.iter().zip(expected).enumerate().try_fold(
        Match::Exact,
        |worst, (input, (got, expected))| {
            Ok(worst.max(judge(got, expected).with_context(|| format!("gradient {input}"))?))
        },
    )
}

//! Compares what a sample gives with PyTorch's answer.

use anyhow::{Context, Result, bail, ensure};
use aten::{Device, Tensor};
use aten_export::Value;
use serde_json::Value as Json;

use super::case::{Case, Output, tagged};
use super::run::Run;
use crate::conform::compare::{self, Match, Tolerance, pull_back};
use crate::conform::recorded::{Expected, to_bytes};

pub(super) fn judge(case: &Case, device: Device) -> Result<Match> {
    let too_deep = case.inputs.iter().any(|input| input.sizes.len() > aten::MAX_RANK);
    let run = Run::new(case, device, false);
    if too_deep && case.error.is_some() && run.is_err() {
        return Ok(Match::Exact);
    }
    let mut run = run.context("cannot make the inputs")?;
    if let Some(refusal) = &case.error {
        let (last, earlier) = case.calls.split_last().context("there is no call")?;
        run.call_all(earlier)?;
        let answer = run.call(last)?;
        let faulted = device.is_cuda() && c10_cuda::synchronize(None).is_err();
        ensure!(answer.is_err() || faulted, "accepted, but PyTorch says {refusal:?}");
        return Ok(Match::Exact);
    }
    run.call_all(&case.calls)?;
    // A GPU's generator gives other numbers than the CPU's, which the recording has.
    let has_values = device.is_cpu() || !case.draws();
    let mut worst = if has_values { Match::Exact } else { Match::Close };
    for (number, output) in case.out.iter().enumerate() {
        let checked = result(&run, output, device, has_values);
        worst = worst.max(checked.with_context(|| format!("result {number}"))?);
    }
    unchanged(case, &run)?;
    if !case.differentiated.is_empty() {
        worst = worst.max(gradients(case, device, has_values)?);
    }
    Ok(worst)
}

fn result(run: &Run, output: &Output, device: Device, has_values: bool) -> Result<Match> {
    let expected @ Expected { dtype, sizes, strides, offset, .. } = &output.expected;
    let got = match run.value(&output.value)? {
        Value::Tensor(tensor) => tensor,
        Value::Scalar(number) => aten::full([], number, (device, number.dtype()))?,
        other => bail!("it is {other:?}"),
    };
    ensure!(got.dtype() == *dtype, "the dtype is {}, not {dtype}", got.dtype());
    ensure!(got.sizes() == sizes, "the sizes are {:?}, not {sizes:?}", got.sizes());
    ensure!(got.device() == device, "it is on {}", got.device());
    if got.numel() > 0 {
        let is_view = run.inputs.iter().any(|input| got.is_alias_of(input));
        let shared_at = is_view.then(|| got.storage_offset());
        ensure!(shared_at == *offset, "its offset in an input is {shared_at:?}, not {offset:?}");
        let agrees = (0..sizes.len()).all(|d| sizes[d] == 1 || got.strides()[d] == strides[d]);
        ensure!(agrees || !is_view, "the strides are {:?}, not {strides:?}", got.strides());
    }
    match has_values {
        true => compare::values(&got, expected, expected.tolerance.map(Tolerance::from)),
        false => Ok(Match::Close),
    }
}

/// An input that PyTorch changed is among the results. No other may change.
fn unchanged(case: &Case, run: &Run) -> Result<()> {
    let changed = |at: usize| {
        case.out.iter().any(|out| tagged(&out.value) == Some(("input", &Json::from(at))))
    };
    for (at, (input, storage)) in case.inputs.iter().zip(&run.storages).enumerate() {
        if input.storage_of.is_none() && !changed(at) {
            ensure!(to_bytes(storage)? == input.storage(), "input {at} was changed");
        }
    }
    Ok(())
}

fn gradients(case: &Case, device: Device, has_values: bool) -> Result<Match> {
    let compare = |found: &[Tensor], expected| match has_values {
        true => compare::gradients(found, expected, |_, expected| {
            expected.tolerance.map(Tolerance::from).context("it has no tolerance")
        }),
        false => Ok(Match::Close),
    };
    let first = |records| {
        let mut run = Run::new(case, device, true)?;
        run.call_all(&case.calls).context("with history")?;
        let result = |slot| match run.value(slot)? {
            Value::Tensor(tensor) if tensor.requires_grad() => Ok(tensor),
            _ => bail!("{slot} has no history"),
        };
        let results = case.differentiated.iter().map(result).collect::<Result<Vec<_>>>()?;
        let leaves = case.inputs.iter().zip(run.inputs).filter(|(input, _)| !input.constant);
        let leaves = Vec::from_iter(leaves.map(|(_, leaf)| leaf));
        anyhow::Ok((pull_back(&results, &leaves, records).context("in backward")?, leaves))
    };
    let plain = compare(&first(false)?.0, &case.grads)?;
    if case.second.is_empty() {
        return Ok(plain);
    }
    // A pass that is recorded has formulas of its own.
    let (grads, leaves) = first(true)?;
    let recorded = compare(&grads, &case.grads).context("in a recorded pass")?;
    let second = match grads.iter().any(Tensor::requires_grad) {
        true => pull_back(&grads, &leaves, false),
        false => leaves.iter().map(|leaf| aten::zeros_like(leaf, leaf.dtype())).collect(),
    };
    let second = compare(&second.context("in the second backward")?, &case.second);
    Ok(plain.max(recorded).max(second.context("at the second order")?))
}

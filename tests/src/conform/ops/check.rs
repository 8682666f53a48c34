//! Compares an op's answer with PyTorch's.

use anyhow::{Context, Result, ensure};
use aten::Tensor;

use super::call::{Arg, Call};
use super::case::Case;
use super::table::Answer;
use crate::conform::compare::{Match, Tolerance, values};
use crate::conform::recorded::{Expected, to_bytes};

pub(super) fn answer(case: &Case, call: &Call, answer: Answer) -> Result<Match> {
    for (storage, before) in call.storages.iter().skip(case.is_in_place().into()) {
        ensure!(to_bytes(storage)? == *before, "an input was changed");
    }
    let values = |got: &Tensor, expected| values(got, expected, Tolerance::of(&case.op, got));
    let tensors = match answer {
        _ if case.is_in_place() => vec![call.storages[0].0.clone()],
        Answer::Tensors(tensors) => tensors,
        Answer::Value(value) => return values(&value, &case.out[0]),
        Answer::Text(text) => {
            let expected = case.text.as_deref().unwrap_or_default();
            ensure!(text == expected, "got\n{text}\nbut PyTorch prints\n{expected}");
            return Ok(Match::Exact);
        }
    };
    let count = case.out.len();
    ensure!(tensors.len() == count, "got {} tensors, not {count}", tensors.len());
    tensors.iter().zip(&case.out).enumerate().try_fold(Match::Exact, |worst, (i, (got, out))| {
        let checked = layout(call, got, out).and_then(|()| values(got, out));
        Ok(worst.max(if count > 1 { checked.context(format!("result {i}"))? } else { checked? }))
    })
}

fn layout(call: &Call, got: &Tensor, expected: &Expected) -> Result<()> {
    let Expected { dtype, sizes, strides, offset, .. } = expected;
    ensure!(got.dtype() == *dtype, "the dtype is {}, not {dtype}", got.dtype());
    ensure!(got.sizes() == sizes, "the sizes are {:?}, not {sizes:?}", got.sizes());
    ensure!(got.device() == call.device, "the result is on {}", got.device());
    // As in PyTorch's own tests, a stride that is never stepped over does not count.
    if got.numel() > 0 {
        let agrees = (0..sizes.len()).all(|d| sizes[d] == 1 || got.strides()[d] == strides[d]);
        ensure!(agrees, "the strides are {:?}, not {strides:?}", got.strides());
        let is_view = matches!(&call[0], Arg::Tensor(first) if got.is_alias_of(first));
        let shared_at = is_view.then(|| got.storage_offset());
        ensure!(shared_at == *offset, "its offset in the input is {shared_at:?}, not {offset:?}");
    }
    Ok(())
}

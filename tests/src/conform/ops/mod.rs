//! Replays the calls that `tests/reference/record_ops.py` recorded from PyTorch.
//!
//! A case is exact when its values match bit for bit, and close when they are within the default
//! tolerances of `torch.testing.assert_close`, or one of the looser rules in `docs/conformance.md`.
//! Dtypes, sizes, strides, aliasing and refusals must match either way.

mod call;
mod case;
mod check;
mod gradients;
mod table;

use anyhow::{Context, Result, bail};
use aten::{Device, DeviceType};

use self::call::Call;
use self::case::Case;
use super::compare::Match;
pub use super::recorded::{from_bytes, to_bytes};
use super::{Tally, replay};

/// Replays a recording on the CPU, or on the device given.
///
/// A GPU leaves out the cases whose answer PyTorch gives only on the CPU. No other thread may use
/// it meanwhile, since the faults of refused calls are reported to whoever synchronises first.
pub fn run(text: &str, device: Option<DeviceType>) -> Result<Tally> {
    let device = if device == Some(DeviceType::Cuda) { crate::gpu() } else { Device::CPU };
    let mut cases = replay::cases::<Case>(text)?;
    cases.retain(|(_, case)| device.is_cpu() || !case.cpu_only);
    let outcomes =
        replay::judge_all(&cases, |case| case.error.is_some(), |case| judge(case, device))?;

    let mut tally = Tally::default();
    for ((line, case), outcome) in cases.iter().zip(outcomes) {
        match outcome {
            Ok(Match::Exact) => tally.exact(),
            Ok(Match::Close) => tally.close(format_args!("line {line}: {}", case.op)),
            Ok(Match::MorePrecise) => {
                tally.close(format_args!("line {line}: {}, nearer the float64 answer", case.op));
            }
            Err(error) => tally.wrong(format_args!("line {line}: {case}: {error:#}")),
        }
    }
    Ok(tally)
}

fn judge(case: &Case, device: Device) -> Result<Match> {
    if !case.grads.is_empty() {
        return gradients::check(case, device);
    }
    let call = Call::new(case, device).context("cannot make the inputs")?;
    let op = table::find(&case.op).context("the table has no such op")?;
    let answer = op(&call);
    let finished = if device.is_cuda() { c10_cuda::synchronize(None) } else { Ok(()) };
    let answer = answer.map_err(anyhow::Error::from).and_then(|a| Ok(finished.map(|()| a)?));
    match (answer, &case.error) {
        (Ok(answer), None) => check::answer(case, &call, answer),
        (Ok(_), Some(refusal)) => bail!("accepted, but PyTorch says {refusal:?}"),
        (Err(error), None) => Err(error.context("refused")),
        (Err(_), Some(_)) => Ok(Match::Exact),
    }
}

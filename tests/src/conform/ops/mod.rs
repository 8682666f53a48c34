//! Replays the calls that `tests/reference/record_ops.py` recorded from PyTorch.
//!
//! A case is exact when its values match bit for bit, and close when they are within the default
//! tolerances of `torch.testing.assert_close`, or one of the two looser rules in `docs/ops.md`.
//! Dtypes, sizes, strides, aliasing and refusals must match either way.

mod call;
mod case;
mod check;
mod gradients;
mod table;

use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result, anyhow, bail, ensure};
use aten::{Device, DeviceType};

use self::call::Call;
pub use self::call::{from_bytes, to_bytes};
use self::case::Case;
use self::check::Match;
use super::Tally;

/// Replays a recording on the CPU, or on the device given.
///
/// A GPU leaves out the cases whose answer PyTorch gives only on the CPU. No other thread may use
/// it meanwhile, since the faults of refused calls are reported to whoever synchronises first.
pub fn run(text: &str, device: Option<DeviceType>) -> Result<Tally> {
    let device = if device == Some(DeviceType::Cuda) { crate::gpu() } else { Device::CPU };
    let (mut answered, mut refused) = (Vec::new(), Vec::new());
    for (line, text) in (1..).zip(text.lines()).skip(1) {
        let case: Case = serde_json::from_str(text).with_context(|| format!("line {line}"))?;
        if device.is_cpu() || !case.cpu_only {
            if case.error.is_some() { &mut refused } else { &mut answered }.push((line, case));
        }
    }
    ensure!(!answered.is_empty() || !refused.is_empty(), "the recording has no cases");

    // Threads on neighbouring cases would compile the same kernel, so they take distant ones.
    answered.sort_by_key(|(line, _)| line % 211);
    // Refusals go one at a time, so that a fault reaches the case that caused it.
    let mut outcomes = judge_all(&answered, device, thread::available_parallelism()?);
    outcomes.extend(judge_all(&refused, device, NonZero::<usize>::MIN));
    outcomes.sort_by_key(|(line, ..)| *line);

    let mut tally = Tally::default();
    for (line, case, outcome) in outcomes {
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

fn judge_all(
    cases: &[(usize, Case)],
    device: Device,
    threads: NonZero<usize>,
) -> Vec<(usize, &Case, Result<Match>)> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut outcomes = Vec::new();
        while let Some((line, case)) = cases.get(next.fetch_add(1, Ordering::Relaxed)) {
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| judge(case, device)));
            outcomes.push((*line, case, outcome.unwrap_or_else(|_| Err(anyhow!("it panicked")))));
        }
        outcomes
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads.get()).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("panics are caught")).collect()
    })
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

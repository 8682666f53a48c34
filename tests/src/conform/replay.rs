//! Reads the cases of a recording, and judges them on several threads.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;

/// The cases after the first line, each with the number of its line.
pub(super) fn cases<C: DeserializeOwned>(text: &str) -> Result<Vec<(usize, C)>> {
    let parse = |(line, text)| {
        Ok((line, serde_json::from_str(text).with_context(|| format!("line {line}"))?))
    };
    (1..).zip(text.lines()).skip(1).map(parse).collect()
}

/// The outcome of each case, in order. Those that must run `alone` come last, one at a time: a refusal,
/// so that a fault reaches the case that caused it, or one that seeds the default generator.
pub(super) fn judge_all<C: Sync, T: Send>(
    cases: &[(usize, C)],
    alone: impl Fn(&C) -> bool,
    judge: impl Fn(&C) -> Result<T> + Sync,
) -> Result<Vec<Result<T>>> {
    ensure!(!cases.is_empty(), "the recording has no cases");
    let judge = |(line, case): &(usize, C)| {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| judge(case)));
        (*line, outcome.unwrap_or_else(|_| Err(anyhow!("it panicked"))))
    };
    let (last, mut shared): (Vec<_>, Vec<_>) = cases.iter().partition(|(_, case)| alone(case));
    // Threads on neighbouring cases would compile the same kernel, so they take distant ones.
    shared.sort_by_key(|(line, _)| line % 211);
    let next = AtomicUsize::new(0);
    let work = || {
        let taken = std::iter::from_fn(|| shared.get(next.fetch_add(1, Ordering::Relaxed)));
        Vec::from_iter(taken.copied().map(judge))
    };
    let threads = thread::available_parallelism()?.get();
    let mut outcomes: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("panics are caught")).collect()
    });
    outcomes.extend(last.into_iter().map(judge));
    outcomes.sort_by_key(|(line, _)| *line);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}

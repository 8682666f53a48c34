//! Replays the samples of PyTorch's `op_db` that `tests/reference/record_opinfo.py` recorded.
//!
//! An entry passes if all its samples do. A sample that needs what we do not offer is missing, and is
//! counted as neither right nor wrong.

mod case;
mod judge;
mod run;

use std::collections::BTreeSet;

use anyhow::Result;
use aten::{Device, DeviceType, ErrorKind};
use aten_export::Overload;
use indexmap::IndexMap;

use self::case::Case;
use super::compare::Match;
use super::{Tally, replay};

#[derive(serde::Deserialize)]
struct Header {
    #[serde(default)]
    core: Vec<String>,
}

enum Outcome {
    Right(Match),
    /// What is lacking.
    Missing(Vec<String>),
}

/// Replays a recording on the CPU, or on the device given. No other thread may use that device or the
/// default generators meanwhile.
pub fn run(text: &str, device: Option<DeviceType>) -> Result<Tally> {
    let device = if device == Some(DeviceType::Cuda) { crate::gpu() } else { Device::CPU };
    let cases = replay::cases::<Case>(text)?;
    let alone = |case: &Case| case.error.is_some() || case.draws();
    let outcomes = replay::judge_all(&cases, alone, |case| outcome(case, device))?;

    let mut tally = Tally::default();
    // Whether each entry has no wrong sample, and what it lacks.
    let mut entries = IndexMap::<&str, (bool, BTreeSet<String>)>::new();
    for ((line, case), outcome) in cases.iter().zip(outcomes) {
        let (is_right, lacks) = entries.entry(&case.entry).or_insert((true, BTreeSet::new()));
        match outcome {
            Ok(Outcome::Right(Match::Exact)) => tally.exact(),
            Ok(Outcome::Right(_)) => tally.close(format_args!("line {line}: {}", case.entry)),
            Ok(Outcome::Missing(what)) => lacks.extend(what),
            Err(error) => {
                *is_right = false;
                tally.wrong(format_args!("line {line}: {}: {error:#}, in {case}", case.entry));
            }
        }
    }
    let passed = entries.values().filter(|(is_right, lacks)| *is_right && lacks.is_empty()).count();
    tally.entries = Some((passed, entries.len()));
    for (entry, (_, lacks)) in entries.into_iter().filter(|(_, (_, lacks))| !lacks.is_empty()) {
        tally.missing.push((entry.to_owned(), Vec::from_iter(lacks).join(", ")));
    }
    let Header { mut core } = serde_json::from_str(text.lines().next().unwrap_or_default())?;
    core.retain(|name| Overload::find(name).is_none());
    tally.missing.extend((!core.is_empty()).then(|| ("Core ATen".to_owned(), core.join(", "))));
    Ok(tally)
}

fn outcome(case: &Case, device: Device) -> Result<Outcome> {
    let unknown = case.calls.iter().filter(|call| Overload::find(&call.op).is_none());
    let lacks = Vec::from_iter(unknown.map(|call| call.op.clone()).chain(case.unrecorded.clone()));
    if !lacks.is_empty() {
        return Ok(Outcome::Missing(lacks));
    }
    judge::judge(case, device).map(Outcome::Right).or_else(|error| {
        match error.downcast_ref::<aten::Error>() {
            Some(refusal) if refusal.kind() == ErrorKind::Unsupported => {
                Ok(Outcome::Missing(vec![refusal.message().to_string()]))
            }
            _ => Err(error),
        }
    })
}

//! Cases that a seed draws from every family of ops, so that no kernel can be tuned to them.
//!
//! A case is written once, in PyTorch, under `peer`. Our side replays the ATen calls that it makes.

mod program;

use std::{fs, hint::black_box, process::Command};

use anyhow::{Context, Result};
use aten::{ScalarType, Tensor};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use self::program::Program;
use super::{
    Args, CHECKS, chart,
    peer::Peer,
    report::{self, Report, three_digits},
    settle,
    timing::{self, Pace},
    work,
};

/// Shorter turns than the main table's, since there are many cases.
const PACE: Pace = Pace { batches: 3, micros: 4e3 };
/// A case is slow under this ratio. A fixed case must reach it.
const SLOW: f64 = 0.9;
/// The targets for the percentage of slow cases, and for the lowest ratio.
const MOST_SLOW: f64 = 3.0;
const FLOOR: f64 = 0.6;
/// How many of the slowest cases are shown again at the end.
const SHOWN: usize = 10;

#[derive(Deserialize)]
struct Case {
    name: String,
    family: String,
}

/// A case that both sides have run, with their times in microseconds.
struct Row {
    case: Case,
    ours: f64,
    pytorch: f64,
    agrees: bool,
}

impl Row {
    fn ratio(&self) -> f64 {
        self.pytorch / self.ours
    }

    fn print(&self, verdict: &str) {
        let [ours, pytorch] = [self.ours, self.pytorch].map(three_digits);
        let differs = if self.agrees { "" } else { " DIFFERS FROM PYTORCH" };
        let (name, ratio) = (&self.case.name, self.ratio());
        println!("| {name} | {ours} | {pytorch} | {ratio:.2}× | {verdict}{differs} |");
    }
}

const COLUMNS: &[&str] = &["case", "ours, µs", "PyTorch, µs", "ratio"];

/// The fixed cases, which are of the kinds that are hardest to make fast.
pub(super) fn fixed(args: &Args, report: &mut Report) -> Result<()> {
    report::header(&[COLUMNS, &["target"]].concat());
    let show = |row: &Row, report: &mut Report| {
        row.print(&report.verdict(format!("{SLOW}×"), row.ratio() >= SLOW))
    };
    measure(args, None, report, show).map(drop)
}

pub(super) fn run(args: &Args, seed: u64, report: &mut Report) -> Result<()> {
    let hardware = super::hardware(args.device)?;
    println!("{hardware}, with the cases of seed {seed}");
    report::header(&[COLUMNS, &["family"]].concat());
    let show = |row: &Row, _: &mut Report| {
        if args.all || row.ratio() < SLOW || !row.agrees {
            row.print(&row.case.family);
        }
    };
    let mut rows = measure(args, Some(seed), report, show)?;
    anyhow::ensure!(!rows.is_empty(), "no case has {:?} in its name or family", args.filters);
    if let Some(path) = &args.chart {
        let ratios = Vec::from_iter(rows.iter().map(|row| (&*row.case.family, row.ratio())));
        fs::write(path, chart::spread(&hardware, &ratios)).context(path.display().to_string())?;
    }

    println!("\nThe slowest of {} cases:", rows.len());
    report::header(&[COLUMNS, &["family"]].concat());
    rows.sort_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    rows.iter().take(SHOWN).for_each(|row| row.print(&row.case.family));
    let slow = rows.partition_point(|row| row.ratio() < SLOW);

    report::header(CHECKS);
    let mean = report::geometric_mean(rows.iter().map(Row::ratio));
    let target = if args.device.is_cuda() { 1.25 } else { 1.4 };
    report.check("geometric mean of the ratios", mean, "×", target, mean >= target);
    let (share, lowest) = (100.0 * slow as f64 / rows.len() as f64, rows[0].ratio());
    report.check(&format!("cases under {SLOW}×"), share, "%", MOST_SLOW, share <= MOST_SLOW);
    report.check("the lowest ratio", lowest, "×", FLOOR, lowest >= FLOOR);
    Ok(())
}

fn measure(
    args: &Args,
    seed: Option<u64>,
    report: &mut Report,
    show: impl Fn(&Row, &mut Report),
) -> Result<Vec<Row>> {
    let folder = tempfile::tempdir()?;
    let package = folder.path().join("peer");
    fs::create_dir(&package)?;
    macro_rules! write {
        ($($name:literal)+) => { $(fs::write(package.join($name), include_str!(concat!("peer/", $name)))?;)+ };
    }
    write!("__init__.py" "__main__.py" "case.py" "cases.py" "heavy.py" "record.py" "simple.py");
    let mut python = Command::new("python3");
    python.current_dir(folder.path()).args(["-m", "peer"]).arg(aten::num_threads().to_string());
    python.arg(args.device.device_type().to_string());
    let mut peer = Peer::python(python)?;

    let cases: Vec<Case> = ask(&mut peer, json!(["draw", seed]))?;
    let mut rows = Vec::new();
    for (number, case) in cases.into_iter().enumerate() {
        if args.wants(&case.name) || args.wants(&case.family) {
            let name = case.name.clone();
            match compare(args, &mut peer, number, case) {
                Ok(row) => {
                    report.wrong += usize::from(!row.agrees);
                    show(&row, report);
                    rows.push(row);
                }
                Err(error) if error.is::<Refusal>() => {
                    println!("| {name} | | | | left out, as {error} |")
                }
                Err(error) => {
                    report.wrong += 1;
                    println!("| {name} | | | | FAILED: {error:#} |");
                }
            }
        }
    }
    Ok(rows)
}

/// An error of PyTorch's own, which leaves a case with nothing to compare with.
#[derive(Debug, thiserror::Error)]
#[error("PyTorch fails: {0}")]
struct Refusal(String);

fn ask<T: DeserializeOwned>(peer: &mut Peer, request: serde_json::Value) -> Result<T> {
    Ok(peer.ask::<Result<T, String>>(request)?.map_err(Refusal)?)
}

/// The sides take turns, so that a change of clock speed or of load falls on both alike.
fn compare(args: &Args, peer: &mut Peer, number: usize, case: Case) -> Result<Row> {
    if args.device.is_cuda() {
        aten::cuda::empty_cache()?;
    }
    let program: Program = ask(peer, json!(["describe", number]))?;
    let expected: Option<Vec<Option<f64>>> = ask(peer, json!(["prepare", number, timing::PLACES]))?;
    let call = program.prepare(args.device)?;
    let first = call()?;
    let agrees = expected.map_or(Ok(true), |expected| agree(&first, &expected))?;
    drop(first);

    let (mut ours, mut pytorch) = (Vec::new(), Vec::new());
    for _ in 0..args.turns {
        settle(args.device);
        pytorch.push(ask(peer, json!(["time", PACE.batches, PACE.micros]))?);
        settle(args.device);
        ours.push(PACE.median(|| black_box(call()).map(drop), || work::finish(args.device))?);
    }
    Ok(Row { case, ours: timing::middle(ours), pytorch: timing::middle(pytorch), agrees })
}

/// Whether the error is small beside the result. `None` stands for a value that is not finite.
fn agree(result: &Tensor, expected: &[Option<f64>]) -> Result<bool> {
    let tolerance = match result.dtype() {
        ScalarType::Double => 1e-6,
        ScalarType::Float => 1e-3,
        ScalarType::Half | ScalarType::BFloat16 => 3e-2,
        _ => 0.0,
    };
    let sample = work::sample(&result.to(ScalarType::Double)?)?;
    let (mut error, mut norm) = (0.0_f64, 0.0_f64);
    for (&ours, &theirs) in sample.iter().zip(expected) {
        match theirs {
            Some(theirs) => (error, norm) = (error.hypot(ours - theirs), norm.hypot(theirs)),
            None if ours.is_finite() => return Ok(false),
            None => {}
        }
    }
    Ok(sample.len() == expected.len() && error <= tolerance * norm)
}

//! `bench`: our public API against PyTorch and candle, on the same data in the same run.

mod cases;
mod chart;
mod compiling;
mod models;
mod peer;
mod report;
mod scaling;
mod sweep;
mod timing;
mod work;

use std::{env, fs, os::unix::process::CommandExt, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};
use aten::{Device, ScalarType, cuda};

use self::{
    cases::Case,
    models::Examples,
    peer::Peer,
    report::{Limits, Report, Row},
    timing::Measurement,
};
use crate::cargo;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// cpu or cuda
    #[arg(long)]
    device: Device,
    /// Fail if a target is missed. Results that disagree always fail
    #[arg(long)]
    check: bool,
    /// Time 200 cases that this seed draws from every family of ops, in place of the fixed rows
    #[arg(long, value_name = "SEED")]
    sweep: Option<u64>,
    /// Print every case of the sweep, and not just the slowest
    #[arg(long, requires = "sweep")]
    all: bool,
    /// How many turns each side gets at a row. The median turn counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    turns: u8,
    /// Leave out candle, which takes some minutes to build
    #[arg(long)]
    no_candle: bool,
    /// Also draw the main rows or the sweep, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Run only the rows whose name has one of these in it. "hard" names the table of hard cases.
    /// "scaling" names those checks, and "streams" the ones for streams and graphs: these need no peer
    filters: Vec<String>,
}

struct Sides {
    device: Device,
    examples: Examples,
    pytorch: Peer,
    candle: Option<Peer>,
}

impl Sides {
    /// The sides take turns, so that a change of clock speed or of load falls on all alike.
    fn measure(&mut self, case: &Case, turns: u8) -> Result<Row> {
        let (mut ours, mut pytorch, mut candle) = (Vec::new(), Vec::new(), Vec::new());
        let mut launches = Vec::new();
        for _ in 0..turns {
            pytorch.push(self.pytorch.measure(case, self.device, &self.examples.model)?);
            settle(self.device);
            let by_example = self.examples.measure(case, self.device);
            ours.push(by_example.unwrap_or_else(|| work::measure(case, self.device))?);
            if let Some((cases::Limit::Launch, _)) = case.limit {
                launches.push(work::bare_launch()?);
            }
            if let Some(peer) =
                self.candle.as_mut().filter(|_| !matches!(case.op, "train" | "llama"))
            {
                candle.push(peer.measure(case, self.device, &self.examples.model)?);
            }
        }
        let median = |turns: Vec<Measurement>| timing::middle_by(turns, |turn| turn.micros);
        let candle = (!candle.is_empty()).then(|| median(candle));
        let launch = (!launches.is_empty()).then(|| timing::middle(launches));
        Ok(Row { ours: median(ours), pytorch: median(pytorch), candle, launch })
    }

    fn limits(&mut self, turns: u8) -> Result<Limits> {
        let on_gpu = self.device.is_cuda();
        let mut best = |op| -> Result<f64> {
            let case = Case::new(op, &[if on_gpu { 1 << 28 } else { 1 << 24 }], ScalarType::Float);
            let Row { ours, pytorch, .. } = self.measure(&case, turns)?;
            Ok(case.bytes() / ours.micros.min(pytorch.micros))
        };
        Ok(Limits { copy: 2.0 * best("copy")?, fill: best("fill")? })
    }
}

pub(crate) fn run(args: Args) -> Result<()> {
    // Started by cargo, this may be a debug build. A bundle has both programs built already.
    if env::var_os("CARGO").is_some() {
        let programs = cargo::build(&["build", "--release", "--workspace", "--bins"])?;
        let xtask = programs.iter().find(|program| program.name == "xtask").context("no xtask")?;
        let mut optimised = Command::new(&xtask.path);
        Err(optimised.args(env::args_os().skip(1)).env_remove("CARGO").exec())?;
    }
    let Report { missed, wrong, .. } = measure(&args)?;
    println!("\n{missed} targets missed, {wrong} results differ");
    crate::exit_unless(wrong == 0 && !(args.check && missed > 0))
}

impl Args {
    fn wants(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|part| name.contains(part))
    }
}

fn measure(args: &Args) -> Result<Report> {
    let (device, mut report) = (args.device, Report::default());
    if let Some(seed) = args.sweep {
        sweep::run(args, seed, &mut report)?;
        return Ok(report);
    }
    let (mut cases, mean_target) = if device.is_cuda() { cases::gpu() } else { cases::cpu() };
    cases.retain(|case| args.wants(&case.to_string()));
    let (wants_streams, wants_hard) = (args.wants("scaling of streams"), args.wants("hard"));
    let has_work = !cases.is_empty() || wants_streams || wants_hard;
    ensure!(has_work, "no row has {:?} in its name", args.filters);
    if wants_hard {
        sweep::fixed(args, &mut report)?;
    }
    if !cases.is_empty() {
        compare(args, &cases, mean_target, &mut report)?;
    } else if wants_streams {
        report::header(CHECKS);
    }
    if args.wants("scaling") {
        for (name, factors) in scaling::measure(device)? {
            for (cost, factor) in ["time", "memory"].into_iter().zip(factors) {
                let most = scaling::MOST;
                report.check(&format!("{cost}, from {name}"), factor, "×", most, factor <= most);
            }
        }
    }
    if wants_streams {
        for (name, factor) in scaling::measure_streams(device)? {
            let most = scaling::MOST_FOR_STREAMS;
            report.check(&format!("time, from {name}"), factor, "×", most, factor <= most);
        }
    }
    Ok(report)
}

const CHECKS: &[&str] = &["check", "measured", "target"];

/// Lets the threads of the side that had the last turn go to sleep. They spin for some milliseconds.
fn settle(device: Device) {
    if device.is_cpu() {
        std::thread::sleep(std::time::Duration::from_millis(15));
    }
}

fn hardware(device: Device) -> Result<String> {
    Ok(match device.is_cuda() {
        true => cuda::device_properties(device.index())?.name().to_owned(),
        false => format!("{} CPU threads", aten::num_threads()),
    })
}

/// Prints the table of `cases`, and begins that of the checks.
fn compare(args: &Args, cases: &[Case], mean_target: f64, report: &mut Report) -> Result<()> {
    let Args { device, turns, ref filters, .. } = *args;
    let hardware = hardware(device)?;
    let folder = tempfile::tempdir()?;
    let examples = Examples::new(&folder.path().join("gpt2"))?;
    let candle = (device.is_cpu() && !args.no_candle).then(Peer::candle).transpose()?;
    let pytorch = Peer::pytorch(folder.path())?;
    let mut sides = Sides { device, examples, pytorch, candle: None };
    let limits = sides.limits(turns)?;
    sides.candle = candle;

    let peers = Vec::from_iter([&sides.pytorch].into_iter().chain(&sides.candle).map(|p| &*p.name));
    println!("\n{hardware}, against {}: {limits}", peers.join(" and "));
    let times = &["ours, µs", "PyTorch, µs", "candle, µs"][..1 + peers.len()];
    report::header(&[&["work"], times, &["ratio", "of the limit", "target"]].concat());
    report.has_candle = sides.candle.is_some();
    let (mut ratios, mut bars) = (Vec::new(), Vec::new());
    for case in cases {
        let row = sides.measure(case, turns).with_context(|| case.to_string())?;
        report.case(case, &row, &limits);
        ratios.extend(case.in_mean.then(|| row.ratio()));
        bars.extend(case.in_chart.then(|| (case.to_string(), row.ratio())));
    }
    if let Some(path) = &args.chart {
        fs::write(path, chart::draw(&hardware, &bars)).context(path.display().to_string())?;
    }

    report::header(CHECKS);
    if filters.is_empty() {
        let mean = report::geometric_mean(ratios.into_iter());
        let name = "geometric mean of the ratios of memory-bound ops";
        report.check(name, mean, "×", mean_target, mean >= mean_target);
    }
    if device.is_cuda() && cases.iter().any(|case| case.op == "gpt2") {
        let starts =
            (0..turns).map(|_| sides.examples.start_up(device)).collect::<Result<Vec<_>>>()?;
        let [cold, warm] = [0, 1].map(|i| timing::middle(starts.iter().map(|s| s[i]).collect()));
        report.check("GPT-2's first token, empty kernel cache", cold, " s", 3.0, cold <= 3.0);
        report.check("GPT-2's first token, full kernel cache", warm, " s", 1.5, warm <= 1.5);
    }
    if let Some(case) =
        cases.iter().find(|case| case.op == "train_compiled" && case.shape[3] == 768)
    {
        compiling::check_training(&mut sides, case, report)?;
        compiling::check_growth(device, report)?;
    }
    Ok(())
}

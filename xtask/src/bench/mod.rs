//! `bench`: our public API against PyTorch and candle, on the same data in the same run.

mod cases;
mod chart;
mod gpt2;
mod peer;
mod report;
mod scaling;
mod timing;
mod work;

use std::{env, fs, os::unix::process::CommandExt, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};
use aten::{Device, ScalarType, cuda};

use self::{
    cases::Case,
    gpt2::Gpt2,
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
    /// How many turns each side gets at a row. The median turn counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    turns: u8,
    /// Leave out candle, which takes some minutes to build
    #[arg(long)]
    no_candle: bool,
    /// Also draw the main rows, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Run only the rows whose name has one of these in it. "scaling" names those checks, and
    /// "streams" the ones for streams and graphs. Neither needs PyTorch or candle
    filters: Vec<String>,
}

struct Sides {
    device: Device,
    gpt2: Option<Gpt2>,
    pytorch: Peer,
    candle: Option<Peer>,
}

impl Sides {
    /// The sides take turns, so that a change of clock speed or of load falls on all alike.
    fn measure(&mut self, case: &Case, turns: u8) -> Result<Row> {
        let (mut ours, mut pytorch, mut candle) = (Vec::new(), Vec::new(), Vec::new());
        let mut launches = Vec::new();
        for _ in 0..turns {
            pytorch.push(self.pytorch.measure(case, self.device)?);
            ours.push(match &self.gpt2 {
                Some(gpt2) if case.op == "gpt2" => gpt2.measure(case, self.device)?,
                _ => work::measure(case, self.device)?,
            });
            if let Some((cases::Limit::Launch, _)) = case.limit {
                launches.push(work::bare_launch()?);
            }
            if let Some(peer) = &mut self.candle {
                candle.push(peer.measure(case, self.device)?);
            }
        }
        let median = |turns: Vec<Measurement>| timing::middle_by(turns, |turn| turn.micros);
        let candle = self.candle.is_some().then(|| median(candle));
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
    let Report { missed, wrong } = measure(&args)?;
    println!("\n{missed} targets missed, {wrong} results differ");
    crate::exit_unless(wrong == 0 && !(args.check && missed > 0))
}

impl Args {
    fn wants(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|part| name.contains(part))
    }
}

fn measure(args: &Args) -> Result<Report> {
    let Args { device, ref filters, .. } = *args;
    let (mut cases, mean_target) = if device.is_cuda() { cases::gpu() } else { cases::cpu() };
    cases.retain(|case| args.wants(&case.to_string()));
    let wants_streams = args.wants("scaling of streams");
    ensure!(!cases.is_empty() || wants_streams, "no row has {filters:?} in its name");
    let mut report = Report::default();
    if cases.is_empty() {
        report::header(CHECKS);
    } else {
        report = compare(args, &cases, mean_target)?;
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

/// Prints the table of `cases`, and begins that of the checks.
fn compare(args: &Args, cases: &[Case], mean_target: f64) -> Result<Report> {
    let Args { device, turns, ref filters, .. } = *args;
    let hardware = match device.is_cuda() {
        true => cuda::device_properties(device.index())?.name().to_owned(),
        false => format!("{} CPU threads", aten::num_threads()),
    };

    let folder = tempfile::tempdir()?;
    let model = folder.path().join("model");
    let gpt2 = cases.iter().any(|case| case.op == "gpt2").then(|| Gpt2::new(&model)).transpose()?;
    let candle = (device.is_cpu() && !args.no_candle).then(|| Peer::candle(&model)).transpose()?;
    let pytorch = Peer::pytorch(folder.path(), &model)?;
    let mut sides = Sides { device, gpt2, pytorch, candle: None };
    let limits = sides.limits(turns)?;
    sides.candle = candle;

    let peers = Vec::from_iter([&sides.pytorch].into_iter().chain(&sides.candle).map(|p| &*p.name));
    println!("{hardware}, against {}: {limits}", peers.join(" and "));
    let times = &["ours, µs", "PyTorch, µs", "candle, µs"][..1 + peers.len()];
    report::header(&[&["work"], times, &["ratio", "of the limit", "target"]].concat());
    let (mut report, mut logs, mut bars) = (Report::default(), Vec::new(), Vec::new());
    for case in cases {
        let row = sides.measure(case, turns).with_context(|| case.to_string())?;
        report.case(case, &row, &limits);
        logs.extend(case.in_mean.then(|| row.ratio().ln()));
        bars.extend(case.in_chart.then(|| (case.to_string(), row.ratio())));
    }
    if let Some(path) = &args.chart {
        fs::write(path, chart::draw(&hardware, &bars)).context(path.display().to_string())?;
    }

    report::header(CHECKS);
    if filters.is_empty() {
        let mean = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
        let name = "geometric mean of the ratios of memory-bound ops";
        report.check(name, mean, "×", mean_target, mean >= mean_target);
    }
    if let Some(gpt2) = sides.gpt2.as_ref().filter(|_| device.is_cuda()) {
        let starts = (0..turns).map(|_| gpt2.start_up(device)).collect::<Result<Vec<_>>>()?;
        let [cold, warm] = [0, 1].map(|i| timing::middle(starts.iter().map(|s| s[i]).collect()));
        report.check("GPT-2's first token, empty kernel cache", cold, " s", 8.0, cold <= 8.0);
        report.check("GPT-2's first token, full kernel cache", warm, " s", 1.5, warm <= 1.5);
    }
    Ok(report)
}

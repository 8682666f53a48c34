//! `aten bench`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use aten::{Device, ErrorKind, Tensor, cuda};
use aten_export::Program;
use serde_json::json;

use super::amount;
use crate::console::{self, counted, say, table};
use crate::model;

/// The fewest calls that a median is taken of.
const MIN_CALLS: usize = 3;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    model: model::Args,
    /// cpu, cuda or cuda:N [default: cuda if there is a GPU, or else cpu]
    #[arg(long)]
    device: Option<Device>,
    /// How long to time each kind of call, after a warm-up of a fifth of that
    #[arg(long, default_value_t = 1.0, value_parser = amount)]
    seconds: f64,
    /// How many of the slowest ops to list
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    top: usize,
    /// Compile the graph that is timed
    #[arg(long)]
    compile: bool,
    /// Print one line of JSON, with times in microseconds
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let best = || if cuda::is_available() { Device::CUDA } else { Device::CPU };
    let device = args.device.unwrap_or_else(best);
    let (program, inputs) = args.model.load(device, false)?;
    let buffers = program.named_buffers().into_iter().map(|(_, buffer)| buffer);
    let bench = Bench::new(device, args.seconds, buffers.chain(inputs.clone()))?;

    let eager = bench.time(|| program.call(&inputs))?;
    let graphed = if device.is_cuda() {
        let graphed = if args.compile { program.compiled() } else { program.graphed() };
        match bench.time(|| graphed.call(&inputs)) {
            Err(error) if error.kind() == ErrorKind::Capture => Err(console::cause(&error)),
            times => Ok(times?),
        }
    } else {
        Err("graphs need a GPU".to_owned())
    };
    let ops = if args.top > 0 { bench.profile(&program, &inputs)? } else { Vec::new() };
    let hardware = match device.is_cuda() {
        true => cuda::device_properties(None)?.name().to_owned(),
        false => counted(aten::num_threads(), "thread"),
    };
    let names = program.inputs().iter().map(|spec| spec.name().to_owned());
    let report =
        Report { device, hardware, inputs: names.zip(inputs).collect(), eager, graphed, ops };
    if args.json { say(report.json(args.top)) } else { report.print(args.top) }
}

struct Bench {
    device: Device,
    seconds: f64,
    /// Each call starts from the same buffers and inputs, or else a KV cache would fill up.
    state: Vec<Saved>,
}

/// A tensor that a call may change, with its first version and a copy of that on the host.
struct Saved {
    tensor: Tensor,
    version: u64,
    copy: Tensor,
}

/// The times of calls, each from its start until the device is done.
struct Times {
    /// This one includes compiling kernels, or capturing the graph.
    first: Duration,
    sorted: Vec<Duration>,
}

/// All the calls of one op in one call of the model.
struct OpTime {
    op: String,
    calls: usize,
    time: Duration,
}

impl Bench {
    fn new(device: Device, seconds: f64, state: impl Iterator<Item = Tensor>) -> Result<Self> {
        let saved = |tensor: Tensor| {
            let copy = aten::empty(tensor.sizes(), tensor.dtype())?.copy_(&tensor)?.clone();
            Ok(Saved { version: tensor.version(), tensor, copy })
        };
        Ok(Self { device, seconds, state: state.map(saved).collect::<Result<_>>()? })
    }

    fn time<T>(&self, call: impl Fn() -> aten::Result<T>) -> aten::Result<Times> {
        let once = || -> aten::Result<Duration> {
            self.restore()?;
            let start = Instant::now();
            let _outputs = call()?;
            self.wait()?;
            Ok(start.elapsed())
        };
        let first = once()?;
        repeat(self.seconds / 5.0, 0, once)?;
        let mut sorted = repeat(self.seconds, MIN_CALLS, once)?;
        sorted.sort();
        Ok(Times { first, sorted })
    }

    /// Each op's median time over several calls of the model, with the slowest op first.
    fn profile(&self, program: &Program, inputs: &[Tensor]) -> Result<Vec<OpTime>> {
        let mut rounds = BTreeMap::<String, Vec<(Duration, usize)>>::new();
        repeat(self.seconds / 5.0, MIN_CALLS, || {
            self.restore()?;
            let (timings, mut totals) = (program.profile(inputs)?, BTreeMap::new());
            for timing in &timings {
                let (time, calls) = totals.entry(timing.op()).or_insert((Duration::ZERO, 0));
                (*time, *calls) = (*time + timing.time(), *calls + 1);
            }
            totals.into_iter().for_each(|(op, sum)| rounds.entry(op.into()).or_default().push(sum));
            Ok(())
        })?;
        let mut ops = Vec::from_iter(rounds.into_iter().map(|(op, mut totals)| {
            totals.sort();
            let (time, calls) = totals[totals.len() / 2];
            OpTime { op, calls, time }
        }));
        ops.sort_by_key(|op| Reverse(op.time));
        Ok(ops)
    }

    fn restore(&self) -> aten::Result<()> {
        for saved in self.state.iter().filter(|saved| saved.tensor.version() != saved.version) {
            saved.tensor.copy_(&saved.copy)?;
        }
        self.wait()
    }

    fn wait(&self) -> aten::Result<()> {
        if self.device.is_cuda() {
            cuda::synchronize(None)?;
        }
        Ok(())
    }
}

/// Does `work` for this many seconds, and at least `fewest` times.
fn repeat<T>(
    seconds: f64,
    fewest: usize,
    mut work: impl FnMut() -> aten::Result<T>,
) -> aten::Result<Vec<T>> {
    let (start, mut results) = (Instant::now(), Vec::new());
    while results.len() < fewest || start.elapsed().as_secs_f64() < seconds {
        results.push(work()?);
    }
    Ok(results)
}

impl Times {
    fn percentile(&self, percent: usize) -> Duration {
        self.sorted[self.sorted.len() * percent / 100]
    }

    fn summary(&self) -> String {
        let [median, low, high] = [50, 10, 90].map(|percent| shown(self.percentile(percent)));
        let (calls, first) = (counted(self.sorted.len(), "call"), shown(self.first));
        format!("{median} (80% of {calls} took {low} to {high}, and the first {first})")
    }

    fn json(&self) -> serde_json::Value {
        json!({
            "median_us": micros(self.percentile(50)),
            "p10_us": micros(self.percentile(10)),
            "p90_us": micros(self.percentile(90)),
            "first_us": micros(self.first),
            "calls": self.sorted.len(),
        })
    }
}

struct Report {
    device: Device,
    hardware: String,
    inputs: Vec<(String, Tensor)>,
    eager: Times,
    /// The times, or why there is no graph.
    graphed: Result<Times, String>,
    ops: Vec<OpTime>,
}

impl Report {
    fn print(&self, top: usize) -> Result<()> {
        say(format_args!("on {} ({})", self.device, self.hardware))?;
        let input =
            |(name, x): &(String, Tensor)| [name.clone(), format!("{} {:?}", x.dtype(), x.sizes())];
        table("inputs", self.inputs.iter().map(input))?;
        let graphed =
            self.graphed.as_ref().map_or_else(|why| format!("none: {why}"), Times::summary);
        let rows = [["eager".into(), self.eager.summary()], ["graphed".into(), graphed]];
        table("median time of a call", rows)?;

        let total =
            self.ops.iter().map(|op| op.time).sum::<Duration>().max(Duration::from_nanos(1));
        let row = |OpTime { op, calls, time }: &OpTime| {
            let share = format!("{:5.1}%", 100.0 * time.div_duration_f64(total));
            [share, format!("{:>9}", shown(*time)), op.clone(), counted(calls, "call")]
        };
        table("slowest ops of an eager call", self.ops.iter().take(top).map(row))
    }

    fn json(&self, top: usize) -> serde_json::Value {
        let input = |(name, x): &(String, Tensor)| json!({"name": name, "dtype": x.dtype().name(), "sizes": x.sizes()});
        let op = |op: &OpTime| json!({"op": op.op, "calls": op.calls, "time_us": micros(op.time)});
        json!({
            "device": self.device.to_string(),
            "hardware": self.hardware,
            "inputs": Vec::from_iter(self.inputs.iter().map(input)),
            "eager": self.eager.json(),
            "graphed": self.graphed.as_ref().ok().map(Times::json),
            "why_not_graphed": self.graphed.as_ref().err(),
            "ops": Vec::from_iter(self.ops.iter().take(top).map(op)),
        })
    }
}

fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e3
}

fn shown(time: Duration) -> String {
    match micros(time) {
        time @ ..1e3 => format!("{time:.1} µs"),
        time @ ..1e6 => format!("{:.2} ms", time / 1e3),
        time => format!("{:.2} s", time / 1e6),
    }
}

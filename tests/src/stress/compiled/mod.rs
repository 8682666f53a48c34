//! Random programs of tensor ops, each run as a compiled graph and checked against the same ops run eagerly.
//!
//! Most programs are exact: their sums have only small whole terms, so every bit must agree. The others are
//! in float64, with normalisations and any sums but only smooth functions, and must agree to nine digits.

mod ops;
mod pool;

use std::sync::Mutex;
use std::{fmt, thread};

use anyhow::{Context, Result, ensure};
use aten::cuda::{self, CompileOptions, Graph, Stream};
use aten::{Device, Generator, ScalarType, Tensor};
use fastrand::Rng;
use rayon::prelude::*;

use self::pool::Pool;

const REPLAYS: usize = 2;

/// A step is a seed, from which it chooses its op and its operands among the tensors that there are.
#[derive(Clone)]
struct Program {
    seed: u64,
    steps: Vec<u64>,
}

/// How a run came out.
#[derive(Debug, Default)]
pub struct Report {
    /// The number of programs that passed.
    pub passed: usize,
    /// The number that failed.
    pub failed: usize,
    /// The first failure, with as few of its steps as still fail.
    pub example: Option<String>,
    /// The nodes that the programs which passed had as they were captured.
    pub captured: usize,
    /// The nodes that they had once they were compiled.
    pub compiled: usize,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { passed, failed, example, captured, compiled } = self;
        example.iter().try_for_each(|example| writeln!(f, "{example}"))?;
        write!(f, "{captured} nodes were compiled to {compiled}\n{passed} passed, {failed} failed")
    }
}

/// Runs `programs` programs that follow from `seed`, several at a time.
pub fn run(seed: u64, programs: usize) -> Result<Report> {
    crate::gpu();
    let (mut seeds, report) = (Rng::with_seed(seed), Mutex::new(Report::default()));
    let programs = Vec::from_iter((0..programs).map(|_| Program::generate(seeds.u64(..))));
    programs.into_par_iter().for_each(|program| {
        // On rayon's own thread, a capture could take in the ops of a job that it steals.
        let outcome = thread::scope(|scope| scope.spawn(|| program.check()).join());
        let mut report = report.lock().unwrap();
        match outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("it panicked"))) {
            Ok([captured, compiled]) => {
                report.passed += 1;
                report.captured += captured;
                report.compiled += compiled;
            }
            Err(why) => {
                report.failed += 1;
                report.example.get_or_insert_with(|| program.shrink(why));
            }
        }
    });
    Ok(report.into_inner().unwrap())
}

/// What one way of running a program shows: the outputs and the inputs after each round, and the generator.
struct Seen {
    tensors: Vec<Tensor>,
    offset: u64,
    log: Vec<String>,
}

impl Program {
    fn generate(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self { seed, steps: (0..rng.usize(4..20)).map(|_| rng.u64(..)).collect() }
    }

    /// Gives the number of nodes before and after compiling.
    fn check(&self) -> Result<[usize; 2]> {
        // A stream of its own keeps the program from waiting for the others.
        Stream::new()?.scope(|| {
            let (eager, _) = self.run(false).context("the eager run failed")?;
            let context = |more: String| {
                format!("program {}\n  {}\n{more}", self.seed, eager.log.join("\n  "))
            };
            let (compiled, report) = self.run(true).with_context(|| context(String::new()))?;
            let report = report.expect("the graph was compiled");
            let is_smooth = Pool::is_smooth(self.seed);
            compare(&compiled, &eager, is_smooth).with_context(|| context(report.to_string()))?;
            Ok([report.captured_nodes(), report.nodes().len()])
        })
    }

    fn run(&self, compiles: bool) -> Result<(Seen, Option<cuda::CompileReport>)> {
        let (generator, forks) =
            (Generator::with_seed(Device::CUDA, self.seed), [Stream::new()?, Stream::new()?]);
        let (inputs, mut log) = (Pool::inputs(self.seed)?, Vec::new());
        let mut work = || {
            let mut pool = Pool::new(self.seed, &inputs, &generator, &forks);
            self.steps.iter().try_for_each(|&step| pool.step(step))?;
            let outputs;
            (outputs, log) = pool.finish();
            Ok(outputs)
        };
        let options = CompileOptions::new().with_recompute_from(if self.seed.is_multiple_of(2) {
            0
        } else {
            usize::MAX
        });
        let graph = compiles.then(|| Graph::compile_with(options, &mut work)).transpose()?;
        let mut tensors = Vec::new();
        for _ in 0..REPLAYS {
            let outputs = match &graph {
                Some((graph, outputs)) => graph.replay().map(|()| outputs.clone())?,
                None => work()?,
            };
            for tensor in outputs.iter().chain(&inputs) {
                tensors.push(tensor.to(Device::CPU)?);
            }
        }
        let seen = Seen { tensors, offset: generator.offset()?, log };
        Ok((seen, graph.and_then(|(graph, _)| graph.report().cloned())))
    }

    /// Removes steps for as long as the program still fails.
    fn shrink(mut self, mut why: anyhow::Error) -> String {
        for at in (0..self.steps.len()).rev() {
            let mut shorter = self.clone();
            shorter.steps.remove(at);
            if let Ok(Err(failure)) = thread::scope(|scope| scope.spawn(|| shorter.check()).join())
            {
                (self, why) = (shorter, failure);
            }
        }
        format!("{why:#}")
    }
}

/// Any NaN is as good as another, but the two zeros differ.
fn compare(compiled: &Seen, eager: &Seen, is_smooth: bool) -> Result<()> {
    ensure!(compiled.log == eager.log, "other steps were refused: {:#?}", compiled.log);
    ensure!(compiled.offset == eager.offset, "the generators differ");
    for (number, (got, expected)) in compiled.tensors.iter().zip(&eager.tensors).enumerate() {
        let layout =
            |tensor: &Tensor| (tensor.dtype(), tensor.sizes().to_vec(), tensor.strides().to_vec());
        ensure!(
            layout(got) == layout(expected),
            "tensor {number} is laid out as {:?}",
            layout(got)
        );
        if !got.dtype().is_floating_point() {
            ensure!(got.equal(expected)?, "tensor {number} is {got}, and not {expected}");
            continue;
        }
        let [got, expected] =
            [got, expected].map(|tensor| tensor.to(ScalarType::Double)?.to_vec::<f64>());
        let (got, expected) = (got?, expected?);
        let largest = expected.iter().fold(1.0, |largest: f64, value| largest.max(value.abs()));
        let agree = |(a, b): (&f64, &f64)| {
            a.to_bits() == b.to_bits()
                || (a.is_nan() && b.is_nan())
                || (is_smooth && (a - b).abs() <= 1e-9 * largest)
        };
        if let Some(at) = got.iter().zip(&expected).position(|pair| !agree(pair)) {
            anyhow::bail!(
                "element {at} of tensor {number} is {:e}, and not {:e}",
                got[at],
                expected[at]
            );
        }
    }
    Ok(())
}

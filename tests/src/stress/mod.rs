//! Random programs of streams, threads, views, drops, copies, backward passes and graphs, each checked
//! against the same ops on one stream.
//!
//! It changes process-wide settings, so nothing else may use the GPU meanwhile.

pub mod compiled;
mod group;
mod program;
mod run;
mod slots;

use std::{fmt, sync::Mutex};

use anyhow::Result;
use aten::cuda::{self, Stream};

use self::program::Program;

/// How a run came out.
#[derive(Debug, Default)]
pub struct Report {
    /// The number of programs that passed.
    pub passed: usize,
    /// The number that failed.
    pub failed: usize,
    /// The first failure, with as few of its steps as still fail.
    pub example: Option<String>,
    /// What the programs got to.
    pub coverage: Coverage,
}

/// Counts that show whether the programs tested anything.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// Waits that the library added.
    pub automatic_waits: u64,
    /// Steps that ran out of memory.
    pub out_of_memory: usize,
    /// Planted races that checking mode reported. One that it missed is a failure.
    pub races_reported: usize,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Coverage { automatic_waits, out_of_memory, races_reported } = self.coverage;
        self.example.iter().try_for_each(|example| writeln!(f, "{example}"))?;
        writeln!(
            f,
            "{automatic_waits} automatic waits, {out_of_memory} steps out of memory, \
             {races_reported} planted races reported"
        )?;
        write!(f, "{} passed, {} failed", self.passed, self.failed)
    }
}

/// Like [`run()`], but until the first failure, and without the programs that order themselves or the
/// backward passes. With those, a real GPU seldom shows a race.
pub fn first_failure(seed: u64, programs: usize) -> Result<Option<String>> {
    prepare()?;
    let mut programs = generate(seed, programs, false).filter(|program| !program.by_hand);
    let fails = |program| run::check(&program, &Mutex::default()).err().map(|why| (program, why));
    Ok(programs.find_map(fails).map(|(program, why)| shrink(program, why)))
}

fn generate(seed: u64, programs: usize, gradients: bool) -> impl Iterator<Item = Program> {
    let mut seeds = fastrand::Rng::with_seed(seed);
    (0..programs).map(move |_| Program::generate(seeds.u64(..), gradients))
}

/// Makes what lives as long as the process, so that it does not count as a leak.
fn prepare() -> Result<()> {
    crate::gpu();
    Ok((0..32).try_for_each(|_| Stream::pooled().map(drop))?)
}

/// Runs `programs` programs that follow from `seed`.
pub fn run(seed: u64, programs: usize) -> Result<Report> {
    prepare()?;
    let (mut report, coverage) = (Report::default(), Mutex::default());
    let waits = || Ok::<_, anyhow::Error>(cuda::runtime()?.statistics()?.automatic_waits);
    let waits_before = waits()?;
    for program in generate(seed, programs, true) {
        match run::check(&program, &coverage) {
            Ok(()) => report.passed += 1,
            Err(why) => {
                report.failed += 1;
                report.example.get_or_insert_with(|| shrink(program, why));
            }
        }
    }
    report.coverage =
        Coverage { automatic_waits: waits()? - waits_before, ..*coverage.lock().unwrap() };
    Ok(report)
}

/// Removes runs of steps, ever shorter, for as long as the program still fails.
fn shrink(mut program: Program, mut why: anyhow::Error) -> String {
    /// A race need not show each time.
    const TRIES: usize = 3;
    let mut width = program.steps.len() / 2;
    while width > 0 {
        let mut start = 0;
        while start + width <= program.steps.len() {
            let mut shorter = program.clone();
            shorter.steps.drain(start..start + width);
            match (0..TRIES).find_map(|_| run::check(&shorter, &Mutex::default()).err()) {
                Some(failure) => (program, why) = (shorter, failure),
                None => start += width,
            }
        }
        width /= 2;
    }
    let Program { seed, len, by_hand, steps } = program;
    let steps: String = steps.iter().map(|step| format!("\n  {step:?}")).collect();
    format!("{why:#}\nprogram {seed}, {len} elements, ordered by hand: {by_hand}{steps}")
}

//! The project's development commands: `cargo xtask --help`.

mod amd;
mod bench;
mod bundle;
mod capi;
mod cargo;
mod conform;
mod gpu;
mod install;
mod kernels;
mod op_list;
mod release;
mod tidy;

use anyhow::{Result, ensure};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "The project's development commands")]
enum Command {
    /// Compile every kernel ahead of time. Needs no GPU
    BuildKernels(kernels::Args),
    /// Run the whole suite on the real GPU, or pack it for a machine that has one
    TestGpu(gpu::Args),
    /// Run the suite on the AMD back end, over our own C library
    TestAmd(amd::Args),
    /// Build hip-rt as a C library, with HIP's headers and a compiler wrapper
    BuildCapi(capi::Args),
    /// Test the C library with C and C++ programs
    TestCapi(capi::test::Args),
    /// Use each crate from a new project, as git and `cargo package` give it
    TestInstall(install::Args),
    /// Check that programs written against a release work with today's crates
    TestRelease(release::Args),
    /// Time our ops, PyTorch's and candle's on the same work
    Bench(bench::Args),
    /// Replay answers that were recorded from PyTorch or NVIDIA's driver
    Conform(conform::Args),
    /// Check random programs of streams, threads and graphs against the same ops on one stream,
    /// and random programs of ops as compiled graphs against their eager runs
    Stress {
        /// Picks the programs, and the emulated device's schedule unless HIP_RT_EMULATED_SEED does
        #[arg(long, default_value_t = 0)]
        seed: u64,
        /// How many programs of each kind to run
        #[arg(long, default_value_t = 1000)]
        programs: usize,
        /// Run only this kind
        #[arg(long, value_parser = ["streams", "compiled"])]
        only: Option<String>,
    },
    /// Write the manual's list of ops
    ListOps(op_list::Args),
    /// Check the layers of the crates, and the other rules that the compiler cannot
    Tidy,
    /// Print the back ends, libraries and devices found, and why one is missing
    Doctor,
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::BuildKernels(args) => kernels::run(args),
        Command::TestGpu(args) => gpu::run(args),
        Command::TestAmd(args) => amd::run(args),
        Command::BuildCapi(args) => capi::run(args),
        Command::TestCapi(args) => capi::test::run(args),
        Command::TestInstall(args) => install::run(args),
        Command::TestRelease(args) => release::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Conform(args) => conform::run(args),
        Command::Stress { seed, programs, only } => {
            eprintln!("on {}", aten_tests::choose_gpu(seed)?.device(0)?.properties().name());
            let (wants, mut failed) = (|kind| only.as_ref().is_none_or(|only| only == kind), 0);
            if wants("streams") {
                let report = aten_tests::stress::run(seed, programs)?;
                println!("{report}");
                failed += report.failed;
            }
            if wants("compiled") {
                let report = aten_tests::stress::compiled::run(seed, programs)?;
                println!("{report}");
                failed += report.failed;
            }
            exit_unless(failed == 0)
        }
        Command::ListOps(args) => op_list::run(args),
        Command::Tidy => tidy::run(),
        Command::Doctor => {
            print!("{}", hip_rt::diagnose());
            Ok(())
        }
    }
}

/// Fails with no further word, so that a command's tally stays its last line.
fn exit_unless(passed: bool) -> Result<()> {
    if !passed {
        std::process::exit(1);
    }
    Ok(())
}

/// Runs a program to its end, and fails if it does.
fn run(command: &mut std::process::Command) -> Result<()> {
    let name = command.get_program().to_string_lossy().into_owned();
    let status = command.status().map_err(|why| anyhow::anyhow!("cannot run {name}: {why}"))?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(())
}

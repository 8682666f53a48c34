//! `test-gpu`: the whole suite on real hardware.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};
use hip_rt::{BackendKind, Config, Runtime};

use crate::{bundle, cargo};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run nothing, and write the suite, the examples and these commands to DIR, with a `run`
    /// script, for a GPU machine that has no Rust
    #[arg(long, value_name = "DIR")]
    bundle: Option<PathBuf>,
    /// Run the test programs in this folder instead of building them
    #[arg(long, hide = true)]
    programs: Option<PathBuf>,
    /// Run each test program under this command, such as "compute-sanitizer --error-exitcode 1"
    #[arg(long, value_name = "COMMAND")]
    under: Option<String>,
    /// For the test programs, such as a filter
    #[arg(last = true)]
    test_args: Vec<String>,
}

/// Builds the test programs that `cargo test` would with these flags.
pub(crate) fn test_programs(flags: &[&str]) -> Result<Vec<PathBuf>> {
    let programs = cargo::build(&[&["test", "--no-run"], flags].concat())?;
    // The examples' tests run their programs from the target folder.
    let examples = cargo::root().join("examples");
    let tests = programs.into_iter().filter(|it| it.is_test && !it.manifest.starts_with(&examples));
    Ok(tests.map(|program| program.path).collect())
}

pub(crate) fn run(args: Args) -> Result<()> {
    if let Some(folder) = &args.bundle {
        return bundle::write(folder);
    }
    let runtime = Runtime::new(&Config::from_env()?).context("test-gpu needs a GPU")?;
    ensure!(
        runtime.backend() != BackendKind::Emulated,
        "test-gpu needs a GPU: unset HIP_RT_BACKEND"
    );
    let mut programs = match &args.programs {
        Some(folder) => {
            fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?
        }
        None => test_programs(&["--tests"])?,
    };
    programs.sort();
    let mut failed = Vec::new();
    for program in &programs {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        eprintln!("Running {name}");
        let wrapper =
            args.under.iter().flat_map(|under| under.split_whitespace()).map(PathBuf::from);
        let line: Vec<_> = wrapper.chain([program.clone()]).collect();
        let mut command = Command::new(&line[0]);
        // The ignored tests are those that need a GPU's memory or speed.
        command.args(&line[1..]).args(["--include-ignored", "--quiet"]).args(&args.test_args);
        // `test-amd` runs those that need ROCm with no AMD GPU, and `.ci/run` those that need MPI.
        command.args(["--skip", "rocm_", "--skip", "over_mpi"]);
        if runtime.backend() != BackendKind::Nvidia {
            command.args(["--skip", "nvrtc_", "--skip", "nvidia_libraries"]);
        }
        if let Err(why) = crate::run(command.env("HIP_RT_BACKEND", runtime.backend().to_string())) {
            failed.push(format!("{name}: {why}"));
        }
    }
    ensure!(failed.is_empty(), "some tests failed:\n{}", failed.join("\n"));
    let device = runtime.device(0)?;
    println!("{} test programs passed on {}", programs.len(), device.properties().name());
    Ok(())
}

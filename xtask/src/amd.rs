//! `test-amd`: what can be shown of the AMD back end with no AMD GPU.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::{capi, gpu};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also check that the ROCm in DIR has every function that we call, finds no GPU, and compiles
    /// the kernel language
    #[arg(long, value_name = "DIR")]
    rocm: Option<PathBuf>,
    /// For the test programs, such as a filter
    #[arg(last = true)]
    test_args: Vec<String>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let (programs, stand_in) = (gpu::test_programs(&["--tests"])?, tempfile::tempdir()?);
    build_stand_in(stand_in.path())?;
    let on_stand_in = |command: &mut Command| {
        command.env("ROCM_PATH", stand_in.path()).envs([
            ("HIP_RT_BACKEND", "amd"),
            ("HIP_RT_CAPI_BACKEND", "emulated"),
            ("HIP_RT_EMULATED_DEVICES", "2"),
        ]);
    };
    run_all(&programs, |command| on_stand_in(command.args(&args.test_args)))?;
    let refusing = |command: &mut Command| on_stand_in(command.env("STAND_IN_REFUSES", "1"));
    check_without_blas(&programs, refusing, "NOT_SUPPORTED")?;
    fs::remove_file(stand_in.path().join("lib/libhipblas.so.3"))?;
    check_without_blas(&programs, on_stand_in, "ROCM_PATH")?;
    println!("{} test programs passed on the AMD back end, over our own C library", programs.len());
    if let Some(rocm) = &args.rocm {
        run_all(&programs, |command| {
            _ = command.args(["--ignored", "rocm_"]).env("ROCM_PATH", rocm)
        })?;
        println!(
            "the ROCm in {} has every function, and compiles our kernel language",
            rocm.display()
        );
    }
    Ok(())
}

/// Lays out our C library, and a plain BLAS on top of it, under the names of ROCm's.
fn build_stand_in(root: &Path) -> Result<()> {
    capi::build(root, true)?;
    let (lib, source) = (root.join("lib"), root.join("hipblas.cpp"));
    symlink("libhip_rt.so", lib.join("libamdhip64.so.7"))?;
    fs::write(&source, include_str!("amd/hipblas.cpp"))?;
    let mut compiler = Command::new(root.join("bin/hipcc"));
    compiler.args(["-O2", "-shared", "-fPIC"]).arg(source);
    crate::run(compiler.arg("-o").arg(lib.join("libhipblas.so.3")))
}

/// With a BLAS that is missing or refuses, products must still be right, in graphs too, after one
/// warning that mentions `cause`.
fn check_without_blas(
    programs: &[PathBuf],
    set_up: impl Fn(&mut Command),
    cause: &str,
) -> Result<()> {
    let is_nn = |path: &&PathBuf| path.to_string_lossy().contains("/deps/nn-");
    let mut command = Command::new(programs.iter().find(is_nn).context("no nn tests")?);
    set_up(command.arg("matmul::"));
    let output = command.output()?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let warnings = printed.lines().filter(|line| line.contains("will be slow, as hipBLAS"));
    let told = matches!(Vec::from_iter(warnings)[..], [line] if line.contains(cause));
    ensure!(output.status.success() && told, "with no help from hipBLAS:\n{printed}");
    Ok(())
}

fn run_all(programs: &[PathBuf], set_up: impl Fn(&mut Command)) -> Result<()> {
    let failure = |program: &PathBuf| {
        eprintln!("Running {}", program.file_name().unwrap_or_default().display());
        let mut command = Command::new(program);
        set_up(command.arg("--quiet"));
        crate::run(&mut command).err().map(|why| why.to_string())
    };
    let failed: Vec<_> = programs.iter().filter_map(failure).collect();
    ensure!(failed.is_empty(), "some tests failed:\n{}", failed.join("\n"));
    Ok(())
}

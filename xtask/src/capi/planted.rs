//! The sanitizer's programs, in `crates/hip-rt/capi/tests/planted`. `planted.h` says what they promise.

use std::{
    fs,
    path::Path,
    process::Command,
    sync::Mutex,
    thread::{self, available_parallelism},
};

use anyhow::{Context, Result, ensure};

use super::{in_crate, output};

/// The one program that has no bug to turn on.
const CORRECT: &str = "idioms.cu";

/// Checks them all, on every core.
pub(super) fn run(prefix: &Path) -> Result<()> {
    let sources = fs::read_dir(in_crate("capi/tests/planted"))?.map(|entry| Ok(entry?.path()));
    let mut sources: Vec<_> = sources.collect::<Result<_>>()?;
    sources.retain(|source| source.extension().is_some_and(|extension| extension == "cu"));
    let (folder, left) = (tempfile::tempdir()?, Mutex::new(sources.iter()));
    let work = || {
        std::iter::from_fn(|| left.lock().ok()?.next()).try_for_each(|source| {
            check(source, prefix, folder.path()).with_context(|| source.display().to_string())
        })
    };
    thread::scope(|scope| {
        let cores = available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a check does not panic"))
    })?;
    println!("the sanitizer found {} planted bugs, and none in their twins", sources.len() - 1);
    Ok(())
}

fn check(source: &Path, prefix: &Path, folder: &Path) -> Result<()> {
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    let program = folder.join(&*name).with_extension("");
    let mut nvcc = Command::new(prefix.join("bin/nvcc"));
    nvcc.args(["--sanitize", "-arch=sm_90", "-Xcompiler", "-Wall,-Wextra,-Werror"]);
    output(nvcc.arg(source).arg("-o").arg(&program))?;
    let command = || {
        let mut command = Command::new(&program);
        command.env("HIP_RT_CAPI_BACKEND", "emulated");
        command
    };
    output(&mut command())?;
    if name == CORRECT {
        return Ok(());
    }

    let (text, run) = (fs::read_to_string(source)?, command().arg("bug").output()?);
    let report = String::from_utf8_lossy(&run.stderr);
    let finding = text.lines().next().unwrap_or_default().replace("//", "hip-rt sanitizer:");
    ensure!(
        run.status.code() == Some(66) && report.lines().next() == Some(&finding),
        "expected `{finding}`, but got {} and:\n{report}",
        run.status
    );
    let marked = (1..).zip(text.lines()).filter(|(_, line)| line.ends_with("// here"));
    let sites: Vec<_> = marked.map(|(number, _)| format!("{name}:{number}")).collect();
    let is_named = |site: &String| report.split([' ', ',', '\n', '/']).any(|word| word == site);
    ensure!(!sites.is_empty() && sites.iter().all(is_named), "expected {sites:?} in:\n{report}");
    Ok(())
}

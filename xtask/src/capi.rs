//! `build-capi`: hip-rt as a C library, with its headers and its compilers.

mod planted;
pub(crate) mod test;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::cargo::{cargo, root};

/// The names of the one wrapper. The last is hipcc's for CMake, which refuses the first.
const COMPILERS: [&str; 3] = ["hipcc", "nvcc", "hip-rt-c++"];

/// The libraries that CUDA programs link, each of which here is a script that names ours.
const CUDA_LIBRARIES: [&str; 7] = [
    "libcudart.so",
    "libcudart_static.a",
    "libcudadevrt.a",
    "libcublas.so",
    "libcublasLt.so",
    "libnvrtc.so",
    "stubs/libcuda.so",
];

/// The same for HIP programs that the host's compiler links.
const HIP_LIBRARIES: [&str; 2] = ["libamdhip64.so", "libhiprtc.so"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to put bin, include and lib in
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Use the dev profile, which builds sooner
    #[arg(long)]
    debug: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    build(&args.out, args.debug)?;
    println!("wrote lib/libhip_rt.so, include, bin/hipcc and bin/nvcc in {}", args.out.display());
    Ok(())
}

/// Installs the library, the headers, the compilers and the files for CMake under `out`.
pub(crate) fn build(out: &Path, debug: bool) -> Result<()> {
    let (bin, lib) = (out.join("bin"), out.join("lib"));
    for folder in [&bin, &lib.join("stubs")] {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    copy(&compile_library(debug)?, &lib.join("libhip_rt.so"))?;
    copy(&in_crate("include"), &out.join("include"))?;
    copy(&in_crate("capi/cmake"), &lib.join("cmake"))?;
    for name in CUDA_LIBRARIES.iter().chain(&HIP_LIBRARIES) {
        fs::write(lib.join(name), "INPUT(libhip_rt.so)\n")?;
    }
    for name in COMPILERS {
        let mut wrapper = Command::new("gcc");
        wrapper.arg(in_crate("capi/hipcc.c")).arg("-o").arg(bin.join(name));
        output(link(&mut wrapper, out))?;
    }
    Ok(())
}

/// Only this command makes a shared library, so that the crate's other users need not link one.
fn compile_library(debug: bool) -> Result<PathBuf> {
    let mut cargo = cargo();
    cargo.args(["rustc", "--package=hip-rt", "--lib", "--crate-type=cdylib", "--features=capi"]);
    cargo.args(["--message-format=json-render-diagnostics", "--profile"]);
    cargo.arg(if debug { "dev" } else { "release" });
    // With a name of its own, a process loads it once, whichever links and folders lead to it.
    cargo.args(["--", "-Clink-arg=-Wl,-soname,libhip_rt.so"]);
    let messages = output(&mut cargo)?;
    let library = messages.lines().find_map(|line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let file = message["filenames"][0].as_str()?;
        (message["target"]["name"] == "hip_rt").then(|| file.into())
    });
    library.context("cargo did not say where the library is")
}

/// Links a program that lies in a folder of `prefix`, so that the whole can be moved.
fn link<'a>(compiler: &'a mut Command, prefix: &Path) -> &'a mut Command {
    compiler.arg("-L").arg(prefix.join("lib")).args(["-lhip_rt", "-Wl,-rpath,$ORIGIN/../lib"])
}

fn in_crate(path: &str) -> PathBuf {
    root().join("crates/hip-rt").join(path)
}

/// Copies a file or a folder. A file is replaced and not overwritten, since a program may have it
/// mapped.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name))?;
        }
        return Ok(());
    }
    let new = to.with_extension("new");
    let copied = fs::copy(from, &new).and_then(|_| fs::rename(&new, to));
    copied.with_context(|| format!("cannot write {}", to.display()))
}

/// Runs a command that must succeed, and gives what it printed.
fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

//! `test-capi`: the programs in `crates/hip-rt/capi/tests`, against a fresh build of the library.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    path::{self, Path, PathBuf},
    process::Command,
};

use anyhow::{Result, ensure};

use super::{build, in_crate, link, output, planted};
use crate::cargo::root;

/// The export that only the wrapper uses.
const WRAPPER_MAIN: &str = "hipRtCompilerMain";

const WARNINGS: [&str; 3] = ["-Wall", "-Wextra", "-Werror"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder to build in
    #[arg(long, value_name = "DIR", default_value = "target/capi")]
    out: PathBuf,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let prefix = path::absolute(args.out)?;
    build(&prefix, true)?;
    let functions = declared(&prefix.join("include"))?;
    let mut exports = exported(&prefix.join("lib/libhip_rt.so"))?;
    exports.remove(WRAPPER_MAIN);
    let strays: Vec<_> = functions.symmetric_difference(&exports).collect();
    ensure!(strays.is_empty(), "these are declared or exported, but not both: {strays:?}");
    println!("the headers and the library agree on {} functions", functions.len());

    run_programs(&in_crate(""), &prefix, &functions)?;
    planted::run(&prefix)?;
    run_cmake_project(&prefix)
}

/// Builds and runs a project that uses both languages and both packages.
fn run_cmake_project(prefix: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut configure = Command::new("cmake");
    configure.arg("-S").arg(in_crate("capi/tests/cmake")).arg("-B").arg(folder.path());
    output(configure.arg("--toolchain").arg(prefix.join("lib/cmake/hip-rt/toolchain.cmake")))?;
    output(Command::new("cmake").arg("--build").arg(folder.path()))?;
    let mut test = Command::new("ctest");
    output(test.arg("--no-tests=error").current_dir(&folder))?;
    println!("the CMake project passed");
    Ok(())
}

/// Checks that the C programs of another version of the crate, built with that version's headers,
/// find every function in today's library and pass.
pub(crate) fn run_released(released: &Path) -> Result<()> {
    let prefix = root().join("target/capi");
    build(&prefix, true)?;
    let functions = declared(&released.join("include"))?;
    let exports = exported(&prefix.join("lib/libhip_rt.so"))?;
    let wanted = functions.iter().map(String::as_str).chain([WRAPPER_MAIN]);
    let gone: Vec<_> = wanted.filter(|&name| !exports.contains(name)).collect();
    ensure!(gone.is_empty(), "the C library has lost these functions: {gone:?}");
    println!("the library has all {} released functions", functions.len());
    run_programs(released, &prefix, &functions)
}

/// Builds and runs the tests in a crate's folder, against the library under `prefix`.
fn run_programs(crate_folder: &Path, prefix: &Path, functions: &BTreeSet<String>) -> Result<()> {
    let folder = prefix.join("tests");
    fs::create_dir_all(&folder)?;
    let sources = fs::read_dir(crate_folder.join("capi/tests"))?.map(|entry| Ok(entry?.path()));
    let include = crate_folder.join("include");
    for source in sources.collect::<Result<BTreeSet<_>>>()? {
        let program = folder.join(source.file_stem().unwrap_or_default());
        let Some(mut compiler) = compiler(&source, &include, prefix) else { continue };
        output(compiler.arg("-o").arg(&program))?;
        output(Command::new(&program).args(functions).current_dir(&folder))?;
        println!("{} passed", source.file_name().unwrap_or_default().display());
    }
    Ok(())
}

/// Builds a test as a user of its language would.
fn compiler(source: &Path, include: &Path, prefix: &Path) -> Option<Command> {
    let (program, standard) = match source.extension().and_then(OsStr::to_str)? {
        "c" => ("gcc".into(), "-std=gnu11"),
        "cpp" => ("g++".into(), "-std=c++17"),
        "hip" => (prefix.join("bin/hipcc"), "--offload-arch=gfx90a"),
        "cu" => (prefix.join("bin/nvcc"), "-arch=sm_90"),
        _ => return None,
    };
    let mut command = Command::new(&program);
    command.arg(standard).arg(source);
    if program.ends_with("nvcc") {
        command.args(["-Xcompiler", &WARNINGS.join(","), "-lcublas", "-lcublasLt"]);
        command.args(["-lcuda", "-lnvrtc"]);
    } else {
        command.args(WARNINGS);
    }
    if program.is_relative() {
        link(command.arg("-pthread").arg("-I").arg(include), prefix).arg("-ldl");
    }
    Some(command)
}

/// The functions that the headers in a folder declare.
fn declared(folder: &Path) -> Result<BTreeSet<String>> {
    let name = |line: &str| {
        let line = line.trim_start_matches("extern \"C\" ");
        let results = ["hipError_t ", "hiprtcResult ", "const char* "];
        let rest = results.iter().find_map(|result| line.strip_prefix(result))?;
        Some(rest.split_once('(')?.0.to_owned())
    };
    let mut names = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            names.extend(declared(&path)?);
        } else {
            names.extend(fs::read_to_string(path)?.lines().filter_map(name));
        }
    }
    Ok(names)
}

fn exported(library: &Path) -> Result<BTreeSet<String>> {
    let symbols = output(Command::new("nm").args(["--dynamic", "--defined-only"]).arg(library))?;
    let names = symbols.lines().filter_map(|line| line.split_whitespace().last());
    Ok(names.map(String::from).collect())
}

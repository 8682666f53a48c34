//! `test-release`: programs that were written against a release work with today's crates.

mod programs;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::{capi, cargo};

/// A commit that users build on.
struct Release {
    commit: &'static str,
    /// Its tests that expect a wrong result which has been corrected, or the wording of a message.
    /// They still have to build.
    outdated_tests: &'static [&'static str],
    /// The assertions of its C programs, by file, that the library lacks what it has gained since.
    outdated_assertions: &'static [(&'static str, &'static str)],
}

const RELEASES: &[Release] = &[Release {
    commit: "7a40499",
    outdated_tests: &[
        // It expects a file of complex tensors to be refused.
        "pt::what_cannot_be_read_is_refused",
        // It expects `requires_grad` to be refused.
        "factories::every_option_takes_effect_or_is_refused",
        // These expect arithmetic on complex numbers to be refused.
        "bad_input::dtypes_and_values",
        "bad_input::reductions_check_their_arguments",
        // It expects a thread that returns before a barrier to be refused.
        "faults::a_mistake_names_the_kernel_and_the_line_and_the_device_goes_on",
        // These expect a message to end with its cause, where the caller's line follows.
        "allocator::at_the_limit_the_cache_is_released_and_any_block_will_do",
        "allocator::small_tensors_do_not_pin_a_huge_cached_block",
        "bad_input::an_index_out_of_range_on_the_cpu_changes_nothing",
        "record_stream::cpu_tensor_cpu_stream",
        "record_stream::cpu_tensor_cuda_stream",
        "special_values::an_empty_reduction_gives_its_identity_or_an_error",
    ],
    outdated_assertions: &[(
        "memory.c",
        "CHECK(!device.managedMemory && !attribute(hipDeviceAttributeManagedMemory));",
    )],
}];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The checks to run
    #[arg(value_enum, default_values_t = Check::value_variants().to_vec())]
    checks: Vec<Check>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Check {
    /// No public item or feature of a crate has gone or changed. Needs cargo-semver-checks
    Api,
    /// The release's Rust tests and examples build, and the tests pass
    Programs,
    /// No C function has gone, and the release's C programs pass
    C,
}

pub(crate) fn run(Args { checks }: Args) -> Result<()> {
    for release in RELEASES {
        for check in &checks {
            let tree = extract(release.commit)?;
            match check {
                Check::Api => compare_apis(&tree),
                Check::Programs => programs::run(&tree, release.outdated_tests),
                Check::C => run_c_programs(&tree.join("crates/hip-rt"), release),
            }
            .with_context(|| format!("checking against the release {}", release.commit))?;
        }
        println!("nothing that was checked has broken since {}", release.commit);
    }
    Ok(())
}

fn run_c_programs(crate_folder: &Path, release: &Release) -> Result<()> {
    for (file, assertion) in release.outdated_assertions {
        let path = crate_folder.join("capi/tests").join(file);
        fs::write(&path, fs::read_to_string(&path)?.replace(assertion, ""))?;
    }
    capi::test::run_released(crate_folder)
}

/// Writes out the files of a commit. Their path and times are always the same, so cargo's builds of
/// them stay fresh.
fn extract(commit: &str) -> Result<PathBuf> {
    let tree = cargo::root().join("target/releases").join(commit);
    if tree.exists() {
        fs::remove_dir_all(&tree)?;
    }
    fs::create_dir_all(&tree)?;
    let archive = tempfile::NamedTempFile::new()?;
    let mut git = Command::new("git");
    git.current_dir(cargo::root()).args(["archive", commit, "--output"]).arg(archive.path());
    crate::run(&mut git)
        .with_context(|| format!("cannot read {commit}; a shallow clone may not have it"))?;
    crate::run(Command::new("tar").arg("-xf").arg(archive.path()).arg("-C").arg(&tree))?;
    Ok(tree)
}

fn compare_apis(tree: &Path) -> Result<()> {
    let mut check = cargo::cargo();
    // No version number excuses a break, so the tool is not left to infer the kind of release.
    check.args(["semver-checks", "--all-features", "--release-type=minor", "--baseline-root"]);
    // It builds each version of each crate in a project of its own. These share their dependencies.
    check.arg(tree).env("CARGO_BUILD_BUILD_DIR", cargo::root().join("target/releases/build"));
    for folder in crate_folders(tree)? {
        check.args(["--package", programs::package_name(&programs::manifest(&folder)?)?]);
    }
    crate::run(&mut check)
}

fn crate_folders(tree: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(tree.join("crates"))?.map(|entry| Ok(entry?.path())).collect()
}

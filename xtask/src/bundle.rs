//! Packing the suite for a GPU machine that has no Rust.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
};

use anyhow::{Result, ensure};

use crate::{cargo, gpu};

const LIMIT: u64 = 50_000_000;

pub(crate) fn write(folder: &Path) -> Result<()> {
    // Unoptimised libraries would make the bundle twice too large. The tests' own code can stay so,
    // and the crates' unit tests use no GPU.
    let tools = cargo::build(&["build", "--release", "--workspace", "--bins", "--examples"])?;
    let quick = "--config=profile.release.package.aten-tests.opt-level=0";
    let tests = gpu::test_programs(&["--release", "--workspace", "--test=*", quick])?;

    let staging = tempfile::tempdir()?;
    let tests = tests
        .iter()
        .map(|path| (path, Path::new("tests").join(path.file_name().unwrap_or_default())));
    let tools = tools.iter().map(|tool| (&tool.path, Path::new("bin").join(&tool.name)));
    for (from, to) in tests.chain(tools) {
        let to = staging.path().join(to);
        fs::create_dir_all(to.parent().expect("it is in a folder"))?;
        crate::run(Command::new("strip").arg("-o").arg(to).arg(from))?;
    }

    fs::create_dir_all(folder)?;
    let (archive, script) = (folder.join("programs.tar.xz"), folder.join("run"));
    // The programs share most of their code, which a long dictionary stores once.
    let mut tar = Command::new("tar");
    tar.env("XZ_OPT", "-1 --x86 --lzma2=preset=1,dict=128MiB")
        .args(["--sort=name", "-cJf"])
        .arg(&archive);
    crate::run(tar.arg("-C").arg(staging.path()).args(["bin", "tests"]))?;
    fs::write(&script, include_str!("bundle.sh"))?;
    fs::set_permissions(&script, Permissions::from_mode(0o755))?;

    let size = fs::metadata(&archive)?.len();
    ensure!(size < LIMIT, "the bundle has {size} bytes, and may have {LIMIT}");
    println!(
        "{}: {:.1} MB. `{} help` lists its commands.",
        folder.display(),
        size as f64 / 1e6,
        script.display()
    );
    Ok(())
}

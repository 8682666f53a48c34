//! `test-install`: each crate alone, as a dependency of a new project outside the checkout, and the
//! command as `cargo install` gives it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use crate::cargo;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Take the newest versions of the dependencies, and not those of Cargo.lock
    #[arg(long)]
    latest: bool,
    /// Take each crate from git too, and the command from the checkout. Otherwise git gives only the
    /// command, which needs most of the crates
    #[arg(long)]
    every_source: bool,
}

/// Each package, and its folder under `crates`.
const CRATES: [(&str, &str); 10] = [
    ("c10-core", "c10-core"),
    ("aten-philox", "philox"),
    ("hip-rt", "hip-rt"),
    ("c10-cuda", "c10-cuda"),
    ("aten", "aten"),
    ("c10d", "c10d"),
    ("aten-nn-derive", "aten-nn-derive"),
    ("aten-nn", "aten-nn"),
    ("aten-export", "aten-export"),
    ("aten-cli", "aten-cli"),
];
const GPU_CODE: [&str; 3] = ["cudarc", "hip-rt", "c10-cuda"];

/// A second panic handler does not compile, so this does only if nothing links `std`.
const NO_STD: &str = r"#![no_std]
#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! { loop {} }
pub fn fill(words: &mut [u32]) { philox::Philox4x32::new(1, 0, 0).fill(words) }
";

const CPU_ONLY: &str = r#"fn main() -> aten::Result<()> {
    assert_eq!(aten::arange(5, aten::Device::CPU)?.sum()?.item::<i64>()?, 10);
    let refusal = aten::ones([1], aten::Device::CUDA).unwrap_err();
    assert!(refusal.to_string().contains("without the `cuda` feature"));
    Ok(())
}
"#;

pub(crate) fn run(Args { latest, every_source }: Args) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let version = env!("CARGO_PKG_VERSION");
    let url = format!("file://{}", cargo::root().display());
    let sources = [
        ("cargo package's output", format!("version = {version:?}"), package(folder.path())?),
        ("git", format!("git = {url:?}"), String::new()),
    ];
    let count = 1 + usize::from(every_source);
    for (origin, source, patches) in &sources[..count] {
        let project = Project { folder: folder.path().join("project"), source, patches, latest };
        // The derive is used only through aten-nn, and the command is no library.
        let is_library = |name| !matches!(name, "aten-nn-derive" | "aten-cli");
        for (name, subfolder) in CRATES.into_iter().filter(|&(name, _)| is_library(name)) {
            eprintln!("{name}, from {origin}");
            let readme = cargo::root().join("crates").join(subfolder).join("README.md");
            project.write(name, true, "main.rs", &first_example(&readme)?)?;
            crate::run(&mut project.cargo("run"))?;
            if matches!(name, "c10-core" | "aten-philox") {
                project.check_no_gpu_code()?;
            }
        }
        eprintln!("aten-philox and aten without their default features, from {origin}");
        project.write("aten-philox", false, "lib.rs", NO_STD)?;
        crate::run(&mut project.cargo("build"))?;
        project.write("aten", false, "main.rs", CPU_ONLY)?;
        project.check_no_gpu_code()?;
        crate::run(&mut project.cargo("run"))?;
    }
    for source in &[&["--git", &url, "aten-cli"][..], &["--path", "crates/aten-cli"]][..count] {
        eprintln!("the command, from cargo install {}", source.join(" "));
        check_command(folder.path(), source, latest)?;
    }
    println!("each crate works alone, and the command installs");
    Ok(())
}

/// Installs the command in `folder`, and runs a model there.
fn check_command(folder: &Path, source: &[&str], latest: bool) -> Result<()> {
    // With the projects' profile and target folder, the dependencies that they built are reused.
    let mut install = builder("install");
    install.args(source).args(["--debug", "--config", "profile.dev.debug=false", "--force"]);
    crate::run(install.args((!latest).then_some("--locked")).arg("--root").arg(folder))?;

    fs::copy(cargo::root().join("tests/tests/export/programs/language.pt2"), folder.join("a.pt2"))?;
    let mut run = Command::new(folder.join("bin/aten"));
    let output = run.current_dir(folder).args(["run", "a.pt2"]).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout)?;
    ensure!(printed.contains("(logits): float32"), "the command printed {printed:?}");
    Ok(())
}

/// Cargo, with the one target folder that all these builds share.
fn builder(verb: &str) -> Command {
    let mut command = cargo::cargo();
    command.args([verb, "--quiet"]).env("CARGO_INCREMENTAL", "0");
    command.env("CARGO_TARGET_DIR", cargo::root().join("target/install"));
    command
}

/// Packs the crates and unpacks them in `folder`. The result makes them stand in for the registry's.
fn package(folder: &Path) -> Result<String> {
    let mut pack = cargo::cargo();
    pack.args(["package", "--quiet", "--no-verify", "--allow-dirty", "--target-dir"]).arg(folder);
    crate::run(pack.args(CRATES.map(|(name, _)| format!("--package={name}"))))?;
    let mut patches = String::from("[patch.crates-io]\n");
    for (name, _) in CRATES {
        let stem = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let mut unpack = Command::new("tar");
        crate::run(unpack.current_dir(folder).args(["-xmf", &format!("package/{stem}.crate")]))?;
        for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
            ensure!(folder.join(&stem).join(file).is_file(), "the package {name} has no {file}");
        }
        patches += &format!("{name} = {{ path = {:?} }}\n", folder.join(stem));
    }
    Ok(patches)
}

fn first_example(page: &Path) -> Result<String> {
    let text = fs::read_to_string(page)?;
    let code = text.split_once("```rust\n").and_then(|(_, rest)| rest.split_once("```"));
    Ok(code.with_context(|| format!("{} has no example", page.display()))?.0.to_owned())
}

struct Project<'a> {
    folder: PathBuf,
    /// What the manifest says of where the dependency is.
    source: &'a str,
    patches: &'a str,
    latest: bool,
}

impl Project<'_> {
    /// Starts over, with one dependency and one source file.
    fn write(&self, dependency: &str, defaults: bool, file: &str, code: &str) -> Result<()> {
        let Self { folder, source, patches, latest } = self;
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("src").join(file), code)?;
        let manifest = format!(
            "[package]\nname = \"project\"\nedition = \"2024\"\n[profile.dev]\ndebug = false\n\
             [dependencies]\n{dependency} = {{ {source}, default-features = {defaults} }}\n{patches}"
        );
        fs::write(folder.join("Cargo.toml"), manifest)?;
        if !latest {
            fs::copy(cargo::root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
        }
        Ok(())
    }

    fn cargo(&self, verb: &str) -> Command {
        let mut command = builder(verb);
        command.current_dir(&self.folder).env_remove("HIP_RT_KERNEL_PATH");
        // An empty cache shows that the kernels and their headers came along.
        command.env("HIP_RT_CACHE_DIR", self.folder.join("kernels"));
        command
    }

    fn check_no_gpu_code(&self) -> Result<()> {
        let tree = self.cargo("tree").args(["--prefix", "none"]).output()?;
        ensure!(tree.status.success(), "{}", String::from_utf8_lossy(&tree.stderr));
        let tree = String::from_utf8(tree.stdout)?;
        let found = tree.lines().find(|line| GPU_CODE.iter().any(|&name| line.starts_with(name)));
        found.map_or(Ok(()), |line| Err(anyhow::anyhow!("it pulls in {line}")))
    }
}

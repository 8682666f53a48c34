//! Calling cargo, and finding what it built.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The workspace's folder.
pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

/// The cargo that runs us, in the workspace.
pub(crate) fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(root());
    command
}

/// A program that cargo built.
pub(crate) struct Program {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    pub(crate) is_test: bool,
    /// That of its package.
    pub(crate) manifest: PathBuf,
}

/// Runs a cargo command that builds, and lists its programs.
pub(crate) fn build(args: &[&str]) -> Result<Vec<Program>> {
    let mut command = cargo();
    command.args(args).arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit());
    let output = command.output().context("cannot run cargo")?;
    ensure!(output.status.success(), "cargo {} failed", args.join(" "));
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let program = |message: &Value| {
        Some(Program {
            name: message["target"]["name"].as_str()?.to_owned(),
            path: message["executable"].as_str()?.into(),
            is_test: message["profile"]["test"].as_bool()?,
            manifest: message["manifest_path"].as_str()?.into(),
        })
    };
    Ok(messages.collect::<Result<Vec<_>, _>>()?.iter().filter_map(program).collect())
}

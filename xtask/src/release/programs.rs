//! A release's tests, examples and commands, built against today's crates.
//!
//! The release's workspace is changed in place: its dependencies on its own crates point here, and
//! each of those crates shrinks to a package that has only its tests and examples.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use toml::{Table, Value, toml};

use super::crate_folders;
use crate::cargo::{cargo, root};

pub(super) fn run(tree: &Path, outdated_tests: &[&str]) -> Result<()> {
    depend_on_todays_crates(tree)?;
    for folder in crate_folders(tree)? {
        keep_only_programs(&folder)?;
    }
    fs::copy(root().join("Cargo.lock"), tree.join("Cargo.lock"))?;

    let in_release = |args: &[&str]| {
        let mut command = cargo();
        // One target folder, so that the other dependencies are built once.
        command.current_dir(tree).env("CARGO_TARGET_DIR", root().join("target"));
        command.env("CARGO_INCREMENTAL", "0").args(args);
        command
    };
    crate::run(&mut in_release(&["check", "--workspace", "--all-targets"]))?;
    let mut test = in_release(&["test", "--quiet", "--no-fail-fast", "--"]);
    crate::run(test.args(outdated_tests.iter().flat_map(|name| ["--skip", name])))
}

fn depend_on_todays_crates(tree: &Path) -> Result<()> {
    let mut workspace = manifest(tree)?;
    let dependencies = table(table(&mut workspace, "workspace"), "dependencies");
    for dependency in dependencies.iter_mut().filter_map(|(_, value)| value.as_table_mut()) {
        if let Some(Value::String(path)) = dependency.get_mut("path") {
            *path = root().join(&path).display().to_string();
            dependency.remove("version");
        }
    }
    Ok(fs::write(tree.join("Cargo.toml"), workspace.to_string())?)
}

fn keep_only_programs(folder: &Path) -> Result<()> {
    let mut manifest = manifest(folder)?;
    let name = package_name(&manifest)?.to_owned();
    table(&mut manifest, "package")["name"] = format!("released-{name}").into();

    // The programs may use what the crate did, and each feature now turns on today's.
    let dependencies = table(&mut manifest, "dependencies");
    dependencies.retain(|_, dependency| dependency.get("optional").is_none());
    dependencies.insert(name.clone(), toml!(workspace = true).into());
    for (feature, enables) in table(&mut manifest, "features") {
        *enables = vec![format!("{name}/{feature}")].into();
    }

    manifest.remove("lib");
    fs::remove_dir_all(folder.join("src"))?;
    fs::create_dir(folder.join("src"))?;
    fs::write(folder.join("src/lib.rs"), "//! The crate itself is today's.\n")?;
    Ok(fs::write(folder.join("Cargo.toml"), manifest.to_string())?)
}

pub(super) fn manifest(folder: &Path) -> Result<Table> {
    Ok(fs::read_to_string(folder.join("Cargo.toml"))?.parse()?)
}

pub(super) fn package_name(manifest: &Table) -> Result<&str> {
    let name = manifest.get("package").and_then(|package| package.get("name")?.as_str());
    name.context("a crate's manifest has no name")
}

/// The table under `key`, which is added if it is missing.
fn table<'a>(parent: &'a mut Table, key: &str) -> &'a mut Table {
    let value = parent.entry(key).or_insert_with(|| Table::new().into());
    value.as_table_mut().expect("cargo accepted the manifest")
}

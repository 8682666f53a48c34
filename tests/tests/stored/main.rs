//! What users stored with a release opens whole, and a format changes only with its version.
//!
//! The folder `v1` holds version 1 of each format, as the release that brought it wrote it from the
//! `write` functions here. Those files never change. A new version of a format gets a new folder,
//! whose files a run with `ATEN_STORE_IN=FOLDER` writes, and the old files must still open.

mod generators;
mod sharded;
mod tensors;
mod training;

use std::{env, fs, path::Path};

use tempfile::TempDir;

/// The names and bytes of stored files.
type Files = &'static [(&'static str, &'static [u8])];

/// Builds files into the test program, which also runs where the repository is not.
macro_rules! files {
    ($folder:literal: $($name:literal),+ $(,)?) => {
        &[$(($name, include_bytes!(concat!($folder, "/", $name)))),+]
    };
}
use files;

fn unpack(files: Files) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
    }
    folder
}

/// Checks that `write` still makes these very files.
#[track_caller]
fn assert_writes(files: Files, write: fn(&Path) -> anyhow::Result<()>) {
    if let Some(folder) = env::var_os("ATEN_STORE_IN") {
        write(folder.as_ref()).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    write(folder.path()).unwrap();
    assert_written(files, folder.path());
}

#[track_caller]
fn assert_written(files: Files, folder: &Path) {
    for &(name, bytes) in files {
        let written = fs::read(folder.join(name)).unwrap();
        assert!(written == bytes, "{name} is written differently, so its format has changed");
    }
}

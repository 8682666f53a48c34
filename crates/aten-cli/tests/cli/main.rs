//! Tests of the `aten` command, which run it as a user does.

/// Puts a file from `tests/tests` into a [`Folder`], under its own name.
macro_rules! fixture {
    ($folder:expr, $($path:literal),+) => {{$(
        let name = $path.rsplit('/').next().unwrap();
        $folder.write(name, include_bytes!(concat!("../../../../tests/tests/", $path)));
    )+}};
}

mod bench;
mod convert;
mod diff;
mod inspect;
mod run;
mod usage;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use aten::{Device, Element, Tensor, safetensors};

/// An empty folder to run the command in.
struct Folder(tempfile::TempDir);

/// What the command printed.
struct Printed {
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn save(&self, name: &str, tensors: impl IntoIterator<Item = (impl AsRef<str>, Tensor)>) {
        safetensors::save(self.path(name), tensors).unwrap();
    }

    fn load(&self, name: &str) -> BTreeMap<String, Tensor> {
        safetensors::load(self.path(name), Device::CPU).unwrap()
    }

    fn files(&self) -> Vec<PathBuf> {
        let mut files =
            Vec::from_iter(fs::read_dir(self.path("")).unwrap().map(|f| f.unwrap().path()));
        files.sort();
        files
    }

    /// The command with the words of `line`. Its GPU is the emulated one, unless the environment names
    /// a back end.
    fn command(&self, line: &str) -> Command {
        // The second place is where a bundle for another machine has it.
        let built = Some(PathBuf::from(env!("CARGO_BIN_EXE_aten"))).filter(|path| path.exists());
        let bundled = || env::current_exe().unwrap().with_file_name("../bin/aten");
        let mut command = Command::new(built.unwrap_or_else(bundled));
        command.current_dir(self.path("")).args(line.split_whitespace());
        command.env("HIP_RT_BACKEND", env::var_os("HIP_RT_BACKEND").unwrap_or("emulated".into()));
        command
    }

    /// Runs the command, which must end with this status.
    #[track_caller]
    fn ends(&self, status: i32, line: &str) -> Printed {
        let output = self.command(line).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(output.status.code(), Some(status), "aten {line}\n{out}{err}");
        Printed { out, err }
    }

    /// Runs the command, which must succeed with no warning, and gives what it printed.
    #[track_caller]
    fn ok(&self, line: &str) -> String {
        let Printed { out, err } = self.ends(0, line);
        assert_eq!(err, "", "aten {line}");
        out
    }

    /// Runs the command, which must fail with this status, name the cause, and leave no new file.
    #[track_caller]
    fn fails(&self, status: i32, line: &str, cause: &str) {
        let before = self.files();
        let Printed { out, err } = self.ends(status, line);
        assert!(err.starts_with("error: ") && !err.contains(".rs:"), "aten {line}\n{err}");
        has(&err, &[cause]);
        assert_eq!((out, self.files()), (String::new(), before), "aten {line}");
    }
}

fn vector<T: Element>(values: &[T]) -> Tensor {
    Tensor::from_slice(values, [values.len() as i64]).unwrap()
}

/// Checks that `text` has each part, whatever the widths of its columns.
#[track_caller]
fn has(text: &str, parts: &[&str]) {
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    for part in parts {
        assert!(words.contains(part), "{part:?} is not in:\n{text}");
    }
}

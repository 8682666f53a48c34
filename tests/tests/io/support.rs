//! Scratch files, and comparing what comes out of them.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use aten::{Device, ErrorKind, ScalarType, Tensor};
use aten_tests::conform::ops::to_bytes;
use tempfile::TempDir;

/// The name and bytes of a file that `fixtures/make.py` wrote.
macro_rules! fixture {
    ($name:literal) => {
        ($name, include_bytes!(concat!("fixtures/", $name)).as_slice())
    };
}
pub(super) use fixture;

/// The name and bytes of a file that `fixtures/checkpoints/make.py` wrote.
macro_rules! checkpoint {
    ($name:literal) => {
        ($name, include_bytes!(concat!("fixtures/checkpoints/", $name)).as_slice())
    };
}
pub(super) use checkpoint;

pub(super) struct Folder(TempDir);

impl Folder {
    pub(super) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(super) fn put(&self, (name, bytes): (&str, &[u8])) -> PathBuf {
        fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    pub(super) fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

/// The tensor that the fixtures hold.
pub(super) fn ramp(dtype: ScalarType) -> Tensor {
    Tensor::from_slice(&[0_i64, 1, 2, 3, 4, 5], [2, 3]).unwrap().to(dtype).unwrap()
}

/// What makes two tensors the same to a file.
pub(super) fn contents(tensor: &Tensor) -> (ScalarType, Vec<i64>, Vec<u8>) {
    (tensor.dtype(), tensor.sizes().into(), to_bytes(tensor).unwrap())
}

/// Checks that there are `count` tensors, each the ramp of the dtype that it is named after.
#[track_caller]
pub(super) fn assert_ramps(tensors: &BTreeMap<String, Tensor>, count: usize, device: Device) {
    assert_eq!(tensors.len(), count);
    for (name, tensor) in tensors {
        assert_eq!(tensor.device(), device);
        assert_eq!(contents(tensor), contents(&ramp(name.parse().unwrap())));
    }
}

/// Checks that the error names the file and the cause.
#[track_caller]
pub(super) fn assert_fails(
    result: aten::Result<impl Debug>,
    path: &Path,
    kind: ErrorKind,
    cause: &str,
) {
    let error = result.unwrap_err();
    let message = error.to_string();
    assert!(message.contains(path.to_str().unwrap()) && message.contains(cause), "{message}");
    assert_eq!(error.kind(), kind, "{message}");
}

/// Checks that every shorter file is refused, and that no changed byte makes `load` panic.
pub(super) fn assert_survives_damage<T: Debug>(
    (name, bytes): (&str, &[u8]),
    load: impl Fn(&Path) -> aten::Result<T>,
) {
    let folder = Folder::new();
    for at in (0..bytes.len()).step_by(bytes.len() / 300 + 1) {
        let path = folder.put((name, &bytes[..at]));
        assert_fails(load(&path), &path, ErrorKind::Format, "");
        for byte in [b'9', 0x7f, 0xff] {
            folder.put((name, &[&bytes[..at], &[byte], &bytes[at + 1..]].concat()));
            if let Err(error) = load(&path) {
                assert!(error.to_string().contains(name), "byte {at}: {error}");
            }
        }
    }
}

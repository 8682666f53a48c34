//! The recorded programs and answers, and edited copies of the files.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::fs::File;
use std::io::{Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use aten::{CloseOptions, Device, ErrorKind, Result, ScalarType, Tensor, safetensors};
use aten_export::{LoadOptions, Program, Value};
use tempfile::NamedTempFile;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

pub(crate) const GRAPH: &str = "archive/models/model.json";
pub(crate) const WEIGHTS: &str = "archive/data/weights/model_weights_config.json";

pub(crate) fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/export/programs")
}

pub(crate) fn path(name: &str) -> PathBuf {
    folder().join(format!("{name}.pt2"))
}

#[track_caller]
pub(crate) fn load(name: &str, device: Device) -> Result<Program> {
    Program::load(path(name), device)
}

/// The options with the two ops of the program `custom`.
pub(crate) fn with_demo_ops(options: LoadOptions) -> LoadOptions {
    let scale = |arguments: &[Value]| match arguments {
        [Value::Tensor(x), Value::Scalar(factor), Value::Scalar(shift)] => {
            Ok(x.mul(*factor)?.add(*shift)?.into())
        }
        _ => Err(aten::Error::new(ErrorKind::InvalidArgument, "not scale's arguments")),
    };
    let bump = |arguments: &[Value]| match arguments {
        [Value::Tensor(x), Value::Scalar(by)] => x.add_(*by).and(Ok(Value::None)),
        _ => Err(aten::Error::new(ErrorKind::InvalidArgument, "not bump's arguments")),
    };
    let options = options.with_op("demo::scale", ["x", "factor", "shift"], scale);
    options.with_op("torch.ops.demo.bump.default", ["x", "by"], bump)
}

/// Copies of the tensors of one part of a recorded call, by their keys.
pub(crate) fn recorded(name: &str, call: usize, part: &str) -> BTreeMap<String, Tensor> {
    static ANSWERS: LazyLock<BTreeMap<String, Tensor>> = LazyLock::new(|| {
        safetensors::load(folder().join("answers.safetensors"), Device::CPU).unwrap()
    });
    let prefix = format!("{}/{call}/{part}/", name.trim_end_matches(".core"));
    let own = |(key, tensor): (&String, &Tensor)| {
        Some((key.strip_prefix(&prefix)?.to_owned(), tensor.deep_clone().unwrap()))
    };
    ANSWERS.iter().filter_map(own).collect()
}

pub(crate) fn inputs(name: &str, call: usize, device: Device) -> Vec<Tensor> {
    recorded(name, call, "inputs").values().map(|tensor| tensor.to(device).unwrap()).collect()
}

#[track_caller]
pub(crate) fn assert_agree(got: &Tensor, expected: &Tensor, case: impl Debug) {
    assert_eq!((got.dtype(), got.sizes()), (expected.dtype(), expected.sizes()), "{case:?}");
    let tolerance = if got.dtype().is_reduced_floating_point() { 2e-2 } else { 1e-4 };
    assert_within(got, expected, tolerance, case);
}

#[track_caller]
pub(crate) fn assert_within(got: &Tensor, expected: &Tensor, tolerance: f64, case: impl Debug) {
    let wide = |x: &Tensor| x.detach().to(Device::CPU).unwrap().to(ScalarType::Double).unwrap();
    let options = CloseOptions::new().with_rtol(tolerance).with_atol(tolerance);
    let (got, expected) = (wide(got), wide(expected));
    assert!(got.allclose_with(&expected, options).unwrap(), "{case:?}: {got} is not {expected}");
}

/// Compares tensors with a numbered part of a recorded call.
#[track_caller]
pub(crate) fn assert_recorded(got: &[Tensor], name: &str, call: usize, part: &str) {
    let expected = recorded(name, call, part);
    assert_eq!(got.len(), expected.len(), "{name} {call} {part}");
    for (got, (key, expected)) in got.iter().zip(&expected) {
        assert_agree(got, expected, (name, call, part, key));
    }
}

/// Asserts an error of this kind whose message has each of the phrases.
#[track_caller]
pub(crate) fn assert_error<T: Debug>(result: Result<T>, kind: ErrorKind, phrases: &[&str]) {
    let error = result.unwrap_err();
    let message = error.to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{phrases:?} in: {message}");
    assert_eq!(error.kind(), kind, "{message}");
    assert!(error.location().file().contains("tests/export/"), "{message}");
}

/// The members of an archive, for editing.
#[derive(Clone)]
pub(crate) struct Members(pub(crate) BTreeMap<String, Vec<u8>>);

impl Members {
    pub(crate) fn of(name: &str) -> Self {
        let mut archive = ZipArchive::new(File::open(path(name)).unwrap()).unwrap();
        let indices = 0..archive.len();
        let member = |index| {
            let (mut member, mut bytes) = (archive.by_index(index).unwrap(), Vec::new());
            member.read_to_end(&mut bytes).unwrap();
            (String::from_utf8_lossy(member.name_raw()).into_owned(), bytes)
        };
        Self(indices.map(member).collect())
    }

    pub(crate) fn text(&self, name: &str) -> &str {
        str::from_utf8(&self.0[name]).unwrap()
    }

    pub(crate) fn with(mut self, name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        self.0.insert(name.into(), bytes.into());
        self
    }

    pub(crate) fn without(mut self, name: &str) -> Self {
        self.0.remove(name).unwrap();
        self
    }

    #[track_caller]
    pub(crate) fn replace(self, name: &str, old: &str, new: &str) -> Self {
        assert!(self.text(name).contains(old), "{name} has no {old}");
        let text = self.text(name).replace(old, new);
        self.with(name, text)
    }

    /// The same program, as an export on a GPU writes it.
    pub(crate) fn exported_on_gpu(mut self) -> Self {
        for (_, bytes) in self.0.iter_mut().filter(|(name, _)| name.ends_with(".json")) {
            let text = str::from_utf8(bytes).unwrap();
            let text = text.replace(r#""cpu", "index": null"#, r#""cuda", "index": 3"#);
            *bytes = text.replace(r#""as_string": "cpu""#, r#""as_string": "cuda""#).into();
        }
        self
    }

    pub(crate) fn zipped(&self) -> Vec<u8> {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
        for (name, bytes) in &self.0 {
            archive.start_file(name, options).unwrap();
            archive.write_all(bytes).unwrap();
        }
        archive.finish().unwrap().into_inner()
    }

    /// Loads them from a file that is then deleted.
    #[track_caller]
    pub(crate) fn load(&self, device: Device) -> Result<Program> {
        Program::load(file(&self.zipped()), device)
    }
}

pub(crate) fn file(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

//! aten-nn, mostly against the scenarios of `tests/reference/record_training.py`.

mod data;
mod layers;
mod module;
mod optim;
mod resume;

use aten::{Device, ErrorKind, Result, ScalarType, Tensor};
use serde::de::DeserializeOwned;

fn recorded<T: DeserializeOwned>(name: &str) -> T {
    let lines = include_str!("../../reference/training-cpu.jsonl").lines();
    let mut all =
        lines.map(|line| serde_json::from_str::<(String, serde_json::Value)>(line).unwrap());
    serde_json::from_value(all.find(|line| line.0 == name).expect("it was recorded").1).unwrap()
}

fn numbers(tensors: impl IntoIterator<Item = impl AsRef<Tensor>>) -> Vec<f64> {
    let read =
        |tensor: &Tensor| tensor.detach().to(Device::CPU)?.to(ScalarType::Double)?.to_vec::<f64>();
    tensors.into_iter().flat_map(|tensor| read(tensor.as_ref()).unwrap()).collect()
}

#[track_caller]
fn assert_recorded(name: &str, got: &[f64], tolerance: f64) {
    let wanted: Vec<f64> = recorded(name);
    assert_eq!(got.len(), wanted.len(), "{name}");
    for (at, (got, wanted)) in got.iter().zip(wanted).enumerate() {
        assert!(
            (got - wanted).abs() <= tolerance * wanted.abs().max(1.0),
            "{name}: number {at} is {got}, not {wanted}"
        );
    }
}

/// Checks that a call in the caller's own file failed, with these words in its message.
#[track_caller]
fn assert_refused<T>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.err().expect("it should have failed");
    assert_eq!(error.kind(), kind, "{error}");
    assert_eq!(error.location().file(), std::panic::Location::caller().file(), "{error}");
    words
        .iter()
        .for_each(|part| assert!(error.to_string().contains(part), "{error} lacks {part:?}"));
}

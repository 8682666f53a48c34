//! How the API reads: what arguments may be, ways in and out, and what errors show.

mod arguments;
mod errors;
mod loans;
mod outputs;
mod values;

use std::fmt::Debug;

use aten::{Device, ErrorKind, Result, ScalarType, Tensor};

/// The elements in row-major order.
fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.to((Device::CPU, ScalarType::Double)).unwrap().to_vec().unwrap()
}

/// Requires an error of this kind whose message has `text`.
#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, text: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "got {error:?}");
}

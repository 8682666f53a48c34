//! Gradients: autograd's rules, its errors, and every op against PyTorch.

mod bad_input;
mod checkpoint;
mod function;
mod hooks;
mod kernels;
mod precision;
mod programs;
mod recorded;
mod rules;
mod streams;

use aten::{Device, ErrorKind, Generator, Result, ScalarType, Tensor};

/// A float64 leaf with these values.
fn leaf(values: &[f64], device: Device) -> Tensor {
    let tensor = Tensor::from_slice(values, [values.len() as i64]).unwrap();
    tensor.to(device).unwrap().with_requires_grad(true).unwrap()
}

/// A leaf of normal numbers, which are the same on every device.
fn normal(sizes: &[i64], seed: u64, dtype: ScalarType, device: Device) -> Tensor {
    let tensor =
        aten::randn_with(sizes, ScalarType::Double, &Generator::with_seed(Device::CPU, seed));
    tensor.unwrap().to(dtype).unwrap().to(device).unwrap().with_requires_grad(true).unwrap()
}

fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.detach().to(Device::CPU).unwrap().to(ScalarType::Double).unwrap().to_vec().unwrap()
}

#[track_caller]
fn grad(tensor: &Tensor) -> Vec<f64> {
    values(&tensor.grad().expect("it has a gradient"))
}

/// Checks that every element is within `share` of the greatest that is wanted.
#[track_caller]
fn assert_near(got: &Tensor, wanted: &Tensor, share: f64) {
    assert_eq!(got.sizes(), wanted.sizes());
    let (got, wanted) = (values(got), values(wanted));
    let limit = share * wanted.iter().fold(0.0, |most, value| value.abs().max(most));
    let stray =
        got.iter().zip(&wanted).position(|(a, b)| (a - b).is_nan() || (a - b).abs() > limit);
    assert_eq!(stray.map(|at| (at, got[at], wanted[at])), None, "the limit is {limit:e}");
}

/// Checks that a call on the caller's own line failed, with these words in its message.
#[track_caller]
fn assert_refused<T>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.err().expect("it should have failed");
    assert_eq!(error.kind(), kind, "{error}");
    assert_eq!(error.location().file(), std::panic::Location::caller().file(), "{error}");
    words
        .iter()
        .for_each(|part| assert!(error.to_string().contains(part), "{error} lacks {part:?}"));
}

/// How a message names the line that is `above` the caller's.
#[track_caller]
fn line(above: u32) -> String {
    let here = std::panic::Location::caller();
    format!("{}:{}:", here.file(), here.line() - above)
}

//! Seeded tensors, and comparisons of a tensor with plain numbers.

use aten::{Device, ErrorKind, Result, ScalarType, Tensor};

/// The floating-point dtypes that ops compute on.
pub const FLOATS: [ScalarType; 4] =
    [ScalarType::Float, ScalarType::BFloat16, ScalarType::Half, ScalarType::Double];

/// Numbers from -1 to 1 that depend only on the seed.
pub fn noise(count: usize, seed: u64) -> Vec<f64> {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let next = |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    };
    (0..count).map(next).collect()
}

/// A tensor of these values.
pub fn tensor(values: &[f64], sizes: &[i64], dtype: ScalarType, device: Device) -> Tensor {
    Tensor::from_slice(values, sizes).and_then(|tensor| tensor.to(dtype)?.to(device)).unwrap()
}

/// A tensor of [`noise`].
pub fn random(sizes: &[i64], seed: u64, dtype: ScalarType, device: Device) -> Tensor {
    tensor(&noise(sizes.iter().product::<i64>() as usize, seed), sizes, dtype, device)
}

/// The elements, in row-major order.
pub fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.to(Device::CPU).and_then(|tensor| tensor.to(ScalarType::Double)?.to_vec()).unwrap()
}

/// The elements of `tensor`, broadcast to `sizes`.
pub fn broadcast(tensor: &Tensor, sizes: &[i64]) -> Vec<f64> {
    values(&tensor.expand(sizes).unwrap())
}

/// A few roundings of `dtype`.
pub fn precision(dtype: ScalarType) -> f64 {
    match dtype {
        ScalarType::BFloat16 => 1e-2,
        ScalarType::Half => 1.5e-3,
        ScalarType::Float => 2e-6,
        ScalarType::Double => 1e-13,
        _ => 0.0,
    }
}

/// Allows the dtype's precision, relative to each expected value or to `floor` if that is more.
#[track_caller]
pub fn assert_close(got: &Tensor, expected: &[f64], floor: f64, case: impl std::fmt::Debug) {
    let (actual, precision) = (values(got), precision(got.dtype()));
    assert_eq!(actual.len(), expected.len(), "{case:?}: {got:?}");
    for (at, (&a, &e)) in actual.iter().zip(expected).enumerate() {
        let near = e.is_finite() && (a - e).abs() <= precision * e.abs().max(floor);
        let close = near || a == e || (a.is_nan() && e.is_nan());
        assert!(close, "{case:?}: element {at} of {got:?} is {a}, not {e}");
    }
}

/// Expects an error of this kind whose message has this text in it.
#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(message), "{error:?}");
}

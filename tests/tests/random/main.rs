//! Random ops and generators.

mod bad_input;
mod custom_kernels;
mod failures;
mod generators;
mod graphs;
mod recorded;
mod same_everywhere;
mod zero_weights;

use aten::{Result, ScalarType, Tensor};

/// The elements of any real tensor.
fn values(tensor: &Tensor) -> Result<Vec<f64>> {
    tensor.to(aten::Device::CPU)?.to(ScalarType::Double)?.to_vec()
}

//! Pooling in one to three dimensions.
//!
//! Every kind describes its [windows](windows::Windows) in one way, so each device has one kernel for
//! maxima, one for averages, and one for the gradient of each.

mod cpu;
mod fractional;
#[cfg(feature = "cuda")]
mod gpu;
mod grid;
mod methods;
mod options;
mod positions;
mod primitives;
mod windows;

use std::borrow::Cow;

pub use self::fractional::FractionalPoolOptions;
pub use self::methods::{
    adaptive_avg_pool2d_backward, avg_pool2d_backward, max_pool2d_with_indices_backward,
};
pub use self::options::PoolOptions;
use crate::base::op::Op;
use crate::tensor::Precision;
use crate::{Result, Tensor};

#[cfg(feature = "cuda")]
pub(super) static KERNELS: &[&crate::gpu::Kernels] = &[&gpu::KERNELS];

/// The input as autocast gives it to an op, which may be on the CPU's list for float32.
fn autocast(op: Op, input: &Tensor, is_listed: bool) -> Result<Cow<'_, Tensor>> {
    match is_listed && input.is_cpu() {
        true => Precision::Full.cast(op, input),
        false => Ok(Cow::Borrowed(input)),
    }
}

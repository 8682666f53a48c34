//! Reductions and scans.
//!
//! A reduction is one file, such as `prod.rs`. It has the public methods, an `impl Reduction` with
//! its derivative, the CPU's reducer in Rust and the GPU's in C++, whose kernels are also listed below. The rest is
//! shared, and knows no particular reduction: `reduction` has the primitive, `plan` divides the
//! elements into groups, and `cpu` and `gpu` take a reducer through them.
//!
//! Note [Reductions repeat]
//!
//! The order in which a reduction or a scan combines elements depends on the tensor's layout
//! alone: never on timing, on the number of threads, or on the size of the GPU. So a result is the
//! same from run to run. The CPU and the GPU have different orders, and may round differently.

mod assert;
mod close;
mod count;
mod covariance;
mod cpu;
mod difference;
mod extreme;
#[cfg(feature = "cuda")]
mod gpu;
mod hash;
mod integral;
mod length;
mod logsumexp;
mod nan;
mod norm;
mod options;
mod pairs;
mod plan;
mod position;
mod prod;
mod reduced;
mod reduction;
mod scan;
mod sum;
mod variance;

pub use self::close::CloseOptions;
pub use self::covariance::CovOptions;
pub use self::difference::{DiffOptions, GradientOptions};
pub use self::integral::TrapezoidOptions;
pub use self::length::{DistOptions, NormalizeOptions};
pub use self::options::{NormOptions, ReduceOptions, VarOptions};
pub use self::scan::ScanOptions;

/// Every GPU kernel of these ops.
#[cfg(feature = "cuda")]
pub(super) static KERNELS: &[&crate::gpu::Kernels] = &[
    &assert::ASSERT,
    &count::GPU.kernels,
    &hash::GPU.kernels,
    &logsumexp::GPU.kernels,
    &norm::GPU.kernels,
    &position::GPU.kernels,
    &prod::GPU.kernels,
    &sum::GPU.kernels,
    &variance::GPU.kernels,
    &scan::gpu::SCAN,
];

/// The dtype of a quotient of numbers of `dtype`.
fn fractional(dtype: crate::ScalarType) -> crate::ScalarType {
    if crate::base::dispatch::is_continuous(dtype) { dtype } else { crate::default_dtype() }
}

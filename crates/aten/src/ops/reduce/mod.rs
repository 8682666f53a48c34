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

mod close;
mod count;
mod cpu;
mod extreme;
#[cfg(feature = "cuda")]
mod gpu;
mod logsumexp;
mod norm;
mod options;
mod plan;
mod position;
mod prod;
mod reduced;
mod reduction;
mod scan;
mod sum;
mod variance;

pub use self::close::CloseOptions;
pub use self::options::{NormOptions, ReduceOptions, VarOptions};
pub use self::scan::ScanOptions;

/// Every GPU kernel of these ops.
#[cfg(feature = "cuda")]
pub(super) static KERNELS: &[&crate::gpu::Kernels] = &[
    &count::GPU.kernels,
    &logsumexp::GPU.kernels,
    &norm::GPU.kernels,
    &position::GPU.kernels,
    &prod::GPU.kernels,
    &sum::GPU.kernels,
    &variance::GPU.kernels,
    &scan::gpu::SCAN,
];

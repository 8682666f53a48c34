//! What CPU kernels are built from: locked access to elements, threads, SIMD and casts.

mod borrow;
pub(crate) mod cast;
mod copy;
pub(crate) mod math;
mod parallel;
pub(crate) mod pointwise;
mod simd;

pub(crate) use self::borrow::{Input, Locks, Shared, borrow};
pub(crate) use self::copy::copy;
pub use self::parallel::num_threads;
pub(crate) use self::parallel::{GRAIN, has_helpers, parallel_chunks, parallel_for};
pub(crate) use self::simd::vectorize;

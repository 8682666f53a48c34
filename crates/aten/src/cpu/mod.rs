//! What CPU kernels are built from: locked access to elements, threads, SIMD and casts.

mod borrow;
pub(crate) mod cast;
pub(crate) mod complex;
mod gemm;
pub(crate) mod lanes;
pub(crate) mod math;

pub(crate) use philox::vectorize;

pub(crate) use self::borrow::{Input, Locks, borrow};
pub(crate) use self::gemm::gemm;
pub(crate) use crate::base::parallel::{GRAIN, Shared, has_helpers, parallel_chunks, parallel_for};
pub(crate) use crate::base::pool::num_threads;

//! What CPU kernels are built from: locked access to elements, threads, SIMD and casts.

mod borrow;
pub(crate) mod cast;
pub(crate) mod complex;
pub(crate) mod gemm;
pub(crate) mod lanes;
pub(crate) mod math;
pub(crate) mod pairs;
mod scratch;
pub(crate) mod simd;

pub(crate) use philox::vectorize;

pub(crate) use self::borrow::{Input, Locks, borrow};
pub(crate) use self::scratch::with_scratch;
pub(crate) use crate::base::parallel::{GRAIN, Shared, parallel_chunks, parallel_for, pieces};
pub(crate) use crate::base::pool::free_threads;

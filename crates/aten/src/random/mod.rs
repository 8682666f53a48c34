//! Random ops and the default generators.
//!
//! An op draws in one of three ways. A CPU tensor gets the numbers of its generator, CPU or CUDA,
//! from philox's `Sampler`. A GPU tensor gets them from a kernel, with counters that philox's
//! `cuda` module works out and `reserve` takes from the generator.

mod dropout;
mod elementwise;
mod factories;
mod fill;
mod generators;
mod multinomial;
mod permutation;
#[cfg(feature = "cuda")]
mod reserve;

pub use philox::{Generator, GpuSize};

pub use self::dropout::DropoutOptions;
pub use self::elementwise::{normal, normal_with};
pub use self::factories::{
    rand, rand_like, rand_like_with, rand_with, randint, randint_like, randint_like_with,
    randint_with, randn, randn_like, randn_like_with, randn_with,
};
pub use self::generators::{
    RandomOptions, create_generator, default_generator, fork_rng, manual_seed,
};
pub use self::multinomial::MultinomialOptions;
pub use self::permutation::{randperm, randperm_with};
#[cfg(feature = "cuda")]
pub use self::reserve::PhiloxReservation;
use crate::{Error, ErrorKind};

/// The headers that these ops' kernels include.
#[cfg(feature = "cuda")]
const HEADERS: &[(&str, &str)] = &[
    ("random/pack.h", include_str!("kernels/pack.h")),
    ("random/weights.h", include_str!("kernels/weights.h")),
];

/// Every GPU kernel of these ops.
#[cfg(feature = "cuda")]
pub(crate) fn kernel_sources() -> Vec<hip_rt::compile::Source> {
    [
        dropout::gpu::KERNELS,
        elementwise::gpu::KERNELS,
        fill::gpu::KERNELS,
        multinomial::gpu::KERNELS,
        permutation::gpu::KERNELS,
        reserve::KERNELS,
    ]
    .concat()
    .into_iter()
    .flat_map(crate::cuda::Kernels::sources)
    .collect()
}

/// Keeps this thread from reading or changing a CUDA generator's state while it captures a graph.
#[cfg(feature = "cuda")]
pub(crate) fn capture_scope() -> philox::CaptureScope {
    philox::CaptureScope::enter()
}

impl From<philox::Error> for Error {
    fn from(error: philox::Error) -> Self {
        let kind = match error {
            philox::Error::WrongDevice { .. } => ErrorKind::Device,
            philox::Error::Capturing(_) => ErrorKind::Capture,
            philox::Error::InvalidState(_) => ErrorKind::Format,
            philox::Error::Dtype(_) => ErrorKind::Dtype,
            philox::Error::OutOfMemory(_) => ErrorKind::OutOfMemory,
            _ => ErrorKind::InvalidArgument,
        };
        Self::new(kind, error)
    }
}

/// `samples!(op, dtype, T => body)` evaluates `body` with `T` as the type of a dtype that can be
/// drawn.
macro_rules! samples {
    ($op:expr, $dtype:expr, $T:ident => $body:expr) => {
        match $dtype {
            $crate::ScalarType::UInt16 => {
                type $T = u16;
                $body
            }
            $crate::ScalarType::UInt32 => {
                type $T = u32;
                $body
            }
            $crate::ScalarType::UInt64 => {
                type $T = u64;
                $body
            }
            dtype => $crate::dispatch::dispatch!($op, dtype, compute, $T => $body),
        }
    };
}

use samples;

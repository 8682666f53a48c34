//! Random ops and the default generators.
//!
//! An op draws in one of three ways. A CPU tensor gets the numbers of its generator, CPU or CUDA,
//! from philox's `Sampler`. A GPU tensor gets them from a kernel, with counters that philox's
//! `cuda` module works out and `reserve` takes from the generator.
//!
//! Every public op runs inside one `drawing`, and its primitives carry the `Source` that this gives.
//! So if any step of a composite fails, the generator gets back what the earlier steps reserved.

mod bernoulli;
#[cfg(feature = "cuda")]
mod describe;
mod dropout;
mod factories;
mod fill;
mod generators;
mod multinomial;
mod noise;
mod normal;
mod permutation;
mod poisson;
#[cfg(feature = "cuda")]
mod reserve;

pub use philox::{Generator, GpuSize};

pub use self::dropout::DropoutOptions;
pub use self::factories::{
    rand, rand_like, rand_like_with, rand_with, randint, randint_like, randint_like_with,
    randint_with, randn, randn_like, randn_like_with, randn_with,
};
pub use self::generators::{
    RandomOptions, create_generator, default_generator, fork_rng, manual_seed,
};
pub use self::multinomial::MultinomialOptions;
pub use self::normal::{normal, normal_with};
pub use self::permutation::{randperm, randperm_with};
#[cfg(feature = "cuda")]
pub use self::reserve::PhiloxReservation;
use crate::base::dispatch::FLOATING;
use crate::base::op::{Op, ensure};
use crate::{Device, Error, ErrorKind, Result, ScalarType, TensorOptions};

/// The headers that these ops' kernels include.
#[cfg(feature = "cuda")]
const HEADERS: &[(&str, &str)] = &[
    ("random/pack.h", include_str!("pack.h")),
    ("random/weights.h", include_str!("multinomial/weights.h")),
];

#[cfg(feature = "cuda")]
pub(super) fn kernels() -> impl Iterator<Item = &'static crate::gpu::Kernels> {
    KERNELS.iter().copied().chain([dropout::MASKED_SCALE.function.kernels()])
}

#[cfg(feature = "cuda")]
static KERNELS: &[&crate::gpu::Kernels] = &[
    &bernoulli::gpu::BERNOULLI,
    &dropout::gpu::DROPOUT,
    &fill::gpu::CONTINUOUS,
    &fill::gpu::DISCRETE,
    &multinomial::CATEGORICAL,
    &multinomial::RACE,
    &normal::DEVIATIONS,
    &permutation::gpu::TIES,
    &poisson::POISSON,
    &reserve::CELL,
];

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

fn check_floating(op: Op, name: &str, dtype: ScalarType) -> Result<()> {
    ensure!(op, FLOATING.contains(&dtype), Dtype, "{name} must be floating point, not {dtype}");
    Ok(())
}

/// The device of a tensor made with `options`, whose GPU may be "the current one".
fn device_of(op: Op, options: TensorOptions) -> Result<Device> {
    op.check_options(options)?;
    op.resolve_device(options.device())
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
            dtype => $crate::base::dispatch::dispatch!($op, dtype, compute, $T => $body),
        }
    };
}

use samples;

//! PyTorch's random numbers from the same seed, for its CPU and for any NVIDIA GPU, with no
//! tensors and no driver.
//!
//! ```
//! # #[cfg(feature = "std")] {
//! use philox::{Device, Distribution, Generator};
//!
//! let generator = Generator::new(Device::CPU);
//! generator.set_current_seed(42)?;
//! let mut values = [0.0_f32; 2];
//! generator.sampler().fill(Distribution::Uniform { from: 0.0, to: 1.0 }, &mut values)?;
//! assert_eq!(values, [0.88226926, 0.91500396]); // torch.manual_seed(42); torch.rand(2)
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! - [`Philox4x32`] and [`Mt19937`] are the engines, for [`rand_core`]. With default features off
//!   the crate is `no_std`, and has only these and [`DEVICE_HEADER`].
//! - A `Generator` is PyTorch's: a shared handle on the state of one device's engine.
//! - Its `Sampler` fills slices with what PyTorch would draw on that device.
//! - The `cuda` module says which counter an element gets on a GPU, for writing kernels.

#![cfg_attr(not(feature = "std"), no_std)]
#![deny(unsafe_code)]

#[cfg(feature = "std")]
#[macro_use]
mod values;

mod device;
mod mt19937;
mod philox;
mod simd;

#[cfg(feature = "std")]
mod cpu;
#[cfg(feature = "std")]
pub mod cuda;
#[cfg(feature = "std")]
mod distribution;
#[cfg(feature = "std")]
mod error;
#[cfg(feature = "std")]
mod generator;
#[cfg(feature = "std")]
mod sampler;
#[cfg(feature = "std")]
mod strided;

#[cfg(feature = "std")]
pub use c10_core::{Device, DeviceType, ScalarType};
pub use rand_core;

#[doc(hidden)]
pub use crate::simd::{vector_bytes, vectorize};
#[cfg(feature = "std")]
pub use crate::{
    cuda::size::GpuSize,
    distribution::Distribution,
    error::{Error, Result},
    generator::{CaptureScope, Generator, check_generator, get_generator_or_default},
    sampler::{Executor, Sampler},
    values::{Real, Sample},
};
pub use crate::{device::DEVICE_HEADER, mt19937::Mt19937, philox::Philox4x32};

//! Softmax and the normalisations, which measure each row or each channel of a tensor and then map its
//! elements.

mod backward;
mod batch;
mod columns;
mod cpu;
#[cfg(feature = "cuda")]
mod describe;
#[cfg(feature = "cuda")]
mod gpu;
mod local;
mod norm;
mod rows;
mod softmax;

pub use self::batch::BatchNormOptions;
#[cfg(feature = "cuda")]
pub(super) use self::gpu::KERNELS;
pub use self::local::LocalResponseNormOptions;
pub use self::norm::{GroupNormOptions, LayerNormOptions, RmsNormOptions};
pub use self::softmax::SoftmaxOptions;

/// What the kernels may include.
#[cfg(feature = "cuda")]
const HEADERS: &[(&str, &str)] = &[crate::gpu::GROUP_HEADER, ("rules.h", include_str!("rules.h"))];

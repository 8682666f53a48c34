//! Which numbers PyTorch's GPU kernels give to which elements, for writing kernels that agree.
//!
//! Every GPU draw is a pure function of the seed, the offset and the element's index, so any grid
//! can compute it, and so can the host. [`DEVICE_HEADER`](crate::DEVICE_HEADER) has those
//! functions; the types here work out their arguments and how far the generator advances.

pub(crate) mod categorical;
pub(crate) mod dropout;
pub(crate) mod elementwise;
pub(crate) mod fill;
mod grid;
mod math;
pub(crate) mod permutation;
pub(crate) mod size;
mod special;
mod transform;

// These are the arguments of kernels that only aten has, and change with them.
#[doc(hidden)]
pub use self::categorical::Categorical;
#[doc(hidden)]
pub use self::elementwise::{BERNOULLI_INCREMENT, POISSON_INCREMENT};

pub use self::dropout::Dropout;
pub use self::grid::{Grid, Piece, Schedule};
pub use self::transform::Transform;
use crate::{GpuSize, Result, Sampler};

/// How many subsequences a thread of the host takes at a time.
const PART: usize = 1 << 14;

impl Sampler<'_> {
    fn gpu_size(self) -> Result<GpuSize> {
        Ok(self.generator.gpu_size()?.unwrap_or(GpuSize::H100_SXM))
    }
}

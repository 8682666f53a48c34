//! Dropout inside the GPU kernels, which draw each weight's fate where they need it.

use bytemuck::NoUninit;

use super::gpu::TILED;
use crate::array::Array;
use crate::base::op::Op;
use crate::base::shape;
use crate::gpu::{Launch, blocks};
use crate::tensor::{Derivatives, Primitive};
use crate::{Device, RandomOptions, Result, ScalarType, Tensor};

/// As in dropout.h.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Dropout {
    start: u64,
    chance: f64,
}

/// Passes the result of [`reserve`], if there is one, with the chance that a weight is dropped.
pub(super) fn pass<'l, 'a>(
    launch: &'l mut Launch<'a>,
    start: Option<&'a Array>,
    chance: f64,
) -> &'l mut Launch<'a> {
    launch.also_reading(start).arg(Dropout { start: start.map_or(0, Array::address), chance })
}

/// Sets aside a random word for each of the `scores` of this query, and gives where they start.
pub(super) fn reserve(op: Op, scores: &[i64], query: &Tensor) -> Result<Tensor> {
    let weights = shape::checked_numel(op, scores)?;
    op.call(Reserve { weights, dtype: query.dtype(), device: query.device() }, ())
}

struct Reserve {
    weights: i64,
    dtype: ScalarType,
    device: Device,
}

impl Primitive for Reserve {
    type Inputs<'a> = ();
    type Output = Array;

    fn run(&self, op: Op, (): Self::Inputs<'_>) -> Result<Array> {
        let (gpu, start) =
            (op.launcher(self.device)?, op.empty(&[2], ScalarType::Long, self.device)?);
        let kernel = gpu.kernel(&TILED, "note_start", self.dtype)?;
        let reserved = gpu.reserve_philox(self.weights as u64, RandomOptions::new())?;
        // SAFETY: the kernel writes two words.
        unsafe { gpu.launch(kernel, 1, 1).writing(&start).philox(&reserved).run()? };
        Ok(start)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

/// What each weight is multiplied by, as a tensor like the weights, from the result of [`reserve`].
pub(super) struct Factors(pub(super) f64);

impl Primitive for Factors {
    type Inputs<'a> = [&'a Array; 2];
    type Output = Array;

    fn run(&self, op: Op, [weights, start]: Self::Inputs<'_>) -> Result<Array> {
        let (gpu, count) = (op.launcher(weights.device())?, weights.numel());
        let out = op.empty(weights.sizes(), weights.dtype(), weights.device())?;
        let kernel = gpu.kernel(&TILED, "dropout_factors", out.dtype())?;
        // SAFETY: `out` is contiguous, with `count` elements, and `start` has two words.
        unsafe {
            let grid = blocks(count as usize, 256);
            pass(gpu.launch(kernel, grid, 256).writing(&out).arg(count), Some(start), self.0)
                .run()?;
        }
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

//! What these ops ask of the kernels, and the layout that the kernels need.
//!
//! Note [Rescaling a row]
//!
//! A norm sums squares in float32, which overflow for elements near 1e19, and vanish near 1e-23 if
//! there is no `eps` to hide that. Its result stays the same if the row is multiplied by a power of
//! two and `eps` by the square of that. So a row whose sum shows either fault is scaled by 2^-90 or
//! 2^90 and measured once more, and an ordinary row pays only for the test. A row whose mean is not
//! small is never scaled up: its elements cannot differ by so little, and might overflow.

use super::cpu;
use crate::array::Array;
use crate::base::op::Op;
use crate::{MemoryFormat, Result};

/// In the order of the GPU kernel's variants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rule {
    Softmax,
    LogSoftmax,
    LayerNorm,
    RmsNorm,
    GroupNorm,
}

/// An op on each run of `length` elements, in row-major order.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub(super) rule: Rule,
    pub(super) length: usize,
    pub(super) eps: f64,
    /// The weight and the bias span this many rows.
    pub(super) groups: usize,
    /// Each of their elements serves this many of a row.
    pub(super) channel: usize,
}

impl Rows {
    pub(super) fn new(rule: Rule, length: usize) -> Self {
        Self { rule, length, eps: 0.0, groups: 1, channel: 1 }
    }

    /// Takes a floating-point input, and a checked weight and bias. The result is contiguous.
    pub(super) fn apply(self, op: Op, input: &Array, affine: [Option<&Array>; 2]) -> Result<Array> {
        let (dtype, wide) = (input.dtype(), input.dtype().op_math());
        if input.is_empty() {
            return op.empty(input.sizes(), dtype, input.device());
        }
        // The CPU kernel takes wide parameters. The GPU kernel takes one dtype throughout.
        let mixed = affine.iter().flatten().any(|parameter| parameter.dtype() != dtype);
        let pack = |tensor: &Array, dtype| {
            let tensor = op.cast(tensor, dtype)?;
            #[cfg(feature = "cuda")]
            let aligned = tensor.is_cpu() || tensor.is_aligned(crate::gpu::VECTOR_BYTES);
            #[cfg(not(feature = "cuda"))]
            let aligned = true;
            match aligned && tensor.is_contiguous() {
                true => Ok(tensor),
                false => op.deep_clone(&tensor, MemoryFormat::Contiguous),
            }
        };
        let input = pack(input, if mixed && input.is_cuda() { wide } else { dtype })?;
        let parameter = if input.is_cpu() { wide } else { input.dtype() };
        let [weight, bias] = affine.map(|tensor| tensor.map(|t| pack(t, parameter)).transpose());
        let (weight, bias) = (weight?, bias?);
        let affine = [weight.as_ref(), bias.as_ref()];

        let out = op.empty(input.sizes(), input.dtype(), input.device())?;
        match out.is_cpu() {
            true => cpu::apply(op, self, &out, &input, affine),
            false => on_gpu!(op, super::gpu::apply(op, self, &out, &input, affine)),
        }?;
        op.cast(&out, dtype)
    }
}

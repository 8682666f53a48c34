//! The ops that models are made of: matrix products, normalisation, softmax and attention.

mod attention;
mod lanes;
mod linear;
mod matmul;
mod norm;
mod rows;
mod softmax;

pub use self::attention::{
    AttentionOptions, Causal, scaled_dot_product_attention, scaled_dot_product_attention_with,
};
pub use self::linear::{Activation, LinearOptions};
pub use self::matmul::{AddmmOptions, allow_tf32, set_allow_tf32};
pub use self::norm::{GroupNormOptions, LayerNormOptions, RmsNormOptions};
pub use self::softmax::SoftmaxOptions;
#[cfg(feature = "cuda")]
use crate::cuda::VECTOR_BYTES;
use crate::dispatch::FLOATING;
use crate::op::Op;
use crate::{Result, Tensor};

/// What these ops' kernels may include.
#[cfg(feature = "cuda")]
const HEADERS: &[(&str, &str)] = &[
    ("nn/group.h", include_str!("group.h")),
    ("nn/tile.h", include_str!("tile.h")),
    ("nn/rules.h", include_str!("rows/rules.h")),
    ("nn/problem.h", include_str!("attention/problem.h")),
    ("nn/mma.h", include_str!("attention/mma.h")),
    ("nn/join.h", include_str!("attention/join.h")),
    ("nn/stack.h", include_str!("attention/stack.h")),
];

/// The side of a tile, which a source that includes `tile.h` must have among its constants.
#[cfg(feature = "cuda")]
const TILE: usize = 64;

/// Every GPU kernel of these ops.
#[cfg(feature = "cuda")]
pub(crate) fn kernel_sources() -> Vec<hip_rt::compile::Source> {
    let families = [attention::gpu::KERNELS, matmul::gpu::KERNELS, rows::gpu::KERNELS];
    families.into_iter().flatten().flat_map(|kernels| kernels.sources()).collect()
}

/// Refuses a tensor that is not of a floating-point dtype that ops compute on.
fn check_floating(op: Op, tensor: &Tensor) -> Result<()> {
    let dtype = tensor.dtype();
    if FLOATING.contains(&dtype) { Ok(()) } else { Err(op.unsupported(dtype)) }
}

/// The first `N` sizes or strides of a tensor, as indices.
fn dims<const N: usize>(dims: &[i64]) -> [usize; N] {
    std::array::from_fn(|dim| dims[dim] as usize)
}

/// Whether a kernel can read the tensor in aligned pieces, as wide as a load, along `dim`.
#[cfg(feature = "cuda")]
fn has_whole_pieces(tensor: &Tensor, dim: usize) -> bool {
    let piece = (VECTOR_BYTES / tensor.element_size()) as i64;
    let mut axes = tensor.sizes().iter().zip(tensor.strides()).enumerate();
    tensor.is_aligned(VECTOR_BYTES)
        && axes.all(|(axis, (&size, &stride))| match axis == dim {
            true => stride == 1 && size % piece == 0,
            false => size == 1 || stride % piece == 0,
        })
}

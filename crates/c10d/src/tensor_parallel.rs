//! The ways into and out of a layer that is cut across the ranks, as Megatron-LM has them.
//!
//! Outside such a layer every rank holds the same tensors and computes the same loss, which counts once. Each rank
//! calls `backward` on it, and gets the gradients that one process would.
//!
//! ```
//! use aten::{Device, Result, Tensor};
//! use c10d::{ProcessGroup, tensor_parallel};
//!
//! /// This rank has some rows of `up`, and the same columns of `down`.
//! fn mlp(group: &ProcessGroup, x: &Tensor, up: &Tensor, down: &Tensor) -> Result<Tensor> {
//!     let hidden = tensor_parallel::copy(group, x)?.linear(up)?.gelu()?;
//!     tensor_parallel::sum(group, &hidden.linear(down)?)
//! }
//!
//! let (world, ones) = (c10d::init(Device::CPU)?, |sizes: [i64; 2]| aten::ones(sizes, Device::CPU));
//! assert_eq!(mlp(&world, &ones([5, 2])?, &ones([8, 2])?, &ones([2, 8])?)?.sizes(), [5, 2]);
//! # Ok::<(), aten::Error>(())
//! ```

use aten::{Result, Tensor};

use crate::base::call;
use crate::differentiable::Map;
use crate::group::ProcessGroup;

/// A tensor that all the ranks hold, for each to use in its own way. Its gradient is the sum of theirs.
#[track_caller]
#[doc(alias = "copy_to_tensor_model_parallel_region")]
pub fn copy(group: &ProcessGroup, shared: &Tensor) -> Result<Tensor> {
    call("tensor_parallel::copy", |site| group.map(site, Map::Copy, shared))
}

/// The sum of the ranks' own tensors, which all then hold.
#[track_caller]
#[doc(alias = "reduce_from_tensor_model_parallel_region")]
pub fn sum(group: &ProcessGroup, own: &Tensor) -> Result<Tensor> {
    call("tensor_parallel::sum", |site| group.map(site, Map::Total, own))
}

/// This rank's part of a tensor that all hold, which is cut evenly along `dim`.
#[track_caller]
#[doc(alias = "scatter_to_tensor_model_parallel_region")]
pub fn scatter(group: &ProcessGroup, shared: &Tensor, dim: i64) -> Result<Tensor> {
    call("tensor_parallel::scatter", |site| group.cut_and_map(site, Map::Own, shared, dim))
}

/// The ranks' own tensors joined along `dim`, which all then hold.
#[track_caller]
#[doc(alias = "gather_from_tensor_model_parallel_region")]
pub fn gather(group: &ProcessGroup, own: &Tensor, dim: i64) -> Result<Tensor> {
    call("tensor_parallel::gather", |site| group.map_and_join(site, Map::Join, own, dim))
}

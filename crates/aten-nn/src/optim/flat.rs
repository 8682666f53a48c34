//! Lists of tensors as lists of vectors, which is how the fused kernels take them.

use std::cmp::Reverse;

use aten::{Result, Tensor, TensorOptions};

/// The elements in their order in memory, with no history, unless they have gaps or repeat.
pub(super) fn flat(tensor: &Tensor) -> Option<Tensor> {
    let mut order = Vec::from_iter(0..tensor.dim());
    order.sort_by_key(|&dim| Reverse(tensor.strides()[dim as usize]));
    let packed = tensor.detach().permute(order).ok().filter(Tensor::is_contiguous)?;
    packed.view([tensor.numel()]).ok()
}

/// The elements in the order that `like` has in memory, which has no gaps. It is a copy if need be.
pub(super) fn flat_like(tensor: &Tensor, like: &Tensor) -> Result<Tensor> {
    let mut dims = like.sizes().iter().zip(like.strides().iter().zip(tensor.strides()));
    let tensor = match dims.all(|(&size, (wanted, got))| size <= 1 || wanted == got) {
        true => tensor.detach(),
        false => aten::empty_like(like, TensorOptions::new())?.copy_(&tensor.detach())?.clone(),
    };
    tensor.as_strided([tensor.numel()], [1], tensor.storage_offset())
}

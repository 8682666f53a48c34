//! Joins that first give their tensors the dimensions that they lack.

use crate::base::op::{During, bail, composite, ensure};
use crate::{Device, Result, Tensor, cat, promote_types};

/// Joins tensors side by side: along dimension 1, or end to end if they are vectors or scalars.
#[track_caller]
pub fn hstack(tensors: &[impl AsRef<Tensor>]) -> Result<Tensor> {
    composite("hstack", |_| {
        let wide = tensors.first().is_some_and(|first| first.as_ref().rank() > 1);
        cat(&each(tensors, Tensor::atleast_1d)?, wide.into())
    })
}

/// Joins tensors along dimension 0. A vector counts as a row.
#[track_caller]
#[doc(alias = "row_stack")]
pub fn vstack(tensors: &[impl AsRef<Tensor>]) -> Result<Tensor> {
    composite("vstack", |_| cat(&each(tensors, Tensor::atleast_2d)?, 0))
}

/// Joins tensors along dimension 2, after [`Tensor::atleast_3d`].
#[track_caller]
pub fn dstack(tensors: &[impl AsRef<Tensor>]) -> Result<Tensor> {
    composite("dstack", |_| cat(&each(tensors, Tensor::atleast_3d)?, 2))
}

/// Joins tensors along dimension 1. A vector counts as a column.
#[track_caller]
pub fn column_stack(tensors: &[impl AsRef<Tensor>]) -> Result<Tensor> {
    let columns = |tensor: &Tensor| match tensor.rank() {
        0 | 1 => tensor.reshape([tensor.numel(), 1]),
        _ => Ok(tensor.clone()),
    };
    composite("column_stack", |_| cat(&each(tensors, columns)?, 1))
}

/// A matrix with these along its diagonal, corner to corner, and zeros elsewhere. A vector counts as a
/// row, and the dtypes are promoted.
#[track_caller]
pub fn block_diag(tensors: &[impl AsRef<Tensor>]) -> Result<Tensor> {
    composite("block_diag", |op| {
        let blocks = each(tensors, Tensor::atleast_2d)?;
        let Some(first) = blocks.first() else { return crate::empty([1, 0], Device::CPU) };
        let (mut dtype, mut corners) = (first.dtype(), vec![[0_i64; 2]]);
        for (index, block) in blocks.iter().enumerate() {
            let &[rows, columns] = block.sizes() else {
                bail!(op, Shape, "tensor {index} of sizes {:?} is not a matrix", block.sizes());
            };
            op.check_same_device(first.array(), block.array())?;
            dtype = promote_types(dtype, block.dtype()).during(op)?;
            let [top, left] = corners[index];
            let (Some(bottom), Some(right)) = (top.checked_add(rows), left.checked_add(columns))
            else {
                bail!(op, Shape, "the sizes overflow at tensor {index}");
            };
            corners.push([bottom, right]);
        }
        let out = crate::zeros(corners[blocks.len()], (dtype, first.device()))?;
        for (index, block) in blocks.iter().enumerate() {
            let ([top, left], [bottom, right]) = (corners[index], corners[index + 1]);
            out.slice(0, top..bottom)?.slice(1, left..right)?.copy_(block)?;
        }
        Ok(out)
    })
}

/// A row for each way to take one element from each vector, where the last varies fastest. As in
/// PyTorch, a single vector stays as it is.
#[track_caller]
pub fn cartesian_prod(vectors: &[impl AsRef<Tensor>]) -> Result<Tensor> {
    composite("cartesian_prod", |op| {
        for (index, vector) in vectors.iter().enumerate() {
            let sizes = vector.as_ref().sizes();
            ensure!(op, sizes.len() == 1, Shape, "tensor {index} of sizes {sizes:?} is no vector");
        }
        match vectors {
            [only] => Ok(only.as_ref().clone()),
            _ => crate::stack(&crate::meshgrid(vectors)?, -1)?.flatten(0, -2),
        }
    })
}

fn each(tensors: &[impl AsRef<Tensor>], op: fn(&Tensor) -> Result<Tensor>) -> Result<Vec<Tensor>> {
    tensors.iter().map(|tensor| op(tensor.as_ref())).collect()
}

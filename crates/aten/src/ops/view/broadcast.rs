//! Broadcasting as an op of its own, and its reverse.

use crate::base::op::{Op, composite, ensure};
use crate::base::shape::{self, Dims};
use crate::{ReduceOptions, Result, Tensor};

/// The sizes that all of `shapes` broadcast to.
///
/// ```
/// assert_eq!(aten::broadcast_shapes(&[vec![2, 1], vec![3]])?, [2, 3]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn broadcast_shapes(shapes: &[impl AsRef<[i64]>]) -> Result<Vec<i64>> {
    let op = Op::new("broadcast_shapes");
    let common = shapes.iter().try_fold(Dims::new(), |common, sizes| {
        shape::checked_numel(op, sizes.as_ref())?;
        shape::broadcast(op, &common, sizes.as_ref())
    });
    common.map(Dims::into_vec)
}

/// Views of the tensors, each [expanded](Tensor::expand) to the sizes that they all broadcast to.
#[track_caller]
pub fn broadcast_tensors(tensors: &[impl AsRef<Tensor>]) -> Result<Vec<Tensor>> {
    composite("broadcast_tensors", |_| {
        let tensors = tensors.iter().map(AsRef::<Tensor>::as_ref);
        let sizes = broadcast_shapes(&Vec::from_iter(tensors.clone().map(Tensor::sizes)))?;
        tensors.map(|tensor| tensor.expand(&sizes)).collect()
    })
}

impl Tensor {
    /// Sums over the dimensions that [`expand`](Self::expand) would add to a tensor of `sizes`, or
    /// repeat. If there are none, it gives the tensor itself.
    #[track_caller]
    pub fn sum_to_size(&self, sizes: impl AsRef<[i64]>) -> Result<Tensor> {
        let (sizes, own) = (sizes.as_ref(), self.sizes());
        composite("sum_to_size", |op| {
            let fits = shape::broadcasts_to(sizes, own);
            ensure!(op, fits, Shape, "sizes {sizes:?} do not expand to {own:?}");
            if sizes.is_empty() {
                return self.sum();
            }
            let lead = own.len() - sizes.len();
            let summed = (0..own.len()).filter(|&dim| dim < lead || sizes[dim - lead] != own[dim]);
            let dims = Dims::from_iter(summed.map(|dim| dim as i64));
            match dims.is_empty() {
                true => Ok(self.clone()),
                false => self.sum_with(ReduceOptions::new().with_dims(dims))?.reshape(sizes),
            }
        })
    }
}

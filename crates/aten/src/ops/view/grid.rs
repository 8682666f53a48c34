//! Grids of coordinates.

use crate::base::op::{composite, ensure};
use crate::base::shape::Dims;
use crate::{Result, Tensor};

/// Which dimensions of a [`meshgrid_with`] its first two vectors run along.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum GridIndexing {
    /// The first runs down the rows and the second along them, as the indices of a matrix do.
    #[default]
    Ij,
    /// The other way round, as the coordinates of an image do.
    Xy,
}

/// For each vector, a view that has it along a dimension of its own and repeats it along those of the
/// others. The vectors must have one dtype and one device. A scalar counts as a vector of one.
///
/// ```
/// let [rows, columns] = [aten::arange(2, aten::Device::CPU)?, aten::arange(3, aten::Device::CPU)?];
/// let grid = aten::meshgrid(&[rows, columns])?;
/// assert_eq!(grid[0].to_vec::<i64>()?, [0, 0, 0, 1, 1, 1]);
/// assert_eq!(grid[1].to_vec::<i64>()?, [0, 1, 2, 0, 1, 2]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn meshgrid(vectors: &[impl AsRef<Tensor>]) -> Result<Vec<Tensor>> {
    meshgrid_with(vectors, GridIndexing::Ij)
}

/// [`meshgrid`] with a choice of the order of the first two dimensions.
#[track_caller]
pub fn meshgrid_with(
    vectors: &[impl AsRef<Tensor>],
    indexing: GridIndexing,
) -> Result<Vec<Tensor>> {
    let vectors: Vec<&Tensor> = vectors.iter().map(AsRef::as_ref).collect();
    composite("meshgrid", |op| {
        ensure!(op, !vectors.is_empty(), InvalidArgument, "expected at least one tensor");
        for (index, vector) in vectors.iter().enumerate() {
            let sizes = vector.sizes();
            ensure!(op, sizes.len() <= 1, Shape, "tensor {index} of sizes {sizes:?} is no vector");
            op.check_same_dtype(vectors[0].array(), vector.array())?;
            op.check_same_device(vectors[0].array(), vector.array())?;
        }
        let swaps = indexing == GridIndexing::Xy && vectors.len() > 1;
        let place = |index: usize| if swaps && index < 2 { 1 - index } else { index };
        let sizes = Dims::from_iter((0..vectors.len()).map(|dim| vectors[place(dim)].numel()));
        let spread = |index: usize| {
            let mut line = Dims::from_elem(1, sizes.len());
            line[place(index)] = vectors[index].numel();
            vectors[index].view(line)?.expand(&sizes)
        };
        (0..vectors.len()).map(spread).collect()
    })
}

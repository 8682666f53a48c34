//! [`Reduced`], which takes the gradient of a reduction back to the sizes of its input.

use super::ReduceOptions;
use crate::base::shape::Dims;
use crate::{Device, Result, Tensor};

/// The sizes of a reduction's input, and which of its dimensions are reduced.
pub(super) struct Reduced {
    sizes: Dims,
    /// In ascending order.
    dims: Dims,
    /// Whether the caller named any.
    pub(super) has_dims: bool,
}

impl Reduced {
    pub(super) fn new(sizes: Dims, options: &ReduceOptions) -> Self {
        let (given, rank) = (options.dims.as_deref().unwrap_or_default(), sizes.len() as i64);
        let is_reduced =
            |dim: &i64| given.is_empty() || given.iter().any(|d| d.rem_euclid(rank) == *dim);
        Self {
            dims: (0..rank).filter(is_reduced).collect(),
            has_dims: !given.is_empty() && rank > 0,
            sizes,
        }
    }

    /// The number of elements behind each result.
    pub(super) fn count(&self) -> i64 {
        self.dims.iter().map(|&dim| self.sizes[dim as usize]).product()
    }

    /// The sizes with 1 for the reduced dimensions, or for the others.
    fn collapsed(&self, reduced: bool) -> Dims {
        let size = |(dim, &size)| if self.dims.contains(&dim) == reduced { 1 } else { size };
        (0..).zip(&self.sizes).map(size).collect()
    }

    /// A tensor with the sizes of the result, in a form that broadcasts to the input.
    pub(super) fn restore(&self, result: &Tensor) -> Result<Tensor> {
        result.reshape(self.collapsed(true))
    }

    /// The same, with the sizes of the input.
    pub(super) fn spread(&self, result: &Tensor) -> Result<Tensor> {
        self.restore(result)?.expand(&self.sizes)
    }

    /// The options that reduce these dimensions again, and keep them.
    pub(super) fn again(&self) -> ReduceOptions {
        ReduceOptions::from(&self.dims[..]).with_keepdim(true)
    }

    /// The row-major position of each element among those behind its result.
    pub(super) fn positions(&self, device: Device) -> Result<Tensor> {
        crate::arange(self.count(), device)?.view(self.collapsed(false))
    }

    /// The gradient of a result that is one of `x`, divided evenly among the elements that equal it.
    pub(super) fn among_ties(&self, grad: &Tensor, x: &Tensor, result: &Tensor) -> Result<Tensor> {
        let is_tied = (x.eq(self.restore(result))? | x.isnan())?;
        self.restore(grad)? / is_tied.sum_with(self.again()) * is_tied
    }

    /// Applies `map` to the input as a matrix, with a row for each result.
    pub(super) fn by_rows(
        &self,
        x: &Tensor,
        map: impl FnOnce(Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let kept = (0..x.dim()).filter(|dim| !self.dims.contains(dim));
        let order = Dims::from_iter(kept.chain(self.dims.iter().copied()));
        let mut inverse = Dims::from_iter(0..x.dim());
        inverse.sort_by_key(|&place| order[place as usize]);
        let moved = x.permute(order)?;
        let rows = self.collapsed(true).iter().product();
        map(moved.reshape([rows, self.count()])?)?.reshape(moved.sizes())?.permute(inverse)
    }
}

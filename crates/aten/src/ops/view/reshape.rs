//! Views that regroup the elements and keep their order.

use super::dim_set;
use crate::array::Array;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::{self, Dims};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, Tensor};

impl Tensor {
    /// The same elements under other sizes, one of which may be -1 for "the rest". It fails if the
    /// strides do not allow that without a copy.
    ///
    /// ```
    /// let x = aten::arange(6, aten::Device::CPU)?.view([2, -1])?;
    /// assert_eq!(x.sizes(), [2, 3]);
    /// assert!(x.t()?.view([6]).is_err());
    /// assert_eq!(x.t()?.reshape([6])?.to_vec::<i64>()?, [0, 3, 1, 4, 2, 5]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn view(&self, sizes: impl AsRef<[i64]>) -> Result<Tensor> {
        Op::new("view").call_view(View(sizes.as_ref()), self)
    }

    /// Like [`view`](Self::view), but copies the elements where that would fail.
    #[track_caller]
    pub fn reshape(&self, sizes: impl AsRef<[i64]>) -> Result<Tensor> {
        let sizes = sizes.as_ref();
        composite("reshape", |op| match op.can_view(self.array(), sizes)? {
            true => self.view(sizes),
            false => self.contiguous()?.view(sizes),
        })
    }

    /// Merges the dimensions from `start_dim` to `end_dim`, both included, copying if it must.
    #[track_caller]
    pub fn flatten(&self, start_dim: i64, end_dim: i64) -> Result<Tensor> {
        composite("flatten", |op| {
            let start = op.wrap_dim(start_dim, self.rank())?;
            let end = op.wrap_dim(end_dim, self.rank())?;
            ensure!(op, start <= end, Index, "dimension {start_dim} comes after {end_dim}");
            if self.rank() == 0 {
                return self.reshape([1]);
            }
            if start == end {
                return Ok(self.clone());
            }
            let mut sizes = Dims::from_slice(self.sizes());
            let merged = sizes.drain(start..=end).product();
            sizes.insert(start, merged);
            self.reshape(sizes)
        })
    }

    /// All the elements as a contiguous vector, which is a view if the tensor is contiguous.
    #[track_caller]
    pub fn ravel(&self) -> Result<Tensor> {
        composite("ravel", |_| self.contiguous()?.view([-1]))
    }

    /// A view with dimension `dim` split into several of `sizes`, one of which may be -1 for "the rest".
    ///
    /// ```
    /// let x = aten::zeros([8, 64], aten::Device::CPU)?;
    /// assert_eq!(x.unflatten(-1, [4, -1])?.sizes(), [8, 4, 16]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn unflatten(&self, dim: i64, sizes: impl AsRef<[i64]>) -> Result<Tensor> {
        composite("unflatten", |op| split_dim(op, self, dim, sizes.as_ref()))
    }

    /// Drops every dimension of size 1.
    pub fn squeeze_all(&self) -> Tensor {
        Op::new("squeeze").call_view(Squeeze(u32::MAX), self).expect("it refuses nothing")
    }

    /// Drops dimension `dim` if its size is 1.
    #[track_caller]
    pub fn squeeze(&self, dim: i64) -> Result<Tensor> {
        let op = Op::new("squeeze");
        op.call_view(Squeeze(1 << op.wrap_dim(dim, self.rank())?), self)
    }

    /// Drops those of `dims` whose size is 1.
    #[track_caller]
    pub fn squeeze_dims(&self, dims: impl AsRef<[i64]>) -> Result<Tensor> {
        let op = Op::new("squeeze_dims");
        op.call_view(Squeeze(dim_set(op, dims.as_ref(), self.rank())?), self)
    }

    /// Inserts a dimension of size 1, which becomes dimension `dim` of the result.
    #[track_caller]
    pub fn unsqueeze(&self, dim: i64) -> Result<Tensor> {
        Op::new("unsqueeze").call_view(Unsqueeze(dim), self)
    }

    /// A scalar as a vector of one. Any other tensor stays as it is.
    #[track_caller]
    pub fn atleast_1d(&self) -> Result<Tensor> {
        composite("atleast_1d", |_| match self.rank() {
            0 => self.view([1]),
            _ => Ok(self.clone()),
        })
    }

    /// A scalar or a vector as a matrix of one row. Any other tensor stays as it is.
    #[track_caller]
    pub fn atleast_2d(&self) -> Result<Tensor> {
        composite("atleast_2d", |_| match self.rank() {
            0 | 1 => self.atleast_1d()?.unsqueeze(0),
            _ => Ok(self.clone()),
        })
    }

    /// Like [`atleast_2d`](Self::atleast_2d), after which a matrix gets a last dimension of size 1.
    #[track_caller]
    pub fn atleast_3d(&self) -> Result<Tensor> {
        composite("atleast_3d", |_| match self.rank() {
            0..=2 => self.atleast_2d()?.unsqueeze(-1),
            _ => Ok(self.clone()),
        })
    }
}

/// The work of `unflatten`. The -1 comes from the one dimension, since another may be empty.
fn split_dim(op: Op, tensor: &Tensor, dim: i64, wanted: &[i64]) -> Result<Tensor> {
    let dim = op.axis(dim, tensor.rank())?;
    let (old, mut parts) = (tensor.sizes(), Dims::from_slice(wanted));
    if let Some(free) = parts.iter().position(|&size| size == -1) {
        parts[free] = 1;
        let known = shape::checked_numel(op, &parts).unwrap_or(0);
        parts[free] = old[dim].checked_div(known).unwrap_or(-1);
    }
    ensure!(
        op,
        !parts.is_empty() && shape::checked_numel(op, &parts).ok() == Some(old[dim]),
        Shape,
        "sizes {wanted:?} do not make up dimension {dim} of sizes {old:?}"
    );
    tensor.view([&old[..dim], &parts[..], &old[dim + 1..]].concat())
}

/// The derivative of a view that keeps the order of the elements.
fn regroup(d: &mut Derivatives<'_>) {
    let sizes = d.sizes(0);
    d.of(0, [], move |grad, []| grad.reshape(&sizes));
}

/// The same elements under these sizes.
struct View<'a>(&'a [i64]);

impl Primitive for View<'_> {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    #[inline]
    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        op.view(input, self.0)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        regroup(d);
    }
}

/// Without the dimensions of size 1 whose bits are set.
struct Squeeze(u32);

impl Primitive for Squeeze {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, _: Op, input: Self::Inputs<'_>) -> Result<Array> {
        Ok(input.keep_dims(|dim| input.sizes()[dim] != 1 || self.0 & (1 << dim) == 0))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        regroup(d);
    }
}

/// With a new dimension of size 1 here.
struct Unsqueeze(i64);

impl Primitive for Unsqueeze {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    #[inline]
    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        op.unsqueeze(input, op.wrap_dim(self.0, input.rank() + 1)?)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        regroup(d);
    }
}

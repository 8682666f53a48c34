//! Views that regroup the elements and keep their order.

use crate::array::Array;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::Dims;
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

    /// Drops every dimension of size 1.
    pub fn squeeze_all(&self) -> Tensor {
        Op::new("squeeze").call_view(Squeeze(None), self).expect("only a dimension can be wrong")
    }

    /// Drops dimension `dim` if its size is 1.
    #[track_caller]
    pub fn squeeze(&self, dim: i64) -> Result<Tensor> {
        Op::new("squeeze").call_view(Squeeze(Some(dim)), self)
    }

    /// Inserts a dimension of size 1, which becomes dimension `dim` of the result.
    #[track_caller]
    pub fn unsqueeze(&self, dim: i64) -> Result<Tensor> {
        Op::new("unsqueeze").call_view(Unsqueeze(dim), self)
    }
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

/// Without this dimension if its size is 1, or with `None` without all that have that size.
struct Squeeze(Option<i64>);

impl Primitive for Squeeze {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        let only = self.0.map(|dim| op.wrap_dim(dim, input.rank())).transpose()?;
        Ok(input.keep_dims(|dim| input.sizes()[dim] != 1 || only.is_some_and(|only| only != dim)))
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

//! Views that reorder or repeat the elements.

use super::dim_set;
use crate::array::Array;
use crate::base::op::{Op, bail, composite, ensure};
use crate::base::shape::Dims;
use crate::tensor::history::{Place, Window};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, Tensor};

impl Tensor {
    /// Reorders the dimensions: dimension `i` of the result is dimension `dims[i]` of `self`.
    ///
    /// ```
    /// let x = aten::zeros([2, 3, 4], aten::Device::CPU)?.permute([2, 0, 1])?;
    /// assert_eq!((x.sizes(), x.strides()), (&[4, 2, 3][..], &[1, 12, 4][..]));
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn permute(&self, dims: impl AsRef<[i64]>) -> Result<Tensor> {
        Op::new("permute").call_view(Permute(dims.as_ref()), self)
    }

    /// Swaps two dimensions.
    #[track_caller]
    #[doc(alias = "swapaxes", alias = "swapdims")]
    pub fn transpose(&self, dim0: i64, dim1: i64) -> Result<Tensor> {
        Op::new("transpose").call_view(Transpose(dim0, dim1), self)
    }

    /// Transposes a matrix. A vector or a scalar stays as it is.
    #[track_caller]
    pub fn t(&self) -> Result<Tensor> {
        composite("t", |op| {
            let rank = self.rank();
            ensure!(op, rank <= 2, Shape, "expected at most 2 dimensions, got {rank}");
            self.transpose(0, -1)
        })
    }

    /// Transposes each matrix of a batch, by swapping the last two dimensions. A scalar stays as it is.
    #[track_caller]
    #[doc(alias = "mT", alias = "matrix_transpose")]
    pub fn mt(&self) -> Result<Tensor> {
        composite("mt", |op| match self.sizes() {
            [] => Ok(self.clone()),
            sizes @ [_] => bail!(op, Shape, "expected matrices, got sizes {sizes:?}"),
            _ => self.transpose(-2, -1),
        })
    }

    /// Moves dimension `source` to the place `destination`. The others keep their order.
    #[track_caller]
    #[doc(alias = "moveaxis")]
    pub fn movedim(&self, source: i64, destination: i64) -> Result<Tensor> {
        composite("movedim", |op| move_dims(op, self, &[source], &[destination]))
    }

    /// [`movedim`](Self::movedim) for several dimensions at once.
    #[track_caller]
    pub fn movedims(
        &self,
        sources: impl AsRef<[i64]>,
        destinations: impl AsRef<[i64]>,
    ) -> Result<Tensor> {
        composite("movedims", |op| move_dims(op, self, sources.as_ref(), destinations.as_ref()))
    }

    /// Repeats dimensions of size 1, and adds leading ones, without copying. A size of -1 keeps
    /// that dimension as it is.
    #[doc(alias = "broadcast_to")]
    #[track_caller]
    pub fn expand(&self, sizes: impl AsRef<[i64]>) -> Result<Tensor> {
        Op::new("expand").call_view(Expand(sizes.as_ref()), self)
    }

    /// Any view of the storage whose elements lie inside it. Strides cannot be negative, and
    /// `storage_offset` counts from the start of the storage.
    ///
    /// ```
    /// let x = aten::arange(4, aten::Device::CPU)?;
    /// assert_eq!(x.as_strided([3, 2], [1, 1], 0)?.to_vec::<i64>()?, [0, 1, 1, 2, 2, 3]);
    /// assert!(x.as_strided([3, 2], [1, 1], 1).is_err());
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn as_strided(
        &self,
        sizes: impl AsRef<[i64]>,
        strides: impl AsRef<[i64]>,
        storage_offset: i64,
    ) -> Result<Tensor> {
        let (sizes, strides) = (sizes.as_ref(), strides.as_ref());
        Op::new("as_strided").call_view(AsStrided { sizes, strides, storage_offset }, self)
    }
}

fn move_dims(op: Op, tensor: &Tensor, sources: &[i64], destinations: &[i64]) -> Result<Tensor> {
    let (rank, paired) = (tensor.rank(), sources.len() == destinations.len());
    ensure!(op, paired, InvalidArgument, "cannot move dimensions {sources:?} to {destinations:?}");
    let (moved, taken) = (dim_set(op, sources, rank)?, dim_set(op, destinations, rank)?);
    let others = |set: u32| (0..rank).filter(move |dim| set & (1 << dim) == 0);
    let mut order = Dims::from_elem(0, rank.max(1));
    for (&source, &destination) in sources.iter().zip(destinations) {
        order[op.wrap_dim(destination, rank)?] = source;
    }
    for (source, destination) in others(moved).zip(others(taken)) {
        order[destination] = source as i64;
    }
    tensor.permute(&order[..rank])
}

/// The dimensions in this order.
struct Permute<'a>(&'a [i64]);

impl Primitive for Permute<'_> {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    #[inline]
    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        op.permute(input, self.0)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let order = Dims::from_slice(self.0);
        d.of(0, [], move |grad, []| {
            let mut inverse = Dims::from_iter(0..grad.dim());
            inverse.sort_by_key(|&place| order[place as usize].rem_euclid(grad.dim()));
            grad.permute(inverse)
        });
    }
}

/// These two dimensions exchanged.
struct Transpose(i64, i64);

impl Primitive for Transpose {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    #[inline]
    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        let rank = input.rank();
        Ok(input.transposed(op.wrap_dim(self.0, rank)?, op.wrap_dim(self.1, rank)?))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let Self(a, b) = *self;
        d.of(0, [], move |grad, []| grad.transpose(a, b));
    }
}

/// The elements repeated to fill these sizes.
struct Expand<'a>(&'a [i64]);

impl Primitive for Expand<'_> {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    #[inline]
    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        op.expand(input, self.0)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.same(0);
    }
}

/// Any layout inside the storage.
struct AsStrided<'a> {
    sizes: &'a [i64],
    strides: &'a [i64],
    storage_offset: i64,
}

impl Primitive for AsStrided<'_> {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        let Self { sizes, strides, storage_offset } = *self;
        let needed = op.storage_len(sizes, strides, storage_offset, input.dtype())?;
        let len = input.storage().len();
        ensure!(
            op,
            needed <= len,
            Shape,
            "sizes {sizes:?}, strides {strides:?} and offset {storage_offset} need {needed} bytes, \
             and the storage has {len}"
        );
        Ok(input.restride(sizes.into(), strides.into(), storage_offset))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let Some(input) = d.tensor(0) else { return };
        let part = Place {
            sizes: self.sizes.into(),
            strides: self.strides.into(),
            offset: self.storage_offset,
        };
        let window = Window { whole: Place::of(input), part };
        d.of(0, [], move |grad, []| Ok(window.around(grad)));
    }
}

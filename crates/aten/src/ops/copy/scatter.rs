//! Copies in which one view has been overwritten: the forms of assignment that change nothing.

use crate::base::op::{Op, composite, ensure};
use crate::tensor::history::Place;
use crate::{Result, Slice, Tensor};

impl Tensor {
    /// A copy that has `source` where [`slice`](Self::slice) would look. `source` is cast, and must
    /// have just the sizes of that view.
    ///
    /// ```
    /// let x = aten::arange(4, aten::Device::CPU)?;
    /// let nines = aten::full([2], 9, aten::Device::CPU)?;
    /// assert_eq!(x.slice_scatter(&nines, 0, 1..3)?.to_vec::<i64>()?, [0, 9, 9, 3]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn slice_scatter(
        &self,
        source: &Tensor,
        dim: i64,
        range: impl Into<Slice>,
    ) -> Result<Tensor> {
        let range = range.into();
        composite("slice_scatter", |op| replace(op, self, source, &|out| out.slice(dim, range)))
    }

    /// Like [`slice_scatter`](Self::slice_scatter), for the view of [`select`](Self::select).
    #[track_caller]
    pub fn select_scatter(&self, source: &Tensor, dim: i64, index: i64) -> Result<Tensor> {
        composite("select_scatter", |op| replace(op, self, source, &|out| out.select(dim, index)))
    }

    /// Like [`slice_scatter`](Self::slice_scatter), for the view of [`diagonal`](Self::diagonal).
    #[track_caller]
    pub fn diagonal_scatter(
        &self,
        source: &Tensor,
        offset: i64,
        dim1: i64,
        dim2: i64,
    ) -> Result<Tensor> {
        composite("diagonal_scatter", |op| {
            replace(op, self, source, &|out| out.diagonal(offset, dim1, dim2))
        })
    }

    /// Like [`slice_scatter`](Self::slice_scatter), for the view of [`as_strided`](Self::as_strided).
    /// The copy keeps the tensor's strides, unless it was expanded. Where the view leaves the tensor,
    /// `source` has no effect.
    #[track_caller]
    pub fn as_strided_scatter(
        &self,
        source: &Tensor,
        sizes: impl AsRef<[i64]>,
        strides: impl AsRef<[i64]>,
        storage_offset: i64,
    ) -> Result<Tensor> {
        let (sizes, strides) = (sizes.as_ref(), strides.as_ref());
        composite("as_strided_scatter", |op| {
            let mut dims = self.sizes().iter().zip(self.strides());
            let is_expanded = dims.any(|(&size, &stride)| size > 1 && stride == 0);
            let this = if is_expanded { self.deep_clone()? } else { self.clone() };
            let whole = Place::of(&this);
            let part = Place::of(&this.as_strided(sizes, strides, storage_offset)?);

            // Only the stretch of storage that the two cover is needed.
            let start = whole.offset.min(part.offset);
            let length = whole.end().max(part.end()).max(start) - start;
            let storage = crate::empty([length], this.options())?;
            let view = |at: &Place| storage.as_strided(&at.sizes, &at.strides, at.offset - start);
            view(&whole)?.copy_(&this)?;
            overwrite(op, &view(&part)?, source)?;
            view(&whole)
        })
    }
}

fn replace(
    op: Op,
    tensor: &Tensor,
    source: &Tensor,
    view: &dyn Fn(&Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let out = tensor.deep_clone()?;
    overwrite(op, &view(&out)?, source).and(Ok(out))
}

fn overwrite(op: Op, view: &Tensor, source: &Tensor) -> Result<()> {
    let (wanted, got) = (view.sizes(), source.sizes());
    ensure!(op, got == wanted, Shape, "the source has sizes {got:?}, and the view {wanted:?}");
    view.copy_(source).map(drop)
}

//! Ops on the true elements of a mask whose sizes do not depend on it, so that they never wait.

use super::take::flat;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape;
use crate::{Result, ScalarType, Tensor, r#where};

/// The optional arguments of [`Tensor::nonzero_static_with`].
#[derive(Clone, Copy, Debug)]
pub struct NonzeroStaticOptions {
    fill_value: i64,
}

impl NonzeroStaticOptions {
    /// Fills the spare rows with -1.
    pub fn new() -> Self {
        Self { fill_value: -1 }
    }

    /// Sets what the spare rows are filled with.
    #[must_use]
    pub fn with_fill_value(mut self, fill_value: i64) -> Self {
        self.fill_value = fill_value;
        self
    }
}

impl Default for NonzeroStaticOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl Tensor {
    /// A copy in which the elements where the `Bool` tensor `mask` is true are the first ones of
    /// `source`, both in row-major order. The tensor and the mask broadcast.
    ///
    /// It does not wait for a GPU, which reports a source that is too short as an index out of range.
    ///
    /// ```
    /// use aten::Tensor;
    ///
    /// let x = Tensor::from_slice(&[0, 1, 0, 3], [4])?;
    /// let source = Tensor::from_slice(&[7, 8, 9], [3])?;
    /// assert_eq!(x.masked_scatter(&x.eq(0)?, &source)?.to_vec::<i32>()?, [7, 1, 8, 3]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn masked_scatter(&self, mask: &Tensor, source: &Tensor) -> Result<Tensor> {
        composite("masked_scatter", |op| {
            let sizes = shape::broadcast(op, self.sizes(), mask.sizes())?;
            r#where(mask, spread(op, &self.expand(sizes)?, mask, source)?, self)?.contiguous()
        })
    }

    /// [`masked_scatter`](Self::masked_scatter) in place. The mask broadcasts to this tensor.
    #[track_caller]
    pub fn masked_scatter_(&self, mask: &Tensor, source: &Tensor) -> Result<&Self> {
        composite("masked_scatter_", |op| {
            crate::where_out(mask, spread(op, self, mask, source)?, self, self).and(Ok(self))
        })
    }

    /// The first `size` rows of [`nonzero`](Self::nonzero), and rows of -1 if it has fewer. This does
    /// not wait for a GPU, and can be captured.
    #[track_caller]
    pub fn nonzero_static(&self, size: i64) -> Result<Tensor> {
        self.nonzero_static_with(size, NonzeroStaticOptions::new())
    }

    /// [`nonzero_static`](Self::nonzero_static) with optional arguments.
    #[track_caller]
    pub fn nonzero_static_with(
        &self,
        size: i64,
        options: impl Into<NonzeroStaticOptions>,
    ) -> Result<Tensor> {
        let NonzeroStaticOptions { fill_value } = options.into();
        composite("nonzero_static", |op| {
            ensure!(op, size >= 0, InvalidArgument, "the size must not be negative, and is {size}");
            let long = (ScalarType::Long, self.device());
            let out = crate::full([size, self.dim()], fill_value, long)?;
            if self.is_empty() || out.is_empty() {
                return Ok(out);
            }
            // Slot 0 takes the zeros, and the last slot whatever is beyond `size`.
            let mask = flat(&self.to(ScalarType::Bool)?)?;
            let slots = (mask.cumsum(0)?.clamp_max(size + 1)? * mask)?;
            let positions = crate::full([size + 2], -1, long)?;
            positions.scatter_(0, &slots, crate::arange(self.numel(), long)?)?;
            let rest = positions.narrow(0, 1, size)?;
            let spare = rest.lt(0)?.unsqueeze(1)?;
            for (column, &extent) in out.unbind(1)?.iter().zip(self.sizes()).rev() {
                rest.remainder_out(extent, column)?;
                rest.floor_divide_(extent)?;
            }
            out.masked_fill_(&spare, fill_value).cloned()
        })
    }
}

/// A tensor of the sizes of `like`, with the next element of `source` wherever `mask` is true.
fn spread(op: Op, like: &Tensor, mask: &Tensor, source: &Tensor) -> Result<Tensor> {
    let (dtype, from, to) = (mask.dtype(), mask.sizes(), like.sizes());
    ensure!(op, dtype == ScalarType::Bool, Dtype, "expected a bool mask, got {dtype}");
    let fits = shape::broadcasts_to(from, to);
    ensure!(op, fits, Shape, "a mask of sizes {from:?} does not broadcast to {to:?}");
    op.check_same_dtype(like.array(), source.array())?;
    op.check_same_device(like.array(), source.array())?;
    op.check_same_device(like.array(), mask.array())?;

    // Where the mask repeats along the last dimensions, as one over tokens does, whole rows move.
    let (mut mask, mut width) = (mask.expand(to)?, 1);
    while let (Some(&size @ 1..), Some(0)) = (mask.sizes().last(), mask.strides().last()) {
        (mask, width) = (mask.select(-1, 0)?, size.saturating_mul(width));
    }
    let (counts, given) = (flat(&mask)?.cumsum(0)?, source.numel());
    if counts.is_cpu() && !counts.is_empty() {
        let wanted = counts.select(0, -1)?.item::<i64>()? * width;
        ensure!(op, wanted <= given, Shape, "the mask picks {wanted} elements, of {given} given");
    }
    let rows = flat(source)?.narrow(0, 0, given / width * width)?.view([given / width, width])?;
    match rows.is_empty() {
        // A count above 0 is then out of range.
        true => rows.constant_pad_nd([0, 0, 1, 0], 0)?.index_select(0, &counts)?.view(to),
        false => rows.index_select(0, &(counts - 1)?.clamp_min(0)?)?.view(to),
    }
}

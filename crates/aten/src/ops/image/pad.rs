//! Padding with a constant, or with the tensor's own elements.

use crate::base::op::{Op, bail, ensure};
use crate::base::shape::Dims;
use crate::tensor::Precision;
use crate::{MemoryFormat, Result, Scalar, ScalarType, Tensor};

/// What [`Tensor::pad_with`] puts around a tensor. The examples add two elements at each end of `a b c`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PadMode {
    /// One value: `0 0 a b c 0 0`.
    #[default]
    #[doc(alias = "zeros")]
    Constant,
    /// The mirror image about the first and the last element: `c b a b c b a`.
    #[doc(alias = "reflection_pad1d", alias = "reflection_pad2d", alias = "reflection_pad3d")]
    Reflect,
    /// The nearest element: `a a a b c c c`.
    #[doc(alias = "replication_pad1d", alias = "replication_pad2d", alias = "replication_pad3d")]
    Replicate,
    /// The other end: `b c a b c a b`.
    Circular,
}

/// The optional arguments of [`Tensor::pad_with`]. It converts from a [`PadMode`].
#[derive(Clone, Copy, Debug)]
pub struct PadOptions {
    mode: PadMode,
    value: Scalar,
}

impl PadOptions {
    /// Padding with zeros.
    pub fn new() -> Self {
        PadMode::Constant.into()
    }

    /// Sets where the new elements come from.
    #[must_use]
    pub fn with_mode(mut self, mode: PadMode) -> Self {
        self.mode = mode;
        self
    }

    /// Sets the value of [`PadMode::Constant`].
    #[must_use]
    pub fn with_value(mut self, value: impl Into<Scalar>) -> Self {
        self.value = value.into();
        self
    }
}

impl Default for PadOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<PadMode> for PadOptions {
    fn from(mode: PadMode) -> Self {
        Self { mode, value: 0.into() }
    }
}

impl Tensor {
    /// A copy with zeros around it. `pad` has the widths before and after the last dimension, then those
    /// of the one before it, and so on. A negative width cuts entries off.
    #[track_caller]
    pub fn pad(&self, pad: impl AsRef<[i64]>) -> Result<Tensor> {
        self.pad_with(pad, PadOptions::new())
    }

    /// [`pad`](Self::pad) with optional arguments. Every mode but the constant one pads one to three
    /// dimensions, which follow the channels and perhaps a batch.
    ///
    /// ```
    /// let x = aten::tensor([[1, 2, 3]], aten::Device::CPU)?;
    /// assert_eq!(x.pad_with([2, 1], aten::PadMode::Reflect)?.to_vec::<i64>()?, [3, 2, 1, 2, 3, 2]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn pad_with(
        &self,
        pad: impl AsRef<[i64]>,
        options: impl Into<PadOptions>,
    ) -> Result<Tensor> {
        surround(Op::new("pad"), self, pad.as_ref(), options.into())
    }
}

fn surround(
    op: Op,
    x: &Tensor,
    pad: &[i64],
    PadOptions { mode, value }: PadOptions,
) -> Result<Tensor> {
    if mode == PadMode::Constant {
        return op.composite(|| x.constant_pad_nd(pad, value));
    }
    ensure!(op, !value.cast::<bool>(), InvalidArgument, "only constant padding takes a value");
    let ((pairs, odd), sizes) = (pad.as_chunks::<2>(), x.sizes());
    let dims = pairs.len();
    ensure!(
        op,
        odd.is_empty() && (1..=3).contains(&dims) && (dims + 1..=dims + 2).contains(&x.rank()),
        Shape,
        "expected two widths for each of one to three dimensions that follow the channels and perhaps \
         a batch, got {pad:?} for sizes {sizes:?}"
    );
    if mode != PadMode::Circular {
        let is_filled = !sizes[x.rank() - dims - 1..].contains(&0);
        ensure!(op, is_filled, Shape, "only the batch can be empty, got sizes {sizes:?}");
        if x.dtype() == ScalarType::Bool {
            return Err(op.unsupported(x.dtype()));
        }
    }
    let is_listed =
        x.is_cpu() && (mode == PadMode::Replicate || mode == PadMode::Reflect && dims < 3);
    let cast = Precision::Full.cast_any(op, is_listed.then_some(x))?;
    let x = cast.as_deref().unwrap_or(x);
    op.composite(|| {
        // With the dimensions in their order in memory, each join keeps the memory format.
        let keeps_format = mode != PadMode::Circular && x.rank() == dims + 2;
        let is_last = keeps_format && x.array().suggested_format() != MemoryFormat::Contiguous;
        let (rank, last) = (x.dim(), x.dim() - 1 - i64::from(is_last));
        let mut out = match is_last {
            true => x.permute(Dims::from_iter([0].into_iter().chain(2..rank).chain([1])))?,
            false => x.clone(),
        };
        for (back, &widths) in pairs.iter().enumerate() {
            match extend(&out, last - back as i64, widths, mode)? {
                Some(extended) => out = extended,
                None => bail!(op, Shape, "widths {pad:?} are too large for sizes {sizes:?}"),
            }
        }
        if out.is_alias_of(x) || !out.is_contiguous() {
            out = crate::empty(out.sizes(), out.options())?.copy_(&out)?.clone();
        }
        match is_last {
            true => out.permute(Dims::from_iter([0, rank - 1].into_iter().chain(1..rank - 1))),
            false => Ok(out),
        }
    })
}

/// Pads one dimension, unless the widths are too large for it. The result may be a view.
fn extend(x: &Tensor, dim: i64, widths: [i64; 2], mode: PadMode) -> Result<Option<Tensor>> {
    let ([before, after], size) = (widths, x.size(dim)?);
    let Some(length) = size.checked_add(before).and_then(|length| length.checked_add(after)) else {
        return Ok(None);
    };
    let cut = before.min(0).saturating_neg();
    // A circle is closed after the cuts. The other modes still see what is cut off.
    let kept = (size - cut).saturating_add(after.min(0));
    let fits = match mode {
        PadMode::Circular => before.max(after).max(0) <= kept,
        PadMode::Reflect => length > 0 && before.max(after) < size,
        _ => length > 0,
    };
    if !fits {
        return Ok(None);
    }
    let (x, size, cut) = match mode {
        PadMode::Circular => (x.narrow(dim, cut, kept)?, kept, 0),
        _ => (x.clone(), size, cut),
    };
    let border = |width: i64, is_after: bool| match mode {
        PadMode::Circular => x.narrow(dim, if is_after { 0 } else { size - width }, width),
        PadMode::Reflect => {
            x.narrow(dim, if is_after { size - 1 - width } else { 1 }, width)?.flip([dim])
        }
        _ => {
            let mut sizes = Dims::from_slice(x.sizes());
            sizes[dim as usize] = width;
            x.narrow(dim, if is_after { size - 1 } else { 0 }, 1)?.expand(sizes)
        }
    };
    let first = (before > 0).then(|| border(before, false)).transpose()?;
    let last = (after > 0).then(|| border(after, true)).transpose()?;
    let parts = Vec::from_iter(first.iter().chain([&x]).chain(&last));
    let whole = if parts.len() > 1 { crate::cat(&parts, dim)? } else { x.clone() };
    if whole.size(dim)? == length {
        Ok(Some(whole))
    } else {
        whole.narrow(dim, cut, length).map(Some)
    }
}

//! Padding with a constant, or with the tensor's own elements.

use crate::base::op::{Op, bail, ensure};
use crate::base::shape::Dims;
use crate::tensor::Precision;
use crate::{Device, MemoryFormat, Result, Scalar, ScalarType, Tensor};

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
        // Each pixel of the result is one of the input's, so all of them are one selection.
        let (first, mut padded) = (x.rank() - dims, Dims::from_slice(sizes));
        let (mut pixels, mut stride) = (None, 1);
        for (dim, &widths) in (first..x.rank()).rev().zip(pairs) {
            let Some(length) = padded_length(sizes[dim], widths, mode) else {
                bail!(op, Shape, "widths {pad:?} are too large for sizes {sizes:?}");
            };
            let own = sources(sizes[dim], widths, length, mode, x.device())?;
            pixels = Some(match pixels {
                Some(inner) => own.view([length, 1])?.mul(stride)?.add(&inner)?.flatten(0, 1)?,
                None => own,
            });
            (padded[dim], stride) = (length, stride * sizes[dim]);
        }
        let (pixels, flat) = (pixels.expect("there is a dimension"), x.flatten(first as i64, -1)?);
        let keeps_format = mode != PadMode::Circular && x.rank() == dims + 2;
        match keeps_format && x.array().suggested_format() != MemoryFormat::Contiguous {
            true => {
                padded[1..].rotate_left(1);
                flat.transpose(1, 2)?.index_select(1, &pixels)?.view(padded)?.movedim(-1, 1)
            }
            false => flat.index_select(-1, &pixels)?.view(padded),
        }
    })
}

/// For each position of a padded dimension, the position that it repeats.
fn sources(
    size: i64,
    [before, after]: [i64; 2],
    length: i64,
    mode: PadMode,
    device: Device,
) -> Result<Tensor> {
    let places = crate::arange(length, (ScalarType::Long, device))?;
    match mode {
        // A circle is closed after the cuts. The other modes still see what is cut off.
        PadMode::Circular => {
            let kept = size + before.min(0) + after.min(0);
            (places - before.max(0))?.remainder(kept.max(1))? - before.min(0)
        }
        PadMode::Reflect => size - 1 - ((places - before)?.abs()? - (size - 1))?.abs()?,
        _ => (places - before)?.clamp(0, size - 1),
    }
}

/// The size of a dimension after its padding, if the mode allows those widths.
fn padded_length(size: i64, [before, after]: [i64; 2], mode: PadMode) -> Option<i64> {
    let length = size.checked_add(before)?.checked_add(after)?;
    let fits = match mode {
        PadMode::Circular => {
            before.max(after).max(0) <= (size + before.min(0)).saturating_add(after.min(0))
        }
        PadMode::Reflect => length > 0 && before.max(after) < size,
        _ => length > 0,
    };
    fits.then_some(length)
}

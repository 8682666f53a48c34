//! Resizing.

use smallvec::SmallVec;

use super::resample::{Axis, Filter, Resample};
use crate::base::op::{Op, bail, ensure};
use crate::base::shape::{Dims, checked_numel};
use crate::tensor::Precision;
use crate::{MemoryFormat, Result, ScalarType, Tensor};

/// How a value is found between the elements of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Interpolation {
    /// One element. In a resize, it is the one under the first corner of the new element.
    Nearest,
    /// The element under the centre of the new one.
    NearestExact,
    /// A straight line between the two neighbours in each dimension.
    #[doc(alias = "bilinear", alias = "trilinear")]
    Linear,
    /// A cubic curve through the four neighbours in each of two dimensions. It can overshoot.
    #[doc(alias = "bicubic")]
    Cubic,
    /// The mean of the elements that the new one touches, as in an adaptive average pool.
    Area,
}

type Factors = SmallVec<[f64; 3]>;

/// The sizes that [`Tensor::interpolate`] gives. It converts from a list of integers, which are the sizes
/// themselves, and from a float or a list of floats, which multiply the old sizes.
///
/// A list has a value for each dimension after the channels, or one for all.
#[derive(Clone, Debug)]
pub struct Resize(Target);

#[derive(Clone, Debug)]
enum Target {
    Sizes(Dims),
    Factors(Factors),
}

macro_rules! lists {
    ($($variant:ident $type:ty),+) => {$(
        impl From<&[$type]> for Resize {
            fn from(values: &[$type]) -> Self {
                Self(Target::$variant(values.into()))
            }
        }

        impl<const N: usize> From<[$type; N]> for Resize {
            fn from(values: [$type; N]) -> Self {
                values[..].into()
            }
        }
    )+};
}

lists!(Sizes i64, Factors f64);

impl From<f64> for Resize {
    fn from(factor: f64) -> Self {
        [factor].into()
    }
}

/// The optional arguments of [`Tensor::interpolate_with`]. It converts from an [`Interpolation`].
#[derive(Clone, Debug)]
pub struct InterpolateOptions {
    mode: Interpolation,
    align_corners: bool,
    antialias: bool,
    recompute_scale_factor: bool,
    scales: Option<Factors>,
}

impl InterpolateOptions {
    /// [`Interpolation::Nearest`].
    pub fn new() -> Self {
        Interpolation::Nearest.into()
    }

    /// Sets how the new values are found.
    #[must_use]
    pub fn with_mode(mut self, mode: Interpolation) -> Self {
        self.mode = mode;
        self
    }

    /// Lines up the centres of the first and the last elements, and not their outer edges. It is for the
    /// linear and the cubic mode.
    #[must_use]
    pub fn with_align_corners(mut self, align_corners: bool) -> Self {
        self.align_corners = align_corners;
        self
    }

    /// Widens the filter where the tensor shrinks, as Pillow does, so that every element counts. It is for
    /// the linear and the cubic mode in two dimensions.
    #[must_use]
    pub fn with_antialias(mut self, antialias: bool) -> Self {
        self.antialias = antialias;
        self
    }

    /// Uses factors only to find the new sizes, and then stretches the input to fill those exactly.
    #[must_use]
    pub fn with_recompute_scale_factor(mut self, recompute: bool) -> Self {
        self.recompute_scale_factor = recompute;
        self
    }

    /// Stretches each dimension by its factor whatever the new size is, like the `scales` of ATen's
    /// `upsample` ops. With a factor that is not above 0, the input fills the new size.
    #[must_use]
    pub fn with_scales(mut self, scales: impl AsRef<[f64]>) -> Self {
        self.scales = Some(scales.as_ref().into());
        self
    }
}

impl Default for InterpolateOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<Interpolation> for InterpolateOptions {
    fn from(mode: Interpolation) -> Self {
        let (align_corners, antialias, recompute_scale_factor) = (false, false, false);
        Self { mode, align_corners, antialias, recompute_scale_factor, scales: None }
    }
}

impl Tensor {
    /// Resizes the one to three dimensions that follow the batch and the channels, by repeating or leaving
    /// out elements. Sizes that come from factors are rounded down. The result has the input's memory format.
    #[track_caller]
    #[doc(alias = "upsample", alias = "upsample_nearest2d", alias = "resize")]
    pub fn interpolate(&self, to: impl Into<Resize>) -> Result<Tensor> {
        self.interpolate_with(to, InterpolateOptions::new())
    }

    /// [`interpolate`](Self::interpolate) with optional arguments.
    ///
    /// ```
    /// use aten::Interpolation::Linear;
    ///
    /// let x = aten::tensor([[[0.0, 4.0]]], aten::Device::CPU)?;
    /// assert_eq!(x.interpolate_with(2.0, Linear)?.to_vec::<f32>()?, [0.0, 1.0, 3.0, 4.0]);
    /// assert_eq!(x.interpolate_with([1], Linear)?.to_vec::<f32>()?, [2.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias = "upsample_bilinear2d", alias = "upsample_bicubic2d")]
    pub fn interpolate_with(
        &self,
        to: impl Into<Resize>,
        options: impl Into<InterpolateOptions>,
    ) -> Result<Tensor> {
        resize(Op::new("interpolate"), self, to.into(), &options.into())
    }
}

/// The gradient of an input of [`Tensor::interpolate_with`] that has the sizes `input_sizes`, from that of
/// the result. Factors go in [`InterpolateOptions::with_scales`]. It does not take [`Interpolation::Area`].
#[track_caller]
pub fn interpolate_backward(
    grad: &Tensor,
    input_sizes: impl AsRef<[i64]>,
    options: impl Into<InterpolateOptions>,
) -> Result<Tensor> {
    let (op, sizes, got) = (Op::new("interpolate_backward"), input_sizes.as_ref(), grad.sizes());
    op.check_floating(grad.dtype())?;
    let old = resized(op, sizes)?;
    let fits = sizes.len() == got.len() && sizes[..2] == got[..2];
    ensure!(op, fits, Shape, "an input of sizes {sizes:?} cannot give a result of sizes {got:?}");
    let (options, format) = (options.into(), grad.array().suggested_format());
    let resample = plan(op, [old, resized(op, got)?], &[], &options, format)?;
    op.call(Resample { transposed: true, ..resample }, grad)
}

/// The sizes after the batch and the channels.
fn resized(op: Op, sizes: &[i64]) -> Result<&[i64]> {
    checked_numel(op, sizes)?;
    ensure!(
        op,
        (3..=5).contains(&sizes.len()) && !sizes[1..].contains(&0),
        Shape,
        "expected a batch, channels and one to three more dimensions, of which only the batch can be \
         empty, got sizes {sizes:?}"
    );
    Ok(&sizes[2..])
}

fn each<T: Copy + std::fmt::Debug>(op: Op, values: &[T], dims: usize) -> Result<SmallVec<[T; 3]>> {
    let fits = values.len() == 1 || values.len() == dims;
    ensure!(
        op,
        fits,
        InvalidArgument,
        "expected a value for each of {dims} dimensions, got {values:?}"
    );
    Ok(values.iter().copied().cycle().take(dims).collect())
}

fn resize(op: Op, x: &Tensor, Resize(to): Resize, options: &InterpolateOptions) -> Result<Tensor> {
    let old = resized(op, x.sizes())?;
    let (new, factors) = match to {
        Target::Sizes(sizes) => (each(op, &sizes, old.len())?, Factors::new()),
        Target::Factors(factors) => {
            let factors = each(op, &factors, old.len())?;
            let new =
                old.iter().zip(&factors).map(|(&size, by)| (size as f64 * by) as i64).collect();
            (new, if options.recompute_scale_factor { Factors::new() } else { factors })
        }
    };
    ensure!(op, new.iter().all(|&size| size > 0), Shape, "cannot resize {old:?} to {new:?}");
    if options.mode == Interpolation::Area {
        check_flags(op, options, old.len())?;
        return op.composite(|| match old.len() {
            1 => x.adaptive_avg_pool1d(&new),
            2 => x.adaptive_avg_pool2d(&new),
            _ => x.adaptive_avg_pool3d(&new),
        });
    }
    let resample = plan(op, [old, &new], &factors, options, x.array().suggested_format())?;
    if x.dtype() == ScalarType::Byte && (old.len() == 2 || options.mode != Interpolation::Linear) {
        return op.composite(|| {
            let exact = op.call(resample, &x.to(ScalarType::Float)?)?;
            exact.clamp_(0, 255)?.add_(0.5)?.to(ScalarType::Byte)
        });
    }
    op.check_floating(x.dtype())?;
    op.call(resample, &*Precision::FullOnGpu.cast(op, x)?)
}

fn check_flags(op: Op, options: &InterpolateOptions, dims: usize) -> Result<()> {
    let InterpolateOptions { mode, align_corners, antialias, .. } = *options;
    let blends = matches!(mode, Interpolation::Linear | Interpolation::Cubic);
    let fits = blends || !(align_corners || antialias);
    ensure!(op, fits, InvalidArgument, "the mode {mode:?} has no align_corners and no antialias");
    let fits = dims == 2 || !(antialias || mode == Interpolation::Cubic);
    ensure!(op, fits, Shape, "the cubic mode and antialias resize 2 dimensions, not {dims}");
    Ok(())
}

fn plan(
    op: Op,
    [old, new]: [&[i64]; 2],
    factors: &[f64],
    options: &InterpolateOptions,
    format: MemoryFormat,
) -> Result<Resample> {
    let (InterpolateOptions { mode, align_corners, antialias, .. }, dims) = (options, old.len());
    check_flags(op, options, dims)?;
    let filter = match (mode, antialias) {
        (Interpolation::Nearest, _) => Filter::Corner,
        (Interpolation::NearestExact, _) => Filter::Centre,
        (Interpolation::Linear, false) => Filter::Linear,
        (Interpolation::Cubic, false) => Filter::Cubic,
        (Interpolation::Linear, true) => Filter::WideLinear,
        (Interpolation::Cubic, true) => Filter::WideCubic,
        (Interpolation::Area, _) => bail!(op, InvalidArgument, "the mode Area is a pool"),
    };
    let scales = options.scales.as_ref().map(|scales| each(op, scales, dims)).transpose()?;
    let factors = scales.as_deref().unwrap_or(factors);
    let mut axes = [Axis::new(Filter::Same, [1, 1], None, false); 3];
    for (dim, axis) in axes[3 - dims..].iter_mut().enumerate() {
        let factor = factors.get(dim).copied().filter(|&factor| factor > 0.0);
        *axis = Axis::new(filter, [old[dim], new[dim]], factor, *align_corners);
    }
    Ok(Resample { axes, format, transposed: false })
}

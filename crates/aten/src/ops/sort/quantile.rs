//! Quantiles.

use crate::base::op::{Op, ensure};
use crate::base::shape::Dims;
use crate::tensor::{Input, Precision};
use crate::{IntoOperand, Operand, ReduceOptions, Result, ScalarType, Tensor, full, r#where};

/// The value of a quantile that lies between two elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum QuantileInterpolation {
    /// The point on the line between them.
    #[default]
    Linear,
    /// The lesser.
    Lower,
    /// The greater.
    Higher,
    /// Their mean.
    Midpoint,
    /// The nearer, or at halfway the one whose place in the order is even.
    Nearest,
}

/// The optional arguments of [`Tensor::quantile_with`] and [`Tensor::nanquantile_with`]. It converts from
/// a dimension, and from an interpolation.
#[derive(Clone, Copy, Debug, Default)]
pub struct QuantileOptions {
    dim: Option<i64>,
    keepdim: bool,
    interpolation: QuantileInterpolation,
}

impl QuantileOptions {
    /// Reduces every dimension and keeps none, with linear interpolation.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reduces one dimension.
    #[must_use]
    pub fn with_dim(mut self, dim: i64) -> Self {
        self.dim = Some(dim);
        self
    }

    /// Leaves each reduced dimension in the result, with size 1.
    #[must_use]
    pub fn with_keepdim(mut self, keepdim: bool) -> Self {
        self.keepdim = keepdim;
        self
    }

    /// Sets the value of a quantile that lies between two elements.
    #[must_use]
    pub fn with_interpolation(mut self, interpolation: QuantileInterpolation) -> Self {
        self.interpolation = interpolation;
        self
    }
}

impl From<i64> for QuantileOptions {
    fn from(dim: i64) -> Self {
        Self::new().with_dim(dim)
    }
}

impl From<QuantileInterpolation> for QuantileOptions {
    fn from(interpolation: QuantileInterpolation) -> Self {
        Self::new().with_interpolation(interpolation)
    }
}

impl Tensor {
    /// The value at the fraction `q` of the way from the first to the last of the sorted elements, which
    /// are float32 or float64. It is NaN if any element is.
    ///
    /// `q` is a number from 0 to 1, or a tensor of such numbers with this dtype and device. A vector of
    /// them becomes the first dimension of the result.
    ///
    /// ```
    /// let x = aten::Tensor::from_slice(&[9.0_f32, 1.0, 4.0, 7.0], [4])?;
    /// assert_eq!(x.quantile(0.5)?.item::<f32>()?, 5.5);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn quantile<'a>(&self, q: impl IntoOperand<'a>) -> Result<Tensor> {
        self.quantile_with(q, QuantileOptions::new())
    }

    /// [`quantile`](Self::quantile) along a dimension, or with other optional arguments.
    #[track_caller]
    pub fn quantile_with<'a>(
        &self,
        q: impl IntoOperand<'a>,
        options: impl Into<QuantileOptions>,
    ) -> Result<Tensor> {
        quantile(Op::new("quantile"), self, q.into(), options.into(), Nan::Spreads)
    }

    /// The [`quantile`](Self::quantile) of the elements that are not NaN, or NaN if there are none.
    #[track_caller]
    pub fn nanquantile<'a>(&self, q: impl IntoOperand<'a>) -> Result<Tensor> {
        self.nanquantile_with(q, QuantileOptions::new())
    }

    /// [`nanquantile`](Self::nanquantile) along a dimension, or with other optional arguments.
    #[track_caller]
    pub fn nanquantile_with<'a>(
        &self,
        q: impl IntoOperand<'a>,
        options: impl Into<QuantileOptions>,
    ) -> Result<Tensor> {
        quantile(Op::new("nanquantile"), self, q.into(), options.into(), Nan::IsLeftOut)
    }
}

#[derive(Clone, Copy)]
enum Nan {
    Spreads,
    IsLeftOut,
}

fn quantile(
    op: Op,
    x: &Tensor,
    q: Operand<'_>,
    QuantileOptions { dim, keepdim, interpolation }: QuantileOptions,
    nan: Nan,
) -> Result<Tensor> {
    let (x, q) = (&*Precision::Full.cast(op, x)?, q.input()?);
    let q_tensor = Precision::Full.cast_any(op, q.tensor())?;
    let q = q_tensor.as_deref().map_or(q, Tensor::input);
    op.composite(|| {
        if !matches!(x.dtype(), ScalarType::Float | ScalarType::Double) {
            return Err(op.unsupported(x.dtype()));
        }
        ensure!(op, !x.is_empty(), Shape, "a tensor of sizes {:?} has no quantiles", x.sizes());
        let q = fractions(op, x, q)?;
        let axis = dim.map(|dim| op.wrap_dim(dim, x.rank())).transpose()?.filter(|_| x.rank() > 0);
        let mut sizes = Dims::from_slice(q.sizes());
        sizes.extend(x.sizes().iter().enumerate().filter_map(|(at, &size)| {
            if axis.is_none_or(|axis| axis == at) { keepdim.then_some(1) } else { Some(size) }
        }));
        let rows = match axis {
            Some(axis) => x.movedim(axis as i64, -1)?.reshape([-1, x.sizes()[axis]])?,
            None => x.reshape([1, -1])?,
        };
        interpolate(&rows.sort()?.0, &q.reshape([q.numel()])?, interpolation, nan)?
            .t()?
            .contiguous()?
            .view(sizes)
    })
}

/// `q` as a checked tensor like `x`.
fn fractions(op: Op, x: &Tensor, q: Input<'_>) -> Result<Tensor> {
    match q {
        Input::Scalar(q) => {
            let fits = (0.0..=1.0).contains(&q.cast::<f64>());
            ensure!(op, fits, InvalidArgument, "q must be from 0 to 1, got {q}");
            full([], q, (x.dtype(), x.device()))
        }
        Input::Tensor(q) => {
            ensure!(op, q.dim() <= 1, Shape, "q must be a vector, got sizes {:?}", q.sizes());
            op.check_same_dtype(x.array(), q.array())?;
            op.check_same_device(x.array(), q.array())?;
            let fits = (q.ge(0)? & q.le(1))?;
            r#where(&(fits.all()?.assert_async("q must be from 0 to 1")? & fits)?, q, 0)
        }
    }
}

/// For each row of a sorted matrix, its value at each of the fractions in the vector `q`.
fn interpolate(
    sorted: &Tensor,
    q: &Tensor,
    how: QuantileInterpolation,
    nan: Nan,
) -> Result<Tensor> {
    let length = sorted.size(1)?;
    // Ranks are rounded as the elements are, as in ATen, for as long as that can count them.
    let q = if length > 1 << f32::MANTISSA_DIGITS { q.to(ScalarType::Double)? } else { q.clone() };
    let ranks = match nan {
        Nan::Spreads => r#where(&sorted.slice(1, -1..)?.isnan()?, length - 1, q * (length - 1))?,
        Nan::IsLeftOut => {
            let along_rows = ReduceOptions::from(1).with_keepdim(true);
            (q * (sorted.eq(sorted)?.count_nonzero_with(along_rows)? - 1)?.clamp_min(0))?
        }
    };
    let at = |ranks: Result<Tensor>| sorted.gather(1, &ranks?.to(ScalarType::Long)?);
    let whole = ranks.detach();
    match how {
        QuantileInterpolation::Lower => at(whole.floor()),
        QuantileInterpolation::Higher => at(whole.ceil()),
        QuantileInterpolation::Nearest => at(whole.round()),
        QuantileInterpolation::Midpoint => at(whole.floor())?.lerp(at(whole.ceil()), 0.5),
        QuantileInterpolation::Linear => {
            at(whole.floor())?.lerp(at(whole.ceil()), (ranks - whole.floor())?.to(sorted.dtype()))
        }
    }
}

//! The frequencies of a spectrum, and their order.

use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::Dims;
use crate::{Result, Tensor, TensorOptions};

/// The optional arguments of [`fftfreq_with`] and [`rfftfreq_with`].
#[derive(Clone, Copy, Debug)]
pub struct FrequencyOptions {
    spacing: f64,
}

impl FrequencyOptions {
    /// Samples that are one unit apart.
    pub fn new() -> Self {
        Self { spacing: 1.0 }
    }

    /// Sets the distance between samples, which is one over their rate.
    #[must_use]
    #[doc(alias = "d")]
    pub fn with_spacing(mut self, spacing: f64) -> Self {
        self.spacing = spacing;
        self
    }
}

impl Default for FrequencyOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// The frequency of each value of an [`fft`](super::fft) of `length` points, in cycles for each unit.
/// Zero and the positive ones come first.
#[track_caller]
pub fn fftfreq(length: i64, options: impl Into<TensorOptions>) -> Result<Tensor> {
    fftfreq_with(length, options, FrequencyOptions::new())
}

/// [`fftfreq`] with optional arguments.
#[track_caller]
pub fn fftfreq_with(
    length: i64,
    options: impl Into<TensorOptions>,
    how: impl Into<FrequencyOptions>,
) -> Result<Tensor> {
    frequencies(Op::new("fftfreq"), length, false, options.into(), how.into())
}

/// The frequency of each value of an [`rfft`](super::rfft) of `length` points.
#[track_caller]
pub fn rfftfreq(length: i64, options: impl Into<TensorOptions>) -> Result<Tensor> {
    rfftfreq_with(length, options, FrequencyOptions::new())
}

/// [`rfftfreq`] with optional arguments.
#[track_caller]
pub fn rfftfreq_with(
    length: i64,
    options: impl Into<TensorOptions>,
    how: impl Into<FrequencyOptions>,
) -> Result<Tensor> {
    frequencies(Op::new("rfftfreq"), length, true, options.into(), how.into())
}

fn frequencies(
    op: Op,
    length: i64,
    is_half: bool,
    options: TensorOptions,
    FrequencyOptions { spacing }: FrequencyOptions,
) -> Result<Tensor> {
    let dtype = options.dtype();
    ensure!(
        op,
        is_continuous(dtype),
        Dtype,
        "expected a floating-point or complex dtype, got {dtype}"
    );
    ensure!(op, length >= 0, Shape, "the length cannot be {length}");
    op.composite(|| {
        Tensor::made_with(op, options.with_dtype(dtype), |options| {
            let count = if is_half { length / 2 + 1 } else { length };
            let cycles = crate::arange(count, options.device())?;
            if !is_half {
                cycles.slice(0, length - length / 2..)?.sub_(length)?;
            }
            let unit = (length as f64 * spacing).recip();
            cycles.to(dtype.to_real().op_math())?.mul_(unit)?.to(options)
        })
    })
}

/// The optional arguments of [`fftshift_with`] and [`ifftshift_with`]. It converts from a dimension or
/// a list of them.
#[derive(Clone, Debug, Default)]
pub struct ShiftOptions {
    dims: Option<Dims>,
}

impl ShiftOptions {
    /// Every dimension.
    pub fn new() -> Self {
        Self::default()
    }

    /// Shifts only these dimensions.
    #[must_use]
    pub fn with_dims(mut self, dims: impl AsRef<[i64]>) -> Self {
        self.dims = Some(dims.as_ref().into());
        self
    }

    /// Rolls each dimension by half its size, forwards or backwards.
    fn roll(self, input: &Tensor, sign: i64) -> Result<Tensor> {
        let dims = self.dims.unwrap_or_else(|| (0..input.dim()).collect());
        let shifts = dims.iter().map(|&dim| Ok(input.size(dim)? / 2 * sign));
        input.roll(shifts.collect::<Result<Dims>>()?, &dims)
    }
}

impl From<i64> for ShiftOptions {
    fn from(dim: i64) -> Self {
        Self::new().with_dims([dim])
    }
}

impl<const N: usize> From<[i64; N]> for ShiftOptions {
    fn from(dims: [i64; N]) -> Self {
        Self::new().with_dims(dims)
    }
}

/// Puts a spectrum in the order of rising frequency, with zero in the middle of every dimension.
#[track_caller]
pub fn fftshift(input: &Tensor) -> Result<Tensor> {
    fftshift_with(input, ShiftOptions::new())
}

/// [`fftshift`] with optional arguments.
#[track_caller]
pub fn fftshift_with(input: &Tensor, options: impl Into<ShiftOptions>) -> Result<Tensor> {
    composite("fftshift", |_| options.into().roll(input, 1))
}

/// The inverse of [`fftshift`].
#[track_caller]
pub fn ifftshift(input: &Tensor) -> Result<Tensor> {
    ifftshift_with(input, ShiftOptions::new())
}

/// [`ifftshift`] with optional arguments.
#[track_caller]
pub fn ifftshift_with(input: &Tensor, options: impl Into<ShiftOptions>) -> Result<Tensor> {
    composite("ifftshift", |_| options.into().roll(input, -1))
}

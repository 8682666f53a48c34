//! Comparing whole tensors.

use c10_core::default_dtype;

use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, composite, ensure};
use crate::{Result, Tensor};

/// The optional arguments of [`Tensor::allclose_with`] and [`Tensor::isclose_with`].
#[derive(Clone, Copy, Debug)]
pub struct CloseOptions {
    rtol: f64,
    atol: f64,
    equal_nan: bool,
}

impl CloseOptions {
    /// A relative tolerance of 1e-5 and an absolute one of 1e-8. NaN is close to nothing.
    pub fn new() -> Self {
        Self { rtol: 1e-5, atol: 1e-8, equal_nan: false }
    }

    /// Sets the tolerance that is relative to the second tensor.
    #[must_use]
    pub fn with_rtol(mut self, rtol: f64) -> Self {
        self.rtol = rtol;
        self
    }

    /// Sets the absolute tolerance.
    #[must_use]
    pub fn with_atol(mut self, atol: f64) -> Self {
        self.atol = atol;
        self
    }

    /// Makes NaN close to NaN.
    #[must_use]
    pub fn with_equal_nan(mut self, equal_nan: bool) -> Self {
        self.equal_nan = equal_nan;
        self
    }
}

impl Default for CloseOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl Tensor {
    /// Whether the two tensors have the same sizes and equal elements. NaN equals nothing.
    ///
    /// On a GPU this waits for the answer, and is an error inside a capture.
    #[track_caller]
    pub fn equal(&self, other: &Tensor) -> Result<bool> {
        composite("equal", |op| {
            op.check_same_device(self.array(), other.array())?;
            Ok(self.sizes() == other.sizes() && self.eq(other)?.all()?.item()?)
        })
    }

    /// Whether [`isclose`](Self::isclose) holds for every element.
    ///
    /// On a GPU this waits for the answer, and is an error inside a capture.
    ///
    /// ```
    /// use aten::{CloseOptions, Tensor};
    ///
    /// let x = Tensor::from_slice(&[1.0_f32, 100.0], [2])?;
    /// let y = (&x + 0.001)?;
    /// assert!(!x.allclose(&y)?);
    /// assert!(x.allclose_with(&y, CloseOptions::new().with_atol(0.01))?);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn allclose(&self, other: &Tensor) -> Result<bool> {
        self.allclose_with(other, CloseOptions::new())
    }

    /// [`allclose`](Self::allclose) with optional arguments.
    #[track_caller]
    pub fn allclose_with(&self, other: &Tensor, options: impl Into<CloseOptions>) -> Result<bool> {
        let options = options.into();
        composite("allclose", |_| self.isclose_with(other, options)?.all()?.item())
    }

    /// `|self - other| <= atol + rtol * |other|` for each element, as a `Bool` tensor. The two have
    /// one dtype, and broadcast. An infinity is close only to itself.
    #[track_caller]
    pub fn isclose(&self, other: &Tensor) -> Result<Tensor> {
        self.isclose_with(other, CloseOptions::new())
    }

    /// [`isclose`](Self::isclose) with optional arguments.
    #[track_caller]
    pub fn isclose_with(&self, other: &Tensor, options: impl Into<CloseOptions>) -> Result<Tensor> {
        let options = options.into();
        composite("isclose", |op| isclose(op, self, other, options))
    }
}

/// Takes ATen's steps, each rounded to the dtype, so that borderline cases fall on the same side.
fn isclose(op: Op, a: &Tensor, b: &Tensor, options: CloseOptions) -> Result<Tensor> {
    let CloseOptions { rtol, atol, equal_nan } = options;
    op.check_same_dtype(a.array(), b.array())?;
    let valid = rtol >= 0.0 && atol >= 0.0;
    ensure!(op, valid, InvalidArgument, "rtol {rtol} and atol {atol} must not be negative");

    let (mut close, floating) = (a.eq(b)?, is_continuous(a.dtype()));
    if equal_nan && floating {
        close = close.bitwise_or(a.isnan()?.bitwise_and(b.isnan()?)?)?;
    }
    if rtol == 0.0 && atol == 0.0 {
        return Ok(close);
    }
    let dtype = if floating { a.dtype() } else { default_dtype() };
    let (a, b) = (a.to(dtype)?, b.to(dtype)?);
    let allowed = b.mul(rtol)?.abs()?.add(atol)?;
    let error = a.sub(&b)?.abs()?;
    close.bitwise_or(error.isfinite()?.bitwise_and(error.le(&allowed)?)?)
}

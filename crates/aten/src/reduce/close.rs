//! Comparing whole tensors.

use c10_core::default_dtype;

use super::ReduceOptions;
use crate::iter::{Arg, Pointwise};
use crate::op::{Op, ensure};
use crate::ops::arithmetic::{ADD, MUL, SUB};
use crate::ops::compare::{EQ, IS_FINITE, IS_NAN, LE};
use crate::ops::logic::{AND, OR};
use crate::ops::unary::ABS;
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
        let op = Op::new("equal");
        op.check_same_device(self, other)?;
        Ok(self.sizes() == other.sizes() && holds(op, &EQ.apply(op, &[self.arg(), other.arg()])?)?)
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
        let op = Op::new("allclose");
        holds(op, &isclose(op, self, other, options.into())?)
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
        isclose(Op::new("isclose"), self, other, options.into())
    }
}

fn holds(op: Op, conditions: &Tensor) -> Result<bool> {
    Ok(op.item(&op.all(conditions, &ReduceOptions::new())?)?.cast())
}

/// Takes ATen's steps, each rounded to the dtype, so that borderline cases fall on the same side.
fn isclose(op: Op, a: &Tensor, b: &Tensor, options: CloseOptions) -> Result<Tensor> {
    let CloseOptions { rtol, atol, equal_nan } = options;
    op.check_same_dtype(a, b)?;
    let valid = rtol >= 0.0 && atol >= 0.0;
    ensure!(op, valid, InvalidArgument, "rtol {rtol} and atol {atol} must not be negative");
    let unary = |f: &Pointwise, x: &Tensor| f.apply(op, &[x.arg()]);
    let binary = |f: &Pointwise, x: &Tensor, y: &Tensor| f.apply(op, &[x.arg(), y.arg()]);
    let by = |f: &Pointwise, x: &Tensor, y: f64| f.apply(op, &[x.arg(), Arg::Scalar(y.into())]);

    let (mut close, floating) = (binary(&EQ, a, b)?, a.dtype().is_floating_point());
    if equal_nan && floating {
        close = binary(&OR, &close, &binary(&AND, &unary(&IS_NAN, a)?, &unary(&IS_NAN, b)?)?)?;
    }
    if rtol == 0.0 && atol == 0.0 {
        return Ok(close);
    }
    let dtype = if floating { a.dtype() } else { default_dtype() };
    let (a, b) = (&op.cast(a, dtype)?, &op.cast(b, dtype)?);
    let allowed = by(&ADD, &unary(&ABS, &by(&MUL, b, rtol)?)?, atol)?;
    let error = unary(&ABS, &binary(&SUB, a, b)?)?;
    let within = binary(&AND, &unary(&IS_FINITE, &error)?, &binary(&LE, &error, &allowed)?)?;
    binary(&OR, &close, &within)
}

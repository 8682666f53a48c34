//! Integrals by the trapezoidal rule.

use super::fractional;
use crate::base::op::{During, Op, composite, ensure};
use crate::base::shape::Dims;
use crate::{Result, ScalarType, Tensor, promote_types, zeros};

/// The optional arguments of [`Tensor::trapezoid_with`] and [`Tensor::cumulative_trapezoid_with`]. It
/// converts from a dimension.
#[derive(Clone, Copy, Debug)]
pub struct TrapezoidOptions<'a> {
    dim: i64,
    dx: f64,
    x: Option<&'a Tensor>,
}

impl<'a> TrapezoidOptions<'a> {
    /// Samples that are 1 apart, along the last dimension.
    pub fn new() -> Self {
        Self { dim: -1, dx: 1.0, x: None }
    }

    /// Sets the dimension to integrate along.
    #[must_use]
    pub fn with_dim(mut self, dim: i64) -> Self {
        self.dim = dim;
        self
    }

    /// Sets the distance between neighbouring samples.
    #[must_use]
    pub fn with_dx(mut self, dx: f64) -> Self {
        self.dx = dx;
        self
    }

    /// Gives the position of each sample, in place of `dx`. It is a vector along the dimension, or
    /// broadcasts with the samples.
    #[must_use]
    pub fn with_x(mut self, x: impl Into<Option<&'a Tensor>>) -> Self {
        self.x = x.into();
        self
    }
}

impl Default for TrapezoidOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl From<i64> for TrapezoidOptions<'_> {
    fn from(dim: i64) -> Self {
        Self::new().with_dim(dim)
    }
}

impl Tensor {
    /// The integral along the last dimension of the function that is linear between these samples.
    /// Integers give the default dtype.
    #[track_caller]
    #[doc(alias = "trapz")]
    pub fn trapezoid(&self) -> Result<Tensor> {
        self.trapezoid_with(TrapezoidOptions::new())
    }

    /// [`trapezoid`](Self::trapezoid) with optional arguments.
    #[track_caller]
    pub fn trapezoid_with<'a>(&self, options: impl Into<TrapezoidOptions<'a>>) -> Result<Tensor> {
        let options = options.into();
        composite("trapezoid", |op| {
            if self.size(options.dim)? == 0 {
                // As in ATen, no samples keep their dtype, whatever their positions are.
                let mut sizes = Dims::from_slice(self.sizes());
                sizes.remove(op.axis(options.dim, self.rank())?);
                return zeros(sizes, self.options());
            }
            integrate(op, self, options, |areas, dim| areas.sum_with(dim))
        })
    }

    /// The [`trapezoid`](Self::trapezoid) integral from the first sample to each later one.
    #[track_caller]
    pub fn cumulative_trapezoid(&self) -> Result<Tensor> {
        self.cumulative_trapezoid_with(TrapezoidOptions::new())
    }

    /// [`cumulative_trapezoid`](Self::cumulative_trapezoid) with optional arguments.
    #[track_caller]
    pub fn cumulative_trapezoid_with<'a>(
        &self,
        options: impl Into<TrapezoidOptions<'a>>,
    ) -> Result<Tensor> {
        let options = options.into();
        composite("cumulative_trapezoid", |op| integrate(op, self, options, Tensor::cumsum))
    }
}

/// Uses `add` on the areas between neighbouring samples.
fn integrate(
    op: Op,
    y: &Tensor,
    TrapezoidOptions { dim, dx, x }: TrapezoidOptions<'_>,
    add: fn(&Tensor, i64) -> Result<Tensor>,
) -> Result<Tensor> {
    let (axis, positions) = (op.axis(dim, y.rank())?, x.map_or(y.dtype(), Tensor::dtype));
    if [y.dtype(), positions].contains(&ScalarType::Bool) {
        return Err(op.unsupported(ScalarType::Bool));
    }
    let (dim, dtype) = (axis as i64, fractional(promote_types(y.dtype(), positions).during(op)?));
    let y = y.to(dtype.op_math())?;
    let heights = (y.slice(dim, 1..)? + y.slice(dim, ..-1))?;
    let Some(x) = x else { return (add(&heights, dim)? * (dx / 2.0))?.to(dtype) };

    let mut sizes = Dims::from_elem(1, y.rank().saturating_sub(x.rank()));
    if let &[given] = x.sizes() {
        let count = y.size(dim)?;
        ensure!(op, given == count, Shape, "expected {count} positions, got {given}");
        sizes.insert(axis, count);
    } else {
        sizes.extend_from_slice(x.sizes());
    }
    // Large integers, such as times, would lose their differences as floats.
    let x =
        x.view(sizes)?.to(if positions.is_integral() { ScalarType::Long } else { y.dtype() })?;
    let widths = (x.slice(dim, 1..)? - x.slice(dim, ..-1))?;
    (add(&(heights * widths)?, dim)? / 2)?.to(dtype)
}

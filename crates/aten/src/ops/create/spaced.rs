//! A given count of numbers from one end to another.

use super::sequence::{Numbers, Sequence};
use crate::base::dispatch::COMPUTE;
use crate::base::op::{Op, composite, ensure};
use crate::cpu::cast;
use crate::{Complex, Result, Scalar, ScalarType, Tensor, TensorOptions, default_complex_dtype};

/// The optional arguments of [`logspace_with`].
#[derive(Clone, Copy, Debug)]
pub struct LogspaceOptions {
    base: f64,
}

impl LogspaceOptions {
    /// Powers of 10.
    pub fn new() -> Self {
        Self { base: 10.0 }
    }

    /// Sets the number whose powers are taken.
    #[must_use]
    pub fn with_base(mut self, base: f64) -> Self {
        self.base = base;
        self
    }
}

impl Default for LogspaceOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// `steps` evenly spaced numbers from `start` to `end`, both included. Unless the options have a dtype,
/// it is the default one, or the default complex one if an end is complex.
#[track_caller]
pub fn linspace(
    start: impl Into<Scalar>,
    end: impl Into<Scalar>,
    steps: i64,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    let (ends, options) = ([start.into(), end.into()], options.into());
    composite("linspace", |op| spread(op, ends, steps, checked(op, ends, steps, options)?))
}

/// The powers of 10 at `steps` evenly spaced exponents from `start` to `end`, both included. The dtype is
/// as for [`linspace`]. As in PyTorch, the ends are first cast to it.
///
/// ```
/// assert_eq!(aten::logspace(0, 2, 3, aten::Device::CPU)?.to_vec::<f32>()?, [1.0, 10.0, 100.0]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn logspace(
    start: impl Into<Scalar>,
    end: impl Into<Scalar>,
    steps: i64,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    logspace_with(start, end, steps, options, LogspaceOptions::new())
}

/// [`logspace`] with optional arguments.
#[track_caller]
pub fn logspace_with(
    start: impl Into<Scalar>,
    end: impl Into<Scalar>,
    steps: i64,
    options: impl Into<TensorOptions>,
    how: impl Into<LogspaceOptions>,
) -> Result<Tensor> {
    let (ends, options, base) = ([start.into(), end.into()], options.into(), how.into().base);
    composite("logspace", |op| powers(op, base, ends, steps, checked(op, ends, steps, options)?))
}

/// The options with the result's dtype, which must hold both ends.
fn checked(op: Op, ends: [Scalar; 2], steps: i64, options: TensorOptions) -> Result<TensorOptions> {
    ensure!(op, steps >= 0, InvalidArgument, "cannot take {steps} steps");
    let dtype = match options.dtype_opt() {
        None if ends.iter().any(|end| end.is_complex()) => default_complex_dtype(),
        _ => options.dtype(),
    };
    ends.iter().try_for_each(|&end| op.check_fits(end, dtype))?;
    Ok(options.with_dtype(dtype))
}

/// The work of `linspace`. As in ATen, the ends are first cast to the dtype, and 16-bit floats step in
/// 16 bits.
fn spread(op: Op, ends: [Scalar; 2], steps: i64, options: TensorOptions) -> Result<Tensor> {
    let dtype = options.dtype();
    if dtype.is_complex() {
        return spread_parts(op, ends.map(Scalar::cast), steps, options);
    }
    let ends = ends.map(|end| cast::rounded(end, dtype).cast::<f64>());
    let rounds = dtype.is_reduced_floating_point();
    let round = |x: f64| if rounds { cast::rounded(x.into(), dtype).cast() } else { x };
    let step = if steps > 1 { round(round(ends[1] - ends[0]) / (steps - 1) as f64) } else { 0.0 };
    from_both_ends(op, ends, step, steps, options)
}

/// [`spread`] for complex numbers, whose two parts are each evenly spaced.
fn spread_parts(
    op: Op,
    [start, end]: [Complex<f64>; 2],
    steps: i64,
    options: TensorOptions,
) -> Result<Tensor> {
    let out = crate::empty([steps], options)?;
    let real = out.dtype().to_real();
    let parts = out.view_dtype(real)?.view([steps, 2])?;
    for (part, ends) in [(0, [start.re, end.re]), (1, [start.im, end.im])] {
        let numbers = spread(op, ends.map(Scalar::from), steps, (real, out.device()).into())?;
        parts.select(1, part)?.copy_(&numbers)?;
    }
    Ok(out)
}

/// The work of `logspace`. As in ATen, the ends and their distance are in the dtype, unless there is
/// only one step, and the rest is in float64.
fn powers(
    op: Op,
    base: f64,
    ends: [Scalar; 2],
    steps: i64,
    options: TensorOptions,
) -> Result<Tensor> {
    let dtype = options.dtype();
    if dtype == ScalarType::Bool || !(dtype.is_complex() || COMPUTE.contains(&dtype)) {
        return Err(op.unsupported(dtype));
    }
    let out = crate::empty([steps], options)?;
    let wide = if dtype.is_complex() { ScalarType::ComplexDouble } else { ScalarType::Double };
    let wide = TensorOptions::from((wide, out.device()));
    let exponents = if steps < 2 || dtype.is_complex() {
        spread(op, ends, steps, wide)?
    } else {
        let ends = ends.map(|end| cast::rounded(end, dtype).cast::<f64>());
        let distance = match ends[1] - ends[0] {
            distance if dtype.is_integral() => distance,
            distance => cast::rounded(distance.into(), dtype).cast(),
        };
        from_both_ends(op, ends, distance / (steps - 1) as f64, steps, wide)?
    };
    let mut powers = crate::pow(base, &exponents)?;
    if dtype.is_integral() && base.fract() == 0.0 {
        // A GPU's power can fall a little short of a whole number, which the cast would then lose.
        let is_whole = (exponents.frac()?.eq(0)? & exponents.ge(0))?;
        powers = crate::r#where(&is_whole, powers.round(), powers)?;
    }
    out.detach().copy_(&powers)?;
    Ok(out)
}

/// Numbers that are `step` apart, each of which is counted from the nearer end.
fn from_both_ends(
    op: Op,
    [start, end]: [f64; 2],
    step: f64,
    count: i64,
    options: TensorOptions,
) -> Result<Tensor> {
    let (halfway, rounds) = ((count / 2).max(1), options.dtype().is_reduced_floating_point());
    let sequence = Sequence::Reals { start, step, end, halfway, rounds };
    Tensor::made_with(op, options, |options| op.call(Numbers { count, sequence, options }, ()))
}

//! Factories of tensors whose elements follow from their positions.

use std::array;

use crate::array::Array;
use crate::base::dispatch::COMPUTE;
use crate::base::op::{Op, composite, ensure};
use crate::cpu::cast::{self, Run};
use crate::cpu::{self, GRAIN, Locks, Shared};
#[cfg(feature = "cuda")]
use crate::gpu::{Kernels, blocks};
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, Scalar, ScalarType, Tensor, TensorOptions, default_dtype};

#[cfg(feature = "cuda")]
pub(super) static SEQUENCE: Kernels =
    Kernels::new("sequence.hip", include_str!("sequence.hip"), &["integers", "reals"])
        .with_dtypes(crate::base::dispatch::INTEGRAL)
        .with_dtypes(crate::base::dispatch::FLOATING);

/// The optional arguments of [`arange_with`].
#[derive(Clone, Copy, Debug)]
pub struct ArangeOptions {
    start: Scalar,
    step: Scalar,
}

impl ArangeOptions {
    /// From 0, in steps of 1.
    pub fn new() -> Self {
        Self { start: 0.into(), step: 1.into() }
    }

    /// Sets the first number.
    #[must_use]
    pub fn with_start(mut self, start: impl Into<Scalar>) -> Self {
        self.start = start.into();
        self
    }

    /// Sets the difference between neighbours, which may be negative.
    #[must_use]
    pub fn with_step(mut self, step: impl Into<Scalar>) -> Self {
        self.step = step.into();
        self
    }
}

impl Default for ArangeOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// The optional arguments of [`eye_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct EyeOptions {
    columns: Option<i64>,
}

impl EyeOptions {
    /// A square matrix.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the number of columns.
    #[must_use]
    pub fn with_columns(mut self, columns: i64) -> Self {
        self.columns = Some(columns);
        self
    }
}

/// The numbers from 0 up to, and not including, `end`. Unless the options have a dtype, it is
/// `Long` if every argument is an integer, and else the default dtype.
#[track_caller]
pub fn arange(end: impl Into<Scalar>, options: impl Into<TensorOptions>) -> Result<Tensor> {
    arange_with(end, options, ArangeOptions::new())
}

/// [`arange`] with optional arguments.
///
/// ```
/// use aten::{ArangeOptions, Device};
///
/// let odd = aten::arange_with(0, Device::CPU, ArangeOptions::new().with_start(5).with_step(-2))?;
/// assert_eq!(odd.to_vec::<i64>()?, [5, 3, 1]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn arange_with(
    end: impl Into<Scalar>,
    options: impl Into<TensorOptions>,
    how: impl Into<ArangeOptions>,
) -> Result<Tensor> {
    let how = how.into();
    count_up(Op::new("arange"), how.start, end.into(), how.step, options.into())
}

/// The identity matrix of `rows` rows.
#[track_caller]
pub fn eye(rows: i64, options: impl Into<TensorOptions>) -> Result<Tensor> {
    eye_with(rows, options, EyeOptions::new())
}

/// [`eye`] with optional arguments.
#[track_caller]
pub fn eye_with(
    rows: i64,
    options: impl Into<TensorOptions>,
    how: impl Into<EyeOptions>,
) -> Result<Tensor> {
    let (columns, options) = (how.into().columns.unwrap_or(rows), options.into());
    composite("eye", |_| {
        let out = crate::zeros([rows, columns], options)?;
        out.detach().diagonal(0, 0, 1)?.fill_(1)?;
        Ok(out)
    })
}

#[derive(Clone, Copy)]
pub(super) enum Sequence {
    /// `start + step * i`, wrapping around.
    Integers { start: i64, step: i64 },
    /// Positions from `halfway` on count back from `end`, so that both ends are exact. If it
    /// `rounds`, the distance from the nearer end is first rounded to the dtype.
    Reals { start: f64, step: f64, end: f64, halfway: i64, rounds: bool },
}

/// The work of `arange`.
fn count_up(
    op: Op,
    start: Scalar,
    end: Scalar,
    step: Scalar,
    options: TensorOptions,
) -> Result<Tensor> {
    let given = [start, end, step];
    let whole = given.iter().all(|number| number.is_integral() || number.is_bool());
    let dtype =
        options.dtype_opt().unwrap_or(if whole { ScalarType::Long } else { default_dtype() });
    let widest = if dtype.is_integral() { ScalarType::Long } else { ScalarType::Double };
    given.iter().try_for_each(|&number| op.check_fits(number, widest))?;

    let ([a, b, d], [first, last, by]) =
        (given.map(Scalar::cast::<f64>), given.map(Scalar::cast::<i64>));
    let leads = match dtype {
        ScalarType::Long => by != 0 && (last == first || (last > first) == (by > 0)),
        _ => a.is_finite() && b.is_finite() && ((d > 0.0 && b >= a) || (d < 0.0 && b <= a)),
    };
    ensure!(
        op,
        leads,
        InvalidArgument,
        "steps of {step} do not lead from {start} to {end} in {dtype}"
    );
    let count = match dtype {
        ScalarType::Long => i64::try_from(last.abs_diff(first).div_ceil(by.unsigned_abs())).ok(),
        _ => Some(((b - a) / d).ceil()).filter(|&count| count < i64::MAX as f64).map(|n| n as i64),
    };
    let count = count.ok_or_else(|| {
        let message = format_args!("the number of steps of {step} from {start} to {end} overflows");
        op.error(crate::ErrorKind::Shape, message)
    })?;
    let sequence = match dtype.is_integral() {
        true => Sequence::Integers { start: first, step: by },
        false => Sequence::Reals { start: a, step: d, end: b, halfway: count, rounds: false },
    };
    let make = |options| op.call(Numbers { count, sequence, options }, ());
    Tensor::made_with(op, options.with_dtype(dtype), make)
}

/// The first `count` numbers of a sequence. The options have a dtype.
pub(super) struct Numbers {
    pub(super) count: i64,
    pub(super) sequence: Sequence,
    pub(super) options: TensorOptions,
}

impl Primitive for Numbers {
    type Inputs<'a> = ();
    type Output = Array;

    fn run(&self, op: Op, (): Self::Inputs<'_>) -> Result<Array> {
        let Self { count, sequence, options } = *self;
        let dtype = options.dtype();
        if dtype == ScalarType::Bool || !COMPUTE.contains(&dtype) {
            return Err(op.unsupported(dtype));
        }
        let out = op.empty_with(&[count], options)?;
        match count {
            0 => {}
            _ if out.is_cpu() => sequence.on_cpu(op, &out)?,
            _ => on_gpu!(op, sequence.on_gpu(op, &out))?,
        }
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

impl Sequence {
    fn on_cpu(self, op: Op, out: &Array) -> Result<()> {
        const CHUNK: usize = 128;
        let locks = Locks::new(op, &[out], &[])?;
        let (base, count, dtype) = (Shared(locks.first(out)), out.numel(), out.dtype());
        cpu::parallel_for(count as usize, GRAIN, |positions| {
            for first in positions.clone().step_by(CHUNK) {
                let indices: [i64; CHUNK] = array::from_fn(|k| (first + k) as i64);
                let (mut words, wide) = match self {
                    Self::Integers { start, step } => {
                        let number = |i| start.wrapping_add(step.wrapping_mul(i)) as u64;
                        (indices.map(number), ScalarType::Long)
                    }
                    Self::Reals { start, step, end, halfway, rounds } => {
                        let number = |i| {
                            let (origin, steps) =
                                if i < halfway { (start, i) } else { (end, i + 1 - count) };
                            let distance = step * steps as f64;
                            origin
                                + if rounds {
                                    cast::rounded(distance.into(), dtype).cast()
                                } else {
                                    distance
                                }
                        };
                        (indices.map(|i| number(i).to_bits()), ScalarType::Double)
                    }
                };
                let step = dtype.element_size();
                let to = Run { first: base.at(first * step), step, dtype };
                let from = Run { first: words.as_mut_ptr().cast(), step: 8, dtype: wide };
                // SAFETY: the positions are in the locked tensor, and are this thread's alone.
                unsafe { cast::cast(to, from, CHUNK.min(positions.end - first)) };
            }
        });
        Ok(())
    }

    #[cfg(feature = "cuda")]
    fn on_gpu(self, op: Op, out: &Array) -> Result<()> {
        let gpu = op.launcher(out.device())?;
        let entry = if matches!(self, Self::Integers { .. }) { "integers" } else { "reals" };
        let kernel = gpu.kernel(&SEQUENCE, entry, out.dtype())?;
        let mut launch = gpu.launch(kernel, blocks(out.numel() as usize, 1024), 256);
        launch.writing(out).arg(out.numel());
        match self {
            Self::Integers { start, step } => launch.arg(start).arg(step),
            Self::Reals { start, step, end, halfway, rounds } => {
                launch.arg(start).arg(step).arg(end).arg(halfway).arg(i32::from(rounds))
            }
        };
        // SAFETY: the tensor is contiguous, with that many elements.
        unsafe { launch.run() }
    }
}

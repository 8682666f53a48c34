//! The one primitive behind every transform.

use rustfft::FftDirection;
use smallvec::SmallVec;

use super::cpu;
use super::options::{Normalization, Request};
use crate::array::Array;
use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, ensure};
use crate::tensor::{Derivatives, Precision, Primitive};
use crate::{Result, ScalarType, Tensor, default_dtype};

/// What a transform does along its last dimension. Along the others it is always `Whole`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// From `n` complex numbers to as many.
    Whole,
    /// From `n` real numbers to `n / 2 + 1` complex ones.
    FromReal,
    /// The reverse.
    ToReal,
}

/// Gives the input the dtype and the sizes that the request needs, and transforms it.
pub(super) fn transform(
    op: Op,
    input: &Tensor,
    kind: Kind,
    direction: FftDirection,
    Request { axes, norm }: &Request,
) -> Result<Tensor> {
    let input = Precision::FullOnCpu.cast(op, input)?;
    op.composite(|| {
        let dtype = Some(input.dtype()).filter(|&dtype| is_continuous(dtype));
        let (dtype, sizes) = (dtype.unwrap_or_else(default_dtype), input.sizes());
        let part = dtype.to_real();
        if !(matches!(part, ScalarType::Float | ScalarType::Double)
            || part == ScalarType::Half && input.is_cuda())
        {
            return Err(op.unsupported(dtype));
        }
        let fits = kind != Kind::FromReal || dtype == part;
        ensure!(op, fits, Dtype, "expected a real tensor, got one of {dtype}");
        let has_work = kind == Kind::Whole || !axes.is_empty();
        ensure!(op, has_work, InvalidArgument, "expected at least one dimension to transform");
        let as_dtype = |part: ScalarType, is_real: bool| {
            part.to_complex().filter(|_| !is_real).unwrap_or(part)
        };

        let (mut x, mut points) =
            (input.to(as_dtype(part.op_math(), kind == Kind::FromReal))?, Axes::new());
        for (number, &(dim, length)) in (1..).zip(axes) {
            let is_half = kind == Kind::ToReal && number == axes.len();
            let size = sizes[dim];
            let length =
                length.unwrap_or(if is_half { (size - 1).saturating_mul(2) } else { size });
            ensure!(
                op,
                length > 0,
                Shape,
                "cannot transform {length} points in dimension {dim} of sizes {sizes:?}"
            );
            x = resized(x, dim, if is_half { length / 2 + 1 } else { length })?;
            points.push((dim, length));
        }
        let count: f64 = points.iter().map(|&(_, length)| length as f64).product();
        let scale = match (norm, direction) {
            (Normalization::Ortho, _) => count.sqrt().recip(),
            (Normalization::Forward, FftDirection::Forward)
            | (Normalization::Backward, FftDirection::Inverse) => count.recip(),
            _ => 1.0,
        };
        let y = match points.is_empty() {
            true => x.deep_clone()?,
            false => op.call(Fourier { axes: points, kind, direction, scale, paired: 1.0 }, &x)?,
        };
        y.to(as_dtype(part, kind == Kind::ToReal))
    })
}

/// `x` cut, or padded with zeros, at the end of a dimension.
pub(super) fn resized(x: Tensor, dim: usize, length: i64) -> Result<Tensor> {
    match length - x.sizes()[dim] {
        0 => Ok(x),
        ..0 => x.narrow(dim as i64, 0, length),
        missing => {
            let mut widths = vec![0; 2 * (x.rank() - dim) - 1];
            widths.push(missing);
            x.constant_pad_nd(widths, 0)
        }
    }
}

/// Dimensions, each with its number of points.
type Axes = SmallVec<[(usize, i64); 4]>;

/// A transform over at least one dimension, of an input that has the right sizes, and parts of float32
/// or float64.
#[derive(Clone)]
pub(super) struct Fourier {
    pub(super) axes: Axes,
    pub(super) kind: Kind,
    pub(super) direction: FftDirection,
    /// The factor of the result.
    pub(super) scale: f64,
    /// In half of a spectrum, the factor of the values that also stand for one in the other half.
    pub(super) paired: f64,
}

impl Primitive for Fourier {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        match input.is_cpu() {
            true => cpu::transform(op, self, input),
            false => on_gpu!(op, super::gpu::transform(op, self, input)),
        }
    }

    /// A transform is linear, so its gradient is its adjoint, which goes the other way. Going to real
    /// numbers counts each paired value twice.
    fn derive(&self, d: &mut Derivatives<'_>) {
        let (kind, paired) = match self.kind {
            Kind::Whole => (Kind::Whole, self.paired),
            Kind::FromReal => (Kind::ToReal, self.paired / 2.0),
            Kind::ToReal => (Kind::FromReal, self.paired * 2.0),
        };
        let adjoint =
            Self { kind, paired, direction: self.direction.opposite_direction(), ..self.clone() };
        d.of(0, [], move |grad, []| Op::new("backward").call(adjoint.clone(), grad));
    }
}

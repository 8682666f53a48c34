//! Comparing the elements of two tensors of any dtypes, a block at a time.

use aten::{Complex, Element, Result, Scalar, ScalarType, Tensor};

const BLOCK: i64 = 1 << 16;

/// Elements agree if `|a - b| <= atol + rtol * |b|`. NaN agrees with NaN, and an infinity with itself.
#[derive(Clone, Copy)]
pub(crate) struct Tolerance {
    pub(crate) rtol: f64,
    pub(crate) atol: f64,
}

/// How far one tensor is from another.
#[derive(Default)]
pub(crate) struct Distance {
    /// The elements that do not agree.
    pub(crate) count: u64,
    /// The one among them that is furthest off.
    pub(crate) worst: Option<Mismatch>,
    /// The Euclidean norms of the difference and of the second tensor's finite elements.
    error: f64,
    norm: f64,
}

pub(crate) struct Mismatch {
    pub(crate) index: Vec<i64>,
    pub(crate) values: [Scalar; 2],
    pub(crate) gap: f64,
}

impl Distance {
    /// Measures two CPU tensors of the same sizes.
    pub(crate) fn between(a: &Tensor, b: &Tensor, tolerance: Tolerance) -> Result<Self> {
        let (mut distance, sizes, len) = (Self::default(), b.sizes(), b.numel());
        let (a, b) = (flat(a)?, flat(b)?);
        if len == 0 || has_same_bits(&a, &b)? {
            return Ok(distance);
        }
        for start in (0..len).step_by(BLOCK as usize) {
            let block = |x: &Tensor| scalars(&x.narrow(0, start, BLOCK.min(len - start))?);
            let (mut gaps, mut magnitudes) = (Vec::new(), Vec::new());
            for (at, (a, b)) in (start..).zip(block(&a)?.into_iter().zip(block(&b)?)) {
                let (gap, magnitude) = (gap(a, b), finite_magnitude(b));
                if gap.is_infinite() || gap > tolerance.atol + tolerance.rtol * magnitude {
                    distance.count += 1;
                    if distance.worst.as_ref().is_none_or(|worst| gap > worst.gap) {
                        let index = unravel(at, sizes);
                        distance.worst = Some(Mismatch { index, values: [a, b], gap });
                    }
                }
                gaps.push(gap);
                magnitudes.push(magnitude);
            }
            distance.error = distance.error.hypot(norm(&gaps));
            distance.norm = distance.norm.hypot(norm(&magnitudes));
        }
        Ok(distance)
    }

    /// `‖a - b‖ / ‖b‖`.
    pub(crate) fn relative_error(&self) -> f64 {
        if self.error == 0.0 || self.error.is_infinite() {
            self.error
        } else {
            self.error / self.norm
        }
    }
}

fn flat(x: &Tensor) -> Result<Tensor> {
    let x = x.contiguous()?;
    x.as_strided([x.numel()], [1], x.storage_offset())
}

fn has_same_bits(a: &Tensor, b: &Tensor) -> Result<bool> {
    if a.dtype() != b.dtype() {
        return Ok(false);
    }
    let bytes = |x: &Tensor| match x.dtype() {
        ScalarType::Bool => x.to(ScalarType::Byte),
        _ => x.view_dtype(ScalarType::Byte),
    };
    let (a, b) = (bytes(a)?, bytes(b)?);
    let (a, b) = (a.as_slice::<u8>()?, b.as_slice::<u8>()?);
    Ok(a[..] == b[..])
}

/// The elements with their exact values, which one floating-point type could not hold.
fn scalars(x: &Tensor) -> Result<Vec<Scalar>> {
    fn widened<T: Element>(x: &Tensor, dtype: ScalarType) -> Result<Vec<Scalar>> {
        Ok(x.to(dtype)?.as_slice::<T>()?.iter().map(|&value| value.into()).collect())
    }
    match x.dtype() {
        dtype @ ScalarType::Bool => widened::<bool>(x, dtype),
        dtype @ ScalarType::UInt64 => widened::<u64>(x, dtype),
        dtype if dtype.is_complex() => widened::<Complex<f64>>(x, ScalarType::ComplexDouble),
        dtype if dtype.is_floating_point() => widened::<f64>(x, ScalarType::Double),
        _ => widened::<i64>(x, ScalarType::Long),
    }
}

/// `|a - b|`, which is infinite where just one of them is NaN.
fn gap(a: Scalar, b: Scalar) -> f64 {
    let whole = |value| match value {
        Scalar::Int(value) => Some(i128::from(value)),
        Scalar::UInt(value) => Some(i128::from(value)),
        // Only above 2⁵³ would an integer lose digits as a float.
        Scalar::Float(value) if (9e15..2e19).contains(&value.abs()) => Some(value as i128),
        _ => None,
    };
    let part = |a: f64, b: f64| match (a.is_nan(), b.is_nan()) {
        (true, true) => 0.0,
        (false, false) if a == b => 0.0,
        (false, false) => (a - b).abs(),
        _ => f64::INFINITY,
    };
    if let (Some(a), Some(b)) = (whole(a), whole(b)) {
        return (a - b).abs() as f64;
    }
    let (a, b) = (a.cast::<Complex<f64>>(), b.cast::<Complex<f64>>());
    part(a.re, b.re).hypot(part(a.im, b.im))
}

fn finite_magnitude(value: Scalar) -> f64 {
    let value = value.cast::<Complex<f64>>();
    Some(value.re.hypot(value.im)).filter(|magnitude| magnitude.is_finite()).unwrap_or(0.0)
}

/// The terms are scaled, so that their squares neither overflow nor vanish.
fn norm(magnitudes: &[f64]) -> f64 {
    let scale = magnitudes.iter().copied().fold(0.0, f64::max);
    if scale == 0.0 || scale.is_infinite() {
        return scale;
    }
    scale * magnitudes.iter().map(|magnitude| (magnitude / scale).powi(2)).sum::<f64>().sqrt()
}

fn unravel(mut at: i64, sizes: &[i64]) -> Vec<i64> {
    let mut index = vec![0; sizes.len()];
    for (index, size) in index.iter_mut().zip(sizes).rev() {
        (*index, at) = (at % size, at / size);
    }
    index
}

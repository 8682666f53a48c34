//! Compares an op's answer with PyTorch's.

use anyhow::{Context, Result, bail, ensure};
use aten::{Complex, Scalar, ScalarType, Tensor};
use sha2::{Digest, Sha256};

use super::call::{Arg, Call, to_bytes, to_scalars};
use super::case::{Case, Expected};
use super::table::Answer;

/// How well an answer matches, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Match {
    Exact,
    Close,
    /// Within the tolerance of a value between PyTorch's answer and its answer in float64.
    MorePrecise,
}

pub(super) fn answer(case: &Case, call: &Call, answer: Answer) -> Result<Match> {
    for (storage, before) in call.storages.iter().skip(case.is_in_place().into()) {
        ensure!(to_bytes(storage)? == *before, "an input was changed");
    }
    let values = |got: &Tensor, expected| values(got, expected, Tolerance::of(&case.op, got));
    let tensors = match answer {
        _ if case.is_in_place() => vec![call.storages[0].0.clone()],
        Answer::Tensors(tensors) => tensors,
        Answer::Value(value) => return values(&value, &case.out[0]),
        Answer::Text(text) => {
            let expected = case.text.as_deref().unwrap_or_default();
            ensure!(text == expected, "got\n{text}\nbut PyTorch prints\n{expected}");
            return Ok(Match::Exact);
        }
    };
    let count = case.out.len();
    ensure!(tensors.len() == count, "got {} tensors, not {count}", tensors.len());
    tensors.iter().zip(&case.out).enumerate().try_fold(Match::Exact, |worst, (i, (got, out))| {
        let checked = layout(call, got, out).and_then(|()| values(got, out));
        Ok(worst.max(if count > 1 { checked.context(format!("result {i}"))? } else { checked? }))
    })
}

fn layout(call: &Call, got: &Tensor, expected: &Expected) -> Result<()> {
    let Expected { dtype, sizes, strides, offset, .. } = expected;
    ensure!(got.dtype() == *dtype, "the dtype is {}, not {dtype}", got.dtype());
    ensure!(got.sizes() == sizes, "the sizes are {:?}, not {sizes:?}", got.sizes());
    ensure!(got.device() == call.device, "the result is on {}", got.device());
    // As in PyTorch's own tests, a stride that is never stepped over does not count.
    if got.numel() > 0 {
        let agrees = (0..sizes.len()).all(|d| sizes[d] == 1 || got.strides()[d] == strides[d]);
        ensure!(agrees, "the strides are {:?}, not {strides:?}", got.strides());
        let is_view = matches!(&call[0], Arg::Tensor(first) if got.is_alias_of(first));
        let shared_at = is_view.then(|| got.storage_offset());
        ensure!(shared_at == *offset, "its offset in the input is {shared_at:?}, not {offset:?}");
    }
    Ok(())
}

pub(super) fn values(
    got: &Tensor,
    expected: &Expected,
    tolerance: Option<Tolerance>,
) -> Result<Match> {
    let (bytes, dtype) = (&to_bytes(got)?, got.dtype());
    ensure!(dtype == expected.dtype, "the dtype is {dtype}, not {}", expected.dtype);
    let hashes_agree =
        expected.sha256.as_ref().is_none_or(|hash| Sha256::digest(bytes).starts_with(&hash.0));
    let (width, step) = (dtype.element_size(), expected.step.unwrap_or(1));
    let first = (bytes.len() / width).saturating_sub(1) % step;
    let sample = bytes.chunks(width).skip(first).step_by(step).collect::<Vec<_>>().concat();
    ensure!(sample.len() == expected.data.0.len(), "the recording has another number of values");
    if hashes_agree && sample == expected.data.0 {
        return Ok(Match::Exact);
    }

    let [got, recorded] = [&sample, &expected.data.0].map(|bytes| to_scalars(bytes, dtype));
    let (got, recorded) = (got?, recorded?);
    let precise = to_scalars(&expected.precise.as_ref().unwrap_or(&expected.data).0, dtype)?;
    let mut worst = Match::Close;
    for (i, ((&got, &recorded), &precise)) in got.iter().zip(&recorded).zip(&precise).enumerate() {
        match tolerance {
            None if got == recorded => {}
            Some(tolerance) if tolerance.admits(got, recorded, recorded) => {}
            Some(tolerance) if tolerance.admits(got, recorded, precise) => {
                worst = Match::MorePrecise;
            }
            _ => bail!("element {} is {got:?}, not {recorded:?}", first + i * step),
        }
    }
    ensure!(tolerance.is_some(), "the sampled elements agree, but some other does not");
    Ok(worst)
}

#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    relative: f64,
    absolute: f64,
}

impl Tolerance {
    /// The defaults of `torch.testing.assert_close`. Integers and bools have none.
    fn of(op: &str, result: &Tensor) -> Option<Self> {
        // Tensor cores need the weights rounded to 16 bits, which costs up to the dtype's epsilon.
        let rounds_weights = op == "scaled_dot_product_attention" && result.is_cuda();
        Self::of_dtype(result.dtype(), rounds_weights)
    }

    /// A gradient takes several steps in the op's `coarsest` dtype, and is often a sum of terms that
    /// cancel. So its error follows its greatest element, or the gradient that was sent back.
    pub(super) fn of_gradient(gradient: &Tensor, coarsest: ScalarType) -> Result<Self> {
        let Self { relative, absolute } =
            Self::of_dtype(coarsest, false).context("it is not a float")?;
        let sizes = gradient.detach().to(ScalarType::Double)?.abs()?.to_vec::<f64>()?;
        let greatest = sizes.into_iter().filter(|size| size.is_finite()).fold(1.0, f64::max);
        Ok(Self { relative, absolute: absolute + relative * greatest })
    }

    fn of_dtype(dtype: ScalarType, rounds_weights: bool) -> Option<Self> {
        let (relative, absolute) = match dtype.to_real() {
            ScalarType::Half if rounds_weights => (1e-3, aten::f16::EPSILON.into()),
            ScalarType::BFloat16 if rounds_weights => (1.6e-2, aten::bf16::EPSILON.into()),
            ScalarType::Half => (1e-3, 1e-5),
            ScalarType::BFloat16 => (1.6e-2, 1e-5),
            ScalarType::Float => (1.3e-6, 1e-5),
            ScalarType::Double => (1e-7, 1e-7),
            float8 if float8.is_floating_point() => (0.0, 0.0),
            _ => return None,
        };
        Some(Self { relative, absolute })
    }

    /// Whether `got` is close to `a`, to `b`, or to a number between them.
    fn admits(self, got: Scalar, a: Scalar, b: Scalar) -> bool {
        let is_close = |x: f64, y: f64| {
            let is_near = y.is_finite() && (x - y).abs() <= self.absolute + self.relative * y.abs();
            x == y || is_near || (x.is_nan() && y.is_nan())
        };
        let admits = |x: f64, a: f64, b: f64| {
            let is_between = (a - b).is_finite() && a.min(b) <= x && x <= a.max(b);
            is_close(x, a) || is_close(x, b) || is_between
        };
        let [got, a, b] = [got, a, b].map(Scalar::cast::<Complex<f64>>);
        admits(got.re, a.re, b.re) && admits(got.im, a.im, b.im)
    }
}

//! Compares values and gradients with recorded ones.

use anyhow::{Context, Result, bail, ensure};
use aten::autograd::{self, BackwardOptions};
use aten::{Complex, Scalar, ScalarType, Tensor};
use sha2::{Digest, Sha256};

use super::recorded::{Expected, to_bytes, to_scalars};

/// How well an answer matches, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Match {
    Exact,
    Close,
    /// Within the tolerance of a value between PyTorch's answer and its answer in float64.
    MorePrecise,
}

/// The gradients of `leaves`, from the seeds that `tests/reference/ops/gradients.py` describes.
pub(super) fn pull_back(
    results: &[Tensor],
    leaves: &[Tensor],
    records: bool,
) -> aten::Result<Vec<Tensor>> {
    let seed = |like: &&Tensor| {
        let value = |at: i64| {
            let eighths = ((at * 7 + 2) % 11 - 5) as f64 / 8.0;
            Complex::new(eighths, 0.25 - eighths / 2.0)
        };
        Tensor::from_vec((0..like.numel()).map(value).collect(), like.sizes())?.to(like.options())
    };
    let outputs = Vec::from_iter(results.iter().filter(|result| result.requires_grad()));
    let seeds = outputs.iter().map(seed).collect::<aten::Result<Vec<_>>>()?;
    let options = BackwardOptions::new().with_create_graph(records).with_zeros_for_unused(true);
    autograd::grad_with(
        &outputs,
        leaves,
        seeds.iter().fold(options, BackwardOptions::with_gradient),
    )
}

pub(super) fn gradients(
    found: &[Tensor],
    expected: &[Option<Expected>],
    tolerance: impl Fn(&Tensor, &Expected) -> Result<Tolerance>,
) -> Result<Match> {
    ensure!(found.len() == expected.len(), "got {} gradients, not {}", found.len(), expected.len());
    let judge = |got: &Tensor, expected: &Option<Expected>| match expected {
        Some(expected) => {
            ensure!(got.sizes() == expected.sizes, "the sizes are {:?}", got.sizes());
            values(got, expected, Some(tolerance(got, expected)?))
        }
        None if to_scalars(&to_bytes(got)?, got.dtype())?.iter().any(|value| value.cast()) => {
            bail!("it is not zero, and PyTorch has none")
        }
        None => Ok(Match::Exact),
    };
    found.iter().zip(expected).enumerate().try_fold(
        Match::Exact,
        |worst, (input, (got, expected))| {
            Ok(worst.max(judge(got, expected).with_context(|| format!("gradient {input}"))?))
        },
    )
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

impl From<[f64; 2]> for Tolerance {
    fn from([relative, absolute]: [f64; 2]) -> Self {
        Self { relative, absolute }
    }
}

impl Tolerance {
    /// The defaults of `torch.testing.assert_close`. Integers and bools have none.
    pub(super) fn of(op: &str, result: &Tensor) -> Option<Self> {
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

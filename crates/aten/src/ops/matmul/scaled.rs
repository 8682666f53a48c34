//! Products of 8-bit floats with scales.

use super::ranked::check_ranks;
use crate::ScalarType::{self, Float};
use crate::base::op::{Op, composite, ensure};
use crate::{Result, Tensor, finfo};

/// The optional arguments of [`Tensor::scaled_mm_with`]. It converts from the dtype of the result.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScaledMmOptions<'a> {
    bias: Option<&'a Tensor>,
    dtype: Option<ScalarType>,
}

impl<'a> ScaledMmOptions<'a> {
    /// No bias, and a result with the dtype of the left matrix.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `bias`, which has one element for each column, after the scales.
    #[must_use]
    pub fn with_bias(mut self, bias: impl Into<Option<&'a Tensor>>) -> Self {
        self.bias = bias.into();
        self
    }

    /// Sets the dtype of the result. An 8-bit one saturates.
    #[must_use]
    #[doc(alias = "out_dtype")]
    pub fn with_dtype(mut self, dtype: ScalarType) -> Self {
        self.dtype = Some(dtype);
        self
    }
}

impl From<ScalarType> for ScaledMmOptions<'_> {
    fn from(dtype: ScalarType) -> Self {
        Self::new().with_dtype(dtype)
    }
}

impl Tensor {
    /// `(self * scale) @ (other * other_scale)` for two matrices of 8-bit floats, summed in
    /// float32.
    ///
    /// The scales are float32. Each has one element, or else `scale` has sizes `[rows, 1]` and
    /// `other_scale` has `[1, columns]`.
    ///
    /// NVIDIA's GPUs from sm_89 on use their tensor cores, if the columns of both matrices are a
    /// multiple of 16 and no gradient is needed. Those keep about 14 bits within each short run of a sum.
    #[track_caller]
    #[doc(alias = "_scaled_mm")]
    pub fn scaled_mm(
        &self,
        other: &Tensor,
        scale: &Tensor,
        other_scale: &Tensor,
    ) -> Result<Tensor> {
        self.scaled_mm_with(other, scale, other_scale, ScaledMmOptions::new())
    }

    /// [`scaled_mm`](Self::scaled_mm) with optional arguments.
    #[track_caller]
    pub fn scaled_mm_with<'a>(
        &self,
        other: &Tensor,
        scale: &Tensor,
        other_scale: &Tensor,
        options: impl Into<ScaledMmOptions<'a>>,
    ) -> Result<Tensor> {
        let ScaledMmOptions { bias, dtype } = options.into();
        composite("scaled_mm", |op| {
            check_ranks(op, [self, other], [2, 2])?;
            let (rows, columns) = (self.size(0)?, other.size(1)?);
            for (matrix, scale, sizes) in
                [(self, scale, [rows, 1]), (other, other_scale, [1, columns])]
            {
                let (own, of_scale, given) = (matrix.dtype(), scale.dtype(), scale.sizes());
                ensure!(op, own.is_float8(), Dtype, "expected 8-bit floats, got {own}");
                ensure!(op, of_scale == Float, Dtype, "expected float32 scales, got {of_scale}");
                let fits = (scale.numel() == 1 && given.len() <= 2) || given == sizes;
                ensure!(op, fits, Shape, "expected one scale or sizes {sizes:?}, got {given:?}");
            }
            let (dtype, count) =
                (dtype.unwrap_or(self.dtype()), bias.map_or(columns, Tensor::numel));
            ensure!(op, dtype.is_floating_point(), Dtype, "the result cannot be {dtype}");
            ensure!(
                op,
                count == columns,
                Shape,
                "a bias of {count} does not fit {columns} columns"
            );

            // The library adds only a bias of the result's 16-bit dtype, and cannot saturate.
            let is_direct = matches!(dtype, ScalarType::Half | ScalarType::BFloat16)
                && bias.is_none_or(|bias| bias.dtype() == dtype);
            let factors = [self, other, scale, other_scale];
            if is_direct && let Some(product) = by_library(op, dtype, factors, bias)? {
                return Ok(product);
            }
            let mut product = match by_library(op, Float, factors, None)? {
                Some(product) => product,
                None => (self.to(Float)?.matmul(&other.to(Float)?) * scale * other_scale)?,
            };
            if let Some(bias) = bias {
                product = (product + bias.reshape([columns])?.to(Float))?;
            }
            if dtype.is_float8() {
                let range = finfo(dtype)?;
                product = product.clamp(range.min, range.max)?;
            }
            product.to(dtype)
        })
    }
}

#[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
fn by_library(
    op: Op,
    dtype: ScalarType,
    factors: [&Tensor; 4],
    bias: Option<&Tensor>,
) -> Result<Option<Tensor>> {
    if factors[0].is_cpu() || factors.into_iter().chain(bias).any(Tensor::is_tracked) {
        return Ok(None);
    }
    on_gpu!(op, op.call(super::float8::Scaled(dtype), (factors, bias)))
}

//! softmax and log_softmax.

use super::check_floating;
use super::rows::{Rows, Rule};
use crate::op::Op;
use crate::shape::Dims;
use crate::{Result, ScalarType, Tensor};

/// The optional arguments of [`Tensor::softmax_with`] and [`Tensor::log_softmax_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct SoftmaxOptions {
    dtype: Option<ScalarType>,
}

impl SoftmaxOptions {
    /// A result of the input's dtype.
    pub fn new() -> Self {
        Self::default()
    }

    /// Casts the input to `dtype` first.
    #[must_use]
    pub fn with_dtype(mut self, dtype: ScalarType) -> Self {
        self.dtype = Some(dtype);
        self
    }
}

impl From<ScalarType> for SoftmaxOptions {
    fn from(dtype: ScalarType) -> Self {
        Self::new().with_dtype(dtype)
    }
}

impl Tensor {
    /// `exp(x) / sum(exp(x))` along `dim`, computed so that it does not overflow.
    ///
    /// As in PyTorch, a line that holds NaN or infinity, or only minus infinity, gives all NaN.
    ///
    /// ```
    /// let scores = aten::Tensor::from_slice(&[1000.0, 1000.0, f32::NEG_INFINITY], [3])?;
    /// assert_eq!(scores.softmax(-1)?.to_vec::<f32>()?, [0.5, 0.5, 0.0]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn softmax(&self, dim: i64) -> Result<Tensor> {
        self.softmax_with(dim, SoftmaxOptions::new())
    }

    /// [`softmax`](Self::softmax) with optional arguments.
    #[track_caller]
    pub fn softmax_with(&self, dim: i64, options: impl Into<SoftmaxOptions>) -> Result<Tensor> {
        softmax(Op::new("softmax"), self, dim, options.into(), Rule::Softmax)
    }

    /// The logarithm of [`softmax`](Self::softmax), accurate even where that underflows.
    #[track_caller]
    pub fn log_softmax(&self, dim: i64) -> Result<Tensor> {
        self.log_softmax_with(dim, SoftmaxOptions::new())
    }

    /// [`log_softmax`](Self::log_softmax) with optional arguments.
    #[track_caller]
    pub fn log_softmax_with(&self, dim: i64, options: impl Into<SoftmaxOptions>) -> Result<Tensor> {
        softmax(Op::new("log_softmax"), self, dim, options.into(), Rule::LogSoftmax)
    }

    /// A view with `dim` and the last dimension exchanged, for kernels that work on rows.
    pub(crate) fn swap_with_last(&self, dim: usize) -> Tensor {
        let (mut sizes, mut strides) =
            (Dims::from_slice(self.sizes()), Dims::from_slice(self.strides()));
        if let Some(last) = self.rank().checked_sub(1) {
            sizes.swap(dim, last);
            strides.swap(dim, last);
        }
        self.restride(sizes, strides, self.storage_offset())
    }

    /// The size of the last dimension. A tensor of rank 0 is one row of one element.
    pub(crate) fn row_length(&self) -> usize {
        self.sizes().last().map_or(1, |&size| size as usize)
    }
}

fn softmax(
    op: Op,
    input: &Tensor,
    dim: i64,
    options: SoftmaxOptions,
    rule: Rule,
) -> Result<Tensor> {
    let dim = op.wrap_dim(dim, input.rank())?;
    let input = op.cast(input, options.dtype.unwrap_or(input.dtype()))?;
    if input.is_empty() {
        return op.empty(input.sizes(), input.dtype(), input.device());
    }
    check_floating(op, &input)?;
    #[cfg(feature = "cuda")]
    if input.is_cuda()
        && let Some(out) = super::rows::gpu::try_columns(op, rule, &input, dim)?
    {
        return Ok(out);
    }
    let rows = input.swap_with_last(dim);
    let out = Rows::new(rule, rows.row_length()).apply(op, &rows, [None, None])?;
    op.contiguous(&out.swap_with_last(dim))
}

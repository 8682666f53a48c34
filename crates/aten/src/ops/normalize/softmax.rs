//! softmax and its relatives.

use super::rows::{Rows, Rule};
use crate::array::Array;
use crate::base::op::Op;
use crate::tensor::{Derivatives, Precision, Primitive, RESULT};
use crate::{ReduceOptions, Result, ScalarType, Tensor};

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

    /// The [`softmax`](Self::softmax) of the negated elements.
    #[track_caller]
    pub fn softmin(&self, dim: i64) -> Result<Tensor> {
        self.softmin_with(dim, SoftmaxOptions::new())
    }

    /// [`softmin`](Self::softmin) with optional arguments.
    #[track_caller]
    pub fn softmin_with(&self, dim: i64, options: impl Into<SoftmaxOptions>) -> Result<Tensor> {
        let (op, options) = (Op::new("softmin"), options.into());
        let dtype = options.dtype.or_else(|| Precision::FullOnGpu.dtype_for(self));
        op.composite(|| self.neg()?.softmax_with(dim, SoftmaxOptions { dtype }))
    }

    /// Like [`softmax`](Self::softmax), but a line of only minus infinity gives zeros, as a query that
    /// may see no key needs.
    #[track_caller]
    #[doc(alias = "_safe_softmax")]
    pub fn safe_softmax(&self, dim: i64) -> Result<Tensor> {
        self.safe_softmax_with(dim, SoftmaxOptions::new())
    }

    /// [`safe_softmax`](Self::safe_softmax) with optional arguments.
    #[track_caller]
    pub fn safe_softmax_with(
        &self,
        dim: i64,
        options: impl Into<SoftmaxOptions>,
    ) -> Result<Tensor> {
        let (op, options) = (Op::new("safe_softmax"), options.into());
        op.composite(|| {
            let along = ReduceOptions::from(dim).with_keepdim(true);
            let is_hidden = self.eq(f64::NEG_INFINITY)?.all_with(along)?;
            // Such a line is replaced first, so that its gradient is not NaN.
            self.masked_fill(&is_hidden, 0)?.softmax_with(dim, options)?.masked_fill(&is_hidden, 0)
        })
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
    match options.dtype.or_else(|| Precision::FullOnGpu.dtype_for(input)) {
        Some(dtype) => op.composite(|| op.call(Softmax { dim, rule }, &input.to(dtype)?)),
        None => op.call(Softmax { dim, rule }, input),
    }
}

/// Softmax along a dimension, or its logarithm.
struct Softmax {
    dim: usize,
    rule: Rule,
}

impl Primitive for Softmax {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, input: Self::Inputs<'_>) -> Result<Array> {
        let Self { dim, rule } = *self;
        if input.is_empty() {
            return op.empty(input.sizes(), input.dtype(), input.device());
        }
        op.check_floating(input.dtype())?;
        #[cfg(feature = "cuda")]
        if input.is_cuda()
            && let Some(out) = super::gpu::try_columns(op, rule, input, dim)?
        {
            return Ok(out);
        }
        if super::columns::suits(input, dim) {
            return super::columns::apply(op, rule, dim, input, None);
        }
        let rows = input.swap_with_last(dim);
        let out = Rows::new(rule, rows.row_length()).apply(op, &rows, [None, None])?;
        op.contiguous(&out.swap_with_last(dim))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let Self { dim, rule } = *self;
        d.of(0, [RESULT], move |grad, [y]| super::backward::softmax(rule, dim, grad, y));
    }
}

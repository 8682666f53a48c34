//! Looking up rows of a table.

use super::advanced::{Index, IndexPut};
use super::selection::Selection;
use super::take::flat;
use crate::array::Array;
use crate::base::op::{Op, bail, composite, ensure};
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Out, Primitive};
use crate::{NormOptions, ReduceOptions, Result, ScalarType, Tensor, no_grad, r#where};

/// The optional arguments of [`embedding_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct EmbeddingOptions {
    padding_idx: Option<i64>,
    max_norm: Option<f64>,
    norm_type: Option<f64>,
    pub(super) scale_grad_by_freq: bool,
}

impl EmbeddingOptions {
    /// Every row gets its gradient.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names a row that gets no gradient. It counts from the end if negative.
    #[must_use]
    pub fn with_padding_idx(mut self, row: impl Into<Option<i64>>) -> Self {
        self.padding_idx = row.into();
        self
    }

    /// First shrinks the rows that are looked up to this norm, in place, by [`embedding_renorm_`].
    #[must_use]
    pub fn with_max_norm(mut self, max_norm: impl Into<Option<f64>>) -> Self {
        self.max_norm = max_norm.into();
        self
    }

    /// Sets the order of that norm, which is 2 otherwise.
    #[must_use]
    pub fn with_norm_type(mut self, norm_type: f64) -> Self {
        self.norm_type = Some(norm_type);
        self
    }

    /// Divides each row's gradient by the number of indices that name it.
    #[must_use]
    pub fn with_scale_grad_by_freq(mut self, scale: bool) -> Self {
        self.scale_grad_by_freq = scale;
        self
    }

    /// The row of padding among so many, counted from the start.
    pub(super) fn padding(self, op: Op, rows: i64) -> Result<Option<i64>> {
        let Some(row) = self.padding_idx else { return Ok(None) };
        let valid = (-rows..rows).contains(&row);
        ensure!(op, valid, Index, "the padding index {row} is out of range for {rows} rows");
        Ok(Some(row.rem_euclid(rows)))
    }

    /// Checks the table, and shrinks its rows if that is asked for.
    pub(super) fn prepare(self, op: Op, weight: &Tensor, indices: &Tensor) -> Result<()> {
        self.padding(op, count_rows(op, weight)?)?;
        let Some(max_norm) = self.max_norm else { return Ok(()) };
        let norm_type = self.norm_type.unwrap_or(2.0);
        op.composite(|| embedding_renorm_(weight, indices, max_norm, norm_type).map(drop))
    }
}

/// The rows of the matrix `weight` that `indices` names. The result has the sizes of `indices`, and
/// then the length of a row. Indices are as for [`Tensor::index_select`].
///
/// ```
/// use aten::Tensor;
///
/// let weight = Tensor::from_slice(&[0.0_f32, 0.5, 1.0, 1.5, 2.0, 2.5], [3, 2])?;
/// let ids = Tensor::from_slice(&[2_i64, 0], [1, 2])?;
/// let vectors = aten::embedding(&weight, &ids)?;
/// assert_eq!(vectors.sizes(), [1, 2, 2]);
/// assert_eq!(vectors.to_vec::<f32>()?, [2.0, 2.5, 0.0, 0.5]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn embedding(weight: &Tensor, indices: &Tensor) -> Result<Tensor> {
    embedding_with(weight, indices, EmbeddingOptions::new())
}

/// [`embedding`] with optional arguments.
#[track_caller]
pub fn embedding_with(
    weight: &Tensor,
    indices: &Tensor,
    options: impl Into<EmbeddingOptions>,
) -> Result<Tensor> {
    let (op, options) = (Op::new("embedding"), options.into());
    options.prepare(op, weight, indices)?;
    op.call(Embed(options), (weight, indices))
}

/// The gradient of a table of `rows` rows, from that of the result of [`embedding_with`].
#[track_caller]
#[doc(alias = "embedding_dense_backward")]
pub fn embedding_backward(
    grad: &Tensor,
    indices: &Tensor,
    rows: i64,
    options: impl Into<EmbeddingOptions>,
) -> Result<Tensor> {
    let options = options.into();
    composite("embedding_backward", |op| {
        let (sizes, count) = (grad.sizes(), indices.sizes());
        let Some((&width, _)) = sizes.split_last().filter(|(_, outer)| *outer == count) else {
            bail!(op, Shape, "a gradient of sizes {sizes:?} is not for indices of sizes {count:?}");
        };
        let (sums, indices) = (crate::zeros([rows, width], grad.options())?, flat(indices)?);
        let mut terms = grad.reshape([indices.numel(), width])?;
        if options.scale_grad_by_freq {
            let long = (ScalarType::Long, indices.device());
            let counts = crate::zeros([rows, 1], long)?;
            counts.index_add_(0, &indices, &crate::ones([indices.numel(), 1], long)?)?;
            let wide = terms.to(grad.dtype().op_math())?;
            terms = (wide / counts.index_select(0, &indices)?)?.to(grad.dtype())?;
        }
        sums.index_add_(0, &indices, &terms)?;
        if let Some(row) = options.padding(op, rows)? {
            sums.select(0, row)?.zero_()?;
        }
        Ok(sums)
    })
}

/// Scales down to `max_norm` those rows of `weight` that `indices` names and whose norm of order
/// `norm_type` is greater. Negative indices count from the end. It records no history, so `weight` may
/// be a parameter.
#[track_caller]
pub fn embedding_renorm_<'w>(
    weight: &'w Tensor,
    indices: &Tensor,
    max_norm: f64,
    norm_type: f64,
) -> Result<&'w Tensor> {
    composite("embedding_renorm_", |op| {
        count_rows(op, weight)?;
        op.check_floating(weight.dtype())?;
        no_grad(|| {
            let (dims, indices) = (&[0], flat(indices)?);
            let rows = op.call(Index { dims }, (weight, vec![&indices]))?;
            let rows = rows.to(weight.dtype().op_math())?;
            let each = NormOptions::from(ReduceOptions::from(1).with_keepdim(true));
            let norms = rows.vector_norm_with(each.with_ord(norm_type))?;
            let factors = r#where(&norms.gt(max_norm)?, max_norm / (&norms + 1e-7)?, 1)?;
            // A row that is named twice gets the same elements twice.
            let rows = (rows * factors)?.to(weight.dtype())?;
            op.call(IndexPut { dims, accumulate: false }, (Out(weight), vec![&indices], &rows))
        })
    })
    .and(Ok(weight))
}

fn count_rows(op: Op, weight: &Tensor) -> Result<i64> {
    match *weight.sizes() {
        [rows, _] => Ok(rows),
        ref sizes => bail!(op, Shape, "expected a matrix of weights, got sizes {sizes:?}"),
    }
}

/// The rows of a matrix that the indices name.
struct Embed(EmbeddingOptions);

impl Primitive for Embed {
    type Inputs<'a> = (&'a Array, &'a Array);
    type Output = Array;

    fn run(&self, op: Op, (weight, indices): Self::Inputs<'_>) -> Result<Array> {
        Selection::entries(op, weight, 0, indices)?.read(op)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (options, sizes) = (self.0, d.sizes(0));
        d.of(0, [In(1)], move |grad, [ids]| embedding_backward(grad, ids, sizes[0], options));
    }
}

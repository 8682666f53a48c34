//! Ops on the entries of one dimension that a list of indices names.

use super::selection::{Direction, Selection};
use crate::iter::Arg;
use crate::op::{Op, ensure};
use crate::shape::Dims;
use crate::{MemoryFormat, Result, Scalar, ScalarType, Tensor};

/// The optional arguments of [`Tensor::index_add_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct IndexAddOptions {
    alpha: Option<Scalar>,
}

impl IndexAddOptions {
    /// Adds the source as it is.
    pub fn new() -> Self {
        Self::default()
    }

    /// Multiplies the source by `alpha` first.
    #[must_use]
    pub fn with_alpha(mut self, alpha: impl Into<Scalar>) -> Self {
        self.alpha = Some(alpha.into());
        self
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
    let (op, sizes) = (Op::new("embedding"), weight.sizes());
    ensure!(op, sizes.len() == 2, Shape, "expected a matrix of weights, got sizes {sizes:?}");
    Selection::entries(op, weight, 0, indices)?.read(op)
}

impl Tensor {
    /// A contiguous copy of the entries of dimension `dim` that the vector `index` names.
    ///
    /// Indices are int64 or int32, and are not negative. On the CPU, one that is out of range is an
    /// error at once, and nothing is written. A GPU reads 0 for it, or skips the write; the next
    /// synchronisation returns the error, and the device stays usable. This holds for every op that
    /// takes indices.
    #[track_caller]
    pub fn index_select(&self, dim: i64, index: &Tensor) -> Result<Tensor> {
        let op = Op::new("index_select");
        op.index_select(self, op.wrap_dim(dim, self.rank())?, index)
    }

    /// A contiguous copy, after [`index_copy_`](Self::index_copy_).
    #[track_caller]
    pub fn index_copy(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<Tensor> {
        let op = Op::new("index_copy");
        let out = op.deep_clone(self, MemoryFormat::Contiguous)?;
        index_copy(op, &out, dim, index, source).and(Ok(out))
    }

    /// Copies entry `i` of dimension `dim` from `source` to entry `index[i]`, which is int64.
    ///
    /// Where an index repeats, the last entry wins on the CPU, and any of them on a GPU.
    #[track_caller]
    pub fn index_copy_(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<&Self> {
        index_copy(Op::new("index_copy_"), self, dim, index, source).and(Ok(self))
    }

    /// A contiguous copy, after [`index_add_`](Self::index_add_).
    #[track_caller]
    pub fn index_add(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<Tensor> {
        self.index_add_with(dim, index, source, IndexAddOptions::new())
    }

    /// [`index_add`](Self::index_add) with optional arguments.
    #[track_caller]
    pub fn index_add_with(
        &self,
        dim: i64,
        index: &Tensor,
        source: &Tensor,
        options: impl Into<IndexAddOptions>,
    ) -> Result<Tensor> {
        let op = Op::new("index_add");
        let out = op.deep_clone(self, MemoryFormat::Contiguous)?;
        index_add(op, &out, dim, index, source, options.into()).and(Ok(out))
    }

    /// Adds entry `i` of dimension `dim` of `source` to entry `index[i]`. 16-bit floats are added
    /// in float32, and each element is rounded once.
    ///
    /// Where an index repeats, a GPU adds in any order, so floats may differ from run to run.
    #[track_caller]
    pub fn index_add_(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<&Self> {
        self.index_add_with_(dim, index, source, IndexAddOptions::new())
    }

    /// [`index_add_`](Self::index_add_) with optional arguments.
    #[track_caller]
    pub fn index_add_with_(
        &self,
        dim: i64,
        index: &Tensor,
        source: &Tensor,
        options: impl Into<IndexAddOptions>,
    ) -> Result<&Self> {
        index_add(Op::new("index_add_"), self, dim, index, source, options.into()).and(Ok(self))
    }

    /// A copy, after [`index_fill_`](Self::index_fill_).
    #[track_caller]
    pub fn index_fill(&self, dim: i64, index: &Tensor, value: impl Into<Scalar>) -> Result<Tensor> {
        let op = Op::new("index_fill");
        let out = op.deep_clone(self, MemoryFormat::Preserve)?;
        index_fill(op, &out, dim, index, value.into()).and(Ok(out))
    }

    /// Sets the entries of dimension `dim` that `index` names to `value`. Indices are int64, and
    /// count from the end if negative.
    #[track_caller]
    pub fn index_fill_(&self, dim: i64, index: &Tensor, value: impl Into<Scalar>) -> Result<&Self> {
        index_fill(Op::new("index_fill_"), self, dim, index, value.into()).and(Ok(self))
    }
}

impl Op {
    pub(crate) fn index_select(
        self,
        tensor: &Tensor,
        dim: usize,
        index: &Tensor,
    ) -> Result<Tensor> {
        let out = listed(self, tensor, dim, index)?.read(self)?;
        if tensor.rank() > 0 {
            return Ok(out);
        }
        let count = index.numel();
        ensure!(self, count == 1, Shape, "a tensor of rank 0 takes one index, not {count}");
        self.view(&out, &[])
    }
}

/// The entries that a vector of indices names. A tensor of rank 0 counts as a vector of one.
fn listed<'a>(op: Op, tensor: &'a Tensor, dim: usize, index: &Tensor) -> Result<Selection<'a>> {
    let sizes = index.sizes();
    ensure!(op, sizes.len() <= 1, Shape, "expected a vector of indices, got sizes {sizes:?}");
    match sizes {
        [] => Selection::entries(op, tensor, dim, &op.unsqueeze(index, 0)?),
        _ => Selection::entries(op, tensor, dim, index),
    }
}

fn check_long(op: Op, index: &Tensor) -> Result<()> {
    let dtype = index.dtype();
    ensure!(op, dtype == ScalarType::Long, Dtype, "expected int64 indices, got {dtype}");
    Ok(())
}

fn check_source(op: Op, selection: &Selection<'_>, source: &Tensor) -> Result<()> {
    let (expected, sizes): (&Dims, _) = (&selection.sizes, source.sizes());
    let fits = **expected == *sizes || (sizes.is_empty() && **expected == [1]);
    ensure!(op, fits, Shape, "expected a source of sizes {expected:?}, got {sizes:?}");
    Ok(())
}

fn index_copy(op: Op, tensor: &Tensor, dim: i64, index: &Tensor, source: &Tensor) -> Result<()> {
    check_long(op, index)?;
    let selection = listed(op, tensor, op.wrap_dim(dim, tensor.rank())?, index)?;
    check_source(op, &selection, source)?;
    selection.write(op, Direction::Write, source)
}

fn index_add(
    op: Op,
    tensor: &Tensor,
    dim: i64,
    index: &Tensor,
    source: &Tensor,
    options: IndexAddOptions,
) -> Result<()> {
    let selection = listed(op, tensor, op.wrap_dim(dim, tensor.rank())?, index)?;
    let (rank, sizes) = (tensor.rank(), source.sizes());
    ensure!(op, sizes.len() == rank, Shape, "expected a source of rank {rank}, got {sizes:?}");
    check_source(op, &selection, source)?;
    let Some(alpha) = options.alpha else {
        return selection.write(op, Direction::Add(1.0), source);
    };
    op.check_fits(alpha, source.dtype())?;
    if source.dtype().is_reduced_floating_point() {
        // A product that was made first would be rounded to 16 bits.
        return selection.write(op, Direction::Add(alpha.cast()), source);
    }
    // The factor takes the source's kind, so that it plays no part in promotion.
    let alpha = match source.dtype() {
        ScalarType::Bool => alpha.cast::<bool>().into(),
        dtype if dtype.is_integral() => alpha.cast::<i64>().into(),
        _ => alpha.cast::<f64>().into(),
    };
    selection.write(op, Direction::Add(1.0), &op.mul(source.arg(), Arg::Scalar(alpha))?)
}

fn index_fill(op: Op, tensor: &Tensor, dim: i64, index: &Tensor, value: Scalar) -> Result<()> {
    check_long(op, index)?;
    let selection = listed(op, tensor, op.wrap_dim(dim, tensor.rank())?, index)?;
    Selection { wraps: true, ..selection }.fill(op, value)
}

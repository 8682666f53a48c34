//! gather and scatter, where each element has an index of its own.

use smallvec::smallvec;

use super::selection::{Direction, Lookup, Selection};
use crate::iter::Arg;
use crate::op::{Op, ensure};
use crate::shape::Dims;
use crate::{MemoryFormat, Operand, Result, Tensor};

impl Tensor {
    /// Picks elements along dimension `dim`: for `dim` 1, `out[i][j] = self[i][index[i][j]]`.
    ///
    /// `index` has the tensor's rank, and is no larger in any other dimension. Indices are as for
    /// [`index_select`](Self::index_select).
    ///
    /// ```
    /// use aten::Tensor;
    ///
    /// let scores = Tensor::from_slice(&[10, 11, 12, 20, 21, 22], [2, 3])?;
    /// let labels = Tensor::from_slice(&[2_i64, 0], [2, 1])?;
    /// assert_eq!(scores.gather(1, &labels)?.to_vec::<i32>()?, [12, 20]);
    /// assert_eq!(scores.scatter(1, &labels, 0)?.to_vec::<i32>()?, [10, 11, 0, 0, 21, 22]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn gather(&self, dim: i64, index: &Tensor) -> Result<Tensor> {
        let op = Op::new("gather");
        op.gather(self, op.wrap_dim(dim, self.rank())?, index)
    }

    /// A contiguous copy, after [`scatter_`](Self::scatter_).
    #[track_caller]
    pub fn scatter<'a>(
        &self,
        dim: i64,
        index: &Tensor,
        source: impl Into<Operand<'a>>,
    ) -> Result<Tensor> {
        let op = Op::new("scatter");
        let out = op.deep_clone(self, MemoryFormat::Contiguous)?;
        scatter(op, &out, dim, index, source.into().arg(), Direction::Write).and(Ok(out))
    }

    /// The reverse of [`gather`](Self::gather): for `dim` 1, `self[i][index[i][j]] = source[i][j]`.
    /// `source` is a scalar, or a tensor that is at least as large as `index`.
    ///
    /// Where an index repeats, the last element wins on the CPU, and any of them on a GPU.
    #[track_caller]
    pub fn scatter_<'a>(
        &self,
        dim: i64,
        index: &Tensor,
        source: impl Into<Operand<'a>>,
    ) -> Result<&Self> {
        let op = Op::new("scatter_");
        scatter(op, self, dim, index, source.into().arg(), Direction::Write).and(Ok(self))
    }

    /// A contiguous copy, after [`scatter_add_`](Self::scatter_add_).
    #[track_caller]
    pub fn scatter_add(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<Tensor> {
        let op = Op::new("scatter_add");
        let out = op.deep_clone(self, MemoryFormat::Contiguous)?;
        scatter(op, &out, dim, index, source.arg(), Direction::Add(1.0)).and(Ok(out))
    }

    /// Like [`scatter_`](Self::scatter_), but adds to the elements. 16-bit floats are added in
    /// float32, and each element is rounded once.
    ///
    /// Where an index repeats, a GPU adds in any order, so floats may differ from run to run.
    #[track_caller]
    pub fn scatter_add_(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<&Self> {
        let op = Op::new("scatter_add_");
        scatter(op, self, dim, index, source.arg(), Direction::Add(1.0)).and(Ok(self))
    }
}

impl Op {
    pub(crate) fn gather(self, tensor: &Tensor, dim: usize, index: &Tensor) -> Result<Tensor> {
        if index.is_empty() {
            self.check_same_device(tensor, index)?;
            return self.empty(index.sizes(), tensor.dtype(), tensor.device());
        }
        picked(self, tensor, dim, index)?.read(self)
    }
}

fn scatter(
    op: Op,
    tensor: &Tensor,
    dim: i64,
    index: &Tensor,
    source: Arg<'_>,
    direction: Direction,
) -> Result<()> {
    let dim = op.wrap_dim(dim, tensor.rank())?;
    if index.is_empty() {
        op.check_same_device(tensor, index)?;
        return source.tensor().map_or(Ok(()), |source| op.check_same_dtype(tensor, source));
    }
    let selection = picked(op, tensor, dim, index)?;
    match source {
        Arg::Scalar(value) => selection.fill(op, value),
        Arg::Tensor(source) => {
            let strides = covered_strides(op, source, index, None)?;
            let used = source.restride(index.sizes().into(), strides, source.storage_offset());
            selection.write(op, direction, &used)
        }
    }
}

fn picked<'a>(op: Op, tensor: &'a Tensor, dim: usize, index: &Tensor) -> Result<Selection<'a>> {
    let strides = covered_strides(op, tensor, index, Some(dim))?;
    let lookup = Lookup::new(op, tensor, dim, index)?;
    let (sizes, index_strides) = (index.sizes().into(), lookup.index.strides().into());
    Ok(Selection {
        tensor,
        sizes,
        strides,
        lookups: smallvec![lookup],
        index_strides,
        wraps: false,
    })
}

/// The strides of the corner of `tensor` that `index` covers, with 0 for the dimension `indexed`.
/// Rank 0 counts as a vector of one.
fn covered_strides(
    op: Op,
    tensor: &Tensor,
    index: &Tensor,
    indexed: Option<usize>,
) -> Result<Dims> {
    let (sizes, covered) = (tensor.sizes(), index.sizes());
    let size = |sizes: &[i64], dim: usize| sizes.get(dim).copied().unwrap_or(1);
    let rank = sizes.len().max(1);
    let fits = rank == covered.len().max(1)
        && (0..rank).all(|dim| Some(dim) == indexed || size(covered, dim) <= size(sizes, dim));
    ensure!(op, fits, Shape, "indices of sizes {covered:?} do not fit a tensor of sizes {sizes:?}");
    let stride = |dim| tensor.strides().get(dim).filter(|_| Some(dim) != indexed).map_or(0, |&s| s);
    Ok((0..covered.len()).map(stride).collect())
}

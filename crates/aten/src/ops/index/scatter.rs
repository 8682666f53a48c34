//! gather and scatter, where each element has an index of its own.

use smallvec::smallvec;

use super::packed_copy;
use super::selection::{Direction, Lookup, Selection};
use crate::array::Array;
use crate::base::op::{During, Op, composite, ensure};
use crate::base::shape::Dims;
use crate::iter::Arg;
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Out, Primitive};
use crate::{Operand, Result, Tensor};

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
        Op::new("gather").call(Gather { dim, wraps: false }, (self, index))
    }

    /// A contiguous copy, after [`scatter_`](Self::scatter_).
    #[track_caller]
    pub fn scatter<'a>(
        &self,
        dim: i64,
        index: &Tensor,
        source: impl Into<Operand<'a>>,
    ) -> Result<Tensor> {
        let (source, scatter) = (source.into(), Scatter::new(dim, Direction::Write));
        let source = source.input()?;
        composite("scatter", |op| {
            let out = packed_copy(self)?;
            op.call(scatter, (Out(&out), index, source)).and(Ok(out))
        })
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
        let scatter = Scatter::new(dim, Direction::Write);
        Op::new("scatter_").call(scatter, (Out(self), index, source.into().input()?)).and(Ok(self))
    }

    /// A contiguous copy, after [`scatter_add_`](Self::scatter_add_).
    #[track_caller]
    pub fn scatter_add(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<Tensor> {
        composite("scatter_add", |op| {
            let [this, source] = promoted_by_autocast(op, [self, source])?;
            packed_copy(&this)?.scatter_add_(dim, index, &source).cloned()
        })
    }

    /// Like [`scatter_`](Self::scatter_), but adds to the elements. 16-bit floats are added in
    /// float32, and each element is rounded once.
    ///
    /// Where an index repeats, a GPU adds in any order, unless it is
    /// [deterministic](crate::set_deterministic).
    #[track_caller]
    pub fn scatter_add_(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<&Self> {
        let scatter = Scatter::new(dim, Direction::Add(1.0));
        Op::new("scatter_add_").call(scatter, (Out(self), index, source.input())).and(Ok(self))
    }
}

/// Under a GPU's autocast, floats and what is written to them get the wider of their dtypes.
pub(super) fn promoted_by_autocast(op: Op, [this, source]: [&Tensor; 2]) -> Result<[Tensor; 2]> {
    let promotes = this.is_cuda() && crate::autocast_dtype(this.device()).is_some();
    if !promotes || !this.dtype().is_floating_point() {
        return Ok([this.clone(), source.clone()]);
    }
    let widest = crate::promote_types(this.dtype(), source.dtype()).during(op)?;
    Ok([this.to(widest)?, source.to(widest)?])
}

/// For each index, the element at its own place but for the position along `dim`, which it gives.
pub(super) struct Gather {
    pub(super) dim: i64,
    /// Whether negative indices count from the end.
    pub(super) wraps: bool,
}

impl Primitive for Gather {
    type Inputs<'a> = (&'a Array, &'a Array);
    type Output = Array;

    fn run(&self, op: Op, (input, index): Self::Inputs<'_>) -> Result<Array> {
        let dim = op.wrap_dim(self.dim, input.rank())?;
        if index.is_empty() {
            op.check_same_device(input, index)?;
            return op.empty(index.sizes(), input.dtype(), input.device());
        }
        Selection { wraps: self.wraps, ..picked(op, input, dim, index)? }.read(op)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (&Self { dim, wraps }, sizes) = (self, d.sizes(0));
        d.of(0, [In(1)], move |grad, [index]| {
            let sums = crate::zeros(&sizes, grad.options())?;
            let add = Scatter { dim, direction: Direction::Add(1.0), wraps };
            Op::new("backward").call(add, (Out(&sums), index, grad.input())).and(Ok(sums))
        });
    }
}

/// Writes or adds a source to the elements that [`Gather`] would read, or sets them to a scalar.
struct Scatter {
    dim: i64,
    direction: Direction,
    /// Whether negative indices count from the end, which they may only in a sum.
    wraps: bool,
}

impl Scatter {
    fn new(dim: i64, direction: Direction) -> Self {
        Self { dim, direction, wraps: false }
    }
}

impl Primitive for Scatter {
    type Inputs<'a> = (Out<&'a Array>, &'a Array, Arg<'a>);
    type Output = ();

    fn run(&self, op: Op, (Out(out), index, source): Self::Inputs<'_>) -> Result<()> {
        let dim = op.wrap_dim(self.dim, out.rank())?;
        if index.is_empty() {
            op.check_same_device(out, index)?;
            return source.array().map_or(Ok(()), |source| op.check_same_dtype(out, source));
        }
        let selection = Selection { wraps: self.wraps, ..picked(op, out, dim, index)? };
        match source {
            Arg::Scalar(value) => selection.fill(op, value),
            Arg::Array(source) => {
                let strides = covered_strides(op, source, index, None)?;
                let used = source.restride(index.sizes().into(), strides, source.storage_offset());
                selection.write(op, self.direction, &used)
            }
        }
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (&Self { dim, wraps, .. }, sizes) = (self, d.sizes(1));
        match self.direction {
            Direction::Add(_) => d.same(d.old()),
            _ => d.of(d.old(), [In(0)], move |grad, [index]| grad.scatter(dim, index, 0)),
        }
        let gather = move |grad: &Tensor, index: &Tensor| {
            Op::new("backward").call(Gather { dim, wraps }, (grad, index))
        };
        d.of(1, [In(0)], move |grad, [index]| match gather(grad, index)? {
            used if used.is_empty() => crate::zeros(&sizes, grad.options()),
            used if used.numel() == sizes.iter().product::<i64>() => used.view(&sizes),
            // The source is larger than the indices, and only its corner was used.
            used => {
                let used = if used.rank() == 0 { used.view([1])? } else { used };
                let widths =
                    sizes.iter().zip(used.sizes()).rev().flat_map(|(all, some)| [0, all - some]);
                used.constant_pad_nd(Vec::from_iter(widths), 0)
            }
        });
    }
}

pub(super) fn picked<'a>(
    op: Op,
    tensor: &'a Array,
    dim: usize,
    index: &Array,
) -> Result<Selection<'a>> {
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
pub(super) fn covered_strides(
    op: Op,
    tensor: &Array,
    index: &Array,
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

//! Ops on the entries of one dimension that a list of indices names.

use super::packed_copy;
use super::selection::{Direction, Selection};
use crate::array::Array;
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::Dims;
use crate::iter::Arg;
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Input, Out, Primitive};
use crate::{Result, Scalar, ScalarType, Tensor};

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

impl Tensor {
    /// A contiguous copy of the entries of dimension `dim` that the vector `index` names.
    ///
    /// Indices are int64, int32 or uint32, and are not negative. On the CPU, one that is out of
    /// range is an error at once, and nothing is written. A GPU reads 0 for it, or skips the write;
    /// the next synchronisation returns the error, and the device stays usable. This holds for
    /// every op that takes indices.
    #[track_caller]
    pub fn index_select(&self, dim: i64, index: &Tensor) -> Result<Tensor> {
        composite("index_select", |op| {
            let dim = op.wrap_dim(dim, self.rank())?;
            let out = op.call(ReadEntries { dim }, (self, &as_vector(op, index)?))?;
            if self.rank() > 0 {
                return Ok(out);
            }
            let count = index.numel();
            ensure!(op, count == 1, Shape, "a tensor of rank 0 takes one index, not {count}");
            out.view([])
        })
    }

    /// A contiguous copy, after [`index_copy_`](Self::index_copy_).
    #[track_caller]
    pub fn index_copy(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<Tensor> {
        composite("index_copy", |_| packed_copy(self)?.index_copy_(dim, index, source).cloned())
    }

    /// Copies entry `i` of dimension `dim` from `source` to entry `index[i]`. Indices are int64 or
    /// uint32.
    ///
    /// Where an index repeats, the last entry wins on the CPU, and any of them on a GPU.
    #[track_caller]
    pub fn index_copy_(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<&Self> {
        composite("index_copy_", |op| {
            check_long(op, index)?;
            write(op, self, dim, index, source.input(), Direction::Write).and(Ok(self))
        })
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
        let options = options.into();
        composite("index_add", |_| {
            packed_copy(self)?.index_add_with_(dim, index, source, options).cloned()
        })
    }

    /// Adds entry `i` of dimension `dim` of `source` to entry `index[i]`. 16-bit floats are added
    /// in float32, and each element is rounded once.
    ///
    /// Where an index repeats, a GPU adds in any order, unless it is
    /// [deterministic](crate::set_deterministic).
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
        let IndexAddOptions { alpha } = options.into();
        composite("index_add_", |op| {
            let (source, factor) = scaled(op, source, alpha)?;
            write(op, self, dim, index, source.input(), Direction::Add(factor)).and(Ok(self))
        })
    }

    /// A copy, after [`index_fill_`](Self::index_fill_).
    #[track_caller]
    pub fn index_fill(&self, dim: i64, index: &Tensor, value: impl Into<Scalar>) -> Result<Tensor> {
        let value = value.into();
        composite("index_fill", |_| self.deep_clone()?.index_fill_(dim, index, value).cloned())
    }

    /// Sets the entries of dimension `dim` that `index` names to `value`. Indices are int64 or
    /// uint32, and count from the end if negative.
    #[track_caller]
    pub fn index_fill_(&self, dim: i64, index: &Tensor, value: impl Into<Scalar>) -> Result<&Self> {
        let value = Input::Scalar(value.into());
        composite("index_fill_", |op| {
            check_long(op, index)?;
            write(op, self, dim, index, value, Direction::Write).and(Ok(self))
        })
    }
}

pub(super) fn as_vector(op: Op, index: &Tensor) -> Result<Tensor> {
    let sizes = index.sizes();
    ensure!(op, sizes.len() <= 1, Shape, "expected a vector of indices, got sizes {sizes:?}");
    if sizes.is_empty() { index.unsqueeze(0) } else { Ok(index.clone()) }
}

/// For the ops that refuse int32 indices in PyTorch.
pub(super) fn check_long(op: Op, index: &Tensor) -> Result<()> {
    let dtype = index.dtype();
    ensure!(op, dtype != ScalarType::Int, Dtype, "expected int64 indices, got {dtype}");
    Ok(())
}

/// `alpha` times `source`, as a tensor and a factor that is left for the kernel to apply.
fn scaled(op: Op, source: &Tensor, alpha: Option<Scalar>) -> Result<(Tensor, f32)> {
    let Some(alpha) = alpha else { return Ok((source.clone(), 1.0)) };
    op.check_fits(alpha, source.dtype())?;
    if source.dtype().is_reduced_floating_point() {
        // A product that was made first would be rounded to 16 bits.
        return Ok((source.clone(), alpha.cast()));
    }
    // The factor takes the source's kind, so that it plays no part in promotion.
    let alpha: Scalar = match source.dtype() {
        ScalarType::Bool => alpha.cast::<bool>().into(),
        dtype if dtype.is_integral() => alpha.cast::<i64>().into(),
        _ => alpha.cast::<f64>().into(),
    };
    Ok((source.mul(alpha)?, 1.0))
}

fn write(
    op: Op,
    tensor: &Tensor,
    dim: i64,
    index: &Tensor,
    source: Input<'_>,
    direction: Direction,
) -> Result<()> {
    let dim = op.wrap_dim(dim, tensor.rank())?;
    op.call(WriteEntries { dim, direction }, (Out(tensor), &as_vector(op, index)?, source))
}

/// The entries of `dim` that the indices name, with the dimensions of the indices in its place. A
/// tensor of rank 0 counts as a vector of one.
struct ReadEntries {
    dim: usize,
}

impl Primitive for ReadEntries {
    type Inputs<'a> = (&'a Array, &'a Array);
    type Output = Array;

    fn run(&self, op: Op, (input, index): Self::Inputs<'_>) -> Result<Array> {
        Selection::entries(op, input, self.dim, index)?.read(op)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (dim, sizes) = (self.dim, d.sizes(0));
        d.of(0, [In(1)], move |grad, [index]| {
            let mut listed = if sizes.is_empty() { Dims::from_slice(&[1]) } else { sizes.clone() };
            let sums = crate::zeros(&listed, grad.options())?;
            listed[dim] = index.numel();
            sums.index_add_(dim as i64, &index.reshape([index.numel()])?, &grad.reshape(listed)?)?;
            sums.view(&sizes)
        });
    }
}

/// Writes or adds a source to the entries of `dim` that a vector of indices names, or sets them to
/// a scalar. Only with a scalar do negative indices count from the end.
struct WriteEntries {
    dim: usize,
    direction: Direction,
}

impl Primitive for WriteEntries {
    type Inputs<'a> = (Out<&'a Array>, &'a Array, Arg<'a>);
    type Output = ();

    fn run(&self, op: Op, (Out(out), index, source): Self::Inputs<'_>) -> Result<()> {
        let selection = Selection::entries(op, out, self.dim, index)?;
        let source = match source {
            Arg::Scalar(value) => return Selection { wraps: true, ..selection }.fill(op, value),
            Arg::Array(source) => source,
        };
        let (rank, expected, sizes) = (out.rank(), &*selection.sizes, source.sizes());
        let ranked = self.direction == Direction::Write || sizes.len() == rank;
        ensure!(op, ranked, Shape, "expected a source of rank {rank}, got {sizes:?}");
        let fits = expected == sizes || (sizes.is_empty() && expected == [1]);
        ensure!(op, fits, Shape, "expected a source of sizes {expected:?}, got {sizes:?}");
        selection.write(op, self.direction, source)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let (dim, sizes) = (self.dim as i64, d.sizes(1));
        let factor = match self.direction {
            Direction::Add(factor) => {
                d.same(d.old());
                factor
            }
            _ => {
                d.of(d.old(), [In(0)], move |grad, [index]| grad.index_fill(dim, index, 0));
                1.0
            }
        };
        d.of(1, [In(0)], move |grad, [index]| {
            let picked = grad.index_select(dim, index)?.reshape(&sizes)?;
            if factor == 1.0 { Ok(picked) } else { picked * factor }
        });
    }
}

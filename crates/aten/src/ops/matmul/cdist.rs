//! Distances between all pairs of rows.
//!
//! The differences of all pairs would take the memory of the result times the length of a row. So
//! both passes make them a block at a time, and none are saved.

use super::widened;
use crate::array::Array;
use crate::base::op::{Op, bail, ensure};
use crate::base::shape;
use crate::tensor::Keep::In;
use crate::tensor::Precision::FullOnGpu;
use crate::tensor::{Derivatives, Primitive, RESULT};
use crate::{
    NormOptions, ReduceOptions, RepeatInterleaveOptions, Result, ScalarType, Tensor, no_grad,
};

/// The differences in a block: few enough for a CPU's cache, and enough to keep a GPU busy.
const BLOCK: [i64; 2] = [1 << 19, 1 << 24];

/// How [`Tensor::cdist_with`] finds Euclidean distances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias = "compute_mode")]
pub enum CdistMode {
    /// By a product if either matrix has more than 25 rows, as in PyTorch.
    #[default]
    Auto,
    /// By a matrix product. That is much faster, but distances that are far less than the lengths
    /// of the rows lose digits.
    Product,
    /// From the differences.
    Direct,
}

/// The optional arguments of [`Tensor::cdist_with`]. It converts from the order of the norm.
#[derive(Clone, Copy, Debug, Default)]
pub struct CdistOptions {
    p: Option<f64>,
    mode: CdistMode,
}

impl CdistOptions {
    /// Euclidean distances.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the order of the norm, from 0 to infinity.
    #[must_use]
    pub fn with_p(mut self, p: f64) -> Self {
        self.p = Some(p);
        self
    }

    /// Sets how distances of order 2 are found.
    #[must_use]
    pub fn with_mode(mut self, mode: CdistMode) -> Self {
        self.mode = mode;
        self
    }
}

impl From<f64> for CdistOptions {
    fn from(p: f64) -> Self {
        Self::new().with_p(p)
    }
}

/// The optional arguments of [`Tensor::pdist_with`]. It converts from the order of the norm.
#[derive(Clone, Copy, Debug, Default)]
pub struct PdistOptions {
    p: Option<f64>,
}

impl PdistOptions {
    /// Euclidean distances.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the order of the norm, from 0 to infinity.
    #[must_use]
    pub fn with_p(mut self, p: f64) -> Self {
        self.p = Some(p);
        self
    }
}

impl From<f64> for PdistOptions {
    fn from(p: f64) -> Self {
        Self::new().with_p(p)
    }
}

impl Tensor {
    /// The distance from each row of this matrix to each row of `other`. Batches broadcast.
    #[track_caller]
    pub fn cdist(&self, other: &Tensor) -> Result<Tensor> {
        self.cdist_with(other, CdistOptions::new())
    }

    /// [`cdist`](Self::cdist) with optional arguments.
    #[track_caller]
    pub fn cdist_with(&self, other: &Tensor, options: impl Into<CdistOptions>) -> Result<Tensor> {
        cdist(Op::new("cdist"), [self, other], options.into())
    }

    /// The distances between the rows of a matrix, as a vector: from the first to each later one,
    /// then from the second, and so on.
    #[track_caller]
    pub fn pdist(&self) -> Result<Tensor> {
        self.pdist_with(PdistOptions::new())
    }

    /// [`pdist`](Self::pdist) with optional arguments.
    #[track_caller]
    pub fn pdist_with(&self, options: impl Into<PdistOptions>) -> Result<Tensor> {
        let (op, sizes) = (Op::new("pdist"), self.sizes());
        ensure!(op, sizes.len() == 2, Shape, "expected a matrix, got sizes {sizes:?}");
        let options = CdistOptions { p: options.into().p, mode: CdistMode::Direct };
        let (square, rows) = (cdist(op, [self, self], options)?, sizes[0]);
        op.composite(|| {
            let arange = |end: i64| crate::arange(end, (ScalarType::Long, self.device()));
            let (count, left_out) = (rows * (rows - 1) / 2, (arange(rows)? + 1)?);
            let size = RepeatInterleaveOptions::new().with_output_size(count);
            let skipped = left_out.cumsum(0)?.repeat_interleave_with((rows - &left_out)?, size)?;
            square.flatten(0, 1)?.index_select(0, &(arange(count)? + skipped)?)
        })
    }
}

fn cdist(op: Op, [a, b]: [&Tensor; 2], options: CdistOptions) -> Result<Tensor> {
    let (a, b, p) = (FullOnGpu.cast(op, a)?, FullOnGpu.cast(op, b)?, options.p.unwrap_or(2.0));
    let (left, right) = (a.sizes(), b.sizes());
    let (batch, m, n, width) = match (left, right) {
        ([one @ .., m, width], [other @ .., n, same]) if width == same => {
            (shape::broadcast(op, one, other)?, *m, *n, *width)
        }
        _ => bail!(
            op,
            Shape,
            "expected matrices with equally long rows, got sizes {left:?} and {right:?}"
        ),
    };
    op.check_floating(a.dtype())?;
    op.check_same_dtype(a.array(), b.array())?;
    op.check_same_device(a.array(), b.array())?;
    ensure!(op, p >= 0.0, InvalidArgument, "the order must not be negative, got {p}");
    let by_product = p == 2.0
        && (options.mode == CdistMode::Product
            || (options.mode == CdistMode::Auto && m.max(n) > 25));
    op.composite(|| {
        let flat = |matrices: &Tensor, rows: i64| {
            let all = widened(matrices)?.expand([&batch[..], &[rows, width]].concat())?;
            all.reshape([batch.iter().product(), rows, width])
        };
        let (x, y, method) = (flat(&a, m)?, flat(&b, n)?, Distances { p, by_product });
        let found = no_grad(|| method.find(&x, &y))?;
        op.call(method, [&x, &y, &found])?.view([&batch[..], &[m, n]].concat())?.to(a.dtype())
    })
}

/// Gives distances between two batches of matrices their derivative. Its inputs are both batches,
/// and the distances that [`find`](Self::find) found with no history.
#[derive(Clone, Copy)]
struct Distances {
    p: f64,
    by_product: bool,
}

impl Primitive for Distances {
    type Inputs<'a> = [&'a Array; 3];
    type Output = Array;

    fn run(&self, _: Op, [_, _, found]: Self::Inputs<'_>) -> Result<Array> {
        Ok(found.clone())
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let this = *self;
        d.of_several([0, 1], &[In(0), In(1), RESULT], move |grad, kept, _| {
            let &[Some(x), Some(y), Some(found)] = kept else { unreachable!("none is absent") };
            Ok(this.gradients(grad, [x, y], found)?.map(Some))
        });
    }
}

impl Distances {
    fn find(self, x: &Tensor, y: &Tensor) -> Result<Tensor> {
        if self.by_product {
            // With two more columns each, one product gives |x|² - 2 x·y + |y|².
            let squares = |rows: &Tensor| {
                let squares = rows.square()?.sum_with(ReduceOptions::from(2).with_keepdim(true))?;
                Result::<_>::Ok([crate::ones(squares.sizes(), squares.options())?, squares])
            };
            let ([x_ones, x_squares], [y_ones, y_squares]) = (squares(x)?, squares(y)?);
            let left = crate::cat(&[(x * -2)?, x_squares, x_ones], 2)?;
            let right = crate::cat(&[y.clone(), y_ones, y_squares], 2)?;
            return left.matmul(&right.mt()?)?.clamp_min_(0)?.sqrt_().cloned();
        }
        let found = crate::zeros([x.size(0)?, x.size(1)?, y.size(1)?], x.options())?;
        for block in Block::all(x, y)? {
            let norm = NormOptions::from(3).with_ord(self.p);
            block.differences(x, y)?.vector_norm_out(norm, &block.rows(&found)?)?;
        }
        Ok(found)
    }

    fn gradients(self, grad: &Tensor, [x, y]: [&Tensor; 2], found: &Tensor) -> Result<[Tensor; 2]> {
        let p = self.p;
        // Where the slope has no value, PyTorch takes 0.
        let is_zero = found.eq(0)?;
        let divisors = found.masked_fill(&is_zero, 1)?;
        let grad = grad.masked_fill(&is_zero, 0)?;
        if self.by_product {
            let weights = (grad / divisors)?;
            let pull = |weights: &Tensor, own: &Tensor, others: &Tensor| {
                own * weights.sum_with(2)?.unsqueeze(2)? - weights.matmul(others)?
            };
            return Ok([pull(&weights, x, y)?, pull(&weights.mt()?, y, x)?]);
        }
        let [of_x, of_y] = [x, y].map(|rows| crate::zeros(rows.sizes(), rows.options()));
        let (of_x, of_y) = (of_x?, of_y?);
        for block in Block::all(x, y)?.filter(|_| p != 0.0) {
            let (steps, length) = (block.differences(x, y)?, block.rows(&divisors)?.unsqueeze(3)?);
            let slopes = match p {
                1.0 => steps.sign(),
                2.0 => steps / length,
                f64::INFINITY => steps.sign()? * steps.abs()?.eq(&length),
                _ => {
                    let shares = (steps.abs()? / length)?.masked_fill(&steps.eq(0)?, 1)?;
                    steps.sign()? * shares.pow(p - 1.0)
                }
            };
            let terms = (slopes * block.rows(&grad)?.unsqueeze(3)?)?;
            block.rows(&of_x)?.add_(terms.sum_with(2))?;
            block.matrices(&of_y)?.sub_(terms.sum_with(1))?;
        }
        Ok([of_x, of_y])
    }
}

/// Some rows of some matrices on the left, each with all the rows on the right.
struct Block {
    /// The first and the count.
    matrices: [i64; 2],
    rows: [i64; 2],
}

impl Block {
    /// Blocks that cover all pairs, or none if there are no differences.
    fn all(x: &Tensor, y: &Tensor) -> Result<impl Iterator<Item = Self> + use<>> {
        let ([batches, m, _], [_, n, width]) = (x.shape()?, y.shape()?);
        let rows = (BLOCK[usize::from(x.is_cuda())] / (n * width).max(1)).max(1);
        let parts = |end: i64, step: i64| {
            (0..end).step_by(step as usize).map(move |first| [first, step.min(end - first)])
        };
        let batches = if x.is_empty() || y.is_empty() { 0 } else { batches };
        let matrices = parts(batches, (rows / m.max(1)).max(1));
        Ok(matrices
            .flat_map(move |matrices| parts(m, rows).map(move |rows| Self { matrices, rows })))
    }

    fn matrices(&self, tensor: &Tensor) -> Result<Tensor> {
        tensor.narrow(0, self.matrices[0], self.matrices[1])
    }

    fn rows(&self, tensor: &Tensor) -> Result<Tensor> {
        self.matrices(tensor)?.narrow(1, self.rows[0], self.rows[1])
    }

    fn differences(&self, x: &Tensor, y: &Tensor) -> Result<Tensor> {
        self.rows(x)?.unsqueeze(2)? - self.matrices(y)?.unsqueeze(1)
    }
}

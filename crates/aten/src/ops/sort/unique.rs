//! The distinct elements or entries of a tensor.

use crate::base::op::{Op, composite, ensure};
use crate::{ReduceOptions, Result, ScalarType, Tensor, empty_like, zeros};

/// The optional arguments of [`Tensor::unique_with`] and [`Tensor::unique_consecutive_with`]. It converts
/// from a dimension.
#[derive(Clone, Copy, Debug, Default)]
pub struct UniqueOptions {
    dim: Option<i64>,
}

impl UniqueOptions {
    /// Compares single elements, in row-major order.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compares whole entries of dimension `dim`, such as the rows of a matrix for 0. Their first
    /// differing element decides their order.
    #[must_use]
    pub fn with_dim(mut self, dim: i64) -> Self {
        self.dim = Some(dim);
        self
    }
}

impl From<i64> for UniqueOptions {
    fn from(dim: i64) -> Self {
        Self::new().with_dim(dim)
    }
}

impl Tensor {
    /// A vector of the distinct elements, in ascending order. No NaN equals another. The gradient of a
    /// value goes to its first occurrence.
    ///
    /// On a GPU this waits for their number, and is an error inside a capture.
    #[track_caller]
    pub fn unique(&self) -> Result<Tensor> {
        composite("unique", |_| match self.dtype() {
            ScalarType::Long if self.numel() > 1 << 12 => distinct_integers(&self.reshape([-1])?),
            _ => Runs::sorted(self)?.values(),
        })
    }

    /// The values of [`unique`](Self::unique), the int64 index among them of each element or entry, and
    /// how often each occurs. PyTorch calls the last two the inverse and the counts.
    ///
    /// ```
    /// let x = aten::Tensor::from_slice(&[7, 2, 7, 7], [4])?;
    /// let (values, inverse, counts) = x.unique_with(aten::UniqueOptions::new())?;
    /// assert_eq!(values.to_vec::<i32>()?, [2, 7]);
    /// assert_eq!(inverse.to_vec::<i64>()?, [1, 0, 1, 1]);
    /// assert_eq!(counts.to_vec::<i64>()?, [1, 3]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn unique_with(
        &self,
        options: impl Into<UniqueOptions>,
    ) -> Result<(Tensor, Tensor, Tensor)> {
        let UniqueOptions { dim } = options.into();
        composite("unique", |op| match dim {
            None => Runs::sorted(self)?.describe(self.sizes()),
            Some(dim) => {
                let (sorted, order) = keys(op, columns(op, self, dim)?)?.sort()?;
                Runs::new(self.clone(), dim, run_starts(&sorted)?, Some(order))?
                    .describe(sorted.sizes())
            }
        })
    }

    /// A vector with the first element of each run of equal ones, in row-major order. It is otherwise
    /// like [`unique`](Self::unique).
    #[track_caller]
    pub fn unique_consecutive(&self) -> Result<Tensor> {
        composite("unique_consecutive", |_| Runs::in_place(self)?.values())
    }

    /// The values of [`unique_consecutive`](Self::unique_consecutive), with the inverse and the counts as
    /// for [`unique_with`](Self::unique_with).
    #[track_caller]
    pub fn unique_consecutive_with(
        &self,
        options: impl Into<UniqueOptions>,
    ) -> Result<(Tensor, Tensor, Tensor)> {
        let UniqueOptions { dim } = options.into();
        composite("unique_consecutive", |op| match dim {
            None => Runs::in_place(self)?.describe(self.sizes()),
            Some(dim) => {
                let starts = run_starts(&columns(op, self, dim)?)?.any_with(0)?;
                Runs::new(self.clone(), dim, starts, None)?.describe(&[self.size(dim)?])
            }
        })
    }
}

/// The distinct elements of an int64 vector. These are often ids from a short range, which need no sort.
fn distinct_integers(x: &Tensor) -> Result<Tensor> {
    let ends = crate::empty([2], x.options())?;
    x.amin_out(ReduceOptions::new(), &ends.select(0, 0)?)?;
    x.amax_out(ReduceOptions::new(), &ends.select(0, 1)?)?;
    let [least, greatest] = ends.to_vec::<i64>()?[..] else { unreachable!("it has two") };
    if least >= 0 && greatest < 4 * x.numel() {
        let is_there = zeros([greatest + 1], (ScalarType::Bool, x.device()))?;
        return is_there.index_fill_(0, x, true)?.nonzero()?.view([-1]);
    }
    let fits = [least, greatest].into_iter().all(|end| i32::try_from(end).is_ok());
    let (sorted, _) = x.to(if fits { ScalarType::Int } else { ScalarType::Long })?.sort()?;
    Runs::in_place(&sorted)?.values()?.to(ScalarType::Long)
}

/// Whether each element is the first of its row, or differs from the one before it.
pub(super) fn run_starts(rows: &Tensor) -> Result<Tensor> {
    let starts = crate::ones(rows.sizes(), (ScalarType::Bool, rows.device()))?;
    rows.slice(-1, 1..)?.ne_out(rows.slice(-1, ..-1), &starts.slice(-1, 1..)?)?;
    Ok(starts)
}

/// The number of the run that each element is in, at the places that `order` sorted them from.
fn run_numbers(starts: &Tensor, order: Option<&Tensor>) -> Result<Tensor> {
    let numbers = (starts.cumsum(-1)? - 1)?;
    let Some(order) = order else { return Ok(numbers) };
    empty_like(&numbers, numbers.dtype())?.scatter_(-1, order, &numbers).cloned()
}

/// A matrix with at least one row, and a column for each entry of `dim`.
fn columns(op: Op, x: &Tensor, dim: i64) -> Result<Tensor> {
    let (axis, sizes) = (op.axis(dim, x.rank())?, x.sizes());
    let has_elements = sizes.iter().enumerate().all(|(at, &size)| at == axis || size > 0);
    ensure!(op, has_elements, Shape, "the entries of dimension {dim} of sizes {sizes:?} are empty");
    match sizes[axis] {
        0 => zeros([1, 0], x.options()),
        count => x.detach().movedim(dim, -1)?.reshape([-1, count]),
    }
}

/// A vector whose elements compare as the columns do. Each step replaces the elements by their ranks in
/// their rows, which are so small that two rows fit in one.
fn keys(op: Op, mut columns: Tensor) -> Result<Tensor> {
    let count = columns.size(1)?;
    while let rows @ 2.. = columns.size(0)? {
        ensure!(
            op,
            count.checked_mul(count).is_some(),
            Unsupported,
            "{count} entries are too many"
        );
        let (sorted, order) = columns.sort()?;
        let ranks = run_numbers(&run_starts(&sorted)?, Some(&order))?;
        let pairs = ranks.constant_pad_nd([0, 0, 0, rows % 2], 0)?.view([-1, 2, count])?;
        columns = (pairs.select(1, 0)? * count + pairs.select(1, 1)?)?;
    }
    columns.select(0, 0)
}

/// The entries of one dimension, in an order in which they make runs of equal ones.
struct Runs {
    entries: Tensor,
    dim: i64,
    /// Whether a run starts at each place in the order, and the places where one does.
    starts: Tensor,
    firsts: Tensor,
    /// The entry at each place, unless they stay where they are.
    order: Option<Tensor>,
}

impl Runs {
    fn new(entries: Tensor, dim: i64, starts: Tensor, order: Option<Tensor>) -> Result<Self> {
        Ok(Self { entries, dim, firsts: starts.nonzero()?.select(1, 0)?, starts, order })
    }

    fn sorted(x: &Tensor) -> Result<Self> {
        let flat = x.reshape([x.numel()])?;
        let (sorted, order) = flat.detach().sort()?;
        Self::new(flat, 0, run_starts(&sorted)?, Some(order))
    }

    fn in_place(x: &Tensor) -> Result<Self> {
        let flat = x.reshape([x.numel()])?;
        Self::new(flat.clone(), 0, run_starts(&flat)?, None)
    }

    fn values(&self) -> Result<Tensor> {
        match &self.order {
            Some(order) => self.entries.index_select(self.dim, &order.gather(0, &self.firsts)?),
            None => self.entries.index_select(self.dim, &self.firsts),
        }
    }

    /// The values, the inverse with these sizes, and the counts.
    fn describe(&self, sizes: &[i64]) -> Result<(Tensor, Tensor, Tensor)> {
        let inverse = run_numbers(&self.starts, self.order.as_ref())?.view(sizes)?;
        let counts = self.firsts.constant_pad_nd([0, 1], self.starts.numel())?.diff()?;
        Ok((self.values()?, inverse, counts))
    }
}

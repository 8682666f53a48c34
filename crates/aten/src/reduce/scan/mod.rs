//! Running sums and products.

mod cpu;
#[cfg(feature = "cuda")]
pub(super) mod gpu;

use super::plan::total_dtype;
use crate::dispatch::COMPUTE;
use crate::op::Op;
use crate::{Result, ScalarType, Tensor};

/// The optional arguments of [`Tensor::cumsum_with`] and [`Tensor::cumprod_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ScanOptions {
    dtype: Option<ScalarType>,
}

impl ScanOptions {
    /// Floats keep their dtype. Integers and bools give int64.
    pub fn new() -> Self {
        Self::default()
    }

    /// Converts the elements to `dtype` first, and gives a result of that dtype.
    #[must_use]
    pub fn with_dtype(mut self, dtype: ScalarType) -> Self {
        self.dtype = Some(dtype);
        self
    }
}

impl From<ScalarType> for ScanOptions {
    fn from(dtype: ScalarType) -> Self {
        Self::new().with_dtype(dtype)
    }
}

impl Tensor {
    /// The running sums along dimension `dim`.
    ///
    /// Integers and bools give int64, and 16-bit floats are added in float32. The result is the
    /// same from run to run, on a GPU too.
    ///
    /// ```
    /// let x = aten::Tensor::from_slice(&[1, 2, 3, 4], [2, 2])?;
    /// assert_eq!(x.cumsum(1)?.to_vec::<i64>()?, [1, 3, 3, 7]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn cumsum(&self, dim: i64) -> Result<Tensor> {
        self.cumsum_with(dim, ScanOptions::new())
    }

    /// [`cumsum`](Self::cumsum) with optional arguments.
    #[track_caller]
    pub fn cumsum_with(&self, dim: i64, options: impl Into<ScanOptions>) -> Result<Tensor> {
        let op = Op::new("cumsum");
        scan(op, self, op.wrap_dim(dim, self.rank())?, Running::Sum, options.into())
    }

    /// The running products along dimension `dim`. Dtypes are as for [`cumsum`](Self::cumsum).
    #[track_caller]
    pub fn cumprod(&self, dim: i64) -> Result<Tensor> {
        self.cumprod_with(dim, ScanOptions::new())
    }

    /// [`cumprod`](Self::cumprod) with optional arguments.
    #[track_caller]
    pub fn cumprod_with(&self, dim: i64, options: impl Into<ScanOptions>) -> Result<Tensor> {
        let op = Op::new("cumprod");
        scan(op, self, op.wrap_dim(dim, self.rank())?, Running::Product, options.into())
    }
}

#[cfg(feature = "cuda")]
impl Op {
    pub(crate) fn cumsum(self, input: &Tensor, dim: usize) -> Result<Tensor> {
        scan(self, input, dim, Running::Sum, ScanOptions::new())
    }
}

#[derive(Clone, Copy)]
enum Running {
    Sum,
    Product,
}

/// Checked work for a back end: contiguous tensors with elements, seen as `[outer, len, inner]`.
/// `out` is new, and has the input's dtype if that is a float, else int64.
struct Scan<'a> {
    running: Running,
    out: &'a Tensor,
    input: &'a Tensor,
    outer: usize,
    len: usize,
    inner: usize,
}

fn scan(
    op: Op,
    input: &Tensor,
    dim: usize,
    running: Running,
    options: ScanOptions,
) -> Result<Tensor> {
    let dtype = options.dtype.unwrap_or(total_dtype(input.dtype()));
    let read_as = options.dtype.unwrap_or(input.dtype());
    if dtype == ScalarType::Bool || !COMPUTE.contains(&read_as) {
        return Err(op.unsupported(read_as));
    }
    let input = &op.contiguous(&op.cast(input, read_as)?)?;
    let sizes = input.sizes();
    let out = &op.empty(sizes, total_dtype(dtype), input.device())?;
    if !out.is_empty() {
        let outer = sizes.iter().take(dim).product::<i64>() as usize;
        let len = sizes.get(dim).map_or(1, |&size| size as usize);
        let inner = sizes.iter().skip(dim + 1).product::<i64>() as usize;
        let scan = Scan { running, out, input, outer, len, inner };
        if out.is_cpu() { cpu::run(op, &scan) } else { on_gpu!(op, gpu::run(op, &scan)) }?;
    }
    op.cast(out, dtype)
}

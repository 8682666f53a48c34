//! Running sums, products and extremes.

mod cpu;
mod derivative;
mod extreme;
#[cfg(feature = "cuda")]
pub(super) mod gpu;

use super::plan::total_dtype;
use crate::array::Array;
use crate::base::dispatch::COMPUTE;
use crate::base::op::{Op, composite};
use crate::tensor::{Derivatives, Out, Precision, Primitive};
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

    fn autocast(self, input: &Tensor) -> Self {
        Self { dtype: self.dtype.or_else(|| Precision::FullOnGpu.dtype_for(input)) }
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
        let scan = Cumulate { running: Running::Sum, dim, options: options.into().autocast(self) };
        Op::new("cumsum").call_into(scan, None, self)
    }

    /// [`cumsum_with`](Self::cumsum_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn cumsum_out<'o>(
        &self,
        dim: i64,
        options: impl Into<ScanOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        let scan = Cumulate { running: Running::Sum, dim, options: options.into() };
        Op::new("cumsum_out").call_into(scan, Some(out), self).and(Ok(out))
    }

    /// The running products along dimension `dim`. Dtypes are as for [`cumsum`](Self::cumsum).
    #[track_caller]
    pub fn cumprod(&self, dim: i64) -> Result<Tensor> {
        self.cumprod_with(dim, ScanOptions::new())
    }

    /// [`cumprod`](Self::cumprod) with optional arguments.
    #[track_caller]
    pub fn cumprod_with(&self, dim: i64, options: impl Into<ScanOptions>) -> Result<Tensor> {
        products(Op::new("cumprod"), self, dim, options.into().autocast(self), None)
    }

    /// [`cumprod_with`](Self::cumprod_with) into `out`, as for [`sum_out`](Self::sum_out).
    #[track_caller]
    pub fn cumprod_out<'o>(
        &self,
        dim: i64,
        options: impl Into<ScanOptions>,
        out: &'o Tensor,
    ) -> Result<&'o Tensor> {
        products(Op::new("cumprod_out"), self, dim, options.into(), Some(out)).and(Ok(out))
    }

    /// `log(cumsum(exp(x)))` along dimension `dim`, with no overflow on the way. The elements must be
    /// floats.
    #[track_caller]
    pub fn logcumsumexp(&self, dim: i64) -> Result<Tensor> {
        composite("logcumsumexp", |op| {
            op.check_floating(self.dtype())?;
            // The gradient takes exponentials of the result, which would magnify its rounding.
            let wide = self.to(self.dtype().op_math())?;
            let scan = Cumulate { running: Running::LogSumExp, dim, options: ScanOptions::new() };
            op.call_into(scan, None, &wide)?.to(self.dtype())
        })
    }
}

fn products(
    op: Op,
    x: &Tensor,
    dim: i64,
    options: ScanOptions,
    out: Option<&Tensor>,
) -> Result<Tensor> {
    let dtype = options.dtype.unwrap_or(x.dtype());
    if !dtype.is_complex() {
        return op.call_into(Cumulate { running: Running::Product, dim, options }, out, x);
    }
    // Complex numbers have no kernel. Each step doubles the number of factors in a product.
    op.composite(|| {
        let axis = op.wrap_dim(dim, x.rank())?;
        let (mut y, mut step) = (x.to(dtype)?.deep_clone()?, 1);
        while x.sizes().get(axis).is_some_and(|&size| step < size && !x.is_empty()) {
            let later = (y.slice(dim, step..)? * y.slice(dim, ..-step))?;
            (y, step) = (crate::cat(&[y.slice(dim, ..step)?, later], dim)?, 2 * step);
        }
        let Some(out) = out else { return Ok(y) };
        op.check_result(out.array(), (y.sizes(), dtype, y.device()))?;
        out.copy_(&y).cloned()
    })
}

/// In the order of the GPU kernel's variants.
#[derive(Clone, Copy, PartialEq)]
enum Running {
    Sum,
    Product,
    Greatest,
    Least,
    LogSumExp,
}

/// The running totals along one dimension.
struct Cumulate {
    running: Running,
    dim: i64,
    options: ScanOptions,
}

impl Primitive for Cumulate {
    type Inputs<'a> = (Option<Out<&'a Array>>, &'a Array);
    type Output = Option<Array>;

    fn run(&self, op: Op, (out, input): Self::Inputs<'_>) -> Result<Option<Array>> {
        let dim = op.wrap_dim(self.dim, input.rank())?;
        let read_as = self.options.dtype.unwrap_or(input.dtype());
        let in_parts = read_as.is_complex() && self.running == Running::Sum;
        let total = if in_parts { read_as } else { total_dtype(read_as) };
        let dtype = self.options.dtype.unwrap_or(total);
        if dtype == ScalarType::Bool || !(in_parts || COMPUTE.contains(&read_as)) {
            return Err(op.unsupported(read_as));
        }
        let input = &op.contiguous(&op.cast(input, read_as)?)?;
        let (sizes, device) = (input.sizes(), input.device());
        op.produce(out.map(|Out(out)| out), (sizes, dtype, device), [input], |out| {
            if dtype == total {
                return scan(op, self.running, out, input, dim);
            }
            let wide = op.empty(sizes, total, device)?;
            scan(op, self.running, &wide, input, dim)?;
            op.copy(out, &wide)
        })
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        derivative::derive(d, self.running, self.dim);
    }
}

/// Checked work for a back end: contiguous tensors with elements, seen as `[outer, len, inner]`.
/// `out` does not overlap the input, and has its dtype if that is a float, else int64.
struct Scan<'a> {
    running: Running,
    out: &'a Array,
    input: &'a Array,
    outer: usize,
    len: usize,
    inner: usize,
}

fn scan(op: Op, running: Running, out: &Array, input: &Array, dim: usize) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let sizes = input.sizes();
    let outer = sizes.iter().take(dim).product::<i64>() as usize;
    let len = sizes.get(dim).map_or(1, |&size| size as usize);
    let inner = sizes.iter().skip(dim + 1).product::<i64>() as usize;
    let parts;
    let scan = if out.dtype().is_complex() {
        // The real and the imaginary parts are lines side by side.
        let real = |array| op.view(array, &[out.numel()]).map(|flat| flat.view_as_real());
        parts = [real(out)?, real(input)?];
        Scan { running, out: &parts[0], input: &parts[1], outer, len, inner: 2 * inner }
    } else {
        Scan { running, out, input, outer, len, inner }
    };
    if out.is_cpu() { cpu::run(op, &scan) } else { on_gpu!(op, gpu::run(op, &scan)) }
}

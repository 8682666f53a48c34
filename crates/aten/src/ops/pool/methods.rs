//! The public pools. Each has one function for every number of dimensions.

use super::primitives::{Average, Max, MaxGradient};
use super::windows::{Windows, check_filled, split};
use super::{PoolOptions, autocast};
use crate::base::op::{Op, composite, ensure};
use crate::base::shape::{Dims, checked_numel};
use crate::{MemoryFormat, ReduceOptions, Result, ScalarType, Tensor, is_grad_enabled};

macro_rules! pools {
    ($($dims:literal $sizes:literal:
       $max:ident $max_with:ident $max_indices:ident $avg:ident $avg_with:ident $lp:ident $lp_with:ident
       $adaptive_max:ident $adaptive_avg:ident $unpool:ident;)+) => {
        impl Tensor {$(
            #[doc = concat!("The greatest element in each window of a tensor of sizes `", $sizes, "`.")]
            ///
            /// The batch `N` may be left out. The kernel size has a value for each pooled dimension, or one
            /// for all. NaN is the greatest, and the result has the memory format of the input.
            #[track_caller]
            pub fn $max(&self, kernel_size: impl AsRef<[i64]>) -> Result<Tensor> {
                self.$max_with(kernel_size, PoolOptions::new())
            }

            #[doc = concat!("[`", stringify!($max), "`](Self::", stringify!($max), ") with optional arguments.")]
            #[track_caller]
            pub fn $max_with(
                &self,
                kernel_size: impl AsRef<[i64]>,
                options: impl Into<PoolOptions>,
            ) -> Result<Tensor> {
                max(Op::new(stringify!($max)), self, $dims, kernel_size.as_ref(), &options.into())
            }

            #[doc = concat!("[`", stringify!($max_with), "`](Self::", stringify!($max_with), "),")]
            /// and the position of each maximum among the elements of its channel, in row-major order.
            #[track_caller]
            pub fn $max_indices(
                &self,
                kernel_size: impl AsRef<[i64]>,
                options: impl Into<PoolOptions>,
            ) -> Result<(Tensor, Tensor)> {
                let op = Op::new(stringify!($max_indices));
                let windows = max_windows(op, self, $dims, kernel_size.as_ref(), &options.into())?;
                max_with_indices(op, self, windows)
            }

            #[doc = concat!("The mean of each window of a tensor of sizes `", $sizes, "`.")]
            ///
            /// The batch `N` may be left out. The kernel size has a value for each pooled dimension, or one
            /// for all. The result has the memory format of the input.
            #[track_caller]
            pub fn $avg(&self, kernel_size: impl AsRef<[i64]>) -> Result<Tensor> {
                self.$avg_with(kernel_size, PoolOptions::new())
            }

            #[doc = concat!("[`", stringify!($avg), "`](Self::", stringify!($avg), ") with optional arguments.")]
            #[track_caller]
            pub fn $avg_with(
                &self,
                kernel_size: impl AsRef<[i64]>,
                options: impl Into<PoolOptions>,
            ) -> Result<Tensor> {
                average(Op::new(stringify!($avg)), self, $dims, kernel_size.as_ref(), &options.into())
            }

            #[doc = concat!("For each window of a tensor of sizes `", $sizes, "`,")]
            /// the sum of its elements to the power `p`, to the power `1 / p`.
            #[track_caller]
            pub fn $lp(&self, p: f64, kernel_size: impl AsRef<[i64]>) -> Result<Tensor> {
                self.$lp_with(p, kernel_size, PoolOptions::new())
            }

            #[doc = concat!("[`", stringify!($lp), "`](Self::", stringify!($lp), ") with optional arguments.")]
            #[track_caller]
            pub fn $lp_with(
                &self,
                p: f64,
                kernel_size: impl AsRef<[i64]>,
                options: impl Into<PoolOptions>,
            ) -> Result<Tensor> {
                let (kernel, options) = (kernel_size.as_ref(), options.into());
                composite(stringify!($lp), |op| power_sum(op, self, $dims, p, kernel, &options))
            }

            #[doc = concat!("[`", stringify!($max_indices), "`](Self::", stringify!($max_indices), ")")]
            /// with windows that cover the input evenly, and give the pooled dimensions these sizes.
            #[track_caller]
            pub fn $adaptive_max(&self, output_size: impl AsRef<[i64]>) -> Result<(Tensor, Tensor)> {
                adaptive_max(Op::new(stringify!($adaptive_max)), self, $dims, output_size.as_ref())
            }

            #[doc = concat!("[`", stringify!($avg), "`](Self::", stringify!($avg), ")")]
            /// with windows that cover the input evenly, and give the pooled dimensions these sizes.
            #[track_caller]
            pub fn $adaptive_avg(&self, output_size: impl AsRef<[i64]>) -> Result<Tensor> {
                adaptive_average(Op::new(stringify!($adaptive_avg)), self, $dims, output_size.as_ref())
            }

            #[doc = concat!("Undoes [`", stringify!($max_indices), "`](Self::", stringify!($max_indices), "):")]
            /// each element goes to its index in a channel of sizes `output_size`, and the rest are zeros.
            #[track_caller]
            pub fn $unpool(&self, indices: &Tensor, output_size: impl AsRef<[i64]>) -> Result<Tensor> {
                unpool(Op::new(stringify!($unpool)), [self, indices], $dims, output_size.as_ref())
            }
        )+}
    };
}

pools! {
    1 "[N, C, L]": max_pool1d max_pool1d_with max_pool1d_with_indices avg_pool1d avg_pool1d_with
        lp_pool1d lp_pool1d_with adaptive_max_pool1d adaptive_avg_pool1d max_unpool1d;
    2 "[N, C, H, W]": max_pool2d max_pool2d_with max_pool2d_with_indices avg_pool2d avg_pool2d_with
        lp_pool2d lp_pool2d_with adaptive_max_pool2d adaptive_avg_pool2d max_unpool2d;
    3 "[N, C, D, H, W]": max_pool3d max_pool3d_with max_pool3d_with_indices avg_pool3d avg_pool3d_with
        lp_pool3d lp_pool3d_with adaptive_max_pool3d adaptive_avg_pool3d max_unpool3d;
}

/// The gradient of the `input` of [`Tensor::max_pool2d_with_indices`], from that of its result. An index that
/// is not in its window gives unspecified values.
#[track_caller]
pub fn max_pool2d_with_indices_backward(
    grad: &Tensor,
    input: &Tensor,
    indices: &Tensor,
    kernel_size: impl AsRef<[i64]>,
    options: impl Into<PoolOptions>,
) -> Result<Tensor> {
    let op = Op::new("max_pool2d_with_indices_backward");
    let windows = max_windows(op, input, 2, kernel_size.as_ref(), &options.into())?;
    check_gradient(op, grad, input, &windows)?;
    check_indices(op, grad, indices)?;
    op.call(MaxGradient(windows), (grad, indices, Some(input)))
}

/// The gradient of the `input` of [`Tensor::avg_pool2d_with`], from that of its result.
#[track_caller]
pub fn avg_pool2d_backward(
    grad: &Tensor,
    input: &Tensor,
    kernel_size: impl AsRef<[i64]>,
    options: impl Into<PoolOptions>,
) -> Result<Tensor> {
    let op = Op::new("avg_pool2d_backward");
    let windows = average_windows(op, input, 2, kernel_size.as_ref(), &options.into())?;
    check_gradient(op, grad, input, &windows)?;
    op.call(Average { windows, transposed: true }, grad)
}

/// The gradient of the `input` of [`Tensor::adaptive_avg_pool2d`], from that of its result.
#[track_caller]
pub fn adaptive_avg_pool2d_backward(grad: &Tensor, input: &Tensor) -> Result<Tensor> {
    let op = Op::new("adaptive_avg_pool2d_backward");
    let windows = Windows::adaptive(op, input, 2, &split(op, grad.sizes(), 2)?.1)?;
    check_gradient(op, grad, input, &windows)?;
    op.call(Average { windows, transposed: true }, grad)
}

fn check_gradient(op: Op, grad: &Tensor, input: &Tensor, windows: &Windows) -> Result<()> {
    op.check_floating(input.dtype())?;
    op.check_same_dtype(grad.array(), input.array())?;
    op.check_same_device(grad.array(), input.array())?;
    let (sizes, got) = (windows.output_sizes(), grad.sizes());
    ensure!(op, *sizes == *got, Shape, "the result has sizes {sizes:?}, and its gradient {got:?}");
    Ok(())
}

fn check_indices(op: Op, values: &Tensor, indices: &Tensor) -> Result<()> {
    op.check_same_device(values.array(), indices.array())?;
    let (dtype, sizes, got) = (indices.dtype(), values.sizes(), indices.sizes());
    ensure!(op, dtype == ScalarType::Long, Dtype, "expected int64 indices, got {dtype}");
    ensure!(op, sizes == got, Shape, "expected indices of sizes {sizes:?}, got {got:?}");
    Ok(())
}

fn max_windows(
    op: Op,
    x: &Tensor,
    dims: usize,
    kernel: &[i64],
    options: &PoolOptions,
) -> Result<Windows> {
    if !x.dtype().is_integral() {
        op.check_floating(x.dtype())?;
    }
    let is_plain = options.count_include_pad && options.divisor_override.is_none();
    ensure!(op, is_plain, InvalidArgument, "only an average has a divisor to change");
    Windows::sliding(op, x, dims, kernel, options)
}

fn max(op: Op, x: &Tensor, dims: usize, kernel: &[i64], options: &PoolOptions) -> Result<Tensor> {
    if dims == 1 {
        op.check_floating(x.dtype())?;
    }
    let (windows, x) = (max_windows(op, x, dims, kernel, options)?, autocast(op, x, dims == 3)?);
    let with_indices = x.requires_grad() && is_grad_enabled();
    Ok(op.call(Max { windows, with_indices }, &*x)?.0)
}

fn max_with_indices(op: Op, x: &Tensor, windows: Windows) -> Result<(Tensor, Tensor)> {
    let (values, indices) = op.call(Max { windows, with_indices: true }, x)?;
    Ok((values, indices.expect("they were asked for")))
}

fn adaptive_max(op: Op, x: &Tensor, dims: usize, output: &[i64]) -> Result<(Tensor, Tensor)> {
    op.check_floating(x.dtype())?;
    let windows = Windows::adaptive(op, x, dims, output)?;
    check_filled(op, x.sizes(), x.rank() - 1)?;
    max_with_indices(op, &*autocast(op, x, dims == 3)?, windows)
}

fn average_windows(
    op: Op,
    x: &Tensor,
    dims: usize,
    kernel: &[i64],
    options: &PoolOptions,
) -> Result<Windows> {
    if x.dtype() != ScalarType::Long {
        op.check_floating(x.dtype())?;
    }
    let is_dense = options.dilation.iter().all(|&dilation| dilation == 1);
    ensure!(op, is_dense, InvalidArgument, "only a maximum has a dilation");
    ensure!(op, options.divisor_override != Some(0), InvalidArgument, "the divisor is 0");
    let windows = Windows::sliding(op, x, dims, kernel, options)?;
    let fits = dims < 3 || windows.axes.iter().all(|axis| axis.kernel <= axis.input);
    ensure!(op, fits, Shape, "sizes {:?} are less than the kernel size {kernel:?}", x.sizes());
    Ok(windows)
}

fn average(
    op: Op,
    x: &Tensor,
    dims: usize,
    kernel: &[i64],
    options: &PoolOptions,
) -> Result<Tensor> {
    let windows = average_windows(op, x, dims, kernel, options)?;
    op.call(Average { windows, transposed: false }, &*autocast(op, x, dims == 3)?)
}

fn adaptive_average(op: Op, x: &Tensor, dims: usize, output: &[i64]) -> Result<Tensor> {
    op.check_floating(x.dtype())?;
    let (windows, x) = (Windows::adaptive(op, x, dims, output)?, autocast(op, x, dims == 3)?);
    if output.iter().all(|&size| size == 1) {
        // A reduction shares one large window among threads.
        let pooled = ReduceOptions::from(&[-1, -2, -3][..dims]).with_keepdim(true);
        return op.composite(|| x.mean_with(pooled));
    }
    check_filled(op, x.sizes(), dims)?;
    op.call(Average { windows, transposed: false }, &*x)
}

fn power_sum(
    op: Op,
    x: &Tensor,
    dims: usize,
    p: f64,
    kernel: &[i64],
    options: &PoolOptions,
) -> Result<Tensor> {
    op.check_floating(x.dtype())?;
    ensure!(op, p != 0.0 && p.is_finite(), InvalidArgument, "the power cannot be {p}");
    let windows = average_windows(op, x, dims, kernel, options)?;
    let count: i64 = windows.axes.iter().map(|axis| axis.kernel).product();
    let powers = x.to(x.dtype().op_math())?.pow(p)?;
    let sums = (op.call(Average { windows, transposed: false }, &powers)? * count)?;
    // The root's infinite slope at zero goes no further.
    sums.masked_fill(&sums.eq(0)?, 0)?.pow(1.0 / p)?.to(x.dtype())
}

fn unpool(op: Op, [x, indices]: [&Tensor; 2], dims: usize, output: &[i64]) -> Result<Tensor> {
    let x = autocast(op, x, true)?;
    op.composite(|| {
        op.check_floating(x.dtype())?;
        let (leading, _) = split(op, x.sizes(), dims)?;
        check_filled(op, x.sizes(), x.rank() - 1)?;
        check_indices(op, &x, indices)?;
        ensure!(op, output.len() == dims, Shape, "expected {dims} output sizes, got {output:?}");
        let with = |last: &[i64]| Dims::from_iter(leading.iter().chain(last).copied());
        let out = crate::zeros(with(&[checked_numel(op, output)?]), x.options())?;
        let first = -(dims as i64);
        out.scatter_(-1, &indices.flatten(first, -1)?, &x.flatten(first, -1)?)?;
        let format = if leading.len() == 2 {
            x.array().suggested_format()
        } else {
            MemoryFormat::Contiguous
        };
        out.view(with(output))?.contiguous_in(format)
    })
}

//! Pooling.

use aten::{Error, ErrorKind, FractionalPoolOptions, PoolOptions, Result, Tensor};

use super::Table;

fn sliding(stride: Vec<i64>, padding: Vec<i64>, ceil_mode: bool) -> PoolOptions {
    PoolOptions::new().with_stride(stride).with_padding(padding).with_ceil_mode(ceil_mode)
}

/// ATen has no single value that stands for all the sizes of a result.
fn exactly(count: usize, sizes: Vec<i64>) -> Result<Vec<i64>> {
    match sizes.len() == count {
        true => Ok(sizes),
        false => {
            Err(Error::new(ErrorKind::Shape, format!("expected {count} sizes, got {sizes:?}")))
        }
    }
}

macro_rules! maxima {
    ($($name:literal $method:ident)+) => {
        overloads! {$(
            $name (
                this: &Tensor, kernel_size: Vec<i64>, stride: Vec<i64> = [], padding: Vec<i64> = [0],
                dilation: Vec<i64> = [1], ceil_mode: bool = false,
            ) => this.$method(kernel_size, sliding(stride, padding, ceil_mode).with_dilation(dilation));
        )+}
    };
}

macro_rules! averages {
    ($($name:literal $method:ident)+) => {
        overloads! {$(
            $name (
                this: &Tensor, kernel_size: Vec<i64>, stride: Vec<i64> = [], padding: Vec<i64> = [0],
                ceil_mode: bool = false, count_include_pad: bool = true, divisor_override: Option<i64>,
            ) => {
                let options = sliding(stride, padding, ceil_mode)
                    .with_count_include_pad(count_include_pad)
                    .with_divisor_override(divisor_override);
                this.$method(kernel_size, options)
            };
        )+}
    };
}

macro_rules! adaptive {
    ($($($name:literal)+ => $method:ident $dims:literal;)+) => {
        overloads! {$(
            $($name)+ (this: &Tensor, output_size: Vec<i64>) => this.$method(exactly($dims, output_size)?);
        )+}
    };
}

macro_rules! fractional {
    ($($name:literal $method:ident)+) => {
        overloads! {$(
            $name (this: &Tensor, kernel_size: Vec<i64>, output_size: Vec<i64>, random_samples: &Tensor) => {
                let options = FractionalPoolOptions::new().with_random_samples(random_samples);
                this.$method(kernel_size, output_size, options)
            };
        )+}
    };
}

pub(super) const TABLE: Table = &[
    maxima! {
        "max_pool1d" max_pool1d_with "max_pool1d_with_indices" max_pool1d_with_indices
        "max_pool2d" max_pool2d_with "max_pool2d_with_indices" max_pool2d_with_indices
        "max_pool3d" max_pool3d_with "max_pool3d_with_indices" max_pool3d_with_indices
    },
    averages! { "avg_pool2d" avg_pool2d_with "avg_pool3d" avg_pool3d_with },
    adaptive! {
        "adaptive_avg_pool1d" => adaptive_avg_pool1d 1;
        "adaptive_avg_pool2d" "_adaptive_avg_pool2d" => adaptive_avg_pool2d 2;
        "adaptive_avg_pool3d" "_adaptive_avg_pool3d" => adaptive_avg_pool3d 3;
        "adaptive_max_pool1d" => adaptive_max_pool1d 1;
        "adaptive_max_pool2d" => adaptive_max_pool2d 2;
        "adaptive_max_pool3d" => adaptive_max_pool3d 3;
    },
    fractional! {
        "fractional_max_pool2d" fractional_max_pool2d_with
        "fractional_max_pool3d" fractional_max_pool3d_with
    },
    overloads! {
        "avg_pool1d" (
            this: &Tensor, kernel_size: Vec<i64>, stride: Vec<i64> = [], padding: Vec<i64> = [0],
            ceil_mode: bool = false, count_include_pad: bool = true,
        ) => {
            let options = sliding(stride, padding, ceil_mode).with_count_include_pad(count_include_pad);
            this.avg_pool1d_with(kernel_size, options)
        };
        "max_unpool2d" (this: &Tensor, indices: &Tensor, output_size: Vec<i64>) =>
            this.max_unpool2d(indices, output_size);
        "max_unpool3d" (
            this: &Tensor, indices: &Tensor, output_size: Vec<i64>, _stride: Vec<i64>, _padding: Vec<i64>,
        ) => this.max_unpool3d(indices, output_size);
        "max_pool2d_with_indices_backward" (
            grad_output: &Tensor, this: &Tensor, kernel_size: Vec<i64>, stride: Vec<i64>,
            padding: Vec<i64>, dilation: Vec<i64>, ceil_mode: bool, indices: &Tensor,
        ) => {
            let options = sliding(stride, padding, ceil_mode).with_dilation(dilation);
            aten::max_pool2d_with_indices_backward(grad_output, this, indices, kernel_size, options)
        };
        "avg_pool2d_backward" (
            grad_output: &Tensor, this: &Tensor, kernel_size: Vec<i64>, stride: Vec<i64>,
            padding: Vec<i64>, ceil_mode: bool, count_include_pad: bool, divisor_override: Option<i64>,
        ) => {
            let options = sliding(stride, padding, ceil_mode)
                .with_count_include_pad(count_include_pad)
                .with_divisor_override(divisor_override);
            aten::avg_pool2d_backward(grad_output, this, kernel_size, options)
        };
        "_adaptive_avg_pool2d_backward" (grad_output: &Tensor, this: &Tensor) =>
            aten::adaptive_avg_pool2d_backward(grad_output, this);
    },
];

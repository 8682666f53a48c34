//! Maxima of windows whose steps are random, so that a size can shrink by any factor.

use super::autocast;
use super::windows::{check_filled, each, split};
use crate::base::op::{Op, ensure};
use crate::base::shape::Dims;
use crate::{Result, ScalarType, Tensor, arange};

/// The optional arguments of [`Tensor::fractional_max_pool2d_with`] and
/// [`Tensor::fractional_max_pool3d_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct FractionalPoolOptions<'a> {
    samples: Option<&'a Tensor>,
}

impl<'a> FractionalPoolOptions<'a> {
    /// Windows that the device's default generator places.
    pub fn new() -> Self {
        Self::default()
    }

    /// Places the windows by these numbers from 0 to 1, which have sizes `[N, C, 2]` or `[N, C, 3]`.
    #[must_use]
    pub fn with_random_samples(mut self, samples: impl Into<Option<&'a Tensor>>) -> Self {
        self.samples = samples.into();
        self
    }
}

macro_rules! pools {
    ($($dims:literal $sizes:literal: $name:ident $with:ident;)+) => {
        impl Tensor {$(
            #[doc = concat!("The maxima and their indices in windows of a tensor of sizes `", $sizes, "`,")]
            /// which are spaced at random so that the pooled dimensions get the sizes `output_size`.
            ///
            /// The batch `N` may be left out. Each list has a value for each pooled dimension, or one for all.
            #[track_caller]
            pub fn $name(
                &self,
                kernel_size: impl AsRef<[i64]>,
                output_size: impl AsRef<[i64]>,
            ) -> Result<(Tensor, Tensor)> {
                self.$with(kernel_size, output_size, FractionalPoolOptions::new())
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") with optional arguments.")]
            #[track_caller]
            pub fn $with<'a>(
                &self,
                kernel_size: impl AsRef<[i64]>,
                output_size: impl AsRef<[i64]>,
                options: impl Into<FractionalPoolOptions<'a>>,
            ) -> Result<(Tensor, Tensor)> {
                let lists = [kernel_size.as_ref(), output_size.as_ref()];
                pool(Op::new(stringify!($name)), self, $dims, lists, options.into().samples)
            }
        )+}
    };
}

pools! {
    2 "[N, C, H, W]": fractional_max_pool2d fractional_max_pool2d_with;
    3 "[N, C, D, H, W]": fractional_max_pool3d fractional_max_pool3d_with;
}

fn pool(
    op: Op,
    input: &Tensor,
    dims: usize,
    [kernel, output]: [&[i64]; 2],
    samples: Option<&Tensor>,
) -> Result<(Tensor, Tensor)> {
    let x = autocast(op, input, true)?;
    op.composite(|| {
        op.check_floating(x.dtype())?;
        let (leading, sizes) = split(op, x.sizes(), dims)?;
        check_filled(op, x.sizes(), dims + 1)?;
        let kernel = each(op, "kernel size", kernel, dims, 1)?;
        let output = each(op, "output size", output, dims, 1)?;
        // PyTorch asks for one more element in three dimensions than in two.
        let spare = i64::from(dims == 3);
        ensure!(
            op,
            (0..dims).all(|dim| output[dim] + kernel[dim] - 1 + spare <= sizes[dim]),
            Shape,
            "sizes {sizes:?} are too small for {output:?} windows of the kernel size {kernel:?}"
        );
        let batch = if leading.len() == 2 { leading[0] } else { 1 };
        let wanted = [batch, leading[leading.len() - 1], dims as i64];
        let samples = match samples {
            Some(samples) => fit(op, input, samples, wanted)?,
            None => crate::rand(wanted, input.options())?,
        };
        // PyTorch places the windows in the tensor's dtype on the CPU, and in that of arithmetic on a GPU.
        let samples = samples.to(if x.is_cpu() { x.dtype() } else { x.dtype().op_math() })?;

        // The position of each element of each window, with sizes [planes, windows, elements].
        let planes = batch * wanted[1];
        let mut positions = crate::zeros([planes, 1, 1], (x.device(), ScalarType::Long))?;
        for dim in 0..dims {
            let (size, kernel, output) = (sizes[dim], kernel[dim], output[dim]);
            let column = if dims == 2 { 1 - dim } else { dim };
            let sample = samples.select(2, column as i64)?.reshape([planes, 1])?;
            let starts = starts(&sample, size - kernel, output)?;
            let along = (starts.view([planes, 1, output, 1, 1])? + arange(kernel, x.device()))?;
            let [_, windows, elements] = positions.shape()?;
            let before = (positions.view([planes, windows, 1, elements, 1])? * size)?;
            positions = (before + along)?.reshape([planes, windows * output, elements * kernel])?;
        }
        let rows = x.reshape([planes, sizes.iter().product()])?;
        let elements = rows.detach().gather(1, &positions.flatten(1, 2)?)?;
        let (_, best) = elements.view(positions.sizes())?.max_dim(2)?;
        let indices = positions.gather(2, &best.unsqueeze(2)?)?.squeeze(2)?;
        let result = Dims::from_iter(leading.iter().chain(&output).copied());
        Ok((rows.gather(1, &indices)?.view(&result)?, indices.view(&result)?))
    })
}

/// The part of the given samples that has the `wanted` sizes.
fn fit(op: Op, input: &Tensor, samples: &Tensor, wanted: [i64; 3]) -> Result<Tensor> {
    op.check_same_dtype(input.array(), samples.array())?;
    op.check_same_device(input.array(), samples.array())?;
    let got = samples.sizes();
    let fits = got.len() == 3 && got[0] >= wanted[0] && got[1..] == wanted[1..];
    ensure!(op, fits, Shape, "expected random samples of sizes {wanted:?}, got {got:?}");
    samples.detach().narrow(0, 0, wanted[0])
}

/// For each sample in a column, where each of `count` windows starts. The last starts at `last`.
fn starts(sample: &Tensor, last: i64, count: i64) -> Result<Tensor> {
    let number = |n: i64| crate::full([], n, sample.options());
    let step = (number(last)? / number((count - 1).max(1)))?;
    let whole = |at: &Tensor| (at * &step)?.to(ScalarType::Long);
    let places = (arange(count, sample.device())?.to(sample.dtype())? + sample)?;
    let starts = (whole(&places)? - whole(sample))?.clamp(0, last)?;
    starts.select(1, -1)?.fill_(last)?;
    Ok(starts)
}

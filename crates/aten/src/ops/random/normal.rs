//! Normal numbers whose means or deviations are tensors.

use philox::Distribution;

use super::check_floating;
use super::fill::{Draw, check_distribution};
use super::generators::drawing;
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::{Op, ensure};
use crate::base::shape::{self, Dims};
use crate::cpu::{self, cast};
#[cfg(feature = "cuda")]
use crate::gpu::{Kernels, blocks};
use crate::tensor::{Derivatives, Input, Out, Primitive};
use crate::{Element, IntoOperand, RandomOptions, Result, Tensor, TensorOptions, no_grad};

#[cfg(feature = "cuda")]
pub(super) static DEVIATIONS: Kernels =
    Kernels::new("deviations.hip", include_str!("deviations.hip"), &["check"])
        .with_dtypes(crate::base::dispatch::FLOATING);

/// Normal numbers, each with its own mean or standard deviation. Either may be a number, and
/// tensors broadcast. The result has the dtype of the first tensor.
///
/// On a GPU, a negative element of `std` is an error at the next synchronisation.
#[track_caller]
pub fn normal<'p>(mean: impl IntoOperand<'p>, std: impl IntoOperand<'p>) -> Result<Tensor> {
    normal_with(mean, std, RandomOptions::new())
}

/// [`normal`] with a generator.
#[track_caller]
pub fn normal_with<'p, 'a>(
    mean: impl IntoOperand<'p>,
    std: impl IntoOperand<'p>,
    options: impl Into<RandomOptions<'a>>,
) -> Result<Tensor> {
    let (op, mean, std, random) = (Op::new("normal"), mean.into(), std.into(), options.into());
    let (mean, std) = (mean.input()?, std.input()?);
    op.composite(|| {
        let drawn = no_grad(|| scale_and_shift(op, mean, std, random))?;
        let inputs = [mean, std].map(Input::tensor);
        if inputs.iter().flatten().any(|input| input.is_tracked()) {
            op.call(Sampled, (Out(&drawn), inputs))?;
        }
        Ok(drawn)
    })
}

fn scale_and_shift(op: Op, mean: Input, std: Input, random: RandomOptions) -> Result<Tensor> {
    let (sizes, options) = match [mean, std].map(Input::tensor) {
        [Some(mean), Some(std)] => {
            op.check_same_device(mean.array(), std.array())?;
            check_floating(op, "mean", mean.dtype())?;
            (shape::broadcast(op, mean.sizes(), std.sizes())?, mean.options())
        }
        [Some(one), None] | [None, Some(one)] => {
            check_floating(op, if mean.tensor().is_some() { "mean" } else { "std" }, one.dtype())?;
            (one.sizes().into(), one.options())
        }
        [None, None] => (Dims::new(), TensorOptions::new()),
    };
    let (dtype, device) = (options.dtype(), options.device());
    drawing(op, device, random, |source| {
        let spread = match std {
            Input::Scalar(std) => std.cast(),
            Input::Tensor(std) => check_floating(op, "std", std.dtype()).map(|()| 1.0)?,
        };
        let distribution = Distribution::Normal { mean: 0.0, std: spread };
        check_distribution(op, distribution, dtype)?;
        let out = crate::empty(&sizes, (dtype, device))?;
        if let Input::Tensor(std) = std {
            op.call(CheckDeviations, (Out(&out), std))?;
        }
        op.call(Draw { distribution, source }, Out(&out))?;
        // Each step rounds to the result's dtype, and so does a mean that is a number.
        match std {
            Input::Tensor(std) => out.mul_(std)?,
            Input::Scalar(_) => &out,
        };
        match mean {
            Input::Scalar(mean) => out.add_(cast::rounded(mean, dtype))?,
            Input::Tensor(mean) => out.add_(mean)?,
        };
        Ok(out)
    })
}

/// Marks a tensor as drawn with these means and deviations, which in PyTorch get a gradient of zero.
struct Sampled;

impl Primitive for Sampled {
    type Inputs<'a> = (Out<&'a Array>, [Option<&'a Array>; 2]);
    type Output = ();

    fn run(&self, _: Op, _: Self::Inputs<'_>) -> Result<()> {
        Ok(())
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.zero(0);
        d.zero(1);
    }
}

/// Refuses a deviation that is negative or NaN. A GPU's fault spoils the output, which holds the draws.
struct CheckDeviations;

impl Primitive for CheckDeviations {
    type Inputs<'a> = (Out<&'a Array>, &'a Array);
    type Output = ();

    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    fn run(&self, op: Op, (Out(out), std): Self::Inputs<'_>) -> Result<()> {
        let std = op.contiguous(std)?;
        if std.is_cuda() {
            return on_gpu!(op, check_on_gpu(op, out, &std));
        }
        cpu::borrow(op, [], [&std], |[], [values]| {
            let bad = dispatch!(op, std.dtype(), floating, T => {
                values.slice::<T>().iter().map(|&x| x.cast::<f64>()).find(|x| x.is_nan() || *x < 0.0)
            });
            let value = bad.unwrap_or_default();
            ensure!(
                op,
                bad.is_none(),
                InvalidArgument,
                "std must be at least 0, and one is {value}"
            );
            Ok(())
        })?
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

#[cfg(feature = "cuda")]
fn check_on_gpu(op: Op, out: &Array, std: &Array) -> Result<()> {
    let (gpu, count) = (op.launcher(std.device())?, std.numel());
    let kernel = gpu.kernel(&DEVIATIONS, "check", std.dtype())?;
    let grid = blocks(count as usize, 4 * 256);
    // SAFETY: the tensor is contiguous, with `count` elements of the kernel's dtype.
    unsafe { gpu.launch(kernel, grid, 256).reading(std).also_writing(out).arg(count).fault().run() }
}

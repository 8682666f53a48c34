//! New tensors of random numbers.

use std::ops::RangeBounds;

use philox::Distribution;

use super::device_of;
use super::fill::{Draw, check_distribution, integers};
use super::generators::drawing;
use crate::base::op::Op;
use crate::tensor::Out;
use crate::{RandomOptions, Result, ScalarType, Tensor, TensorOptions};

const UNIFORM: Distribution = Distribution::Uniform { from: 0.0, to: 1.0 };
const NORMAL: Distribution = Distribution::Normal { mean: 0.0, std: 1.0 };

/// A tensor of numbers that are uniform on `0..1`: PyTorch's, from the same seed.
#[track_caller]
pub fn rand(sizes: impl AsRef<[i64]>, options: impl Into<TensorOptions>) -> Result<Tensor> {
    rand_with(sizes, options, RandomOptions::new())
}

/// [`rand`] with a generator.
#[track_caller]
pub fn rand_with<'a>(
    sizes: impl AsRef<[i64]>,
    options: impl Into<TensorOptions>,
    random: impl Into<RandomOptions<'a>>,
) -> Result<Tensor> {
    drawn(Op::new("rand"), sizes.as_ref(), options.into(), UNIFORM, random.into())
}

/// A tensor of standard normal numbers: PyTorch's, from the same seed.
#[track_caller]
pub fn randn(sizes: impl AsRef<[i64]>, options: impl Into<TensorOptions>) -> Result<Tensor> {
    randn_with(sizes, options, RandomOptions::new())
}

/// [`randn`] with a generator.
///
/// ```
/// use aten::{Device, Generator, GpuSize, ScalarType};
///
/// // What an A100 draws, on the CPU.
/// let generator = Generator::with_seed(Device::CUDA, 1);
/// generator.set_gpu_size(GpuSize::A100)?;
/// let x = aten::randn_with([9_483_264], ScalarType::Float, &generator)?;
/// assert_eq!(format!("{:.4}", x.select(0, -1)?.item::<f32>()?), "-0.1656");
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn randn_with<'a>(
    sizes: impl AsRef<[i64]>,
    options: impl Into<TensorOptions>,
    random: impl Into<RandomOptions<'a>>,
) -> Result<Tensor> {
    drawn(Op::new("randn"), sizes.as_ref(), options.into(), NORMAL, random.into())
}

/// A tensor of whole numbers from `range`, as for [`Tensor::random_`]. Unless the options have a
/// dtype, it is `Long`.
#[track_caller]
pub fn randint(
    range: impl RangeBounds<i64>,
    sizes: impl AsRef<[i64]>,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    randint_with(range, sizes, options, RandomOptions::new())
}

/// [`randint`] with a generator.
#[track_caller]
pub fn randint_with<'a>(
    range: impl RangeBounds<i64>,
    sizes: impl AsRef<[i64]>,
    options: impl Into<TensorOptions>,
    random: impl Into<RandomOptions<'a>>,
) -> Result<Tensor> {
    let op = Op::new("randint");
    let options = TensorOptions::from(ScalarType::Long).merge_in(options.into());
    let distribution = integers(op, range, options.dtype())?;
    drawn(op, sizes.as_ref(), options, distribution, random.into())
}

/// [`rand`], laid out as by [`empty_like`](crate::empty_like).
#[track_caller]
pub fn rand_like(like: &Tensor, options: impl Into<TensorOptions>) -> Result<Tensor> {
    rand_like_with(like, options, RandomOptions::new())
}

/// [`rand_like`] with a generator.
#[track_caller]
pub fn rand_like_with<'a>(
    like: &Tensor,
    options: impl Into<TensorOptions>,
    random: impl Into<RandomOptions<'a>>,
) -> Result<Tensor> {
    drawn_like(Op::new("rand_like"), like, options.into(), UNIFORM, random.into())
}

/// [`randn`], laid out as by [`empty_like`](crate::empty_like).
#[track_caller]
pub fn randn_like(like: &Tensor, options: impl Into<TensorOptions>) -> Result<Tensor> {
    randn_like_with(like, options, RandomOptions::new())
}

/// [`randn_like`] with a generator.
#[track_caller]
pub fn randn_like_with<'a>(
    like: &Tensor,
    options: impl Into<TensorOptions>,
    random: impl Into<RandomOptions<'a>>,
) -> Result<Tensor> {
    drawn_like(Op::new("randn_like"), like, options.into(), NORMAL, random.into())
}

/// [`randint`], with the dtype and layout that [`empty_like`](crate::empty_like) gives.
#[track_caller]
pub fn randint_like(
    like: &Tensor,
    range: impl RangeBounds<i64>,
    options: impl Into<TensorOptions>,
) -> Result<Tensor> {
    randint_like_with(like, range, options, RandomOptions::new())
}

/// [`randint_like`] with a generator.
#[track_caller]
pub fn randint_like_with<'a>(
    like: &Tensor,
    range: impl RangeBounds<i64>,
    options: impl Into<TensorOptions>,
    random: impl Into<RandomOptions<'a>>,
) -> Result<Tensor> {
    let op = Op::new("randint_like");
    let options = options.into();
    let distribution = integers(op, range, options.dtype_opt().unwrap_or(like.dtype()))?;
    drawn_like(op, like, options, distribution, random.into())
}

fn drawn(
    op: Op,
    sizes: &[i64],
    options: TensorOptions,
    distribution: Distribution,
    random: RandomOptions,
) -> Result<Tensor> {
    // Read once: another thread may change the default.
    let options = options.with_dtype(options.dtype());
    Tensor::made_with(op, options, |options| {
        make_and_draw(op, options, distribution, random, || crate::empty(sizes, options))
    })
}

fn drawn_like(
    op: Op,
    like: &Tensor,
    options: TensorOptions,
    distribution: Distribution,
    random: RandomOptions,
) -> Result<Tensor> {
    Tensor::made_with(op, options, |options| {
        let merged = like.options().merge_in(options);
        make_and_draw(op, merged, distribution, random, || crate::empty_like(like, options))
    })
}

/// Checks the distribution and the generator, and only then makes a tensor with `options`.
fn make_and_draw(
    op: Op,
    options: TensorOptions,
    distribution: Distribution,
    random: RandomOptions,
    make: impl FnOnce() -> Result<Tensor>,
) -> Result<Tensor> {
    drawing(op, device_of(op, options)?, random, |source| {
        check_distribution(op, distribution, options.dtype())?;
        let out = op.composite(make)?;
        op.call(Draw { distribution, source }, Out(&out)).map(|()| out)
    })
}

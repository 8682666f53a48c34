//! New tensors of random numbers.

use std::ops::RangeBounds;

use philox::Distribution;

use crate::op::Op;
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
    Op::new("rand").random(sizes.as_ref(), options.into(), UNIFORM, random.into())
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
    Op::new("randn").random(sizes.as_ref(), options.into(), NORMAL, random.into())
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
    let integers = op.integers(range, options.dtype())?;
    op.random(sizes.as_ref(), options, integers, random.into())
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
    Op::new("rand_like").random_like(like, options.into(), UNIFORM, random.into())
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
    Op::new("randn_like").random_like(like, options.into(), NORMAL, random.into())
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
    let integers = op.integers(range, options.dtype_opt().unwrap_or(like.dtype()))?;
    op.random_like(like, options, integers, random.into())
}

impl Op {
    fn random(
        self,
        sizes: &[i64],
        options: TensorOptions,
        distribution: Distribution,
        random: RandomOptions,
    ) -> Result<Tensor> {
        // Read once: another thread may change the default.
        let options = options.with_dtype(options.dtype());
        self.drawn(options, distribution, random, || self.empty_with(sizes, options))
    }

    fn random_like(
        self,
        like: &Tensor,
        options: TensorOptions,
        distribution: Distribution,
        random: RandomOptions,
    ) -> Result<Tensor> {
        let merged = like.options().merge_in(options);
        self.drawn(merged, distribution, random, || self.empty_like(like, options))
    }

    /// Checks the distribution and the generator, and only then makes a tensor with `options`.
    fn drawn(
        self,
        options: TensorOptions,
        distribution: Distribution,
        random: RandomOptions,
        make: impl FnOnce() -> Result<Tensor>,
    ) -> Result<Tensor> {
        self.drawing(self.device_of(options)?, random, |source| {
            self.check_distribution(distribution, options.dtype())?;
            let out = make()?;
            self.draw_from(&out, distribution, source).map(|()| out)
        })
    }
}

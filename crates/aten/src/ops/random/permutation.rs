//! Random permutations.

use super::device_of;
use super::generators::{Source, drawing};
use crate::array::Array;
use crate::base::op::{During, Op, composite, ensure};
use crate::tensor::{Derivatives, Out, Primitive};
use crate::{RandomOptions, Result, Scalar, ScalarType, Tensor, TensorOptions, cpu};

/// The numbers `0..n` in a random order. Unless the options have a dtype, it is `Long`.
///
/// ```
/// aten::manual_seed(0)?;
/// assert_eq!(aten::randperm(5, aten::Device::CPU)?.to_vec::<i64>()?, [4, 0, 1, 3, 2]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn randperm(n: i64, options: impl Into<TensorOptions>) -> Result<Tensor> {
    randperm_with(n, options, RandomOptions::new())
}

/// [`randperm`] with a generator.
#[track_caller]
pub fn randperm_with<'a>(
    n: i64,
    options: impl Into<TensorOptions>,
    random: impl Into<RandomOptions<'a>>,
) -> Result<Tensor> {
    let options = TensorOptions::from(ScalarType::Long).merge_in(options.into());
    let random = random.into();
    composite("randperm", |op| {
        check_count(op, n, options.dtype())?;
        drawing(op, device_of(op, options)?, random, |source| {
            let out = crate::empty([n], options.with_dtype(ScalarType::Long))?;
            let order = match out.is_cpu() {
                true => op.call(Shuffle(source), Out(&out)).map(|()| out),
                false => on_gpu!(op, gpu::order_by_keys(op, out, source)),
            };
            order?.to(options)
        })
    })
}

/// Refuses an `n` for which `dtype` cannot hold all of `0..n`.
fn check_count(op: Op, n: i64, dtype: ScalarType) -> Result<()> {
    ensure!(op, n >= 0, InvalidArgument, "n must be at least 0, and is {n}");
    let distinct = match dtype {
        ScalarType::BFloat16 => n <= (1 << 8) + 1,
        ScalarType::Half => n <= (1 << 11) + 1,
        ScalarType::Float => n <= (1 << 24) + 1,
        ScalarType::Double => n <= (1 << 53) + 1,
        _ if dtype.is_integral() => Scalar::from((n - 1).max(0)).fits(dtype),
        _ => return Err(op.unsupported(dtype)),
    };
    ensure!(op, distinct, InvalidArgument, "n is {n}, and {dtype} has fewer whole numbers");
    Ok(())
}

/// Overwrites a contiguous `Long` tensor on the CPU with a permutation.
struct Shuffle<'g>(Source<'g>);

impl Primitive for Shuffle<'_> {
    type Inputs<'a> = Out<&'a Array>;
    type Output = ();

    fn run(&self, op: Op, Out(out): Self::Inputs<'_>) -> Result<()> {
        let sampler = self.0.sampler();
        cpu::borrow(op, [out], [None; 0], |[out], []| sampler.permutation(out.slice()))?.during(op)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

#[cfg(feature = "cuda")]
pub(super) mod gpu {
    use philox::cuda::Transform;

    use super::*;
    use crate::gpu::{Kernels, blocks};
    use crate::ops::random::{HEADERS, fill};

    pub(in crate::ops::random) static TIES: Kernels =
        Kernels::new("ties.hip", include_str!("ties.hip"), &["shuffle_ties"]).with_headers(HEADERS);

    /// A permutation like `keys`, which it overwrites: the order that sorts random keys.
    pub(super) fn order_by_keys(op: Op, keys: Tensor, source: Source) -> Result<Tensor> {
        if keys.is_empty() {
            return Ok(keys);
        }
        op.call(DrawKeys(source), Out(&keys))?;
        let (sorted, order) = keys.sort()?;
        op.call(ShuffleTies(source), (Out(&order), &sorted)).map(|()| order)
    }

    /// Overwrites a `Long` tensor with keys that have enough bits to make ties rare.
    struct DrawKeys<'g>(Source<'g>);

    impl Primitive for DrawKeys<'_> {
        type Inputs<'a> = Out<&'a Array>;
        type Output = ();

        fn run(&self, op: Op, Out(keys): Self::Inputs<'_>) -> Result<()> {
            let transform = Transform::permutation_keys(keys.numel() as u64);
            fill::gpu::fill(&op.launcher(keys.device())?, keys, transform, self.0)
        }

        fn derive(&self, d: &mut Derivatives<'_>) {
            d.constant();
        }
    }

    /// Shuffles each run of a sort's indices whose sorted keys are equal.
    struct ShuffleTies<'g>(Source<'g>);

    impl Primitive for ShuffleTies<'_> {
        type Inputs<'a> = (Out<&'a Array>, &'a Array);
        type Output = ();

        fn run(&self, op: Op, (Out(order), keys): Self::Inputs<'_>) -> Result<()> {
            let (gpu, count) = (op.launcher(keys.device())?, keys.numel());
            let kernel = gpu.kernel(&TIES, "shuffle_ties", keys.dtype())?;
            let reserved = gpu.reserve(self.0, count as u64)?;
            // SAFETY: both tensors are contiguous, with `count` elements of 64 bits.
            unsafe {
                gpu.launch(kernel, blocks(count as usize, 256), 256)
                    .writing(order)
                    .reading(keys)
                    .arg(count)
                    .philox(&reserved)
                    .run()
            }
        }

        fn derive(&self, d: &mut Derivatives<'_>) {
            d.constant();
        }
    }
}

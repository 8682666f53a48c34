//! Random permutations.

use crate::op::{During, Op, ensure};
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
    Op::new("randperm").randperm(n, options, random.into())
}

impl Op {
    fn randperm(self, n: i64, options: TensorOptions, random: RandomOptions) -> Result<Tensor> {
        let dtype = options.dtype();
        ensure!(self, n >= 0, InvalidArgument, "n must be at least 0, and is {n}");
        let distinct = match dtype {
            ScalarType::BFloat16 => n <= (1 << 8) + 1,
            ScalarType::Half => n <= (1 << 11) + 1,
            ScalarType::Float => n <= (1 << 24) + 1,
            ScalarType::Double => n <= (1 << 53) + 1,
            _ if dtype.is_integral() => Scalar::from((n - 1).max(0)).fits(dtype),
            _ => return Err(self.unsupported(dtype)),
        };
        ensure!(self, distinct, InvalidArgument, "n is {n}, and {dtype} has fewer whole numbers");

        self.drawing(self.device_of(options)?, random, |source| {
            let out = self.empty_with(&[n], options.with_dtype(ScalarType::Long))?;
            let out = if out.is_cpu() {
                let sampler = source.sampler();
                cpu::borrow(self, [&out], [None; 0], |[out], []| sampler.permutation(out.slice()))?
                    .during(self)?;
                out
            } else {
                on_gpu!(self, gpu::permutation(self, out, source))?
            };
            self.to(&out, options)
        })
    }
}

#[cfg(feature = "cuda")]
pub(super) mod gpu {
    use philox::cuda::Transform;

    use super::*;
    use crate::cuda::{Kernels, blocks};
    use crate::random::generators::Source;

    static TIES: Kernels =
        Kernels::new("ties.hip", include_str!("kernels/ties.hip"), &["shuffle_ties"])
            .with_headers(crate::random::HEADERS);

    pub(in crate::random) static KERNELS: &[&Kernels] = &[&TIES];

    /// A permutation like `keys`, which it overwrites.
    pub(super) fn permutation(op: Op, keys: Tensor, source: Source) -> Result<Tensor> {
        let (gpu, count) = (op.launcher(keys.device())?, keys.numel());
        if count == 0 {
            return Ok(keys);
        }
        let kernel = gpu.kernel(&TIES, "shuffle_ties", keys.dtype())?;
        let transform = Transform::permutation_keys(count as u64);
        crate::random::fill::gpu::fill(&gpu, &keys, transform, source)?;
        let (keys, order) = op.sort(&keys, 0, false)?;
        let reserved = gpu.reserve(source, count as u64)?;
        // SAFETY: both tensors are contiguous, with `count` elements of 64 bits.
        unsafe {
            gpu.launch(kernel, blocks(count as usize, 256), 256)
                .writes(&order)
                .reads(&keys)
                .arg(count)
                .philox(&reserved)
                .run()?;
        }
        Ok(order)
    }
}

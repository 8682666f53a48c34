//! Draws whose parameters are tensors.

use philox::Distribution;

use super::generators::Source;
use super::samples;
use crate::dispatch::{FLOATING, dispatch};
use crate::iter::Arg;
use crate::op::{During, Op, ensure};
use crate::ops::arithmetic::{ADD, MUL};
use crate::shape::{self, Dims};
use crate::{Element, MemoryFormat, Operand, RandomOptions, Result, Tensor, TensorOptions, cpu};

impl Tensor {
    /// Takes the elements as chances, and draws a 1 or a 0 for each.
    ///
    /// On a GPU, a chance outside 0 to 1 is an error at the next synchronisation.
    #[track_caller]
    pub fn bernoulli(&self) -> Result<Tensor> {
        self.bernoulli_with(RandomOptions::new())
    }

    /// [`bernoulli`](Self::bernoulli) with a generator.
    #[track_caller]
    pub fn bernoulli_with<'a>(&self, options: impl Into<RandomOptions<'a>>) -> Result<Tensor> {
        let op = Op::new("bernoulli");
        op.check_floating("p", self)?;
        op.drawing(self.device(), options.into(), |source| {
            let out = op.empty(self.sizes(), self.dtype(), self.device())?;
            op.bernoulli_from(&out, self, source).map(|()| out)
        })
    }

    /// Sets each element to 1 with the chance `p`, and else to 0. `p` is a number, or a
    /// floating-point tensor that broadcasts to this one.
    #[track_caller]
    pub fn bernoulli_<'p>(&self, p: impl Into<Operand<'p>>) -> Result<&Self> {
        self.bernoulli_with_(p, RandomOptions::new())
    }

    /// [`bernoulli_`](Self::bernoulli_) with a generator.
    #[track_caller]
    pub fn bernoulli_with_<'p, 'a>(
        &self,
        p: impl Into<Operand<'p>>,
        options: impl Into<RandomOptions<'a>>,
    ) -> Result<&Self> {
        Op::new("bernoulli_").bernoulli(self, p.into().arg(), options.into())?;
        Ok(self)
    }

    /// Takes the elements as rates, and draws a Poisson count for each.
    ///
    /// On a GPU, a rate that is negative or not finite is an error at the next synchronisation.
    #[track_caller]
    pub fn poisson(&self) -> Result<Tensor> {
        self.poisson_with(RandomOptions::new())
    }

    /// [`poisson`](Self::poisson) with a generator.
    #[track_caller]
    pub fn poisson_with<'a>(&self, options: impl Into<RandomOptions<'a>>) -> Result<Tensor> {
        Op::new("poisson").poisson(self, options.into())
    }
}

/// Normal numbers, each with its own mean or standard deviation. Either may be a number, and
/// tensors broadcast. The result has the dtype of the first tensor.
///
/// On a GPU, a negative element of `std` is an error at the next synchronisation.
#[track_caller]
pub fn normal<'p>(mean: impl Into<Operand<'p>>, std: impl Into<Operand<'p>>) -> Result<Tensor> {
    normal_with(mean, std, RandomOptions::new())
}

/// [`normal`] with a generator.
#[track_caller]
pub fn normal_with<'p, 'a>(
    mean: impl Into<Operand<'p>>,
    std: impl Into<Operand<'p>>,
    options: impl Into<RandomOptions<'a>>,
) -> Result<Tensor> {
    Op::new("normal").normal(mean.into().arg(), std.into().arg(), options.into())
}

impl Op {
    fn check_floating(self, name: &str, tensor: &Tensor) -> Result<()> {
        let dtype = tensor.dtype();
        ensure!(
            self,
            FLOATING.contains(&dtype),
            Dtype,
            "{name} must be floating point, not {dtype}"
        );
        Ok(())
    }

    fn bernoulli(self, out: &Tensor, p: Arg, options: RandomOptions) -> Result<()> {
        let p = match p {
            Arg::Scalar(p) => {
                return self.draw(out, Distribution::Bernoulli { p: p.cast() }, options);
            }
            Arg::Tensor(p) => p,
        };
        self.check_floating("p", p)?;
        self.drawing(out.device(), options, |source| self.bernoulli_from(out, p, source))
    }

    /// `p` is floating point.
    fn bernoulli_from(self, out: &Tensor, p: &Tensor, source: Source) -> Result<()> {
        self.check_writable(out)?;
        let (from, to) = (p.sizes(), out.sizes());
        ensure!(self, shape::broadcasts_to(from, to), Shape, "p has sizes {from:?}, not {to:?}");
        if out.is_empty() {
            return Ok(());
        }
        // Only the dtype is in question: the chances are checked as they are used.
        self.check_distribution(Distribution::Bernoulli { p: 0.0 }, out.dtype())?;
        let p = match p.overlaps(out) {
            true => self.deep_clone(p, MemoryFormat::Preserve)?,
            false => self.to(p, out.device().into())?,
        };
        let p = self.expand(&p, out.sizes())?;
        let order = bernoulli_order(out, &p, source);
        let (out, p) = (self.permute(out, &order)?, self.permute(&p, &order)?);
        if out.is_cuda() {
            return on_gpu!(self, gpu::bernoulli(self, &out, &p, source));
        }

        let (packed, p) = (self.contiguous(&out)?, self.contiguous(&p)?);
        cpu::borrow(self, [&packed], [&p], |[data], [chances]| {
            dispatch!(self, p.dtype(), floating, P => samples!(self, out.dtype(), T => {
                source.sampler().bernoulli(chances.slice::<P>(), data.slice::<T>()).during(self)
            }))
        })??;
        self.copy(&out, &packed)
    }

    fn poisson(self, rates: &Tensor, options: RandomOptions) -> Result<Tensor> {
        self.check_floating("rates", rates)?;
        self.drawing(rates.device(), options, |source| {
            let rates = self.contiguous(rates)?;
            let out = self.empty(rates.sizes(), rates.dtype(), rates.device())?;
            if out.is_cuda() {
                on_gpu!(self, gpu::poisson(self, &out, &rates, source))?;
            } else {
                cpu::borrow(self, [&out], [&rates], |[data], [rates]| {
                    dispatch!(self, out.dtype(), floating, T => {
                        source.sampler().poisson(rates.slice::<T>(), data.slice()).during(self)
                    })
                })??;
            }
            Ok(out)
        })
    }

    fn normal(self, mean: Arg, std: Arg, random: RandomOptions) -> Result<Tensor> {
        let (sizes, options) = match [mean, std].map(Arg::tensor) {
            [Some(mean), Some(std)] => {
                self.check_same_device(mean, std)?;
                self.check_floating("mean", mean)?;
                (shape::broadcast(self, mean.sizes(), std.sizes())?, mean.options())
            }
            [Some(one), None] | [None, Some(one)] => {
                self.check_floating(if mean.tensor().is_some() { "mean" } else { "std" }, one)?;
                (one.sizes().into(), one.options())
            }
            [None, None] => (Dims::new(), TensorOptions::new()),
        };
        let (dtype, device) = (options.dtype(), options.device());
        self.drawing(device, random, |source| {
            let spread = match std {
                Arg::Scalar(std) => std.cast(),
                Arg::Tensor(std) => self.check_deviations(std).map(|()| 1.0)?,
            };
            let distribution = Distribution::Normal { mean: 0.0, std: spread };
            self.check_distribution(distribution, dtype)?;
            let out = self.empty(&sizes, dtype, device)?;
            #[cfg(feature = "cuda")]
            if let Some(std) = std.tensor().filter(|std| std.is_cuda()) {
                gpu::check_deviations(self, &out, &self.contiguous(std)?)?;
            }
            self.draw_from(&out, distribution, source)?;
            // Each step rounds to the result's dtype, and so does a mean that is a number.
            if let Arg::Tensor(_) = std {
                MUL.apply_into(self, &out, &[Arg::Tensor(&out), std])?;
            }
            let mean = match mean {
                Arg::Scalar(mean) => {
                    dispatch!(self, dtype, floating, T => Arg::Scalar(mean.cast::<T>().to_scalar()))
                }
                tensor => tensor,
            };
            ADD.apply_into(self, &out, &[Arg::Tensor(&out), mean])?;
            Ok(out)
        })
    }

    fn check_deviations(self, std: &Tensor) -> Result<()> {
        self.check_floating("std", std)?;
        if std.is_cuda() {
            // A kernel checks the values, once there is a result for a fault to spoil.
            return Ok(());
        }
        let std = self.contiguous(std)?;
        cpu::borrow(self, [], [&std], |[], [values]| {
            let bad = dispatch!(self, std.dtype(), floating, T => {
                values.slice::<T>().iter().map(|&x| x.cast::<f64>()).find(|x| x.is_nan() || *x < 0.0)
            });
            let value = bad.unwrap_or_default();
            ensure!(
                self,
                bad.is_none(),
                InvalidArgument,
                "std must be at least 0, and one is {value}"
            );
            Ok(())
        })?
    }
}

/// The order, outermost first, in which PyTorch goes through the dimensions of `out` and `p`.
fn bernoulli_order(out: &Tensor, p: &Tensor, source: Source) -> Dims {
    if !source.is_cuda {
        let order = shape::iteration_order(out.sizes(), &[out.strides(), p.strides()]);
        return order.into_iter().rev().map(|dim| dim as i64).collect();
    }
    // On a GPU, two dimensions trade places if that suits one tensor and does not harm the other.
    let mut order: Dims = (0..out.dim()).collect();
    for outer in 0..order.len() {
        for inner in outer + 1..order.len() {
            let (a, b) = (order[outer] as usize, order[inner] as usize);
            let ranks = [out, p].map(|tensor| tensor.strides()[a].cmp(&tensor.strides()[b]));
            let better = ranks.iter().any(|r| r.is_lt()) && !ranks.iter().any(|r| r.is_gt());
            if better && out.sizes()[a] > 1 && out.sizes()[b] > 1 {
                order.swap(outer, inner);
            }
        }
    }
    order
}

#[cfg(feature = "cuda")]
pub(super) mod gpu {
    use philox::cuda::{BERNOULLI_INCREMENT, POISSON_INCREMENT};

    use super::*;
    use crate::cuda::{Kernels, Offsets, VECTOR_BYTES, blocks};
    use crate::dispatch::COMPUTE;
    use crate::random::HEADERS;

    static BERNOULLI: Kernels =
        Kernels::new("bernoulli.hip", include_str!("kernels/bernoulli.hip"), &["bernoulli"])
            .with_headers(HEADERS)
            .with_dtypes(COMPUTE);
    static POISSON: Kernels =
        Kernels::new("poisson.hip", include_str!("kernels/poisson.hip"), &["poisson"])
            .with_headers(HEADERS)
            .with_dtypes(FLOATING);
    static DEVIATIONS: Kernels =
        Kernels::new("deviations.hip", include_str!("kernels/deviations.hip"), &["check"])
            .with_dtypes(FLOATING);

    pub(in crate::random) static KERNELS: &[&Kernels] = &[&BERNOULLI, &POISSON, &DEVIATIONS];

    /// The tensors have the same sizes, and are drawn in row-major order.
    pub(super) fn bernoulli(op: Op, out: &Tensor, p: &Tensor, source: Source) -> Result<()> {
        let (gpu, count) = (op.launcher(out.device())?, out.numel());
        let kernel = gpu.kernel(&BERNOULLI, "bernoulli", out.dtype())?;
        let packed = out.dtype() == p.dtype()
            && [out, p]
                .iter()
                .all(|tensor| tensor.is_contiguous() && tensor.is_aligned(VECTOR_BYTES));
        let reserved = gpu.reserve(source, BERNOULLI_INCREMENT)?;
        // SAFETY: the offsets are those of the tensors' elements, and `p` is read as its dtype.
        unsafe {
            gpu.launch(kernel, blocks(count as usize, 4 * 256), 256)
                .writes(out)
                .reads(p)
                .arg(p.dtype() as i32)
                .arg(count)
                .arg(Offsets::of(out.sizes(), [out.strides(), p.strides()]))
                .arg(i32::from(packed))
                .philox(&reserved)
                .fault()
                .run()
        }
    }

    pub(super) fn poisson(op: Op, out: &Tensor, rates: &Tensor, source: Source) -> Result<()> {
        let (gpu, count) = (op.launcher(out.device())?, out.numel());
        let kernel = gpu.kernel(&POISSON, "poisson", out.dtype())?;
        let reserved = gpu.reserve(source, POISSON_INCREMENT)?;
        // SAFETY: both tensors are contiguous, with `count` elements of the kernel's dtype.
        unsafe {
            gpu.launch(kernel, blocks(count as usize, 128), 128)
                .writes(out)
                .reads(rates)
                .arg(count)
                .philox(&reserved)
                .fault()
                .run()
        }
    }

    /// It declares `out`, so that a fault spoils the draws.
    pub(super) fn check_deviations(op: Op, out: &Tensor, std: &Tensor) -> Result<()> {
        let (gpu, count) = (op.launcher(std.device())?, std.numel());
        let kernel = gpu.kernel(&DEVIATIONS, "check", std.dtype())?;
        let grid = blocks(count as usize, 4 * 256);
        // SAFETY: the tensor is contiguous, with `count` elements of the kernel's dtype.
        unsafe {
            gpu.launch(kernel, grid, 256).reads(std).also_writes(out).arg(count).fault().run()
        }
    }
}

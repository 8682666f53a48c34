//! Filling a tensor in place from a distribution.

use std::ops::{Bound, RangeBounds};

use philox::Distribution;

use super::generators::{Source, drawing};
use super::samples;
use crate::array::Array;
use crate::base::op::{During, Op, bail};
use crate::tensor::{Derivatives, Out, Primitive};
use crate::{RandomOptions, Result, ScalarType, Tensor, cpu};

/// Defines an in-place op and its twin that takes [`RandomOptions`].
macro_rules! distributions {
    ($($(#[$doc:meta])+ $name:ident $with:ident ($($argument:ident),+) => $Variant:ident;)+) => {
        impl Tensor {$(
            $(#[$doc])+
            #[track_caller]
            pub fn $name(&self, $($argument: f64),+) -> Result<&Self> {
                self.$with($($argument,)+ RandomOptions::new())
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") with a generator.")]
            #[track_caller]
            pub fn $with<'a>(
                &self,
                $($argument: f64,)+
                options: impl Into<RandomOptions<'a>>,
            ) -> Result<&Self> {
                let distribution = Distribution::$Variant { $($argument),+ };
                draw(Op::new(stringify!($name)), self, distribution, options.into())?;
                Ok(self)
            }
        )+}
    };
}

distributions! {
    /// Fills the tensor from the uniform distribution on `from..to`.
    ///
    /// Like every random op, it gives PyTorch's numbers from the same seed on the same device, and
    /// advances the generator as PyTorch does. A tensor that is not contiguous is filled in the
    /// order of its memory.
    ///
    /// ```
    /// let x = aten::empty([2], aten::ScalarType::Float)?;
    /// aten::manual_seed(42)?;
    /// assert_eq!(x.uniform_(0.0, 1.0)?.to_vec::<f32>()?, [0.88226926, 0.91500396]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    uniform_ uniform_with_ (from, to) => Uniform;
    /// Fills the tensor from a normal distribution. Each part of a complex number has half the
    /// variance.
    normal_ normal_with_ (mean, std) => Normal;
    /// Fills the tensor with numbers whose logarithms are normal, with this `mean` and `std`.
    log_normal_ log_normal_with_ (mean, std) => LogNormal;
    /// Fills the tensor from the exponential distribution with the rate `lambd`.
    exponential_ exponential_with_ (lambd) => Exponential;
    /// Fills the tensor from a Cauchy distribution.
    cauchy_ cauchy_with_ (median, sigma) => Cauchy;
    /// Fills the tensor with numbers of trials up to the first success, which has the chance `p`.
    geometric_ geometric_with_ (p) => Geometric;
}

impl Tensor {
    /// Fills the tensor with whole numbers from `range`, each as likely as the next.
    ///
    /// With no start it starts at 0. With no end it goes as far as the dtype has consecutive
    /// integers, so `random_(..)` is PyTorch's `random_()`.
    #[track_caller]
    pub fn random_(&self, range: impl RangeBounds<i64>) -> Result<&Self> {
        self.random_with_(range, RandomOptions::new())
    }

    /// [`random_`](Self::random_) with a generator.
    #[track_caller]
    pub fn random_with_<'a>(
        &self,
        range: impl RangeBounds<i64>,
        options: impl Into<RandomOptions<'a>>,
    ) -> Result<&Self> {
        let op = Op::new("random_");
        draw(op, self, integers(op, range, self.dtype())?, options.into())?;
        Ok(self)
    }
}

pub(super) fn integers(
    op: Op,
    range: impl RangeBounds<i64>,
    dtype: ScalarType,
) -> Result<Distribution> {
    let from = match range.start_bound() {
        Bound::Included(&from) => Some(from),
        Bound::Excluded(&i64::MAX) => bail!(op, InvalidArgument, "the range is empty"),
        Bound::Excluded(&before) => Some(before + 1),
        Bound::Unbounded => None,
    };
    let to = match range.end_bound() {
        // No end can follow the last `i64`, but a 64-bit integer needs none to get there.
        Bound::Included(&i64::MAX) if matches!(dtype, ScalarType::Long | ScalarType::UInt64) => {
            None
        }
        Bound::Included(&last) => Some(last.saturating_add(1)),
        Bound::Excluded(&to) => Some(to),
        Bound::Unbounded => None,
    };
    Ok(Distribution::Integer { from, to })
}

/// Refuses what [`Draw`] would for a tensor of `dtype`.
pub(super) fn check_distribution(
    op: Op,
    distribution: Distribution,
    dtype: ScalarType,
) -> Result<()> {
    let by_parts =
        matches!(distribution, Distribution::Uniform { .. } | Distribution::Normal { .. });
    let dtype = if by_parts { dtype.to_real() } else { dtype };
    philox::cuda::Transform::new(distribution, dtype).map(drop).during(op)
}

pub(super) fn draw(
    op: Op,
    out: &Tensor,
    distribution: Distribution,
    options: RandomOptions,
) -> Result<()> {
    drawing(op, out.device(), options, |source| op.call(Draw { distribution, source }, Out(out)))
}

/// Overwrites a tensor with numbers from one distribution.
pub(super) struct Draw<'g> {
    pub(super) distribution: Distribution,
    pub(super) source: Source<'g>,
}

impl Primitive for Draw<'_> {
    type Inputs<'a> = Out<&'a Array>;
    type Output = ();

    fn run(&self, op: Op, Out(out): Self::Inputs<'_>) -> Result<()> {
        let Self { distribution, source } = *self;
        op.check_writable(out)?;
        let by_parts =
            |distribution| Self { distribution, source }.run(op, Out(&out.view_as_real()));
        match distribution {
            Distribution::Uniform { .. } if out.dtype().is_complex() => by_parts(distribution),
            Distribution::Normal { mean, std } if out.dtype().is_complex() => {
                let std = if std > 0.0 { std / std::f64::consts::SQRT_2 } else { std };
                by_parts(Distribution::Normal { mean, std })
            }
            _ if out.is_cpu() => cpu::borrow(op, [out], [None; 0], |[data], []| {
                let (sampler, sizes, strides) = (source.sampler(), out.sizes(), out.strides());
                samples!(op, out.dtype(), T => {
                    sampler.fill_strided(distribution, data.slice::<T>(), sizes, strides).during(op)
                })
            })?,
            _ => on_gpu!(op, {
                let transform = philox::cuda::Transform::new(distribution, out.dtype());
                gpu::fill(&op.launcher(out.device())?, out, transform.during(op)?, source)
            }),
        }
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

#[cfg(feature = "cuda")]
pub(super) mod gpu {
    use philox::cuda::{Schedule, Transform};

    use super::*;
    use crate::base::dispatch::{BITS, COMPUTE, FLOATING};
    use crate::gpu::{Kernels, Launcher, VECTOR_BYTES, constants};
    use crate::ops::random::HEADERS;

    type Variants = &'static [&'static [(&'static str, &'static str)]];

    macro_rules! variants {
        ($($name:literal),+) => { &[$(&[("DISTRIBUTION", $name)]),+] };
    }

    const CONTINUOUS_NAMES: Variants =
        variants!("Uniform", "Normal", "LogNormal", "Exponential", "Cauchy");
    const DISCRETE_NAMES: Variants = variants!("Geometric", "Bernoulli", "Integer", "WideInteger");

    const fn kernels(variants: Variants) -> Kernels {
        Kernels::new("random_fill.hip", include_str!("fill.hip"), &["fill"])
            .with_headers(HEADERS)
            .with_constants(constants![BLOCK, MOST_WIDTH])
            .with_variants(variants)
    }

    pub(in crate::ops::random) static CONTINUOUS: Kernels =
        kernels(CONTINUOUS_NAMES).with_dtypes(FLOATING);
    pub(in crate::ops::random) static DISCRETE: Kernels =
        kernels(DISCRETE_NAMES).with_dtypes(COMPUTE);

    /// `Work` in fill.hip.
    #[derive(Clone, Copy, bytemuck::NoUninit)]
    #[repr(C)]
    struct Work {
        out: u64,
        count: u32,
        threads: u32,
        rounds: u64,
        parameters: [u64; 3],
    }

    const BLOCK: u32 = 128;
    /// The most threads of PyTorch's that one of ours stands for.
    const MOST_WIDTH: usize = 8;

    pub(in crate::ops::random) fn fill(
        gpu: &Launcher,
        out: &Array,
        transform: Transform,
        source: Source,
    ) -> Result<()> {
        let (op, element_size) = (gpu.op(), out.element_size());
        // The wide unsigned types get the bits of the signed ones.
        let computable = COMPUTE.contains(&out.dtype());
        let dtype = if computable { out.dtype() } else { BITS[element_size.ilog2() as usize] };
        let place = |names: Variants| names.iter().position(|set| set[0].1 == transform.name());
        let kernel = match (place(CONTINUOUS_NAMES), place(DISCRETE_NAMES)) {
            (Some(variant), _) => gpu.variant(&CONTINUOUS, variant, "fill", dtype)?,
            (_, Some(variant)) => gpu.variant(&DISCRETE, variant, "fill", dtype)?,
            _ => bail!(op, Unsupported, "there is no kernel for {}", transform.name()),
        };

        let (size, wide) = (gpu.gpu_size(source)?, transform.is_wide());
        let schedule =
            Schedule::new(size, wide, out.sizes(), out.strides(), element_size).during(op)?;
        let reserved = gpu.reserve(source, schedule.increment())?;
        for piece in schedule.pieces() {
            let start = out.storage_offset() + piece.start();
            let view = out.restride(piece.sizes().into(), piece.strides().into(), start);
            let scratch =
                (!view.is_contiguous()).then(|| op.empty(view.sizes(), out.dtype(), out.device()));
            let scratch = scratch.transpose()?;

            let (threads, rounds) = (piece.grid().threads(), piece.grid().rounds() as u32);
            let width = (VECTOR_BYTES / element_size).min(MOST_WIDTH) as u32;
            // A thread that takes several rounds shares some of Philox's work among them.
            let rows = rounds.div_ceil(4).max(rounds.min(16)).min(u16::MAX.into());
            let mut launch = gpu.launch(kernel, [threads.div_ceil(BLOCK * width), rows], BLOCK);
            launch.raw().start_early();
            let target = scratch.as_ref().unwrap_or(&view);
            let (out, count, parameters) =
                (target.address(), view.numel() as u32, transform.parameters());
            launch.describe(|| reserved.describe_fill(target, transform, threads, piece.offset()));
            launch.also_writing(target).arg(Work {
                out,
                count,
                threads,
                rounds: rounds.into(),
                parameters,
            });
            // SAFETY: the kernel awaits the previous one, and writes `numel` packed elements of the
            // tensor's size.
            unsafe { launch.philox_from(&reserved, piece.offset()).run() }?;
            scratch.as_ref().map_or(Ok(()), |scratch| op.copy(&view, scratch))?;
        }
        Ok(())
    }
}

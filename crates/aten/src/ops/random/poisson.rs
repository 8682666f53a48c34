//! Poisson counts, each with a rate of its own.

use super::check_floating;
use super::generators::{Source, drawing};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::{During, Op};
#[cfg(feature = "cuda")]
use crate::gpu::{Kernels, blocks};
use crate::tensor::{Derivatives, Primitive};
use crate::{RandomOptions, Result, Tensor, cpu};

#[cfg(feature = "cuda")]
pub(super) static POISSON: Kernels =
    Kernels::new("poisson.hip", include_str!("poisson.hip"), &["poisson"])
        .with_headers(super::HEADERS)
        .with_dtypes(crate::base::dispatch::FLOATING);

impl Tensor {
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
        let op = Op::new("poisson");
        check_floating(op, "rates", self.dtype())?;
        drawing(op, self.device(), options.into(), |source| op.call(Poisson(source), self))
    }
}

/// A count for each floating-point rate, in a contiguous tensor.
struct Poisson<'g>(Source<'g>);

impl Primitive for Poisson<'_> {
    type Inputs<'a> = &'a Array;
    type Output = Array;

    fn run(&self, op: Op, rates: Self::Inputs<'_>) -> Result<Array> {
        let Self(source) = *self;
        let rates = op.contiguous(rates)?;
        let out = op.empty(rates.sizes(), rates.dtype(), rates.device())?;
        if out.is_cuda() {
            on_gpu!(op, count_on_gpu(op, &out, &rates, source))?;
        } else {
            cpu::borrow(op, [&out], [&rates], |[data], [rates]| {
                dispatch!(op, out.dtype(), floating, T => {
                    source.sampler().poisson(rates.slice::<T>(), data.slice()).during(op)
                })
            })??;
        }
        Ok(out)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.zero(0);
    }
}

#[cfg(feature = "cuda")]
fn count_on_gpu(op: Op, out: &Array, rates: &Array, source: Source) -> Result<()> {
    let (gpu, count) = (op.launcher(out.device())?, out.numel());
    let kernel = gpu.kernel(&POISSON, "poisson", out.dtype())?;
    let reserved = gpu.reserve(source, philox::cuda::POISSON_INCREMENT)?;
    // SAFETY: both tensors are contiguous, with `count` elements of the kernel's dtype.
    unsafe {
        gpu.launch(kernel, blocks(count as usize, 128), 128)
            .writing(out)
            .reading(rates)
            .arg(count)
            .philox(&reserved)
            .fault()
            .run()
    }
}

//! Ones and zeros, each with a chance of its own.

use philox::Distribution;

use super::fill::{check_distribution, draw};
use super::generators::{Source, drawing};
use super::{check_floating, samples};
use crate::array::Array;
use crate::base::dispatch::dispatch;
use crate::base::op::{During, Op, ensure};
use crate::base::shape::{self, Dims};
use crate::tensor::{Derivatives, Input, Out, Primitive};
use crate::{IntoOperand, RandomOptions, Result, Tensor, TensorOptions, cpu};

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
        check_floating(op, "p", self.dtype())?;
        drawing(op, self.device(), options.into(), |source| {
            let out = op.composite(|| crate::empty(self.sizes(), (self.dtype(), self.device())))?;
            op.call(Bernoulli(source), (Out(&out), self)).map(|()| out)
        })
    }

    /// Sets each element to 1 with the chance `p`, and else to 0. `p` is a number, or a
    /// floating-point tensor that broadcasts to this one.
    #[track_caller]
    pub fn bernoulli_<'p>(&self, p: impl IntoOperand<'p>) -> Result<&Self> {
        self.bernoulli_with_(p, RandomOptions::new())
    }

    /// [`bernoulli_`](Self::bernoulli_) with a generator.
    #[track_caller]
    pub fn bernoulli_with_<'p, 'a>(
        &self,
        p: impl IntoOperand<'p>,
        options: impl Into<RandomOptions<'a>>,
    ) -> Result<&Self> {
        let (op, options) = (Op::new("bernoulli_"), options.into());
        match p.into().input()? {
            Input::Scalar(p) => draw(op, self, Distribution::Bernoulli { p: p.cast() }, options)?,
            Input::Tensor(p) => {
                check_floating(op, "p", p.dtype())?;
                drawing(op, self.device(), options, |source| {
                    op.call(Bernoulli(source), (Out(self), p))
                })?;
            }
        }
        Ok(self)
    }
}

/// Overwrites a tensor with draws whose chances are another's floating-point elements.
struct Bernoulli<'g>(Source<'g>);

impl Primitive for Bernoulli<'_> {
    type Inputs<'a> = (Out<&'a Array>, &'a Array);
    type Output = ();

    fn run(&self, op: Op, (Out(out), p): Self::Inputs<'_>) -> Result<()> {
        let Self(source) = *self;
        op.check_writable(out)?;
        let (from, to) = (p.sizes(), out.sizes());
        ensure!(op, shape::broadcasts_to(from, to), Shape, "p has sizes {from:?}, not {to:?}");
        if out.is_empty() {
            return Ok(());
        }
        // Only the dtype is in question: the chances are checked as they are used.
        check_distribution(op, Distribution::Bernoulli { p: 0.0 }, out.dtype())?;
        let p = match p.overlaps(out) || p.device() != out.device() {
            true => {
                op.copy_to(p, TensorOptions::from(out.device()).with_pinned_memory(false), false)?
            }
            false => p.clone(),
        };
        let p = op.expand(&p, out.sizes())?;
        let order = bernoulli_order(out, &p, source);
        let (out, p) = (op.permute(out, &order)?, op.permute(&p, &order)?);
        if out.is_cuda() {
            return on_gpu!(op, gpu::bernoulli(op, &out, &p, source));
        }

        let (packed, p) = (op.contiguous(&out)?, op.contiguous(&p)?);
        cpu::borrow(op, [&packed], [&p], |[data], [chances]| {
            dispatch!(op, p.dtype(), floating, P => samples!(op, out.dtype(), T => {
                source.sampler().bernoulli(chances.slice::<P>(), data.slice::<T>()).during(op)
            }))
        })??;
        op.copy(&out, &packed)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.zero(0);
    }
}

/// The order, outermost first, in which PyTorch goes through the dimensions of `out` and `p`.
fn bernoulli_order(out: &Array, p: &Array, source: Source) -> Dims {
    if !source.is_cuda {
        let order = shape::iteration_order(out.sizes(), &[out.strides(), p.strides()]);
        return order.into_iter().rev().map(|dim| dim as i64).collect();
    }
    // On a GPU, two dimensions trade places if that suits one tensor and does not harm the other.
    let mut order: Dims = (0..out.rank() as i64).collect();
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
    use philox::cuda::BERNOULLI_INCREMENT;

    use super::*;
    use crate::base::dispatch::COMPUTE;
    use crate::gpu::{Kernels, Offsets, VECTOR_BYTES, blocks};
    use crate::ops::random::HEADERS;

    pub(in crate::ops::random) static BERNOULLI: Kernels =
        Kernels::new("bernoulli.hip", include_str!("bernoulli.hip"), &["bernoulli"])
            .with_headers(HEADERS)
            .with_dtypes(COMPUTE);

    /// The tensors have the same sizes, and are drawn in row-major order.
    pub(super) fn bernoulli(op: Op, out: &Array, p: &Array, source: Source) -> Result<()> {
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
                .writing(out)
                .reading(p)
                .arg(p.dtype() as i32)
                .arg(count)
                .arg(Offsets::of(out.sizes(), [out.strides(), p.strides()]))
                .arg(i32::from(packed))
                .philox(&reserved)
                .fault()
                .run()
        }
    }
}

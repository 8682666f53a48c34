//! The primitives of batch norm, and what they ask of the kernels.
//!
//! Each direction reads its input twice: once for two sums of each channel, and once to map the elements.
//! The statistics are a primitive apart, with no history, so autograd never saves the running ones that
//! it writes. The sums are of distances from one element of the channel, and are joined in float64, so
//! a channel far from zero keeps its variance. A vendor's library would be chosen in each `run`.

use super::{cpu, other_dims};
use crate::array::Array;
use crate::base::op::{Op, ensure};
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Out, Primitive};
use crate::{MemoryFormat, ReduceOptions, Result, Tensor, is_grad_enabled};

/// A packed tensor with elements, as `[outer, count, inner]` in memory.
#[derive(Clone, Copy)]
pub(super) struct Channels {
    pub(super) outer: usize,
    pub(super) count: usize,
    pub(super) inner: usize,
}

impl Channels {
    fn of(x: &Array) -> Self {
        let (count, numel) = (x.sizes()[1] as usize, x.numel() as usize);
        let outer = if x.is_contiguous() { x.sizes()[0] as usize } else { numel / count };
        Self { outer, count, inner: numel / count / outer }
    }

    /// The elements in one channel.
    pub(super) fn size(self) -> usize {
        self.outer * self.inner
    }
}

/// What maps the elements of each channel.
#[derive(Clone, Copy)]
pub(super) struct Map<'a> {
    pub(super) mean: Option<&'a Array>,
    pub(super) variance: &'a Array,
    pub(super) eps: f64,
    pub(super) weight: Option<&'a Array>,
    pub(super) bias: Option<&'a Array>,
    /// The gradients of the result, the weight and the bias, to give that of the input of training.
    pub(super) gradients: Option<[&'a Array; 3]>,
}

impl Map<'_> {
    fn apply(self, op: Op, x: &Array) -> Result<Array> {
        let out = op.empty_like(x, MemoryFormat::Preserve.into())?;
        match out.is_cpu() {
            _ if out.is_empty() => Ok(()),
            true => cpu::map(op, Channels::of(x), &out, x, self),
            false => on_gpu!(op, super::gpu::map(op, Channels::of(x), &out, x, self)),
        }?;
        Ok(out)
    }
}

/// Two arrays with an element for each channel, in the dtype of arithmetic.
fn pair(op: Op, x: &Array) -> Result<[Array; 2]> {
    let one = || op.empty(&x.sizes()[1..2], x.dtype().op_math(), x.device());
    Ok([one()?, one()?])
}

/// The mean and the biased variance of each channel of a packed tensor. It moves the running ones too.
pub(super) struct Measure {
    pub(super) momentum: f64,
}

impl Primitive for Measure {
    type Inputs<'a> = (&'a Array, [Option<Out<&'a Array>>; 2]);
    type Output = (Array, Array);

    fn run(&self, op: Op, (x, running): Self::Inputs<'_>) -> Result<Self::Output> {
        let [mean, variance] = pair(op, x)?;
        if x.is_empty() {
            return Ok((mean, variance));
        }
        let running = running[0].zip(running[1]).map(|(Out(a), Out(b))| [a, b]);
        for array in running.into_iter().flatten() {
            op.check_writable(array)?;
            ensure!(
                op,
                !array.overlaps(x),
                Overlap,
                "the running statistics share memory with the input"
            );
        }
        let (channels, out) = (Channels::of(x), [&mean, &variance]);
        match x.is_cpu() {
            true => cpu::measure(op, channels, out, x, running, self.momentum),
            false => on_gpu!(op, super::gpu::measure(op, channels, out, x, running, self.momentum)),
        }?;
        // `call` counts only the last tensor that is written.
        running.inspect(|[first, _]| first.storage().note_write(op));
        Ok((mean, variance))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        d.constant();
    }
}

/// Normalizes a packed tensor by a mean and a variance, and applies a weight and a bias.
#[derive(Clone, Copy)]
pub(super) struct Normalize {
    /// Whether the statistics are the tensor's own, which its gradient must then allow for.
    pub(super) training: bool,
    pub(super) eps: f64,
}

impl Primitive for Normalize {
    type Inputs<'a> = (&'a Array, [Option<&'a Array>; 2], [&'a Array; 2]);
    type Output = Array;

    fn run(
        &self,
        op: Op,
        (x, [weight, bias], [mean, variance]): Self::Inputs<'_>,
    ) -> Result<Array> {
        Map { mean: Some(mean), variance, eps: self.eps, weight, bias, gradients: None }
            .apply(op, x)
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let this = *self;
        d.of_several([0, 1, 2], &[In(0), In(3), In(4), In(1)], move |grad, kept, wanted| {
            let [x, mean, variance] =
                [0, 1, 2].map(|at| kept[at].expect("only the weight may be absent"));
            if is_grad_enabled() || x.is_empty() {
                return Ok(this.with_ops(grad, x, [mean, variance], kept[3])?.map(Some));
            }
            let grad = grad.contiguous_in(x.array().suggested_format())?;
            let inputs = ([&grad, x, mean, variance], kept[3]);
            Ok(Op::new("backward").call(Gradients(this, wanted), inputs)?.into())
        });
    }
}

impl Normalize {
    /// The gradients of the input, the weight and the bias, as ops that have gradients themselves.
    fn with_ops(
        self,
        grad: &Tensor,
        x: &Tensor,
        [mean, variance]: [&Tensor; 2],
        weight: Option<&Tensor>,
    ) -> Result<[Tensor; 3]> {
        let (dims, wide) = (other_dims(x), x.dtype().op_math());
        if x.is_empty() {
            let zeros = || crate::zeros(mean.sizes(), x.options());
            return Ok([grad.clone(), zeros()?, zeros()?]);
        }
        let mut sizes = vec![1; x.rank()];
        sizes[1] = -1;
        let spread = |each: &Tensor| each.to(wide)?.reshape(&sizes);
        let mean_of =
            |terms: &Tensor| terms.mean_with(ReduceOptions::from(&dims[..]).with_keepdim(true));
        let (grad, x) = (grad.to(wide)?, x.to(wide)?);
        let centered = (&x - if self.training { mean_of(&x) } else { spread(mean) })?;
        let variance = if self.training { mean_of(&centered.square()?) } else { spread(variance) };
        let factor = (variance? + self.eps)?.rsqrt()?;
        let normal = (centered * &factor)?;
        let along = (&grad * &normal)?;
        let across = match self.training {
            true => ((&grad - mean_of(&grad))? - normal * mean_of(&along))?,
            false => grad.clone(),
        };
        let scale = weight.map_or(Ok(factor.clone()), |weight| &factor * spread(weight));
        Ok([(across * scale)?, along.sum_with(&dims[..])?, grad.sum_with(&dims[..])?])
    }
}

/// Those of the three gradients that are wanted, and maybe more. It takes the result's gradient, packed
/// as the input is, and then the input, the mean, the variance and the weight.
struct Gradients(Normalize, [bool; 3]);

impl Primitive for Gradients {
    type Inputs<'a> = ([&'a Array; 4], Option<&'a Array>);
    type Output = (Option<Array>, Option<Array>, Option<Array>);

    fn run(&self, op: Op, inputs: Self::Inputs<'_>) -> Result<Self::Output> {
        let (all @ [grad, x, mean, variance], weight) = inputs;
        let Self(Normalize { training, eps }, wanted) = *self;
        let sums = (training || wanted[1] || wanted[2]).then(|| pair(op, x)).transpose()?;
        if let Some(sums) = sums.as_ref().map(<[Array; 2]>::each_ref) {
            match x.is_cpu() {
                true => cpu::affine_gradients(op, Channels::of(x), sums, all, eps),
                false => {
                    on_gpu!(op, super::gpu::affine_gradients(op, Channels::of(x), sums, all, eps))
                }
            }?;
        }
        let scale = Map { mean: None, variance, eps, weight, bias: None, gradients: None };
        let of_input = wanted[0].then(|| match &sums {
            Some([of_weight, of_bias]) if training => {
                Map { mean: Some(mean), gradients: Some([grad, of_weight, of_bias]), ..scale }
                    .apply(op, x)
            }
            _ => scale.apply(op, grad),
        });
        let (of_input, (of_weight, of_bias)) =
            (of_input.transpose()?, sums.map(|[a, b]| (a, b)).unzip());
        Ok((of_input, of_weight, of_bias))
    }

    fn derive(&self, _: &mut Derivatives<'_>) {
        // It is never recorded.
    }
}

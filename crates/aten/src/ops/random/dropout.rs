//! Dropout.

use philox::Distribution;
use philox::cuda::Dropout;

use super::fill::Draw;
use super::generators::{Source, drawing};
use crate::array::Array;
use crate::base::dispatch::{FLOATING, dispatch};
use crate::base::op::{During, Op, composite, ensure};
use crate::iter::{Function, Signature, floats};
use crate::tensor::{Derivatives, Elementwise, Keep, Out, Primitive};
use crate::{
    Generator, MemoryFormat, RandomOptions, Result, ScalarType, Tensor, TensorOptions, cpu,
};

/// The optional arguments of [`Tensor::dropout_with`] and the other dropouts. A `&Generator` converts to it.
#[derive(Clone, Copy, Debug)]
pub struct DropoutOptions<'a> {
    pub(super) train: bool,
    pub(super) random: RandomOptions<'a>,
}

impl<'a> DropoutOptions<'a> {
    /// Training, with the default generator.
    pub fn new() -> Self {
        Self { train: true, random: RandomOptions::new() }
    }

    /// Outside training, dropout returns its input and draws nothing.
    #[must_use]
    pub fn with_train(mut self, train: bool) -> Self {
        self.train = train;
        self
    }

    /// See [`RandomOptions::with_generator`].
    #[must_use]
    pub fn with_generator(mut self, generator: impl Into<Option<&'a Generator>>) -> Self {
        self.random = self.random.with_generator(generator);
        self
    }
}

impl Default for DropoutOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> From<&'a Generator> for DropoutOptions<'a> {
    fn from(generator: &'a Generator) -> Self {
        Self::new().with_generator(generator)
    }
}

impl Tensor {
    /// Zeroes each element with the chance `p`, and divides the others by `1 - p`. If `p` is 0,
    /// the result is the tensor itself.
    ///
    /// ```
    /// let y = aten::ones([100], aten::ScalarType::Float)?.dropout(0.5)?;
    /// assert!(y.to_vec::<f32>()?.iter().all(|value| [0.0, 2.0].contains(value)));
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn dropout(&self, p: f64) -> Result<Tensor> {
        self.dropout_with(p, DropoutOptions::new())
    }

    /// [`dropout`](Self::dropout) with optional arguments.
    #[track_caller]
    pub fn dropout_with<'a>(
        &self,
        p: f64,
        options: impl Into<DropoutOptions<'a>>,
    ) -> Result<Tensor> {
        let options = options.into();
        composite("dropout", |op| dropout(op, self, p, options))
    }

    /// [`dropout`](Self::dropout), and the `Bool` tensor that is true for the elements that were kept.
    /// The result is always a new tensor.
    #[track_caller]
    pub fn native_dropout(&self, p: f64) -> Result<(Tensor, Tensor)> {
        self.native_dropout_with(p, DropoutOptions::new())
    }

    /// [`native_dropout`](Self::native_dropout) with optional arguments.
    #[track_caller]
    pub fn native_dropout_with<'a>(
        &self,
        p: f64,
        options: impl Into<DropoutOptions<'a>>,
    ) -> Result<(Tensor, Tensor)> {
        let options = options.into();
        composite("native_dropout", |op| native_dropout(op, self, p, options))
    }
}

pub(super) fn check_chance(op: Op, p: f64) -> Result<()> {
    ensure!(op, (0.0..=1.0).contains(&p), InvalidArgument, "p must be from 0 to 1, and is {p:?}");
    Ok(())
}

/// Unlike [`dropout`], it draws where `p` is 0, and on the CPU also where it is 1.
fn native_dropout(op: Op, x: &Tensor, p: f64, options: DropoutOptions) -> Result<(Tensor, Tensor)> {
    check_chance(op, p)?;
    drawing(op, x.device(), options.random, |source| {
        if !options.train || x.is_empty() {
            return Ok((x.deep_clone()?, crate::ones_like(x, ScalarType::Bool)?));
        }
        op.check_floating(x.dtype())?;
        if source.is_cuda && p < 1.0 {
            let (out, kept) = op.call(FusedDropout { p, source, keeps_mask: true }, x)?;
            return Ok((out, kept.expect("the mask was asked for")));
        }
        let kept = crate::zeros_like(x, ScalarType::Bool)?;
        if !source.is_cuda {
            op.call(
                Draw { distribution: Distribution::Bernoulli { p: 1.0 - p }, source },
                Out(&kept),
            )?;
        }
        Ok((masked_scale(&kept, x, if p < 1.0 { 1.0 / (1.0 - p) } else { 0.0 })?, kept))
    })
}

fn dropout(op: Op, x: &Tensor, p: f64, options: DropoutOptions) -> Result<Tensor> {
    check_chance(op, p)?;
    drawing(op, x.device(), options.random, |source| {
        if p == 0.0 || !options.train || x.is_empty() {
            return Ok(x.clone());
        }
        if !FLOATING.contains(&x.dtype()) {
            return Err(op.unsupported(x.dtype()));
        }
        if p == 1.0 {
            return x.mul(0);
        }
        if source.is_cuda {
            return Ok(op.call(FusedDropout { p, source, keeps_mask: x.is_tracked() }, x)?.0);
        }
        let kept = crate::empty_like(x, TensorOptions::new())?;
        op.call(Draw { distribution: Distribution::Bernoulli { p: 1.0 - p }, source }, Out(&kept))?;
        x.mul(kept.div(1.0 - p))
    })
}

/// Dropout by a GPU's rules, on either device, for a `p` that is less than 1.
struct FusedDropout<'g> {
    p: f64,
    source: Source<'g>,
    /// Whether there is a second result, which is true for the elements that are kept.
    keeps_mask: bool,
}

pub(super) static MASKED_SCALE: Elementwise = Function::new("masked_scale", Signature::Selection)
    .on_cpu(floats!(|kept: bool, x: T, [scale]: [T; 1]| x * if kept { scale } else { 0.0 }))
    .on_gpu("(bool kept, M x, M scale) { return x * (kept ? scale : 0); }")
    .with_derivatives(|d| {
        d.of(1, [Keep::In(0), Keep::In(2)], |grad, [kept, scale]| {
            masked_scale(kept, grad, scale.item()?)
        });
    });

fn masked_scale(kept: &Tensor, x: &Tensor, scale: f64) -> Result<Tensor> {
    MASKED_SCALE.call_with(Op::new("backward"), None, [kept.input(), x.input()], &[scale.into()])
}

/// How the CPU applies the factors of [`FusedDropout`].
static SCALE: Function =
    Function::new("scale", Signature::Arithmetic).on_cpu(floats!(|x: T, factor: T| x * factor));

impl Primitive for FusedDropout<'_> {
    type Inputs<'a> = &'a Array;
    type Output = (Array, Option<Array>);

    fn run(&self, op: Op, x: Self::Inputs<'_>) -> Result<Self::Output> {
        let Self { p, source, keeps_mask } = *self;
        // A CPU tensor counts as aligned where its storage starts, as one on a GPU is.
        let address = match x.is_cpu() {
            true => x.byte_range().start,
            false => x.data_ptr().addr(),
        };
        let width = match x.is_dense() {
            true => Dropout::width(x.numel() as u64, x.element_size(), address as u64),
            false => 1,
        };
        let packed = if width == 1 { op.contiguous(x)? } else { x.clone() };
        let mask =
            keeps_mask.then(|| op.empty_like(&packed, ScalarType::Bool.into())).transpose()?;
        let result = if x.is_cpu() {
            let factors = op.empty_like(&packed, x.dtype().op_math().into())?;
            cpu::borrow(op, [&factors], [None; 0], |[out], []| {
                dispatch!(op, factors.dtype(), [Float, Double], T => {
                    source.sampler().dropout_factors(p, width, out.slice::<T>()).during(op)
                })
            })??;
            mask.as_ref().map(|mask| op.copy(mask, &factors)).transpose()?;
            op.cast(&SCALE.apply(op, &[packed.arg(), factors.arg()], &[])?, x.dtype())?
        } else {
            on_gpu!(op, gpu::dropout(op, &packed, mask.as_ref(), p, width, source))?
        };
        if packed.is_same_view(x) {
            return Ok((result, mask));
        }
        let out = op.empty_like(x, MemoryFormat::Preserve.into())?;
        if out.is_contiguous() {
            return Ok((result, mask));
        }
        op.copy(&out, &result)?;
        Ok((out, mask))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let scale = 1.0 / (1.0 - self.p);
        d.of(0, [Keep::Output(1)], move |grad, [kept]| masked_scale(kept, grad, scale));
    }
}

#[cfg(feature = "cuda")]
pub(super) mod gpu {
    use super::*;
    use crate::gpu::{Kernels, constants};
    use crate::ops::random::HEADERS;

    /// It divides the threads of PyTorch's grid, whose blocks have this size.
    const BLOCK: u32 = 256;

    pub(in crate::ops::random) static DROPOUT: Kernels =
        Kernels::new("dropout.hip", include_str!("dropout.hip"), &["dropout"])
            .with_headers(HEADERS)
            .with_dtypes(FLOATING)
            .with_constants(constants![BLOCK])
            .with_variants(&[
                &[("WIDTH", "1")],
                &[("WIDTH", "2")],
                &[("WIDTH", "4")],
                &[("WIDTH", "8")],
            ]);

    /// `x` is dense, and aligned to `width` elements. The mask is new, and laid out as `x` is.
    pub(super) fn dropout(
        op: Op,
        x: &Array,
        mask: Option<&Array>,
        p: f64,
        width: u32,
        source: Source,
    ) -> Result<Array> {
        let (gpu, count, dtype) = (op.launcher(x.device())?, x.numel() as u64, x.dtype());
        let kernel = gpu.variant(&DROPOUT, width.ilog2() as usize, "dropout", dtype)?;
        let out = op.empty_like(x, TensorOptions::new())?;
        let plan = Dropout::new(gpu.gpu_size(source)?, count, p, dtype);
        let reserved = gpu.reserve(source, plan.grid().increment())?;
        // A thread takes four turns at once.
        let rows = plan.grid().rounds().div_ceil(width.into()).min(u16::MAX.into()) as u32;
        // SAFETY: the tensors are `count` packed elements, aligned as the variant needs.
        unsafe {
            gpu.launch(kernel, [plan.grid().threads() / BLOCK, rows], BLOCK)
                .writing(&out)
                .writing(mask)
                .reading(x)
                .arg(count)
                .arg(plan.threshold())
                .scalar(plan.scale(), dtype.op_math())
                .philox(&reserved)
                .describe(|| reserved.describe_dropout(plan, width.into(), (&out, mask), x))
                .run()?;
        }
        Ok(out)
    }
}

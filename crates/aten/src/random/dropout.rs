//! Dropout.

use philox::Distribution;
use philox::cuda::Dropout;

use super::generators::Source;
use crate::dispatch::{FLOATING, dispatch};
use crate::iter::Arg;
use crate::op::{During, Op, ensure};
use crate::{Generator, MemoryFormat, RandomOptions, Result, Tensor, TensorOptions, cpu};

/// The optional arguments of [`Tensor::dropout_with`]. A `&Generator` converts to it.
#[derive(Clone, Copy, Debug)]
pub struct DropoutOptions<'a> {
    train: bool,
    random: RandomOptions<'a>,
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
        Op::new("dropout").dropout(self, p, options.into())
    }
}

impl Op {
    fn dropout(self, x: &Tensor, p: f64, options: DropoutOptions) -> Result<Tensor> {
        ensure!(
            self,
            (0.0..=1.0).contains(&p),
            InvalidArgument,
            "p must be from 0 to 1, and is {p:?}"
        );
        self.drawing(x.device(), options.random, |source| {
            if p == 0.0 || !options.train || x.is_empty() {
                return Ok(x.clone());
            }
            if !FLOATING.contains(&x.dtype()) {
                return Err(self.unsupported(x.dtype()));
            }
            if p == 1.0 {
                return self.mul(Arg::Tensor(x), Arg::Scalar(0.into()));
            }
            if source.is_cuda {
                return self.fused_dropout(x, p, source);
            }
            let kept = self.empty_like(x, TensorOptions::new())?;
            self.draw_from(&kept, Distribution::Bernoulli { p: 1.0 - p }, source)?;
            let factors = self.div(Arg::Tensor(&kept), Arg::Scalar((1.0 - p).into()))?;
            self.mul(Arg::Tensor(x), Arg::Tensor(&factors))
        })
    }

    /// Dropout by a GPU's rules, on either device.
    fn fused_dropout(self, x: &Tensor, p: f64, source: Source) -> Result<Tensor> {
        // A CPU tensor counts as aligned where its storage starts, as one on a GPU is.
        let address = match x.is_cpu() {
            true => x.byte_range().start,
            false => x.data_ptr().addr(),
        };
        let width = match x.is_dense() {
            true => Dropout::width(x.numel() as u64, x.element_size(), address as u64),
            false => 1,
        };
        let packed = if width == 1 { self.contiguous(x)? } else { x.clone() };
        let result = if x.is_cpu() {
            let factors = self.empty_like(&packed, x.dtype().op_math().into())?;
            cpu::borrow(self, [&factors], [None; 0], |[out], []| {
                dispatch!(self, factors.dtype(), [Float, Double], T => {
                    source.sampler().dropout_factors(p, width, out.slice::<T>()).during(self)
                })
            })??;
            self.cast(&self.mul(Arg::Tensor(&packed), Arg::Tensor(&factors))?, x.dtype())?
        } else {
            on_gpu!(self, gpu::dropout(self, &packed, p, width, source))?
        };
        if packed.is_same_view(x) {
            return Ok(result);
        }
        let out = self.empty_like(x, MemoryFormat::Preserve.into())?;
        if out.is_contiguous() {
            return Ok(result);
        }
        self.copy(&out, &result)?;
        Ok(out)
    }
}

#[cfg(feature = "cuda")]
pub(super) mod gpu {
    use super::*;
    use crate::cuda::{Kernels, constants};

    /// It divides the threads of PyTorch's grid, whose blocks have this size.
    const BLOCK: u32 = 256;

    static DROPOUT: Kernels =
        Kernels::new("dropout.hip", include_str!("kernels/dropout.hip"), &["dropout"])
            .with_headers(crate::random::HEADERS)
            .with_dtypes(FLOATING)
            .with_constants(constants![BLOCK])
            .with_variants(&[
                &[("WIDTH", "1")],
                &[("WIDTH", "2")],
                &[("WIDTH", "4")],
                &[("WIDTH", "8")],
            ]);

    pub(in crate::random) static KERNELS: &[&Kernels] = &[&DROPOUT];

    /// `x` is dense, and aligned to `width` elements.
    pub(super) fn dropout(
        op: Op,
        x: &Tensor,
        p: f64,
        width: u32,
        source: Source,
    ) -> Result<Tensor> {
        let (gpu, count, dtype) = (op.launcher(x.device())?, x.numel() as u64, x.dtype());
        let kernel = gpu.variant(&DROPOUT, width.ilog2() as usize, "dropout", dtype)?;
        let out = op.empty_like(x, TensorOptions::new())?;
        let plan = Dropout::new(gpu.gpu_size(source)?, count, p, dtype);
        let reserved = gpu.reserve(source, plan.grid().increment())?;
        // A thread takes four turns at once.
        let rows = plan.grid().rounds().div_ceil(width.into()).min(u16::MAX.into()) as u32;
        // SAFETY: both tensors are `count` packed elements, aligned as the variant needs.
        unsafe {
            gpu.launch(kernel, [plan.grid().threads() / BLOCK, rows], BLOCK)
                .writes(&out)
                .reads(x)
                .arg(count)
                .arg(plan.threshold())
                .scalar(plan.scale(), dtype.op_math())
                .philox(&reserved)
                .run()?;
        }
        Ok(out)
    }
}

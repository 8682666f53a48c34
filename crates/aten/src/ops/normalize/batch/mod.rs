//! batch_norm and instance_norm.

mod channels;
pub(super) mod cpu;
#[cfg(feature = "cuda")]
pub(super) mod gpu;

use self::channels::{Measure, Normalize};
use crate::base::op::{Op, bail, composite, ensure};
use crate::base::shape::Dims;
use crate::tensor::Out;
use crate::{Result, Tensor, is_grad_enabled};

/// The optional arguments of [`Tensor::batch_norm_with`] and [`Tensor::instance_norm_with`].
///
/// Its tensors have an element for each channel, of the input's dtype or, for a 16-bit input, float32.
#[derive(Clone, Copy, Debug)]
pub struct BatchNormOptions<'a> {
    weight: Option<&'a Tensor>,
    bias: Option<&'a Tensor>,
    running: [Option<&'a Tensor>; 2],
    training: Option<bool>,
    momentum: f64,
    eps: f64,
}

impl<'a> BatchNormOptions<'a> {
    /// No weight, no bias, no running statistics, a momentum of 0.1 and an `eps` of 1e-5.
    pub fn new() -> Self {
        Self {
            weight: None,
            bias: None,
            running: [None; 2],
            training: None,
            momentum: 0.1,
            eps: 1e-5,
        }
    }

    /// Multiplies the normalized values by `weight`.
    #[must_use]
    pub fn with_weight(mut self, weight: impl Into<Option<&'a Tensor>>) -> Self {
        self.weight = weight.into();
        self
    }

    /// Adds `bias` last.
    #[must_use]
    pub fn with_bias(mut self, bias: impl Into<Option<&'a Tensor>>) -> Self {
        self.bias = bias.into();
        self
    }

    /// Sets the running mean and variance, which training updates in place and evaluation normalizes by.
    #[must_use]
    #[doc(alias = "running_mean", alias = "running_var")]
    pub fn with_running_stats(
        mut self,
        mean: impl Into<Option<&'a Tensor>>,
        variance: impl Into<Option<&'a Tensor>>,
    ) -> Self {
        self.running = [mean.into(), variance.into()];
        self
    }

    /// With `true` the input is normalized by its own statistics, and with `false` by the running ones.
    /// Unless this is set, only a batch norm that has running statistics uses them.
    #[must_use]
    #[doc(alias = "use_input_stats")]
    pub fn with_training(mut self, training: bool) -> Self {
        self.training = Some(training);
        self
    }

    /// Sets the share that the input's statistics get in the running ones. The variance that goes into
    /// those is the unbiased one.
    #[must_use]
    pub fn with_momentum(mut self, momentum: f64) -> Self {
        self.momentum = momentum;
        self
    }

    /// Sets what is added to the variance.
    #[must_use]
    pub fn with_eps(mut self, eps: f64) -> Self {
        self.eps = eps;
        self
    }

    fn trains(&self) -> bool {
        self.training.unwrap_or(self.running[0].is_none())
    }

    fn check(&self, op: Op, input: &Tensor) -> Result<()> {
        let &[_, channels, ..] = input.sizes() else {
            bail!(op, Shape, "expected sizes [samples, channels, ..], got {:?}", input.sizes());
        };
        let (dtype, [mean, variance]) = (input.dtype(), self.running);
        op.check_floating(dtype)?;
        let names = ["weight", "bias", "running mean", "running variance"];
        for (name, tensor) in names.into_iter().zip([self.weight, self.bias, mean, variance]) {
            let Some(tensor) = tensor else { continue };
            op.check_same_device(input.array(), tensor.array())?;
            let (got, kind) = (tensor.sizes(), tensor.dtype());
            ensure!(
                op,
                got == [channels],
                Shape,
                "expected a {name} of sizes [{channels}], got {got:?}"
            );
            let fits = kind == dtype || kind == dtype.op_math();
            ensure!(op, fits, Dtype, "a {dtype} input cannot take a {kind} {name}");
        }
        ensure!(
            op,
            mean.is_some() == variance.is_some() && (mean.is_some() || self.trains()),
            InvalidArgument,
            "expected both a running mean and a running variance, or neither while training"
        );
        let is_tracked = self.running.into_iter().flatten().any(Tensor::is_tracked);
        ensure!(
            op,
            !is_tracked,
            Autograd,
            "the running statistics have no gradient; `detach` them"
        );
        Ok(())
    }
}

impl Default for BatchNormOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl Tensor {
    /// `(x - mean) / sqrt(variance + eps)` within each channel of `[samples, channels, ..]`. The variance
    /// is the biased one. A channels-last input gives a channels-last result.
    #[track_caller]
    pub fn batch_norm(&self) -> Result<Tensor> {
        self.batch_norm_with(BatchNormOptions::new())
    }

    /// [`batch_norm`](Self::batch_norm) with optional arguments. The running statistics are updated on
    /// the device, so a graph can capture it.
    ///
    /// ```
    /// use aten::{BatchNormOptions, ScalarType::Float, Tensor};
    ///
    /// let x = Tensor::from_slice(&[1.0_f32, 3.0], [2, 1])?;
    /// let (mean, variance) = (aten::zeros([1], Float)?, aten::ones([1], Float)?);
    /// let options = BatchNormOptions::new().with_running_stats(&mean, &variance);
    /// x.batch_norm_with(options.with_training(true).with_momentum(0.5))?;
    /// assert_eq!([mean.item::<f32>()?, variance.item::<f32>()?], [1.0, 1.5]);
    /// # Ok::<(), aten::Error>(())
    /// ```
    #[track_caller]
    pub fn batch_norm_with<'a>(&self, options: impl Into<BatchNormOptions<'a>>) -> Result<Tensor> {
        let options = options.into();
        composite("batch_norm", |op| {
            if self.is_empty() && self.rank() < 2 {
                return self.deep_clone();
            }
            options.check(op, self)?;
            let sizes = self.sizes();
            ensure!(
                op,
                !options.trains() || self.is_empty() || self.numel() > sizes[1],
                Shape,
                "training needs more than one value in each channel, got sizes {sizes:?}"
            );
            Ok(normalize(op, self, options)?.0)
        })
    }

    /// [`batch_norm_with`](Self::batch_norm_with), and the mean of each channel and one over its
    /// deviation. Those have no history, and are empty unless it is training.
    #[track_caller]
    pub fn native_batch_norm<'a>(
        &self,
        options: impl Into<BatchNormOptions<'a>>,
    ) -> Result<(Tensor, Tensor, Tensor)> {
        let options = options.into();
        composite("native_batch_norm", |op| {
            options.check(op, self)?;
            let given = options.weight.or(options.bias).or(options.running[0]).unwrap_or(self);
            let (sizes, dtype) = (self.sizes(), given.dtype());
            let has_values = !options.trains() || !self.is_empty();
            ensure!(op, has_values, Shape, "training needs elements, got sizes {sizes:?}");
            let (y, [mean, variance]) = normalize(op, self, options)?;
            if !options.trains() {
                let none = || crate::empty([0], (dtype, self.device()));
                return Ok((y, none()?, none()?));
            }
            Ok((y, mean.to(dtype)?, (variance + options.eps)?.rsqrt()?.to(dtype)?))
        })
    }

    /// `(x - mean) / sqrt(variance + eps)` within each channel of each sample of
    /// `[samples, channels, length, ..]`.
    #[track_caller]
    pub fn instance_norm(&self) -> Result<Tensor> {
        self.instance_norm_with(BatchNormOptions::new())
    }

    /// [`instance_norm`](Self::instance_norm) with optional arguments. The running statistics follow
    /// the mean of those of the samples.
    #[track_caller]
    pub fn instance_norm_with<'a>(
        &self,
        options: impl Into<BatchNormOptions<'a>>,
    ) -> Result<Tensor> {
        let options = options.into();
        let options = options.with_training(options.training.unwrap_or(true));
        composite("instance_norm", |op| {
            options.check(op, self)?;
            if !options.trains() || self.is_empty() {
                return Ok(normalize(op, &self.contiguous()?, options)?.0);
            }
            let (sizes, wide) = (self.sizes(), self.dtype().op_math());
            ensure!(
                op,
                self.numel() > sizes[0] * sizes[1],
                Shape,
                "training needs more than one value in each channel of a sample, got sizes {sizes:?}"
            );
            // The samples become the channels of one.
            let repeat =
                |given: Option<&Tensor>| given.map(|t| t.to(wide)?.repeat(&sizes[..1])).transpose();
            let (weight, bias) = (repeat(options.weight)?, repeat(options.bias)?);
            let running = [repeat(options.running[0])?, repeat(options.running[1])?];
            let each = options.with_weight(&weight).with_bias(&bias);
            let each = each.with_running_stats(&running[0], &running[1]);
            let (y, _) = normalize(op, &self.reshape([1, sizes[0] * sizes[1], -1])?, each)?;
            for (old, new) in options.running.into_iter().flatten().zip(running.iter().flatten()) {
                old.detach().copy_(&new.view(&sizes[..2])?.mean_with(0)?)?;
            }
            y.view(sizes)
        })
    }
}

/// The result, and the mean and the variance that it was normalized by. The arguments have been checked.
fn normalize(op: Op, x: &Tensor, options: BatchNormOptions<'_>) -> Result<(Tensor, [Tensor; 2])> {
    let BatchNormOptions { weight, bias, running, momentum, eps, .. } = options;
    // Both passes then share one copy of an input that has gaps.
    let x = &x.contiguous_in(x.array().suggested_format())?;
    let training = options.trains();
    let statistics = match running.map(|given| given.map(Tensor::detach)) {
        [Some(mean), Some(variance)] if !training => {
            // A backward pass needs them as they are now, whatever training comes between.
            let is_recorded =
                [Some(x), weight, bias].into_iter().flatten().any(Tensor::requires_grad);
            match is_recorded && is_grad_enabled() {
                true => [mean.deep_clone()?, variance.deep_clone()?],
                false => [mean, variance],
            }
        }
        running => {
            let written = running.each_ref().map(|given| given.as_ref().map(Out));
            op.call(Measure { momentum }, (&x.detach(), written))?.into()
        }
    };
    let [mean, variance] = &statistics;
    let y = op.call(Normalize { training, eps }, (x, [weight, bias], [mean, variance]))?;
    Ok((y, statistics))
}

/// All dimensions but that of the channels.
fn other_dims(x: &Tensor) -> Dims {
    (0..x.dim()).filter(|&dim| dim != 1).collect()
}

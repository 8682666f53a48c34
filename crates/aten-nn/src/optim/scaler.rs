//! [`GradScaler`], which keeps float16 gradients from vanishing.

use aten::pt::Value;
use aten::{Device, Result, ScalarType, Tensor, r#where};
use parking_lot::Mutex;

use super::Optimizer;
use super::gradients::Gradients;
use crate::State;
use crate::base::{call, config, ensure, entry};
use crate::shard::Shard;

config! {
    /// The optional arguments of [`GradScaler::new_with`].
    ScalerConfig {
        /// Sets the first scale, which is 65,536.
        with_init_scale => init_scale: f64 = 65536.0,
        /// Sets what the scale grows by, which is 2.
        with_growth_factor => growth_factor: f64 = 2.0,
        /// Sets what the scale is multiplied by after an overflow, which is 0.5.
        with_backoff_factor => backoff_factor: f64 = 0.5,
        /// Sets how many steps with no overflow come before the scale grows, which is 2,000.
        with_growth_interval => growth_interval: i64 = 2000,
    }
}

/// Multiplies a loss by a large factor so that its float16 gradients do not vanish, and leaves out the steps
/// in which they overflow. The device decides that by itself, so nothing waits and a step can be captured.
///
/// ```
/// use aten::{Device, ScalarType};
/// use aten_nn::optim::{GradScaler, Optimizer, Sgd};
/// use aten_nn::{Linear, Module};
///
/// let model = Linear::new(4, 1)?;
/// let optimizer = Optimizer::new(model.parameters(), Sgd::new(0.1))?;
/// let scaler = GradScaler::new(Device::CPU)?;
///
/// let y = aten::autocast(ScalarType::Half, || model.forward(aten::ones([4], Device::CPU)))?;
/// scaler.scale(&y.to(ScalarType::Float)?)?.backward()?;
/// scaler.step(&optimizer)?;
/// scaler.update()?;
/// assert_eq!(scaler.factor().item::<f32>()?, 32768.0);
/// # Ok::<(), aten::Error>(())
/// ```
#[derive(Debug)]
pub struct GradScaler {
    config: ScalerConfig,
    factor: Tensor,
    /// The steps since the scale last changed.
    streak: Tensor,
    /// Each optimiser's gradients that have been unscaled since the last update.
    checked: Mutex<Vec<Checked>>,
}

#[derive(Debug)]
struct Checked {
    /// The id of the optimiser's first parameter.
    owner: Option<usize>,
    overflowed: Tensor,
    has_stepped: bool,
}

impl GradScaler {
    /// A scaler for losses on `device`.
    #[track_caller]
    pub fn new(device: Device) -> Result<Self> {
        Self::new_with(device, ScalerConfig::new())
    }

    /// [`new`](Self::new) with optional arguments.
    #[track_caller]
    pub fn new_with(device: Device, config: ScalerConfig) -> Result<Self> {
        call("GradScaler::new", || {
            let ScalerConfig { init_scale, growth_factor, backoff_factor, growth_interval } =
                config;
            let valid = init_scale > 0.0 && growth_factor > 1.0 && growth_interval > 0;
            ensure!(
                valid && backoff_factor > 0.0 && backoff_factor < 1.0,
                InvalidArgument,
                "{config:?} is out of range"
            );
            let factor = aten::full([], init_scale, (ScalarType::Float, device))?;
            Ok(Self {
                config,
                factor,
                streak: aten::zeros([], (ScalarType::Long, device))?,
                checked: Mutex::default(),
            })
        })
    }

    /// The present scale, as a float32 tensor that [`update`](Self::update) changes in place.
    #[doc(alias = "get_scale")]
    pub fn factor(&self) -> &Tensor {
        &self.factor
    }

    /// The loss times the scale, to start the backward pass from.
    #[track_caller]
    pub fn scale(&self, loss: &Tensor) -> Result<Tensor> {
        loss * self.factor.to(loss.device())
    }

    /// Divides the optimiser's gradients by the scale, unless that has been done since the last update. Call
    /// it before they are clipped.
    #[track_caller]
    pub fn unscale_(&self, optimizer: &Optimizer) -> Result<()> {
        call("unscale_", || self.with_checked(optimizer, |_| Ok(())))
    }

    /// Unscales the gradients, and takes the optimiser's step unless one of them is not finite.
    #[track_caller]
    pub fn step(&self, optimizer: &Optimizer) -> Result<()> {
        call("step", || {
            self.with_checked(optimizer, |checked| {
                ensure!(
                    !checked.has_stepped,
                    InvalidArgument,
                    "it has stepped already; call `update` after each step"
                );
                optimizer
                    .step_unless(Some(&checked.overflowed))
                    .map(|()| checked.has_stepped = true)
            })
        })
    }

    /// Lowers the scale if a gradient overflowed, and raises it if none has for long enough.
    #[track_caller]
    pub fn update(&self) -> Result<()> {
        call("update", || {
            let (Self { config, factor, streak, .. }, checked) =
                (self, std::mem::take(&mut *self.checked.lock()));
            ensure!(
                !checked.is_empty(),
                InvalidArgument,
                "no step has been taken since the last update"
            );
            let flags = Vec::from_iter(checked.iter().map(|checked| &checked.overflowed));
            let overflowed = aten::stack(&flags, 0)?.any()?;
            let longer = r#where(&overflowed, 0, streak + 1)?;
            let (grows, grown) =
                (longer.ge(config.growth_interval)?, (factor * config.growth_factor)?);
            let kept = r#where(&(&grows & grown.isfinite())?, grown, factor);
            factor.copy_(&r#where(&overflowed, factor * config.backoff_factor, kept)?)?;
            streak.copy_(&r#where(&grows, 0, longer)?).map(drop)
        })
    }

    fn with_checked(
        &self,
        optimizer: &Optimizer,
        work: impl FnOnce(&mut Checked) -> Result<()>,
    ) -> Result<()> {
        let (owner, mut all) = (optimizer.parameters().next().map(Tensor::id), self.checked.lock());
        if let Some(checked) = all.iter_mut().find(|checked| checked.owner == owner) {
            return work(checked);
        }
        let (overflowed, inverse) = (
            aten::zeros([], self.factor.options())?,
            self.factor.to(ScalarType::Double)?.reciprocal()?,
        );
        Gradients::of(optimizer.parameters()).scale(&inverse, Some(&overflowed))?;
        // The ranks that share a parameter take a step together, or leave it out together.
        for shard in Shard::by_group(optimizer.parameters()).into_iter().filter_map(|set| set.0) {
            overflowed.copy_(&shard.numbers_of_all(&overflowed)?.max()?)?;
        }
        work(all.push_mut(Checked { owner, overflowed, has_stepped: false }))
    }
}

/// The value is PyTorch's `state_dict`. Loading takes the scale and its progress, and keeps the settings.
impl State for GradScaler {
    fn to_value(&self) -> Result<Value> {
        Ok(Value::dict([
            ("scale", Value::from(self.factor.item::<f64>()?)),
            ("growth_factor", self.config.growth_factor.into()),
            ("backoff_factor", self.config.backoff_factor.into()),
            ("growth_interval", self.config.growth_interval.into()),
            ("_growth_tracker", self.streak.item::<i64>()?.into()),
        ]))
    }

    fn check(&self, value: &Value) -> Result<()> {
        call("GradScaler", || read(value).map(drop))
    }

    fn restore(&self, value: &Value) -> Result<()> {
        let (factor, streak) = call("GradScaler", || read(value))?;
        self.factor.fill_(factor).and(self.streak.fill_(streak)).map(drop)
    }
}

fn read(value: &Value) -> Result<(f64, i64)> {
    Ok((entry(value, "scale", Value::as_f64)?, entry(value, "_growth_tracker", Value::as_i64)?))
}

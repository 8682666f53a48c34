//! Making parameters, and giving them PyTorch's initial values from the same seed.
//!
//! The functions that end in `_` fill a tensor in place from its device's default generator, and record no
//! history.
//!
//! ```
//! use aten_nn::{Linear, init};
//!
//! let layer = Linear::new(8, 8)?;
//! init::normal_(&layer.weight, 0.0, 0.02)?;
//!
//! // This one is for weights that are about to be loaded.
//! let layer = init::with_options(aten::ScalarType::BFloat16, || init::skip(|| Linear::new(8, 8)))?;
//! assert_eq!(layer.weight.dtype(), aten::ScalarType::BFloat16);
//! # Ok::<(), aten::Error>(())
//! ```

use std::cell::Cell;
use std::f64::consts::SQRT_2;

use aten::{Result, ScalarType, Tensor, TensorOptions};

use crate::base::{call, ensure};

#[derive(Clone, Copy)]
struct Setting {
    options: TensorOptions,
    skips: bool,
}

thread_local! {
    static SETTING: Cell<Setting> = const { Cell::new(Setting { options: TensorOptions::new(), skips: false }) };
}

impl Setting {
    fn scope<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Setting);

        impl Drop for Restore {
            fn drop(&mut self) {
                SETTING.set(self.0);
            }
        }

        let _restore = Restore(SETTING.replace(self));
        work()
    }
}

/// Runs `work` with its [`parameter`]s made on this device and in this dtype. A GPU draws other initial
/// values than the CPU, as in PyTorch.
pub fn with_options<T>(options: impl Into<TensorOptions>, work: impl FnOnce() -> T) -> T {
    let outer = SETTING.get();
    Setting { options: outer.options.merge_in(options.into()), ..outer }.scope(work)
}

/// Runs `work` with this module's random fills left out, so a large model costs no time before it is
/// loaded. Its weights have unspecified values until then, and no generator moves.
#[doc(alias = "skip_init", alias = "meta")]
pub fn skip<T>(work: impl FnOnce() -> T) -> T {
    Setting { skips: true, ..SETTING.get() }.scope(work)
}

/// The device and dtype that [`with_options`] has set, for making a module's buffers.
pub fn options() -> TensorOptions {
    SETTING.get().options
}

/// A leaf that requires a gradient, with unspecified values.
#[track_caller]
pub fn parameter(sizes: impl AsRef<[i64]>) -> Result<Tensor> {
    aten::empty(sizes, options().with_requires_grad(true))
}

/// Lets `fill` draw the tensor's values, unless that is being skipped.
#[track_caller]
fn draw(
    name: &'static str,
    tensor: &Tensor,
    fill: impl FnOnce(&Tensor) -> Result<&Tensor>,
) -> Result<()> {
    call(name, || match SETTING.get().skips || tensor.numel() == 0 {
        true => Ok(()),
        false => fill(&tensor.detach()).map(drop),
    })
}

/// Sets every element to `value`.
#[track_caller]
pub fn constant_(tensor: &Tensor, value: f64) -> Result<()> {
    tensor.detach().fill_(value).map(drop)
}

/// Sets every element to zero.
#[track_caller]
pub fn zeros_(tensor: &Tensor) -> Result<()> {
    constant_(tensor, 0.0)
}

/// Sets every element to one.
#[track_caller]
pub fn ones_(tensor: &Tensor) -> Result<()> {
    constant_(tensor, 1.0)
}

/// Gives a matrix ones on its diagonal, and zeros elsewhere.
#[track_caller]
pub fn eye_(matrix: &Tensor) -> Result<()> {
    matrix.shape::<2>()?;
    matrix.detach().fill_(1)?.tril_(0)?.triu_(0).map(drop)
}

/// Draws uniformly from `low` to `high`.
#[track_caller]
pub fn uniform_(tensor: &Tensor, low: f64, high: f64) -> Result<()> {
    draw("uniform_", tensor, |tensor| tensor.uniform_(low, high))
}

/// Draws from a normal distribution.
#[track_caller]
pub fn normal_(tensor: &Tensor, mean: f64, std: f64) -> Result<()> {
    draw("normal_", tensor, |tensor| tensor.normal_(mean, std))
}

/// Draws from the part of a normal distribution from `low` to `high`, which PyTorch sets to -2 and 2.
#[track_caller]
pub fn trunc_normal_(tensor: &Tensor, mean: f64, std: f64, low: f64, high: f64) -> Result<()> {
    let level = |x: f64| 2.0 * ((1.0 + libm::erf((x - mean) / std / SQRT_2)) / 2.0) - 1.0;
    draw("trunc_normal_", tensor, |tensor| {
        let levels = tensor.uniform_(level(low), level(high))?.to(ScalarType::Double)?;
        tensor.copy_(&levels.erfinv()?)?.mul_(std * SQRT_2)?.add_(mean)?.clamp_(low, high)
    })
}

/// What follows a layer, which decides the spread of its initial weights.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Nonlinearity {
    /// None, or a sigmoid.
    Linear,
    /// The hyperbolic tangent.
    Tanh,
    /// The rectifier.
    Relu,
    /// The leaky rectifier with this slope.
    LeakyRelu(f64),
    /// The scaled exponential linear unit.
    Selu,
}

impl Nonlinearity {
    /// The factor that keeps the variance of a signal.
    #[doc(alias = "calculate_gain")]
    pub fn gain(self) -> f64 {
        match self {
            Self::Linear => 1.0,
            Self::Tanh => 5.0 / 3.0,
            Self::Relu => SQRT_2,
            Self::LeakyRelu(slope) => (2.0 / (1.0 + slope * slope)).sqrt(),
            Self::Selu => 0.75,
        }
    }
}

/// The pass whose variance a Kaiming initialisation keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fan {
    /// The forward pass, by the number of inputs. This is PyTorch's default.
    In,
    /// The backward pass, by the number of outputs.
    Out,
}

/// The numbers of inputs and of outputs of a weight `[outputs, inputs, ..]`.
fn fans(weight: &Tensor) -> Result<[f64; 2]> {
    let sizes = weight.sizes();
    ensure!(sizes.len() >= 2, Shape, "expected at least two dimensions, got sizes {sizes:?}");
    Ok([1, 0].map(|dim| (sizes[dim] * sizes[2..].iter().product::<i64>()) as f64))
}

fn xavier(weight: &Tensor, gain: f64) -> Result<f64> {
    Ok(gain * (2.0 / fans(weight)?.iter().sum::<f64>()).sqrt())
}

fn kaiming(weight: &Tensor, fan: Fan, nonlinearity: Nonlinearity) -> Result<f64> {
    Ok(nonlinearity.gain() / fans(weight)?[fan as usize].sqrt())
}

fn uniform_with_std(weight: &Tensor, std: f64) -> Result<&Tensor> {
    weight.uniform_(-(3.0_f64.sqrt() * std), 3.0_f64.sqrt() * std)
}

/// Draws uniformly with the deviation `gain * sqrt(2 / (inputs + outputs))`.
#[track_caller]
pub fn xavier_uniform_(weight: &Tensor, gain: f64) -> Result<()> {
    draw("xavier_uniform_", weight, |weight| uniform_with_std(weight, xavier(weight, gain)?))
}

/// Like [`xavier_uniform_`], from a normal distribution.
#[track_caller]
pub fn xavier_normal_(weight: &Tensor, gain: f64) -> Result<()> {
    draw("xavier_normal_", weight, |weight| weight.normal_(0.0, xavier(weight, gain)?))
}

/// Draws uniformly with the deviation `gain / sqrt(fan)`.
#[track_caller]
pub fn kaiming_uniform_(weight: &Tensor, fan: Fan, nonlinearity: Nonlinearity) -> Result<()> {
    draw("kaiming_uniform_", weight, |weight| {
        uniform_with_std(weight, kaiming(weight, fan, nonlinearity)?)
    })
}

/// Like [`kaiming_uniform_`], from a normal distribution.
#[track_caller]
pub fn kaiming_normal_(weight: &Tensor, fan: Fan, nonlinearity: Nonlinearity) -> Result<()> {
    draw("kaiming_normal_", weight, |weight| {
        weight.normal_(0.0, kaiming(weight, fan, nonlinearity)?)
    })
}

/// Draws a matrix whose rows, or whose columns if those are fewer, are orthogonal and have the length
/// `gain`. Dimensions after the first count as one.
#[track_caller]
pub fn orthogonal_(weight: &Tensor, gain: f64) -> Result<()> {
    draw("orthogonal_", weight, |weight| {
        fans(weight)?;
        let (rows, columns) = (weight.sizes()[0], weight.numel() / weight.sizes()[0]);
        let matrix = aten::randn([rows, columns], weight.options())?.to(ScalarType::Double)?;
        let vectors = if rows < columns { matrix.clone() } else { matrix.t()? };
        // Gram and Schmidt's steps give the Q of the QR decomposition whose R has a positive diagonal.
        for done in 0..rows.min(columns) {
            let (next, rest) = (vectors.select(0, done)?, vectors.slice(0, done + 1..)?);
            next.div_(next.vector_norm())?;
            rest.sub_(rest.matmul(&next)?.unsqueeze(1)? * &next)?;
        }
        weight.copy_(&matrix.view(weight.sizes())?)?.mul_(gain)
    })
}

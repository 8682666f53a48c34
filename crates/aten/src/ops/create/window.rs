//! Windows, which taper a signal's frames before a Fourier transform.

use std::f64::consts::PI;

use crate::base::op::{Op, ensure};
use crate::special::i0e;
use crate::{Result, Tensor, TensorOptions};

/// The optional arguments of a window, such as [`hann_window_with`].
#[derive(Clone, Copy, Debug)]
pub struct WindowOptions {
    periodic: bool,
}

impl WindowOptions {
    /// A periodic window, as spectra need.
    pub fn new() -> Self {
        Self { periodic: true }
    }

    /// With `false` the window is symmetric, as filters need. A periodic window is the symmetric one
    /// of one more point, without its last.
    #[must_use]
    #[doc(alias = "sym")]
    pub fn with_periodic(mut self, periodic: bool) -> Self {
        self.periodic = periodic;
        self
    }

    /// The window that `shape` makes of the positions from 0, given the span of a symmetric window.
    fn make(
        self,
        op: Op,
        length: i64,
        options: TensorOptions,
        shape: &dyn Fn(Tensor, f64) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let dtype = options.dtype();
        op.check_floating(dtype)?;
        ensure!(op, length >= 0, Shape, "the length cannot be {length}");
        op.composite(|| {
            Tensor::made_with(op, options.with_dtype(dtype), |options| {
                if length <= 1 {
                    return crate::ones([length], options);
                }
                let positions = crate::arange(length, (dtype.op_math(), options.device()))?;
                shape(positions, (length - i64::from(!self.periodic)) as f64)?.to(options)
            })
        })
    }
}

impl Default for WindowOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// The optional arguments of [`hamming_window_with`]. It converts from [`WindowOptions`].
#[derive(Clone, Copy, Debug)]
pub struct HammingOptions {
    window: WindowOptions,
    alpha: f64,
    beta: f64,
}

impl HammingOptions {
    /// A periodic window with an `alpha` of 0.54 and a `beta` of 0.46.
    pub fn new() -> Self {
        WindowOptions::new().into()
    }

    /// Sets the constant term.
    #[must_use]
    pub fn with_alpha(mut self, alpha: f64) -> Self {
        self.alpha = alpha;
        self
    }

    /// Sets the factor of the cosine.
    #[must_use]
    pub fn with_beta(mut self, beta: f64) -> Self {
        self.beta = beta;
        self
    }

    fn make(self, op: Op, length: i64, options: TensorOptions) -> Result<Tensor> {
        self.window.make(op, length, options, &|n, span| {
            n.mul_(2.0 * PI / span)?.cos_()?.mul_(-self.beta)?.add_(self.alpha).cloned()
        })
    }
}

impl Default for HammingOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<WindowOptions> for HammingOptions {
    fn from(window: WindowOptions) -> Self {
        Self { window, alpha: 0.54, beta: 0.46 }
    }
}

/// The raised cosine `sin²(πn / length)`. Like every window, it is 1 if it has only one point.
///
/// ```
/// let window = aten::hann_window(2, aten::ScalarType::Float)?;
/// assert_eq!(window.to_vec::<f32>()?, [0.0, 1.0]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn hann_window(length: i64, options: impl Into<TensorOptions>) -> Result<Tensor> {
    hann_window_with(length, options, WindowOptions::new())
}

/// [`hann_window`] with optional arguments.
#[track_caller]
pub fn hann_window_with(
    length: i64,
    options: impl Into<TensorOptions>,
    how: impl Into<WindowOptions>,
) -> Result<Tensor> {
    let how = HammingOptions { window: how.into(), alpha: 0.5, beta: 0.5 };
    how.make(Op::new("hann_window"), length, options.into())
}

/// The window `alpha - beta cos(2πn / length)`.
#[track_caller]
pub fn hamming_window(length: i64, options: impl Into<TensorOptions>) -> Result<Tensor> {
    hamming_window_with(length, options, HammingOptions::new())
}

/// [`hamming_window`] with optional arguments.
#[track_caller]
pub fn hamming_window_with(
    length: i64,
    options: impl Into<TensorOptions>,
    how: impl Into<HammingOptions>,
) -> Result<Tensor> {
    how.into().make(Op::new("hamming_window"), length, options.into())
}

/// The triangle that rises from 0 to 1, and falls again.
#[track_caller]
pub fn bartlett_window(length: i64, options: impl Into<TensorOptions>) -> Result<Tensor> {
    bartlett_window_with(length, options, WindowOptions::new())
}

/// [`bartlett_window`] with optional arguments.
#[track_caller]
pub fn bartlett_window_with(
    length: i64,
    options: impl Into<TensorOptions>,
    how: impl Into<WindowOptions>,
) -> Result<Tensor> {
    how.into().make(Op::new("bartlett_window"), length, options.into(), &|n, span| {
        let rising = n.mul_(2.0 / span)?;
        rising.minimum(2 - rising)
    })
}

/// The window `0.42 - 0.5 cos(2πn / length) + 0.08 cos(4πn / length)`.
#[track_caller]
pub fn blackman_window(length: i64, options: impl Into<TensorOptions>) -> Result<Tensor> {
    blackman_window_with(length, options, WindowOptions::new())
}

/// [`blackman_window`] with optional arguments.
#[track_caller]
pub fn blackman_window_with(
    length: i64,
    options: impl Into<TensorOptions>,
    how: impl Into<WindowOptions>,
) -> Result<Tensor> {
    how.into().make(Op::new("blackman_window"), length, options.into(), &|n, span| {
        let angle = n.mul_(2.0 * PI / span)?;
        (angle * 2)?.cos_()?.mul_(0.08)?.sub_(angle.cos()? * 0.5)?.add_(0.42).cloned()
    })
}

/// The optional arguments of [`kaiser_window_with`]. It converts from [`WindowOptions`].
#[derive(Clone, Copy, Debug)]
pub struct KaiserOptions {
    window: WindowOptions,
    beta: f64,
}

impl KaiserOptions {
    /// A periodic window with a `beta` of 12.
    pub fn new() -> Self {
        WindowOptions::new().into()
    }

    /// Sets how narrow the window is. With 0 it is flat.
    #[must_use]
    pub fn with_beta(mut self, beta: f64) -> Self {
        self.beta = beta;
        self
    }
}

impl Default for KaiserOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<WindowOptions> for KaiserOptions {
    fn from(window: WindowOptions) -> Self {
        Self { window, beta: 12.0 }
    }
}

/// The window `I₀(beta √(1 - x²)) / I₀(beta)`, for `x` from -1 to 1.
#[track_caller]
pub fn kaiser_window(length: i64, options: impl Into<TensorOptions>) -> Result<Tensor> {
    kaiser_window_with(length, options, KaiserOptions::new())
}

/// [`kaiser_window`] with optional arguments.
#[track_caller]
pub fn kaiser_window_with(
    length: i64,
    options: impl Into<TensorOptions>,
    how: impl Into<KaiserOptions>,
) -> Result<Tensor> {
    let KaiserOptions { window, beta } = how.into();
    window.make(Op::new("kaiser_window"), length, options.into(), &|n, span| {
        // The scaled Bessel function does not overflow, whatever `beta` is.
        let peak = crate::full([], beta.abs(), n.options())?;
        let height = ((span - &n)?.mul_(&n)?.sqrt_()? * (2.0 * beta.abs() / span))?;
        i0e(&height)? / i0e(&peak) * (&height - &peak)?.exp()?
    })
}

//! The short-time transform: the spectra of a signal's overlapping frames.

use super::transform::resized;
use super::{FftOptions, Normalization, fft_with, ifft_with, irfft_with, rfft_with};
use crate::base::dispatch::is_continuous;
use crate::base::op::{Op, bail, composite, ensure};
use crate::tensor::Precision;
use crate::{PadMode, Result, Tensor};

/// The least sum of a window's overlapping squares that [`istft`] divides by.
const LEAST_OVERLAP: f64 = 1e-11;

/// The optional arguments of [`stft_with`].
#[derive(Clone, Copy, Debug)]
pub struct StftOptions<'a> {
    hop_length: Option<i64>,
    win_length: Option<i64>,
    window: Option<&'a Tensor>,
    center: bool,
    pad_mode: Option<PadMode>,
    normalized: bool,
    onesided: Option<bool>,
    align_to_window: bool,
}

impl<'a> StftOptions<'a> {
    /// Centred frames that are a quarter of their length apart, with no window.
    pub fn new() -> Self {
        Self {
            hop_length: None,
            win_length: None,
            window: None,
            center: true,
            pad_mode: None,
            normalized: false,
            onesided: None,
            align_to_window: false,
        }
    }

    /// Sets the distance between frames.
    #[must_use]
    pub fn with_hop_length(mut self, hop_length: i64) -> Self {
        self.hop_length = Some(hop_length);
        self
    }

    /// Makes the window shorter than a frame. It lies in the middle, with zeros on both sides.
    #[must_use]
    pub fn with_win_length(mut self, win_length: i64) -> Self {
        self.win_length = Some(win_length);
        self
    }

    /// Multiplies each frame by a vector, such as a [`hann_window`](crate::hann_window).
    #[must_use]
    pub fn with_window(mut self, window: impl Into<Option<&'a Tensor>>) -> Self {
        self.window = window.into();
        self
    }

    /// With `false`, frame `t` starts at sample `t * hop_length`. Otherwise that is its middle, and
    /// the signal is padded by half a frame at each end.
    #[must_use]
    pub fn with_center(mut self, center: bool) -> Self {
        self.center = center;
        self
    }

    /// Sets how the signal is padded. Otherwise it is reflected for centred frames, and gets zeros for
    /// those that are aligned to the window.
    #[must_use]
    pub fn with_pad_mode(mut self, pad_mode: PadMode) -> Self {
        self.pad_mode = Some(pad_mode);
        self
    }

    /// Divides each spectrum by the square root of a frame's length.
    #[must_use]
    pub fn with_normalized(mut self, normalized: bool) -> Self {
        self.normalized = normalized;
        self
    }

    /// Sets whether a spectrum has only its first `n_fft / 2 + 1` values. Otherwise it does if the
    /// signal and the window are real.
    #[must_use]
    pub fn with_onesided(mut self, onesided: bool) -> Self {
        self.onesided = Some(onesided);
        self
    }

    /// For frames that are not centred, starts a short window at sample `t * hop_length`, and not its
    /// frame.
    #[must_use]
    pub fn with_align_to_window(mut self, align_to_window: bool) -> Self {
        self.align_to_window = align_to_window;
        self
    }

    /// The checked distance between frames, and the length of the window.
    fn lengths(&self, op: Op, input: &Tensor, n_fft: i64) -> Result<[i64; 2]> {
        let (hop, width) = (self.hop_length.unwrap_or(n_fft / 4), self.win_length.unwrap_or(n_fft));
        ensure!(
            op,
            hop > 0 && (1..=n_fft).contains(&width),
            InvalidArgument,
            "expected 0 < hop_length and 0 < win_length <= n_fft, got a hop_length of {hop}, a \
             win_length of {width} and an n_fft of {n_fft}"
        );
        if let Some(window) = self.window {
            op.check_same_device(input.array(), window.array())?;
            let sizes = window.sizes();
            ensure!(
                op,
                sizes == [width],
                Shape,
                "expected a window of sizes [{width}], got {sizes:?}"
            );
        }
        Ok([hop, width])
    }

    /// The window, or one of ones for `like`, with the length of a frame.
    fn full_window(&self, like: &Tensor, n_fft: i64, width: i64) -> Result<Tensor> {
        let window = match self.window {
            Some(window) => window.clone(),
            None => crate::ones([width], (like.dtype().to_real(), like.device()))?,
        };
        if width == n_fft { Ok(window) } else { window.constant_pad_nd(halves(n_fft - width), 0) }
    }

    fn of_a_frame(&self, n_fft: i64) -> FftOptions {
        let norm = if self.normalized { Normalization::Ortho } else { Normalization::Backward };
        FftOptions::from(norm).with_length(n_fft)
    }
}

impl Default for StftOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

/// The optional arguments of [`istft_with`]. It converts from the [`StftOptions`] that made the spectra.
#[derive(Clone, Copy, Debug, Default)]
pub struct IstftOptions<'a> {
    frames: StftOptions<'a>,
    length: Option<i64>,
    return_complex: bool,
}

impl IstftOptions<'_> {
    /// The inverse of [`stft`], for a real signal.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cuts the signal to this length, or pads it with zeros.
    #[must_use]
    pub fn with_length(mut self, length: i64) -> Self {
        self.length = Some(length);
        self
    }

    /// Gives a complex signal, which needs whole spectra.
    #[must_use]
    pub fn with_return_complex(mut self, return_complex: bool) -> Self {
        self.return_complex = return_complex;
        self
    }
}

impl<'a> From<StftOptions<'a>> for IstftOptions<'a> {
    fn from(frames: StftOptions<'a>) -> Self {
        Self { frames, length: None, return_complex: false }
    }
}

/// The spectra of frames of `n_fft` samples. A signal of sizes `[time]` or `[batch, time]` gives a complex
/// tensor of `[frequencies, frames]` or `[batch, frequencies, frames]`.
///
/// This is the power spectrogram that Whisper's mel filters take:
///
/// ```
/// use aten::fft::{self, StftOptions};
///
/// let audio = aten::randn([16_000], aten::Device::CPU)?;
/// let window = aten::hann_window(400, audio.options())?;
/// let frames = StftOptions::new().with_hop_length(160).with_window(&window);
/// let power = fft::stft_with(&audio, 400, frames)?.slice(-1, ..-1)?.abs()?.square()?;
/// assert_eq!(power.sizes(), [201, 100]);
/// # Ok::<(), aten::Error>(())
/// ```
#[track_caller]
pub fn stft(input: &Tensor, n_fft: i64) -> Result<Tensor> {
    stft_with(input, n_fft, StftOptions::new())
}

/// [`stft`] with optional arguments.
#[track_caller]
pub fn stft_with<'a>(
    input: &Tensor,
    n_fft: i64,
    options: impl Into<StftOptions<'a>>,
) -> Result<Tensor> {
    let (op, options) = (Op::new("stft"), options.into());
    let input = Precision::FullOnCpu.cast(op, input)?;
    op.composite(|| {
        let (dtype, sizes) = (input.dtype(), input.sizes());
        ensure!(op, is_continuous(dtype), Dtype, "expected floats or complex numbers, got {dtype}");
        let is_signal = matches!(sizes.len(), 1 | 2);
        ensure!(op, is_signal, Shape, "expected sizes [time] or [batch, time], got {sizes:?}");
        let [hop, width] = options.lengths(op, &input, n_fft)?;
        let pad = |widths: [i64; 2], mode| {
            input.unsqueeze(0)?.pad_with(widths, options.pad_mode.unwrap_or(mode))?.squeeze(0)
        };
        let signal = match (options.center, options.align_to_window) {
            (false, false) => input.clone().into_owned(),
            (false, true) => pad(halves(n_fft - width), PadMode::Constant)?,
            (true, false) => pad([n_fft / 2; 2], PadMode::Reflect)?,
            (true, true) => bail!(op, InvalidArgument, "centred frames cannot align to the window"),
        };
        let mut frames = signal.unfold(-1, n_fft, hop)?;
        if options.window.is_some() || width < n_fft {
            frames = (frames * options.full_window(&signal, n_fft, width))?;
        }
        let spectra = match options.onesided.unwrap_or(!frames.dtype().is_complex()) {
            true => rfft_with(&frames, options.of_a_frame(n_fft)),
            false => fft_with(&frames, options.of_a_frame(n_fft)),
        };
        spectra?.transpose(-2, -1)
    })
}

/// The signal whose [`stft`] is nearest to `input`. It is an error if some sample has next to no weight
/// in any window.
#[track_caller]
pub fn istft(input: &Tensor, n_fft: i64) -> Result<Tensor> {
    istft_with(input, n_fft, IstftOptions::new())
}

/// [`istft`] with optional arguments. Unless they say, the number of frequencies tells whether the
/// spectra are one-sided. Frames that were aligned to the window are refused.
#[track_caller]
pub fn istft_with<'a>(
    input: &Tensor,
    n_fft: i64,
    options: impl Into<IstftOptions<'a>>,
) -> Result<Tensor> {
    let IstftOptions { frames: options, length, return_complex } = options.into();
    composite("istft", |op| {
        let (dtype, sizes) = (input.dtype(), input.sizes());
        ensure!(op, dtype.is_complex(), Dtype, "expected a complex tensor, got one of {dtype}");
        let ([bins @ (1..), count @ (1..)] | [(1..), bins @ (1..), count @ (1..)]) = *sizes else {
            bail!(
                op,
                Shape,
                "expected [frequencies, frames] or a batch of them, got sizes {sizes:?}"
            );
        };
        let [hop, width] = options.lengths(op, input, n_fft)?;
        ensure!(op, hop <= width, InvalidArgument, "a hop of {hop} skips past a window of {width}");
        ensure!(op, !options.align_to_window, InvalidArgument, "frames cannot align to the window");
        let onesided = options.onesided.unwrap_or(bins != n_fft);
        let wanted = if onesided { n_fft / 2 + 1 } else { n_fft };
        ensure!(op, bins == wanted, Shape, "expected {wanted} frequencies, got sizes {sizes:?}");

        let (window, spectra) =
            (options.full_window(input, n_fft, width)?, input.transpose(-2, -1)?);
        let frames = if return_complex {
            ensure!(op, !onesided, InvalidArgument, "a complex signal needs whole spectra");
            ifft_with(&spectra, options.of_a_frame(n_fft))?
        } else {
            ensure!(op, !window.dtype().is_complex(), Dtype, "a real signal needs a real window");
            irfft_with(&spectra, options.of_a_frame(n_fft))?
        };
        let sums = overlap_add(&(frames * &window)?, hop)?;
        let weights = overlap_add(&window.square()?.expand([count, n_fft])?, hop)?;

        let (start, total) = (if options.center { n_fft / 2 } else { 0 }, weights.numel());
        let length = length.unwrap_or(total - 2 * start);
        ensure!(op, length > 0, Shape, "sizes {sizes:?} would give a signal of {length} samples");
        let [sums, weights] =
            [sums, weights].map(|x| x.narrow(-1, start, length.min(total - start)));
        let (sums, weights) = (sums?, weights?);
        ensure!(
            op,
            !weights.abs()?.lt(LEAST_OVERLAP)?.any()?.item::<bool>()?,
            InvalidArgument,
            "the windows leave a sample with a weight below {LEAST_OVERLAP:e}; overlap them more, or \
             centre the frames"
        );
        resized((sums / weights)?, sizes.len() - 2, length)
    })
}

/// A width of padding, shared between two sides.
fn halves(width: i64) -> [i64; 2] {
    [width / 2, width - width / 2]
}

/// Adds up the rows of matrices, with each row `hop` further on than the one before.
///
/// Rows are cut into pieces of `hop`, and the pieces at each place in a row are joined into a layer. Read
/// with a stride that is one piece too short, each layer lies one piece further on, ready to be summed.
fn overlap_add(frames: &Tensor, hop: i64) -> Result<Tensor> {
    let (count, width) = (frames.size(-2)?, frames.size(-1)?);
    let layers = (width - 1) / hop + 1;
    let pieces =
        resized(frames.clone(), frames.rank() - 1, layers * hop)?.unflatten(-1, [layers, hop])?;
    let spaced =
        pieces.transpose(-3, -2)?.constant_pad_nd([0, 0, 0, layers], 0)?.flatten(-3, -1)?;
    let stride = (count + layers - 1) * hop;
    let skewed = spaced.narrow(-1, 0, layers * stride)?.unflatten(-1, [layers, stride])?;
    skewed.sum_with(-2)?.narrow(-1, 0, (count - 1) * hop + width)
}

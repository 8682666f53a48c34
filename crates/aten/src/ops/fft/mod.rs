//! Discrete Fourier transforms, as in `torch.fft`.
//!
//! ```
//! use aten::{Complex, fft};
//!
//! let x = aten::tensor([1.0, 2.0, 3.0, 4.0], aten::Device::CPU)?;
//! let spectrum = fft::rfft(&x)?;
//! assert_eq!(spectrum.to_vec::<Complex<f32>>()?[1], Complex::new(-2.0, 2.0));
//! assert!(fft::irfft(&spectrum)?.allclose(&x)?);
//! # Ok::<(), aten::Error>(())
//! ```
//!
//! | from | to | forward | inverse |
//! | --- | --- | --- | --- |
//! | anything | a whole spectrum | [`fft`] | [`ifft`] |
//! | real numbers | the half that is not redundant | [`rfft`] | [`ihfft`] |
//! | such a half | real numbers | [`hfft`] | [`irfft`] |
//!
//! Each has a form for two dimensions and one for any number, and all have gradients. Any length is
//! fast, and those with small prime factors are the fastest. Integers and bools become the default
//! dtype. As in PyTorch, bfloat16 is refused, and so is float16 on the CPU.
//!
//! An NVIDIA GPU uses cuFFT. Without that, a tensor on a GPU is transformed by the host, which waits for
//! the GPU and is an error in a capture.

mod cpu;
mod frequency;
#[cfg(feature = "cuda")]
mod gpu;
mod options;
mod short_time;
mod transform;

pub use self::frequency::{
    FrequencyOptions, ShiftOptions, fftfreq, fftfreq_with, fftshift, fftshift_with, ifftshift,
    ifftshift_with, rfftfreq, rfftfreq_with,
};
#[cfg(feature = "cuda")]
pub(super) use self::gpu::WEIGH;
pub use self::options::{FftOptions, FftnOptions, Normalization};
pub use self::short_time::{IstftOptions, StftOptions, istft, istft_with, stft, stft_with};
use self::transform::{Kind, transform};
use crate::base::op::Op;
use crate::{Result, Tensor};
use rustfft::FftDirection::{Forward, Inverse};

/// Defines a transform over one dimension, over two and over any number, each with its `_with` twin.
macro_rules! transforms {
    ($($(#[$doc:meta])+ $kind:ident $direction:ident:
       $one:ident $one_with:ident, $two:ident $two_with:ident, $all:ident $all_with:ident;)+) => {$(
        transforms!(@pair $(#[$doc])+ $one $one_with, FftOptions::along_one, $kind $direction);
        transforms!(
            @pair
            #[doc = concat!("[`", stringify!($one), "`] over the last two dimensions.")]
            $two $two_with, FftnOptions::along_two, $kind $direction
        );
        transforms!(
            @pair
            #[doc = concat!("[`", stringify!($one), "`] over every dimension.")]
            $all $all_with, FftnOptions::along_any, $kind $direction
        );
    )+};
    (@pair $(#[$doc:meta])+ $name:ident $with:ident, $Options:ident::$along:ident,
     $kind:ident $direction:ident) => {
        $(#[$doc])+
        #[track_caller]
        pub fn $name(input: &Tensor) -> Result<Tensor> {
            $with(input, $Options::new())
        }

        #[doc = concat!("[`", stringify!($name), "`] with optional arguments.")]
        #[track_caller]
        pub fn $with(input: &Tensor, options: impl Into<$Options>) -> Result<Tensor> {
            let op = Op::new(stringify!($name));
            transform(op, input, Kind::$kind, $direction, &options.into().$along(op, input.rank())?)
        }
    };
}

transforms! {
    /// The spectrum along the last dimension: `X[k] = Σ x[j] exp(-2πi jk / n)`.
    Whole Forward: fft fft_with, fft2 fft2_with, fftn fftn_with;
    /// The inverse of [`fft`].
    Whole Inverse: ifft ifft_with, ifft2 ifft2_with, ifftn ifftn_with;
    /// The first `n / 2 + 1` values of the [`fft`] of real numbers. The rest are their conjugates.
    FromReal Forward: rfft rfft_with, rfft2 rfft2_with, rfftn rfftn_with;
    /// The inverse of [`rfft`]. The result has an even length unless the options give one. Imaginary
    /// parts that the spectrum of real numbers cannot have are ignored.
    ToReal Inverse: irfft irfft_with, irfft2 irfft2_with, irfftn irfftn_with;
    /// The real spectrum of a signal whose second half is the mirrored conjugate of its first, which is
    /// given. Lengths are as for [`irfft`].
    ToReal Forward: hfft hfft_with, hfft2 hfft2_with, hfftn hfftn_with;
    /// The inverse of [`hfft`].
    FromReal Inverse: ihfft ihfft_with, ihfft2 ihfft2_with, ihfftn ihfftn_with;
}

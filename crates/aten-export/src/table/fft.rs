//! Fourier transforms.

use aten::fft::{
    self, FftOptions, FftnOptions, FrequencyOptions, IstftOptions, Normalization, ShiftOptions,
    StftOptions,
};
use aten::{Error, ErrorKind, Result, Tensor, TensorOptions};

use super::Table;
use super::image::pad_mode;

fn invalid<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

fn named(norm: &str) -> Result<Normalization> {
    match norm {
        "backward" => Ok(Normalization::Backward),
        "forward" => Ok(Normalization::Forward),
        "ortho" => Ok(Normalization::Ortho),
        _ => invalid(format!("there is no normalisation {norm:?}")),
    }
}

/// The core overloads number the divisor: 1, the root of the number of points, or that number.
fn numbered(dims: &[i64], normalization: i64, forward: bool) -> Result<FftnOptions> {
    let norm = match (normalization, forward) {
        (0, true) | (2, false) => Normalization::Backward,
        (0, false) | (2, true) => Normalization::Forward,
        (1, _) => Normalization::Ortho,
        _ => return invalid(format!("there is no normalisation {normalization}")),
    };
    Ok(FftnOptions::from(norm).with_dims(dims))
}

fn frames(
    [hop_length, win_length]: [Option<i64>; 2],
    window: Option<&Tensor>,
    center: bool,
    normalized: bool,
    onesided: Option<bool>,
) -> StftOptions<'_> {
    with!(
        StftOptions::new().with_window(window).with_center(center).with_normalized(normalized),
        with_hop_length(hop_length),
        with_win_length(win_length),
        with_onesided(onesided),
    )
}

/// The spectra as `return_complex` asks for them. It may be left out only if something is complex.
fn stft(
    (this, window): (&Tensor, Option<&Tensor>),
    n_fft: i64,
    options: StftOptions<'_>,
    return_complex: Option<bool>,
) -> Result<Tensor> {
    let is_complex = window.into_iter().chain([this]).any(|x| x.dtype().is_complex());
    match return_complex.or(is_complex.then_some(true)) {
        Some(true) => fft::stft_with(this, n_fft, options),
        Some(false) => fft::stft_with(this, n_fft, options)?.view_as_real(),
        None => invalid("a real signal needs `return_complex`".into()),
    }
}

macro_rules! over_one {
    ($($name:literal $function:ident)+) => {
        overloads! {$(
            $name (this: &Tensor, n: Option<i64>, dim: i64 = -1, norm: &str = "backward") =>
                fft::$function(this, with!(FftOptions::from(named(norm)?).with_dim(dim), with_length(n)));
        )+}
    };
}

macro_rules! over_several {
    ($($name:literal $function:ident)+) => {
        overloads! {$(
            $name (this: &Tensor, s: Option<Vec<i64>>, dim: Option<Vec<i64>>, norm: &str = "backward") =>
                fft::$function(this, with!(FftnOptions::from(named(norm)?), with_lengths(s), with_dims(dim)));
        )+}
    };
}

pub(super) const TABLE: Table = &[
    over_one! {
        "fft_fft" fft_with "fft_ifft" ifft_with "fft_rfft" rfft_with "fft_irfft" irfft_with
        "fft_hfft" hfft_with "fft_ihfft" ihfft_with
    },
    over_several! {
        "fft_fft2" fft2_with "fft_ifft2" ifft2_with "fft_rfft2" rfft2_with "fft_irfft2" irfft2_with
        "fft_hfft2" hfft2_with "fft_ihfft2" ihfft2_with
        "fft_fftn" fftn_with "fft_ifftn" ifftn_with "fft_rfftn" rfftn_with "fft_irfftn" irfftn_with
        "fft_hfftn" hfftn_with "fft_ihfftn" ihfftn_with
    },
    overloads! {
        "_fft_c2c" (this: &Tensor, dim: Vec<i64>, normalization: i64, forward: bool) => {
            let options = numbered(&dim, normalization, forward)?;
            if forward { fft::fftn_with(this, options) } else { fft::ifftn_with(this, options) }
        };
        "_fft_r2c" (this: &Tensor, dim: Vec<i64>, normalization: i64, onesided: bool) => {
            let options = numbered(&dim, normalization, true)?;
            if onesided { fft::rfftn_with(this, options) } else { fft::fftn_with(this, options) }
        };
        "_fft_c2r" (this: &Tensor, dim: Vec<i64>, normalization: i64, last_dim_size: i64) => {
            let lengths = Vec::from_iter(dim.iter().skip(1).map(|_| -1).chain([last_dim_size]));
            fft::irfftn_with(this, numbered(&dim, normalization, false)?.with_lengths(lengths))
        };
        "fft_fftshift" (this: &Tensor, dim: Option<Vec<i64>>) =>
            fft::fftshift_with(this, with!(ShiftOptions::new(), with_dims(dim)));
        "fft_ifftshift" (this: &Tensor, dim: Option<Vec<i64>>) =>
            fft::ifftshift_with(this, with!(ShiftOptions::new(), with_dims(dim)));
        "fft_fftfreq" (n: i64, d: f64 = 1, options: TensorOptions) =>
            fft::fftfreq_with(n, options, FrequencyOptions::new().with_spacing(d));
        "fft_rfftfreq" (n: i64, d: f64 = 1, options: TensorOptions) =>
            fft::rfftfreq_with(n, options, FrequencyOptions::new().with_spacing(d));
        "stft" (
            this: &Tensor, n_fft: i64, hop_length: Option<i64>, win_length: Option<i64>,
            window: Option<&Tensor>, normalized: bool = false, onesided: Option<bool>,
            return_complex: Option<bool>, align_to_window: bool = false,
        ) => {
            let options = frames([hop_length, win_length], window, false, normalized, onesided);
            stft((this, window), n_fft, options.with_align_to_window(align_to_window), return_complex)
        };
        "stft.center" (
            this: &Tensor, n_fft: i64, hop_length: Option<i64>, win_length: Option<i64>,
            window: Option<&Tensor>, center: bool = true, pad_mode: &str = "reflect",
            normalized: bool = false, onesided: Option<bool>, return_complex: Option<bool>,
            align_to_window: bool = false,
        ) => {
            let options = frames([hop_length, win_length], window, center, normalized, onesided)
                .with_pad_mode(self::pad_mode(pad_mode)?)
                .with_align_to_window(align_to_window);
            stft((this, window), n_fft, options, return_complex)
        };
        "istft" (
            this: &Tensor, n_fft: i64, hop_length: Option<i64>, win_length: Option<i64>,
            window: Option<&Tensor>, center: bool = true, normalized: bool = false,
            onesided: Option<bool>, length: Option<i64>, return_complex: bool = false,
        ) => {
            let frames = frames([hop_length, win_length], window, center, normalized, onesided);
            let options = IstftOptions::from(frames).with_return_complex(return_complex);
            fft::istft_with(this, n_fft, with!(options, with_length(length)))
        };
    },
];

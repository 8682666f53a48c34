//! Fourier transforms.

use std::f64::consts::TAU;

use aten::ErrorKind::{Dtype, Index, InvalidArgument, OutOfMemory, Shape};
use aten::ScalarType::{BFloat16, ComplexFloat, ComplexHalf, Double, Float, Half};
use aten::autograd::{GradcheckOptions, gradcheck_with};
use aten::fft::{self, FftOptions, FftnOptions, FrequencyOptions, IstftOptions, StftOptions};
use aten::{Complex, Device, Result, Tensor};
use aten_export::{Overload, Value};
use aten_tests::numbers::{assert_close, assert_refused, random, values};
use aten_tests::{devices, gpu};

use super::complex::{assert_near, noise, numbers};

/// The forward transform by its definition.
fn dft(x: &[Complex<f64>]) -> Vec<Complex<f64>> {
    let term = |k: usize, j: usize| {
        let angle = -TAU * (j * k % x.len()) as f64 / x.len() as f64;
        x[j] * Complex::new(angle.cos(), angle.sin())
    };
    (0..x.len()).map(|k| (0..x.len()).map(|j| term(k, j)).sum()).collect()
}

fn call(name: &str, arguments: impl IntoIterator<Item = Value>) -> Result<Tensor> {
    Ok(Overload::find(name).unwrap().call(arguments, [])?.as_tensor().unwrap().clone())
}

#[test]
fn every_length_follows_the_definition() -> Result<()> {
    // More lengths than there are kept plans, and one with rows for several threads.
    for (rows, length) in (1..40).map(|length| (2, length)).chain([(1, 127), (1, 400), (2999, 6)]) {
        let x = random(&[rows, length], 1, Double, Device::CPU);
        let spectra = Vec::from_iter(numbers(&x).chunks(length as usize).map(dft));
        assert_near(&fft::fft(&x)?, spectra.concat(), 10.0);
        let half = fft::rfft(&x)?;
        assert_near(&half, spectra.iter().flat_map(|row| &row[..=row.len() / 2]).copied(), 10.0);
        let back = fft::irfft_with(&half, FftOptions::new().with_length(length))?;
        assert_close(&back, &values(&x), 1.0, length);
    }
    Ok(())
}

#[test]
fn gradients_hold_to_the_second_order() -> Result<()> {
    let twice = GradcheckOptions::new().with_order(2);
    for length in [3, 4] {
        let x = random(&[2, 3], 1, Double, Device::CPU).with_requires_grad(true)?;
        let z = noise(&[2, 3], 2, Device::CPU).with_requires_grad(true)?;
        let options = || FftnOptions::new().with_lengths([2, length]);
        gradcheck_with(|x| fft::ihfftn_with(&x[0], options())?.square(), &[x], twice)?;
        gradcheck_with(|z| fft::irfftn_with(&z[0], options())?.square(), &[z], twice)?;
    }
    Ok(())
}

#[test]
fn the_core_overloads_number_their_normalisations() -> Result<()> {
    let x = random(&[5], 1, Double, Device::CPU);
    let spectrum = dft(&numbers(&x));
    for (norm, divisor) in [(0, 1.0), (1, 5_f64.sqrt()), (2, 5.0)] {
        let of =
            |name, x: &Tensor, last: Value| call(name, [x.into(), [0].into(), norm.into(), last]);
        let scaled = spectrum.iter().map(|z| z / divisor);
        let (whole, half) = (of("_fft_r2c", &x, false.into())?, of("_fft_r2c", &x, true.into())?);
        assert_near(&whole, scaled.clone(), 1.0);
        assert_near(&half, scaled.clone().take(3), 1.0);
        assert_near(&of("_fft_c2c", &x.to(whole.dtype())?, true.into())?, scaled, 1.0);
        let back = (&x * (5.0 / divisor / divisor))?;
        assert_near(&of("_fft_c2c", &whole, false.into())?, numbers(&back), 1.0);
        assert_close(&of("_fft_c2r", &half, 5.into())?, &values(&back), 1.0, norm);
    }
    Ok(())
}

#[test]
fn frequencies_are_in_the_order_of_a_spectrum() -> Result<()> {
    let odd = fft::fftfreq(5, Double)?;
    assert_close(&odd, &[0.0, 0.2, 0.4, -0.4, -0.2], 1.0, "odd");
    assert_close(&fft::fftshift(&odd)?, &[-0.4, -0.2, 0.0, 0.2, 0.4], 1.0, "shifted");
    let spaced = FrequencyOptions::new().with_spacing(0.25);
    assert_eq!(values(&fft::fftfreq_with(4, Float, spaced)?), [0.0, 1.0, -2.0, -1.0]);
    assert_eq!(values(&fft::rfftfreq_with(4, Float, spaced)?), [0.0, 1.0, 2.0]);
    assert_eq!(fft::fftfreq(0, Float)?.numel(), 0);
    Ok(())
}

#[test]
fn istft_undoes_stft() -> Result<()> {
    for (n_fft, hop, width) in [(400, 160, 400), (15, 4, 10), (8, 1, 8)] {
        let x = random(&[2, 1000], 1, Double, Device::CPU);
        let window = aten::hann_window(width, x.options())?;
        let frames =
            StftOptions::new().with_hop_length(hop).with_win_length(width).with_window(&window);
        let spectra = fft::stft_with(&x, n_fft, frames)?;
        let back = fft::istft_with(&spectra, n_fft, IstftOptions::from(frames).with_length(1000))?;
        assert_close(&back, &values(&x), 10.0, n_fft);
    }
    Ok(())
}

#[test]
fn a_gpu_takes_float16() -> Result<()> {
    let x = random(&[8], 1, Half, gpu());
    let spectrum = fft::fft(&x)?;
    assert_eq!((spectrum.dtype(), spectrum.device()), (ComplexHalf, gpu()));
    assert_near(&spectrum, dft(&numbers(&x)), 1.0);
    Ok(())
}

#[test]
fn an_empty_batch_needs_no_plan() -> Result<()> {
    for device in devices() {
        let (x, long) =
            (aten::empty([0, 4], (Float, device))?, FftOptions::new().with_length(1 << 40));
        assert_eq!(fft::rfft_with(&x, long)?.sizes(), [0, (1 << 39) + 1]);
    }
    Ok(())
}

#[test]
fn autocast_widens_on_the_cpu() -> Result<()> {
    let x = aten::ones([4], BFloat16)?;
    assert_refused(fft::rfft(&x), Dtype, "bfloat16");
    assert_eq!(aten::autocast(BFloat16, || fft::rfft(&x))?.dtype(), ComplexFloat);
    Ok(())
}

#[test]
fn bad_input_is_refused() -> Result<()> {
    let (x, z) = (aten::ones([2, 16], Float)?, aten::ones([5, 4], ComplexFloat)?);
    let (one, many, frames) = (FftOptions::new(), FftnOptions::new, StftOptions::new());
    assert_refused(fft::rfft(&z), Dtype, "expected a real tensor");
    assert_refused(fft::fft_with(&x, one.with_length(-1)), Shape, "-1 points");
    assert_refused(fft::irfft(&z.narrow(1, 0, 1)?), Shape, "0 points");
    assert_refused(fft::fft_with(&x, one.with_length(1 << 50)), OutOfMemory, "");
    assert_refused(fft::fftn_with(&x, many().with_dims([1, -1])), Index, "twice");
    assert_refused(fft::fft2_with(&x, many().with_lengths([4])), InvalidArgument, "do not pair");
    assert_refused(fft::fftn_with(&x, many().with_lengths([1; 3])), Shape, "3 dimensions of 2");
    assert_refused(fft::rfftn_with(&x, many().with_dims([])), InvalidArgument, "at least one");
    assert_refused(fft::stft(&x, i64::MIN), InvalidArgument, "n_fft");
    assert!(fft::stft(&x, i64::MAX).is_err());
    assert_refused(fft::stft_with(&x, 8, frames.with_window(&x)), Shape, "[2, 16]");
    assert_refused(fft::stft_with(&x, 32, frames.with_center(false)), Shape, "32");
    assert_refused(fft::istft(&z, 16), Shape, "expected 9 frequencies");
    let window = aten::hann_window(8, Float)?;
    let gaps = frames.with_window(&window).with_hop_length(8);
    assert_refused(fft::istft_with(&z, 8, gaps), InvalidArgument, "weight below");
    assert!(fft::istft_with(&z, 8, IstftOptions::new().with_length(i64::MAX)).is_err());
    Ok(())
}

#[test]
fn a_short_window_can_start_at_the_first_sample() -> Result<()> {
    let frames =
        StftOptions::new().with_center(false).with_align_to_window(true).with_hop_length(2);
    let spectra = fft::stft_with(&aten::arange(9, Double)?, 6, frames.with_win_length(3))?;
    assert_close(&spectra.select(0, 0)?.real()?, &[3.0, 9.0, 15.0, 21.0], 1.0, "the sums");
    Ok(())
}

#[test]
fn windows_have_pytorchs_values() -> Result<()> {
    // The first two of four symmetric points, and the second of four periodic ones.
    for (name, [end, inner, quarter]) in [
        ("hann_window.periodic", [0.0, 0.75, 0.5]),
        ("hamming_window.periodic", [0.08, 0.77, 0.54]),
        ("bartlett_window.periodic", [0.0, 2.0 / 3.0, 0.5]),
        ("blackman_window.periodic", [0.0, 0.63, 0.34]),
        ("kaiser_window.periodic", [5.277_344e-5, 0.518_844_72, 0.215_672_74]),
    ] {
        let window = |length: i64, periodic: bool| call(name, [length.into(), periodic.into()]);
        assert_close(&window(4, false)?, &[end, inner, inner, end], 1.0, name);
        assert_close(&window(4, true)?, &[end, quarter, 1.0, quarter], 1.0, name);
        assert_eq!((values(&window(1, true)?), window(0, false)?.numel()), (vec![1.0], 0));
        assert_refused(window(-1, true), Shape, "-1");
    }
    assert_refused(aten::hann_window(4, ComplexFloat), Dtype, "complex64");
    Ok(())
}

//! Casts between all dtypes. c10-core checks the rules; here the GPU must agree with the CPU.

use aten::ScalarType::{self, *};
use aten::{Complex, Device, Result, Tensor, bf16};
use aten_tests::gpu;

use super::support::{assert_same, ramp, values, vector};

fn parts(tensor: &Tensor) -> Result<Vec<f64>> {
    let numbers = tensor.to(Device::CPU)?.to(ComplexDouble)?.to_vec::<Complex<f64>>()?;
    Ok(numbers.iter().flat_map(|z| [z.re, z.im]).collect())
}

#[test]
fn the_gpu_casts_between_any_two_dtypes_as_the_cpu_does() -> Result<()> {
    let reals = [0.0, -0.0, 1.0, -1.5, 2.5, 0.1, 1e-7, 127.9, 300.0, -70_000.0, 3e9, 1e19, 1e300];
    let special = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let numbers = reals.into_iter().chain(special).map(Complex::from);
    let numbers = Vec::from_iter(numbers.chain([Complex::new(0.0, 2.0), Complex::new(3.0, -0.5)]));
    for &from in ScalarType::ALL {
        let host = vector(&numbers, Device::CPU).to(from)?;
        let device = host.to(gpu())?;
        for &to in ScalarType::ALL {
            for start in [0, 1] {
                let [got, expected] =
                    [&device, &host].map(|x| parts(&x.slice(0, start..)?.to(to)?));
                assert_same(&got?, &expected?, (from, to, start));
            }
        }
    }
    Ok(())
}

#[test]
fn the_gpu_rounds_every_bfloat16_to_float8_as_the_cpu_does() -> Result<()> {
    let all = vector(&Vec::from_iter((0..=u16::MAX).map(bf16::from_bits)), Device::CPU);
    for &dtype in ScalarType::ALL.iter().filter(|dtype| dtype.is_float8()) {
        let got = all.to(gpu())?.to(dtype)?.to(Float)?;
        assert_same(&values(&got), &values(&all.to(dtype)?), dtype);
    }
    Ok(())
}

#[test]
fn the_gpu_knows_every_float8_and_the_floats_beside_its_ties() -> Result<()> {
    let codes = vector(&Vec::from_iter(0..=u8::MAX), Device::CPU);
    let beside =
        |high: u32| [0, 1, u32::MAX].map(|low| f32::from_bits((high << 19).wrapping_add(low)));
    let floats = vector(&Vec::from_iter((0..1 << 13).flat_map(beside)), Device::CPU);
    for &dtype in ScalarType::ALL.iter().filter(|dtype| dtype.is_float8()) {
        let all = codes.view_dtype(dtype)?;
        assert_same(&values(&all.to(gpu())?.to(Float)?), &values(&all), dtype);
        let bits = |x: &Tensor| x.to(dtype)?.view_dtype(Byte)?.to_vec::<u8>();
        assert!(bits(&floats.to(gpu())?)? == bits(&floats)?, "{dtype}");
    }
    Ok(())
}

#[test]
fn long_runs_are_cast_to_their_last_element() -> Result<()> {
    for device in aten_tests::devices() {
        for (from, to) in [
            (Float, BFloat16),
            (Half, Float),
            (Float, Half),
            (Long, Byte),
            (UInt16, Float),
            (Float, UInt32),
        ] {
            let x = ramp(&[20_003], from, device);
            assert!(values(&x.to(to)?) == values(&x), "{device} {from} {to}");
        }
    }
    Ok(())
}

#[test]
fn integers_keep_all_64_bits() -> Result<()> {
    for device in aten_tests::devices() {
        let x = vector(&[i64::MAX - 1, i64::MIN + 1], device);
        assert_eq!(x.to(UInt64)?.to(Long)?.to_vec::<i64>()?, [i64::MAX - 1, i64::MIN + 1]);
        assert_eq!(x.add(1)?.to_vec::<i64>()?, [i64::MAX, i64::MIN + 2]);
    }
    Ok(())
}

#[test]
fn both_parts_of_a_complex_number_are_filled_and_moved() -> Result<()> {
    let z = Complex::new(1.0, -2.0);
    for device in aten_tests::devices() {
        let x = aten::full([2, 2], z, (ComplexDouble, device))?.triu(0)?.flip([0])?;
        assert_eq!(x.to_vec::<Complex<f64>>()?, [Complex::ZERO, z, z, z]);
    }
    Ok(())
}

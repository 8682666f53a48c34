//! cumsum and cumprod.

use aten::{Result, ScalarType::*, ScanOptions};
use aten_tests::{devices, isolated_with};
use proptest::prelude::*;

use super::model::{Array, COMPUTE, layouts, seeded, shapes, vector};

fn running(array: &Array, dim: usize, combine: fn(f64, f64) -> f64) -> Array {
    let inner = array.sizes[dim + 1..].iter().product::<i64>() as usize;
    let mut result = array.clone();
    for matrix in result.values.chunks_mut(array.sizes[dim] as usize * inner) {
        for at in inner..matrix.len() {
            matrix[at] = combine(matrix[at - inner], matrix[at]);
        }
    }
    result
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn scans_follow_the_model(sizes in shapes(), layout in layouts(), seed: u64) {
        let (dim, dtype) = (seed as usize / 10 % sizes.len(), COMPUTE[seed as usize % 10]);
        let bits = Array::random(&sizes, 0..2, seed);
        let signs = Array::new(&sizes, |at| 1.0 - 2.0 * bits.at(&at));
        for device in devices() {
            let sums = bits.laid_out(&layout, dtype, device).cumsum(dim as i64).unwrap();
            running(&bits, dim, |a, b| a + b).assert_equal(&sums, "cumsum");
            for dtype in [Int, Float] {
                let products = signs.laid_out(&layout, dtype, device).cumprod(dim as i64).unwrap();
                running(&signs, dim, |a, b| a * b).assert_equal(&products, "cumprod");
            }
        }
    }
}

fn check_long_scans() -> Result<()> {
    for (sizes, dim) in
        [(&[50_257][..], 0), (&[3, 12_001], 1), (&[9001, 3], 0), (&[2, 333, 300], 1)]
    {
        let array = Array::random(sizes, -3..4, 7);
        let expected = running(&array, dim, |a, b| a + b);
        for device in devices() {
            expected.assert_equal(&array.tensor(Float, device).cumsum(dim as i64)?, "cumsum");
        }
    }
    Ok(())
}

#[test]
fn long_scans_follow_the_model() -> Result<()> {
    check_long_scans()
}

#[test]
fn long_scans_follow_the_model_in_warps_of_64() {
    isolated_with(&[("HIP_RT_EMULATED_WARP_SIZE", "64")], check_long_scans);
}

#[test]
fn a_scan_of_halves_accumulates_in_float32() -> Result<()> {
    for device in devices() {
        let sums = aten::ones([4096], (Half, device))?.cumsum(0)?;
        assert_eq!(sums.select(0, -1)?.item::<f32>()?, 4096.0);
    }
    Ok(())
}

#[test]
fn a_scan_takes_any_rank_and_a_dtype() -> Result<()> {
    for device in devices() {
        let x = vector(&[100.5_f32, 100.5], device);
        let narrow = x.cumsum_with(-1, ScanOptions::new().with_dtype(Char))?;
        assert_eq!(narrow.to_vec::<i8>()?, [100, -56]);
        assert_eq!(x.select(0, 0)?.cumprod(0)?.to_vec::<f32>()?, [100.5]);
        assert_eq!(aten::ones([2, 0], device)?.cumsum(1)?.sizes(), [2, 0]);
    }
    Ok(())
}

#[test]
fn short_lines_that_lie_side_by_side_are_scanned() -> Result<()> {
    let x = aten::arange(2 * 3 * 701, aten::Device::CPU)?.view([2, 3, 701])?;
    for dim in [0, 1] {
        assert!(x.to(aten_tests::gpu())?.cumsum(dim)?.to(x.device())?.equal(&x.cumsum(dim)?)?);
    }
    Ok(())
}

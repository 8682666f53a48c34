//! Statistics of numbers whose squares are beyond float32, against float64.

use aten::ScalarType::{BFloat16, Double, Float};
use aten::{Device, NormOptions, Result, Tensor, VarOptions};
use aten_tests::devices;

use super::model::vector;

type Statistic = fn(&Tensor, i64) -> Result<Tensor>;

const STATISTICS: [(&str, Statistic); 7] = [
    ("std", |x, dim| x.std_with(VarOptions::from(dim))),
    ("var", |x, dim| x.var_with(VarOptions::from(dim))),
    ("mean", |x, dim| x.mean_with(dim)),
    ("logsumexp", |x, dim| x.logsumexp_with(dim)),
    ("2-norm", |x, dim| x.vector_norm_with(dim)),
    ("3-norm", |x, dim| x.vector_norm_with(NormOptions::from(dim).with_ord(3.0))),
    ("-2-norm", |x, dim| x.vector_norm_with(NormOptions::from(dim).with_ord(-2.0))),
];

fn check(x: &Tensor, dim: i64) -> Result<()> {
    let wide = x.to(Device::CPU)?.to(Double)?;
    let precision = if x.dtype() == Float { 3e-6 } else { 8e-3 };
    for (name, statistic) in STATISTICS {
        let got = statistic(x, dim)?.to(Device::CPU)?.to(Double)?.to_vec::<f64>()?;
        let expected = statistic(&wide, dim)?.to(x.dtype())?.to(Double)?.to_vec::<f64>()?;
        for (got, expected) in got.into_iter().zip(expected) {
            let is_near =
                expected.is_finite() && (got - expected).abs() <= precision * expected.abs();
            assert!(got == expected || is_near, "{name} of {x:?} is {got:e}, not {expected:e}");
        }
    }
    Ok(())
}

#[test]
fn huge_and_tiny_numbers() -> Result<()> {
    for device in devices() {
        for scale in [1e-36, 1e-30, 1e-18, 1.0, 5e18, 1e19, 1e33] {
            let numbers = Vec::from_iter((0..24_000).map(|i| scale * f64::from(1 + i % 7)));
            let x = vector(&numbers, Device::CPU).to(Float)?.to(device)?;
            check(&x, 0)?;
            check(&x.narrow(0, 1, 3)?, 0)?;
            check(&x.view([-1, 8])?, 0)?;
            check(&x.narrow(0, 0, 500)?.to(BFloat16)?, 0)?;
        }
    }
    Ok(())
}

#[test]
fn magnitudes_that_change_along_a_row() -> Result<()> {
    for device in devices() {
        let rising = Vec::from_iter((0..6000).map(|i| 10_f64.powf(f64::from(i) / 100.0 - 30.0)));
        let x = vector(&rising, Device::CPU).to(Float)?.to(device)?;
        check(&x, 0)?;
        check(&x.flip([0])?, 0)?;
        check(&x.view([-1, 8])?, 0)?;
        check(&vector(&[f32::MAX, -f32::MAX, 0.0, 0.0, 0.0], device), 0)?;
        assert_eq!(vector(&[0.0_f32, 1e-44, 2e-44], device).std()?.item::<f32>()?, 1e-44);
    }
    Ok(())
}

#[test]
fn a_low_order_does_not_magnify_the_rounding_of_the_sum() -> Result<()> {
    for device in devices() {
        let x = aten::full([3000, 8], 1.1, (Float, device))?;
        let expected = f64::from(1.1_f32) * 9e6;
        let norms = x.vector_norm_with(NormOptions::from(0).with_ord(0.5))?.to(Double)?;
        assert!(norms.to_vec::<f64>()?.iter().all(|norm| (norm / expected - 1.0).abs() < 4e-7));
    }
    Ok(())
}

//! NaN, infinities, overflow, rounding and empty tensors.

use aten::{CloseOptions, NormOptions, ReduceOptions, Result, ScalarType::*, Tensor, VarOptions};
use aten_tests::devices;

use super::model::{Array, vector};

const INF: f32 = f32::INFINITY;
const NAN: f32 = f32::NAN;

fn value(result: Result<Tensor>) -> f64 {
    result.unwrap().item().unwrap()
}

#[test]
fn nan_is_both_the_greatest_and_the_least() -> Result<()> {
    for device in devices() {
        for (len, at) in [(3, 1), (200, 0), (200, 70), (200, 198), (20_000, 12_345)] {
            let mut values: Vec<_> = (0..len).map(|i| i as f32).collect();
            (values[at], values[len - 1]) = (NAN, if len > 3 { NAN } else { 3.0 });
            let row = vector(&values, device);
            let columns = row.unsqueeze(1)?.expand([-1, 4])?.contiguous()?;
            for x in [row, columns] {
                for extreme in [x.amax_with(0)?, x.amin_with(0)?, x.max_dim(0)?.0] {
                    assert!(extreme.to_vec::<f32>()?.iter().all(|x| x.is_nan()));
                }
                for index in [x.argmax_with(0)?, x.argmin_with(0)?] {
                    assert!(index.to_vec::<i64>()?.iter().all(|&index| index == at as i64));
                }
            }
        }
    }
    Ok(())
}

#[test]
fn the_first_of_equal_extremes_wins_even_at_the_end_of_the_range() -> Result<()> {
    for device in devices() {
        for sizes in [[1, 20_000], [20_000, 4]] {
            let dim = i64::from(sizes[0] == 1);
            let lowest = aten::full(sizes, -INF, device)?.argmax_with(dim)?;
            let highest = aten::full(sizes, i64::MAX, device)?.argmin_with(dim)?;
            assert_eq!((value(lowest.amax()), value(highest.amax())), (0.0, 0.0));
        }
        let zeros = vector(&[-1.0_f32, -0.0, 0.0], device);
        assert_eq!(value(zeros.argmax()), 1.0);
    }
    Ok(())
}

#[test]
fn sixteen_bit_floats_accumulate_in_float32() -> Result<()> {
    for device in devices() {
        for dtype in [Half, BFloat16] {
            let ones = aten::ones([4096, 8], (dtype, device))?;
            assert_eq!(value(ones.select(1, 0)?.sum()), 4096.0);
            Array::new(&[8], |_| 4096.0).assert_equal(&ones.sum_with(0)?, "sum");
        }
        assert_eq!(value(aten::full([4], 60_000, (Half, device))?.mean()), 60_000.0);
    }
    Ok(())
}

#[test]
fn rounding_errors_do_not_pile_up() -> Result<()> {
    for device in devices() {
        let tenths = aten::full([1 << 18, 4], 0.1, (Float, device))?;
        let exact = f64::from(0.1_f32) * f64::from(1 << 18);
        Array::new(&[4], |_| exact).assert_close(&tenths.sum_with(0)?, 1e-6, "columns");
        Array::new(&[], |_| 4.0 * exact).assert_close(&tenths.sum()?, 1e-6, "all");
    }
    Ok(())
}

#[test]
fn the_variance_survives_a_large_mean() -> Result<()> {
    let array = Array::new(&[1000, 4], |at| 1e5 + (at[0] % 2) as f64);
    for device in devices() {
        let (x, population) =
            (array.tensor(Float, device), VarOptions::from(0).with_correction(0.0));
        Array::new(&[4], |_| 0.25).assert_close(&x.var_with(population.clone())?, 1e-4, "columns");
        let rows = x.view([-1])?.var_with(population)?;
        Array::new(&[], |_| 0.25).assert_close(&rows, 1e-4, "all");
    }
    Ok(())
}

#[test]
fn too_few_degrees_of_freedom_divide_by_zero() {
    for device in devices() {
        assert!(value(vector(&[2.0_f32], device).var()).is_nan());
        let overcorrected = VarOptions::new().with_correction(7.0);
        assert_eq!(value(vector(&[1.0_f32, 2.0], device).var_with(overcorrected)), f64::INFINITY);
        assert!(value(vector(&[INF, 1.0], device).var()).is_nan());
    }
}

#[test]
fn logsumexp_takes_any_magnitude() -> Result<()> {
    let rows = [[1e4, 1e4], [-1e4, -INF], [-INF, -INF], [INF, INF], [-INF, INF], [INF, NAN]];
    let expected = [1e4 + 2_f32.ln(), -1e4, -INF, INF, INF, NAN].map(f64::from).to_vec();
    let expected = Array { sizes: vec![6], values: expected };
    for device in devices() {
        let x = vector(rows.as_flattened(), device).view([6, 2])?;
        expected.assert_close(&x.logsumexp_with(1)?, 1e-7, "short");
        let long = x.constant_pad_nd([0, 100], -INF)?;
        expected.assert_close(&long.logsumexp_with(1)?, 1e-7, "long");
    }
    Ok(())
}

#[test]
fn integers_wrap() -> Result<()> {
    for device in devices() {
        let x = vector(&[i64::MAX, 2], device);
        assert_eq!(x.sum()?.to_vec::<i64>()?, [i64::MIN + 1]);
        assert_eq!(x.prod()?.to_vec::<i64>()?, [-2]);
        assert_eq!(x.cumsum(0)?.to_vec::<i64>()?, [i64::MAX, i64::MIN + 1]);
        assert_eq!(vector(&[-128_i8; 3], device).sum()?.to_vec::<i64>()?, [-384]);
    }
    Ok(())
}

#[test]
fn an_empty_reduction_gives_its_identity_or_an_error() -> Result<()> {
    for device in devices() {
        let x = aten::zeros([0, 3], (Float, device))?;
        let results = [
            (x.sum_with(0), 0.0),
            (x.prod_with(0), 1.0),
            (x.mean_with(0), f64::NAN),
            (x.var_with(0), f64::NAN),
            (x.vector_norm_with(0), 0.0),
            (x.logsumexp_with(0), f64::NEG_INFINITY),
            (x.any_with(0), 0.0),
            (x.all_with(0), 1.0),
        ];
        for (result, identity) in results {
            Array::new(&[3], |_| identity).assert_equal(&result?, "identity");
        }
        let infinity = NormOptions::from(0).with_ord(f64::INFINITY);
        for refused in [x.max(), x.amin_with(0), x.argmax(), x.vector_norm_with(infinity)] {
            let message = aten_tests::message(&refused.unwrap_err());
            assert!(message.ends_with("dimension 0 of sizes [0, 3]: it is empty"), "{message}");
        }
        assert_eq!(x.argmax_with(ReduceOptions::from(1).with_keepdim(true))?.sizes(), [0, 1]);
    }
    Ok(())
}

#[test]
fn a_tensor_of_rank_0_reduces_to_itself() -> Result<()> {
    for device in devices() {
        let x = aten::full([], 2.5, (Float, device))?;
        let kept = x.sum_with(ReduceOptions::from(-1).with_keepdim(true))?;
        Array::of(&x).assert_equal(&kept, "sum");
        let (greatest, index) = x.max_dim(0)?;
        assert_eq!((greatest.item::<f32>()?, index.item::<i64>()?), (2.5, 0));
    }
    Ok(())
}

#[test]
fn closeness_follows_pytorch() -> Result<()> {
    for device in devices() {
        let a = vector(&[1.0, 1.0, INF, INF, 1e30, NAN], device);
        let b = vector(&[1.000_005, 1.000_02, INF, -INF, INF, NAN], device);
        assert_eq!(a.isclose(&b)?.to_vec::<bool>()?, [true, false, true, false, false, false]);
        assert!(!a.allclose(&a)? && !a.equal(&a)?);
        assert!(a.allclose_with(&a, CloseOptions::new().with_equal_nan(true))?);

        let (one, two) = (vector(&[1_u8], device), vector(&[2_u8], device));
        let half = CloseOptions::new().with_rtol(0.5);
        assert!(one.allclose_with(&two, half)? && !two.allclose_with(&one, half)?);
        assert!(one.equal(&one.to(Float)?)? && !one.equal(&two)?);
        assert!(!one.equal(&one.expand([2])?)?);
    }
    Ok(())
}

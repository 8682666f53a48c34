//! Every reduction, over any dimensions of any layout.

use aten::{NormOptions, ReduceOptions, Result, ScalarType::*, Tensor, VarOptions};
use aten_tests::{devices, isolated_with};
use proptest::prelude::*;

use super::model::{Array, COMPUTE, Naive, layouts, seeded, shapes};

type Reduce = fn(&Tensor, ReduceOptions) -> Result<Tensor>;

fn sum(xs: &[f64]) -> f64 {
    xs.iter().sum()
}

fn greatest(xs: &[f64]) -> f64 {
    xs.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

fn least(xs: &[f64]) -> f64 {
    xs.iter().copied().fold(f64::INFINITY, f64::min)
}

fn first(xs: &[f64], value: f64) -> f64 {
    xs.iter().position(|&x| x == value).unwrap() as f64
}

fn map(xs: &[f64], f: impl Fn(f64) -> f64) -> Vec<f64> {
    xs.iter().copied().map(f).collect()
}

fn variance(xs: &[f64], correction: f64) -> f64 {
    let mean = sum(xs) / xs.len() as f64;
    sum(&map(xs, |x| (x - mean).powi(2))) / (xs.len() as f64 - correction)
}

fn norm(x: &Tensor, options: ReduceOptions, ord: f64) -> Result<Tensor> {
    x.vector_norm_with(NormOptions::from(options).with_ord(ord))
}

/// Exact on small whole numbers. The first four have a kernel each, and take any dtype.
const EXACT: [(&str, Reduce, Naive); 12] = [
    ("sum", |x, o| x.sum_with(o), sum),
    ("amax", |x, o| x.amax_with(o), greatest),
    ("min_dim", |x, o| Ok(x.min_dim(o)?.1), |xs| first(xs, least(xs))),
    ("count", |x, o| x.count_nonzero_with(o), |xs| sum(&map(xs, |x| (x != 0.0).into()))),
    ("amin", |x, o| x.amin_with(o), least),
    ("argmax", |x, o| x.argmax_with(o), |xs| first(xs, greatest(xs))),
    ("argmin", |x, o| x.argmin_with(o), |xs| first(xs, least(xs))),
    ("max_dim", |x, o| Ok(x.max_dim(o)?.0), greatest),
    ("any", |x, o| x.any_with(o), |xs| xs.iter().any(|&x| x != 0.0).into()),
    ("all", |x, o| x.all_with(o), |xs| xs.iter().all(|&x| x != 0.0).into()),
    ("norm 1", |x, o| norm(x, o, 1.0), |xs| sum(&map(xs, f64::abs))),
    ("norm inf", |x, o| norm(x, o, f64::INFINITY), |xs| greatest(&map(xs, f64::abs))),
];

const ROUNDED: [(&str, Reduce, Naive); 9] = [
    ("var", |x, o| x.var_with(o), |xs| variance(xs, 1.0)),
    ("logsumexp", |x, o| x.logsumexp_with(o), |xs| sum(&map(xs, f64::exp)).ln()),
    ("mean", |x, o| x.mean_with(o), |xs| sum(xs) / xs.len() as f64),
    (
        "prod",
        |x, o| x.div(1024)?.add(1)?.prod_with(o),
        |xs| map(xs, |x| x / 1024.0 + 1.0).iter().product(),
    ),
    (
        "std",
        |x, o| x.std_with(VarOptions::from(o).with_correction(0.0)),
        |xs| variance(xs, 0.0).sqrt(),
    ),
    ("norm", |x, o| x.vector_norm_with(o), |xs| sum(&map(xs, |x| x * x)).sqrt()),
    ("norm 3", |x, o| norm(x, o, 3.0), |xs| sum(&map(xs, |x| x.abs().powi(3))).cbrt()),
    ("norm 0", |x, o| norm(x, o, 0.0), |xs| sum(&map(xs, |x| (x != 0.0).into()))),
    ("norm -inf", |x, o| norm(x, o, f64::NEG_INFINITY), |xs| least(&map(xs, f64::abs))),
];

/// Sizes, and some of their dimensions.
fn reductions() -> impl Strategy<Value = (Vec<i64>, Vec<i64>)> {
    shapes().prop_flat_map(|sizes| {
        let dims: Vec<_> = (0..sizes.len() as i64).collect();
        (Just(sizes), prop::sample::subsequence(dims.clone(), 1..=dims.len()).prop_shuffle())
    })
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn every_reduction_follows_the_model(
        (sizes, dims) in reductions(), layout in layouts(), keepdim: bool, seed: u64,
    ) {
        let array = Array::random(&sizes, -5..6, seed);
        let tensors = devices().map(|device| array.laid_out(&layout, Float, device));
        let options = ReduceOptions::from(&*dims).with_keepdim(keepdim);
        for (table, tolerance) in [(&EXACT[..], 0.0), (&ROUNDED, 1e-5)] {
            for &(name, reduce, naive) in table {
                let expected = array.reduce(&dims, keepdim, naive);
                for x in &tensors {
                    let got = reduce(x, options.clone()).unwrap();
                    assert!(got.is_contiguous());
                    expected.assert_close(&got, tolerance, name);
                }
            }
        }
    }

    #[test]
    fn every_dtype_follows_the_model((sizes, dims) in reductions(), layout in layouts(), seed: u64) {
        let arrays = [0..2, 0..7, -3..4].map(|range| Array::random(&sizes, range, seed));
        for &(name, reduce, naive) in &EXACT[..4] {
            let expected = arrays.each_ref().map(|array| array.reduce(&dims, false, naive));
            for dtype in [0, 3, 7].map(|i| COMPUTE[(seed as usize % 10 + i) % 10]) {
                let which = [Bool, Byte].iter().position(|&d| d == dtype).unwrap_or(2);
                let mut options = ReduceOptions::from(&*dims);
                if dtype.is_reduced_floating_point() {
                    options = options.with_dtype(Float);
                }
                for device in devices() {
                    let x = arrays[which].laid_out(&layout, dtype, device);
                    expected[which].assert_equal(&reduce(&x, options.clone()).unwrap(), name);
                }
            }
        }
    }
}

/// Long enough for several leaves on the CPU, and for several blocks to share a result on the GPU.
fn check_long_reductions() {
    let cases: [(&[i64], &[i64]); 7] = [
        (&[50_257], &[0]),
        (&[3, 20_001], &[1]),
        (&[3, 20_001], &[0]),
        (&[1500, 40], &[0]),
        (&[1100, 37], &[0]),
        (&[9001, 3], &[0]),
        (&[700, 2, 32], &[0, 2]),
    ];
    for (seed, (sizes, dims)) in (0..).zip(cases) {
        let mut array = Array::random(sizes, -3..4, seed);
        let len = array.values.len();
        (array.values[len - 1], array.values[len / 2]) = (-7.0, -7.0);
        for (name, reduce, naive) in [EXACT[0], EXACT[2], ROUNDED[0], ROUNDED[1]] {
            let expected = array.reduce(dims, false, naive);
            for device in devices() {
                for dtype in [Float, BFloat16] {
                    let options = ReduceOptions::from(dims).with_dtype(Float);
                    let got = reduce(&array.tensor(dtype, device), options).unwrap();
                    expected.assert_close(&got, 1e-6, name);
                }
            }
        }
    }
}

#[test]
fn long_reductions_follow_the_model() {
    check_long_reductions();
}

#[test]
fn long_reductions_follow_the_model_in_warps_of_64() {
    isolated_with(&[("HIP_RT_EMULATED_WARP_SIZE", "64")], check_long_reductions);
}

/// A GPU reads such planes in vectors, as it does for the gradient of a convolution's bias.
#[test]
fn planes_that_lie_apart_are_reduced_together() -> Result<()> {
    let x = aten::arange(5 * 3 * 8, (aten::ScalarType::Float, aten_tests::gpu()))?
        .view([5, 3, 2, 4])?;
    assert_eq!(x.sum_with([0, 2, 3])?.to_vec::<f32>()?, [2060.0, 2380.0, 2700.0]);
    assert_eq!(x.select(1, 1)?.argmax()?.item::<i64>()?, 39);
    Ok(())
}

#[test]
fn expanded_dimensions_count_each_time() -> Result<()> {
    for device in devices() {
        let x = Array::random(&[5, 1, 6], -9..9, 1).tensor(Float, device).expand([5, 70, 6])?;
        for dims in [&[0][..], &[1], &[2], &[1, 2], &[0, 1, 2]] {
            Array::of(&x).reduce(dims, false, sum).assert_equal(&x.sum_with(dims)?, "sum");
        }
    }
    Ok(())
}

#[test]
fn results_have_atens_dtypes() -> Result<()> {
    for device in devices() {
        for dtype in [Bool, Byte, Int, Half, Double] {
            let x = aten::ones([2, 3], (dtype, device))?;
            let total = if dtype.is_floating_point() { dtype } else { Long };
            for result in [x.sum()?, x.prod()?, x.cumsum(0)?] {
                assert_eq!((result.dtype(), result.device()), (total, device));
            }
            assert_eq!(x.max()?.dtype(), dtype);
            assert_eq!(x.any()?.dtype(), if dtype == Byte { Byte } else { Bool });
            assert_eq!(x.logsumexp()?.dtype(), if total == Long { Float } else { dtype });
        }
    }
    Ok(())
}

#[test]
fn a_dtype_converts_the_elements_first() -> Result<()> {
    for device in devices() {
        let to = |dtype| ReduceOptions::new().with_dtype(dtype);
        let x = aten::full([200], 1.75, (Float, device))?;
        assert_eq!(x.sum_with(to(Int))?.to_vec::<i32>()?, [200]);
        assert_eq!(x.sum_with(to(Char))?.to_vec::<i8>()?, [-56]);
        assert_eq!(x.sum_with(to(Bool))?.to_vec::<bool>()?, [true]);
        assert_eq!(x.to(Long)?.mean_with(to(Double))?.to_vec::<f64>()?, [1.0]);
    }
    Ok(())
}

#[test]
fn only_a_gpu_rounds_the_elements_of_a_mean_to_16_bits() -> Result<()> {
    for (device, expected) in devices().into_iter().zip([0.5, 0.0]) {
        let x = Tensor::from_slice(&[257.0_f32, -256.0], [2])?.to(device)?;
        let mean = x.mean_with(ReduceOptions::new().with_dtype(BFloat16))?;
        assert_eq!(mean.to(Float)?.to_vec::<f32>()?, [expected]);
    }
    Ok(())
}

#[test]
fn an_empty_list_means_all_dimensions_but_to_any_and_all() -> Result<()> {
    for device in devices() {
        let x = Array::random(&[2, 3], 0..2, 5);
        x.reduce(&[0, 1], false, sum).assert_equal(&x.tensor(Float, device).sum_with([])?, "sum");
        x.assert_equal(&x.tensor(Float, device).any_with([])?, "any");
        x.assert_equal(&x.tensor(Float, device).all_with([])?, "all");
    }
    Ok(())
}

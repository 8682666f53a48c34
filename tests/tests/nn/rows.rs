use aten::ScalarType::{BFloat16, Double, Float, Half, Long};
use aten::{
    Device, ErrorKind, GroupNormOptions, LayerNormOptions, MemoryFormat, Result, RmsNormOptions,
    SoftmaxOptions, Tensor,
};
use aten_tests::{devices, gpu};

use super::{FLOATS, assert_close, assert_refused, broadcast, noise, random, tensor, values};

/// Rows that share a warp, take several, take a block, and are split among blocks.
const SIZES: [[i64; 2]; 8] =
    [[3, 1], [150, 3], [140, 100], [5, 777], [2, 4096], [1, 5001], [2, 16_383], [2, 33_001]];

fn log_softmax(values: &[f64], length: i64) -> Vec<f64> {
    let row = |row: &[f64]| {
        let peak = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let logarithm = row.iter().map(|x| (x - peak).exp()).sum::<f64>().ln();
        Vec::from_iter(row.iter().map(|x| x - peak - logarithm))
    };
    values.chunks(length as usize).flat_map(row).collect()
}

fn softmax(values: &[f64], length: i64) -> Vec<f64> {
    log_softmax(values, length).into_iter().map(f64::exp).collect()
}

fn normalize(values: &[f64], length: i64, centered: bool, eps: f64) -> Vec<f64> {
    let row = |row: &[f64]| {
        let mean = if centered { row.iter().sum::<f64>() / length as f64 } else { 0.0 };
        let variance = row.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>() / length as f64;
        Vec::from_iter(row.iter().map(|x| (x - mean) / (variance + eps).sqrt()))
    };
    values.chunks(length as usize).flat_map(row).collect()
}

fn affine(
    values: Vec<f64>,
    sizes: &[i64],
    weight: Option<&Tensor>,
    bias: Option<&Tensor>,
) -> Vec<f64> {
    let all = |term: Option<&Tensor>, absent| {
        term.map_or(vec![absent; values.len()], |t| broadcast(t, sizes))
    };
    let terms = all(weight, 1.0).into_iter().zip(all(bias, 0.0));
    values.iter().zip(terms).map(|(x, (weight, bias))| x * weight + bias).collect()
}

#[test]
fn softmax_of_rows_of_any_length() -> Result<()> {
    for device in devices() {
        for (dtype, sizes) in FLOATS.into_iter().flat_map(|dtype| SIZES.map(|sizes| (dtype, sizes)))
        {
            let x = random(&sizes, 1, dtype, device);
            let floor = if dtype == Half { 1e-4 } else { 0.0 };
            assert_close(&x.softmax(1)?, &softmax(&values(&x), sizes[1]), floor, sizes);
            if dtype == Float {
                assert_close(&x.log_softmax(-1)?, &log_softmax(&values(&x), sizes[1]), 1.0, sizes);
            }
        }
    }
    Ok(())
}

#[test]
fn norms_of_rows_of_any_length() -> Result<()> {
    for device in devices() {
        for (dtype, sizes) in [Float, BFloat16].into_iter().flat_map(|d| SIZES.map(|s| (d, s))) {
            let (x, length) = (random(&sizes, 1, dtype, device), sizes[1]);
            let [weight, bias] = [2, 3].map(|seed| random(&[length], seed, dtype, device));
            let options = LayerNormOptions::new().with_weight(&weight).with_bias(&bias);
            let expected = affine(
                normalize(&values(&x), length, true, 1e-5),
                &sizes,
                Some(&weight),
                Some(&bias),
            );
            assert_close(&x.layer_norm_with([length], options)?, &expected, 1.0, sizes);

            let options = RmsNormOptions::new().with_weight(&weight).with_eps(0.1);
            let expected =
                affine(normalize(&values(&x), length, false, 0.1), &sizes, Some(&weight), None);
            assert_close(&x.rms_norm_with([length], options)?, &expected, 0.0, sizes);
        }
    }
    Ok(())
}

#[test]
fn long_rows_that_each_take_one_block() -> Result<()> {
    let count = aten::cuda::device_properties(gpu().index())?.multiprocessors().into();
    let row = random(&[16_411], 1, Float, gpu());
    let x = row.expand([count, 16_411])?;
    let (shares, normal) = (x.softmax(1)?, x.layer_norm([16_411])?);
    for at in [0, count - 1] {
        assert_close(&shares.select(0, at)?, &softmax(&values(&row), 16_411), 0.0, at);
        let expected = normalize(&values(&row), 16_411, true, 1e-5);
        assert_close(&normal.select(0, at)?, &expected, 1.0, at);
    }
    Ok(())
}

#[test]
#[ignore = "needs 9 GiB and a GPU's speed"]
fn huge_tensors_are_reached_to_their_last_row() -> Result<()> {
    let (x, row) = (
        aten::zeros([(1 << 21) + 1, 1024], (BFloat16, gpu()))?,
        random(&[1024], 1, BFloat16, gpu()),
    );
    x.select(0, -1)?.copy_(&row)?;
    assert_close(&x.softmax(1)?.select(0, -1)?, &softmax(&values(&row), 1024), 0.0, "softmax");
    let squares = values(&row).iter().map(|x| x * x).sum();
    assert_close(&x.matmul(&row)?.select(0, -1)?, &[squares], 0.0, "matmul");
    let best = x.view([-1])?.topk(1)?.1.item::<i64>()?;
    assert_eq!(best, (1 << 31) + row.topk(1)?.1.item::<i64>()?);
    Ok(())
}

#[test]
fn softmax_along_any_dimension_of_any_view() -> Result<()> {
    for device in devices() {
        let base = random(&[4, 5, 6], 1, Float, device);
        let misaligned = base.view([-1])?.narrow(0, 1, 60)?.view([3, 4, 5])?;
        let wide = random(&[2, 270, 9], 2, Float, device);
        for x in [base.permute([2, 0, 1])?, base.narrow(2, 1, 3)?, misaligned, wide, base] {
            for dim in 0..3 {
                let expected = softmax(&values(&x.transpose(dim, 2)?), x.size(dim)?);
                let got = x.softmax(dim)?;
                assert!(got.is_contiguous() && got.sizes() == x.sizes());
                assert_close(&got.transpose(dim, 2)?, &expected, 0.0, (&x, dim));
            }
        }
        assert_eq!(random(&[], 1, Float, device).softmax(-1)?.item::<f32>()?, 1.0);
        assert_eq!(random(&[2, 0], 1, Float, device).log_softmax(1)?.sizes(), [2, 0]);
        let widened = SoftmaxOptions::new().with_dtype(Float);
        let ints = tensor(&[3.0, 3.0], &[2], Long, device);
        assert_eq!(ints.softmax_with(0, widened)?.to_vec::<f32>()?, [0.5, 0.5]);
    }
    Ok(())
}

#[test]
fn softmax_of_extremes() -> Result<()> {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    for (device, length) in devices().into_iter().flat_map(|device| [(device, 5), (device, 17_000)])
    {
        let ends =
            [[1000.0, 999.0], [-inf, -3e38], [-inf, -inf], [0.0, inf], [nan, 0.0], [-inf, nan]];
        let row =
            |[first, last]: [f64; 2]| [&[first][..], &vec![-inf; length - 2], &[last]].concat();
        let x = tensor(&ends.map(row).concat(), &[6, length as i64], Float, device);
        assert_close(&x.softmax(1)?, &softmax(&values(&x), length as i64), 0.0, length);
        assert_close(&x.log_softmax(1)?, &log_softmax(&values(&x), length as i64), 0.0, length);
    }
    Ok(())
}

#[test]
fn norms_are_accurate_for_rows_far_from_zero() -> Result<()> {
    for device in devices() {
        for length in [2, 615, 20_000] {
            let near = Vec::from_iter(noise(length, 1).iter().map(|x| 4096.0 + 0.01 * x));
            let length = length as i64;
            let x = tensor(&[vec![3.3; near.len()], near].concat(), &[2, length], Float, device);
            let expected = normalize(&values(&x), length, true, 1e-5);
            assert_close(&x.layer_norm([length])?, &expected, 1.0, length);
            assert_close(&x.group_norm(1)?, &expected, 1.0, length);
        }
    }
    Ok(())
}

#[test]
fn norms_take_several_dimensions_wide_parameters_and_nan() -> Result<()> {
    for device in devices() {
        let x = random(&[3, 2, 5], 1, Half, device).transpose(0, 1)?;
        let bias = random(&[5, 3], 2, Float, device).t()?;
        let got = x.layer_norm_with([3, 5], LayerNormOptions::new().with_bias(&bias))?;
        assert_eq!(got.dtype(), Half);
        let expected = affine(normalize(&values(&x), 15, true, 1e-5), x.sizes(), None, Some(&bias));
        assert_close(&got, &expected, 1.0, device);

        let x = tensor(&[1e-3, -1e-3, 1.0, f64::NAN], &[2, 2], Float, device);
        let expected = normalize(&values(&x), 2, false, f32::EPSILON.into());
        assert_close(&x.rms_norm([2])?, &expected, 0.0, device);
        assert_close(&x.layer_norm([2])?, &normalize(&values(&x), 2, true, 1e-5), 0.0, device);
        assert_eq!(random(&[0, 4], 1, Float, device).layer_norm([4])?.sizes(), [0, 4]);
    }
    Ok(())
}

#[test]
fn group_norm_scales_each_channel() -> Result<()> {
    for device in devices() {
        for (sizes, groups, dtype) in [
            ([3, 6, 1, 1], 2, Float),
            ([2, 6, 3, 1], 6, Float),
            ([2, 9, 5, 7], 3, Float),
            ([2, 6, 1, 3], 2, BFloat16),
            ([1, 6, 77, 79], 2, Float),
        ] {
            let x = random(&sizes, 1, dtype, device);
            let [weight, bias] = [2, 3].map(|seed| random(&[sizes[1]], seed, dtype, device));
            let normal = normalize(&values(&x), x.numel() / sizes[0] / groups, true, 1e-5);
            assert_close(&x.group_norm(groups)?, &normal, 1.0, sizes);
            let (w, b) = (weight.view([-1, 1, 1])?, bias.view([-1, 1, 1])?);
            let options = GroupNormOptions::new().with_weight(&weight).with_bias(&bias);
            let expected = affine(normal, &sizes, Some(&w), Some(&b));
            assert_close(&x.group_norm_with(groups, options)?, &expected, 1.0, sizes);
        }
        let x = random(&[2, 3, 3, 4], 1, Float, device).permute([0, 3, 1, 2])?;
        assert!(x.group_norm(2)?.is_contiguous_in(MemoryFormat::ChannelsLast));
        assert_close(&x.group_norm(2)?, &normalize(&values(&x), 18, true, 1e-5), 1.0, device);
        // The stride of a dimension of one element decides between the formats.
        for (stride, expected) in [(12, [12, 1, 12, 3]), (3, [12, 4, 4, 1])] {
            let row = x.as_strided([1, 3, 1, 4], [12, 1, stride, 3], 0)?;
            assert_eq!(row.group_norm(3)?.strides(), expected);
        }
        assert_eq!(random(&[2, 4, 0], 1, Float, device).group_norm(2)?.sizes(), [2, 4, 0]);
    }
    Ok(())
}

#[test]
fn misfits_are_refused() -> Result<()> {
    use ErrorKind::{Dtype, Index, Shape};

    let (x, doubles) = (aten::ones([2, 6], Float)?, aten::ones([6], Double)?);
    assert_refused(x.softmax(2), Index, "softmax: dimension 2 is out of range");
    assert_refused(x.to(Long)?.log_softmax(0), Dtype, "log_softmax: not implemented");
    assert_refused(x.layer_norm([2]), Shape, "the normalized shape [2] is not the last");
    assert_refused(x.rms_norm([0; 0]), Shape, "rms_norm: the normalized shape []");
    assert_refused(x.to(Long)?.layer_norm([6]), Dtype, "not implemented");
    let options = LayerNormOptions::new();
    assert_refused(x.layer_norm_with([6], options.with_weight(&x)), Shape, "a weight of sizes [6]");
    assert_refused(x.layer_norm_with([6], options.with_bias(&doubles)), Dtype, "bias");
    for groups in [4, 0, -2] {
        assert_refused(x.group_norm(groups), Shape, "6 channels cannot form");
    }
    assert_refused(doubles.group_norm(1), Shape, "[samples, channels, ..]");
    Ok(())
}

#[test]
fn norms_of_rows_whose_squares_are_beyond_float32() -> Result<()> {
    let norms = |x: &Tensor, eps: f64| -> Result<[Tensor; 3]> {
        let length = [x.size(1)?];
        Ok([
            x.layer_norm_with(length, LayerNormOptions::new().with_eps(eps))?,
            x.rms_norm_with(length, RmsNormOptions::new().with_eps(eps))?,
            x.group_norm_with(1, GroupNormOptions::new().with_eps(eps))?,
        ])
    };
    // An ordinary row shares its block with the others.
    let scales = tensor(&[1e19, 1.0, 1e-30, 1e32], &[4, 1], Double, Device::CPU);
    for device in devices() {
        for dtype in [Float, BFloat16] {
            for (length, eps) in [(7, 0.0), (1001, 0.0), (1001, 1e-5), (40_003, 0.0)] {
                let x = random(&[4, length], 1, Double, Device::CPU).mul(&scales)?.to(dtype)?;
                let expected = norms(&x.to(Double)?, eps)?;
                for (got, expected) in norms(&x.to(device)?, eps)?.iter().zip(&expected) {
                    assert_close(got, &values(expected), 1.0, (length, eps));
                }
            }
        }
    }
    Ok(())
}

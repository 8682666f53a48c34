use aten::ScalarType::{self, Bool, Byte, Double, Float, Int, Long};
use aten::cuda::Graph;
use aten::{
    Activation, AddmmOptions, Device, ErrorKind, GeluApproximation, GeluOptions, LinearOptions,
    Result, Tensor,
};
use aten_tests::{devices, gpu};

use super::{FLOATS, assert_close, assert_refused, broadcast, random, tensor, values};

/// The product of matrices whose batches broadcast to `batch`.
fn model(a: &Tensor, b: &Tensor, batch: &[i64]) -> Vec<f64> {
    let [m, k, n] = [a.size(-2), a.size(-1), b.size(-1)].map(Result::unwrap);
    let (a, b) =
        (broadcast(a, &[batch, &[m, k]].concat()), broadcast(b, &[batch, &[k, n]].concat()));
    let [batches, m, k, n] = [batch.iter().product(), m, k, n].map(|size| size as usize);
    let element = |at: usize| {
        let (row, matrix) = (at / n, at / n / m);
        (0..k).map(|i| a[row * k + i] * b[(matrix * k + i) * n + at % n]).sum()
    };
    (0..batches * m * n).map(element).collect()
}

#[track_caller]
fn check(a: &Tensor, b: &Tensor, batch: &[i64]) -> Result<()> {
    let product = a.matmul(b)?;
    assert_eq!(product.sizes(), [batch, &[a.size(-2)?, b.size(-1)?]].concat());
    assert!(product.is_contiguous());
    // The rounding error of a float32 sum follows its terms, and not its result.
    let floor = if a.element_size() == 2 { 0.1 } else { (a.size(-1)? as f64).sqrt() };
    assert_close(&product, &model(a, b, batch), floor, (a, b));
    Ok(())
}

/// A matrix by rows, by columns, with gaps along both, and misaligned.
fn layouts([m, n]: [i64; 2], seed: u64, dtype: ScalarType, device: Device) -> Result<[Tensor; 4]> {
    let random = |sizes: &[i64]| random(sizes, seed, dtype, device);
    Ok([
        random(&[m, n]),
        random(&[n, m]).t()?,
        random(&[m, n, 2]).select(2, 1)?,
        random(&[m, n + 8]).narrow(1, 1, n)?,
    ])
}

#[test]
fn matrices_of_any_layout() -> Result<()> {
    for device in devices() {
        for [m, k, n] in [[1, 1, 1], [3, 5, 2], [1, 24, 16], [16, 24, 1], [5, 1, 7], [1, 33, 9]] {
            for a in layouts([m, k], 1, Float, device)? {
                for b in layouts([k, n], 2, Float, device)? {
                    check(&a, &b, &[])?;
                }
            }
        }
        let row = random(&[1, 8], 3, Float, device).expand([6, 8])?;
        check(&row, &row.t()?, &[])?;
        check(&row.narrow(0, 0, 1)?, &row.t()?, &[])?;
    }
    Ok(())
}

#[test]
fn products_of_several_tiles() -> Result<()> {
    for device in devices() {
        for dtype in FLOATS {
            check(&random(&[67, 35], 1, dtype, device), &random(&[35, 65], 2, dtype, device), &[])?;
        }
        check(&random(&[258, 3], 1, Float, device), &random(&[3, 257], 2, Float, device), &[])?;
    }
    Ok(())
}

#[test]
fn few_rows_times_a_large_weight_on_the_cpu() -> Result<()> {
    for (rows, dtype) in [(2, Float), (9, Double), (32, ScalarType::BFloat16), (33, Float)] {
        let weight = random(&[131, 140], 2, dtype, Device::CPU).narrow(1, 3, 129)?;
        for x in layouts([rows, 129], 1, dtype, Device::CPU)? {
            check(&x, &weight.t()?, &[])?;
        }
    }
    let [x, weight, bias] =
        [[3, 128], [130, 128], [1, 130]].map(|sizes| random(&sizes, 3, Double, Device::CPU));
    let sum = bias.addmm_with(&x, &weight.t()?, AddmmOptions::new().with_alpha(2).with_beta(-3))?;
    let expected = ((x.matmul(&weight.t()?)? * 2)? - (bias * 3)?)?;
    assert_close(&sum, &values(&expected), 12.0, "addmm");
    Ok(())
}

#[test]
fn one_row_times_a_matrix() -> Result<()> {
    for device in devices() {
        for dtype in FLOATS {
            for [k, n] in [[8, 8], [104, 136], [1544, 16], [8712, 8], [8, 4200]] {
                let x = random(&[1, k], 1, dtype, device);
                check(&x, &random(&[k, n], 2, dtype, device), &[])?;
                check(&x, &random(&[n - 1, k], 2, dtype, device).t()?, &[])?;
            }
        }
        let x = random(&[70, 1, 16], 1, Float, device);
        check(&x, &random(&[70, 16, 264], 2, Float, device), &[70])?;
        check(&x, &random(&[70, 5, 16], 2, Float, device).transpose(1, 2)?, &[70])?;
    }
    Ok(())
}

#[test]
fn batches_broadcast_and_vectors_lose_their_dimension() -> Result<()> {
    for device in devices() {
        let random = |sizes: &[i64], seed| random(sizes, seed, Float, device);
        check(&random(&[2, 1, 3, 4], 1), &random(&[5, 4, 2], 2), &[2, 5])?;
        check(&random(&[3, 2, 4], 1).transpose(0, 1)?, &random(&[1, 1, 4, 2], 2), &[1, 2])?;
        check(&random(&[3, 4], 1), &random(&[2, 4, 1], 2), &[2])?;

        let (vector, matrices) = (random(&[4], 1), random(&[3, 4, 4], 2));
        let (row, column) = (vector.unsqueeze(0)?, vector.unsqueeze(1)?);
        for (got, sizes, expected) in [
            (vector.matmul(&vector)?, &[][..], model(&row, &column, &[])),
            (vector.matmul(&matrices)?, &[3, 4], model(&row, &matrices, &[3])),
            (matrices.matmul(&vector)?, &[3, 4], model(&matrices, &column, &[3])),
            (matrices.linear(&vector)?, &[3, 4], model(&matrices, &column, &[3])),
        ] {
            assert_eq!(got.sizes(), sizes);
            assert_close(&got, &expected, 1.0, sizes);
        }
    }
    Ok(())
}

#[test]
fn an_empty_sum_is_zero() -> Result<()> {
    for device in devices() {
        let random = |sizes: &[i64]| random(sizes, 1, Float, device);
        assert_eq!(values(&random(&[2, 0]).matmul(&random(&[0, 3]))?), [0.0; 6]);
        check(&random(&[0, 2, 3]), &random(&[3, 4]), &[0])?;
        check(&random(&[2, 3]), &random(&[3, 0]), &[])?;
        let bias = tensor(&[1.0, -2.0], &[2], Float, device);
        let options = LinearOptions::new().with_bias(&bias).with_activation(Activation::Relu);
        assert_eq!(values(&random(&[1, 0]).linear_with(&random(&[2, 0]), options)?), [1.0, 0.0]);
    }
    Ok(())
}

#[test]
fn halves_accumulate_in_float32() -> Result<()> {
    for device in devices() {
        let ones = aten::ones([2, 4096], (ScalarType::Half, device))?;
        assert_eq!(values(&ones.linear(&ones)?), [4096.0; 4]);
        assert_eq!(values(&ones.select(0, 0)?.linear(&ones)?), [4096.0; 2]);
    }
    Ok(())
}

#[test]
fn integers_are_exact_and_wrap() -> Result<()> {
    for device in devices() {
        let bytes = tensor(&[200.0, 3.0, 5.0, 7.0], &[2, 2], Byte, device);
        assert_eq!(bytes.matmul(&bytes)?.to_vec::<u8>()?, [79, 109, 11, 64]);
        let big = Tensor::from_slice(&[(1_i64 << 31) + 1, 1], [2])?.to(device)?;
        assert_eq!(big.matmul(&big)?.item::<i64>()?, (1 << 62) + (1 << 32) + 2);
        let ints = tensor(&[1.0, -2.0, 3.0, 4.0], &[2, 2], Int, device);
        let options = AddmmOptions::new().with_alpha(2).with_beta(-3);
        assert_eq!(ints.addmm_with(&ints, &ints.t()?, options)?.to_vec::<i32>()?, [7, -4, -19, 38]);
    }
    Ok(())
}

#[test]
fn addmm_scales_both_terms_and_drops_those_scaled_by_zero() -> Result<()> {
    for (device, m) in devices().into_iter().flat_map(|device| [(device, 1), (device, 3)]) {
        let random = |sizes: &[i64], seed| random(sizes, seed, Double, device);
        let (a, b) = (random(&[m, 4], 1), random(&[4, 6], 2));
        let product = model(&a, &b, &[]);
        for c in [random(&[], 3), random(&[6], 3), random(&[m, 1], 3), random(&[6, m], 3).t()?] {
            let got = c.addmm_with(&a, &b, AddmmOptions::new().with_alpha(0.5).with_beta(-2))?;
            let terms = product.iter().zip(broadcast(&c, &[m, 6]));
            assert_close(&got, &Vec::from_iter(terms.map(|(p, c)| 0.5 * p - 2.0 * c)), 1.0, &c);
        }
        let nan = aten::full([m, 6], f64::NAN, (Double, device))?;
        assert_close(&nan.addmm_with(&a, &b, AddmmOptions::new().with_beta(0))?, &product, 1.0, m);
        let (c, zero) = (random(&[m, 6], 3), AddmmOptions::new().with_alpha(0));
        assert_eq!(values(&c.addmm_with(&nan, &random(&[6, 6], 4), zero)?), values(&c));
    }
    Ok(())
}

/// Aligned operands take cuBLASLt's epilogue, and the others a copy of the bias.
#[test]
fn a_bias_of_16_bits_is_added_in_every_layout_and_in_a_graph() -> Result<()> {
    for (dtype, layout) in [ScalarType::Half, ScalarType::BFloat16]
        .into_iter()
        .flat_map(|dtype| (0..8).map(move |layout| (dtype, layout)))
    {
        let random = |sizes: &[i64], seed| random(sizes, seed, dtype, aten_tests::gpu());
        let a = if layout & 1 == 0 { random(&[8, 16], 1) } else { random(&[16, 8], 1).t()? };
        let b = if layout & 2 == 0 { random(&[16, 24], 2) } else { random(&[24, 16], 2).t()? };
        let bias = random(&[40], 3).narrow(0, if layout & 4 == 0 { 8 } else { 1 }, 24)?;
        let terms = model(&a, &b, &[]).into_iter().zip(broadcast(&bias, &[8, 24]));
        let expected = Vec::from_iter(terms.map(|(product, bias)| 0.5 * product + bias));
        let addmm = || bias.addmm_with(&a, &b, AddmmOptions::new().with_alpha(0.5));
        let (graph, replayed) = aten::cuda::Graph::capture(addmm)?;
        graph.replay()?;
        assert_close(&replayed, &expected, 1.0, (dtype, layout));
        assert_close(&addmm()?, &expected, 1.0, (dtype, layout));
    }
    Ok(())
}

#[test]
fn a_fused_linear_gives_what_the_separate_ops_do() -> Result<()> {
    let tanh = GeluOptions::new().with_approximate(GeluApproximation::Tanh);
    for device in devices() {
        for (dtype, rows, by_columns) in [
            (Float, 1, false),
            (Float, 1, true),
            (Float, 3, false),
            (ScalarType::BFloat16, 1, false),
        ] {
            let random = |sizes: &[i64], seed| random(sizes, seed, dtype, device);
            let (x, bias, residual) =
                (random(&[1, rows, 16], 1), random(&[24], 3), random(&[rows, 24], 4));
            let weight = if by_columns { random(&[16, 24], 2).t()? } else { random(&[24, 16], 2) };
            let options = LinearOptions::new().with_bias(&bias);
            let plain = x.linear_with(&weight, options)?;
            let terms =
                model(&x, &weight.t()?, &[1]).into_iter().zip(broadcast(&bias, &[rows, 24]));
            assert_close(&plain, &Vec::from_iter(terms.map(|(p, bias)| p + bias)), 1.0, dtype);

            for (activation, expected) in [
                (None, plain.clone()),
                (Some(Activation::Relu), plain.relu()?),
                (Some(Activation::Gelu), plain.gelu()?),
                (Some(Activation::GeluTanh), plain.gelu_with(tanh)?),
                (Some(Activation::Silu), plain.silu()?),
            ] {
                let options = options.with_activation(activation).with_residual(&residual);
                let expected = values(&(expected + &residual)?);
                assert_close(&x.linear_with(&weight, options)?, &expected, 1.0, activation);
            }
        }
    }
    Ok(())
}

#[test]
fn a_replay_multiplies_the_current_inputs() -> Result<()> {
    let (a, b) = (random(&[3, 8], 1, Float, gpu()), random(&[8, 8], 2, Float, gpu()));
    let (graph, [all, first]) =
        Graph::capture(|| Ok([a.matmul(&b)?, a.select(0, 0)?.matmul(&b)?]))?;
    a.copy_(&random(&[3, 8], 3, Float, gpu()))?;
    graph.replay()?;
    assert_close(&all, &model(&a, &b, &[]), 1.0, "all");
    assert_close(&first, &model(&a, &b, &[])[..8], 1.0, "first");
    Ok(())
}

#[test]
fn misfits_are_refused() -> Result<()> {
    use ErrorKind::{Dtype, Shape};

    let ones = |sizes: &[i64], dtype| aten::ones(sizes, dtype).unwrap();
    let a = ones(&[2, 3], Float);
    assert_refused(a.matmul(&a), Shape, "matmul: sizes [2, 3] and [2, 3] cannot be multiplied");
    assert_refused(a.matmul(&ones(&[], Float)), Shape, "cannot be multiplied");
    assert_refused(ones(&[2, 3, 3], Float).matmul(&ones(&[4, 3, 3], Float)), Shape, "broadcast");
    assert_refused(a.matmul(&ones(&[3], Double)), Dtype, "one dtype");
    assert_refused(ones(&[2], Bool).matmul(&ones(&[2], Bool)), Dtype, "not implemented");
    assert_refused(a.matmul(&a.t()?.to(gpu())?), ErrorKind::Device, "one device");
    assert_refused(a.addmm(&a, &a.t()?), Shape, "addmm: cannot add sizes [2, 3]");
    assert_refused(a.addmm(&ones(&[3], Float), &a.t()?), Shape, "two matrices");
    assert_refused(a.linear(&a.t()?), Shape, "does not fit a weight of sizes [3, 2]");
    let (long, relu) =
        (ones(&[2, 2], Long), LinearOptions::new().with_activation(Activation::Relu));
    assert_refused(long.linear_with(&long, relu), Dtype, "linear: not implemented");
    let column = ones(&[1, 1], Float).expand([1 << 40, 1])?;
    assert_refused(column.matmul(&column.t()?), Shape, "overflows");
    Ok(())
}

#[test]
#[ignore = "needs a GPU's speed"]
fn large_products_with_unaligned_rows() -> Result<()> {
    // Every sum of these is exact in float32.
    let small = |sizes: [i64; 3], by_columns: bool| {
        let [batches, rows, columns] = sizes;
        let make =
            |sizes: [i64; 3]| aten::randint(-1..2, sizes, (ScalarType::Half, aten_tests::gpu()));
        if by_columns { make([batches, columns, rows])?.transpose(1, 2) } else { make(sizes) }
    };
    for [m, n, k] in
        [[2048, 2051, 2048], [2048, 2048, 2049], [2055, 2048, 2048], [2049, 2050, 2052]]
    {
        for (left, right) in [(false, false), (false, true), (true, false), (true, true)] {
            let (a, b) = (small([2, m, k], left)?, small([2, k, n], right)?);
            let exact = a.to(Float)?.matmul(&b.to(Float)?)?;
            assert!(a.matmul(&b)?.to(Float)?.equal(&exact)?, "{m} {n} {k} {left} {right}");
            let bias = small([1, 1, n], false)?.view([n])?;
            let added = bias.addmm(&a.select(0, 1)?, &b.select(0, 1)?)?;
            assert!(added.to(Float)?.equal(&(exact.select(0, 1)? + bias)?)?);
        }
    }
    Ok(())
}

#[test]
fn few_results_of_many_terms() -> Result<()> {
    for device in devices() {
        // Added one at a time, float32 ones would stop at 2^24.
        let ones = aten::ones([20_000_000], (Float, device))?;
        assert_eq!(ones.matmul(&ones)?.item::<f32>()?, 2e7);

        for [m, k, n] in [[1, 1027, 3], [9, 2050, 2], [5, 65_537, 6]] {
            for dtype in [Float, ScalarType::BFloat16] {
                let a = random(&[2, k, m], 1, dtype, device).transpose(1, 2)?;
                check(&a, &random(&[2, k, n], 2, dtype, device), &[2])?;
            }
        }
        let row = aten::arange(3000, device)?.view([1, -1])?;
        let scales = AddmmOptions::new().with_alpha(2).with_beta(3);
        let total = aten::full([1], 5, device)?.addmm_with(&row, &row.t()?, scales)?;
        assert_eq!(total.item::<i64>()?, 15 + 2 * (0..3000).map(|i| i * i).sum::<i64>());
    }
    Ok(())
}

#[test]
fn an_empty_linear_overlooks_mixed_dtypes_where_pytorchs_does() -> Result<()> {
    let x = aten::ones([2, 3, 4], ScalarType::Half)?;
    let weight = aten::ones([0, 4], ScalarType::BFloat16)?;
    let y = x.transpose(0, 1)?.linear(&weight)?;
    assert_eq!((y.sizes(), y.dtype()), (&[3, 2, 0][..], ScalarType::BFloat16));
    assert_eq!(x.linear(&weight).unwrap_err().kind(), ErrorKind::Dtype);
    Ok(())
}

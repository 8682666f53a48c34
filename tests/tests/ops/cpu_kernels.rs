//! The CPU's kernels choose their way by size, layout and instruction set. These cases take every way, on
//! small whole numbers where they can, so that any order of summing gives exactly one answer.

use aten::ScalarType::{self, *};
use aten::autograd::{BackwardOptions, grad_with};
use aten::{
    AttentionOptions, Causal, ConvOptions, Device, GroupNormOptions, MemoryFormat, PoolOptions,
    Result, SortOptions, Tensor,
};
use aten_tests::numbers::{assert_close, noise, random, tensor, values};

const CPU: Device = Device::CPU;

fn small(sizes: &[i64], seed: u64, dtype: ScalarType) -> Result<Tensor> {
    (random(sizes, seed, Double, CPU) * 2)?.round()?.to(dtype)
}

/// The same matrices by columns, or with gaps after their rows and an odd start.
fn laid_out(matrices: &Tensor, layout: u64) -> Result<Tensor> {
    match layout % 3 {
        0 => Ok(matrices.clone()),
        1 => matrices.transpose(-1, -2)?.contiguous()?.transpose(-1, -2),
        _ => matrices.pad([1, 2])?.narrow(-1, 1, matrices.size(-1)?),
    }
}

fn check_products() -> Result<()> {
    let shapes = [
        [1, 1, 70, 67],
        [1, 3, 4130, 5],
        [1, 7, 130, 70],
        [2, 18, 96, 33],
        [1, 40, 400, 20],
        [1, 14, 34, 300],
        [1, 1030, 3, 17],
        [1, 2, 33_000, 2],
        [50, 4, 4, 4],
    ];
    for (seed, [batch, m, k, n]) in (0..).zip(shapes) {
        let (a, b) =
            (small(&[batch, m, k], seed, Double)?, small(&[batch, k, n], seed + 50, Double)?);
        let c = small(&[batch, m, n], seed + 100, Double)?;
        let product = (a.unsqueeze(3)? * b.unsqueeze(1)?)?.sum_with(2)?;
        for (turn, dtype) in (seed..).zip([Float, BFloat16, BFloat16, Half, Double, Long, BFloat16])
        {
            let (a, b) = (laid_out(&a.to(dtype)?, turn / 3)?, laid_out(&b.to(dtype)?, turn)?);
            let case = (dtype, a.sizes(), a.strides(), b.sizes(), b.strides());
            assert_eq!(values(&a.matmul(&b)?), values(&product.to(dtype)?), "{case:?}");
            let with_addend = c.to(dtype)?.baddbmm(&a, &b)?;
            assert_eq!(values(&with_addend), values(&(&product + &c)?.to(dtype)?), "{case:?}");
        }
    }
    Ok(())
}

/// bfloat16 may go in pairs of channels or of samples, with a zero beside the last.
fn check_convolutions() -> Result<()> {
    let cases = [(3, 3, 4, 1), (2, 4, 6, 2), (1, 6, 6, 2), (2, 5, 5, 5)];
    for (seed, (batch, inputs, outputs, groups)) in (0..).zip(cases) {
        for format in [MemoryFormat::Contiguous, MemoryFormat::ChannelsLast] {
            let results = |dtype: ScalarType| {
                let input =
                    |sizes: &[i64]| small(sizes, seed, dtype)?.to(format)?.with_requires_grad(true);
                let (x, weight) =
                    (input(&[batch, inputs, 7, 6])?, input(&[outputs, inputs / groups, 3, 3])?);
                let options =
                    ConvOptions::new().with_padding([1]).with_stride([1, 2]).with_groups(groups);
                let y = x.conv2d_with(&weight, options)?;
                let loss = (&y * small(y.sizes(), 9, dtype)?)?.sum()?;
                let all = [vec![y], aten::autograd::grad(&[loss], &[x, weight])?].concat();
                all.iter()
                    .map(|result| Ok(values(&result.to(BFloat16)?)))
                    .collect::<Result<Vec<_>>>()
            };
            assert_eq!(results(BFloat16)?, results(Double)?, "{seed} {format:?}");
        }
    }
    Ok(())
}

fn check_copies() -> Result<()> {
    for dtype in [Byte, Half, BFloat16, Float, Double, ComplexFloat] {
        for sizes in [[2, 70, 37], [3, 2, 1100], [3, 1100, 3]] {
            let x = (random(&sizes, 0, Double, CPU).abs()? * 100)?.to(dtype)?;
            let (got, all) = (x.transpose(1, 2)?.contiguous()?, values(&x.real()?));
            let [_, rows, columns] = sizes.map(|size| size as usize);
            let source = |at: usize| {
                at / (rows * columns) * rows * columns + at % rows * columns + at / rows % columns
            };
            let expected = Vec::from_iter((0..all.len()).map(|at| all[source(at)]));
            assert_eq!(values(&got.real()?), expected, "{dtype} {sizes:?}");
        }
    }
    Ok(())
}

/// Ties, their neighbours and the largest numbers, before a NaN and after it.
fn check_rounding_to_bfloat16() -> Result<()> {
    let lows = [0, 0x7fff, 0x8000, 0x8001, 0xffff];
    let all = (0..=0xffff).flat_map(|high: u32| lows.map(|low| f32::from_bits(high << 16 | low)));
    let all = Vec::from_iter(all);
    let got = Tensor::from_slice(&all, [all.len() as i64])?.to(BFloat16)?.to_vec::<aten::bf16>()?;
    for (x, got) in all.into_iter().zip(got) {
        assert_eq!(got.to_bits(), aten::bf16::from_f32(x).to_bits(), "{x}");
    }
    Ok(())
}

/// The cheap ops convert 16-bit floats in registers, and hold an operand that repeats along a row.
fn check_cheap_ops() -> Result<()> {
    type Op = fn(&Tensor, &Tensor) -> Result<Tensor>;
    let ops: [Op; 8] = [
        |x, y| x + y,
        |x, y| x / y,
        |x, y| x.maximum(y),
        |x, y| x.addcmul(x, y),
        |x, y| x.lerp(y, 0.3),
        |x, y| x.clamp(y, 0.5),
        |x, _| 3 - x,
        |x, _| x * f64::from_bits(u64::MAX),
    ];
    let ends = [f64::NAN, f64::INFINITY, -0.0, 3.38e38, 1e-40];
    for (dtype, width) in
        [(BFloat16, 1), (BFloat16, 7), (BFloat16, 1301), (Half, 1301), (Float, 1301)]
    {
        let numbers = [&ends[..], &noise(6 * width - ends.len(), 1)].concat();
        let x = tensor(&numbers, &[6, width as i64], dtype, CPU);
        for sizes in [[6, width as i64], [6, 1], [1, width as i64]] {
            let y = random(&sizes, 2, dtype, CPU);
            let wide = [x.to(Float)?, y.expand(x.sizes())?.contiguous()?.to(Float)?];
            for (number, op) in ops.into_iter().enumerate() {
                let [got, expected] = [op(&x, &y)?, op(&wide[0], &wide[1])?.to(dtype)?];
                assert_eq!(
                    format!("{:?}", values(&got)),
                    format!("{:?}", values(&expected)),
                    "{number} {dtype} {sizes:?}"
                );
            }
        }
    }
    Ok(())
}

/// The channels go in runs of up to 32, and the pixels of a row in fours.
fn check_depthwise_layouts() -> Result<()> {
    for (channels, side, stride, dilation) in
        [(3, 5, 1, 1), (11, 2, 1, 1), (24, 14, 2, 1), (57, 9, 1, 2), (16, 11, 3, 2)]
    {
        let results = |format: MemoryFormat| {
            let input =
                |sizes: &[i64]| small(sizes, 1, Float)?.to(format)?.with_requires_grad(true);
            let (x, weight) =
                (input(&[2, channels, side, side + 3])?, input(&[channels, 1, 3, 5])?);
            let options = ConvOptions::new()
                .with_padding([2, 3])
                .with_stride([stride])
                .with_dilation([dilation]);
            let bias = small(&[channels], 2, Float)?;
            let y = x.conv2d_with(&weight, options.with_groups(channels).with_bias(&bias))?;
            let loss = (&y * small(y.sizes(), 9, Float)?)?.sum()?;
            let all = [vec![y], aten::autograd::grad(&[loss], &[x, weight])?].concat();
            Result::<_>::Ok(Vec::from_iter(all.iter().map(|result| values(&result.detach()))))
        };
        assert_eq!(
            results(MemoryFormat::ChannelsLast)?,
            results(MemoryFormat::Contiguous)?,
            "{channels}"
        );
    }
    Ok(())
}

fn check_short_runs() -> Result<()> {
    for width in [15, 16, 17, 63, 64, 65, 200, 1024, 1025] {
        let x = (random(&[5, 3, width], 0, Double, CPU).abs()? * 100)?.to(Byte)?;
        let (all, width) = (values(&x), width as usize);
        let rows = (0..15).flat_map(|row| &all[(row % 5 * 3 + row / 5) * width..][..width]);
        assert_eq!(values(&x.transpose(0, 1)?.contiguous()?), Vec::from_iter(rows.copied()));
    }
    Ok(())
}

fn check_all() -> Result<()> {
    check_cheap_ops()?;
    check_depthwise_layouts()?;
    check_short_runs()?;
    check_products()?;
    check_convolutions()?;
    check_copies()?;
    check_rounding_to_bfloat16()
}

#[test]
fn with_the_best_instructions() -> Result<()> {
    check_all()
}

#[test]
fn with_at_most_avx2() {
    aten_tests::isolated_with(
        &[("ATEN_CPU_CAPABILITY", "avx2"), ("RAYON_NUM_THREADS", "5")],
        check_all,
    );
}

#[test]
fn with_portable_code() {
    aten_tests::isolated_with(&[("ATEN_CPU_CAPABILITY", "default")], check_all);
}

#[test]
fn a_transposition_keeps_every_bit() -> Result<()> {
    let bits = aten::arange(1 << 16, (Long, CPU))?.to(Short)?.view([256, 256])?;
    assert!(bits.t()?.contiguous()?.t()?.equal(&bits)?);
    Ok(())
}

#[test]
fn fused_attention_has_the_gradients_of_its_formula() -> Result<()> {
    // Batches, heads, shared heads, queries and keys.
    let shapes = [[1, 2, 1, 100, 530], [4, 4, 2, 5, 40], [1, 1, 1, 60, 50]];
    for (seed, [batch, heads, shared, queries, keys]) in (0..).zip(shapes) {
        let input = |heads, rows, seed| {
            random(&[batch, heads, rows, 6], seed, Double, CPU).with_requires_grad(true)
        };
        let inputs = [
            input(heads, queries, seed)?,
            input(shared, keys, seed + 10)?,
            input(shared, keys, seed + 20)?,
        ];
        let mask = random(&[batch, 1, queries, keys], seed, Double, CPU).gt(-0.5)?;
        mask.narrow(3, 0, keys / 7)?.fill_(false)?;
        let plain = AttentionOptions::new().with_grouped_heads(true);
        for options in [plain, plain.with_causal(Causal::LowerRight), plain.with_mask(&mask)] {
            let [query, key, value] = &inputs;
            let fused = aten::scaled_dot_product_attention_with(query, key, value, options)?;
            let (formula, _) = aten::scaled_dot_product_attention_math(query, key, value, options)?;
            let [got, expected] = [fused, formula].map(|y| {
                let loss = (&y * random(y.sizes(), 7, Double, CPU))?.sum()?;
                Ok::<_, aten::Error>([vec![y], aten::autograd::grad(&[loss], &inputs)?].concat())
            });
            for (got, expected) in got?.iter().zip(expected?) {
                assert!(
                    (got - expected)?.abs()?.amax()?.item::<f64>()? < 1e-12,
                    "{seed} {options:?}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn large_operands_may_lie_across_the_result() -> Result<()> {
    let (a, b) =
        (small(&[3, 130, 97], 0, Float)?, small(&[3, 97, 130], 1, BFloat16)?.transpose(1, 2)?);
    let expected = values(&a.addcmul(&b.contiguous()?, &b.contiguous()?)?);
    assert_eq!(values(&a.addcmul(&b, &b)?), expected);
    assert_eq!(values(a.addcmul_(&b, &b)?), expected);
    Ok(())
}

#[test]
fn softmax_down_columns_is_that_along_rows() -> Result<()> {
    for (dtype, sizes) in
        [(Float, [3, 21, 300]), (Double, [1, 2, 33]), (BFloat16, [2, 7, 64]), (Float, [8, 300, 32])]
    {
        let x = (random(&sizes, 0, Double, CPU) * 9)?.to(dtype)?;
        x.narrow(1, 0, 1)?.narrow(2, 0, 2)?.fill_(f64::NEG_INFINITY)?;
        x.narrow(1, 1, 1)?.narrow(2, 5, 1)?.fill_(f64::NAN)?;
        let (x, grad) = (x.with_requires_grad(true)?, random(&sizes, 1, dtype, CPU));
        for softmax in [Tensor::softmax, Tensor::log_softmax] {
            let with_gradient = |y: Tensor| {
                let options = BackwardOptions::new().with_gradient(&grad);
                Ok::<_, aten::Error>([grad_with(&[&y], &[&x], options)?.remove(0), y])
            };
            let expected = with_gradient(softmax(&x.transpose(1, 2)?, 2)?.transpose(1, 2)?)?;
            for (got, expected) in with_gradient(softmax(&x, 1)?)?.iter().zip(&expected) {
                assert_close(got, &values(expected), 4.0, dtype);
            }
        }
    }
    Ok(())
}

#[test]
fn a_maximum_has_one_position_in_either_layout() -> Result<()> {
    for dtype in [Float, Double, BFloat16, Half] {
        let x = small(&[2, 19, 9, 8], 0, dtype)?;
        x.narrow(2, 0, 2)?.fill_(f64::NEG_INFINITY)?;
        x.masked_fill_(&random(x.sizes(), 1, Double, CPU).gt(0.8)?, f64::NAN)?;
        let pool = |x: &Tensor| {
            x.max_pool2d_with_indices([3], PoolOptions::new().with_stride([2]).with_padding([1]))
        };
        let (got, expected) = (pool(&x.to(MemoryFormat::ChannelsLast)?)?, pool(&x)?);
        assert_close(&got.0, &values(&expected.0), 0.0, dtype);
        assert_eq!(values(&got.1), values(&expected.1), "{dtype}");
    }
    Ok(())
}

#[test]
fn group_norm_of_long_channels_has_the_gradients_of_its_formula() -> Result<()> {
    let input = |sizes: &[i64], seed| random(sizes, seed, Double, CPU).with_requires_grad(true);
    let inputs = [input(&[3, 6, 45], 0)?, input(&[6], 1)?, input(&[6], 2)?];
    let [x, weight, bias] = &inputs;
    let fused =
        x.group_norm_with(2, GroupNormOptions::new().with_weight(weight).with_bias(bias))?;
    let formula = (x.group_norm(2)? * weight.view([6, 1])? + bias.view([6, 1])?)?;
    let grad = random(x.sizes(), 3, Double, CPU);
    let gradients = |y| grad_with(&[y], &inputs, BackwardOptions::new().with_gradient(&grad));
    for (got, expected) in gradients(fused)?.iter().zip(gradients(formula)?) {
        assert!((got - expected)?.abs()?.amax()?.item::<f64>()? < 1e-12);
    }
    Ok(())
}

#[test]
fn long_rows_sort_stably() -> Result<()> {
    let spread = noise(40_000, 3);
    // Few values, values that differ only in bits which a first sort drops, and ordinary ones.
    let few = Vec::from_iter(spread.iter().map(|x| (x * 9.0).round()));
    let close = Vec::from_iter(spread.iter().map(|x| x.signum() + x * 1e-12));
    for (row, dtype) in [(&few, Long), (&few, BFloat16), (&close, Double), (&spread, Float)] {
        for (len, descending) in [(150, true), (700, false), (40_000, true)] {
            let x = tensor(&row[..len], &[len as i64], dtype, CPU);
            let (keys, mut expected) = (values(&x), Vec::from_iter(0..len as i64));
            let key = |at: i64| if descending { -keys[at as usize] } else { keys[at as usize] };
            expected.sort_by(|&a, &b| key(a).partial_cmp(&key(b)).unwrap());
            let order = x.argsort_with(SortOptions::new().with_descending(descending))?;
            assert!(order.to_vec::<i64>()? == expected, "{dtype} {len}");
        }
    }
    Ok(())
}

#[test]
fn threads_add_wide_rows_in_order() -> Result<()> {
    let (terms, places) = (random(&[3000, 64], 0, Float, CPU), small(&[3000], 1, Long)?.abs()?);
    let got = aten::zeros([9, 64], (Float, CPU))?.index_add(0, &places, &terms)?;
    let mut expected = vec![0.0_f32; 9 * 64];
    for (row, place) in terms.to_vec::<f32>()?.chunks(64).zip(places.to_vec::<i64>()?) {
        expected[place as usize * 64..].iter_mut().zip(row).for_each(|(sum, term)| *sum += term);
    }
    assert_eq!(got.to_vec::<f32>()?, expected);
    Ok(())
}

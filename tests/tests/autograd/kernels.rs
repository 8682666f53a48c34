//! The fused backward kernels at sizes that take several tiles, and deterministic mode.

use aten::ScalarType::{BFloat16, Double, Float, Half, Long};
use aten::autograd::{self, BackwardOptions};
use aten::{
    AttentionOptions, Causal, Device, Generator, LayerNormOptions, Result, ScalarType, Tensor,
    cuda, loss,
};
use aten_tests::{gpu, isolated};

use super::{assert_near, normal, values};

type Function<'a> = &'a dyn Fn(&[Tensor]) -> Result<Tensor>;

fn gradients(function: Function<'_>, inputs: &[Tensor], records: bool) -> Result<Vec<Tensor>> {
    let y = function(inputs)?;
    let seed = normal(y.sizes(), 99, BFloat16, y.device()).detach();
    autograd::grad_with(&[y], inputs, BackwardOptions::from(&seed).with_create_graph(records))
}

/// Compares a GPU's kernels with the formulas of tensor ops in float64 on the CPU.
#[track_caller]
fn check(function: Function<'_>, sizes: &[&[i64]], dtype: ScalarType, share: f64) -> Result<()> {
    let inputs =
        Vec::from_iter((0..).zip(sizes).map(|(seed, sizes)| normal(sizes, seed, dtype, gpu())));
    let wide = |input: &Tensor| input.detach().to((Double, Device::CPU))?.with_requires_grad(true);
    let wanted = gradients(function, &inputs.iter().map(wide).collect::<Result<Vec<_>>>()?, true)?;
    for (got, wanted) in gradients(function, &inputs, false)?.iter().zip(&wanted) {
        assert_near(got, wanted, share);
    }
    Ok(())
}

fn attend(x: &[Tensor], options: AttentionOptions<'_>) -> Result<Tensor> {
    aten::scaled_dot_product_attention_with(&x[0], &x[1], &x[2], options.with_grouped_heads(true))
}

#[test]
fn attention() -> Result<()> {
    let plain = AttentionOptions::new();
    for (options, [queries, keys, width, value_width]) in [
        (plain.with_causal(Causal::UpperLeft), [130, 130, 64, 64]),
        (plain.with_causal(Causal::LowerRight), [100, 70, 16, 72]),
        (plain.with_scale(-0.1), [3, 131, 80, 8]),
    ] {
        let sizes: [&[i64]; 3] = [&[2, queries, width], &[1, keys, width], &[1, keys, value_width]];
        for (dtype, share) in [(Float, 1e-5), (BFloat16, 2e-2), (Half, 3e-3)] {
            check(&|x| attend(x, options), &sizes, dtype, share)?;
        }
    }
    let masked = |x: &[Tensor]| {
        let mask = normal(&[70, 67], 7, Double, x[0].device()).gt(0)?;
        mask.select(0, 3)?.zero_()?;
        attend(x, plain.with_mask(&mask))
    };
    check(&masked, &[&[2, 1, 70, 5], &[67, 5], &[1, 67, 3]], Float, 1e-5)
}

#[test]
fn attention_on_tensor_cores_takes_every_width_and_mask() -> Result<()> {
    let causal = AttentionOptions::new().with_causal(Causal::LowerRight);
    for (at, [width, value_width]) in
        [[20, 7], [80, 96], [128, 100], [192, 128], [256, 256], [8, 264]].into_iter().enumerate()
    {
        let sizes: [&[i64]; 3] = [&[2, 37, width], &[1, 70, width], &[1, 70, value_width]];
        check(&|x| attend(x, causal), &sizes, BFloat16, 2e-2)?;
        let masked = |x: &[Tensor]| {
            let biases = normal(&[2, 37, 70], 7, BFloat16, x[0].device()).detach();
            biases.select(1, 3)?.fill_(f64::NEG_INFINITY)?;
            let mask = match at % 3 {
                0 => biases.gt(0)?,
                1 => biases.to(Float)?,
                _ => biases.select(1, 0)?.unsqueeze(1)?.to(x[0].dtype())?,
            };
            attend(x, causal.with_mask(&mask))
        };
        check(&masked, &sizes, BFloat16, 2e-2)?;
    }
    Ok(())
}

#[test]
fn attention_sums_over_the_heads_that_share_keys() -> Result<()> {
    // A block of keys takes a whole group, a part of one, or what the key's and the value's have in common.
    for (queries, [key_heads, value_heads]) in [(40, [2, 2]), (200, [2, 2]), (40, [2, 1])] {
        let sizes: [&[i64]; 3] =
            [&[2, 8, queries, 8], &[1, key_heads, 20, 8], &[2, value_heads, 20, 8]];
        for (dtype, share) in [(Float, 1e-5), (BFloat16, 2e-2)] {
            check(&|x| attend(x, AttentionOptions::new()), &sizes, dtype, share)?;
        }
    }
    Ok(())
}

#[test]
fn attention_gives_the_same_bits_every_run() -> Result<()> {
    let inputs = [4, 2, 2].map(|heads| normal(&[heads, 150, 16], heads as u64, BFloat16, gpu()));
    let options = AttentionOptions::new().with_causal(Causal::UpperLeft);
    let run = || {
        gradients(&|x| attend(x, options), &inputs, false)
            .map(|found| Vec::from_iter(found.iter().map(values)))
    };
    assert_eq!(run()?, run()?);
    Ok(())
}

#[test]
fn attention_drops_the_same_weights_in_every_kernel() {
    isolated(|| -> Result<()> {
        let (options, generator) =
            (AttentionOptions::new().with_dropout(0.25), aten::default_generator(gpu()));
        let dropped = |x: &[Tensor]| aten::manual_seed(3).and_then(|()| attend(x, options));
        for (dtype, keys, width, shares) in [
            (Float, 67, 8, [1e-6, 1e-5]),
            (BFloat16, 61, 8, [2e-2; 2]),
            (BFloat16, 67, 8, [2e-2; 2]),
            (BFloat16, 68, 128, [2e-2; 2]),
            (BFloat16, 34, 256, [2e-2; 2]),
        ] {
            let identity = aten::eye(keys, (dtype, gpu()))?.with_requires_grad(true)?;
            let inputs = [
                normal(&[2, 70, width], 0, dtype, gpu()),
                normal(&[2, keys, width], 1, dtype, gpu()),
                identity,
            ];

            // With the identity for values, the result is the weights.
            let (weights, all) = (dropped(&inputs)?, attend(&inputs, AttentionOptions::new())?);
            assert_eq!(generator.offset()?, 2 * 70 * keys as u64);
            let kept = weights.ne(0)?;
            assert!((kept.to(Float)?.mean()?.item::<f64>()? - 0.75).abs() < 0.02);
            let floats = inputs.iter().map(|input| input.to(Float)).collect::<Result<Vec<_>>>()?;
            assert_eq!(values(&kept), values(&dropped(&floats)?.ne(0)?));
            assert_near(&weights, &((all * kept)? / 0.75)?, shares[0]);
            for (fused, stepwise) in
                gradients(&dropped, &inputs, false)?.iter().zip(gradients(&dropped, &inputs, true)?)
            {
                assert_near(fused, &stepwise, shares[1]);
            }
        }
        Ok(())
    });
}

#[test]
fn attention_stores_no_scores() {
    isolated(|| -> Result<()> {
        let x = normal(&[512, 8], 0, Float, gpu());
        let options = AttentionOptions::new().with_dropout(0.1).with_causal(Causal::UpperLeft);
        aten::scaled_dot_product_attention_with(&x, &x, &x, options)?.sum()?.backward()?;
        assert!(cuda::memory_stats(None)?.allocated_bytes.peak < 512 * 512);
        Ok(())
    });
}

#[test]
fn rows_of_every_length() -> Result<()> {
    for (rows, length) in [(130, 7), (3, 700), (2, 9000), (37, 24), (9, 1544), (3, 2051)] {
        for (dtype, share) in [(Float, 1e-5), (BFloat16, 3e-2)] {
            let (matrix, vector): (&[i64], &[i64]) = (&[rows, length], &[length]);
            let norm = |x: &[Tensor]| {
                x[0].layer_norm_with(
                    vector,
                    LayerNormOptions::new().with_weight(&x[1]).with_bias(&x[2]),
                )
            };
            check(&norm, &[matrix, vector, vector], dtype, share)?;
            check(&|x| x[0].softmax(1), &[matrix], dtype, share)?;
            let labels = |x: &Tensor| aten::arange(rows, x.device())? % length;
            check(&|x| loss::cross_entropy(&x[0], &labels(&x[0])?), &[matrix], dtype, share)?;
        }
    }
    Ok(())
}

#[test]
fn every_row_op_on_rows_of_whole_vectors() -> Result<()> {
    let (image, channels): (&[i64], &[i64]) = (&[3, 6, 20], &[6]);
    let grouped = |x: &[Tensor]| {
        x[0].group_norm_with(3, aten::GroupNormOptions::new().with_weight(&x[1]).with_bias(&x[2]))
    };
    check(&grouped, &[image, channels, channels], Float, 1e-5)?;
    let scaled = |x: &[Tensor]| {
        x[0].rms_norm_with([20], aten::RmsNormOptions::new().with_weight(&x[1]).with_eps(1e-6))
    };
    check(&scaled, &[image, &[20]], Float, 1e-5)?;
    check(&|x| x[0].layer_norm([20]), &[image], Float, 1e-5)?;
    check(&|x| x[0].log_softmax(2), &[image], Float, 1e-5)
}

#[test]
fn dropout_passes_on_the_gradient_of_what_it_kept() -> Result<()> {
    for (device, generator) in [(Device::CPU, Device::CPU), (Device::CPU, gpu()), (gpu(), gpu())] {
        let generator = Generator::with_seed(generator, 0);
        for x in [
            normal(&[8, 16], 0, Float, device),
            normal(&[5, 7], 0, Float, device).t()?.slice(0, 1..)?,
        ] {
            let y = x.dropout_with(0.5, &generator)?;
            let found = autograd::grad(&[y.sum()?], &[&x])?;
            assert_eq!(values(&found[0]), values(&(y.ne(0)? * 2.0)?));
        }
    }
    Ok(())
}

#[test]
fn deterministic_sums_are_exact_in_any_order() {
    isolated(|| -> Result<()> {
        aten::set_deterministic(true);
        let generator = Generator::with_seed(Device::CPU, 0);
        let (index, order) = (
            aten::randint_with(..4, [600], Device::CPU, &generator)?,
            aten::randperm_with(600, Device::CPU, &generator)?,
        );
        // The longer tensor has a hash table.
        for (rows, dtype, share) in
            [(4, Float, 1e-7), (5000, Float, 1e-7), (4, Double, 1e-14), (4, BFloat16, 4e-3)]
        {
            let terms = (normal(&[600, 3], 1, dtype, Device::CPU).detach() * 1e20)?;
            let sum = |order: &Tensor, dtype, device| {
                let (index, terms) =
                    (index.index(order)?.to(device)?, terms.index(order)?.to((dtype, device))?);
                aten::zeros([rows, 3], (dtype, device))?.index_add(0, &index, &terms)
            };
            let found = sum(&order, dtype, gpu())?;
            assert_eq!(values(&found), values(&sum(&order.flip([0])?, dtype, gpu())?));
            assert_near(&found, &sum(&order, Double, Device::CPU)?, share);
        }

        let (inf, places) = (f64::INFINITY, aten::tensor([0, 0, 1, 1, 2, 2, 3, 3], gpu())?);
        let terms = aten::tensor([inf, 1.0, -inf, 1.0, inf, -inf, 1e-40, 1e-40], (Float, gpu()))?;
        let sums = values(&aten::zeros([4], terms.options())?.index_add(0, &places, &terms)?);
        assert!(
            sums[..2] == [inf, -inf] && sums[2].is_nan() && sums[3] == f64::from(2.0 * 1e-40_f32)
        );

        let last = |device| {
            aten::zeros([4], (Long, device))?.scatter(0, &index.to(device)?, order.to(device))
        };
        assert_eq!(values(&last(gpu())?), values(&last(Device::CPU)?));
        Ok(())
    });
}

//! Reductions through indices, masks, embeddings, dropouts and attention's unfused forms.

use aten::ErrorKind::{Dtype, Fault, Index, InvalidArgument, Shape};
use aten::ScalarType::{Bool, Char, ComplexFloat, Double, Float, Half, Int, Long};
use aten::ScatterReduction::{Amax, Amin, Mean, Prod, Sum};
use aten::autograd::{GradcheckOptions, grad, gradcheck_with};
use aten::cuda::Graph;
use aten::{
    BagMode, Device, EmbeddingBagOptions, EmbeddingOptions, Indices, Result, ScatterReduceOptions,
    SegmentReduceOptions, Segments, Tensor,
};
use aten_export::{Overload, Value};
use aten_nn::{
    AlphaDropout, Bags, Dropout1d, Dropout2d, Dropout3d, EmbeddingBag, EmbeddingBagConfig,
    FeatureAlphaDropout, Module,
};
use aten_tests::numbers::{assert_close, assert_refused, noise, random, tensor, values};
use aten_tests::{devices, gpu, isolated};

use crate::recurrent::{assert_digests, with_gradients};

fn longs(list: &[i64], device: Device) -> Tensor {
    aten::tensor(list, device).unwrap()
}

/// Indices below `bound`.
fn scattered(sizes: &[i64], bound: f64, device: Device) -> Tensor {
    let draws = noise(sizes.iter().product::<i64>() as usize, 7);
    tensor(&Vec::from_iter(draws.iter().map(|x| x.abs() * bound)), sizes, Long, device)
}

fn leaf(tensor: Tensor) -> Tensor {
    tensor.requires_grad_(true).unwrap().clone()
}

fn call(name: &str, arguments: Vec<Value>) -> Result<Vec<Tensor>> {
    let results = Overload::find(name).unwrap().call(arguments, [])?.flatten();
    Ok(results.iter().filter_map(Value::as_tensor).cloned().collect())
}

fn second_order(function: impl Fn(&[Tensor]) -> Result<Tensor>, inputs: &[&Tensor]) -> Result<()> {
    gradcheck_with(function, inputs, GradcheckOptions::new().with_order(2))
}

#[test]
fn contended_reductions_repeat_the_cpus_bits_in_deterministic_mode() {
    isolated(|| -> Result<()> {
        aten::set_deterministic(true);
        // 257 columns are a prime number of threads, which is more than a block has.
        for (rows, columns) in [(3000, 1), (40, 6), (12, 257)] {
            for reduce in [Prod, Amax, Amin] {
                let [on_cpu, on_gpu] = devices().map(|device| {
                    let source =
                        random(&[rows, columns], 1, Float, Device::CPU).mul(0.1)?.add(1)?;
                    let (x, source) = (random(&[3, columns], 2, Float, device), source.to(device)?);
                    let each = scattered(&[rows, columns], 3.0, device);
                    x.scatter_reduce_(0, &each, &source, reduce)?;
                    x.index_reduce(0, &each.select(1, 0)?, &source, reduce)?.to_vec::<f32>()
                });
                assert_eq!(on_cpu?, on_gpu?, "{reduce:?} of {columns} columns");
            }
        }
        Ok(())
    });
}

#[test]
fn reductions_keep_to_their_dtypes() -> Result<()> {
    let alone = ScatterReduceOptions::new().with_include_self(false);
    for device in devices() {
        let index = longs(&[0, 0, 1, 1], device);
        for (dtype, source, reduce, expected) in [
            (Char, [100.0, 3.0, -4.0, 5.0], Prod, [44.0, -20.0, 1.0]),
            (Char, [-100.0, -3.0, -4.0, 5.0], Amax, [-3.0, 5.0, 1.0]),
            (Int, [1.0, 2.0, -1.0, -2.0], Mean, [1.0, -2.0, 1.0]),
            (Bool, [1.0, 0.0, 1.0, 1.0], Amin, [0.0, 1.0, 1.0]),
            (Half, [6e4, 6e4, 1.0, 2.0], Mean, [6e4, 1.5, 1.0]),
            (Float, [f64::NAN, 2.0, 1.0, f64::NAN], Amin, [f64::NAN, f64::NAN, 1.0]),
        ] {
            let (x, source) =
                (aten::ones([3], (dtype, device))?, tensor(&source, &[4], dtype, device));
            let found = x.index_reduce_with(0, &index, &source, reduce, alone)?;
            assert_eq!(found.dtype(), dtype);
            assert_close(&found, &expected, 0.0, (dtype, reduce));
        }
        let parts = tensor(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0], &[8], Float, device);
        let sums = aten::zeros([2], (ComplexFloat, device))?;
        sums.index_add_(0, &index, &parts.view_dtype(ComplexFloat)?)?;
        assert_eq!(values(&sums.view_dtype(Float)?), [4.0, 6.0, 12.0, 14.0]);
    }
    Ok(())
}

#[test]
fn second_derivatives_are_right() -> Result<()> {
    let cpu = Device::CPU;
    // The three products have no zero, one and two.
    let source = leaf(tensor(&[2.0, 3.0, 0.0, 4.0, 0.0, 5.0, 0.0], &[7], Double, cpu));
    let (x, index) = (leaf(random(&[4], 1, Double, cpu)), longs(&[0, 0, 1, 1, 2, 2, 2], cpu));
    let in_place =
        |t: &[Tensor]| t[0].deep_clone()?.scatter_reduce_(0, &index, &t[1], Prod).cloned();
    second_order(in_place, &[&x, &source])?;
    let (mask, back) = (x.gt(0)?, longs(&[-1, 0, -1], cpu));
    second_order(|t| t[0].deep_clone()?.masked_scatter_(&mask, &t[1])?.square(), &[&x, &source])?;
    second_order(|t| t[0].take_along_dim(&back, 0)?.square(), &[&x])?;

    let (table, offsets) = (leaf(random(&[3, 2], 2, Double, cpu)), longs(&[0, 2, 2, 6], cpu));
    for mode in [BagMode::Sum, BagMode::Mean, BagMode::Max] {
        let options = EmbeddingBagOptions::from(mode).with_include_last_offset(true);
        let bags = |t: &[Tensor]| {
            let options = options.with_offsets(&offsets).with_per_sample_weights(t.get(1));
            aten::embedding_bag_with(&t[0], &index, options)?.square()
        };
        second_order(bags, &[&table, &source][..1 + usize::from(mode == BagMode::Sum)])?;
    }
    Ok(())
}

#[test]
fn large_bags_of_a_strided_table_agree_with_plain_reductions() -> Result<()> {
    for device in devices() {
        let (table, ids) =
            (random(&[70, 50], 1, Float, device).t()?, scattered(&[60, 23], 50.0, device));
        let rows = aten::embedding(&table, &ids)?.to(Device::CPU)?;
        for (mode, expected) in
            [(BagMode::Mean, rows.mean_with(1)), (BagMode::Max, rows.amax_with(1))]
        {
            assert_close(
                &aten::embedding_bag_with(&table, &ids, mode)?,
                &values(&expected?),
                1.0,
                mode,
            );
        }
    }
    Ok(())
}

#[test]
fn equal_extremes_of_a_segment_share_any_gradient() -> Result<()> {
    let x = leaf(tensor(&[3.0, 3.0, 1.0], &[3], Float, Device::CPU));
    let greatest = x.segment_reduce(Amax, Segments::Lengths(&longs(&[3], Device::CPU)))?;
    assert_eq!(values(&grad(&[greatest.neg()?.sum()?], &[&x])?[0]), [-0.5, -0.5, 0.0]);
    Ok(())
}

#[test]
fn ops_of_fixed_size_are_captured() -> Result<()> {
    let (x, ids) = (leaf(random(&[4, 3], 1, Float, gpu())), longs(&[3, 0, 0, 2], gpu()));
    let (offsets, unchecked) =
        (longs(&[0, 1, 4], gpu()), SegmentReduceOptions::new().with_unchecked(true));
    let run = || {
        let (mask, bags) = (x.gt(0)?, EmbeddingBagOptions::new().with_offsets(&offsets));
        let mut found = vec![
            x.masked_scatter(&mask, &x.t()?)?,
            x.masked_scatter(&mask.narrow(1, 0, 1)?, &x)?,
            x.index_reduce(0, &ids, &x, Prod)?,
            x.index(Indices::from_tensors([Some(&ids.select(0, 0)?)]))?,
            x.segment_reduce_with(Amax, Segments::Offsets(&offsets), unchecked)?,
            aten::embedding_bag_with(&x, &ids, bags)?,
        ];
        found.extend(grad(&found.iter().map(Tensor::sum).collect::<Result<Vec<_>>>()?, &[&x])?);
        found.push(mask.nonzero_static(8)?);
        Ok(found)
    };
    let (graph, replayed) = Graph::capture(run)?;
    x.detach().neg_()?;
    graph.replay()?;
    for (replayed, eager) in replayed.iter().zip(run()?) {
        assert_close(replayed, &values(&eager), 1.0, "replay");
    }
    Ok(())
}

#[test]
fn modules_give_pytorchs_numbers() {
    isolated(|| -> Result<()> {
        aten::manual_seed(0)?;
        let x = aten::randn([2, 3, 2, 2], Float)?;
        let mut found = vec![
            Dropout1d::new(0.4)?.forward(x.index((0, .., 0)))?,
            Dropout2d::new(0.4)?.forward(&x)?,
            Dropout3d::new(0.4)?.forward(&x)?,
            AlphaDropout::new(0.4)?.forward(&x)?,
            FeatureAlphaDropout::new(0.4)?.forward(&x)?,
            x.deep_clone()?.dropout_(0.4)?.clone(),
        ];
        found.extend(call("native_dropout", vec![(&x).into(), 0.4.into(), Value::None])?);
        let expected =
            [-3.498613, -6.011133, -7.676281, -1.328539, 2.731608, -0.250204, -0.667232, -0.570809];
        assert_digests(&found, &expected);
        let dropout = AlphaDropout::new(0.4)?;
        dropout.eval();
        assert!(dropout.forward(&x)?.is_alias_of(&x));

        for device in devices() {
            aten::manual_seed(0)?;
            let config = EmbeddingBagConfig::new().with_mode(BagMode::Sum).with_padding_idx(-1);
            let config = config.with_max_norm(1.0).with_include_last_offset(true);
            let bag = EmbeddingBag::new_with(5, 3, config)?.to(device)?;
            let weights = tensor(&[1.0, 2.0, 3.0, 4.0, 5.0], &[5], Float, device);
            let (ids, offsets) = (longs(&[0, 4, 2, 2, 1], device), longs(&[0, 3, 3, 5], device));
            let y = bag.forward_with(
                ids,
                Bags::new().with_offsets(&offsets).with_per_sample_weights(&weights),
            )?;
            assert_digests(&with_gradients(&bag, &[y])?, &[7.440237, 11.538162]);
            assert_digests(&[bag.weight], &[2.542548]);
        }
        Ok(())
    });
}

#[test]
fn the_core_factories_draw_from_the_default_generator() {
    isolated(|| -> Result<()> {
        for device in devices() {
            let make = |name, size: Value| {
                Overload::find(name).unwrap().call([size], [("device", device.into())])
            };
            aten::manual_seed(3)?;
            let found = [make("rand", [2, 3].into())?, make("randperm", 9.into())?];
            aten::manual_seed(3)?;
            let expected = [aten::rand([2, 3], device)?, aten::randperm(9, device)?];
            for (found, expected) in found.iter().zip(expected) {
                assert!(found.as_tensor().unwrap().equal(&expected)?);
            }
        }
        Ok(())
    });
}

#[test]
fn native_dropout_gives_the_mask_that_it_applied() -> Result<()> {
    for device in devices() {
        for (p, kept) in [(0.0, 200..201), (0.5, 50..150), (1.0, 0..1)] {
            let x = leaf(random(&[20, 10], 1, Float, device).t()?);
            let (y, mask) = x.native_dropout(p)?;
            assert!(kept.contains(&values(&mask).iter().filter(|&&kept| kept == 1.0).count()));
            let scale = Value::from(if p < 1.0 { 1.0 / (1.0 - p) } else { 0.0 });
            let back = |x: Tensor| {
                call("native_dropout_backward", vec![x.into(), (&mask).into(), scale.clone()])
            };
            assert_eq!(values(&y), values(&back(x.clone())?[0]));
            assert_eq!(
                values(&grad(&[y.sum()?], &[&x])?[0]),
                values(&back(aten::ones_like(&x, Float)?)?[0])
            );
        }
    }
    Ok(())
}

#[test]
fn the_core_overloads_of_embeddings_give_all_their_results() -> Result<()> {
    for device in devices() {
        let (ids, terms) =
            (longs(&[1, 1, 0, 2], device), tensor(&[1.0, 3.0, 5.0, 7.0], &[4, 1], Float, device));
        let arguments = vec![(&terms).into(), (&ids).into(), 4.into(), 2.into(), true.into()];
        assert_eq!(values(&call("embedding_dense_backward", arguments)?[0]), [5.0, 2.0, 0.0, 0.0]);

        let mut arguments = Vec::from([terms, ids, longs(&[0, 3], device)].map(Value::from));
        arguments.extend([
            false.into(),
            2.into(),
            false.into(),
            Value::None,
            false.into(),
            2.into(),
        ]);
        let found = Vec::from_iter(call("_embedding_bag", arguments)?.iter().map(values));
        assert_eq!(found, [&[3.0, 0.0][..], &[0.0, 0.0, 0.0, 1.0], &[3.0, 0.0], &[1.0, -1.0]]);
    }
    Ok(())
}

#[test]
fn unfused_attention_gives_its_weights_and_normalisers() -> Result<()> {
    let [query, key, value] = [1, 2, 3].map(|seed| random(&[1, 3, 2, 4], seed, Float, Device::CPU));
    let [query, key, value] = [query, key, value].map(|x| x.transpose(1, 2).unwrap());
    let hidden = aten::full([3, 3], f64::NEG_INFINITY, Float)?.triu(1)?;
    let scores = query.matmul(&key.transpose(2, 3)?)?.mul(0.5)?.add(hidden)?;
    let (weights, inputs) = (scores.softmax(-1)?, [&query, &key, &value].map(Value::from));
    let causal = [Value::None, 0.0.into(), true.into()];
    let math = call("_scaled_dot_product_attention_math", [&inputs, &causal[..]].concat())?;
    let flash =
        call("_scaled_dot_product_flash_attention_for_cpu", [&inputs, &causal[1..]].concat())?;
    assert_close(&math[0], &values(&weights.matmul(&value)?), 1.0, "math");
    assert_close(&math[1], &values(&weights), 1.0, "weights");
    assert_close(&flash[0], &values(&math[0]), 1.0, "flash");
    assert_close(&flash[1], &values(&scores.logsumexp_with(-1)?), 1.0, "logsumexp");
    assert_eq!(flash[0].strides()[1..], query.strides()[1..]);
    Ok(())
}

#[test]
fn bad_contents_are_an_error_on_the_cpu_and_a_fault_on_a_gpu() {
    isolated(|| -> Result<()> {
        for device in devices() {
            let x = aten::ones([3, 2], (Float, device))?;
            let bags = |ids: &[i64], offsets: &[i64]| {
                let offsets = longs(offsets, device);
                let options = EmbeddingBagOptions::new().with_offsets(&offsets);
                aten::embedding_bag_with(&x, &longs(ids, device), options)
            };
            let refused = |result: Result<Tensor>, kind, message| {
                let kind = if device.is_cpu() { kind } else { Fault };
                assert_refused(result.and_then(|y| y.to_vec::<f32>()), kind, message);
            };
            refused(bags(&[0, 3], &[0]), Index, "index 3 is out of range");
            refused(bags(&[0, -1], &[0]), Index, "index -1 is out of range");
            refused(bags(&[0, 1], &[1]), InvalidArgument, "the first offset");
            refused(bags(&[0, 1], &[0, 2, 1]), Index, "from 2 to 1");
            refused(bags(&[0, 1], &[0, i64::MAX]), Index, "a bag cannot go from");
            refused(x.index_reduce(0, &longs(&[0, 1, 3], device), &x, Amax), Index, "index 3");
            refused(x.take_along_dim(&longs(&[-4], device).view([1, 1])?, 0), Index, "index -4");
            for given in [0, 2] {
                refused(x.masked_scatter(&x.gt(0)?, &x.narrow(0, 0, given)?), Shape, "");
            }
        }
        Ok(())
    });
}

#[test]
fn bad_arguments_are_refused() -> Result<()> {
    let (x, ids) = (aten::ones([3, 2], Float)?, longs(&[0, 1], Device::CPU));
    assert_refused(x.index_reduce(0, &ids, &x, Prod), Shape, "sizes [2, 2], got [3, 2]");
    assert_refused(x.scatter_reduce(0, &ids, &x, Sum), Shape, "do not fit");
    assert_refused(x.scatter_reduce(0, &x, &x, Amax), Dtype, "int64 indices");
    assert_refused(x.put(&ids, &x), Shape, "2 indices are for 6 values");
    assert_refused(x.nonzero_static(-1), InvalidArgument, "-1");
    assert_refused(x.segment_reduce(Sum, Segments::Lengths(&ids)), InvalidArgument, "size 3");
    assert_refused(aten::embedding_bag(&x, &ids), Shape, "sizes [2] and None");
    let padded = EmbeddingOptions::new().with_padding_idx(3);
    assert_refused(aten::embedding_bag_with(&x, &ids.view([1, 2])?, padded), Index, "3 rows");
    assert_refused(x.select(0, 0)?.feature_dropout(0.5), Shape, "sizes [2]");
    assert_refused(x.alpha_dropout(1.5), InvalidArgument, "1.5");
    Ok(())
}

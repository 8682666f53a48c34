//! Batch norm against its definition, and the overloads that take saved statistics against autograd.

use aten::ScalarType::{self, BFloat16, Double, Float, Long};
use aten::autograd::{GradcheckOptions, grad, gradcheck, gradcheck_with};
use aten::{BatchNormOptions, Device, ErrorKind, ReduceOptions, Result, Tensor};
use aten_export::Value;
use aten_tests::devices;
use aten_tests::numbers::{assert_close, assert_refused, random, tensor, values};

use super::{formats, overload};

fn leaf(sizes: &[i64], seed: u64) -> Result<Tensor> {
    random(sizes, seed, Double, Device::CPU).with_requires_grad(true)
}

/// The result, the three gradients and the running statistics, from an input, a weight, a bias, the
/// result's gradient and the old statistics.
fn by_definition(
    [x, weight, bias, pull, old_mean, old_variance]: [Tensor; 6],
    training: bool,
) -> Result<Vec<Tensor>> {
    let leaves @ [x, weight, bias] =
        &[x, weight, bias].map(|x| x.with_requires_grad(true).unwrap());
    let rows = x.transpose(0, 1)?.flatten(1, -1)?;
    let (along, size) = (ReduceOptions::from(1).with_keepdim(true), rows.size(1)? as f64);
    let mean = if training { rows.mean_with(along.clone())? } else { old_mean.unsqueeze(1)? };
    let centered = (&rows - &mean)?;
    let variance =
        if training { centered.square()?.mean_with(along)? } else { old_variance.unsqueeze(1)? };
    let y =
        ((centered * (&variance + 1e-5)?.rsqrt())? * weight.unsqueeze(1) + bias.unsqueeze(1)?)?;
    let y = y.view(x.transpose(0, 1)?.sizes())?.transpose(0, 1)?;
    let unbiased = if training { (variance * (size / (size - 1.0)))? } else { variance };
    let running =
        [old_mean.lerp(mean.view([-1]), 0.1)?, old_variance.lerp(unbiased.view([-1]), 0.1)?];
    Ok([vec![y.clone()], grad(&[(y * pull)?.sum()?], leaves)?, running.into()].concat())
}

fn check(sizes: &[i64], dtype: ScalarType, training: bool) -> Result<()> {
    let each = |seed| random(&sizes[1..2], seed, Float, Device::CPU);
    let [x, pull] = [1, 2].map(|seed| random(sizes, seed, dtype, Device::CPU));
    let given = [x, each(3), each(4), pull, each(5), (each(6) + 2)?];
    let expected = by_definition(given.each_ref().map(|x| x.to(Double).unwrap()), training)?;
    let size = (given[0].numel() / sizes[1]) as f64;
    for (device, format) in
        devices().into_iter().flat_map(|d| formats(sizes.len()).into_iter().map(move |f| (d, f)))
    {
        let [x, weight, bias, pull, mean, variance] =
            given.each_ref().map(|x| x.to(device).unwrap().deep_clone().unwrap());
        let leaves @ [x, weight, bias] =
            &[x.contiguous_in(format)?, weight, bias].map(|x| x.with_requires_grad(true).unwrap());
        let options =
            BatchNormOptions::new().with_weight(weight).with_bias(bias).with_training(training);
        let y = x.batch_norm_with(options.with_running_stats(&mean, &variance))?;
        assert!(y.dtype() == dtype && y.is_contiguous_in(format), "{y:?}");
        let got =
            [vec![y.clone()], grad(&[(y * pull)?.sum()?], leaves)?, vec![mean, variance]].concat();
        for (at, (got, expected)) in got.iter().zip(&expected).enumerate() {
            let floor = if matches!(at, 2 | 3) { size.sqrt() } else { 1.0 };
            assert_close(got, &values(expected), floor, (sizes, format, training, at));
        }
    }
    Ok(())
}

#[test]
fn batch_norm_follows_its_definition_in_every_layout() -> Result<()> {
    // Whole vectors and single elements, several parts of a sum, and several strips of channels.
    for sizes in
        [&[3, 8, 4, 6][..], &[2, 3, 37, 61], &[5, 4, 2, 32, 52], &[70, 264], &[9, 35, 1, 2]]
    {
        check(sizes, Float, true)?;
    }
    check(&[3, 8, 4, 6], Float, false)?;
    check(&[3, 8, 4, 6], BFloat16, true)?;
    check(&[3, 5, 3], BFloat16, false)
}

#[test]
fn a_channel_far_from_zero_keeps_its_variance() -> Result<()> {
    let far = Vec::from_iter((0..4096).map(|at| 1e6 + f64::from(at % 2)));
    for device in devices() {
        let (_, mean, rstd) = tensor(&far, &[4, 1, 1024], Float, device)
            .native_batch_norm(BatchNormOptions::new().with_eps(0.0))?;
        assert_eq!([values(&mean), values(&rstd)], [[1e6 + 0.5], [2.0]]);
    }
    Ok(())
}

#[test]
fn batch_norm_and_instance_norm_have_gradients_to_the_second_order() -> Result<()> {
    let inputs = [leaf(&[2, 2, 3], 1)?, leaf(&[2], 2)?, leaf(&[2], 3)?];
    let (mean, variance) = (aten::full([2], 0.5, Double)?, aten::full([2], 2.0, Double)?);
    for (training, is_instance) in [(true, false), (false, false), (true, true)] {
        let function = |x: &[Tensor]| {
            let options = BatchNormOptions::new().with_weight(&x[1]).with_bias(&x[2]);
            let options = options.with_running_stats(&mean, &variance).with_training(training);
            if is_instance {
                x[0].instance_norm_with(options)
            } else {
                x[0].batch_norm_with(options)
            }
        };
        gradcheck_with(function, &inputs, GradcheckOptions::new().with_order(2))?;
    }
    Ok(())
}

#[test]
fn later_training_does_not_change_the_gradient_of_an_evaluation() -> Result<()> {
    let (x, mean, variance) =
        (leaf(&[3, 1], 1)?, aten::zeros([1], Double)?, aten::full([1], 4.0, Double)?);
    let options = BatchNormOptions::new().with_running_stats(&mean, &variance).with_eps(0.0);
    let (y, scaled) = (x.batch_norm_with(options)?, (&x * &mean)?);
    x.batch_norm_with(options.with_training(true))?;
    assert_eq!(values(&grad(&[y.sum()?], &[&x])?[0]), [0.5; 3]);
    assert_refused(scaled.sum()?.backward(), ErrorKind::Autograd, "changed in place");
    Ok(())
}

#[test]
fn the_backward_overloads_agree_with_autograd() -> Result<()> {
    let (x, weight, bias) = (&leaf(&[2, 4, 4], 1)?, &leaf(&[4], 2)?, &leaf(&[4], 3)?);
    let pull = &random(&[2, 4, 4], 4, Double, Device::CPU);
    let agree = |y: &Tensor, got: Vec<Tensor>| {
        let expected = grad(&[(y * pull)?.sum()?], &[x, weight, bias][..got.len()])?;
        got.iter()
            .zip(&expected)
            .for_each(|(got, expected)| assert_close(got, &values(expected), 10.0, y));
        Result::<_>::Ok(got.len())
    };
    let (all, eps, none) = (|| Value::from([true; 3]), || Value::from(1e-5), || Value::None);

    let layer = |x: &Tensor| {
        let y = overload(
            "native_layer_norm",
            [x.into(), [4].into(), weight.into(), bias.into(), eps()],
        )?;
        let [mean, rstd] = [&y[1], &y[2]].map(Value::from);
        let arguments =
            [pull.into(), x.into(), [4].into(), mean, rstd, weight.into(), bias.into(), all()];
        Result::<_>::Ok((y[0].clone(), overload("native_layer_norm_backward", arguments)?))
    };
    let (y, got) = layer(x)?;
    assert_eq!(agree(&y, got)?, 3);
    gradcheck(|x| Ok(layer(&x[0])?.1.remove(0)), &[x])?;

    let [n, c, rest, groups] = [2, 4, 4, 2].map(|size: i64| move || Value::from(size));
    let y = overload(
        "native_group_norm",
        [x.into(), weight.into(), bias.into(), n(), c(), rest(), groups(), eps()],
    )?;
    assert_eq!(y[1].sizes(), [2, 2]);
    let [mean, rstd] = [&y[1], &y[2]].map(Value::from);
    let arguments =
        [pull.into(), x.into(), mean, rstd, weight.into(), n(), c(), rest(), groups(), all()];
    assert_eq!(agree(&y[0], overload("native_group_norm_backward", arguments)?)?, 3);

    let ones = &aten::ones([4], Double)?;
    let y = overload(
        "_native_batch_norm_legit_no_training",
        [x.into(), weight.into(), bias.into(), ones.into(), ones.into(), 0.1.into(), eps()],
    )?;
    let arguments = [
        pull.into(),
        x.into(),
        weight.into(),
        ones.into(),
        ones.into(),
        none(),
        none(),
        false.into(),
        eps(),
        all(),
    ];
    assert_eq!(agree(&y[0], overload("native_batch_norm_backward", arguments)?)?, 3);

    let arguments = [
        x.into(),
        weight.into(),
        bias.into(),
        ones.into(),
        ones.into(),
        true.into(),
        1.0.into(),
        eps(),
    ];
    let y = overload("_native_batch_norm_legit_functional", arguments)?;
    assert_eq!([values(ones), values(&y[3])], [vec![1.0; 4], values(&y[1])]);
    let [mean, rstd] = [&y[1], &y[2]].map(Value::from);
    let arguments = [
        pull.into(),
        x.into(),
        weight.into(),
        none(),
        none(),
        mean,
        rstd,
        true.into(),
        eps(),
        all(),
    ];
    assert_eq!(agree(&y[0], overload("native_batch_norm_backward", arguments)?)?, 3);

    for name in ["_softmax", "_log_softmax"] {
        let y = &overload(name, [x.into(), 1.into(), false.into()])?[0];
        let got = overload(
            &format!("{name}_backward_data"),
            [pull.into(), y.into(), 1.into(), Double.into()],
        )?;
        assert_eq!(agree(y, got)?, 1);
    }
    Ok(())
}

#[test]
fn a_safe_softmax_of_nothing_is_zero_and_so_is_its_gradient() -> Result<()> {
    let hidden = f64::NEG_INFINITY;
    let x = tensor(&[hidden, hidden, 1.0, hidden], &[2, 2], Float, Device::CPU)
        .with_requires_grad(true)?;
    let y = x.safe_softmax(1)?;
    assert_eq!(values(&y), [0.0, 0.0, 1.0, 0.0]);
    assert_eq!(values(&grad(&[y.square()?.sum()?], &[&x])?[0]), [0.0; 4]);
    assert_eq!(values(&x.detach().neg()?.select(0, 1)?.softmin(0)?), [1.0, 0.0]);
    Ok(())
}

#[test]
fn bad_norms_are_refused() -> Result<()> {
    use ErrorKind::{Autograd, Dtype, InvalidArgument, Overlap, Shape};
    let (x, each, new) =
        (aten::ones([2, 3], Double)?, aten::ones([3], Double)?, BatchNormOptions::new);
    let training = |mean: &Tensor| {
        x.batch_norm_with(new().with_running_stats(mean, &each).with_training(true))
    };
    assert_refused(each.batch_norm(), Shape, "[3]");
    assert_refused(x.to(Long)?.batch_norm(), Dtype, "int64");
    assert_refused(x.narrow(0, 0, 1)?.batch_norm(), Shape, "more than one value");
    assert_refused(x.instance_norm(), Shape, "more than one value");
    assert_refused(x.batch_norm_with(new().with_weight(&x)), Shape, "weight of sizes [3]");
    assert_refused(x.batch_norm_with(new().with_bias(&each.to(Float)?)), Dtype, "float32 bias");
    assert_refused(x.batch_norm_with(new().with_training(false)), InvalidArgument, "running mean");
    assert_refused(training(&leaf(&[3], 1)?), Autograd, "running statistics");
    assert_refused(training(&aten::ones([1], Double)?.expand([3])?), Overlap, "share memory");
    assert_refused(training(&x.select(0, 0)?), Overlap, "share memory");
    assert_refused(x.local_response_norm(2), Shape, "[2, 3]");
    assert_refused(x.unsqueeze(2)?.local_response_norm(0), InvalidArgument, "got 0");
    Ok(())
}

/// These results do not depend on the input, so large terms must cancel exactly.
#[test]
fn normalising_one_element_gives_a_gradient_of_zero() -> Result<()> {
    for device in devices() {
        let x = random(&[64, 1], 1, Float, device).with_requires_grad(true)?;
        let (weight, grad) = (random(&[1], 2, Float, device), random(&[64, 1], 3, Float, device));
        let y = x.layer_norm_with([1], aten::LayerNormOptions::new().with_weight(&weight))?;
        assert_eq!(values(&aten::autograd::grad(&[(y * grad)?.sum()?], &[&x])?[0]), [0.0; 64]);

        let order = aten::NormOptions::from(aten::ReduceOptions::from(1)).with_ord(0.5);
        let norms = x.vector_norm_with(order)?;
        assert_eq!(values(&norms), values(&x.abs()?));
        assert_eq!(values(&aten::autograd::grad(&[norms.sum()?], &[&x])?[0]), values(&x.sign()?));
    }
    Ok(())
}

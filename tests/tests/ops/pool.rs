//! Pooling, against strided views of the same windows.

use aten::ErrorKind::{Dtype, InvalidArgument, Shape};
use aten::MemoryFormat::{ChannelsLast, Contiguous};
use aten::ScalarType::{BFloat16, Byte, Double, Float};
use aten::autograd::{GradcheckOptions, grad, gradcheck_with};
use aten::{Device, FractionalPoolOptions, PadOptions, PoolOptions, Result, Tensor};
use aten_export::{Overload, Value};
use aten_nn::{
    AdaptiveAvgPool2d, AdaptiveMaxPool1d, AvgPool1d, FractionalMaxPool2d, LpPool1d, MaxPool1d,
    MaxUnpool1d,
};
use aten_tests::numbers::{assert_close, assert_refused, random, tensor, values};
use aten_tests::{devices, gpu, isolated};

type Op<'a> = &'a dyn Fn(&Tensor) -> Result<Tensor>;

fn overlapping() -> PoolOptions {
    PoolOptions::new().with_stride([2]).with_padding([1])
}

/// The windows of 3 by 3 elements with those options, along a new last dimension.
fn windows(x: &Tensor, outside: f64) -> Result<Tensor> {
    let padded = x.pad_with([1; 4], PadOptions::new().with_value(outside))?;
    padded.unfold(2, 3, 2)?.unfold(3, 3, 2)?.flatten(-2, -1)
}

/// The gradient of `x` for a gradient of `y` that depends only on its sizes.
fn pull_back(y: &Tensor, x: &Tensor) -> Result<Tensor> {
    let factors = random(y.sizes(), 9, BFloat16, Device::CPU).to((y.device(), y.dtype()))?;
    Ok(grad(&[(y * factors)?.sum()?], &[x])?.remove(0))
}

#[test]
fn every_layout_gives_the_same_pools_and_keeps_its_format() -> Result<()> {
    // Eight channels come in vectors, and three do not. Rounding to bfloat16 makes ties.
    for (dtype, channels, format) in [
        (Float, 8, Contiguous),
        (Float, 8, ChannelsLast),
        (Float, 3, ChannelsLast),
        (BFloat16, 8, ChannelsLast),
    ] {
        let exact = random(&[2, channels, 19, 10], 1, BFloat16, Device::CPU).to(Double)?;
        exact.requires_grad_(true)?;
        let expected = [
            windows(&exact, f64::NEG_INFINITY)?.max_dim(-1)?.0,
            windows(&exact, 0.0)?.mean_with(-1)?,
        ];
        let slopes = [pull_back(&expected[0], &exact)?, pull_back(&expected[1], &exact)?];
        for device in devices() {
            let x = exact.detach().to((device, dtype))?.contiguous_in(format)?;
            x.requires_grad_(true)?;
            let pools =
                [x.max_pool2d_with([3], overlapping())?, x.avg_pool2d_with([3], overlapping())?];
            for (at, y) in pools.iter().enumerate() {
                let (case, slope) = ((device, dtype, channels, format, at), pull_back(y, &x)?);
                assert_close(y, &values(&expected[at]), 1.0, case);
                assert_close(&slope, &values(&slopes[at]), 1.0, case);
                assert!(y.is_contiguous_in(format) && slope.is_contiguous_in(format), "{case:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn the_last_nan_wins_and_then_the_first_maximum() -> Result<()> {
    let (nan, low) = (f64::NAN, f64::NEG_INFINITY);
    for device in devices() {
        let x = tensor(&[nan, nan, 9.0, 1.0, 2.0, 2.0, low, low, low], &[1, 9], Float, device);
        let (maxima, indices) = x.max_pool1d_with_indices([3], PoolOptions::new())?;
        assert_close(&maxima, &[nan, 2.0, low], 0.0, device);
        assert_eq!(values(&indices), [1.0, 4.0, 6.0]);
    }
    Ok(())
}

#[test]
fn huge_windows_and_narrow_integers_work() -> Result<()> {
    let huge = i64::from(i32::MAX);
    for device in devices() {
        let x = tensor(&[1.0, 200.0, 3.0, 4.0], &[1, 2, 2], Float, device);
        let options = PoolOptions::new().with_padding([huge / 2]);
        assert_eq!(values(&x.max_pool2d_with([huge], options)?), [200.0]);
    }
    let bytes = tensor(&[1.0, 200.0, 3.0, 4.0], &[1, 2, 2], Byte, Device::CPU);
    assert_eq!(bytes.max_pool2d([2, 1])?.to_vec::<u8>()?, [3, 200]);
    Ok(())
}

#[test]
fn pools_have_second_derivatives() -> Result<()> {
    let samples = tensor(&[0.3, 0.8], &[1, 1, 2], Double, Device::CPU);
    let placed = FractionalPoolOptions::new().with_random_samples(&samples);
    let pools: [Op<'_>; 6] = [
        &|x| x.max_pool2d_with([3], overlapping()),
        &|x| {
            x.avg_pool2d_with([3], overlapping().with_ceil_mode(true).with_count_include_pad(false))
        },
        &|x| x.adaptive_avg_pool2d([2, 5]),
        &|x| x.lp_pool2d(2.0, [2]),
        &|x| Ok(x.fractional_max_pool2d_with([2], [2, 3], placed)?.0),
        &|x| {
            x.adaptive_max_pool2d([1, 2]).and_then(|(y, indices)| y.max_unpool2d(&indices, [3, 4]))
        },
    ];
    let x = random(&[1, 1, 3, 4], 2, Double, Device::CPU);
    x.requires_grad_(true)?;
    let twice = GradcheckOptions::new().with_order(2);
    pools.iter().try_for_each(|pool| gradcheck_with(|x| pool(&x[0])?.square(), &[&x], twice))
}

#[test]
fn the_backward_overloads_are_the_gradients() -> Result<()> {
    let call = |name, arguments: Vec<Value>| {
        let result = Overload::find(name).unwrap().call(arguments, []);
        result.map(|value| value.as_tensor().unwrap().clone())
    };
    for device in devices() {
        let x = random(&[2, 3, 5, 6], 3, Float, device);
        x.requires_grad_(true)?;
        let given = random(&[2, 3, 3, 3], 9, BFloat16, Device::CPU).to((device, Float))?;
        let both = || vec![Value::from(&given), Value::from(&x)];

        let rest = vec![3.into(), 2.into(), 1.into(), false.into(), true.into(), 5.into()];
        let y = x.avg_pool2d_with([3], overlapping().with_divisor_override(5))?;
        assert!(call("avg_pool2d_backward", [both(), rest].concat())?.equal(&pull_back(&y, &x)?)?);
        let y = call("_adaptive_avg_pool2d", vec![(&x).into(), [3, 3].into()])?;
        assert!(call("_adaptive_avg_pool2d_backward", both())?.equal(&pull_back(&y, &x)?)?);
    }
    Ok(())
}

#[test]
fn a_pool_and_its_gradient_can_be_captured() {
    isolated(|| -> Result<()> {
        let x = random(&[1, 4, 6, 6], 4, Float, gpu());
        let step = || {
            let x = x.detach();
            let y = x.requires_grad_(true)?.max_pool2d_with([3], overlapping())?.avg_pool2d([2])?;
            Ok(grad(&[y.sum()?], &[&x])?.remove(0))
        };
        let (graph, slope) = aten::cuda::Graph::capture(step)?;
        x.copy_(&random(x.sizes(), 5, Float, gpu()))?;
        graph.replay()?;
        assert_eq!(values(&slope), values(&step()?));
        Ok(())
    });
}

#[test]
fn bad_pools_are_refused() -> Result<()> {
    let (x, options) = (aten::zeros([1, 2, 4, 4], Float)?, PoolOptions::new);
    assert_refused(x.max_pool2d([2, 2, 2]), InvalidArgument, "does not suit 2 dimensions");
    assert_refused(x.max_pool2d([i64::MAX]), InvalidArgument, "kernel size must be from 1");
    assert_refused(
        x.max_pool2d([5]),
        Shape,
        "sizes [1, 2, 4, 4] with the padding [0, 0] are too small",
    );
    assert_refused(x.max_pool1d([2]), Shape, "rank 2 or 3");
    assert_refused(
        x.avg_pool2d_with([2], options().with_dilation([2])),
        InvalidArgument,
        "dilation",
    );
    assert_refused(
        x.max_pool2d_with([2], options().with_divisor_override(2)),
        InvalidArgument,
        "divisor",
    );
    assert_refused(x.lp_pool2d(0.0, [2]), InvalidArgument, "power");
    assert_refused(x.fractional_max_pool2d([2], [4]), Shape, "too small");
    assert_refused(x.max_unpool2d(&x, [8, 8]), Dtype, "int64 indices");
    assert_refused(aten::avg_pool2d_backward(&x, &x, [2], options()), Shape, "[1, 2, 2, 2]");
    Ok(())
}

#[test]
fn the_layers_give_pytorchs_numbers() {
    isolated(|| -> Result<()> {
        let x = tensor(&[3.0, 4.0, 8.0, 6.0], &[1, 1, 4], Float, Device::CPU);
        let (maxima, indices) = MaxPool1d::new([2]).forward_with_indices(&x)?;
        let unpooled = MaxUnpool1d::new([2], [2], [0]).forward(maxima, &indices)?;
        assert_eq!(values(&unpooled), [0.0, 4.0, 8.0, 0.0]);
        assert_eq!(values(&AvgPool1d::new_with([2], overlapping()).forward(&x)?), [1.5, 6.0, 3.0]);
        assert_close(&LpPool1d::new(2.0, [2]).forward(&x)?, &[5.0, 10.0], 0.0, "lp");
        assert_eq!(values(&AdaptiveMaxPool1d::new([3]).forward(&x)?), [4.0, 8.0, 8.0]);
        assert_eq!(values(&AdaptiveAvgPool2d::new([1]).forward(&x)?), [5.25]);

        let image = ((aten::arange(20, Float)? * 7)? % 11)?.view([1, 1, 4, 5])?;
        aten::manual_seed(5)?;
        let (_, indices) =
            FractionalMaxPool2d::from_ratio([2], [0.5, 0.6]).forward_with_indices(image)?;
        assert_eq!(indices.to_vec::<i64>()?, [6, 6, 3, 15, 17, 14]);
        Ok(())
    });
}

//! Element-wise functions, special functions and activations.

use std::f64::consts::FRAC_PI_2;

use aten::ErrorKind::{Autograd, Dtype, InvalidArgument, Shape};
use aten::ScalarType::{BFloat16, Byte, Char, Double, Float, Half, Short};
use aten::autograd::{GradcheckOptions, gradcheck_with};
use aten::cuda::Graph;
use aten::{Device, EluOptions, NanToNumOptions, Result, RreluOptions, Tensor, special};
use aten_export::{Overload, Value};
use aten_nn::{Glu, LeakyRelu, Module, Prelu, PreluConfig, Relu6, Rrelu, Sequential, Softmin};
use aten_tests::numbers::{assert_close, assert_refused, random, tensor, values};
use aten_tests::{devices, gpu, isolated};

const CPU: Device = Device::CPU;
const INFINITY: f64 = f64::INFINITY;

fn vector(numbers: &[f64], dtype: aten::ScalarType, device: Device) -> Tensor {
    tensor(numbers, &[numbers.len() as i64], dtype, device)
}

fn call<const N: usize>(name: &str, arguments: [Value; N]) -> Tensor {
    let result = Overload::find(name).expect(name).call(arguments, []).unwrap();
    result.as_tensor().unwrap().clone()
}

#[track_caller]
fn assert_precise(got: &Tensor, expected: &[f64], name: &str) {
    let tolerance = match name {
        "igamma" | "igammac" => 1e-9,
        "special_airy_ai" => 1e-10,
        _ => 1e-12,
    };
    assert_eq!(got.numel() as usize, expected.len());
    for (at, (found, exact)) in values(got).into_iter().zip(expected).enumerate() {
        let error = (found / exact - 1.0).abs();
        assert!(error < tolerance, "{name} {at} on {}: {found}, not {exact}", got.device());
    }
}

/// The answers are mpmath's, on both sides of each change of method.
#[test]
#[rustfmt::skip]
fn special_functions_are_precise_in_float64() {
    let of_one: &[(&str, &[f64], &[f64])] = &[
        ("erfinv", &[1e-300, -0.49, 0.51, 0.999999999999999], &[8.86226925452758e-301, -0.46586860023505733, 0.4881220505159588, 5.675915739744713]),
        ("special_ndtri", &[1e-310, 0.3, 0.99], &[-37.663060331949524, -0.5244005127080408, 2.3263478740408408]),
        ("special_erfcx", &[-20.0, 24.9, 25.0, 10000000000.0], &[1.0442939379528289e+174, 0.022639987776049506, 0.02254957243264136, 5.641895835477563e-11]),
        ("special_log_ndtr", &[-100000.0, -2.0, 20.0], &[-5000000012.431864, -3.783184333682032, -2.7536241186062337e-89]),
        ("digamma", &[-1000.3, 1e-09, 3.5, 1e+20], &[9.191055669255658, -1000000000.5772156, 1.103156640645243, 46.051701859880914]),
        ("i0", &[-19.9, 20.0, 712.0], &[39513376.52006682, 43558282.559553534, 2.4684110577627523e+307]),
        ("special_i1e", &[1e-200, 19.9, -20.0, 1e+30], &[5e-201, 0.0877171021317061, -0.08750622218328867, 3.989422804014327e-16]),
        ("special_scaled_modified_bessel_k0", &[1e-300, 2e-09, 0.5, 6.0, 1000000000000.0], &[690.8914594138721, 20.146050212336977, 1.5241093857739094, 0.5018631308621401, 1.2533141373153437e-06]),
        ("special_modified_bessel_k1", &[9e-10, 2e-09, 2.0, 600.0], &[1111111111.1111112, 499999999.99999994, 0.13986588181652243, 1.356957918112806e-262]),
        ("special_bessel_y1", &[0.001, 30.0], &[-636.6221672311394, 0.08442557066174723]),
        ("special_airy_ai", &[-50.0, -7.0, -6.9, 1.0, 1.1, 60.0], &[-0.1618814236123209, 0.18428083525050565, 0.10168799773976482, 0.13529241631288141, 0.12004942735539766, 2.7831487094969354e-136]),
    ];
    let of_two: &[(&str, &[[f64; 3]])] = &[
        ("special_zeta", &[[1.001, 0.5, 1001.9648639703559], [2.0, 1000000000000.0, 1.0000000000005e-12], [40.0, 3.0, 8.225346069033828e-20], [3.0, -20.25, -62.01139276237192], [300.0, 1.5, 1.4880663064957112e-53], [30.0, 45.0, 5.336475158494311e-50]]),
        ("igamma", &[[0.001, 0.5, 0.9994399333435292], [50.0, 5.0, 2.1810592140784887e-32], [50.0, 60.0, 0.9155933189063081], [90000.0, 89900.0, 0.3698141343900988], [200000.0, 199000.0, 0.012576006291331173], [100000000.0, 100000000.0, 0.5000132980760141]]),
        ("igammac", &[[0.5, 1.5, 0.0832645166635504], [3.0, 60.0, 1.6295866529378224e-23], [90000.0, 90100.0, 0.369068685936635], [200000.0, 202000.0, 4.135239086622869e-06]]),
        ("special_chebyshev_polynomial_t", &[[0.3, 1000.0, -0.9991251116426112], [-1.5, 31.0, -4531100550901.5], [-1.0, 1000000000000001.0, -1.0]]),
        ("special_shifted_chebyshev_polynomial_w", &[[0.7, 100.0, -0.48462380179615483]]),
        ("special_legendre_polynomial_p", &[[0.3, 200.0, -0.009759672054427992]]),
        ("special_laguerre_polynomial_l", &[[7.5, 40.0, -4.214359996628655]]),
        ("special_hermite_polynomial_h", &[[1.5, 60.0, -7.16226876589606e+49]]),
    ];
    for device in devices() {
        for (name, x, expected) in of_one {
            assert_precise(&call(name, [vector(x, Double, device).into()]), expected, name);
        }
        for (name, rows) in of_two {
            let [a, b, expected] = [0, 1, 2].map(|at| Vec::from_iter(rows.iter().map(|row| row[at])));
            let operands = [a, b].map(|numbers| vector(&numbers, Double, device).into());
            assert_precise(&call(name, operands), &expected, name);
        }
    }
}

#[test]
fn series_end_for_any_operands() -> Result<()> {
    let sizes =
        [0.0, 5e-324, 1e-20, 1.0, 2.5, 1e5, 1e15 + 0.5, 1e300, f64::MAX, INFINITY, f64::NAN];
    let numbers = Vec::from_iter(sizes.into_iter().flat_map(|size| [size, -size]));
    let functions: [fn(&Tensor, &Tensor) -> Result<Tensor>; 9] = [
        |a, b| special::zeta(a, b),
        |a, b| a.igamma(b),
        |a, b| special::chebyshev_polynomial_t(a.clamp(2, None), b),
        |a, b| special::hermite_polynomial_h(a, b),
        |a, _| a.digamma(),
        |a, _| a.i0(),
        |a, _| special::modified_bessel_k1(a),
        |a, _| special::erfcx(a),
        |a, _| special::airy_ai(&a.clamp_min(-10)?),
    ];
    for (at, function) in functions.into_iter().enumerate() {
        let [here, there] = devices().map(|device| {
            let b = vector(&numbers, Double, device);
            function(&b.unsqueeze(1)?, &b)?.to(Float)
        });
        assert_close(&there?, &values(&here?), 1e-30, at);
    }
    Ok(())
}

#[test]
fn nextafter_steps_through_every_16_bit_float() -> Result<()> {
    for (dtype, infinity) in [(Half, 0x7c00_i16), (BFloat16, 0x7f80)] {
        for device in devices() {
            let bits = Tensor::from_vec((0..=infinity).collect(), [i64::from(infinity) + 1])?;
            let all = bits.to(device)?.view_dtype(dtype)?;
            for (all, away) in [(all.clone(), INFINITY), (all.neg()?, -INFINITY)] {
                let part = |start| all.narrow(0, start, infinity.into())?.deep_clone();
                let (inner, outer) = (part(0)?, part(1)?);
                let bits = |x: &Tensor| x.view_dtype(Short)?.to_vec::<i16>();
                assert!(bits(&inner.nextafter(away)?)? == bits(&outer)?, "{dtype} to {away}");
                assert!(bits(&outer.nextafter(-away)?)? == bits(&inner)?, "{dtype} from {away}");
            }
        }
    }
    Ok(())
}

#[test]
fn the_ends_of_the_dtypes_are_handled() -> Result<()> {
    for device in devices() {
        let x = vector(&[1e-45, -3e38, -0.0, INFINITY, -INFINITY], Float, device);
        let (mantissa, exponent) = x.frexp()?;
        assert_eq!(exponent.to_vec::<i32>()?, [-148, 128, 0, 0, 0]);
        assert_eq!(values(&mantissa.ldexp(&exponent)?), values(&x));
        assert_eq!(x.signbit()?.to_vec::<bool>()?, [false, true, true, false, true]);
        assert_eq!(x.isneginf()?.to_vec::<bool>()?, [false, false, false, false, true]);
        assert_eq!(values(&x.logaddexp(&x)?)[3..], [INFINITY, -INFINITY]);

        let x = vector(&[f64::NAN, INFINITY, -INFINITY, 2.0], Half, device);
        let options = NanToNumOptions::from(7.0).with_neginf(-1.0);
        assert_eq!(values(&x.nan_to_num_with(options)?), [7.0, 65504.0, -1.0, 2.0]);

        let x = vector(&[-128.0, 0.0, -12.0], Char, device);
        assert_eq!(values(&x.gcd(-18)?), [2.0, 18.0, 6.0]);
        assert_eq!(values(&x.narrow(0, 1, 2)?.deep_clone()?.lcm(-18)?), [0.0, 36.0]);
    }
    assert_eq!(vector(&[255.0], Byte, CPU).signbit()?.to_vec::<bool>()?, [false]);
    Ok(())
}

#[test]
fn derivatives_agree_with_finite_differences_to_the_third_order() -> Result<()> {
    let functions: [fn(&Tensor) -> Result<Tensor>; 13] = [
        |x| x.elu_with(EluOptions::from(1.5).with_scale(0.7).with_input_scale(2.0)),
        |x| x.celu_with(-2.0),
        |x| x.deep_clone()?.leaky_relu_with_(-0.5)?.square(),
        |x| x.view([1, 4])?.prelu(x),
        |x| x.glu(0),
        |x| x.mish(),
        |x| x.hardswish()?.threshold(-0.2, 3)?.hardtanh_with((-1.0, 2.0))?.square(),
        |x| x.frexp()?.0.ldexp(x),
        |x| x.sigmoid()?.logit_with(0.3),
        |x| special::log_ndtr(&(x * 20)?),
        |x| special::zeta(2.5, x.exp()),
        |x| aten::full([], 2.5, Double)?.igammac(x.exp()),
        |x| special::i1e(x)? + special::i1(x),
    ];
    let x = vector(&[-1.3, -0.4, 0.6, 2.1], Double, CPU).with_requires_grad(true)?;
    for (at, function) in functions.into_iter().enumerate() {
        let checked =
            gradcheck_with(|x| function(&x[0]), &[&x], GradcheckOptions::new().with_order(3));
        checked.unwrap_or_else(|error| panic!("function {at}: {error}"));
    }
    let zero = vector(&[0.0, 1e-7], Double, CPU).with_requires_grad(true)?;
    let second = GradcheckOptions::new().with_order(2);
    gradcheck_with(|x| x[0].sinc()? + special::i1(&x[0]), &[&zero], second)?;
    assert_refused(x.exp()?.igamma(2.0)?.sum()?.backward(), Autograd, "no derivative");
    Ok(())
}

#[test]
fn activations_and_their_gradients_can_be_captured() -> Result<()> {
    let step = |x: &Tensor| {
        let y = x.elu()?.leaky_relu()?.hardtanh()?.logit_with(0.1)?.abs()?.mvlgamma(1)?.sum()?;
        Ok(aten::autograd::grad(&[&y], &[x])?.remove(0))
    };
    let x = random(&[64], 1, Float, gpu()).with_requires_grad(true)?;
    let (graph, grad) = Graph::capture(|| step(&x))?;
    aten::no_grad(|| x.copy_(&random(&[64], 2, Float, gpu())).map(drop))?;
    graph.replay()?;
    assert_eq!(values(&grad), values(&step(&x)?));
    assert!(values(&grad).iter().any(|&slope| slope != 0.0));
    Ok(())
}

#[test]
fn other_forms_and_overloads_give_the_same_values() -> Result<()> {
    let x = vector(&[-2.0, 0.5, 3.0], Double, CPU);
    let out = aten::empty([3], Double)?;
    assert_eq!(values(x.hardshrink_with_out(2.0, &out)?), [0.0, 0.0, 3.0]);
    assert_eq!(values(special::xlog1py_out(0, &x, &out)?), [0.0; 3]);
    assert_eq!(values(x.to(Float)?.float_power_out(2, &out)?), [4.0, 0.25, 9.0]);
    assert_eq!(values((&x * 126)?.round_with_(-1)?), [-250.0, 60.0, 380.0]);
    assert_refused(x.narrow(0, 0, 1)?.elu_out(&out), Shape, "[3]");

    let (mask, seven) = (x.gt(0)?, aten::full([], 7, Float)?);
    let copy = || x.deep_clone().map(Value::from);
    let cases = [
        (call("pow.Scalar", [4.into(), copy()?]), [0.0625, 2.0, 64.0]),
        (call("float_power.Scalar", [4.into(), copy()?]), [0.0625, 2.0, 64.0]),
        (call("remainder.Scalar_Tensor", [5.into(), copy()?]), [-1.0, 0.0, 2.0]),
        (call("rsub.Scalar", [copy()?, 1.into(), 2.into()]), [5.0, 0.0, -5.0]),
        (call("add.Scalar", [copy()?, 1.into(), 2.into()]), [0.0, 2.5, 5.0]),
        (call("sub.Scalar", [copy()?, 1.into(), 2.into()]), [-4.0, -1.5, 1.0]),
        (call("sub_.Scalar", [copy()?, 1.into()]), [-3.0, -0.5, 2.0]),
        (call("div.Scalar_mode", [copy()?, 2.into(), "floor".into()]), [-1.0, 0.0, 1.0]),
        (call("clamp", [copy()?, Value::None, 1.into()]), [-2.0, 0.5, 1.0]),
        (call("hardtanh_", [copy()?]), [-1.0, 0.5, 1.0]),
        (call("masked_fill_.Tensor", [copy()?, mask.into(), seven.into()]), [-2.0, 7.0, 7.0]),
    ];
    for (at, (got, expected)) in cases.iter().enumerate() {
        assert_eq!(values(got), expected, "case {at}");
    }

    call("atan2.out", [x.clamp_min(0)?.into(), aten::zeros([], Double)?.into(), (&out).into()]);
    assert_eq!(values(&out), [0.0, FRAC_PI_2, FRAC_PI_2]);

    let n = Tensor::from_slice(&[1_i64, 2, 7], [3])?;
    for (name, expected) in [
        ("mul", [2.0, 4.0, 14.0]),
        ("div", [0.5, 1.0, 3.5]),
        ("fmod", [1.0, 0.0, 1.0]),
        ("remainder", [1.0, 0.0, 1.0]),
        ("bitwise_and", [0.0, 2.0, 2.0]),
        ("bitwise_or", [3.0, 2.0, 7.0]),
        ("bitwise_xor", [3.0, 0.0, 5.0]),
        ("eq", [0.0, 1.0, 0.0]),
        ("ne", [1.0, 0.0, 1.0]),
        ("lt", [1.0, 0.0, 0.0]),
        ("le", [1.0, 1.0, 0.0]),
        ("gt", [0.0, 0.0, 1.0]),
        ("ge", [0.0, 1.0, 1.0]),
    ] {
        let got = call(&format!("{name}.Scalar"), [(&n).into(), 2.into()]);
        assert_eq!(values(&got), expected, "{name}");
    }
    Ok(())
}

#[test]
fn bad_arguments_are_refused() -> Result<()> {
    let x = random(&[2, 3], 1, Float, CPU);
    assert_refused(x.glu(1), Shape, "[2, 3]");
    assert_refused(x.prelu(&random(&[2], 2, Float, CPU)), Shape, "[2, 3]");
    assert_refused(x.prelu(&random(&[3], 2, Double, CPU)), Dtype, "weight");
    assert_refused(x.celu_with(0.0), InvalidArgument, "alpha");
    assert_refused(x.softshrink_with(f64::NAN), InvalidArgument, "lambd");
    assert_refused(x.polygamma(-1), InvalidArgument, "-1");
    assert_refused(x.mvlgamma(0), InvalidArgument, "at least 1");
    assert!(x.mvlgamma(i64::MAX).is_err());
    assert_refused(x.float_power_(2), Dtype, "cannot store");
    assert_refused(x.heaviside(x.to(Double)), Dtype, "values");
    assert_refused(x.gcd(&x), Dtype, "not implemented");
    assert_refused(x.to(Byte)?.hardtanh(), InvalidArgument, "limits");
    Ok(())
}

#[test]
fn autocast_follows_pytorchs_lists() -> Result<()> {
    let (x, weight) = (random(&[4], 1, Float, CPU), random(&[1], 2, Float, CPU));
    assert_eq!(aten::autocast(BFloat16, || x.prelu(&weight))?.dtype(), BFloat16);
    let narrow = random(&[4], 1, BFloat16, gpu());
    assert_eq!(aten::autocast(BFloat16, || narrow.asin())?.dtype(), Float);
    assert_eq!(aten::autocast(BFloat16, || narrow.atan())?.dtype(), BFloat16);
    Ok(())
}

#[test]
fn layers_apply_their_functions() -> Result<()> {
    let model = Sequential::new()
        .with(Prelu::new_with(PreluConfig::new().with_num_parameters(4).with_init(0.5))?)
        .with(LeakyRelu::new_with(-2.0))
        .with(Relu6::new())
        .with(Glu::new(-1))
        .with(Softmin::new(1));
    let names = Vec::from_iter(model.named_parameters().into_iter().map(|(name, _)| name));
    assert_eq!(names, ["0.weight"]);
    // The gates are a half, so the last layer gets 2 and 3.
    let y = model.forward(tensor(&[-4.0, 9.0, 0.0, 0.0], &[1, 4], Float, CPU))?;
    assert_close(&y, &[0.731_058_6, 0.268_941_4], 0.0, "the model");
    assert_eq!(values(&Prelu::new()?.weight), [0.25]);
    Ok(())
}

#[test]
fn rrelu_draws_pytorchs_slopes_while_training() {
    isolated(|| -> Result<()> {
        let (layer, x) = (Rrelu::new(), vector(&[-1.0, 2.0, -1.0, 0.0, -1.0], Float, CPU));
        aten::manual_seed(0)?;
        let expected = [-0.32709, 2.0, -0.27246, 0.0, -0.31682];
        assert_close(&layer.forward(&x)?.round_with(5)?, &expected, 0.0, "training");
        layer.eval();
        assert_close(&layer.forward(&x)?.select(0, 0)?, &[-11.0 / 48.0], 0.0, "evaluation");

        let options = RreluOptions::new().with_lower(0.5).with_upper(0.75).with_train(true);
        let y = values(&aten::full([100], -1.0, (gpu(), Float))?.rrelu_with(options)?);
        assert!(y.iter().all(|y| (-0.75..=-0.5).contains(y)) && y[0] != y[1]);
        Ok(())
    });
}

#[test]
fn logspace_of_integers_hits_each_whole_power() -> Result<()> {
    for device in devices() {
        let how = aten::LogspaceOptions::new().with_base(3.0);
        let powers = aten::logspace_with(0, 20, 21, (aten::ScalarType::Long, device), how)?;
        assert_eq!(powers.to_vec::<i64>()?, Vec::from_iter((0..=20).map(|n| 3_i64.pow(n))));
    }
    Ok(())
}

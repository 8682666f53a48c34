//! Convolutions against their definition. The elements are small integers, so every sum is exact.

use aten::ScalarType::{self, BFloat16, Bool, Double, Float, Int};
use aten::autograd::{GradcheckOptions, gradcheck_with};
use aten::{Complex, ConvOptions, Device, ErrorKind, MemoryFormat, Result, Tensor};
use aten_export::Value;
use aten_tests::devices;
use aten_tests::numbers::{assert_close, assert_refused, noise, random, tensor, values};

use super::{formats, overload};

#[derive(Clone, Copy, Debug)]
struct Case {
    input: &'static [i64],
    weight: &'static [i64],
    /// The stride, the padding and the dilation.
    steps: [i64; 3],
}

const fn case(input: &'static [i64], weight: &'static [i64], steps: [i64; 3]) -> Case {
    Case { input, weight, steps }
}

const CASES: &[Case] = &[
    // Several blocks of terms, and tiles that are cut by the edges and by the samples.
    case(&[2, 60, 5, 7], &[19, 60, 3, 3], [1, 1, 1]),
    // Several blocks of columns, for pixels and for channels.
    case(&[2, 2, 23, 25], &[7, 2, 3, 2], [1, 2, 1]),
    case(&[1, 3, 3, 3], &[530, 3, 2, 2], [1, 0, 1]),
    // Pointwise, also with groups and with a stride.
    case(&[3, 9, 4, 6], &[70, 9, 1, 1], [1, 0, 1]),
    case(&[1, 12, 4, 4], &[16, 6, 1, 1], [1, 0, 1]),
    case(&[2, 5, 7, 6], &[8, 5, 1, 1], [2, 0, 1]),
    // Strides and dilations with and without a common factor.
    case(&[2, 6, 13, 11], &[10, 3, 3, 4], [2, 3, 1]),
    case(&[1, 5, 17, 14], &[6, 5, 3, 2], [4, 1, 6]),
    case(&[2, 4, 40], &[6, 2, 5], [3, 9, 2]),
    case(&[2, 5, 4, 5, 6], &[6, 5, 2, 3, 3], [2, 1, 1]),
    // Depthwise, also with a multiplier and with a long kernel.
    case(&[2, 14, 19, 18], &[14, 1, 3, 3], [1, 1, 1]),
    case(&[2, 5, 9, 8], &[5, 1, 5, 3], [2, 2, 2]),
    case(&[1, 35, 4, 5], &[35, 1, 1, 1], [1, 0, 1]),
    case(&[2, 3, 9, 30], &[3, 1, 3, 3], [1, 9, 10]),
    case(&[2, 2, 6, 7, 8], &[2, 1, 3, 2, 4], [2, 1, 1]),
    case(&[1, 3, 6, 6], &[6, 1, 3, 3], [1, 1, 1]),
    case(&[1, 2, 400], &[2, 1, 70], [1, 3, 1]),
    // Positions that need 64 bits.
    case(&[1, 2, 3, 3], &[5, 2, 2, 2], [1 << 33, 1 << 33, 1]),
];

fn integers(sizes: &[i64], seed: u64) -> Vec<f64> {
    noise(sizes.iter().product::<i64>() as usize, seed).iter().map(|x| (3.0 * x).round()).collect()
}

impl Case {
    fn options(self) -> ConvOptions<'static> {
        let [stride, padding, dilation] = self.steps.map(|step| [step]);
        let options = ConvOptions::new().with_groups(self.input[1] / self.weight[1]);
        options.with_stride(stride).with_padding(padding).with_dilation(dilation)
    }

    /// The sizes of the output, and for each of its pixels every tap and the input's pixel that it meets.
    fn meetings(self) -> (Vec<i64>, Vec<[usize; 3]>) {
        let [stride, padding, dilation] = self.steps;
        let (mut sizes, mut found) = (vec![self.input[0], self.weight[0]], vec![[0; 3]]);
        for (&input, &kernel) in self.input.iter().zip(self.weight).skip(2) {
            let output = (input + 2 * padding - dilation * (kernel - 1) - 1) / stride + 1;
            let pairs = (0..output).flat_map(|p| (0..kernel).map(move |t| (p, t)));
            let own = pairs.map(|(p, t)| [p, t, p * stride + t * dilation - padding]);
            let own = Vec::from_iter(own.filter(|[_, _, i]| (0..input).contains(i)));
            let extend = |[p, t, i]: [i64; 3]| {
                own.iter()
                    .map(move |own| [p * output + own[0], t * kernel + own[1], i * input + own[2]])
            };
            found = found.into_iter().flat_map(extend).collect();
            sizes.push(output);
        }
        (sizes, found.into_iter().map(|each| each.map(|at| at as usize)).collect())
    }

    fn check(self, dtype: ScalarType, devices: &[Device]) -> Result<()> {
        let (output, meetings) = self.meetings();
        let sizes = [self.input, self.weight, &output, &output[1..2]];
        let given @ [x, w, y, bias] = &[0, 1, 2, 3].map(|at| integers(sizes[at], at as u64));
        let [mut of_x, mut of_w, mut of_y] = [x, w, y].map(|all| vec![0.0; all.len()]);
        let [[batch, channels, plane], [outputs, inputs, taps], [_, _, pixels]] =
            [0, 1, 2].map(|at| {
                [sizes[at][0], sizes[at][1], sizes[at][2..].iter().product()].map(|n| n as usize)
            });
        for row in 0..batch * outputs {
            let (sample, o) = (row / outputs, row % outputs);
            of_y[row * pixels..][..pixels].fill(bias[o]);
            for c in 0..inputs {
                let channel = sample * channels + o / (outputs * inputs / channels) * inputs + c;
                for &[p, t, i] in &meetings {
                    let (p, t, i) =
                        (row * pixels + p, (o * inputs + c) * taps + t, channel * plane + i);
                    of_y[p] += x[i] * w[t];
                    of_x[i] += y[p] * w[t];
                    of_w[t] += x[i] * y[p];
                }
            }
        }
        for (&device, format) in
            devices.iter().flat_map(|d| formats(output.len()).into_iter().map(move |f| (d, f)))
        {
            let [x, w, y, bias] =
                [0, 1, 2, 3].map(|at| tensor(&given[at], sizes[at], dtype, device));
            let x = x.contiguous_in(format)?;
            let mut found = vec![(x.convolution_with(&w, self.options().with_bias(&bias))?, &of_y)];
            if dtype.is_floating_point() {
                let grads =
                    aten::convolution_backward(&y, &x, &w, self.options(), [true, true, false])?;
                found.extend(grads.into_iter().flatten().zip([&of_x, &of_w]));
                assert_eq!(found.len(), 3);
            }
            for (at, (got, exact)) in found.into_iter().enumerate() {
                let rounded = tensor(exact, got.sizes(), dtype, Device::CPU);
                assert!(values(&got) == values(&rounded), "result {at} of {self:?}: {got:?}");
                assert!(got.dtype() == dtype && got.is_contiguous_in(format), "{self:?}: {got:?}");
            }
        }
        Ok(())
    }
}

#[test]
fn a_convolution_and_its_gradients_follow_the_definition() -> Result<()> {
    CASES.iter().try_for_each(|case| case.check(Float, &devices()))
}

#[test]
fn other_dtypes_are_summed_widely_and_rounded_once() -> Result<()> {
    for dtype in [BFloat16, Double, Int] {
        case(&[1, 60, 3, 3], &[9, 60, 3, 3], [1, 1, 1]).check(dtype, &devices())?;
        CASES[11].check(dtype, &devices())?;
    }
    Ok(())
}

#[test]
fn threads_share_out_a_large_convolution() -> Result<()> {
    case(&[1, 40, 8, 8], &[100, 40, 3, 3], [1, 1, 1]).check(Float, &[Device::CPU])
}

#[test]
fn a_transposed_convolution_has_its_bias_where_no_tap_reaches() -> Result<()> {
    for device in devices() {
        let [x, w] = [[1.0, 2.0], [10.0, 100.0]].map(|all| tensor(&all, &[1, 1, 2], Float, device));
        let bias = tensor(&[0.5], &[1], Float, device);
        let options = ConvOptions::new().with_stride([3]).with_output_padding([1]).with_bias(&bias);
        assert_eq!(
            values(&x.conv_transpose1d_with(&w, options)?),
            [10.5, 100.5, 0.5, 20.5, 200.5, 0.5]
        );
    }
    Ok(())
}

#[test]
fn convolutions_have_gradients_to_the_third_order() -> Result<()> {
    let leaf =
        |sizes: &[i64], seed| random(sizes, seed, Double, Device::CPU).with_requires_grad(true);
    let inputs = [leaf(&[1, 2, 3], 1)?, leaf(&[2, 1, 2], 2)?, leaf(&[2], 3)?];
    for transposed in [false, true] {
        let options = ConvOptions::new().with_groups(2).with_padding([1]).with_dilation([3]);
        let options = options.with_stride([1 + i64::from(transposed)]).with_output_padding([2]);
        let function = |x: &[Tensor]| {
            x[0].convolution_with(
                &x[1],
                options.clone().with_transposed(transposed).with_bias(&x[2]),
            )?
            .square()
        };
        gradcheck_with(function, &inputs, GradcheckOptions::new().with_order(3))?;
    }
    Ok(())
}

#[test]
fn the_core_overloads_agree_with_autograd() -> Result<()> {
    let leaf =
        |sizes: &[i64], seed| random(sizes, seed, Double, Device::CPU).with_requires_grad(true);
    for transposed in [false, true] {
        let inputs @ [x, w, bias] =
            &[leaf(&[2, 4, 5, 4], 1)?, leaf(&[4, 2, 2, 3], 2)?, leaf(&[4], 3)?];
        let settings = || -> [Value; 6] {
            [
                [2, 1].into(),
                [1, 0].into(),
                [1, 1].into(),
                transposed.into(),
                [1, 0].into(),
                2.into(),
            ]
        };
        let [a, b, c, d, e, f] = settings();
        let y = &overload("convolution", [x.into(), w.into(), bias.into(), a, b, c, d, e, f])?[0];
        assert_eq!(y.sizes(), if transposed { [2, 4, 9, 6] } else { [2, 4, 3, 2] });
        let expected = aten::autograd::grad(&[(y.square()?.sum()? / 2)?], inputs)?;
        let [a, b, c, d, e, f] = settings();
        let arguments =
            [y.into(), x.into(), w.into(), [4].into(), a, b, c, d, e, f, [true; 3].into()];
        let got = overload("convolution_backward", arguments)?;
        (0..3).for_each(|at| assert_close(&got[at], &values(&expected[at]), 1.0, (transposed, at)));
    }
    Ok(())
}

#[test]
fn complex_numbers_are_convolved() -> Result<()> {
    let of = |parts: &[(f32, f32)], sizes: &[i64]| {
        Tensor::from_vec(parts.iter().map(|&(re, im)| Complex::new(re, im)).collect(), sizes)
    };
    let (x, w) =
        (of(&[(1.0, 2.0), (3.0, -1.0)], &[1, 2])?, of(&[(2.0, -1.0), (0.0, 1.0)], &[1, 1, 2])?);
    let y = x.conv1d_with(&w, ConvOptions::new().with_bias(&of(&[(1.0, 1.0)], &[1])?))?;
    assert_eq!(values(&y.view_as_real()?), [6.0, 7.0]);
    Ok(())
}

#[test]
fn autocast_lowers_a_convolution_and_a_weight_can_set_the_format() -> Result<()> {
    let (x, w) = (aten::ones([1, 2, 3, 3], Float)?, aten::ones([4, 2, 2, 2], Float)?);
    let y = aten::autocast(BFloat16, || x.conv2d(&w.to(MemoryFormat::ChannelsLast)?))?;
    assert_eq!((y.dtype(), y.strides()), (BFloat16, &[16, 1, 8, 4][..]));
    Ok(())
}

#[test]
fn an_empty_batch_gives_the_weight_a_gradient_of_zero() -> Result<()> {
    for device in devices() {
        let w = aten::ones([3, 2, 2], (Float, device))?.with_requires_grad(true)?;
        let y = aten::ones([0, 2, 5], (Float, device))?.conv1d(&w)?;
        assert_eq!(y.sizes(), [0, 3, 4]);
        assert_eq!(values(&aten::autograd::grad(&[y.sum()?], &[&w])?[0]), [0.0; 12]);
    }
    Ok(())
}

#[test]
fn bad_convolutions_are_refused() -> Result<()> {
    use ErrorKind::{Dtype, InvalidArgument, Shape};
    let (x, w, new) =
        (aten::ones([1, 2, 4], Float)?, aten::ones([2, 2, 3], Float)?, ConvOptions::new);
    assert_refused(x.conv1d_with(&w, new().with_groups(2)), Shape, "takes 4 channels");
    assert_refused(x.conv1d_with(&w, new().with_dilation([2])), Shape, "spans 5 positions");
    assert_refused(x.conv1d_with(&w, new().with_dilation([i64::MAX])), Shape, "spans");
    assert_refused(x.conv1d_with(&w, new().with_padding([i64::MAX])), Shape, "too large");
    assert_refused(x.conv1d_with(&w, new().with_stride([1, 1])), InvalidArgument, "[1, 1]");
    assert_refused(x.conv1d_with(&w, new().with_stride([])), InvalidArgument, "[]");
    assert_refused(x.conv1d_with(&w, new().with_bias(&x)), Shape, "bias of sizes [2]");
    assert_refused(x.conv2d(&w), Shape, "a weight of 4 dimensions");
    assert_refused(x.narrow(2, 0, 0)?.conv1d_with(&w, new().with_padding([2])), Shape, "[1, 2, 0]");
    assert_refused(x.to(Bool)?.conv1d(&w.to(Bool)?), Dtype, "bool");
    assert_refused(x.to(Double)?.conv1d(&w), Dtype, "one dtype");
    let transposed = |options| x.conv_transpose1d_with(&w, options);
    assert_refused(transposed(new().with_output_padding([1])), InvalidArgument, "output padding");
    assert_refused(transposed(new().with_padding([3])), Shape, "size 0");
    assert_refused(transposed(new().with_stride([i64::MAX])), Shape, "too large");
    assert_refused(aten::convolution_backward(&x, &x, &w, new(), [true; 3]), Shape, "[1, 2, 2]");
    assert_eq!(values(&x.conv1d_with(&w, new().with_stride([i64::MAX]))?), [6.0; 2]);
    Ok(())
}

//! Padding, resizing, sampling and patches.

use aten::ErrorKind::{Dtype, InvalidArgument, Shape};
use aten::Interpolation::{Area, Cubic, Linear, Nearest};
use aten::MemoryFormat::{ChannelsLast, Contiguous};
use aten::PadMode::{Circular, Reflect, Replicate};
use aten::ScalarType::{Byte, ComplexFloat, Double, Float};
use aten::autograd::{GradcheckOptions, grad, gradcheck_with};
use aten::{
    Device, GridPadding, GridSampleOptions, InterpolateOptions, PadOptions, PatchOptions, Result,
    Tensor,
};
use aten_export::{Overload, Value};
use aten_nn::{Fold, Pad, Unfold, Upsample};
use aten_tests::numbers::{assert_close, assert_refused, random, tensor, values};
use aten_tests::{devices, gpu, isolated};

type Op<'a> = &'a dyn Fn(&Tensor) -> Result<Tensor>;

fn call<const N: usize>(name: &str, arguments: [Value; N]) -> Result<Tensor> {
    Ok(Overload::find(name).unwrap().call(arguments, [])?.as_tensor().unwrap().clone())
}

/// A result, and the gradient of half its squared norm.
fn with_slope(x: &Tensor, op: impl Fn(&Tensor) -> Result<Tensor>) -> Result<[Tensor; 2]> {
    let x = x.detach();
    let y = op(x.requires_grad_(true)?)?;
    let slope = grad(&[(y.square()?.sum()? / 2)?], &[&x])?.remove(0);
    Ok([y.detach(), slope])
}

fn smooth(mode: aten::Interpolation) -> InterpolateOptions {
    InterpolateOptions::from(mode).with_antialias(true)
}

#[test]
fn padding_may_cut_one_end_and_keeps_channels_last() -> Result<()> {
    let x = aten::arange(5, Float)?.view([1, 5])?;
    assert_eq!(values(&x.pad_with([-3, 3], Reflect)?), [3.0, 4.0, 3.0, 2.0, 1.0]);
    assert_eq!(values(&x.pad_with([-6, 3], Replicate)?), [4.0, 4.0]);
    assert_eq!(values(&x.pad_with([3, -2], Circular)?), [0.0, 1.0, 2.0, 0.0, 1.0, 2.0]);
    assert!(!x.pad_with([0, 0], Reflect)?.is_alias_of(&x));
    for (name, mode) in [("reflection", Reflect), ("replication", Replicate)] {
        for dims in 1..=3 {
            let (x, widths) =
                (random(&[3; 5][..dims + 2], 1, Float, Device::CPU), [2, 1].repeat(dims));
            let got = call(&format!("{name}_pad{dims}d"), [(&x).into(), widths.clone().into()])?;
            assert!(got.equal(&x.pad_with(widths, mode)?)?);
        }
        let image = random(&[2, 3, 4, 5], 2, Float, Device::CPU);
        let padded =
            Pad::new_with([1, 2, -1, 3], mode).forward(image.contiguous_in(ChannelsLast))?;
        assert!(
            padded.is_contiguous_in(ChannelsLast)
                && padded.equal(&image.pad_with([1, 2, -1, 3], mode)?)?
        );
    }
    Ok(())
}

#[test]
fn antialiasing_gives_pytorchs_numbers() -> Result<()> {
    for device in devices() {
        let x = ((aten::arange(20, Float)? * 7)? % 11)?.view([1, 1, 4, 5])?.to(device)?;
        let linear = Upsample::new_with([2], smooth(Linear)).forward(&x)?;
        assert_close(&linear, &[4.5, 5.7857143, 4.2142857, 5.1428571], 0.0, device);
        let cubic = x.interpolate_with([2], smooth(Cubic))?;
        assert_close(&cubic, &[4.340746, 5.9753104, 4.189096, 5.2002395], 0.0, device);
    }
    Ok(())
}

#[test]
fn every_layout_gives_the_same_resize_and_keeps_its_format() -> Result<()> {
    for options in [Nearest.into(), Cubic.into(), smooth(Linear)] {
        let resize = |x: &Tensor| x.interpolate_with([5, 90], options.clone());
        for (channels, format) in [(3, Contiguous), (3, ChannelsLast), (8, ChannelsLast)] {
            let x = random(&[2, channels, 20, 45], 3, Float, Device::CPU);
            let expected = with_slope(&x.to(Double)?, resize)?;
            for device in devices() {
                let found = with_slope(&x.to(device)?.contiguous_in(format)?, resize)?;
                for (got, expected) in found.iter().zip(&expected) {
                    assert_close(got, &values(expected), 4.0, (device, channels, format, &options));
                    assert!(got.is_contiguous_in(format));
                }
            }
        }
    }
    Ok(())
}

#[test]
fn bytes_are_rounded_and_the_backward_overloads_are_the_gradients() -> Result<()> {
    let bytes = tensor(&[0.0, 255.0], &[1, 1, 1, 2], Byte, Device::CPU);
    assert_eq!(bytes.interpolate_with([1, 4], Linear)?.to_vec::<u8>()?, [0, 64, 191, 255]);
    assert_eq!(bytes.interpolate_with([1, 4], Cubic)?.to_vec::<u8>()?, [0, 58, 197, 255]);

    let x = random(&[1, 2, 5], 4, Float, Device::CPU);
    let [y, slope] = with_slope(&x, |x| x.interpolate_with(1.7, Linear))?;
    let arguments = [y.into(), [8].into(), [1, 2, 5].into(), false.into(), 1.7.into()];
    assert!(call("upsample_linear1d_backward", arguments)?.equal(&slope)?);
    Ok(())
}

#[test]
fn an_affine_grid_turns_an_image_and_wild_points_find_zeros() -> Result<()> {
    for device in devices() {
        let x = random(&[1, 19, 18, 18], 5, Float, device);
        let turn = tensor(&[0.0, 1.0, 0.0, -1.0, 0.0, 0.0], &[1, 2, 3], Float, device);
        for align_corners in [false, true] {
            let grid = aten::affine_grid(&turn, x.sizes(), align_corners)?;
            let options = GridSampleOptions::new().with_align_corners(align_corners);
            let expected = values(&x.to(Device::CPU)?.flip([2])?.transpose(2, 3)?);
            assert_close(&x.grid_sample_with(&grid, options)?, &expected, 4.0, device);
        }
        let wild = tensor(
            &[f64::NAN, 0.0, 1e30, 0.0, 0.0, f64::NEG_INFINITY],
            &[1, 1, 3, 2],
            Float,
            device,
        );
        for mode in [Nearest, Linear, Cubic] {
            assert_eq!(values(&x.grid_sample_with(&wild, mode)?), [0.0; 19 * 3]);
        }
    }
    Ok(())
}

#[test]
fn the_gradient_of_a_sample_can_be_deterministic() {
    isolated(|| -> Result<()> {
        aten::set_deterministic(true);
        let slope = |device| -> Result<Tensor> {
            let grid = random(&[2, 30, 30, 2], 6, Float, device);
            let [_, slope] =
                with_slope(&random(&[2, 3, 2, 2], 7, Float, device), |x| x.grid_sample(&grid))?;
            Ok(slope)
        };
        assert_eq!(values(&slope(gpu())?), values(&slope(gpu())?));
        assert_close(&slope(gpu())?, &values(&slope(Device::CPU)?), 100.0, "as on the CPU");
        Ok(())
    });
}

#[test]
fn folding_patches_counts_each_element_once_for_each_patch() -> Result<()> {
    let options =
        PatchOptions::new().with_stride([1, 2]).with_padding([1, 0]).with_dilation([2, 1]);
    let counts =
        [1.0, 2.0, 1.0].map(|rows| [1.0, 1.0, 2.0, 1.0, 1.0].map(|columns| rows * columns));
    for device in devices() {
        let x = random(&[2, 2, 3, 5], 8, Float, device);
        let patches = Unfold::new_with([2, 3], options.clone()).forward(&x)?;
        let expected = Vec::from_iter(
            values(&x).iter().zip(counts.as_flattened().iter().cycle()).map(|(x, n)| x * n),
        );
        assert_close(
            &Fold::new_with([3, 5], [2, 3], options.clone()).forward(&patches)?,
            &expected,
            1.0,
            device,
        );
        let arguments = [
            patches.into(),
            [3, 5].into(),
            [2, 3].into(),
            [2, 1].into(),
            [1, 0].into(),
            [1, 2].into(),
        ];
        assert_close(&call("col2im", arguments)?, &expected, 1.0, device);
    }
    let x = aten::complex(
        &random(&[1, 2, 4], 1, Float, Device::CPU),
        &random(&[1, 2, 4], 2, Float, Device::CPU),
    )?;
    let folded = x.im2col_with([2], PatchOptions::new().with_stride([2]))?;
    let folded = folded.col2im_with([2, 4], [2], PatchOptions::new().with_stride([2]))?;
    assert_eq!(folded.dtype(), ComplexFloat);
    assert_eq!(values(&folded.view_as_real()?), values(&x.view_as_real()?));
    Ok(())
}

#[test]
fn everything_has_second_derivatives() -> Result<()> {
    let leaf = |sizes: &[i64], seed| {
        let leaf = (random(sizes, seed, Double, Device::CPU) * 1.5)?;
        leaf.requires_grad_(true).cloned()
    };
    let (x, twice) = (leaf(&[1, 1, 3, 3], 1)?, GradcheckOptions::new().with_order(2));
    let ops: [Op<'_>; 3] =
        [&|x| x.pad_with([2, -1, 0, 1], Reflect), &|x| x.interpolate_with([2, 4], Cubic), &|x| {
            x.im2col([2])
        }];
    ops.iter().try_for_each(|op| gradcheck_with(|x| op(&x[0])?.square(), &[&x], twice))?;

    let grid = leaf(&[1, 1, 3, 2], 2)?;
    for (mode, padding) in [
        (Linear, GridPadding::Reflection),
        (Cubic, GridPadding::Border),
        (Cubic, GridPadding::Zeros),
    ] {
        let options = GridSampleOptions::from(mode).with_padding_mode(padding);
        gradcheck_with(|x| x[0].grid_sample_with(&x[1], options), &[&x, &grid], twice)?;
    }
    let warp = |x: &[Tensor]| x[0].grid_sample(&aten::affine_grid(&x[1], [1, 1, 1, 2, 2], false)?);
    gradcheck_with(warp, &[leaf(&[1, 1, 2, 2, 2], 3)?, leaf(&[1, 3, 4], 4)?], twice)
}

#[test]
fn a_chain_of_them_can_be_captured() {
    isolated(|| -> Result<()> {
        let (x, theta) =
            (random(&[1, 2, 4, 4], 1, Float, gpu()), random(&[1, 2, 3], 2, Float, gpu()));
        let chain = |x: &Tensor| {
            let large = x.pad_with([1; 4], Replicate)?.interpolate_with(1.5, Linear)?;
            large.grid_sample(&aten::affine_grid(&theta, x.sizes(), false)?)?.im2col([2])
        };
        let (graph, [_, slope]) = aten::cuda::Graph::capture(|| with_slope(&x, chain))?;
        x.copy_(&random(x.sizes(), 3, Float, gpu()))?;
        graph.replay()?;
        assert_close(&slope, &values(&with_slope(&x, chain)?[1]), 1.0, "replayed");
        Ok(())
    });
}

#[test]
fn bad_arguments_are_refused() -> Result<()> {
    let x = aten::zeros([1, 2, 3, 3], Float)?;
    for (widths, mode) in [
        ([3, 0], Reflect),
        ([4, 0], Circular),
        ([i64::MIN, 0], Circular),
        ([i64::MAX, 1], Replicate),
    ] {
        assert_refused(
            x.pad_with(widths.repeat(2), mode),
            Shape,
            "too large for sizes [1, 2, 3, 3]",
        );
    }
    assert_refused(x.pad_with([1, 1], Reflect), Shape, "[1, 1] for sizes [1, 2, 3, 3]");
    assert_refused(
        x.pad_with([1; 4], PadOptions::from(Reflect).with_value(1)),
        InvalidArgument,
        "value",
    );
    for factor in [0.1, f64::NAN, -2.0] {
        assert_refused(x.interpolate(factor), Shape, "cannot resize [3, 3]");
    }
    assert_refused(x.interpolate_with(f64::INFINITY, smooth(Cubic)), Shape, "overflows");
    assert_refused(x.interpolate([2, 2, 2]), InvalidArgument, "each of 2 dimensions");
    assert_refused(x.interpolate_with([2], smooth(Area)), InvalidArgument, "no antialias");
    assert_refused(x.select(0, 0)?.interpolate_with([2], Cubic), Shape, "2 dimensions, not 1");
    assert_refused(x.grid_sample(&x), Shape, "a grid of sizes [1, 2, 3, 3]");
    assert_refused(x.grid_sample(&aten::zeros([1, 1, 1, 2], Double)?), Dtype, "one dtype");
    assert_refused(aten::affine_grid(&x, x.sizes(), false), Shape, "[1, 2, 3]");
    assert_refused(x.im2col([4]), Shape, "too small");
    assert_refused(x.im2col([2])?.col2im([4], [2]), Shape, "expected 9 columns");
    Ok(())
}

//! Bad input gets an error that names the op and the values.

use aten::ErrorKind::*;
use aten::ScalarType::{self, Bool, Byte, Char, ComplexFloat, Float, Float8E5m2, Half, Long};
use aten::{AddOptions, ArangeOptions, Device, Result, Slice, Tensor};
use aten_tests::{devices, gpu};
use proptest::collection::vec;
use proptest::sample::select;

use super::support::{assert_fails, for_all, ramp};

#[test]
fn sizes_and_dimensions() -> Result<()> {
    for device in devices() {
        let (x, row) = (ramp(&[2, 3], Float, device), ramp(&[4], Float, device));
        let step = |step| ArangeOptions::new().with_step(step);
        for (result, kind, text) in [
            (x.add(&row), Shape, "add: sizes [2, 3] and [4] do not broadcast"),
            (row.copy_(&x).cloned(), Shape, "copy_: sizes [2, 3] do not broadcast"),
            (x.view([4, -1]), Shape, "view: sizes [4, -1] do not fit 6 elements"),
            (x.t()?.view([6]), Shape, "use reshape"),
            (x.expand([2, 4]), Shape, "expand: sizes [2, 3] do not expand to [2, 4]"),
            (x.as_strided([7], [1], 0), Shape, "need 28 bytes, and the storage has 24"),
            (x.as_strided([2], [-1], 1), Shape, "negative"),
            (x.transpose(0, 2), Index, "transpose: dimension 2 is out of range: expected -2 to 1"),
            (x.permute([1, -1]), Index, "dimension 1 twice"),
            (x.flip([0, 0]), Index, "flip: [0, 0] has dimension 0 twice"),
            (x.select(1, 3), Index, "select: index 3 is out of range for size 3"),
            (x.narrow(1, 2, 2), Index, "narrow: start 2 and length 2"),
            (x.slice(0, Slice::from(..).with_step(0)), InvalidArgument, "positive step, got 0"),
            (x.repeat([2]), Shape, "repeat: repeats [2] are too few"),
            (x.roll([1, 2], [0]), InvalidArgument, "roll: shifts [1, 2] do not pair"),
            (x.constant_pad_nd([1], 0), InvalidArgument, "got [1]"),
            (x.constant_pad_nd([-4, 9], 0), Shape, "cut more"),
            (row.tril(0), Shape, "tril: expected matrices, got sizes [4]"),
            (aten::cat(&[&x, &row], 0), Shape, "cat: sizes [4] of tensor 1"),
            (aten::stack(&[&x, &x.t()?], 0), Shape, "stack: sizes [3, 2] of tensor 1"),
            (aten::cat(&[] as &[Tensor], 0), InvalidArgument, "at least one tensor"),
            (aten::zeros([2, -1], device), Shape, "zeros: sizes [2, -1] include a negative one"),
            (aten::zeros([1; 17], device), Shape, "rank 17 is more than 16"),
            (aten::arange_with(5, device, step(0)), InvalidArgument, "steps of 0 do not lead"),
            (aten::arange_with(5, device, step(-1)), InvalidArgument, "from 0 to 5"),
            (aten::arange(f64::NAN, device), InvalidArgument, "to NaN"),
            (aten::linspace(0, 1, -1, device), InvalidArgument, "linspace: cannot take -1 steps"),
            (Tensor::from_slice(&[1, 2], [3]), Shape, "sizes [3] do not fit 2 elements"),
        ] {
            assert_fails(result, kind, text);
        }
        assert_fails(x.item::<f32>(), Shape, "item: expected a tensor of one element, got 6");
    }
    Ok(())
}

#[test]
fn dtypes_and_values() -> Result<()> {
    for device in devices() {
        let of = |dtype: ScalarType| ramp(&[2], dtype, device);
        let (bytes, floats) = (of(Char), of(Float));
        for (result, kind, text) in [
            (bytes.add_(0.5).cloned(), Dtype, "add_: cannot store a float32 result in int8"),
            (of(Bool).sub(&floats), Dtype, "sub: bools cannot be subtracted"),
            (of(ComplexFloat).erf(), Dtype, "erf: not implemented for complex64"),
            (of(Float8E5m2).neg(), Dtype, "neg: not implemented for float8_e5m2"),
            (floats.add(ramp(&[], Float8E5m2, device)), Dtype, "float8_e5m2"),
            (floats.lerp(of(Half), 0.5), Dtype, "lerp: expected `end` to be float32, got float16"),
            (aten::r#where(&floats, 0, 1), Dtype, "where: expected a bool mask, got float32"),
            (bytes.add_with(1, AddOptions::new().with_alpha(0.5)), Dtype, "alpha cannot be 0.5"),
            (bytes.pow(-1), InvalidArgument, "pow: cannot raise integers to the negative power -1"),
            (bytes.fill_(300).cloned(), InvalidArgument, "fill_: 300 cannot be converted to int8"),
            (bytes.clamp_min(300), InvalidArgument, "300 cannot be converted to int8"),
            (
                aten::full([1], 1e6, (Half, device)),
                InvalidArgument,
                "cannot be converted to float16",
            ),
            (aten::arange(2, (Bool, device)), Dtype, "arange: not implemented for bool"),
        ] {
            assert_fails(result, kind, text);
        }
        assert_fails(
            floats.to_vec::<i64>(),
            Dtype,
            "expected a tensor of int64, got one of float32",
        );
    }
    Ok(())
}

#[test]
fn wrong_devices() {
    let [host, device] = devices().map(|device| ramp(&[2], Float, device));
    assert_fails(
        host.add(&device),
        Device,
        "add: expected tensors on one device, got cpu and cuda:0",
    );
    assert_fails(aten::cat(&[&device, &host], 0), Device, "got cuda:0 and cpu");
    assert_fails(device.pin_memory(), Device, "only CPU tensors can be pinned");
    assert_fails(host.to(Device::cuda(100)), Device, "100");
}

#[test]
fn sizes_that_overflow_or_do_not_fit_in_memory() -> Result<()> {
    for device in devices() {
        let vast = aten::zeros([], (Byte, device))?.expand([1 << 62])?;
        for (result, kind, text) in [
            (aten::empty([1 << 40, 1 << 40], device), Shape, "overflows"),
            (aten::empty([1 << 62], (Long, device)), Shape, "overflows"),
            (aten::empty_strided([3], [i64::MAX], device), Shape, "overflow"),
            (aten::arange(1e30, device), Shape, "overflows"),
            (aten::cat(&[&vast, &vast], 0), Shape, "overflows"),
            (vast.repeat([4]), Shape, "overflow"),
            (vast.unsqueeze(1)?.add(&vast), Shape, "overflows"),
            (aten::empty([1 << 60], (Byte, device)), OutOfMemory, "empty: "),
            (vast.contiguous(), OutOfMemory, "contiguous: "),
        ] {
            assert_fails(result, kind, text);
        }
        assert_fails(vast.to_vec::<u8>(), OutOfMemory, "to_vec: ");
        assert_fails(vast.unbind(0), OutOfMemory, "unbind: ");
    }
    assert_eq!(aten::ones([1], gpu())?.item::<f32>()?, 1.0);
    Ok(())
}

/// Whatever such calls return must be an error, or a tensor that can be used.
#[test]
fn extreme_numbers_never_panic() {
    aten_tests::isolated_with(aten_tests::FRESH_MEMORY, try_extreme_numbers);
}

fn try_extreme_numbers() {
    let numbers = [i64::MIN, i64::MIN + 1, -(1 << 61), -2, -1, 0, 0, 1, 1, 2, 3, 1 << 61, i64::MAX];
    let step = (0..18, proptest::array::uniform4(select(numbers.to_vec())));
    let starts = select(vec![vec![], vec![0], vec![1], vec![2, 3], vec![2, 0, 1]]);
    for device in devices() {
        for_all(3000, (&starts, vec(&step, 1..5)), |(sizes, steps)| {
            let mut x = ramp(&sizes, Float, device);
            for (kind, [a, b, c, d]) in steps {
                let dim = d % 2;
                let result = match kind {
                    0 => x.view([a, b]),
                    1 => x.reshape([a, b, c]),
                    2 => x.expand([a, b, c]),
                    3 => x.as_strided([a % 3, 1], [b, c], d),
                    4 => x.narrow(dim, a, b),
                    5 => x.slice(dim, Slice::new(a, b).with_step(c)),
                    6 => x.select(dim, a),
                    7 => x.unsqueeze(a),
                    8 => x.flatten(a, b),
                    9 => x.chunk(a, dim).map(|parts| parts[0].clone()),
                    10 => x.split_with_sizes([a, b], dim).map(|parts| parts[1].clone()),
                    11 => x.repeat([a, b, c]),
                    12 => x.constant_pad_nd([a, b], c),
                    13 => x.roll([a], [dim]),
                    14 => x.triu(a).and_then(|x| x.flip([b])),
                    15 => aten::empty_strided([a, b % 2], [c, d], device),
                    16 => aten::arange_with(
                        a,
                        device,
                        ArangeOptions::new().with_start(b).with_step(c),
                    ),
                    _ => aten::stack(&[&x, &x], dim),
                };
                x = result.unwrap_or(x);
            }
            match x.numel() {
                count @ ..1000 => {
                    assert_eq!(x.to(Long)?.neg()?.to_vec::<i64>()?.len() as i64, count)
                }
                _ => assert!(x.neg().is_err()),
            }
            Ok(())
        });
    }
}

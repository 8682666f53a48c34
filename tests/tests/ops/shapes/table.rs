//! The overloads that exported graphs call, and that PyTorch's op tests do not.

use aten::ErrorKind::InvalidArgument;
use aten::ScalarType::{Double, Float, Long};
use aten::{Device, MemoryFormat, Result, Scalar, Tensor};
use aten_export::{Overload, Value};
use aten_tests::devices;
use aten_tests::numbers::{assert_refused, values};

use super::ramp;

macro_rules! call {
    ($name:literal $(, $argument:expr)* $(; $($keyword:ident = $value:expr),+)?) => {
        Overload::find($name).expect($name).call(
            [$(Value::from($argument)),*],
            [$($((stringify!($keyword), Value::from($value))),+)?],
        )
    };
}

fn tensor(value: Value) -> Tensor {
    value.as_tensor().expect("the result is a tensor").clone()
}

fn number(value: Value) -> Scalar {
    let Value::Scalar(number) = value else { panic!("{value:?} is not a number") };
    number
}

#[test]
fn the_core_copies_leave_their_input_alone() -> Result<()> {
    for device in devices() {
        let x = ramp(&[2, 2], device)?;
        let same = tensor(call!("_to_copy", &x)?);
        assert!(!same.is_alias_of(&x) && values(&same) == values(&x));
        let moved = tensor(call!("_to_copy", &x; dtype = Double, device = Device::CPU)?);
        assert_eq!(moved.to_vec::<f64>()?, [0.0, 1.0, 2.0, 3.0]);
        let row = x.select(0, 1)?;
        assert_eq!(values(&tensor(call!("copy", &x, &row)?)), [2.0, 3.0, 2.0, 3.0]);
        assert_eq!(values(&tensor(call!("fill.Tensor", &x, row.select(0, 1)?)?)), [3.0; 4]);
        assert_eq!(values(&x), [0.0, 1.0, 2.0, 3.0]);
    }
    Ok(())
}

#[test]
fn questions_about_a_tensor_give_numbers() -> Result<()> {
    let x = ramp(&[3, 4], Device::CPU)?.slice(1, 1..)?;
    let answers = [
        call!("sym_size.int", &x, -1),
        call!("sym_stride.int", &x, 0),
        call!("sym_numel", &x),
        call!("sym_storage_offset", &x),
        call!("sym_is_contiguous", &x),
        call!("is_nonzero", aten::full([1], 0.25, Float)?),
        call!("_local_scalar_dense", aten::full([], i64::MAX, Long)?),
    ];
    let answers = answers.map(|answer| number(answer.unwrap()).cast::<i64>());
    assert_eq!(answers, [3, 4, 9, 1, 0, 1, i64::MAX]);
    Ok(())
}

#[test]
fn resizing_keeps_the_storage_or_its_elements() -> Result<()> {
    let x = ramp(&[2, 3], Device::CPU)?;
    let smaller = tensor(call!("resize_", x.t()?, [2, 2])?);
    assert!(smaller.is_alias_of(&x) && values(&smaller) == [0.0, 1.0, 2.0, 3.0]);
    let larger = tensor(call!("resize_", x.select(0, 1)?, [8])?);
    assert_eq!(values(&larger.slice(0, ..3)?), [3.0, 4.0, 5.0]);
    let last = call!("resize_", &x, [1, 3, 1, 2]; memory_format = MemoryFormat::ChannelsLast)?;
    assert_eq!(tensor(last).strides(), [6, 1, 6, 3]);
    Ok(())
}

#[test]
fn a_diagonal_may_wrap_around() -> Result<()> {
    let tall = aten::zeros([7, 2], Long)?;
    call!("fill_diagonal_", &tall, 1; wrap = true)?;
    assert_eq!(tall.to_vec::<i64>()?, [1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0]);
    let cube = aten::zeros([2, 2, 2], Long)?;
    assert_eq!(cube.fill_diagonal_(5)?.to_vec::<i64>()?, [5, 0, 0, 0, 0, 0, 0, 5]);
    Ok(())
}

#[test]
fn the_checks_of_an_exported_graph_pass_and_fail() -> Result<()> {
    let x = ramp(&[2], Device::CPU)?;
    call!("_assert_tensor_metadata", &x, [2], [1], Float; device = Device::CPU)?;
    call!("_assert_scalar", true, "no")?;
    call!("sym_constrain_range_for_size", 0)?;
    let failures = [
        (call!("_assert_tensor_metadata", &x, [3]), "expected the sizes [3], got [2]"),
        (call!("_assert_scalar", false, "u0 >= 1"), "u0 >= 1"),
        (call!("sym_constrain_range", 5; min = 0, max = 4), "5 is not from 0 to 4"),
    ];
    for (result, message) in failures {
        assert_refused(result, InvalidArgument, message);
    }
    Ok(())
}

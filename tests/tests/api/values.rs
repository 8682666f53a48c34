//! Tensors from Rust's values and ndarray's, and views as another dtype.

use aten::ndarray::{Array, s};
use aten::{Device, ErrorKind, Result, ScalarType, Tensor, tensor};
use aten_tests::devices;

use crate::{assert_fails, values};

#[test]
fn nested_lists_give_their_sizes_and_pytorchs_dtypes() -> Result<()> {
    let describe = |x: Tensor| (x.sizes().to_vec(), x.dtype());
    assert_eq!(describe(tensor(2.5, Device::CPU)?), (vec![], ScalarType::Float));
    assert_eq!(describe(tensor([[true]], Device::CPU)?), (vec![1, 1], ScalarType::Bool));
    assert_eq!(describe(tensor(&[7_usize][..], Device::CPU)?), (vec![1], ScalarType::Long));
    assert_eq!(describe(tensor(Vec::<[u32; 3]>::new(), Device::CPU)?).0, [0, 3]);
    for device in devices() {
        let x = tensor(vec![[[1, 2]], [[3, 4]]], device)?;
        assert_eq!((x.sizes(), x.device()), (&[2, 1, 2][..], device));
        assert_eq!(values(&x), [1.0, 2.0, 3.0, 4.0]);
    }
    // A dtype that is asked for gets the numbers as they were given.
    assert_eq!(values(&tensor([0.1], ScalarType::Double)?), [0.1]);
    assert_eq!(values(&tensor([1e6], ScalarType::Half)?), [f64::INFINITY]);
    assert_eq!(tensor([u64::MAX], ScalarType::UInt64)?.to_vec::<u64>()?, [u64::MAX]);
    Ok(())
}

#[test]
fn ragged_lists_and_numbers_out_of_range_are_refused() {
    let ragged = [vec![vec![1, 2]], vec![vec![3]]];
    assert_fails(tensor(ragged, Device::CPU), ErrorKind::Shape, "the list at [1, 0] has 1 items");
    assert_fails(tensor([1, 300], ScalarType::Char), ErrorKind::InvalidArgument, "300 cannot be");
    assert_fails(tensor(u64::MAX, Device::CPU), ErrorKind::InvalidArgument, "overflow");
}

#[test]
fn ndarrays_of_any_layout_convert_both_ways() -> Result<()> {
    let whole = Array::from_iter(0..24).into_shape_with_order([4, 6]).unwrap();
    let (reversed, cut) = (whole.slice(s![..;-1, 1..;2]), whole.clone().slice_move(s![1..3, ..]));
    for device in devices() {
        let round_trip = |x: Tensor| x.to(device)?.to_ndarray::<i32>();
        assert_eq!(round_trip(Tensor::from_ndarray(reversed)?)?, reversed.into_dyn());
        assert_eq!(round_trip(Tensor::from_ndarray(cut.clone())?)?, cut.view().into_dyn());
        assert_eq!(round_trip(Tensor::from_ndarray(whole.t())?.t()?)?, whole.view().into_dyn());
    }
    let first = whole.as_ptr();
    assert_eq!(Tensor::from_ndarray(whole)?.data_ptr().cast_const(), first.cast());
    Ok(())
}

#[test]
fn a_view_as_another_dtype_shares_the_bytes() -> Result<()> {
    for device in devices() {
        let x = tensor([[1, 2, 3, 4], [5, 6, 7, 8]], (device, ScalarType::Short))?;
        let pairs = x.slice(1, 2..)?.view_dtype(ScalarType::Int)?;
        assert_eq!((pairs.sizes(), pairs.strides()), (&[2, 1][..], &[2, 1][..]));
        assert_eq!(pairs.to_vec::<i32>()?, [3 + (4 << 16), 7 + (8 << 16)]);
        pairs.view_dtype(ScalarType::Byte)?.select(1, 0)?.zero_()?;
        assert_eq!(x.to_vec::<i16>()?, [1, 2, 0, 4, 5, 6, 0, 8]);
        assert_eq!(x.t()?.view_dtype(ScalarType::Half)?.strides(), [1, 4]);

        assert_fails(x.t()?.view_dtype(ScalarType::Int), ErrorKind::Shape, "stride 1");
        assert_fails(x.slice(1, 1..3)?.view_dtype(ScalarType::Int), ErrorKind::Shape, "not whole");
        assert_fails(x.view_dtype(ScalarType::Bool), ErrorKind::Dtype, "convert it");
        assert_fails(x.gt(0)?.view_dtype(ScalarType::Byte), ErrorKind::Dtype, "convert it");
    }
    Ok(())
}

#[test]
fn unaligned_memory_is_not_viewed_as_a_wider_dtype() -> Result<()> {
    let mut words = [0_u64; 2];
    // SAFETY: the eight bytes lie inside `words`, which outlives the tensor.
    let bytes =
        unsafe { aten::from_blob(words.as_mut_ptr().byte_add(1).cast(), [8], ScalarType::Byte)? };
    assert_fails(bytes.view_dtype(ScalarType::Int), ErrorKind::InvalidArgument, "not aligned");
    Ok(())
}

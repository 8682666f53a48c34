//! Factories, and tensors on memory from elsewhere.

use std::sync::mpsc;

use aten::ScalarType::{self, *};
use aten::{
    ArangeOptions, BlobOptions, Device, ErrorKind, EyeOptions, Layout, MemoryFormat, Result,
    Tensor, TensorOptions, cuda,
};
use aten_tests::{devices, gpu};

use super::support::{assert_fails, ramp, values};

#[test]
fn every_dtype_can_be_filled() -> Result<()> {
    for device in devices() {
        for &dtype in ScalarType::ALL {
            let ones = aten::ones([5, 7], (dtype, device))?;
            assert_eq!(
                (ones.dtype(), ones.device(), values(&ones)),
                (dtype, device, vec![1.0; 35])
            );
        }
    }
    Ok(())
}

#[test]
fn a_value_chooses_the_dtype_unless_the_options_do() -> Result<()> {
    let cpu = Device::CPU;
    let made = [aten::full([1], true, cpu), aten::full([1], 2, cpu), aten::full([1], 2.5, cpu)];
    assert_eq!(made.map(|tensor| tensor.unwrap().dtype()), [Bool, Long, Float]);
    assert_eq!([aten::arange(2, cpu)?.dtype(), aten::arange(2.0, cpu)?.dtype()], [Long, Float]);
    assert_eq!(aten::full([1], 2.5, Char)?.item::<f64>()?, 2.0);
    Ok(())
}

#[test]
fn every_option_takes_effect_or_is_refused() -> Result<()> {
    let like = ramp(&[2, 3, 4, 5], Float, Device::CPU);
    let factories: [&dyn Fn(TensorOptions) -> Result<Tensor>; 7] = [
        &|options| aten::empty([2, 3, 4, 5], options),
        &|options| aten::full([2, 3, 4, 5], 1, options),
        &|options| aten::zeros_like(&like, options),
        &|options| like.to(options),
        &|options| aten::arange(3, options),
        &|options| aten::linspace(0, 1, 3, options),
        &|options| aten::eye(3, options),
    ];
    let (none, gpu) = (TensorOptions::new(), gpu());
    for (position, make) in factories.into_iter().enumerate() {
        let made = make((Half, Device::CUDA).into())?;
        assert_eq!((made.dtype(), made.device()), (Half, gpu));
        assert!(make(none.with_pinned_memory(true))?.is_pinned() && !make(none)?.is_pinned());
        match make(MemoryFormat::ChannelsLast.into()) {
            Ok(tensor) => assert_eq!(tensor.strides(), [60, 1, 15, 3]),
            refused => assert_fails(refused, ErrorKind::InvalidArgument, "channels_last"),
        }
        assert_fails(make(none.with_layout(Layout::Sparse)), ErrorKind::Unsupported, "sparse_coo");
        match (position, make(TensorOptions::from(Half).with_requires_grad(true))) {
            (3, moved) => assert_fails(moved, ErrorKind::Unsupported, "requires_grad"),
            (_, leaf) => assert!(leaf?.requires_grad()),
        }
        assert_fails(
            make(none.with_device(gpu).with_pinned_memory(true)),
            ErrorKind::Device,
            "pinned",
        );
    }
    Ok(())
}

#[test]
fn like_keeps_the_order_in_memory_and_closes_gaps() -> Result<()> {
    let x = aten::empty_strided([3, 4], [2, 20], Float)?;
    assert_eq!(x.strides(), [2, 20]);
    assert_eq!(aten::ones_like(&x, TensorOptions::new())?.strides(), [1, 3]);
    assert_eq!(aten::full_like(&x, 2, MemoryFormat::Contiguous)?.strides(), [4, 1]);
    Ok(())
}

#[test]
fn sequences_have_pytorchs_values() -> Result<()> {
    let from = |start: f64, step: f64| ArangeOptions::new().with_start(start).with_step(step);
    for device in devices() {
        let wide = EyeOptions::new().with_columns(3);
        for (result, expected) in [
            (aten::arange(0, device), &[][..]),
            (aten::arange_with(1, device, from(0.0, 0.375)), &[0.0, 0.375, 0.75]),
            (aten::arange_with(-1, (Half, device), from(2.0, -1.0)), &[2.0, 1.0, 0.0]),
            (aten::arange_with(257, (Byte, device), from(254.0, 1.0)), &[254.0, 255.0, 0.0]),
            (aten::linspace(0, 5, 3, device), &[0.0, 2.5, 5.0]),
            (aten::linspace(4, 5, 1, device), &[4.0]),
            (aten::linspace(0.7, 5.9, 4, (Int, device)), &[0.0, 1.0, 3.0, 5.0]),
            (aten::eye_with(2, (Bool, device), wide), &[1.0, 0.0, 0.0, 0.0, 1.0, 0.0]),
            (aten::eye(0, device), &[]),
        ] {
            assert_eq!(values(&result?), expected);
        }
        let last =
            aten::arange_with(i64::MAX, device, ArangeOptions::new().with_start(i64::MAX - 2))?;
        assert_eq!(last.to_vec::<i64>()?, [i64::MAX - 2, i64::MAX - 1]);
        assert_eq!(
            aten::linspace(0.1, 0.7, 1000, (Double, device))?.select(0, -1)?.item::<f64>()?,
            0.7
        );
    }
    Ok(())
}

#[test]
fn new_bools_are_valid_whatever_the_memory_held() -> Result<()> {
    for device in devices() {
        drop(aten::full([1 << 16], 0xfe, (Byte, device))?);
        let bools = aten::empty([1 << 16], (Bool, device))?.to(Device::CPU)?;
        // SAFETY: the tensor is contiguous, outlives the view, and is not written.
        let bytes = unsafe { aten::from_blob(bools.data_ptr(), [1 << 16], Byte)? };
        assert!(bytes.to_vec::<u8>()?.iter().all(|&byte| byte <= 1));
    }
    Ok(())
}

#[test]
fn from_vec_does_not_copy() -> Result<()> {
    let numbers = vec![1.0_f32; 6];
    let address = numbers.as_ptr().addr();
    assert_eq!(Tensor::from_vec(numbers, [2, 3])?.select(0, 1)?.data_ptr().addr(), address + 12);
    Ok(())
}

#[test]
fn a_blob_is_shared_and_released_after_its_last_view() -> Result<()> {
    for device in devices() {
        let (owner, (sender, released)) = (ramp(&[6], Int, device), mpsc::channel());
        let synchronize = || cuda::synchronize(None);
        let blob =
            BlobOptions::new().with_strides([1, 2]).with_deleter(move || sender.send(()).unwrap());
        synchronize()?;
        // SAFETY: `owner` outlives the blob, and their uses are kept apart.
        let whole =
            unsafe { aten::from_blob_with(owner.data_ptr(), [2, 3], owner.options(), blob)? };
        let row = whole.select(0, 1)?;
        drop(whole);
        row.neg_()?;
        synchronize()?;
        assert!(released.try_recv().is_err());
        drop(row);
        synchronize()?;
        released.recv().unwrap();
        assert_eq!(owner.to_vec::<i32>()?, [0, -1, 2, -3, 4, -5]);
    }
    Ok(())
}

#[test]
fn a_blob_that_is_refused_is_released() {
    let mut words = [0_u32; 4];
    for (data, sizes, kind, text) in [
        (std::ptr::null_mut(), [1], ErrorKind::InvalidArgument, "non-zero multiple of 4"),
        (words.as_mut_ptr().wrapping_byte_add(1), [1], ErrorKind::InvalidArgument, "multiple of 4"),
        (words.as_mut_ptr(), [-1], ErrorKind::Shape, "negative"),
    ] {
        let (sender, released) = mpsc::channel();
        let blob = BlobOptions::new().with_deleter(move || sender.send(()).unwrap());
        // SAFETY: no tensor is made.
        assert_fails(unsafe { aten::from_blob_with(data.cast(), sizes, Int, blob) }, kind, text);
        released.try_recv().unwrap();
    }
}

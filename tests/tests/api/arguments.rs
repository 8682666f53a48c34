//! What may be passed to an op.

use aten::{Device, ErrorKind, Result, ScalarType, Tensor, cuda, dims, tensor};
use aten_tests::{devices, gpu, isolated};

use crate::{assert_fails, values};

#[test]
fn a_result_is_an_operand() -> Result<()> {
    let (a, b, c) =
        (tensor([1, 2], Device::CPU)?, tensor([3, 4], Device::CPU)?, tensor(5, Device::CPU)?);
    assert_eq!(values(&(&a * &b + &c)?), [8.0, 13.0]);
    assert_eq!(values(&(&c - &a * &b)?), [2.0, -3.0]);
    assert_eq!(values(&a.maximum(&b - 2)?), [1.0, 2.0]);
    assert_eq!(values(&(a.neg() * b)?), [-3.0, -8.0]);
    Ok(())
}

#[test]
fn a_failed_operand_passes_on_its_own_error() -> Result<()> {
    let x = tensor([1, 2], Device::CPU)?;
    assert_fails(x.view([3]) + &x, ErrorKind::Shape, "view: ");
    assert_fails(&x * x.select(0, 2), ErrorKind::Index, "select: ");
    assert_fails(x.add_(x.view([3])), ErrorKind::Shape, "view: ");
    assert_fails(x.clamp(0, x.view([3])), ErrorKind::Shape, "view: ");
    assert_eq!(values(&x), [1.0, 2.0]);
    Ok(())
}

#[test]
fn sizes_destructure_and_may_be_usize() -> Result<()> {
    let (rows, shape): (usize, &[usize]) = (2, &[2, 6]);
    let x = aten::zeros(dims(shape), Device::CPU)?.view(dims![rows, -1, 3_u32])?;
    let [a, b, c] = x.shape()?;
    assert_eq!((a, b, c), (2, 2, 3));
    assert_eq!(values(&(aten::arange(rows, Device::CPU)? * rows)?), [0.0, 2.0]);
    assert_fails(x.shape::<2>(), ErrorKind::Shape, "expected 2 dimensions, got sizes [2, 2, 3]");
    // A cast would have made this -1, which means "the rest".
    assert_fails(x.view(dims![usize::MAX]), ErrorKind::Shape, "do not fit");
    Ok(())
}

/// These stop compiling, or change their meaning, if a parameter becomes generic.
#[test]
fn arguments_are_inferred_and_coerced() -> anyhow::Result<()> {
    let (len, index) = (3_usize, tensor(1, Device::CPU)?);
    let x = aten::zeros([len.try_into()?], Device::CPU)?;
    assert_eq!(x.select(0, index.item()?)?.view([])?.expand([1 << 31])?.numel(), 1 << 31);
    let product: fn(&Tensor, &Tensor) -> Result<Tensor> = Tensor::matmul;
    assert_eq!(values(&product(&x, &x)?), values(&x.matmul(&std::sync::Arc::new(x.clone()))?));
    Ok(())
}

#[test]
fn clamp_takes_an_open_end() -> Result<()> {
    for device in devices() {
        let x = tensor([-2.0, 0.0, 2.0], device)?;
        assert_eq!(values(&x.clamp(None, 1)?), [-2.0, 0.0, 1.0]);
        assert_eq!(values(&x.clamp(Some(-1.0), None)?), [-1.0, 0.0, 2.0]);
        assert_fails(x.clamp(None, None), ErrorKind::InvalidArgument, "at least one limit");
        assert_eq!(values(x.clamp_(x.neg(), None)?), [2.0, 0.0, 2.0]);
    }
    Ok(())
}

#[test]
fn options_take_a_device_and_a_dtype_in_either_order() -> Result<()> {
    let x = aten::ones([1], (gpu(), "bf16".parse::<ScalarType>()?))?;
    assert_eq!((x.device(), x.dtype()), (gpu(), ScalarType::BFloat16));
    Ok(())
}

#[test]
fn captures_and_scopes_return_the_users_error() -> anyhow::Result<()> {
    let x = aten::ones([2], gpu())?;
    let doubled = |factor: &str| -> anyhow::Result<Tensor> { Ok((&x * factor.parse::<f64>()?)?) };
    let (graph, y) = cuda::Graph::try_capture(|| doubled("2"))?;
    graph.replay()?;
    assert_eq!(values(&y), [2.0, 2.0]);

    let error = cuda::Graph::try_capture(|| doubled("two")).unwrap_err();
    assert!(error.is::<std::num::ParseFloatError>());
    assert!(cuda::Stream::new()?.scope(|| doubled("two")).is_err());
    Ok(())
}

#[test]
fn the_number_of_threads_can_be_changed_at_any_time() {
    isolated(|| -> Result<()> {
        let x = aten::rand([1 << 20], Device::CPU)?;
        let sum = values(&x.sum()?);
        for threads in [1, aten::num_threads() + 3, 2] {
            aten::set_num_threads(threads)?;
            assert_eq!(aten::num_threads(), threads);
            assert_eq!(values(&x.sum()?), sum);
        }
        assert_fails(aten::set_num_threads(0), ErrorKind::InvalidArgument, "from 1 to");
        Ok(())
    });
}

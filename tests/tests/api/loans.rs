//! Lending a CPU tensor's elements as a slice.

use std::thread;

use aten::{CopyOptions, Device, ErrorKind, Result, ScalarType, tensor};
use aten_tests::gpu;

use crate::{assert_fails, values};

const LENT: &str = "lent as a slice";

#[test]
fn a_slice_is_the_tensors_own_memory() -> Result<()> {
    let x = tensor([[1, 2], [3, 4]], Device::CPU)?;
    let row = x.select(0, 1)?;
    assert_eq!(row.as_slice::<i64>()?.as_ptr(), row.data_ptr().cast());
    row.as_mut_slice::<i64>()?.reverse();
    assert_eq!(values(&x), [1.0, 2.0, 4.0, 3.0]);
    assert!(x.narrow(0, 2, 0)?.as_slice::<i64>()?.is_empty());
    Ok(())
}

#[test]
fn only_a_contiguous_cpu_tensor_of_that_dtype_is_lent() -> Result<()> {
    let x = aten::ones([2, 2], ScalarType::Float)?;
    assert_fails(x.as_slice::<i32>(), ErrorKind::Dtype, "got one of float32");
    assert_fails(x.t()?.as_slice::<f32>(), ErrorKind::Shape, "contiguous");
    assert_fails(x.to(gpu())?.as_slice::<f32>(), ErrorKind::Device, "expected a CPU tensor");
    Ok(())
}

#[test]
fn a_conflict_is_an_error_on_any_thread_and_never_a_wait() -> Result<()> {
    for x in [aten::ones([4], Device::CPU)?, aten::ones([4], Device::CPU)?.pin_memory()?] {
        let (view, on_gpu) = (x.view([2, 2])?, aten::zeros([4], gpu())?);
        let loans = (x.as_slice::<f32>()?, view.as_slice::<f32>()?);
        assert_eq!(values(&x.sum()?), [4.0]);
        assert_fails(view.zero_(), ErrorKind::Overlap, LENT);
        assert_fails(x.as_mut_slice::<f32>(), ErrorKind::Overlap, LENT);
        assert!(x.copy_(&on_gpu).is_err());
        thread::scope(|s| _ = s.spawn(|| assert_fails(x.add_(1), ErrorKind::Overlap, LENT)));
        drop(loans);

        let loan = x.as_mut_slice::<f32>()?;
        assert_fails(x.neg(), ErrorKind::Overlap, LENT);
        assert_fails(view.as_slice::<f32>(), ErrorKind::Overlap, LENT);
        assert!(on_gpu.copy_(&x).is_err());
        drop(loan);
        assert_eq!(values(x.add_(1)?), [2.0; 4]);
    }
    Ok(())
}

#[test]
fn a_loan_of_pinned_memory_waits_for_its_copy() -> Result<()> {
    let x = aten::full([1 << 16], 7, gpu())?;
    let host = x.to_with(Device::CPU, CopyOptions::new().with_non_blocking(true))?;
    assert!(host.as_slice::<i64>()?.iter().all(|&element| element == 7));
    Ok(())
}

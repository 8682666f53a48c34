//! Hooks on a leaf's kept gradient, and on the tensors that ops save.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use aten::autograd::{self, BackwardOptions, Unpack, saved_tensors_hooks};
use aten::{Device, ErrorKind, Result, Tensor, cuda};
use aten_tests::{gpu, isolated};

fn leaf(value: f64, device: Device) -> Result<Tensor> {
    aten::full([], value, device)?.with_requires_grad(true)
}

#[test]
fn a_leafs_hook_sees_the_sum_so_far_once_in_each_pass() -> Result<()> {
    let (x, seen) = (leaf(3.0, Device::CPU)?, Arc::new(std::sync::Mutex::new(Vec::new())));
    let log = seen.clone();
    let hook = x.register_post_accumulate_grad_hook(move |x| {
        x.grad().unwrap().item::<f32>().map(|sum| log.lock().unwrap().push(sum))
    })?;
    (0..2).try_for_each(|_| (&x * &x)?.backward())?;
    autograd::grad(&[(&x * 2)?], &[&x])?;
    hook.remove();
    (&x * 2)?.backward()?;
    assert_eq!(*seen.lock().unwrap(), [6.0, 12.0]);
    for other in [(&x * 2)?, x.detach()] {
        assert_eq!(
            other.register_post_accumulate_grad_hook(|_| Ok(())).unwrap_err().kind(),
            ErrorKind::Autograd
        );
    }
    Ok(())
}

#[test]
fn packed_tensors_are_freed_and_give_gradients_of_any_order() {
    isolated(|| -> Result<()> {
        let device = gpu();
        let in_use = || cuda::memory_stats(None).map(|stats| stats.allocated_bytes.current);
        let offload = move |saved: &Tensor| -> Option<Unpack> {
            let copy = saved.to(Device::CPU).unwrap();
            Some(Box::new(move || copy.to(device)))
        };
        let x = leaf(0.5, device)?;
        let (before, chain) =
            (in_use()?, || (0..4).try_fold(x.expand([1 << 14])?, |x, _| x.sin())?.mean());
        let packed = saved_tensors_hooks(offload, chain)?;
        assert!(in_use()? - before < 4 << 14);
        let bend = |y: Tensor| {
            let slope =
                autograd::grad_with(&[y], &[&x], BackwardOptions::new().with_create_graph(true))?;
            autograd::grad(&slope, &[&x])?[0].item::<f32>()
        };
        assert_eq!(bend(packed)?, bend(chain()?)?);
        Ok(())
    });
}

#[test]
fn the_innermost_scope_is_asked_first_and_its_answer_is_checked() -> Result<()> {
    let (x, offers) = (leaf(3.0, Device::CPU)?, Arc::new(AtomicUsize::new(0)));
    let wrong = |_: &Tensor| -> Option<Unpack> { Some(Box::new(|| aten::ones([2], Device::CPU))) };
    let counted = offers.clone();
    let passes = move |_: &Tensor| {
        counted.fetch_add(1, Relaxed);
        None
    };
    let y = saved_tensors_hooks(wrong, || saved_tensors_hooks(passes, || x.sin()))?;
    assert!(
        y.backward()
            .unwrap_err()
            .to_string()
            .contains("sin: the unpacked tensor has sizes [2], not []")
    );
    x.sin()?.backward()?;
    assert_eq!(offers.load(Relaxed), 1);
    Ok(())
}

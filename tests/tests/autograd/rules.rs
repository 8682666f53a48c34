//! Leaves, accumulation, scopes, hooks and views, as PyTorch has them.

use std::sync::{Arc, Mutex};

use aten::autograd::{self, BackwardOptions};
use aten::{Device, Result, ScalarType, Tensor, TensorOptions, no_grad};
use aten_tests::{devices, gpu};

use super::{grad, leaf, values};

#[test]
fn gradients_add_up_in_a_tensor_of_the_leafs_own() -> Result<()> {
    for device in devices() {
        let (a, b) = (leaf(&[1.0, 2.0], device), leaf(&[3.0, 4.0], device));
        let seed = aten::ones([2], a.options())?;
        (&a + &b)?.backward_with(&seed)?;
        let first = a.grad().unwrap();
        (&a * &a)?.sum()?.backward()?;
        assert_eq!(
            (grad(&a), grad(&b), values(&seed)),
            (vec![3.0, 5.0], vec![1.0; 2], vec![1.0; 2])
        );
        assert!(a.grad().unwrap().is_alias_of(&first) && !first.requires_grad());
        assert!(a.clone().take_grad().is_some() && a.grad().is_none());
    }
    Ok(())
}

#[test]
fn a_gradient_has_its_leafs_layout_dtype_and_device() -> Result<()> {
    let x = aten::ones([2, 3], ScalarType::Half)?.t()?.with_requires_grad(true)?;
    let scale = aten::full([], 2.0, TensorOptions::new().with_requires_grad(true))?;
    (x.to((ScalarType::Float, gpu()))?.contiguous()? * &scale)?.sum()?.backward()?;
    let found = x.grad().unwrap();
    assert_eq!(
        (found.strides(), found.dtype(), found.device()),
        (x.strides(), ScalarType::Half, Device::CPU)
    );
    assert_eq!((grad(&x), grad(&scale)), (vec![2.0; 6], vec![6.0]));
    Ok(())
}

#[test]
fn a_factor_of_rank_0_keeps_its_gradient() -> Result<()> {
    for device in devices() {
        let (x, factor) =
            (aten::full([4], 3.0, (ScalarType::BFloat16, device))?, leaf(&[2.0], Device::CPU));
        ((&x * factor.squeeze(0))? + (&x / factor.squeeze(0)))?.sum()?.backward()?;
        assert_eq!(grad(&factor), [12.0 - 3.0]);
    }
    Ok(())
}

#[test]
fn every_factory_can_make_a_leaf() -> Result<()> {
    let options = TensorOptions::from(ScalarType::Float).with_requires_grad(true);
    let like = aten::ones([2], Device::CPU)?;
    for made in [
        aten::empty([2], options),
        aten::empty_strided([2], [2], options),
        aten::full([2], 1, options),
        aten::eye(2, options),
        aten::arange(2, options),
        aten::linspace(0, 1, 2, options),
        aten::randn([2], options),
        aten::rand_like(&like, options),
        aten::zeros_like(&like, options),
        aten::tensor([1, 2], options),
    ] {
        assert!(made.is_ok_and(|tensor| tensor.requires_grad() && tensor.is_leaf()));
    }
    Ok(())
}

#[test]
fn scopes_decide_what_is_recorded() -> Result<()> {
    let x = leaf(&[1.0], Device::CPU);
    let is_recorded = || x.exp().unwrap().requires_grad();
    assert!(is_recorded() && !no_grad(is_recorded) && no_grad(|| aten::enable_grad(is_recorded)));
    assert!(!aten::inference_mode(|| aten::enable_grad(is_recorded)));
    assert!(no_grad(|| std::thread::scope(|scope| scope.spawn(is_recorded).join().unwrap())));
    assert!(std::panic::catch_unwind(|| no_grad(|| panic!("inside a scope"))).is_err());
    assert!(is_recorded() && !x.detach().requires_grad() && !x.gt(0)?.requires_grad());
    assert_eq!(x.to_string(), "tensor([1.], dtype=torch.float64, requires_grad=True)");
    assert_eq!(x.neg()?.to_string(), "tensor([-1.], dtype=torch.float64, grad_fn=<neg>)");
    Ok(())
}

#[test]
fn a_frozen_leaf_gets_nothing() -> Result<()> {
    let (a, b) = (leaf(&[2.0], Device::CPU), leaf(&[3.0], Device::CPU));
    let product = (&a * &b)?;
    b.requires_grad_(false)?;
    product.backward()?;
    assert!(grad(&a) == [3.0] && b.grad().is_none());
    Ok(())
}

#[test]
fn grad_stops_at_its_inputs_and_leaves_the_rest_alone() -> Result<()> {
    let (x, unused) = (leaf(&[3.0], Device::CPU), leaf(&[1.0], Device::CPU));
    let middle = x.square()?;
    let y = (&middle * &x)?;
    let options = BackwardOptions::new().with_zeros_for_unused(true).with_retain_graph(true);
    let found = autograd::grad_with(&[&y], &[&middle, &x, &unused, &y], options)?;
    assert_eq!(Vec::from_iter(found.iter().flat_map(values)), [3.0, 27.0, 0.0, 1.0]);
    assert!(x.grad().is_none());

    // The part before `middle` is not needed, so it is not freed.
    autograd::grad(&[&y], &[&middle])?;
    middle.backward()?;
    assert_eq!(grad(&x), [6.0]);
    Ok(())
}

#[test]
fn derivatives_go_to_any_order() -> Result<()> {
    let x = leaf(&[2.0], Device::CPU);
    let (mut y, mut found) = (x.pow(4)?, Vec::new());
    for _ in 0..4 {
        y = autograd::grad_with(&[y], &[&x], BackwardOptions::new().with_create_graph(true))?
            .remove(0);
        found.extend(values(&y));
    }
    assert_eq!(found, [32.0, 48.0, 48.0, 24.0]);
    Ok(())
}

#[test]
fn hooks_see_the_whole_gradient_in_order_and_may_replace_it() -> Result<()> {
    let (x, seen) = (leaf(&[1.0], Device::CPU), Arc::new(Mutex::new(Vec::new())));
    let (middle, log) = ((&x * 2)?, seen.clone());
    let tenfold = middle.retain_grad()?.register_hook(|grad| (grad * 10).map(Some))?;
    middle.register_hook(move |grad| {
        log.lock().unwrap().extend(values(grad));
        Ok(None)
    })?;
    let (y, again) = ((&middle + &middle * 2)?, BackwardOptions::new().with_retain_graph(true));
    y.backward_with(again)?;
    tenfold.remove();
    y.backward()?;
    assert_eq!(*seen.lock().unwrap(), [30.0, 3.0]);
    assert_eq!((grad(&middle), grad(&x)), (vec![33.0], vec![66.0]));
    Ok(())
}

#[test]
fn a_retained_gradient_follows_the_tensor_through_a_write() -> Result<()> {
    let y = leaf(&[1.0], Device::CPU).deep_clone()?;
    y.retain_grad()?.mul_(3)?.backward()?;
    assert_eq!(grad(&y), [1.0]);
    Ok(())
}

#[test]
fn a_write_through_one_view_reaches_the_history_of_all() -> Result<()> {
    for device in devices() {
        let (w, base) =
            (leaf(&[5.0, 7.0], device), aten::ones([2, 2], (ScalarType::Double, device))?);
        let column = base.select(1, 0)?;
        base.select(0, 1)?.mul_(&w)?;
        assert!(base.requires_grad() && column.requires_grad() && !column.is_leaf());
        column.square()?.sum()?.backward()?;
        assert_eq!(grad(&w), [10.0, 0.0]);
    }
    Ok(())
}

#[test]
fn the_parts_of_a_long_tensor_cost_no_more_than_the_whole() -> Result<()> {
    // With zeros of the whole size for each part, this would write 40 GB.
    let x = aten::ones([10_000, 100], Device::CPU)?.with_requires_grad(true)?;
    aten::stack(&x.unbind(0)?, 0)?.sum()?.backward()?;
    assert_eq!(x.grad().unwrap().sum()?.item::<f64>()?, 1e6);
    Ok(())
}

#[test]
fn history_holds_no_memory_once_it_is_used_or_dropped() {
    aten_tests::isolated(|| -> Result<()> {
        let (x, live) = (leaf(&[1.0; 64], gpu()), || {
            aten::cuda::memory_stats(None).unwrap().allocation.current
        });
        let (before, loss) = (live(), x.exp()?.tanh()?.sum()?);
        loss.backward()?;
        assert_eq!(live(), before + 2, "only the loss and the gradient are left");
        x.exp()?.sum()?.backward_with(BackwardOptions::new().with_create_graph(true))?;
        assert!(x.grad().as_ref().is_some_and(Tensor::requires_grad));
        drop((x, loss));
        assert_eq!(live(), before - 1);
        Ok(())
    });
}

#[test]
fn a_chain_of_a_million_ops_needs_no_deep_stack() -> Result<()> {
    let x = leaf(&[1.0], Device::CPU);
    // These hold each other through what they save, too.
    drop((0..100_000).try_fold(x.clone(), |y, _| y.sin())?);
    let y = (0..1_000_000).try_fold(x.clone(), |y, _| y.neg())?;
    y.backward()?;
    assert_eq!(grad(&x), [1.0]);
    Ok(())
}

#[test]
fn derivatives_at_their_edges() -> Result<()> {
    for device in devices() {
        // An 8-bit operand is converted before it is squared.
        let (y, x) = (aten::tensor([100_i8], device)?, leaf(&[0.0], device));
        y.atan2(&x)?.sum()?.backward()?;
        assert_eq!(grad(&x), [-0.01]);

        let source = leaf(&[1.0], device);
        let bytes = aten::zeros([3], (ScalarType::Float8E4m3fn, device))?;
        bytes.copy_(&source)?.to(ScalarType::Float)?.sum()?.backward()?;
        assert_eq!(grad(&source), [3.0]);

        // At its threshold, softplus already has no bend.
        let (x, recorded) = (leaf(&[20.0], device), BackwardOptions::new().with_create_graph(true));
        let slope = autograd::grad_with(&[x.softplus()?], &[&x], recorded)?;
        assert_eq!(values(&autograd::grad(&slope, &[&x])?[0]), [0.0]);

        let x = leaf(&[0.0, 0.0], device);
        (x.vector_norm()? + x.atan2(0)?.sum())?.backward()?;
        assert_eq!(grad(&x), [0.0; 2]);
    }
    Ok(())
}

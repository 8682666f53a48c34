//! Activation checkpointing.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use aten::autograd::{self, BackwardOptions, GradcheckOptions, checkpoint};
use aten::cuda::{self, Graph};
use aten::{AttentionOptions, Device, ErrorKind, Result, ScalarType, Tensor};
use aten_tests::{devices, gpu, isolated};

use super::{assert_refused, grad, leaf, line, normal, values};

/// Draws in three ways, and saves several tensors.
fn noisy(x: &Tensor) -> Result<Tensor> {
    let y = (x.dropout(0.3)?.tanh()? * aten::rand_like(x, x.options()))?;
    aten::scaled_dot_product_attention_with(&y, &y, x, AttentionOptions::new().with_dropout(0.2))?
        .sin()
}

/// One step through two layers, the second of which has a checkpoint inside its own.
fn step(x: &Tensor, saves: bool) -> Result<Tensor> {
    let run = move |x: Tensor, layer: fn(&Tensor) -> Result<Tensor>| match saves {
        true => layer(&x),
        false => checkpoint(move || layer(&x)),
    };
    let nested = |x: &Tensor| {
        let inner = noisy(x)?;
        noisy(&checkpoint(move || noisy(&inner))?)
    };
    let plain = |x: &Tensor| noisy(&noisy(&noisy(x)?)?);
    let y = run(run(x.clone(), noisy)?, if saves { plain } else { nested })?;
    let found = autograd::grad(&[y.sum()?], &[x])?.remove(0);
    // The generator must be where it would have been.
    found + aten::rand_like(x, x.options())
}

#[test]
fn it_redraws_the_same_numbers_and_leaves_the_generator_alone() {
    isolated(|| -> Result<()> {
        for device in devices() {
            let x = normal(&[5, 4], 0, ScalarType::Float, device);
            let [plain, checkpointed] =
                [true, false].map(|saves| aten::manual_seed(1).and_then(|()| step(&x, saves)));
            assert_eq!(values(&checkpointed?), values(&plain?));
        }
        Ok(())
    });
}

#[test]
fn it_does_so_in_a_graph() {
    isolated(|| -> Result<()> {
        let x = normal(&[5, 4], 0, ScalarType::Float, gpu());
        let (graph, found) = Graph::capture(|| step(&x, false))?;
        aten::manual_seed(1)?;
        let eager = [step(&x, true)?, step(&x, true)?];
        aten::manual_seed(1)?;
        for wanted in eager {
            graph.replay()?;
            assert_eq!(values(&found), values(&wanted));
        }
        Ok(())
    });
}

#[test]
fn it_keeps_nothing_between_the_passes() {
    isolated(|| -> Result<()> {
        let (x, live) =
            (leaf(&[1.0; 8], gpu()), || cuda::memory_stats(None).unwrap().allocation.current);
        let (before, input) = (live(), x.clone());
        let y = checkpoint(move || (0..10).try_fold(input.clone(), |x, _| x.sin()))?;
        assert_eq!(live(), before + 1);
        y.sum()?.backward()?;
        assert_eq!(live(), before + 2);
        Ok(())
    });
}

#[test]
fn it_can_be_gone_through_again_and_differentiated_twice() -> Result<()> {
    let function = |x: &[Tensor]| {
        let x = x[0].clone();
        checkpoint(move || x.exp()?.sin()?.mul_(&x).cloned())
    };
    autograd::gradcheck_with(
        function,
        &[leaf(&[0.3, -1.0], Device::CPU)],
        GradcheckOptions::new().with_order(2),
    )
}

#[test]
fn it_runs_again_under_the_same_autocast() -> Result<()> {
    let x = normal(&[3, 3], 0, ScalarType::Float, Device::CPU);
    let (input, again) = (x.clone(), BackwardOptions::new());
    aten::autocast(ScalarType::BFloat16, || checkpoint(move || input.matmul(&input)))?
        .sum()?
        .backward_with(again)?;
    let plain =
        autograd::grad(&[aten::autocast(ScalarType::BFloat16, || x.matmul(&x))?.sum()?], &[&x])?;
    assert_eq!(grad(&x), values(&plain[0]));
    Ok(())
}

#[test]
fn a_closure_that_would_give_other_values_is_an_error() -> Result<()> {
    let (x, shift) = (leaf(&[1.0], Device::CPU), aten::ones([1], Device::CPU)?);
    let (input, added) = (x.clone(), shift.clone());
    let y = checkpoint(move || (&input + &added)?.sin())?;
    shift.add_(1)?;
    let words = ["an input of the checkpoint", &line(2), &line(1)];
    assert_refused(y.backward(), ErrorKind::Autograd, &words);

    let has_run = AtomicBool::new(false);
    let y = checkpoint(move || if has_run.swap(true, Relaxed) { x.neg() } else { x.sin() })?;
    assert_refused(y.backward(), ErrorKind::Autograd, &["called other ops", &line(1)]);
    Ok(())
}

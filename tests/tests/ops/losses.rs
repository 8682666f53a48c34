//! CTC, and the losses that PyTorch writes in Python.

use aten::ErrorKind::{Autograd, Fault, InvalidArgument, Shape};
use aten::ScalarType::{BFloat16, Double, Float};
use aten::autograd::{GradcheckOptions, grad, gradcheck, gradcheck_with};
use aten::loss::{self, CtcOptions, GaussianOptions, Reduction, SmoothL1Options, TripletOptions};
use aten::{Device, Result, Tensor};
use aten_tests::numbers::{assert_close, assert_refused, random, values};
use aten_tests::{devices, gpu, isolated};

/// Twenty numbers from 0 to 10.
fn scores() -> Result<Tensor> {
    (aten::arange(20, Float)? * 7)? % 11
}

fn integers<const N: usize>(values: [i64; N]) -> Tensor {
    aten::tensor(values, Device::CPU).unwrap()
}

#[test]
fn ctc_takes_padded_joined_and_single_targets() -> Result<()> {
    let (times, counts, expected) = (integers([5, 3]), integers([2, 1]), [3.2721594, 0.0186989]);
    for device in devices() {
        let x = scores()?.view([5, 2, 2])?.log_softmax(2)?.to(device)?;
        for targets in [integers([1, 1, 1]), integers([1, 1, 1, -7]).view([2, 2])?] {
            let losses = loss::ctc_loss_with(&x, &targets, &times, &counts, Reduction::None)?;
            assert_close(&losses, &expected, 1.0, device);
        }
        let single =
            loss::ctc_loss(&x.select(1, 0)?, &integers([1, 1]), &integers([5]), &integers([2]))?;
        assert_close(&single, &[expected[0] / 2.0], 1.0, device);
    }
    Ok(())
}

#[test]
fn ctc_is_infinite_where_no_path_fits() -> Result<()> {
    // A repeated label needs a blank, so the first target needs three steps.
    let (targets, times, counts) = (integers([1, 1, 1]), integers([2, 0, 0]), integers([2, 1, 0]));
    for device in devices() {
        let x = random(&[2, 3, 2], 1, Float, device);
        x.requires_grad_(true)?;
        let options = CtcOptions::from(Reduction::None);
        let losses = loss::ctc_loss_with(&x, &targets, &times, &counts, options)?;
        assert_eq!(values(&losses), [f64::INFINITY, f64::INFINITY, 0.0]);
        let zeros =
            loss::ctc_loss_with(&x, &targets, &times, &counts, options.with_zero_infinity(true))?;
        assert_eq!(values(&zeros), [0.0; 3]);
        assert_eq!(values(&grad(&[zeros.sum()?], &[&x])?[0]), [0.0; 12]);
    }
    Ok(())
}

#[test]
fn ctc_has_a_first_derivative_and_refuses_a_second() -> Result<()> {
    let x = random(&[4, 2, 3], 2, Double, Device::CPU);
    x.requires_grad_(true)?;
    let ctc = |x: &[Tensor]| {
        loss::ctc_loss(
            &x[0].log_softmax(2)?,
            &integers([2, 2, 1]),
            &integers([4, 3]),
            &integers([2, 1]),
        )
    };
    gradcheck(ctc, &[&x])?;
    assert_refused(
        gradcheck_with(ctc, &[&x], GradcheckOptions::new().with_order(2)),
        Autograd,
        "deriv",
    );
    Ok(())
}

#[test]
fn ctc_can_be_captured_with_lengths_that_change() {
    isolated(|| -> Result<()> {
        // The longer target has more states than a block has threads.
        let x = random(&[150, 1, 3], 3, Float, gpu());
        let targets = ((aten::arange(140, Device::CPU)? % 2)? + 1)?.view([1, 140])?.to(gpu())?;
        let (times, counts) = (integers([150]).to(gpu())?, integers([1]).to(gpu())?);
        let (graph, found) =
            aten::cuda::Graph::capture(|| loss::ctc_loss(&x, &targets, &times, &counts))?;
        counts.fill_(140)?;
        graph.replay()?;
        let expected = loss::ctc_loss(&x.to(Device::CPU)?, &targets, &times, &counts)?;
        assert_close(&found, &values(&expected), 1.0, "replayed");
        Ok(())
    });
}

#[test]
fn the_python_losses_give_pytorchs_numbers() -> Result<()> {
    let halves = (scores()? / 4)?.view([2, 2, 5])?.unbind(0)?;
    let (a, b) = (&halves[0], &halves[1]);
    let (var, options) =
        (aten::tensor([0.5, 0.0], Float)?, GaussianOptions::new().with_full(true).with_eps(0.1));
    assert_close(
        &loss::gaussian_nll_loss_with(a, b, &var, options)?,
        &[5.6450055],
        0.0,
        "gaussian",
    );
    assert_eq!(values(&var), [0.5, 0.0]);

    let losses = loss::multilabel_soft_margin_loss_with(a, &b.gt(1)?, Reduction::None)?;
    assert_close(&losses, &[1.1541091, 1.155816], 0.0, "multilabel");

    let distance = |u: &Tensor, v: &Tensor| (u - v)?.abs()?.sum_with(1);
    let options = TripletOptions::from(Reduction::None).with_swap(true).with_margin(2.0);
    let losses = loss::triplet_margin_with_distance_loss(a, b, &a.flip([0])?, distance, options)?;
    assert_eq!(values(&losses), [4.25, 4.25]);

    let sharp = loss::smooth_l1_loss_with(a, b, SmoothL1Options::new().with_beta(0.0))?;
    assert!(sharp.equal(&loss::l1_loss(a, b)?)?);
    let narrow = a.to(BFloat16)?;
    assert_eq!(
        aten::autocast(BFloat16, || loss::poisson_nll_loss(&narrow, &narrow))?.dtype(),
        Float
    );
    Ok(())
}

#[test]
fn bad_contents_are_errors_on_both_devices() {
    isolated(|| -> Result<()> {
        for device in devices() {
            let (x, kind) = (
                aten::ones([2, 2], device)?,
                if device.is_cpu() { InvalidArgument } else { Fault },
            );
            let refused = |result: Result<Tensor>, message| {
                assert_refused(result.and_then(|loss| loss.item::<f32>()), kind, message);
                // This takes the fault that the thread may still have.
                _ = aten::cuda::synchronize(None);
            };
            refused(loss::gaussian_nll_loss(&x, &x, &x.neg()?), "4 variances are negative");
            let labels = integers([0, -1, -1, 2]).view([2, 2])?.to(device)?;
            refused(loss::multilabel_margin_loss(&x, &labels), "1 labels are neither");
            refused(
                loss::ctc_loss(&x, &integers([1]), &integers([3]), &integers([1])),
                "lengths do not fit",
            );
        }
        let x = aten::ones([2, 3], Float)?;
        assert_refused(
            loss::gaussian_nll_loss(&x, &x, &x.t()?),
            Shape,
            "a variance of sizes [3, 2]",
        );
        assert_refused(loss::margin_ranking_loss(&x, &x, &x.sum()?), Shape, "one rank");
        Ok(())
    });
}

//! Mistakes, each of which is an error that names its cause and its line.

use aten::ErrorKind::{Autograd, Dtype, Fault, Index, Shape};
use aten::cuda::{Graph, Launcher};
use aten::{Device, Result, ScalarType, autograd, loss, no_grad};
use aten_tests::gpu;

use super::{assert_refused, grad, leaf, line};

#[test]
fn a_backward_pass_needs_a_scalar_with_history() -> Result<()> {
    let x = leaf(&[1.0, 2.0], Device::CPU);
    assert_refused(x.exp()?.backward(), Autograd, &["has sizes [2] and is not a scalar", &line(0)]);
    assert_refused(x.detach().sum()?.backward(), Autograd, &["has no history"]);
    assert_refused(x.exp()?.backward_with(&x.sum()?), Shape, &["has sizes [], not [2]"]);
    let other = leaf(&[1.0], Device::CPU);
    assert_refused(autograd::grad(&[x.sum()?], &[&x, &other]), Autograd, &["depends on input 1"]);
    assert!(x.grad().is_none());
    Ok(())
}

#[test]
fn a_second_pass_needs_the_graph_retained() -> Result<()> {
    let y = leaf(&[1.0], Device::CPU).exp()?;
    y.backward()?;
    assert_refused(y.backward(), Autograd, &["`exp` saved", &line(2), "with_retain_graph"]);
    Ok(())
}

#[test]
fn a_leaf_changes_only_with_recording_off() -> Result<()> {
    let x = leaf(&[1.0, 2.0], Device::CPU);
    assert_refused(x.add_(1), Autograd, &["add_: a leaf that requires a gradient"]);
    assert_refused(x.select(0, 0)?.zero_(), Autograd, &["a view of a leaf"]);
    assert_refused(x.index_put_(0, 1.0), Autograd, &["index_put_"]);
    assert_refused(x.as_mut_slice::<f64>(), Autograd, &["no_grad"]);
    let y = x.exp()?;
    assert_refused(no_grad(|| y.select(0, 0))?.zero_(), Autograd, &["was made inside `no_grad`"]);
    assert_refused(y.requires_grad_(false), Autograd, &["use `detach`"]);
    assert_eq!(super::values(&x), [1.0, 2.0]);
    Ok(())
}

#[test]
fn integers_have_no_gradients() -> Result<()> {
    let x = leaf(&[1.0], Device::CPU);
    assert_refused(aten::arange(2, Device::CPU)?.requires_grad_(true), Dtype, &["not int64"]);
    assert_refused(
        x.set_grad(aten::ones([1], ScalarType::Float)?),
        Dtype,
        &["float32, not float64"],
    );
    Ok(())
}

#[test]
fn an_op_with_no_derivative_fails_in_the_backward_pass() -> Result<()> {
    let y = leaf(&[7.0], Device::CPU).floor_divide(2)?;
    assert_refused(y.backward(), Autograd, &["floor_divide: it has no derivative", &line(1)]);
    Ok(())
}

#[test]
fn a_saved_tensor_that_an_op_changed_names_both_lines() -> Result<()> {
    let x = leaf(&[1.0], Device::CPU);
    let y = x.exp()?;
    y.view([1, 1])?.detach().add_(1)?;
    assert_refused(y.backward(), Autograd, &["`exp` saved", &line(2), &line(1), &line(0)]);

    let y = x.sin()?;
    x.detach().as_mut_slice::<f64>()?[0] = 2.0;
    assert_refused(y.backward(), Autograd, &[&line(2), &line(1)]);
    Ok(())
}

#[test]
fn so_does_one_that_foreign_work_or_a_replay_changed() -> Result<()> {
    let (x, input) = (leaf(&[1.0], gpu()), aten::ones([1], gpu())?);
    let y = (&x * &input)?;
    let launcher = Launcher::new("foreign", gpu())?;
    // SAFETY: it queues nothing.
    unsafe { launcher.with_native_stream(&[&input], &[], |_| ())? };
    assert_refused(y.backward(), Autograd, &[&line(4), &line(3)]);

    let (graph, output) = Graph::capture(|| input.add_(1)?.exp())?;
    for saved in [&input, &output] {
        graph.replay()?;
        let y = (&x * saved)?;
        graph.replay()?;
        assert_refused(y.backward(), Autograd, &[&line(2), &line(1)]);
    }
    Ok(())
}

#[test]
fn an_input_that_is_not_saved_may_change() -> Result<()> {
    let x = leaf(&[1.0], Device::CPU);
    let (y, factor) = (x.deep_clone()?, aten::full([1], 3.0, x.options())?);
    let z = (&y * &factor)?;
    y.add_(1)?;
    z.backward()?;
    assert_eq!(grad(&x), [3.0]);
    Ok(())
}

#[test]
fn anomaly_mode_names_the_line_behind_a_nan() -> Result<()> {
    let x = leaf(&[0.0], Device::CPU);
    let root = x.sqrt()?;
    let y = (root * 0)?;
    assert_refused(
        aten::detect_anomaly(|| y.backward()),
        Autograd,
        &["sqrt: its gradient has NaN", &line(2)],
    );
    Ok(())
}

#[test]
fn a_label_out_of_range_is_an_error_on_each_device() -> Result<()> {
    for (device, kind) in [(Device::CPU, Index), (gpu(), Fault)] {
        let (logits, labels) =
            (leaf(&[0.0; 6], device).view([2, 3])?, aten::tensor([1, 3], device)?);
        let error =
            loss::cross_entropy(&logits, &labels).and_then(|loss| loss.item::<f64>()).unwrap_err();
        assert_eq!(error.kind(), kind);
        for part in ["cross_entropy", "label 3 is out of range for 3 classes", &line(2)] {
            assert!(error.to_string().contains(part), "{error}");
        }
    }
    Ok(())
}

#[test]
fn a_loss_refuses_a_target_that_does_not_fit() -> Result<()> {
    let (x, labels) = (aten::zeros([2, 3], Device::CPU)?, aten::arange(3, Device::CPU)?);
    assert_refused(loss::cross_entropy(&x, &labels), Shape, &["needs labels of [2], not [3]"]);
    assert_refused(loss::cross_entropy(&x, &x.select(1, 0)?), Dtype, &["expected integer labels"]);
    assert_refused(loss::mse_loss(&x, &x.select(0, 0)?), Shape, &["the target has [3]"]);
    assert_refused(
        loss::binary_cross_entropy(&(&x + 2)?, &x),
        aten::ErrorKind::InvalidArgument,
        &["6 inputs"],
    );
    Ok(())
}

//! Programs as GPU graphs.

use aten::{Device, ErrorKind, Result, cuda};
use aten_export::{LoadOptions, Program};
use aten_tests::gpu;

use crate::support::{assert_agree, assert_error, assert_recorded, inputs, load, path, recorded};

#[test]
fn each_set_of_sizes_gets_a_graph() -> Result<()> {
    let graphed = load("language", gpu())?.graphed();
    let calls = [0, 1, 3, 0];
    let outputs = calls.map(|call| graphed.call(inputs("language", call, Device::CPU)));
    for (call, outputs) in calls.into_iter().zip(outputs) {
        assert_recorded(&outputs?, "language", call, "outputs");
    }
    Ok(())
}

#[test]
fn a_graph_changes_buffers_and_inputs_once_a_call() -> Result<()> {
    for device in [Device::CPU, gpu()] {
        let graphed = load("cache", device)?.graphed();
        for call in 0..3 {
            let inputs = inputs("cache", call, device);
            let outputs = graphed.call_named([("total", &inputs[1]), ("x", &inputs[0])])?;
            assert_recorded(&outputs, "cache", call, "outputs");
            assert_recorded(&inputs, "cache", call, "after");
        }
    }
    Ok(())
}

#[test]
fn graphs_see_the_weights_as_they_are_now() -> Result<()> {
    let (program, batch) = (load("language", gpu())?, inputs("language", 0, gpu()));
    let graphed = program.graphed();
    program.call(&batch)?;
    graphed.call(&batch)?;
    let (own, captured) = cuda::Graph::capture(|| program.call(&batch))?;
    let reference = load("language", Device::CPU)?;
    for program in [&program, &reference] {
        for tensor in [&program.parameters()[0], &program.named_buffers()[0].1] {
            tensor.copy_(&tensor.to(Device::CPU)?.mul(0.5)?)?;
        }
    }
    let expected = reference.call(inputs("language", 0, Device::CPU))?;
    own.replay()?;
    assert_agree(&captured[0], &expected[0], "the user's graph");
    assert_agree(&graphed.call(&batch)?[0], &expected[0], "graphed");
    Ok(())
}

#[test]
fn a_constant_that_is_written_is_made_again_by_each_replay() -> Result<()> {
    let graphed = load("disguised", gpu())?.graphed();
    for call in 0..3 {
        assert_recorded(
            &graphed.call(inputs("disguised", call, gpu()))?,
            "disguised",
            call,
            "outputs",
        );
    }
    Ok(())
}

#[test]
fn a_backward_pass_can_be_captured_with_its_call() -> Result<()> {
    let program =
        Program::load_with(path("size_branch"), gpu(), LoadOptions::new().with_trainable(true))?;
    let x = inputs("size_branch", 0, gpu());
    let (step, ()) = cuda::Graph::capture(|| program.call(&x)?[0].sin()?.sum()?.backward())?;
    step.replay()?;
    let expected = &recorded("size_branch", 0, "gradients")["weight"];
    assert_agree(&program.parameters()[0].grad().unwrap(), expected, "captured");
    Ok(())
}

#[test]
fn only_a_branch_on_sizes_can_be_captured() -> Result<()> {
    let graphed = load("size_branch", gpu())?.graphed();
    for call in 0..2 {
        assert_recorded(
            &graphed.call(inputs("size_branch", call, gpu()))?,
            "size_branch",
            call,
            "outputs",
        );
    }
    let result = load("branch", gpu())?.graphed().call(inputs("branch", 0, gpu()));
    assert_error(
        result,
        ErrorKind::Capture,
        &["higher_order.cond", "cannot run as a graph", "in forward"],
    );
    Ok(())
}

#[test]
fn an_assertion_in_a_graph_is_a_fault() -> Result<()> {
    let graphed = load("checked", gpu())?.graphed();
    let call = |x| graphed.call([x]).and_then(|outputs| outputs[0].to(Device::CPU));
    let good = || inputs("checked", 0, gpu()).remove(0);
    assert_recorded(&[call(good())?], "checked", 0, "outputs");
    let error = call(aten::full([2, 3], 200.0, Device::CPU)?).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Fault, "{error}");
    assert_recorded(&[call(good())?], "checked", 0, "outputs");
    Ok(())
}

#[test]
fn a_profile_times_the_device() -> Result<()> {
    let timings = load("size_branch", gpu())?.profile(inputs("size_branch", 1, gpu()))?;
    let ops = Vec::from_iter(timings.iter().map(|timing| timing.op()));
    assert_eq!(ops, ["sym_size.int", "_operator.gt", "mul.Tensor", "sub.Tensor", "mul.Tensor"]);
    assert!(!timings[4].time().is_zero());
    Ok(())
}

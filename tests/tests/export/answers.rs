//! Each recorded program gives PyTorch's outputs, state and gradients, over several calls in a row.

use aten::{Device, ErrorKind, Result, ScalarType, Tensor};
use aten_export::{LoadOptions, Program};
use aten_tests::{devices, gpu, isolated};

use crate::support::{
    Members, assert_agree, assert_error, assert_recorded, inputs, load, path, recorded,
    with_demo_ops,
};

fn replay(program: &Program, name: &str) -> Result<()> {
    let calls = (0..).take_while(|&call| !recorded(name, call, "outputs").is_empty()).count();
    assert!(calls > 0, "{name}");
    for call in 0..calls {
        if name.starts_with("noise") {
            aten::manual_seed(call as u64)?;
        }
        let inputs = inputs(name, call, program.device());
        let outputs = program.call(&inputs)?;
        assert_recorded(&outputs, name, call, "outputs");
        assert_recorded(&inputs, name, call, "after");
        let (state, expected) = (program.state_dict(), recorded(name, call, "state"));
        assert_eq!(state.len(), expected.len());
        state
            .iter()
            .for_each(|(key, tensor)| assert_agree(tensor, &expected[key], (name, call, key)));

        let expected = recorded(name, call, "gradients");
        // Decomposing drops the regions that record no history, in PyTorch too.
        if program.parameters().iter().any(Tensor::requires_grad)
            && !expected.is_empty()
            && name != "regions.core"
        {
            let tracked = outputs.iter().filter(|output| output.requires_grad());
            let losses = tracked.map(|output| output.to(ScalarType::Float)?.sin()?.sum());
            aten::autograd::backward(&losses.collect::<Result<Vec<_>>>()?)?;
            for (key, parameter) in program.named_parameters() {
                match (parameter.grad(), expected.get(&key)) {
                    (Some(got), Some(expected)) => assert_agree(&got, expected, (name, call, key)),
                    // PyTorch gives zeros for what only the other branch of a `cond` uses.
                    (None, Some(expected)) => {
                        assert!(name.contains("branch") && !expected.any()?.item::<bool>()?)
                    }
                    (got, None) => assert!(got.is_none(), "{name} {key}"),
                }
            }
            program.parameters().iter().for_each(|parameter| drop(parameter.take_grad()));
        }
        // Whatever the user does to an output, the next call is as it would have been.
        for output in outputs.iter().filter(|output| output.is_cpu() && output.is_contiguous()) {
            output.detach().fill_(1)?;
        }
    }
    Ok(())
}

/// Replays both forms of a program on the CPU, frozen and trainable.
fn check(name: &str) -> Result<()> {
    for name in [name, &format!("{name}.core")] {
        for trainable in [false, true] {
            let options = with_demo_ops(LoadOptions::new().with_trainable(trainable));
            replay(&Program::load_with(path(name), Device::CPU, options)?, name)?;
        }
    }
    Ok(())
}

macro_rules! programs {
    ($($test:ident: $($name:literal)+;)+) => {$(
        #[test]
        fn $test() -> Result<()> {
            [$($name),+].into_iter().try_for_each(check)
        }
    )+};
}

programs! {
    tied_weights_constants_and_dynamic_lengths: "language";
    nested_and_constant_arguments: "nested";
    arithmetic_on_sizes: "sizes";
    buffers_and_inputs_that_change: "cache" "statistics";
    weights_that_are_views: "views";
    writes_to_tensors_that_no_input_leads_to: "scratch" "disguised";
    branches: "branch" "size_branch";
    loops: "loop" "rows" "running";
    ops_that_wrap_others: "wrappers" "effects";
    autocast_and_no_grad_regions: "regions";
    sizes_that_depend_on_data: "selection" "checked";
    a_write_to_what_backward_needs: "function";
    users_ops: "custom";
}

#[test]
fn each_call_draws_pytorchs_numbers() {
    isolated(|| check("noise"));
}

#[test]
fn a_program_runs_on_any_device_wherever_it_was_exported() -> Result<()> {
    for name in ["language", "cache", "size_branch", "regions"] {
        replay(&load(name, gpu())?, name)?;
        for device in devices() {
            replay(&Members::of(name).exported_on_gpu().load(device)?, name)?;
        }
    }
    Ok(())
}

#[test]
fn threads_share_a_program() -> Result<()> {
    let program = load("language", Device::CPU)?;
    std::thread::scope(|scope| {
        let threads =
            [(); 4].map(|()| scope.spawn(|| (0..5).try_for_each(|_| replay(&program, "language"))));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn an_ops_error_names_its_line_and_the_next_call_works() -> Result<()> {
    let program = load("language", Device::CPU)?;
    let bad = inputs("language", 0, Device::CPU);
    bad[0].fill_(11)?;
    let line = "in forward: x = self.tokens(ids) * self.scale";
    assert_error(
        program.call(&bad),
        ErrorKind::Index,
        &["call: embedding: ", "record_programs.py:", line],
    );
    replay(&program, "language")
}

#[test]
fn assertions_are_checked() -> Result<()> {
    let x = aten::full([2, 3], 200.0, Device::CPU)?;
    let result = load("checked", Device::CPU)?.call([&x]);
    assert_error(result, ErrorKind::InvalidArgument, &["x is too large", "in forward"]);
    let result = load("selection", Device::CPU)?.call([aten::full([6, 3], -1.0, Device::CPU)?]);
    assert_error(result, ErrorKind::InvalidArgument, &["u1 >= 1"]);
    Ok(())
}

#[test]
fn work_that_sizes_decide_is_done_once() -> Result<()> {
    let program = load("language", Device::CPU)?;
    let runs_triu = |call| {
        let timings = program.profile(inputs("language", call, Device::CPU)).unwrap();
        let softmax = timings.iter().find(|timing| timing.op() == "softmax.int").unwrap();
        assert!(softmax.line().unwrap().contains("softmax(-1)") && !softmax.time().is_zero());
        timings.iter().any(|timing| timing.op() == "triu")
    };
    assert_eq!([0, 0, 1, 0, 3].map(runs_triu), [true, false, true, false, false]);
    Ok(())
}

#[test]
fn values_are_freed_after_their_last_use() {
    isolated(|| -> Result<()> {
        let (program, x) = (load("size_branch", gpu())?, aten::ones([2, 3], gpu())?);
        let allocated = || aten::cuda::memory_stats(None).unwrap().allocated_bytes;
        let before = allocated().current;
        aten::cuda::reset_peak_memory_stats(None)?;
        let outputs = program.call([&x])?;
        let block = allocated().current - before;
        assert_eq!(allocated().peak - before, 3 * block);
        drop(outputs);
        assert_eq!(allocated().current, before);
        Ok(())
    });
}

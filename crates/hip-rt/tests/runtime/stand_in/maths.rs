//! The choice of a maths library, and the life of its plans.

use hip_rt::{
    Access, BackendKind, CaptureMode, Config, Device, ErrorCode, Label, Result, Runtime,
    routine::{Axis, Convolution, Fourier, Number, Routine, Side},
};

use super::{Machine, events};
use crate::{
    common::{assert_mentions, is_rerun},
    support::fails,
};

/// What cuFFT says in a rerun, with a driver for this version of CUDA.
fn transforms(driver: u32, without: &str) -> Vec<String> {
    let (machine, source) = (Machine::new(), include_str!("maths.cpp"));
    machine.install_driver(driver).install("cuda", "libcudnn.so.9", source, &["-DMAJOR=0"]);
    for major in [11, 12] {
        let (name, flag) = (format!("libcufft.so.{major}"), format!("-DMAJOR={major}"));
        machine.install("cuda", &name, source, &[&flag]);
    }
    let mut command = machine.rerun(&["cuda"]);
    let events = events(command.env("STAND_IN_GPUS", "90").env("HIP_RT_WITHOUT", without));
    events.iter().filter_map(|event| Some(event.strip_prefix("cuFFT ")?.to_owned())).collect()
}

fn device() -> Result<Device> {
    Runtime::new(&Config::new().with_backend(BackendKind::Nvidia))?.device(0)
}

fn fourier(length: i64) -> Routine {
    let (numbers, lengths) = ([Number::ComplexF32; 2], [length, 0, 0]);
    Routine::Fourier(Fourier { numbers, lengths, batch: 1, inverse: false })
}

#[test]
fn a_library_is_used_if_it_suits_the_driver_and_is_wanted() -> Result<()> {
    if is_rerun() {
        _ = device()?.plan(&fourier(4));
        return Ok(());
    }
    assert_eq!(transforms(13_000, "")[0], "12 plans 4");
    assert_eq!(transforms(12_080, "cudnn")[0], "11 plans 4");
    assert_eq!(transforms(13_000, "cuDNN, cufft"), [""; 0]);
    Ok(())
}

#[test]
fn a_cudnn_that_is_too_new_for_the_driver_is_passed_over() -> Result<()> {
    if !is_rerun() {
        transforms(12_080, "");
        return Ok(());
    }
    let axis = Axis { input: 1, output: 1, kernel: 1, stride: 1, dilation: 1, padding: [0; 2] };
    let plan = device()?.plan(&Routine::Convolution(Convolution {
        number: Number::F16,
        result: Side::Output,
        batch: 1,
        groups: 1,
        channels: [1; 2],
        axes: [axis; 3],
        channels_last: false,
        adds: false,
        tf32: false,
        deterministic: false,
    }));
    assert_mentions(
        &fails(plan, ErrorCode::NotSupported),
        &["cuDNN 9.1", "for CUDA 13", "CUDA 12"],
    );
    Ok(())
}

#[test]
fn a_routine_is_planned_once_and_a_refusal_spoils_no_capture() -> Result<()> {
    if !is_rerun() {
        let first = ["12 plans 7", "drops 7", "12 plans 9", "12 plans 4", "runs 4"];
        // It is rehearsed as it is captured, and runs again at instantiation.
        assert_eq!(transforms(13_000, "")[..7], [&first[..], &["runs 4"; 2]].concat());
        return Ok(());
    }
    let device = device()?;
    let (stream, memory) = (device.stream()?, device.alloc::<u8>(256)?);
    let run = |length, room: usize| {
        let operands = [Access::read(memory.slice(..80)?), Access::write(memory.slice(80..160)?)];
        let (plan, workspace) = (device.plan(&fourier(length))?, memory.slice(160..160 + room)?);
        // SAFETY: both operands have room for ten points, and the stand-in touches neither.
        unsafe { stream.run_routine(&plan, &operands, Some(workspace), Label::new("fft")) }
    };
    let program = || {
        assert_mentions(&fails(run(7, 32), ErrorCode::NotSupported), &["cuFFT", "status 8"]);
        assert_mentions(&fails(run(9, 32), ErrorCode::NotSupported), &["cuFFT", "status 6"]);
        assert_mentions(&fails(run(4, 16), ErrorCode::InvalidValue), &["workspace"]);
        run(4, 32)
    };
    program()?;
    let (graph, ()) = stream.capture(CaptureMode::Global, program)?;
    stream.launch_graph(&graph.instantiate()?)
}

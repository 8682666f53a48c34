//! Finding the driver, and what it says of several devices.

use std::fs;

use hip_rt::{BackendKind, Capability, Config, ErrorCode, Result, Runtime, compile::Object};

use super::{Machine, events};
use crate::{
    common::{assert_mentions, is_rerun},
    support::fails,
};

fn open(backend: BackendKind) -> Result<Runtime> {
    Runtime::new(&Config::new().with_backend(backend))
}

#[test]
fn the_toolkits_stub_hides_no_driver() -> Result<()> {
    if is_rerun() {
        let runtime = open(BackendKind::Nvidia)?;
        println!("> {}", runtime.device(0)?.properties().target());
        return Ok(());
    }
    // It has the driver's own name inside, and people link it under that name too.
    let stub =
        r#"extern "C" { int cuDriverGetVersion() { return 34; } int cuInit() { return 34; } }"#;
    let machine = Machine::new();
    machine.install_driver(12_040).install("stubs", "libcuda.so.1", stub, &[]);
    let [versioned, plain] =
        ["so.1", "so"].map(|end| machine.path(&format!("stubs/lib/libcuda.{end}")));
    let run = || events(machine.rerun(&[]).env("STAND_IN_GPUS", "86"));
    assert_eq!(run(), ["sm_86"]);
    fs::rename(versioned, plain).unwrap();
    assert_eq!(run(), ["sm_86"]);
    Ok(())
}

#[test]
fn code_that_the_driver_refuses_is_explained() -> Result<()> {
    if !is_rerun() {
        events(Machine::new().install_driver(12_040).rerun(&[]).env("STAND_IN_GPUS", "90"));
        return Ok(());
    }
    let device = open(BackendKind::Nvidia)?.device(0)?;
    // SAFETY: this driver reads none of it.
    let object = unsafe { Object::from_bytes(device.properties().target(), "by NVRTC 13") };
    let message = fails(device.load(&object), ErrorCode::InvalidImage);
    assert_mentions(&message, &["CUDA 12.4", "NVRTC 12 or older"]);
    Ok(())
}

#[test]
fn capabilities_follow_the_architecture() -> Result<()> {
    if is_rerun() {
        use Capability::{BlasBFloat16, BlasBias, WarpMatrixProducts};
        let supported = |backend, index| {
            let device = open(backend)?.device(index)?;
            let all = [WarpMatrixProducts, BlasBFloat16, BlasBias];
            Result::<_>::Ok(all.map(|it| device.properties().supports(it)))
        };
        let backend = std::env::var("BACKEND").unwrap().parse()?;
        println!("> {:?} {:?}", supported(backend, 0)?, supported(backend, 1)?);
        return Ok(());
    }
    let machine = Machine::new();
    machine.install_driver(12_040).install_rocm();
    let run = |backend, gpus| {
        events(machine.rerun(&[]).env("BACKEND", backend).env("STAND_IN_GPUS", gpus)).concat()
    };
    assert_eq!(run("nvidia", "75 80"), "[false, false, true] [true, true, true]");
    assert_eq!(run("amd", "gfx942"), "[false, true, false] [false, true, false]");
    Ok(())
}

#[test]
fn devices_in_use_reach_each_other_where_they_can_and_copy_anyway() -> Result<()> {
    if is_rerun() {
        let runtime = open(std::env::var("BACKEND").unwrap().parse()?)?;
        let mut buffer = runtime.device(0)?.stream()?.to_device(&[1, 2, 3])?;
        for index in 1..runtime.device_count().min(3) {
            let stream = runtime.device(index)?.stream()?;
            let copy = stream.alloc::<i32>(3)?;
            stream.copy(&copy, &buffer)?;
            assert_eq!(stream.to_vec(&copy)?, [1, 2, 3]);
            buffer = copy;
        }
        return Ok(());
    }
    let machine = Machine::new();
    machine.install_driver(12_040).install_rocm();
    let run = |backend, gpus| {
        events(machine.rerun(&[]).env("BACKEND", backend).env("STAND_IN_GPUS", gpus))
    };
    assert_eq!(
        run("nvidia", "90 61 90 90"),
        ["open 0", "open 1", "open 2", "2 reaches 0", "0 reaches 2"]
    );
    assert_eq!(run("amd", "gfx942"), ["1 reaches 0", "0 reaches 1"]);
    Ok(())
}

//! The choice of a BLAS, its refusals, and the life of its handle.

use std::{sync::mpsc, thread, time::Duration};

use hip_rt::{
    BackendKind, CaptureMode, Config, DataType, Device, ErrorCode, Gemm, Label, Matrix, Result,
    Runtime, Stream,
};

use super::{Machine, events};
use crate::{
    common::{assert_mentions, is_rerun},
    support::fails,
};

impl Machine {
    fn install_cublas(&self, major: u32, minor: u32) -> &Self {
        let (root, source) = (format!("{major}.{minor}"), include_str!("cublas.cpp"));
        let (lt, [a, b]) =
            (format!("libcublasLt.so.{major}"), [("MAJOR", major), ("MINOR", minor)]);
        let [a, b] = [a, b].map(|(name, value)| format!("-D{name}={value}"));
        self.install(&root, &lt, source, &[&a, &b, "-DLT"]);
        let flags = [&a, &b, "-Wl,--no-as-needed", &format!("-l:{lt}")];
        self.install(&root, &format!("libcublas.so.{major}"), source, &flags)
    }
}

fn device(backend: BackendKind) -> Result<Device> {
    Runtime::new(&Config::new().with_backend(backend))?.device(0)
}

/// Gives `work` a function that queues a product of so many rows, with or without a bias.
fn with_products(
    device: &Device,
    work: impl FnOnce(&(dyn Fn(&Stream, usize, bool) -> Result<()> + Sync)) -> Result<()>,
) -> Result<()> {
    let (input, output, bias) =
        (device.alloc::<u16>(64)?, device.alloc::<u16>(64)?, device.alloc::<u16>(8)?);
    work(&|stream, rows, has_bias| {
        let [a, c] = [&input, &output].map(|buffer| Matrix::new(buffer, [8, 1]));
        let gemm = Gemm::new(DataType::F16, [rows, 8, 8], a, a, c);
        stream.gemm(&if has_bias { gemm.with_bias(bias.memory().span()) } else { gemm })
    })
}

/// Leaves out the opening of devices.
fn products(command: &mut std::process::Command) -> Vec<String> {
    events(command).into_iter().filter(|event| event.contains("BLAS")).collect()
}

#[test]
fn each_gpu_gets_a_cublas_that_suits_it_and_the_driver() -> Result<()> {
    if is_rerun() {
        let runtime = device(BackendKind::Nvidia)?.runtime().clone();
        return (0..runtime.device_count()).try_for_each(|index| {
            let device = runtime.device(index)?;
            with_products(&device, |multiply| {
                [false, true].into_iter().try_for_each(|bias| multiply(&device.stream()?, 2, bias))
            })
        });
    }
    let machine = Machine::new();
    machine.install_cublas(12, 4).install_cublas(12, 8).install_cublas(13, 0);
    let check = |toolkits: [&str; 2], gpus, expected: &[&str]| {
        let both = |version| ["cuBLAS", "cuBLASLt"].map(|name| format!("{name} {version}"));
        let expected = Vec::from_iter(expected.iter().flat_map(both));
        assert_eq!(products(machine.rerun(&toolkits).env("STAND_IN_GPUS", gpus)), expected);
    };
    machine.install_driver(12_080);
    check(["13.0", "12.4"], "90", &["12.4"]);
    check(["12.4", "12.8"], "90", &["12.4"]);
    check(["12.4", "12.8"], "120", &["12.8"]);
    machine.install_driver(13_000);
    check(["13.0", "12.4"], "90 70 75", &["13.0", "12.4", "13.0"]);
    Ok(())
}

#[test]
fn a_refused_product_is_reported_at_once_and_spoils_no_capture() -> Result<()> {
    if !is_rerun() {
        let machine = Machine::new();
        let mut command = machine.install_driver(13_000).install_cublas(13, 0).rerun(&["13.0"]);
        let [plain, biased] = ["cuBLAS 13.0", "cuBLASLt 13.0"];
        // At once, then each shape once as it is captured, then all at instantiation.
        let expected = [plain, biased, plain, biased, plain, biased, plain, biased];
        assert_eq!(products(command.env("STAND_IN_GPUS", "90")), expected);
        return Ok(());
    }
    let device = device(BackendKind::Nvidia)?;
    let stream = device.stream()?;
    with_products(&device, |multiply| {
        let program = || {
            let refusal =
                |rows, bias| fails(multiply(&stream, rows, bias), ErrorCode::NotSupported);
            assert_mentions(&refusal(5, false), &["cuBLAS", "NOT_SUPPORTED"]);
            assert_mentions(&refusal(3, true), &["cuBLASLt has no kernel"]);
            multiply(&stream, 3, false).and_then(|()| multiply(&stream, 2, true))
        };
        program()?;
        let (graph, ()) =
            stream.capture(CaptureMode::Global, || program().and_then(|()| program()))?;
        stream.launch_graph(&graph.instantiate()?)
    })
}

#[test]
fn hipblas_outlives_streams_and_starts_outside_captures_with_its_workspace() -> Result<()> {
    if !is_rerun() {
        let machine = Machine::new();
        machine.install_rocm();
        for (gpu, workspace) in [("gfx942:sramecc+:xnack-", "128 MiB"), ("gfx90a", "32 MiB")] {
            assert_eq!(events(machine.rerun(&[]).env("STAND_IN_GPUS", gpu)), [workspace; 5]);
        }
        return Ok(());
    }
    let device = device(BackendKind::Amd)?;
    with_products(&device, |multiply| {
        let stream = device.stream()?;
        let (graph, ()) = stream.capture(CaptureMode::Global, || multiply(&stream, 2, false))?;
        let _ready = graph.instantiate()?;
        (0..3).try_for_each(|_| multiply(&device.stream()?, 2, false).and(device.synchronize()))
    })
}

#[test]
fn hipblas_waits_to_start_until_another_thread_has_captured_foreign_work() -> Result<()> {
    if !is_rerun() {
        let machine = Machine::new();
        let mut command = machine.install_rocm().rerun(&[]);
        assert_eq!(events(command.env("STAND_IN_GPUS", "gfx90a")), ["captured", "32 MiB"]);
        return Ok(());
    }
    let device = device(BackendKind::Amd)?;
    let (capturing, other) = (device.stream()?, device.stream()?);
    let (begun, begins) = mpsc::channel();
    let foreign = |_| {
        begun.send(()).unwrap();
        thread::sleep(Duration::from_millis(100));
        println!("> captured");
    };
    with_products(&device, |multiply| {
        thread::scope(|scope| {
            let product = scope.spawn(move || {
                begins.recv().unwrap();
                multiply(&other, 2, false)
            });
            // SAFETY: the closure queues nothing.
            capturing.capture(CaptureMode::Relaxed, || unsafe {
                capturing.with_native(Label::new("foreign"), &[], foreign)
            })?;
            product.join().unwrap()
        })
    })
}

//! The sanitizer on modules. `cargo xtask test-capi` has a program for each kind of finding.

use hip_rt::{
    BackendKind, Config, ErrorCode, Launch, Result, Runtime,
    compile::{Source, Target},
};

use crate::{assert_mentions, emulation, is_rerun, open, rerun};

const KERNELS: &str = r#"__device__ int launches;
extern "C" __global__ void reverse(int* x, int shift, int waits) {
    __shared__ int staged[64];
    const int i = threadIdx.y * 8 + threadIdx.x;
    staged[i] = x[i + shift];
    if (waits) __syncthreads();
    x[i] = staged[63 - i];
    if (i == 0) ++launches;
}"#;

/// Reverses 64 numbers, unless the arguments spoil that.
fn launch(shift: i32, waits: i32) -> Result<Vec<i32>> {
    let device = open(&Config::new().with_sanitizer(true))?;
    let kernel = device.compile(&Source::new("reverse.hip", KERNELS))?.kernel("reverse")?;
    let stream = device.stream()?;
    let x = stream.to_device(&Vec::from_iter(0..64))?;
    // SAFETY: the sanitizer ends the process before a stray access.
    unsafe { stream.launch(Launch::new(&kernel, 1, [8, 8]).writes(&x).arg(shift).arg(waits))? };
    stream.to_vec(&x)
}

/// Runs `body` in a process of its own, which a finding with all these words must end.
fn finds(words: &[&str], body: impl FnOnce() -> Result<()>) -> Result<()> {
    if is_rerun() {
        return body();
    }
    let output = rerun().output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&output.stderr), words);
    assert_eq!(output.status.code(), Some(66));
    Ok(())
}

#[test]
fn a_correct_kernel_runs_as_ever() -> Result<()> {
    assert_eq!(launch(0, 1)?, Vec::from_iter((0..64).rev()));
    Ok(())
}

#[test]
fn a_stray_read_has_its_kernel_block_thread_and_line() -> Result<()> {
    let who = "kernel reverse, block [0, 0, 0], thread [5, 7, 0] reads 4 bytes at reverse.hip:5";
    finds(&["out of bounds", who, "offset 256 of 256 bytes"], || launch(3, 1).map(drop))
}

#[test]
fn a_missing_barrier_has_both_lines() -> Result<()> {
    finds(&["a race", "reverse.hip:5", "reverse.hip:7", "`staged`"], || launch(0, 0).map(drop))
}

#[test]
fn a_kind_of_finding_can_be_ignored() -> Result<()> {
    if is_rerun() {
        return launch(0, 0).map(drop);
    }
    let ignoring = |kinds| rerun().env("HIP_RT_SANITIZE_IGNORE", kinds).output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&ignoring("races").stderr), &["uninitialised"]);
    assert_mentions(&String::from_utf8_lossy(&ignoring("uninitialised").stderr), &["a race"]);
    assert_mentions(&String::from_utf8_lossy(&ignoring("leaks").stderr), &["IGNORE=leaks"]);
    assert!(ignoring("races, uninitialised").status.success());
    Ok(())
}

#[test]
fn streams_race_on_what_a_launch_has_not_declared() -> Result<()> {
    finds(&["a race between streams", "reverse.hip:8", "`launches`"], || {
        let device = open(&Config::new().with_sanitizer(true))?;
        let kernel = device.compile(&Source::new("reverse.hip", KERNELS))?.kernel("reverse")?;
        let streams = [device.stream()?, device.stream()?];
        let buffers = [streams[0].to_device(&[0; 64])?, streams[1].to_device(&[0; 64])?];
        for (stream, x) in streams.iter().zip(&buffers) {
            // SAFETY: the sanitizer ends the process at the race.
            unsafe { stream.launch(Launch::new(&kernel, 1, [8, 8]).writes(x).arg(0).arg(1))? };
        }
        device.synchronize()
    })
}

#[test]
fn it_is_refused_where_it_cannot_check() -> Result<()> {
    let object = Source::new("reverse.hip", KERNELS).with_sanitizer().compile(&Target::EMULATED)?;
    let failure = open(&emulation())?.load(&object).unwrap_err();
    assert_eq!(failure.code(), ErrorCode::InvalidImage);
    assert_mentions(&failure.to_string(), &["HIP_RT_SANITIZE=1"]);

    let on_a_gpu = Config::new().with_backend(BackendKind::Nvidia).with_sanitizer(true);
    assert_mentions(&Runtime::new(&on_a_gpu).unwrap_err().to_string(), &["emulated", "nvidia"]);
    Ok(())
}

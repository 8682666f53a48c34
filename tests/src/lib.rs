//! What the workspace's tests, and the `conform` and `stress` commands, have in common.

pub mod conform;
pub mod numbers;
mod ranks;
pub mod scaling;
pub mod stress;

use std::{env, process::Command, thread};

use aten::Device;
use hip_rt::{Config, Runtime};

pub use self::ranks::Job;

/// Makes the process use the GPU, or two emulated devices with this schedule where there is none.
/// The environment has the last word, and so does an earlier call.
pub fn choose_gpu(schedule: u64) -> hip_rt::Result<&'static Runtime> {
    if let Some(runtime) = Runtime::try_global() {
        return Ok(runtime);
    }
    let mut config = Config::from_env()?.with_emulated_fallback(true);
    if env::var_os("HIP_RT_EMULATED_DEVICES").is_none() {
        config = config.with_emulated_devices(2);
    }
    if env::var_os("HIP_RT_EMULATED_SEED").is_none() {
        config = config.with_emulated_seed(schedule);
    }
    Runtime::set_global(&config)
}

/// The GPU, or the first of two emulated devices where there is none.
///
/// `cargo xtask test-gpu` names a back end in `HIP_RT_BACKEND`, so there a missing GPU is a panic.
pub fn gpu() -> Device {
    choose_gpu(1).unwrap();
    Device::cuda(0)
}

/// The CPU and [the GPU](gpu).
pub fn devices() -> [Device; 2] {
    [Device::CPU, gpu()]
}

/// An error's message, without the file and line that it must end in.
#[track_caller]
pub fn message(error: &aten::Error) -> String {
    let (whole, ending) = (error.to_string(), format!(" (at {})", error.location()));
    whole.strip_suffix(&ending).expect("every error shows its line").to_owned()
}

/// Runs the calling test's body in a process of its own, for tests of process-wide state.
pub fn isolated<R: std::process::Termination>(body: impl FnOnce() -> R) {
    isolated_with(&[], body);
}

/// The variables for a test that reads memory which nothing has written. Indices from there may collide,
/// so the sanitizer is left to check only bounds.
pub const FRESH_MEMORY: &[(&str, &str)] =
    &[("ATEN_NO_CACHING", "1"), ("HIP_RT_SANITIZE_IGNORE", "uninitialised,races")];

/// [`isolated`], with these environment variables set.
pub fn isolated_with<R: std::process::Termination>(
    variables: &[(&str, &str)],
    body: impl FnOnce() -> R,
) {
    const INSIDE: &str = "ATEN_ISOLATED_TEST";
    if env::var_os(INSIDE).is_some() {
        assert_eq!(body().report(), std::process::ExitCode::SUCCESS);
        return;
    }
    // The test harness names each thread after its test.
    let test = thread::current().name().expect("a test's own thread").to_owned();
    let child = Command::new(env::current_exe().unwrap())
        .args([&test, "--exact", "--include-ignored", "--nocapture"])
        .env(INSIDE, "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let [out, err] = [&child.stdout, &child.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(child.status.success() && out.contains(" 1 passed;"), "{}\n{out}{err}", child.status);
}

/// Runs the examples in the manual.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal),+) => {$(
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )+};
    }
    pages!(readme: "README.md", files: "docs/files.md", kernels: "docs/kernels.md");
    pages!(ops: "docs/ops.md", training: "docs/training.md", nn: "crates/aten-nn/README.md");
    pages!(random: "docs/random.md", streams: "docs/streams.md", pytorch: "docs/pytorch.md");
    pages!(aten: "crates/aten/README.md", philox: "crates/philox/README.md");
    pages!(core: "crates/c10-core/README.md", cuda: "crates/c10-cuda/README.md");
    pages!(export: "docs/export.md", compile: "docs/compile.md");
    pages!(hip: "crates/hip-rt/README.md", c10d: "crates/c10d/README.md", ranks: "docs/distributed.md");
}

//! `aten doctor`.

use std::env::consts::ARCH;

use anyhow::{Result, ensure};
use aten::{Device, ScalarType, cuda};
use aten_export::Overload;

use crate::console::{self, counted, say};

pub(crate) fn run() -> Result<()> {
    let (version, ops) = (env!("CARGO_PKG_VERSION"), counted(Overload::all().count(), "overload"));
    say(format_args!("aten        {version}, with {ops} of ATen"))?;
    say(format_args!("cpu         {ARCH}, {}", counted(aten::num_threads(), "thread")))?;
    say(cuda::hip_rt::diagnose())?;
    let verdict = if cuda::is_available() {
        try_gpu().unwrap_or_else(|error| format!("fails: {}", console::cause(error.as_ref())))
    } else {
        "finds no GPU. With HIP_RT_BACKEND=emulated it uses the emulated device.".into()
    };
    say(format_args!("--device cuda {verdict}"))
}

/// Libraries that load may still not work together, so this compiles a kernel and calls the BLAS.
fn try_gpu() -> Result<String> {
    let ones = aten::ones([16, 16], (ScalarType::Float, Device::CUDA))?;
    let product = ones.matmul(&ones)?.to_vec::<f32>()?;
    ensure!(product == [16.0; 256], "a matrix product gave a wrong result");
    Ok(format!("works: a matrix product ran on {}.", cuda::device_properties(None)?.name()))
}

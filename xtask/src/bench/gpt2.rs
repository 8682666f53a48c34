//! The GPT-2 rows: the example's own program, on a seeded model that transformers saved.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use aten::{Device, ScalarType};

use super::{
    cases::Case,
    timing::{Measurement, PROMPT, TEMPERATURE, TOP_K},
};

pub(super) struct Gpt2 {
    program: PathBuf,
    model: PathBuf,
}

impl Gpt2 {
    /// The example lies beside this program.
    pub(super) fn new(model: &Path) -> Result<Self> {
        Ok(Self { program: env::current_exe()?.with_file_name("gpt2"), model: model.to_owned() })
    }

    fn command(&self, device: Device, dtype: ScalarType, tokens: usize) -> Command {
        let mut command = Command::new(&self.program);
        command.arg("--model").arg(&self.model).arg("--ids").args([
            format!("--prompt-ids={PROMPT:?}"),
            format!("--temperature={TEMPERATURE}"),
            format!("--top-k={TOP_K}"),
            format!("--tokens={tokens}"),
            format!("--device={device}"),
            format!("--dtype={}", if dtype == ScalarType::Float { "f32" } else { "bf16" }),
        ]);
        command
    }

    /// The time of a token, and the ids. The case's shape is the layers and the context.
    pub(super) fn measure(&self, case: &Case, device: Device) -> Result<Measurement> {
        let tokens = case.shape[1] as usize - PROMPT.len();
        let (ids, report) = output(&mut self.command(device, case.dtype, tokens))?;
        let before_unit = report.split_once(" µs").and_then(|(text, _)| text.rsplit(' ').next());
        let micros = before_unit.with_context(|| format!("no speed in {report:?}"))?.parse()?;
        let ids = ids.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
        Ok(Measurement { micros, sample: Some(ids) })
    }

    /// Seconds for a process to load the model and sample a token: with an empty kernel cache, and
    /// then with a full one.
    pub(super) fn start_up(&self, device: Device) -> Result<[f64; 2]> {
        let cache = tempfile::tempdir()?;
        let mut command = self.command(device, ScalarType::BFloat16, 1);
        // NVRTC has a cache of its own.
        command.env("HIP_RT_CACHE_DIR", cache.path()).env("CUDA_CACHE_DISABLE", "1");
        command.env_remove("HIP_RT_KERNEL_PATH");
        let mut seconds = || -> Result<f64> {
            let start = Instant::now();
            output(&mut command)?;
            Ok(start.elapsed().as_secs_f64())
        };
        Ok([seconds()?, seconds()?])
    }
}

fn output(command: &mut Command) -> Result<(String, String)> {
    let output = command.output().context("cannot run the gpt2 example")?;
    let report = String::from_utf8(output.stderr)?;
    ensure!(output.status.success(), "the gpt2 example failed: {report}");
    Ok((String::from_utf8(output.stdout)?, report))
}

//! The rows of whole models: the examples' own programs, on seeded models that transformers saved.

use std::{
    env,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use aten::{Device, ScalarType};

use super::{
    cases::Case,
    timing::{self, Measurement, PROMPT, TEMPERATURE, TOP_K},
};

pub(super) struct Examples {
    program: PathBuf,
    /// GPT-2's folder, with Llama's beside it.
    pub(super) model: PathBuf,
}

impl Examples {
    /// They lie beside this program.
    pub(super) fn new(model: &Path) -> Result<Self> {
        Ok(Self { program: env::current_exe()?, model: model.to_owned() })
    }

    /// The time of a token or of a step, if an example does the case's work.
    pub(super) fn measure(&self, case: &Case, device: Device) -> Option<Result<Measurement>> {
        Some(match (case.op, &case.shape[..]) {
            ("gpt2" | "gpt2_compiled", &[_, context]) => {
                let mut command = self.gpt2(device, case.dtype, context as usize - PROMPT.len());
                command.args((case.op != "gpt2").then_some("--compile"));
                decode(command)
            }
            ("llama_compiled", &[width, _, context]) => {
                let sizes = [1, context as usize - PROMPT.len()];
                let mut command = self.llama(&format!("llama-{width}"), device, case.dtype, sizes);
                command.arg("--compile");
                decode(command)
            }
            ("llama", &[batch, tokens]) => {
                decode(self.llama("llama", device, case.dtype, [batch as usize, tokens as usize]))
            }
            ("train" | "train_graph" | "train_compiled", _) => self.train(case, device),
            _ => return None,
        })
    }

    fn example(&self, name: &str, device: Device) -> Command {
        let mut command = Command::new(self.program.with_file_name(name));
        command.arg(format!("--device={device}"));
        command
    }

    fn generator(
        &self,
        name: &str,
        device: Device,
        dtype: ScalarType,
        [batch, tokens]: [usize; 2],
    ) -> Command {
        let mut command = self.example(name, device);
        command.args(vec![format!("--prompt-ids={PROMPT:?}"); batch]).args([
            "--ids",
            &format!("--tokens={tokens}"),
            if dtype == ScalarType::Float { "--dtype=f32" } else { "--dtype=bf16" },
        ]);
        command
    }

    fn gpt2(&self, device: Device, dtype: ScalarType, tokens: usize) -> Command {
        let mut command = self.generator("gpt2", device, dtype, [1, tokens]);
        command.args([format!("--temperature={TEMPERATURE}"), format!("--top-k={TOP_K}")]);
        command.arg("--model").arg(&self.model);
        command
    }

    fn llama(&self, folder: &str, device: Device, dtype: ScalarType, sizes: [usize; 2]) -> Command {
        let mut command = self.generator("llama", device, dtype, sizes);
        command.args(["--temperature=0", "--model"]).arg(self.model.with_file_name(folder));
        command
    }

    /// The seconds that making the graph of a training step takes with this kernel cache, and the peak MiB.
    pub(super) fn cost_of_graph(
        &self,
        case: &Case,
        device: Device,
        cache: &Path,
    ) -> Result<[f64; 2]> {
        let mut command = self.example("train", device);
        let (_, report) = output(
            with_cache(&mut command, cache).args(case.flags()).args(["--losses", "--report"]),
        )?;
        Ok([number_before(" s ", &report)?, number_before(" MiB", &report)?])
    }

    /// The median time from one printed loss to the next.
    fn train(&self, case: &Case, device: Device) -> Result<Measurement> {
        let mut command = self.example("train", device);
        let mut child =
            command.args(case.flags()).arg("--losses").stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let times = Vec::from_iter(lines.map(|_| Instant::now()));
        ensure!(child.wait()?.success(), "the train example failed");
        let steps =
            times.array_windows().map(|&[before, after]| (after - before).as_secs_f64() * 1e6);
        Ok(Measurement { micros: timing::middle(steps.collect()), sample: None })
    }

    /// Seconds for a process to load the model and sample a token: with an empty kernel cache, and
    /// then with a full one.
    pub(super) fn start_up(&self, device: Device) -> Result<[f64; 2]> {
        let cache = tempfile::tempdir()?;
        let mut command = self.gpt2(device, ScalarType::BFloat16, 1);
        with_cache(&mut command, cache.path());
        let mut seconds = || -> Result<f64> {
            let start = Instant::now();
            output(&mut command)?;
            Ok(start.elapsed().as_secs_f64())
        };
        Ok([seconds()?, seconds()?])
    }
}

/// Gives a program no compiled kernels but those in this folder. NVRTC has a cache of its own.
fn with_cache<'a>(command: &'a mut Command, folder: &Path) -> &'a mut Command {
    command
        .env("HIP_RT_CACHE_DIR", folder)
        .env("CUDA_CACHE_DISABLE", "1")
        .env_remove("HIP_RT_KERNEL_PATH")
}

fn number_before(unit: &str, report: &str) -> Result<f64> {
    let number = report.split_once(unit).and_then(|(text, _)| text.rsplit(' ').next());
    Ok(number.with_context(|| format!("no{unit} in {report:?}"))?.parse()?)
}

/// The time of a token, and the ids.
fn decode(mut command: Command) -> Result<Measurement> {
    let (ids, report) = output(&mut command)?;
    let micros = number_before(" µs", &report)?;
    let ids = ids.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    Ok(Measurement { micros, sample: Some(ids) })
}

fn output(command: &mut Command) -> Result<(String, String)> {
    let output = command.output().context("cannot run the example")?;
    let report = String::from_utf8(output.stderr)?;
    ensure!(output.status.success(), "the example failed: {report}");
    Ok((String::from_utf8(output.stdout)?, report))
}

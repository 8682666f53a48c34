//! PyTorch and candle, each in a process of its own.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use aten::{Device, ScalarType};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{cases::Case, timing::Measurement};
use crate::cargo;

pub(super) struct Peer {
    /// With its version.
    pub(super) name: String,
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Peer {
    /// Its scripts go in `folder`.
    pub(super) fn pytorch(folder: &Path) -> Result<Self> {
        for (name, text) in [
            ("peer.py", include_str!("peer.py")),
            ("peer.cc", include_str!("peer.cc")),
            ("compare.py", include_str!("../../../examples/gpt2/compare.py")),
            ("twin.py", include_str!("../../../examples/train/twin.py")),
            ("models.py", include_str!("models.py")),
            ("compiled.py", include_str!("compiled.py")),
            ("llama.py", include_str!("llama.py")),
        ] {
            fs::write(folder.join(name), text)?;
        }
        let mut python = Command::new("python3");
        python.arg(folder.join("peer.py")).arg(aten::num_threads().to_string());
        // torch.compile starts with empty caches.
        python.env("TORCHINDUCTOR_CACHE_DIR", folder.join("inductor"));
        python.env("TRITON_CACHE_DIR", folder.join("triton"));
        Self::python(python)
    }

    pub(super) fn python(command: Command) -> Result<Self> {
        Self::start(command).context("the peer needs python3 on the PATH, with PyTorch")
    }

    /// candle chooses its SIMD when it is compiled, so it is built for this processor.
    pub(super) fn candle() -> Result<Self> {
        let mut cargo = cargo::cargo();
        cargo.args(["run", "--quiet", "--release", "--locked", "--target-dir=target/candle"]);
        cargo.arg("--manifest-path=xtask/candle/Cargo.toml");
        cargo.env("RUSTFLAGS", "-C target-cpu=native");
        cargo.env("RAYON_NUM_THREADS", aten::num_threads().to_string());
        Self::start(cargo).context("cannot build candle; --no-candle leaves it out")
    }

    fn start(mut command: Command) -> Result<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(process.stdout.take().expect("it is piped"));
        let mut peer = Self { name: "it".into(), process, answers };
        peer.name = peer.answer()?;
        Ok(peer)
    }

    /// PyTorch's first GPT-2 case saves a model at `model`, and its Llama cases save theirs beside that.
    pub(super) fn measure(
        &mut self,
        case: &Case,
        device: Device,
        model: &Path,
    ) -> Result<Measurement> {
        self.ask(json!({
            "op": case.op,
            "shape": case.shape,
            "dtype": if case.dtype == ScalarType::Float { "float32" } else { "bfloat16" },
            "flags": case.flags(),
            "device": device.device_type().to_string(),
            "model": model,
        }))
    }

    /// The seconds that `torch.compile` took for a training step, and the step's peak MiB.
    pub(super) fn cost_of_compiling(&mut self, case: &Case) -> Result<[f64; 2]> {
        self.ask(json!({ "cost_of_compiling": case.flags() }))
    }

    pub(super) fn ask<T: DeserializeOwned>(&mut self, request: serde_json::Value) -> Result<T> {
        writeln!(self.process.stdin.as_mut().expect("it is piped"), "{request}")?;
        self.answer()
    }

    fn answer<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        let read = self.answers.read_line(&mut line)?;
        ensure!(read > 0, "{} stopped: see its message above", self.name);
        Ok(serde_json::from_str(&line)?)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        _ = self.process.wait();
    }
}

//! Samples text from a Hugging Face Llama, Qwen2 or Mistral checkpoint. A seed gives the tokens
//! that transformers gives after `torch.manual_seed`, on the CPU and on the GPU.

mod config;
mod model;
mod nn;
mod rope;
mod rope_config;
mod tiny;

use std::process::ExitCode;

use anyhow::Result;
use checkpoint::Checkpoint;
use generation::{Args, Settings};

use crate::config::Config;

fn main() -> ExitCode {
    let command = Args::command("llama", "HuggingFaceTB/SmolLM2-135M-Instruct");
    let args = Args::parse(command.about(env!("CARGO_PKG_DESCRIPTION")).after_help(
        "The defaults of --temperature, --top-k, --top-p and --repetition-penalty give way to \
         those in the checkpoint's generation_config.json.",
    ));
    checkpoint::report(args.write_tiny.as_deref().map_or_else(|| run(&args), tiny::write))
}

fn run(args: &Args) -> Result<()> {
    let _device = checkpoint::use_device(args.device)?;
    let checkpoint = Checkpoint::find(&args.model)?;
    let config = Config::read(&checkpoint)?;
    let spec = config.spec(Settings::read(&checkpoint)?);
    generation::run(args, &checkpoint, &spec, |weights| model::llama(&config, weights))
}

//! Samples text from a Hugging Face GPT-2 checkpoint. A seed gives the tokens that transformers
//! gives after `torch.manual_seed`, on the CPU and on the GPU.

mod config;
mod model;
mod tiny;

use std::process::ExitCode;

use anyhow::Result;
use checkpoint::Checkpoint;
use generation::Args;

use crate::config::Config;
use crate::model::Gpt2;

fn main() -> ExitCode {
    let command = Args::command("gpt2", "distilbert/distilgpt2");
    let args = Args::parse(command.about(env!("CARGO_PKG_DESCRIPTION")));
    checkpoint::report(args.write_tiny.as_deref().map_or_else(|| run(&args), tiny::write))
}

fn run(args: &Args) -> Result<()> {
    let _device = checkpoint::use_device(args.device)?;
    let checkpoint = Checkpoint::find(&args.model)?;
    let config = Config::read(&checkpoint)?;
    generation::run(args, &checkpoint, &config.spec(), |weights| Gpt2::load(&config, weights))
}

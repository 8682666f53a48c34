//! The command line.

use std::path::PathBuf;

use anyhow::{Context, Result};
use aten::{Device, ScalarType, TensorOptions};
use clap::{Command, FromArgMatches, ValueEnum};

use crate::sampling::Sampling;

/// The flags.
#[derive(Debug, clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Args {
    /// A folder, or a name on the Hugging Face Hub
    #[arg(long, value_name = "NAME_OR_DIR", required = false)]
    pub model: String,
    /// The text to continue; repeat the flag for a batch
    #[arg(long, value_name = "TEXT", default_value = "", allow_hyphen_values = true)]
    pub(crate) prompt: Vec<String>,
    /// The prompt as token ids, such as "464 3290"; repeat the flag for a batch
    #[arg(long, value_name = "IDS", conflicts_with = "prompt")]
    pub(crate) prompt_ids: Vec<String>,
    /// As given to torch.manual_seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) seed: u64,
    /// The most tokens to add; end-of-text stops a sample sooner
    #[arg(long, value_name = "N", default_value_t = 40)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) tokens: u32,
    #[command(flatten)]
    pub(crate) sampling: Sampling,
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    pub device: Device,
    /// The type of the weights and activations
    #[arg(long, default_value = "f32")]
    dtype: Dtype,
    /// Prints token ids, the prompt's included, instead of text: a line for each prompt
    #[arg(long)]
    pub(crate) ids: bool,
    /// On a GPU, launches every kernel instead of replaying a graph
    #[arg(long)]
    pub(crate) eager: bool,
    /// Fuses the graph's ops. It needs a GPU
    #[arg(long, conflicts_with = "eager")]
    pub(crate) compile: bool,
    /// Says what was fused, and why the rest was not
    #[arg(long, requires = "compile")]
    pub(crate) report: bool,
    /// Only writes a tiny checkpoint with seeded weights, for trying things out offline
    #[arg(long, value_name = "DIR", exclusive = true)]
    pub write_tiny: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Dtype {
    F32,
    F16,
    Bf16,
}

impl Args {
    /// The command line of a program, to which it adds its description.
    pub fn command(name: &'static str, default_model: &'static str) -> Command {
        let command = <Self as clap::Args>::augment_args(Command::new(name));
        command.mut_arg("model", |arg| arg.default_value(default_model))
    }

    /// Reads the flags of a [`command`](Self::command), or exits if they are wrong.
    pub fn parse(command: Command) -> Self {
        Self::from_arg_matches(&command.get_matches()).unwrap_or_else(|error| error.exit())
    }

    /// The device and the dtype of the weights and activations.
    pub(crate) fn options(&self) -> TensorOptions {
        let dtype = match self.dtype {
            Dtype::F32 => ScalarType::Float,
            Dtype::F16 => ScalarType::Half,
            Dtype::Bf16 => ScalarType::BFloat16,
        };
        TensorOptions::from(dtype).with_device(self.device)
    }
}

/// Reads one value of `--prompt-ids`.
pub(crate) fn parse_ids(text: &str) -> Result<Vec<u32>> {
    let words = text.split(|c: char| c.is_whitespace() || "[,]".contains(c));
    words
        .filter(|word| !word.is_empty())
        .map(|word| word.parse().ok().with_context(|| format!("{word:?} is not a token id")))
        .collect()
}

//! The command line.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use aten::pt::Value;
use aten::{Device, Error, ErrorKind};
use aten_nn::State;
use aten_nn::c10d::ProcessGroup;
use clap::{Parser, value_parser};

/// What it learns from unless it is given a text.
const MANUAL: &str =
    concat!(include_str!("../../../ARCHITECTURE.md"), include_str!("../../../CONTRIBUTING.md"));

#[derive(Parser)]
#[command(about)]
pub(crate) struct Flags {
    /// The file to learn from [default: two pages of this repository]
    #[arg(long, value_name = "FILE")]
    text: Option<PathBuf>,
    /// cpu or cuda
    #[arg(long, default_value = "cpu")]
    pub(crate) device: Device,
    /// Compute in bfloat16
    #[arg(long)]
    pub(crate) autocast: bool,
    /// Print each step's number and loss, and nothing else
    #[arg(long)]
    pub(crate) losses: bool,
    /// Replay each whole step as one graph. It needs a GPU
    #[arg(long)]
    pub(crate) graph: bool,
    /// Like --graph, and fuse the step's ops
    #[arg(long)]
    pub(crate) compile: bool,
    /// Split the parameters, the gradients and the optimiser's state over the ranks
    #[arg(long)]
    pub(crate) shard: bool,
    /// Say how long the graph took to make, how much memory is in use, and what was fused
    #[arg(long)]
    pub(crate) report: bool,
    /// Give the same bits on every run of a GPU too
    #[arg(long)]
    pub(crate) deterministic: bool,
    /// Save the run in this folder as it goes, and resume from there
    #[arg(long, value_name = "DIR")]
    pub(crate) checkpoint: Option<PathBuf>,
    /// The steps between two saves
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u64).range(1..))]
    pub(crate) save_every: u64,
    /// The seed of the weights, the batches and the dropout
    #[arg(long, default_value_t = 0)]
    pub(crate) seed: u64,
    /// The number of steps
    #[arg(long, default_value_t = 200)]
    pub(crate) steps: u64,
    /// The sequences in a batch, which the ranks of a job share
    #[arg(long, default_value_t = 16, value_parser = size())]
    pub(crate) batch: i64,
    /// The bytes in a sequence
    #[arg(long, default_value_t = 64, value_parser = size())]
    pub(crate) context: i64,
    /// The number of different tokens
    #[arg(long, default_value_t = 256, value_parser = size())]
    pub(crate) vocabulary: i64,
    /// The number of blocks
    #[arg(long, default_value_t = 2)]
    pub(crate) layers: u16,
    /// The width of the model
    #[arg(long, default_value_t = 128, value_parser = size())]
    pub(crate) width: i64,
    /// The heads of attention
    #[arg(long, default_value_t = 4, value_parser = size())]
    pub(crate) heads: i64,
    /// The chance of dropping an activation
    #[arg(long, default_value_t = 0.1)]
    pub(crate) dropout: f64,
    /// The greatest learning rate
    #[arg(long, default_value_t = 1e-3)]
    pub(crate) lr: f64,
    /// The steps over which the rate rises
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u64).range(1..))]
    pub(crate) warmup: u64,
    /// The weight decay of the matrices
    #[arg(long, default_value_t = 0.1)]
    pub(crate) weight_decay: f64,
    /// The greatest norm of the gradient
    #[arg(long, default_value_t = 1.0)]
    pub(crate) clip: f64,
}

fn size() -> impl clap::builder::TypedValueParser<Value = i64> {
    value_parser!(i64).range(1..1 << 31)
}

impl Flags {
    /// Checks the flags against each other and against the text, and returns its bytes.
    pub(crate) fn read_text(&self) -> Result<Vec<u8>> {
        let Self { width, heads, context, vocabulary, .. } = *self;
        ensure!(width % heads == 0, "{heads} heads cannot share a width of {width} evenly");
        ensure!(!self.graph || self.device.is_cuda(), "--graph needs --device cuda");
        ensure!(!self.compile || self.device.is_cuda(), "--compile needs --device cuda");
        ensure!(!self.report || self.graph || self.compile, "--report needs --graph or --compile");
        let text = match &self.text {
            Some(path) => std::fs::read(path).with_context(|| path.display().to_string())?,
            None => MANUAL.into(),
        };
        let (length, greatest) = (text.len(), text.iter().max().map_or(0, |&byte| byte.into()));
        ensure!(
            length as i64 > context,
            "the text has {length} bytes, and needs more than --context {context}"
        );
        ensure!(
            vocabulary > greatest,
            "the text has the byte {greatest}, and --vocabulary is {vocabulary}"
        );
        Ok(text)
    }

    /// The sequences of each batch that are this rank's.
    pub(crate) fn share(&self, world: &ProcessGroup) -> Result<Range<i64>> {
        let (batch, rank, ranks) = (self.batch, world.rank() as i64, world.size() as i64);
        ensure!(batch >= ranks, "{ranks} ranks cannot share --batch {batch}");
        Ok(batch * rank / ranks..batch * (rank + 1) / ranks)
    }

    /// The flags that decide the losses, but for the sizes that the model's own tensors have.
    pub(crate) fn recipe(&self, text: &[u8]) -> Recipe {
        let Self { seed, steps, batch, heads, dropout, lr, warmup, weight_decay, clip, .. } = self;
        let sum =
            text.iter().fold(0_u32, |sum, &byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
        Recipe(format!(
            "--seed {seed} --steps {steps} --batch {batch} --heads {heads} --dropout {dropout} --lr {lr} \
             --warmup {warmup} --weight-decay {weight_decay} --clip {clip}, and the text {sum:08x}"
        ))
    }
}

/// A part of the checkpoint that restores nothing, and refuses a run with other flags.
pub(crate) struct Recipe(String);

impl State for Recipe {
    fn to_value(&self) -> aten::Result<Value> {
        Ok((&self.0).into())
    }

    fn check(&self, value: &Value) -> aten::Result<()> {
        match value.as_str().unwrap_or_default() {
            saved if saved == self.0 => Ok(()),
            saved => Err(Error::new(
                ErrorKind::InvalidArgument,
                format!("it has {saved}; this run has {}", self.0),
            )),
        }
    }

    fn restore(&self, value: &Value) -> aten::Result<()> {
        self.check(value)
    }
}

//! Fine-tunes a Hugging Face GPT-2 checkpoint on a text, and writes a folder that transformers loads. It prints
//! each step's loss, which is transformers' from the same seed: see `compare.py`.

mod model;

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use aten::{Device, Tensor};
use aten_nn::data::{DataLoader, LoaderConfig};
use aten_nn::optim::{AdamW, Optimizer, clip_grad_norm_};
use aten_nn::{Module, init};
use checkpoint::Checkpoint;
use clap::{Parser, value_parser};

use crate::model::{Config, Gpt2};

#[derive(Parser)]
#[command(about)]
struct Flags {
    /// A folder, or a name on the Hugging Face Hub
    #[arg(long, default_value = "distilbert/distilgpt2")]
    model: String,
    /// The file to learn from
    #[arg(long, value_name = "FILE")]
    text: PathBuf,
    /// The folder to write the model to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// cpu or cuda
    #[arg(long, default_value = "cpu")]
    device: Device,
    /// The seed of the batches and the dropout
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The number of steps
    #[arg(long, default_value_t = 20)]
    steps: usize,
    /// The sequences in a batch
    #[arg(long, default_value_t = 2)]
    batch: usize,
    /// The tokens in a sequence
    #[arg(long, default_value_t = 64, value_parser = value_parser!(i64).range(2..))]
    context: i64,
    /// The learning rate
    #[arg(long, default_value_t = 5e-5)]
    lr: f64,
}

fn main() -> ExitCode {
    checkpoint::report(run(&Flags::parse()))
}

fn run(flags: &Flags) -> Result<()> {
    let &Flags { device, context, .. } = flags;
    let _device = checkpoint::use_device(device)?;
    let checkpoint = Checkpoint::find(&flags.model)?;
    let config: Config = checkpoint.config("gpt2")?;
    ensure!(
        config.is_plain(),
        "config.json: only GPT-2's own activation, scale and tied head are supported"
    );
    ensure!(context <= config.n_positions, "the model's context is {} tokens", config.n_positions);

    let text = fs::read_to_string(&flags.text).with_context(|| flags.text.display().to_string())?;
    let tokenizer = checkpoint.tokenizer()?;
    let encoded = tokenizer
        .encode(text.trim_start_matches('\u{feff}'), false)
        .map_err(|error| anyhow!(error))?;
    let (ids, rows) = (encoded.get_ids(), encoded.len() as i64 / context);
    ensure!(rows > 0, "the text has {} tokens, and needs at least {context}", ids.len());
    let rows = Tensor::from_slice(&ids[..(rows * context) as usize], [rows, context])?
        .to(aten::ScalarType::Long)?;
    let batches =
        LoaderConfig::new().with_batch_size(flags.batch).with_shuffle(true).with_device(device);
    let loader = DataLoader::new(rows, batches)?;
    fs::create_dir_all(&flags.out).with_context(|| flags.out.display().to_string())?;

    let model = init::with_options(device, || Gpt2::new(&config))?;
    let weights = checkpoint.weights("transformer.", device.into())?;
    for (name, tensor) in model.state_dict() {
        tensor.copy_(&weights.get(&name, tensor.sizes())?)?;
    }
    let optimizer = Optimizer::new(model.parameters(), AdamW::new(flags.lr))?;

    aten::manual_seed(flags.seed)?;
    let mut step = 0;
    while step < flags.steps {
        for ids in loader.epoch()?.take(flags.steps - step) {
            optimizer.zero_grad();
            let loss = model.loss(&ids?)?;
            loss.backward()?;
            clip_grad_norm_(model.parameters(), 1.0)?;
            optimizer.step()?;
            writeln!(io::stdout(), "{step} {:.6}", loss.item::<f64>()?)?;
            step += 1;
        }
    }

    model.save(flags.out.join("model.safetensors"))?;
    for name in ["config.json", "tokenizer.json"] {
        let json: Option<serde_json::Value> = checkpoint.json(name)?;
        fs::write(flags.out.join(name), serde_json::to_string(&json)?)?;
    }
    Ok(())
}

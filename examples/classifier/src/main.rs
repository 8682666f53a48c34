//! Fine-tunes a classifier that PyTorch has exported. No line here knows what the model is.
//!
//! ```sh
//! python examples/classifier/export.py DIR   # writes model.pt2 and train.safetensors
//! cargo run --release -p classifier -- DIR   # writes tuned.safetensors
//! ```
//!
//! It prints each step's loss, which is PyTorch's from the same seed. `compare.py` checks that, and loads
//! the tuned weights back into PyTorch.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use aten::{Device, Tensor, cuda, loss, safetensors};
use aten_export::{LoadOptions, Program};
use aten_nn::data::{DataLoader, LoaderConfig};
use aten_nn::optim::{AdamW, Optimizer, clip_grad_norm_};
use clap::Parser;

#[derive(Parser)]
#[command(about)]
struct Flags {
    /// A folder with model.pt2, whose first output is the logits, and train.safetensors, which has
    /// `labels` and each of the model's inputs, with a row for each example
    folder: PathBuf,
    /// cpu or cuda
    #[arg(long, default_value = "cpu")]
    device: Device,
    /// The seed of the batches and the dropout
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The number of steps
    #[arg(long, default_value_t = 20)]
    steps: usize,
    /// The examples in a batch
    #[arg(long, default_value_t = 8)]
    batch: usize,
    /// The learning rate
    #[arg(long, default_value_t = 1e-4)]
    lr: f64,
}

fn main() -> Result<()> {
    let Flags { folder, device, seed, steps, batch, lr } = Flags::parse();
    let _gpu = device.index().map(cuda::DeviceGuard::new).transpose()?;
    let trainable = LoadOptions::new().with_trainable(true);
    let model = Program::load_with(folder.join("model.pt2"), device, trainable)?;
    let optimizer = Optimizer::new(model.parameters(), AdamW::new(lr))?;

    let mut data = safetensors::load(folder.join("train.safetensors"), device)?;
    let labels = data.remove("labels").context("train.safetensors has no tensor named labels")?;
    let (inputs, count) = (model.arrange(data)?, labels.size(0)?);
    ensure!(count > 0, "train.safetensors has no examples");
    ensure!(
        inputs.iter().all(|input| input.sizes().first() == Some(&count)),
        "each input in train.safetensors needs a row for each of the {count} labels"
    );
    let batches = LoaderConfig::new().with_batch_size(batch).with_shuffle(true).with_device(device);
    let loader = DataLoader::new(aten::arange(count, Device::CPU)?, batches)?;

    aten::manual_seed(seed)?;
    let mut step = 0;
    while step < steps {
        for rows in loader.epoch()?.take(steps - step) {
            let rows = rows?;
            let pick = |all: &Tensor| all.index_select(0, &rows);
            let outputs = model.call(inputs.iter().map(pick).collect::<aten::Result<Vec<_>>>()?)?;
            let logits = outputs.first().context("the model has no output")?;
            let loss = loss::cross_entropy(logits, &pick(&labels)?)?;
            optimizer.zero_grad();
            loss.backward()?;
            clip_grad_norm_(model.parameters(), 1.0)?;
            optimizer.step()?;
            writeln!(io::stdout(), "{step} {:.6}", loss.item::<f64>()?)?;
            step += 1;
        }
    }

    // The names are PyTorch's, so `load_state_dict` takes the file as it is.
    Ok(safetensors::save(folder.join("tuned.safetensors"), model.state_dict())?)
}

//! Trains or runs a ResNet on seeded images. `twin.py` is the same with torchvision, and gives the same
//! losses from the same flags.

mod model;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use aten::{AutocastOptions, Device, MemoryFormat, ScalarType, TensorOptions, cuda, loss};
use aten_nn::Module;
use aten_nn::optim::{Optimizer, Sgd};
use clap::{Parser, value_parser};

use crate::model::{CLASSES, Depth, ResNet};

/// Prints each step's number and loss, and then the median time of a step on standard error.
#[derive(Parser)]
struct Flags {
    /// The number of layers
    #[arg(long, default_value = "18")]
    depth: Depth,
    /// A safetensors file with torchvision's names [default: its initial weights]
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Evaluate each batch, and train nothing
    #[arg(long)]
    eval: bool,
    /// cpu or cuda
    #[arg(long, default_value = "cpu")]
    device: Device,
    /// The dtype of the weights and the images
    #[arg(long, default_value = "float32")]
    dtype: ScalarType,
    /// Compute in bfloat16
    #[arg(long)]
    autocast: bool,
    /// Store the images and the weights with their channels last
    #[arg(long)]
    channels_last: bool,
    /// Replay each whole step as one graph. It needs a GPU
    #[arg(long)]
    graph: bool,
    /// The seed of the weights, the images and the labels
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The number of steps
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u64).range(1..))]
    steps: u64,
    /// The images in a batch
    #[arg(long, default_value_t = 8)]
    batch: i64,
    /// The height and the width of an image
    #[arg(long, default_value_t = 224)]
    size: i64,
    /// The learning rate of SGD, which has a momentum of 0.9
    #[arg(long, default_value_t = 0.001)]
    lr: f64,
}

fn main() -> Result<()> {
    let flags @ Flags { device, batch, size, .. } = Flags::parse();
    let _gpu = device.index().map(cuda::DeviceGuard::new).transpose()?;
    let mut options = TensorOptions::from((device, flags.dtype));
    if flags.channels_last {
        options = options.with_memory_format(MemoryFormat::ChannelsLast);
    }
    aten::manual_seed(flags.seed)?;
    let model = ResNet::new(flags.depth)?;
    flags.weights.iter().try_for_each(|file| model.load(file))?;
    let model = model.to(options)?;
    if flags.eval {
        model.eval();
    }
    let optimizer = Optimizer::new(model.parameters(), Sgd::new(flags.lr).with_momentum(0.9))?;

    let images = aten::empty([batch, 3, size, size], options)?;
    let labels = aten::zeros([batch], (device, ScalarType::Long))?;
    let precision = AutocastOptions::new(ScalarType::BFloat16).with_enabled(flags.autocast);
    let loss =
        || aten::autocast(precision, || loss::cross_entropy(&model.forward(&images)?, &labels));
    let step = || {
        if flags.eval {
            return aten::no_grad(loss);
        }
        optimizer.zero_grad();
        let loss = loss()?;
        loss.backward()?;
        optimizer.step().and(Ok(loss.detach()))
    };
    let graph = flags.graph.then(|| cuda::Graph::capture(step)).transpose()?;

    let mut times = Vec::new();
    for number in 0..flags.steps {
        images.copy_(&aten::randn(images.sizes(), Device::CPU)?)?;
        labels.copy_(&aten::randint(..CLASSES, [batch], Device::CPU)?)?;
        let start = Instant::now();
        let loss: f64 = match &graph {
            Some((graph, loss)) => graph.replay().and_then(|()| loss.item())?,
            None => step()?.item()?,
        };
        times.push(start.elapsed());
        writeln!(io::stdout(), "{number} {loss:.6}")?;
    }
    times.sort();
    eprintln!("{:.2} ms a step", times[times.len() / 2].as_secs_f64() * 1e3);
    Ok(())
}

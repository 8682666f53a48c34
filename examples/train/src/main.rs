//! Trains a small GPT on the bytes of a text. `twin.py` is the same in PyTorch, and gives the same losses
//! from the same flags.

mod flags;
mod model;
mod progress;

use std::f64::consts::PI;
use std::process::ExitCode;
use std::time::Instant;
use std::{fs, io};

use anyhow::{Context, Result};
use aten::cuda::{self, Graph};
use aten::{AutocastOptions, Device, Generator, ScalarType, Tensor};
use aten_nn::optim::{AdamW, Optimizer, clip_grad_norm_};
use aten_nn::schedule::{Schedule, Scheduler};
use aten_nn::{Checkpoint, Module};
use clap::Parser;

use crate::flags::Flags;
use crate::model::Gpt;
use crate::progress::Progress;

fn main() -> ExitCode {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match run(&Flags::parse()) {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(flags: &Flags) -> Result<()> {
    let bytes = flags.read_text()?;
    let _gpu = flags.device.index().map(cuda::DeviceGuard::new).transpose()?;
    aten::set_deterministic(flags.deterministic);
    aten::manual_seed(flags.seed)?;
    let model = Gpt::new(flags)?.to(flags.device)?;
    let progress = train(&model, &bytes, flags)?;
    progress.finish(|| model.sample(&bytes[..bytes.len().min(8)], 300))
}

/// Makes a graph of one step.
fn record(flags: &Flags, learn: impl FnOnce() -> aten::Result<Tensor>) -> Result<(Graph, Tensor)> {
    let start = Instant::now();
    let (graph, loss) = if flags.compile { Graph::compile(learn)? } else { Graph::capture(learn)? };
    if flags.report {
        let (seconds, bytes) =
            (start.elapsed().as_secs_f64(), cuda::memory_stats(None)?.allocated_bytes.peak);
        eprintln!(
            "the graph took {seconds:.2} s to make, with a peak of {} MiB in use",
            bytes >> 20
        );
        graph.report().inspect(|report| eprintln!("{report}"));
    }
    Ok((graph, loss))
}

fn train(model: &Gpt, bytes: &[u8], flags: &Flags) -> Result<Progress> {
    let &Flags { steps, warmup, batch, context, device, .. } = flags;
    let (matrices, others): (Vec<_>, Vec<_>) =
        model.parameters().into_iter().partition(|p| p.dim() > 1);
    let adam = AdamW::new(flags.lr).with_betas([0.9, 0.95]);
    let optimizer = Optimizer::new(matrices, adam.with_weight_decay(flags.weight_decay))?
        .with_group(others, adam.with_weight_decay(0.0))?;
    let falling = move |step| 0.55 + 0.45 * (PI * step as f64 / steps as f64).cos();
    let schedule =
        Schedule::lambda(move |step| ((step + 1) as f64 / warmup as f64).min(falling(step)));
    let scheduler = Scheduler::new(&optimizer, schedule)?;
    let batches = Generator::with_seed(Device::CPU, flags.seed);

    let recipe = flags.recipe(bytes);
    let checkpoint = Checkpoint::new()
        .with("model", model)
        .with("flags", &recipe)
        .with("optimizer", &optimizer)
        .with("scheduler", &scheduler)
        .with("batches", &batches);
    let file = flags.checkpoint.as_ref().map(|folder| folder.join("checkpoint.pt"));
    if let Some(folder) = &flags.checkpoint {
        fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    }
    if let Some(file) = file.as_ref().filter(|file| file.exists()) {
        checkpoint.load(file)?;
    }

    let rows = aten::zeros([batch, context + 1], (ScalarType::Long, device))?;
    let precision = AutocastOptions::new(ScalarType::BFloat16).with_enabled(flags.autocast);
    let learn = || {
        optimizer.zero_grad();
        let loss = aten::autocast(precision, || model.loss(&rows))?;
        loss.backward()?;
        clip_grad_norm_(optimizer.parameters(), flags.clip)?;
        optimizer.step().and(Ok(loss.detach()))
    };
    let graph = (flags.graph || flags.compile).then(|| record(flags, learn)).transpose()?;

    let (text, offsets) =
        (Tensor::from_slice(bytes, [bytes.len() as i64])?, aten::arange(context + 1, Device::CPU)?);
    let mut progress = Progress::new(flags, scheduler.steps());
    for step in scheduler.steps()..steps {
        let starts =
            aten::randint_with(..text.numel() - context, [batch, 1], Device::CPU, &batches)?;
        rows.copy_(&text.index((starts + &offsets)?)?)?;
        let loss = match &graph {
            Some((graph, loss)) => graph.replay().and(Ok(loss.clone()))?,
            None => learn()?,
        };
        scheduler.step()?;
        progress.report(step, loss.item()?)?;
        if let Some(file) =
            file.as_ref().filter(|_| (step + 1) % flags.save_every == 0 || step + 1 == steps)
        {
            checkpoint.save(file)?;
        }
    }
    Ok(progress)
}

//! Trains a small GPT on the bytes of a text. `twin.py` is the same in PyTorch, and gives the same losses
//! from the same flags. Under `torchrun --no-python`, `mpirun` or `srun`, the ranks share each batch.

mod flags;
mod model;
mod progress;
mod saves;

use std::f64::consts::PI;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use aten::cuda::{self, Graph};
use aten::{AutocastOptions, Device, Generator, ScalarType, Tensor};
use aten_nn::c10d::{self, ProcessGroup, ReduceOp};
use aten_nn::distributed::{DataParallel, gather};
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
            // One write, so that the lines of several ranks do not mix.
            let line = format!("error: {error:#}\n");
            eprint!("{line}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(flags: &Flags) -> Result<()> {
    let bytes = flags.read_text()?;
    let world = c10d::init(flags.device)?;
    match run_on(&world, &bytes, flags) {
        result if world.size() > 1 => result.with_context(|| format!("rank {}", world.rank())),
        result => result,
    }
}

fn run_on(world: &ProcessGroup, bytes: &[u8], flags: &Flags) -> Result<()> {
    aten::set_deterministic(flags.deterministic);
    aten::manual_seed(flags.seed)?;
    let model = Gpt::new(flags, world)?;
    if world.rank() > 0 {
        // Each rank drops other activations.
        aten::manual_seed(flags.seed.wrapping_add(world.rank() as u64))?;
    }
    train(&model, world, bytes, flags)?.map_or(Ok(()), Progress::finish)?;
    if flags.losses {
        return Ok(());
    }
    // Every rank takes part in gathering, and only the first draws from the model.
    let start = &bytes[..bytes.len().min(8)];
    let sample = |whole: &Gpt| (world.rank() == 0).then(|| whole.sample(start, 300)).transpose();
    let Some(sample) = aten::no_grad(|| gather(&model, sample))? else { return Ok(()) };
    let text = String::from_utf8_lossy(&sample).replace(|c: char| c.is_control() && c != '\n', " ");
    Ok(writeln!(io::stdout(), "{text}")?)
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

fn train(
    model: &Gpt,
    world: &ProcessGroup,
    bytes: &[u8],
    flags: &Flags,
) -> Result<Option<Progress>> {
    let (&Flags { steps, warmup, batch, context, .. }, share) = (flags, flags.share(world)?);
    let parallel = DataParallel::new(model, world)?;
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
    if let Some(folder) = &flags.checkpoint {
        saves::resume(&checkpoint, folder, world)?;
    }

    let rows =
        aten::zeros([share.end - share.start, context + 1], (ScalarType::Long, world.device()))?;
    // Where the shares are uneven, a rank's loss counts by its rows.
    let weight = (rows.size(0)? * world.size() as i64) as f64 / batch as f64;
    let precision = AutocastOptions::new(ScalarType::BFloat16).with_enabled(flags.autocast);
    let learn = || {
        optimizer.zero_grad();
        let loss = aten::autocast(precision, || model.loss(&rows))?;
        let loss = if weight == 1.0 { loss } else { (loss * weight)? };
        parallel.backward(&loss)?;
        clip_grad_norm_(optimizer.parameters(), flags.clip)?;
        optimizer.step()?;
        world.all_reduce(&loss.detach(), ReduceOp::Avg)
    };
    let graph = (flags.graph || flags.compile).then(|| record(flags, learn)).transpose()?;

    let (text, offsets) =
        (Tensor::from_slice(bytes, [bytes.len() as i64])?, aten::arange(context + 1, Device::CPU)?);
    let mut progress =
        (world.rank() == 0).then(|| Progress::new(flags, world.device(), scheduler.steps()));
    for step in scheduler.steps()..steps {
        let starts =
            aten::randint_with(..text.numel() - context, [batch, 1], Device::CPU, &batches)?;
        rows.copy_(&text.index((starts.slice(0, share.clone())? + &offsets)?)?)?;
        let loss = match &graph {
            Some((graph, loss)) => graph.replay().and(Ok(loss.clone()))?,
            None => learn()?,
        };
        scheduler.step()?;
        let loss = loss.item()?;
        progress.as_mut().map_or(Ok(()), |progress| progress.report(step, loss))?;
        let is_due = (step + 1) % flags.save_every == 0 || step + 1 == steps;
        if let Some(folder) = flags.checkpoint.as_ref().filter(|_| is_due) {
            saves::save(&checkpoint, folder, world)?;
        }
    }
    Ok(progress)
}

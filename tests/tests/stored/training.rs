//! A training checkpoint with every kind of part.

use std::path::Path;

use aten::{Device, Generator};
use aten_nn::data::{DataLoader, LoaderConfig};
use aten_nn::optim::{Adam, GradScaler, Optimizer};
use aten_nn::schedule::{Plateau, Schedule, Scheduler};
use aten_nn::{Checkpoint, Linear, Module};

use super::{Files, assert_writes, files, unpack};

const V1: Files = files!("v1": "training.pt");

/// Takes one step and saves to `path`, or else loads that. Then gives what the next step comes to.
fn run(path: &Path, saves: bool) -> anyhow::Result<Vec<f64>> {
    aten::manual_seed(u64::from(saves))?;
    let model =
        Linear::from_parts(aten::full([1, 1], i64::from(saves), aten::ScalarType::Float)?, None);
    model.requires_grad_(true)?;
    // With these settings every number is exact.
    let optimizer =
        Optimizer::new(model.parameters(), Adam::new(0.5).with_betas([0.5, 0.75]).with_eps(0.0))?;
    let (scheduler, plateau) =
        (Scheduler::new(&optimizer, Schedule::step(1, 0.5))?, Plateau::new(&optimizer));
    let (scaler, generator) =
        (GradScaler::new(Device::CPU)?, Generator::with_seed(Device::CUDA, saves.into()));
    let loader = DataLoader::new(
        vec![1_i64, 2, 3, 4],
        LoaderConfig::new().with_shuffle(true).with_seed(u64::from(saves)),
    )?;
    let checkpoint = Checkpoint::new()
        .with("model", &model)
        .with("optimizer", &optimizer)
        .with("loader", &loader);
    let checkpoint =
        checkpoint.with("scheduler", &scheduler).with("plateau", &plateau).with("scaler", &scaler);
    let checkpoint = checkpoint.with("generator", &generator);
    let step = || {
        optimizer.zero_grad();
        scaler.scale(&model.weight)?.backward()?;
        scaler.step(&optimizer).and(scaler.update()).and(scheduler.step()).and(plateau.step(1.0))
    };
    if !saves {
        checkpoint.load(path)?;
    }
    let mut epoch = loader.epoch()?;
    if saves {
        epoch.next().transpose()?;
        step().and_then(|()| checkpoint.save(path))?;
    }
    step()?;
    let draws = [aten::rand([], Device::CPU), aten::rand_with([], Device::CPU, &generator)];
    let tensors = epoch.chain(draws).chain([Ok(model.weight.clone())]);
    tensors.map(|tensor| Ok(tensor?.item()?)).collect()
}

#[test]
fn version_1_opens_whole_and_is_still_written() {
    aten_tests::isolated(|| -> anyhow::Result<()> {
        assert_writes(V1, |folder| run(&folder.join("training.pt"), true).map(drop));
        let (stored, fresh) = (unpack(V1), tempfile::tempdir()?);
        let resumed = run(&stored.path().join("training.pt"), false)?;
        assert_eq!(resumed, run(&fresh.path().join("training.pt"), true)?);
        assert_eq!((resumed.len(), resumed[5]), (6, 0.25));
        Ok(())
    });
}

//! Saving a whole run, and going on from there.

use std::cell::Cell;
use std::path::Path;

use aten::pt::{self, Value};
use aten::{Device, ErrorKind, Result};
use aten_nn::data::{DataLoader, LoaderConfig};
use aten_nn::optim::{Adam, GradScaler, Optimizer};
use aten_nn::schedule::{Schedule, Scheduler};
use aten_nn::{Checkpoint, Dropout, Linear, Module, Sequential};
use aten_tests::{devices, isolated};

use super::{assert_refused, numbers};

/// Trains for three epochs of three batches, or until it has saved step `stop`.
fn run(path: &Path, stop: u64, config: LoaderConfig, device: Device) -> Result<Vec<f64>> {
    aten::manual_seed(0)?;
    let model = Sequential::new().with(Linear::new(2, 4)?).with(Dropout::new(0.5)?).to(device)?;
    let optimizer = Optimizer::new(model.parameters(), Adam::new(0.1))?;
    let (scheduler, scaler) =
        (Scheduler::new(&optimizer, Schedule::exponential(0.9))?, GradScaler::new(device)?);
    let loader = DataLoader::new(aten::randn([8, 2], Device::CPU)?, config.with_device(device))?;
    let total = Cell::new(0.0);
    let checkpoint = Checkpoint::new()
        .with("model", &model)
        .with("optimizer", &optimizer)
        .with("loader", &loader);
    let checkpoint =
        checkpoint.with("scheduler", &scheduler).with("scaler", &scaler).with("total", &total);
    if path.exists() {
        checkpoint.load(path)?;
    }
    while loader.epochs() < 3 {
        for batch in loader.epoch()? {
            optimizer.zero_grad();
            let loss = model.forward(batch)?.square()?.mean()?;
            scaler.scale(&loss)?.backward()?;
            scaler
                .step(&optimizer)
                .and_then(|()| scaler.update())
                .and_then(|()| scheduler.step())?;
            total.set(total.get() + loss.item::<f64>()?);
            if scheduler.steps() == stop {
                return checkpoint.save(path).and(Ok(vec![]));
            }
        }
    }
    Ok([numbers(model.parameters()), vec![total.get()]].concat())
}

#[test]
fn a_resumed_run_is_the_run_that_never_stopped() {
    isolated(|| -> Result<()> {
        let shuffled = LoaderConfig::new().with_batch_size(3).with_shuffle(true);
        for (device, config) in
            devices().into_iter().zip([shuffled, shuffled.with_seed(1).with_workers(2)])
        {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("run.pt");
            let whole = run(&path, 0, config, device)?;
            // It stops within an epoch, at the end of one, and within the next.
            for stop in [2, 3, 7] {
                run(&path, stop, config, device)?;
                assert_eq!(run(&path, 0, config, device)?, whole);
            }
        }
        Ok(())
    });
}

#[test]
fn a_file_of_another_run_changes_nothing() {
    isolated(|| -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let (path, fitting, wider) =
            (folder.path().join("run.pt"), Linear::new(2, 2)?, Linear::new(3, 2)?);
        Checkpoint::new()
            .with("first", &Linear::new(2, 2)?)
            .with("second", &fitting)
            .save(&path)?;
        let (before, first) =
            (numbers(fitting.parameters()), || Checkpoint::new().with("first", &fitting));
        let words = ["`second` in", "run.pt", "weight ([2, 2], not [2, 3])"];
        assert_refused(first().with("second", &wider).load(&path), ErrorKind::Shape, &words);
        assert_refused(
            first().with("third", &wider).load(&path),
            ErrorKind::Format,
            &["`third`", "no such part"],
        );
        assert_eq!(numbers(fitting.parameters()), before);

        pt::save(&path, fitting.state_dict())?;
        assert_refused(first().load(&path), ErrorKind::Format, &["is not a training checkpoint"]);
        pt::save_value(
            &path,
            &Value::dict([("format", Value::from("aten-nn checkpoint")), ("version", 2.into())]),
        )?;
        assert_refused(first().load(&path), ErrorKind::Format, &["has version 2"]);
        Ok(())
    });
}

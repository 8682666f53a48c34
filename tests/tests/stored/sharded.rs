//! A checkpoint that two ranks have written together.

use std::cell::Cell;
use std::path::Path;

use aten::{Device, ScalarType};
use aten_nn::data::{DataLoader, DistributedSampler, LoaderConfig};
use aten_nn::distributed::{gather, shard};
use aten_nn::optim::{Optimizer, Sgd};
use aten_nn::{Checkpoint, Linear, Module};
use aten_tests::Job;

use super::{Files, files, unpack};

const V1: Files = files!("v1":
    "sharded/index.pt",
    "sharded/save-1/rank-00000.pt",
    "sharded/save-1/rank-00000.safetensors",
    "sharded/save-1/rank-00001.pt",
    "sharded/save-1/rank-00001.safetensors",
);

/// Takes a step and saves to `folder`, or else loads that. Then gives what the next step comes to.
fn run(folder: &Path, saves: bool) -> anyhow::Result<(Vec<f32>, u64, Vec<i64>)> {
    let world = c10d::init(Device::CPU)?;
    aten::manual_seed(world.rank() as u64)?;
    let weight = (aten::arange(3, ScalarType::Float)?.view([3, 1])? * i64::from(saves))?;
    let model = shard(Linear::from_parts(weight.with_requires_grad(true)?, None), &world)?;
    let optimizer = Optimizer::new(model.parameters(), Sgd::new(0.125).with_momentum(0.5))?;
    let share = DistributedSampler::new(world.rank(), world.size()).with_shuffle(false);
    let loader = DataLoader::new(vec![0_i64, 1, 2, 3], LoaderConfig::new().with_sampler(share))?;
    let own = Cell::new(if saves { 7 + world.rank() as u64 } else { 0 });
    let checkpoint = Checkpoint::new()
        .with("model", &model)
        .with("optimizer", &optimizer)
        .with("loader", &loader);
    let checkpoint = checkpoint.with_own("own", &own);
    let step = || {
        optimizer.zero_grad();
        gather(&model, |whole| whole.weight.square()?.sum())?
            .backward()
            .and_then(|()| optimizer.step())
    };
    if !saves {
        checkpoint.load_sharded(folder, &world)?;
    }
    let mut epoch = loader.epoch()?;
    if saves {
        epoch.next().transpose()?;
        step().and_then(|()| checkpoint.save_sharded(folder, &world))?;
    }
    step()?;
    let rest = epoch.map(|batch| batch?.item()).collect::<aten::Result<_>>()?;
    Ok((model.weight.detach().to_vec()?, own.get(), rest))
}

#[test]
fn version_1_opens_whole_in_one_process() {
    aten_tests::isolated(|| -> anyhow::Result<()> {
        assert_eq!(
            run(&unpack(V1).path().join("sharded"), false)?,
            (vec![0.0, 0.4375, 0.875], 7, vec![2, 3])
        );
        Ok(())
    });
}

#[test]
#[ignore = "needs `mpirun`"]
fn version_1_is_still_written_over_mpi() {
    Job { ranks: 2, device: Device::CPU, breaks: false }.run(|| {
        let folder = std::env::var_os("ATEN_STORE_IN").map_or_else(Job::folder, Into::into);
        run(&folder.join("sharded"), true)?;
        super::assert_written(V1, &folder);
        Ok(())
    });
}

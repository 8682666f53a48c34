//! Saves that the ranks write together.

use std::cell::Cell;
use std::fs;

use aten::{Device, ErrorKind, Result};
use aten_nn::distributed::{DataParallel, gather, shard};
use aten_nn::{Checkpoint, Linear, Module};
use aten_tests::Job;
use c10d::ProcessGroup;

use super::network::Run;
use super::{assert_close, assert_refused, random};

jobs! {
    4: a_run_goes_on_with_any_number_of_ranks,
    2: each_rank_keeps_its_own_parts,
    2: a_save_counts_only_when_all_have_finished,
    2: whole_files_load_into_shards,
}

/// Each leg loads what the one before saved, and takes one step.
fn a_run_goes_on_with_any_number_of_ranks(world: &ProcessGroup) -> Result<()> {
    let (alone, folder) = (Run::alone(world.device())?, Job::folder());
    for (step, (ranks, shards)) in
        (0..).zip([(4, true), (3, true), (2, false), (4, true), (1, false), (2, true)])
    {
        let wanted = alone.step(step, None)?;
        if let Some(group) = world.subgroup(&Vec::from_iter(0..ranks))? {
            let run =
                Run::new(
                    |network| {
                        if shards { shard(network, &group) } else { network.to(group.device()) }
                    },
                )?;
            let parallel = DataParallel::new(&run.network, &group)?;
            if step > 0 {
                run.checkpoint().load_sharded(&folder, &group)?;
            }
            assert_close(&run.step(step, Some((&group, &parallel)))?, &wanted, 1e-5);
            run.assert_like(&alone)?;
            run.checkpoint().save_sharded(&folder, &group)?;
        }
    }
    world.barrier()?;
    assert_eq!(fs::read_dir(folder).unwrap().count(), 2);
    Ok(())
}

fn each_rank_keeps_its_own_parts(world: &ProcessGroup) -> Result<()> {
    let large = |seed| {
        Ok::<_, aten::Error>(Linear::from_parts(random(seed, &[128, 128], world.device())?, None))
    };
    let layers = |first| (first..first + 8).map(large).collect::<Result<Vec<_>>>();
    let (own, saved, loaded) = (Cell::new(world.rank() as u64), layers(0)?, layers(8)?);
    aten::manual_seed(own.get())?;
    Checkpoint::new()
        .with_own("own", &own)
        .with("layers", &saved)
        .save_sharded(Job::folder(), world)?;
    let next = aten::rand([3], world.device())?;
    own.set(9);
    Checkpoint::new()
        .with_own("own", &own)
        .with("layers", &loaded)
        .load_sharded(Job::folder(), world)?;
    assert_eq!(own.get(), world.rank() as u64);
    assert_close(&aten::rand([3], world.device())?, &next, 0.0);
    saved
        .iter()
        .zip(&loaded)
        .for_each(|(saved, loaded)| assert_close(&loaded.weight, &saved.weight, 0.0));

    let file = Job::folder().join(format!("save-1/rank-{:05}.safetensors", world.rank()));
    assert!((1..8).contains(&aten::safetensors::load(file, Device::CPU)?.len()));
    Ok(())
}

fn a_save_counts_only_when_all_have_finished(world: &ProcessGroup) -> Result<()> {
    let (folder, count, layer) =
        (Job::folder(), Cell::new(1_u64), shard(Linear::new(2, 4)?, world)?);
    let run = Checkpoint::new().with("count", &count).with("layer", &layer);
    run.save_sharded(&folder, world)?;

    // Rank 1 has a folder of its own, as on a machine with no shared file system.
    count.set(2);
    let failed = run.save_sharded(
        if world.rank() == 0 { folder.clone() } else { folder.join("elsewhere") },
        world,
    );
    match world.rank() {
        0 => assert_refused(failed, ErrorKind::Distributed, "rank 1 has failed"),
        _ => assert_refused(failed, ErrorKind::Io, "shared file system"),
    }
    run.load_sharded(&folder, world)?;
    assert_eq!(count.replace(3), 1);

    let other = shard(Linear::new(2, 6)?, world)?;
    let loaded =
        Checkpoint::new().with("count", &count).with("layer", &other).load_sharded(&folder, world);
    assert_refused(loaded, ErrorKind::Shape, "weight ([4, 2], not [6, 2])");
    (world.rank() == 0).then(|| fs::remove_file(folder.join("save-1/rank-00001.pt")).unwrap());
    world.barrier()?;
    assert!(run.load_sharded(&folder, world).is_err());
    assert_eq!(count.get(), 3);
    Ok(())
}

fn whole_files_load_into_shards(world: &ProcessGroup) -> Result<()> {
    let path = |ending| Job::folder().join(format!("{}.{ending}", world.rank()));
    let (alone, run) = (Run::alone(world.device())?, Run::new(|network| shard(network, world))?);
    assert_refused(
        run.checkpoint().save(path("pt")),
        ErrorKind::InvalidArgument,
        "use `save_sharded`",
    );
    alone.step(0, None).and_then(|_| alone.checkpoint().save(path("pt")))?;
    run.checkpoint().load(path("pt"))?;
    assert_close(
        &run.step(1, Some((world, &DataParallel::new(&run.network, world)?)))?,
        &alone.step(1, None)?,
        1e-5,
    );

    gather(&run.network, |whole| whole.save(path("safetensors")))?;
    let fresh = Run::new(|network| shard(network, world)?.deep_clone())?;
    fresh.network.load(path("safetensors"))?;
    fresh.assert_like(&alone)
}

//! A process with no launcher, or with half of one.

use aten::cuda::Graph;
use aten::{Device, ErrorKind, Result};
use aten_nn::Checkpoint;
use aten_nn::distributed::{DataParallel, shard};
use aten_tests::{devices, gpu, isolated_with};
use c10d::{Backend, ReduceOp};

use super::network::Run;
use super::{assert_close, assert_refused, random};

#[test]
fn one_rank_needs_no_library() -> Result<()> {
    for device in devices() {
        let (world, x) = (c10d::init(device)?, random(0, &[4, 3], device)?.t()?);
        assert_eq!(
            (world.rank(), world.size(), world.device(), world.backend()),
            (0, 1, device, Backend::Alone)
        );
        let results = [
            world.all_reduce(&x, ReduceOp::Avg),
            world.reduce_scatter(&x, ReduceOp::Max, 1),
            world.broadcast(&x, 0),
            world.all_gather(&x, 1),
            world.gather(&x, 0, 0),
            world.scatter(&x, 0, 0),
            world.split(5)?.all_to_all(&x),
        ];
        for result in results.into_iter().collect::<Result<Vec<_>>>()? {
            assert_close(&result, &x, 0.0);
            assert!(!result.is_alias_of(&x));
        }
        world.barrier()?;
    }
    let (world, x) = (c10d::init(gpu())?, aten::ones([2], gpu())?);
    let (graph, sum) = Graph::compile(|| world.all_reduce(&x, ReduceOp::Sum))?;
    graph.replay().map(|()| assert_close(&sum, &x, 0.0))
}

#[test]
fn one_rank_trains_and_saves_as_a_job_does() -> anyhow::Result<()> {
    let (world, folder) = (c10d::init(Device::CPU)?, tempfile::tempdir()?);
    let (plain, run) = (Run::alone(Device::CPU)?, Run::new(|network| shard(network, &world))?);
    let parallel = DataParallel::new(&run.network, &world)?;
    plain.step(0, None).and(run.step(0, Some((&world, &parallel))))?;
    run.assert_like(&plain)?;

    assert!(!Checkpoint::is_saved_in(&folder));
    assert_refused(run.checkpoint().load_sharded(&folder, &world), ErrorKind::Io, "index.pt");
    run.checkpoint().save_sharded(&folder, &world)?;
    assert_refused(
        run.checkpoint().load(folder.path().join("index.pt")),
        ErrorKind::Format,
        "`load_sharded` a folder",
    );
    Ok(())
}

#[test]
fn a_half_set_environment_is_refused() {
    isolated_with(&[("WORLD_SIZE", "2")], || {
        assert_refused(
            c10d::init(Device::CPU),
            ErrorKind::Distributed,
            "WORLD_SIZE is set and RANK is not",
        );
    });
}

#[test]
fn the_cpu_asks_for_mpirun() {
    isolated_with(&[("WORLD_SIZE", "2"), ("RANK", "1")], || {
        assert_refused(c10d::init(Device::CPU), ErrorKind::Distributed, "use `mpirun`");
    });
}

#[test]
fn a_timeout_must_be_a_time() {
    isolated_with(&[("C10D_TIMEOUT", "-3")], || {
        assert_refused(c10d::init(Device::CPU), ErrorKind::InvalidArgument, "C10D_TIMEOUT");
    });
}

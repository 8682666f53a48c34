//! Ranks that stop, never come or disagree.

use std::thread::sleep;
use std::time::{Duration, Instant};

use aten::cuda::Graph;
use aten::{Device, ErrorKind, Result};
use aten_tests::{Job, gpu};
use c10d::{InitOptions, ProcessGroup, ReduceOp};

use super::{assert_refused, numbers};

jobs! { 2: checking_mode_names_both_calls }

const TIMEOUT: Duration = Duration::from_secs(8);

fn checking_mode_names_both_calls(world: &ProcessGroup) -> Result<()> {
    // One rank's wish is enough.
    let world =
        c10d::init_with(world.device(), InitOptions::new().with_checking(world.rank() == 1))?;
    let ones = |sizes: &[i64]| aten::ones(sizes, world.device());
    let (x, other) = (ones(&[2, 3])?, ones(&[3, 2])?);
    type Call<'a> = (u32, &'a str, &'a dyn Fn() -> Result<()>);
    #[rustfmt::skip]
    let calls: [Call<'_>; 8] = [
        (line!(), "`all_reduce_` (Sum of float32 [2, 3] to all)", &|| world.all_reduce_(&x, ReduceOp::Sum)),
        (line!(), "`all_reduce_` (Sum of float32 [3, 2] to all)", &|| world.all_reduce_(&other, ReduceOp::Sum)),
        (line!(), "`all_reduce_` (Max of float32 [2, 3] to all)", &|| world.all_reduce_(&x, ReduceOp::Max)),
        (line!(), "`broadcast_` (float32 [2, 3] from rank 0)", &|| world.broadcast_(&x, 0)),
        (line!(), "`broadcast_` (float32 [2, 3] from rank 1)", &|| world.broadcast_(&x, 1)),
        (line!(), "`barrier` (no tensor)", &|| world.barrier()),
        (line!(), "`send` (sending float32 [2, 3])", &|| world.send(&x, 1 - world.rank())),
        (line!(), "`recv_` (receiving float32 [3, 2])", &|| world.recv_(&other, 1 - world.rank())),
    ];
    for pair in calls
        .iter()
        .enumerate()
        .flat_map(|(at, first)| calls[at + 1..].iter().map(move |second| [first, second]))
    {
        let error = pair[world.rank()].2().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Distributed);
        for (rank, (line, text, _)) in pair.into_iter().enumerate() {
            assert!(
                error
                    .to_string()
                    .contains(&format!("rank {rank} called {text} at {}:{line}:", file!())),
                "{error}"
            );
        }
    }
    if world.device().is_cuda() {
        assert_refused(
            Graph::capture(calls[world.rank()].2),
            ErrorKind::Distributed,
            "calls differ",
        );
    }
    assert_eq!(numbers(&world.all_reduce(&x, ReduceOp::Sum)?), [2.0; 6]);
    Ok(())
}

/// Rank 1 takes part in `step` once, and then stops answering.
fn desert(device: Device, step: impl Fn(&ProcessGroup) -> Result<Box<dyn Fn() -> Result<f32>>>) {
    Job { ranks: 2, device, breaks: true }.run(|| {
        c10d::init(device)?.barrier()?;
        let world = c10d::init_with(device, InitOptions::new().with_timeout(TIMEOUT))?;
        let step = step(&world)?;
        assert_eq!(step()?, 4.0);
        if world.rank() == 1 {
            sleep(20 * TIMEOUT);
            panic!("rank 0 is hanging");
        }
        let (start, error) = (Instant::now(), step().unwrap_err().to_string());
        assert!(
            (TIMEOUT..2 * TIMEOUT).contains(&start.elapsed()),
            "{:?}: {error}",
            start.elapsed()
        );
        assert!(
            ["gave up after 8 s", "all_reduce", file!()].iter().all(|words| error.contains(words)),
            "{error}"
        );

        let start = Instant::now();
        assert!(step().unwrap_err().to_string().contains("gave up after 8 s"));
        assert_refused(world.barrier(), ErrorKind::Distributed, "gave up after 8 s");
        assert_eq!(aten::ones([2], device)?.sum()?.item::<f32>()?, 2.0);
        assert!(start.elapsed() < TIMEOUT);
        Ok(())
    });
}

fn eager(world: &ProcessGroup) -> Result<Box<dyn Fn() -> Result<f32>>> {
    let (world, x) = (world.clone(), aten::ones([2], world.device())?);
    // The kernels are compiled before the clock counts.
    x.sum()?.item::<f32>()?;
    Ok(Box::new(move || world.all_reduce(&x, ReduceOp::Sum)?.sum()?.item()))
}

#[test]
#[ignore = "needs `mpirun`"]
fn a_rank_that_stops_is_an_error_on_the_cpu_over_mpi() {
    desert(Device::CPU, eager);
}

#[test]
#[ignore = "needs `mpirun`, or NCCL and a GPU"]
fn a_rank_that_stops_is_an_error_on_the_gpu() {
    desert(gpu(), eager);
}

#[test]
#[ignore = "needs `mpirun`, or NCCL and a GPU"]
fn a_rank_that_stops_is_an_error_in_a_replay() {
    desert(gpu(), |world| {
        let x = aten::ones([2], world.device())?;
        let (graph, sum) = Graph::compile(|| world.all_reduce(&x, ReduceOp::Sum)?.sum())?;
        Ok(Box::new(move || graph.replay().and_then(|()| sum.item())))
    });
}

#[test]
#[ignore = "needs `mpirun`, or NCCL and a GPU"]
fn a_rank_that_never_comes_is_an_error() {
    Job { ranks: 2, device: gpu(), breaks: true }.run(|| {
        if ["RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK"]
            .iter()
            .any(|name| std::env::var(name).is_ok_and(|rank| rank == "1"))
        {
            sleep(20 * TIMEOUT);
            panic!("rank 0 is hanging");
        }
        let joined =
            c10d::init_with(gpu(), InitOptions::new().with_timeout(Duration::from_secs(1)));
        assert_refused(joined, ErrorKind::Distributed, "gave up after 1 s of waiting for");
        Ok(())
    });
}

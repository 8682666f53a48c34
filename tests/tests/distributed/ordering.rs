//! Calls keep their order beside other work, on any streams and in graphs.

use std::time::Duration;

use aten::cuda::{self, Graph, Stream};
use aten::{Device, Result, Tensor};
use c10d::{ProcessGroup, ReduceOp};

use super::numbers;

jobs! { 2: spawned_work_keeps_its_place }
jobs! { with_streams_on_the_gpu, aten_tests::gpu();
    2: calls_on_several_streams_keep_their_order,
    2: graphs_repeat_their_calls,
}

fn spawned_work_keeps_its_place(world: &ProcessGroup) -> Result<()> {
    let own = |value: f64| aten::full([1000], value * (world.rank() + 1) as f64, world.device());
    let (first, second) = (own(1.0)?, own(10.0)?);
    let slow = world.spawn(move |world| {
        std::thread::sleep(Duration::from_millis(100 * world.rank() as u64));
        world.spawn(move |world| world.all_reduce(&first, ReduceOp::Sum))?.wait()
    })?;
    let quick = world.spawn(move |world| world.all_reduce(&second, ReduceOp::Sum))?;
    let last = world.all_reduce(&own(100.0)?, ReduceOp::Sum)?;
    assert_eq!(
        [quick.wait()?, slow.wait()?, last].map(|sum| numbers(&sum)[999]),
        [30.0, 3.0, 300.0]
    );
    Ok(())
}

/// Each rank holds back another of its streams, and nothing but the group orders the two.
fn calls_on_several_streams_keep_their_order(world: &ProcessGroup) -> Result<()> {
    cuda::set_checking(true)?;
    let streams = [Stream::new()?, Stream::new()?];
    let sum_on = |stream: &Stream, value: f64| {
        stream.scope(|| {
            let own = aten::full([4], value, world.device())?;
            if *stream == streams[world.rank()] {
                stream.as_hip().host_function(|| std::thread::sleep(Duration::from_millis(50)))?;
            }
            world.all_reduce(&own, ReduceOp::Sum)
        })
    };
    let sums = [sum_on(&streams[0], 1.0)?, sum_on(&streams[1], 10.0)?];
    cuda::synchronize(None)?;
    assert_eq!(sums.each_ref().map(|sum| numbers(sum)[0]), [2.0, 20.0]);
    Ok(())
}

fn graphs_repeat_their_calls(world: &ProcessGroup) -> Result<()> {
    let x = aten::zeros([64, 2], world.device())?;
    let step = || -> Result<Tensor> {
        let doubled = (&x * 2)?;
        let sent = doubled.clone();
        let sum = world.spawn(move |world| world.all_reduce(&sent, ReduceOp::Sum))?;
        // Its result is of no use, and the other rank counts on it all the same.
        world.broadcast(&(&x + 1)?, 0)?;
        let swapped = world.all_to_all(&x.t()?)?;
        assert_eq!(
            world.all_reduce(&aten::ones([], Device::CPU)?, ReduceOp::Sum)?.item::<f32>()?,
            2.0
        );
        (sum.wait()? + swapped.t())? + world.all_gather(&doubled, 1)?.sum_with(1)?.unsqueeze(1)
    };
    let graphs = [Graph::capture(step)?, Graph::compile(step)?];
    for round in 0..3 {
        x.copy_(&super::random(10 * round + world.rank() as u64, x.sizes(), world.device())?)?;
        for (graph, result) in &graphs {
            graph.replay()?;
            super::assert_close(result, &step()?, 1e-6);
        }
    }
    Ok(())
}

//! Data-parallel and sharded training, against one process with the whole batch.

use aten::cuda::{self, Graph};
use aten::{Device, ErrorKind, Result, ScalarType, Tensor};
use aten_nn::distributed::{DataParallel, ParallelConfig, ShardOptions, gather, shard, shard_with};
use aten_nn::optim::{Adam, GradScaler, Muon, Optimizer, Sgd};
use aten_nn::{BatchNorm1d, Linear, Module};
use aten_tests::Job;
use c10d::ProcessGroup;

use super::network::{Network, Run};
use super::{assert_close, assert_refused, numbers, random};

jobs! {
    3: every_way_of_sharing_learns_what_one_process_does,
    4: shards_can_be_copied_across_groups,
    2: ranks_may_use_different_parameters,
    2: rank_0_gives_the_start_and_the_buffers,
    2: shards_skip_a_step_together,
    2: shards_follow_autocast_only_inside_it,
    2: misuse_is_refused,
}
jobs! { with_streams_on_the_gpu, aten_tests::gpu();
    2: a_whole_step_can_be_a_graph,
    2: buckets_go_while_the_backward_pass_runs,
    2: a_compiled_step_computes_beside_its_collectives,
    4: four_ranks_each_hold_a_quarter,
}

type Place<'a> = Box<dyn Fn(Network) -> Result<Network> + 'a>;

/// Whole, sharded block by block, sharded and kept gathered, and with only its blocks sharded.
fn placings(world: &ProcessGroup) -> [Place<'_>; 4] {
    let blocks = |network: Network| {
        Ok::<_, aten::Error>(Network { blocks: shard(network.blocks, world)?, ..network })
    };
    [
        Box::new(|network| network.to(world.device())),
        Box::new(move |network| shard(blocks(network)?, world)),
        Box::new(|network| shard_with(network, world, ShardOptions::new().with_regather(false))),
        Box::new(move |network| blocks(network)?.to(world.device())),
    ]
}

fn small_buckets(network: &impl Module, group: &ProcessGroup) -> Result<DataParallel> {
    DataParallel::new_with(network, group, ParallelConfig::new().with_bucket_bytes(100))
}

fn every_way_of_sharing_learns_what_one_process_does(world: &ProcessGroup) -> Result<()> {
    for checks in [false, true].into_iter().take(1 + usize::from(world.device().is_cuda())) {
        checks.then(|| cuda::set_checking(true)).transpose()?;
        for place in placings(world) {
            let (alone, run) = (Run::alone(world.device())?, Run::new(place)?);
            let parallel = small_buckets(&run.network, world)?;
            for step in 0..4 {
                assert_close(
                    &run.step(step, Some((world, &parallel)))?,
                    &alone.step(step, None)?,
                    1e-5,
                );
            }
            run.assert_like(&alone)?;
            assert!(run.network.unused.weight.grad().is_none());
        }
    }
    Ok(())
}

fn a_whole_step_can_be_a_graph(world: &ProcessGroup) -> Result<()> {
    for (place, compiles) in
        placings(world).iter().take(2).flat_map(|place| [(place, false), (place, true)])
    {
        let (alone, run) = (Run::alone(world.device())?, Run::new(place)?);
        let parallel = small_buckets(&run.network, world)?;
        let sharing = Some((world, &parallel));
        let batch = run.batch(0, sharing)?;
        let learn = || run.learn(&batch, sharing);
        let (graph, result) = if compiles { Graph::compile(learn) } else { Graph::capture(learn) }?;
        for step in 0..3 {
            batch.copy_(&run.batch(step, sharing)?)?;
            graph.replay()?;
            assert_close(&result, &alone.step(step, None)?, 1e-5);
        }
        run.assert_like(&alone)?;
    }
    Ok(())
}

fn shards_can_be_copied_across_groups(world: &ProcessGroup) -> Result<()> {
    let (within, across) = (world.split(world.rank() / 2)?, world.split(world.rank() % 2)?);
    let (alone, run) = (Run::alone(world.device())?, Run::new(|network| shard(network, &within))?);
    assert_refused(
        DataParallel::new(&run.network, world),
        ErrorKind::Distributed,
        "different models",
    );
    let parallel = DataParallel::new(&run.network, &across)?;
    for step in 0..3 {
        assert_close(&run.step(step, Some((world, &parallel)))?, &alone.step(step, None)?, 1e-5);
    }
    run.assert_like(&alone)
}

fn ranks_may_use_different_parameters(world: &ProcessGroup) -> Result<()> {
    let experts = (0..4)
        .map(|_| Linear::without_bias(30, 1))
        .collect::<Result<Vec<_>>>()?
        .to(world.device())?;
    let (parallel, x) = (small_buckets(&experts, world)?, aten::ones([30], world.device())?);
    for round in 0..2 {
        experts.zero_grad();
        // Only rank 1 uses the third, and only in a pass that sends nothing.
        (world.rank() == 1).then(|| experts[2].forward(&x)?.sum()?.backward()).transpose()?;
        let chosen = (world.rank() + round) % 2;
        parallel.backward(&(experts[chosen].forward(&x)? * (4 + 2 * chosen as i64))?.sum()?)?;
        let grads = Vec::from_iter(
            experts.iter().map(|expert| expert.weight.grad().map(|grad| numbers(&grad)[29])),
        );
        assert_eq!(grads, [Some(2.0), Some(3.0), Some(0.5), None]);
    }
    Ok(())
}

fn rank_0_gives_the_start_and_the_buffers(world: &ProcessGroup) -> Result<()> {
    #[derive(Module)]
    struct Model(Linear, BatchNorm1d);

    let model = |rank: usize| {
        aten::manual_seed(rank as u64)
            .and_then(|()| Model(Linear::new(2, 3)?, BatchNorm1d::new(3)?).to(world.device()))
    };
    let loss = |model: &Model, rank: usize| {
        model.1.forward(model.0.forward(random(rank as u64, &[4, 2], world.device())))?.sum()
    };
    let (own, first) = (model(world.rank())?, model(0)?);
    DataParallel::new(&own, world)?.backward(&loss(&own, world.rank())?)?;
    loss(&first, 0)?;
    own.state_dict()
        .iter()
        .zip(first.state_dict())
        .for_each(|((_, own), (_, first))| assert_close(own, &first, 0.0));
    let gathered =
        gather(&shard(model(world.rank())?.0, world)?, |whole| Ok(whole.weight.clone()))?;
    assert_close(&gathered, &first.0.weight, 0.0);
    Ok(())
}

/// Only rank 1's row overflows.
fn shards_skip_a_step_together(world: &ProcessGroup) -> Result<()> {
    let layer = shard(
        Linear::from_parts(aten::ones([2, 1], Device::CPU)?.with_requires_grad(true)?, None),
        world,
    )?;
    let (optimizer, scaler) =
        (Optimizer::new(layer.parameters(), Sgd::new(0.5))?, GradScaler::new(world.device())?);
    for (factor, wanted) in [(f32::INFINITY, 1.0), (1.0, 0.5)] {
        optimizer.zero_grad();
        let factors = Tensor::from_slice(&[1.0, factor], [2, 1])?.to(world.device())?;
        scaler.scale(&gather(&layer, |whole| (&whole.weight * factors)?.sum())?)?.backward()?;
        scaler.step(&optimizer).and(scaler.update())?;
        assert_eq!(
            (numbers(&layer.weight), scaler.factor().item::<f32>()?),
            (vec![wanted], 32768.0)
        );
    }
    Ok(())
}

fn shards_follow_autocast_only_inside_it(world: &ProcessGroup) -> Result<()> {
    let weight = random(0, &[3, 4], world.device())?.with_requires_grad(true)?;
    let (whole, x) = (
        Linear::from_parts(weight, None),
        random(1, &[2, 4], world.device())?.with_requires_grad(true)?,
    );
    let layer = shard_with(whole.clone(), world, ShardOptions::new().with_autocast(true))?;
    let input_gradient = |layer: &Linear, dtype| {
        let forward = |layer: &Linear| {
            assert_eq!(layer.weight.dtype(), dtype);
            layer.forward(&x)
        };
        aten::autocast(ScalarType::BFloat16, || gather(layer, forward))?
            .square()?
            .sum()?
            .backward()?;
        Ok::<_, aten::Error>(x.take_grad().unwrap())
    };
    assert_close(
        &input_gradient(&layer, ScalarType::BFloat16)?,
        &input_gradient(&whole, ScalarType::Float)?,
        0.0,
    );
    let own_rows = whole
        .weight
        .grad()
        .unwrap()
        .slice(0, 2 * world.rank() as i64..2 * world.rank() as i64 + 2)?;
    assert_close(&layer.weight.grad().unwrap(), &own_rows, 0.0);
    assert_close(&gather(&layer, |layer| Ok(layer.weight.clone()))?, &whole.weight, 0.0);

    let norm = aten_nn::LayerNorm::new([4])?.to(world.device())?;
    let sharded = shard_with(norm.clone(), world, ShardOptions::new().with_autocast(true))?;
    let normed = |norm| {
        aten::autocast(ScalarType::BFloat16, || {
            gather(norm, |norm: &aten_nn::LayerNorm| norm.forward(&x))
        })
    };
    assert_close(&normed(&sharded)?, &normed(&norm)?, 0.0);
    Ok(())
}

fn misuse_is_refused(world: &ProcessGroup) -> Result<()> {
    use ErrorKind::*;
    let layer = |rows: usize| Linear::new(2, rows as i64)?.to(world.device());
    assert_refused(
        DataParallel::new(&layer(2 + world.rank())?, world),
        Distributed,
        "ranks 0 and 1 have different models",
    );
    assert_refused(shard(layer(2 + world.rank())?, world), Distributed, "different models");

    let (frozen, x) = (layer(2)?, aten::ones([2], world.device())?.with_requires_grad(true)?);
    frozen.requires_grad_(false)?;
    let parallel = DataParallel::new(&frozen, world)?;
    parallel.backward(&frozen.forward(&x)?.sum()?)?;
    frozen.requires_grad_(true)?;
    assert_refused(parallel.backward(&frozen.forward(&x)?.sum()?), Autograd, "`weight` was frozen");

    let sharded = shard(layer(4)?, world)?;
    assert_refused(
        Optimizer::new([&sharded.weight], Muon::new(0.1)),
        InvalidArgument,
        "Muon needs whole matrices",
    );
    assert_refused(sharded.save(Job::folder().join("a")), InvalidArgument, "inside `gather`");
    assert_refused(
        gather(&sharded, |whole| aten_nn::init::zeros_(&whole.weight)),
        InvalidArgument,
        "was changed",
    );
    let loss = gather(&sharded, |whole| whole.forward(&x)?.sum())?;
    aten_nn::init::zeros_(&sharded.weight)?;
    assert!(
        loss.backward()
            .unwrap_err()
            .to_string()
            .contains("changed between the forward and the backward pass")
    );
    Ok(())
}

fn buckets_go_while_the_backward_pass_runs(world: &ProcessGroup) -> Result<()> {
    let layers = (0..4)
        .map(|_| Linear::without_bias(8, 8))
        .collect::<Result<Vec<_>>>()?
        .to(world.device())?;
    let (parallel, x) = (small_buckets(&layers, world)?, aten::ones([2, 8], world.device())?);
    let loss = || layers.iter().try_fold(x.clone(), |x, layer| layer.forward(x))?.sum();
    let path = Job::folder().join(format!("{}.json", world.rank()));
    cuda::trace(&path, || parallel.backward(&loss()?))??;

    let trace: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let slices = Vec::from_iter(
        trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X"),
    );
    let places =
        |name: &str| Vec::from_iter((0..slices.len()).filter(|&at| slices[at]["name"] == name));
    let (reductions, products) = (places("all_reduce_"), places("linear"));
    assert!(
        reductions.len() == 4 && reductions[2] < products[products.len() - 1],
        "{reductions:?} {products:?}"
    );
    assert_ne!(slices[reductions[0]]["tid"], slices[products[0]]["tid"]);
    Ok(())
}

/// The graph's edges decide what can overlap.
fn a_compiled_step_computes_beside_its_collectives(world: &ProcessGroup) -> Result<()> {
    // The gradient of a gathering has its name.
    for (shards, collective) in [(false, "all_reduce_"), (true, "all_gather")] {
        let layers = (0..8).map(|_| Linear::new(64, 64)).collect::<Result<Vec<_>>>()?;
        let layers = if shards { shard(layers, world) } else { layers.to(world.device()) }?;
        let (parallel, x) = (small_buckets(&layers, world)?, aten::ones([32, 64], world.device())?);
        let through = |x: Tensor, layer| gather(layer, |layer: &Linear| layer.forward(x)?.tanh());
        let (graph, ()) =
            Graph::compile(|| parallel.backward(&layers.iter().try_fold(x, through)?.sum()?))?;
        let products = beside(&graph, collective, "linear");
        // Nothing can run beside the first gathering or the last reduction.
        let alone = products.iter().filter(|&&count| count == 0).count();
        assert!(products.len() >= 8 && alone <= 2, "{products:?}");
    }
    Ok(())
}

/// For each node of one name, how many of another neither come before it nor after it.
fn beside(graph: &Graph, name: &str, other: &str) -> Vec<usize> {
    let dot = graph.to_dot().unwrap();
    let lines = || dot.lines().map(|line| line.trim().trim_end_matches(';'));
    let named = |name: &str| {
        Vec::from_iter(
            lines().filter_map(|line| Some(line.split_once(&format!(" [label=\"{name}\\n"))?.0)),
        )
    };
    let edges = Vec::from_iter(lines().filter_map(|line| line.split_once(" -> ")));
    let leads_to = |from, to| {
        // The edges are listed in the order of their ends.
        let mut reached = vec![from];
        for &(earlier, later) in &edges {
            reached.extend(reached.contains(&earlier).then_some(later));
        }
        reached.contains(&to)
    };
    let count = |node| {
        named(other)
            .into_iter()
            .filter(|&other| !leads_to(node, other) && !leads_to(other, node))
            .count()
    };
    named(name).into_iter().map(count).collect()
}

/// By the allocator's own count, at rest and at the peak of a step.
fn four_ranks_each_hold_a_quarter(world: &ProcessGroup) -> Result<()> {
    let bytes = || {
        cuda::synchronize(None)
            .and_then(|()| cuda::memory_stats(None))
            .map(|stats| stats.allocated_bytes)
    };
    let measure = |place: &dyn Fn(Linear) -> Result<Linear>| -> Result<[f64; 2]> {
        let before = bytes()?.current;
        let blocks =
            (0..32).map(|_| place(Linear::without_bias(128, 128)?)).collect::<Result<Vec<_>>>()?;
        let (parallel, optimizer) = (
            DataParallel::new(&blocks, world)?,
            Optimizer::new(blocks.parameters(), Adam::new(0.1))?,
        );
        cuda::reset_peak_memory_stats(None)?;
        let x = aten::ones([1, 128], (ScalarType::Float, world.device()))?;
        parallel.backward(
            &blocks
                .iter()
                .try_fold(x, |x, block| gather(block, |block| block.forward(x)))?
                .sum()?,
        )?;
        optimizer.step()?;
        let after = bytes()?;
        Ok([after.current, after.peak].map(|count| (count - before) as f64))
    };
    let (whole, sharded) =
        (measure(&|layer| layer.to(world.device()))?, measure(&|layer| shard(layer, world))?);
    assert!(whole[0] >= f64::from(4 * 4 * 32 * 128 * 128));
    assert!(
        sharded[0] <= 0.26 * whole[0] && sharded[1] <= 0.35 * whole[0],
        "{sharded:?} of {whole:?}"
    );
    Ok(())
}

//! What each call gives, for every dtype and for strides, against what one process computes.

use aten::{Device, ErrorKind, Result, ScalarType, Tensor};
use c10d::{ProcessGroup, ReduceOp};

use super::{assert_close, assert_refused, numbers};

jobs! {
    3: reductions_take_any_dtype_and_strides,
    2: integers_wrap_and_keep_their_order,
    3: tensors_move_whole,
    2: an_output_may_be_the_input_or_on_another_device,
    4: subgroups_have_their_own_ranks,
    2: arguments_that_do_not_fit_are_refused,
}

/// Small whole numbers, which differ from rank to rank, in a matrix of [6, 3] with gaps and columns first.
fn sample(rank: usize, dtype: ScalarType, device: Device) -> Result<Tensor> {
    let values =
        (aten::arange(36, Device::CPU)? * (rank as i64 + 1))?.floor_divide(5)?.remainder(4)?;
    let values =
        (values + i64::from(dtype == ScalarType::Float8E8m0fnu))?.to(ScalarType::Double)?;
    let values =
        if dtype.is_complex() { aten::complex(&values, &values.flip([0])?)? } else { values };
    values.to(dtype)?.to(device)?.view([3, 6, 2])?.select(2, 1)?.t()
}

fn samples(world: &ProcessGroup, dtype: ScalarType) -> Result<Vec<Tensor>> {
    (0..world.size()).map(|rank| sample(rank, dtype, Device::CPU)).collect()
}

fn reductions_take_any_dtype_and_strides(world: &ProcessGroup) -> Result<()> {
    use ReduceOp::*;
    let (rank, device) = (world.rank(), world.device());
    for &dtype in ScalarType::ALL {
        let wide = if dtype.is_complex() { ScalarType::ComplexDouble } else { ScalarType::Double };
        let all = aten::stack(
            &samples(world, dtype)?.iter().map(|it| it.to(wide)).collect::<Result<Vec<_>>>()?,
            0,
        )?;
        for op in [Sum, Avg, Product, Min, Max] {
            let own = sample(rank, dtype, device)?;
            let wanted = match op {
                Sum => all.sum_with(0),
                Avg if dtype.is_floating_point() || dtype.is_complex() => all.mean_with(0),
                Product if !dtype.is_complex() => all.prod_with(0),
                Min if !dtype.is_complex() => all.amin_with(0),
                Max if !dtype.is_complex() => all.amax_with(0),
                _ => {
                    assert_refused(world.all_reduce_(&own, op), ErrorKind::Dtype, "there is no");
                    continue;
                }
            };
            let (wanted, tolerance) = (wanted?.to(dtype)?, if op == Avg { 0.02 } else { 0.0 });
            assert_close(
                &world.reduce_scatter(&own, op, 0)?,
                &wanted.narrow(0, 2 * rank as i64, 2)?,
                tolerance,
            );
            world.reduce_(&own, op, 1)?;
            assert_close(
                &own,
                &if rank == 1 { wanted.clone() } else { sample(rank, dtype, device)? },
                tolerance,
            );
            let own = sample(rank, dtype, device)?;
            world.all_reduce_(&own, op)?;
            assert_close(&own, &wanted, tolerance);
        }
    }
    Ok(())
}

/// Long enough for the libraries' vector code.
fn integers_wrap_and_keep_their_order(world: &ProcessGroup) -> Result<()> {
    fn check<T: aten::Element + PartialEq + std::fmt::Debug>(
        world: &ProcessGroup,
        op: ReduceOp,
        own: [T; 2],
        wanted: T,
    ) -> Result<()> {
        let all = Tensor::from_slice(&[own[world.rank()]; 256], [256])?.to(world.device())?;
        assert_eq!(world.all_reduce(&all, op)?.to_vec::<T>()?, [wanted; 256]);
        Ok(())
    }
    check(world, ReduceOp::Sum, [100_i8, 100], -56)?;
    check(world, ReduceOp::Sum, [40_000_u16, 40_000], 14_464)?;
    check(world, ReduceOp::Sum, [u64::MAX, 3], 2)?;
    check(world, ReduceOp::Max, [u64::MAX - 1, 1], u64::MAX - 1)?;
    check(world, ReduceOp::Min, [u64::MAX - 1, 1], 1)?;
    check(world, ReduceOp::Max, [u32::MAX, 1], u32::MAX)?;
    check(world, ReduceOp::Sum, [i64::MAX - 1, 1], i64::MAX)
}

fn tensors_move_whole(world: &ProcessGroup) -> Result<()> {
    let (rank, size, at) = (world.rank(), world.size(), world.rank() as i64);
    let same = |got: Tensor, wanted: Tensor| assert_close(&got, &wanted, 0.0);
    for &dtype in ScalarType::ALL {
        let (all, own) = (samples(world, dtype)?, sample(rank, dtype, world.device())?);
        let rows = |from: &dyn Fn(usize) -> [i64; 2]| {
            let parts =
                all.iter().enumerate().map(|(peer, it)| it.narrow(0, from(peer)[0], from(peer)[1]));
            aten::cat(&parts.collect::<Result<Vec<_>>>()?, 0)
        };
        same(world.broadcast(&own, 2)?, all[2].clone());
        same(world.all_gather(&own, 0)?, aten::cat(&all, 0)?);
        same(world.all_gather(&own, -1)?, aten::cat(&all, 1)?);
        same(world.scatter(&own, 1, 1)?, all[1].narrow(1, at, 1)?);
        let gathered = world.gather(&own, 1, 2)?;
        same(
            gathered.clone(),
            if rank == 2 { aten::cat(&all, 1)? } else { aten::zeros([6, 9], dtype)? },
        );
        same(world.all_to_all(&own)?, rows(&|_| [2 * at, 2])?);
        let sent = [0, 1, 5];
        same(
            world.all_to_all_uneven(&own, &sent, &[sent[rank]; 3])?,
            rows(&|_| [at / 2, sent[rank]])?,
        );

        let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
        world.send_recv_(&own, next, &own, previous)?;
        same(own.clone(), all[previous].clone());
        match rank {
            0 => world.send(&own, 2)?,
            2 => world.recv_(&own, 0).map(|()| same(own.clone(), all[2].clone()))?,
            _ => {}
        }
        world.broadcast_(&own, 1)?;
        same(own, all[0].clone());
    }
    let (nothing, one) =
        (aten::zeros([0, 3], world.device())?, aten::full([], at, world.device())?);
    assert_eq!(world.all_reduce(&nothing, ReduceOp::Sum)?.sizes(), [0, 3]);
    assert_eq!(world.all_gather(&nothing, 1)?.sizes(), [0, 9]);
    assert_eq!(numbers(&world.all_gather(&one, 0)?), [0.0, 1.0, 2.0]);
    world.barrier()
}

fn an_output_may_be_the_input_or_on_another_device(world: &ProcessGroup) -> Result<()> {
    let at = world.rank() as i64;
    for device in [Device::CPU, world.device()] {
        let fresh = || aten::arange(4, device)? + 10 * at;
        let all = fresh()?;
        world.all_gather_out(&all.narrow(0, 2 * at, 2)?, &all)?;
        assert_eq!(numbers(&all), [0.0, 1.0, 12.0, 13.0]);
        let all = fresh()?;
        world.all_gather_out(&all.narrow(0, 1, 2)?, &all)?;
        assert_eq!(numbers(&all), [1.0, 2.0, 11.0, 12.0]);
        let all = fresh()?;
        world.reduce_scatter_out(&all, ReduceOp::Sum, &all.narrow(0, 1, 2)?)?;
        assert_eq!(numbers(&all)[1..3], [[10.0, 12.0], [14.0, 16.0]][world.rank()]);
        assert_eq!(world.all_reduce(&all, ReduceOp::Max)?.device(), device);
    }
    Ok(())
}

fn subgroups_have_their_own_ranks(world: &ProcessGroup) -> Result<()> {
    let own = aten::full([1], world.rank() as i64, world.device())?;
    let members = |group: &ProcessGroup| group.all_gather(&own, 0)?.to_vec::<i64>();
    let half = world.split(world.rank() % 2)?;
    assert_eq!(members(&half)?, [[0, 2], [1, 3]][world.rank() % 2]);
    assert_eq!(half.split(half.rank())?.backend(), c10d::Backend::Alone);
    let chosen = world.subgroup(&[3, 0, 1])?;
    assert_eq!(
        chosen.as_ref().map(ProcessGroup::rank),
        [Some(1), Some(2), None, Some(0)][world.rank()]
    );
    assert_eq!(
        chosen.as_ref().map(members).transpose()?,
        (world.rank() != 2).then(|| vec![3, 0, 1])
    );
    drop((half, chosen));
    assert_eq!(members(&c10d::init(world.device())?)?, members(world)?);
    Ok(())
}

/// None of these reaches the other rank, so the group goes on working.
fn arguments_that_do_not_fit_are_refused(world: &ProcessGroup) -> Result<()> {
    use ErrorKind::*;
    let (x, rank) = (aten::ones([3], world.device())?, world.rank());
    let leaf = x.deep_clone()?.with_requires_grad(true)?;
    assert_refused(world.broadcast_(&x, 2), InvalidArgument, "there is no rank 2: the group has 2");
    assert_refused(world.gather(&x, 0, 7), InvalidArgument, "there is no rank 7");
    assert_refused(
        world.send(&x, rank),
        InvalidArgument,
        "sends itself float32 [3], and receives nothing",
    );
    assert_refused(
        world.reduce_scatter(&x, ReduceOp::Sum, 0),
        Shape,
        "2 ranks cannot share the size 3",
    );
    assert_refused(world.all_gather(&x, 1), Index, "all_gather: dimension 1 is out of range");
    assert_refused(world.all_gather_out(&x, &x), Shape, "sizes [3] are not 2 blocks of sizes [3]");
    assert_refused(world.all_to_all_uneven(&x, &[1, 1], &[1, 1]), Shape, "does not add up");
    assert_refused(world.all_to_all_uneven(&x, &[4, -1], &[1, 1]), InvalidArgument, "[4, -1]");
    assert_refused(world.all_reduce_(&leaf, ReduceOp::Sum), Autograd, "detach it");
    assert_refused(world.all_reduce(&leaf, ReduceOp::Max), Autograd, "Max has no gradient");
    assert_refused(world.subgroup(&[0, 0]), InvalidArgument, "rank 0 twice");
    assert_eq!(numbers(&world.all_reduce(&x, ReduceOp::Sum)?), [2.0; 3]);
    Ok(())
}

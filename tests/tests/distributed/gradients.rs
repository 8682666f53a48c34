//! Gradients through collectives, against one process that has every rank's tensors.

use aten::autograd::{self, BackwardOptions};
use aten::{Result, Tensor};
use c10d::{ProcessGroup, ReduceOp, tensor_parallel};

use super::{assert_close, random};

jobs! {
    3: gradients_are_those_of_the_sum_of_the_losses,
    2: a_layer_that_is_cut_has_the_gradients_of_a_whole_one,
}

/// The gradient of the losses of `outputs` for `input`, and that of its squares.
fn two_orders(outputs: &[(usize, Tensor)], inputs: &[Tensor]) -> Result<[Vec<Tensor>; 2]> {
    let options = BackwardOptions::new().with_create_graph(true).with_zeros_for_unused(true);
    let loss = |(rank, y): &(usize, Tensor)| {
        (y.pow(3)? * random(50 + *rank as u64, y.sizes(), y.device()))?.sum()
    };
    let first = autograd::grad_with(
        &outputs.iter().map(loss).collect::<Result<Vec<_>>>()?,
        inputs,
        options.clone(),
    )?;
    let squares = first.iter().filter(|grad| grad.requires_grad()).map(|grad| grad.square()?.sum());
    let second = autograd::grad_with(&squares.collect::<Result<Vec<_>>>()?, inputs, options)?;
    Ok([first, second])
}

fn gradients_are_those_of_the_sum_of_the_losses(world: &ProcessGroup) -> Result<()> {
    type Whole<'a> = &'a dyn Fn(&[Tensor], i64) -> Result<Tensor>;
    type Own<'a> = &'a dyn Fn(&Tensor) -> Result<Tensor>;
    let (rank, sum) = (world.rank(), |all: &[Tensor]| aten::stack(all, 0)?.sum_with(0));
    let rows = |all: &[Tensor], start, len| {
        aten::cat(&all.iter().map(|x| x.narrow(0, start, len)).collect::<Result<Vec<_>>>()?, 0)
    };
    let cases: [(Own<'_>, Whole<'_>); 10] = [
        (&|x| world.all_reduce(x, ReduceOp::Sum), &|all, _| sum(all)),
        (&|x| world.all_reduce(x, ReduceOp::Avg), &|all, _| sum(all)? / 3),
        (&|x| world.reduce(x, ReduceOp::Avg, 1), &|all, at| sum(all)? * (f64::from(at == 1) / 3.0)),
        (&|x| world.broadcast(x, 2), &|all, _| Ok(all[2].clone())),
        (&|x| world.all_gather(x, 1), &|all, _| aten::cat(all, 1)),
        (&|x| world.gather(x, 0, 1), &|all, at| aten::cat(all, 0)? * f64::from(at == 1)),
        (&|x| world.scatter(x, 1, 0), &|all, at| all[0].narrow(1, 2 * at, 2)),
        (&|x| world.reduce_scatter(x, ReduceOp::Avg, 1), &|all, at| {
            sum(all)?.narrow(1, 2 * at, 2)? / 3
        }),
        (&|x| world.all_to_all(x), &|all, at| rows(all, at, 1)),
        (&|x| world.all_to_all_uneven(x, &[0, 1, 2], &[rank as i64; 3]), &|all, at| {
            rows(all, at / 2, at)
        }),
    ];
    let input = |rank| {
        random(rank, &[3, 6], world.device())?
            .to(aten::ScalarType::Double)?
            .with_requires_grad(true)
    };
    let all = (0..3).map(input).collect::<Result<Vec<_>>>()?;
    for (own, whole) in cases {
        let outputs =
            (0..3).map(|at| Ok((at, whole(&all, at as i64)?))).collect::<Result<Vec<_>>>()?;
        let output = own(&all[rank])?;
        assert_close(&output, &outputs[rank].1, 1e-12);
        for (got, wanted) in two_orders(&[(rank, output)], &all[rank..=rank])?
            .iter()
            .zip(two_orders(&outputs, &all)?)
        {
            assert_close(&got[0], &wanted[rank], 1e-10);
        }
    }
    Ok(())
}

fn a_layer_that_is_cut_has_the_gradients_of_a_whole_one(world: &ProcessGroup) -> Result<()> {
    let leaf = |seed, sizes: &[i64]| random(seed, sizes, world.device())?.with_requires_grad(true);
    let [x, up, down] = [leaf(0, &[5, 4])?, leaf(1, &[6, 4])?, leaf(2, &[4, 6])?];
    let wanted = autograd::grad(
        &[x.linear(&up)?.tanh()?.softmax(1)?.linear(&down)?.square()?.sum()?],
        &[&x, &up, &down],
    )?;

    let own = |whole: &Tensor, dim| whole.narrow(dim, 3 * world.rank() as i64, 3);
    let (own_up, own_down) = (own(&up, 0)?, own(&down, 1)?);
    let hidden = tensor_parallel::copy(world, &x)?.linear(&own_up)?.tanh()?;
    let hidden = tensor_parallel::scatter(
        world,
        &tensor_parallel::gather(world, &hidden, 1)?.softmax(1)?,
        1,
    )?;
    let loss = tensor_parallel::sum(world, &hidden.linear(&own_down)?)?.square()?.sum()?;
    let got = autograd::grad(&[loss], &[&x, &own_up, &own_down])?;
    for (got, wanted) in
        got.iter().zip([wanted[0].clone(), own(&wanted[1], 0)?, own(&wanted[2], 1)?])
    {
        assert_close(got, &wanted, 1e-5);
    }
    Ok(())
}

//! Random programs of views and in-place ops, against finite differences to the second order.

use aten::autograd::{GradcheckOptions, gradcheck_with};
use aten::{Device, ErrorKind, Result, ScalarType, Slice, Tensor};
use aten_tests::gpu;
use fastrand::Rng;

use super::normal;

/// A view of `x`, which may repeat its elements.
fn view(rng: &mut Rng, x: &Tensor) -> Result<Tensor> {
    if x.dim() == 0 {
        return x.unsqueeze(0);
    }
    let dim = rng.i64(0..x.dim());
    let (size, start) = (x.size(dim)?, rng.i64(0..x.size(dim)?));
    match rng.u32(..9) {
        0 => x.select(dim, start),
        1 => x.narrow(dim, start, rng.i64(1..=size - start)),
        2 => x.slice(dim, Slice::from(start..).with_step(2)),
        3 => x.transpose(dim, -1),
        4 => x.reshape([-1]),
        5 => Ok(x.chunk(2, dim)?.remove(0)),
        6 if x.numel() <= 6 => x.unsqueeze(0)?.expand([&[2], x.sizes()].concat()),
        7 => x.as_strided([(size + 1) / 2, size / 2 + 1], [x.stride(dim)?; 2], x.storage_offset()),
        _ => x.unsqueeze(dim),
    }
}

/// Runs the program of this seed, and gives every tensor that it has at its end as one vector.
fn run(seed: u64, inputs: &[Tensor]) -> Result<Tensor> {
    let rng = &mut Rng::with_seed(seed);
    let constant = aten::full([2, 2], 0.5, inputs[0].options())?;
    let mut pool = vec![inputs[0].deep_clone()?, inputs[1].t()?.deep_clone()?, constant];
    for _ in 0..rng.usize(4..14) {
        let [x, other] = [(); 2].map(|()| pool[rng.usize(..pool.len())].clone());
        // This saves none of the pool's own memory, which later steps may change.
        let operand = || match other.sizes() == x.sizes() {
            true => other.deep_clone(),
            false => other.deep_clone()?.sin()?.mean(),
        };
        let index = aten::zeros([2], (ScalarType::Long, x.device()))?;
        let written = match rng.u32(..14) {
            0..6 => {
                pool.push(view(rng, &x)?);
                continue;
            }
            6 => {
                pool.push((x.deep_clone()?.cos()? * operand())?);
                continue;
            }
            7 => x.mul_(operand()?),
            8 => x.add_(operand()?),
            9 => x.copy_(&operand()?),
            10 => x.sin_(),
            11 => x.mul_(&x),
            12 if x.dim() > 0 => x.index_add_(0, &index, &x.index_select(0, &index)?),
            _ => x.zero_(),
        };
        match written {
            Err(error) if error.kind() == ErrorKind::Overlap => {}
            other => _ = other?,
        }
    }
    aten::cat(&pool.iter().map(|x| x.reshape([-1])).collect::<Result<Vec<_>>>()?, 0)
}

fn check(seeds: std::ops::Range<u64>, device: Device) {
    for seed in seeds {
        let inputs = [[2, 3], [2, 2]].map(|sizes| normal(&sizes, seed, ScalarType::Double, device));
        // Three random mixtures of the results are as telling as all of them, and far quicker.
        let mixed = |inputs: &[Tensor]| {
            let all = run(seed, inputs)?;
            normal(&[3, all.numel()], !seed, ScalarType::Double, device).detach().matmul(&all)
        };
        let outcome =
            gradcheck_with(mixed, &inputs, GradcheckOptions::new().with_order(2).with_rtol(1e-5));
        outcome.unwrap_or_else(|error| panic!("program {seed}: {error}"));
    }
}

#[test]
fn on_the_cpu() {
    check(0..200, Device::CPU);
}

#[test]
fn on_the_gpu() {
    check(1000..1008, gpu());
}

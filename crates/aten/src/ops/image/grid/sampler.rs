//! The two primitives of sampling.
//!
//! A sample is linear in the input, and its weights are polynomials in the point. So each derivative by a
//! coordinate is one more sample, with those polynomials differentiated, and [`Sample`] and its transpose
//! [`Spread`] give each other's gradients to any order.

#[cfg(feature = "cuda")]
use super::gpu;
use super::{GridPadding, cpu};
use crate::array::Array;
use crate::base::op::Op;
use crate::base::shape::Dims;
use crate::tensor::Keep::In;
use crate::tensor::{Derivatives, Primitive};
use crate::{Result, Tensor};

/// How points become weights. Its arrays are in the order of the coordinates: width, height, depth.
#[derive(Clone, Copy)]
pub(super) struct Sampler {
    pub(super) dims: usize,
    pub(super) extents: [i64; 3],
    /// The neighbours along each dimension: 1, 2 or 4.
    pub(super) taps: usize,
    pub(super) padding: GridPadding,
    pub(super) align_corners: bool,
    /// How many times the weights are differentiated by each coordinate.
    pub(super) orders: [i64; 3],
}

impl Sampler {
    /// The gradient of the grid, for samples of `image` whose own gradient is `factors`.
    fn slopes(self, image: &Tensor, grid: &Tensor, factors: &Tensor) -> Result<Tensor> {
        let by = |coordinate: usize| {
            let mut sampler = self;
            sampler.orders[coordinate] += 1;
            (Op::new("backward").call(Sample(sampler), (image, grid))? * factors)?.sum_with(1)
        };
        crate::stack(&(0..self.dims).map(by).collect::<Result<Vec<_>>>()?, -1)
    }
}

/// The samples of a float32 or float64 input at the points of a grid of that dtype.
pub(super) struct Sample(pub(super) Sampler);

impl Primitive for Sample {
    type Inputs<'a> = (&'a Array, &'a Array);
    type Output = Array;

    fn run(&self, op: Op, (x, grid): Self::Inputs<'_>) -> Result<Array> {
        let sizes =
            Dims::from_iter(x.sizes()[..2].iter().chain(&grid.sizes()[1..=self.0.dims]).copied());
        let out = op.empty(&sizes, x.dtype(), x.device())?;
        transfer(op, &self.0, false, [&out, x, grid]).and(Ok(out))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let sampler = self.0;
        d.of(0, [In(1)], move |grad, [grid]| {
            Op::new("backward").call(Spread(sampler), (grad, grid))
        });
        match sampler.taps {
            1 => d.zero(1),
            _ => d.of(1, [In(0), In(1)], move |grad, [x, grid]| sampler.slopes(x, grid, grad)),
        }
    }
}

/// Adds a value for each point of a grid to the elements around that point.
struct Spread(Sampler);

impl Primitive for Spread {
    type Inputs<'a> = (&'a Array, &'a Array);
    type Output = Array;

    fn run(&self, op: Op, (values, grid): Self::Inputs<'_>) -> Result<Array> {
        let extents = self.0.extents[..self.0.dims].iter().rev();
        let sizes = Dims::from_iter(values.sizes()[..2].iter().chain(extents).copied());
        let out = op.full(&sizes, 0.into(), values.options())?;
        transfer(op, &self.0, true, [&out, values, grid]).and(Ok(out))
    }

    fn derive(&self, d: &mut Derivatives<'_>) {
        let sampler = self.0;
        d.of(0, [In(1)], move |grad, [grid]| {
            Op::new("backward").call(Sample(sampler), (grad, grid))
        });
        d.of(1, [In(0), In(1)], move |grad, [values, grid]| sampler.slopes(grad, grid, values));
    }
}

fn transfer(
    op: Op,
    sampler: &Sampler,
    spreads: bool,
    [out, from, grid]: [&Array; 3],
) -> Result<()> {
    if out.is_empty() || from.is_empty() {
        return Ok(());
    }
    let arrays = [out, &op.contiguous(from)?, &op.contiguous(grid)?];
    match out.is_cpu() {
        true => cpu::transfer(op, sampler, spreads, arrays),
        false => on_gpu!(op, gpu::transfer(op, sampler, spreads, arrays)),
    }
}
